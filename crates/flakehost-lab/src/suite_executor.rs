//! Runs a search's experiments on a real suite: keeps the budget, and finds the test's result in the output.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use flakehost_core::Counts;
use flakehost_host::command::CommandLine;
use flakehost_host::process::{self, Finished, Launch, Status};
use flakehost_host::read::Hints;
use flakehost_host::suite::Execution;
use flakehost_host::{nearest, pick_test, source};
use flakehost_plugin::leak::Leak;
use flakehost_plugin::pause::Event;
use flakehost_plugin::{Attempt, Outcome, TestId};

use crate::leaks::Means;
use crate::{
    Arrival, Condition, Confirmation, Executor, ExperimentRunner, Halt, Observation, Race, Repro, TestResult, Twice,
    Witnesses, pauses,
};

/// A pasted command should pass by luck no more often than this.
const REPRO_MISSES: f64 = 0.02;
const REPRO_TRIES: u32 = 2;
/// The exit code of `timeout` for a command that it had to end.
const TIMEOUT_CODE: i32 = 124;
const TAIL_LINES: usize = 8;
const UNNAMED: &str = "the output does not name the tests that pass, so nothing shows that this one ran";

/// Is told how a search is going.
pub trait Watcher {
    /// The next runs are for this.
    fn stage(&self, words: &str, spent: Duration);

    /// A run has ended.
    fn ran(&self, condition: &Condition, seen: &TestResult, starts: u32, spent: Duration);
}

pub struct SuiteExecutor<'a, 's> {
    runner: ExperimentRunner<'a, 's>,
    witnesses: Witnesses,
    test: TestId,
    /// Whether a run has shown `test` to be a whole id.
    is_whole: bool,
    has_failed: bool,
    /// Whether the latest run was taken for a pass only because it did not name the test as failed.
    is_pass_unproven: bool,
    /// How long the latest failing run took, if it had to be ended after its report.
    lingered: Option<Duration>,
    budget: Duration,
    began: Instant,
    starts: u32,
    pause_events: Vec<Event>,
    watcher: &'a dyn Watcher,
}

impl<'a, 's> SuiteExecutor<'a, 's> {
    pub fn new(
        runner: ExperimentRunner<'a, 's>,
        witnesses: Witnesses,
        test: TestId,
        budget: Duration,
        watcher: &'a dyn Watcher,
    ) -> Self {
        runner.suite.end_runs_once_failed(test.as_str());
        Self {
            runner,
            witnesses,
            test,
            is_whole: false,
            has_failed: false,
            is_pass_unproven: false,
            lingered: None,
            budget,
            began: Instant::now(),
            starts: 0,
            pause_events: Vec::new(),
            watcher,
        }
    }

    pub fn spent(&self) -> Duration {
        self.began.elapsed()
    }

    /// Adds to a race what only the project's files can tell, and a command to paste if no confirmation will give one.
    pub fn complete(&self, race: &mut Race, from: &Path) -> Result<()> {
        let dir = &self.runner.suite.spec.dir;
        race.read_source(dir);
        pauses::mark_lines(&mut race.trigger, dir);
        if !race.is_confirmed {
            race.repro = self.runner.paste(&self.never_hanging(&race.trigger), from)?.ok();
        }
        Ok(())
    }

    /// The trigger as a command for a person in the folder `from`, tried just as they would paste it.
    pub fn repro(&mut self, confirmation: &Confirmation, from: &Path) -> Result<Repro> {
        let line = self.runner.paste(&self.never_hanging(&confirmation.trigger), from)??;
        let rate = f64::from(confirmation.triggered.failures) / f64::from(confirmation.triggered.runs);
        let command = match (REPRO_MISSES.ln() / (-rate).ln_1p()).ceil() {
            times if times > 1.0 => format!("(for i in $(seq {times}); do {line} || exit 1; done)"),
            _ => line,
        };
        self.announce("trying the command to paste");
        let argv = CommandLine::script(&command).argv();
        let mut launch = Launch { argv, dir: from.into(), ..Launch::default() };
        let mut failed = false;
        for _ in 0..REPRO_TRIES {
            if !failed && !process::interrupted() && !self.left().is_zero() {
                self.runner.guard.before_run()?;
                launch.timeout = Some(self.left());
                let finished = process::run(&launch);
                self.runner.guard.after_run(None)?;
                failed = self.shows(finished?, &confirmation.failure)?;
            }
        }
        Ok(Repro { command, failed })
    }

