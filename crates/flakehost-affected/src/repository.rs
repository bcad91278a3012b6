//! What differs between the working tree and an earlier commit, with the fetching that a shallow clone needs first.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use flakehost_core::digest;
use flakehost_host::revision::{Snapshot, fingerprint};
use flakehost_host::{STATE_DIR, git};
use flakehost_plugin::reach::{Change, ChangeKind};

/// Each step of deepening a shallow clone. The last is all the rest.
const DEEPENINGS: [&str; 4] = ["--deepen=16", "--deepen=256", "--deepen=4096", "--unshallow"];
/// A plugin is not given the text of a larger file.
const TEXT_BYTES: usize = 1 << 20;

/// The files that differ from their commit, each with its fingerprint.
pub type Edits = BTreeMap<String, String>;

pub struct Repository {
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
        let top = git::run(dir, &["rev-parse", "--show-toplevel"]).context(needs)?;
        let head = git::run(dir, &["rev-parse", "--verify", "HEAD"]).context(needs)?;
        let (top, head) = (PathBuf::from(top.trim_end()), head.trim().to_owned());
        Ok(Self { top, head, snapshot: Snapshot::take(dir, state, ledger), ours })
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        git::run(&self.top, args).ok().map(|text| text.trim().to_owned())
    }

    fn commit(&self, name: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    fn is_shallow(&self) -> bool {
        self.git(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
    }

    pub fn is_ancestor(&self, commit: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD"]).is_some()
    }

    fn remote(&self) -> Option<String> {
        let remotes = self.git(&["remote"])?;
        remotes.lines().find(|name| *name == "origin").or(remotes.lines().next()).map(String::from)
    }

    fn fetch(&self, option: Option<&str>, wanted: &[&str]) -> bool {
        let Some(remote) = self.remote() else { return false };
        let start = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"].into_iter().chain(option);
        self.git(&start.chain(["--end-of-options", &remote]).chain(wanted.iter().copied()).collect::<Vec<_>>())
            .is_some()
    }

    /// Fetches one commit or branch, and keeps a shallow clone shallow.
    fn fetch_tip(&self, wanted: &str) -> bool {
        self.fetch(self.is_shallow().then_some("--depth=1"), &[wanted])
    }

    /// Deepens a shallow clone, behind HEAD and behind `tip`, until `find` succeeds.
    fn deepen_until<T>(&self, tip: Option<&str>, find: impl Fn() -> Option<T>) -> Option<T> {
        let tips: Vec<&str> = [self.head.as_str()].into_iter().chain(tip).collect();
        find().or_else(|| {
            let steps = DEEPENINGS.into_iter().take_while(|_| self.is_shallow());
            // The remote does not have a commit that was made here.
            let fetched = |step: &&str| {
                self.fetch(Some(step), &tips) | (find().is_none() && self.is_shallow() && self.fetch(Some(step), &[]))
            };
            steps.take_while(fetched).find_map(|_| find())
        })
    }

    /// The commit at which HEAD left `base`.
    pub fn fork_point(&self, base: &str) -> Option<String> {
        let remote = self.remote().unwrap_or_default();
        let branch = base.strip_prefix(&format!("{remote}/")).unwrap_or(base);
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let resolve = || self.commit(base).or_else(|| self.commit(&tracking));
        if resolve().is_none() && is_hash(base) {
            self.fetch_tip(base);
        } else if resolve().is_none() && self.git(&["check-ref-format", &tracking]).is_some() {
            self.fetch_tip(&format!("+refs/heads/{branch}:{tracking}"));
        }
        self.deepen_until(resolve().as_deref(), || self.git(&["merge-base", &resolve()?, "HEAD"]))
    }

    /// Whether a commit is in the history of any branch. A shallow clone cannot tell, and needs only to get it.
    pub fn has_in_history(&self, commit: &str) -> bool {
        if self.is_shallow() {
            let find = || self.commit(commit);
            return find().is_some() || self.fetch_tip(commit) || self.deepen_until(None, find).is_some();
        }
        let on_a_branch =
            || self.git(&["for-each-ref", "--count=1", "--contains", commit]).is_some_and(|r| !r.is_empty());
        self.is_ancestor(commit) || on_a_branch() || (self.fetch(None, &[]) && on_a_branch())
    }

    fn is_ours(&self, path: &str) -> bool {
        path.split('/').any(|part| part == STATE_DIR)
            || self.ours.iter().any(|ours| self.top.join(path).starts_with(ours))
    }

    /// The tracked files that differ from a commit, each with whether the commit has it.
    fn tracked(&self, commit: &str) -> Result<BTreeMap<String, bool>> {
        let args = ["diff", "--name-status", "-z", "--no-renames", "--no-relative", "--ignore-submodules=none"];
        let listed = git::run(&self.top, &[&args[..], &[commit, "--"]].concat())?;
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
            .map(|path| (fingerprint(&self.top.join(&path)), path))
            .map(|(print, path)| (path, print))
            .collect()
    }

    pub fn edits(&self) -> Result<Edits> {
        Ok(self.fingerprints(self.differing(&self.head)?))
    }

    /// A hash of the edits to tracked files, when there are any.
    pub fn tracked_edits(&self) -> Result<Option<String>> {
        let edits = self.fingerprints(self.tracked(&self.head)?);
        Ok((!edits.is_empty()).then(|| digest(edits.iter().flat_map(|(path, print)| [path, print]))))
    }

    /// How the working tree differs from a commit that had these edits.
    pub fn changes(&self, commit: &str, edits: &Edits) -> Result<Vec<Change>> {
        let mut files = self.differing(commit)?;
        for (path, print) in edits {
            if fingerprint(&self.top.join(path)) == *print {
                files.remove(path);
            } else {
                files.insert(path.clone(), print != "deleted");
            }
        }
        let has_blob = |path: &&String| files[*path] && !edits.contains_key(*path) && !path.contains(['\n', '\r']);
        let mut blobs = self.blobs(commit, files.keys().filter(has_blob).collect())?;
        let change = |(path, was_there): (&String, &bool)| {
            let (mut change, file) = (Change::default(), self.top.join(path));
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
        let output = Command::new("git").args(["cat-file", "--batch"]).current_dir(&self.top).stdin(names).output()?;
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

/// Whether this is the whole name of a commit.
pub fn is_hash(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
