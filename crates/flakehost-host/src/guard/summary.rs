//! What the user is told of their files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::files;

const LISTED: usize = 5;

#[derive(Default)]
pub struct Summary {
    pub put_back: BTreeSet<PathBuf>,
    /// Changes that were put back although they may be the user's, each with the place where it is kept.
    pub doubtful: BTreeMap<PathBuf, PathBuf>,
    pub edited: BTreeSet<PathBuf>,
    pub in_use: BTreeSet<PathBuf>,
    pub ignored: BTreeSet<PathBuf>,
    pub without_copy: BTreeSet<PathBuf>,
    pub failed: Vec<(PathBuf, String)>,
    /// Whether some file's earlier version is now only among the journal's copies.
    pub needs_copies: bool,
}

impl Summary {
    /// `leftovers` names the folders in which anything was kept.
    pub fn notes(&self, root: &Path, leftovers: Option<String>) -> Vec<String> {
        let shown = |path: &PathBuf| files::shown(path, root);
        let paths = |paths: &BTreeSet<PathBuf>| paths.iter().map(shown).collect::<Vec<_>>();
        let doubtful = self.doubtful.iter().map(|(path, place)| format!("{} as {}", shown(path), shown(place)));
        let failed = self.failed.iter().map(|(path, error)| format!("{} ({error})", shown(path)));
        let notes = [
            sentence("Changed during the runs, and put back", paths(&self.put_back)),
            sentence("These changes cannot be told from an edit of yours, and are kept", doubtful.collect()),
            sentence("Taken for your own edits, and left as they are", paths(&self.edited)),
            sentence("Changed, and left because a program is writing to them", paths(&self.in_use)),
            sentence("New, and left because git ignores them", paths(&self.ignored)),
            sentence("Changed or deleted, with no copy to put back", paths(&self.without_copy)),
            sentence("Could not be put back", failed.collect()),
            leftovers.map(|folders| format!("Every version that was replaced or moved away is kept in {folders}.")),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// A sentence that lists the first few items, if there are any.
pub fn sentence(start: &str, items: Vec<String>) -> Option<String> {
    let more = if items.len() > LISTED { format!(" and {} more", items.len() - LISTED) } else { String::new() };
    (!items.is_empty()).then(|| format!("{start}: {}{more}.", items[..items.len().min(LISTED)].join(", ")))
}
