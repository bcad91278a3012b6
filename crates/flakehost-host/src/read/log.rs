//! Offers a cleaned log to every parser whose markers it holds, and asks why a job failed.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use flakehost_core::Section;
use flakehost_plugin::drive::Command;
use flakehost_plugin::{Cause, Confidence, Ending, Failure, Format, Hook, Input, Role};
use rayon::prelude::*;

use super::markers::Markers;
use super::{Hints, Reader, Reading, TaskReading};
use crate::log::{self, Log};
use crate::registry::{Entry, Fault};

/// When more tests than this fail at once, they are taken to share one cause.
const MANY_TESTS: usize = 10;
pub(super) const LONG_LOG: usize = 1 << 20;

impl Reader<'_> {
    /// Reads console output, whatever it starts with. Output with a [`Hints::dir`] was made here, and is no CI log.
    pub fn read_log(&self, raw: String, hints: &Hints) -> Result<Reading, Fault> {
        self.read_output(raw, hints, &Command::default())
    }

    /// The same, for the output of a command that runs tasks.
    pub(crate) fn read_output(&self, raw: String, hints: &Hints, command: &Command) -> Result<Reading, Fault> {
        self.read_cleaned(if hints.dir.is_some() { log::local(raw) } else { log::clean(raw) }, hints, command)
    }

    pub(super) fn read_cleaned(&self, mut log: Log, hints: &Hints, command: &Command) -> Result<Reading, Fault> {
        log.succeeded = hints.succeeded.or(log.succeeded);
        if log.failed.is_empty() && log.succeeded != Some(true) {
            log.failed.push(0..log.text.len());
        }
        let mut known = hints.annotations.clone();
        known.retain(|annotation| !log.annotations.contains(annotation));
        log.annotations.extend(known);
        let hints = Hints { annotations: log.annotations.clone(), succeeded: log.succeeded, dir: hints.dir.clone() };

        let failed = failed_steps(&log);
        let (mut tasks, has_every_task) = self.read_tasks(&failed, &hints, command)?;
        let is_deferred = log.deferred && !tasks.iter().flat_map(|task| &task.sections).any(has_failure);
        let passed_hints =
            Hints { succeeded: (!is_deferred).then_some(true), dir: hints.dir.clone(), ..Hints::default() };
        for text in passed_steps(&log).filter(|text| !text.is_empty()) {
            for mut task in self.read_tasks(text, &passed_hints, command)?.0 {
                if !is_deferred {
                    task.sections = task.sections.into_iter().map(keep_passes).collect();
                }
                tasks.push(task);
            }
        }
        // Only a run that was made here is taken apart again.
        let keeps_tasks = hints.dir.is_some() && tasks.iter().any(TaskReading::is_named);
        let mut sections: Vec<Section> = match keeps_tasks {
            true => tasks.iter().flat_map(|task| task.sections.clone()).collect(),
            false => tasks.drain(..).flat_map(|task| task.sections).collect(),
        };
        if self.forced.is_none() && !sections.iter().any(has_failure) {
            sections.extend(self.parse_with_role(
                Role::Fallback,
                if log.failed.is_empty() { &log.text } else { &failed },
                &hints,
            )?);
        }
        sections.retain(has_content);
        self.mark_replay(&log.text, &mut sections)?;
        let mut reading = Reading::of(sections);
        (reading.tasks, reading.has_every_task) = (tasks, has_every_task);
        reading.started = log.started.or(reading.started);
        reading.log = Some(log);
        Ok(reading)
    }

    /// Marks the sections as cached when a launcher printed some of the log from its cache.
    pub(crate) fn mark_replay(&self, log: &str, sections: &mut [Section]) -> Result<(), Fault> {
        for entry in self.registry.with_hook(Hook::Launch) {
            if !sections.is_empty() && entry.call(|plugin| plugin.replayed(&Input::log(log)))? {
                sections.iter_mut().for_each(|section| section.parsed.cached = true);
            }
        }
        Ok(())
    }

    pub(super) fn harnesses(&self, text: &str, hints: &Hints) -> Result<Vec<Section>, Fault> {
        match self.forced {
            _ if text.is_empty() => Ok(Vec::new()),
            Some(entry) => {
                let view = self.framings.find(&[entry], text)?.view(entry, text);
                Ok(vec![self.parse(entry, &hints.input(&view, Format::Log))?])
            }
            None => self.parse_with_role(Role::Harness, text, hints),
        }
    }

    /// Every sure parser reads the text; failing that, the first unsure one that finds something.
    fn parse_with_role(&self, role: Role, text: &str, hints: &Hints) -> Result<Vec<Section>, Fault> {
        let markers = self.markers.get_or_init(|| Markers::new(self.registry));
        let (mut text, mut sections, mut unsure) = (Cow::Borrowed(text), Vec::new(), Vec::new());
        let offered = markers.filter(self.parsers(role), &text);
        let mut nested = self.framings.find(&offered, &text)?;
        let mut waiting = VecDeque::from(offered.clone());
        while !waiting.is_empty() {
            let offer = |entry: &&Entry| {
                let detect = |text: &str| entry.call(|plugin| plugin.detect(&hints.input(text, Format::Log)));
                // Hiding a part takes a copy of the log, which a parser that finds nothing in the whole does not need.
                let in_whole = detect(&text)?;
                let view = if in_whole == Confidence::No { Cow::Borrowed(&*text) } else { nested.view(entry, &text) };
                let confidence = if let Cow::Owned(view) = &view { detect(view)? } else { in_whole };
                let input = hints.input(&view, Format::Log);
                Ok((confidence, (confidence == Confidence::Sure).then(|| self.parse(entry, &input)).transpose()?))
            };
            // A long log is parsed in parallel. If a parser claims part of it, the later ones run again on the rest.
            let answers: Vec<Result<_, Fault>> = match text.len() {
                ..LONG_LOG => waiting.iter().take(1).map(offer).collect(),
                _ => waiting.par_iter().with_max_len(1).map(offer).collect(),
            };
            for answer in answers {
                let ((confidence, section), entry) = (answer?, waiting.pop_front());
                let Some(mut section) = section else {
                    unsure.extend(entry.filter(|_| confidence != Confidence::No));
                    continue;
                };
                let owned = std::mem::take(&mut section.parsed.owned);
                sections.push(section);
                if !owned.is_empty() {
                    text = without(&text, owned).into();
                    nested = self.framings.find(&offered, &text)?;
                    break;
                }
            }
        }
        for entry in unsure {
            if sections.is_empty() {
                let view = nested.view(entry, &text);
                sections.extend(Some(self.parse(entry, &hints.input(&view, Format::Log))?).filter(has_content));
            }
        }
        Ok(sections)
    }

    /// Why the job failed, when no test did or too many did.
    pub fn job_cause(&self, reading: &Reading) -> Result<Option<Cause>, Fault> {
        let failed = reading.failed().count();
        if failed > MANY_TESTS {
            let cause = Cause::new("many-tests", &format!("{failed} tests failed at once"), 0.9);
            return Ok(Some(cause.hint("Look for what they share: a fixture, a service or the change itself.")));
        }
        let Some(log) = reading.log.as_ref().filter(|log| failed == 0 && log.succeeded != Some(true)) else {
            return Ok(None);
        };
        let mut text = failed_steps(log);
        // Classifiers recognise a command by its `$ `. They read only the end of a long log, so it is not copied.
        if let Some(command) = log.command.as_ref().filter(|_| text.len() < 1 << 20) {
            text = format!("$ {command}\n{text}").into();
        }
        let mut failure = Failure::job(&text);
        failure.annotations = log.annotations.clone();
        self.registry.classify(&failure)
    }
}

