//! What a command does after its harness, which a failed test may have kept from running or from being noticed.

use std::fs;

use anyhow::Result;
use flakehost_core::judge::CommandShape;
use flakehost_plugin::drive::{Request, program_name};
use flakehost_plugin::{Confidence, text};

use super::{Ask, Execution, Suite};
use crate::command::{CommandLine, Site, sites};
use crate::process::Status;
use crate::registry::Entry;
use crate::source;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
const SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    /// The harness is the command's last step, so its exit code is the command's.
    Nothing,
    /// There are further steps, as in `make test && make lint`.
    More,
    /// Some other program starts the harness, and may have steps of its own.
    Wrapped,
    /// Nothing shows that the command is anything but a harness itself.
    Unknown,
}

impl Suite<'_> {
    /// What stands around the runner. Ask after a run, since the output may be all that names the runner.
    pub fn shape(&self) -> Result<CommandShape> {
        Ok(match self.sequel()? {
            Sequel::Nothing => CommandShape::RunnerLast,
            Sequel::More => CommandShape::LaterSteps,
            Sequel::Wrapped => CommandShape::Wrapped,
            Sequel::Unknown => CommandShape::UnknownRunner,
        })
    }

    /// How the runner itself ended, where a launcher puts an exit code of its own in place of the runner's.
    pub fn runner_status(&self, execution: &Execution) -> Result<Status> {
        Ok(execution.status)
    }

    /// The same for commands that differ only in how they report.
    pub(super) fn command_key(&self) -> String {
        flakehost_core::digest([self.spec.command.as_str()])
    }

    /// What follows the harness. Ask after a run, since the output may be all that names the harness.
    pub fn sequel(&self) -> Result<Sequel> {
        let all = sites(&self.spec.command, &self.spec.dir);
        if self.recognized.len() > 1 || self.plan(&Ask::default())??.steering.goes_on {
            return Ok(Sequel::More);
        }
        if let Some((own, _)) = self.recognized.first() {
            return Ok(if is_last(own, &all) { Sequel::Nothing } else { Sequel::More });
        }
        let Some(entry) = self.harness() else { return Ok(Sequel::Unknown) };
        let steps: Vec<Site> =
            all.into_iter().flat_map(|site| script_of(&site).unwrap_or_else(|| vec![site])).collect();
        for step in &steps {
            if entry.call(|plugin| plugin.recognize(&step.command))? == Confidence::Sure {
                return Ok(if is_last(step, &steps) { Sequel::Nothing } else { Sequel::More });
            }
        }
        Ok(if has_a_program(entry)? { Sequel::Wrapped } else { Sequel::Unknown })
    }
}

fn is_last(site: &Site, all: &[Site]) -> bool {
    let first = all.iter().position(|other| other.command == site.command && other.dir == site.dir);
    first.is_some_and(|at| at + 1 == all.len()) && !site.has_post_hook()
}

/// The steps of the shell script that a command runs, as in `./ci.sh` or `bash -e ci.sh`.
fn script_of(site: &Site) -> Option<Vec<Site>> {
    let (program, arguments) = site.command.argv.split_first()?;
    let is_shell = |word: &str| SHELLS.contains(&program_name(word));
    let file = if is_shell(program) { arguments.iter().find(|word| !word.starts_with('-'))? } else { program };
    let path = site.dir.join(file);
    path.metadata().ok().filter(|meta| meta.is_file() && meta.len() < SCRIPT_BYTES)?;
    let script = source::decode(fs::read(path).ok()?);
    let interpreter = text::lines(&script).next().and_then(|(_, line)| line.strip_prefix("#!")).unwrap_or("");
    (is_shell(program) || interpreter.split_whitespace().any(is_shell))
        .then(|| sites(&CommandLine::script(&script), &site.dir))
}

/// Whether the harness has a usual command, as a report format or a test binary has not.
fn has_a_program(entry: &Entry) -> Result<bool> {
    Ok(entry.call(|plugin| plugin.drive(&Request::default()))?.is_ok_and(|usual| !usual.argv.is_empty()))
}
