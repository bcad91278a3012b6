//! Finds a polluter that no whole order shows, because other tests clean up after it.

use flakehost_plugin::TestId;

use super::confirm::Claim;
use super::{Confirmation, FactorResult, Search, Step};
use crate::{Condition, Factor, Order};

impl Search<'_> {
    /// Runs each other test directly before this one, nearest first. That costs a run a test, so it comes after the other
    /// factors. Returns whether order was confirmed.
    pub(super) fn order_by_pairs(&mut self) -> Step<bool> {
        let is_ruled_out = |(factor, result): &(Factor, FactorResult)| {
            *factor == Factor::Order && matches!(result, FactorResult::RuledOut)
        };
        let Some(Ok(suite)) = self.suite.as_ref().filter(|_| self.findings.answers.iter().any(is_ruled_out)) else {
            return Ok(false);
        };
        let (before, after) = (suite.observation.before.iter().rev(), suite.observation.after.iter());
        let mut others: Vec<(usize, TestId)> = before.cloned().enumerate().chain(after.cloned().enumerate()).collect();
        others.sort_by_key(|&(distance, _)| distance);
        let (test, alone) = (self.executor.test(), self.base.clone());
        let pair = |other: &TestId| Condition {
            tests: Some(vec![other.clone(), test.clone()]),
            order: Some(Order::Given),
            ..Condition::default()
        };
        if others.len() < 2 || alone.tests.is_none() || self.executor.refusal(&pair(&others[0].1))?.is_some() {
            return Ok(false);
        }

        self.answer(Factor::Order, FactorResult::Unfinished);
        self.factor = Some(Factor::Order);
        self.executor.announce("order: running each other test directly before it");
        self.measure_base()?;
        let kept_for_seeds = if self.seeds.is_started() { self.executor.left() / 2 } else { Default::default() };
        let mut result = FactorResult::RuledOut;
        for (tried, (_, other)) in others.iter().enumerate() {
            if self.is_noisy() {
                break;
            }
            if !self.has_time_for(0) || self.executor.left() < kept_for_seeds {
                result = FactorResult::NotTried(format!(
                    "no whole order made a difference, but there was time to run only {tried} of the {} other tests \
                     directly before it",
                    others.len()
                ));
                break;
            }
            let (pair, sought) = (pair(other), self.sought());
            if self.run(&pair, "directly after each other test")?.outcome == sought
                && let Some(confirmation) = self.confirm_sought(sought, &pair, &alone, Claim::MoreOften)?
            {
                result = FactorResult::Confirmed(Confirmation { culprits: vec![other.clone()], ..confirmation }.into());
                break;
            }
        }
        let is_confirmed = matches!(result, FactorResult::Confirmed(_));
        self.answer(Factor::Order, result);
        Ok(is_confirmed)
    }
}
