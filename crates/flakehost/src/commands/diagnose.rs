//! `flakehost diagnose`: prove what triggers a flaky test.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;
use flakehost_core::{History, Note, Score, Signature};
use flakehost_lab::{Condition, Factor, Question, Report, Rig, Seen, SuiteBench, Tree, Watcher, inquire};
use flakehost_plugin::TestId;
use flakehost_report::Page;
use flakehost_report::words::{count, duration};

use crate::context::Context;
use crate::exit::Exit;
use crate::progress::Progress;
use crate::suite::SuiteArgs;
use crate::values::parse_duration;
use crate::{output, scoring, shake};

/// Prove what triggers a flaky test, by experiment
#[derive(clap::Args)]
#[command(after_help = "\
Exits 0 when a trigger is confirmed, and 3 when none is. Files that change while it runs are put back, so do not edit \
the project meanwhile.

Examples:
  flakehost diagnose 'tests/test_pay.py::test_refund'
  flakehost diagnose refund --budget 20m --factor order,cpu-load -- npm test")]
pub struct Args {
    /// The test's id, or a part of it that only one test has
    test: String,
    /// Stop after this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    budget: Duration,
    #[arg(long, value_name = "NAME", value_delimiter = ',', help = shake::FACTOR_HELP)]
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
    let (opened, history) = (args.suite.open(context)?, context.history()?);
    let typed = args.test.trim();
    anyhow::ensure!(!typed.is_empty(), "no test was named. `flakehost analyze` lists the flaky ones");
    let test = scoring::resolve(&history, typed)?;
    let question = question(context, &args, &history, &test)?;
    // An unwritable ledger should be found before the experiments, not after.
    let mut writer = context.writable_ledger()?.writer()?;

    let shown = Shown { progress: Progress::new(args.budget.as_millis() as u64), context, stage: RefCell::default() };
    let rig = Rig::new(&opened.suite, &context.root)?;
    let mut bench = SuiteBench::new(rig, Tree::remember(&context.root), test, args.budget, &shown);
    let inquired = inquire(&mut bench, &question).and_then(|findings| {
        let repro = findings.proofs().next().map(|proof| bench.repro(proof, &context.dir)).transpose()?;
        Ok(Report { findings, repro, spent: bench.spent(), next: Page::new() })
    });
    let notes = bench.tree.finish();
    drop(shown);
    notes.iter().for_each(output::note);

    let mut report = inquired?;
    let diagnosis = report.diagnosis();
    let (test, mut exits) = (report.findings.test.as_str(), Vec::new());
    match diagnosis {
        Some(diagnosis) => {
            writer.note(Note::Diagnosis(diagnosis))?;
            report.next.text("Next, fix it, and confirm the fix under this trigger:");
            report.next.command(&args.suite.suggest(context, &["verify", test]));
        }
        None if report.findings.out_of_time => {
            let longer = format!("{}m", (args.budget.as_secs() * 4).div_ceil(60).max(5));
            report.next.text("The budget ran out. Next, give it more time:");
            report.next.command(&args.suite.suggest(context, &["diagnose", test, "--budget", &longer]));
        }
        None => {
            report.next.text("Next, collect its failures, with their messages:");
            report.next.command(&args.suite.suggest(context, &["run", "--shake", "-n", "30"]));
        }
    }
    exits.extend(report.repro.is_none().then_some(Exit::Unclear));
    exits.extend(report.findings.interrupted.then_some(Exit::Interrupted));
    context.emit(&report).map(|()| exits)
}

fn question(context: &Context, args: &Args, history: &History, test: &TestId) -> Result<Question> {
    let analysis = history.key(test.as_str()).map(|_| scoring::analyze(context, history)).transpose()?;
    let score = analysis.as_ref().and_then(|analysis| analysis.score(test.as_str()));
    Ok(Question {
        factors: shake::factors(&args.factor),
        signatures: score.filter(|_| !args.any_signature).map(known_signatures).unwrap_or_default(),
        hunch: score.and_then(|score| Some(score.cause.as_ref()?.category.clone())),
        seed: args.seed.map_or_else(|| fastrand::u64(..), u64::from),
    })
}

/// How the test flakes; or how it fails, if it was never seen to flake. A failure with no message says nothing.
fn known_signatures(score: &Score) -> Vec<Signature> {
    let has_flaked = score.flaky_signatures().next().is_some();
    let groups =
        score.signatures.iter().filter(|group| group.sample.is_some() && (group.flaky_failures > 0 || !has_flaked));
    groups.map(|group| group.signature.clone()).collect()
}

struct Shown<'a> {
    progress: Progress,
    context: &'a Context,
    stage: RefCell<String>,
}

impl Watcher for Shown<'_> {
    fn stage(&self, words: &str, spent: Duration) {
        self.stage.replace(words.into());
        self.progress.step(spent.as_millis() as u64, words);
    }

    fn ran(&self, condition: &Condition, seen: &Seen, starts: u32, spent: Duration) {
        if self.context.globals.verbose {
            let result = match seen {
                Seen::Passed => "passed",
                Seen::Failed(_) => "failed",
                Seen::TooSlow => "took too long",
                Seen::Nothing(reason) => reason,
            };
            self.progress.aside(|| output::note(format_args!("  {}: {result}", condition.label())));
        }
        self.progress.advance(spent.as_millis() as u64);
        self.progress.status(format_args!("{}, {}; {}", count(starts, "start"), duration(spent), self.stage.borrow()));
    }
}
