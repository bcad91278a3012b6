//! How the host asks a plugin which tests a change can reach.
//!
//! It is a conversation. The host sends a [`Question`]. The plugin either concludes, or names a [`Probe`]: a command
//! that the host runs in place of the user's. The host then asks the same question again, with the probe's [`Reply`]
//! added. The plugin keeps nothing between calls.
//!
//! ```
//! use flakehost_plugin::drive::{Invocation, Unsupported};
//! use flakehost_plugin::reach::{Answer, Group, Question, Stage};
//!
//! /// `tiny deps` prints a line for each test file: its path, then the files that it uses.
//! fn reach(question: &Question) -> Result<Answer, Unsupported> {
//!     let mut answer = Answer::default();
//!     match (question.stage, question.replies.as_slice()) {
//!         (Stage::Select, []) => return Ok(Answer::probe(Invocation::new(["tiny", "deps"]), None)),
//!         (Stage::Select, [reply]) if reply.succeeded => {
//!             for files in reply.output.lines().map(|line| line.split(' ').collect::<Vec<_>>()) {
//!                 answer.groups.push(Group::new(files[0], format!("{}::", files[0])));
//!                 for path in question.paths().filter(|path| files.contains(path)) {
//!                     answer.pick(files[0], format!("uses {path}")).account_for(path);
//!                 }
//!             }
//!         }
//!         (Stage::Select, _) => return Err(Unsupported::new("`tiny deps` failed")),
//!         _ => {}
//!     }
//!     Ok(answer)
//! }
//! # assert!(reach(&Question::default()).unwrap().probe.is_some());
//! ```
//!
//! A changed file that the answer does not account for selects every test, so silence is always safe.

use serde::{Deserialize, Serialize};

use crate::drive::{Invocation, Request, Unsupported, Want};
use crate::{Test, TestId};

/// What the host wants to know. Paths are from [`root`](Self::root), with `/`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// What the host is about to do.
    pub stage: Stage,
    /// The user's command, its folder, and a scratch folder that is new for each call.
    pub request: Request,
    /// The absolute path of the repository.
    pub root: String,
    /// Folders whose code the tests may load from an installed copy.
    pub sources: Vec<String>,
    /// What changed. A file occurs once for each earlier version that it is compared with.
    pub changes: Vec<Change>,
    /// The texts that the recorded run left in the files that its probe [kept](Probe::keep).
    pub trace: Vec<String>,
    /// What came of the probes so far, in order.
    pub replies: Vec<Reply>,
}

impl Question {
    /// The path of each change.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(|change| change.path.as_str())
    }

    /// The path from the root of an absolute path inside it. The root itself is the empty path.
    pub fn relative(&self, path: &str) -> Option<String> {
        let (path, root) = (path.replace('\\', "/"), self.root.replace('\\', "/"));
        let rest = path.strip_prefix(root.trim_end_matches('/'))?;
        (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_matches('/').to_owned())
    }

    /// A request to list the user's tests, for the plugin's own [`drive`](crate::Plugin::drive).
    pub fn listing(&self) -> Request {
        Request { wants: vec![Want::List], keep_going: true, no_thresholds: true, ..self.request.clone() }
    }

    /// An answer that names the changed files whose name is a configuration's, if there are any.
    pub fn changed_config(&self, is_config: impl Fn(&str) -> bool) -> Option<Answer> {
        let named = self.paths().filter(|path| is_config(path.rsplit('/').next().unwrap_or(path)));
        let config: Vec<String> = named.map(String::from).collect();
        (!config.is_empty()).then(|| Answer { config, ..Answer::default() })
    }
}

/// What the host is about to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    /// Record a full run. A probe, if there is one, is that run, and must meet the request as `drive` would. The host
    /// asks once.
    Record,
    /// Select tests.
    #[default]
    Select,
}

/// One file that differs from an earlier version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    pub path: String,
    /// What happened to it. A move is a deletion and an addition.
    pub kind: ChangeKind,
    /// The earlier text, when that is known, is UTF-8 and is not huge.
    pub before: Option<String>,
    /// The text now, on the same terms.
    pub after: Option<String>,
}

/// What happened to a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content or its mode differs.
    #[default]
    Modified,
    /// It is gone.
    Deleted,
}

/// A command for the host to run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Probe {
    /// It takes the place of the user's command, inside the same wrappers.
    pub invocation: Invocation,
    /// A glob, within the scratch folder, of the files whose text the plugin wants back.
    pub keep: Option<String>,
}

/// What came of a probe.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// Whether it exited with 0.
    pub succeeded: bool,
    /// Both of its streams, without colour.
    pub output: String,
    /// The text of each file that was to be kept.
    pub files: Vec<String>,
    /// The tests that the parsers read from its output and reports.
    pub tests: Vec<Test>,
    /// Why those may not be all, when the probe was meant to list tests.
    pub problem: Option<String>,
}

impl Reply {
    /// A refusal that names the probe, and quotes the end of its output.
    pub fn failure(&self, probe: &str) -> Unsupported {
        let lines = || self.output.lines().map(str::trim).filter(|line| !line.is_empty());
        let telling = lines().find(|line| line.to_lowercase().contains("error")).or(lines().next_back());
        Unsupported::new(format!("{probe} failed: {}", crate::text::cut(telling.unwrap_or("it printed nothing"), 300)))
    }
}

/// What the plugin replies: a probe, or its conclusions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// What to run before asking again. With one, the other fields are ignored.
    pub probe: Option<Probe>,
    /// Changed build files, lock files and runner configuration. With one, every test runs.
    pub config: Vec<String>,
    /// How this run's surroundings differ from the recorded run's. Then every test runs.
    pub other_environment: Option<String>,
    /// Every test that the command runs now. With neither tests nor groups, the host lists them itself.
    pub tests: Vec<TestId>,
    /// Every group that it runs now, for a harness that selects whole files or packages.
    pub groups: Vec<Group>,
    /// Why those lists may be short.
    pub incomplete: Option<String>,
    /// The tests and groups that a change can reach. The host adds those that the recording lacks.
    pub picks: Vec<Pick>,
    /// The changed files for which the picks are complete.
    pub accounted: Vec<String>,
}

impl Answer {
    /// An answer that asks for this command to be run, and for the files that match `keep`.
    pub fn probe(invocation: Invocation, keep: Option<&str>) -> Self {
        Self { probe: Some(Probe { invocation, keep: keep.map(String::from) }), ..Self::default() }
    }

    /// Selects a test or a group. Of several reasons for one, the first is shown.
    pub fn pick(&mut self, id: impl Into<TestId>, reason: impl Into<String>) -> &mut Self {
        self.picks.push(Pick { id: id.into(), reason: reason.into() });
        self
    }

    /// Says that every test which this file can reach is picked.
    pub fn account_for(&mut self, path: &str) -> &mut Self {
        self.accounted.push(path.to_owned());
        self
    }
}

/// Tests that are selected together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// What [`Want::Only`] is given to run them all.
    pub id: TestId,
    /// What their ids start with.
    pub prefix: String,
}

impl Group {
    /// A group with these fields.
    pub fn new(id: impl Into<TestId>, prefix: impl Into<String>) -> Self {
        Self { id: id.into(), prefix: prefix.into() }
    }
}

/// A test or group that a change can reach.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pick {
    /// The test or group.
    pub id: TestId,
    /// A few words for the user, such as "imports src/cart.js".
    pub reason: String,
}
