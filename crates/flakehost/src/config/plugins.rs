//! `[plugins]`, `[[parser]]` and `[[cause]]`. Values are checked as they are read, so that an error has its line.

use std::collections::BTreeMap;

use flakehost_host::declared;
use flakehost_plugin::{Outcome, Settings, kit};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

/// Plugins to require, disable and configure, by name. A library is never loaded from here.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plugins {
    /// Plugins that must be loaded.
    #[schemars(with = "Vec<String>")]
    pub require: Vec<Spanned<Name>>,
    /// Plugins to leave out.
    #[schemars(with = "Vec<String>")]
    pub disable: Vec<Spanned<Name>>,
    /// A table of settings for each plugin that takes some.
    #[schemars(with = "BTreeMap<String, Settings>")]
    pub settings: BTreeMap<Spanned<String>, Settings>,
}

/// A parser made of regular expressions, each tried on one line at a time.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parser {
    /// The harness's name.
    #[schemars(with = "String")]
    pub name: Spanned<Name>,
    /// A line that names a passed test, with the group `id`.
    passed: Option<ResultPattern>,
    /// A line that names a failed test, with the group `id` and perhaps `message`.
    failed: Option<ResultPattern>,
    /// A line that names a skipped test, with the group `id`.
    skipped: Option<ResultPattern>,
    /// The line that ends a whole run, perhaps with the counts as the groups `passed`, `failed` and `skipped`.
    finished: Option<Pattern>,
}

impl Parser {
    /// The plugin, unless it could name no pass and no failure.
    pub fn plugin(&self) -> Option<declared::Parser> {
        self.passed.as_ref().or(self.failed.as_ref())?;
        // Worst first: a loose pattern for passes must not claim the line of a failure.
        let patterns =
            [(Outcome::Failed, &self.failed), (Outcome::Skipped, &self.skipped), (Outcome::Passed, &self.passed)];
        Some(declared::Parser {
            name: self.name.get_ref().0.clone(),
            results: patterns
                .into_iter()
                .filter_map(|(outcome, line)| Some((outcome, line.as_ref()?.0.clone())))
                .collect(),
            finished: self.finished.as_ref().map(|line| line.0.clone()),
        })
    }
}

/// A cause of failed tests and jobs that is known by a line of their output.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    /// One of flakehost's categories, or a word of your own.
    category: Category,
    /// A regular expression for the line.
    pattern: Pattern,
    /// What to try, in a sentence.
    #[serde(default)]
    hint: String,
}

impl Cause {
    pub fn rule(&self) -> declared::Rule {
        declared::Rule { category: self.category.0.clone(), pattern: self.pattern.0.clone(), hint: self.hint.clone() }
    }
}

/// A plugin's name.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.contains(['/', '\\', '.']) {
            Err("this file names a plugin, and never by path. Load a library with --plugin or `flakehost plugin install`".into())
        } else if kit::is_valid_name(&name.to_ascii_lowercase()) {
            Ok(Self(name))
        } else {
            Err(format!("{name:?} cannot be a plugin's name. Use lower-case letters, digits and dashes"))
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
struct Category(String);

impl TryFrom<String> for Category {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        let word = word.trim().to_lowercase();
        if word.is_empty() { Err("a cause needs a category, such as \"network\"") } else { Ok(Self(word)) }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
struct Pattern(#[schemars(with = "String")] Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = Regex::new(&text).map_err(|error| {
            // The error draws the pattern above its last line, and the config's error quotes it anyway.
            let error = error.to_string();
            format!("this is not a regular expression: {}", error.rsplit("error: ").next().unwrap_or(&error))
        })?;
        if pattern.is_match("") && pattern.is_match("\u{fffd}") {
            return Err("this pattern matches every line. Give it some text that must be there".into());
        }
        Ok(Self(pattern))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
struct ResultPattern(#[schemars(with = "String")] Regex);

impl TryFrom<String> for ResultPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Pattern(pattern) = text.try_into()?;
        let groups: Vec<&str> = pattern.capture_names().flatten().collect();
        if !groups.contains(&"id") {
            return Err(r"this pattern must capture the test's id, as `(?<id>\S+)` does".into());
        }
        match groups.iter().find(|group| !["id", "message"].contains(group)) {
            Some(group) => Err(format!("nothing reads the group `{group}`. Name it `id` or `message`, or not at all")),
            None => Ok(Self(pattern)),
        }
    }
}
