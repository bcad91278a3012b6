//! The bench of a real suite: keeps the budget, puts the tree back after each run, and finds the test in the output.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use flakehost_core::Counts;
use flakehost_host::command::CommandLine;
use flakehost_host::process::{self, Launch, Status};
use flakehost_host::suite::Execution;
use flakehost_host::{nearest, pick_test};
use flakehost_plugin::{Outcome, TestId};

use crate::{Bench, Condition, Halt, Observation, Proof, Repro, Rig, Seen, Tree};

/// A pasted command should pass by luck no more often than this.
const REPRO_MISSES: f64 = 0.02;
const REPRO_TRIES: u32 = 2;
const TAIL_LINES: usize = 8;

/// Is told how an inquiry is going.
pub trait Watcher {
    /// The next runs are for this.
    fn stage(&self, words: &str, spent: Duration);

    /// A run has ended.
    fn ran(&self, condition: &Condition, seen: &Seen, starts: u32, spent: Duration);
}

pub struct SuiteBench<'a, 's> {
    rig: Rig<'a, 's>,
    pub tree: Tree,
    test: TestId,
    /// Whether a run has shown `test` to be a whole id.
    is_whole: bool,
    budget: Duration,
    began: Instant,
    starts: u32,
    watcher: &'a dyn Watcher,
}

impl<'a, 's> SuiteBench<'a, 's> {
    pub fn new(rig: Rig<'a, 's>, tree: Tree, test: TestId, budget: Duration, watcher: &'a dyn Watcher) -> Self {
        Self { rig, tree, test, is_whole: false, budget, began: Instant::now(), starts: 0, watcher }
    }

    pub fn spent(&self) -> Duration {
        self.began.elapsed()
    }

    /// The trigger as a command for a person in the folder `from`, tried just as they would paste it.
    pub fn repro(&mut self, proof: &Proof, from: &Path) -> Result<Repro> {
        let line = self.rig.paste(&proof.trigger, from)??;
        let rate = f64::from(proof.triggered.failures) / f64::from(proof.triggered.runs);
        let command = match (REPRO_MISSES.ln() / (-rate).ln_1p()).ceil() {
            times if times > 1.0 => format!("(for i in $(seq {times}); do {line} || exit 1; done)"),
            _ => line,
        };
        self.announce("trying the command to paste");
        let argv = CommandLine::script(&command).argv();
        let launch = Launch { argv, dir: from.into(), timeout: Some(self.budget), ..Launch::default() };
        let mut failed = false;
        for _ in 0..REPRO_TRIES {
            if !failed && !process::interrupted() {
                failed = matches!(process::run(&launch)?.status, Status::Exited(1..=125) | Status::Signalled(_));
                self.tree.restore()?;
            }
        }
        Ok(Repro { command, failed })
    }

    fn see(&mut self, execution: &Execution) -> Result<Seen> {
        let reading = &execution.reading;
        let ids = || reading.tests().map(|(_, test)| &test.id);
        if !self.is_whole {
            // When no parser knows the output, the command is the only test there is.
            let found = if execution.recognized { pick_test(self.test.as_str(), ids())? } else { ids().next() };
            (self.is_whole, self.test) = (found.is_some(), found.unwrap_or(&self.test).clone());
        }
        let test = reading.test(self.test.as_str());
        let failure = test.and_then(|test| test.attempts.iter().find(|attempt| attempt.outcome.is_failure()));
        let hides_passes = reading.sections.iter().map(Counts::of).all(|counts| {
            counts.finished
                && counts.unnamed_failures() == 0
                && counts.totals.is_some_and(|t| t.passed > counts.named_passes)
        });
        Ok(match (test.map(|test| test.outcome()), failure, &execution.crash) {
            // The test that was running at our own limit is not to blame for it.
            (_, None, _) | (Some(Outcome::TimedOut | Outcome::Crashed), ..) if self.was_cut(execution) => Seen::TooSlow,
            (_, Some(attempt), _) => Seen::Failed(attempt.clone()),
            (Some(Outcome::Passed), ..) => Seen::Passed,
            (Some(_), ..) => Seen::Nothing("it was skipped".into()),
            (None, _, Some(crash)) if execution.subset || self.is_whole => {
                Seen::Nothing(format!("the run crashed: {crash}"))
            }
            (None, _, Some(crash)) => {
                Seen::Nothing(format!("the run crashed: {crash}. Its output ends:\n{}", execution.tail(TAIL_LINES)))
            }
            (None, _, None) if hides_passes => Seen::Passed,
            (None, _, None) => Seen::Nothing(match nearest(self.test.as_str(), ids().map(TestId::as_str)) {
                Some(near) => format!("the command ran no such test. Did you mean `{near}`?"),
                None => "the command ran no such test. `flakehost run` shows how ids are spelled".into(),
            }),
        })
    }

    fn was_cut(&self, execution: &Execution) -> bool {
        matches!(execution.status, Status::TimedOut(limit) if Some(limit) != self.rig.suite.spec.timeout)
    }
}

impl Bench for SuiteBench<'_, '_> {
    fn test(&self) -> TestId {
        self.test.clone()
    }

    fn refusal(&mut self, condition: &Condition) -> Result<Option<String>, Halt> {
        Ok(self.rig.refusal(condition)?.map(|unsupported| unsupported.reason))
    }

    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt> {
        let left = self.left();
        if left.is_zero() {
            return Err(Halt::OutOfTime);
        }
        let ran = self.rig.run(condition, Some(limit.min(left)), &mut || self.tree.restore());
        self.tree.restore()?;
        let executions = match ran? {
            Ok(executions) => executions,
            Err(unsupported) => return Ok(Seen::Nothing(unsupported.reason).into()),
        };
        self.starts += executions.len() as u32;
        if process::interrupted() {
            return Err(Halt::Interrupted);
        }
        let mut observation = Observation::from(Seen::Passed);
        for execution in &executions {
            if let Some(fault) = &execution.fault {
                return Err(anyhow!("{fault}").into());
            }
            if self.was_cut(execution) && self.left().is_zero() {
                return Err(Halt::OutOfTime);
            }
            let seen = self.see(execution)?;
            if observation.seen == Seen::Passed || matches!(seen, Seen::Failed(_)) {
                observation.seen = seen;
            }
            let ran = execution.reading.tests().map(|(_, test)| test).filter(|test| test.outcome() != Outcome::Skipped);
            let mut ids = ran.map(|test| test.id.clone());
            observation.before = ids.by_ref().take_while(|id| *id != self.test).collect();
            (observation.after, observation.duration) = (ids.collect(), execution.duration);
        }
        self.watcher.ran(condition, &observation.seen, self.starts, self.spent());
        Ok(observation)
    }

    fn has_locale(&mut self, locale: &str) -> bool {
        self.rig.machine.has_locale(locale)
    }

    fn left(&self) -> Duration {
        self.budget.saturating_sub(self.spent())
    }

    fn starts(&self) -> u32 {
        self.starts
    }

    fn announce(&mut self, stage: &str) {
        self.watcher.stage(stage, self.spent());
    }
}
