//! Drives the retry loop with seeded random suites, and holds each decision against what is really wrong with the suite.
//!
//! `cargo test -p flakehost-gate model -- --nocapture` prints the figures in docs/gate.md.

mod suite;

use fastrand::Rng;
use flakehost_core::judge::{CommandShape, ExitStatus, RunFacts, judge};
use flakehost_core::rules::Quarantine;
use flakehost_core::{Section, Signature};
use flakehost_plugin::drive::{FailureExit, Isolation};
use flakehost_plugin::{Ending, Outcome, Parsed, Test, TestId, Totals};

use self::suite::{BUG, FLAKE, Output, Suite};
use super::{Capabilities, Observation, RetryState, Selectable, Step};
use crate::{Account, Options, RetryMode};

/// A rule, switched off by keeping from the loop the one fact that the rule acts on.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Weakened {
    NewFlakesNeedTheirUnit,
    UnitsAreWhole,
    RerunsHaveNoNewFailure,
    ExitCodesAreChecked,
    LaterStepsMustRun,
    EarlyStopsAreRerun,
    SkippedTestsAreRetried,
    NewSkipsFallBackToTheUnit,
    QuarantinesMatchSignatures,
    ReplaysAreNoRuns,
}

/// One build of a suite.
struct Build<'a> {
    suite: &'a Suite,
    random: &'a mut Rng,
    weakened: Option<Weakened>,
    steps: Vec<Step>,
    /// How many tests each run executed.
    executed: Vec<usize>,
    first_failures: Vec<usize>,
    flaked: Vec<usize>,
}

fn id(at: usize) -> TestId {
    at.to_string().into()
}

fn position(id: &TestId) -> usize {
    id.as_str().parse().unwrap()
}

impl Build<'_> {
    fn lacks(&self, rule: Weakened) -> bool {
        self.weakened == Some(rule)
    }

    fn options(&self) -> Options {
        let mut options = Options {
            retries: 2,
            max_failures: 10,
            retry_on: Vec::new(),
            fail_on_new_flakes: false,
            burn_in: 0,
            only_tests: false,
            rules: Default::default(),
            today: jiff::civil::Date::ZERO,
        };
        for (at, test) in self.suite.tests.iter().enumerate().filter(|(_, test)| test.quarantined != [false; 2]) {
            let kinds = [FLAKE, BUG].into_iter().zip(test.quarantined).filter(|&(_, is_quarantined)| is_quarantined);
            let kinds = kinds.filter(|_| !self.lacks(Weakened::QuarantinesMatchSignatures));
            let mut entry = Quarantine::default();
            (entry.test, entry.signatures) =
                (at.to_string(), kinds.map(|(how, _)| Signature::of(&how.into())).collect());
            options.rules.quarantine.push(entry);
        }
        options
    }

    fn shape(&self) -> CommandShape {
        if self.lacks(Weakened::LaterStepsMustRun) { CommandShape::RunnerLast } else { self.suite.shape }
    }

    fn passes(&mut self) -> bool {
        let options = self.options();
        let isolation =
            if self.lacks(Weakened::UnitsAreWhole) { Isolation::Test } else { self.suite.isolation.clone() };
        let selectable = if self.shape() == CommandShape::RunnerLast {
            Selectable::TestsOf("h".into())
        } else {
            Selectable::default()
        };
        let mut state = RetryState::new(&options, RetryMode::Unit, Capabilities { isolation, selectable, task: None });
        let mut next = Some(Step::First);
        while let Some(mut step) = next {
            assert!(self.executed.len() < 40, "the loop does not end: {:#?}", self.suite);
            if let (Step::Command { without }, false) = (&mut step, self.suite.can_select) {
                without.clear();
            }
            match step {
                Step::Alone { .. } | Step::Units(_) if !self.suite.can_select => state.cannot_run(&step, String::new()),
                _ => self.run(&step, &mut state),
            }
            next = state.next_step().map(|(step, _)| step);
        }
        let mut account = Account::default();
        state.conclude(&mut account, |_| 0);
        account.passed()
    }

    fn run(&mut self, step: &Step, state: &mut RetryState) {
        self.steps.push(step.clone());
        let is_chosen = |&at: &usize| match step {
            Step::Alone { failed, skipped, .. } => failed.contains(&id(at)) || skipped.contains(&id(at)),
            Step::Units(units) => units.contains(&self.suite.tests[at].unit.to_string()),
            Step::Command { without } => !without.contains(&id(at)),
            _ => true,
        };
        let chosen: Vec<usize> = (0..self.suite.tests.len()).filter(is_chosen).collect();
        let (is_first, swapped) = (*step == Step::First, self.random.bool());
        let is_replay = self.suite.replays && !step.is_whole_command();
        let mut output = self.suite.run(&chosen, !is_first && self.suite.can_keep_going, swapped, |at| {
            let flakes = self.random.f64() < self.suite.tests[at].flake_rate;
            self.flaked.extend(flakes.then_some(at));
            flakes
        });
        if is_replay {
            let results = chosen.iter().map(|&at| (at, Outcome::Passed)).collect();
            output = Output { results, ending: Ending::Finished, error: false, exit_code: 0 };
        }
        let failed = output.results.iter().filter(|(_, how)| how.is_failure());
        self.first_failures.extend(failed.filter(|_| is_first).map(|&(at, _)| at));
        self.executed.push(output.results.iter().filter(|(_, how)| *how != Outcome::Skipped).count());

        let sections = [Section { harness: "h".into(), parsed: self.parse(&output, is_replay) }];
        let code = if self.lacks(Weakened::ExitCodesAreChecked) { output.exit_code.min(1) } else { output.exit_code };
        let (mut facts, failure_exit) = (RunFacts::new(ExitStatus::Code(code), &sections), FailureExit::Codes(vec![1]));
        (facts.failure_exit, facts.shape) = (&failure_exit, self.shape());
        let is_known = |test: &&Test| {
            (self.suite.tests[position(&test.id)].is_known_flake && test.outcome() == FLAKE)
                || self.lacks(Weakened::NewFlakesNeedTheirUnit)
                || (self.lacks(Weakened::RerunsHaveNoNewFailure) && !is_first)
        };
        let is_newly_skipped =
            |test: &&Test| test.outcome() == Outcome::Skipped && !self.lacks(Weakened::NewSkipsFallBackToTheUnit);
        let tests = || sections[0].parsed.tests.iter();
        let seen = Observation {
            sections: &sections,
            judgement: judge(&facts),
            known_flakes: tests().filter(is_known).map(|test| test.id.clone()).collect(),
            newly_skipped: tests().filter(is_newly_skipped).map(|test| test.id.clone()).collect(),
            inferred_passes: Vec::new(),
            build_error: None,
        };
        state.record(step, &seen);
    }

    /// What a plugin would read from the output.
    fn parse(&self, output: &Output, is_replay: bool) -> Parsed {
        let hides_skips = self.lacks(Weakened::SkippedTestsAreRetried);
        let is_named = |how: Outcome| how != Outcome::Skipped || (self.suite.names_skips && !hides_skips);
        let tests = output.results.iter().filter(|&&(_, how)| is_named(how)).map(|&(at, how)| {
            let mut test = Test::new(id(at), how);
            test.file = Some(self.suite.tests[at].unit.to_string());
            test
        });
        let count = |wanted: fn(Outcome) -> bool| output.results.iter().filter(|&&(_, how)| wanted(how)).count() as u64;
        let skipped = if hides_skips { 0 } else { count(|how| how == Outcome::Skipped) };
        let ending = if self.lacks(Weakened::EarlyStopsAreRerun) { Ending::Finished } else { output.ending };
        let mut parsed = Parsed::new(tests.collect(), ending);
        parsed.totals = Some(Totals::new(count(|how| how == Outcome::Passed), count(Outcome::is_failure), skipped));
        parsed.errors.extend(output.error.then(|| "a leak".into()));
        parsed.cached = is_replay && !self.lacks(Weakened::ReplaysAreNoRuns);
        parsed
    }

    fn is_doomed(&self) -> bool {
        let without = |step: &Step| if let Step::Command { without } = step { without.clone() } else { Vec::new() };
        let left_out: Vec<usize> = self.steps.iter().flat_map(without).map(|id| position(&id)).collect();
        self.suite.is_doomed(&self.flaked, &left_out)
    }
}

