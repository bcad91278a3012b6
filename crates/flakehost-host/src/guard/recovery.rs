//! Finishes the work of a guard whose process was killed.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entry::Stamp;
use super::journal::{self, Abandoned, Lock};
use super::leftovers::{Leftovers, walk};
use super::tree::Tree;

/// Puts back what the last run of a killed command changed, and returns what the user should know. Whatever has
/// changed since that command died is the user's, and is left. It does nothing while the command still lives.
pub fn recover(root: &Path) -> Result<Vec<String>> {
    if !journal::exists(root) {
        return Ok(Vec::new());
    }
    let recovered = Lock::take(root).and_then(|lock| lock.map_or(Ok(Vec::new()), |lock| recover_locked(root, &lock)));
    recovered.with_context(|| format!("cannot put back the files that a killed flakehost left in {}", root.display()))
}

pub(super) fn recover_locked(root: &Path, lock: &Lock) -> io::Result<Vec<String>> {
    if !journal::exists(root) {
        return Ok(Vec::new());
    }
    let Some(mut abandoned) = Abandoned::read(lock)? else {
        let mut leftovers = Leftovers::new(root);
        lock.set_aside(&mut leftovers)?;
        let place = leftovers.shown().unwrap_or_default();
        return Ok(vec![format!(
            "A journal of changed files was not written in this folder, so it was moved to {place}."
        )]);
    };
    let was_missing = abandoned.take_missing();
    let Abandoned { baseline, exempt, copies, was_running, died, .. } = abandoned;
    let mut tree = Tree::new(root, exempt, baseline, copies);
    let changes = if was_running { tree.changes(Path::new("")) } else { Vec::new() };
    let (ours, users): (Vec<PathBuf>, Vec<PathBuf>) = changes.into_iter().partition(|path| {
        let stamps = walk(&root.join(path)).into_iter().flatten().filter_map(|entry| Stamp::at(entry.path()).ok());
        stamps.map(|stamp| stamp.changed).max().map_or_else(|| was_missing(path), |changed| changed <= died)
    });
    for (path, _) in tree.put_back(&ours) {
        tree.note_put_back(path);
    }
    for path in users {
        tree.summary.needs_copies |= tree.keep_baseline(&path).is_err();
        tree.summary.edited.insert(path);
    }
    let mut notes = tree.conclude(lock);
    if !notes.is_empty() {
        notes.insert(0, "An earlier flakehost was killed before it had put back what its tests changed.".into());
    }
    Ok(notes)
}
