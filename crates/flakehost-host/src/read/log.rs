//! Offers a cleaned log to every parser whose markers it holds, and asks why a job failed.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use flakehost_core::Section;
use flakehost_plugin::{Cause, Confidence, Failure, Format, Role};

use super::{Hints, Reader, Reading, parse};
use crate::log::{self, Log};
use crate::registry::{Entry, Fault, Registry};

/// More failed tests than this at once is one event, not so many flakes.
const MANY_TESTS: usize = 10;

/// Every parser's markers in one automaton.
pub(super) struct Markers {
    search: Option<AhoCorasick>,
    /// For each pattern, the name of the parser that listed it.
    owners: Vec<String>,
}

impl Markers {
    fn new(registry: &Registry) -> Self {
        let listed = || registry.entries().iter().flat_map(|e| e.info.markers.iter().map(|m| (&e.info.name, m)));
        let search = AhoCorasick::new(listed().map(|(_, marker)| marker)).ok();
        Self { search, owners: listed().map(|(name, _)| name.clone()).collect() }
    }

    /// The parsers that have a marker in the text, or list none.
    fn filter<'a>(&self, parsers: impl Iterator<Item = &'a Entry>, text: &str) -> Vec<&'a Entry> {
        let Some(search) = &self.search else { return parsers.collect() };
        let mut hits = vec![false; self.owners.len()];
        search.find_overlapping_iter(text).for_each(|hit| hits[hit.pattern().as_usize()] = true);
        let found = |entry: &Entry| self.owners.iter().zip(&hits).any(|(owner, &hit)| hit && *owner == entry.info.name);
        parsers.filter(|entry| entry.info.markers.is_empty() || found(entry)).collect()
    }
}

impl Reader<'_> {
    /// Reads console output, whatever it starts with.
    pub fn read_log(&self, raw: String, hints: &Hints) -> Result<Reading, Fault> {
        let mut log = log::clean(raw);
        log.succeeded = hints.succeeded.or(log.succeeded);
        log.annotations.extend(hints.annotations.iter().cloned());
        let hints = Hints { annotations: log.annotations.clone(), succeeded: log.succeeded, dir: hints.dir.clone() };
        let mut reading = Reading::of(match self.forced {
            Some(entry) => vec![parse(entry, &hints.input(&log.text, Format::Log))?],
            None => self.ask(Role::Harness, &log.text, &hints)?,
        });
        reading.sections.retain(says_something);
        if self.forced.is_none() && reading.failed().next().is_none() {
            reading.join(Reading::of(self.ask(Role::Fallback, &failed_steps(&log), &hints)?));
        }
        reading.started = log.started.or(reading.started);
        reading.log = Some(log);
        Ok(reading)
    }

    /// Every sure parser reads the text; failing that, the first unsure one that finds something.
    fn ask(&self, role: Role, text: &str, hints: &Hints) -> Result<Vec<Section>, Fault> {
        let markers = self.markers.get_or_init(|| Markers::new(self.registry));
        let (mut text, mut sections, mut unsure) = (Cow::Borrowed(text), Vec::new(), Vec::new());
        for entry in markers.filter(self.parsers(role), &text) {
            let input = hints.input(&text, Format::Log);
            match entry.call(|plugin| plugin.detect(&input))? {
                Confidence::Sure => {
                    let mut section = parse(entry, &input)?;
                    let owned = std::mem::take(&mut section.parsed.owned);
                    if !owned.is_empty() {
                        text = without(&text, owned).into();
                    }
                    sections.push(section);
                }
                Confidence::No => {}
                _ => unsure.push(entry),
            }
        }
        for entry in unsure {
            if sections.is_empty() {
                sections.extend(Some(parse(entry, &hints.input(&text, Format::Log))?).filter(says_something));
            }
        }
        Ok(sections)
    }

    /// Why the job failed, when its failed tests are not the answer.
    pub fn job_cause(&self, reading: &Reading) -> Result<Option<Cause>, Fault> {
        let failed = reading.failed().count();
        if failed > MANY_TESTS {
            let cause = Cause::new("many-tests", &format!("{failed} tests failed at once"), 0.9);
            return Ok(Some(cause.hint("Look for what they share: a fixture, a service or the change itself.")));
        }
        let Some(log) = reading.log.as_ref().filter(|log| failed == 0 && log.succeeded != Some(true)) else {
            return Ok(None);
        };
        let text = failed_steps(log);
        let mut failure = Failure::job(&text);
        failure.annotations = log.annotations.clone();
        self.registry.classify(&failure)
    }
}

fn says_something(section: &Section) -> bool {
    !section.parsed.tests.is_empty() || !section.parsed.errors.is_empty() || section.parsed.totals.is_some()
}

fn failed_steps(log: &Log) -> Cow<'_, str> {
    match log.failed.as_slice() {
        [] => log.text.as_str().into(),
        [only] => log.text[only.clone()].into(),
        several => several.iter().map(|range| &log.text[range.clone()]).collect(),
    }
}

fn without(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let (mut rest, mut from) = (String::new(), 0);
    for range in ranges {
        rest.push_str(text.get(from..range.start).unwrap_or(""));
        from = from.max(range.end);
    }
    rest + &text[from..]
}
