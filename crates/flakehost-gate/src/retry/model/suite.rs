//! A made-up suite and its runner, whose every fault is known.

use fastrand::Rng;
use flakehost_core::judge::CommandShape;
use flakehost_plugin::drive::Isolation;
use flakehost_plugin::{Ending, Outcome};

/// With no message, each kind of failure is a signature of its own.
pub const FLAKE: Outcome = Outcome::TimedOut;
pub const BUG: Outcome = Outcome::Failed;
const LACKS_A_STEP: Outcome = Outcome::Errored;

#[derive(Debug, Clone, Default)]
pub struct Test {
    pub unit: usize,
    /// The chance that an attempt flakes.
    pub flake_rate: f64,
    pub is_known_flake: bool,
    /// Whether its flake is quarantined, and whether its bug is.
    pub quarantined: [bool; 2],
    pub fault: Fault,
    /// It is skipped unless these earlier tests passed in the same run.
    pub prerequisites: Vec<usize>,
    /// It fails unless this earlier test ran in the same run.
    pub earlier_step: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    Bug,
    /// It fails, with this signature, whenever that earlier test of its unit has run.
    PollutedBy(usize, Outcome),
    /// It and the next test are cases of one test, and swap places from run to run. One of them is a bug.
    MovingBug,
    /// It passes, and leaves something that makes the process end with this code.
    ExitsWith(i32),
    /// It passes, and fails a check that its unit makes only when no test failed.
    Leak,
    Crash,
}

#[derive(Debug, Clone)]
pub struct Suite {
    pub tests: Vec<Test>,
    pub isolation: Isolation,
    pub shape: CommandShape,
    /// Whether a step after the tests fails. It runs only when they pass.
    pub later_step_fails: bool,
    pub fail_fast: bool,
    pub can_keep_going: bool,
    pub can_select: bool,
    pub names_skips: bool,
    /// Whether a cache answers every run of some of the tests with passes.
    pub replays: bool,
}

/// What a run printed, and how it ended.
pub struct Output {
    pub results: Vec<(usize, Outcome)>,
    pub ending: Ending,
    pub error: bool,
    pub exit_code: i32,
}

impl Suite {
    pub fn random(random: &mut Rng) -> Self {
        let isolation =
            [Isolation::Command, Isolation::Command, Isolation::File, Isolation::Test][random.usize(..4)].clone();
        let (count, has_faults) = (random.usize(2..=12), random.bool());
        let mut tests: Vec<Test> = Vec::new();
        for at in 0..count {
            let unit = match isolation {
                Isolation::File => at / 3,
                Isolation::Test => at,
                _ => 0,
            };
            let mut test = Test { unit, ..Test::default() };
            let neighbours: Vec<usize> = (0..at).filter(|&earlier| tests[earlier].unit == unit).collect();
            if random.f64() < 0.15 {
                (test.flake_rate, test.is_known_flake) = (0.05 + random.f64() * 0.45, random.bool());
            }
            if random.f64() < 0.15 {
                test.prerequisites =
                    (0..random.usize(1..=2)).filter_map(|_| random.choice(&neighbours).copied()).collect();
            }
            // A test that can be held back neither pollutes nor prepares another: see the gate's limits in its page.
            let free: Vec<usize> = neighbours.into_iter().filter(|&at| tests[at].prerequisites.is_empty()).collect();
            test.earlier_step = random.choice(&free).copied().filter(|_| random.f64() < 0.05);
            if has_faults && random.f64() < 0.2 {
                let polluted = |how| random.clone().choice(&free).map_or(Fault::Bug, |&by| Fault::PollutedBy(by, how));
                let leak = if isolation == Isolation::File { Fault::Leak } else { Fault::Bug };
                let moving =
                    if isolation == Isolation::Command && at + 1 < count { Fault::MovingBug } else { Fault::Bug };
                let exits = [Fault::ExitsWith(139), Fault::ExitsWith(3)];
                let faults =
                    [Fault::Bug, polluted(BUG), polluted(FLAKE), moving, exits[0], exits[1], leak, Fault::Crash];
                test.fault = faults[random.usize(..faults.len())];
            }
            test.quarantined = [random.f64() < 0.1, test.fault == Fault::Bug && random.f64() < 0.3];
            tests.push(test);
        }
        let shape = [CommandShape::LaterSteps, CommandShape::Wrapped].get(random.usize(..8)).copied();
        Self {
            tests,
            isolation,
            later_step_fails: shape.is_some() && has_faults && random.bool(),
            shape: shape.unwrap_or(CommandShape::RunnerLast),
            fail_fast: random.f64() < 0.2,
            can_keep_going: random.f64() < 0.7,
            can_select: random.f64() < 0.9,
            names_skips: random.f64() < 0.8,
            replays: has_faults && random.f64() < 0.05,
        }
    }

