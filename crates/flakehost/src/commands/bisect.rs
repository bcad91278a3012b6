//! `flakehost bisect`: which commit made this test flaky?

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flakehost_blame::bisect::{Bisect, Event, Options, Status};
use flakehost_core::Note;

use crate::context::Context;
use crate::exit::Exit;
use crate::progress::Progress;
use crate::suite::{SetupArg, SuiteArgs};
use crate::values::parse_duration;
use crate::{output, scoring};

/// Find the commit that made a test flaky
#[derive(clap::Args)]
#[command(after_help = "\
Other commits run in a temporary worktree, and your checkout stays as it is. Exits 0 when it has found the commit or \
that none made a difference, and 3 when it cannot tell. The same command goes on with an unfinished search.

Examples:
  flakehost bisect 'tests/test_pay.py::test_refund'
  flakehost bisect refund --good v2.3 --setup 'npm ci && npm run build' -- npm test")]
pub struct Args {
    /// The test's id, or a part of it that only one test has
    test: String,
    /// A revision from before the flake [default: as far back as it takes]
    #[arg(long, value_name = "REV")]
    good: Option<String>,
    /// A revision that has the flake [default: HEAD]
    #[arg(long, value_name = "REV")]
    bad: Option<String>,
    /// Stop after this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    budget: Duration,
    #[command(flatten)]
    setup: SetupArg,
    /// Run the test by itself: quicker, but blind to a failure that other tests cause
    #[arg(long)]
    alone: bool,
    /// Do not run under the trigger that `diagnose` confirmed
    #[arg(long)]
    no_trigger: bool,
    /// Count every failure, not only those like the flake's
    #[arg(long)]
    any_signature: bool,
    /// Forget the runs of an unfinished search
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (began, opened, history) = (Instant::now(), args.suite.open(context)?, context.history()?);
    ensure!(!args.test.trim().is_empty(), "no test was named. `flakehost analyze` lists the flaky ones");
    let test = scoring::resolve(&history, args.test.trim())?;
    let opened = opened.for_test(&test)?;
    if let Some(key) = history.key(test.as_str()).filter(|_| opened.suite.harness().is_none()) {
        opened.suite.assume_harness(&history.test(key).1.harness);
    }
    // An unwritable ledger should be found before the search, not after.
    let mut writer = context.writable_ledger()?.writer()?;
    let mut options = Options::default();
    (options.good, options.bad, options.budget) = (args.good, args.bad, args.budget);
    (options.alone, options.no_trigger, options.any_signature) = (args.alone, args.no_trigger, args.any_signature);
    (options.setup, options.fresh) = (args.setup.or_configured(&opened), args.fresh);

    let progress = Progress::new(args.budget.as_millis() as u64);
    let tell = |event: Event| match event {
        Event::Note(note) => progress.aside(|| output::note(note)),
        Event::Progress { words, is_worth_a_line: true } => progress.step(began.elapsed().as_millis() as u64, words),
        Event::Progress { words, .. } => {
            progress.advance(began.elapsed().as_millis() as u64);
            progress.status(words);
        }
    };
    let (suite, environment, state_dir) = (&opened.suite, &opened.environment, &context.state_dir()?);
    let report = Bisect { suite, environment, history: &history, state_dir, options: &options, tell: &tell }.run(test);
    drop(progress);

    let mut report = match report {
        // Ctrl-C reaches git too, which then fails.
        Err(_) if flakehost_host::process::interrupted() => return Ok(vec![Exit::Interrupted]),
        report => report?,
    };
    report.bisection().map(|bisection| writer.note(Note::Bisection(bisection))).transpose()?;
    if history.diagnosis(&report.test).is_none() && !report.interrupted {
        let words = match report.status {
            Status::Inconclusive => "Under a confirmed trigger, the search takes far fewer runs:",
            _ => "Next, prove what triggers it:",
        };
        let diagnose = args.suite.suggest(context, &["diagnose", &report.test]);
        report.next.text(words).command(&diagnose);
    }
    let exits = [(report.status == Status::Inconclusive, Exit::Unclear), (report.interrupted, Exit::Interrupted)];
    context.emit(&report).map(|()| exits.into_iter().filter_map(|(occurred, exit)| occurred.then_some(exit)).collect())
}
