//! Items that an earlier release made public, at their old paths.

#![allow(deprecated)]

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use flakehost_core::judge::CommandShape;
// The first release saw through package scripts and Makefiles in any program that linked this crate.
use flakehost_plugin_launchers as _;

use crate::command::{CommandLine, Outline, Site};
use crate::registry::Registry;
use crate::suite::Suite;

/// Every simple command that `command` comes down to, by the built-in launchers.
#[deprecated(note = "use `Suite::sites`, which also asks the launchers that were loaded")]
pub fn sites(command: &CommandLine, dir: &Path) -> Vec<Site> {
    static BUILT_IN: LazyLock<Registry> = LazyLock::new(|| Registry::built_in().unwrap_or_default());
    Outline::of(command, dir, &BUILT_IN).map(|outline| outline.sites().cloned().collect()).unwrap_or_default()
}

#[deprecated(note = "use `flakehost_core::judge::CommandShape`")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    /// The harness is the command's last step, so its exit code is the command's.
    Nothing,
    /// There are further steps, as in `make test && make lint`.
    More,
    /// Some other program starts the harness, and may have steps of its own.
    Wrapped,
    /// Nothing shows that the command is anything but a harness itself.
    Unknown,
}

impl Suite<'_> {
    #[deprecated(note = "use `shape`")]
    pub fn sequel(&self) -> Result<Sequel> {
        Ok(match self.shape()? {
            _ if self.has_later_steps()? => Sequel::More,
            CommandShape::RunnerLast => Sequel::Nothing,
            CommandShape::UnknownRunner => Sequel::Unknown,
            _ => Sequel::Wrapped,
        })
    }
}

impl crate::revision::Snapshot {
    #[deprecated(note = "renamed to `record_written_files`")]
    pub fn settle(&self) {
        self.record_written_files();
    }
}

#[deprecated(note = "renamed to `RunRequest`")]
pub type Ask = crate::suite::RunRequest;

#[deprecated(note = "renamed to `PlanOrUnsupported`")]
pub type Steered<T> = crate::suite::PlanOrUnsupported<T>;

#[deprecated(note = "renamed to `SavedReports`")]
pub type Kept = crate::suite::SavedReports;
