//! How the host asks a plugin to steer its harness: these tests, in this order, with this seed.
//!
//! The host takes the user's command out of its wrappers (`sh -c`, `npm test`), hands it to
//! [`drive`](crate::Plugin::drive), and puts the answer back into them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::leak::Leaks;
use crate::parsed::SEED;
use crate::pause::Pauses;
use crate::{Confidence, TestId};

/// A text for [`Invocation::order_not_kept`].
pub const RANDOM_ORDER: &str = "its random order";
/// A text for [`Invocation::order_not_kept`].
pub const WORKER_SPLIT: &str = "its split among workers";

/// One simple command of the user's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Command {
    /// Its words, launchers included: `["uv", "run", "pytest", "-q"]`. Empty when no command is known and the plugin
    /// should use its harness's usual one.
    pub argv: Vec<String>,
    /// Whether the command is out of the host's reach, as a Makefile's recipe is. Then `argv` may be empty, only the
    /// environment can steer the harness, and an [`Invocation`] that changes `argv` is refused.
    pub sealed: bool,
    /// Whether a launcher keeps the host's variables from the command, so that only its words can steer it.
    pub isolated: bool,
}

impl Command {
    /// A command whose words may be changed.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The index of the first word that names one of these programs, whatever its folder, extension or `@version`.
    ///
    /// ```
    /// let command = flakehost_plugin::drive::Command::new(["npx", "node_modules/.bin/jest.cmd", "--ci"]);
    /// assert_eq!(command.find(&["jest"]), Some(1));
    /// ```
    pub fn find(&self, programs: &[&str]) -> Option<usize> {
        self.argv.iter().position(|word| !word.starts_with('-') && programs.contains(&program_name(word)))
    }

    /// Whether one of these flags is given, alone or as `flag=value`.
    pub fn has_flag(&self, flags: &[&str]) -> bool {
        self.argv.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }
}

/// The name of the program that a word starts: `/usr/bin/jest.cmd` and `jest@29` are both `jest`.
pub fn program_name(word: &str) -> &str {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let file = file.split('@').next().unwrap_or(file);
    [".exe", ".cmd", ".bat", ".js", ".mjs", ".phar"].iter().find_map(|end| file.strip_suffix(end)).unwrap_or(file)
}

/// Removes every use of these flags that take no separate value. Returns whether there was one.
pub fn remove_flags(args: &mut Vec<String>, flags: &[&str]) -> bool {
    let before = args.len();
    args.retain(|word| !flags.contains(&word.split('=').next().unwrap_or(word)));
    args.len() < before
}

/// Removes every use of these options, as `option value` or `option=value`, and returns their values.
pub fn remove_options(args: &mut Vec<String>, options: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    let mut words = std::mem::take(args).into_iter();
    while let Some(word) = words.next() {
        match word.split_once('=') {
            _ if options.contains(&word.as_str()) => values.extend(words.next()),
            Some((option, value)) if options.contains(&option) => values.push(value.to_owned()),
            _ => args.push(word),
        }
    }
    values
}

/// Something that the run must do. A plugin that cannot, or meets a want it does not know, answers [`Unsupported`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Want {
    /// Run these tests, in any order, and as few others as the harness allows.
    Only(Vec<TestId>),
    /// Run exactly these tests, in this order, one after another. Implies one worker.
    Sequence(Vec<TestId>),
    /// Run the tests in the reverse of their usual order.
    Reversed,
    /// Run the tests in the order that this seed gives.
    Shuffled(u32),
    /// Run each test this many times in one process. Every time is an attempt.
    Repeat(u32),
    /// Fix the seed of the language's hash tables.
    HashSeed(u32),
    /// Fix the seed of the language's global random number generator.
    RandomSeed(u32),
    /// Use this many of the harness's own workers or threads; 1 is serial.
    Workers(u32),
    /// Run nothing, and report each test as skipped, in the usual order.
    List,
    /// Run every test but these. Running none is then no failure.
    Except(Vec<TestId>),
    /// Run these units, each with all the tests that the user's command runs in it. They are files or groups, as the
    /// plugin's [`Isolation`] says. A plugin that declares neither is never asked.
    Units(Vec<String>),
    /// Run the tests as an earlier run did: in its order, with its seed and its split among workers. It never changes
    /// which tests run. A harness whose order is always the same just accepts it.
    SameOrder(RunOrder),
    /// Trace the tests' threads, or pause them at chosen lines. See [`pause`](crate::pause).
    Pauses(Pauses),
    /// Report the state that earlier tests leave for one test, and put some of it back. See [`leak`](crate::leak).
    Leaks(Leaks),
}

