//! The `hash-seed` and `random-seed` factors: a seed with which the test always fails, and one with which it passes.

use std::collections::BTreeMap;

use super::confirm::Claim;
use super::trial::Outcome;
use super::{Confirmation, FactorResult, Search, Step};
use crate::{Condition, Factor};

/// The seeds that each factor gets in its turn.
const COMMON: u32 = 10;
/// The seeds that are tried when all else is ruled out. This many find a 1% failure with a probability of 95%.
const RARE: u32 = 300;
/// The limit when looking for a pass. A test that fails with this many seeds is most likely broken.
const RARE_PASS: u32 = 30;
/// The search gives up on a kind of seed after this many unusual results that the same seed did not reproduce.
const FALSE_ALARMS: u32 = 3;

#[derive(Default)]
pub(super) struct SeedSearch(BTreeMap<Factor, SeedCandidates>);

impl SeedSearch {
    pub fn is_started(&self) -> bool {
        !self.0.is_empty()
    }
}

#[derive(Default, Clone, Copy)]
struct SeedCandidates {
    /// The latest seed with which the test did as it usually does.
    usual: Option<u32>,
    /// A seed with which it did not, more than once.
    unusual: Option<u32>,
    false_alarms: u32,
}

impl Search<'_> {
    pub(super) fn common_seeds(&mut self, factor: Factor) -> Step<FactorResult> {
        if let Some(reason) = self.executor.refusal(&self.seeded(&[factor], 1))? {
            return Ok(FactorResult::NotTried(reason));
        }
        self.measure_base()?;
        self.seeds.0.insert(factor, SeedCandidates::default());
        Ok(self
            .try_seeds(&[factor], 1..=COMMON)?
            .map_or(FactorResult::RuledOut, |confirmation| FactorResult::Confirmed(confirmation.into())))
    }

    /// Spends what is left of the budget on more seeds, both kinds in each run.
    pub(super) fn rare_seeds(&mut self) -> Step<()> {
        let ruled_out = self.findings.answers.iter().filter(|(_, result)| matches!(result, FactorResult::RuledOut));
        let mut factors: Vec<Factor> = ruled_out.map(|&(factor, _)| factor).collect();
        factors.retain(|factor| self.seeds.0.contains_key(factor) && self.is_worth_seeding(*factor));
        factors.sort();
        if !factors.is_empty() {
            let last = if self.usually_passes() { RARE } else { RARE_PASS };
            self.executor.announce(&format!("looking for a rare seed among {last}"));
            if let Some(confirmation) = self.try_seeds(&factors, COMMON + 1..=last)? {
                self.answer(confirmation.factor, FactorResult::Confirmed(confirmation.into()));
            }
        }
        Ok(())
    }

    fn is_worth_seeding(&self, factor: Factor) -> bool {
        self.seeds.0[&factor].false_alarms < FALSE_ALARMS
    }

    fn seeded(&self, factors: &[Factor], seed: u32) -> Condition {
        self.base.with(|condition| {
            condition.hash_seed = factors.contains(&Factor::HashSeed).then_some(seed);
            condition.random_seed = factors.contains(&Factor::RandomSeed).then_some(seed);
        })
    }

    fn try_seeds(&mut self, factors: &[Factor], seeds: std::ops::RangeInclusive<u32>) -> Step<Option<Confirmation>> {
        let label = match factors {
            [Factor::HashSeed] => "with hash seeds",
            [_] => "with random seeds",
            _ => "with both kinds of seed",
        };
        let sought = self.sought();
        for seed in seeds {
            let leaves_time_to_confirm = seed <= COMMON || self.has_time_for(0);
            if !leaves_time_to_confirm || !factors.iter().any(|&factor| self.is_worth_seeding(factor)) {
                break;
            }
            self.factor = factors.last().copied();
            let run = if seed <= COMMON { Self::run_checked } else { Self::run };
            let outcome = run(self, &self.seeded(factors, seed), label)?.outcome;
            for &factor in factors.iter().rev() {
                self.factor = Some(factor);
                if self.is_worth_seeding(factor)
                    && matches!(outcome, Outcome::Passed | Outcome::Failed)
                    && let Some(confirmation) =
                        self.record_seed(factor, seed, (outcome == sought).then_some(sought), sought, label)?
                {
                    return Ok(Some(confirmation));
                }
            }
        }
        Ok(None)
    }

    /// Notes what a seed did. Once there is one of each kind, compares them.
    fn record_seed(
        &mut self,
        factor: Factor,
        seed: u32,
        seen: Option<Outcome>,
        sought: Outcome,
        label: &str,
    ) -> Step<Option<Confirmation>> {
        let mut candidates = self.seeds.0[&factor];
        let own = self.seeded(&[factor], seed);
        match seen {
            None => candidates.usual = Some(seed),
            Some(_) if candidates.unusual.is_some() => {}
            Some(_) if self.run(&own, label)?.outcome == sought && self.run(&own, label)?.outcome == sought => {
                candidates.unusual = Some(seed);
            }
            Some(_) => candidates.false_alarms += 1,
        }
        let mut confirmation = None;
        if let Some((unusual, usual)) = candidates.unusual.zip(candidates.usual) {
            let (changed, reference) = (self.seeded(&[factor], unusual), self.seeded(&[factor], usual));
            confirmation = self.confirm_sought(sought, &changed, &reference, Claim::Always)?;
            candidates = SeedCandidates { false_alarms: candidates.false_alarms + 1, ..SeedCandidates::default() };
        }
        self.seeds.0.insert(factor, candidates);
        Ok(confirmation)
    }
}
