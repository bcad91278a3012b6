//! How the host asks a plugin which state earlier tests left for a later one, and has a part of it put back.
//!
//! A plugin that accepts [`Want::Leaks`](crate::drive::Want::Leaks) loads a hook into the tests. Just before the test
//! begins, the hook compares the process with how it was before the earlier tests, and puts back what was asked. It
//! then writes every [`Leak`], the likeliest first, as one JSON array to a file whose name ends in [`LOG_SUFFIX`] at
//! the top of the scratch folder. Files are the host's business.

use serde::{Deserialize, Serialize};

use crate::TestId;

/// How the name of a file of [`Leak`]s ends.
pub const LOG_SUFFIX: &str = ".leaks";

/// What the hook is to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leaks {
    /// The test that meets the state. It is the last to run.
    pub test: TestId,
    /// Which of its attempts, counted from 1. The earlier ones count as earlier tests.
    pub attempt: u32,
    /// A leak is put back if its name is here, or that of something which it is [`within`](Leak::within).
    pub put_back: Vec<String>,
}

impl Leaks {
    /// A request that puts nothing back.
    pub fn new(test: TestId, attempt: u32) -> Self {
        Self { test, attempt, put_back: Vec::new() }
    }
}

/// One thing that the earlier tests changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Leak {
    /// What sort of thing it is.
    pub kind: Kind,
    /// As a programmer would write it, and the same in every run: `shop.LIMITS['page']`, `TZ`, `cwd`.
    pub name: String,
    /// The names of what holds it, innermost first: `shop.LIMITS`.
    pub within: Vec<String>,
    /// What it was before the earlier tests.
    pub before: Value,
    /// What they left.
    pub after: Value,
    /// Whether this run put it back.
    pub is_put_back: bool,
}

impl Leak {
    /// A leak whose values cannot be shown.
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into(), ..Self::default() }
    }
}

/// The sorts of state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A global, or something that one holds.
    #[default]
    Variable,
    /// The value of a fixture that tests share, or something that it holds.
    Fixture,
    /// An environment variable.
    Environment,
    /// The working directory, named `cwd`, or a folder.
    Directory,
    /// A file.
    File,
}

/// One side of a [`Leak`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Value {
    /// It does not exist.
    Absent,
    /// It exists, and has no text that would help, as a generator's state has none.
    #[default]
    Opaque,
    /// As the language writes it. The host masks secrets and then shortens it, so leave it long.
    Text(String),
}
