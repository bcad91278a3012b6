//! The retry loop, as a pure function from what has been seen to the next step.
//!
//! The caller makes each run that [`RetryState::next_step`] asks for and hands it to [`RetryState::record`], until there is
//! no next step. Every failure starts out unexcused, and only a recorded run changes that.

mod findings;
#[cfg(test)]
mod model;
mod next_step;
mod record;

use std::collections::{HashMap, HashSet};

use flakehost_core::Section;
use flakehost_core::judge::{Doubt, Judgement};
use flakehost_core::rules::RuleMatch;
use flakehost_plugin::drive::Isolation;
use flakehost_plugin::{Attempt, Outcome, Test, TestId};
use indexmap::IndexMap;

use crate::{Options, RetryMode};

/// A run to make.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    /// The user's command.
    First,
    /// Just these tests.
    Alone {
        failed: Vec<TestId>,
        /// Tests that one of the failures may have held back.
        skipped: Vec<TestId>,
        /// Whether they happen to be every test of their units, so that the run is a rerun of those units too.
        covers_whole_units: bool,
    },
    /// These units, each whole.
    Units(Vec<String>),
    /// The whole command again, but for these quarantined failures.
    Command { without: Vec<TestId> },
    /// The tests that are new, once more. With `whole`, they cannot be selected.
    BurnIn { tests: Vec<TestId>, round: u32, whole: bool },
}

impl Step {
    /// Whether the run has every step of the command, so that its exit code speaks for the build.
    fn is_whole_command(&self) -> bool {
        matches!(self, Self::First | Self::Command { .. } | Self::BurnIn { whole: true, .. })
    }
}

/// What a run showed.
pub(crate) struct Observation<'a> {
    pub sections: &'a [Section],
    pub judgement: Judgement,
    /// The tests whose failures in this run are all known flakes.
    pub known_flakes: HashSet<TestId>,
    /// The skipped tests that the suite's latest green run did not skip.
    pub newly_skipped: HashSet<TestId>,
    /// The failed tests of earlier runs that this one does not name, and must have passed.
    pub inferred_passes: Vec<TestId>,
    /// A compile or lint error in the output of a runner that is not known.
    pub build_error: Option<String>,
}

