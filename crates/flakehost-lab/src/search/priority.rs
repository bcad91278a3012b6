//! Picks the factor to try next, by what the runs so far have shown.

use super::trial::Outcome;
use super::{Search, Step};
use crate::Factor;

/// A suite that takes this many times as long as the test alone is run only after the cheap factors.
const SLOW_SUITE: u32 = 20;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The failure's message, or the trace, points to it.
    Likely,
    /// The test both passes and fails alone, and this is something that varies from run to run.
    Varying,
    Usual,
    Slow,
    /// The trace speaks against it. A database or a child process may still read the clock for the test.
    Unlikely,
}

impl Search<'_> {
    pub(super) fn next_factor(&mut self) -> Step<Option<Factor>> {
        let suite = if self.is_open(Factor::Order) { self.suite()?.ok() } else { None };
        if suite.as_ref().is_some_and(|suite| (suite.outcome == Outcome::Passed) != self.usually_passes()) {
            return Ok(Some(Factor::Order));
        }
        let is_suite_slow = suite.is_some_and(|suite| suite.observation.duration > self.usual_duration * SLOW_SUITE);
        let is_concurrent = self.is_open(Factor::Delay) && self.is_concurrent()?;
        let priority = |factor: Factor| match factor {
            Factor::Delay if is_concurrent => Priority::Likely,
            _ if self.options.hunch.as_ref().is_some_and(|hunch| factor.is_suggested_by(hunch)) => Priority::Likely,
            Factor::HashSeed | Factor::RandomSeed | Factor::Delay | Factor::CpuLoad if self.is_noisy() => {
                Priority::Varying
            }
            Factor::Order if is_suite_slow => Priority::Slow,
            Factor::Clock | Factor::Timezone if self.race.reads_clock == Some(false) => Priority::Unlikely,
            _ => Priority::Usual,
        };
        let open = self.options.factors.iter().copied().filter(|&factor| self.is_open(factor));
        // Load brings out many of the races that a pause does, but names no line.
        Ok(open.min_by_key(|&factor| (priority(factor), factor == Factor::CpuLoad, factor)))
    }
}
