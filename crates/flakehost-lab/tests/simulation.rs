//! Whole searches against simulated tests, from fixed seeds: how often they are wrong, and what they find.

use std::time::Duration;

use flakehost_core::Signature;
use flakehost_lab::{
    Condition, Executor, Factor, Findings, Halt, Observation, Order, SearchOptions, TestResult, Twice, find_trigger,
};
use flakehost_plugin::{Attempt, Outcome, TestId};

const TESTS: usize = 40;
const PLACE: usize = 25;
const MESSAGE: &str = "the total is wrong";

/// What a simulated test knows when it runs.
struct Moment<'a> {
    condition: &'a Condition,
    before: &'a [TestId],
    after: &'a [TestId],
    /// How often it has run before.
    count: u32,
    random: &'a mut fastrand::Rng,
}

impl Moment<'_> {
    fn ran(&self, number: usize) -> bool {
        self.before.contains(&id(number))
    }
}

struct Simulated<F> {
    fails: F,
    random: fastrand::Rng,
    count: u32,
    starts: u32,
    /// Whether the harness takes a sequence and a reversal, or only a seed to shuffle by.
    takes_orders: bool,
    /// The start that hangs until its limit. Every other takes a second.
    hangs_at: Option<u32>,
    left: Duration,
}

fn id(number: usize) -> TestId {
    format!("t{number:02}").as_str().into()
}

impl<F: FnMut(Moment) -> bool> Executor for Simulated<F> {
    fn test(&self) -> TestId {
        id(PLACE)
    }

    fn refusal(&mut self, condition: &Condition) -> Result<Option<String>, Halt> {
        let is_refused = !self.takes_orders && matches!(condition.order, Some(Order::Given | Order::Reversed));
        Ok(is_refused.then(|| "no such order".into()))
    }

    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt> {
        let hangs = self.hangs_at == Some(self.starts);
        let took = if hangs { limit } else { Duration::from_secs(1) };
        self.left = self.left.checked_sub(took).ok_or(Halt::OutOfTime)?;
        if hangs {
            self.starts += 1;
            return Ok(TestResult::TooSlow.into());
        }
        let mut tests = condition.tests.clone().unwrap_or_else(|| (0..TESTS).map(id).collect());
        match condition.order {
            Some(Order::Given) => tests.extend(condition.followers.iter().flatten().cloned()),
            Some(Order::Reversed) => tests.reverse(),
            Some(Order::Shuffled(seed)) => fastrand::Rng::with_seed(seed.into()).shuffle(&mut tests),
            _ => tests.sort(),
        }
        let (before, rest) = tests.split_at(tests.iter().position(|test| *test == id(PLACE)).unwrap());
        let mut failed = false;
        for _ in 0..1 + u32::from(condition.twice.is_some()) {
            failed |= (self.fails)(Moment {
                condition,
                before,
                after: &rest[1..],
                count: self.count,
                random: &mut self.random,
            });
            self.count += 1;
        }
        self.starts += 1;
        let seen = if failed { TestResult::Failed(Attempt::new(Outcome::Failed, MESSAGE)) } else { TestResult::Passed };
        Ok(Observation { seen, before: before.into(), after: rest[1..].into(), duration: Duration::from_secs(1) })
    }

    fn has_locale(&mut self, _locale: &str) -> bool {
        true
    }

    fn left(&self) -> Duration {
        self.left
    }

    fn starts(&self) -> u32 {
        self.starts
    }

    fn announce(&mut self, _stage: &str) {}
}

fn options(seed: u64) -> SearchOptions {
    SearchOptions { factors: Factor::chosen(&[]), signatures: Vec::new(), hunch: None, seed }
}

fn ask(options: &SearchOptions, takes_orders: bool, fails: impl FnMut(Moment) -> bool) -> Findings {
    let random = fastrand::Rng::with_seed(!options.seed);
    find_trigger(
        &mut Simulated {
            fails,
            random,
            count: 0,
            starts: 0,
            takes_orders,
            hangs_at: None,
            left: Duration::from_secs(3600),
        },
        options,
    )
    .unwrap()
}

