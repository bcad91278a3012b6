//! The search for a trigger. Cheap screening runs pick a candidate; only fresh runs against a control confirm it.

mod confirm;
mod notebook;
mod order;
mod seeds;
mod shrink;
mod surroundings;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use flakehost_core::Signature;
use flakehost_plugin::{Attempt, TestId};

pub use notebook::{Row, Tally};

use self::notebook::{Fate, Trial};
use crate::{Bench, Condition, Factor, Halt, Seen};

/// One run of the whole suite may take this share of the budget. Finding a culprit costs about three.
const SUITE_SHARE: u32 = 4;
/// A suite that takes this many times as long as the test alone is run only after the cheap factors.
const DEAR: u32 = 20;

#[derive(Debug, Clone)]
pub struct Question {
    pub factors: Vec<Factor>,
    /// When there are any, only a failure with one of these counts.
    pub signatures: Vec<Signature>,
    /// The cause that the failure's text suggests.
    pub hunch: Option<String>,
    /// Decides in which order a trigger and its control are run.
    pub seed: u64,
}

/// A trigger that was confirmed.
#[derive(Debug, Clone)]
pub struct Proof {
    pub factor: Factor,
    pub trigger: Condition,
    pub control: Condition,
    /// The confirming runs.
    pub triggered: Tally,
    pub controlled: Tally,
    /// The tests that pollute it, if the trigger runs them; the tests that it needs, if the control does.
    pub culprits: Vec<TestId>,
    pub failure: Attempt,
    pub p_value: f64,
    /// What the p-value had to be under, after the correction.
    pub threshold: f64,
    /// How often the command had been started when the confirming runs began.
    pub search_starts: u32,
}

/// What came of one factor.
#[derive(Debug, Clone)]
pub enum Answer {
    Confirmed(Box<Proof>),
    RuledOut,
    NotTried(String),
    /// The budget, or Ctrl-C, came first.
    Unfinished,
}

#[derive(Debug, Clone)]
pub struct Findings {
    pub test: TestId,
    /// Every factor that was asked about, in the order in which they were taken up.
    pub answers: Vec<(Factor, Answer)>,
    pub rows: Vec<Row>,
    /// Whether each run with nothing changed passed, in their order.
    pub unchanged: Vec<bool>,
    /// A failure that did not count, since its signature is not a known one.
    pub other_failure: Option<Attempt>,
    pub starts: u32,
    pub interrupted: bool,
    pub out_of_time: bool,
}

impl Findings {
    pub fn proofs(&self) -> impl Iterator<Item = &Proof> {
        self.answers.iter().filter_map(|(_, answer)| match answer {
            Answer::Confirmed(proof) => Some(&**proof),
            _ => None,
        })
    }
}

type Step<T> = Result<T, Halt>;

struct Inquiry<'a> {
    bench: &'a mut dyn Bench,
    question: &'a Question,
    random: fastrand::Rng,
    findings: Findings,
    /// What each factor but order is a change to: the test alone, where its harness can run it so.
    base: Condition,
    /// How the base has fared, and how long it took.
    usual: Tally,
    pace: Duration,
    /// The first run of the whole suite, or why there is none. Empty until it is needed.
    suite: Option<Result<Trial, String>>,
    /// The factor that runs are booked to.
    factor: Option<Factor>,
    /// How many confirmations each factor has begun.
    attempts: BTreeMap<Factor, i32>,
    seeds: seeds::Hunt,
}

/// Tries each factor until one is confirmed. It is an error if the test cannot be run at all.
pub fn inquire(bench: &mut dyn Bench, question: &Question) -> Result<Findings> {
    let findings = Findings {
        test: bench.test(),
        answers: Vec::new(),
        rows: Vec::new(),
        unchanged: Vec::new(),
        other_failure: None,
        starts: 0,
        interrupted: false,
        out_of_time: false,
    };
    let mut inquiry = Inquiry {
        bench,
        question,
        random: fastrand::Rng::with_seed(question.seed),
        findings,
        base: Condition::default(),
        usual: Tally::default(),
        pace: Duration::ZERO,
        suite: None,
        factor: None,
        attempts: BTreeMap::new(),
        seeds: seeds::Hunt::default(),
    };
    let halt = inquiry.pursue().err();
    let Inquiry { bench, mut findings, .. } = inquiry;
    let why_not = match halt {
        Some(Halt::Fault(error)) => return Err(error),
        Some(Halt::OutOfTime) => "the budget ran out",
        Some(Halt::Interrupted) => "interrupted",
        None => "another factor was confirmed first",
    };
    (findings.out_of_time, findings.interrupted) =
        (matches!(halt, Some(Halt::OutOfTime)), matches!(halt, Some(Halt::Interrupted)));
    for &factor in &question.factors {
        if !findings.answers.iter().any(|&(answered, _)| answered == factor) {
            findings.answers.push((factor, Answer::NotTried(why_not.into())));
        }
    }
    Ok(Findings { test: bench.test(), starts: bench.starts(), ..findings })
}

