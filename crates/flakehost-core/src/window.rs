//! Scoring only the runs since some time, without taking the cut end of a regression for a flake.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::{Analysis, Environment, History, Kind, Policy, TestKey, Verdict, analyze};

/// What is remembered of the runs that [`History::narrow`] dropped.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Window {
    /// Runs that were dropped because they have no time.
    pub undated_runs: usize,
    regressions: HashMap<(TestKey, Arc<Environment>), Verdict>,
}

impl History {
    /// Keeps only the runs that started at or after `since`.
    pub fn narrow(&mut self, since: Timestamp) -> Window {
        let runs: Vec<_> = self.ordered().into_iter().map(|e| &e.run).filter(|r| r.kind != Kind::Experiment).collect();
        let undated_runs = runs.iter().filter(|run| run.started.is_none()).count();
        let mut regressions = HashMap::default();
        // Without revisions, a regression is known by the length of its block of failures, which a cut can shorten.
        if runs.iter().any(|run| run.revision.is_none() && run.started < Some(since)) {
            for score in analyze(self, &Policy::default()).tests {
                let places = score.environments.into_iter().filter(|place| place.verdict != Verdict::Flaky);
                regressions.extend(places.map(|place| ((score.key, place.environment), place.verdict)));
            }
        }
        self.retain(|run| run.started >= Some(since));
        Window { undated_runs, regressions }
    }
}

impl Window {
    /// Takes back each verdict of flaky that the whole history does not give.
    pub fn correct(&self, analysis: &mut Analysis) {
        if self.regressions.is_empty() {
            return;
        }
        for score in &mut analysis.tests {
            for place in score.environments.iter_mut().filter(|place| place.verdict == Verdict::Flaky) {
                let Some(&whole) = self.regressions.get(&(score.key, Arc::clone(&place.environment))) else { continue };
                place.verdict = whole;
                score.flaked_runs.retain(|&at| analysis.runs[at].run.environment != *place.environment);
            }
            score.verdict = score.environments.iter().map(|place| place.verdict).max().unwrap_or(score.verdict);
            score.group = score.group.filter(|_| score.verdict == Verdict::Flaky);
        }
        analysis.summary.flaky = analysis.with_verdict(Verdict::Flaky).count() as u64;
        analysis.summary.broken = analysis.with_verdict(Verdict::Broken).count() as u64;
    }
}
