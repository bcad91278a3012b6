//! What one run shows of one test.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use flakehost_core::{Counts, Signature, evidence};
use flakehost_host::suite::{Execution, RunRequest, Suite};
use flakehost_plugin::{Attempt, Outcome, Test, TestId};

use crate::worktree::ending;

/// The most runs that are spent on seeing whether a test flakes alone.
const RUNS_ALONE: u32 = 20;

#[derive(Debug, Clone, PartialEq)]
pub enum RunResult {
    Passed,
    Failed(Attempt),
    /// The whole suite has no such test, or lacks the test that pollutes it.
    Absent,
    /// The test is there, but its trigger cannot be set up, for this reason.
    NoTrigger(String),
    /// The run shows nothing of the test, for this reason.
    Nothing(String),
}

impl RunResult {
    pub fn of(test: &TestId, execution: &Execution) -> Self {
        let Execution { reading, crash, .. } = execution;
        // When no parser knows the output, the command is the only test there is.
        let named = if execution.recognized {
            reading.test(test.as_str())
        } else {
            reading.tests().next().map(|(_, test)| test)
        };
        if let Some(named) = named {
            let failure = named.attempts.iter().find(|attempt| attempt.outcome.is_failure());
            return match (failure, evidence::named_outcome(named.id.as_str(), &reading.sections)) {
                (Some(failure), _) => Self::Failed(failure.clone()),
                (_, Some(Outcome::Passed)) => Self::Passed,
                (_, Some(_)) => Self::Nothing("the test was skipped".into()),
                (_, None) => Self::Nothing("the test's result came from a cache".into()),
            };
        }
        let counts = || reading.sections.iter().map(Counts::of);
        let hides_passes =
            counts().any(|counts| counts.totals.is_some_and(|totals| totals.passed > counts.named_passes));
        let is_finished = counts().all(|counts| counts.finished && counts.unnamed_failures() == 0);
        match crash {
            _ if execution.empty && !execution.subset => Self::Absent,
            Some(crash) => Self::Nothing(format!("the run crashed: {crash}{}", ending(&execution.output))),
            None if !is_finished || evidence::is_cached(&reading.sections) => {
                Self::Nothing("the run did not get to the test".into())
            }
            None if hides_passes => Self::Passed,
            None if execution.subset => Self::Nothing("the test did not run by itself".into()),
            None => Self::Absent,
        }
    }

    /// Whether the test failed in one of these ways. With none, every way counts. None if it did not run, or failed in
    /// another way, which may have hidden ours.
    pub fn failed_like(&self, signatures: &[Signature]) -> Option<bool> {
        match self {
            Self::Passed => Some(false),
            Self::Failed(attempt) => {
                let own = Signature::of(attempt);
                (signatures.is_empty() || signatures.iter().any(|known| known.matches(&own))).then_some(true)
            }
            _ => None,
        }
    }
}

/// Runs a suite, or only one test of it, without the runner's own retries. The error says why it could not be started.
pub fn execute(suite: &Suite, alone: Option<&TestId>, limit: Duration) -> Result<Execution> {
    let whole = RunRequest { keep_going: true, no_thresholds: true, ..RunRequest::default() };
    let ask = alone.map_or(whole, |test| RunRequest::only(vec![test.clone()]));
    let mut plan = suite.plan(&RunRequest { no_retries: true, ..ask })??;
    plan.launch.timeout = Some(suite.spec.timeout.map_or(limit, |own| own.min(limit)));
    Ok(suite.execute(&plan)?.accepted()?)
}

/// Whether `run`, which runs the test by itself, shows it both failing in one of these ways and passing. Only then can
/// runs alone stand for runs of a slow suite. `run` gives none when it must stop.
pub fn flakes_alone(
    signatures: &[Signature],
    until: Instant,
    mut run: impl FnMut() -> Result<Option<RunResult>>,
) -> Result<bool> {
    let (mut failed, mut passed) = (false, false);
    for _ in (0..RUNS_ALONE).take_while(|_| Instant::now() < until) {
        let Some(failure) = run()?.and_then(|result| result.failed_like(signatures)) else { break };
        (failed, passed) = (failed || failure, passed || !failure);
        if failed && passed {
            break;
        }
    }
    Ok(failed && passed)
}

/// The tests of the newest revision, each with its leaf title.
#[derive(Default)]
pub struct Roster(HashMap<TestId, String>);

impl Roster {
    pub fn of<'a>(tests: impl IntoIterator<Item = &'a Test>) -> Self {
        Self(tests.into_iter().map(|test| (test.id.clone(), title(test).to_owned())).collect())
    }

    /// The id that a test had in a run of an older revision, if it has since moved to another file or group.
    pub fn older_id(&self, test: &TestId, execution: &Execution) -> Option<TestId> {
        let own = self.0.get(test).filter(|_| execution.reading.test(test.as_str()).is_none())?;
        let tests = execution.reading.tests().map(|(_, test)| test);
        let gone: Vec<&Test> = tests.filter(|other| title(other) == own && !self.0.contains_key(&other.id)).collect();
        if let [only] = gone[..] { Some(only.id.clone()) } else { None }
    }
}

fn title(test: &Test) -> &str {
    test.name.as_deref().unwrap_or(test.id.as_str())
}
