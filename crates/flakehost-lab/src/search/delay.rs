//! Finds the line at which a pause makes the test fail, and the least pause that does it.
//!
//! A traced run lists the sites of each thread. One thread at a time is slowed, by a pause that is spread over its
//! sites, and the sites are halved while the total is held constant.

use std::time::Duration;

use flakehost_core::Signature;
use flakehost_plugin::pause::{Event, Pause, SCATTER_MICROS, Site};
use flakehost_plugin::{Attempt, Outcome as AttemptOutcome};

use super::confirm::Claim;
use super::trial::{Outcome, Trial};
use super::{FactorResult, Search, Step};
use crate::{Condition, Factor, Race, TestResult, pauses};

const TRACES: u32 = 3;
const MILLI: u32 = 1000;
/// The pause that is spread over one thread.
const TOTAL: u32 = 500 * MILLI;
/// The pause at a site that is tried by itself, and the longer one of a pair.
const SINGLE: u32 = 100 * MILLI;
/// The lengths among which the margin is sought, in milliseconds.
const MARGINS: [u32; 9] = [1, 2, 5, 10, 20, 50, 100, 200, 500];
/// A trigger pauses this many times as long as the margin, and no less than `LEAST_TRIGGER`.
const HEADROOM: u32 = 4;
const LEAST_TRIGGER: u32 = 50 * MILLI;
const MOST_THREADS: usize = 12;
/// Pauses can cancel each other, so up to this many sites of the threads that have few are also tried singly.
const MOST_SINGLES: usize = 16;
const MOST_PAIRS: usize = 40;
/// A paused run that takes this much longer than expected has hung.
const HANG_SLACK: Duration = Duration::from_secs(4);
const NARROWING: &str = "with pauses at fewer lines";
const NOT_LOADED: &str = "the hook that pauses it did not load in the test's process";

/// What the search for a race has learned.
#[derive(Default)]
pub(super) struct RaceSearch {
    /// The sites of each thread, in the order in which it first reached them.
    threads: Vec<Vec<Site>>,
    traces: u32,
    /// How long the slowest traced run took.
    duration: Duration,
    is_loaded: bool,
    /// Whether a run that hung has been given the time to fail by itself.
    has_waited: bool,
    /// Whether the test read the date or the time of day, if the hook can tell.
    pub reads_clock: Option<bool>,
    /// Why some pause shows nothing.
    doubt: Option<String>,
    /// The failure that is being narrowed down. No other counts meanwhile.
    signature: Option<Signature>,
    /// Where the other threads were in the latest run that failed.
    meanwhile: Vec<Site>,
}

/// The failure of a run that never ended.
pub(super) fn hang() -> Attempt {
    Attempt::new(AttemptOutcome::TimedOut, "the run hung")
}

/// Whether a condition holds any thread back.
pub(super) fn is_paused(condition: &Condition) -> bool {
    condition.pauses.as_ref().is_some_and(|pauses| total(&pauses.at) > 0)
}

fn spread(sites: &[Site], total: u32) -> Vec<Pause> {
    sites.iter().map(|site| Pause::new(site.clone(), total / sites.len() as u32)).collect()
}

fn total(pauses: &[Pause]) -> u32 {
    pauses.iter().map(|pause| pause.micros).sum()
}

fn longest(pauses: &[Pause]) -> u32 {
    pauses.iter().map(|pause| pause.micros).max().unwrap_or_default()
}

/// The same pauses in the same proportions, the longest of them being `micros`.
fn scaled(pauses: &[Pause], micros: u32) -> Vec<Pause> {
    let ratio = f64::from(micros) / f64::from(longest(pauses).max(1));
    pauses
        .iter()
        .map(|pause| Pause::new(pause.site.clone(), (f64::from(pause.micros) * ratio).round() as u32))
        .collect()
}

impl RaceSearch {
    /// Whether a failure is the one that is being narrowed down.
    pub fn accepts(&self, attempt: &Attempt) -> bool {
        self.signature.as_ref().is_none_or(|sought| sought.matches(&Signature::of(attempt)))
    }

    /// How long a run with pauses may take, once a traced run has shown what the hook costs.
    pub fn limit(&self, condition: &Condition) -> Option<Duration> {
        let pauses = condition.pauses.as_ref().filter(|pauses| !pauses.trace)?;
        Some(self.duration * 3 + Duration::from_micros(total(&pauses.at).into()) + HANG_SLACK)
    }