fn diagnose(seed: u64, fails: impl FnMut(Moment) -> bool) -> Findings {
    ask(&options(seed), true, fails)
}

fn factor(findings: &Findings) -> Option<Factor> {
    findings.proofs().next().map(|confirmation| confirmation.factor)
}

fn culprits(findings: &Findings) -> Vec<TestId> {
    findings.proofs().next().expect("no factor was confirmed").culprits.clone()
}

#[test]
fn false_confirmations_are_under_one_in_a_hundred() {
    const EACH: u64 = 200;
    let mut wrong = Vec::new();
    for rate in [0.02, 0.1, 0.3, 0.5, 0.7, 0.95] {
        wrong.push((0..EACH).filter(|&seed| factor(&diagnose(seed, |now| now.random.f64() < rate)).is_some()).count());
    }
    for period in [2, 3, 5] {
        wrong.push((0..EACH).filter(|&seed| factor(&diagnose(seed, |now| now.count % period == 0)).is_some()).count());
    }
    let in_bursts = |seed| {
        let mut is_down = false;
        diagnose(seed, move |now| {
            is_down ^= now.random.f64() < 0.1;
            is_down
        })
    };
    wrong.push((0..EACH).filter(|&seed| factor(&in_bursts(seed)).is_some()).count());
    println!("false confirmations in {EACH} searches of each kind: {wrong:?}");
    assert!(wrong.iter().all(|&wrong| (wrong as u64) * 100 < EACH), "{wrong:?}");
}

#[test]
fn a_test_that_never_or_always_fails_gets_no_factor() {
    assert_eq!([factor(&diagnose(1, |_| false)), factor(&diagnose(1, |_| true))], [None, None]);
}

#[test]
fn a_polluter_is_found_wherever_it_stands() {
    for polluter in (0..TESTS).filter(|&number| number != PLACE) {
        let findings = diagnose(1, |now| now.ran(polluter));
        assert_eq!(culprits(&findings), [id(polluter)]);
        // Alone, the suite, its reverse, halvings of at most 25 suspects, and the pair.
        assert!(findings.proofs().all(|confirmation| confirmation.search_starts <= 9));
    }
}

#[test]
fn polluters_that_are_needed_together_are_all_named() {
    assert_eq!(culprits(&diagnose(1, |now| now.ran(3) && now.ran(33))), [id(3), id(33)]);
    assert_eq!(culprits(&diagnose(1, |now| now.ran(1) && now.ran(2) && now.ran(20))), [id(1), id(2), id(20)]);
}

#[test]
fn the_test_that_it_needs_is_named() {
    let findings = diagnose(1, |now| !now.ran(7));
    assert_eq!(culprits(&findings), [id(7)]);
    assert!(findings.proofs().all(|confirmation| confirmation.trigger == Condition::alone(&id(PLACE))));
}

#[test]
fn a_polluter_is_found_although_every_other_test_cleans_up_after_it() {
    for polluter in [3, 30] {
        assert_eq!(culprits(&diagnose(1, |now| now.before.last() == Some(&id(polluter)))), [id(polluter)]);
    }
}

#[test]
fn a_test_that_must_follow_it_is_named() {
    for needed in [26, 37] {
        let findings = diagnose(1, |now| !now.after.contains(&id(needed)));
        assert_eq!(culprits(&findings), [id(needed)]);
        assert!(findings.proofs().all(|found| found.control.label() == format!("before {}", id(needed))));
    }
}

#[test]
fn culprits_are_shrunk_when_any_tests_will_do_that_take_long_enough() {
    let findings = diagnose(1, |now| now.before.iter().skip_while(|test| **test != id(2)).count() > 7);
    assert_eq!((culprits(&findings).len(), &culprits(&findings)[0]), (8, &id(2)));
}

#[test]
fn a_polluter_is_found_by_shuffles_alone() {
    for polluter in [2, 24, 26, 39] {
        assert_eq!(culprits(&ask(&options(1), false, |now| now.ran(polluter))), [id(polluter)]);
    }
}