    /// Runs the chosen tests. `flakes` says whether a test flakes this time, and `swapped` where a moving bug is.
    pub fn run(
        &self,
        chosen: &[usize],
        keep_going: bool,
        swapped: bool,
        mut flakes: impl FnMut(usize) -> bool,
    ) -> Output {
        let mut output = Output { results: Vec::new(), ending: Ending::Finished, error: false, exit_code: 0 };
        for &at in chosen {
            let test = &self.tests[at];
            let ran = |other: usize| output.results.iter().any(|&(id, how)| id == other && how != Outcome::Skipped);
            let has_moving_bug =
                at.checked_sub(usize::from(swapped)).is_some_and(|at| self.tests[at].fault == Fault::MovingBug);
            let outcome = match test.fault {
                _ if !test.prerequisites.iter().all(|&on| output.results.contains(&(on, Outcome::Passed))) => {
                    Outcome::Skipped
                }
                _ if test.earlier_step.is_some_and(|step| !ran(step)) => LACKS_A_STEP,
                _ if flakes(at) => FLAKE,
                Fault::Crash => Outcome::Crashed,
                Fault::PollutedBy(polluter, how) if ran(polluter) => how,
                fault if fault == Fault::Bug || has_moving_bug => BUG,
                _ => Outcome::Passed,
            };
            output.results.push((at, outcome));
            if outcome.is_failure() && self.fail_fast && !keep_going && Some(&at) != chosen.last() {
                output.ending = Ending::StoppedEarly;
                break;
            }
        }
        let failed = || output.results.iter().filter(|(_, how)| how.is_failure()).map(|&(at, _)| &self.tests[at]);
        let passed =
            || output.results.iter().filter(|(_, how)| *how == Outcome::Passed).map(|&(at, _)| &self.tests[at]);
        output.error = passed().any(|test| test.fault == Fault::Leak && failed().all(|other| other.unit != test.unit));
        let at_exit = passed().find_map(|test| if let Fault::ExitsWith(code) = test.fault { Some(code) } else { None });
        output.exit_code =
            at_exit.unwrap_or(i32::from(failed().next().is_some() || output.error || self.later_step_fails));
        output
    }

    /// Whether the command could never exit 0, but for failures that are quarantined or have a known flake's signature.
    /// Such a failure in this build, among `flaked`, hides the rest of its test, and a quarantined one its dependants too.
    /// Quarantined failures that had to be `left_out` pollute nothing.
    pub fn is_doomed(&self, flaked: &[usize], left_out: &[usize]) -> bool {
        let quarantined_flake = |at: usize| self.tests[at].quarantined[0] && flaked.contains(&at);
        let all: Vec<usize> = (0..self.tests.len()).filter(|at| !left_out.contains(at)).collect();
        let is_real = |&(at, how): &(usize, Outcome)| match (&self.tests[at], how) {
            (test, FLAKE) => !test.is_known_flake && !test.quarantined[0],
            (test, BUG) if test.fault != Fault::Bug && test.is_known_flake && flaked.contains(&at) => false,
            (test, BUG) => !test.quarantined[1],
            _ => how.is_failure(),
        };
        let fails = |swapped| {
            let best = self.run(&all, true, swapped, quarantined_flake);
            best.error || best.exit_code > 1 || best.results.iter().any(is_real)
        };
        self.later_step_fails || (fails(false) && fails(true))
    }

    pub fn is_merely_flaky(&self) -> bool {
        !self.later_step_fails && !self.replays && self.tests.iter().all(|test| test.fault == Fault::None)
    }
}
