//! `flakehost analyze`: score the ledger, or files that are not stored.

use anyhow::{Result, bail};
use flakehost_core::{History, Run};
use flakehost_host::files::Batch;
use flakehost_report::analysis::Report;

use crate::context::Context;
use crate::exit::Exit;
use crate::files::{self, GroupBy};
use crate::scoring;
use crate::suite::SuiteArgs;

/// Score the ledger, or reports and logs, without running anything
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost analyze                                 everything in the ledger
  flakehost analyze 'runs/**/*.xml' --group-by dir")]
pub struct Args {
    /// Reports and logs to score instead of the ledger; they are not stored
    #[arg(value_name = "GLOB")]
    files: Vec<String>,
    /// Which files make one run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    group_by: GroupBy,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let history = if args.files.is_empty() { context.history()? } else { read_files(context, &args)? };
    let analysis = scoring::analyze(context, &history)?;
    if analysis.runs.is_empty() {
        bail!(
            "{} has no runs. Add some with `flakehost run` or `flakehost ingest`, or name files to analyze",
            context.ledger().path.display()
        );
    }
    let next = scoring::next_step(context, &SuiteArgs::default(), &analysis);
    context.emit(&Report { next, ..Report::new(&analysis) })?;
    Ok(Exit::of(&analysis))
}

fn read_files(context: &Context, args: &Args) -> Result<History> {
    let files = files::expand(context, &args.files)?;
    let batch = Batch { files: &files, grouping: args.group_by.into(), root: &context.dir, template: Run::default() };
    let (history, warnings) = batch.history(&context.reader()?)?;
    files::warn(&warnings);
    if history.is_empty() {
        bail!(files::NO_RESULTS);
    }
    Ok(history)
}
