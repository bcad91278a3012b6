//! Finds the failures of a full run that a selection left out.

use std::collections::{BTreeSet, HashSet};

use flakehost_core::{History, Kind, Policy, Revision, Run, Section, Verdict, analyze};
use flakehost_host::read::Reading;
use flakehost_plugin::{Ending, Outcome, Parsed, Test};

use crate::recording::{Fallback, Recording};
use crate::results::{Check, Other, Plan};

/// The tests that two full runs of one revision and command show to be flaky, by the core's rules of evidence.
pub(crate) fn flaky_between(first: &[Section], second: &[Section]) -> BTreeSet<String> {
    let mut history = History::default();
    for (sequence, sections) in (1..).zip([first, second]) {
        let mut run = Run::new(format!("{sequence}"), Kind::Plain);
        (run.sequence, run.revision, run.command_key) = (sequence, Some(Revision::commit("")), Some(String::new()));
        history.add(run, sections);
    }
    analyze(&history, &Policy::default()).with_verdict(Verdict::Flaky).map(|score| score.id.to_string()).collect()
}

/// A run of which only the outcomes were kept.
pub(crate) fn run_of<'a>(outcomes: impl Iterator<Item = (&'a str, Outcome)>) -> [Section; 1] {
    let tests = outcomes.map(|(id, outcome)| Test::new(id, outcome)).collect();
    [Section { harness: String::new(), parsed: Parsed::new(tests, Ending::Finished) }]
}

impl Plan {
    fn covers(&self, id: &str) -> bool {
        let in_a_group = |prefix: &String| id.starts_with(prefix) || prefix.strip_prefix(id).is_some_and(is_separator);
        self.fallback.is_some()
            || self.selected.iter().any(|entry| entry.id == id)
            || self.selected_prefixes.iter().any(in_a_group)
    }
}

/// A file or package that cannot be loaded fails under its bare name, which its tests' ids go on from.
fn is_separator(rest: &str) -> bool {
    !rest.contains(char::is_alphanumeric)
}

impl Check {
    /// Sorts the failures of a full run into old and new.
    pub fn of(full: &Reading, already_failing: &[String]) -> Self {
        let failed: BTreeSet<String> = full.failed().map(|test| test.id.to_string()).collect();
        let (already_failing, new_failures) = failed.into_iter().partition(|id| already_failing.contains(id));
        Self { already_failing, new_failures, total: full.tests().count() as u64, ..Self::default() }
    }

    /// A check that had nothing to compare with, so that no failure is known to be new.
    pub fn without_selection(full: &Reading, (kind, why): Fallback) -> Self {
        Self { unchecked: Some(why), unchecked_kind: Some(kind), new_failures: Vec::new(), ..Self::of(full, &[]) }
    }

    /// Finds the new failures that a plan left out, or that its run, if there was one, did not execute.
    pub fn audit(&mut self, plan: &Plan, ran: Option<&Reading>) {
        let executed: Option<HashSet<&str>> = ran.map(|ran| ran.executed().collect());
        let was_run = |id: &str| executed.as_ref().map_or_else(|| plan.covers(id), |executed| executed.contains(id));
        self.misses = self.new_failures.iter().filter(|id| !was_run(id)).cloned().collect();
        self.selected = if plan.fallback.is_some() { self.total } else { plan.selected.len() as u64 };
        (self.checked, self.recording, self.changed) = (true, plan.recording.clone(), plan.changed.clone());
    }

    /// Finds the new failures that another selector's run did not execute.
    pub fn audit_other(&mut self, name: &str, ran: &Reading) {
        let executed: HashSet<&str> = ran.executed().collect();
        let misses = self.new_failures.iter().filter(|id| !executed.contains(id.as_str())).cloned().collect();
        self.others.push(Other { name: name.into(), executed: executed.len() as u64, misses });
        self.checked = true;
    }

    pub fn has_suspects(&self) -> bool {
        !self.misses.is_empty() || self.others.iter().any(|other| !other.misses.is_empty())
    }

    /// Whether a miss is the result. With no selection of our own, those of the other selectors are.
    pub fn has_misses(&self) -> bool {
        if self.unchecked.is_some() { self.has_suspects() } else { !self.misses.is_empty() }
    }

    pub(crate) fn suspects(&self) -> BTreeSet<String> {
        self.misses.iter().chain(self.others.iter().flat_map(|other| &other.misses)).cloned().collect()
    }

    /// Takes what a rerun showed to be flaky: a suspect among those is no miss.
    pub(crate) fn clear_flakes(&mut self, flaky: &BTreeSet<String>) {
        let flaky = &self.suspects() & flaky;
        let lists = [&mut self.misses, &mut self.new_failures].into_iter();
        for list in lists.chain(self.others.iter_mut().map(|other| &mut other.misses)) {
            list.retain(|id| !flaky.contains(id));
        }
        self.flaky = flaky.into_iter().chain(self.flaky.drain(..)).collect::<BTreeSet<_>>().into_iter().collect();
        self.rerun = true;
    }

    /// The verdict that an earlier recording of this revision saved, with what this further run of it shows.
    pub fn repeated(earlier: &Recording, full: &Reading) -> Option<Self> {
        let mut check = earlier.verdict.clone().filter(|verdict| verdict.checked)?;
        let recorded = run_of(earlier.tests.iter().map(|(id, &outcome)| (id.as_str(), outcome)));
        let flaky = flaky_between(&recorded, &full.sections);
        check.clear_flakes(&flaky);
        check.flaky.extend(full.failed().map(|test| test.id.to_string()).filter(|id| flaky.contains(id)));
        check.flaky.sort();
        check.flaky.dedup();
        Some(check)
    }
}
