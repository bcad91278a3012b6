//! Rules a factor out only when its conditions were seen to reach the test.

use std::collections::BTreeMap;
use std::time::Duration;

use super::trial::{Outcome, Trial};
use super::{FactorResult, Search, Step};
use crate::{Arrival, Condition, TestResult};

/// The processes of a run this brief are easily missed, so its condition must be seen to arrive several times.
const BRIEF: Duration = Duration::from_millis(250);
const SIGHTINGS: u32 = 12;
/// The most extra runs that are made to see a factor's conditions arrive. One that is not brief counts as several.
const EXTRA_RUNS: u32 = 6 * SIGHTINGS;

/// What the runs of one factor have shown.
#[derive(Default)]
pub(super) struct Arrivals {
    /// By the shape of each condition that has run.
    shapes: BTreeMap<String, Sightings>,
    /// Why some condition may not have arrived.
    doubt: Option<String>,
    /// Whether one is known to have had no effect on the test.
    pub is_futile: bool,
}

#[derive(Clone, Default)]
struct Sightings {
    /// A condition of this shape, and its label, to run again.
    condition: Condition,
    label: String,
    count: u32,
}

impl Arrivals {
    /// For a factor that checks its own conditions.
    pub fn vouch(&mut self) {
        self.shapes.insert(String::new(), Sightings { count: SIGHTINGS, ..Sightings::default() });
    }

    fn unobserved(&self) -> Option<(Condition, String)> {
        let Sightings { condition, label, .. } = self.shapes.values().find(|seen| seen.count < SIGHTINGS)?;
        Some((condition.clone(), label.clone()))
    }
}

/// How many sightings a run is worth. An order or a second run shows in the results, not in the processes.
fn weight(condition: &Condition, trial: &Trial) -> u32 {
    let is_sampled = condition.order.is_none() && condition.twice.is_none();
    if is_sampled && trial.observation.duration < BRIEF { 1 } else { SIGHTINGS }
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
        let unseen = || Sightings { condition: condition.clone(), label: label.into(), count: 0 };
        let sightings = self.arrivals.shapes.entry(condition.shape()).or_insert_with(unseen);
        match arrival {
            Arrival::Arrived => sightings.count += weight(condition, trial),
            Arrival::Unobserved => {}
            Arrival::Doubtful(reason) => _ = self.arrivals.doubt.get_or_insert(reason),
            Arrival::Missed(reason) | Arrival::Unused(reason) => {
                self.arrivals.doubt.get_or_insert(reason);
                self.arrivals.is_futile = true;
            }
        }
    }

    /// Turns "ruled out" into "not tried", unless every kind of condition arrived and none was in doubt.
    pub(super) fn require_arrival(&mut self, result: FactorResult) -> Step<FactorResult> {
        if !matches!(result, FactorResult::RuledOut) {
            return Ok(result);
        }
        let mut extra_runs = 0;
        while extra_runs < EXTRA_RUNS {
            let again = self.arrivals.unobserved().filter(|(condition, _)| condition.order.is_none());
            let Some((condition, label)) = again.filter(|_| self.arrivals.doubt.is_none()) else { break };
            extra_runs += weight(&condition, &self.run_checked(&condition, &label)?);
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
