//! What the gate asks of earlier runs.

use flakehost_core::{Bits, Entry, History, Listing};
use flakehost_host::session::Session;
use flakehost_plugin::{Outcome, Test, TestId};

/// The tests that ran, and that no shard of the suite had before. None when there is no list to compare with.
pub(crate) fn new_tests<'a>(
    history: &History,
    session: &Session,
    tests: impl Iterator<Item = &'a Test>,
) -> Option<Vec<TestId>> {
    let (here, scope) = (session.environment(), session.scope());
    let mut runs = history.ordered();
    runs.retain(|Entry { run, .. }| run.environment.suite == here.suite && run.environment.dir == here.dir);
    let is_of_now = |entry: &Entry| entry.run.revision.as_ref() == Some(session.revision());
    // That another job has had a test does not show that it passed its burn-in, until the default branch has it.
    let is_merged = |entry: &Entry| entry.run.branch.as_deref().is_none_or(|branch| scope.is_default_branch(branch));
    let mut lists: Vec<&Entry> = runs.iter().copied().filter(|entry| entry.is_full_list()).collect();
    lists.retain(|entry| !entry.run.pulled || (is_merged(entry) && !is_of_now(entry)));
    if lists.iter().any(|entry| !is_of_now(entry) && scope.is_about(&entry.run)) {
        lists.retain(|entry| scope.is_about(&entry.run));
    }
    let (now, earlier): (Vec<&Entry>, Vec<&Entry>) = lists.into_iter().partition(|entry| is_of_now(entry));
    if earlier.is_empty() {
        // The same code has the same tests, in whichever shard.
        return (!now.is_empty()).then(Vec::new);
    }
    // A test that failed its burn-in stays new on this revision, or running the job again would let it in.
    let results_now = runs.iter().filter(|entry| is_of_now(entry)).flat_map(|entry| &entry.results);
    let failed_now: Bits = results_now.map(|result| result.test).collect();
    let mut known = Listing::of(earlier).current;
    known.add_all(&Listing::of(now).current.without(&failed_now));
    let ran = tests.filter(|test| test.outcome() != Outcome::Skipped).map(|test| test.id.clone());
    Some(ran.filter(|id| history.key(id.as_str()).is_none_or(|key| !known.contains(key))).collect())
}
