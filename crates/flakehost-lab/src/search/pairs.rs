//! Finds a polluter that no whole order shows, because other tests clean up after it.

use flakehost_plugin::TestId;

use super::confirm::Claim;
use super::trial::Outcome;
use super::{Confirmation, FactorResult, Search, Step};
use crate::{Condition, Factor, Order};

/// How many pairs are tried for a test that is already known to pollute itself.
const PAIRS_BESIDE_REPEAT: usize = 32;
/// With fewer other tests than this, pairs alone are about as cheap as alternating.
const ALTERNATE_FROM: usize = 8;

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
        let mut others: Vec<TestId> = others.into_iter().map(|(_, other)| other).collect();
        let alone = self.base.clone();
        if others.len() < 2 || alone.tests.is_none() || self.executor.refusal(&self.after_each(&others[..1]))?.is_some()
        {
            return Ok(false);
        }

        self.answer(Factor::Order, FactorResult::Unfinished);
        self.factor = Some(Factor::Order);
        self.executor.announce("order: running each other test directly before it");
        self.measure_base()?;
        let pollutes_itself = self.findings.proofs().next().is_some();
        let keeps_half = self.seeds.is_started() || pollutes_itself;
        let kept = if keeps_half { self.executor.left() / 2 } else { Default::default() };
        if !pollutes_itself && let Some(at) = self.suspect_by_alternating(&others)? {
            others[..=at].rotate_right(1);
        }
        let mut result = FactorResult::RuledOut;
        for (tried, other) in others.iter().enumerate() {
            if self.is_noisy() {
                break;
            }
            if !self.has_time_for(0) || self.executor.left() < kept || (pollutes_itself && tried == PAIRS_BESIDE_REPEAT)
            {
                result = FactorResult::NotTried(format!(
                    "no whole order made a difference, but there was time to run only {tried} of the {} other tests \
                     directly before it",
                    others.len()
                ));
                break;
            }
            let (pair, sought) = (self.after_each(std::slice::from_ref(other)), self.sought());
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

    /// One run in which the test follows each of these.
    fn after_each(&self, others: &[TestId]) -> Condition {
        let tests = others.iter().flat_map(|other| [other.clone(), self.executor.test()]).collect();
        Condition { tests: Some(tests), order: Some(Order::Given), ..Condition::default() }
    }

    /// Makes all the pairs in one run and, if the test fails there, halves them. This only picks the pair to try first: a
    /// harness may run the test just once, and each pair has the earlier ones before it.
    fn suspect_by_alternating(&mut self, others: &[TestId]) -> Step<Option<usize>> {
        if others.len() < ALTERNATE_FROM || self.sought() != Outcome::Failed || self.is_noisy() {
            return Ok(None);
        }
        let fails = |search: &mut Self, part: &[TestId]| -> Step<bool> {
            let (condition, limit) = (search.after_each(part), search.run_limit.min(search.executor.left() / 4));
            Ok(search.executor.refusal(&condition)?.is_none()
                && search.run_within(&condition, "after each other test in one run", limit)?.outcome == Outcome::Failed)
        };
        let (mut start, mut end) = (0, others.len());
        if !self.has_time_for(0) || !fails(self, others)? {
            return Ok(None);
        }
        while end - start > 1 {
            let middle = start.midpoint(end);
            *(if fails(self, &others[start..middle])? { &mut end } else { &mut start }) = middle;
        }
        Ok(Some(start))
    }
}
