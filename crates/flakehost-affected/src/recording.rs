//! A full run's outcomes and trace, and the folder that keeps the newest few for each environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flakehost_core::{Environment, digest};
use flakehost_host::repository::is_hash;
use flakehost_host::suite::{Execution, Plan, RunRequest, Suite};
use flakehost_host::{redact, unique_id};
use flakehost_plugin::reach::Stage;
use flakehost_plugin::{Outcome, TestId};
use serde::{Deserialize, Serialize};

#[expect(deprecated)]
pub use crate::compat::{Doubted, Shelf, Surroundings, Take};
use crate::reach::{self, Response};
use crate::repository::{Edits, Repository};
use crate::results::{Check, FallbackKind};

const FORMAT: u32 = 1;
/// How many recordings of one environment stay in the folder.
const KEPT: usize = 5;

/// Why there is no selection, as a kind and a clause.
pub type Fallback = (FallbackKind, String);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    format: u32,
    pub commit: String,
    pub edits: Edits,
    pub surroundings: Setup,
    pub tests: BTreeMap<TestId, Outcome>,
    /// What the harness's plugin kept of the run.
    pub trace: Vec<String>,
    /// What `record --check` found on this revision.
    pub verdict: Option<Check>,
}

/// The environment, command and variables of a run. A recording is used only where they are the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub environment: String,
    command: String,
    /// A hash of each named variable's value, which may be a secret.
    variables: BTreeMap<String, String>,
}

impl Setup {
    pub fn new(environment: &Environment, suite: &Suite, variables: &[String]) -> Self {
        // Where a report goes changes no result.
        let words = suite.spec.command.as_str().split_whitespace();
        let words: Vec<&str> = words.filter(|word| !word.ends_with(".xml") && !word.contains("{out}")).collect();
        Self {
            environment: environment.to_string(),
            command: redact::secrets(&words.join(" ")).into_owned(),
            variables: variables.iter().map(|name| (name.clone(), hashed_variable(name))).collect(),
        }
    }

    /// How the present setup differs from a recording's.
    fn difference(&self, recorded: &Self) -> Option<String> {
        let changed = recorded.variables.iter().find(|(name, hash)| hashed_variable(name) != **hash);
        let unknown = self.variables.keys().find(|name| !recorded.variables.contains_key(*name));
        if self.environment != recorded.environment {
            Some(format!("the recording is of {}, and this is {}", recorded.environment, self.environment))
        } else if self.command != recorded.command {
            Some(format!("the recording is of another command, `{}`", recorded.command))
        } else if let Some((name, _)) = changed {
            Some(format!("{name} had another value in the recording"))
        } else {
            unknown.map(|name| format!("the recording does not hold {name}"))
        }
    }

    /// The end of the name of each recording's file.
    fn suffix(&self) -> String {
        let parts = [&self.environment, &self.command].into_iter().chain(self.variables.values());
        format!("-{:.8}.json", digest(parts))
    }
}

fn hashed_variable(name: &str) -> String {
    let value = std::env::var_os(name);
    digest([name.as_bytes()].into_iter().chain(value.iter().flat_map(|value| [b"=", value.as_encoded_bytes()])))
}

/// The full run that a recording is made of.
pub struct RecordingRun<'a> {
    pub plan: Plan<'a>,
    /// Where the plugin's trace will be.
    keep: Option<String>,
}

impl<'a> RecordingRun<'a> {
    pub fn new(suite: &Suite<'a>, repository: &Repository, sources: &[String]) -> Result<Self> {
        let ask = RunRequest { keep_going: true, ..RunRequest::default() };
        let question = reach::question(Stage::Record, repository, sources);
        Ok(match reach::ask_once(suite, &ask, question)? {
            Response::Probe(plan, keep) => Self { plan: *plan, keep },
            Response::Answer(_) | Response::Refusal(_) => Self { plan: suite.plan(&ask)??, keep: None },
        })
    }

    /// Whether the plugin meant to trace the run, and could not.
    pub fn lacks_trace(&self, recording: &Recording) -> bool {
        self.keep.is_some() && recording.trace.is_empty()
    }

