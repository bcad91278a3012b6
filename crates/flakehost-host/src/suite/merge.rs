//! Joins what a run printed with the reports that it wrote, so that neither hides a failure of the other.

use std::collections::HashMap;

use flakehost_core::{Counts, Section};
use flakehost_plugin::{Parsed, Test, TestId};

use crate::read::Reading;

/// Matching failures by name takes time in the square of their number. A run with more is red in any case.
const MATCHED_FAILURES: usize = 500;

/// A report that the plugin asked for replaces the tests that it read from the console.
pub(super) fn prefer_own_report(console: &mut Reading, report: Reading) {
    let mut sections = std::mem::take(&mut console.sections);
    for mut section in report.sections {
        if let Some(at) = sections.iter().position(|known| known.harness == section.harness) {
            inherit(&mut section.parsed, sections.remove(at).parsed);
        }
        sections.insert(0, section);
    }
    console.sections = Reading::of(sections).sections;
}

/// The user's reports say which tests there are. The console can still know more of how one failed, and of others.
pub(super) fn prefer_users_report(console: &mut Reading, mut report: Reading) {
    let mut unclaimed: Vec<Test> = report.failed().cloned().collect();
    for section in std::mem::take(&mut console.sections) {
        let (unnamed, Section { harness, mut parsed }) = (Counts::of(&section).unnamed_failures(), section);
        let at = report.sections.iter().position(|section| section.harness == harness);
        let reported = &mut report.sections[at.unwrap_or(0)].parsed;
        let mut failing: HashMap<TestId, Test> = (std::mem::take(&mut parsed.tests).into_iter())
            .filter(Test::ever_failed)
            .map(|test| (test.id.clone(), test))
            .collect();
        unclaimed.retain(|test| !failing.contains_key(&test.id));
        for test in &mut reported.tests {
            if let Some(printed) =
                failing.remove(&test.id).filter(|printed| !test.ended_failed() || printed.ended_failed())
            {
                let reported = std::mem::replace(&mut test.attempts, printed.attempts);
                let pairs = test.attempts.iter_mut().rev().zip(reported.iter().rev());
                pairs.for_each(|(attempt, timed)| attempt.duration_ms = attempt.duration_ms.or(timed.duration_ms));
            }
        }
        let mut missing: Vec<Test> = failing.into_values().filter(Test::ended_failed).collect();
        missing.sort_by(|a, b| a.id.cmp(&b.id));
        if at.is_none() {
            missing.retain(|printed| !claim(printed, &mut unclaimed));
            if unnamed > unclaimed.len() as u64 {
                reported.errors.push(format!("{harness} counts more failed tests than the report names"));
            }
        }
        reported.tests.extend(missing);
        inherit(reported, parsed);
    }
    console.sections = Reading::of(report.sections).sections;
}

/// Takes from a report's failures the one that the console printed under another parser's id, if there is one.
fn claim(printed: &Test, reported: &mut Vec<Test>) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let names = |test: &Test| [test.name.as_deref().unwrap_or(test.id.as_str()), test.id.as_str()].map(letters);
    let [title, id] = names(printed);
    let is_same = |other: &Test| {
        let [other_title, other_id] = names(other);
        reported.len() > MATCHED_FAILURES || other_id.contains(&title) || id.contains(&other_title)
    };
    reported.iter().position(is_same).map(|at| reported.swap_remove(at)).is_some()
}

/// A report cannot show that the run stopped early, failed outside its tests, or was replayed.
fn inherit(report: &mut Parsed, console: Parsed) {
    report.ending = report.ending.max(console.ending);
    report.cached |= console.cached;
    console.ordering.into_iter().for_each(|(key, value)| _ = report.ordering.entry(key).or_insert(value));
    let new: Vec<String> = console.errors.into_iter().filter(|error| !report.errors.contains(error)).collect();
    report.errors.extend(new);
}
