//! How a plugin makes a project run in a temporary worktree, on that worktree's code and not the checkout's.
//!
//! The host checks out the tracked files, and rewrites the checkout's path in the command and in variables. A plugin
//! adds what its ecosystem needs: installed dependencies, caches, and whatever else would lead back to the checkout.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::drive::{EnvEdit, Project};

/// A worktree that is about to be made. Its folders are absolute paths.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// The top of the user's repository.
    pub checkout: String,
    /// What stands for it.
    pub worktree: String,
    /// A folder for the plugin's helpers, which lasts as long as the worktree.
    pub scratch: String,
    /// A folder that must be empty after each run of the test. A file in it holds a sentence that says why the run may
    /// have used the checkout's code, and what cures that. The host then refuses to go on.
    pub objections: String,
    /// The folder of the checkout in which the command runs.
    pub project: Project,
    /// The checkout's tracked files, from its top and with `/`.
    pub tracked: Vec<String>,
    /// Its other files, ignored ones too. A folder that holds no tracked file stands for all that is in it.
    pub untracked: Vec<String>,
    /// The test command.
    pub command: String,
    /// The name of its harness's plugin, when that is known.
    pub harness: Option<String>,
    /// The user's command that installs and builds.
    pub setup: Option<String>,
}

/// What the worktree needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// What is copied into it, once.
    pub copies: Vec<Reuse>,
    /// The files that pin the dependencies which come from the checkout, from its top.
    pub lock_files: Vec<String>,
    /// Helper files, by their paths in the scratch folder.
    pub files: BTreeMap<String, String>,
    /// Commands that are run once, in the scratch folder. One whose program does not exist is passed over.
    pub prepare: Vec<Vec<String>>,
    /// Changes to the variables of the setup and of the tests.
    pub env: Vec<EnvEdit>,
    /// The setup without its steps that only install. It is run instead while no lock file has changed, and may be empty.
    pub rebuild: Option<String>,
}

/// A file or folder that the worktree gets a copy of. Links in it that lead into the checkout then lead into the worktree.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reuse {
    /// Its path from the top of the checkout, or an absolute one. It need not exist.
    pub from: String,
    /// Its path from the top of the worktree.
    pub to: String,
    /// Whether it only saves time, and may be left out if it is large.
    pub is_cache: bool,
    /// The names of folders in it that are not copied.
    pub without: Vec<String>,
}

impl Reuse {
    /// A copy at the same place in the worktree.
    pub fn in_place(path: &str) -> Self {
        Self { from: path.into(), to: path.into(), ..Self::default() }
    }
}
