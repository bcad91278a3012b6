//! `flakehost affected run`: run the tests that a change can reach.

use std::num::NonZero;

use anyhow::Result;
use flakehost_affected::results::{self, JUNIT_FILE, PLAN_FILE};
use flakehost_affected::run::Ran;
use flakehost_core::Verdict;
use flakehost_host::session::Session;
use flakehost_host::suite::Suite;
use flakehost_lab::batch::Limits;
use flakehost_plugin::TestId;
use flakehost_report::Document;
use flakehost_report::analysis::Report;
use flakehost_report::json::Json;

use super::options::{Shared, Stderr, echo};
use crate::context::Context;
use crate::exit::Exit;
use crate::shake::ShakeArgs;
use crate::{batch, output, scoring};

const SHAKEN_RUNS: u32 = 10;

/// Run the tests that your changes can reach
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected run --base origin/main --results results
  flakehost affected run -n 5 --shake      also look for a new flake")]
pub struct Args {
    /// Run the selected tests this many times, to catch a new flake [default: 1, or 10 with --shake]
    #[arg(short = 'n', long, value_name = "N")]
    runs: Option<NonZero<u32>>,
    #[command(flatten)]
    shake: ShakeArgs,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (opened, folder) = (args.shared.suite.open_with_own_ids(context)?, args.shared.results(context)?);
    let (workspace, session) = (args.shared.open(context, &opened, &[])?, opened.session(context)?);
    results::clear(&folder)?;
    let Some(mut ran) = workspace.run(&session, echo(context), &Stderr)? else { return Ok(vec![Exit::Interrupted]) };
    let mut exits = repeat(context, &args, &opened.suite, &session, &mut ran)?;
    if ran.first.is_some() {
        output::note("");
    }
    results::write(&folder, PLAN_FILE, &ran.plan.to_json())?;
    results::write(&folder, JUNIT_FILE, &ran.junit().unwrap_or_default())?;
    context.emit(&ran)?;
    output::job_summary(&ran.page());
    exits.extend(ran.crash.is_some().then_some(Exit::Crashed));
    exits.extend(ran.has_real_failures().then_some(Exit::Broken));
    Ok(exits)
}

/// Makes the runs after the first that `-n` and `--shake` ask for, and scores them all.
fn repeat(context: &Context, args: &Args, suite: &Suite, session: &Session, ran: &mut Ran) -> Result<Vec<Exit>> {
    let runs = args.runs.map_or(if args.shake.shake { SHAKEN_RUNS } else { 1 }, NonZero::get);
    let Some(first) = ran.first.clone().filter(|first| runs > 1 && first.crash.is_none()) else { return Ok(vec![]) };
    let shake = args.shake.open(context, suite, ran.targets.clone())?;
    let limits = Limits::new(Some(runs - 1), None);
    let mut batch = batch::run(context, suite, session, &ran.ask(), shake.as_ref(), limits);
    batch.error.take().map_or(Ok(()), Err)?;
    batch.history.add(first, &ran.reading.sections);
    let mut analysis = scoring::analyze(context, &batch.history)?;
    let diagnose = |test: &TestId| args.shared.suite.suggest(context, &["diagnose", test.as_str()]);
    let shaken =
        shake.map(|shake| shake.conclude(&mut analysis, &batch.history, &context.dir, &diagnose)).transpose()?;
    let next = scoring::next_step(context, &args.shared.suite, &analysis);
    ran.reruns = Report { interrupted: batch.interrupted, shaken, next, ..scoring::report(context, &analysis) }.page();
    ran.flaky = analysis.with_verdict(Verdict::Flaky).map(|score| score.id.to_string()).collect();
    Ok(Exit::of(&analysis).into_iter().chain(batch.interrupted.then_some(Exit::Interrupted)).collect())
}
