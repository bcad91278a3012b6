//! A collector for parsers that meet one test several times in a log.

use foldhash::HashMap;

use crate::{Attempt, Ending, Parsed, Test, TestId, Totals};

/// Gathers tests by id, in the order of their first mention, with the rest of a [`Parsed`].
#[derive(Debug, Default)]
pub struct Results {
    parsed: Parsed,
    index: HashMap<TestId, usize>,
}

impl Results {
    /// Notes an outcome of the test's current attempt. Saying it again changes nothing, and the worst outcome wins:
    /// a pass followed by a teardown error is one failed attempt.
    pub fn record(&mut self, id: impl Into<TestId>, attempt: impl Into<Attempt>) -> &mut Test {
        self.add(id.into(), attempt.into(), |attempts, new| {
            if let Some(current) = attempts.last_mut() {
                current.outcome = current.outcome.max(new.outcome);
                current.message = current.message.take().or(new.message);
            }
        })
    }

    /// Notes a further attempt at the test, or its first.
    pub fn attempt(&mut self, id: impl Into<TestId>, attempt: impl Into<Attempt>) -> &mut Test {
        self.add(id.into(), attempt.into(), Vec::push)
    }

    fn add(&mut self, id: TestId, attempt: Attempt, join: fn(&mut Vec<Attempt>, Attempt)) -> &mut Test {
        let tests = &mut self.parsed.tests;
        let at = *self.index.entry(id.clone()).or_insert(tests.len());
        match tests.get_mut(at) {
            Some(test) => join(&mut test.attempts, attempt),
            None => tests.push(Test::new(id, attempt)),
        }
        &mut tests[at]
    }

    /// The test with this id, if it has been noted.
    pub fn get(&mut self, id: &str) -> Option<&mut Test> {
        self.index.get(id).map(|&at| &mut self.parsed.tests[at])
    }

    /// The tests noted so far.
    pub fn tests(&self) -> &[Test] {
        &self.parsed.tests
    }

    /// Adds one summary's counts to [`Parsed::totals`].
    pub fn count(&mut self, totals: Totals) {
        *self.parsed.totals.get_or_insert_default() += totals;
    }

    /// Adds to [`Parsed::deselected`].
    pub fn deselect(&mut self, count: u64) {
        self.parsed.deselected = self.parsed.deselected.saturating_add(count);
    }

    /// Adds to [`Parsed::errors`].
    pub fn error(&mut self, error: impl Into<String>) {
        self.parsed.errors.push(error.into());
    }

    /// Adds to [`Parsed::warnings`].
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.parsed.warnings.push(warning.into());
    }

    /// Everything noted, with this ending.
    pub fn finish(self, ending: Ending) -> Parsed {
        Parsed { ending, ..self.parsed }
    }
}