    /// Whether a pasted command failed through a test, and not, say, through an option that the runner refused.
    fn shows(&self, finished: Finished, failure: &Attempt) -> Result<bool> {
        match finished.status {
            Status::Exited(TIMEOUT_CODE) | Status::Signalled(_) => return Ok(true),
            Status::Exited(1..=125) => {}
            _ => return Ok(false),
        }
        let (suite, output) = (self.runner.suite, source::decode(finished.output));
        let first_line = failure.message.iter().flat_map(|message| message.lines()).next();
        // Where results come from reports, or from the exit code alone, the output may show nothing.
        let cannot_tell =
            failure.outcome == Outcome::Crashed || !suite.spec.reports.is_empty() || suite.harness().is_none();
        Ok(cannot_tell
            || first_line.is_some_and(|line| output.contains(line))
            || suite.reader.read_log(output, &Hints::default())?.failed().next().is_some())
    }

    /// Runs the test after the earlier tests, with some of what they leave put back, and lists all that they leave.
    pub fn observe_leaks(
        &mut self,
        means: &Means,
        put_back: &[String],
        limit: Duration,
    ) -> Result<(TestResult, Vec<Leak>), Halt> {
        let leaked = match self.runner.execute_leaked(means, put_back, self.within_budget(limit)?)? {
            Ok(leaked) => leaked,
            Err(unsupported) => return Ok((TestResult::Nothing(unsupported.reason), Vec::new())),
        };
        self.starts += u32::from(leaked.earlier.is_some());
        let seen = match leaked.test {
            Some(execution) => self.read(means.condition(), &[execution])?.seen,
            None if process::interrupted() => return Err(Halt::Interrupted),
            None if self.left().is_zero() => return Err(Halt::OutOfTime),
            None => TestResult::Nothing("it was not run".into()),
        };
        Ok((seen, leaked.leaks))
    }

    /// The trigger with a time limit, if the runner does not exit by itself after this failure.
    fn never_hanging(&self, trigger: &Condition) -> Condition {
        let limit = self.lingered.map(|duration| 2 * duration.as_secs() + 2);
        trigger.with(|trigger| trigger.hang_seconds = trigger.hang_seconds.or(limit))
    }

    fn within_budget(&self, limit: Duration) -> Result<Duration, Halt> {
        Some(limit.min(self.left())).filter(|limit| !limit.is_zero()).ok_or(Halt::OutOfTime)
    }

