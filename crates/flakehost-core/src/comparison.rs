//! Compares the flakes of one period with those of the equally long period before it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use flakehost_plugin::TestId;
use jiff::Timestamp;

use crate::{Activity, Analysis, Kind, Score, Verdict, stats};

/// How a flaky test has changed. The order is that of a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Trend {
    /// It had never flaked before the period.
    New,
    /// Its rate is above the 95% interval of its rate in the period before.
    Worse,
    /// It flaked in the period, and is no worse than chance explains.
    Continuing,
    /// It has not flaked in the period, but has run too seldom to tell, fails for another reason, or is gone.
    Unclear,
    /// Its fix was verified, or its clean runs in the period rule out its earlier rate with 95% confidence.
    Fixed,
}

impl Trend {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Worse => "worse",
            Self::Continuing => "continuing",
            Self::Unclear => "unclear",
            Self::Fixed => "fixed",
        }
    }
}

/// A test's attempts in one period.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The failures on code on which it also passed.
    pub flakes: u64,
    pub runs: u64,
}

/// A test that flaked in either period.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Change {
    pub test: TestId,
    pub owner: Option<String>,
    pub trend: Trend,
    pub before: Tally,
    pub now: Tally,
    /// The time that it cost in the period.
    pub lost: Duration,
}

/// What flakes cost in one period.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Period {
    pub start: Timestamp,
    /// Runs of a suite; a retry is not another.
    pub runs: u64,
    pub lost: Duration,
    /// The flakes whose cost is not in `lost`, since nothing timed them.
    pub untimed_flakes: u64,
}

/// The changes of one owner's tests.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct OwnerChanges<'a> {
    pub owner: Option<&'a str>,
    pub changes: Vec<&'a Change>,
    pub lost: Duration,
}

impl OwnerChanges<'_> {
    pub fn count(&self, trend: Trend) -> usize {
        self.changes.iter().filter(|change| change.trend == trend).count()
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    pub before: Period,
    pub now: Period,
    /// By trend, and then the costliest first.
    pub changes: Vec<Change>,
}

impl Comparison {
    /// Compares the runs from `since` to `now` with those before. `analysis` is of both periods and all that precedes.
    pub fn of(analysis: &Analysis, since: Timestamp, now: Timestamp, owner: impl Fn(&Score) -> Option<String>) -> Self {
        let earlier = since.checked_sub(now.duration_since(since).abs()).unwrap_or(Timestamp::MIN);
        let [first, middle] =
            [earlier, since].map(|time| analysis.runs.partition_point(|entry| entry.run.started < Some(time)));
        let ranges = [first..middle, middle..analysis.runs.len()];
        let losses = analysis.losses();
        let period = |start, range: &Range<usize>| {
            let losses = || losses.iter().filter(|loss| range.contains(&loss.run));
            Period {
                start,
                runs: analysis.runs[range.clone()].iter().filter(|entry| entry.run.kind != Kind::Retry).count() as u64,
                lost: Duration::from_millis(losses().filter_map(|loss| loss.ms).fold(0, u64::saturating_add)),
                untimed_flakes: losses().filter(|loss| loss.ms.is_none()).count() as u64,
            }
        };
        let mut lost = BTreeMap::<_, u64>::new();
        for loss in losses.iter().filter(|loss| loss.run >= middle) {
            let sum = lost.entry(loss.test).or_default();
            *sum = sum.saturating_add(loss.ms.unwrap_or(0));
        }
        let flaked = analysis.tests.iter().filter(|score| score.flaked_runs.last().is_some_and(|&at| at >= first));
        let changes = flaked.map(|score| {
            let [before, now] = ranges.clone().map(|range| tally(analysis, score, range));
            let lost = Duration::from_millis(lost.get(&score.key).copied().unwrap_or(0));
            let trend = trend(score, middle, before, now);
            Change { test: score.id.clone(), owner: owner(score), trend, before, now, lost }
        });
        let mut changes: Vec<Change> = changes.collect();
        changes.sort_by_key(|change| (change.trend, Reverse((change.lost, change.now.flakes))));
        Self { before: period(earlier, &ranges[0]), now: period(since, &ranges[1]), changes }
    }

    /// The costliest owner first, and the tests that have none last.
    pub fn by_owner(&self) -> Vec<OwnerChanges<'_>> {
        let mut owners = BTreeMap::<_, Vec<&Change>>::new();
        self.changes.iter().for_each(|change| owners.entry(change.owner.as_deref()).or_default().push(change));
        let sum =
            |changes: &[&Change]| changes.iter().fold(Duration::ZERO, |sum, change| sum.saturating_add(change.lost));
        let mut owners: Vec<_> =
            owners.into_iter().map(|(owner, changes)| OwnerChanges { owner, lost: sum(&changes), changes }).collect();
        owners.sort_by_key(|part| (part.owner.is_none(), Reverse(part.lost)));
        owners
    }
}

fn tally(analysis: &Analysis, score: &Score, range: Range<usize>) -> Tally {
    let mut tally = Tally::default();
    for at in range {
        let Some(result) = analysis.runs[at].result(score.key) else {
            tally.runs += u64::from(analysis.passed_in(score, at));
            continue;
        };
        tally.runs += result.attempts.len() as u64;
        tally.flakes += score.flaked_runs.binary_search(&at).map_or(0, |_| result.failures().count() as u64);
    }
    tally
}

/// `start` is the position of the period's first run.
fn trend(score: &Score, start: usize, before: Tally, now: Tally) -> Trend {
    let rate = |Tally { flakes, runs }| flakes as f64 / runs.max(1) as f64;
    let has_failed = score.failed_runs.last().is_some_and(|&at| at >= start);
    match now.flakes {
        _ if score.verdict == Verdict::Fixed => Trend::Fixed,
        0 if has_failed || score.activity == Activity::Gone || score.rate.is_none() => Trend::Unclear,
        0 if now.runs >= stats::clean_runs_needed(rate(before), 0.05) => Trend::Fixed,
        0 => Trend::Unclear,
        _ if score.flaked_runs[0] >= start => Trend::New,
        _ if score.rate.is_some() && rate(now) > stats::interval(before.flakes, before.runs)[1] => Trend::Worse,
        _ => Trend::Continuing,
    }
}
