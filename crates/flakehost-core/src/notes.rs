//! Conclusions that were reached by running tests, and are stored beside the runs.

use std::collections::BTreeMap;

use flakehost_plugin::TestId;
use jiff::Timestamp;

use crate::{Signature, redact};

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Note {
    Diagnosis(Diagnosis),
    Verification(Verification),
    Bisection(Bisection),
    /// A diagnosis from a shared ledger. It has no trigger, and its command is only for a person to read.
    PulledDiagnosis(Diagnosis),
    Rename(Rename),
}

impl Note {
    /// The test that it is about.
    pub fn test(&self) -> &TestId {
        match self {
            Self::Diagnosis(diagnosis) | Self::PulledDiagnosis(diagnosis) => &diagnosis.test,
            Self::Rename(rename) => &rename.new,
            Self::Verification(verification) => &verification.test,
            Self::Bisection(bisection) => &bisection.test,
        }
    }

    pub fn at(&self) -> Timestamp {
        match self {
            Self::Diagnosis(diagnosis) | Self::PulledDiagnosis(diagnosis) => diagnosis.at,
            Self::Rename(rename) => rename.at,
            Self::Verification(verification) => verification.at,
            Self::Bisection(bisection) => bisection.at,
        }
    }

    /// Masks the secrets in the ids of a note that an old ledger holds.
    pub(crate) fn mask_ids(&mut self) {
        self.ids_mut().into_iter().for_each(|id| *id = redact::name(id.as_str()).as_ref().into());
    }

    /// The ids that follow a test when it moves.
    pub(crate) fn ids_mut(&mut self) -> Vec<&mut TestId> {
        match self {
            Self::Diagnosis(found) | Self::PulledDiagnosis(found) => {
                found.culprits.iter_mut().chain([&mut found.test]).collect()
            }
            Self::Verification(verification) => vec![&mut verification.test],
            Self::Bisection(bisection) => vec![&mut bisection.test],
            Self::Rename(_) => Vec::new(),
        }
    }
}

/// A test, or all the tests whose ids begin alike, under a new name.
#[derive(Debug, Clone, PartialEq)]
pub struct Rename {
    pub old: TestId,
    pub new: TestId,
    pub at: Timestamp,
    /// Whether the two are paths from the project's root, of a file that git saw renamed.
    pub is_file: bool,
    /// Whether it came from a shared ledger.
    pub pulled: bool,
}

/// A trigger that an experiment confirmed.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis {
    pub test: TestId,
    pub at: Timestamp,
    /// The factor, such as `order`.
    pub factor: String,
    /// The test cause that the factor amounts to, such as `order-dependency`.
    pub category: String,
    /// The finding, in a sentence.
    pub finding: String,
    pub hint: String,
    pub culprits: Vec<TestId>,
    /// A shell command that fails nearly every time.
    pub repro: String,
    /// The triggering condition, as the experiments spell it, so that `verify` can set it up again.
    pub trigger: BTreeMap<String, String>,
    pub signature: Option<Signature>,
    /// Failures and runs under the trigger.
    pub failures: u32,
    pub runs: u32,
}

/// A fix that `verify` accepted.
#[derive(Debug, Clone, PartialEq)]
pub struct Verification {
    pub test: TestId,
    pub at: Timestamp,
    pub clean_runs: u32,
    pub confidence: f64,
}

/// What `bisect` concluded about a range of commits.
#[derive(Debug, Clone, PartialEq)]
pub struct Bisection {
    pub test: TestId,
    pub at: Timestamp,
    /// The oldest and the newest commit that were compared.
    pub good: String,
    pub bad: String,
    /// The commit that made the test flaky. None when no commit of the range made a difference.
    pub culprit: Option<Commit>,
    /// How likely the conclusion is, from 0 to 1.
    pub probability: f64,
    pub runs: u32,
}

/// A commit, as people know it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub hash: String,
    pub author: String,
    pub subject: String,
}
