//! Whether a run's failed tests are all that went wrong in it.
//!
//! Every command asks here how far a run can be trusted. A run is explained only when each condition in [`judge`] has
//! been seen to hold, so a danger that nobody thought of leaves it unexplained.

use std::fmt;
use std::time::Duration;

use flakehost_plugin::drive::FailureExit;
use flakehost_plugin::{Ending, Outcome, Parsed, Test};

use crate::{Counts, Section};

/// What stands around the test runner in the user's command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommandShape {
    /// The runner is the last step, and everything that starts it is known to start it once and to report its result.
    RunnerLast,
    /// There are further steps, as in `make test && make lint`.
    LaterSteps,
    /// A program that flakehost cannot see into starts the runner, and may have steps of its own.
    #[default]
    Wrapped,
    /// No plugin can drive the command: it just prints results or writes a report.
    UnknownRunner,
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExitStatus {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    Interrupted,
}

impl ExitStatus {
    fn is_success(self) -> bool {
        self == Self::Code(0)
    }

    /// Whether the process was ended from outside or by a fault. A shell reports that of its child as 128 plus the
    /// signal, and Windows as a negative code.
    fn is_abnormal(self, failure_exit: &FailureExit, sections: &[Section]) -> bool {
        match self {
            Self::Code(code @ (..0 | 129..=192)) => !means_failed_tests(code, failure_exit, sections),
            Self::Code(_) => false,
            _ => true,
        }
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", humantime::format_duration(*limit)),
            Self::Interrupted => f.write_str("was interrupted"),
        }
    }
}

/// All that is known of a finished run.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct RunFacts<'a> {
    /// How the whole command ended.
    pub status: ExitStatus,
    /// How the runner itself ended. It differs when a launcher has an exit code of its own.
    pub runner_status: ExitStatus,
    /// Everything that was read, from the console and from reports.
    pub sections: &'a [Section],
    /// What kept the results from being read whole, such as a stale report.
    pub unread: Option<&'a str>,
    pub failure_exit: &'a FailureExit,
    pub shape: CommandShape,
    /// Whether the user vouches that the command fails only when a test does.
    pub only_tests: bool,
}

impl<'a> RunFacts<'a> {
    /// A run of which nothing else is known.
    pub fn new(status: ExitStatus, sections: &'a [Section]) -> Self {
        let (failure_exit, shape) = (&FailureExit::Unknown, CommandShape::default());
        Self { status, runner_status: status, sections, unread: None, failure_exit, shape, only_tests: false }
    }

    /// Whether it ended in order without running any test.
    pub fn is_empty(&self) -> bool {
        let Self { status, sections, .. } = *self;
        let in_order = status.is_success() || (is_complete(sections) && matches!(status, ExitStatus::Code(_)));
        in_order && !has_results(sections) && first_error(sections).is_none() && self.unread.is_none()
    }

    /// Why the run failed, hung or stopped with no test to blame.
    pub fn crash(&self) -> Option<String> {
        let Self { status, sections, .. } = *self;
        if !matches!(status, ExitStatus::Code(_)) {
            return Some(format!("it {status}"));
        }
        let killed = [self.runner_status, status].into_iter().find(|end| end.is_abnormal(self.failure_exit, sections));
        match self.unread.map(str::to_owned).or_else(|| crash_in_output(sections)) {
            _ if self.is_empty() => Some("it ran no tests".into()),
            Some(_) if sections.is_empty() && self.unread.is_none() => {
                Some(format!("it {status} before any test result"))
            }
            Some(reason) => Some(format!("{reason} (it {status})")),
            None if !status.is_success() && failed(sections).next().is_none() => {
                Some(format!("it {status}, and no test failed"))
            }
            None if status.is_success() && ending(sections) == Ending::CutOff => {
                Some(format!("it {status} in the middle of a test"))
            }
            // A test that was running when the process died is to blame for that.
            None if failed(sections).any(ended_the_run) => None,
            None => killed.map(|status| format!("it {status}, which means that a process was killed or crashed")),
        }
    }
}

