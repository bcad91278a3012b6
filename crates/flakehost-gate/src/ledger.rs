//! What the gate asks of earlier runs.

use flakehost_core::{Bits, Counts, Entry, History, Kind};
use flakehost_host::session::Session;
use flakehost_plugin::{Outcome, Test, TestId};

/// Whether a run named every test that passed in it.
pub(crate) fn names_its_passes(Entry { run, roster, .. }: &Entry) -> bool {
    let named_all = |counts: &Counts| counts.totals.is_none_or(|totals| totals.passed <= counts.named_passes);
    run.counts.iter().all(named_all) && !roster.is_empty()
}

/// Whether a run had the whole suite and named every test of it.
pub(crate) fn is_full_roster(entry @ Entry { run, .. }: &Entry) -> bool {
    let finished = run.crash.is_none() && run.counts.iter().all(|counts| counts.finished);
    !run.subset && run.kind != Kind::Experiment && finished && names_its_passes(entry)
}

/// The tests that ran, and that the suite's last roster lacks. None when there is no roster to compare with.
pub(crate) fn new_tests<'a>(
    history: &History,
    session: &Session,
    tests: impl Iterator<Item = &'a Test>,
) -> Option<Vec<TestId>> {
    let here = session.environment();
    let mut runs = history.ordered();
    runs.retain(|Entry { run, .. }| run.environment.suite == here.suite && run.environment.dir == here.dir);
    let rosters = || runs.iter().copied().filter(|entry| is_full_roster(entry));
    let last = rosters().rfind(|entry| entry.run.environment == *here).or_else(|| rosters().next_back())?;
    let has = |entry: &Entry, key| entry.roster.contains(key) || entry.skipped.contains(key);
    // A test that failed its burn-in stays new on this revision, or running the job again would let it in.
    let is_of_now = |entry: &Entry| entry.run.revision.as_ref() == Some(session.revision());
    let failed_now: Bits = runs
        .iter()
        .filter(|entry| is_of_now(entry))
        .flat_map(|entry| &entry.results)
        .map(|result| result.test)
        .collect();
    let earlier = rosters().rfind(|entry| !is_of_now(entry));
    let failed_as_new = |key| failed_now.contains(key) && earlier.is_some_and(|earlier| !has(earlier, key));
    let is_known = |id: &TestId| history.key(id.as_str()).is_some_and(|key| has(last, key) && !failed_as_new(key));
    let ran = tests.filter(|test| test.outcome() != Outcome::Skipped);
    Some(ran.map(|test| test.id.clone()).filter(|id| !is_known(id)).collect())
}
