//! Runs a suite again and again, storing each run as it ends.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use flakehost_core::{History, Kind, Policy, Run, analyze};
use flakehost_host::command::CommandLine;
use flakehost_host::process::{self, Status};
use flakehost_host::session::Session;
use flakehost_host::suite::{Ask, Execution, Suite};
use flakehost_lab::Condition;
use flakehost_lab::shake::{Shake, add_exposed};
use flakehost_report::words::{count, duration};

use crate::context::Context;
use crate::output;
use crate::progress::Progress;

/// The progress bar's resolution.
const STEPS: u64 = 1000;
const TAIL_LINES: usize = 20;

/// When a batch ends, and how many runs go at once.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub runs: Option<u32>,
    /// No run is started after this long.
    pub time: Option<Duration>,
    pub jobs: u16,
    pub stop_on_first_flaky: bool,
    /// Whether to go on after a crashed run.
    pub keep_going: bool,
}

#[derive(Default)]
pub struct Batch {
    pub history: History,
    pub interrupted: bool,
    /// Whether every run ended in order without running any test.
    pub empty: bool,
    /// What ended the batch early. The runs before it still count.
    pub error: Option<anyhow::Error>,
}

#[derive(Default)]
struct State {
    batch: Batch,
    started: u32,
    finished: u32,
    stop: bool,
    warned: HashSet<String>,
}

struct Runner<'a> {
    context: &'a Context,
    suite: &'a Suite<'a>,
    session: &'a Session,
    ask: &'a Ask,
    shake: Option<&'a Shake<'a, 'a>>,
    limits: Limits,
    began: Instant,
    progress: Progress,
    state: Mutex<State>,
}

/// Each run is as `ask` says, unless `shake` has a condition for it.
pub fn run(
    context: &Context,
    suite: &Suite,
    session: &Session,
    ask: &Ask,
    shake: Option<&Shake>,
    limits: Limits,
) -> Batch {
    let (began, progress) = (Instant::now(), Progress::new(STEPS));
    progress.status(format_args!("running {}", flakehost_host::redact::secrets(suite.spec.command.as_str())));
    let runner = Runner { context, suite, session, ask, shake, limits, began, progress, state: Mutex::default() };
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
            let condition = self.shake.map(Shake::next).transpose()?.flatten();
            let executions = match self.shake.zip(condition.as_ref()) {
                Some((shake, condition)) => shake.run(condition)?,
                None => vec![self.run_plain()?],
            };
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
        if self.context.globals.verbose {
            self.progress.aside(|| output::note(format_args!("$ {}", CommandLine::words(&plan.launch.argv))));
        }
        self.suite.execute(&plan)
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
        let of = self.limits.runs.map(|runs| format!("/{runs}")).unwrap_or_default();
        let result = match execution.reading.failed().count() {
            _ if execution.crash.is_some() => "crashed".to_owned(),
            0 => "passed".to_owned(),
            failed => format!("{} failed", count(failed, "test")),
        };
        let under = run.condition.as_ref().map(|condition| format!(" ({condition})")).unwrap_or_default();
        let left = if share < 1.0 {
            format!(", {} left", duration(self.began.elapsed().mul_f64(1.0 / share - 1.0)))
        } else {
            String::new()
        };
        let (number, green, flaky) = (state.finished, summary.green_runs, summary.flaky);
        self.progress.step(
            (share * STEPS as f64) as u64,
            format_args!("run {number}{of}{under}: {result}; so far {green} green, {flaky} flaky{left}"),
        );

        let unknown = (!execution.recognized).then(|| unrecognized(self.suite));
        for warning in execution.warnings.iter().cloned().chain(unknown) {
            if state.warned.insert(warning.clone()) {
                self.progress.aside(|| output::warn(warning));
            }
        }
        // A changed condition may well crash a sound suite.
        let stops = !self.limits.keep_going && execution.fault.is_none() && run.kind == Kind::Plain;
        if let Some(crash) = execution.crash.as_ref().filter(|_| stops) {
            state.stop = true;
            self.progress.aside(|| show_crash(&format!("run {number}"), crash, execution));
            self.progress.aside(|| output::note("Stopping there; --keep-going goes on after a crash."));
        }
    }
}

/// Says why a run crashed, with the end of its output.
pub fn show_crash(run: &str, crash: &str, execution: &Execution) {
    let tail: String = execution.tail(TAIL_LINES).lines().map(|line| format!("\n  | {line}")).collect();
    let ending = if tail.is_empty() { "It printed nothing." } else { "Its output ends:" };
    output::warn(format_args!("{run} crashed: {crash}. {ending}{tail}"));
}

/// What was tried on output that no parser knows, and what the user can do.
pub fn unrecognized(suite: &Suite) -> String {
    format!(
        "no parser recognised the output, so the whole command counts as one test.\n\
         Tried: {}.\n\
         To see each test, have the runner write JUnit XML to {{out}} or to --report, name a parser with --parser, \
         or add a [[parser]] to .flake.toml.",
        suite.reader.tried().join(", ")
    )
}
