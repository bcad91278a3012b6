//! Rules a factor out only when its conditions were seen to reach the test.

use std::collections::BTreeMap;

use super::trial::{Outcome, Trial};
use super::{FactorResult, Search, Step};
use crate::{Arrival, Condition, TestResult};

/// How many more runs a condition gets when each of its runs ended before its processes could be seen.
const EXTRA_RUNS: u32 = 8;

/// What the runs of one factor have shown.
#[derive(Default)]
pub(super) struct Arrivals {
    /// For each shape of condition that has run: none once it has arrived, else a condition and label to run again.
    shapes: BTreeMap<String, Option<(Condition, String)>>,
    /// Why some condition may not have arrived.
    doubt: Option<String>,
}

impl Arrivals {
    /// For a factor that checks its own conditions.
    pub fn vouch(&mut self) {
        self.shapes.insert(String::new(), None);
    }

    fn unobserved(&self) -> Option<(Condition, String)> {
        self.shapes.values().flatten().next().cloned()
    }
}

impl Search<'_> {
    pub(super) fn note_arrival(&mut self, condition: &Condition, label: &str, trial: &Trial, arrival: Arrival) {
        if trial.outcome == Outcome::NoResult {
            if trial.observation.seen == TestResult::TooSlow {
                self.arrivals.doubt.get_or_insert(format!("{}, the run hung or took too long", condition.label()));
            }
            return;
        }
        let is_reordered =
            |usual: &Trial| usual.observation.before != trial.observation.before || trial.runs_later_tests_first(usual);
        let arrival = match &self.suite {
            // The order that was read is the evidence for an order.
            Some(Ok(usual)) if condition.order.is_some() && is_reordered(usual) => Arrival::Arrived,
            _ if condition.order.is_some() => Arrival::Unobserved,
            _ => arrival,
        };
        let state = self.arrivals.shapes.entry(condition.shape()).or_insert(Some((condition.clone(), label.into())));
        match arrival {
            Arrival::Arrived => *state = None,
            Arrival::Unobserved => {}
            Arrival::Doubtful(reason) | Arrival::Missed(reason) => _ = self.arrivals.doubt.get_or_insert(reason),
        }
    }

    /// Turns "ruled out" into "not tried", unless every kind of condition arrived and none was in doubt.
    pub(super) fn require_arrival(&mut self, result: FactorResult) -> Step<FactorResult> {
        if !matches!(result, FactorResult::RuledOut) {
            return Ok(result);
        }
        for _ in 0..EXTRA_RUNS {
            let again = self.arrivals.unobserved().filter(|(condition, _)| condition.order.is_none());
            let Some((condition, label)) = again.filter(|_| self.arrivals.doubt.is_none()) else { break };
            self.run_checked(&condition, &label)?;
        }
        let reason = match (self.arrivals.doubt.take(), self.arrivals.unobserved()) {
            (Some(doubt), _) => doubt,
            (_, Some((condition, _))) if condition.order.is_some() => "the order of the tests did not change".into(),
            (_, Some(_)) => "the runs were too short to see whether the condition reached the test".into(),
            _ if self.arrivals.shapes.is_empty() => "the test had no result under it".into(),
            _ => return Ok(result),
        };
        Ok(FactorResult::NotTried(reason))
    }
}
