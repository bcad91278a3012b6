//! Turns a log or a report into tests, by asking the parsers.

mod file;
mod log;
mod markers;
mod masks;
mod nested;
mod reading;
mod tasks;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use flakehost_core::Section;
use flakehost_plugin::{Confidence, Ending, Format, Hook, Input, Parsed, Role};

pub use file::Text;
pub use reading::Reading;
pub(crate) use tasks::TaskReading;

use crate::packages::Packages;
use crate::registry::{Entry, Fault, Registry};

/// The most attempts that one parser may find in one text. A runner that reports more is stuck in a loop.
const RESULT_LIMIT: usize = 1_000_000;

/// What is known of a text besides itself.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// The folder that the harness ran in.
    pub dir: Option<String>,
    /// The CI job's error annotations.
    pub annotations: Vec<String>,
    /// Whether the command or job succeeded.
    pub succeeded: Option<bool>,
}

impl Hints {
    fn input<'a>(&self, text: &'a str, format: Format) -> Input<'a> {
        let mut input = Input::log(text);
        input.format = format;
        (input.dir, input.annotations, input.succeeded) = (self.dir.clone(), self.annotations.clone(), self.succeeded);
        input
    }
}

/// Reads texts with the parsers of a registry. One reader serves many texts and threads.
#[derive(Clone)]
pub struct Reader<'a> {
    pub registry: &'a Registry,
    /// The parser that the user chose, which reads every log whether or not it detects it.
    pub forced: Option<&'a Entry>,
    framings: Arc<nested::Framings>,
    markers: Arc<OnceLock<markers::Markers>>,
    pub(crate) masks: Arc<masks::Masks>,
    pub(crate) packages: Option<Arc<Packages>>,
}

impl<'a> Reader<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self {
            registry,
            forced: None,
            markers: Arc::default(),
            framings: Arc::default(),
            masks: Arc::default(),
            packages: None,
        }
    }

    /// The same reader for the project at `root`. If that has several packages, each test's id carries its own.
    pub fn in_project(self, root: &Path) -> Self {
        Self { packages: Some(Arc::new(Packages::new(root, self.registry))), ..self }
    }

    /// The root that [`in_project`](Self::in_project) was given.
    pub fn root(&self) -> Option<&Path> {
        self.packages.as_ref().map(|packages| packages.root.as_path())
    }

    /// A reader that uses only the named parser, when there is a name.
    pub fn with_parser(registry: &'a Registry, parser: Option<&str>) -> Result<Self> {
        let forced = parser.map(|name| registry.named(name)).transpose()?;
        if let Some(entry) = forced.filter(|entry| !entry.info.has(Hook::Parse)) {
            anyhow::bail!("the plugin `{}` is not a parser. `flakehost plugin list` shows which are", entry.info.name);
        }
        Ok(Self { forced, ..Self::new(registry) })
    }

    /// Reads a report or a log. A text that no parser knows gives a reading with no sections.
    pub fn read(&self, text: String, hints: &Hints) -> Result<Reading, Fault> {
        match self.read_document(&text, hints)? {
            Some(reading) => Ok(reading),
            None => self.read_log(text, hints),
        }
    }

    /// Reads a text with one parser, without cleaning it or asking whether the parser detects it.
    pub fn read_with(&self, parser: &Entry, text: &str, hints: &Hints) -> Result<Reading, Fault> {
        Ok(Reading::of(vec![self.parse(parser, &hints.input(text, Format::of(text)))?]))
    }

    /// An XML or JSON document has one producer, so only the surest parser reads it.
    fn read_document(&self, text: &str, hints: &Hints) -> Result<Option<Reading>, Fault> {
        let input = hints.input(text, Format::of(text));
        if input.is_log() {
            return Ok(None);
        }
        let mut best = None;
        // The chosen parser goes first, but a harness's console parser may not know the format of its reports.
        for entry in self.forced.into_iter().chain(self.parsers(Role::Harness)) {
            let confidence = entry.call(|plugin| plugin.detect(&input))?;
            let is_forced = self.forced.is_some_and(|forced| std::ptr::eq(forced, entry));
            if confidence == Confidence::Sure || (is_forced && confidence != Confidence::No) {
                best = Some(entry);
                break;
            }
            best = best.or((confidence != Confidence::No).then_some(entry));
        }
        best.map(|entry| Ok(Reading::of(vec![self.parse(entry, &input)?]))).transpose()
    }

    fn parsers(&self, role: Role) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.registry.with_hook(Hook::Parse).filter(move |entry| entry.info.role == role)
    }

    /// The names of the parsers that a text is offered to.
    pub fn tried(&self) -> Vec<&'a str> {
        let all = self.parsers(Role::Harness).filter(|_| self.forced.is_none());
        self.forced.into_iter().chain(all).map(|entry| entry.info.name.as_str()).collect()
    }

    /// Calls a parser, refuses an answer that breaks the trait's promises, and takes the secrets out of it.
    fn parse(&self, entry: &Entry, input: &Input) -> Result<Section, Fault> {
        let mut parsed: Parsed = entry.call(|plugin| plugin.parse(input))?;
        if let Some(test) = parsed.tests.iter().find(|test| test.attempts.is_empty()) {
            return Err(entry.fault(format!("it gave the test `{}` no attempts", test.id)));
        }
        if parsed.owned.iter().any(|range| input.text.get(range.clone()).is_none()) {
            return Err(entry.fault("it claimed a range that is not in the text"));
        }
        limit_results(&mut parsed);
        for test in parsed.tests.iter_mut().filter(|test| test.id.as_str().is_empty()) {
            test.id = "(no name)".into();
        }
        self.masks.apply(&mut parsed);
        Ok(Section { harness: entry.info.name.clone(), parsed })
    }
}

/// Drops the results past the limit. The run then has an error and no summary, so it has crashed.
fn limit_results(parsed: &mut Parsed) {
    let mut room = RESULT_LIMIT;
    if parsed.tests.iter().map(|test| test.attempts.len()).sum::<usize>() > room {
        parsed.tests.retain_mut(|test| {
            test.attempts.truncate(room);
            room -= test.attempts.len();
            !test.attempts.is_empty()
        });
        parsed.tests.shrink_to_fit();
        parsed.errors.insert(0, format!("it has more than the limit of {RESULT_LIMIT} test results"));
        (parsed.ending, parsed.totals) = (Ending::CutOff, None);
    }
}
