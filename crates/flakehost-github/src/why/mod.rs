//! Whose failure is it? One verdict for each failure of a run, with its evidence, and then a recommendation.

mod comment;
mod judge;
mod latest;
mod page;
mod rerun;
mod run;

use schemars::JsonSchema;
use serde::Serialize;

pub use comment::comment;
pub use latest::latest_unsuccessful_run;
pub use rerun::rerun;
pub use run::Failures;

/// The `why` document.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub recommendation: Recommendation,
    /// Null for a saved log.
    pub run: Option<RunFacts>,
    /// False while some of the run's jobs have yet to end.
    pub finished: bool,
    /// Those that need a person come first. With `nothing-failed`, they are of jobs that are allowed to fail.
    pub findings: Vec<Finding>,
    /// Red jobs that are no failure of their own: roll-ups, and jobs that were cancelled.
    pub ignored_jobs: Vec<String>,
    /// Whether this call started a re-run.
    pub rerun_started: bool,
}

flakehost_report::json_document!(Report, "why");

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunFacts {
    pub repository: String,
    pub workflow: String,
    pub id: u64,
    pub attempt: u32,
    pub commit: String,
    pub url: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub job: String,
    /// Null when the job failed with no test to blame.
    pub test: Option<String>,
    pub verdict: Verdict,
    /// Whether the failure is not the change's doing; null when that is unclear.
    pub red_herring: Option<bool>,
    /// Why this verdict, in a sentence of ours.
    pub evidence: String,
    /// The job cause, when no test is named.
    pub cause: Option<String>,
    /// The line of the log that says most.
    pub message: Option<String>,
    /// The failed job's page.
    pub url: Option<String>,
    /// The pages of the jobs that the verdict rests on.
    pub examples: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    LooksReal,
    PolicyCheck,
    Unclear,
    AlreadyFailing,
    Infrastructure,
    ProbablyFlaky,
    KnownFlaky,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::LooksReal => "looks-real",
            Self::PolicyCheck => "policy-check",
            Self::Unclear => "unclear",
            Self::AlreadyFailing => "already-failing",
            Self::Infrastructure => "infrastructure",
            Self::ProbablyFlaky => "probably-flaky",
            Self::KnownFlaky => "known-flaky",
        }
    }

    fn red_herring(self) -> Option<bool> {
        (self != Self::Unclear).then_some(self > Self::Unclear)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Recommendation {
    Rerun,
    Investigate,
    Unclear,
    NothingFailed,
}

impl Recommendation {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rerun => "rerun",
            Self::Investigate => "investigate",
            Self::Unclear => "unclear",
            Self::NothingFailed => "nothing-failed",
        }
    }
}
