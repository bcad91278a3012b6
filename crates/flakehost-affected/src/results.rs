//! The results folder: what `run`, `check` and `record --check` leave for a later job to read.
//!
//! | File | Written by | Holds |
//! |---|---|---|
//! | `plan.json` | `run`, `plan --results` | A [`Plan`] |
//! | `junit.xml` | `run` | The tests that it ran |
//! | `check.json` | `check`, `record --check` | A [`Check`] |

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use flakehost_host::source;
use flakehost_report::json::Json;
use flakehost_report::json_document;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use crate::compat::Doubt;

pub const PLAN_FILE: &str = "plan.json";
pub const JUNIT_FILE: &str = "junit.xml";
pub const CHECK_FILE: &str = "check.json";

/// The tests that a change can reach.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// With a fallback, every test that is known.
    pub selected: Vec<Selected>,
    /// How many tests the suite has.
    pub total: u64,
    /// Why everything runs.
    pub fallback: Option<String>,
    pub fallback_kind: Option<FallbackKind>,
    /// A test whose id starts with one of these runs too: its whole file or package is selected.
    #[serde(default)]
    pub selected_prefixes: Vec<String>,
    /// The files that differ from the base or from the recording.
    #[serde(default)]
    pub changed: Vec<String>,
    /// The commit that is checked out.
    #[serde(default)]
    pub commit: Option<String>,
    /// A hash of the uncommitted edits to tracked files.
    #[serde(default)]
    pub edits: Option<String>,
    /// The commit at which this branch left the base.
    #[serde(default)]
    pub base: Option<String>,
    /// The commit of the recording that was used.
    #[serde(default)]
    pub recording: Option<String>,
    #[serde(default)]
    pub environment: String,
    /// The tests that failed in the recording.
    #[serde(default)]
    pub already_failing: Vec<String>,
    /// Why the list of tests may be short, when that was allowed.
    #[serde(default)]
    pub incomplete: Option<String>,
}

json_document!(Plan, "affected-plan");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selected {
    pub id: String,
    pub reason: String,
}

/// Why every test runs, or why a push was not checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Doubt")]
pub enum FallbackKind {
    NoRecording,
    /// It is damaged, or of a newer format.
    UnusableRecording,
    /// The platform, a label, the command, a named variable or an installed package differs from the recording's.
    OtherEnvironment,
    /// The recording's commit is not in the repository's history, as after a force-push.
    CommitGone,
    /// The base, or the parent of a push, cannot be found.
    NoBase,
    /// A build file, a lock file or the runner's configuration changed.
    ConfigChanged,
    /// A file changed that nothing accounts for.
    UnaccountedFile,
    /// The harness cannot say what a change reaches, or cannot run only that.
    CannotSelect,
    /// The tests could not all be listed.
    IncompleteDiscovery,
    /// A reason from a later version.
    #[serde(other)]
    Other,
}

impl FallbackKind {
    /// Whether there was no recording that could be used.
    pub fn lacks_recording(self) -> bool {
        matches!(self, Self::NoRecording | Self::UnusableRecording | Self::OtherEnvironment | Self::CommitGone)
    }

    /// A few words for a table.
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoRecording => "no recording",
            Self::UnusableRecording => "unusable recording",
            Self::OtherEnvironment => "another environment",
            Self::CommitGone => "recorded commit is gone",
            Self::NoBase => "no base commit",
            Self::ConfigChanged => "configuration changed",
            Self::UnaccountedFile => "file not accounted for",
            Self::CannotSelect => "harness cannot select",
            Self::IncompleteDiscovery => "tests could not be listed",
            Self::Other => "another reason",
        }
    }
}

/// A selection, held against a full run. Each list is of test ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Whether there was a selection to compare with.
    pub checked: bool,
    /// Why there was none.
    pub unchecked: Option<String>,
    pub unchecked_kind: Option<FallbackKind>,
    /// Failures that the recording did not have, and that were not shown to be flaky. The misses are among them.
    pub new_failures: Vec<String>,
    /// New failures that were not selected, or not executed.
    pub misses: Vec<String>,
    /// Suspected misses that passed when run again.
    pub flaky: Vec<String>,
    /// Failures that the recording had too.
    pub already_failing: Vec<String>,
    /// Whether the suspected misses were run again.
    #[serde(default)]
    pub rerun: bool,
    /// How many tests were selected.
    #[serde(default)]
    pub selected: u64,
    /// How many tests the full run had.
    #[serde(default)]
    pub total: u64,
    #[serde(default)]
    pub commit: Option<String>,
    /// The commit of the recording that the selection came from.
    #[serde(default)]
    pub recording: Option<String>,
    /// The files that the selection was made for.
    #[serde(default)]
    pub changed: Vec<String>,
    /// The same audit of each `--other` selector.
    #[serde(default)]
    pub others: Vec<Other>,
}

json_document!(Check, "affected-check");

/// How another selector did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Other {
    pub name: String,
    /// How many tests it executed.
    pub executed: u64,
    pub misses: Vec<String>,
}

/// Reads a [`Plan`] or a [`Check`]. Errors call it `name`.
pub fn parse<T: Json + DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    let damaged = || format!("{name} is not what `flakehost affected` wrote. Run the job that writes it again");
    let document: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(damaged)?;
    match document["schema"].as_str().and_then(|schema| schema.strip_prefix(&format!("flakehost/{}/", T::KIND))) {
        Some("v1") => serde_json::from_value(document).with_context(damaged),
        Some(version) => bail!("{name} is of format {version}, and this flakehost reads v1. Upgrade flakehost"),
        None => bail!(damaged()),
    }
}

/// Reads a file of the folder, when it is there.
pub fn read<T: Json + DeserializeOwned>(folder: &Path, file: &str) -> Result<Option<T>> {
    let path = folder.join(file);
    match fs::read(&path) {
        Ok(bytes) => parse(&path.display().to_string(), &source::decode(bytes)).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Removes what an earlier command wrote, so that it is not taken for this one's.
pub fn clear(folder: &Path) -> Result<()> {
    [PLAN_FILE, JUNIT_FILE, CHECK_FILE].iter().try_for_each(|file| make_room(&folder.join(file)))
}

/// Writes a file of the folder.
pub fn write(folder: &Path, file: &str, text: &str) -> Result<()> {
    let path = folder.join(file);
    make_room(&path)?;
    let written = fs::create_dir_all(folder).and_then(|()| flakehost_host::write::replace(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Deletes a file that flakehost wrote, and renames anything else at its place.
fn make_room(path: &Path) -> Result<()> {
    let Ok(meta) = path.symlink_metadata() else { return Ok(()) };
    let is_ours = |text: String| {
        let schema = serde_json::from_str(&text).ok().map(|document: serde_json::Value| document["schema"].clone());
        text.is_empty()
            || text.contains(r#"<testsuites name="flakehost""#)
            || schema.is_some_and(|schema| schema.as_str().is_some_and(|name| name.starts_with("flakehost/")))
    };
    let made = if meta.is_file() && fs::read_to_string(path).is_ok_and(is_ours) {
        fs::remove_file(path)
    } else {
        fs::rename(path, path.with_added_extension(flakehost_host::unique_id() + ".kept"))
    };
    made.with_context(|| format!("cannot replace {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_results_are_deleted() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), PLAN_FILE, &Plan::default().to_json()).unwrap();
        fs::write(folder.path().join(JUNIT_FILE), "<testsuites/>").unwrap();
        clear(folder.path()).unwrap();
        let left: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(matches!(&left[..], [kept] if kept.extension().unwrap() == "kept"), "{left:?}");
    }
}
