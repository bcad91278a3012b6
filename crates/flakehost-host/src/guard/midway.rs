//! Puts back some of a run's changes while the run goes on, so that an experiment can see which of them matter.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entry::Content;
use super::leftovers::walk;
use super::{CANNOT_JOURNAL, Guard, State};
use crate::write;

/// A new folder with more than this in it is listed only as a whole.
const MOST_INSIDE: usize = 100;

/// A path that differs from how it was when the run began.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedPath {
    /// From the root.
    pub path: PathBuf,
    pub existed: bool,
    pub exists: bool,
    pub is_folder: bool,
}

impl ChangedPath {
    /// What is inside a new path under `root`, innermost first, and then the path itself. No link is followed.
    pub fn all_new(root: &Path, path: &Path) -> Vec<Self> {
        let new = |full: &Path| {
            let path = full.strip_prefix(root).ok()?.into();
            Some(Self { path, existed: false, exists: true, is_folder: write::is_folder(full) })
        };
        let entries = walk(&root.join(path)).contents_first(true).sort_by_file_name().into_iter().flatten();
        let all: Vec<Self> = entries.take(MOST_INSIDE + 1).filter_map(|entry| new(entry.path())).collect();
        if all.len() > MOST_INSIDE { Vec::from_iter(new(&root.join(path))) } else { all }
    }
}

impl Guard {
    /// Between two commands of one run: shows `choose` what has changed, and puts back each path for which it answers
    /// true. As after a run, what is in the way goes to the leftovers. The user's known edits are not listed.
    pub fn put_back_midway(&self, choose: impl FnOnce(&[ChangedPath]) -> Vec<bool>) -> Result<()> {
        let mut state = self.state();
        let running = state.as_mut().filter(|state| state.running == 1);
        running.map_or(Ok(()), |state| state.put_back_midway(choose)).context(CANNOT_JOURNAL)
    }
}

impl State {
    fn put_back_midway(&mut self, choose: impl FnOnce(&[ChangedPath]) -> Vec<bool>) -> io::Result<()> {
        let mut changes = Vec::new();
        for path in self.tree.changes(Path::new("")).into_iter().filter(|path| !self.authorship.is_users(path)) {
            match self.tree.baseline.get(&path) {
                None => changes.extend(ChangedPath::all_new(&self.tree.root, &path)),
                Some(entry) => changes.push(ChangedPath {
                    existed: true,
                    exists: self.tree.root.join(&path).symlink_metadata().is_ok(),
                    is_folder: entry.content == Content::Folder,
                    path,
                }),
            }
        }
        let chosen: Vec<&PathBuf> =
            changes.iter().zip(choose(&changes)).filter(|(_, is_chosen)| *is_chosen).map(|(it, _)| &it.path).collect();
        // A folder takes what is in it along.
        let is_outermost = |path: &&&PathBuf| !chosen.iter().any(|folder| folder != *path && path.starts_with(folder));
        let outermost: Vec<PathBuf> = chosen.iter().filter(is_outermost).map(|&path| path.clone()).collect();
        for (path, place) in self.tree.put_back(&outermost) {
            self.authorship.put_back_midway(&path);
            self.displaced.insert(path, place);
        }
        self.authorship.seen_midway(changes.into_iter().map(|change| change.path));
        self.journal.await_tick()
    }
}
