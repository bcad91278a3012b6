//! Runs one condition, judges the result by its signature, and keeps the count.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use flakehost_core::Signature;

use super::confirm::RESERVED_RUNS;
use super::{Search, Step, delay};
use crate::machine::hang_limit;
use crate::{Condition, Factor, Observation, TestResult};

/// How many unchanged runs it takes to say what the test usually does.
const USUAL_RUNS: u32 = 4;
/// However small the budget, a run may take this many times as long as usual.
const SLOW_RUN: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    /// With a known signature, or with any when none is known.
    Failed,
    FailedOtherwise,
    NoResult,
}

#[derive(Debug, Clone)]
pub(super) struct Trial {
    pub outcome: Outcome,
    pub observation: Observation,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// The runs in which the test had a result.
    pub runs: u32,
    pub failures: u32,
    /// Failures with another signature than a known one.
    pub other_failures: u32,
}

impl Tally {
    pub fn passes(self) -> u32 {
        self.runs - self.failures - self.other_failures
    }

    pub(super) fn add(&mut self, outcome: Outcome) {
        self.runs += u32::from(outcome != Outcome::NoResult);
        self.failures += u32::from(outcome == Outcome::Failed);
        self.other_failures += u32::from(outcome == Outcome::FailedOtherwise);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.failures, self.runs)
    }
}

/// The runs of one condition, or of several of a kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// None for runs with nothing changed.
    pub factor: Option<Factor>,
    pub label: String,
    pub tally: Tally,
}

fn is_alone(condition: &Condition) -> bool {
    condition.tests.as_ref().is_some_and(|tests| tests.len() == 1) && condition.followers.is_none()
}

impl Search<'_> {
    /// Runs a condition, and counts its result under `label`.
    pub(super) fn run(&mut self, condition: &Condition, label: &str) -> Step<Trial> {
        self.run_within(condition, label, self.limit(condition))
    }

    /// As [`run`](Self::run), and notes whether the condition reached the test.
    pub(super) fn run_checked(&mut self, condition: &Condition, label: &str) -> Step<Trial> {
        let (observation, arrival) = self.executor.observe_checked(condition, self.limit(condition))?;
        let trial = self.count(condition, label, observation);
        self.note_arrival(condition, label, &trial, arrival);
        Ok(trial)
    }

    fn limit(&self, condition: &Condition) -> Duration {
        self.race.limit(condition).unwrap_or_else(|| self.long_limit(condition))
    }

    pub(super) fn long_limit(&self, condition: &Condition) -> Duration {
        let suite = self.suite.iter().flatten().map(|suite| suite.observation.duration).find(|_| !is_alone(condition));
        let usual = self.usual_duration.max(suite.unwrap_or_default());
        hang_limit(usual).min(self.run_limit.max(usual * SLOW_RUN))
    }

    /// Whether the budget still has room for `runs` more runs of the base, after those that a confirmation needs.
    pub(super) fn has_time_for(&self, runs: u32) -> bool {
        self.executor.left() > self.usual_duration * (runs + RESERVED_RUNS)
    }

    pub(super) fn run_within(&mut self, condition: &Condition, label: &str, limit: Duration) -> Step<Trial> {
        let observation = self.executor.observe(condition, limit)?;
        Ok(self.count(condition, label, observation))
    }

    fn count(&mut self, condition: &Condition, label: &str, mut observation: Observation) -> Trial {
        let is_paused = delay::is_paused(condition);
        if is_paused && observation.seen == TestResult::TooSlow {
            observation.seen = TestResult::Failed(delay::hang());
        }
        let known = &self.signatures;
        let outcome = match &observation.seen {
            TestResult::Passed => Outcome::Passed,
            TestResult::Failed(attempt) if !self.race.accepts(attempt) => Outcome::FailedOtherwise,
            TestResult::Failed(attempt)
                if known.is_empty() || known.iter().any(|s| s.matches(&Signature::of(attempt))) =>
            {
                Outcome::Failed
            }
            TestResult::Failed(attempt) => {
                self.findings.other_failure.get_or_insert_with(|| attempt.clone());
                Outcome::FailedOtherwise
            }
            TestResult::TooSlow | TestResult::Nothing(_) => Outcome::NoResult,
        };
        let trial = Trial { outcome, observation };
        if !is_paused && condition.order.is_none() && condition.with(|it| it.pauses = None).changes().is_empty() {
            let hung = (trial.observation.seen == TestResult::TooSlow).then(|| Signature::of(&delay::hang()));
            self.plain_failures
                .extend(trial.signature().or(hung.filter(|_| self.usual.runs > 0 && is_alone(condition))));
        }
        let is_base = *condition == self.base;
        if is_base {
            self.count_as_usual(&trial);
        }
        if outcome != Outcome::NoResult {
            match self.first_outcomes.iter().find(|(known, _)| known == condition) {
                Some(&(_, first)) => self.has_varied |= first != outcome,
                None => self.first_outcomes.push((condition.clone(), outcome)),
            }
            let (factor, rows) = (self.factor.filter(|_| !is_base), &mut self.findings.rows);
            let label = if is_base { condition.label() } else { label.to_owned() };
            let at = rows.iter().position(|row| row.factor == factor && row.label == label).unwrap_or(rows.len());
            rows.extend((at == rows.len()).then(|| Row { factor, label, tally: Tally::default() }));
            rows[at].tally.add(outcome);
        }
        trial
    }

    pub(super) fn count_as_usual(&mut self, trial: &Trial) {
        if trial.outcome != Outcome::NoResult {
            // The first run may have had to build.
            let duration = trial.observation.duration;
            self.usual_duration = if self.usual.runs == 0 { duration } else { self.usual_duration.min(duration) };
            self.usual.add(trial.outcome);
            self.findings.unchanged.push(trial.outcome == Outcome::Passed);
        }
    }

    /// Runs the base often enough to know what it usually does.
    pub(super) fn measure_base(&mut self) -> Step<()> {
        for _ in self.usual.runs..USUAL_RUNS {
            self.run(&self.base.clone(), "")?;
        }
        Ok(())
    }

    pub(super) fn usually_passes(&self) -> bool {
        2 * self.usual.passes() >= self.usual.runs
    }

    /// The outcome that the search looks for: a failure, or a pass for a test that usually fails.
    pub(super) fn sought(&self) -> Outcome {
        if self.usually_passes() { Outcome::Failed } else { Outcome::Passed }
    }

    /// Whether the base gives each result so often that one run under a change says little.
    pub(super) fn is_noisy(&self) -> bool {
        5 * self.usual.passes().min(self.usual.runs - self.usual.passes()) >= self.usual.runs.max(1)
    }
}

impl Trial {
    /// The signature of a failure that counts.
    pub fn signature(&self) -> Option<Signature> {
        match &self.observation.seen {
            TestResult::Failed(attempt) if self.outcome == Outcome::Failed => Some(Signature::of(attempt)),
            _ => None,
        }
    }

    /// Whether the test ran after one that follows it in the `usual` run.
    pub fn runs_later_tests_first(&self, usual: &Self) -> bool {
        let later: HashSet<_> = usual.observation.after.iter().collect();
        self.outcome != Outcome::NoResult && self.observation.before.iter().any(|test| later.contains(test))
    }

    /// Why the test had no result.
    pub fn why_no_result(&self) -> Option<String> {
        match &self.observation.seen {
            TestResult::TooSlow => Some("the run hung".into()),
            TestResult::Nothing(reason) => Some(reason.clone()),
            TestResult::Passed | TestResult::Failed(_) => None,
        }
    }
}
