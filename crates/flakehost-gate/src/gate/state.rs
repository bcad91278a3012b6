//! What the gate's runs have shown so far.

use flakehost_core::{History, Policy, analyze};
use flakehost_host::suite::{Execution, Kept};
use flakehost_plugin::{Ending, Outcome, TestId};
use indexmap::IndexMap;
use jiff::Timestamp;

use crate::Account;
use crate::decision::Trail;

#[derive(Default)]
pub struct State {
    pub tests: IndexMap<TestId, Trail>,
    /// This gate's runs, from which the passes that a harness does not name are inferred.
    pub history: History,
    /// Whether some run has had every test.
    pub complete: bool,
    /// Whether some such run has exited 0.
    pub succeeded: bool,
    /// Why no more runs select tests.
    pub untargeted: Option<String>,
    /// When the latest whole run began, and its reports once a smaller run has followed it.
    pub whole_run: Option<(Timestamp, Option<Kept>)>,
    pub account: Account,
}

impl State {
    pub fn failed(&self) -> impl Iterator<Item = &Trail> {
        self.tests.values().filter(|trail| trail.test.ended_failed())
    }

    pub fn may_go_on(&self) -> bool {
        self.account.refusals.is_empty() && !self.account.interrupted
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.account.notes.contains(&note) {
            self.account.notes.push(note);
        }
    }

    /// Takes in a run's attempts, and what is wrong with it beyond them. `which` names the run.
    pub fn add(&mut self, execution: &Execution, which: &str) {
        self.account.runs += 1;
        // A selection that matched nothing says nothing against the suite; its tests just stay failed.
        if !(execution.subset && execution.empty) {
            self.account.refusals.extend(fault_of(execution).map(|fault| format!("{which} {fault}")));
        }
        for (harness, test) in execution.reading.tests() {
            let trail = self.tests.entry(test.id.clone()).and_modify(|known| {
                known.test.attempts.extend(test.attempts.iter().filter(|a| a.outcome != Outcome::Skipped).cloned());
            });
            trail.or_insert_with(|| Trail::new(harness, test)).failed_a_run |= test.ended_failed();
        }
    }

    /// Takes a run as one of the whole suite, or of all that is not quarantined.
    pub fn count_as_whole(&mut self, execution: &Execution) {
        let complete = execution.reading.is_complete() || (execution.subset && execution.empty);
        self.complete |= complete;
        self.succeeded |= complete && execution.status.is_success();
    }

    /// Works out what a retry showed of the tests that it was for.
    pub fn settle(&mut self, ids: &[TestId], retry: &Execution, is_targeted: bool) {
        let analysis = analyze(&self.history, &Policy::default());
        for id in ids {
            let trail = &mut self.tests[id];
            let inferred =
                || analysis.score(id.as_str()).is_some_and(|score| analysis.passed_in(score, analysis.runs.len() - 1));
            trail.unproven = match retry.reading.test(id.as_str()).map(|test| test.outcome()) {
                Some(Outcome::Skipped) => Some("the retry skipped it, which is no pass"),
                Some(outcome) => {
                    trail.passed_alone |= is_targeted && trail.retries == 0 && outcome == Outcome::Passed;
                    None
                }
                None if inferred() => {
                    trail.test.attempts.push(Outcome::Passed.into());
                    None
                }
                None => {
                    if is_targeted && retry.reading.ending() != Ending::StoppedEarly {
                        self.untargeted = Some("a targeted retry did not name the tests that it was for".into());
                    }
                    Some("the retry did not run it, which is no pass")
                }
            };
            trail.retries += 1;
        }
    }
}

/// What is wrong with a run beyond its failed tests.
fn fault_of(Execution { crash, reading, status, empty, .. }: &Execution) -> Option<String> {
    let only_flaked = reading.failed().next().is_none() && reading.is_complete() && !status.is_success();
    let flake = reading.tests().find(|(_, test)| only_flaked && test.ever_failed());
    match (reading.errors().next(), flake, crash, reading.unnamed_failures()) {
        (Some(error), ..) => Some(format!("failed outside its tests: {error}")),
        (_, Some((_, test)), ..) => Some(format!(
            "{status}, although {} passed when the runner tried it again. The runner's verdict stands.",
            test.id
        )),
        _ if *empty => Some("had no tests. Check the command and its filters.".into()),
        (_, _, Some(crash), _) => Some(format!("crashed: {crash}.")),
        (.., unnamed @ 1..) => Some(format!("counts more failed tests than it names, by {unnamed}.")),
        _ if reading.ending() == Ending::CutOff => Some(format!("crashed: it {status} in the middle of a test.")),
        _ => None,
    }
}
