//! What the search needs: a way to run one test under a condition, within a budget.

use std::time::Duration;

use flakehost_plugin::pause::Event;
use flakehost_plugin::{Attempt, TestId};

use crate::{Arrival, Condition};

/// Runs the experiments of a search, on a real suite or a simulated one.
pub trait Executor {
    /// The test under study. A part of an id becomes the whole id once a run has shown it.
    fn test(&self) -> TestId;

    /// Why this condition cannot be set up. Nothing is run to find out.
    fn refusal(&mut self, condition: &Condition) -> Result<Option<String>, Halt>;

    /// Runs the condition once, and ends the run at `limit`.
    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt>;

    /// As [`observe`](Self::observe), and also says whether the condition reached the test. The default suits an
    /// executor that applies conditions to the test itself.
    fn observe_checked(&mut self, condition: &Condition, limit: Duration) -> Result<(Observation, Arrival), Halt> {
        Ok((self.observe(condition, limit)?, Arrival::Arrived))
    }

    /// What the hook logged in the latest run of a condition with [`pauses`](Condition::pauses).
    fn pause_events(&self) -> &[Event] {
        &[]
    }

    /// Whether the machine's own libraries know this locale. Some runtimes bring theirs.
    fn has_locale(&mut self, locale: &str) -> bool;

    /// What is left of the budget.
    fn left(&self) -> Duration;

    /// How often the test command has been started.
    fn starts(&self) -> u32;

    /// Says what the next runs are for.
    fn announce(&mut self, stage: &str);
}

/// Why no more can be run.
#[derive(Debug)]
pub enum Halt {
    OutOfTime,
    Interrupted,
    Fault(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

#[derive(Debug, Clone)]
pub struct Observation {
    pub seen: TestResult,
    /// The other tests that ran, in their order.
    pub before: Vec<TestId>,
    pub after: Vec<TestId>,
    pub duration: Duration,
}

impl From<TestResult> for Observation {
    fn from(seen: TestResult) -> Self {
        Self { seen, before: Vec::new(), after: Vec::new(), duration: Duration::ZERO }
    }
}

/// What became of the test in one run.
#[derive(Debug, Clone, PartialEq)]
pub enum TestResult {
    Passed,
    Failed(Attempt),
    /// The run reached its time limit before the test had a result.
    TooSlow,
    /// It has no result, for this reason.
    Nothing(String),
}
