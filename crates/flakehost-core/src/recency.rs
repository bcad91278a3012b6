//! What a test is doing now, as against what it once did.

use jiff::SignedDuration;

use crate::timeline::{Runs, Timeline};
use crate::{Bits, Kind, stats};

/// A test's recent runs are those of the ledger's last week, and at least its own last so many.
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
const LEAST_RUNS: usize = 20;
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A flake has aged out when its clean runs would happen less often than this, had it not changed.
const AGEING_RISK: f64 = 0.01;

/// Whether a test's failures are still going on. The order is that of the ranking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Activity {
    #[default]
    Active,
    /// It has been clean for long enough to rule out its old rate.
    Quiet,
    /// The suite no longer has it.
    Gone,
}

impl Activity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Quiet => "quiet",
            Self::Gone => "gone",
        }
    }
}

/// A test's attempts in the ledger's last week, or in its own last 20 runs if those reach further back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recent {
    pub runs: u64,
    pub failures: u64,
    /// Failures plus flips.
    pub impact: u64,
    /// Its passes since it last failed, where it last failed.
    pub clean_runs: u64,
}

/// Whether so many clean runs rule out the rate of the failures before them.
pub(crate) fn rule_out(failures: u64, earlier_runs: u64, clean_runs: u64) -> bool {
    let risk = AGEING_RISK / 2.0;
    // The run that first showed it flaky belongs to its rate, though it came after the last failure.
    let rate = (clean_runs > 0).then(|| stats::least_rate(failures, earlier_runs + 1, risk)).flatten();
    rate.is_some_and(|rate| clean_runs > stats::clean_runs_needed(rate, risk))
}

/// What the runs being scored have in common.
pub(crate) struct Present {
    /// The position of the first run of the last week.
    week: usize,
    /// The runs that count toward ruling a rate out.
    ordinary: Bits,
}

impl Present {
    pub fn of(Runs { entries, .. }: &Runs) -> Self {
        let start = entries.last().and_then(|entry| entry.run.started?.checked_sub(WEEK).ok());
        let ordinary = (0..entries.len()).filter(|&at| !entries[at].run.alone && entries[at].run.kind != Kind::Ci);
        Self {
            week: entries.partition_point(|entry| start.is_some() && entry.run.started <= start),
            ordinary: ordinary.collect(),
        }
    }

    /// The position from which a test's runs are recent.
    pub fn start(&self, timeline: &Timeline) -> usize {
        let results = timeline.results.iter().rev().map(|&(at, _)| at).take(LEAST_RUNS);
        let mut latest: Vec<usize> = timeline.passes.falling().take(LEAST_RUNS).chain(results).collect();
        latest.sort_unstable_by(|a, b| b.cmp(a));
        latest.get(LEAST_RUNS - 1).map_or(0, |&at| at.min(self.week))
    }

    /// A test's clean runs since it last failed, and whether they make it quiet. Only the environment of that failure
    /// counts: passes on one platform say nothing of another.
    pub fn since_last_failure(&self, runs: &Runs, timeline: &Timeline, flaked_runs: &[usize]) -> (u64, bool) {
        let Some(last) = timeline.failed_runs().next_back() else { return (0, false) };
        let there = timeline.within(&runs.environments[runs.environment_of[last]].1).within(&self.ordinary);
        let clean = there.passes.count_in(last + 1..usize::MAX) as u64;
        let flakes = there.failed_runs().filter(|at| flaked_runs.is_empty() || flaked_runs.binary_search(at).is_ok());
        let flakes = flakes.count() as u64;
        let earlier = there.passes.count_in(0..last) as u64 + flakes;
        // Within one batch on unchanged code, a lull is only luck.
        let (failed, latest) = (&runs.entries[last].run, &runs.entries[there.latest().unwrap_or(last)].run);
        let is_later =
            latest.started.zip(failed.started).is_some_and(|(latest, failed)| latest.duration_since(failed) >= DAY);
        (clean, (is_later || latest.revision != failed.revision) && rule_out(flakes, earlier, clean))
    }
}
