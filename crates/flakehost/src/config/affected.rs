//! `[affected]`: what the team knows of its tests' dependencies.

use flakehost_affected::rules::{self, Paths, Rules};
use schemars::JsonSchema;
use serde::Deserialize;

use super::suite::{InsidePath, OneOrMore};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Affected {
    /// Folders whose code the tests load from an installed copy, such as "src".
    pub sources: Vec<InsidePath>,
    /// The environment variables that tests depend on.
    pub env: Vec<String>,
    /// Files that no test depends on, unless the harness shows that one does.
    pub ignore: Vec<PathGlob>,
    /// Files that every test depends on.
    pub everything: Vec<PathGlob>,
    /// Tests to select, besides those that the harness finds, when certain files change.
    #[serde(alias = "rules")]
    pub rule: Vec<Rule>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "AffectedRule")]
pub struct Rule {
    /// Globs of files.
    pub paths: OneOrMore<PathGlob>,
    /// Test ids, in which only * is special.
    pub tests: OneOrMore<String>,
}

/// A glob, from the folder of this file. One without a / matches a name in any folder.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PathGlob(Paths);

impl TryFrom<String> for PathGlob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Paths::new(&InsidePath::try_from(pattern)?.0).map(Self).map_err(|error| error.to_string())
    }
}

impl Affected {
    pub fn rules(&self) -> Rules {
        let globs = |globs: &[PathGlob]| globs.iter().map(|glob| glob.0.clone()).collect();
        let rule = |rule: &Rule| rules::Rule {
            paths: globs(&rule.paths.clone().into_vec()),
            tests: rule.tests.clone().into_vec(),
        };
        let rules = self.rule.iter().map(rule).collect();
        Rules { rules, ignore: globs(&self.ignore), everything: globs(&self.everything), ..Rules::default() }
    }
}
