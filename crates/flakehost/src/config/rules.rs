//! `[[quarantine]]` and `[[never_flaky]]`.

use flakehost_core::Signature;
use flakehost_core::rules::{self, Rules};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use crate::values::parse_date;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quarantine {
    /// A test's id. Only `*` is special.
    test: String,
    /// The named suite in which the entry holds, or "" for runs without `--suite`. Left out, it holds in every suite.
    suite: Option<String>,
    #[serde(default)]
    reason: String,
    owner: Option<String>,
    /// The last day on which the entry holds.
    expires: Option<Day>,
    /// The failures that are excused. With none listed, any is.
    #[serde(default)]
    signatures: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NeverFlaky {
    /// A test's id. Only `*` is special.
    test: String,
    /// Why, for the next reader of this file.
    #[serde(default, rename = "reason")]
    _reason: String,
}

/// A date, such as 2027-02-01.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
struct Day(Date);

impl TryFrom<toml::Value> for Day {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Datetime(date) => date.to_string(),
            other => other.to_string(),
        };
        parse_date(&text).map(Self)
    }
}

impl Config {
    pub fn rules(&self) -> Rules {
        let entry = |written: &Quarantine| {
            let mut entry = rules::Quarantine::default();
            (entry.test, entry.reason, entry.owner) =
                (written.test.clone(), written.reason.clone(), written.owner.clone());
            (entry.suite, entry.expires) = (written.suite.clone(), written.expires.map(|day| day.0));
            entry.signatures = written.signatures.iter().map(|text| Signature::stored(text)).collect();
            entry
        };
        let mut rules = Rules::default();
        rules.quarantine = self.quarantine.iter().map(entry).collect();
        rules.never_flaky = self.never_flaky.iter().map(|rule| rule.test.clone()).collect();
        rules
    }
}
