//! Whether a test passed in a run, and which passes show that a failure was a flake.

use flakehost_plugin::{Attempt, Outcome, Parsed, Test, patterns};

use crate::{Counts, Entry, History, Run, Section, Signature, TestKey, TestResult, inference};

patterns! {
    /// `A snapshot doesn't exist at a.png, writing actual.`, `File not found in data directory, created: a.yml`,
    /// `no golden file; recorded one`
    WROTE_EXPECTED_VALUE = r"(?x)
        (?: (?i-u: \b (?:snapshot|golden|baseline|cassette|reference\ (?:image|file|screenshot)|expected\ file)) .*?
            (?i-u: \b (?:does\ ?n[o']t\ exist|not\ found|missing))
          | (?i-u: \b (?:no|missing) \ (?:\w+\ ){0,2} (?:snapshot|golden|baseline|cassette|reference\ (?:image|file|screenshot)))
          | not\ found\ in\ data\ directory | No\ reference\ was\ found )
        .*? \n? .*? (?i-u: \b (?:writing|written|wrote|creat(?:ed|ing)|record(?:ed|ing)|generat(?:ed|ing)|sav(?:ed|ing)) \b)
        | snapshot\ created\ for\ test";
}

/// How a test's last attempt in a run ended, or none when the run shows nothing of the test.
///
/// A pass that was printed from a cache shows nothing. Where the run names only its failures, a pass is inferred
/// against a run in `history` in which the test failed under the same command.
pub fn outcome_in(test: &str, run: &Run, sections: &[Section], history: &History) -> Option<Outcome> {
    if sections.iter().any(|section| section.parsed.tests.iter().any(|named| named.id.as_str() == test)) {
        return named_outcome(test, sections);
    }
    let key = history.key(test)?;
    let harness = &*history.test(key).1.harness;
    let counts = Counts::of(sections.iter().find(|section| section.harness == harness && !is_cached(sections))?);
    let mut failed_runs = history.ordered().into_iter().filter(|entry| entry.result(key).is_some());
    failed_runs.any(|failed| inference::shows_a_pass(run, &counts, &failed.run)).then_some(Outcome::Passed)
}

/// As [`outcome_in`], for a test that the run names.
pub fn named_outcome(test: &str, sections: &[Section]) -> Option<Outcome> {
    let named = sections.iter().flat_map(|section| &section.parsed.tests).find(|named| named.id.as_str() == test)?;
    (!is_replayed_pass(named, is_cached(sections))).then(|| named.outcome())
}

/// Whether some results of the run came from a cache, with nothing to show which.
pub fn is_cached(sections: &[Section]) -> bool {
    sections.iter().any(|Section { parsed: Parsed { cached, .. }, .. }| *cached)
}

/// Whether a run failed no test, and has only passes that may have come from a cache.
pub fn is_replay(sections: &[Section]) -> bool {
    let (tests, run_is_cached) = (|| sections.iter().flat_map(|section| &section.parsed.tests), is_cached(sections));
    (run_is_cached || tests().any(|test| test.cached))
        && tests().all(|test| test.outcome() == Outcome::Skipped || is_replayed_pass(test, run_is_cached))
}

/// Whether this is a pass that may have come from a cache. Failures are never cached.
pub fn is_replayed_pass(test: &Test, run_is_cached: bool) -> bool {
    (run_is_cached || test.cached) && test.outcome() == Outcome::Passed
}

/// Whether the attempt failed for want of a snapshot, and wrote one. The next attempt then compares the code's output
/// with itself, so its pass proves nothing.
pub fn wrote_its_snapshot(attempt: &Attempt) -> bool {
    let says_so = |message: &str| WROTE_EXPECTED_VALUE.find(message).is_some_and(|found| !is_denial(found.as_str()));
    attempt.message.as_deref().is_some_and(says_so)
}

/// As in "the snapshot was not written", or "snapshot not found after it was created", which is the test's own finding.
fn is_denial(words: &str) -> bool {
    let last_clause = words.rsplit([',', ';', '.', '\n']).next().unwrap_or(words);
    let mut before_the_verb = last_clause.rsplit(' ').skip(1).take(2);
    words.contains(" after ") || before_the_verb.any(|word| word == "not" || word.ends_with("n't"))
}

/// Whether the command itself ran fewer tests when the test passed, as under an option to run only the last failures.
pub(crate) fn lost_neighbours(test: TestKey, failed: &Entry, passed: &Entry) -> bool {
    let is_whole =
        !passed.run.subset && passed.roster.contains(test) && passed.run.counts.iter().all(|counts| counts.finished);
    let is_lost = |other: TestKey| !passed.skipped.contains(other) && failed.result(other).is_none();
    is_whole
        && passed.roster.len() + passed.skipped.len() < failed.roster.len()
        && failed.roster.without(&passed.roster).iter().any(is_lost)
}

/// Whether a failure only moved to another case of the same test between two runs.
///
/// Cases that are known by their position, such as `test_row[1]`, swap ids when their data has no fixed order. The id
/// that failed then passes, although the same case failed again.
pub(crate) fn failure_moved(history: &History, test: TestKey, failed: &Entry, passed: &Entry) -> bool {
    let Some(family) = without_position(history.test(test).0.as_str()) else { return false };
    let last_failure =
        |result: &TestResult| result.attempts.last().filter(|_| result.ended_failed()).map(Signature::of);
    let is_in_family = |result: &&TestResult| without_position(history.test(result.test).0.as_str()) == Some(family);
    let failures = |entry: &Entry| {
        let mut signatures: Vec<_> = entry.results.iter().filter(is_in_family).filter_map(last_failure).collect();
        signatures.sort();
        signatures
    };
    let after = failures(passed);
    !after.is_empty() && after == failures(failed)
}

/// An id around its last number, when that looks like a position: `t[row1]`, `T/#01` or `case 2`, but not `test_2`.
fn without_position(id: &str) -> Option<(&str, &str)> {
    let after = &id[id.rfind(|c: char| c.is_ascii_digit())? + 1..];
    let before = id[..id.len() - after.len()].trim_end_matches(|c: char| c.is_ascii_digit());
    let is_bracketed = after.contains([']', ')']);
    (is_bracketed || (after.is_empty() && before.ends_with(['#', ' ', '/']))).then_some((before, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_snapshot_is_told_from_a_missing_or_different_one() {
        let wrote = |message| wrote_its_snapshot(&Attempt::new(Outcome::Failed, message));
        assert!(wrote("Error: A snapshot doesn't exist at /a/b.png, writing actual."));
        assert!(wrote("Failed: File not found in data directory, created:\n- a.yml"));
        assert!(wrote("No existing reference screenshot found; a new one was created."));
        assert!(wrote("golden file not found, writing it"));
        assert!(wrote("missing golden file, wrote testdata/a.golden"));
        assert!(!wrote("Snapshot name: `a 1`\nthe new snapshot is missing, and was not written"));
        assert!(!wrote("snapshot does not match; the difference was written to a.diff"));
        assert!(!wrote("snapshot not found after it was created"));
    }

    #[test]
    fn only_a_position_is_left_out_of_an_id() {
        assert_eq!(without_position("a.py::test_row[row12]"), Some(("a.py::test_row[row", "]")));
        assert_eq!(without_position("p::TestRow/#01"), Some(("p::TestRow/#", "")));
        assert_eq!(["a.py::test_2", "a1.py::test_b", "plain"].map(without_position), [None; 3]);
    }
}
