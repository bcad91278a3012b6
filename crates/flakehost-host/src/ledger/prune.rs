//! Drops old runs. Diagnoses, bisections, verifications and runs with no date stay.

use anyhow::Result;
use flakehost_core::{History, Policy, Run, Verdict, analyze};
use flakehost_plugin::TestId;
use jiff::Timestamp;

use super::Ledger;

/// What pruning does to a ledger.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pruned {
    pub removed: usize,
    pub kept: usize,
    /// A test that would look flaky without the old runs that name no revision, which are therefore kept.
    pub held_for: Option<TestId>,
}

impl Ledger {
    /// Says what [`prune`](Self::prune) would do.
    pub fn would_prune(&self, before: Timestamp) -> Result<Pruned> {
        Ok(prune(&mut self.load()?.history, before))
    }

    /// Drops the runs that started before a time. With none to drop, the file is not touched.
    pub fn prune(&self, before: Timestamp) -> Result<Pruned> {
        let mut pruned = self.would_prune(before)?;
        if pruned.removed > 0 {
            self.rewrite(|history| pruned = prune(history, before))?;
        }
        Ok(pruned)
    }
}

fn prune(history: &mut History, before: Timestamp) -> Pruned {
    let is_recent = |run: &Run| run.started.is_none_or(|started| started >= before);
    let all = history.ordered().len();
    history.retain(|run| is_recent(run) || run.revision.is_none());

    // Among runs with no revision, a regression is known only by its long block of failures. Pruning could shorten
    // that block until it looks like a flake.
    let mut held_for = None;
    if history.ordered().iter().any(|entry| !is_recent(&entry.run)) {
        let mut shorter = history.clone();
        shorter.retain(|run| is_recent(run));
        let was_flaky = flaky(history);
        held_for = flaky(&shorter).into_iter().find(|test| was_flaky.binary_search(test).is_err());
        if held_for.is_none() {
            *history = shorter;
        }
    }
    let kept = history.ordered().len();
    Pruned { removed: all - kept, kept, held_for }
}

/// The flaky tests, sorted.
fn flaky(history: &History) -> Vec<TestId> {
    let analysis = analyze(history, &Policy::default());
    let mut tests: Vec<TestId> = analysis.with_verdict(Verdict::Flaky).map(|score| score.id.clone()).collect();
    tests.sort();
    tests
}
