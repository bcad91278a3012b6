//! What all the parsers together found in one run.

use flakehost_core::{Section, Signature, judge};
use flakehost_plugin::{Ending, Outcome, Test};
use foldhash::{HashMap, HashMapExt};
use jiff::Timestamp;

use crate::log::Log;

/// The most failures that are kept of tests with one name.
const FAILURES_PER_ID: usize = 5;

/// The tests of one run. No id occurs twice.
#[derive(Default)]
#[non_exhaustive]
pub struct Reading {
    /// One for each harness that was found.
    pub sections: Vec<Section>,
    pub started: Option<Timestamp>,
    /// The cleaned console output, when the run had any.
    pub log: Option<Log>,
    /// What each task printed, for a command that was run here and had tasks.
    pub(crate) tasks: Vec<super::TaskReading>,
    /// Whether its launcher ran every task to its end, and said which failed.
    pub(crate) has_every_task: bool,
}

impl Reading {
    /// Joins sections: one for each harness, and one entry for each id.
    pub fn of(found: Vec<Section>) -> Self {
        let started = found.iter().filter_map(|section| timestamp(section.parsed.started.as_deref()?)).min();
        let mut sections: Vec<Section> = Vec::new();
        for Section { harness, parsed } in found {
            let Some(Section { parsed: known, .. }) = sections.iter_mut().find(|known| known.harness == harness) else {
                sections.push(Section { harness, parsed });
                continue;
            };
            known.tests.extend(parsed.tests);
            known.errors.extend(parsed.errors);
            known.warnings.extend(parsed.warnings);
            known.ending = known.ending.max(parsed.ending);
            known.deselected = known.deselected.saturating_add(parsed.deselected);
            known.cached |= parsed.cached;
            known.ordering.extend(parsed.ordering);
            known.totals = known.totals.zip(parsed.totals).map(|(mut sum, more)| {
                sum += more;
                sum
            });
        }
        merge_duplicate_ids(&mut sections);
        Self { sections, started, ..Self::default() }
    }

    /// Joins the files of one run.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = parts.into_iter().collect();
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let started = parts.iter().filter_map(|part| part.started).min();
        let log = parts.iter_mut().find_map(|part| part.log.take());
        Self { started, log, ..Self::of(parts.into_iter().flat_map(|part| part.sections).collect()) }
    }

    /// Adds another part of the same run.
    pub fn join(&mut self, other: Self) {
        if !other.sections.is_empty() {
            *self = Self::all([std::mem::take(self), other]);
        }
    }

    /// Each test, with the name of its harness.
    pub fn tests(&self) -> impl Iterator<Item = (&str, &Test)> {
        self.sections.iter().flat_map(|section| section.parsed.tests.iter().map(|test| (&*section.harness, test)))
    }

    pub fn test(&self, id: &str) -> Option<&Test> {
        self.tests().map(|(_, test)| test).find(|test| test.id.as_str() == id)
    }

    /// The ids of the tests that passed or failed.
    pub fn executed(&self) -> impl Iterator<Item = &str> {
        self.tests().filter(|(_, test)| test.outcome() != Outcome::Skipped).map(|(_, test)| test.id.as_str())
    }

    /// The tests whose last attempt failed.
    pub fn failed(&self) -> impl Iterator<Item = &Test> {
        self.tests().map(|(_, test)| test).filter(|test| test.ended_failed())
    }

    /// How many failures the harnesses' summaries count beyond those that were named.
    pub fn unnamed_failures(&self) -> u64 {
        judge::unnamed_failures(&self.sections)
    }

    /// Whether any test was named or counted.
    pub fn has_results(&self) -> bool {
        judge::has_results(&self.sections)
    }

    /// The worst ending of any harness.
    pub fn ending(&self) -> Ending {
        judge::ending(&self.sections)
    }

    /// Whether every harness ran all of its tests and printed its summary.
    pub fn is_complete(&self) -> bool {
        self.ending() == Ending::Finished
    }

    /// Failures of the run itself, such as a collection error.
    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().flat_map(|section| &section.parsed.errors).map(String::as_str)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().flat_map(|section| &section.parsed.warnings).map(String::as_str)
    }

    /// Why the text alone shows a run that failed or stopped with no test to blame.
    pub fn crash(&self) -> Option<String> {
        judge::crash_in_output(&self.sections)
    }
}

/// Two tests with one name are not a retry: of each id, only the entry that did worst is kept.
fn merge_duplicate_ids(sections: &mut [Section]) {
    let count = sections.iter().map(|section| section.parsed.tests.len()).sum();
    let mut worst = HashMap::<&str, (usize, usize)>::with_capacity(count);
    let mut dropped = Vec::new();
    let badness = |(section, at): (usize, usize)| {
        let test = &sections[section].parsed.tests[at];
        (test.outcome(), test.ever_failed(), test.attempts.len())
    };
    for (section, Section { parsed, .. }) in sections.iter().enumerate() {
        for (at, test) in parsed.tests.iter().enumerate() {
            let (here, kept) = ((section, at), worst.entry(test.id.as_str()).or_insert((section, at)));
            if *kept != here {
                dropped.push(if badness(here) > badness(*kept) { std::mem::replace(kept, here) } else { here });
            }
        }
    }
    // A duplicate's failure with another signature is kept. Otherwise a quarantine of one would excuse both.
    let test = |(section, at): (usize, usize)| &sections[section].parsed.tests[at];
    let failing = dropped.iter().map(|&place| test(place)).filter(|gone| gone.ended_failed());
    let failures: Vec<_> = failing
        .filter_map(|gone| {
            Some((worst[gone.id.as_str()], gone.attempts.last().filter(|a| a.message.is_some())?.clone()))
        })
        .collect();
    for ((section, at), failure) in failures {
        let (attempts, signature) = (&mut sections[section].parsed.tests[at].attempts, Signature::of(&failure));
        if attempts.len() < FAILURES_PER_ID && !attempts.iter().any(|known| Signature::of(known).matches(&signature)) {
            attempts.insert(attempts.len() - 1, failure);
        }
    }
    dropped.sort_unstable();
    for gone in dropped.chunk_by(|a, b| a.0 == b.0) {
        let (section, parsed) = (gone[0].0, &mut sections[gone[0].0].parsed);
        // The summary counted each duplicate, and must stay comparable with the tests that are named.
        if let Some(totals) = &mut parsed.totals {
            let failures = gone.iter().filter(|&&(_, at)| parsed.tests[at].ended_failed()).count() as u64;
            let moved = failures.min(totals.failed);
            (totals.failed, totals.passed) = (totals.failed - moved, totals.passed.saturating_add(moved));
        }
        let mut at = 0..;
        parsed.tests.retain(|_| at.next().is_some_and(|at| gone.binary_search(&(section, at)).is_err()));
    }
}

/// A time as reports spell it. One without a zone is taken as UTC: it only has to order runs.
fn timestamp(text: &str) -> Option<Timestamp> {
    // 1e11 is the year 1973 in milliseconds and 5138 in seconds, so the size tells the two units apart.
    let since_1970 = |n: f64| Timestamp::from_millisecond(if n < 1e11 { n * 1000.0 } else { n } as i64).ok();
    let in_utc = || jiff::tz::TimeZone::UTC.to_timestamp(text.trim().parse().ok()?).ok();
    (text.trim().parse().ok())
        .or_else(in_utc)
        .or_else(|| jiff::fmt::rfc2822::parse(text.trim()).ok().map(|zoned| zoned.timestamp()))
        .or_else(|| since_1970(text.trim().parse().ok()?))
}
