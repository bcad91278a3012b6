//! The search for a race against simulated threads, from fixed seeds.

use std::time::Duration;

use flakehost_core::Signature;
use flakehost_lab::{
    Condition, Details, Executor, Factor, FactorResult, Halt, Observation, SearchOptions, TestResult,
    find_trigger_in_detail,
};
use flakehost_plugin::pause::{Event, Pause, Site};
use flakehost_plugin::{Attempt, Outcome, TestId};

const THREADS: [&str; 2] = ["main", "worker"];
const LINES: u32 = 30;
/// A failure that takes the test this long.
const TIMED_OUT: &str = "no answer in time";
const OWN_TIMEOUT: Duration = Duration::from_secs(20);

/// The pauses of one run.
struct Run<'a>(&'a [Pause]);

impl Run<'_> {
    /// For how many milliseconds a thread is paused at these lines.
    fn paused(&self, thread: &str, lines: std::ops::RangeInclusive<u32>) -> u32 {
        let pauses = self.0.iter().filter(|pause| pause.site.thread == thread && lines.contains(&pause.site.line));
        pauses.map(|pause| pause.micros).sum::<u32>() / 1000
    }
}

struct Simulated<F> {
    result: F,
    /// Whether the hook makes the pauses that it is asked for.
    pauses: bool,
    events: Vec<Event>,
    starts: u32,
    /// How many starts the budget has time for.
    budget: u32,
}

impl<F: FnMut(Run) -> TestResult> Executor for Simulated<F> {
    fn test(&self) -> TestId {
        "t".into()
    }

    fn refusal(&mut self, _: &Condition) -> Result<Option<String>, Halt> {
        Ok(None)
    }

    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt> {
        if self.starts == self.budget {
            return Err(Halt::OutOfTime);
        }
        let asked = condition.pauses.clone().unwrap_or_default();
        let made = if self.pauses { &asked.at[..] } else { &[] };
        let sites = THREADS
            .iter()
            .flat_map(|thread| (1..=LINES).map(move |line| Site::new(thread, &format!("{thread}.py"), line)));
        self.events = sites.filter(|_| asked.trace).map(Event::Reached).collect();
        self.events.extend(made.iter().map(|pause| Event::Paused(pause.site.clone())));
        self.starts += 1;
        let result = (self.result)(Run(made));
        let is_cut = limit < OWN_TIMEOUT && result == TestResult::Failed(failure(TIMED_OUT));
        Ok(if is_cut { TestResult::TooSlow } else { result }.into())
    }

    fn pause_events(&self) -> &[Event] {
        &self.events
    }

    fn has_locale(&mut self, _: &str) -> bool {
        true
    }

    fn left(&self) -> Duration {
        Duration::from_secs(3600)
    }

    fn starts(&self) -> u32 {
        self.starts
    }

    fn announce(&mut self, _: &str) {}
}

fn failure(message: &str) -> Attempt {
    Attempt::new(Outcome::Failed, message)
}

fn fails_if(fails: bool) -> TestResult {
    if fails { TestResult::Failed(failure("lost")) } else { TestResult::Passed }
}

fn search_with(known: &[&str], pauses: bool, result: impl FnMut(Run) -> TestResult) -> (FactorResult, Details, u32) {
    let signatures = known.iter().map(|message| Signature::of(&failure(message))).collect();
    let options = SearchOptions { factors: vec![Factor::Delay], signatures, hunch: None, seed: 1 };
    let mut executor = Simulated { result, pauses, events: Vec::new(), starts: 0, budget: u32::MAX };
    let (mut findings, details) = find_trigger_in_detail(&mut executor, &options).unwrap();
    (findings.answers.remove(0).1, details, findings.starts)
}

/// The thread, line and margin of the race that is confirmed.
fn confirmed(result: impl FnMut(Run) -> TestResult) -> Option<(String, u32, u32)> {
    let (answer, details, _) = search_with(&[], true, result);
    let race = details.race.filter(|_| matches!(answer, FactorResult::Confirmed(_)))?;
    Some((race.site.thread, race.site.line, race.margin_ms))
}

#[test]
fn it_ends_on_the_last_line_that_triggers_and_finds_the_margin() {
    for line in 1..=LINES {
        let (_, details, starts) = search_with(&[], true, |run| fails_if(run.paused("worker", 1..=line) >= 8));
        let race = details.race.unwrap();
        assert_eq!((race.is_confirmed, race.site.line, race.margin_ms), (true, line, 10));
        assert!(starts <= 45, "{starts} starts for line {line}");
    }
}

