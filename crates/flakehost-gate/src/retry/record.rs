//! Takes in a run: its attempts, the failures that it adds, and those that it excuses.

use std::collections::{HashMap, HashSet};

use flakehost_core::judge::{Doubt, Judgement};
use flakehost_core::{Counts, Section, Signature, evidence};
use flakehost_plugin::{Outcome, Test, TestId};
use flakehost_report::words::count;

use super::{AloneResult, Excuse, Observation, RetryState, Skipped, Step, TestRecord};
use crate::RetryMode;

const SKIPPED: &str = "the retry skipped it, which is no pass";
const ABSENT: &str = "the retry did not run it, which is no pass";
const CACHED: &str = "the retry printed its result from a cache, which is no pass";
const NARROWED: &str = "it passed only in a rerun that had fewer tests than the first run";
const OTHER_FAILURE: &str = "it passed a rerun in which another test failed anew, and so is not shown to be a flake";

impl RetryState<'_> {
    pub fn record(&mut self, step: &Step, seen: &Observation) {
        let judgement = self.judgement_of(step, seen);
        if let Judgement::Crashed(fault) = &judgement {
            self.refusals.push(format!("{} {fault}", if *step == Step::First { "The run" } else { "A rerun" }));
        }
        let had_unexcused = self.unexcused().next().is_some();
        let earlier: Vec<TestId> = self.failed_tests().cloned().collect();
        let results = self.add_attempts(step, seen);
        match step {
            Step::First => {
                self.names_every_test = seen.sections.iter().all(names_every_test);
                self.has_deselected = seen.sections.iter().any(|section| section.parsed.deselected > 0);
                self.first_run_tests = self.tests.len();
            }
            Step::Alone { failed, skipped, covers_whole_units } => {
                self.record_retry_alone(failed, skipped, &results, &judgement, seen);
                if *covers_whole_units {
                    let units = failed.iter().map(|id| self.unit_of(&self.tests[id]).map(str::to_owned)).collect();
                    self.record_unit_rerun(step, units, &earlier, &results, &judgement);
                }
            }
            Step::Units(units) => {
                self.record_unit_rerun(step, units.iter().cloned().map(Some).collect(), &earlier, &results, &judgement);
            }
            Step::Command { .. } if had_unexcused => {
                self.record_unit_rerun(step, [None].into(), &earlier, &results, &judgement)
            }
            Step::Command { .. } => self.reruns_for_exit_code += 1,
            Step::BurnIn { tests, .. } => {
                self.burn_in_rounds += 1;
                let absent = tests.iter().find(|id| results.get(*id).is_none_or(|&ran| ran.outcome().is_none()));
                let absent = absent.filter(|_| self.refusals.is_empty());
                self.refusals.extend(absent.map(|id| format!("Burn-in did not run the new test {id}.")));
            }
        }
        if step.is_whole_command() {
            self.record_whole_command(step, seen, &results, &judgement);
        }
        let failed = self.unexcused().count();
        if failed > self.options.max_failures {
            let (failed, limit) = (count(failed, "test"), self.options.max_failures);
            self.mass_failure = Some(format!("{failed} failed, more than {limit}: a mass failure is not retried."));
        }
    }

    fn judgement_of(&self, step: &Step, seen: &Observation) -> Judgement {
        match seen.judgement {
            Judgement::Crashed(_) | Judgement::Unexplained(Doubt::StoppedEarly) => seen.judgement.clone(),
            _ if self.has_fewer_tests(step, seen.sections) => Judgement::Unexplained(Doubt::FewerTests),
            // The cheap way takes the runner's exit code on trust.
            Judgement::Unexplained(Doubt::ExitCodesUnknown) if self.mode == RetryMode::Alone => Judgement::Explained,
            // The command's own exit code is not in question when a failure that a short retry left is tried again.
            Judgement::Unexplained(Doubt::MixedAttempts) if matches!(step, Step::Alone { .. }) => Judgement::Explained,
            ref other => other.clone(),
        }
    }

    /// Whether a rerun that should have been whole lost tests, as under an option to run only the last failures. Ids that
    /// change from run to run lose none.
    pub fn has_fewer_tests(&self, step: &Step, sections: &[Section]) -> bool {
        let is_due = |record: &&TestRecord| match step {
            Step::Units(units) => self.unit_of(record).is_some_and(|unit| units.iter().any(|asked| asked == unit)),
            Step::Command { without } => !without.contains(&record.test.id),
            _ => false,
        };
        let first_run = self.tests.values().take(self.first_run_tests).filter(is_due);
        let due: Vec<&TestRecord> = first_run.filter(|record| record.test.outcome() != Outcome::Skipped).collect();
        let named: HashSet<&TestId> =
            sections.iter().flat_map(|section| &section.parsed.tests).map(|test| &test.id).collect();
        let is_lost = |record: &&TestRecord| record.failure.is_none() && !named.contains(&record.test.id);
        let unnamed_skips = sections.iter().map(unnamed_skips).fold(0, u64::saturating_add);
        (named.len() as u64).saturating_add(unnamed_skips) < due.len() as u64 && due.iter().any(is_lost)
    }

    /// Adds the run's attempts to each test's record, and returns what the run showed of each test.
    fn add_attempts<'o>(&mut self, step: &Step, seen: &'o Observation) -> Results<'o> {
        let (mut results, is_cached) = (Results::new(), evidence::is_cached(seen.sections));
        for Section { harness, parsed } in seen.sections {
            self.is_shuffled |= !parsed.ordering.is_empty();
            for test in &parsed.tests {
                let is_replay = evidence::is_replayed_pass(test, is_cached);
                results.insert(&test.id, if is_replay { TestResult::Cached } else { TestResult::Ran(test.outcome()) });
                self.add_test(step, harness, test, is_replay, seen.known_flakes.contains(&test.id));
            }
        }
        for id in &seen.inferred_passes {
            self.tests[id].test.attempts.push(Outcome::Passed.into());
            results.insert(id, TestResult::Ran(Outcome::Passed));
        }
        results
    }

    fn add_test(&mut self, step: &Step, harness: &str, test: &Test, is_replay: bool, is_known_flake: bool) {
        let entry = self.tests.entry(test.id.clone());
        let at = entry.index();
        let ran = test.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Skipped && !is_replay);
        let record =
            entry.and_modify(|record| record.test.attempts.extend(ran.cloned())).or_insert_with(|| TestRecord {
                harness: harness.into(),
                test: test.clone(),
                failure: None,
                suite_failures: Vec::new(),
                is_known_flake: true,
                is_new_test: false,
            });
        let is_retry_alone =
            matches!(step, Step::Alone { failed, covers_whole_units: false, .. } if failed.contains(&test.id));
        if is_retry_alone || !test.ever_failed() {
            return;
        }
        record.suite_failures.extend(test.attempts.iter().filter(|attempt| attempt.outcome.is_failure()).cloned());
        record.is_known_flake &= is_known_flake;
        if test.ended_failed() {
            self.failed.extend(record.failure.is_none().then_some(at));
            let failure = record.failure.get_or_insert_default();
            let leaves_out = matches!(step, Step::Command { without } if !without.is_empty());
            let is_fresh = failure.failed_runs == 0 || failure.excused_by.is_some();
            failure.only_without_quarantined = leaves_out && (is_fresh || failure.only_without_quarantined);
            (failure.excused_by, failure.alone, failure.why_not_excused) = (None, AloneResult::Untried, None);
            failure.failed_runs += 1;
        }
    }

    fn record_retry_alone(
        &mut self,
        failed: &[TestId],
        skipped: &[TestId],
        results: &Results,
        judgement: &Judgement,
        seen: &Observation,
    ) {
        let doubt = self.doubt_about_skipped(skipped, results, judgement);
        for id in failed {
            let (record, result) = (&self.tests[id], results.get(id).copied());
            let fails_as_before = || {
                let mut named = seen.sections.iter().flat_map(|section| &section.parsed.tests);
                let now = named.find(|test| test.id == *id).and_then(|test| test.attempts.last()).map(Signature::of);
                now.is_some_and(|now| record.suite_failures.iter().any(|before| Signature::of(before).matches(&now)))
            };
            let alone = match result.and_then(TestResult::outcome) {
                Some(Outcome::Passed) if self.one_pass_is_enough(record) => {
                    doubt.map_or(AloneResult::Passed, AloneResult::Inconclusive)
                }
                Some(Outcome::Passed) => AloneResult::Passed,
                Some(_) if fails_as_before() => AloneResult::Failed,
                Some(_) => {
                    AloneResult::Inconclusive("a test failed in another way alone, and may need the tests before it")
                }
                None => AloneResult::Inconclusive("a retry of the failed tests alone did not run them all"),
            };
            let is_excused = alone == AloneResult::Passed && self.one_pass_is_enough(record) && self.doubt.is_none();
            let failure = self.failure_mut(id);
            failure.retries_alone += 1;
            failure.passes_alone += u32::from(result == Some(TestResult::Ran(Outcome::Passed)));
            (failure.alone, failure.why_not_excused) = (alone, why_no_verdict(result));
            failure.excused_by = is_excused.then_some(Excuse::PassedAlone);
        }
    }

    /// Why a retry does not show that the tests which a failure may have held back are sound.
    fn doubt_about_skipped(
        &self,
        skipped: &[TestId],
        results: &Results,
        judgement: &Judgement,
    ) -> Option<&'static str> {
        let is_skipped_again = |id: &TestId| results.get(id).is_some_and(|result| result.outcome().is_none());
        let is_strict = self.mode == RetryMode::Unit;
        if matches!(judgement, Judgement::Unexplained(_)) {
            Some("a retry of the failed tests alone left its exit code unexplained")
        } else if is_strict && self.skipped.has_unnamed {
            Some("the runner does not name the tests that it skipped")
        } else if is_strict && skipped.iter().any(|id| self.skipped.newly.contains(id) && is_skipped_again(id)) {
            Some("a test that usually runs was skipped, and may depend on the one that failed")
        } else if is_strict && skipped.iter().any(|id| !results.contains_key(id)) {
            Some("the retry left out a test that was skipped")
        } else {
            None
        }
    }

    /// Excuses the earlier failures that passed in a rerun of these units. The whole command is the unit with no name.
    fn record_unit_rerun(
        &mut self,
        step: &Step,
        units: HashSet<Option<String>>,
        earlier: &[TestId],
        results: &Results,
        judgement: &Judgement,
    ) {
        let is_whole = units.contains(&None);
        if let (Judgement::Unexplained(doubt), false) = (judgement, step.is_whole_command()) {
            self.doubt = self.doubt.or(Some(*doubt));
            return;
        }
        let is_narrowed = *judgement == Judgement::Unexplained(Doubt::FewerTests);
        let units_with_new_failures: HashSet<Option<String>> =
            self.new_failures(results).map(|record| self.unit_of(record).map(str::to_owned)).collect();
        for id in earlier {
            let (record, result) = (&self.tests[id], results.get(id).copied());
            let unit = self.unit_of(record).map(str::to_owned);
            if !(is_whole || units.contains(&unit)) || record.failure.as_ref().is_some_and(|f| f.excused_by.is_some()) {
                continue;
            }
            let has_new_failure = units_with_new_failures.contains(&unit)
                || (unit.is_none() && !units_with_new_failures.is_empty())
                || units_with_new_failures.contains(&None);
            let is_enough = !is_narrowed && (self.one_pass_is_enough(record) || !has_new_failure);
            // A hook that failed is named after its class or group, and no run in which it passes names it.
            let is_hook = record.suite_failures.iter().all(|attempt| attempt.outcome == Outcome::Errored);
            let hook_passed = result.is_none() && is_hook && !has_new_failure && *judgement == Judgement::Green;
            let result = if hook_passed && !results.is_empty() && !matches!(step, Step::Alone { .. }) {
                self.tests[id].test.attempts.push(Outcome::Passed.into());
                Some(TestResult::Ran(Outcome::Passed))
            } else {
                result
            };
            let record = &self.tests[id];
            let lost_by_selection = result.is_none() && matches!(step, Step::Units(_)) && !self.is_quarantined(record);
            if lost_by_selection {
                self.cannot_select_units = Some(format!("a rerun of its {} did not have the test", self.unit_noun()));
            }
            let failure = self.failure_mut(id);
            failure.why_not_excused = why_no_verdict(result);
            if result == Some(TestResult::Ran(Outcome::Passed)) {
                failure.passed_in_suite |= !is_narrowed;
                failure.why_not_excused = (!is_enough).then_some(if is_narrowed { NARROWED } else { OTHER_FAILURE });
                let excuse = match step {
                    Step::Alone { .. } => Excuse::PassedAlone,
                    Step::Units(_) => Excuse::UnitPassed,
                    _ => Excuse::CommandPassed,
                };
                failure.excused_by = is_enough.then_some(excuse);
            }
        }
        // A retry that could not select its tests has not rerun their units.
        if !matches!(step, Step::Alone { .. }) || !results.is_empty() {
            units.into_iter().for_each(|unit| *self.reruns.entry(unit).or_default() += 1);
        }
    }

    /// The tests that this run left failed, and that are neither known flakes nor quarantined.
    fn new_failures(&self, results: &Results) -> impl Iterator<Item = &TestRecord> {
        let failed_here = |record: &&TestRecord| {
            results.get(&record.test.id).is_some_and(|result| result.outcome().is_some_and(Outcome::is_failure))
        };
        let records = self.failures().map(|(record, _)| record);
        records.filter(failed_here).filter(|record| !self.one_pass_is_enough(record) && !self.is_quarantined(record))
    }

    /// Takes in what a run of the whole command says of its exit code, and of the tests that it skipped.
    fn record_whole_command(&mut self, step: &Step, seen: &Observation, results: &Results, judgement: &Judgement) {
        let is_clean = self.new_failures(results).next().is_none();
        self.doubt = match *judgement {
            // It has exited 0, as a run that is not explained must.
            Judgement::Unexplained(Doubt::ExitCodeLost) if is_clean => None,
            // A burn-in leaves no quarantined failure out, and takes nothing back from a run that exited 0.
            Judgement::Unexplained(_) if matches!(step, Step::BurnIn { .. }) && self.unexcused().next().is_none() => {
                self.doubt
            }
            Judgement::Unexplained(doubt) => Some(doubt),
            _ => self.doubt.filter(|_| !is_clean),
        };
        self.build_error = seen.build_error.clone();
        if !matches!(step, Step::Command { without } if !without.is_empty()) {
            let tests = seen.sections.iter().flat_map(|section| &section.parsed.tests);
            let skipped = tests.filter(|test| test.outcome() == Outcome::Skipped);
            self.skipped = Skipped {
                named: skipped.map(|test| test.id.clone()).collect(),
                newly: seen.newly_skipped.clone(),
                has_unnamed: seen.sections.iter().any(|section| unnamed_skips(section) > 0),
            };
        }
    }
}