/// What the first run showed of how the command can be steered.
#[derive(Debug, Clone, Default)]
pub(crate) struct Capabilities {
    pub isolation: Isolation,
    /// The harness whose tests can be selected. Otherwise, why only the whole command can be run.
    pub selectable: Selectable,
    /// The one task that stands for the command, such as a package.
    pub task: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Selectable {
    TestsOf(String),
    Nothing(String),
}

impl Default for Selectable {
    fn default() -> Self {
        Self::Nothing(Doubt::UnknownRunner.to_string())
    }
}

/// One test over all of a gate's runs.
struct TestRecord {
    harness: String,
    /// With the attempts of every run.
    test: Test,
    /// Present once a run has ended with the test failed, so that the runner's own retries did not excuse it.
    failure: Option<Failure>,
    /// The failed attempts that it made among its neighbours. One that it makes alone may only lack its earlier steps.
    suite_failures: Vec<Attempt>,
    /// Whether all of those are known flakes.
    is_known_flake: bool,
    /// Whether it is due a burn-in.
    is_new_test: bool,
}

/// The state of a test that a run left failed.
#[derive(Default)]
struct Failure {
    /// The rerun that excuses its latest failure among its neighbours.
    excused_by: Option<Excuse>,
    /// What retries alone have shown since that failure.
    alone: AloneResult,
    /// How many of its retries were alone, and how many of those it passed.
    retries_alone: u32,
    passes_alone: u32,
    /// How many runs among its neighbours it failed, and whether it passed any since the first.
    failed_runs: usize,
    passed_in_suite: bool,
    /// Whether a run that left out the quarantined failures was the only kind in which it failed.
    only_without_quarantined: bool,
    /// Why its latest rerun did not excuse it, if it did not fail.
    why_not_excused: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Excuse {
    PassedAlone,
    UnitPassed,
    CommandPassed,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum AloneResult {
    #[default]
    Untried,
    /// It failed as it had among its neighbours.
    Failed,
    Passed,
    /// A retry alone cannot speak for it, for this reason.
    Inconclusive(&'static str),
}

/// The tests that the latest run of the whole command skipped.
#[derive(Default)]
struct Skipped {
    named: Vec<TestId>,
    /// Those of them that usually run.
    newly: HashSet<TestId>,
    has_unnamed: bool,
}

/// All that the gate's runs have shown so far.
pub(crate) struct RetryState<'a> {
    options: &'a Options,
    mode: RetryMode,
    capabilities: Capabilities,
    tests: IndexMap<TestId, TestRecord>,
    /// The positions in `tests` of those that a run left failed.
    failed: Vec<usize>,
    skipped: Skipped,
    /// How many of `tests`, from the start, the first run named.
    first_run_tests: usize,
    /// Whether the first run named every test that it ran.
    names_every_test: bool,
    /// Whether its filters left tests out. A runner still loads those, and loading one can pollute the others.
    has_deselected: bool,
    /// Whether a seed decided the first run's order.
    is_shuffled: bool,
    /// Why the whole command has yet to show that nothing but its excused tests is wrong.
    doubt: Option<Doubt>,
    build_error: Option<String>,
    /// How often each unit has been rerun. The whole command is the unit with no name.
    reruns: HashMap<Option<String>, u32>,
    /// How often the whole command has been rerun with no failed test to call for it.
    reruns_for_exit_code: u32,
    burn_in_rounds: u32,
    /// Why no more runs select tests or units.
    cannot_select_tests: Option<String>,
    cannot_select_units: Option<String>,
    /// Why the build fails, whatever becomes of its tests.
    refusals: Vec<String>,
    mass_failure: Option<String>,
}

impl<'a> RetryState<'a> {
    pub fn new(options: &'a Options, mode: RetryMode, capabilities: Capabilities) -> Self {
        let cannot_select = match &capabilities.selectable {
            Selectable::TestsOf(_) => None,
            Selectable::Nothing(reason) => Some(reason.clone()),
        };
        Self {
            options,
            mode,
            capabilities,
            tests: IndexMap::new(),
            failed: Vec::new(),
            skipped: Skipped::default(),
            first_run_tests: 0,
            names_every_test: false,
            has_deselected: false,
            is_shuffled: false,
            doubt: None,
            build_error: None,
            reruns: HashMap::new(),
            reruns_for_exit_code: 0,
            burn_in_rounds: 0,
            cannot_select_tests: cannot_select.clone(),
            cannot_select_units: cannot_select,
            refusals: Vec::new(),
            mass_failure: None,
        }
    }

    /// Takes note that a step cannot be run as it was asked for. The next one is wider.
    pub fn cannot_run(&mut self, step: &Step, reason: String) {
        match step {
            Step::Units(_) => self.cannot_select_units = Some(reason),
            Step::Alone { skipped, failed, .. } if !skipped.is_empty() => {
                let reason = "the tests that were skipped cannot be selected beside it";
                failed.iter().for_each(|id| self.failure_mut(id).alone = AloneResult::Inconclusive(reason));
            }
            _ => self.cannot_select_tests = Some(reason),
        }
    }

    /// Marks the tests that are due a burn-in.
    pub fn mark_as_new(&mut self, tests: &[TestId]) {
        tests.iter().for_each(|id| self.tests[id].is_new_test = true);
    }

    /// Every test that has been named and is not quarantined.
    pub fn unquarantined_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.values().filter(|record| !self.is_quarantined(record)).map(|record| &record.test)
    }

    /// Every other test of the suite, when there are any and all are known.
    pub fn all_tests_but(&self, left_out: &[TestId]) -> Option<Vec<TestId>> {
        let rest: Vec<TestId> = self.tests.keys().filter(|id| !left_out.contains(id)).cloned().collect();
        (self.names_every_test && self.doubt != Some(Doubt::StoppedEarly) && !rest.is_empty()).then_some(rest)
    }

    /// The tests that a run has left failed.
    pub fn failed_tests(&self) -> impl Iterator<Item = &TestId> {
        self.failures().map(|(record, _)| &record.test.id)
    }

    /// Those of them whose passes count although they ran alone.
    pub fn trusted_alone(&self) -> Vec<TestId> {
        self.failures()
            .filter(|(record, _)| self.one_pass_is_enough(record))
            .map(|(record, _)| record.test.id.clone())
            .collect()
    }

    fn failures(&self) -> impl Iterator<Item = (&TestRecord, &Failure)> + Clone {
        self.failed.iter().filter_map(|&at| Some((&self.tests[at], self.tests[at].failure.as_ref()?)))
    }

    fn failure_mut(&mut self, id: &TestId) -> &mut Failure {
        self.tests[id].failure.get_or_insert_default()
    }

    /// The failures that neither a rerun nor a quarantine excuses yet.
    fn unexcused(&self) -> impl Iterator<Item = (&TestRecord, &Failure)> + Clone {
        self.failures().filter(|(record, failure)| failure.excused_by.is_none() && !self.is_quarantined(record))
    }

    fn standing(&self, record: &TestRecord) -> RuleMatch<'a> {
        self.options.standing(&record.test.id, &record.suite_failures)
    }

