//! How a plugin describes a launcher: a program that starts other commands, as `npm test`, `make` and `uv run` do.
//!
//! The host reads the shell's syntax itself, and asks [`launch`](crate::Plugin::launch) about each simple command that
//! it finds. A program that no plugin knows may do anything, so a gate then passes only once the whole command has.
//!
//! ```
//! use flakehost_plugin::launch::{Launcher, Question, Starts};
//! use flakehost_plugin::{Hook, Info, Plugin};
//!
//! /// `with-db COMMAND…` starts a database, and then the command.
//! struct WithDb;
//!
//! impl Plugin for WithDb {
//!     fn info(&self) -> Info {
//!         Info::new("with-db", "1.0.0").hooks([Hook::Launch])
//!     }
//!
//!     fn launch(&self, question: &Question) -> Launcher {
//!         match question.program() {
//!             "with-db" => Launcher::transparent(Starts::Command(1)),
//!             _ => Launcher::default(),
//!         }
//!     }
//! }
//!
//! assert_eq!(WithDb.launch(&Question::new(["bin/with-db", "runner", "-q"])).starts, Starts::Command(1));
//! ```

use serde::{Deserialize, Serialize};

use crate::drive::{Command, EnvEdit, Project, program_name};

/// One simple command, which may be a launcher's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// Its words, from the program on. The launchers before it are left out.
    pub command: Command,
    /// The folder that it runs in.
    pub project: Project,
}

impl Question {
    /// A question about these words, in a folder with no files.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self { command: Command::new(argv), project: Project::default() }
    }

    /// The [name](program_name) of the command's first word.
    pub fn program(&self) -> &str {
        self.command.argv.first().map_or("", |word| program_name(word))
    }
}

/// What a command starts. The default says that the plugin does not know the command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Launcher {
    /// Where the commands that it starts are found.
    pub starts: Starts,
    /// Whether it starts just those commands, each once and with its arguments, and reports their result.
    pub transparent: bool,
    /// The indexes of its own words that cannot change what a test does, such as `npx` or `--silent`. Commands that
    /// differ only in these are the same command.
    pub neutral: Vec<usize>,
    /// Variables for the whole run that switch off its cache of results. They count even with [`Starts::Unknown`], for
    /// a project whose files show that some program may start the launcher.
    pub env: Vec<EnvEdit>,
}

impl Launcher {
    /// A launcher that may do more than start these commands.
    pub fn new(starts: Starts) -> Self {
        Self { starts, ..Self::default() }
    }

    /// A [transparent](Self#structfield.transparent) launcher.
    pub fn transparent(starts: Starts) -> Self {
        Self { starts, transparent: true, ..Self::default() }
    }
}

/// Where the commands that a launcher starts are found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Starts {
    /// The plugin does not know this command.
    #[default]
    Unknown,
    /// In its own words, from this index on: 2 for `uv run pytest`.
    Command(usize),
    /// In a shell script that takes further arguments, as for `npm test`.
    Script(Script),
    /// In these shell scripts, which run in turn and cannot be changed, as the lines of a Makefile do.
    Steps(Vec<String>),
    /// Out of sight: it runs any number of tasks, as `tox` does.
    Tasks,
}

/// A shell script to which a launcher appends arguments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Script {
    /// The script.
    pub text: String,
    /// The indexes of the command's words that are appended to it.
    pub args: Vec<usize>,
    /// The word that the command needs before any further argument, such as `--`.
    pub separator: Option<String>,
    /// A shell command that does what the launcher does before the script.
    pub before: Option<String>,
    /// The same for after the script has passed.
    pub after: Option<String>,
    /// The words that run another script, given as one more word, as the launcher would. With none, the host can only
    /// append arguments.
    pub exec: Vec<String>,
    /// A path that `exec` needs, in the command's folder or one above it.
    pub exec_needs: Option<String>,
}

/// A command that failed inside some of the plugin's launchers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Failed<'a> {
    /// The launchers around the test runner, outermost first.
    pub launchers: Vec<Command>,
    /// The exit code of the outermost.
    pub code: i32,
    /// The last lines of the output, without colour.
    #[serde(skip)]
    pub text: &'a str,
}

impl<'a> Failed<'a> {
    /// A failure with these fields.
    pub fn new(launchers: Vec<Command>, code: i32, text: &'a str) -> Self {
        Self { launchers, code, text }
    }
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// The signal with this number ended it.
    Signal(i32),
}
