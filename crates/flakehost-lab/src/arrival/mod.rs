//! Checks that a condition reached the test. Launchers, scripts, containers and daemons can all drop it on the way.
//!
//! The evidence is the runner's own process and its descendants, or every process of the run when no runner is
//! recognised among them.

mod sampler;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flakehost_host::suite::{Plan, Suite};
use flakehost_plugin::Confidence;
use flakehost_plugin::drive::{Command, program_name};

pub(crate) use sampler::Sampler;
#[cfg(unix)]
pub(crate) use sampler::children;

use self::sampler::Program;
use crate::machine::Wrapping;
use crate::{Condition, Load, preload};

/// A longer file is not searched for assignments.
const SCRIPT_BYTES: u64 = 1 << 20;

/// Whether the condition of one run reached the test.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Arrival {
    Arrived,
    /// The run ended before its processes could be seen. Another run may show them.
    Unobserved,
    /// It may not have, for this reason.
    Doubtful(String),
    /// It did not, for this reason.
    Missed(String),
    /// It did, but had nothing to act on, for this reason.
    Unused(String),
}

/// What the test's process must show for a condition to have arrived.
pub(crate) struct Expected {
    variables: Vec<(String, String)>,
    /// The arguments that carry a seed or a number of workers.
    arguments: Vec<String>,
    offline: bool,
    paused: bool,
    false_clock: bool,
    /// What the preloaded library logs, when the condition uses it.
    log: Option<preload::Log>,
    uses_daemon: bool,
    dir: PathBuf,
    /// The whole command, and how many of its first words are our own wrapper.
    argv: Vec<String>,
    wrapper_words: usize,
}

impl Expected {
    /// `unseeded` is the same plan without the condition's seeds and workers, if it has any. What carries them is what
    /// differs between the two plans, and whatever loads the plugin's helper files.
    pub fn new(
        condition: &Condition,
        wrapping: &Wrapping,
        plan: &Plan,
        unseeded: Option<&Plan>,
        log: Option<preload::Log>,
    ) -> Self {
        let (mut variables, mut arguments) = (wrapping.env.clone(), Vec::new());
        variables.extend(condition.clock.iter().map(|time| ("FAKETIME".into(), format!("@{time}"))));
        if let Some(other) = unseeded {
            // Each plan has a scratch folder of its own, so whatever names it differs too.
            variables.extend(plan.launch.env.iter().filter(|pair| !other.launch.env.contains(pair)).cloned());
            arguments.extend(words(&plan.launch.argv).difference(&words(&other.launch.argv)).map(|&word| word.into()));
        }
        Self {
            variables,
            arguments,
            offline: condition.network == Some(false),
            paused: matches!(condition.load, Some(Load::Pauses(..))),
            false_clock: condition.clock.is_some(),
            log,
            uses_daemon: plan.uses_daemon(),
            dir: plan.launch.dir.clone(),
            argv: plan.launch.argv.clone(),
            wrapper_words: wrapping.wrapper.len(),
        }
    }

    /// Notes a further wrapper of our own, before the whole command.
    pub fn wrap(&mut self, wrapper: &[&str]) {
        self.argv.splice(..0, wrapper.iter().map(|&word| word.into()));
        self.wrapper_words += wrapper.len();
    }

    pub fn check(&self, suite: &Suite, sampler: &Sampler, pauses: u32) -> Arrival {
        if self.uses_daemon {
            return Arrival::Doubtful("a daemon runs the tests, and the condition may not reach it".into());
        }
        if self.paused && pauses == 0 {
            return Arrival::Unobserved;
        }
        let is_direct = is_runner(suite, &self.argv[self.wrapper_words..], &self.dir);
        let is_runner = |program: &Program| is_runner(suite, &program.argv, &program.dir);
        let seen = match self.judge(&sampler.programs, sampler.leader, &is_runner) {
            // A runner that flakehost starts itself has what it was given, but may ignore a preloaded library.
            Arrival::Unobserved if is_direct && !self.false_clock => Arrival::Arrived,
            _ if !Sampler::is_supported() => {
                Arrival::Doubtful("this system does not show whether the condition reached the test".into())
            }
            arrival => arrival,
        };
        match self.log.as_ref().map(|log| log.arrival(&self.launchers(&sampler.programs, &is_runner))) {
            _ if matches!(seen, Arrival::Missed(_)) => seen,
            None | Some(Arrival::Arrived) => seen,
            Some(logged) => logged,
        }
    }