impl Inquiry<'_> {
    fn pursue(&mut self) -> Step<()> {
        self.find_base()?;
        for factor in self.agenda()? {
            if self.take_up(factor)? {
                // A test that others pollute often pollutes itself, and a fix to them would leave that.
                if factor == Factor::Order && self.is_open(Factor::Repeat) && self.usually_passes() {
                    self.take_up(Factor::Repeat)?;
                }
                return Ok(());
            }
        }
        self.rare_seeds()
    }

    fn is_open(&self, factor: Factor) -> bool {
        self.question.factors.contains(&factor) && !self.findings.answers.iter().any(|&(known, _)| known == factor)
    }

    /// Runs the test alone. Failing that, the suite shows its harness and its whole id, and may have to be the base.
    fn find_base(&mut self) -> Step<()> {
        self.bench.announce("running it as it is");
        if self.try_alone()? {
            return Ok(());
        }
        let trial = self.run_within(&Condition::default(), "in the suite", Duration::MAX)?;
        if let Seen::Nothing(reason) = &trial.observation.seen {
            return Err(anyhow!("cannot diagnose `{}`: {reason}", self.bench.test()).into());
        }
        self.suite = Some(Ok(trial));
        self.try_alone().map(drop)
    }

    fn try_alone(&mut self) -> Step<bool> {
        let alone = Condition::alone(&self.bench.test());
        if self.bench.refusal(&alone)?.is_some() {
            return Ok(false);
        }
        let trial = self.run_within(&alone, "alone", Duration::MAX)?;
        if trial.fate == Fate::Void {
            return Ok(false);
        }
        (self.base, self.usual) = (Condition::alone(&self.bench.test()), Tally::default());
        self.findings.unchanged.clear();
        self.count_as_usual(&trial);
        Ok(true)
    }

    /// The first run of the user's own command.
    fn suite(&mut self) -> Step<Result<Trial, String>> {
        if let Some(known) = &self.suite {
            return Ok(known.clone());
        }
        let (limit, factor) = (self.bench.left() / SUITE_SHARE, self.factor.take());
        self.bench.announce("running it in the suite");
        let trial = self.run_within(&Condition::default(), "in the suite", limit)?;
        self.factor = factor;
        let result = match &trial.observation.seen {
            Seen::TooSlow => {
                Err("the suite takes over a quarter of the budget; raise it, or narrow the command".into())
            }
            Seen::Nothing(reason) => Err(format!("in the suite, {reason}")),
            _ => Ok(trial),
        };
        Ok(self.suite.insert(result).clone())
    }

    fn agenda(&mut self) -> Step<Vec<Factor>> {
        let Question { factors, hunch, .. } = self.question;
        let is_suggested = |factor: Factor| hunch.as_ref().is_some_and(|hunch| factor.is_suggested_by(hunch));
        let suite = if factors.contains(&Factor::Order) { self.suite()?.ok() } else { None };
        let order_rank = suite.map_or(2, |suite| match suite.observation.duration > self.pace * DEAR {
            _ if (suite.fate == Fate::Passed) != self.usually_passes() => 0,
            true => 3,
            false => 2,
        });
        let mut agenda = factors.clone();
        agenda.sort_by_key(|&factor| match factor {
            Factor::Order if order_rank == 0 => (0, factor),
            _ if is_suggested(factor) => (1, factor),
            Factor::Order => (order_rank, factor),
            _ => (2, factor),
        });
        Ok(agenda)
    }

    /// Says whether the factor was confirmed.
    fn take_up(&mut self, factor: Factor) -> Step<bool> {
        self.answer(factor, Answer::Unfinished);
        self.factor = Some(factor);
        self.bench.announce(&format!("{factor}: looking for a trigger"));
        let answer = match factor {
            Factor::Order => self.order()?,
            Factor::HashSeed | Factor::RandomSeed => self.common_seeds(factor)?,
            Factor::Repeat => self.repeat()?,
            Factor::Timezone => self.timezone()?,
            Factor::Locale => self.locale()?,
            Factor::Clock => self.clock()?,
            Factor::Parallelism => self.parallelism()?,
            Factor::Network => self.network()?,
            Factor::CpuLoad => self.cpu_load()?,
        };
        let confirmed = matches!(answer, Answer::Confirmed(_));
        self.answer(factor, answer);
        Ok(confirmed)
    }

    fn answer(&mut self, factor: Factor, answer: Answer) {
        match self.findings.answers.iter_mut().find(|(known, _)| *known == factor) {
            Some((_, known)) => *known = answer,
            None => self.findings.answers.push((factor, answer)),
        }
    }
}
