//! What differs between the working tree and an earlier commit.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use flakehost_core::digest;
use flakehost_host::revision::{Snapshot, fingerprint};
use flakehost_host::{STATE_DIR, git, repository};
use flakehost_plugin::reach::{Change, ChangeKind};

#[expect(deprecated)]
pub use crate::compat::is_hash;

/// A plugin is not given the text of a larger file.
const TEXT_BYTES: usize = 1 << 20;

/// The files that differ from their commit, each with its fingerprint.
pub type Edits = BTreeMap<String, String>;

pub struct Repository {
    pub git: repository::Repository,
    /// The same as in `git`.
    pub top: PathBuf,
    pub head: String,
    /// The tree as it was when this was opened.
    snapshot: Snapshot,
    /// Files and folders that are flakehost's input or output, and so no change.
    ours: Vec<PathBuf>,
}

impl Repository {
    /// Opens the repository that `dir` is in. `state` is the project's state folder.
    pub fn open(dir: &Path, state: &Path, ledger: &Path, ours: Vec<PathBuf>) -> Result<Self> {
        let needs = "`flakehost affected` compares commits. Run it in a git repository that has one";
        let git = repository::Repository::open(dir).context(needs)?;
        let (top, head) = (git.top.clone(), git.head.clone());
        Ok(Self { git, top, head, snapshot: Snapshot::take(dir, state, ledger), ours })
    }

    fn is_ours(&self, path: &str) -> bool {
        path.split('/').any(|part| part == STATE_DIR)
            || self.ours.iter().any(|ours| self.git.top.join(path).starts_with(ours))
    }

    /// The tracked files that differ from a commit, each with whether the commit has it.
    fn tracked(&self, commit: &str) -> Result<BTreeMap<String, bool>> {
        let args = ["diff", "--name-status", "-z", "--no-renames", "--no-relative", "--ignore-submodules=none"];
        let listed = git::run(&self.git.top, &[&args[..], &[commit, "--"]].concat())?;
        let fields: Vec<&str> = listed.split('\0').collect();
        Ok(fields.chunks_exact(2).map(|pair| (pair[1].to_owned(), pair[0] != "A")).collect())
    }

    /// The same, with the untracked files that no test wrote.
    fn differing(&self, commit: &str) -> Result<BTreeMap<String, bool>> {
        let untracked = self.snapshot.untracked().filter(|path| !self.is_ours(path));
        let mut files: BTreeMap<String, bool> = untracked.map(|path| (path.to_owned(), false)).collect();
        files.extend(self.tracked(commit)?);
        Ok(files)
    }

    fn fingerprints(&self, files: BTreeMap<String, bool>) -> Edits {
        files
            .into_keys()
            .map(|path| (fingerprint(&self.git.top.join(&path)), path))
            .map(|(print, path)| (path, print))
            .collect()
    }

    pub fn edits(&self) -> Result<Edits> {
        Ok(self.fingerprints(self.differing(&self.git.head)?))
    }

    /// A hash of the edits to tracked files, when there are any.
    pub fn tracked_edits(&self) -> Result<Option<String>> {
        let edits = self.fingerprints(self.tracked(&self.git.head)?);
        Ok((!edits.is_empty()).then(|| digest(edits.iter().flat_map(|(path, print)| [path, print]))))
    }

    /// How the working tree differs from a commit that had these edits.
    pub fn changes(&self, commit: &str, edits: &Edits) -> Result<Vec<Change>> {
        let mut files = self.differing(commit)?;
        for (path, print) in edits {
            if fingerprint(&self.git.top.join(path)) == *print {
                files.remove(path);
            } else {
                files.insert(path.clone(), print != "deleted");
            }
        }
        let has_blob = |path: &&String| files[*path] && !edits.contains_key(*path) && !path.contains(['\n', '\r']);
        let mut blobs = self.blobs(commit, files.keys().filter(has_blob).collect())?;
        let change = |(path, was_there): (&String, &bool)| {
            let (mut change, file) = (Change::default(), self.git.top.join(path));
            let meta = file.symlink_metadata().ok();
            change.kind = match (was_there, &meta) {
                (_, None) => ChangeKind::Deleted,
                (true, _) => ChangeKind::Modified,
                (false, _) => ChangeKind::Added,
            };
            let is_small = meta.is_some_and(|meta| meta.is_file() && meta.len() <= TEXT_BYTES as u64);
            change.after = is_small.then(|| fs::read_to_string(file).ok()).flatten();
            (change.before, change.path) = (blobs.remove(path), path.clone());
            change
        };
        Ok(files.iter().map(change).collect())
    }

    /// The text that a commit has for each of these files, in one call of git.
    fn blobs(&self, commit: &str, paths: Vec<&String>) -> Result<BTreeMap<String, String>> {
        let mut names = tempfile::tempfile()?;
        names.write_all(paths.iter().map(|path| format!("{commit}:{path}\n")).collect::<String>().as_bytes())?;
        names.rewind()?;
        let output =
            Command::new("git").args(["cat-file", "--batch"]).current_dir(&self.git.top).stdin(names).output()?;
        let (mut texts, mut rest) = (BTreeMap::new(), output.stdout.as_slice());
        for path in paths {
            // `HASH blob SIZE`, then the content and a newline; or `NAME missing`.
            let Some(end) = rest.iter().position(|&byte| byte == b'\n') else { break };
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let Some(size) = header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok()) else { continue };
            let Some((content, later)) = rest.split_at_checked(size + 1) else { break };
            let text =
                str::from_utf8(&content[..size]).ok().filter(|_| size <= TEXT_BYTES && header.contains(" blob "));
            texts.extend(text.map(|text| (path.clone(), text.to_owned())));
            rest = later;
        }
        Ok(texts)
    }
}

/// Listing tests writes files too. They are recorded, so that the next command does not take them for a change.
impl Drop for Repository {
    fn drop(&mut self) {
        self.snapshot.record_written_files();
    }
}
