//! What a parser found in one input.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A test's identity: the runner's own selector, the same from console, report and CI log, on any OS.
///
/// It holds no line number, timing, address or absolute path, and is all that [`drive`](crate::Plugin::drive) is
/// given to select the test. It cannot hold a control character: each becomes a space.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct TestId(String);

impl TestId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for TestId {
    fn from(id: String) -> Self {
        // 0xC2 starts every C1 control; the test by bytes spares nearly all ids a pass by characters.
        let suspicious = crate::text::has_byte(&id, |byte| (byte < 0x20) | (byte == 0x7f) | (byte == 0xc2));
        let id = if suspicious { id.replace(char::is_control, " ") } else { id };
        let is_trimmed = |end: Option<&u8>| end.is_some_and(u8::is_ascii_graphic);
        if is_trimmed(id.as_bytes().first()) && is_trimmed(id.as_bytes().last()) {
            Self(id)
        } else {
            Self(id.trim().to_owned())
        }
    }
}

impl From<&str> for TestId {
    fn from(id: &str) -> Self {
        id.to_owned().into()
    }
}

impl From<&String> for TestId {
    fn from(id: &String) -> Self {
        id.clone().into()
    }
}

impl From<TestId> for String {
    fn from(id: TestId) -> Self {
        id.0
    }
}

impl Borrow<str> for TestId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How one attempt at a test ended. The order is from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// It did not run, or was expected to fail and did. This is evidence of nothing.
    Skipped,
    /// It passed.
    Passed,
    /// Its setup or teardown failed, or it could not be loaded.
    Errored,
    /// It failed.
    Failed,
    /// It ran out of time.
    TimedOut,
    /// Its process died, or it began and never ended.
    Crashed,
}

impl Outcome {
    /// Whether this is any kind of failure.
    pub fn is_failure(self) -> bool {
        self > Self::Passed
    }

    /// The name that JSON output uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Errored => "errored",
            Self::Failed => "failed",
            Self::TimedOut => "timed-out",
            Self::Crashed => "crashed",
        }
    }
}

/// One try at a test: its setup, call and teardown together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// How it ended.
    pub outcome: Outcome,
    /// Why it failed: the exception or assertion first, then its details. Leave out echoed source code and captured
    /// output. The failure's signature is made from this, so it should read the same from console and from report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How long a failed attempt took, in milliseconds, when the harness says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
}

impl Attempt {
    /// An attempt with this message, trimmed and cut to [`MESSAGE_LIMIT`](crate::text::MESSAGE_LIMIT). A blank message
    /// is none.
    pub fn new(outcome: Outcome, message: &str) -> Self {
        let message = crate::text::cut(message.trim(), crate::text::MESSAGE_LIMIT);
        Self { outcome, message: (!message.is_empty()).then(|| message.to_owned()), duration_ms: None }
    }

    /// Sets the duration of a failed attempt. That of a pass is not kept, and neither is a time that cannot be one.
    pub fn lasting(self, seconds: Option<f64>) -> Self {
        let seconds = seconds.filter(|seconds| self.outcome.is_failure() && (0.0..1e9).contains(seconds));
        Self { duration_ms: seconds.map(|seconds| (seconds * 1000.0).round() as u64), ..self }
    }
}

impl From<Outcome> for Attempt {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, message: None, duration_ms: None }
    }
}

/// One test in one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// Its identity. Two entries with one id are two tests with one name, never a retry: the worse one counts.
    pub id: TestId,
    /// The leaf title, when it differs from the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The source file, relative and with `/`, when the harness names it. It decides the test's owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Every attempt that the runner made, in order. There is at least one.
    pub attempts: Vec<Attempt>,
    /// The package, test binary or target that it ran in, when the plugin declares
    /// [`Isolation::Group`](crate::drive::Isolation::Group).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Arc<str>>,
    /// Whether its result was printed from a cache. Such a pass proves nothing new.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
}

impl Test {
    /// A test that was tried once.
    pub fn new(id: impl Into<TestId>, attempt: impl Into<Attempt>) -> Self {
        Self { id: id.into(), name: None, file: None, attempts: vec![attempt.into()], group: None, cached: false }
    }

    /// Sets the leaf title.
    pub fn named(&mut self, name: &str) -> &mut Self {
        self.name = Some(name.to_owned());
        self
    }

    /// Sets the source file.
    pub fn in_file(&mut self, file: &str) -> &mut Self {
        self.file = Some(file.replace('\\', "/"));
        self
    }

