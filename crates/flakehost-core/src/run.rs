//! One run of a suite: where it came from, and what it was run on.

use std::collections::BTreeMap;
use std::fmt;

use flakehost_plugin::{Ending, Outcome, Parsed, TestId, Totals};
use jiff::Timestamp;

use crate::redact;

/// What one parser read from one run.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    /// The plugin's name.
    pub harness: String,
    pub parsed: Parsed,
}

/// The facts of a run, apart from its tests.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Made from the run's origin, so that reading it twice gives one run.
    pub id: String,
    pub kind: Kind,
    pub started: Option<Timestamp>,
    /// Orders runs that started together, or at no known time.
    pub sequence: u32,
    pub duration_ms: Option<u64>,
    /// Runs that name none are taken as one revision.
    pub revision: Option<Revision>,
    pub environment: Environment,
    /// The user's command line, without secrets.
    pub command: Option<String>,
    /// The same for commands that differ only in how they report. Results are compared only under one key. Runs read
    /// from files have none, and neither have those that the first release stored.
    pub command_key: Option<String>,
    /// The branch that was tested.
    pub branch: Option<String>,
    /// Whether a CI service made the run.
    pub in_ci: bool,
    /// The job that made it, on a CI service that flakehost knows.
    pub provenance: Option<Box<Provenance>>,
    /// Whether it came from a shared ledger. Anyone who can push there can have written it, so nothing in it may be run.
    pub pulled: bool,
    /// Whether flakehost asked for only some of the command's tests.
    pub subset: bool,
    /// Whether its tests were picked out from among their usual neighbours. A pass here does not show that a failure
    /// among those neighbours was a flake.
    pub alone: bool,
    /// The tests whose passes count although they ran alone: known flakes, and all under `--retry alone`.
    pub trusted_alone: Vec<TestId>,
    /// What an experiment changed, in words.
    pub condition: Option<String>,
    /// Why the run failed, hung or stopped with no test to blame.
    pub crash: Option<String>,
    pub counts: Vec<Counts>,
    /// Whether other runs of the suite were going at the same time.
    pub overlapped: bool,
    /// The path or address of the run's output.
    pub output: Option<String>,
    pub ci: Option<CiJob>,
}

impl Run {
    pub fn new(id: String, kind: Kind) -> Self {
        Self { id, kind, ..Self::default() }
    }

    /// Whether it is known to have been made outside CI. Files, and the first release's runs, do not say.
    pub fn is_outside_ci(&self) -> bool {
        !self.in_ci && self.command_key.is_some()
    }

    /// The same for the runs of one command, such as a gate's first run and its retries.
    pub fn batch(&self) -> &str {
        self.id.rsplit_once('-').map_or("", |(batch, _)| batch)
    }
}

/// The CI job in which a run was made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provenance {
    /// `github`, `gitlab`, `buildkite`, `circleci` or `jenkins`.
    pub service: String,
    pub job: Option<String>,
    /// The job's page.
    pub url: Option<String>,
    pub pull_request: Option<u64>,
}

/// Why a run was made, which decides what it is evidence of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// An ordinary run, started here or read from a file.
    #[default]
    Plain,
    /// A further try at the failures of the run before. Its attempts count; it is not another run of the suite.
    Retry,
    /// A CI job that was looked at because it failed or recovered. It proves a flake, but gives no denominator.
    Ci,
    /// A run under changed conditions. It never counts toward a natural rate.
    Experiment,
}

/// The code that was tested.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Revision {
    /// Empty outside a repository.
    pub commit: String,
    /// A hash of the uncommitted edits, when there are any.
    pub edits: Option<String>,
}

impl Revision {
    /// A commit with no edits.
    pub fn commit(commit: &str) -> Self {
        Self { commit: commit.to_lowercase(), edits: None }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.commit.as_str(), &self.edits) {
            ("", _) => f.write_str("no commit"),
            (commit, None) => write!(f, "{commit:.8}"),
            (commit, Some(_)) => write!(f, "{commit:.8} with edits"),
        }
    }
}

/// Where a test ran. Results are compared only within one environment.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Environment {
    /// `linux`, `macos` or `windows`.
    pub os: Option<String>,
    pub arch: Option<String>,
    /// The named suite. Two suites of a monorepo can hold different tests with one id.
    pub suite: Option<String>,
    /// The folder that the command ran in, from the project's root, when it is not the root. Kept for the same reason.
    pub dir: Option<String>,
    pub labels: BTreeMap<String, String>,
}

impl Environment {
    /// The platform that this program was built for.
    pub fn here() -> Self {
        use std::env::consts::{ARCH, OS};
        Self { os: Some(OS.into()), arch: Some(ARCH.into()), ..Self::default() }
    }

    /// Adds declared labels, without secrets. `os` and `arch` replace the fields of those names.
    pub fn labelled(mut self, labels: impl IntoIterator<Item = (String, String)>) -> Self {
        for (key, value) in labels {
            match key.to_lowercase().as_str() {
                "os" => self.os = Some(value.to_lowercase()),
                "arch" => self.arch = Some(value.to_lowercase()),
                _ => {
                    let value = redact::label(&key, &value);
                    self.labels.insert(key, value);
                }
            }
        }
        self
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let named = [("suite", &self.suite), ("dir", &self.dir)];
        let named = named.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        let labels = named.chain(self.labels.iter().map(|(key, value)| (key.as_str(), value)));
        let platform = self.os.iter().chain(&self.arch).cloned();
        let words: Vec<String> = platform.chain(labels.map(|(key, value)| format!("{key}={value}"))).collect();
        f.pad(&if words.is_empty() { "unknown environment".into() } else { words.join(" ") })
    }
}

/// One harness's own summary of a run, beside what its parser could name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Counts {
    pub harness: String,
    /// Whether it ran to its final summary with no early stop and no run-level error.
    pub finished: bool,
    pub totals: Option<Totals>,
    pub named_passes: u64,
    pub named_failures: u64,
}

impl Counts {
    pub fn of(section: &Section) -> Self {
        let Parsed { tests, ending, errors, totals, .. } = &section.parsed;
        let (mut named_passes, mut named_failures) = (0, 0);
        for outcome in tests.iter().map(|test| test.outcome()) {
            named_passes += u64::from(outcome == Outcome::Passed);
            named_failures += u64::from(outcome.is_failure());
        }
        let finished = *ending == Ending::Finished && errors.is_empty();
        Self { harness: section.harness.clone(), finished, totals: *totals, named_passes, named_failures }
    }

    /// How many failures the summary counts beyond those that were named.
    pub fn unnamed_failures(&self) -> u64 {
        self.totals.map_or(0, |totals| totals.failed.saturating_sub(self.named_failures))
    }
}

/// The CI job that a run was.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct CiJob {
    /// `owner/name`.
    pub repository: String,
    pub workflow: String,
    pub job: String,
    pub run_id: u64,
    pub attempt: u32,
    pub branch: Option<String>,
    /// The job cause of a failed job that named no test.
    pub cause: Option<String>,
    /// For a job that passed on re-run, the id of the run that failed: what failed there has passed here.
    pub recovers: Option<String>,
    /// How long the commit sat red because of this job.
    pub red_seconds: Option<u64>,
}
