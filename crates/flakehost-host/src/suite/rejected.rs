//! Notices that a runner rejected what flakehost added to its command, and goes on without that.
//!
//! A rejection is a start that failed, ran no test, and complained of an argument of ours. From then on, no plan has
//! that argument. Anything less certain stays a crash.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use flakehost_plugin::drive::{Invocation, Request, Unsupported};

use super::{Execution, Plan, Suite};
use crate::process::Status;

/// How much of the output is searched. A runner may print its whole usage after the complaint.
const LAST_LINES: usize = 400;

/// The name under which a plugin's helper files are remembered, as a flag is under its own.
const HELPERS: &str = "the helper files";

flakehost_plugin::patterns! {
    /// `unknown option`, `flag provided but not defined`, `The "--filter" option does not exist`
    COMPLAINT = r"(?ix)
        \b(?:unknown|unrecogni[sz]ed|invalid|unexpected|unsupported|illegal|bad|ambiguous|no\ such)
            \W+(?:command.line\W+|cli\W+)?(?:option|argument|flag|switch|parameter)
      | \b(?:option|argument|flag|switch)s?\b.{0,60}?
            \b(?:not\ (?:defined|exist|recogni[sz]ed|supported|implemented|allowed|expected)|wasn't\ expected|only\ accepted|ambiguous)";
    /// `--coverage.enabled`, `fileOrder`
    WORD = r"[\w-]+(?:\.[\w-]+)*";
    /// `Cannot find module`, `No module named`
    NOT_FOUND = r"(?i)cannot (?:find|load)|could not (?:find|load|open)|failed to load|no such file|no module named";
}

/// What a plugin added to the user's command.
#[derive(Default)]
pub(super) struct Added {
    /// Flags, without their values.
    flags: BTreeSet<String>,
    /// The other words. They may hold a test's name, and so any text.
    values: Vec<String>,
    /// What names a helper file: the folder, or a module.
    helpers: Vec<String>,
    /// Whether the user's own command does all that was wanted of the run.
    pub is_optional: bool,
}

impl Added {
    pub fn of(request: &Request, invocation: &Invocation) -> Self {
        let mut added = Self::default();
        let variables = invocation.env.iter().flat_map(|edit| edit.value.split(' ').map(|word| word.trim_matches('"')));
        let words = invocation.argv.iter().map(String::as_str).chain(variables);
        for word in words.filter(|word| !request.command.argv.iter().any(|own| own == word)) {
            let (name, value) =
                if word.starts_with('-') { word.split_once('=').unwrap_or((word, "")) } else { ("", word) };
            added.flags.extend(name.contains(char::is_alphabetic).then(|| name.to_owned()));
            added.values.extend(value.contains(' ').then(|| value.to_owned()));
        }
        if !invocation.files.is_empty() {
            let modules = invocation.files.keys().filter_map(|name| name.split('.').next());
            added.helpers.extend(modules.filter(|name| name.starts_with("flakehost")).map(String::from));
            added.helpers.push(request.scratch.clone());
        }
        added
    }

    fn holds(&self, name: &str) -> bool {
        self.flags.contains(name) || name == HELPERS && !self.helpers.is_empty()
    }

    /// The first of these additions that the output complains of.
    fn complained_of(&self, output: &str) -> Option<&str> {
        let output = self.values.iter().fold(output.to_owned(), |text, value| text.replace(value, ""));
        let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines.iter().enumerate().find_map(|(at, line)| {
            if NOT_FOUND.is_match(line) && self.helpers.iter().any(|helper| line.contains(helper)) {
                return Some(HELPERS);
            }
            // The line after a heading may be the one to name it.
            let next = lines.get(at + 1).filter(|next| line.ends_with(':') || next.starts_with("Switch: "));
            let is_named = |flag: &&String| [line].into_iter().chain(next).any(|line| names(line, flag));
            COMPLAINT.is_match(line).then(|| self.flags.iter().find(is_named))?.map(String::as_str)
        })
    }
}

/// Whether a line names a flag: with its dashes, or without them in quotes or after a colon. A parser may respell
/// `--no-file-order` as `fileOrder`.
fn names(line: &str, flag: &str) -> bool {
    let plain =
        |flag: &str| flag.trim_start_matches('-').trim_start_matches("no-").replace(['-', '_'], "").to_lowercase();
    WORD.find_iter(line).any(|word| {
        let before = &line[..word.start()];
        let is_marked = word.as_str().starts_with('-') || before.ends_with(['"', '\'', '`']) || before.ends_with(": ");
        word.as_str() == flag || is_marked && word.len() > 2 && plain(word.as_str()) == plain(flag)
    })
}

/// What the suite's runner has rejected.
#[derive(Default)]
pub(super) struct Rejections(Mutex<Vec<Rejection>>);

struct Rejection {
    harness: String,
    name: String,
    /// Whether a run with no wants had it. Then the suite is not steered at all.
    is_basic: bool,
}

impl Rejection {
    fn reason(&self) -> String {
        let name = if self.name == HELPERS { HELPERS.into() } else { format!("the option `{}`", self.name) };
        format!("{} rejects {name} that flakehost adds", self.harness)
    }
}

impl Rejections {
    fn all(&self) -> MutexGuard<'_, Vec<Rejection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why these additions cannot be made, if they cannot.
    pub fn refusal(&self, harness: &str, added: &Added) -> Option<Unsupported> {
        let all = self.all();
        let found = all.iter().find(|known| known.harness == harness && (known.is_basic || added.holds(&known.name)));
        found.map(|known| Unsupported::new(known.reason()))
    }

    /// Whether the user's own command runs in place of a steered one. What a plugin says of its runner's exit codes
    /// may rest on its steering, so no failure is then taken to be all that is wrong.
    pub fn has_fallen_back(&self) -> bool {
        self.all().iter().any(|known| known.is_basic)
    }
}

impl Suite<'_> {
    /// Passes on any execution but a rejected one. That gives way to a run of the user's own command, where this does
    /// what was wanted, and is otherwise marked as [rejected](Execution::rejected).
    pub(super) fn unless_rejected(
        &self,
        plan: &Plan,
        mut execution: Execution,
        watch: &mut dyn FnMut(u32),
    ) -> Result<Execution> {
        let (added, Some(driver)) = (&plan.steering.added, plan.steering.driver) else { return Ok(execution) };
        let has_failed = matches!(execution.status, Status::Exited(1..=128 | 193..=255)) && execution.fault.is_none();
        let name =
            (has_failed && !execution.reading.has_results()).then(|| added.complained_of(&execution.tail(LAST_LINES)));
        let Some(name) = name.flatten() else { return Ok(execution) };
        let rejection = Rejection { harness: driver.info.name.clone(), name: name.into(), is_basic: added.is_optional };
        let reason = rejection.reason();
        self.rejections.all().push(rejection);
        if !added.is_optional {
            (execution.crash, execution.rejected) = (Some(reason.clone()), Some(Unsupported::new(reason)));
            return Ok(execution);
        }
        // The caller's wrapper, variables, limit and echo stay.
        let (mut own, steered) = (self.plain_plan()?, &plan.launch);
        let wrapper = &steered.argv[..steered.argv.len().saturating_sub(plan.steering.command.argv().len())];
        own.launch.argv.splice(..0, wrapper.iter().cloned());
        own.launch.env.extend(steered.env.iter().filter(|variable| !plan.steering.env.contains(variable)).cloned());
        (own.launch.timeout, own.launch.echo) = (steered.timeout, steered.echo);
        let mut execution = self.execute_watched(&own, watch)?;
        execution.warnings.insert(0, format!("{reason}, so the command ran as you gave it"));
        Ok(execution)
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::drive::Command;

    use super::*;

    fn complained_of(output: &str) -> Option<String> {
        let mut request = Request::new(Command::new(["runner", "--own"]), Vec::new());
        request.scratch = "/scratch".into();
        let words = ["runner", "--own", "--shuffle=3", "-t", "reports an unknown option --shuffle"];
        let mut invocation = Invocation::new(words);
        invocation.files.insert("flakehost_helper.py".into(), String::new());
        Added::of(&request, &invocation).complained_of(output).map(String::from)
    }

    #[test]
    fn each_way_to_complain_of_a_flag_is_understood() {
        for output in [
            "error: unknown option '--shuffle=3'",
            "runner: error: unrecognized arguments: --shuffle=3",
            "flag provided but not defined: --shuffle",
            "Unknown argument: shuffle",
            "Following options were not recognized:\n\n  [\"shuffle\", \"seed\"]",
            "The \"--shuffle\" option does not exist.",
            "Option --shuffle is not implemented in this mode",
            "error: The \"shuffle\" flag is only accepted on the nightly compiler",
            "error MSB1001: Unknown switch.\nSwitch: --shuffle",
        ] {
            assert_eq!(complained_of(output).as_deref(), Some("--shuffle"), "{output}");
        }
        assert!(names("CACError: Unknown option `--fileOrder`", "--no-file-order"));
        for output in ["Error: Cannot find module '/scratch/a.cjs'", "No module named 'flakehost_helper'"] {
            assert_eq!(complained_of(output).as_deref(), Some(HELPERS), "{output}");
        }
    }

    #[test]
    fn no_other_failure_is_a_rejection() {
        for output in [
            "error: unknown option '--own'",
            "error: unknown option '--shuffle-files'",
            "> runner --shuffle=3 -t 'reports an unknown option --shuffle'\nSegmentation fault",
            "OSError: invalid argument\n> runner --shuffle=3",
            "ValueError: invalid argument to shuffle",
            "Cannot find module 'left-pad'\n    at /scratch/a.cjs:3:1",
        ] {
            assert_eq!(complained_of(output), None, "{output}");
        }
    }
}
