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
    /// The one task to run, of a command that runs many. Answer with a [`Script`] that has
    /// [`launcher`](Script::launcher) words for just that task, or with [`Starts::Tasks`] when there are none.
    pub task: Option<TaskWanted>,
}

/// One task of a workspace or of a matrix of environments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TaskWanted {
    /// Its [name](Task::name). Empty when only its package is known.
    pub name: String,
    /// The folder of its package, for a task that has one.
    pub package: Option<Project>,
}

impl Question {
    /// A question about these words, in a folder with no files.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self { command: Command::new(argv), ..Self::default() }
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
    /// Words to append so that one failed task does not keep the others from running, such as `--continue`.
    pub keep_going: Vec<String>,
    /// The folders in which it looks for the programs that it starts, besides those on `PATH`. Each is in the command's
    /// folder or one above it. With none, `flakehost init` cannot tell whether those programs are installed.
    pub program_folders: Option<Vec<String>>,
    /// What `flakehost init` runs to learn whether the command can start. It counts even with [`Starts::Unknown`].
    pub check: Option<Check>,
}

/// A quick command that changes nothing, and exits with 0 when something is installed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Check {
    /// Its words.
    pub argv: Vec<String>,
    /// What is missing when it fails, as a clause: "the module `shop` is not installed".
    pub missing: String,
}

impl Check {
    /// A check with these fields.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>, missing: impl Into<String>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), missing: missing.into() }
    }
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
#[allow(clippy::large_enum_variant, reason = "a command has only a few")]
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
    /// Words that take the place of the whole command, with the separator and the script's arguments after them. The
    /// host may then change [`args`](Self::args), and not only add to them.
    pub launcher: Vec<String>,
    /// With `launcher`: the arguments that the script has when it is given none, as shell text.
    pub default_args: String,
    /// With `launcher`: whether the script can be given no arguments. One that cannot be seen has no text either.
    pub is_fixed: bool,
    /// The absolute path of the folder that the script runs in, when that is not the command's.
    pub dir: Option<String>,
    /// Whether the launcher keeps the variables of its own environment from the script.
    pub is_isolated: bool,
}

/// The output of a command that may have run several tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TaskLog<'a> {
    /// The command that runs the tasks. Empty when it is not known.
    pub command: Command,
    /// The project's packages, each with its path from the project's root and the texts of its
    /// [manifests](crate::Info#structfield.manifests). The root's path is empty. They take time to find, so the host
    /// first asks with none, and asks again if the answer has [`needs_packages`](Tasks::needs_packages).
    pub packages: Vec<Project>,
    /// The output. Where a launcher tags each line, a task's lines are together, and only the first has its tag.
    #[serde(skip)]
    pub text: &'a str,
}

impl<'a> TaskLog<'a> {
    /// This output, of an unknown command in a project with no packages.
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }
}

/// The tasks that a log shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tasks {
    /// In the order of the log. Each lasts until the next starts.
    pub list: Vec<Task>,
    /// Whether the log shows that the command ran every task to its end, and that only those with an
    /// [`exit`](Task::exit) failed. A gate then reruns just these, so a wrong `true` can turn a failing build green.
    pub is_complete: bool,
    /// Whether the log names packages, and [`TaskLog::packages`] was empty.
    pub needs_packages: bool,
}

/// One script of one package, or one environment of a matrix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// The byte of the log at which its output starts.
    pub start: usize,
    /// The script's or the environment's name.
    pub name: String,
    /// The path of its package, as in [`TaskLog::packages`]. Empty for the root.
    pub package: String,
    /// How it ended, if it failed.
    pub exit: Option<Exit>,
}

impl Task {
    /// A task that has not failed.
    pub fn new(start: usize, name: &str, package: &str) -> Self {
        Self { start, name: name.into(), package: package.into(), exit: None }
    }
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
