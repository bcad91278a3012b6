//! What a plugin says about itself.

use serde::{Deserialize, Serialize};

/// A plugin's table in `.flake.toml`.
pub type Settings = serde_json::Map<String, serde_json::Value>;

/// A plugin's identity, and what the host needs to know before calling it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Info {
    /// A unique name of lower-case letters, digits and dashes. It is the `harness` of the tests that it reads.
    pub name: String,
    /// The plugin's own version.
    pub version: String,
    /// One line for `flakehost plugin list`.
    pub about: String,
    /// The hooks that it implements.
    pub hooks: Vec<Hook>,
    /// Higher goes first; 0 is usual. A harness whose output encloses another's needs the higher number.
    pub priority: i32,
    /// When its parser is asked.
    pub role: Role,
    /// Literal strings, one of which every log of the harness holds. The host looks for all plugins' markers in one
    /// pass, and calls [`detect`](crate::Plugin::detect) only on a hit; with none listed, it always does. Markers do
    /// not apply to XML and JSON documents.
    pub markers: Vec<String>,
    /// Files whose text the plugin wants in a [`Project`](crate::drive::Project), such as `package.json`.
    pub reads: Vec<String>,
    /// Environment variables whose values the plugin wants there too.
    pub variables: Vec<String>,
    /// The harness's flags that change only how it reports, such as `-q`. Commands that differ only in these are the
    /// same command. A flag that takes a value ends in `=`, as `--tb=` does, and then also matches `--tb short`.
    pub reporting_flags: Vec<String>,
    /// A regular expression that finds something in every id of the harness, such as `::`. With it, a part of an id is
    /// told from a whole one where no run has shown the tests.
    pub id_pattern: Option<String>,
    /// The names of files that make a folder a package, whose tests' ids start anew in it, such as `package.json`. In a
    /// project with several packages, the host puts the package before each id.
    pub manifests: Vec<String>,
    /// The same for a module whose runner is started above it, such as `pom.xml`. Its tests keep their ids, and
    /// reports from two modules are not compared.
    pub module_files: Vec<String>,
    /// Folders in which a project installs programs of its own, such as `.venv/bin`. `flakehost init` prefers those.
    pub program_folders: Vec<String>,
    /// Where the harness's console shows what its tests printed. With it, a run that a test printed is not read.
    pub framing: Option<Framing>,
}

/// The lines that frame the tests' own output in a harness's console. Each is a regular expression that must match
/// from the start of a line, and should match no line of another harness.
///
/// The host hides from other parsers what stands between the first [`failure`](Self::failure) and the
/// [`summary`](Self::summary). A run with no summary hides nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Framing {
    /// A line after which a failed test's message or captured output comes.
    pub failure: String,
    /// The line that ends a run.
    pub summary: String,
    /// A line that comes early in every run. After a failure it begins a run that a test printed, which the host hides
    /// from this parser too, up to that run's summary. Where other text may precede it on its line, a group named `own`
    /// marks where it begins.
    pub start: Option<String>,
    /// For a harness that does not capture output, a line after which any test may print.
    pub output: Option<String>,
    /// The plugins whose harnesses run inside this one's tests by design. Nothing is hidden from them.
    pub guests: Vec<String>,
}

impl Framing {
    /// A framing with these two lines.
    pub fn new(failure: &str, summary: &str) -> Self {
        Self { failure: failure.into(), summary: summary.into(), ..Self::default() }
    }

    /// Sets [`start`](Self#structfield.start).
    pub fn start(self, line: &str) -> Self {
        Self { start: Some(line.into()), ..self }
    }

    /// Sets [`output`](Self#structfield.output).
    pub fn output(self, line: &str) -> Self {
        Self { output: Some(line.into()), ..self }
    }

    /// Sets [`guests`](Self#structfield.guests).
    pub fn guests<S: Into<String>>(self, plugins: impl IntoIterator<Item = S>) -> Self {
        Self { guests: plugins.into_iter().map(Into::into).collect(), ..self }
    }
}

impl Info {
    /// A plugin with no hooks yet.
    pub fn new(name: &str, version: &str) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }

    /// Sets [`about`](Self#structfield.about).
    pub fn about(self, about: &str) -> Self {
        Self { about: about.into(), ..self }
    }

    /// Sets [`hooks`](Self#structfield.hooks).
    pub fn hooks(self, hooks: impl IntoIterator<Item = Hook>) -> Self {
        Self { hooks: hooks.into_iter().collect(), ..self }
    }

    /// Sets [`priority`](Self#structfield.priority).
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets [`role`](Self#structfield.role).
    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Sets [`markers`](Self#structfield.markers).
    pub fn markers<S: Into<String>>(self, markers: impl IntoIterator<Item = S>) -> Self {
        Self { markers: markers.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets [`reads`](Self#structfield.reads).
    pub fn reads<S: Into<String>>(self, files: impl IntoIterator<Item = S>) -> Self {
        Self { reads: files.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets [`variables`](Self#structfield.variables).
    pub fn variables<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { variables: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets [`reporting_flags`](Self#structfield.reporting_flags).
    pub fn reporting_flags<S: Into<String>>(self, flags: impl IntoIterator<Item = S>) -> Self {
        Self { reporting_flags: flags.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets [`id_pattern`](Self#structfield.id_pattern).
    pub fn id_pattern(self, pattern: &str) -> Self {
        Self { id_pattern: Some(pattern.into()), ..self }
    }

    /// Sets [`framing`](Self#structfield.framing).
    pub fn framing(self, framing: Framing) -> Self {
        Self { framing: Some(framing), ..self }
    }

    /// Whether the plugin lists this hook.
    pub fn has(&self, hook: Hook) -> bool {
        self.hooks.contains(&hook)
    }
}

/// A group of [`Plugin`](crate::Plugin) methods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hook {
    /// `detect` and `parse`.
    Parse,
    /// `classify`.
    Classify,
    /// `recognize` and `drive`.
    Drive,
    /// `skip_snippet`.
    SkipSnippet,
    /// `suggest`.
    Suggest,
    /// `reach`.
    Reach,
    /// `launch`, `inner_exit`, `replayed` and `tasks`.
    Launch = 7,
    /// `relocate`.
    Relocate,
    /// A hook from a later version, which this one ignores.
    // serde needs this one last, and it keeps the number that it was released with.
    #[serde(other)]
    Unknown = 6,
}

/// When a parser is asked to read a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// Whenever it detects its harness.
    #[default]
    Harness,
    /// Only when no harness named a failed test. In a failed CI job it sees only the failed step.
    Fallback,
}

/// How sure a plugin is that an input or a command is its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Confidence {
    /// It is not.
    #[default]
    No,
    /// It could be. The plugin is used only when no other is sure.
    Maybe,
    /// It is. Every sure parser reads a log; a document is read by the first.
    Sure,
}

impl Confidence {
    /// [`Sure`](Self::Sure) or [`No`](Self::No).
    pub fn sure_if(condition: bool) -> Self {
        if condition { Self::Sure } else { Self::No }
    }

    /// [`Maybe`](Self::Maybe) or [`No`](Self::No).
    pub fn maybe_if(condition: bool) -> Self {
        if condition { Self::Maybe } else { Self::No }
    }
}