/// Makes the build with this seed, and shows `look` whether it passed.
fn build<T>(seed: u64, weakened: Option<Weakened>, look: impl FnOnce(&Build, bool) -> T) -> T {
    let mut random = Rng::with_seed(seed);
    let suite = Suite::random(&mut random);
    let (steps, executed, first_failures, flaked) = Default::default();
    let mut build = Build { suite: &suite, random: &mut random, weakened, steps, executed, first_failures, flaked };
    let passed = build.passes();
    look(&build, passed)
}

const BUILDS: u64 = 100_000;

#[test]
fn no_build_passes_whose_command_could_never_exit_0() {
    let (mut doomed, mut flaky, mut red_at_first, mut red) = (0, 0, 0, 0);
    // For builds whose failures were all known flakes, and for the others: tests in the first run, and in later ones.
    let mut time = [[0; 2]; 2];
    for seed in 0..BUILDS {
        build(seed, None, |build, passed| {
            doomed += u32::from(build.is_doomed());
            assert!(
                !(passed && build.is_doomed()),
                "the build with seed {seed} passed: {:?} {:?}",
                build.steps,
                build.suite
            );
            if build.suite.is_merely_flaky() {
                (flaky, red) = (flaky + 1, red + u32::from(!passed));
                red_at_first += u32::from(!build.first_failures.is_empty());
                let failed = || build.first_failures.iter().map(|&at| &build.suite.tests[at]);
                if failed().next().is_some() && build.suite.shape == CommandShape::RunnerLast {
                    let [first, later] = &mut time[usize::from(!failed().all(|test| test.is_known_flake))];
                    (*first, *later) =
                        (*first + build.suite.tests.len(), *later + build.executed[1..].iter().sum::<usize>());
                }
            }
        });
    }
    let share = |part: u32| 100.0 * f64::from(part) / f64::from(flaky);
    let [known, new] = time.map(|[first, later]| 100.0 * later as f64 / first as f64);
    println!("{BUILDS} builds: {doomed} could never exit 0, and none of those passed");
    println!("{flaky} merely flaky: {:.1}% red with no gate, {:.1}% with it", share(red_at_first), share(red));
    println!("extra test time: {known:.0}% for known flakes, {new:.0}% for new ones");
    assert!(doomed > 10_000 && red * 3 < red_at_first && known < new);
}

#[test]
fn the_model_catches_each_rule_that_is_weakened() {
    use Weakened::*;
    for rule in [
        NewFlakesNeedTheirUnit,
        UnitsAreWhole,
        RerunsHaveNoNewFailure,
        ExitCodesAreChecked,
        LaterStepsMustRun,
        EarlyStopsAreRerun,
        SkippedTestsAreRetried,
        NewSkipsFallBackToTheUnit,
        QuarantinesMatchSignatures,
        ReplaysAreNoRuns,
    ] {
        let caught = (0..BUILDS).find(|&seed| build(seed, Some(rule), |build, passed| passed && build.is_doomed()));
        println!("{rule:?}: first false green in build {caught:?}");
        assert!(caught.is_some(), "{rule:?}");
    }
}