    /// The processes that were seen, and cannot have run the test.
    fn launchers(&self, programs: &[Program], is_runner: &dyn Fn(&Program) -> bool) -> BTreeSet<u32> {
        let (runners, suspects) = self.suspects(programs, is_runner);
        let is_suspect = |pid: &u32| suspects.iter().any(|(_, suspect)| suspect.pid == *pid);
        let pids = programs.iter().map(|program| program.pid);
        pids.filter(|pid| runners.contains(&true) && !is_suspect(pid)).collect()
    }

    /// Whether each program is the runner, and those that may have run the test, with their indexes.
    fn suspects<'a>(
        &self,
        programs: &'a [Program],
        is_runner: &dyn Fn(&Program) -> bool,
    ) -> (Vec<bool>, Vec<(usize, &'a Program)>) {
        let runners: Vec<bool> =
            programs.iter().map(|program| !self.is_wrapper(program) && is_runner(program)).collect();
        let has_runner = runners.contains(&true);
        let is_under_runner =
            |at| std::iter::successors(Some(at), |&at: &usize| programs[at].parent).any(|at| runners[at]);
        let suspects = (programs.iter().enumerate())
            .filter(|&(at, program)| if has_runner { is_under_runner(at) } else { !self.is_wrapper(program) })
            .collect();
        (runners, suspects)
    }

    fn judge(&self, programs: &[Program], leader: Option<u32>, is_runner: &dyn Fn(&Program) -> bool) -> Arrival {
        let (runners, suspects) = self.suspects(programs, is_runner);
        let has_runner = runners.contains(&true);
        for &(at, program) in &suspects {
            // Any other process may be one that a test started, in an environment of the test's choosing.
            let runs_tests = if has_runner { runners[at] } else { Some(program.pid) == leader };
            let name = program.name();
            let Some(env) = &program.env else {
                return Arrival::Doubtful(format!("the environment of `{name}` cannot be read"));
            };
            let has = |(name, value): &&(String, String)| env.get(name).is_some_and(|found| includes(found, value));
            let lacking = match self.variables.iter().find(|variable| !has(variable)) {
                Some((variable, _)) => variable.as_str(),
                None if self.offline && program.network == std::fs::read_link("/proc/self/ns/net").ok() => {
                    "the network namespace"
                }
                None if self.false_clock && !env.get("LD_PRELOAD").is_some_and(|all| all.contains("faketime")) => {
                    "libfaketime"
                }
                None if self.false_clock && !program.takes_preloads && (runs_tests || !has_runner) => "libfaketime",
                None if self.log.is_some() && !program.takes_preloads => "flakehost's library",
                None => continue,
            };
            let reason = format!("{lacking} did not reach `{name}`");
            return if runs_tests { Arrival::Missed(reason) } else { Arrival::Doubtful(reason) };
        }
        if !has_runner && let Some(doubt) = suspects.iter().find_map(|(_, program)| self.doubt(program)) {
            return Arrival::Doubtful(doubt);
        }
        // `env` only changes the environment for the next program, which was missed.
        if suspects.iter().all(|(_, program)| program.name() == "env") {
            return Arrival::Unobserved;
        }
        let texts =
            || suspects.iter().flat_map(|(_, it)| it.argv.iter().chain(it.env.iter().flat_map(|env| env.values())));
        match self.arguments.iter().find(|word| !texts().any(|text| text.contains(*word))) {
            Some(word) => Arrival::Doubtful(format!("the argument `{word}` did not reach the runner")),
            None => Arrival::Arrived,
        }
    }

    /// Why a program that has the condition may still not pass it on to a test that cannot be seen.
    fn doubt(&self, program: &Program) -> Option<String> {
        let name = program.name();
        if program.connected_samples > 2 && 2 * program.connected_samples > program.samples {
            return Some(format!("`{name}` may hand the tests to another program, out of the condition's reach"));
        }
        // A script's own changes to its environment do not show from outside.
        let script = script(&program.argv, &program.dir).map(|at| program.dir.join(&program.argv[at]));
        let small = script.filter(|path| path.metadata().is_ok_and(|meta| meta.len() < SCRIPT_BYTES));
        let text = small.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let text = program.argv.join(" ") + "\n" + &String::from_utf8_lossy(&text);
        let (variable, _) = self.variables.iter().find(|(variable, _)| assigns(&text, variable))?;
        Some(format!("`{name}` sets {variable} itself"))
    }

    /// Whether this is one of our own wrappers, or a helper that a wrapper's script runs.
    fn is_wrapper(&self, program: &Program) -> bool {
        let (wrapper, command) = self.argv.split_at(self.wrapper_words);
        let is_helper = program.argv.len() > 1 && wrapper.iter().any(|script| script.contains(&program.argv.join(" ")));
        is_helper || (program.argv.len() > command.len() + 1 && self.argv.ends_with(&program.argv[1..]))
    }
}

