//! Names the state behind a confirmed `order` or `repeat`, by putting it back just before the test.

mod files;
mod narrow;
mod runs;
mod wording;

use std::collections::HashSet;
use std::time::Duration;

use flakehost_core::Signature;
use flakehost_plugin::leak::{Leak, Leaks, Value};
use flakehost_plugin::{Attempt, TestId};

pub(crate) use self::runs::Means;
pub(crate) use self::wording::StateBody;

use self::narrow::{Effect, Suspect};
use crate::machine::hang_limit;
use crate::suite_executor::SuiteExecutor;
use crate::{Confirmation, Executor, Factor, Halt, TestResult, Twice};

/// Where the confirming runs were not all alike, a put-back is repeated until luck would explain it this rarely.
const LUCK: f64 = 0.01;
const MOST_REPEATS: u32 = 10;
/// A longer word with a digit in it is taken to differ from run to run.
const GENERATED_LENGTH: usize = 8;

/// State that earlier tests leave, and that decides the test's result.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LeakedState {
    /// Putting back all of these, and no fewer, undoes what the earlier tests do to it. Secrets are masked.
    pub leaks: Vec<Leak>,
    /// Whether the test needs this state. Otherwise the state breaks it.
    pub is_needed: bool,
}

/// The state, or why it was not found.
pub(crate) type Answer = Result<LeakedState, String>;

struct StateSearch<'e, 'a, 's> {
    executor: &'e mut SuiteExecutor<'a, 's>,
    is_needed: bool,
    /// The confirmed failure.
    failure: Attempt,
    /// How many runs in a row show that a put-back works.
    repeats: u32,
    limit: Duration,
}

/// None if the confirmation is not about what earlier tests leave.
pub(crate) fn find(executor: &mut SuiteExecutor, confirmation: &Confirmation) -> Result<Option<Answer>, Halt> {
    let Confirmation { trigger, control, culprits, failure, .. } = confirmation;
    let runs_culprits = |tests: &Option<Vec<TestId>>| tests.as_ref().is_some_and(|tests| tests.len() > 1);
    let is_needed = confirmation.factor == Factor::Order && runs_culprits(&control.tests);
    let (arranged, tally) =
        if is_needed { (control, confirmation.controlled) } else { (trigger, confirmation.triggered) };
    let test = executor.test();
    let hook = |attempt| Means::Hook(arranged.clone(), Leaks::new(test.clone(), attempt));
    let means = match (confirmation.factor, arranged.twice) {
        (Factor::Repeat, Some(Twice::InOneProcess)) => vec![hook(2)],
        (Factor::Repeat, Some(Twice::InARow)) => {
            let once = arranged.with(|it| it.twice = None);
            vec![Means::Files(once.clone(), once)]
        }
        (Factor::Order, _) if !culprits.is_empty() && runs_culprits(&arranged.tests) => {
            let earlier = arranged.with(|it| it.tests = Some(culprits.clone()));
            vec![hook(1), Means::Files(earlier, if is_needed { trigger } else { control }.clone())]
        }
        _ => return Ok(None),
    };
    let exceptions = if is_needed { tally.runs - tally.passes() } else { tally.runs - tally.failures };
    let chance = f64::from(exceptions + 1) / f64::from(tally.runs + 2);
    let mut search = StateSearch {
        is_needed,
        failure: failure.clone(),
        repeats: if exceptions == 0 { 1 } else { (LUCK.log(chance).ceil() as u32).clamp(2, MOST_REPEATS) },
        limit: Duration::MAX,
        executor,
    };
    search.executor.announce(&format!("{}: looking for the leaked state", confirmation.factor));
    let mut reasons = Vec::new();
    for means in means {
        match search.by(&means)? {
            Ok(leaks) => {
                return Ok(Some(Ok(LeakedState {
                    leaks: leaks.into_iter().map(wording::masked).collect(),
                    is_needed,
                })));
            }
            Err(reason) => reasons.push(reason),
        }
    }
    Ok(Some(Err(reasons.join("; "))))
}

