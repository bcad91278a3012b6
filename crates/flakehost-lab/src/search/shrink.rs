//! Shrinks the tests that ran before or after this one to the few that decide its result.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::TestId;
use flakehost_report::words::count;

use super::trial::{Outcome, Trial};
use super::{Search, Step};
use crate::{Condition, Order, TestResult};

const LABEL: &str = "after a part of the suite";
/// How many culprits are looked for one by one, before whole parts of the list are dropped instead.
const MOST_CULPRITS: usize = 5;
/// Time for this many runs is kept back, since confirming many culprits takes longer than running the test alone.
const MINIMIZING_RESERVE: u32 = 32;
/// Where an order can only be had from a seed, how many are tried for one.
const SEEDS: u32 = 16;

type Found = (Vec<TestId>, Condition);

struct CulpritSearch<'a, 'b> {
    search: &'a mut Search<'b>,
    /// The outcome that the culprits cause.
    sought: Outcome,
    /// The seed of the shuffle in which it was seen.
    shuffle: Option<u32>,
}

impl Search<'_> {
    /// The culprits of this run's result, and a condition that runs just them before the test.
    pub(super) fn shrink(&mut self, condition: &Condition, trial: &Trial) -> Step<Option<Found>> {
        let suspects = trial.observation.before.clone();
        self.executor.announce(&format!("order: looking for the culprit among {}", count(suspects.len(), "test")));
        let message =
            if let TestResult::Failed(attempt) = &trial.observation.seen { attempt.message.as_deref() } else { None };
        let weights = weights(&suspects, &format!("{} {}", self.executor.test(), message.unwrap_or("")));
        let shuffle = if let Some(Order::Shuffled(seed)) = condition.order { Some(seed) } else { None };
        let mut search = CulpritSearch { search: self, sought: trial.outcome, shuffle };
        match search.one(suspects, &weights)? {
            Ok(found) => Ok(Some(found)),
            Err(enough) => search.several(enough),
        }
    }

    /// The culprits among the tests that ran after this one. The last test of a class or file is blamed for what goes
    /// wrong in its teardown, so what follows a test can decide its result too.
    pub(super) fn shrink_followers(&mut self, trial: &Trial) -> Step<Option<Found>> {
        let alone = self.base.clone();
        let followed =
            |tests: &[TestId]| alone.with(|it| (it.order, it.followers) = (Some(Order::Given), Some(tests.into())));
        let suspects = &trial.observation.after;
        if self.executor.refusal(&followed(suspects))?.is_some() {
            return Ok(None);
        }
        self.measure_base()?;
        if self.is_noisy() || self.sought() != trial.outcome {
            return Ok(None);
        }
        let shows = |search: &mut Self, tests: &[TestId]| {
            let outcome = search.run(&followed(tests), "before a part of the suite")?.outcome;
            Ok((outcome == trial.outcome).then(|| followed(tests)))
        };
        // The very next test is the likeliest.
        for tests in [&suspects[..1], suspects] {
            if let Some(condition) = shows(self, tests)? {
                return self.minimize((tests.into(), condition), shows).map(Some);
            }
        }
        Ok(None)
    }

    /// Drops ever smaller parts of the culprits while the rest still give the outcome, for as long as the budget allows.
    fn minimize(
        &mut self,
        mut found: Found,
        shows: impl Fn(&mut Self, &[TestId]) -> Step<Option<Condition>>,
    ) -> Step<Found> {
        let mut size = found.0.len();
        while size > 1 {
            size = size.div_ceil(2);
            let mut end = found.0.len();
            while end > 0 && self.has_time_for(MINIMIZING_RESERVE) {
                let start = end.saturating_sub(size);
                let rest = [&found.0[..start], &found.0[end..]].concat();
                if !rest.is_empty()
                    && let Some(condition) = shows(self, &rest)?
                {
                    found = (rest, condition);
                }
                end = start;
            }
        }
        Ok(found)
    }
}

impl CulpritSearch<'_, '_> {
    /// Halves the suspects as if one of them were enough. If none is, returns the fewest that were seen to be.
    fn one(&mut self, mut suspects: Vec<TestId>, weights: &HashMap<TestId, f64>) -> Step<Result<Found, Vec<TestId>>> {
        let (mut enough, mut shown, mut stalls) = (suspects.clone(), None, 0);
        while suspects.len() > 1 && stalls < SEEDS {
            let (condition, trial) = self.run(likelier_half(&suspects, weights), stalls)?;
            // What counts is what did run first, since not every harness keeps the order that it is asked for.
            let before: HashSet<&TestId> = trial.observation.before.iter().collect();
            let (is_sought, left) = (trial.outcome == self.sought, suspects.len());
            if trial.outcome == Outcome::NoResult || (self.shuffle.is_none() && stalls > 0) {
                break;
            }
            suspects.retain(|test| before.contains(test) == is_sought);
            stalls += u32::from(suspects.len() == left);
            if is_sought {
                enough.clone_from(&suspects);
                shown = Some(condition);
            }
        }
        let runs_just = |condition: &Condition| condition.tests.as_ref().is_some_and(|tests| tests.len() == 2);
        let condition = match shown.filter(|shown| enough == suspects && runs_just(shown)) {
            _ if suspects.len() != 1 => None,
            None => self.shows(&suspects)?,
            shown => shown,
        };
        Ok(condition.map(|condition| (suspects, condition)).ok_or(enough))
    }

