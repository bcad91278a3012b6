//! What the ledger knows of a test before it is bisected.

use std::collections::HashMap;

use flakehost_core::{Analysis, Diagnosis, Environment, History, Signature};
use flakehost_host::repository::is_hash;
use flakehost_lab::SearchOptions;
use flakehost_plugin::TestId;

use super::range::Range;
use crate::search::{Posterior, Tally};

/// How much of the suspicion follows the ledger. Its runs were made elsewhere, so they steer the search and prove nothing.
const TRUST: f64 = 0.7;
/// A commit that changes the test's own file is this many times as suspect.
const NEARNESS: f64 = 3.0;

#[derive(Default)]
pub struct Earlier {
    pub signatures: Vec<Signature>,
    pub diagnosis: Option<Diagnosis>,
    pub last_clean: Option<String>,
    /// The least rate that its record allows.
    pub least_rate: Option<f64>,
    tallies: HashMap<String, Tally>,
}

impl Earlier {
    pub fn of(history: &History, analysis: &Analysis, test: &TestId, here: &Environment) -> Self {
        let diagnosis = history.diagnosis(test.as_str()).cloned();
        let Some(score) = analysis.score(test.as_str()) else { return Self { diagnosis, ..Self::default() } };
        let signatures = SearchOptions::new(&[], Some(score), None).signatures;
        let mut tallies = HashMap::<String, Tally>::new();
        for (at, entry) in analysis.runs.iter().enumerate() {
            let is_comparable = entry.run.environment.suite == here.suite && !entry.run.alone;
            let Some(revision) = entry.run.revision.as_ref().filter(|it| it.edits.is_none() && is_comparable) else {
                continue;
            };
            let tally = tallies.entry(revision.commit.clone()).or_default();
            let failures = entry.result(score.key).into_iter().flat_map(|result| result.failures()).map(Signature::of);
            tally.failures += failures
                .filter(|own| signatures.is_empty() || signatures.iter().any(|it| it.matches(own)))
                .count() as u32;
            tally.passes += u32::from(analysis.passed_in(score, at));
        }
        // A shared ledger holds whatever others wrote.
        let last_clean = score.onset.last_clean.clone().filter(|commit| is_hash(commit));
        Self { signatures, diagnosis, last_clean, least_rate: score.rate_interval.map(|[least, _]| least), tallies }
    }

    /// How suspect each commit of a range is before any run. `file` is the test's.
    pub fn suspicion(&self, range: &Range, file: Option<&str>) -> Vec<f64> {
        let near = file.map(|file| range.touching(file)).unwrap_or_default();
        let plain: Vec<f64> =
            range.commits.iter().map(|commit| if near.contains(commit) { NEARNESS } else { 1.0 }).collect();
        let tallies: Vec<Tally> =
            range.commits.iter().map(|commit| self.tallies.get(commit).copied().unwrap_or_default()).collect();
        if tallies.iter().all(|tally| tally.failures == 0) {
            return plain;
        }
        let chances = Posterior::new(&range.graph, &plain, tallies).chances;
        let total: f64 = plain[1..].iter().sum();
        plain.iter().zip(chances).map(|(plain, chance)| (1.0 - TRUST) * plain / total + TRUST * chance).collect()
    }
}