/// How an earlier run was ordered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunOrder {
    /// Its tests, as [`Parsed::tests`](crate::Parsed::tests) listed them.
    pub tests: Vec<TestId>,
    /// What the plugin's parser put in [`Parsed::ordering`](crate::Parsed::ordering).
    pub ordering: BTreeMap<String, String>,
}

impl RunOrder {
    /// An order with these fields.
    pub fn new(tests: Vec<TestId>, ordering: BTreeMap<String, String>) -> Self {
        Self { tests, ordering }
    }
}

/// The least part of a run that a harness keeps apart from the rest: its unit. A test can pollute only the tests of its
/// own unit, so a gate reruns that much before it excuses a new flake.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// Nothing is kept apart. This is always a safe answer.
    #[default]
    Command,
    /// Each test has a process of its own.
    Test,
    /// Each [`Test::file`](crate::Test::file).
    File,
    /// Each [`Test::group`](crate::Test::group). The text is the harness's word for one, such as `package`.
    Group(String),
}

/// The exit codes by which a harness says that tests failed, and that nothing else went wrong.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureExit {
    /// None is known to, so a gate passes only once the whole command has exited 0.
    #[default]
    Unknown,
    /// One of these. Where the harness uses the same code for other trouble, the parser must report that trouble in
    /// [`Parsed::errors`](crate::Parsed::errors).
    Codes(Vec<i32>),
    /// The number of failed tests, or 255 when there are more.
    Count,
}

impl Want {
    /// What it asks for, in words that follow "cannot".
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Only(_) => "select tests",
            Self::Sequence(_) => "run tests in a given order",
            Self::Reversed => "reverse the order of tests",
            Self::Shuffled(_) => "shuffle tests",
            Self::Repeat(_) => "repeat a test in one process",
            Self::HashSeed(_) => "set a hash seed",
            Self::RandomSeed(_) => "set a random seed",
            Self::Workers(_) => "set the number of workers",
            Self::List => "list tests",
            Self::Except(_) => "leave tests out",
            Self::Units(_) => "select whole units",
            Self::SameOrder(_) => "repeat the order of an earlier run",
            Self::Pauses(_) => "pause a test at a line",
            Self::Leaks(_) => "watch the state that tests leave",
        }
    }
}

/// What the host would like a run to be.
///
/// Unless it is [`for_people`](Self::for_people), the run should also name its passes and bypass any cache of test
/// results, where that needs no change to the suite and leaves the user's own output and reports as they are.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Request {
    /// The user's command. Keep their flags.
    pub command: Command,
    /// What the run must do; nothing, for a plain run.
    pub wants: Vec<Want>,
    /// Switch off fail-fast, if possible.
    pub keep_going: bool,
    /// Switch off the harness's own retries, if possible.
    pub no_retries: bool,
    /// Switch off checks that only a whole suite can meet, such as a coverage threshold, if possible.
    pub no_thresholds: bool,
    /// The run decides a build, in which a failed test may be excused. Let no failure switch off a check, and with
    /// [`Want::Only`] run too whatever the failure of those tests may have cut short.
    pub gating: bool,
    /// The command is for a person to paste, and only its exit code matters: keep it short, ask for no reports, and
    /// use helper files only where a want needs them.
    pub for_people: bool,
    /// The absolute path of an empty folder for this run's helper files and reports.
    pub scratch: String,
    /// The folder that the command runs in.
    pub project: Project,
}

