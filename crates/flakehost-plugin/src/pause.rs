//! How the host asks a plugin to pause the tests' threads at chosen lines, and how the run answers.
//!
//! A plugin that accepts [`Want::Pauses`](crate::drive::Want::Pauses) loads a hook into the tests. Unless the command
//! is for people, the hook appends one [`Event`] a line, as JSON and as it happens, to files whose names end in
//! [`LOG_SUFFIX`] at the top of the scratch folder. A pause with no event is taken not to have happened.

use serde::{Deserialize, Serialize};

/// How the name of a file of [`Event`]s ends.
pub const LOG_SUFFIX: &str = ".pauses";

/// A place at which one thread can be paused.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Site {
    /// The thread, task or goroutine, in words that follow "in" and are the same in every run: `the main thread`.
    pub thread: String,
    /// The source file, with `/`, and relative to [`Project::dir`](crate::drive::Project::dir) if it is inside that.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Whether the pause comes when a wait or callback that this line began is due, and not before the line runs.
    pub wake: bool,
}

impl Site {
    /// The moment before this thread runs this line.
    pub fn new(thread: &str, file: &str, line: u32) -> Self {
        Self { thread: thread.into(), file: file.into(), line, wake: false }
    }
}

/// A pause at a site.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pause {
    /// Where.
    pub site: Site,
    /// How long, in microseconds. A pause of no length is still reported.
    pub micros: u32,
    /// How many times: it is made at the site's first arrivals.
    pub times: u32,
}

impl Pause {
    /// A pause at the first arrival.
    pub fn new(site: Site, micros: u32) -> Self {
        Self { site, micros, times: 1 }
    }
}

/// What the hook is to do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pauses {
    /// Report each site when it is first reached.
    pub trace: bool,
    /// The pauses to make.
    pub at: Vec<Pause>,
    /// Pause at sites that this seed picks, for no more than [`SCATTER_MICROS`] in all in one test.
    pub scatter: Option<u32>,
}

/// A delay that an ordinary busy machine causes, so that a sound test must bear it.
pub const SCATTER_MICROS: u32 = 20_000;

/// One line of a hook's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// The hook is loaded, and a test has begun.
    Ready,
    /// A traced run reached this site.
    Reached(Site),
    /// A pause began here.
    Paused(Site),
    /// Another thread was here when a pause ended.
    Meanwhile(Site),
    /// Whether the project's code has read the date or the time of day in a traced run. A hook need not say.
    ReadClock(bool),
}
