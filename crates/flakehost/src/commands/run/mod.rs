//! `flakehost run`: rerun a suite, and rank its flaky tests.

use std::collections::HashSet;
use std::num::NonZero;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use flakehost_host::suite::RunRequest;
use flakehost_lab::batch::{Batch, Limits};
use flakehost_lab::shake::Shake;
use flakehost_plugin::TestId;
use flakehost_report::analysis::Report;

use crate::context::Context;
use crate::exit::Exit;
use crate::shake::ShakeArgs;
use crate::suite::{AllSuitesArg, Opened, SuiteArgs};
use crate::values::parse_duration;
use crate::{batch, scoring};

const DEFAULT_RUNS: u32 = 10;

/// Rerun your test command, and rank its flaky tests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost run                         as .flake.toml says
  flakehost run -n 20 -- npm test
  flakehost run --shake -- make test
  flakehost run --for 10m -- ./run-tests --junit {out}")]
pub struct Args {
    /// How many times to run it [default: 10]
    #[arg(short = 'n', long, value_name = "N")]
    runs: Option<NonZero<u32>>,
    /// Keep starting runs for this long, such as 10m
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    time: Option<Duration>,
    /// How many runs go at once [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u16>>,
    /// Stop as soon as a test has both failed and passed
    #[arg(long)]
    stop_on_first_flaky: bool,
    /// Go on after a crashed run
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    shake: ShakeArgs,
    #[command(flatten)]
    all: AllSuitesArg,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let suites = args.all.each(context, &args.suite);
    let [suite] = &suites[..] else { return run_each(context, &args, &suites) };
    let opened = suite.open(context)?;
    let (limits, session) = (limits(&args, &opened)?, opened.session(context)?);
    let shake = args.shake.open(context, &opened.suite, None)?;
    let batch = batch::run(context, &opened.suite, &session, &RunRequest::default(), shake.as_ref(), limits);
    report(context, suite, shake.as_ref(), batch)
}

/// Runs one suite after another, and reports on them together. One that cannot run does not stop the others.
fn run_each(context: &Context, args: &Args, suites: &[SuiteArgs]) -> Result<Vec<Exit>> {
    ensure!(!args.shake.shake, "--shake varies one suite at a time. Pick one with --suite");
    let opened = suites.iter().map(|suite| suite.open(context)).collect::<Result<Vec<_>>>()?;
    let limits = opened.iter().map(|opened| limits(args, opened)).collect::<Result<Vec<_>>>()?;
    let (mut all, mut made) = (Batch::default(), HashSet::new());
    for ((suite, opened), limits) in suites.iter().zip(&opened).zip(limits) {
        suite.announce(suites.len());
        let session = opened.session(context)?;
        let batch = batch::run(context, &opened.suite, &session, &RunRequest::default(), None, limits);
        made.extend(batch.history.runs().map(|run| run.id.clone()));
        if let Some(earlier) = batch.error.and_then(|error| all.error.replace(error)) {
            crate::output::error(format_args!("{earlier:#}"));
        }
        (all.empty, all.interrupted) = (all.empty || batch.empty, batch.interrupted);
        if all.interrupted {
            break;
        }
    }
    all.history = context.ledger().load()?.history;
    all.history.retain(|run| made.contains(&run.id));
    report(context, &args.suite, None, all)
}

fn limits(args: &Args, opened: &Opened) -> Result<Limits> {
    let usual_runs = || args.time.is_none().then(|| opened.settings.runs.map_or(DEFAULT_RUNS, NonZero::get));
    let mut limits = Limits::new(args.runs.map(NonZero::get).or_else(usual_runs), args.time);
    limits.jobs = args.jobs.or(opened.settings.jobs).map_or(1, NonZero::get);
    limits.stop_on_first_flaky = args.stop_on_first_flaky;
    limits.keep_going = args.keep_going || opened.settings.keep_going == Some(true);
    if limits.jobs > 1 && !opened.suite.spec.reports.is_empty() {
        bail!(
            "runs that overlap would overwrite each other's --report. Put {{out}} in the command instead, or leave out -j"
        );
    }
    if args.shake.shake && limits.runs == Some(1) {
        bail!("--shake needs a plain run to compare with. Give -n 2 or more");
    }
    Ok(limits)
}

/// Prints a batch's report, and says what it came to.
pub fn report(context: &Context, suite: &SuiteArgs, shake: Option<&Shake>, batch: Batch) -> Result<Vec<Exit>> {
    let Batch { mut history, interrupted, empty, error, .. } = batch;
    let problem = match error {
        Some(error) if history.is_empty() => return Err(error),
        Some(error) => Some(format!("{error:#}")),
        None => empty.then(|| "no results: the command ran no tests. Check its paths and filters".into()),
    };
    if history.notes().is_empty() {
        context.ledger().notes()?.into_iter().for_each(|note| history.add_note(note));
    }
    if !history.notes().is_empty() {
        flakehost_host::moves::follow(&mut history, &context.root);
    }
    let mut analysis = scoring::analyze(context, &history)?;
    let diagnose = |test: &TestId| suite.suggest(context, &["diagnose", test.as_str()]);
    let shaken = shake.map(|shake| shake.conclude(&mut analysis, &history, &context.dir, &diagnose)).transpose()?;
    let mut next = scoring::next_step(context, suite, &analysis);
    if shake.is_none() && analysis.tests.is_empty() && analysis.summary.green_runs == analysis.summary.runs {
        next.text("Next, vary the order, clock and load, which finds more:");
        next.command(&suite.suggest(context, &["run", "--shake"]));
    }
    context.emit(&Report { interrupted, shaken, next, ..scoring::report(context, &analysis) })?;

    problem.iter().for_each(crate::output::error);
    Ok([
        Exit::of(&analysis),
        problem.map(|_| Exit::Error).into_iter().chain(interrupted.then_some(Exit::Interrupted)).collect(),
    ]
    .concat())
}