    /// Finds culprits that are needed together, last first: each ends the shortest prefix that gives the outcome.
    fn several(&mut self, mut enough: Vec<TestId>) -> Step<Option<Found>> {
        self.search.measure_base()?;
        if enough.len() < 2 || self.search.is_noisy() {
            return Ok(None);
        }
        let Some(all) = self.shows(&enough)?.map(|condition| (enough.clone(), condition)) else { return Ok(None) };
        let mut culprits = Vec::new();
        while !enough.is_empty() && culprits.len() < MOST_CULPRITS {
            let (mut short, mut long) = (0, enough.len());
            while long - short > 1 {
                let middle = short.midpoint(long);
                let is_enough = self.shows(&[&enough[..middle], &culprits].concat())?.is_some();
                *(if is_enough { &mut long } else { &mut short }) = middle;
            }
            enough.truncate(long);
            culprits.splice(..0, enough.pop());
            if let Some(condition) = self.shows(&culprits)? {
                return Ok(Some((culprits, condition)));
            }
        }
        // One of them may be interchangeable, as when any tests will do that take long enough together.
        let (sought, shuffle) = (self.sought, self.shuffle);
        self.search.minimize(all, |search, tests| CulpritSearch { search, sought, shuffle }.shows(tests)).map(Some)
    }

    /// A condition that runs all of these first, if the result is then the one sought.
    fn shows(&mut self, tests: &[TestId]) -> Step<Option<Condition>> {
        for retry in 0..SEEDS {
            let (condition, trial) = self.run(tests, retry)?;
            if trial.outcome == self.sought {
                return Ok(Some(condition));
            }
            let before: HashSet<&TestId> = trial.observation.before.iter().collect();
            if !matches!(condition.order, Some(Order::Shuffled(_))) || tests.iter().all(|test| before.contains(test)) {
                break;
            }
        }
        Ok(None)
    }

    /// Asks for these tests and then the test: as a sequence, or else as a selection in the order that showed the result.
    fn run(&mut self, tests: &[TestId], retry: u32) -> Step<(Condition, Trial)> {
        let tests = Some([tests, &[self.search.executor.test()]].concat());
        let mut condition = Condition { tests, order: Some(Order::Given), ..Condition::default() };
        if self.search.executor.refusal(&condition)?.is_some() {
            condition.order = self.shuffle.map(|seed| Order::Shuffled(seed + retry));
            condition = self.search.serial(condition)?;
        }
        let trial = self.search.run(&condition, LABEL)?;
        Ok((condition, trial))
    }
}

/// How likely each suspect is. A word of the test's id or failure that only a few of them share is a clue, and all the
/// clues together weigh as much as all the suspects, so a false one costs about one run.
fn weights(suspects: &[TestId], message: &str) -> HashMap<TestId, f64> {
    fn words(text: &str) -> HashSet<String> {
        text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2).map(str::to_lowercase).collect()
    }
    let message_words = words(message);
    let shared: Vec<Vec<String>> =
        suspects.iter().map(|test| words(test.as_str()).intersection(&message_words).cloned().collect()).collect();
    let mut holders = HashMap::<&str, f64>::new();
    shared.iter().flatten().for_each(|word| *holders.entry(word).or_default() += 1.0);
    let for_each_word = suspects.len() as f64 / holders.len().max(1) as f64;
    let weight = |words: &Vec<String>| 1.0 + words.iter().map(|word| for_each_word / holders[&**word]).sum::<f64>();
    suspects.iter().cloned().zip(shared.iter().map(weight)).collect()
}

/// Cuts two or more suspects where their weight is halved, and returns the shorter part, which runs sooner.
fn likelier_half<'a>(suspects: &'a [TestId], weights: &HashMap<TestId, f64>) -> &'a [TestId] {
    let weight = |test: &TestId| weights.get(test).copied().unwrap_or(1.0);
    let (half, mut sum) = (suspects.iter().map(weight).sum::<f64>() / 2.0, 0.0);
    let early = suspects.iter().map(weight).take_while(|own| {
        sum += own;
        sum - own / 2.0 <= half
    });
    let (early, late) = suspects.split_at(early.count().clamp(1, suspects.len() - 1));
    if early.len() < late.len() { early } else { late }
}
