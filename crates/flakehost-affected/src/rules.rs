//! What the team says of paths, and the files that configure any build.

use flakehost_core::rules::matches;
use globset::{Glob, GlobBuilder};

/// Names that configure a build or a test run whatever its language.
const CONFIG: [&str; 8] = [
    ".flake.toml",
    "Makefile",
    "GNUmakefile",
    "justfile",
    "Dockerfile",
    ".tool-versions",
    "mise.toml",
    ".gitlab-ci.yml",
];

pub fn is_config(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    CONFIG.contains(&name) || name.ends_with(".lock") || path.starts_with(".github/workflows/")
}

/// A glob of paths. One without a `/` matches a file's name in any folder, as in `.gitignore`.
#[derive(Debug, Clone)]
pub struct Paths([globset::GlobMatcher; 2]);

impl Paths {
    pub fn new(pattern: &str) -> Result<Self, globset::Error> {
        let pattern = pattern.trim().trim_end_matches('/');
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let pattern = pattern.strip_prefix("./").unwrap_or(pattern).trim_start_matches('/');
        let glob = |end| GlobBuilder::new(&[anywhere, pattern, end].concat()).literal_separator(true).build();
        Ok(Self([glob("")?, glob("/**")?].each_ref().map(Glob::compile_matcher)))
    }

    fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(path))
    }
}

/// A change to one of these paths selects these tests.
#[derive(Debug, Clone)]
pub struct Rule {
    pub paths: Vec<Paths>,
    /// Ids, in which `*` stands for anything.
    pub tests: Vec<String>,
}

impl Rule {
    pub fn names(&self, test: &str) -> bool {
        self.tests.iter().any(|pattern| matches(pattern, test))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// The folder that the patterns start from, from the repository's root: empty, or ending in `/`.
    pub home: String,
    pub rules: Vec<Rule>,
    /// Files that no test depends on, unless the harness shows that one does.
    pub ignore: Vec<Paths>,
    /// Files that every test depends on.
    pub everything: Vec<Paths>,
}

impl Rules {
    /// Whether a path from the repository's root is among these.
    pub fn among(&self, patterns: &[Paths], path: &str) -> bool {
        path.strip_prefix(&self.home).is_some_and(|path| patterns.iter().any(|pattern| pattern.matches(path)))
    }
}

#[test]
fn a_pattern_without_a_slash_matches_in_any_folder() {
    let matches = |pattern, path| Paths::new(pattern).unwrap().matches(path);
    assert!(matches("*.md", "docs/a.md") && matches("docs/", "docs/a/b.md") && matches("./sql/*.sql", "sql/a.sql"));
    assert!(!matches("sql/*.sql", "old/sql/a.sql") && !matches("sql/*.sql", "sql/old/a.sql"));
}
