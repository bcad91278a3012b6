//! Which run to make next. Short retries come first, so that a plain bug fails quickly.

use std::collections::{BTreeSet, HashSet};

use flakehost_plugin::TestId;
use flakehost_plugin::drive::Isolation;

use super::{AloneResult, Failure, RetryState, Step, TestRecord};
use crate::RetryMode;

const NEW_FLAKE: &str = "a new flake must pass among its neighbours too";
const KNOWN_FLAKE: &str = "that is the retry of a known flake";

impl RetryState<'_> {
    /// The next run, with why it must be so wide, or none when the build is decided.
    pub fn next_step(&self) -> Option<(Step, String)> {
        if !self.refusals.is_empty() || self.mass_failure.is_some() {
            return None;
        }
        (self.retry_alone().map(|step| (step, String::new())))
            .or_else(|| self.can_still_pass().then(|| self.rerun().or_else(|| self.burn_in()))?)
    }

    /// Whether reruns are still worth their time.
    pub(super) fn can_still_pass(&self) -> bool {
        let has_reruns_left = |record| self.reruns_of(self.unit_of(record)) < self.options.retries;
        let failed_burn_in =
            |record: &TestRecord| record.is_new_test && record.test.ever_failed() && !self.is_quarantined(record);
        self.unexcused().all(|(record, failure)| failure.alone != AloneResult::Failed && has_reruns_left(record))
            && self
                .tests
                .values()
                .filter(|record| record.test.ever_failed())
                .all(|record| self.why_inexcusable(record).is_none() && !failed_burn_in(record))
    }

    fn reruns_of(&self, unit: Option<&str>) -> u32 {
        let of = |unit: Option<&str>| self.reruns.get(&unit.map(str::to_owned)).copied().unwrap_or(0);
        of(None) + unit.map_or(0, |unit| of(Some(unit)))
    }

    fn retry_alone(&self) -> Option<Step> {
        // Quarantined tests are retried only for the ledger's sake, and so only while they are few.
        let are_few = self.failed.len() <= self.options.max_failures;
        let due = self.failures().filter(|&(record, failure)| {
            self.is_due_alone(record, failure) && (are_few || !self.is_quarantined(record))
        });
        let due: Vec<&TestRecord> = due.map(|(record, _)| record).collect();
        if due.is_empty() || self.cannot_select_tests.is_some() {
            return None;
        }
        // The rerun of a new flake's unit has the skipped tests anyway. For the others, this retry is the only one.
        let last_chance = due.iter().filter(|record| self.one_pass_is_enough(record) || self.is_quarantined(record));
        let units: HashSet<_> =
            last_chance.filter(|_| self.doubt.is_none()).map(|record| self.unit_of(record)).collect();
        let may_be_held_back = |id: &&TestId| {
            let record = &self.tests[*id];
            // Where each test is a unit, one can still wait for another.
            let is_near = units.contains(&self.unit_of(record)) || self.capabilities.isolation == Isolation::Test;
            !units.is_empty() && is_near && self.is_selectable(&record.harness)
        };
        let skipped: Vec<TestId> = self.skipped.named.iter().filter(may_be_held_back).cloned().collect();
        let failed: Vec<TestId> = due.iter().map(|record| record.test.id.clone()).collect();
        let covers_whole_units = self.covers_whole_units(&due, failed.iter().chain(&skipped).collect());
        Some(Step::Alone { failed, skipped, covers_whole_units })
    }

    fn is_due_alone(&self, record: &TestRecord, failure: &Failure) -> bool {
        let unit_is_the_retry = self.mode == RetryMode::Unit
            && record.is_known_flake
            && self.capabilities.isolation != Isolation::Test
            && self.cannot_select_units.is_none()
            && self.unit_of(record).is_some()
            && !self.is_quarantined(record);
        failure.excused_by.is_none()
            && matches!(failure.alone, AloneResult::Untried | AloneResult::Failed)
            && failure.retries_alone < self.options.retries
            // One that has passed alone is no plain bug, and another such pass would not excuse it.
            && (failure.passes_alone == 0 || self.one_pass_is_enough(record))
            && !unit_is_the_retry
            && !record.is_new_test
            && self.is_selectable(&record.harness)
            && self.why_inexcusable(record).is_none()
    }

    /// Whether a selection has every test of these tests' units.
    fn covers_whole_units(&self, due: &[&TestRecord], selected: HashSet<&TestId>) -> bool {
        let units: HashSet<Option<&str>> = due.iter().map(|record| self.unit_of(record)).collect();
        let is_in_a_unit = |record: &&TestRecord| units.contains(&None) || units.contains(&self.unit_of(record));
        let has_them_all = || self.tests.values().filter(is_in_a_unit).all(|record| selected.contains(&record.test.id));
        let keeps_the_order = !self.is_shuffled || selected.len() == 1;
        self.capabilities.isolation == Isolation::Test
            || (self.names_every_test
                && !self.has_deselected
                && self.doubt.is_none()
                && keeps_the_order
                && has_them_all())
    }

    fn rerun(&self) -> Option<(Step, String)> {
        // Leaving a test out hides what it does to others, so one that has just passed alone gets another chance.
        let has_spare_rerun = self.reruns_for_exit_code + 1 < self.options.retries;
        let is_left_out = |(record, failure): &(&TestRecord, &Failure)| {
            self.is_quarantined(record) && !(has_spare_rerun && failure.failed_runs == 1 && failure.passes_alone > 0)
        };
        let quarantined = || self.failures().filter(is_left_out).map(|(record, _)| record.test.id.clone());
        let Some(first) = self.unexcused().next() else {
            let doubt = self.doubt.filter(|_| self.reruns_for_exit_code < self.options.retries.max(1))?;
            return Some((Step::Command { without: quarantined().collect() }, doubt.to_string()));
        };
        if let Some(doubt) = self.doubt {
            // A quarantined test may be what polluted another, so a failure is rerun among the tests that it failed among.
            let may_leave_out = self.unexcused().all(|(_, failure)| failure.only_without_quarantined);
            return Some((
                Step::Command { without: quarantined().filter(|_| may_leave_out).collect() },
                doubt.to_string(),
            ));
        }
        let reason = self.why_not_alone(first);
        let units: Option<BTreeSet<&str>> = self.unexcused().map(|(record, _)| self.unit_of(record)).collect();
        Some(
            match units.filter(|_| self.capabilities.isolation != Isolation::Test && self.cannot_select_units.is_none())
            {
                Some(units) => (Step::Units(units.into_iter().map(str::to_owned).collect()), reason),
                None => (Step::Command { without: Vec::new() }, reason),
            },
        )
    }

    fn why_not_alone(&self, (record, failure): (&TestRecord, &Failure)) -> String {
        match (&self.cannot_select_tests, &failure.alone) {
            (_, AloneResult::Inconclusive(reason)) => (*reason).into(),
            (Some(reason), _) => reason.clone(),
            _ if !self.is_selectable(&record.harness) => {
                format!("the tests that {} named cannot be selected", record.harness)
            }
            _ if record.is_known_flake => self.cannot_select_units.clone().unwrap_or(KNOWN_FLAKE.into()),
            _ => NEW_FLAKE.into(),
        }
    }

    fn burn_in(&self) -> Option<(Step, String)> {
        let new = self.tests.values().filter(|record| record.is_new_test);
        let tests: Vec<TestId> = new.clone().map(|record| record.test.id.clone()).collect();
        let foreign = new.map(|record| &record.harness).find(|harness| !self.is_selectable(harness));
        let reason = (self.cannot_select_tests.clone())
            .or(foreign.map(|harness| format!("the tests that {harness} named cannot be selected")));
        let is_due = !tests.is_empty() && self.burn_in_rounds < self.options.burn_in && self.exit_refusal().is_none();
        let step = Step::BurnIn { tests, round: self.burn_in_rounds + 1, whole: reason.is_some() };
        is_due.then(|| (step, reason.unwrap_or_default()))
    }
}