impl StateSearch<'_, '_, '_> {
    fn by(&mut self, means: &Means) -> Result<Result<Vec<Leak>, String>, Halt> {
        let is_hook = matches!(means, Means::Hook(..));
        if let Means::Hook(condition, leaks) = means
            && self.executor.refusal(&condition.with(|it| it.leaks = Some(leaks.clone())))?.is_some()
        {
            return Ok(Err("this harness's variables cannot be watched".into()));
        }
        // With nothing put back, this is the control: the same means must leave the result as it was.
        let (mut effect, mut leaks) = self.run(means, &[])?;
        for _ in 1..self.repeats {
            if effect != Effect::None && !leaks.is_empty() {
                (effect, leaks) = self.run(means, &[])?;
            }
        }
        let reason = match (leaks.is_empty(), effect, is_hook) {
            (true, _, true) => "no variable was seen to change",
            (true, _, false) => "no file was seen to change",
            (false, Effect::None, _) => {
                leaks.sort_by_cached_key(|leak| {
                    !is_mentioned(leak, self.failure.message.as_deref().unwrap_or_default())
                });
                return self.narrow(means, &leaks);
            }
            (false, _, true) => "the result changed when its variables were watched",
            (false, _, false) => "the files that changed make no difference",
        };
        Ok(Err(reason.into()))
    }

    fn narrow(&mut self, means: &Means, leaks: &[Leak]) -> Result<Result<Vec<Leak>, String>, Halt> {
        let (mut trials, mut put_back) = (0, HashSet::new());
        let found = narrow::least(leaks, &mut |names| {
            trials += 1;
            let (effect, seen) = self.repeat(means, names, self.repeats)?;
            if effect == Effect::Undone {
                put_back.extend(seen.into_iter().filter(|leak| leak.is_put_back).map(|leak| leak.name));
            }
            Ok::<_, Halt>(effect)
        })?;
        let what = if matches!(means, Means::Hook(..)) { "variables" } else { "files" };
        let Some(found) = found else {
            return Ok(Err(format!("putting back the {what} that changed did not undo it")));
        };
        // Each trial was one more chance for a lucky result.
        let (effect, _) = if trials > 1 { self.repeat(means, &found.names, 1)? } else { (Effect::Undone, Vec::new()) };
        if effect != Effect::Undone || put_back.is_empty() {
            return Ok(Err(format!("putting back the {what} that changed did not undo it every time")));
        }
        let named = |suspect: Suspect| match suspect {
            Suspect::One(leak) if put_back.contains(&leak.name) => leak.clone(),
            // Its name differs from run to run, so it was reached through what holds it.
            Suspect::One(leak) => Leak::new(leak.kind, leak.within.first().unwrap_or(&leak.name)),
            Suspect::All(container, leak) => Leak::new(leak.kind, container),
        };
        Ok(Ok(found.suspects.into_iter().map(named).collect()))
    }

    /// Stops at the first run in which the put-back does not work.
    fn repeat(&mut self, means: &Means, names: &[String], times: u32) -> Result<(Effect, Vec<Leak>), Halt> {
        let mut last = self.run(means, names)?;
        for _ in 1..times {
            if last.0 == Effect::Undone {
                last = self.run(means, names)?;
            }
        }
        Ok(last)
    }

    fn run(&mut self, means: &Means, put_back: &[String]) -> Result<(Effect, Vec<Leak>), Halt> {
        let began = self.executor.spent();
        let (seen, leaks) = self.executor.observe_leaks(means, put_back, self.limit)?;
        self.limit = self.limit.min(hang_limit(self.executor.spent() - began));
        // A put-back can break a test in a new way, so only the confirmed failure counts.
        let fails = match seen {
            TestResult::Passed => false,
            TestResult::Failed(attempt) if is_alike(&self.failure, &attempt) => true,
            _ => return Ok((Effect::Other, leaks)),
        };
        Ok((if fails == self.is_needed { Effect::Undone } else { Effect::None }, leaks))
    }
}

fn is_alike(one: &Attempt, other: &Attempt) -> bool {
    Signature::of(one).matches(&Signature::of(other)) || steady_signature(one).matches(&steady_signature(other))
}

/// A failure's signature, without the generated names that a signature keeps, such as `Config3f9a2c1d`.
fn steady_signature(failure: &Attempt) -> Signature {
    let is_generated = |word: &&str| word.len() > GENERATED_LENGTH && word.contains(|c: char| c.is_ascii_digit());
    let words = failure.message.as_deref().unwrap_or_default().split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    Signature::of(&Attempt::new(failure.outcome, &words.filter(|word| !is_generated(word)).collect::<String>()))
}

/// Whether the failure's message has the last word of the leak's name, or one of its values.
fn is_mentioned(leak: &Leak, message: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let has = |part: &str| {
        let stands_alone =
            |at: usize| !message[..at].ends_with(is_word) && !message[at + part.len()..].starts_with(is_word);
        part.len() > 1 && message.match_indices(part).any(|(at, _)| stands_alone(at))
    };
    let is_telling = |text: &str| !text.chars().all(char::is_alphabetic) && text.contains(is_word);
    let mut values = [&leak.before, &leak.after].into_iter();
    values.any(|value| matches!(value, Value::Text(text) if is_telling(text) && has(text)))
        || leak.name.rsplit(|c| !is_word(c)).find(|word| !word.is_empty()).is_some_and(has)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::Outcome;

    use super::*;

    #[test]
    fn failures_are_alike_whatever_was_generated_for_them() {
        let alike = |one, other| is_alike(&Attempt::new(Outcome::Failed, one), &Attempt::new(Outcome::Failed, other));
        assert!(alike("CONFIGc855eb3c8c50492c exists", "CONFIG6cdf90405c1f431d exists"));
        assert!(alike("sent 0c30c66f-6c63-4851-8f2c-01f18ff26795", "sent 6f5a9af5-b6bf-42af-a2c3-0d6b92994dde"));
        assert!(!alike("KeyError: 'page'", "the cart is empty"));
    }
}
