//! The `hash-seed` and `random-seed` factors: a seed with which the test always fails, and one with which it passes.

use std::collections::BTreeMap;

use super::arrivals::Arrivals;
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

/// What sets a seed: the harness's plugin, the preloaded library, or both.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Means {
    #[default]
    Harness,
    System,
    Both,
}

impl Means {
    fn set(self, condition: &mut Condition, factor: Factor, seed: u32) {
        let seeds = ((self != Self::System).then_some(seed), (self != Self::Harness).then_some(seed));
        match factor {
            Factor::HashSeed => (condition.hash_seed, condition.system_hash_seed) = seeds,
            _ => (condition.random_seed, condition.system_random_seed) = seeds,
        }
    }
}

#[derive(Default, Clone, Copy)]
struct SeedCandidates {
    means: Means,
    /// Whether the common seeds reached the test, and made no difference.
    is_clear: bool,
    /// The latest seed with which the test did as it usually does.
    usual: Option<u32>,
    /// A seed with which it did not, more than once.
    unusual: Option<u32>,
    false_alarms: u32,
}

impl Search<'_> {
    pub(super) fn common_seeds(&mut self, factor: Factor) -> Step<FactorResult> {
        let refusal = self.executor.refusal(&self.seeded_by(Means::Harness, factor, 1))?;
        let has_library = |search: &mut Self| {
            Step::Ok(search.executor.refusal(&search.seeded_by(Means::System, factor, 1))?.is_none())
        };
        let means = match &refusal {
            None if factor == Factor::RandomSeed && has_library(self)? => Means::Both,
            None => Means::Harness,
            Some(_) if has_library(self)? => Means::System,
            Some(reason) => return Ok(FactorResult::NotTried(reason.clone())),
        };
        self.measure_base()?;
        if let Some(confirmation) = self.common_seeds_by(means, factor)? {
            return Ok(FactorResult::Confirmed(confirmation.into()));
        }
        let result = self.require_arrival(FactorResult::RuledOut)?;
        self.seeds.0.entry(factor).or_default().is_clear = matches!(result, FactorResult::RuledOut);
        Ok(match (refusal, result) {
            (Some(refusal), FactorResult::NotTried(reason)) => FactorResult::NotTried(format!("{refusal}; {reason}")),
            // A generator may take its seed from the clock, out of the library's reach.
            (Some(refusal), _) if factor == Factor::RandomSeed => {
                FactorResult::NotTried(format!("{refusal}; seeding only the system's random bytes made no difference"))
            }
            (_, result) => result,
        })
    }

    fn common_seeds_by(&mut self, means: Means, factor: Factor) -> Step<Option<Confirmation>> {
        self.seeds.0.insert(factor, SeedCandidates { means, ..SeedCandidates::default() });
        self.arrivals = Arrivals::default();
        let confirmation = self.try_seeds(&[factor], 1..=COMMON)?;
        // The library can itself upset a test, as when two processes that it starts draw the same ids.
        let SeedCandidates { usual, false_alarms, .. } = self.seeds.0[&factor];
        let is_library_in_the_way = self.arrivals.is_futile || (usual.is_none() && false_alarms == 0);
        if confirmation.is_none() && means == Means::Both && is_library_in_the_way {
            return self.common_seeds_by(Means::Harness, factor);
        }
        Ok(confirmation)
    }

    /// Spends what is left of the budget on more seeds, both kinds in each run.
    pub(super) fn rare_seeds(&mut self) -> Step<()> {
        let is_open = |factor: &Factor| self.seeds.0[factor].is_clear && self.is_worth_seeding(*factor);
        let factors: Vec<Factor> = self.seeds.0.keys().copied().filter(is_open).collect();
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
        self.base.with(|it| factors.iter().for_each(|&factor| self.seeds.0[&factor].means.set(it, factor, seed)))
    }

    fn seeded_by(&self, means: Means, factor: Factor, seed: u32) -> Condition {
        self.base.with(|condition| means.set(condition, factor, seed))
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
            if seed <= COMMON && self.arrivals.is_futile && self.seeds.0[&factors[0]].means != Means::Harness {
                break;
            }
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
            // A command that does without the library works on any system.
            let simpler = (candidates.means == Means::Both).then_some(Means::Harness);
            for means in simpler.into_iter().chain([candidates.means]) {
                let [changed, reference] = [unusual, usual].map(|seed| self.seeded_by(means, factor, seed));
                if confirmation.is_none() && (means == candidates.means || self.run(&changed, label)?.outcome == sought)
                {
                    confirmation = self.confirm_sought(sought, &changed, &reference, Claim::Always)?;
                }
            }
            candidates =
                SeedCandidates { usual: None, unusual: None, false_alarms: candidates.false_alarms + 1, ..candidates };
        }
        self.seeds.0.insert(factor, candidates);
        Ok(confirmation)
    }
}
