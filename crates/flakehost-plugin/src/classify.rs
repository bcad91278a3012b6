//! What a classifier is asked, and what it answers.

use serde::{Deserialize, Serialize};

/// The categories of a test's failure.
pub const TEST_CAUSES: &[&str] = &[
    "timing",
    "concurrency",
    "network",
    "external-service",
    "resource",
    "filesystem",
    "order-dependency",
    "randomness",
    "clock",
    "unordered-collection",
    "float-precision",
    "locale",
];

/// The categories of a job's failure. `build` is a real fault, and `many-tests` and `unknown` excuse nothing.
pub const JOB_CAUSES: &[&str] = &[
    "network",
    "package-registry",
    "rate-limited",
    "runner-lost",
    "runner-environment",
    "job-timeout",
    "out-of-memory",
    "disk-full",
    "service-startup",
    "worker-crash",
    "ci-service",
    "ai-provider",
    "many-tests",
    "unknown",
    "build",
];

/// What failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// One attempt at a test. The text is its message.
    #[default]
    Test,
    /// A job or command in which no test failed. The text is the cleaned output of its failed steps.
    Job,
}

/// A failure to explain.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// What failed.
    pub subject: Subject,
    /// The evidence. It crosses the C ABI by pointer, beside the JSON of the other fields.
    #[serde(skip)]
    pub text: &'a str,
    /// The error annotations of the CI job, when they are known.
    pub annotations: Vec<String>,
}

impl<'a> Failure<'a> {
    /// A test that failed with this message.
    pub fn test(message: &'a str) -> Self {
        Self { text: message, ..Self::default() }
    }

    /// A job that failed with this output.
    pub fn job(log: &'a str) -> Self {
        Self { subject: Subject::Job, text: log, ..Self::default() }
    }
}

/// A hypothesis about why something failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// One of [`TEST_CAUSES`] or [`JOB_CAUSES`], or a team's own word.
    pub category: String,
    /// The line that decided it.
    pub evidence: String,
    /// How often such a line means this cause, from 0 to 1.
    pub confidence: f64,
    /// What to try, in a sentence.
    #[serde(default)]
    pub hint: String,
}

impl Cause {
    /// A cause with no hint.
    pub fn new(category: &str, evidence: &str, confidence: f64) -> Self {
        Self { category: category.into(), evidence: evidence.trim().into(), confidence, hint: String::new() }
    }

    /// Sets the hint.
    pub fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }
}
