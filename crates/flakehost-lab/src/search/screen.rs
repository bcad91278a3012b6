//! The factors that are a short list of conditions, each compared with a reference that differs in only that way.

use std::time::Duration;

use super::confirm::Claim;
use super::trial::Outcome;
use super::{FactorResult, Search, Step};
use crate::machine::{LOCALES, ORDINARY_DAY, PAUSES, SPECIAL_TIMES, TIME_ZONES, UNKNOWN_LOCALE};
use crate::{Condition, FileOrder, Load, Twice};

/// Zones in which many tests are written. A test that always fails on this machine may pass in one of them.
const HOME_ZONES: [&str; 4] = ["America/Los_Angeles", "Europe/London", "Asia/Shanghai", "Asia/Tokyo"];
/// A race does not fail every time, so its conditions get several runs.
const RACE_TRIES: u32 = 3;
const WORKERS: u32 = 4;

pub(super) struct Candidate {
    condition: Condition,
    label: String,
    reference: Condition,
    tries: u32,
}

impl Candidate {
    pub fn new(condition: Condition, label: &str, reference: &Condition) -> Self {
        Self { condition, label: label.into(), reference: reference.clone(), tries: 1 }
    }

    fn single(condition: Condition, reference: &Condition, tries: u32) -> Self {
        Self { label: condition.changes(), condition, reference: reference.clone(), tries }
    }
}