impl Program {
    /// The name of its script, or else of its executable.
    fn name(&self) -> &str {
        self.argv.get(script(&self.argv, &self.dir).unwrap_or(0)).map_or("", |word| program_name(word))
    }
}

/// The position of the file or module that an interpreter runs, as in `sh test.sh` and `python -m unittest`.
fn script(argv: &[String], dir: &Path) -> Option<usize> {
    let at = (1..argv.len()).find(|&at| !argv[at].starts_with('-'))?;
    (argv[at - 1] == "-m" || dir.join(&argv[at]).is_file()).then_some(at)
}

/// Whether these words start the suite's harness itself, and not a launcher that has its name among the arguments.
fn is_runner(suite: &Suite, argv: &[String], dir: &Path) -> bool {
    let is_recognized = |argv: &[String]| {
        let confidence = suite.harness().map(|entry| entry.call(|plugin| plugin.recognize(&Command::new(argv))));
        matches!(confidence, Some(Ok(confidence)) if confidence > Confidence::No)
    };
    let mut without_program = argv.to_vec();
    without_program.iter_mut().take(script(argv, dir).unwrap_or(0) + 1).for_each(|word| *word = "_".into());
    is_recognized(argv) && !is_recognized(&without_program)
}

/// The words of a command, those inside a script among them.
fn words(argv: &[String]) -> BTreeSet<&str> {
    argv.iter().flat_map(|word| word.split([' ', '\'', '"', '\\'])).filter(|word| !word.is_empty()).collect()
}

/// Whether a variable still has our value. A launcher may add to a list of options or paths.
fn includes(found: &str, ours: &str) -> bool {
    ours.split([' ', ':']).all(|part| found.split([' ', ':']).any(|other| other == part))
}

/// Whether a script has `NAME=`, `unset NAME`, or an assignment such as `environ["NAME"] = `.
fn assigns(text: &str, variable: &str) -> bool {
    text.match_indices(variable).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + variable.len()..]);
        let is_part_of_a_name = |c: char| c.is_alphanumeric() || c == '_';
        let value = after.trim_start_matches(['"', '\'', ']', ' ']);
        let is_unset =
            before.rsplit(['\n', ';']).next().is_some_and(|command| command.trim_start().starts_with("unset "));
        !before.ends_with(|c| is_part_of_a_name(c) || c == '$')
            && !after.starts_with(is_part_of_a_name)
            && (is_unset || (value.starts_with('=') && !value.starts_with("==")))
    })
}

#[cfg(test)]
mod tests;
