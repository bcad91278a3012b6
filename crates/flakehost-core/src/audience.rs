//! Which runs a verdict is about: not those of an abandoned branch, nor those of someone else's laptop.

use std::collections::BTreeSet;

use crate::known::Scope;
use crate::{History, Kind, Run, rules};

/// The runs of a ledger that a report is not about. A retry is no further run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    pub on_other_branches: u64,
    /// The names of those branches.
    pub branches: BTreeSet<String>,
    pub on_other_machines: u64,
}

impl History {
    /// Drops the runs that others made outside CI, of each suite that CI runs. Returns how many there were.
    ///
    /// `in_ci` says whether CI is asking. It made no such run itself, so they are all someone else's.
    pub fn leave_out_other_machines(&mut self, in_ci: bool) -> u64 {
        let is_foreign = |run: &Run| run.is_outside_ci() && (run.pulled || in_ci);
        if !self.runs().any(is_foreign) {
            return 0;
        }
        let suites: BTreeSet<Option<String>> =
            self.runs().filter(|run| run.in_ci).map(|run| run.environment.suite.clone()).collect();
        let mut dropped = 0;
        self.retain(|run| {
            let goes = is_foreign(run) && ((in_ci && run.pulled) || suites.contains(&run.environment.suite));
            dropped += u64::from(goes && is_counted(run));
            !goes
        });
        dropped
    }

    /// Keeps the runs of the branches that fit `patterns` or, with none, of the default branch and the one under test.
    ///
    /// A run that names no branch is taken to be the default's. One that `scan` read is always kept without `patterns`,
    /// since it was stored only because it recovered.
    pub fn keep_branches(&mut self, scope: &Scope, patterns: &[String], left_out: &mut LeftOut) {
        let is_kept = |run: &Run| match run.branch.as_deref().or(run.ci.as_ref().and_then(|job| job.branch.as_deref()))
        {
            _ if patterns.is_empty() => run.ci.is_some() || scope.is_about(run),
            Some(branch) => patterns.iter().any(|pattern| rules::matches(pattern, branch)),
            None => patterns.iter().any(|pattern| pattern == "*" || scope.is_default_branch(pattern)),
        };
        // Outside a repository there is nothing to tell the default branch by.
        if patterns.is_empty() && scope.branch.is_none() && !self.runs().any(is_kept) {
            return;
        }
        self.retain(|run| {
            let stays = is_kept(run);
            left_out.on_other_branches += u64::from(!stays && is_counted(run));
            left_out.branches.extend(run.branch.clone().filter(|_| !stays));
            stays
        });
    }
}

fn is_counted(run: &Run) -> bool {
    !matches!(run.kind, Kind::Retry | Kind::Experiment)
}
