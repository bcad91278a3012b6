//! What the gate asks of earlier runs.

use flakehost_core::{Entry, Environment, History, Kind};
use flakehost_plugin::{Outcome, Test, TestId};

/// Whether a run had the whole suite and named every test of it.
pub(crate) fn is_full_roster(Entry { run, roster, .. }: &Entry) -> bool {
    let named_all = run
        .counts
        .iter()
        .all(|counts| counts.finished && counts.totals.is_none_or(|t| t.passed <= counts.named_passes));
    !run.subset && run.kind != Kind::Experiment && run.crash.is_none() && named_all && !roster.is_empty()
}

/// The tests that ran, and that the suite's last roster lacks. None when there is no roster to compare with.
pub(crate) fn new_tests<'a>(
    history: &History,
    environment: &Environment,
    tests: impl Iterator<Item = &'a Test>,
) -> Option<Vec<TestId>> {
    let mut rosters = history.ordered();
    rosters.retain(|entry| is_full_roster(entry) && entry.run.environment.suite == environment.suite);
    let last = rosters.iter().rfind(|entry| entry.run.environment == *environment).or(rosters.last())?;
    let is_known = |id: &TestId| {
        history.key(id.as_str()).is_some_and(|key| last.roster.contains(key) || last.skipped.contains(key))
    };
    let ran = tests.filter(|test| test.outcome() != Outcome::Skipped);
    Some(ran.map(|test| test.id.clone()).filter(|id| !is_known(id)).collect())
}

/// In how many of its latest runs of the suite the test failed, with no failure in a run of a few tests since.
pub(crate) fn failed_only_in_suite(history: &History, environment: &Environment, test: &str) -> usize {
    let Some(key) = history.key(test) else { return 0 };
    let ran = |entry: &&Entry| {
        entry.run.kind != Kind::Experiment && entry.run.environment == *environment && entry.roster.contains(key)
    };
    let failed = |entry: &Entry| entry.results.iter().any(|result| result.test == key && result.ended_failed());
    let latest = history.ordered().into_iter().rev().filter(ran);
    latest.take_while(|entry| failed(entry) != entry.run.subset).filter(|entry| !entry.run.subset).count()
}
