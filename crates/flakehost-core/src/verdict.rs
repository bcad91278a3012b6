//! The rules that tell a flaky test from a broken one.

use crate::stats::chance_of_one_placing;
use crate::timeline::{Runs, Streak, Timeline};
use crate::{History, TestKey, TestResult, evidence};

/// What the evidence says of a test. The order is from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It never failed.
    Stable,
    /// It failed in every run of a revision and now passes, or its fix was verified.
    Fixed,
    /// It has scattered failures, none of which shares a revision with a pass; or it failed once among its neighbours
    /// and has passed only alone.
    Suspect,
    /// It failed and passed on one revision, in one environment, under one command and among the same tests.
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

/// One test's results within one environment.
pub(crate) struct Record<'a> {
    pub history: &'a History,
    pub runs: &'a Runs<'a>,
    pub test: TestKey,
    pub timeline: &'a Timeline<'a>,
}

/// A run's position, and the test's result in it.
type Failure<'a> = (usize, &'a TestResult);

impl Record<'_> {
    /// Gives the verdict, and adds the runs in which the test flaked to `flaked_runs`.
    pub fn judge(&self, flaked_runs: &mut Vec<usize>) -> Verdict {
        let Self { runs, timeline, .. } = *self;
        let latest = timeline.latest().map(|at| runs.version_of[at]);
        let (mut verdict, mut never_tried_again) = (Verdict::Stable, false);
        for (_, cell) in timeline.split(&runs.cell_of, |cell| &runs.cells[cell]) {
            let mut failures = cell.results.clone();
            failures.retain(|(_, result)| result.failures().next().is_some());
            if failures.is_empty() {
                continue;
            }
            never_tried_again |= count(&failures) == 1;
            // A failure in a run of a few tests may only show that the test needs its neighbours.
            if failures.iter().any(|&(at, _)| !self.ran_alone(at)) {
                failures.retain(|&(at, _)| !self.ran_alone(at));
            }
            let of_cell = match self.judge_cell(&cell, &failures) {
                Verdict::Broken | Verdict::Suspect if Some(runs.version_of[failures[0].0]) != latest => Verdict::Fixed,
                other => other,
            };
            flaked_runs.extend(failures.iter().filter(|_| of_cell == Verdict::Flaky).map(|&(at, _)| at));
            verdict = verdict.max(of_cell);
        }
        // A revision that failed on every one of several tries was broken, however often that has happened.
        let scattered = || timeline.streaks().iter().filter(|streak| streak.failed).count() > 1;
        if verdict == Verdict::Fixed && never_tried_again && scattered() { Verdict::Suspect } else { verdict }
    }

    /// Judges runs of one revision and command. The failures are all among the test's neighbours, or all alone.
    fn judge_cell(&self, cell: &Timeline, failures: &[Failure]) -> Verdict {
        let is_versioned = self.runs.entries[failures[0].0].run.revision.is_some();
        let on_retry = cell.results.iter().map(|&(at, _)| at).filter(|&at| cell.passed_in(at));
        let mut passes = on_retry.chain(cell.passes.iter()).peekable();
        if passes.peek().is_none() {
            return Verdict::Broken;
        }
        let snapshot = failures.iter().find(|(_, result)| result.failures().any(evidence::wrote_its_snapshot));
        let is_unprepared = |&pass: &usize| snapshot.is_none_or(|&(written, _)| pass < written);
        if passes.filter(is_unprepared).any(|pass| failures.iter().any(|&(at, _)| self.are_comparable(at, pass))) {
            return if is_versioned { Verdict::Flaky } else { judge_unversioned(cell) };
        }
        match snapshot {
            Some(_) if !is_versioned => Verdict::Fixed,
            None if count(failures) == 1 || self.ran_alone(failures[0].0) => Verdict::Suspect,
            _ => Verdict::Broken,
        }
    }

    /// Whether the same test failed in one run and passed in the other, among the same tests.
    fn are_comparable(&self, failure: usize, pass: usize) -> bool {
        let (failed, passed) = (self.runs.entries[failure], self.runs.entries[pass]);
        let same_neighbours = match (self.ran_alone(failure), self.ran_alone(pass)) {
            (true, true) => failed.roster == passed.roster,
            (failed_alone, passed_alone) => failed_alone == passed_alone,
        };
        // Runs from files and from the first release are taken as they always were.
        let is_checked = failure != pass && passed.run.command_key.is_some();
        let is_another_test = || {
            evidence::lost_neighbours(self.test, failed, passed)
                || evidence::failure_moved(self.history, self.test, failed, passed)
        };
        same_neighbours && !(is_checked && is_another_test())
    }

    fn ran_alone(&self, at: usize) -> bool {
        let run = &self.runs.entries[at].run;
        run.alone && !run.trusted_alone.contains(self.history.test(self.test).0)
    }
}

fn count(failures: &[Failure]) -> usize {
    failures.iter().map(|(_, result)| result.failures().count()).sum()
}

/// Judges runs that name no revision, in which the test both failed and passed. They may span a regression.
fn judge_unversioned(timeline: &Timeline) -> Verdict {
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
