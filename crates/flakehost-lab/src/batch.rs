//! Runs a suite again and again, storing each run as it ends.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use flakehost_core::{History, Kind, Policy, Run, Summary, analyze};
use flakehost_host::process::{self, Status};
use flakehost_host::session::Session;
use flakehost_host::suite::{Execution, Plan, RunRequest, Suite};

use crate::Condition;
use crate::shake::{Shake, add_exposed};

/// When a batch ends, and how many runs go at once.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Limits {
    pub runs: Option<u32>,
    /// No run is started after this long.
    pub time: Option<Duration>,
    pub jobs: u16,
    pub stop_on_first_flaky: bool,
    /// Whether to go on after a crashed run.
    pub keep_going: bool,
}

impl Limits {
    /// One run at a time, until either limit is reached or a run crashes.
    pub fn new(runs: Option<u32>, time: Option<Duration>) -> Self {
        Self { runs, time, jobs: 1, stop_on_first_flaky: false, keep_going: false }
    }
}

/// The runs of a batch, and how it ended.
#[derive(Default)]
#[non_exhaustive]
pub struct Batch {
    pub history: History,
    pub interrupted: bool,
    /// Whether every run ended in order without running any test.
    pub empty: bool,
    /// What ended the batch early. The runs before it still count.
    pub error: Option<anyhow::Error>,
}

/// A run that has just ended, and where that leaves the batch.
#[non_exhaustive]
pub struct Finished<'a> {
    /// From 1, in the order in which the runs ended.
    pub number: u32,
    pub run: &'a Run,
    pub execution: &'a Execution,
    /// Of the batch so far.
    pub summary: Summary,
    /// The share of the batch that is done, from 0 to 1.
    pub share: f64,
    pub time_left: Option<Duration>,
    /// Its warnings that no earlier run gave.
    pub new_warnings: Vec<&'a str>,
    /// Whether it is the first run whose output no parser knew.
    pub first_unrecognized: bool,
    /// Its crash, when that ends the batch.
    pub fatal_crash: Option<&'a str>,
}

/// Shows a batch's progress.
pub trait Observer: Sync {
    /// A plain run is about to start.
    fn starting(&self, plan: &Plan);
    fn finished(&self, finished: &Finished);
}

#[derive(Default)]
struct State {
    batch: Batch,
    started: u32,
    finished: u32,
    stop: bool,
    warned: HashSet<String>,
    seen_unrecognized: bool,
}

struct Runner<'a> {
    suite: &'a Suite<'a>,
    session: &'a Session,
    ask: &'a RunRequest,
    shake: Option<&'a Shake<'a, 'a>>,
    limits: Limits,
    observer: &'a dyn Observer,
    began: Instant,
    state: Mutex<State>,
}

/// Each run is as `ask` says, unless `shake` has a condition for it.
pub fn run(
    suite: &Suite,
    session: &Session,
    ask: &RunRequest,
    shake: Option<&Shake>,
    limits: Limits,
    observer: &dyn Observer,
) -> Batch {
    let runner =
        Runner { suite, session, ask, shake, limits, observer, began: Instant::now(), state: Mutex::default() };
    std::thread::scope(|scope| {
        for _ in 0..limits.jobs {
            scope.spawn(|| {
                if let Err(error) = runner.work() {
                    let mut state = runner.state();
                    (state.stop, state.batch.error) = (true, Some(error));
                }
            });
        }
    });
    let batch = std::mem::take(&mut runner.state().batch);
    Batch { interrupted: process::interrupted(), ..batch }
}

impl Runner<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn may_start(&self) -> bool {
        let mut state = self.state();
        // Shaken runs mean nothing without a plain one.
        let least = 1 + u32::from(self.shake.is_some());
        let spent = self.limits.runs.is_some_and(|runs| state.started >= runs)
            || self.limits.time.is_some_and(|time| state.started >= least && self.began.elapsed() >= time);
        let may = !spent && !state.stop && !process::interrupted();
        state.started += u32::from(may);
        may
    }

    fn work(&self) -> Result<()> {
        while self.may_start() {
            let mut warnings = Vec::new();
            let (condition, mut executions) =
                match self.shake.map(|shake| shake.run_next(&mut warnings)).transpose()?.flatten() {
                    Some((condition, executions)) => (Some(condition), executions),
                    None => (None, vec![self.run_plain()?]),
                };
            executions.last_mut().into_iter().for_each(|last| last.warnings.append(&mut warnings));
            let is_shared = executions.len() > 1;
            for (at, execution) in executions.iter().enumerate() {
                if execution.status == Status::Interrupted {
                    return Ok(());
                }
                self.shake.iter().for_each(|shake| shake.note(execution));
                let kind = if condition.is_some() { Kind::Experiment } else { Kind::Plain };
                let mut run = self.session.describe(execution, kind)?;
                run.condition = condition.as_ref().map(Condition::changes);
                run.overlapped = is_shared || (self.limits.jobs > 1 && self.state().started > 1);
                let stored = self.session.store(run.clone(), execution);
                self.state().batch.history.add(run.clone(), &execution.reading.sections);
                if at + 1 == executions.len() {
                    self.count(&run, execution);
                }
                stored?;
            }
        }
        Ok(())
    }

    fn run_plain(&self) -> Result<Execution> {
        let plan = self.suite.plan(self.ask)??;
        self.observer.starting(&plan);
        let execution = self.shake.map_or_else(|| self.suite.execute(&plan), |shake| shake.run_plain(&plan))?;
        Ok(execution.accepted()?)
    }

    fn count(&self, run: &Run, execution: &Execution) {
        let mut state = self.state();
        state.batch.empty = execution.empty && (state.finished == 0 || state.batch.empty);
        state.finished += 1;
        let mut analysis = analyze(&state.batch.history, &Policy::default());
        if self.shake.is_some() {
            add_exposed(&mut analysis, &state.batch.history);
        }
        let summary = analysis.summary;
        state.stop |= self.limits.stop_on_first_flaky && summary.flaky > 0;

        let by_runs = self.limits.runs.map_or(0.0, |runs| f64::from(state.finished) / f64::from(runs));
        let by_time = self.limits.time.map_or(0.0, |time| self.began.elapsed().div_duration_f64(time));
        let share = by_runs.max(by_time).clamp(1e-6, 1.0);
        // A changed condition may well crash a sound suite.
        let stops = !self.limits.keep_going && execution.fault.is_none() && run.kind == Kind::Plain;
        let fatal_crash = execution.crash.as_deref().filter(|_| stops);
        state.stop |= fatal_crash.is_some();
        let warnings = execution.warnings.iter().map(String::as_str);
        self.observer.finished(&Finished {
            number: state.finished,
            run,
            execution,
            summary,
            share,
            time_left: (share < 1.0).then(|| self.began.elapsed().mul_f64(1.0 / share - 1.0)),
            new_warnings: warnings.filter(|&warning| state.warned.insert(warning.into())).collect(),
            first_unrecognized: !execution.recognized && !std::mem::replace(&mut state.seen_unrecognized, true),
            fatal_crash,
        });
    }
}
