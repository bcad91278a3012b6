//! Finds a test's file at an older commit. A test that a run leaves out may be there all the same.

use std::fs;
use std::path::{Path, PathBuf};

use flakehost_host::suite::Execution;
use flakehost_host::{git, source};
use flakehost_plugin::{Outcome, Test};

use crate::worktree::Places;

/// A test's file in the newest revision.
pub struct TestFile {
    /// From the command's folder, and from the top of the repository.
    name: String,
    path: PathBuf,
    text: String,
    title: Option<String>,
}

impl TestFile {
    /// The file `name` in `dir`, which stands for the folder `from_top` of the repository.
    pub fn new(test: &Test, name: &str, dir: &Path, from_top: &Path) -> Option<Self> {
        let text = source::decode(fs::read(dir.join(name)).ok()?);
        Some(Self { name: name.into(), path: from_top.join(name), text, title: test.name.clone() })
    }

    /// Its place in the worktree, which is at `commit`: under its own path, or the one that git saw it renamed from.
    pub fn at(&self, commit: &str, newest: Option<&str>, places: &Places) -> Option<PathBuf> {
        let renamed_from = || {
            let diff = ["diff", "-M", "--name-status", "--diff-filter=R", "-z", commit].into_iter();
            let renames = git::run(&places.checkout, &diff.chain(newest).chain(["--"]).collect::<Vec<_>>()).ok()?;
            let fields: Vec<&str> = renames.split('\0').collect();
            let [_, old, _] = fields.as_chunks().0.iter().find(|[_, _, new]| Path::new(new) == self.path)?;
            Some(places.worktree.join(old))
        };
        Some(places.worktree.join(&self.path)).filter(|own| own.exists()).or_else(renamed_from)
    }

    /// The folder that the command ran in, if the file was at `earlier` and the two moved together.
    pub fn folder_of(&self, earlier: &Path) -> Option<PathBuf> {
        let depth = Path::new(&self.name).components().count();
        earlier.ancestors().nth(depth).filter(|_| earlier.ends_with(&self.name)).map(Path::to_owned)
    }

    /// Why a run without the test does not show that it is missing: the file seems to have it, and none of that file's
    /// tests ran. It may be another shard's, or be skipped for want of something that a build makes.
    pub fn passed_over(&self, earlier: &Path, run: &Execution) -> Option<String> {
        let text = source::decode(fs::read(earlier).ok()?);
        let has_test = text == self.text || self.title.as_ref().is_some_and(|title| text.contains(title));
        let ran = run.reading.tests().map(|(_, test)| test).filter(|test| test.outcome() != Outcome::Skipped);
        let mut files = ran.filter_map(|test| test.file.as_deref().or(test.id.as_str().split([':', ' ']).next()));
        let was_run = files.any(|file| !file.is_empty() && earlier.ends_with(file));
        (has_test && !was_run).then(|| "the test's file is there, but the command ran none of its tests".into())
    }
}