    /// The threads that are worth slowing. Of those that run the same lines, one stands for all.
    fn distinct_threads(&self) -> Vec<Vec<Site>> {
        let place = |site: &Site| (site.file.clone(), site.line, site.wake);
        let mut distinct: Vec<Vec<Site>> = Vec::new();
        for sites in &self.threads {
            if sites[0].wake || !distinct.iter().any(|known| known.iter().map(place).eq(sites.iter().map(place))) {
                distinct.push(sites.clone());
            }
        }
        distinct.truncate(MOST_THREADS);
        // The first is the test's own. Where the other side of a race can be named too, that says more.
        distinct.rotate_left(usize::from(!self.threads.is_empty()));
        distinct
    }
}

impl Search<'_> {
    /// Whether the test starts threads or waits for callbacks. Finding out takes one run.
    pub(super) fn is_concurrent(&mut self) -> Step<bool> {
        if self.race.traces == 0 && self.executor.refusal(&pauses::traced(&self.base))?.is_none() {
            self.trace()?;
        }
        Ok(self.race.threads.len() > 1 || self.race.threads.iter().flatten().any(|site| site.wake))
    }

    pub(super) fn delay(&mut self) -> Step<FactorResult> {
        // Threads may take other paths in another run.
        while self.is_concurrent()? && self.race.traces < TRACES && self.trace()? {}
        if !self.race.is_loaded {
            return Ok(match self.late_threads()? {
                FactorResult::RuledOut if self.race.traces > 0 => FactorResult::NotTried(NOT_LOADED.into()),
                result => result,
            });
        }
        self.measure_base()?;
        let obstacle = match () {
            () if self.usual.passes() == 0 => Some("it already fails every time, and pauses can only be added"),
            () if self.race.threads.is_empty() => Some("the test reached no line at which it can be paused"),
            () => None,
        };
        if let Some(obstacle) = obstacle {
            return Ok(FactorResult::NotTried(obstacle.into()));
        }
        self.arrivals.vouch();

        let mut threads = self.race.distinct_threads();
        for sites in &threads {
            if let Some(confirmed) = self.pursue(&[], sites, TOTAL)? {
                return Ok(confirmed);
            }
        }
        if self.is_concurrent()? {
            threads.retain(|sites| (2..=MOST_SINGLES).contains(&sites.len()));
            threads.sort_by_key(|sites| (!sites[0].wake, sites.len()));
            for site in threads.iter().flat_map(|sites| sites.iter().rev()).take(MOST_SINGLES) {
                if let Some(confirmed) = self.pursue(&[], std::slice::from_ref(site), SINGLE)? {
                    return Ok(confirmed);
                }
            }
        }
        Ok(self.unconfirmed())
    }

    /// Holds one thread at each of its sites in turn, and slows another a little, so that the second acts while the
    /// first is held. That costs a run a site, so it comes after the other factors. Returns whether it was confirmed.
    pub(super) fn delay_by_pairs(&mut self) -> Step<bool> {
        let threads = &self.race.threads;
        let was_tried = self.race.is_loaded && !self.is_open(Factor::Delay) && self.usual.passes() > 0;
        if !was_tried || threads.len() < 2 {
            return Ok(false);
        }
        let mut pairs = Vec::new();
        for held in self.race.distinct_threads() {
            // A pool's threads meet the test's own, or each other.
            for slowed in threads.iter().filter(|other| other[0].thread != held[0].thread).take(2) {
                pairs.extend(held.iter().rev().enumerate().map(|(rank, site)| (rank, site.clone(), slowed.clone())));
            }
        }
        pairs.sort_by_key(|&(rank, ..)| rank);
        self.answer(Factor::Delay, FactorResult::Unfinished);
        self.factor = Some(Factor::Delay);
        self.executor.announce("delay: pausing two threads at once");
        let kept_for_others = self.executor.left() / 2;
        for (_, site, slowed) in pairs.into_iter().take(MOST_PAIRS) {
            if !self.has_time_for(0) || self.executor.left() < kept_for_others {
                break;
            }
            if let Some(confirmed) = self.pursue(&[Pause::new(site, SINGLE)], &slowed, SINGLE / 2)? {
                self.answer(Factor::Delay, confirmed);
                return Ok(true);
            }
        }
        let answer = self.unconfirmed();
        self.answer(Factor::Delay, answer);
        Ok(false)
    }

    fn unconfirmed(&self) -> FactorResult {
        let long = self.details.race.as_ref().map(|_| "only a long pause made it fail, which proves nothing".into());
        long.or(self.race.doubt.clone()).map_or(FactorResult::RuledOut, FactorResult::NotTried)
    }

    /// Returns whether the run reached a new site.
    fn trace(&mut self) -> Step<bool> {
        let factor = self.factor.replace(Factor::Delay);
        let trial = self.run(&pauses::traced(&self.base), "traced");
        self.factor = factor;
        let race = &mut self.race;
        (race.traces, race.duration) = (race.traces + 1, race.duration.max(trial?.observation.duration));
        let known = race.threads.concat().len();
        for event in self.executor.pause_events() {
            race.is_loaded = true;
            if let Event::ReadClock(has_read) = *event {
                race.reads_clock = race.reads_clock.max(Some(has_read));
            }
            let Event::Reached(site) = event else { continue };
            match race.threads.iter_mut().find(|sites| sites[0].thread == site.thread) {
                Some(sites) if sites.contains(site) => {}
                Some(sites) => sites.push(site.clone()),
                None => race.threads.push(vec![site.clone()]),
            }
        }
        Ok(race.threads.concat().len() > known)
    }

    /// If these pauses make it fail, narrows them down and confirms them.
    fn pursue(&mut self, fixed: &[Pause], sites: &[Site], micros: u32) -> Step<Option<FactorResult>> {
        let result = self.narrow_and_confirm(fixed, sites, micros);
        self.race.signature = None;
        result
    }

    fn narrow_and_confirm(&mut self, fixed: &[Pause], sites: &[Site], micros: u32) -> Step<Option<FactorResult>> {
        let label = match (fixed, sites) {
            ([], [_]) => "with a pause at one line".into(),
            ([], _) => format!("with {} slowed", sites[0].thread),
            _ => "with pauses in two threads".into(),
        };
        if !self.fails_with(&[fixed, &spread(sites, micros)].concat(), &label, 0)? {
            return Ok(None);
        }
        self.executor.announce("delay: narrowing the pauses down to a line");
        let Some(mut found) = self.narrow(fixed, sites, micros)? else {
            self.race.doubt = Some("pauses made it fail at times, but no line was found at which they do".into());
            return Ok(None);
        };
        if !fixed.is_empty() && self.fails_with(fixed, NARROWING, 0)? {
            found = fixed.into();
        }
        let Some(margin) = self.margin(&found)? else { return Ok(None) };
        // A much longer pause can fail in another way, or let the other thread through.
        let mut trigger = scaled(&found, (margin * HEADROOM).max(LEAST_TRIGGER));
        if !self.fails_with(&trigger, NARROWING, 0)? {
            trigger = scaled(&found, margin);
        }
        let (mut paused, control) = (pauses::at(&self.base, &trigger), pauses::at(&self.base, &scaled(&trigger, 0)));

        // A long pause breaks any test that has a timeout, so it counts only for a failure that also happens unaided.
        let is_credible = match self.race.signature.clone() {
            Some(signature) if margin > SCATTER_MICROS => self.fails_unaided(&signature)?,
            _ => true,
        };
        if self.race.signature == Some(Signature::of(&hang())) {
            paused.hang_seconds = self.race.limit(&paused).map(|limit| limit.as_secs() + 1);
        }
        let mut race = Race::new(paused.clone(), margin / MILLI, &self.race.meanwhile);
        if !is_credible {
            if self.details.race.as_ref().is_none_or(|best| race.margin_ms < best.margin_ms) {
                self.details.race = Some(race);
            }
            return Ok(None);
        }
        // The line is worth showing even if the budget runs out now.
        let earlier = self.details.race.replace(Race { is_cut_short: true, ..race.clone() });
        let Some(confirmation) = self.confirm(&paused, &control, Claim::MoreOften)? else {
            self.details.race = earlier;
            return Ok(None);
        };
        race.is_confirmed = true;
        self.details.race = Some(race);
        Ok(Some(FactorResult::Confirmed(confirmation.into())))
    }

    /// The fewest pauses that still make it fail, given that `fixed` and `micros` spread over `sites` do.
    fn narrow(&mut self, fixed: &[Pause], mut sites: &[Site], micros: u32) -> Step<Option<Vec<Pause>>> {
        let with = |sites: &[Site]| [fixed, &spread(sites, micros)].concat();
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
            let Some(with_later) = self.narrow(&spread(earlier, micros / 2), later, micros / 2)? else {
                return Ok(None);
            };
            return self.narrow(&with_later[earlier.len()..], earlier, micros / 2);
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
            let meanwhile = |event: &Event| if let Event::Meanwhile(site) = event { Some(site.clone()) } else { None };
            self.race.meanwhile = events.iter().filter_map(meanwhile).collect();
        }
        Ok(true)
    }
}