/// What one run showed of each test that it named.
type Results<'o> = HashMap<&'o TestId, TestResult>;

#[derive(Debug, Clone, Copy, PartialEq)]
enum TestResult {
    Ran(Outcome),
    Cached,
}

impl TestResult {
    /// A pass or a failure.
    fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Ran(outcome) if outcome != Outcome::Skipped => Some(outcome),
            _ => None,
        }
    }
}

fn why_no_verdict(result: Option<TestResult>) -> Option<&'static str> {
    match result {
        None => Some(ABSENT),
        Some(TestResult::Cached) => Some(CACHED),
        Some(TestResult::Ran(outcome)) => (outcome == Outcome::Skipped).then_some(SKIPPED),
    }
}

fn names_every_test(section: &Section) -> bool {
    let counts = Counts::of(section);
    counts.totals.is_none_or(|totals| totals.passed <= counts.named_passes) && unnamed_skips(section) == 0
}

/// How many tests were skipped with no name, apart from those that the command's own filters left out.
fn unnamed_skips(Section { parsed, .. }: &Section) -> u64 {
    let named = parsed.tests.iter().filter(|test| test.outcome() == Outcome::Skipped).count() as u64;
    parsed.totals.map_or(0, |totals| totals.skipped.saturating_sub(named).saturating_sub(parsed.deselected))
}
