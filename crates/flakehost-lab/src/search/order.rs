//! The `order` factor: finds an order of the suite in which the test does not do what it does alone.

use flakehost_plugin::TestId;

use super::confirm::Claim;
use super::screen::Candidate;
use super::trial::{Outcome, Trial};
use super::{Confirmation, FactorResult, Search, Step};
use crate::{Condition, Order};

/// In a shuffle, a given test runs before this one half of the time. Reversal does most of that work, where it exists.
const SHUFFLES: u32 = 8;
const SHUFFLES_BESIDE_REVERSAL: u32 = 2;

impl Search<'_> {
    pub(super) fn order(&mut self) -> Step<FactorResult> {
        let suite = match self.suite()? {
            Ok(suite) => suite,
            Err(reason) => return Ok(FactorResult::NotTried(reason)),
        };
        let others = [&suite.observation.before[..], &suite.observation.after].concat();
        let orders = self.orders(others.clone())?;
        if self.base.tests.is_none() {
            // With no way to select tests there are no culprits to name, and orders are conditions like any other.
            let reference = self.serial(Condition::default())?;
            let candidates = orders.into_iter().map(|(order, label)| Candidate::new(order, label, &reference));
            return self.screen_both_ways(candidates.collect());
        }
        if others.is_empty() {
            return Ok(FactorResult::NotTried("the run named no other test".into()));
        }
        let (mut first, mut was_reordered) = (Some(suite.clone()), suite.observation.after.is_empty());
        let mut has_passed_again = false;
        for (condition, label) in [(Condition::default(), "")].into_iter().chain(orders) {
            if self.usual.runs > 1 && self.is_noisy() {
                // It both passes and fails alone, so other tests are not the cause.
                was_reordered = true;
                break;
            }
            if first.is_none() && self.executor.refusal(&condition)?.is_some() {
                continue;
            }
            let is_later = first.is_none();
            let trial = first.take().map_or_else(|| self.run(&condition, label), Ok)?;
            has_passed_again |= is_later && trial.outcome == Outcome::Passed;
            was_reordered |= trial.runs_later_tests_first(&suite);
            if trial.outcome == self.sought() {
                match self.explain(condition, &trial)? {
                    Some(confirmation) => return Ok(FactorResult::Confirmed(confirmation.into())),
                    None => self.measure_base()?,
                }
            }
        }
        let obstacle = if self.neighbours_alone >= others.len() {
            "the other tests still ran when it was selected alone"
        } else if suite.outcome == Outcome::Passed && self.usual.passes() == 0 && !has_passed_again {
            "it passed in the first run and never again, so a run may have left something that is not put back, such as \
             a file that git ignores"
        } else if !was_reordered {
            "no run was seen to put the later tests before it"
        } else {
            self.arrivals.vouch();
            return Ok(FactorResult::RuledOut);
        };
        Ok(FactorResult::NotTried(obstacle.into()))
    }

    /// The orders to try after the usual one, each with its label.
    fn orders(&mut self, mut others: Vec<TestId>) -> Step<Vec<(Condition, &'static str)>> {
        let ordered = |order| Condition { order: Some(order), ..Condition::default() };
        others.push(self.executor.test());
        let last = Condition { tests: Some(others), ..ordered(Order::Given) };
        let reversed = self.serial(ordered(Order::Reversed))?;
        let can_reverse = self.executor.refusal(&reversed)?.is_none();
        let mut orders = vec![(reversed, "in reverse order"), (last, "last")];
        let in_turn = self.serial(Condition::default())?;
        orders.extend((!can_reverse && in_turn.workers.is_some()).then_some((in_turn, "on 1 worker")));
        for seed in 1..=if can_reverse { SHUFFLES_BESIDE_REVERSAL } else { SHUFFLES } {
            orders.push((self.serial(ordered(Order::Shuffled(seed)))?, "shuffled"));
        }
        Ok(orders)
    }

    /// The condition on one worker, where the harness has such a setting. Several workers would not keep the order.
    pub(super) fn serial(&mut self, condition: Condition) -> Step<Condition> {
        let serial = condition.with(|condition| condition.workers = Some(1));
        Ok(if condition.order == Some(Order::Given) || self.executor.refusal(&serial)?.is_some() {
            condition
        } else {
            serial
        })
    }

    /// Confirms the culprits behind this run's result, or failing that its whole order.
    fn explain(&mut self, condition: Condition, trial: &Trial) -> Step<Option<Confirmation>> {
        let (sought, alone) = (trial.outcome, self.base.clone());
        let (before, after) = (&trial.observation.before, &trial.observation.after);
        let mut found = if before.is_empty() { None } else { self.shrink(&condition, trial)? };
        if found.is_none() && !after.is_empty() {
            found = self.shrink_followers(trial)?;
        }
        if let Some((culprits, arranged)) = found
            && let Some(confirmation) = self.confirm_sought(sought, &arranged, &alone, Claim::MoreOften)?
        {
            return Ok(Some(Confirmation { culprits, ..confirmation }));
        }
        if before.is_empty() {
            return Ok(None);
        }
        self.measure_base()?;
        // The user's own command is confirmed as it is. An order of ours needs one worker.
        let whole = if condition == Condition::default() { condition } else { self.serial(condition)? };
        if self.is_noisy() || self.sought() != sought || self.run(&whole, &whole.label())?.outcome != sought {
            return Ok(None);
        }
        self.confirm_sought(sought, &whole, &alone, Claim::MoreOften)
    }
}