pub(super) fn has_content(section: &Section) -> bool {
    !section.parsed.tests.is_empty() || !section.parsed.errors.is_empty() || section.parsed.totals.is_some()
}

fn has_failure(section: &Section) -> bool {
    section.parsed.tests.iter().any(|test| test.ended_failed())
}

/// Drops the failures that a successful step printed: it passed, so they were expected. Its passes and retries stay.
fn keep_passes(mut section: Section) -> Section {
    let parsed = &mut section.parsed;
    let named = parsed.tests.len();
    parsed.tests.retain(|test| !test.ended_failed());
    if parsed.tests.len() < named {
        parsed
            .warnings
            .push(format!("failures printed in a step that passed are left out: {}", named - parsed.tests.len()));
    }
    parsed.errors.clear();
    // Counted as skipped, so that no pass is inferred for them.
    if let Some(totals) = &mut parsed.totals {
        totals.skipped = totals.skipped.saturating_add(std::mem::take(&mut totals.failed));
    }
    if parsed.ending == Ending::CutOff && parsed.totals.is_none() {
        parsed.ending = Ending::Finished;
    }
    section
}

/// The text before, between and after the failed steps.
fn passed_steps(log: &Log) -> impl Iterator<Item = &str> {
    let starts = std::iter::once(0).chain(log.failed.iter().map(|range| range.end));
    let ends = log.failed.iter().map(|range| range.start).chain([log.text.len()]);
    starts.zip(ends).map(|(start, end)| &log.text[start..end])
}

fn failed_steps(log: &Log) -> Cow<'_, str> {
    match log.failed.as_slice() {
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
    rest + text.get(from..).unwrap_or("")
}