impl Request {
    /// A request to run `command` with these wants.
    pub fn new(command: Command, wants: Vec<Want>) -> Self {
        Self { command, wants, ..Self::default() }
    }

    /// The order that [`Want::SameOrder`] asks for.
    pub fn earlier_order(&self) -> Option<&RunOrder> {
        self.wants.iter().find_map(|want| if let Want::SameOrder(order) = want { Some(order) } else { None })
    }

    /// The wants that make this run differ from the user's own: all but [`Want::SameOrder`].
    pub fn changes(&self) -> impl Iterator<Item = &Want> {
        self.wants.iter().filter(|want| !matches!(want, Want::SameOrder(_)))
    }

    /// Whether this is the user's own run, or a repeat of it. Such a run must write the user's own reports.
    pub fn is_plain(&self) -> bool {
        self.changes().next().is_none()
    }

    /// The path of a file in the scratch folder.
    pub fn scratch_path(&self, name: &str) -> String {
        format!("{}/{name}", self.scratch)
    }
}

/// A command to run, and what it needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Invocation {
    /// The words that replace [`Command::argv`]. Where you can, only append: that passes through more wrappers.
    pub argv: Vec<String>,
    /// Changes to the environment.
    pub env: Vec<EnvEdit>,
    /// Helper files to write first, by their name in the scratch folder.
    pub files: BTreeMap<String, String>,
    /// Reports that the harness will write, as globs within the scratch folder. This plugin parses them, and their
    /// tests replace those that it reads from the console, whose errors and ending still count. When none is
    /// written, the console alone is read. A file with a report's name and `.cwd` after it says in which folder that
    /// report's runner ran.
    pub reports: Vec<String>,
    /// Whether the command has other work to do once its tests pass, as a build tool or a coverage tool does. A gate
    /// then never takes a few passing tests, or an excused failure, for the command's success.
    pub goes_on: bool,
    /// What the harness keeps apart, under this command and the project's configuration.
    pub isolation: Isolation,
    /// The exit codes that mean "tests failed, and nothing else".
    pub failure_exit: FailureExit,
    /// The part of [`Want::SameOrder`] that cannot be had, such as `its split among workers`. The user reads it.
    pub order_not_kept: Option<String>,
    /// Whether a daemon that outlives the command runs the tests, so that the command's variables, signals and
    /// namespaces may not reach them.
    pub uses_daemon: bool,
}

impl Invocation {
    /// These words, with nothing else.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Appends words.
    pub fn args<S: Into<String>>(&mut self, words: impl IntoIterator<Item = S>) -> &mut Self {
        self.argv.extend(words.into_iter().map(Into::into));
        self
    }

    /// Changes a variable.
    pub fn env(&mut self, name: &str, mode: EnvMode, value: impl Into<String>) -> &mut Self {
        self.env.push(EnvEdit::new(name, mode, value));
        self
    }

    /// Sets [`failure_exit`](Self::failure_exit) to these codes.
    pub fn fails_with(self, codes: impl IntoIterator<Item = i32>) -> Self {
        Self { failure_exit: FailureExit::Codes(codes.into_iter().collect()), ..self }
    }

    /// The seed to pass to the harness for [`Want::SameOrder`], as [`Parsed::add_seed`](crate::Parsed::add_seed) noted
    /// it. One command cannot take several, so then this sets [`order_not_kept`](Self::order_not_kept).
    pub fn earlier_seed(&mut self, request: &Request) -> Option<i128> {
        let seed = request.earlier_order()?.ordering.get(SEED)?.parse().ok();
        if seed.is_none() {
            self.order_not_kept = Some(RANDOM_ORDER.into());
        }
        seed
    }

