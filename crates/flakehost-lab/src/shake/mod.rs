//! `run --shake`: each run of a suite gets another condition, with plain runs between as the control.

mod exposed;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use flakehost_core::{Analysis, History, Score};
use flakehost_host::suite::{Execution, Plan};
use flakehost_plugin::TestId;
use flakehost_plugin::pause::SCATTER_MICROS;
use flakehost_report::analysis::Shaken;

pub use exposed::add_exposed;

use crate::machine::{LOCALES, PAUSES, SPECIAL_TIMES, TIME_ZONES, hang_limit};
use crate::{Condition, ExperimentRunner, Factor, FileOrder, LatePoint, Load, Order, Twice};

/// Every fourth run is plain, from the second on.
const PLAIN_EVERY: u32 = 4;
const WORKERS: u32 = 4;
/// For a harness that cannot pause at a line.
const LATE_THREADS: (LatePoint, u32) = (LatePoint::Start, SCATTER_MICROS / 1000);

/// Makes one change, given a random number.
type Change = (Factor, fn(&mut Condition, u32));

fn one_of<T: Copy>(choices: &[T], number: u32) -> T {
    choices[number as usize % choices.len()]
}

const SHUFFLE: Change = (Factor::Order, |run, seed| run.order = run.order.or(Some(Order::Shuffled(seed))));

/// The changes of each shaken run in turn, those that find the most flakes first. A run makes the ones that it can.
const TURNS: [&[Change]; 11] = [
    &[(Factor::Order, |run, _| run.order = Some(Order::Reversed)), SHUFFLE],
    &[(Factor::Repeat, |run, _| run.twice = Some(Twice::InOneProcess))],
    &[
        (Factor::Timezone, |run, number| run.timezone = Some(one_of(&TIME_ZONES, number).into())),
        (Factor::Locale, |run, number| run.locale = Some(one_of(&LOCALES[..2], number).into())),
    ],
    &[
        (Factor::Delay, crate::pauses::scatter),
        (Factor::Delay, |run, _| run.late_threads = run.pauses.is_none().then_some(LATE_THREADS)),
        (Factor::FileOrder, |run, number| {
            run.file_order = Some(one_of(&[FileOrder::Reversed, FileOrder::Sorted], number))
        }),
    ],
    &[(Factor::CpuLoad, |run, _| run.load = Some(PAUSES[0]))],
    &[
        SHUFFLE,
        (Factor::HashSeed, |run, seed| run.hash_seed = Some(seed)),
        (Factor::RandomSeed, |run, seed| run.random_seed = Some(seed)),
    ],
    &[(Factor::Clock, |run, number| run.clock = Some(one_of(&SPECIAL_TIMES, number).into()))],
    &[(Factor::Parallelism, |run, _| run.twice = Some(Twice::AtOnce))],
    &[(Factor::Parallelism, |run, _| run.workers = Some(WORKERS))],
    &[(Factor::Network, |run, _| run.network = Some(false))],
    &[(Factor::CpuLoad, |run, _| run.load = Some(Load::Busy)), SHUFFLE],
];

pub struct Shake<'a, 's> {
    runner: ExperimentRunner<'a, 's>,
    seed: u32,
    factors: Vec<Factor>,
    /// The condition that each run modifies.
    base: Condition,
    state: Mutex<State>,
}

struct State {
    random: fastrand::Rng,
    runs: u32,
    turn: usize,
    used: Vec<Condition>,
    /// How long the quickest run took.
    usual_duration: Option<Duration>,
}

