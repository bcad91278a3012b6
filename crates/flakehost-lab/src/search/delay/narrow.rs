//! Narrows pauses that make the test fail down to a line, finds its margin, and confirms it.

use flakehost_core::Signature;
use flakehost_plugin::pause::{Event, Pause, SCATTER_MICROS, Site};

use super::{MILLI, Spread, hang};
use crate::search::confirm::Claim;
use crate::search::trial::{Outcome, Trial};
use crate::search::{FactorResult, Search, Step};
use crate::{Condition, Race, TestResult, pauses};

/// The lengths among which the margin is sought, in milliseconds.
const MARGINS: [u32; 9] = [1, 2, 5, 10, 20, 50, 100, 200, 500];
/// A trigger pauses this many times as long as the margin, and no less than `LEAST_TRIGGER`.
const HEADROOM: u32 = 4;
const LEAST_TRIGGER: u32 = 50 * MILLI;
const NARROWING: &str = "with pauses at fewer lines";

fn longest(pauses: &[Pause]) -> u32 {
    pauses.iter().map(|pause| pause.micros).max().unwrap_or_default()
}

/// The same pauses in the same proportions, the longest of them being `micros`.
fn scaled(pauses: &[Pause], micros: u32) -> Vec<Pause> {
    let ratio = f64::from(micros) / f64::from(longest(pauses).max(1));
    let mut pauses = pauses.to_vec();
    pauses.iter_mut().for_each(|pause| pause.micros = (f64::from(pause.micros) * ratio).round() as u32);
    pauses
}

