//! `quarantine` with no command: entries for the ledger's flaky tests.

use std::collections::{BTreeMap, BTreeSet};

use flakehost_core::rules::{Index, literal};
use flakehost_core::{Activity, Policy, Verdict, analyze};
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_plugin::TestId;
use flakehost_report::words::count;
use indexmap::IndexSet;

use super::{Change, Planner, runs_of};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Proposal {
    /// By suite, and worst first within each.
    pub changes: Vec<Change>,
    /// The same tests by harness, for the snippets that skip them.
    pub by_harness: BTreeMap<String, Vec<TestId>>,
    /// How many flaky tests were left out for a lower or unknown rate.
    pub rarer: usize,
    /// How many were left out because they are quiet or gone.
    pub inactive: usize,
}

impl Planner<'_> {
    /// An entry for each flaky test that has none in force, and that has lately failed at least at this rate in its
    /// suite.
    pub fn propose(&self, min_rate: f64) -> Proposal {
        let (mut proposal, mut renewed, index) = (Proposal::default(), BTreeSet::new(), Index::new(self.rules.clone()));
        let mut by_harness = BTreeMap::<String, IndexSet<TestId>>::new();
        for suite in self.suites_with(|entry| !entry.results.is_empty()) {
            let history = runs_of(self.history, suite);
            let analysis = analyze(&history, &Policy::default());
            for score in analysis.with_verdict(Verdict::Flaky).filter(|score| *score.harness != *COMMAND_HARNESS) {
                let id = score.id.as_str();
                let has_entry = index.entries_for(id, Some(suite)).any(|entry| !entry.is_expired(self.today));
                if has_entry || self.rules.is_never_flaky(id) {
                    continue;
                }
                if score.activity != Activity::Active {
                    proposal.inactive += 1;
                    continue;
                }
                if score.recent_rate().unwrap_or(0.0) < min_rate {
                    proposal.rarer += 1;
                    continue;
                }
                let mut entry = self.entry(&literal(id), Some(suite), &analysis, &[score]);
                let (failures, runs) = if score.recent.failures > 0 {
                    (score.recent.failures, score.recent.runs)
                } else {
                    (score.failures, score.runs)
                };
                entry.reason = format!("flaky: failed {failures} of {}", count(runs, "run"));
                let (mut change, old) = self.change(entry, &mut renewed);
                // Renewing an expired entry keeps what people wrote in it.
                if let Some(old) = old.filter(|old| !old.reason.is_empty()) {
                    let entry = &mut change.entry;
                    (entry.reason, entry.owner) = (old.reason.clone(), old.owner.clone().or(entry.owner.take()));
                }
                proposal.changes.push(change);
                by_harness.entry(score.harness.to_string()).or_default().insert(score.id.clone());
            }
        }
        proposal.by_harness = by_harness.into_iter().map(|(harness, ids)| (harness, Vec::from_iter(ids))).collect();
        proposal
    }
}
