//! The `hash-seed` and `random-seed` factors: a seed with which the test always fails, and one with which it passes.

use std::collections::BTreeMap;

use super::confirm::Claim;
use super::notebook::Fate;
use super::{Answer, Inquiry, Proof, Step};
use crate::exact::ARM;
use crate::{Condition, Factor};

/// The seeds that each factor gets in its turn.
const COMMON: u32 = 10;
/// The seeds that are tried when all else is ruled out. So many show a failure of 1 in 100, 19 times in 20.
const RARE: u32 = 300;
/// A test that always fails is far more likely broken than this unlucky.
const RARE_PASS: u32 = 30;
/// After so many results that did not come again with their seed, the seed is not what decides.
const FALSE_LEADS: u32 = 3;

#[derive(Default)]
pub(super) struct Hunt(BTreeMap<Factor, Leads>);

#[derive(Default, Clone, Copy)]
struct Leads {
    /// The latest seed with which the test did as it usually does.
    usual: Option<u32>,
    /// A seed with which it did not, more than once.
    unusual: Option<u32>,
    false_leads: u32,
}

impl Inquiry<'_> {
    pub(super) fn common_seeds(&mut self, factor: Factor) -> Step<Answer> {
        if let Some(reason) = self.bench.refusal(&self.seeded(&[factor], 1))? {
            return Ok(Answer::NotTried(reason));
        }
        self.settle()?;
        self.seeds.0.insert(factor, Leads::default());
        Ok(self.hunt(&[factor], 1..=COMMON)?.map_or(Answer::RuledOut, |proof| Answer::Confirmed(proof.into())))
    }

    /// Spends what is left of the budget on more seeds, both kinds in each run.
    pub(super) fn rare_seeds(&mut self) -> Step<()> {
        let factors: Vec<Factor> =
            self.seeds.0.keys().copied().filter(|&factor| self.is_worth_seeding(factor)).collect();
        if !factors.is_empty() {
            let last = if self.usually_passes() { RARE } else { RARE_PASS };
            self.bench.announce(&format!("looking for a rare seed among {last}"));
            if let Some(proof) = self.hunt(&factors, COMMON + 1..=last)? {
                self.answer(proof.factor, Answer::Confirmed(proof.into()));
            }
        }
        Ok(())
    }

    fn is_worth_seeding(&self, factor: Factor) -> bool {
        self.seeds.0[&factor].false_leads < FALSE_LEADS
    }

    fn seeded(&self, factors: &[Factor], seed: u32) -> Condition {
        self.base.with(|condition| {
            condition.hash_seed = factors.contains(&Factor::HashSeed).then_some(seed);
            condition.random_seed = factors.contains(&Factor::RandomSeed).then_some(seed);
        })
    }

    fn hunt(&mut self, factors: &[Factor], seeds: std::ops::RangeInclusive<u32>) -> Step<Option<Proof>> {
        let label = match factors {
            [Factor::HashSeed] => "with hash seeds",
            [_] => "with random seeds",
            _ => "with both kinds of seed",
        };
        let news = self.news();
        for seed in seeds {
            let leaves_time_to_confirm = seed <= COMMON || self.bench.left() > self.pace * 4 * ARM;
            if !leaves_time_to_confirm || !factors.iter().any(|&factor| self.is_worth_seeding(factor)) {
                break;
            }
            self.factor = factors.last().copied();
            let fate = self.run(&self.seeded(factors, seed), label)?.fate;
            for &factor in factors.iter().rev() {
                self.factor = Some(factor);
                if self.is_worth_seeding(factor)
                    && matches!(fate, Fate::Passed | Fate::Failed)
                    && let Some(proof) = self.follow(factor, seed, (fate == news).then_some(news), news, label)?
                {
                    return Ok(Some(proof));
                }
            }
        }
        Ok(None)
    }

    /// Notes what a seed did. Once there is one of each kind, sets them against each other.
    fn follow(
        &mut self,
        factor: Factor,
        seed: u32,
        seen: Option<Fate>,
        news: Fate,
        label: &str,
    ) -> Step<Option<Proof>> {
        let mut leads = self.seeds.0[&factor];
        let own = self.seeded(&[factor], seed);
        match seen {
            None => leads.usual = Some(seed),
            Some(_) if leads.unusual.is_some() => {}
            Some(_) if self.run(&own, label)?.fate == news && self.run(&own, label)?.fate == news => {
                leads.unusual = Some(seed);
            }
            Some(_) => leads.false_leads += 1,
        }
        let mut proof = None;
        if let Some((unusual, usual)) = leads.unusual.zip(leads.usual) {
            let (changed, reference) = (self.seeded(&[factor], unusual), self.seeded(&[factor], usual));
            proof = self.confirm_news(news, &changed, &reference, Claim::Always)?;
            leads = Leads { false_leads: leads.false_leads + 1, ..Leads::default() };
        }
        self.seeds.0.insert(factor, leads);
        Ok(proof)
    }
}
