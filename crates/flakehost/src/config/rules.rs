//! `[[quarantine]]` and `[[never_flaky]]`.

use flakehost_core::Signature;
use flakehost_core::rules::{self, Rules};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quarantine {
    /// A test's id. Only `*` is special.
    test: String,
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

/// Reads a date in any spelling that can mean only one day.
pub fn parse_date(text: &str) -> Result<Date, String> {
    const SPELLINGS: [&str; 7] = ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
    let spelled = || SPELLINGS.iter().find_map(|spelling| Date::strptime(spelling, text.trim()).ok());
    let date = text.trim().parse().ok().or_else(spelled).filter(|date: &Date| date.year() >= 2000);
    date.ok_or_else(|| {
        format!("`{text}` is not a date, or could be more than one. Write it as year-month-day: 2027-02-01")
    })
}

impl Config {
    pub fn rules(&self) -> Rules {
        let entry = |written: &Quarantine| {
            let mut entry = rules::Quarantine::default();
            (entry.test, entry.reason, entry.owner) =
                (written.test.clone(), written.reason.clone(), written.owner.clone());
            entry.expires = written.expires.map(|day| day.0);
            entry.signatures = written.signatures.iter().map(|text| Signature::stored(text)).collect();
            entry
        };
        let mut rules = Rules::default();
        rules.quarantine = self.quarantine.iter().map(entry).collect();
        rules.never_flaky = self.never_flaky.iter().map(|rule| rule.test.clone()).collect();
        rules
    }
}