#[test]
fn a_trigger_is_found_through_noise() {
    let loaded = |now: Moment| now.random.f64() < if now.condition.load.is_some() { 0.9 } else { 0.05 };
    let found = (0..100).filter(|&seed| factor(&diagnose(seed, loaded)) == Some(Factor::CpuLoad)).count();
    let racing = |now: Moment| now.condition.twice == Some(Twice::AtOnce) && now.random.f64() < 0.4;
    let raced = (0..100).filter(|&seed| factor(&diagnose(seed, racing)) == Some(Factor::Parallelism)).count();
    assert!(found >= 95 && raced >= 80, "{found} and {raced} of 100");
}

/// A search of 60 seconds for one factor.
fn hurried(factor: Factor, hangs_at: Option<u32>, fails: impl FnMut(Moment) -> bool) -> Findings {
    let (random, left) = (fastrand::Rng::with_seed(1), Duration::from_secs(60));
    let mut simulated = Simulated { fails, random, count: 0, starts: 0, takes_orders: true, hangs_at, left };
    find_trigger(&mut simulated, &SearchOptions { factors: vec![factor], ..options(1) }).unwrap()
}

#[test]
fn one_hung_run_does_not_use_up_the_budget() {
    for hangs_at in 0..7 {
        let abroad = |now: Moment| now.condition.timezone.as_deref() == Some("Asia/Kolkata");
        assert_eq!(factor(&hurried(Factor::Timezone, Some(hangs_at), abroad)), Some(Factor::Timezone), "{hangs_at}");
    }
}

#[test]
fn what_hung_or_was_not_covered_is_not_ruled_out() {
    let reason = |findings: Findings| format!("{:?}", findings.answers[0].1);
    assert!(reason(hurried(Factor::Timezone, Some(5), |_| false)).contains("the run hung"));
    assert!(reason(hurried(Factor::Order, None, |_| false)).contains("of the 39 other tests"));
}

#[test]
fn a_rare_seed_is_found() {
    let findings = diagnose(1, |now| now.condition.random_seed == Some(170));
    let confirmation = findings.proofs().next().unwrap();
    assert_eq!(
        (confirmation.factor, confirmation.trigger.random_seed, confirmation.trigger.hash_seed),
        (Factor::RandomSeed, Some(170), None)
    );
}

#[test]
fn a_failure_with_another_signature_confirms_nothing() {
    let signed = |message: &str| SearchOptions { signatures: vec![Signature::stored(message)], ..options(1) };
    let offline = |now: Moment| now.condition.network == Some(false);
    assert_eq!(factor(&ask(&signed(MESSAGE), true, offline)), Some(Factor::Network));
    let findings = ask(&signed("the lock is held"), true, offline);
    assert!(factor(&findings).is_none() && findings.other_failure.is_some());
}

#[test]
fn a_hidden_polluter_is_named_although_the_test_also_pollutes_itself() {
    let findings = diagnose(1, |now| now.before.last() == Some(&id(30)) || now.condition.twice == Some(Twice::InARow));
    assert_eq!(culprits(&findings), [id(30)]);
    assert_eq!(Vec::from_iter(findings.proofs().map(|found| found.factor)), [Factor::Order, Factor::Repeat]);
}

#[test]
fn a_distant_hidden_polluter_is_found_by_halving_where_the_test_can_run_many_times() {
    let follows = |now: Moment| {
        let mut pairs = now.condition.tests.iter().flat_map(|tests| tests.windows(2));
        now.before.last() == Some(&id(1)) || pairs.any(|pair| pair == [id(1), id(PLACE)])
    };
    let findings = ask(&SearchOptions { factors: vec![Factor::Order], ..options(1) }, true, follows);
    assert_eq!(culprits(&findings), [id(1)]);
    // Taken in turn, it would be the 38th pair.
    assert!(findings.proofs().all(|found| found.search_starts < 20));
}