    /// Sets [`order_not_kept`](Self::order_not_kept) if the earlier run had a seed, for a command that cannot take one.
    pub fn drop_seed(&mut self, request: &Request) {
        if self.earlier_seed(request).is_some() {
            self.order_not_kept = Some(RANDOM_ORDER.into());
        }
    }

    /// The answer for a command that cannot be steered: itself for a [plain](Request::is_plain) run.
    ///
    /// # Errors
    /// With this reason, for any other run.
    pub fn unsteered(mut self, request: &Request, reason: &str) -> Result<Self, Unsupported> {
        self.drop_seed(request);
        if request.is_plain() { Ok(self) } else { Err(Unsupported::new(reason)) }
    }
}

/// A change to one environment variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EnvEdit {
    /// The variable.
    pub name: String,
    /// How the value joins the one that the variable has.
    pub mode: EnvMode,
    /// The new text.
    pub value: String,
}

impl EnvEdit {
    /// An edit with these fields.
    pub fn new(name: &str, mode: EnvMode, value: impl Into<String>) -> Self {
        Self { name: name.into(), mode, value: value.into() }
    }
}

/// How an [`EnvEdit`] treats a variable's present value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EnvMode {
    /// Replaces it.
    Set,
    /// Follows it after a space, as in a list of options.
    AppendWords,
    /// Goes before it in a search path.
    PrependPath,
}

/// Why a plugin cannot do what was asked. The user reads it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unsupported {
    /// A clause such as "the harness cannot shuffle tests".
    pub reason: String,
}

impl Unsupported {
    /// A refusal for this reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }

    /// A refusal of one want by the named harness.
    pub fn want(harness: &str, want: &Want) -> Self {
        Self::new(format!("{harness} cannot {}", want.describe()))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Unsupported {}

/// What the host has seen of the user's folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Project {
    /// Its absolute path; empty when it is not known.
    pub dir: String,
    /// Its files, a few folders deep, relative and with `/`. Filled only for [`suggest`](crate::Plugin::suggest).
    pub files: Vec<String>,
    /// The text of each file in [`Info::reads`](crate::Info#structfield.reads) that exists.
    pub texts: BTreeMap<String, String>,
    /// The value of each of [`Info::variables`](crate::Info#structfield.variables) that is set.
    pub variables: BTreeMap<String, String>,
}

impl Project {
    /// Whether this file is among [`files`](Self::files) or [`texts`](Self::texts).
    pub fn has(&self, file: &str) -> bool {
        self.texts.contains_key(file) || self.files.iter().any(|known| known == file)
    }

    /// Whether this file was read and holds `needle`.
    pub fn mentions(&self, file: &str, needle: &str) -> bool {
        self.texts.get(file).is_some_and(|text| text.contains(needle))
    }
}

/// A command for a new `.flake.toml`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// A shell command line.
    pub command: String,
    /// How sure the plugin is that the project uses its harness.
    pub confidence: Confidence,
    /// Other commands for the same tests, best first. One is used when `command` cannot start.
    #[serde(default)]
    pub alternatives: Vec<String>,
}

impl Suggestion {
    /// A suggestion, or none for [`Confidence::No`].
    pub fn new(command: &str, confidence: Confidence) -> Option<Self> {
        (confidence != Confidence::No).then(|| Self { command: command.into(), confidence, alternatives: Vec::new() })
    }

    /// Adds [`alternatives`](Self::alternatives).
    pub fn or<S: Into<String>>(mut self, commands: impl IntoIterator<Item = S>) -> Self {
        self.alternatives.extend(commands.into_iter().map(Into::into));
        self
    }
}

/// Text to paste into a harness's own configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Snippet {
    /// The file that it belongs in.
    pub file: String,
    /// The text.
    pub text: String,
    /// What the user must know, such as that it skips whole files.
    pub note: String,
}

impl Snippet {
    /// A snippet with these fields.
    pub fn new(file: &str, text: impl Into<String>, note: impl Into<String>) -> Self {
        Self { file: file.into(), text: text.into(), note: note.into() }
    }
}
