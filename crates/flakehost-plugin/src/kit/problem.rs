//! What a conformance check reports.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::panic_message;

/// One promise that a plugin makes to the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// Its [`Info`](crate::Info) is valid, and lists the hooks that it implements.
    Info,
    /// It is not sure of other harnesses' output, or of other programs' commands.
    Foreign,
    /// It detects its own fixture, which holds one of its markers.
    Detects,
    /// Its answer is [well formed](crate::kit::malformed).
    WellFormed,
    /// It gives the same answer twice.
    Repeatable,
    /// It survives a text cut at either end.
    Truncation,
    /// It reads the same tests through CRLF, colour and CI timestamps.
    Disguises,
    /// The command that it gives for some tests of its fixture names those tests, and no others.
    Selection,
}

impl Check {
    /// The promise in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Info => "describes itself",
            Self::Foreign => "leaves other harnesses alone",
            Self::Detects => "detects its fixture",
            Self::WellFormed => "gives a well-formed answer",
            Self::Repeatable => "gives the same answer twice",
            Self::Truncation => "survives truncation",
            Self::Disguises => "reads the same ids through CRLF, colour and timestamps",
            Self::Selection => "selects the tests that it is asked for",
        }
    }

    /// Runs one check, for which a panic is one more way to fail.
    pub(super) fn run(self, check: impl FnOnce() -> Result<(), String>) -> Option<Problem> {
        attempt(check).err().map(|detail| Problem { check: self, detail })
    }
}

pub(super) fn attempt<T>(call: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| Err(format!("it fails: {}", panic_message(&*panic))))
}

/// Fails with `detail` unless the promise holds.
pub(super) fn require(holds: bool, detail: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(detail.into()) }
}

/// A promise that a plugin broke.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Which one.
    pub check: Check,
    /// How, and on what input.
    pub detail: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.check.describe(), self.detail)
    }
}