    fn is_quarantined(&self, record: &TestRecord) -> bool {
        matches!(self.standing(record), RuleMatch::Excused(_))
    }

    /// Whether one pass on a retry is enough for the test.
    fn one_pass_is_enough(&self, record: &TestRecord) -> bool {
        record.is_known_flake || self.mode == RetryMode::Alone
    }

    /// Why nothing can excuse the test's failure, not even a rerun that was made for another test's sake.
    fn why_inexcusable(&self, record: &TestRecord) -> Option<&'static str> {
        let failures = || record.test.attempts.iter().filter(|attempt| attempt.outcome.is_failure());
        let is_retried = |attempt: &Attempt| {
            self.options.retry_on.iter().any(|pattern| pattern.is_match(attempt.message.as_deref().unwrap_or("")))
        };
        Some(match self.standing(record) {
            RuleMatch::NeverFlaky => "it is listed under [[never_flaky]], so no retry or quarantine excuses it",
            _ if failures().any(|attempt| attempt.outcome == Outcome::Crashed) => {
                "it crashed, and a crash is never excused"
            }
            RuleMatch::Excused(_) => return None,
            _ if record.failure.is_none() => return None,
            RuleMatch::NewSignature(_) => "it is quarantined, but this failure has a new signature",
            _ if failures().any(flakehost_core::evidence::wrote_its_snapshot) => {
                "it wrote the snapshot that it lacked, so a retry would prove nothing. Review the file, and commit it"
            }
            _ if !self.options.retry_on.is_empty() && !record.suite_failures.iter().all(is_retried) => {
                "its error matches no retry-on pattern"
            }
            _ => return None,
        })
    }

    /// The name of the test's unit, or none when that is the whole command.
    fn unit_of<'t>(&self, TestRecord { harness, test, .. }: &'t TestRecord) -> Option<&'t str> {
        match &self.capabilities.isolation {
            _ if !self.is_selectable(harness) => None,
            Isolation::Test => Some(test.id.as_str()),
            Isolation::File => test.file.as_deref(),
            Isolation::Group(_) => test.group.as_deref(),
            _ => None,
        }
    }

    fn is_selectable(&self, harness: &str) -> bool {
        matches!(&self.capabilities.selectable, Selectable::TestsOf(own) if own == harness)
    }

    /// The words for all that can be rerun.
    pub fn whole(&self) -> String {
        self.capabilities.task.as_ref().map_or("the whole command".into(), |task| format!("all of {task}"))
    }

    /// The runner's word for a unit.
    pub fn unit_noun(&self) -> &str {
        match &self.capabilities.isolation {
            Isolation::File => "file",
            Isolation::Group(noun) => noun,
            _ => "test",
        }
    }
}
