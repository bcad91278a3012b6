//! Runs one condition, judges the result by its signature, and keeps the count.

use std::fmt;
use std::time::Duration;

use flakehost_core::Signature;

use super::{Inquiry, Step};
use crate::machine::patience;
use crate::{Condition, Factor, Observation, Seen};

/// How many unchanged runs it takes to say what the test usually does.
const USUAL_RUNS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Passed,
    /// With a known signature, or with any when none is known.
    Failed,
    FailedOtherwise,
    Void,
}

#[derive(Debug, Clone)]
pub(super) struct Trial {
    pub fate: Fate,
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

    pub(super) fn add(&mut self, fate: Fate) {
        self.runs += u32::from(fate != Fate::Void);
        self.failures += u32::from(fate == Fate::Failed);
        self.other_failures += u32::from(fate == Fate::FailedOtherwise);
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

impl Inquiry<'_> {
    /// Runs a condition, and books it under `label`.
    pub(super) fn run(&mut self, condition: &Condition, label: &str) -> Step<Trial> {
        let is_alone = condition.tests.as_ref().is_some_and(|tests| tests.len() == 1);
        let suite = self.suite.iter().flatten().map(|suite| suite.observation.duration).find(|_| !is_alone);
        self.run_within(condition, label, patience(self.pace.max(suite.unwrap_or_default())))
    }

    pub(super) fn run_within(&mut self, condition: &Condition, label: &str, limit: Duration) -> Step<Trial> {
        let observation = self.bench.observe(condition, limit)?;
        let known = &self.question.signatures;
        let fate = match &observation.seen {
            Seen::Passed => Fate::Passed,
            Seen::Failed(attempt) if known.is_empty() || known.iter().any(|s| s.matches(&Signature::of(attempt))) => {
                Fate::Failed
            }
            Seen::Failed(attempt) => {
                self.findings.other_failure.get_or_insert_with(|| attempt.clone());
                Fate::FailedOtherwise
            }
            Seen::TooSlow | Seen::Nothing(_) => Fate::Void,
        };
        let trial = Trial { fate, observation };
        let is_base = *condition == self.base;
        if is_base {
            self.count_as_usual(&trial);
        }
        if fate != Fate::Void {
            let (factor, rows) = (self.factor.filter(|_| !is_base), &mut self.findings.rows);
            let label = if is_base { condition.label() } else { label.to_owned() };
            let at = rows.iter().position(|row| row.factor == factor && row.label == label).unwrap_or(rows.len());
            rows.extend((at == rows.len()).then(|| Row { factor, label, tally: Tally::default() }));
            rows[at].tally.add(fate);
        }
        Ok(trial)
    }

    pub(super) fn count_as_usual(&mut self, trial: &Trial) {
        if trial.fate != Fate::Void {
            // The first run may have had to build.
            let duration = trial.observation.duration;
            self.pace = if self.usual.runs == 0 { duration } else { self.pace.min(duration) };
            self.usual.add(trial.fate);
            self.findings.unchanged.push(trial.fate == Fate::Passed);
        }
    }

    /// Runs the base often enough to know what it usually does.
    pub(super) fn settle(&mut self) -> Step<()> {
        for _ in self.usual.runs..USUAL_RUNS {
            self.run(&self.base.clone(), "")?;
        }
        Ok(())
    }

    pub(super) fn usually_passes(&self) -> bool {
        2 * self.usual.passes() >= self.usual.runs
    }

    /// What would be news: a failure, or a pass for a test that usually fails.
    pub(super) fn news(&self) -> Fate {
        if self.usually_passes() { Fate::Failed } else { Fate::Passed }
    }

    /// Whether the base gives each result so often that one run under a change says little.
    pub(super) fn is_noisy(&self) -> bool {
        5 * self.usual.passes().min(self.usual.runs - self.usual.passes()) >= self.usual.runs.max(1)
    }
}

impl Trial {
    /// Why the test had no result.
    pub fn void_reason(&self) -> Option<String> {
        match &self.observation.seen {
            Seen::TooSlow => Some("the run hung".into()),
            Seen::Nothing(reason) => Some(reason.clone()),
            Seen::Passed | Seen::Failed(_) => None,
        }
    }
}
