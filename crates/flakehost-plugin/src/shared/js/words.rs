//! A runner's command line, taken apart for editing and put together again.

use super::quote;
use crate::drive::{self, EnvMode, Invocation, Request, Unsupported};

/// The words of a command that starts a runner.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Words {
    /// The launchers and the runner itself: `npx`, `runner`.
    pub head: Vec<String>,
    /// The runner's arguments, up to any `--`.
    pub args: Vec<String>,
    /// The `--` and what follows it.
    pub tail: Vec<String>,
}

impl Words {
    /// Splits the command after the first of `programs`. An empty command becomes `usual`.
    ///
    /// # Errors
    /// When the command names none of them.
    pub fn of(request: &Request, programs: &[&str], usual: &[&str]) -> Result<Self, Unsupported> {
        let usual = drive::Command::new(usual.iter().copied());
        let command = if request.command.argv.is_empty() { &usual } else { &request.command };
        let unknown = || Unsupported::new(format!("the command does not start {}", programs.join(" or ")));
        let mut end = command.find(programs).ok_or_else(unknown)? + 1;
        // In `npm exec runner -- --flag` the dashes are npm's own.
        if command.find(&["npm"]).is_some_and(|at| at < end) && command.argv.get(end).is_some_and(|word| word == "--") {
            end += 1;
        }
        let (head, rest) = command.argv.split_at(end);
        let (args, tail) = rest.split_at(rest.iter().position(|word| word == "--").unwrap_or(rest.len()));
        Ok(Self { head: head.to_vec(), args: args.to_vec(), tail: tail.to_vec() })
    }

    /// Moves the first argument to the head if it is one of these subcommands, and says whether it was.
    pub fn subcommand(&mut self, names: &[&str]) -> bool {
        let found = self.args.first().is_some_and(|word| names.contains(&word.as_str()));
        if found {
            self.head.push(self.args.remove(0));
        }
        found
    }

    /// Whether one of these flags is given, alone or as `flag=value`.
    pub fn has(&self, flags: &[&str]) -> bool {
        self.args.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }

    /// Appends arguments.
    pub fn add<S: Into<String>>(&mut self, words: impl IntoIterator<Item = S>) {
        self.args.extend(words.into_iter().map(Into::into));
    }

    /// Removes these switches, each with the `true`, `false` or number that may follow it.
    pub fn remove_switches(&mut self, flags: &[&str]) {
        let mut after_switch = false;
        self.args.retain(|word| {
            let is_value = after_switch && is_switch_value(word);
            after_switch = flags.contains(&word.as_str());
            !is_value && !flags.contains(&word.split('=').next().unwrap_or(word))
        });
    }

    /// Removes these options, and returns their values.
    pub fn remove_options(&mut self, options: &[&str]) -> Vec<String> {
        drive::remove_options(&mut self.args, options)
    }

    /// Removes and returns the arguments that belong to no flag. `values` says how many words a flag can take.
    pub fn remove_positionals(&mut self, values: impl Fn(&str) -> usize) -> Vec<String> {
        let (mut owed, mut after_flag) = (0, false);
        let positional = |word: &mut String| {
            let follows_flag = std::mem::replace(&mut after_flag, word.starts_with('-'));
            if after_flag {
                owed = word.split_once('=').map_or_else(|| values(word), |(flag, _)| values(flag).saturating_sub(1));
                return false;
            }
            let taken = owed > 0 || (follows_flag && is_switch_value(word));
            owed = owed.saturating_sub(1);
            !taken
        };
        self.args.extract_if(.., positional).collect()
    }

    /// The whole command again.
    pub fn join(self) -> Vec<String> {
        [self.head, self.args, self.tail].concat()
    }

    /// For a sealed command: has Node add these arguments when it starts `program`, unless that is given one of the
    /// flags in `unless`. `{pid}` in an argument becomes the process's id. A JSON object that the process writes to
    /// `{pid}.json` in the scratch folder gains the field `cwd`, since a recipe may change folder.
    pub fn preload(self, request: &Request, program: &str, unless: &[&str], invocation: &mut Invocation) {
        let settings = serde_json::json!({ "program": program, "args": self.args, "unless": unless });
        invocation.files.insert("preload.json".into(), settings.to_string());
        invocation.files.insert("preload.cjs".into(), include_str!("preload.cjs").into());
        let option = format!("--require {}", quote(&request.scratch_path("preload.cjs")));
        invocation.env("NODE_OPTIONS", EnvMode::AppendWords, option).argv.clone_from(&request.command.argv);
    }
}

/// Whether a flag is in a list set apart by spaces, in either spelling: `--maxWorkers` or `--max-workers`.
pub fn is_among(flag: &str, flags: &str) -> bool {
    let plain = |flag: &str| flag.replace('-', "").to_lowercase();
    flags.split_whitespace().any(|known| known == flag || (flag.starts_with("--") && plain(known) == plain(flag)))
}

fn is_switch_value(word: &str) -> bool {
    matches!(word, "true" | "false") || word.parse::<u32>().is_ok()
}
