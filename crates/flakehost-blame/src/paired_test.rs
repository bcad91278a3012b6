//! Whether a test fails more often with a change than on its base, judged on pairs of runs as they come.
//!
//! Only a pair in which one side fails says anything. If the change did no harm, that side is the base at least half
//! of the time, whatever the rate. So a bet on the change's side cannot be expected to gain, and it grows a hundredfold
//! less than one time in a hundred, however long it goes on (Ville's inequality).

use std::fmt;

use flakehost_report::words::count;
use schemars::JsonSchema;
use serde::Serialize;

/// How much of the bet is put on the change's side.
const STAKE: f64 = 0.95;
const WINNING_ODDS: f64 = 100.0;
/// A random bit for each pair, drawn once so that a build can be repeated.
const ORDER: u128 = 0x025b_413f_8a9a_021e_a648_a7dd_0683_9eb9;
const MOST_PAIRS: u32 = 100;
/// A flake that has not shown on either side after this many pairs is too rare to judge.
const PAIRS_WITHOUT_FAILURE: u32 = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Counts {
    pub failures: u32,
    pub runs: u32,
}

impl Counts {
    pub(crate) fn add(&mut self, failed: bool) {
        (self.failures, self.runs) = (self.failures + u32::from(failed), self.runs + 1);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {}", self.failures, count(self.runs, "run"))
    }
}

#[derive(Debug, Default)]
pub struct PairedTest {
    pub(crate) change: Counts,
    pub(crate) base: Counts,
    log_odds: f64,
    pairs: u32,
}

impl PairedTest {
    /// Whether the base goes first in the next pair. In a fixed order, a failure that comes at every second run would
    /// always fall on one side.
    pub fn base_goes_first(&self) -> bool {
        ORDER.rotate_right(self.pairs) % 2 == 1
    }

    /// Adds a pair of runs: whether the test failed with the change, and whether on the base.
    pub fn add(&mut self, [with_change, on_base]: [bool; 2]) {
        self.change.add(with_change);
        self.base.add(on_base);
        self.pairs += 1;
        if with_change != on_base {
            self.log_odds += (2.0 * if with_change { STAKE } else { 1.0 - STAKE }).ln();
        }
    }

    pub fn blames_the_change(&self) -> bool {
        self.log_odds >= WINNING_ODDS.ln()
    }

    pub fn is_over(&self) -> bool {
        let is_even = self.base.failures >= 3 && self.log_odds <= 0.0;
        let is_too_rare = self.pairs >= PAIRS_WITHOUT_FAILURE && self.change.failures == 0;
        self.blames_the_change() || is_even || is_too_rare || self.pairs >= MOST_PAIRS
    }
}