#[test]
fn a_line_that_was_found_is_shown_when_the_budget_ends_before_its_margin_is_known() {
    let race_within = |budget| {
        let result = |run: Run| fails_if(run.paused("worker", 1..=9) >= 8);
        let mut executor = Simulated { result, pauses: true, events: Vec::new(), starts: 0, budget };
        let options = SearchOptions { factors: vec![Factor::Delay], signatures: Vec::new(), hunch: None, seed: 1 };
        find_trigger_in_detail(&mut executor, &options).unwrap().1.race
    };
    let first = (10..45).find_map(race_within).unwrap();
    assert!(!first.is_confirmed && first.site.line == 9 && first.margin_ms > 10, "{first:?}");
}

#[test]
fn a_long_margin_is_confirmed_only_for_a_failure_that_is_known() {
    let slow = |run: Run| fails_if(run.paused("worker", 1..=LINES) >= 80);
    let (answer, details, _) = search_with(&[], true, slow);
    assert!(matches!(answer, FactorResult::NotTried(_)), "{answer:?}");
    assert_eq!(details.race.map(|race| (race.is_confirmed, race.margin_ms)), Some((false, 100)));
    assert!(matches!(search_with(&["lost"], true, slow).0, FactorResult::Confirmed(_)));
}

#[test]
fn another_failure_does_not_lead_the_search_astray() {
    let found = confirmed(|run| match run.paused("worker", 1..=9) {
        0 if run.paused("worker", 10..=LINES) > 0 => TestResult::Failed(failure("timed out")),
        late => fails_if(late >= 2),
    });
    assert_eq!(found, Some(("worker".into(), 9, 2)));
}

#[test]
fn a_race_that_takes_two_pauses_is_found() {
    let in_one_thread = confirmed(|run| fails_if(run.paused("worker", 4..=4).min(run.paused("worker", 25..=25)) >= 5));
    assert_eq!(in_one_thread.map(|(_, line, margin)| ([4, 25].contains(&line), margin)), Some((true, 5)));

    // The main thread must look while the worker is held at line 20.
    let in_two = confirmed(|run| fails_if((2..run.paused("worker", 20..=20)).contains(&run.paused("main", 1..=12))));
    assert_eq!(in_two, Some(("worker".into(), 20, 5)));
}

#[test]
fn a_line_that_races_only_at_a_later_turn_is_found() {
    let is_late = |pause: &Pause| pause.site == Site::new("worker", "worker.py", 6) && pause.times >= 3;
    let found = confirmed(|run| fails_if(run.0.iter().any(|pause| is_late(pause) && pause.micros >= 2000)));
    assert_eq!(found, Some(("worker".into(), 6, 2)));
}

#[test]
fn a_hang_is_a_failure() {
    let hangs = |run: Run| if run.paused("main", 7..=7) >= 1 { TestResult::TooSlow } else { TestResult::Passed };
    let race = search_with(&[], true, hangs).1.race.unwrap();
    assert_eq!((race.is_confirmed, race.site.line, race.trigger.hang_seconds), (true, 7, Some(5)));
}

#[test]
fn a_hang_stands_for_the_slow_failure_that_the_ledger_knows() {
    let waits = |run: Run| match run.paused("main", 7..=7) {
        0 => TestResult::Passed,
        _ => TestResult::Failed(failure(TIMED_OUT)),
    };
    assert!(matches!(search_with(&[TIMED_OUT], true, waits).0, FactorResult::Confirmed(_)));
    assert!(!matches!(search_with(&["lost"], true, waits).0, FactorResult::Confirmed(_)));
}

#[test]
fn a_pause_that_was_not_reached_rules_nothing_out() {
    assert!(matches!(search_with(&[], true, |_| TestResult::Passed).0, FactorResult::RuledOut));
    let answer = search_with(&[], false, |_| TestResult::Passed).0;
    assert!(matches!(&answer, FactorResult::NotTried(reason) if reason.contains("never reached")), "{answer:?}");
}

#[test]
fn chance_is_not_taken_for_a_race_and_does_not_hide_one() {
    let mut random = fastrand::Rng::with_seed(7);
    for rate in [0.05, 0.3, 0.6] {
        let wrong = (0..200).filter(|_| confirmed(|_| fails_if(random.f64() < rate)).is_some()).count();
        assert_eq!(wrong, 0, "at a rate of {rate}");
    }
    let mut racing = |run: Run| fails_if(run.paused("worker", 1..=11) >= 5 || random.f64() < 0.1);
    let right = (0..100).filter(|_| confirmed(&mut racing).is_some_and(|(_, line, _)| line == 11)).count();
    assert!(right >= 85, "{right} of 100");
}
