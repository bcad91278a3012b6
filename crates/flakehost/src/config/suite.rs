//! `[run]` and `[suite.NAME]`: how a suite is run.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Component, Path};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    /// A shell command line, or an array of words. `{out}` in it becomes a fresh path for a report.
    pub command: Option<OneOrMore<String>>,
    /// A shell command line that installs and builds the project at another revision, for `bisect` and `gate --base`.
    pub setup: Option<String>,
    /// The folder to run it in, from this file's.
    pub dir: Option<InsidePath>,
    /// How many times `flakehost run` runs it. The default is 10.
    pub runs: Option<NonZero<u32>>,
    /// How long one run may take, such as "10m".
    pub timeout: Option<Time>,
    /// How many runs go at once. The default is 1.
    pub jobs: Option<NonZero<u16>>,
    /// Whether to go on after a crashed run.
    pub keep_going: Option<bool>,
    /// Globs of the reports that the command writes.
    pub report: Option<OneOrMore<InsidePath>>,
    /// The plugin that reads the output, instead of detecting the harness.
    pub parser: Option<String>,
    /// The text that a script prints as each of its steps starts.
    pub marker: Option<String>,
    /// What sets this environment apart, such as `{ py = "3.12" }`.
    pub labels: BTreeMap<String, String>,
}

impl Suite {
    /// This suite, with what it does not set taken from `base`.
    pub fn or(self, base: Self) -> Self {
        Self {
            command: self.command.or(base.command),
            setup: self.setup.or(base.setup),
            dir: self.dir.or(base.dir),
            runs: self.runs.or(base.runs),
            timeout: self.timeout.or(base.timeout),
            jobs: self.jobs.or(base.jobs),
            keep_going: self.keep_going.or(base.keep_going),
            report: self.report.or(base.report),
            parser: self.parser.or(base.parser),
            marker: self.marker.or(base.marker),
            labels: base.labels.into_iter().chain(self.labels).collect(),
        }
    }
}

/// A string, or an array of them.
#[derive(Debug, Clone, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> OneOrMore<T> {
    pub fn into_vec(self) -> Vec<T> {
        match self {
            Self::One(one) => vec![one],
            Self::More(more) => more,
        }
    }
}

// An untagged derive would hide the reason why a string was refused.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = match toml::Value::deserialize(deserializer)? {
            array @ toml::Value::Array(_) => array.try_into().map(Self::More),
            other => other.try_into().map(Self::One),
        };
        read.map_err(|error| serde::de::Error::custom(error.message()))
    }
}

/// A relative path that stays inside the project. A pull request can edit this file.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct InsidePath(pub String);

impl TryFrom<String> for InsidePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let path = path.replace('\\', "/");
        if Path::new(&path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            Ok(Self(path))
        } else {
            Err(format!("`{path}` leaves the project. Write a relative path without `..`, or give it as a flag"))
        }
    }
}

/// A length of time, such as "90s" or "10m". A number is seconds.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["string", "number"]))]
pub struct Time(pub Duration);

impl TryFrom<toml::Value> for Time {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        crate::values::parse_duration(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Self)
    }
}
