//! The gate's options, and what becomes of a test that failed.

use flakehost_core::Signature;
use flakehost_core::rules::{Quarantine, RuleMatch, Rules};
use flakehost_plugin::{Attempt, Test, TestId};
use jiff::civil::Date;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone)]
pub struct Options {
    /// How many times a failed test is retried alone, and how many times its unit is rerun.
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

/// What must pass before a new flake is excused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RetryMode {
    /// The least part of the suite that its runner isolates, run again whole.
    #[default]
    Unit,
    /// The test by itself. That is quicker, but excuses a test that another pollutes every time.
    Alone,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// It passed on a retry.
    Retried,
    Quarantined(Quarantine),
    /// It passed on a retry, but is not known to flake so, and the options forbid that or the change brought it.
    NewFlake(String),
    /// It fails the build, for this reason.
    Failed(String),
}

/// A test that failed at least once, with every attempt at it.
#[derive(Debug, Clone)]
pub struct Finding {
    pub harness: String,
    pub test: Test,
    pub decision: Decision,
    /// A quarantine entry that would have excused it, had it not expired.
    pub expired: Option<Quarantine>,
    /// In how many runs in a row it has failed among its neighbours, while passing alone.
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

impl Options {
    /// What the rules say of a test's failed attempts: the least favourable word on any of them.
    pub(crate) fn standing(&self, test: &TestId, failures: &[Attempt]) -> RuleMatch<'_> {
        let each =
            failures.iter().map(|failure| self.rules.standing(test.as_str(), &Signature::of(failure), self.today));
        each.min_by_key(|standing| matches!(standing, RuleMatch::Excused(_))).unwrap_or(RuleMatch::Ordinary)
    }
}
