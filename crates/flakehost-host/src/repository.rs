//! The commits of a repository, with the fetching that a shallow clone needs first.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git;

/// Each step of deepening a shallow clone. The last is all the rest.
const DEEPENINGS: [&str; 4] = ["--deepen=16", "--deepen=256", "--deepen=4096", "--unshallow"];

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Repository {
    pub top: PathBuf,
    pub head: String,
}

impl Repository {
    /// Opens the repository that `dir` is in. It must have a commit.
    pub fn open(dir: &Path) -> Result<Self> {
        let top = git::run(dir, &["rev-parse", "--show-toplevel"])?;
        let head = git::run(dir, &["rev-parse", "--verify", "HEAD"])?;
        Ok(Self { top: dunce::canonicalize(top.trim_end())?, head: head.trim().to_owned() })
    }

    /// What git printed, if it succeeded.
    pub fn git(&self, args: &[&str]) -> Option<String> {
        git::run(&self.top, args).ok().map(|text| text.trim().to_owned())
    }

    /// The whole hash of a commit that is here already.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    /// The whole hash of a commit, which is fetched if need be. A branch may be only the remote's.
    pub fn find(&self, name: &str) -> Option<String> {
        let remote = self.remote().unwrap_or_default();
        let branch = name.strip_prefix(&format!("{remote}/")).unwrap_or(name);
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let resolve = || self.commit(name).or_else(|| self.commit(&tracking));
        resolve().or_else(|| {
            if is_hash(name) {
                self.fetch_tip(name);
            } else if self.git(&["check-ref-format", &tracking]).is_some() {
                let tag = format!("refs/tags/{name}:refs/tags/{name}");
                _ = self.fetch_tip(&format!("+refs/heads/{branch}:{tracking}")) || self.fetch_tip(&tag);
            }
            // Only a hash or a step back can name what lies behind a shallow clone's oldest commit.
            let may_be_older = name.contains(['~', '^']) || name.bytes().all(|byte| byte.is_ascii_hexdigit());
            if may_be_older && !name.is_empty() { self.deepen_until(None, resolve) } else { resolve() }
        })
    }

    pub fn is_shallow(&self) -> bool {
        self.git(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
    }

    /// Whether `commit` is `of`, or in its history.
    pub fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", "--end-of-options", commit, of]).is_some()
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

    /// Fetches one commit, branch or tag, and keeps a shallow clone shallow.
    fn fetch_tip(&self, wanted: &str) -> bool {
        self.fetch(self.is_shallow().then_some("--depth=1"), &[wanted])
    }

    /// Deepens a shallow clone, behind HEAD and behind `tip`, until `find` succeeds.
    pub fn deepen_until<T>(&self, tip: Option<&str>, find: impl Fn() -> Option<T>) -> Option<T> {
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

    /// The commit at which the commit `tip` left `base`.
    pub fn fork_point(&self, base: &str, tip: &str) -> Option<String> {
        let base = self.find(base)?;
        self.deepen_until(Some(&base), || self.git(&["merge-base", &base, tip]))
    }

    /// Whether a commit is in the history of any branch. A shallow clone cannot tell, and needs only to get it.
    pub fn has_in_history(&self, commit: &str) -> bool {
        if self.is_shallow() {
            let find = || self.commit(commit);
            return find().is_some() || self.fetch_tip(commit) || self.deepen_until(None, find).is_some();
        }
        let on_a_branch =
            || self.git(&["for-each-ref", "--count=1", "--contains", commit]).is_some_and(|r| !r.is_empty());
        self.is_ancestor(commit, "HEAD") || on_a_branch() || (self.fetch(None, &[]) && on_a_branch())
    }
}

/// Whether this is the whole name of a commit.
pub fn is_hash(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