impl Search<'_> {
    /// If these pauses make it fail, narrows them down and confirms them.
    pub(super) fn pursue(&mut self, fixed: &[Pause], spread: Spread) -> Step<Option<FactorResult>> {
        let result = self.narrow_and_confirm(fixed, spread);
        self.race.signature = None;
        result
    }

    fn narrow_and_confirm(&mut self, fixed: &[Pause], spread: Spread) -> Step<Option<FactorResult>> {
        let label = match (fixed, spread.sites) {
            ([], [_]) => "with a pause at one line".into(),
            ([], [first, .., last]) if first.thread != last.thread => {
                format!("with {} and its like slowed", first.thread)
            }
            ([], [first, ..]) => format!("with {} slowed", first.thread),
            _ => "with pauses in two threads".into(),
        };
        if !self.fails_with(&[fixed, &spread.pauses()].concat(), &label, 0)? {
            return Ok(None);
        }
        self.executor.announce("delay: narrowing the pauses down to a line");
        let Some(mut found) = self.narrow(fixed, spread)? else {
            self.race.doubt = Some("pauses made it fail at times, but no line was found at which they do".into());
            return Ok(None);
        };
        if !fixed.is_empty() && self.fails_with(fixed, NARROWING, 0)? {
            found = fixed.into();
        }
        // The line is worth showing even if the budget runs out from here on.
        let unmeasured = Race::new(pauses::at(&self.base, &found), longest(&found) / MILLI, &self.race.meanwhile);
        let earlier = self.details.race.replace(Race { is_cut_short: true, ..unmeasured });
        let Some(margin) = self.margin(&found)? else {
            self.details.race = earlier;
            return Ok(None);
        };
        let delay = margin * self.race.turns;
        // A much longer pause can fail in another way, or let the other thread through.
        let mut trigger = scaled(&found, (margin * HEADROOM).max(LEAST_TRIGGER));
        if !self.fails_with(&trigger, NARROWING, 0)? {
            trigger = scaled(&found, margin);
        }
        let (mut paused, control) = (pauses::at(&self.base, &trigger), pauses::at(&self.base, &scaled(&trigger, 0)));

        // A long pause breaks any test that has a timeout, so it counts only for a failure that also happens unaided.
        let is_credible = match self.race.signature.clone() {
            Some(signature) if delay > SCATTER_MICROS => self.fails_unaided(&signature)?,
            _ => true,
        };
        if self.race.signature == Some(Signature::of(&hang())) {
            paused.hang_seconds = self.race.limit(&paused).map(|limit| limit.as_secs() + 1);
        }
        let mut race = Race::new(paused.clone(), margin / MILLI, &self.race.meanwhile);
        if !is_credible {
            self.details.race = earlier.filter(|best| best.margin_ms <= race.margin_ms).or(Some(race));
            return Ok(None);
        }
        self.details.race = Some(Race { is_cut_short: true, ..race.clone() });
        let Some(confirmation) = self.confirm(&paused, &control, Claim::MoreOften)? else {
            self.details.race = earlier;
            return Ok(None);
        };
        race.is_confirmed = true;
        self.details.race = Some(race);
        Ok(Some(FactorResult::Confirmed(confirmation.into())))
    }

    /// The fewest pauses that still make it fail, given that `fixed` and `spread` together do.
    fn narrow(&mut self, fixed: &[Pause], spread: Spread) -> Step<Option<Vec<Pause>>> {
        let with = |sites: &[Site]| [fixed, &Spread { sites, ..spread }.pauses()].concat();
        let mut sites = spread.sites;
        'halving: while sites.len() > 1 {
            // Every earlier line delays the racing one too, so the last line that triggers is the one to name.
            let (earlier, later) = sites.split_at(sites.len() / 2);
            for half in [later, earlier, later, earlier] {
                if self.fails_with(&with(half), NARROWING, 0)? {
                    sites = half;
                    continue 'halving;
                }
            }
            if !fixed.is_empty() || !self.fails_with(&with(sites), NARROWING, 0)? {
                return Ok(None);
            }
            // It takes a pause in each half.
            let half = |sites| Spread { sites, micros: spread.micros / 2, ..spread };
            let Some(with_later) = self.narrow(&half(earlier).pauses(), half(later))? else {
                return Ok(None);
            };
            return self.narrow(&with_later[earlier.len()..], half(earlier));
        }
        Ok(Some(with(sites)))
    }

    /// The least length of the longest pause at which it fails, or none if it no longer does.
    fn margin(&mut self, found: &[Pause]) -> Step<Option<u32>> {
        let lengths: Vec<u32> = MARGINS.iter().map(|ms| ms * MILLI).filter(|&micros| micros < longest(found)).collect();
        let (mut low, mut high) = (0, lengths.len());
        while low < high {
            let middle = (low + high) / 2;
            // One failure by chance must not make a long margin look short.
            let decides =
                lengths[middle] <= SCATTER_MICROS && lengths.get(high).is_none_or(|&known| known > SCATTER_MICROS);
            if self.fails_with(&scaled(found, lengths[middle]), "with shorter pauses", decides.into())? {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(match lengths.get(high) {
            Some(&margin) => Some(margin),
            None => self.fails_with(found, NARROWING, 0)?.then(|| longest(found)),
        })
    }

    /// A paused run is cut short, often before the test's own timeout would fail it. So the first that hangs is run again
    /// to its end, to learn whether such a hang is the failure that the ledger knows.
    fn run_paused(&mut self, condition: &Condition, label: &str) -> Step<Trial> {
        let mut trial = self.run(condition, label)?;
        let is_unknown_hang = trial.outcome == Outcome::FailedOtherwise
            && self.race.signature.is_none()
            && trial.observation.seen == TestResult::Failed(hang());
        if is_unknown_hang
            && !std::mem::replace(&mut self.race.has_waited, true)
            && self.run_within(condition, label, self.long_limit(condition))?.outcome == Outcome::Failed
        {
            self.signatures.push(Signature::of(&hang()));
            trial.outcome = Outcome::Failed;
        }
        Ok(trial)
    }

    /// Whether it fails under these pauses in each of enough runs to tell that from chance, and in `extra` more.
    fn fails_with(&mut self, at: &[Pause], label: &str, extra: u32) -> Step<bool> {
        let condition = pauses::at(&self.base, at);
        for _ in 0..1 + extra + u32::from(!self.plain_failures.is_empty()) + u32::from(self.is_noisy()) {
            let trial = self.run_paused(&condition, label)?;
            let events = self.executor.pause_events();
            if let Some(reason) = trial.why_no_result() {
                self.race.doubt.get_or_insert(format!("{label}, {reason}"));
                return Ok(false);
            }
            if !events.iter().any(|event| matches!(event, Event::Paused(_))) {
                self.race.doubt.get_or_insert(pauses::not_reached(&at[0].site));
                return Ok(false);
            }
            let (Outcome::Failed, TestResult::Failed(attempt)) = (trial.outcome, &trial.observation.seen) else {
                return Ok(false);
            };
            self.race.signature.get_or_insert_with(|| Signature::of(attempt));
            let turns =
                |pause: &Pause| events.iter().filter(|&event| *event == Event::Paused(pause.site.clone())).count();
            self.race.turns = at.iter().map(turns).max().unwrap_or(1) as u32;
            let meanwhile = |event: &Event| if let Event::Meanwhile(site) = event { Some(site.clone()) } else { None };
            self.race.meanwhile = events.iter().filter_map(meanwhile).collect();
        }
        Ok(true)
    }
}