/// How far a run can be trusted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Judgement {
    /// It ran to its end, exited 0, and left no test failed.
    Green,
    /// Its failed tests are all that is wrong with it.
    Explained,
    /// Something else may be wrong too. Only another run of the whole command can tell.
    Unexplained(Doubt),
    /// Something else is wrong, which no retry or quarantine answers for. The words follow "the run".
    Crashed(String),
}

/// Why a run's failed tests may not be all that is wrong with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    StoppedEarly,
    /// It exited 0 although tests failed, as in `runner | tee log`.
    ExitCodeLost,
    LaterSteps,
    Wrapped,
    UnknownRunner,
    /// The plugin does not say which exit codes mean that only tests failed.
    ExitCodesUnknown,
    /// The runner exited with this code, which is not one of those.
    OtherExitCode(i32),
    /// A test failed and passed within the run. The runner may have forgiven that as a retry, or counted it as a repeat.
    MixedAttempts,
    /// It was a rerun, and had fewer tests than the run that it was to repeat.
    FewerTests,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::StoppedEarly => "the run stopped early, so some tests never ran",
            Self::ExitCodeLost => "it exits 0 even when tests fail",
            Self::LaterSteps => "it has further steps after its tests",
            Self::Wrapped => "flakehost cannot see what it does besides its tests",
            Self::UnknownRunner => "its tests cannot be selected",
            Self::ExitCodesUnknown => "its plugin does not say which exit code means that only tests failed",
            Self::OtherExitCode(code) => return write!(f, "exit code {code} can mean more than a failed test"),
            Self::FewerTests => "a rerun had fewer tests than the first run",
            Self::MixedAttempts => "its exit code does not show whether the runner forgave a test that it ran twice",
        })
    }
}

pub fn judge(facts: &RunFacts) -> Judgement {
    match fault(facts) {
        Some(fault) => Judgement::Crashed(fault),
        None if failed(facts.sections).next().is_none() => Judgement::Green,
        None => doubt(facts).map_or(Judgement::Explained, Judgement::Unexplained),
    }
}

fn fault(facts @ &RunFacts { status, sections, .. }: &RunFacts) -> Option<String> {
    let only_flaked = failed(sections).next().is_none() && is_complete(sections) && !status.is_success();
    let flake = tests(sections).find(|test| only_flaked && test.ever_failed());
    match (OutputFault::find(parsed(sections), unnamed_failures(sections)), flake, facts.crash()) {
        (Some(OutputFault::Error(error)), ..) => Some(format!("failed outside its tests: {error}")),
        (_, Some(test), _) => Some(format!(
            "{status}, although {} passed when the runner tried it again. The runner's verdict stands.",
            test.id
        )),
        _ if facts.is_empty() => Some("had no tests. Check the command and its filters.".into()),
        (.., Some(crash)) => Some(format!("crashed: {crash}.")),
        (Some(OutputFault::UnnamedFailures(count)), ..) => {
            Some(format!("counts more failed tests than it names, by {count}."))
        }
        _ if ending(sections) == Ending::CutOff => Some(format!("crashed: it {status} in the middle of a test.")),
        _ => None,
    }
}

fn doubt(facts @ &RunFacts { sections, shape, only_tests, .. }: &RunFacts) -> Option<Doubt> {
    let ExitStatus::Code(code) = facts.runner_status else { return Some(Doubt::ExitCodesUnknown) };
    let knows_the_codes = shape == CommandShape::RunnerLast && *facts.failure_exit != FailureExit::Unknown;
    // A runner may have been told to go on to its later work, and so to exit 0, when tests fail.
    let is_expected = knows_the_codes && means_failed_tests(code, facts.failure_exit, sections);
    match shape {
        _ if !is_complete(sections) => Some(Doubt::StoppedEarly),
        _ if facts.status.is_success() && !is_expected => Some(Doubt::ExitCodeLost),
        CommandShape::LaterSteps if !only_tests => Some(Doubt::LaterSteps),
        CommandShape::Wrapped if !only_tests => Some(Doubt::Wrapped),
        CommandShape::UnknownRunner if !only_tests => Some(Doubt::UnknownRunner),
        _ if knows_the_codes && !is_expected => Some(Doubt::OtherExitCode(code)),
        _ if tests(sections).any(|test| test.ever_failed() && !test.ended_failed()) => Some(Doubt::MixedAttempts),
        _ if !knows_the_codes && !only_tests => Some(Doubt::ExitCodesUnknown),
        _ => None,
    }
}

