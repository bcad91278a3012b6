//! Holds one thread at a line and slows another a little, so that the second acts while the first is held.

use flakehost_plugin::pause::Site;

use super::{SINGLE, Spread, TURNS};
use crate::Factor;
use crate::search::{FactorResult, Search, Step};

/// Each pair costs a run, so only this many are tried before the other factors.
pub(super) const EARLY_PAIRS: usize = 6;
const MOST_PAIRS: usize = 40;

impl Search<'_> {
    /// Tries the pairs that are left. Returns whether one was confirmed.
    pub(in crate::search) fn delay_by_pairs(&mut self) -> Step<bool> {
        let was_tried = self.race.pairs_tried > 0 && !self.is_open(Factor::Delay);
        if !was_tried {
            return Ok(false);
        }
        self.answer(Factor::Delay, FactorResult::Unfinished);
        self.factor = Some(Factor::Delay);
        self.executor.announce("delay: pausing two threads at once");
        let confirmed = self.try_pairs(MOST_PAIRS)?;
        let is_confirmed = confirmed.is_some();
        self.answer(Factor::Delay, confirmed.unwrap_or_else(|| self.unconfirmed()));
        Ok(is_confirmed)
    }

    /// Goes on through the pairs up to this number, with at most half of the time that is left.
    pub(super) fn try_pairs(&mut self, most: usize) -> Step<Option<FactorResult>> {
        let kept_for_others = self.executor.left() / 2;
        for (held, slowed) in self.pairs().into_iter().take(most).skip(self.race.pairs_tried) {
            if !self.has_time_for(0) || self.executor.left() < kept_for_others {
                break;
            }
            self.race.pairs_tried += 1;
            let held = Spread { sites: &[held], micros: SINGLE, times: TURNS }.pauses();
            if let Some(confirmed) = self.pursue(&held, Spread::once(&slowed, SINGLE / 2))? {
                return Ok(Some(confirmed));
            }
        }
        Ok(None)
    }

    /// The site to hold and the thread to slow. The last lines of the threads that have few go first.
    fn pairs(&self) -> Vec<(Site, Vec<Site>)> {
        let mut pairs = Vec::new();
        for held in self.race.kinds().iter().map(|kind| &kind[0]) {
            // Workers meet the test's own thread, or each other.
            for slowed in self.race.threads.iter().filter(|other| other[0].thread != held[0].thread).take(2) {
                let sites = held.iter().rev().zip(1..);
                pairs.extend(sites.map(|(site, rank)| (rank * held.len(), site.clone(), slowed.clone())));
            }
        }
        pairs.sort_by_key(|&(rank, ..)| rank);
        pairs.into_iter().map(|(_, held, slowed)| (held, slowed)).collect()
    }
}
