//! The commits that a bisection searches.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use flakehost_core::Commit;
use flakehost_host::repository::Repository;

use crate::search::Graph;

/// Which commit has which in its history takes memory by the square of their number.
const MOST_COMMITS: usize = 20_000;
/// With nothing to go by, the search first looks this far back. Each later step goes four times as far.
const FIRST_STEP: usize = 16;

pub struct Range<'a> {
    repository: &'a Repository,
    /// The good commit, and then the others, each after its parents.
    pub commits: Vec<String>,
    pub graph: Graph,
}

impl<'a> Range<'a> {
    /// The commits that `bad` has and its ancestor `good` lacks.
    pub fn between(repository: &'a Repository, good: &str, bad: &str) -> Result<Self> {
        let (span, most) = (format!("{good}..{bad}"), format!("--max-count={}", MOST_COMMITS + 1));
        let list = || repository.git(&["rev-list", "--topo-order", "--reverse", "--parents", &most, &span]);
        // A shallow clone shows its oldest commits with no parent.
        let whole =
            repository.deepen_until(Some(bad), || list().filter(|lines| lines.lines().all(|line| line.contains(' '))));
        let lines = whole.or_else(list).with_context(|| format!("git cannot list the commits {span}"))?;
        ensure!(
            lines.lines().count() <= MOST_COMMITS,
            "more than {MOST_COMMITS} commits lie after {good:.8}. Give a later --good"
        );

        let (mut numbers, mut commits, mut parents) =
            (HashMap::from([(good, 0)]), vec![good.to_owned()], vec![Vec::new()]);
        for line in lines.lines() {
            let (commit, older) = line.split_once(' ').unwrap_or((line, ""));
            parents.push(older.split(' ').filter_map(|parent| numbers.get(parent).copied()).collect());
            numbers.insert(commit, commits.len());
            commits.push(commit.to_owned());
        }
        Ok(Self { repository, commits, graph: Graph::new(parents) })
    }

    /// The latest few commits up to `bad`.
    pub fn latest(repository: &'a Repository, bad: &str) -> Result<Self> {
        let good = step_back(repository, bad, FIRST_STEP);
        Self::between(
            repository,
            &good.with_context(|| format!("{bad:.8} has no earlier commit to compare with"))?,
            bad,
        )
    }

    /// The range with more of the history before it, if there is any.
    pub fn longer(&self) -> Option<Self> {
        let good = step_back(self.repository, self.good(), FIRST_STEP.max(3 * self.commits.len()))?;
        Self::between(self.repository, &good, self.bad()).ok()
    }

    pub fn good(&self) -> &str {
        &self.commits[0]
    }

    pub fn bad(&self) -> &str {
        &self.commits[self.commits.len() - 1]
    }

    /// The commits that change a file.
    pub fn touching(&self, file: &str) -> HashSet<String> {
        let span = format!("{}..{}", self.good(), self.bad());
        let listed = self.repository.git(&["--literal-pathspecs", "rev-list", &span, "--", file]);
        listed.unwrap_or_default().lines().map(String::from).collect()
    }

    pub fn describe(&self, at: usize) -> Commit {
        let hash = self.commits[at].clone();
        let shown = self
            .repository
            .git(&["show", "--no-patch", "--no-show-signature", "--format=%aN%x00%s", &hash])
            .unwrap_or_default();
        let (author, subject) = shown.split_once('\0').unwrap_or_default();
        Commit { author: author.into(), subject: subject.into(), hash }
    }

    /// The files that a commit changes. For a merge, those are all that it brings to its first parent.
    pub fn files(&self, at: usize) -> Vec<String> {
        let commit = self.commits[at].as_str();
        let parent = self.repository.commit(&format!("{commit}^"));
        let diff =
            ["diff-tree", "-r", "-z", "--name-only", "--no-commit-id", parent.as_deref().unwrap_or("--root"), commit];
        self.repository.git(&diff).unwrap_or_default().split_terminator('\0').map(String::from).collect()
    }
}

/// The commit that many first parents before another, or the first of all.
fn step_back(repository: &Repository, from: &str, steps: usize) -> Option<String> {
    let list = || repository.git(&["rev-list", "--first-parent", &format!("--max-count={}", steps + 1), from]);
    let lines =
        repository.deepen_until(Some(from), || list().filter(|lines| lines.lines().count() > steps)).or_else(list)?;
    lines.lines().skip(1).last().map(String::from)
}
