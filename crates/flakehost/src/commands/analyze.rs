//! `flakehost analyze`: score the ledger, or files that are not stored.

use anyhow::{Result, bail};
use flakehost_core::comparison::Comparison;
use flakehost_core::{Analysis, History, LeftOut, Policy, Run, Verdict, Window};
use flakehost_host::files::Batch;
use flakehost_host::nearest;
use flakehost_report::analysis::{Only, Report};
use flakehost_report::words::{count, moment};
use jiff::Timestamp;

use crate::audience::Audience;
use crate::context::Context;
use crate::exit::Exit;
use crate::files::{self, GroupBy};
use crate::suite::SuiteArgs;
use crate::values::parse_since;
use crate::{output, scoring};

/// Score the ledger, or reports and logs, without running anything
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost analyze                                 the default branch, and yours
  flakehost analyze --test test_refund              one test's story
  flakehost analyze --since 30d --write html=flaky.html
  flakehost analyze 'runs/**/*.xml' --group-by dir")]
pub struct Args {
    /// Reports and logs to score instead of the ledger; they are not stored
    #[arg(value_name = "GLOB")]
    files: Vec<String>,
    /// Which files make one run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    group_by: GroupBy,
    /// Tell one test's story: its id, or a part that only its id has
    #[arg(long, value_name = "TEST", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    test: Option<String>,
    /// Count only the runs since then, and compare with the period before: an age such as 7d, or a date in UTC
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    #[command(flatten)]
    audience: Audience,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (mut history, left_out) = match args.files.is_empty() {
        true => args.audience.history_with_runs(context)?,
        false => (read_files(context, &args)?, LeftOut::default()),
    };
    let comparison = args.since.filter(|_| args.test.is_none()).map(|since| compare(context, &history, since));
    let window = args.since.map(|since| narrow(&mut history, since)).transpose()?.unwrap_or_default();
    let mut analysis = scoring::analyze_within(context, &history, &window)?;
    (analysis.left_out, analysis.comparison) = (left_out, comparison);
    if analysis.runs.is_empty() {
        bail!(
            "{} has no runs. Add some with `flakehost run` or `flakehost ingest`, or name files to analyze",
            context.ledger().path.display()
        );
    }
    let report = Report { since: args.since, ..scoring::report(context, &analysis) };
    let Some(typed) = &args.test else {
        context.emit(&Report { next: scoring::next_step(context, &SuiteArgs::default(), &analysis), ..report })?;
        return Ok(Exit::of(&analysis));
    };
    let only = find(&history, &analysis, typed.trim())?;
    let score = analysis.score(&only.id);
    let next = scoring::next_step_among(context, &SuiteArgs::default(), score.map_or(&[], std::slice::from_ref));
    context.emit(&Report { only: Some(only), next, ..report })?;
    Ok(match score.map(|score| score.verdict) {
        Some(Verdict::Broken) => vec![Exit::Broken],
        Some(Verdict::Flaky) => vec![Exit::Flaky],
        _ => vec![],
    })
}

fn compare(context: &Context, history: &History, since: Timestamp) -> Comparison {
    let whole = flakehost_core::analyze(history, &Policy::default());
    let report = scoring::report(context, &whole);
    Comparison::of(&whole, since, Timestamp::now(), |score| (report.care)(score).owner)
}

fn narrow(history: &mut History, since: Timestamp) -> Result<Window> {
    let latest = history.ordered().last().map(|entry| entry.run.started);
    let window = history.narrow(since);
    match latest {
        Some(None) => bail!("--since needs the time of each run, and these do not all give one. Leave it out"),
        Some(Some(latest)) if history.is_empty() => {
            bail!("no run since {} UTC; the latest was at {}. Give an earlier --since", moment(since), moment(latest))
        }
        _ if window.undated_runs > 0 => {
            output::warn(format_args!("--since leaves out {} with no time", count(window.undated_runs, "run")));
        }
        _ => {}
    }
    Ok(window)
}

fn find(history: &History, analysis: &Analysis, typed: &str) -> Result<Only> {
    let id = scoring::resolve(history, typed)?;
    let Some(key) = history.key(id.as_str()) else {
        let guess = nearest(typed, history.tests().map(|(id, _)| id.as_str()));
        let guess = guess.map(|id| format!(" Did you mean `{id}`?")).unwrap_or_default();
        bail!("no run names a test `{typed}`.{guess} `flakehost analyze` lists those that failed");
    };
    let runs = analysis.runs.iter().filter(|entry| entry.roster.contains(key)).count() as u64;
    Ok(Only { id: id.to_string(), runs })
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