    /// The recording, or why the run was not of the whole suite.
    pub fn finish(
        &self,
        execution: &Execution,
        commit: &str,
        edits: Edits,
        surroundings: Setup,
    ) -> Result<Recording, String> {
        reach::why_incomplete(execution).or(execution.crash.clone()).map_or(Ok(()), Err)?;
        Ok(Recording {
            format: FORMAT,
            commit: commit.to_owned(),
            edits,
            surroundings,
            tests: execution.reading.tests().map(|(_, test)| (test.id.clone(), test.outcome())).collect(),
            trace: reach::kept(&self.plan, self.keep.as_deref()),
            verdict: None,
        })
    }
}

impl Recording {
    pub fn failed(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, outcome)| outcome.is_failure()).map(|(id, _)| id)
    }

    /// The failures that its check did not show to be flakes.
    pub fn broken(&self) -> impl Iterator<Item = &TestId> {
        let flaky = self.verdict.as_ref().map_or(&[][..], |verdict| &verdict.flaky);
        self.failed().filter(|id| !flaky.iter().any(|flake| flake == id.as_str()))
    }

    pub fn is_of(&self, commit: &str, edits: &Edits) -> bool {
        self.commit == commit && self.edits == *edits
    }

    fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let name = path.file_name().unwrap_or_default().display();
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let Head { format } = serde_json::from_slice(&bytes).with_context(|| format!("{name} is damaged"))?;
        ensure!(format <= FORMAT, "{name} is of format {format}, which needs a newer flakehost");
        let recording: Self = serde_json::from_slice(&bytes).with_context(|| format!("{name} is damaged"))?;
        ensure!(is_hash(&recording.commit), "{name} is damaged: it names no commit");
        Ok(recording)
    }
}

/// The folder of recordings. Their names sort by time.
pub struct Recordings(pub PathBuf);

impl Recordings {
    fn newest_first(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|end| end == "json")).collect();
        paths.sort_by(|a, b| b.cmp(a));
        paths
    }

    /// Each recording, newest first, or why it is of no use here.
    pub fn usable(&self, now: &Setup) -> impl Iterator<Item = Result<Recording, Fallback>> {
        self.newest_first().into_iter().map(move |path| {
            let unusable = |error| (FallbackKind::UnusableRecording, format!("the recording {error}"));
            let recording = Recording::load(&path).map_err(unusable)?;
            now.difference(&recording.surroundings)
                .map_or(Ok(recording), |how| Err((FallbackKind::OtherEnvironment, how)))
        })
    }

    /// The newest wanted recording that HEAD descends from, or else the newest.
    pub fn best(
        &self,
        now: &Setup,
        repository: &Repository,
        is_wanted: impl Fn(&Recording) -> bool,
    ) -> Result<Recording, Fallback> {
        let (mut newest, mut fallback) = (None, None);
        for found in self.usable(now) {
            match found {
                Ok(recording) if !is_wanted(&recording) => {}
                Ok(recording) if repository.git.is_ancestor(&recording.commit, "HEAD") => return Ok(recording),
                Ok(recording) => newest = newest.or(Some(recording)),
                Err(found) => fallback = fallback.or(Some(found)),
            }
        }
        newest.ok_or_else(|| fallback.unwrap_or((FallbackKind::NoRecording, "there is no recording".into())))
    }

    /// Adds a recording whole or not at all, and only then drops those that it replaces.
    pub fn save(&self, recording: &Recording) -> Result<PathBuf> {
        let suffix = recording.surroundings.suffix();
        let own = format!("-{:.12}{suffix}", recording.commit);
        let earlier = self.newest_first();
        let path = self.0.join(unique_id() + &own);
        let part = path.with_extension("part");
        let written = fs::create_dir_all(&self.0)
            .and_then(|()| fs::write(&part, serde_json::to_vec(recording)?))
            .and_then(|()| fs::rename(&part, &path));
        written.with_context(|| format!("cannot save the recording in {}", self.0.display()))?;

        let alike = earlier.iter().filter(|other| other.to_string_lossy().ends_with(&suffix));
        let is_replaced = |other: &&PathBuf| {
            other.to_string_lossy().ends_with(&own)
                && Recording::load(other).is_ok_and(|other| other.is_of(&recording.commit, &recording.edits))
        };
        let (replaced, others): (Vec<&PathBuf>, Vec<&PathBuf>) = alike.partition(is_replaced);
        let old = others.into_iter().skip(KEPT - 1).filter(|other| Recording::load(other).is_ok());
        // Another job may have dropped one first.
        replaced.into_iter().chain(old).for_each(|other| _ = fs::remove_file(other));
        Ok(path)
    }
}
