//! All of flakehost's dealings with plugins, files and processes: the registry, ingestion, the runner and the ledger.
//!
//! Nothing here knows a harness. That knowledge lives in plugins.

pub mod branch;
pub mod ci;
pub mod command;
mod compat;
pub mod declared;
pub mod files;
pub mod git;
pub mod git_ignore;
pub mod guard;
pub mod install;
pub mod ledger;
pub mod loader;
pub mod log;
pub mod moves;
pub mod owners;
mod packages;
pub mod process;
pub mod project;
pub mod read;
pub mod redact;
pub mod registry;
pub mod rename;
pub mod repository;
pub mod repro;
pub mod revision;
pub mod scoring;
pub mod session;
pub mod shared_file;
pub mod source;
pub mod suggest;
pub mod suite;
pub mod write;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flakehost_core::package::spellings;
use flakehost_plugin::TestId;

/// The folder, in a project's root, that holds the ledger and kept output.
pub const STATE_DIR: &str = ".flake";

/// Makes a project's state folder, which git then ignores without a change to the user's files.
pub fn state_dir(root: &Path) -> Result<PathBuf> {
    make_ignored(root.join(STATE_DIR))
}

/// Makes the folder for kept output and other state: the project's or, in a checkout that cannot be written, one
/// beside the ledger.
pub fn writable_state_dir(root: &Path, ledger: &ledger::Ledger) -> Result<PathBuf> {
    match state_dir(root) {
        Ok(dir) if tempfile::tempfile_in(&dir).is_ok() => Ok(dir),
        _ => make_ignored(ledger.sidecar("state")).with_context(|| ledger.cannot_write()),
    }
}

fn make_ignored(dir: PathBuf) -> Result<PathBuf> {
    if !dir.is_dir() {
        let made = std::fs::create_dir_all(&dir).and_then(|()| std::fs::write(dir.join(".gitignore"), "*\n"));
        made.with_context(|| format!("cannot make {}", dir.display()))?;
    }
    Ok(dir)
}

/// A name that no other process makes, and that sorts by the time at which it was made.
pub fn unique_id() -> String {
    use std::hash::BuildHasher;
    let now = jiff::Timestamp::now();
    let random = std::hash::RandomState::new().hash_one(now);
    format!("{}{:03}-{:08x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), random as u32)
}

/// The known word that a mistyped one most likely stands for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|&(likeness, _)| likeness > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// The test that a person means: the one with that id, else the only one whose id ends with or holds those words.
pub fn pick_test<'a>(typed: &str, ids: impl IntoIterator<Item = &'a TestId>) -> Result<Option<&'a TestId>> {
    let typed = &*flakehost_core::redact::name(typed);
    let holds = |id: &&TestId| spellings(id.as_str()).any(|id| id.contains(typed));
    let mut holding: Vec<&TestId> = ids.into_iter().filter(holds).collect();
    let closer: [&dyn Fn(&str) -> bool; 2] = [&|id| id == typed, &|id| spellings(id).any(|id| id.ends_with(typed))];
    if let Some(fits) = closer.into_iter().find(|fits| holding.iter().any(|id| fits(id.as_str()))) {
        holding.retain(|id| fits(id.as_str()));
    }
    let listed: String = holding.iter().take(6).map(|id| format!("\n  {id}")).collect();
    anyhow::ensure!(holding.len() < 2, "`{typed}` could be several tests. Give more of the id:{listed}");
    Ok(holding.pop())
}