fn means_failed_tests(code: i32, failure_exit: &FailureExit, sections: &[Section]) -> bool {
    match failure_exit {
        FailureExit::Codes(codes) => codes.contains(&code),
        FailureExit::Count => usize::try_from(code) == Ok(failed(sections).count().min(255)),
        _ => false,
    }
}

/// What the output alone shows to be wrong with a run, beside any failed tests. A CI log has no exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFault<'a> {
    /// An error that no test answers for.
    Error(&'a str),
    /// The summaries count this many more failures than were named.
    UnnamedFailures(u64),
    /// The output ends before its summary, and no test is to blame.
    CutOff,
}

impl<'a> OutputFault<'a> {
    /// The gravest one.
    pub fn find(parsed: impl Iterator<Item = &'a Parsed> + Clone, unnamed_failures: u64) -> Option<Self> {
        let is_blamed = || parsed.clone().flat_map(|parsed| &parsed.tests).any(ended_the_run);
        let is_cut_off = || parsed.clone().any(|parsed| parsed.ending == Ending::CutOff) && !is_blamed();
        (parsed.clone().find_map(|parsed| parsed.errors.first()).map(|error| Self::Error(error)))
            .or((unnamed_failures > 0).then_some(Self::UnnamedFailures(unnamed_failures)))
            .or_else(|| is_cut_off().then_some(Self::CutOff))
    }
}

/// Why the output alone shows a run that failed or stopped with no test to blame.
pub fn crash_in_output(sections: &[Section]) -> Option<String> {
    let blameless = failed(sections).next().is_none();
    match (first_error(sections), ending(sections)) {
        (Some(error), ending) if blameless || ending != Ending::Finished => Some(error.to_owned()),
        (_, Ending::CutOff) if !failed(sections).any(ended_the_run) => Some("it has no final summary".into()),
        (_, Ending::StoppedEarly) if blameless => Some("it stopped early, with no failed test".into()),
        _ if blameless && unnamed_failures(sections) > 0 => {
            Some("its summary counts failures that it does not name".into())
        }
        _ => None,
    }
}

/// Whether any test was named or counted.
pub fn has_results(sections: &[Section]) -> bool {
    parsed(sections).any(|parsed| !parsed.tests.is_empty() || parsed.totals.is_some_and(|totals| totals.all() > 0))
}

/// The worst ending of any harness.
pub fn ending(sections: &[Section]) -> Ending {
    parsed(sections).map(|parsed| parsed.ending).max().unwrap_or(Ending::CutOff)
}

/// How many failures the harnesses' summaries count beyond those that were named.
pub fn unnamed_failures(sections: &[Section]) -> u64 {
    sections.iter().fold(0, |sum, section| sum.saturating_add(Counts::of(section).unnamed_failures()))
}

fn parsed(sections: &[Section]) -> impl Iterator<Item = &Parsed> + Clone {
    sections.iter().map(|section| &section.parsed)
}

fn tests(sections: &[Section]) -> impl Iterator<Item = &Test> {
    parsed(sections).flat_map(|parsed| &parsed.tests)
}

fn failed(sections: &[Section]) -> impl Iterator<Item = &Test> {
    tests(sections).filter(|test| test.ended_failed())
}

fn first_error(sections: &[Section]) -> Option<&str> {
    parsed(sections).find_map(|parsed| parsed.errors.first()).map(String::as_str)
}

fn is_complete(sections: &[Section]) -> bool {
    ending(sections) == Ending::Finished
}

fn ended_the_run(test: &Test) -> bool {
    test.outcome() >= Outcome::TimedOut
}
