//! What flaky tests cost, run by run.

use std::time::Duration;

use foldhash::HashMap;

use crate::{Analysis, Entry, Kind, Run, TestKey, TestResult};

/// What flakes did to one run of a suite, its retries included.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RunCost<'a> {
    pub run: &'a Run,
    /// Whether a test failed that also passed on that revision in that environment.
    pub flaked: bool,
    /// Whether the run failed for no other reason.
    pub lost: bool,
    /// The time that a lost run's retries took or, when it had none, its own: it had to be run again.
    pub lost_ms: Option<u64>,
}

/// The costs of some runs, added up.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct TotalCost {
    pub runs: u64,
    pub flaked: u64,
    pub lost: u64,
    pub lost_time: Duration,
    /// The lost runs whose time is not known.
    pub lost_untimed: u64,
    /// The runs that give a denominator. A scanned CI job does not, since it was read because it failed.
    pub sampled: u64,
    pub sampled_flaked: u64,
}

impl TotalCost {
    pub fn of(costs: &[RunCost]) -> Self {
        let mut total = Self::default();
        for cost in costs {
            let is_sampled = cost.run.kind != Kind::Ci;
            total.runs += 1;
            total.flaked += u64::from(cost.flaked);
            total.lost += u64::from(cost.lost);
            total.lost_time = total.lost_time.saturating_add(Duration::from_millis(cost.lost_ms.unwrap_or(0)));
            total.lost_untimed += u64::from(cost.lost && cost.lost_ms.is_none());
            total.sampled += u64::from(is_sampled);
            total.sampled_flaked += u64::from(is_sampled && cost.flaked);
        }
        total
    }

    /// The share of runs that had a flake, when there is a denominator.
    pub fn flake_rate(&self) -> Option<f64> {
        (self.sampled > 0).then(|| self.sampled_flaked as f64 / self.sampled as f64)
    }

    /// Whether runs were lost, and [`lost_time`](Self::lost_time) covers all of them.
    pub fn is_timed(&self) -> bool {
        self.lost > 0 && self.lost_untimed == 0
    }
}

/// What one flake cost.
pub(crate) struct Loss {
    /// The position of the run in which it failed.
    pub run: usize,
    pub test: TestKey,
    pub ms: Option<u64>,
}

impl Analysis<'_> {
    /// The cost of each flake, but for those within retries. The time of a lost run is split among the tests that failed
    /// it. Where that is not known, or the run was not lost, a flake costs the time of its failed attempts.
    pub(crate) fn losses(&self) -> Vec<Loss> {
        let flaked_runs: HashMap<_, _> = self.tests.iter().map(|score| (score.key, &score.flaked_runs)).collect();
        let first_runs = self.runs.iter().enumerate().filter(|(_, entry)| entry.run.kind != Kind::Retry);
        let mut losses = Vec::new();
        for ((at, entry), cost) in first_runs.zip(self.run_costs()) {
            let is_flake = |result: &&TestResult| {
                flaked_runs.get(&result.test).is_some_and(|runs| runs.binary_search(&at).is_ok())
            };
            let failed = entry.results.iter().filter(|result| result.ended_failed()).count() as u64;
            for result in entry.results.iter().filter(is_flake) {
                let share = cost.lost_ms.filter(|_| result.ended_failed()).map(|ms| ms / failed);
                let attempts =
                    || result.failures().filter_map(|attempt| attempt.duration_ms).reduce(u64::saturating_add);
                losses.push(Loss { run: at, test: result.test, ms: share.or_else(attempts) });
            }
        }
        losses
    }

    /// The cost of each run but retries, oldest first.
    pub fn run_costs(&self) -> Vec<RunCost<'_>> {
        let flaked_runs: HashMap<_, _> = self.tests.iter().map(|score| (score.key, &score.flaked_runs)).collect();
        let mut costs: Vec<RunCost> = Vec::new();
        // For each batch, its latest cost and the time of that run's retries so far.
        let mut latest = HashMap::<_, (usize, u64)>::default();
        for (at, &entry) in self.runs.iter().enumerate() {
            let Entry { run, results, .. } = entry;
            let place = (&run.environment, &run.revision, run.batch());
            if run.kind == Kind::Retry {
                if let Some((first, retries_ms)) = latest.get_mut(&place).filter(|(first, _)| costs[*first].lost) {
                    *retries_ms = retries_ms.saturating_add(run.duration_ms.unwrap_or(0));
                    costs[*first].lost_ms = Some(*retries_ms);
                }
                continue;
            }
            let is_flake = |test| flaked_runs.get(&test).is_some_and(|runs| runs.binary_search(&at).is_ok());
            let mut failed = results.iter().filter(|result| result.ended_failed()).peekable();
            let all_named = run.crash.is_none() && run.counts.iter().all(|counts| counts.unnamed_failures() == 0);
            let lost = all_named && failed.peek().is_some() && failed.all(|result| is_flake(result.test));
            let flaked = results.iter().any(|result| is_flake(result.test));
            latest.insert(place, (costs.len(), 0));
            costs.push(RunCost { run, flaked, lost, lost_ms: run.duration_ms.filter(|_| lost) });
        }
        costs
    }
}
