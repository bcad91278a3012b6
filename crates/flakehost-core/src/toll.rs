//! What flaky tests cost, run by run.

use foldhash::HashMap;

use crate::{Analysis, Entry, Kind, Run};

/// What flakes did to one run of a suite, its retries included.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Toll<'a> {
    pub run: &'a Run,
    /// Whether a test failed that also passed on that revision in that environment.
    pub flaked: bool,
    /// Whether the run failed for no other reason.
    pub lost: bool,
    /// The time that a lost run's retries took or, when it had none, its own: it had to be run again.
    pub lost_ms: Option<u64>,
}

impl Analysis<'_> {
    /// The toll of each run but retries, oldest first.
    pub fn tolls(&self) -> Vec<Toll<'_>> {
        let flaked_runs: HashMap<_, _> = self.tests.iter().map(|score| (score.key, &score.flaked_runs)).collect();
        let mut tolls: Vec<Toll> = Vec::new();
        // For each revision and environment, its latest toll and the time of that run's retries so far.
        let mut latest = HashMap::<_, (usize, u64)>::default();
        for (at, &entry) in self.runs.iter().enumerate() {
            let Entry { run, results, .. } = entry;
            let place = (&run.environment, &run.revision);
            if run.kind == Kind::Retry {
                if let Some((first, retries_ms)) = latest.get_mut(&place).filter(|(first, _)| tolls[*first].lost) {
                    *retries_ms = retries_ms.saturating_add(run.duration_ms.unwrap_or(0));
                    tolls[*first].lost_ms = Some(*retries_ms);
                }
                continue;
            }
            let is_flake = |test| flaked_runs.get(&test).is_some_and(|runs| runs.binary_search(&at).is_ok());
            let mut failed = results.iter().filter(|result| result.ended_failed()).peekable();
            let all_named = run.crash.is_none() && run.counts.iter().all(|counts| counts.unnamed_failures() == 0);
            let lost = all_named && failed.peek().is_some() && failed.all(|result| is_flake(result.test));
            let flaked = results.iter().any(|result| is_flake(result.test));
            latest.insert(place, (tolls.len(), 0));
            tolls.push(Toll { run, flaked, lost, lost_ms: run.duration_ms.filter(|_| lost) });
        }
        tolls
    }
}
