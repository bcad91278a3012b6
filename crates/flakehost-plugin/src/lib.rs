//! Teach flakehost a test harness, a report format or a kind of failure.
//!
//! A plugin implements [`Plugin`]. Only [`Plugin::info`] is required. Every hook maps data to data: the host reads the
//! files, starts the processes and cleans the logs.
//!
//! ```
//! use flakehost_plugin::{Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Results};
//!
//! #[derive(Default)]
//! struct Tiny;
//!
//! impl Plugin for Tiny {
//!     fn info(&self) -> Info {
//!         Info::new("tiny", "1.0.0").hooks([Hook::Parse]).markers(["tiny: "])
//!     }
//!
//!     fn detect(&self, input: &Input) -> Confidence {
//!         Confidence::sure_if(input.text.starts_with("tiny: "))
//!     }
//!
//!     fn parse(&self, input: &Input) -> Parsed {
//!         let mut results = Results::default();
//!         let mut ending = Ending::CutOff;
//!         for line in input.text.lines() {
//!             match line.split_once(' ') {
//!                 Some(("good", id)) => _ = results.record(id, Outcome::Passed),
//!                 Some(("bad", id)) => _ = results.record(id, Outcome::Failed),
//!                 Some(("tiny:", "done")) => ending = Ending::Finished,
//!                 _ => {}
//!             }
//!         }
//!         results.finish(ending)
//!     }
//! }
//!
//! let parsed = Tiny.parse(&Input::log("tiny: start\ngood adds\nbad divides\ntiny: done\n"));
//! assert_eq!(parsed.tests[1].id.as_str(), "divides");
//! assert!(parsed.tests[1].ended_failed());
//! ```
//!
//! | To | See |
//! |---|---|
//! | Read a log or a report | [`Plugin::parse`], [`Results`], [`text`] |
//! | Rerun chosen tests | [`drive`] |
//! | Describe a program that starts a runner | [`launch`] |
//! | Name a cause | [`Plugin::classify`], [`phrases`] |
//! | Select the tests that a change reaches | [`reach`] |
//! | Run a project at another revision | [`relocate`] |
//! | Test the plugin, and build it as a library | [`kit`], [`export!`] |
//! | Reuse a reader of JUnit, XML, JavaScript or Ruby runners, or Cargo | [`shared`] |
//!
//! Structs and enums here are `#[non_exhaustive]` and hooks have defaults, so a plugin keeps compiling as they grow.

#![warn(missing_docs)]

pub mod abi;
mod classify;
mod compat;
pub mod drive;
mod info;
mod input;
pub mod kit;
pub mod launch;
pub mod leak;
mod parsed;
pub mod pause;
pub mod phrases;
pub mod reach;
mod register;
pub mod relocate;
mod results;
pub mod shared;
pub mod text;

pub use classify::{Cause, Failure, JOB_CAUSES, Subject, TEST_CAUSES};
#[doc(hidden)]
#[allow(deprecated)]
pub use compat::{cargo, js, junit, xml};
pub use info::{Confidence, Framing, Hook, Info, Role, Settings};
pub use input::{Format, Input};
pub use parsed::{Attempt, Ending, Outcome, Parsed, Test, TestId, Totals};
pub use register::Registration;
pub use results::Results;
#[doc(hidden)]
pub use {inventory, regex};

use drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};

/// What flakehost asks of a harness parser, a harness driver, a launcher or a cause classifier.
pub trait Plugin: Send + Sync {
    /// The plugin's name, version and hooks. The host calls only the hooks listed here.
    fn info(&self) -> Info;

    /// Takes the plugin's table from `.flake.toml`. Called once, before any other hook, and only when there is one.
    ///
    /// # Errors
    /// A sentence for the user that names the wrong key.
    fn configure(&mut self, settings: &Settings) -> Result<(), String> {
        settings.keys().next().map_or(Ok(()), |key| Err(format!("it has no setting `{key}`")))
    }

    /// Whether this input holds the harness's output. Part of [`Hook::Parse`].
    fn detect(&self, _input: &Input) -> Confidence {
        Confidence::No
    }

    /// Reads the input. This never fails: a cut-off or mangled input gives what could be read, with warnings.
    fn parse(&self, _input: &Input) -> Parsed {
        Parsed::default()
    }

    /// Names a likely cause of a failure, or none when the text holds no signal.
    fn classify(&self, _failure: &Failure) -> Option<Cause> {
        None
    }

    /// Whether this command starts the harness. Part of [`Hook::Drive`].
    fn recognize(&self, _command: &Command) -> Confidence {
        Confidence::No
    }

    /// Turns the user's command into one that does everything in [`Request::wants`].
    ///
    /// # Errors
    /// Why one of the wants cannot be met. Never ignore a want: the host draws conclusions from it.
    fn drive(&self, _request: &Request) -> Result<Invocation, Unsupported> {
        Err(Unsupported::new("the plugin cannot drive its harness"))
    }

    /// Text for the harness's own configuration that skips these tests.
    fn skip_snippet(&self, _tests: &[TestId]) -> Option<Snippet> {
        None
    }

    /// The command that runs this project's tests, for `flakehost init`.
    fn suggest(&self, _project: &Project) -> Option<Suggestion> {
        None
    }

    /// Which tests a change can reach, for `flakehost affected`.
    ///
    /// # Errors
    /// Why the plugin cannot tell. The host then selects every test.
    fn reach(&self, _question: &reach::Question) -> Result<reach::Answer, Unsupported> {
        Err(Unsupported::new("the plugin cannot tell which tests a change reaches"))
    }

    /// What this command starts, when it is a launcher's. Part of [`Hook::Launch`].
    fn launch(&self, _question: &launch::Question) -> launch::Launcher {
        launch::Launcher::default()
    }

    /// How the command inside the plugin's launchers ended, where they exit with a code of their own. Part of
    /// [`Hook::Launch`].
    fn inner_exit(&self, _failed: &launch::Failed) -> Option<launch::Exit> {
        None
    }

    /// Whether a launcher printed some of this log from its cache. No pass in such a run counts. Part of
    /// [`Hook::Launch`].
    fn replayed(&self, _input: &Input) -> bool {
        false
    }

    /// Which parts of a log are which tasks. Tests get the package of their task. Part of [`Hook::Launch`].
    fn tasks(&self, _log: &launch::TaskLog) -> launch::Tasks {
        launch::Tasks::default()
    }

    /// What the project needs to run in a temporary worktree, for `bisect` and `gate --base`.
    ///
    /// # Errors
    /// Why it cannot safely run there, and what cures that.
    fn relocate(&self, _question: &relocate::Question) -> Result<relocate::Answer, Unsupported> {
        Ok(relocate::Answer::default())
    }
}
