//! `.flake.toml`: its keys, and errors that point at a line.

pub mod affected;
pub mod gate;
pub mod plugins;
pub mod rules;
pub mod suite;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow};
use flakehost_host::{nearest, source};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::exit::Codes;

pub const FILE_NAME: &str = ".flake.toml";

/// The configuration of flakehost.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How the tests are run.
    pub run: suite::Suite,
    /// The named suites of a monorepo, picked with `--suite`. Each takes from `[run]` what it does not set.
    #[serde(alias = "suites")]
    pub suite: BTreeMap<String, suite::Suite>,
    /// Exit codes that replace the defaults.
    pub exit: Codes,
    /// How `gate` retries and excuses.
    pub gate: gate::Gate,
    /// Tests whose known failures do not fail the gate.
    pub quarantine: Vec<rules::Quarantine>,
    /// Tests that are never excused.
    pub never_flaky: Vec<rules::NeverFlaky>,
    /// How `affected` selects tests.
    pub affected: affected::Affected,
    /// Plugins to require, disable and configure.
    pub plugins: plugins::Plugins,
    /// Parsers made of regular expressions.
    pub parser: Vec<plugins::Parser>,
    /// Causes made of regular expressions.
    pub cause: Vec<plugins::Cause>,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    text: String,
}

impl Config {
    /// A file that does not exist is an empty config.
    pub fn load_or_default(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&path.display().to_string(), source::decode(bytes))
    }

    /// Reads a config's text. Errors call it `name`.
    pub fn parse(name: &str, text: String) -> Result<Self> {
        let parsed = toml::from_str::<Self>(&text);
        let place = Self { name: name.to_owned(), text, ..Self::default() };
        match parsed {
            Ok(config) => Ok(Self { name: place.name, text: place.text, ..config }),
            Err(error) => Err(place.error_at(error.span().unwrap_or_default(), &reworded(error.message()))),
        }
    }

    /// An error that names the file, and quotes the line on which `span` starts.
    pub fn error_at(&self, span: Range<usize>, problem: &str) -> anyhow::Error {
        let number = self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        let line = flakehost_plugin::text::cut(self.text.lines().nth(number - 1).unwrap_or("").trim(), 200);
        anyhow!("{}, line {number}: {}\n  {line}", self.name, problem.trim())
    }
}

/// Adds the nearest valid key to serde's ``unknown field `x`, expected one of `a`, `b` ``.
fn reworded(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (true, Some(unknown)) = (message.starts_with("unknown "), quoted.next()) else { return message.to_owned() };
    let valid: Vec<&str> = quoted.collect();
    let hint = nearest(unknown, valid.iter().copied()).map(|key| format!(" Did you mean `{key}`?")).unwrap_or_default();
    format!("unknown key `{unknown}`.{hint} Valid here: {}", valid.join(", "))
}
