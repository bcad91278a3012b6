//! The revision of a working tree: its commit, plus a hash of the edits that a person made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flakehost_core::{Revision, digest};

use crate::git;

/// In the state folder: the untracked files that tests wrote, each with its fingerprint.
const WRITTEN: &str = "written.json";
/// A larger file is known by its size and time instead of its content.
const HASHED_BYTES: u64 = 8 << 20;

type Fingerprints = BTreeMap<String, String>;

/// A working tree as it was before a batch of runs.
pub struct Snapshot {
    pub revision: Revision,
    top: Option<PathBuf>,
    state: PathBuf,
    /// The untracked files that count as edits.
    untracked: Fingerprints,
}

impl Snapshot {
    /// Looks at the repository that `dir` is in. Outside one, nothing says that the code is as it was for any other
    /// batch, so the revision is unlike all others.
    ///
    /// The ledger is no edit, wherever it lies: else no two jobs with a ledger each would share a revision.
    pub fn take(dir: &Path, state: &Path, ledger: &Path) -> Self {
        let top = git::run(dir, &["rev-parse", "--show-toplevel"]).ok().map(|top| PathBuf::from(top.trim_end()));
        let Some(Tree { commit, mut edited, mut untracked }) = top.as_deref().and_then(Tree::read) else {
            let revision = Revision { commit: String::new(), edits: Some(crate::unique_id()) };
            return Self { revision, top: None, state: state.into(), untracked: Fingerprints::new() };
        };
        let written: Fingerprints =
            fs::read(state.join(WRITTEN)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        untracked.retain(|path, fingerprint| written.get(path) != Some(fingerprint));
        edited.extend(untracked.clone());
        let ledger = top.as_deref().and_then(|top| within(top, ledger)).unwrap_or_default();
        let is_ledger = |path: &str| matches!(path.strip_prefix(&ledger), Some("" | ".lock" | ".new" | ".damaged"));
        edited.retain(|path, _| ledger.is_empty() || !is_ledger(path));
        let edits = (!edited.is_empty()).then(|| digest(edited.iter().flat_map(|(path, print)| [path, print])));
        Self { revision: Revision { commit, edits }, top, state: state.into(), untracked }
    }

    /// The untracked files that count as edits, from the repository's root: not those that tests wrote.
    pub fn untracked(&self) -> impl Iterator<Item = &str> {
        self.untracked.keys().map(String::as_str)
    }

    /// Notes the untracked files that have appeared since, so that they are no part of the next batch's revision.
    ///
    /// A change to a file that was there before stays an edit: it could be the fix.
    pub fn record_written_files(&self) {
        let Some(Tree { mut untracked, .. }) = self.top.as_deref().and_then(Tree::read) else { return };
        untracked.retain(|path, _| !self.untracked.contains_key(path));
        // Losing this note only makes the next batch a revision of its own.
        _ = serde_json::to_vec(&untracked).map(|json| crate::write::replace(&self.state.join(WRITTEN), json));
    }
}

/// The revision that `--commit` names. `HEAD` or a short hash is spelled out where git knows it, so that one commit
/// has one name.
pub fn of_commit(dir: &Path, commit: &str) -> Result<Revision> {
    let full =
        git::run(dir, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{commit}^{{commit}}")]);
    if full.is_err() && (commit.is_empty() || commit.eq_ignore_ascii_case("HEAD")) {
        bail!("--commit `{commit}` names no commit here. Give the hash of the commit that was tested");
    }
    Ok(Revision::commit(full.as_deref().map_or(commit, str::trim)))
}

/// A file's path as git spells it, if it is in the repository.
fn within(top: &Path, file: &Path) -> Option<String> {
    let (top, file) = (dunce::canonicalize(top).ok()?, dunce::canonicalize(file).ok()?);
    file.starts_with(&top).then(|| crate::files::shown(&file, &top))
}

struct Tree {
    commit: String,
    edited: Fingerprints,
    untracked: Fingerprints,
}

impl Tree {
    fn read(top: &Path) -> Option<Self> {
        let args = [
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        let status = git::run(top, &args).ok()?;
        let mut tree = Self { commit: String::new(), edited: Fingerprints::new(), untracked: Fingerprints::new() };
        for record in status.split('\0') {
            // The path is the last field, and the record's kind says how many come before it.
            let (files, fields) = match record.split_once(' ') {
                Some(("?", _)) => (&mut tree.untracked, 1),
                Some(("1", _)) => (&mut tree.edited, 8),
                Some(("u", _)) => (&mut tree.edited, 10),
                _ => {
                    tree.commit.extend(record.strip_prefix("# branch.oid ").filter(|&commit| commit != "(initial)"));
                    continue;
                }
            };
            let path = record.splitn(fields + 1, ' ').last()?;
            if !path.split('/').any(|part| part == crate::STATE_DIR) {
                files.insert(path.to_owned(), fingerprint(&top.join(path)));
            }
        }
        tree.edited.extend(hidden_edits(top).into_iter().map(|path| (path.clone(), fingerprint(&top.join(path)))));
        Some(tree)
    }
}

/// The edited files that `git status` does not look at, being marked skip-worktree or assume-unchanged.
fn hidden_edits(top: &Path) -> Vec<String> {
    let listed = git::run(top, &["ls-files", "-z", "--stage", "-v"]).unwrap_or_default();
    let marked = listed.split('\0').filter(|record| record.starts_with(['S', 's', 'h'])).filter_map(|record| {
        let (fields, path) = record.split_once('\t')?;
        Some((path, fields.split(' ').nth(2)?)).filter(|_| top.join(path).is_file() && !path.contains('\n'))
    });
    let marked: Vec<(&str, &str)> = marked.collect();
    if marked.is_empty() {
        return Vec::new();
    }
    let paths: String = marked.iter().flat_map(|&(path, _)| ["./", path, "\n"]).collect();
    let blobs = git::filter(top, &["hash-object", "--stdin-paths"], paths.as_bytes()).unwrap_or_default();
    let mut blobs = blobs.split(|byte| *byte == b'\n');
    marked
        .into_iter()
        .filter(|(_, staged)| blobs.next() != Some(staged.as_bytes()))
        .map(|(path, _)| path.into())
        .collect()
}

/// A text that differs when what is at a path does.
pub fn fingerprint(path: &Path) -> String {
    match fs::symlink_metadata(path) {
        Err(_) => "deleted".into(),
        Ok(meta) if meta.is_symlink() => format!("{:?}", fs::read_link(path).ok()),
        Ok(meta) if meta.is_file() && meta.len() <= HASHED_BYTES => digest(fs::read(path).ok()),
        // A submodule, or a repository of its own.
        Ok(meta) if meta.is_dir() && path.join(".git").exists() => {
            Tree::read(path).map_or_else(crate::unique_id, |tree| {
                digest(
                    tree.edited
                        .into_iter()
                        .chain(tree.untracked)
                        .flat_map(|(path, print)| [path, print])
                        .chain([tree.commit]),
                )
            })
        }
        Ok(meta) => format!("{} {:?}", meta.len(), meta.modified().ok()),
    }
}