impl Search<'_> {
    pub(super) fn repeat(&mut self) -> Step<FactorResult> {
        let twice = |how| self.base.with(|condition| condition.twice = Some(how));
        let ways = [Twice::InARow, Twice::InOneProcess];
        let mut candidates = Vec::from(ways.map(|how| Candidate::single(twice(how), &twice(Twice::Apart), 1)));
        // Beside a cause that is already confirmed, one start is enough to ask: it shows leftover files too.
        if self.findings.proofs().next().is_some() && self.executor.refusal(&candidates[1].condition)?.is_none() {
            candidates.remove(0);
        }
        self.screen(candidates, Outcome::Failed)
    }

    pub(super) fn timezone(&mut self) -> Step<FactorResult> {
        self.measure_base()?;
        let zones =
            TIME_ZONES.into_iter().chain(["UTC"]).chain(HOME_ZONES.into_iter().filter(|_| !self.usually_passes()));
        let zoned = |zone: &str| self.base.with(|condition| condition.timezone = Some(zone.into()));
        let candidates = zones.map(|zone| Candidate::new(zoned(zone), "in other time zones", &self.base)).collect();
        self.screen_both_ways(candidates)
    }

    pub(super) fn locale(&mut self) -> Step<FactorResult> {
        let base = self.base.clone();
        let local = |locale: &str| base.with(|condition| condition.locale = Some(locale.into()));
        // Asking for a locale that is missing can fail by itself, so the reference asks for a missing one too.
        let candidates = LOCALES.map(|locale| {
            let reference = if self.executor.has_locale(locale) { base.clone() } else { local(UNKNOWN_LOCALE) };
            Candidate::new(local(locale), "in other locales", &reference)
        });
        self.screen_both_ways(candidates.into())
    }

    pub(super) fn clock(&mut self) -> Step<FactorResult> {
        let base = self.base.clone();
        let at = |time: String| base.with(|condition| condition.clock = Some(time));
        let ordinary = at(format!("{ORDINARY_DAY} 12:00:00"));
        self.measure_base()?;
        if !self.usually_passes() {
            return self.screen(vec![Candidate::single(ordinary, &base, 1)], Outcome::Passed);
        }
        // The test runs near the end of the command, so these bring midnight in the middle of it.
        let crossings = [0.6, 0.85].map(|share| self.usual_duration.mul_f64(share)).into_iter();
        let crossings = crossings.filter(|lead| *lead < Duration::from_secs(60) && !lead.is_zero());
        let crossings = crossings.map(|lead| format!("{ORDINARY_DAY} 23:59:{:06.3}", 60.0 - lead.as_secs_f64()));
        let times = SPECIAL_TIMES.into_iter().map(String::from).chain(crossings);
        // The reference has a false clock too, so that the library which sets it cannot be what is confirmed.
        let candidates = times.map(|time| Candidate::new(at(time), "at month end, leap day, midnight", &ordinary));
        self.screen(candidates.collect(), Outcome::Failed)
    }

    pub(super) fn parallelism(&mut self) -> Step<FactorResult> {
        let twice = |how| self.base.with(|condition| condition.twice = Some(how));
        let mut candidates = vec![Candidate::single(twice(Twice::AtOnce), &twice(Twice::Apart), RACE_TRIES)];
        let on = |workers| Condition { workers: Some(workers), ..Condition::default() };
        if self.executor.refusal(&on(1))?.is_none()
            && let Ok(suite) = self.suite()?
            && !(suite.observation.before.is_empty() && suite.observation.after.is_empty())
        {
            candidates.push(Candidate::single(on(WORKERS), &on(1), RACE_TRIES));
            if suite.outcome == Outcome::Failed {
                // The user's own command may have workers, and is then the likelier trigger.
                candidates.push(Candidate::new(Condition::default(), "in the suite", &on(1)));
                candidates.rotate_left(1);
            }
        }
        self.screen(candidates, Outcome::Failed)
    }

    pub(super) fn network(&mut self) -> Step<FactorResult> {
        let with = |reachable| self.base.with(|condition| condition.network = Some(reachable));
        self.screen_both_ways(vec![Candidate::single(with(false), &with(true), 1)])
    }

    pub(super) fn file_order(&mut self) -> Step<FactorResult> {
        let listed = |order| self.base.with(|condition| condition.file_order = Some(order));
        let (sorted, reversed) = (listed(FileOrder::Sorted), listed(FileOrder::Reversed));
        // The last is for a test that needs this file system's own order, which is neither.
        let pairs = [(&reversed, &sorted), (&sorted, &reversed), (&reversed, &self.base)];
        self.screen_both_ways(pairs.map(|(one, other)| Candidate::single(one.clone(), other, 1)).into())
    }

    pub(super) fn cpu_load(&mut self) -> Step<FactorResult> {
        self.measure_base()?;
        if self.usual.passes() == 0 {
            return Ok(FactorResult::NotTried("it already fails every time, and load can only be added".into()));
        }
        let under = |load| Candidate::single(self.base.with(|condition| condition.load = Some(load)), &self.base, 2);
        self.screen(PAUSES.into_iter().chain([Load::Busy]).map(under).collect(), Outcome::Failed)
    }

    /// Looks for a failure, or for a pass if the test usually fails.
    pub(super) fn screen_both_ways(&mut self, candidates: Vec<Candidate>) -> Step<FactorResult> {
        self.measure_base()?;
        self.screen(candidates, self.sought())
    }

    /// Confirms the first candidate that gives the `sought` outcome while its reference does not.
    fn screen(&mut self, candidates: Vec<Candidate>, sought: Outcome) -> Step<FactorResult> {
        let (mut obstacle, mut was_tried) = (None, false);
        for Candidate { condition, label, reference, tries } in candidates {
            if let Some(reason) = self.executor.refusal(&condition)? {
                obstacle.get_or_insert(reason);
                continue;
            }
            let needed = 1 + u32::from(self.is_noisy());
            let (mut hits, mut misses) = (0, 0);
            while hits < needed && misses < tries {
                let trial = self.run_checked(&condition, &label)?;
                if let Some(reason) = trial.why_no_result() {
                    obstacle.get_or_insert(format!("{}, {reason}", condition.label()));
                    break;
                }
                was_tried = true;
                *(if trial.outcome == sought { &mut hits } else { &mut misses }) += 1;
            }
            if hits == needed
                && self.differs(&reference, sought)?
                && let Some(confirmation) = self.confirm_sought(sought, &condition, &reference, Claim::MoreOften)?
            {
                return Ok(FactorResult::Confirmed(confirmation.into()));
            }
        }
        Ok(obstacle.filter(|_| !was_tried).map_or(FactorResult::RuledOut, FactorResult::NotTried))
    }

    /// Whether the reference can give another result than `sought`. If two runs show none, confirming would be wasted.
    fn differs(&mut self, reference: &Condition, sought: Outcome) -> Step<bool> {
        let label = reference.label();
        Ok(*reference == self.base
            || self.run(reference, &label)?.outcome != sought
            || self.run(reference, &label)?.outcome != sought)
    }
}
