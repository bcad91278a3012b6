//! Runs a real suite under a condition, and spells that run as a shell command.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use flakehost_core::{Diagnosis, digest};
use flakehost_host::process::Status;
use flakehost_host::suite::{Ask, Execution, Plan, Steered, Suite};
use flakehost_plugin::drive::Unsupported;
use tempfile::TempDir;

use crate::machine::Machine;
use crate::{Condition, Load, Twice};

pub struct Rig<'a, 's> {
    pub(crate) suite: &'a Suite<'s>,
    pub(crate) machine: Machine,
    /// The project's state folder.
    state: PathBuf,
}

/// Passes on the answer that a suite cannot be run so.
macro_rules! supported {
    ($answer:expr) => {
        match $answer {
            Ok(value) => value,
            Err(unsupported) => return Ok(Err(unsupported)),
        }
    };
}

impl<'a, 's> Rig<'a, 's> {
    /// A rig for a suite of the project at `root`.
    pub fn new(suite: &'a Suite<'s>, root: &Path) -> Result<Self> {
        let state = flakehost_host::state_dir(root)?;
        Ok(Self { suite, machine: Machine::new(&state), state })
    }

    pub fn refusal(&self, condition: &Condition) -> Result<Option<Unsupported>> {
        Ok(self.plan(condition, None, None)?.err())
    }

    /// Runs a condition, which may start the command twice. `clean_up` is called between two runs that are apart.
    pub fn run(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
        clean_up: &mut dyn FnMut() -> Result<()>,
    ) -> Steered<Vec<Execution>> {
        let folder =
            || condition.twice.map(|_| tempfile::tempdir().context("cannot make a temporary folder")).transpose();
        let shared = folder()?;
        let first = supported!(self.plan(condition, limit, shared.as_ref())?);
        let execute = |plan: &Plan| self.suite.execute_watched(plan, &mut pauser(condition.load));
        let Some(how @ (Twice::InARow | Twice::Apart | Twice::AtOnce)) = condition.twice else {
            return Ok(Ok(vec![execute(&first)?]));
        };
        let own = if how == Twice::Apart { folder()? } else { None };
        let second = supported!(self.plan(condition, limit, own.as_ref().or(shared.as_ref()))?);
        if how == Twice::AtOnce {
            return std::thread::scope(|scope| {
                let other = scope.spawn(|| execute(&second));
                let one = execute(&first);
                Ok(Ok(vec![one?, other.join().map_err(|_| anyhow!("the second copy's thread panicked"))??]))
            });
        }
        let mut executions = vec![execute(&first)?];
        if how == Twice::Apart {
            clean_up()?;
        }
        if !matches!(executions[0].status, Status::Interrupted | Status::TimedOut(_)) {
            executions.push(execute(&second)?);
        }
        Ok(Ok(executions))
    }

    /// Runs a stored trigger once. Of two starts, the one in which the test did worse is returned.
    pub fn run_triggered(&self, diagnosis: &Diagnosis) -> Steered<Execution> {
        let condition = supported!(Condition::from_trigger(&diagnosis.trigger));
        let executions = supported!(self.run(&condition, None, &mut || Ok(()))?);
        let badness = |execution: &Execution| {
            let failed = execution.reading.test(diagnosis.test.as_str()).is_some_and(|test| test.ever_failed());
            (execution.status == Status::Interrupted, failed, execution.crash.is_some())
        };
        let worst = executions.into_iter().max_by_key(badness).context("the command was not started")?;
        // Without its culprit, a test passes whether or not anything was fixed.
        let ran = |test: &str| worst.reading.executed().any(|id| id == test);
        let gone = condition.tests.iter().flatten().find(|test| !ran(test.as_str()));
        Ok(match gone.filter(|_| badness(&worst) == (false, false, false) && ran(diagnosis.test.as_str())) {
            Some(gone) => Err(Unsupported::new(format!("`{gone}` no longer runs"))),
            None => Ok(worst),
        })
    }

    /// The condition as one shell line for a person in the folder `from`. Its helper files stay in the state folder.
    pub fn paste(&self, condition: &Condition, from: &Path) -> Steered<String> {
        let around = supported!(self.machine.surround_for_people(condition));
        let name = digest([self.suite.spec.command.as_str(), &format!("{:?}", condition.wants())]);
        let helpers = self.state.join("repro").join(&name[..name.len().min(10)]);
        let ask = Ask { keep_going: false, ..ask(condition) };
        self.suite.paste(&ask, &around.env, &around.wrapper, &helpers, from)
    }

    fn plan(&self, condition: &Condition, limit: Option<Duration>, temporary: Option<&TempDir>) -> Steered<Plan<'s>> {
        if condition.twice == Some(Twice::AtOnce) && !self.suite.spec.reports.is_empty() {
            return Ok(Err(Unsupported::new("two copies would overwrite each other's --report; use {out} instead")));
        }
        let mut plan = supported!(self.suite.plan(&ask(condition))?);
        let around = supported!(self.machine.surround(condition));
        let launch = &mut plan.launch;
        launch.argv.splice(..0, around.wrapper);
        launch.env.extend(around.env);
        if let Some(folder) = temporary {
            let path = folder.path().to_string_lossy();
            launch.env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), path.to_string())));
        }
        launch.timeout = launch.timeout.into_iter().chain(limit).min();
        Ok(Ok(plan))
    }
}

fn ask(condition: &Condition) -> Ask {
    Ask { wants: condition.wants(), keep_going: true, no_retries: true, no_thresholds: true, gating: false }
}

/// Called often with the id of a process group, stops it for a moment whenever it has run for long enough.
fn pauser(load: Option<Load>) -> impl FnMut(u32) {
    let mut resumed = Instant::now();
    move |group| {
        if let Some(Load::Pauses(pause, run)) = load
            && resumed.elapsed() >= Duration::from_millis(run.into())
        {
            stop(group, Duration::from_millis(pause.into()));
            resumed = Instant::now();
        }
    }
}

#[cfg(unix)]
fn stop(group: u32, time: Duration) {
    use nix::sys::signal::{Signal, killpg};
    let group = nix::unistd::Pid::from_raw(group.cast_signed());
    if killpg(group, Signal::SIGSTOP).is_ok() {
        std::thread::sleep(time);
        _ = killpg(group, Signal::SIGCONT);
    }
}

/// The machine refuses pauses here, so none is ever asked for.
#[cfg(not(unix))]
fn stop(_group: u32, _time: Duration) {}
