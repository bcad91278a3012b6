//! The outcomes of a command, and the one place that turns them into an exit code.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::ValueEnum;
use flakehost_core::Analysis;
use schemars::JsonSchema;
use serde::Deserialize;

/// Something that happened. Of those that did, the first here whose code is not 0 decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Exit {
    /// Ctrl-C, or a signal to end. Its code cannot be changed.
    #[serde(skip)]
    #[value(skip)]
    Interrupted,
    /// Bad usage or config, no results found, or a fault of the tool.
    Error,
    /// The suite failed, hung or stopped with no test to blame.
    Crashed,
    /// A real failure.
    Broken,
    /// Flaky tests were found.
    Flaky,
    /// `why`, `diagnose`, `bisect` or `verify` cannot tell.
    Unclear,
    /// `gate` excused a failure that passed on retry.
    Retried,
    /// `gate` excused the failure of a quarantined test.
    Quarantined,
}

impl Exit {
    fn default_code(self) -> u8 {
        match self {
            Self::Interrupted => 130,
            Self::Error => 2,
            Self::Crashed | Self::Broken => 1,
            Self::Flaky | Self::Unclear => 3,
            Self::Retried | Self::Quarantined => 0,
        }
    }

    /// What an analysis found.
    pub fn of(Analysis { summary, .. }: &Analysis) -> Vec<Self> {
        let counts =
            [(Self::Crashed, summary.crashed_runs), (Self::Broken, summary.broken), (Self::Flaky, summary.flaky)];
        counts.into_iter().filter(|&(_, count)| count > 0).map(|(exit, _)| exit).collect()
    }
}

/// Exit codes that replace the defaults.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Codes(BTreeMap<Exit, u8>);

impl Codes {
    pub fn overridden(&self, overrides: &[(Exit, u8)]) -> Self {
        Self(self.0.clone().into_iter().chain(overrides.iter().copied()).collect())
    }

    /// Makes the codes of flaky, retried and broken tests non-zero.
    pub fn failing_on_flaky(mut self) -> Self {
        for (exit, like) in [(Exit::Flaky, Exit::Flaky), (Exit::Retried, Exit::Flaky), (Exit::Broken, Exit::Broken)] {
            if self.code(exit) == 0 {
                self.0.insert(exit, like.default_code());
            }
        }
        self
    }

    pub fn code(&self, exit: Exit) -> u8 {
        self.0.get(&exit).copied().unwrap_or(exit.default_code())
    }

    pub fn decide(&self, occurred: &[Exit]) -> ExitCode {
        occurred.iter().filter(|&&exit| self.code(exit) != 0).min().map_or(0, |&exit| self.code(exit)).into()
    }
}

/// Reads `flaky=0`.
pub fn parse_override(text: &str) -> Result<(Exit, u8), String> {
    let read = text
        .split_once('=')
        .and_then(|(name, code)| Exit::from_str(name.trim(), true).ok().zip(code.trim().parse().ok()));
    read.ok_or_else(|| {
        let names: Vec<String> =
            Exit::value_variants().iter().filter_map(|e| Some(e.to_possible_value()?.get_name().into())).collect();
        format!("write it as OUTCOME=CODE, with a code from 0 to 255 and one of: {}", names.join(", "))
    })
}
