//! The questions that reports ask of an analysis, so that every form of report gives the same answers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{Activity, Analysis, EnvironmentScore, LikelyCause, Score, Verdict};

/// What became of a test in a run in which it failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailedRunResult {
    /// The runner retried it, and it passed.
    PassedOnRetry,
    /// It passed in another run of the same code.
    Flaked,
    Failed,
}

/// The runs that crashed for one reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct CrashGroup<'a> {
    pub reason: &'a str,
    pub runs: u64,
    /// Where the output of the latest of them is.
    pub output: Option<&'a str>,
}

impl Score {
    /// Its cause, if that is worth showing. A hypothesis about why tests flake would mislead about a broken one.
    pub fn relevant_cause(&self) -> Option<&LikelyCause> {
        self.cause.as_ref().filter(|cause| cause.confirmed || self.verdict != Verdict::Broken)
    }

    /// Its failures in runs and in scanned CI jobs together.
    pub fn all_failures(&self) -> u64 {
        self.failures + self.ci_failures
    }

    pub fn environments_worst_first(&self) -> Vec<&EnvironmentScore> {
        let mut environments: Vec<_> = self.environments.iter().collect();
        environments.sort_by_key(|environment| Reverse((environment.verdict, environment.failures)));
        environments
    }

    /// Whether its `repro` runs it until it fails, instead of making it fail at once.
    pub fn repro_is_a_loop(&self) -> bool {
        self.repro.as_ref().is_some_and(|repro| repro.starts_with("while "))
    }
}

impl Analysis<'_> {
    /// `at` is one of the score's `failed_runs`.
    pub fn failed_run_result(&self, score: &Score, at: usize) -> FailedRunResult {
        if self.passed_in(score, at) {
            FailedRunResult::PassedOnRetry
        } else if score.flaked_runs.binary_search(&at).is_ok() {
            FailedRunResult::Flaked
        } else {
            FailedRunResult::Failed
        }
    }

    /// How many of the flaky and broken tests are active, quiet or gone.
    pub fn flaky_or_broken(&self, activity: Activity) -> usize {
        self.tests.iter().filter(|score| score.verdict >= Verdict::Flaky && score.activity == activity).count()
    }

    /// The other tests that always fail together with this one.
    pub fn failing_with<'s>(&'s self, score: &'s Score) -> impl Iterator<Item = &'s Score> {
        let candidates = if score.group.is_some() { self.tests.as_slice() } else { &[] };
        candidates.iter().filter(|other| other.group == score.group && other.key != score.key)
    }

    /// The flaky tests, worst first. Those that always fail together share one entry, and none is empty.
    pub fn flaky_groups(&self) -> Vec<Vec<&Score>> {
        let (mut groups, mut positions) = (Vec::<Vec<&Score>>::new(), BTreeMap::new());
        for score in self.with_verdict(Verdict::Flaky) {
            let position = score.group.map(|group| *positions.entry(group).or_insert(groups.len()));
            match position.and_then(|at| groups.get_mut(at)) {
                Some(group) => group.push(score),
                None => groups.push(vec![score]),
            }
        }
        groups
    }

    /// The crashed runs, by reason.
    pub fn crash_groups(&self) -> Vec<CrashGroup<'_>> {
        let mut groups = BTreeMap::new();
        for run in self.runs.iter().map(|entry| &entry.run) {
            if let Some(reason) = &run.crash {
                let group = groups.entry(reason).or_insert(CrashGroup { reason, runs: 0, output: None });
                (group.runs, group.output) = (group.runs + 1, run.output.as_deref().or(group.output));
            }
        }
        groups.into_values().collect()
    }

    /// When no test failed and some run was green, how many were.
    pub fn clean_runs(&self) -> Option<u64> {
        Some(self.summary.green_runs).filter(|&green| green > 0 && self.tests.is_empty())
    }
}
