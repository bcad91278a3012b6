//! `[gate]`: how failures are retried and excused.

use flakehost_gate::RetryMode;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::suite::OneOrMore;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// How many times a failed test is retried alone, and how many times its unit is rerun. The default is 2.
    pub retries: Option<u32>,
    /// What must pass before a new flake is excused. The default is `unit`.
    pub retry: RetryMode,
    /// More failed tests than this are a mass failure, which is not retried. The default is 10.
    pub max_failures: Option<usize>,
    /// Retry only the failures whose message matches one of these regular expressions.
    pub retry_on: Option<OneOrMore<Pattern>>,
    /// Fail on a flake that is not known from the default branch or two others.
    pub fail_on_new_flakes: bool,
    /// Rerun the tests that are new this many times.
    pub burn_in: u32,
    /// The command fails only when a test does, although it has other steps or flakehost cannot see into it.
    pub only_tests: bool,
    /// The most entries that the quarantine may have.
    pub max_quarantined: Option<usize>,
    /// The clean runs after which `quarantine check` offers to release a test. By default its earlier rate decides.
    pub release_after: Option<u64>,
}

/// A regular expression.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        Regex::new(&pattern).map(Self)
    }
}
