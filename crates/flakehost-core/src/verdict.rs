//! The rules that tell a flaky test from a broken one.

use foldhash::{HashMap, HashSet};

use crate::stats::chance_of_one_placing;
use crate::timeline::{Runs, Streak, Timeline};

/// What the evidence says of a test. The order is from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It never failed.
    Stable,
    /// It failed in every run of a revision and now passes, or its fix was verified.
    Fixed,
    /// It has scattered failures, none of which shares a revision with a pass.
    Suspect,
    /// It failed and passed on one revision in one environment.
    Flaky,
    /// It fails in every run of its latest revision in some environment.
    Broken,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stable => "stable",
            Self::Fixed => "fixed",
            Self::Suspect => "suspect",
            Self::Flaky => "flaky",
            Self::Broken => "broken",
        }
    }
}

/// Judges a test by its timeline within one environment, and adds the cells in which it flaked to `flaky_cells`.
pub(crate) fn judge(runs: &Runs, timeline: &Timeline, flaky_cells: &mut HashSet<usize>) -> Verdict {
    let mut failures_in = HashMap::<usize, usize>::default();
    for &(at, result) in timeline.results.iter().filter(|(_, result)| result.failures().next().is_some()) {
        *failures_in.entry(runs.cell_of[at]).or_default() += result.failures().count();
    }
    let latest = timeline.latest().map(|at| runs.cell_of[at]);
    let mut verdict = Verdict::Stable;
    for &cell in failures_in.keys() {
        let of_cell = match judge_cell(runs, timeline, &runs.cells[cell]) {
            Verdict::Broken if Some(cell) != latest => Verdict::Fixed,
            other => other,
        };
        flaky_cells.extend((of_cell == Verdict::Flaky).then_some(cell));
        verdict = verdict.max(of_cell);
    }
    // A revision that failed on every one of several tries was broken, however often that has happened.
    let never_tried_again = failures_in.values().any(|&failures| failures == 1);
    let scattered = || timeline.streaks().iter().filter(|streak| streak.failed).count() > 1;
    if verdict == Verdict::Fixed && never_tried_again && scattered() { Verdict::Suspect } else { verdict }
}

/// Judges the runs of one revision, in one of which the test failed.
fn judge_cell(runs: &Runs, timeline: &Timeline, cell: &[usize]) -> Verdict {
    if !cell.iter().any(|&at| timeline.passed_in(at)) {
        return Verdict::Broken;
    }
    if runs.entries[cell[0]].run.revision.is_some() {
        return Verdict::Flaky;
    }
    let timeline = timeline.within(&cell.iter().copied().collect());
    let streaks = timeline.streaks();
    let recovered_on_retry = timeline.failed_runs().any(|at| timeline.passed_in(at));
    let mut blocks = streaks.iter().filter(|streak| streak.failed);
    let ends_failing = streaks.last().is_some_and(|streak| streak.failed);
    match (blocks.next(), blocks.next()) {
        (Some(block), None) if !recovered_on_retry && beyond_chance(block.length, &streaks) => {
            if ends_failing {
                Verdict::Broken
            } else {
                Verdict::Fixed
            }
        }
        _ if ends_failing && broke_at_the_end(&streaks) => Verdict::Broken,
        _ => Verdict::Flaky,
    }
}

/// Whether a test's only block of failures is too long to be chance.
fn beyond_chance(block: u64, streaks: &[Streak]) -> bool {
    let attempts: u64 = streaks.iter().map(|streak| streak.length).sum();
    let at_an_end = streaks.len() == 2;
    let placings = if at_an_end { 1 } else { attempts - block + 1 };
    let chance = placings as f64 * chance_of_one_placing(block, attempts);
    // A single pass before five or more failures is likelier a regression than a test that fails nine times in ten.
    let still_failing = at_an_end && streaks[1].failed && block >= 5;
    still_failing || (block >= 3 && chance < 0.051) || (block == 2 && at_an_end && chance < 0.01)
}

/// Whether the closing block of failures is far longer than the test's earlier rate explains.
fn broke_at_the_end(streaks: &[Streak]) -> bool {
    let Some((last, earlier)) = streaks.split_last() else { return false };
    let attempts: u64 = earlier.iter().map(|streak| streak.length).sum();
    let failures: u64 = earlier.iter().filter(|streak| streak.failed).map(|streak| streak.length).sum();
    let rate = (failures + 1) as f64 / (attempts + 2) as f64;
    last.length >= 5 && rate.powf(last.length as f64) < 0.001
}
