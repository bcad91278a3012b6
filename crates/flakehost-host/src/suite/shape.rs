//! What stands around the test runner in a command: later steps, launchers, and the exit status that they hide.

use anyhow::Result;
use flakehost_core::judge::CommandShape;
use flakehost_plugin::Confidence;
use flakehost_plugin::drive::{Command, Request};
use flakehost_plugin::launch::{Exit, Failed};

use super::{Execution, RunRequest, Suite};
use crate::command::{Kind, Outline, Step};
use crate::process::Status;
use crate::registry::{Entry, Fault};

/// A launcher says how its command ended within this many of the last lines.
const LAST_LINES: usize = 40;

impl Suite<'_> {
    /// What stands around the runner. Ask after a run, since the output may be all that names the runner.
    pub fn shape(&self) -> Result<CommandShape> {
        let mut runners = Vec::new();
        for (step, runner) in &self.steps {
            let is_wrapped = match runner {
                Some(entry) => {
                    step.around.is_opaque || !starts_directly(step, entry)? || self.is_a_script_around(step, entry)?
                }
                None => false,
            };
            if is_wrapped || step.kind == Kind::Tasks {
                return Ok(CommandShape::Wrapped);
            }
            runners.extend(*runner);
        }
        let is_other = |entry: &Entry| {
            self.recognized.is_empty() && self.harness().is_some_and(|seen| seen.info.name != entry.info.name)
        };
        // An earlier program of the project's own may run tests too, and its failure keeps the runner from starting.
        let has_unread = self.steps.iter().any(|(step, _)| step.kind == Kind::Unread)
            || self.steps.iter().take_while(|(_, runner)| runner.is_none()).any(|(step, _)| step.runs_a_project_file());
        Ok(match runners[..] {
            [entry] if has_unread || is_other(entry) => CommandShape::Wrapped,
            _ if self.has_later_steps()? => CommandShape::LaterSteps,
            [_, ..] => CommandShape::RunnerLast,
            [] if self.harness().map(has_a_program).transpose()? == Some(true) => CommandShape::Wrapped,
            [] => CommandShape::UnknownRunner,
        })
    }

    /// Whether the command is seen to do more after its first runner, whatever stands around that.
    pub fn has_later_steps(&self) -> Result<bool> {
        let first = self.steps.iter().position(|(_, runner)| runner.is_some());
        Ok(first.is_some_and(|at| at + 1 < self.steps.len()) || self.plan(&RunRequest::default())??.steering.goes_on)
    }

    /// Whether the step is a shell script that a plugin takes for its runner only by its arguments, or by a guess.
    fn is_a_script_around(&self, step: &Step, entry: &Entry) -> Result<bool, Fault> {
        let program = Command::new(step.own_words().first());
        Ok(entry.call(|plugin| plugin.recognize(&program))? != Confidence::Sure
            && Outline::of_script_file(step, self.reader.registry)?.is_some())
    }

    /// How the runner itself ended, where a launcher puts an exit code of its own in place of the runner's. When that
    /// cannot be told, it is how the command ended.
    pub fn runner_status(&self, execution: &Execution) -> Result<Status> {
        let mut runners = self.steps.iter().filter(|(_, runner)| runner.is_some());
        let (Some((step, _)), None) = (runners.next(), runners.next()) else { return Ok(execution.status) };
        let (mut status, tail) = (execution.status, execution.tail(LAST_LINES));
        for launchers in step.around.launchers.chunk_by(|a, b| a.0 == b.0) {
            let Status::Exited(code @ 1..) = status else { break };
            let failed = Failed::new(launchers.iter().map(|(_, command)| command.clone()).collect(), code, &tail);
            status = match self.reader.registry.named(&launchers[0].0)?.call(|plugin| plugin.inner_exit(&failed))? {
                // A launcher that failed never turns into a runner that passed.
                Some(Exit::Code(code)) if code != 0 => Status::Exited(code),
                Some(Exit::Signal(signal)) => Status::Signalled(signal),
                _ => status,
            };
        }
        Ok(status)
    }
}

/// Whether only known launchers stand before the runner's own words.
///
/// A plugin recognises its runner anywhere in a command. So a word before the runner shows in that the plugin is as
/// sure of the command without it.
fn starts_directly(step: &Step, entry: &Entry) -> Result<bool, Fault> {
    let argv = &step.site.command.argv;
    let confidence = |words: &[String]| entry.call(|plugin| plugin.recognize(&Command::new(words)));
    let whole = confidence(argv)?.max(Confidence::Maybe);
    let mut start = 0;
    for &at in &step.programs {
        if confidence(&argv[at..])? >= whole {
            start = at;
        }
    }
    if confidence(&argv[start..=start])? >= whole {
        return Ok(true);
    }
    for at in (start + 1..argv.len()).filter(|&at| !argv[at].starts_with('-')) {
        if confidence(&argv[at..])? >= whole {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the harness has a usual command, as a report format or a test binary has not.
fn has_a_program(entry: &Entry) -> Result<bool> {
    Ok(entry.call(|plugin| plugin.drive(&Request::default()))?.is_ok_and(|usual| !usual.argv.is_empty()))
}
