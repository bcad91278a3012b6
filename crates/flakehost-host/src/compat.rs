//! Items that an earlier release made public, at their old paths.

#![allow(deprecated)]

use std::path::Path;
use std::sync::LazyLock;

// The first release saw through package scripts and Makefiles in any program that linked this crate.
use flakehost_plugin_launchers as _;

use crate::command::{CommandLine, Outline, Site};
use crate::registry::Registry;

/// Every simple command that `command` comes down to, by the built-in launchers.
#[deprecated(note = "use `Suite::sites`, which also asks the launchers that were loaded")]
pub fn sites(command: &CommandLine, dir: &Path) -> Vec<Site> {
    static BUILT_IN: LazyLock<Registry> = LazyLock::new(|| Registry::built_in().unwrap_or_default());
    Outline::of(command, dir, &BUILT_IN).map(|outline| outline.sites().cloned().collect()).unwrap_or_default()
}

impl crate::revision::Snapshot {
    #[deprecated(note = "renamed to `record_written_files`")]
    pub fn settle(&self) {
        self.record_written_files();
    }
}
