//! `flakehost diagnose`: prove what triggers a flaky test.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use flakehost_core::Note;
use flakehost_lab::{
    Condition, ExperimentRunner, Factor, SearchOptions, TestResult, Watcher, Witnesses, diagnose_in_detail,
};
use flakehost_report::words::{count, duration};

use crate::context::Context;
use crate::exit::Exit;
use crate::progress::Progress;
use crate::shake::FACTOR_HELP;
use crate::suite::SuiteArgs;
use crate::values::parse_duration;
use crate::{output, scoring};

/// Prove what triggers a flaky test, by experiment
#[derive(clap::Args)]
#[command(after_help = "\
Exits 0 when a trigger is confirmed, and 3 when none is. Files that the tests change are put back after each run, \
and nothing is deleted: see .flake/leftovers/.

Examples:
  flakehost diagnose 'tests/test_pay.py::test_refund'
  flakehost diagnose refund --budget 20m --factor order,cpu-load -- npm test")]
pub struct Args {
    /// The test's id, or a part of it that only one test has
    test: String,
    /// Stop after this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    budget: Duration,
    #[arg(long, value_name = "NAME", value_delimiter = ',', help = FACTOR_HELP)]
    factor: Vec<Factor>,
    /// Count every failure, not only those like the ledger's
    #[arg(long)]
    any_signature: bool,
    /// Fix the random order in which a trigger and its control are run
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let began = Instant::now();
    let (opened, history) = (args.suite.open(context)?, context.history()?);
    let typed = args.test.trim();
    anyhow::ensure!(!typed.is_empty(), "no test was named. `flakehost analyze` lists the flaky ones");
    let test = scoring::resolve(&history, typed)?;
    let opened = opened.for_test(&test)?;
    let analysis = history.key(test.as_str()).map(|_| scoring::analyze(context, &history)).transpose()?;
    let score = analysis.as_ref().and_then(|analysis| analysis.score(test.as_str()));
    let mut options = SearchOptions::new(&args.factor, score, args.seed);
    if args.any_signature {
        options.signatures.clear();
    }
    // An unwritable ledger should be found before the experiments, not after.
    let mut writer = context.writable_ledger()?.writer()?;

    let witnesses = Witnesses::new(history, &opened.suite.spec, opened.environment.clone(), &context.root);
    let guard = context.guard(&opened.suite);
    let runner = ExperimentRunner::guarded(&opened.suite, &context.state_dir()?, guard.clone());
    let display =
        Display { progress: Progress::new(args.budget.as_millis() as u64), context, stage: RefCell::default() };
    let left = args.budget.saturating_sub(began.elapsed());
    let detailed = diagnose_in_detail(runner, witnesses, test, &options, left, &context.dir, &display);
    drop(display);
    guard.finish().iter().for_each(output::note);

    let mut detailed = detailed?;
    detailed.diagnosis().map(|diagnosis| writer.note(Note::Diagnosis(diagnosis))).transpose()?;
    let report = &mut detailed.report;
    report.suggest_next(args.budget, &|words| args.suite.suggest(context, words));
    let exits = [(report.repro.is_none(), Exit::Unclear), (report.findings.interrupted, Exit::Interrupted)];
    context
        .emit(&detailed)
        .map(|()| exits.into_iter().filter_map(|(occurred, exit)| occurred.then_some(exit)).collect())
}

struct Display<'a> {
    progress: Progress,
    context: &'a Context,
    stage: RefCell<String>,
}

impl Watcher for Display<'_> {
    fn stage(&self, words: &str, spent: Duration) {
        self.stage.replace(words.into());
        self.progress.step(spent.as_millis() as u64, words);
    }

    fn ran(&self, condition: &Condition, result: &TestResult, starts: u32, spent: Duration) {
        if self.context.globals.verbose {
            let result = match result {
                TestResult::Passed => "passed",
                TestResult::Failed(_) => "failed",
                TestResult::TooSlow => "took too long",
                TestResult::Nothing(reason) => reason,
            };
            self.progress.aside(|| output::note(format_args!("  {}: {result}", condition.label())));
        }
        self.progress.advance(spent.as_millis() as u64);
        self.progress.status(format_args!("{}, {}; {}", count(starts, "start"), duration(spent), self.stage.borrow()));
    }
}
