//! The commits of a range by number, and which of them has which in its history.

use flakehost_core::Bits;

/// Commit 0 is the good one, and the last is the bad one. A commit comes after its parents.
pub struct Graph {
    parents: Vec<Vec<usize>>,
    /// For each commit, itself and its ancestors.
    histories: Vec<Bits>,
}

impl Graph {
    /// From each commit's parents within the range. A branch that forked before the good commit starts with none.
    pub fn new(parents: Vec<Vec<usize>>) -> Self {
        let mut histories: Vec<Bits> = Vec::with_capacity(parents.len());
        for (at, parents) in parents.iter().enumerate() {
            let mut history = Bits::union(parents.iter().map(|&parent| &histories[parent]));
            history.insert(at);
            histories.push(history);
        }
        Self { parents, histories }
    }

    /// The good commit, and this many after it in a row.
    pub fn line(commits: usize) -> Self {
        Self::new((0..=commits).map(|at| Vec::from_iter(at.checked_sub(1))).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.parents.len()
    }

    pub(crate) fn parents(&self, at: usize) -> &[usize] {
        &self.parents[at]
    }

    /// Whether `commit` is `other` or a descendant of it.
    pub fn has(&self, commit: usize, other: usize) -> bool {
        self.histories[commit].contains(other)
    }
}
