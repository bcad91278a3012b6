//! Finds the line at which a pause makes the test fail, and the least pause that does it.
//!
//! A traced run lists the sites of each thread. One thread at a time is slowed, by a pause that is spread over its
//! sites, and the sites are halved while the total is held constant.

mod late_threads;
mod narrow;
mod pairs;

use std::time::Duration;

use flakehost_core::Signature;
use flakehost_plugin::pause::{Event, Pause, Site};
use flakehost_plugin::{Attempt, Outcome as AttemptOutcome};

use super::{FactorResult, Search, Step};
use crate::{Condition, Factor, pauses};

const TRACES: u32 = 3;
const MILLI: u32 = 1000;
/// The pause that is spread over one thread.
const TOTAL: u32 = 500 * MILLI;
/// The pause at a site that is tried by itself, and the longer one of a pair.
const SINGLE: u32 = 100 * MILLI;
/// A line that runs again and again may race only at a later turn, so this many turns are paused too.
const TURNS: u32 = 8;
const MOST_THREADS: usize = 12;
/// Of the threads that run the same lines, this many are slowed together.
const MOST_ALIKE: usize = 4;
/// Pauses can cancel each other, so up to this many sites of the threads that have few are also tried singly.
const MOST_SINGLES: usize = 16;
/// A paused run that takes this much longer than expected has hung.
const HANG_SLACK: Duration = Duration::from_secs(4);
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
    /// How many pairs of threads have been tried.
    pairs_tried: usize,
    /// How often one line was paused, at most, in the latest run that failed.
    turns: u32,
    /// Where the other threads were in that run.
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

/// A pause of `micros` in all, spread over some sites, and made at each of their first `times` turns.
#[derive(Clone, Copy)]
struct Spread<'a> {
    sites: &'a [Site],
    micros: u32,
    times: u32,
}

impl<'a> Spread<'a> {
    fn once(sites: &'a [Site], micros: u32) -> Self {
        Self { sites, micros, times: 1 }
    }

    fn pauses(self) -> Vec<Pause> {
        let pause = |site: &Site| {
            let mut pause = Pause::new(site.clone(), self.micros / self.sites.len() as u32);
            pause.times = self.times;
            pause
        };
        self.sites.iter().map(pause).collect()
    }
}

/// The longest that these pauses can take.
fn total(pauses: &[Pause]) -> u32 {
    pauses.iter().map(|pause| pause.micros * pause.times).sum()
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

    /// The threads, grouped by the lines that they run.
    fn kinds(&self) -> Vec<Vec<Vec<Site>>> {
        let place = |site: &Site| (site.file.clone(), site.line, site.wake);
        let mut kinds: Vec<Vec<Vec<Site>>> = Vec::new();
        for sites in &self.threads {
            let is_alike = |kind: &&mut Vec<Vec<Site>>| kind[0].iter().map(place).eq(sites.iter().map(place));
            match kinds.iter_mut().filter(|_| !sites[0].wake).find(is_alike) {
                Some(kind) => kind.extend((kind.len() < MOST_ALIKE).then(|| sites.clone())),
                None => kinds.push(vec![sites.clone()]),
            }
        }
        kinds.truncate(MOST_THREADS);
        // The first is the test's own. Where the other side of a race can be named too, that says more.
        kinds.rotate_left(usize::from(!self.threads.is_empty()));
        kinds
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

        let kinds = self.race.kinds();
        let mut threads: Vec<&Vec<Site>> = kinds.iter().map(|kind| &kind[0]).collect();
        // Threads that run the same lines may race with each other, or only one of them with a third.
        let groups: Vec<Vec<Site>> = kinds.iter().filter(|kind| kind.len() > 1).map(|kind| kind.concat()).collect();
        let mut spreads: Vec<_> =
            threads.iter().copied().chain(&groups).map(|sites| Spread::once(sites, TOTAL)).collect();
        if self.is_concurrent()? {
            let lines = threads.iter().filter(|sites| !sites[0].wake);
            spreads.extend(lines.map(|sites| Spread { sites, micros: TOTAL / 2, times: TURNS }));
            threads.retain(|sites| (2..=MOST_SINGLES).contains(&sites.len()));
            threads.sort_by_key(|sites| (!sites[0].wake, sites.len()));
            let singles = threads.iter().flat_map(|sites| sites.chunks(1).rev()).take(MOST_SINGLES);
            spreads.extend(singles.map(|site| Spread::once(site, SINGLE)));
        }
        for spread in spreads {
            if let Some(confirmed) = self.pursue(&[], spread)? {
                return Ok(confirmed);
            }
        }
        Ok(self.try_pairs(pairs::EARLY_PAIRS)?.unwrap_or_else(|| self.unconfirmed()))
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
}
