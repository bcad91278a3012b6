//! What becomes of one test that failed.

use flakehost_core::rules::{Quarantine, Rules, Standing};
use flakehost_core::{Analysis, Signature};
use flakehost_plugin::{Attempt, Outcome, Test};
use jiff::civil::Date;
use regex::Regex;

#[derive(Debug, Clone)]
pub struct Options {
    /// How many more times a failed test is tried.
    pub retries: u32,
    /// More failed tests than this are one event, and are not retried.
    pub max_failures: usize,
    /// When there are any, only a failure whose message matches one is retried.
    pub retry_on: Vec<Regex>,
    /// Whether a flake that the ledger has not seen fails the gate.
    pub fail_on_new_flakes: bool,
    /// How many more times the tests that are new are run.
    pub burn_in: u32,
    /// Whether the user vouches that the command fails only when a test does.
    pub only_tests: bool,
    pub rules: Rules,
    pub today: Date,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// It passed on a retry.
    Retried,
    Quarantined(Quarantine),
    /// It passed on a retry, but is not known to flake so, and the options forbid that.
    NewFlake(String),
    /// It fails the build, for this reason.
    Failed(String),
}

/// One test over all of a gate's runs.
pub(crate) struct Trail {
    pub harness: String,
    /// With the attempts of every run.
    pub test: Test,
    /// Whether a run ended with it failed, so that the runner's own retries did not excuse it.
    pub failed_a_run: bool,
    pub retries: u32,
    /// Why its last retry gave no verdict.
    pub unproven: Option<&'static str>,
    /// Whether it passed at its first targeted retry.
    pub passed_alone: bool,
    /// Whether it is due a burn-in.
    pub is_new: bool,
}

impl Trail {
    pub fn new(harness: &str, test: &Test) -> Self {
        let (harness, test) = (harness.to_owned(), test.clone());
        Self { harness, test, failed_a_run: false, retries: 0, unproven: None, passed_alone: false, is_new: false }
    }
}

/// A test that failed at least once, with every attempt at it.
#[derive(Debug, Clone)]
pub struct Finding {
    pub harness: String,
    pub test: Test,
    pub decision: Decision,
    /// A quarantine entry that would have excused it, had it not expired.
    pub expired: Option<Quarantine>,
    /// In how many runs of the suite in a row it has failed and then passed alone at once.
    pub passed_only_alone: usize,
}

impl Finding {
    pub fn is_excused(&self) -> bool {
        matches!(self.decision, Decision::Retried | Decision::Quarantined(_))
    }

    /// Once could be any flake.
    pub fn is_likely_order_dependent(&self) -> bool {
        self.passed_only_alone > 1
    }
}

fn failures(test: &Test) -> impl Iterator<Item = &Attempt> {
    test.attempts.iter().filter(|attempt| attempt.outcome.is_failure())
}

impl Options {
    /// What the rules say of the test's failures: the least favourable word on any of them.
    pub(crate) fn standing(&self, test: &Test) -> Standing<'_> {
        let each =
            failures(test).map(|attempt| self.rules.standing(test.id.as_str(), &Signature::of(attempt), self.today));
        each.min_by_key(|standing| matches!(standing, Standing::Excused(_))).unwrap_or(Standing::Ordinary)
    }

    pub(crate) fn is_quarantined(&self, trail: &Trail) -> bool {
        matches!(self.standing(&trail.test), Standing::Excused(_))
    }

    /// Why no retry can excuse the test's failure, not even a rerun that was made for another test's sake.
    pub(crate) fn bar(&self, Trail { test, failed_a_run, .. }: &Trail) -> Option<String> {
        let matches = |attempt: &Attempt| {
            self.retry_on.iter().any(|pattern| pattern.is_match(attempt.message.as_deref().unwrap_or("")))
        };
        let reason = match self.standing(test) {
            Standing::NeverFlaky => "it is listed under [[never_flaky]], so no retry or quarantine excuses it",
            Standing::Excused(_) => return None,
            _ if !failed_a_run => return None,
            Standing::NewSignature(_) => "it is quarantined, but this failure has a new signature",
            _ if failures(test).any(|attempt| attempt.outcome == Outcome::Crashed) => {
                "it crashed, and a crash is not retried"
            }
            _ if !self.retry_on.is_empty() && !failures(test).all(matches) => "its error matches no retry-on pattern",
            _ => return None,
        };
        Some(reason.into())
    }

    /// Decides on a test once its retries are over.
    pub(crate) fn decide(&self, trail: &Trail, before: &Analysis) -> Decision {
        let (test, tries) = (&trail.test, failures(&trail.test).count());
        match (self.bar(trail), self.standing(test)) {
            (Some(reason), _) => Decision::Failed(reason),
            (None, Standing::Excused(entry)) => Decision::Quarantined(entry.clone()),
            _ if trail.is_new => Decision::NewFlake("it is new, and a new test must pass every run".into()),
            _ if test.ended_failed() => Decision::Failed(match trail.unproven {
                Some(reason) => reason.into(),
                None if tries == 1 => "it failed".into(),
                None if tries == test.attempts.len() => format!("it failed all {tries} attempts"),
                None => "it failed its last attempt".into(),
            }),
            _ if self.fail_on_new_flakes && !has_flaked_so(test, before) => Decision::NewFlake(
                "it passed on a retry, but the ledger has not seen it flake in this way before".into(),
            ),
            _ => Decision::Retried,
        }
    }
}

fn has_flaked_so(test: &Test, before: &Analysis) -> bool {
    before.score(test.id.as_str()).is_some_and(|score| {
        failures(test).map(Signature::of).all(|now| score.flaky_signatures().any(|known| known.signature.matches(&now)))
    })
}