    fn read(&mut self, condition: &Condition, executions: &[Execution]) -> Result<Observation, Halt> {
        self.starts += executions.len() as u32;
        if process::interrupted() {
            return Err(Halt::Interrupted);
        }
        let mut observation = Observation::from(TestResult::Passed);
        for execution in executions {
            if let Some(fault) = &execution.fault {
                return Err(anyhow!("{fault}").into());
            }
            if self.was_cut(execution) && self.left().is_zero() {
                return Err(Halt::OutOfTime);
            }
            let seen = self.result_of(execution)?;
            if matches!(seen, TestResult::Failed(_)) {
                self.lingered = self.was_cut(execution).then_some(execution.duration);
            }
            if observation.seen == TestResult::Passed || matches!(seen, TestResult::Failed(_)) {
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

    fn result_of(&mut self, execution: &Execution) -> Result<TestResult> {
        let reading = &execution.reading;
        let ids = || reading.tests().map(|(_, test)| &test.id);
        if !self.is_whole {
            // When no parser knows the output, the command is the only test there is.
            let found = if execution.recognized { pick_test(self.test.as_str(), ids())? } else { ids().next() };
            (self.is_whole, self.test) = (found.is_some(), found.unwrap_or(&self.test).clone());
        }
        let test = reading.test(self.test.as_str());
        let failure = test.and_then(|test| test.attempts.iter().find(|attempt| attempt.outcome.is_failure()));
        let outcome = self.witnesses.outcome(&self.test, execution);
        (self.has_failed, self.is_pass_unproven) = (self.has_failed || failure.is_some(), false);
        Ok(match (outcome, failure, &execution.crash) {
            // The test that was running at our own limit is not to blame for it.
            (_, None, _) | (Some(Outcome::TimedOut | Outcome::Crashed), ..) if self.was_cut(execution) => {
                TestResult::TooSlow
            }
            (_, Some(attempt), _) => TestResult::Failed(attempt.clone()),
            (Some(Outcome::Passed), ..) => TestResult::Passed,
            (Some(_), ..) => TestResult::Nothing("it was skipped".into()),
            (None, _, Some(crash)) if execution.subset || self.is_whole => {
                TestResult::Nothing(format!("the run crashed: {crash}"))
            }
            (None, _, Some(crash)) => TestResult::Nothing(format!(
                "the run crashed: {crash}. Its output ends:\n{}",
                execution.tail(TAIL_LINES)
            )),
            (None, _, None) if test.is_some() => TestResult::Nothing("its result came from a cache".into()),
            (None, _, None) if reading.sections.iter().map(Counts::of).any(hides_passes) => {
                // The search goes on, to find a failure. Until it has, these runs confirm and rule out nothing.
                self.is_pass_unproven = !self.has_failed && !execution.subset;
                if self.is_pass_unproven { TestResult::Passed } else { TestResult::Nothing(UNNAMED.into()) }
            }
            (None, _, None) => TestResult::Nothing(match nearest(self.test.as_str(), ids().map(TestId::as_str)) {
                Some(near) => format!("the command ran no such test. Did you mean `{near}`?"),
                None => "the command ran no such test. `flakehost run` shows how ids are spelled".into(),
            }),
        })
    }

    /// Whether the run was ended by the search's own time limit, and not by the user's.
    fn was_cut(&self, execution: &Execution) -> bool {
        matches!(execution.status, Status::TimedOut(limit) if Some(limit) != self.runner.suite.spec.timeout)
    }
}

impl Executor for SuiteExecutor<'_, '_> {
    fn test(&self) -> TestId {
        self.test.clone()
    }

    fn refusal(&mut self, condition: &Condition) -> Result<Option<String>, Halt> {
        Ok(self.runner.refusal(condition)?.map(|unsupported| unsupported.reason))
    }

    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt> {
        let limit = Some(self.within_budget(limit)?);
        self.pause_events.clear();
        let executed = if condition.pauses.is_some() {
            self.runner.execute_paused(condition, limit)?.map(|(executions, events)| {
                self.pause_events = events;
                executions
            })
        } else {
            self.runner.execute(condition, limit)?
        };
        match executed {
            Ok(executions) => self.read(condition, &executions),
            Err(unsupported) => Ok(TestResult::Nothing(unsupported.reason).into()),
        }
    }

    fn observe_checked(&mut self, condition: &Condition, limit: Duration) -> Result<(Observation, Arrival), Halt> {
        let (executions, arrival) = match self.runner.execute_checked(condition, Some(self.within_budget(limit)?))? {
            Ok(checked) => checked,
            Err(unsupported) => return Ok((TestResult::Nothing(unsupported.reason).into(), Arrival::Unobserved)),
        };
        let observation = self.read(condition, &executions)?;
        let tests = executions.iter().filter_map(|execution| execution.reading.test(self.test.as_str()));
        if condition.twice == Some(Twice::InOneProcess) && tests.map(|test| test.attempts.len()).sum::<usize>() < 2 {
            return Ok((observation, Arrival::Missed("the test was not seen to run twice in one process".into())));
        }
        Ok(match arrival {
            Arrival::Arrived | Arrival::Unobserved if self.is_pass_unproven => {
                (observation, Arrival::Doubtful(UNNAMED.into()))
            }
            arrival => (observation, arrival),
        })
    }

    fn pause_events(&self) -> &[Event] {
        &self.pause_events
    }

    fn has_locale(&mut self, locale: &str) -> bool {
        self.runner.machine.has_locale(locale)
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

fn hides_passes(counts: Counts) -> bool {
    counts.totals.is_some_and(|totals| totals.passed > counts.named_passes)
}
