//! Runs a real suite under a condition, and spells that run as a shell command.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use flakehost_core::{Diagnosis, digest};
use flakehost_host::guard::Guard;
use flakehost_host::process::Status;
use flakehost_host::suite::{Execution, Plan, PlanOrUnsupported, RunRequest, Suite};
use flakehost_host::write;
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::pause::Event;
use tempfile::TempDir;

use crate::arrival::{Expected, Sampler};
use crate::machine::Machine;
use crate::{Arrival, Condition, Load, Twice, pauses, preload};

/// Runs a suite under conditions, and has a guard put the project's files back after each.
pub struct ExperimentRunner<'a, 's> {
    pub(crate) suite: &'a Suite<'s>,
    pub(crate) machine: Machine,
    pub(crate) guard: Arc<Guard>,
    state: PathBuf,
    /// Whether a run has ended before its processes were seen.
    was_missed: AtomicBool,
}

/// Like `?`, for the inner error of a [`PlanOrUnsupported`].
macro_rules! supported {
    ($answer:expr) => {
        match $answer {
            Ok(value) => value,
            Err(unsupported) => return Ok(Err(unsupported)),
        }
    };
}

impl<'a, 's> ExperimentRunner<'a, 's> {
    /// A runner that keeps its helper files and locales in the folder `state`.
    pub fn guarded(suite: &'a Suite<'s>, state: &Path, guard: Arc<Guard>) -> Self {
        Self { suite, machine: Machine::new(state), guard, state: state.into(), was_missed: AtomicBool::new(false) }
    }

    /// Why the condition cannot be set up, if it cannot.
    pub fn refusal(&self, condition: &Condition) -> Result<Option<Unsupported>> {
        Ok(self.plan(condition, None, None)?.err())
    }

    /// Runs a condition, which may start the command twice.
    pub(crate) fn execute(&self, condition: &Condition, limit: Option<Duration>) -> PlanOrUnsupported<Vec<Execution>> {
        self.execute_with(condition, limit, &mut || Ok(()))
    }

    /// As [`execute`](Self::execute), calling `between` between two runs that are apart.
    pub(crate) fn execute_with(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
        between: &mut dyn FnMut() -> Result<()>,
    ) -> PlanOrUnsupported<Vec<Execution>> {
        let folder =
            || condition.twice.map(|_| tempfile::tempdir().context("cannot make a temporary folder")).transpose();
        let (shared, began) = (folder()?, Instant::now());
        let first = supported!(self.plan(condition, limit, shared.as_ref())?);
        let execute = |plan: &Plan| {
            let mut pauser = Pauser::new(condition.load);
            self.suite.execute_watched(plan, &mut |group| pauser.tick(group))
        };
        let Some(how @ (Twice::InARow | Twice::Apart | Twice::AtOnce)) = condition.twice else {
            return self.with_guard(condition, || Ok(vec![execute(&first)?])).map(accepted);
        };
        let own = if how == Twice::Apart { folder()? } else { None };
        let mut second = supported!(self.plan(condition, limit, own.as_ref().or(shared.as_ref()))?);
        // The two runs share one limit.
        let mut execute_second = |first: &Execution| {
            second.launch.timeout = self.timeout(limit.map(|limit| limit.saturating_sub(began.elapsed())));
            let goes_on = !matches!(first.status, Status::Interrupted | Status::TimedOut(_));
            goes_on.then(|| execute(&second)).into_iter().collect::<Result<Vec<_>>>()
        };
        let executions = match how {
            Twice::Apart => {
                let mut executions = self.with_guard(condition, || Ok(vec![execute(&first)?]))?;
                between()?;
                executions.extend(self.with_guard(condition, || execute_second(&executions[0]))?);
                executions
            }
            Twice::AtOnce => self.with_guard(condition, || {
                std::thread::scope(|scope| {
                    let other = scope.spawn(|| execute(&second));
                    let one = execute(&first);
                    Ok(vec![one?, other.join().map_err(|_| anyhow!("the second copy's thread panicked"))??])
                })
            })?,
            _ => self.with_guard(condition, || {
                let one = execute(&first)?;
                let other = execute_second(&one)?;
                Ok([one].into_iter().chain(other).collect())
            })?,
        };
        Ok(accepted(executions))
    }