impl<'a, 's> Shake<'a, 's> {
    /// Shakes these tests, or the whole suite.
    pub fn new(runner: ExperimentRunner<'a, 's>, seed: u32, factors: Vec<Factor>, tests: Option<Vec<TestId>>) -> Self {
        let state = State {
            random: fastrand::Rng::with_seed(seed.into()),
            runs: 0,
            turn: 0,
            used: Vec::new(),
            usual_duration: None,
        };
        Self { runner, seed, factors, base: Condition { tests, ..Condition::default() }, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The condition of the next run, or none for a plain one.
    pub fn next(&self) -> Result<Option<Condition>> {
        let mut state = self.state();
        // When the command does not name its harness, the plain run goes first, since its output shows which it is.
        let is_harness_unknown = state.runs == 0 && self.runner.suite.is_harness_unsure();
        state.runs += 1 + u32::from(is_harness_unknown);
        if state.runs % PLAIN_EVERY == 2 {
            return Ok(None);
        }
        for _ in TURNS {
            let (changes, round) = (TURNS[state.turn % TURNS.len()], state.turn / TURNS.len());
            // There is only one reverse order, so later rounds shuffle instead.
            let changes = &changes[usize::from(round > 0 && state.turn.is_multiple_of(TURNS.len()))..];
            state.turn += 1;
            let mut condition = self.base.clone();
            for (_, change) in changes.iter().filter(|(factor, _)| self.factors.contains(factor)) {
                let changed = condition.with(|condition| change(condition, state.random.u32(1..1_000_000)));
                let has_locale = changed.locale.as_ref().is_none_or(|locale| self.runner.machine.has_locale(locale));
                if has_locale && self.runner.refusal(&changed)?.is_none() {
                    condition = changed;
                }
            }
            if condition != self.base {
                state.used.push(condition.clone());
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    /// Runs a condition that [`next`](Self::next) gave.
    pub fn run(&self, condition: &Condition) -> Result<Vec<Execution>> {
        let limit = self.state().usual_duration.map(hang_limit);
        Ok(self.runner.execute(condition, limit)??)
    }

    /// Runs the next condition that the runner accepts, or returns none when a plain run is due. Each rejection is
    /// added to `warnings`.
    pub(crate) fn run_next(&self, warnings: &mut Vec<String>) -> Result<Option<(Condition, Vec<Execution>)>> {
        while let Some(condition) = self.next()? {
            let limit = self.state().usual_duration.map(hang_limit);
            match self.runner.execute(&condition, limit)? {
                Ok(executions) => return Ok(Some((condition, executions))),
                Err(refusal) => {
                    warnings.push(format!("not tried: {}, since {refusal}", condition.changes()));
                    self.state().used.retain(|used| *used != condition);
                }
            }
        }
        Ok(None)
    }

    /// Runs a plain plan of the batch, and puts the files back as after a shaken run.
    pub(crate) fn run_plain(&self, plan: &Plan) -> Result<Execution> {
        self.runner.execute_plain(plan)
    }

    /// Stops guarding the project's files, and returns what the user should know of them.
    pub fn finish(&self) -> Vec<String> {
        self.runner.guard.finish()
    }

    /// Learns how long a run takes, so that a shaken one which hangs is ended.
    pub fn note(&self, execution: &Execution) {
        let mut state = self.state();
        if execution.crash.is_none() {
            state.usual_duration = state.usual_duration.into_iter().chain([execution.duration]).min();
        }
    }

    /// Adds what the shaken runs exposed to the analysis, with commands for a person in the folder `from`, and
    /// describes those runs. `diagnose` spells that command for a test.
    pub fn conclude(
        &self,
        analysis: &mut Analysis,
        history: &History,
        from: &Path,
        diagnose: &dyn Fn(&TestId) -> String,
    ) -> Result<Shaken> {
        let known = analysis.tests.len();
        add_exposed(analysis, history);
        let used = self.state().used.clone();
        let doubles = used.iter().filter(|condition| condition.twice == Some(Twice::AtOnce)).map(Condition::changes);
        let shaken = exposed::describe(self.seed, &Vec::from_iter(doubles), analysis, history, diagnose);
        for Score { id, repro, .. } in analysis.tests[known..].iter_mut().filter(|score| score.repro.is_none()) {
            let under = shaken.tests.iter().filter(|test| test.id == id.as_str()).flat_map(|test| &test.conditions);
            let name = under.filter(|under| under.failures > 0).map(|under| &under.condition).next();
            if let Some(condition) = used.iter().find(|condition| Some(&condition.changes()) == name) {
                *repro = self.runner.paste(condition, from)?.ok();
            }
        }
        Ok(shaken)
    }
}
