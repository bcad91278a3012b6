//! Finds the quarantine entries that need attention.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use flakehost_core::rules::{Quarantine, Rules, matches};
use flakehost_core::{Analysis, Bits, History, Listing, Policy, Score, TestKey, Verdict, analyze};
use jiff::civil::Date;

use crate::quarantine::runs_of;
use crate::verify::Target;

/// Clean runs that release a test of which the ledger knows no failure rate. They rule out rates above 6%.
const RUNS_WITHOUT_A_RATE: u64 = 50;

#[derive(Debug, Clone, PartialEq)]
pub enum Concern {
    Expired(Date),
    /// The latest runs have no such test.
    Unmatched,
    /// This test failed every attempt on its latest revision, and there was more than one.
    AlwaysFails(String),
    /// The fewest clean runs that any of its tests has had since it last failed; 0 when a fix was verified instead.
    Releasable(u64),
}

/// Each entry that needs attention, with why. `release_after` replaces the number of clean runs that is worked out.
pub fn review<'a>(
    rules: &'a Rules,
    history: &History,
    today: Date,
    release_after: Option<u64>,
) -> Vec<(&'a Quarantine, Concern)> {
    let suites: BTreeSet<Option<&str>> = rules.quarantine.iter().map(|entry| entry.suite.as_deref()).collect();
    let mut found = Vec::new();
    for suite in suites {
        let history = suite.map_or(Cow::Borrowed(history), |suite| runs_of(history, suite));
        let analysis = analyze(&history, &Policy::default());
        let scores = analysis.tests.iter().map(|score| (score.key, score)).collect();
        let record = Record { history: &history, current: current_tests(&analysis), analysis: &analysis, scores };
        for (at, entry) in rules.quarantine.iter().enumerate().filter(|(_, entry)| entry.suite.as_deref() == suite) {
            found.extend(record.concerns(entry, today, release_after).map(|concern| (at, concern)));
        }
    }
    found.sort_by_key(|&(at, _)| at);
    found.into_iter().map(|(at, concern)| (&rules.quarantine[at], concern)).collect()
}

/// The runs of the suite in which some entries hold.
struct Record<'a> {
    history: &'a History,
    analysis: &'a Analysis<'a>,
    scores: HashMap<TestKey, &'a Score>,
    current: Option<Bits>,
}

impl Record<'_> {
    fn concerns(&self, entry: &Quarantine, today: Date, release_after: Option<u64>) -> impl Iterator<Item = Concern> {
        let tests: Vec<_> = self.tests_of(entry).into_iter().map(|key| (key, self.scores.get(&key).copied())).collect();
        let always_fails = tests
            .iter()
            .filter_map(|&(_, score)| score)
            .find(|s| s.verdict == Verdict::Broken && s.strip.ends_with(&[true; 2]));
        let clean: Option<Vec<u64>> =
            tests.iter().map(|&(key, score)| proven_clean(self.analysis, key, score, release_after)).collect();
        [
            entry.expires.filter(|_| entry.is_expired(today)).map(Concern::Expired),
            (tests.is_empty() && self.current.is_some()).then_some(Concern::Unmatched),
            always_fails.map(|score| Concern::AlwaysFails(score.id.to_string())),
            clean.and_then(|runs| runs.into_iter().min()).map(Concern::Releasable),
        ]
        .into_iter()
        .flatten()
    }

    /// The current tests that an entry names.
    fn tests_of(&self, entry: &Quarantine) -> Vec<TestKey> {
        let is_named = |&key: &TestKey| matches(&entry.test, self.history.test(key).0.as_str());
        let is_current = |&key: &TestKey| self.current.as_ref().is_none_or(|current| current.contains(key));
        match (entry.only_test(), &self.current) {
            (Some(id), _) => self.history.key(&id).into_iter().filter(is_current).collect(),
            (None, Some(current)) => current.iter().filter(is_named).collect(),
            (None, None) => (0..self.history.tests().len()).filter(is_named).collect(),
        }
    }
}

/// The tests that the suite has now, or none when no run has named all of its tests.
fn current_tests(analysis: &Analysis) -> Option<Bits> {
    analysis.runs.iter().any(|entry| entry.is_full_list()).then(|| Listing::of(analysis.runs.iter().copied()).current)
}

/// The test's clean runs since it last failed, when they are enough.
fn proven_clean(analysis: &Analysis, key: TestKey, score: Option<&Score>, release_after: Option<u64>) -> Option<u64> {
    let since = score.and_then(|score| score.failed_runs.last()).map_or(0, |last| last + 1);
    let passed =
        |&at: &usize| score.map_or(analysis.runs[at].roster.contains(key), |score| analysis.passed_in(score, at));
    let clean = (since..analysis.runs.len()).filter(passed).count() as u64;
    let by_rate = || {
        score
            .and_then(|score| Target::of_score(score, score.runs.saturating_sub(clean), 0.95))
            .map(|target| target.runs)
    };
    let verified =
        score.is_some_and(|score| score.verdict == Verdict::Fixed && score.flaky_signatures().next().is_some());
    let is_enough = clean >= release_after.or_else(by_rate).unwrap_or(RUNS_WITHOUT_A_RATE);
    is_enough.then_some(clean).or(verified.then_some(0))
}