    /// As [`execute`](Self::execute), and watches the run's processes to see whether the condition reaches them.
    pub(crate) fn execute_checked(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
    ) -> PlanOrUnsupported<(Vec<Execution>, Arrival)> {
        if let Some(asked) = &condition.pauses {
            let (executions, events) = supported!(self.execute_paused(condition, limit)?);
            return Ok(Ok((executions, pauses::arrival(asked, &events))));
        }
        if condition.twice.is_some() {
            // The results themselves show whether the test ran twice.
            return Ok(self.execute(condition, limit)?.map(|executions| (executions, Arrival::Arrived)));
        }
        let mut plan = supported!(self.plan(condition, limit, None)?);
        let wrapping = supported!(self.machine.wrapping(condition));
        // A hold would disturb a condition that is about timing.
        let is_held =
            self.was_missed.load(Ordering::Relaxed) && condition.load.is_none() && condition.workers.is_none();
        let unseeded = condition.with(|it| (it.hash_seed, it.random_seed, it.workers) = (None, None, None));
        let unseeded = if unseeded == *condition { None } else { self.plan(&unseeded, limit, None)?.ok() };
        let log = preload::Log::create(condition, plan.scratch.path()).context("cannot make a temporary file")?;
        let log_variable = log.as_ref().map(|log| (preload::LOG_VARIABLE.into(), log.path.to_string_lossy().into()));
        let mut expected = Expected::new(condition, &wrapping, &plan, unseeded.as_ref(), log);
        plan.launch.env.extend(log_variable);
        if is_held {
            expected.wrap(&Sampler::HOLD);
            plan.launch.argv.splice(..0, Sampler::HOLD.map(String::from));
        }
        let (mut pauser, mut sampler) = (Pauser::new(condition.load), Sampler::new(is_held));
        let executions = self.with_guard(condition, || {
            let mut watch = |group| {
                sampler.sample(group, pauser.lengths.is_none());
                pauser.tick(group);
            };
            Ok(vec![self.suite.execute_watched(&plan, &mut watch)?])
        })?;
        let executions = supported!(accepted(executions));
        let arrival = expected.check(self.suite, &sampler, pauser.pauses);
        let is_missed = arrival == Arrival::Unobserved && condition.load.is_none() && which::which("nice").is_ok();
        self.was_missed.fetch_or(is_missed, Ordering::Relaxed);
        Ok(Ok((executions, arrival)))
    }

    /// Runs a condition that has pauses once, and reads what its hook logged.
    pub(crate) fn execute_paused(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
    ) -> PlanOrUnsupported<(Vec<Execution>, Vec<Event>)> {
        let plan = supported!(self.plan(condition, limit, None)?);
        let executions = self.with_guard(condition, || Ok(vec![self.suite.execute(&plan)?]))?;
        Ok(accepted(executions).map(|executions| (executions, pauses::read_events(plan.scratch.path()))))
    }

    pub(crate) fn execute_plain(&self, plan: &Plan) -> Result<Execution> {
        let executions = self.with_guard(&Condition::default(), || Ok(vec![self.suite.execute(plan)?]))?;
        executions.into_iter().next().context("the command was not started")
    }

    /// Runs that select the same tests, vary the same things and fail alike should change the same files.
    pub(crate) fn with_guard(
        &self,
        condition: &Condition,
        run: impl FnOnce() -> Result<Vec<Execution>>,
    ) -> Result<Vec<Execution>> {
        self.guard.before_run()?;
        let executions = run();
        let ended_in_order = |all: &&Vec<Execution>| all.iter().all(|execution| execution.crash.is_none());
        let kind = executions.as_ref().ok().filter(ended_in_order).map(|all| {
            let failed = all.iter().flat_map(|execution| execution.reading.failed()).map(|test| &test.id);
            digest([condition.shape(), format!("{:?} {:?}", condition.tests, Vec::from_iter(failed))])
        });
        self.guard.after_run(kind.as_deref()).and(executions)
    }

    /// Runs a stored trigger once. Of two starts, the one in which the test did worse is returned.
    pub fn run_triggered(&self, diagnosis: &Diagnosis) -> PlanOrUnsupported<Execution> {
        let condition = supported!(Condition::from_trigger(&diagnosis.trigger));
        let condition = supported!(pauses::follow_lines(condition, &self.suite.spec.dir));
        let (executions, arrival) =
            supported!(self.execute_checked(&condition, condition.hang_seconds.map(Duration::from_secs))?);
        let badness = |execution: &Execution| {
            let failed = execution.reading.test(diagnosis.test.as_str()).is_some_and(|test| test.ever_failed());
            (execution.status == Status::Interrupted, failed, execution.crash.is_some())
        };
        let worst = executions.into_iter().max_by_key(badness).context("the command was not started")?;
        // Without its culprit, a test passes whether or not anything was fixed.
        let ran = |test: &str| worst.reading.executed().any(|id| id == test);
        let gone = condition.tests.iter().chain(&condition.followers).flatten().find(|test| !ran(test.as_str()));
        Ok(match (gone, arrival) {
            _ if badness(&worst) != (false, false, false) => Ok(worst),
            (Some(gone), _) if ran(diagnosis.test.as_str()) => {
                Err(Unsupported::new(format!("`{gone}` no longer runs")))
            }
            (_, Arrival::Missed(reason)) => Err(Unsupported::new(reason)),
            _ => Ok(worst),
        })
    }

