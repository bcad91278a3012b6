//! What it means when one suite holds the same test twice.

use foldhash::{HashMap, HashMapExt};

use crate::{Outcome, Test};

/// What a repeated id within one `testsuite` element means. Across suites it always means two tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeats {
    /// Two tests with one name. This is the only safe choice for a producer that is not known.
    #[default]
    Distinct,
    /// A case that follows a failure is its retry. One that follows a pass is another test.
    Retries,
    /// Attempts that failed and were retried are written as passes, so only the last case tells the truth. Two
    /// failures in a row are one attempt: the test, then its teardown.
    RetriesShownAsPasses,
    /// Attempts that failed and were retried are written as skips.
    RetriesShownAsSkips,
}

impl Repeats {
    /// Folds each retry into the test that it repeats. `homes` holds the suite of each test.
    pub(super) fn join(self, tests: Vec<Test>, homes: &[usize]) -> Vec<Test> {
        if self == Self::Distinct {
            return tests;
        }
        let mut seen = HashMap::with_capacity(tests.len());
        let keys = homes.iter().zip(&tests).map(|(home, test)| (home, test.id.as_str()));
        let previous: Vec<Option<usize>> = keys.enumerate().map(|(at, key)| seen.insert(key, at)).collect();
        if seen.len() == tests.len() {
            return tests;
        }

        let mut joined: Vec<Test> = Vec::with_capacity(tests.len());
        let mut moved_to: Vec<usize> = Vec::with_capacity(tests.len());
        for (test, previous) in tests.into_iter().zip(previous) {
            let earlier = previous.map(|at| moved_to[at]);
            let left = match earlier {
                Some(at) => self.absorb(&mut joined[at], test),
                None => Some(test),
            };
            moved_to.push(earlier.filter(|_| left.is_none()).unwrap_or(joined.len()));
            joined.extend(left);
        }
        joined
    }

    /// Adds `later` to `earlier`, or gives it back when it is another test.
    fn absorb(self, earlier: &mut Test, later: Test) -> Option<Test> {
        let Some(last) = earlier.attempts.last_mut() else { return Some(later) };
        match (self, last.outcome) {
            (Self::Retries, outcome) if outcome.is_failure() => {}
            (Self::RetriesShownAsPasses, Outcome::Passed) => last.outcome = Outcome::Failed,
            (Self::RetriesShownAsPasses, outcome) if outcome.is_failure() && later.ended_failed() => return None,
            (Self::RetriesShownAsSkips, Outcome::Skipped) if later.outcome() != Outcome::Skipped => {
                earlier.attempts.iter_mut().for_each(|attempt| attempt.outcome = Outcome::Failed);
            }
            (Self::RetriesShownAsSkips, Outcome::Skipped) => {}
            _ => return Some(later),
        }
        earlier.attempts.extend(later.attempts);
        None
    }
}
