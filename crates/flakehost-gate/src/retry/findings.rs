//! The decision on each failed test, and on the build, once no run is left to make.

use flakehost_core::judge::Doubt;
use flakehost_core::rules::RuleMatch;

use super::{AloneResult, Excuse, Failure, RetryState, TestRecord};
use crate::{Account, Decision, Finding};

const UNCHECKED_STEPS: &str = "The command never exited 0. If it has other steps than its tests, they are unchecked.";

impl RetryState<'_> {
    /// Fills in the account. `earlier_builds` says in how many builds before this one a test passed only alone.
    pub fn conclude(self, account: &mut Account, earlier_builds: impl Fn(&str) -> usize) {
        account.refusals.extend(self.refusals.iter().cloned());
        account.mass_failure = account.mass_failure.take().or(self.mass_failure.clone());
        if self.are_tests_excused() && !account.interrupted {
            account.refusals.extend(self.exit_refusal());
            if self.doubt.is_some() && account.refusals.is_empty() {
                account.notes.push(UNCHECKED_STEPS.into());
            }
        }
        for record in self.tests.values().filter(|record| record.test.ever_failed()) {
            let TestRecord { harness, test, failure, .. } = record;
            let only_alone = failure.as_ref().filter(|failure| failure.passes_alone > 0 && !failure.passed_in_suite);
            let expired = match self.standing(record) {
                RuleMatch::Expired(entry) => Some(entry.clone()),
                _ => None,
            };
            if let Some(excuse) = failure.as_ref().and_then(|failure| failure.excused_by) {
                account.excuses.insert(test.id.clone(), self.describe(record, excuse));
            }
            account.known_flakes.extend(record.is_known_flake.then(|| test.id.clone()));
            account.findings.push(Finding {
                harness: harness.clone(),
                test: test.clone(),
                decision: self.decide(record),
                expired,
                passed_only_alone: only_alone
                    .map_or(0, |failure| failure.failed_runs + earlier_builds(test.id.as_str())),
            });
        }
        // The failure that sinks the build comes before any flake that was left unexcused because of it.
        account.findings.sort_by_key(|finding| !finding.is_excused() && !finding.test.ended_failed());
        let others = self.tests.into_values().filter(|record| !record.test.ever_failed());
        account.others.extend(others.map(|record| (record.harness, record.test)));
    }

    /// Whether the runs so far would pass the build.
    pub fn has_passed(&self) -> bool {
        self.are_tests_excused() && self.exit_refusal().is_none()
    }

    fn are_tests_excused(&self) -> bool {
        self.refusals.is_empty() && self.unexcused().next().is_none() && self.can_still_pass()
    }

    /// Why a build whose failed tests are all excused fails all the same.
    pub(super) fn exit_refusal(&self) -> Option<String> {
        Some(match self.doubt? {
            Doubt::StoppedEarly => "The suite stopped early, so some tests never ran.".into(),
            Doubt::FewerTests => "The rerun had fewer tests than the first run, so it excuses nothing. Check for an \
                                  option that runs only the tests that failed last time."
                .into(),
            // Nothing can leave a quarantined test out of such a command, so the account only warns.
            Doubt::UnknownRunner => {
                format!("The run has a build error beside its failed tests: {}", self.build_error.as_ref()?)
            }
            doubt @ (Doubt::OtherExitCode(_) | Doubt::MixedAttempts) => {
                format!("The command never exited 0, and {doubt}: an excused failure may hide another.")
            }
            doubt => format!(
                "The command never exited 0, and {doubt}: a quarantined failure may hide another. Give the tests a gate \
                 of their own, or give --only-tests if nothing else in the command can fail."
            ),
        })
    }

    fn decide(&self, record: &TestRecord) -> Decision {
        let unexcused = record.failure.as_ref().filter(|failure| failure.excused_by.is_none());
        match (self.why_inexcusable(record), self.standing(record), unexcused) {
            (Some(reason), ..) => Decision::Failed(reason.into()),
            (_, RuleMatch::Excused(entry), _) => Decision::Quarantined(entry.clone()),
            _ if record.is_new_test => Decision::NewFlake("it is new, and a new test must pass every run".into()),
            (.., Some(failure)) => Decision::Failed(self.why_failed(record, failure)),
            _ if self.options.fail_on_new_flakes && !record.is_known_flake => Decision::NewFlake(
                "it passed on a retry, but the ledger has not seen it flake in this way before, outside this change"
                    .into(),
            ),
            _ => Decision::Retried,
        }
    }

    fn why_failed(&self, record: &TestRecord, failure: &Failure) -> String {
        let failures = record.test.attempts.iter().filter(|attempt| attempt.outcome.is_failure()).count();
        let unit = self.unit_of(record).map_or(self.whole(), |_| format!("its {}", self.unit_noun()));
        match failure.why_not_excused {
            Some(reason) => reason.into(),
            None if failure.passes_alone > 0 && !failure.passed_in_suite && failure.failed_runs > 1 => {
                format!("it passed alone, but failed all {} runs of {unit}", failure.failed_runs)
            }
            None if failure.alone == AloneResult::Passed || !record.test.ended_failed() => {
                format!(
                    "it passed alone, which does not excuse it, and {unit} was not rerun for a build that fails anyway"
                )
            }
            None if record.test.attempts.len() == 1 => "it failed".into(),
            None if failures == record.test.attempts.len() => format!("it failed all {failures} attempts"),
            None => "it failed its last attempt".into(),
        }
    }

    /// How a test came to be excused, in words that follow "it passed on attempt N".
    fn describe(&self, record: &TestRecord, excuse: Excuse) -> String {
        let how = match excuse {
            Excuse::PassedAlone => ", alone".into(),
            Excuse::UnitPassed => format!(", in a rerun of its {}", self.unit_noun()),
            Excuse::CommandPassed => format!(", in a rerun of {}", self.whole()),
        };
        if record.is_known_flake { how + ", and is a known flake" } else { how }
    }
}