    /// The condition as one shell line for a person in the folder `from`. Its helper files stay in the state folder.
    pub fn paste(&self, condition: &Condition, from: &Path) -> PlanOrUnsupported<String> {
        let wrapping = supported!(self.machine.pasteable_wrapping(condition));
        let name = digest([self.suite.spec.command.as_str(), &format!("{:?}", condition.wants())]);
        let helpers = self.state.join("repro").join(&name[..name.len().min(10)]);
        if !condition.wants().is_empty() {
            let made = write::folder(&self.state, helpers.strip_prefix(&self.state)?);
            made.with_context(|| format!("cannot make {}", helpers.display()))?;
        }
        let ask = RunRequest { keep_going: false, ..ask(condition) };
        self.suite.paste(&ask, &wrapping.env, &wrapping.wrapper, &helpers, from)
    }

    pub(crate) fn plan(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
        temporary: Option<&TempDir>,
    ) -> PlanOrUnsupported<Plan<'s>> {
        if condition.twice == Some(Twice::AtOnce) && !self.suite.spec.reports.is_empty() {
            return Ok(Err(Unsupported::new("two copies would overwrite each other's --report; use {out} instead")));
        }
        let mut plan = supported!(self.suite.plan(&ask(condition))?);
        let wrapping = supported!(self.machine.wrapping(condition));
        let launch = &mut plan.launch;
        launch.argv.splice(..0, wrapping.wrapper);
        launch.env.extend(wrapping.env);
        if let Some(folder) = temporary {
            let path = folder.path().to_string_lossy();
            launch.env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), path.to_string())));
        }
        launch.timeout = self.timeout(limit);
        Ok(Ok(plan))
    }

    pub(crate) fn timeout(&self, limit: Option<Duration>) -> Option<Duration> {
        self.suite.spec.timeout.into_iter().chain(limit).min()
    }
}

/// The runs of a condition, unless the runner rejected what was added to its command for it.
pub(crate) fn accepted(executions: Vec<Execution>) -> Result<Vec<Execution>, Unsupported> {
    executions.into_iter().map(Execution::accepted).collect()
}

fn ask(condition: &Condition) -> RunRequest {
    RunRequest { wants: condition.wants(), keep_going: true, no_retries: true, no_thresholds: true, gating: false }
}

/// Stops a process group and its descendants for a moment whenever it has run for long enough.
struct Pauser {
    /// How long it is stopped, and how long it runs.
    lengths: Option<[Duration; 2]>,
    resumed: Instant,
    pauses: u32,
}

impl Pauser {
    fn new(load: Option<Load>) -> Self {
        let lengths = match load {
            Some(Load::Pauses(pause, run)) => Some([pause, run].map(|length| Duration::from_millis(length.into()))),
            _ => None,
        };
        Self { lengths, resumed: Instant::now(), pauses: 0 }
    }

    fn tick(&mut self, group: u32) {
        if let Some([pause, run]) = self.lengths
            && self.resumed.elapsed() >= run
        {
            stop(group, pause);
            (self.resumed, self.pauses) = (Instant::now(), self.pauses + 1);
        }
    }
}

#[cfg(unix)]
fn stop(group: u32, time: Duration) {
    use nix::sys::signal::{Signal, kill, killpg};
    let id = |pid: u32| nix::unistd::Pid::from_raw(pid.cast_signed());
    if killpg(id(group), Signal::SIGSTOP).is_err() {
        return;
    }
    // A runner may give each test a group of its own. A parent is stopped before its children are listed, so that it
    // cannot reap one and free its id.
    let (mut stopped, mut waiting) = (Vec::new(), crate::arrival::children(group));
    while let Some(pid) = waiting.pop() {
        if kill(id(pid), Signal::SIGSTOP).is_ok() {
            stopped.push(pid);
            waiting.extend(crate::arrival::children(pid));
        }
    }
    std::thread::sleep(time);
    stopped.into_iter().rev().for_each(|pid| _ = kill(id(pid), Signal::SIGCONT));
    _ = killpg(id(group), Signal::SIGCONT);
}

/// Never called: pauses are refused on other systems.
#[cfg(not(unix))]
fn stop(_group: u32, _time: Duration) {}