    /// Gives the latest failed attempt this message, unless it has one.
    pub fn explain(&mut self, message: &str) -> &mut Self {
        if let Some(attempt) = self.attempts.iter_mut().rfind(|attempt| attempt.outcome.is_failure())
            && attempt.message.is_none()
        {
            attempt.message = Attempt::new(attempt.outcome, message).message;
        }
        self
    }

    /// The outcome of the last attempt that was not skipped.
    pub fn outcome(&self) -> Outcome {
        self.attempts.iter().map(|a| a.outcome).rfind(|&o| o != Outcome::Skipped).unwrap_or(Outcome::Skipped)
    }

    /// Whether the test's last word was a failure.
    pub fn ended_failed(&self) -> bool {
        self.outcome().is_failure()
    }

    /// Whether any attempt failed.
    pub fn ever_failed(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.outcome.is_failure())
    }

    /// The message of the latest failed attempt that has one.
    pub fn message(&self) -> Option<&str> {
        self.attempts.iter().rev().filter(|a| a.outcome.is_failure()).find_map(|a| a.message.as_deref())
    }
}

/// How a harness's run ended. The order is from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ending {
    /// It ran every test that it meant to, and printed its final summary.
    Finished,
    /// It ended in order, but left tests unrun: fail-fast, a lost worker, a cancellation.
    StoppedEarly,
    /// There is no final summary: the process died, or the file is cut off.
    #[default]
    CutOff,
}

/// The counts in a harness's own summary, in the unit of [`Parsed::tests`]. They let the host infer the passes of a
/// harness that names only its failures, and notice a failure that was not named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Totals {
    /// Tests that ended as passes.
    pub passed: u64,
    /// Tests that ended as any kind of failure.
    pub failed: u64,
    /// Tests that were skipped, pending, deselected or filtered out.
    pub skipped: u64,
}

impl Totals {
    /// Totals with these counts.
    pub fn new(passed: u64, failed: u64, skipped: u64) -> Self {
        Self { passed, failed, skipped }
    }

    /// How many tests there were.
    pub fn all(self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
    }
}

/// The key of the seed in [`Parsed::ordering`].
pub(crate) const SEED: &str = "seed";

/// Everything that one parser read from one input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Parsed {
    /// The tests that the input names, in the order in which they ran where it shows that.
    pub tests: Vec<Test>,
    /// How the run ended. When the input holds several runs of the harness, the worst ending.
    pub ending: Ending,
    /// The summary's own counts, when there is one.
    pub totals: Option<Totals>,
    /// Failures of the run that no retry of a test can answer for: a build or collection error, an unhandled
    /// rejection, a missed coverage threshold. A gate never passes a run that has one.
    pub errors: Vec<String>,
    /// What the user should know about the input, such as a summary that disagrees with the tests named.
    pub warnings: Vec<String>,
    /// When the run began, as the input spells it: ISO 8601, or seconds or milliseconds since 1970.
    pub started: Option<String>,
    /// Byte ranges of a log that hold another harness's output, which this parser has accounted for. Parsers of
    /// lower priority do not see them.
    pub owned: Vec<Range<usize>>,
    /// How many of [`Totals::skipped`] the command's own filters left out, and [`tests`](Self::tests) does not name.
    /// Any other skip with no name may be a test that a failure held back.
    pub deselected: u64,
    /// Whether some results came from a cache, and the parser cannot mark which as [`Test::cached`]. No pass in such
    /// a run counts.
    pub cached: bool,
    /// What decided the order of the run, such as a seed. The keys are the plugin's own, and come back to it in
    /// [`Want::SameOrder`](crate::drive::Want::SameOrder).
    pub ordering: BTreeMap<String, String>,
}

impl Parsed {
    /// These tests, and this ending.
    pub fn new(tests: Vec<Test>, ending: Ending) -> Self {
        Self { tests, ending, ..Self::default() }
    }

    /// Notes a seed that ordered the run, for [`Invocation::earlier_seed`](crate::drive::Invocation::earlier_seed).
    pub fn add_seed(&mut self, seed: &str) {
        let known = self.ordering.entry(SEED.into()).or_insert_with(|| seed.into());
        if known != seed {
            *known = "several".into();
        }
    }

    /// Notes each seed in a log: the first group of each match of `pattern`.
    pub fn with_seeds(mut self, log: &str, pattern: &regex::Regex) -> Self {
        pattern.captures_iter(log).filter_map(|found| found.get(1)).for_each(|seed| self.add_seed(seed.as_str()));
        self
    }
}
