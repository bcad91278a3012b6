//! The search for a trigger. Cheap screening runs pick a candidate; only fresh runs against a control confirm it.

mod arrivals;
mod confirm;
mod delay;
mod order;
mod pairs;
mod priority;
mod screen;
mod seeds;
mod shrink;
mod trial;

use std::time::Duration;

use anyhow::{Result, anyhow};
use flakehost_core::Signature;
use flakehost_plugin::{Attempt, TestId};

pub use trial::{Row, Tally};

use self::trial::{Outcome, Trial};
use crate::{Condition, Details, Executor, Factor, Halt, TestResult};

/// One run may take this share of the budget, so that a hung one does not end the search. Finding a culprit costs about
/// three runs of the suite.
const RUN_SHARE: u32 = 4;

/// What to look for.
#[derive(Debug, Clone)]
pub struct SearchOptions {
    pub factors: Vec<Factor>,
    /// When there are any, only a failure with one of these counts.
    pub signatures: Vec<Signature>,
    /// The cause that the failure's text suggests.
    pub hunch: Option<String>,
    /// Decides which runs are of a trigger, and which of its control.
    pub seed: u64,
}

/// A trigger that was confirmed.
#[derive(Debug, Clone)]
pub struct Confirmation {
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
    /// What the p-value had to be under: this confirmation's part of the search's risk.
    pub threshold: f64,
    /// How often the command had been started when the confirming runs began.
    pub search_starts: u32,
}

/// The result of trying one factor.
#[derive(Debug, Clone)]
pub enum FactorResult {
    Confirmed(Box<Confirmation>),
    /// Its conditions reached the test, and made no difference.
    RuledOut,
    NotTried(String),
    /// The budget ran out, or Ctrl-C was pressed, while it was being tried.
    Unfinished,
}

#[derive(Debug, Clone)]
pub struct Findings {
    pub test: TestId,
    /// Every factor that was asked about, in the order in which they were tried.
    pub answers: Vec<(Factor, FactorResult)>,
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
    pub fn proofs(&self) -> impl Iterator<Item = &Confirmation> {
        self.answers.iter().filter_map(|(_, answer)| match answer {
            FactorResult::Confirmed(confirmation) => Some(&**confirmation),
            _ => None,
        })
    }
}

type Step<T> = Result<T, Halt>;

struct Search<'a> {
    executor: &'a mut dyn Executor,
    options: &'a SearchOptions,
    random: fastrand::Rng,
    findings: Findings,
    details: Details,
    /// The condition that each factor but order modifies: the test alone if its harness can select it, else the suite.
    base: Condition,
    /// The results of the base condition, and its shortest duration.
    usual: Tally,
    usual_duration: Duration,
    /// When there are any, only a failure with one of these counts.
    signatures: Vec<Signature>,
    /// How the test has failed with nothing changed.
    plain_failures: Vec<Signature>,
    /// A run's share of the whole budget.
    run_limit: Duration,
    /// How many other tests ran when it was selected alone.
    neighbours_alone: usize,
    /// The first run of the whole suite, or why there is none. Empty until it is needed.
    suite: Option<Result<Trial, String>>,
    /// The factor that runs are counted under.
    factor: Option<Factor>,
    /// How many confirmations have been begun.
    confirmations: i32,
    /// What each condition gave the first time, and whether one has since given anything else.
    first_outcomes: Vec<(Condition, Outcome)>,
    has_varied: bool,
    seeds: seeds::SeedSearch,
    race: delay::RaceSearch,
    /// Whether the conditions of the current factor reached the test.
    arrivals: arrivals::Arrivals,
}

/// Tries each factor until one is confirmed. It is an error if the test cannot be run at all.
pub fn find_trigger(executor: &mut dyn Executor, options: &SearchOptions) -> Result<Findings> {
    Ok(find_trigger_in_detail(executor, options)?.0)
}

/// As [`find_trigger`], and also says where in the code the trigger acts.
pub fn find_trigger_in_detail(executor: &mut dyn Executor, options: &SearchOptions) -> Result<(Findings, Details)> {
    let findings = Findings {
        test: executor.test(),
        answers: Vec::new(),
        rows: Vec::new(),
        unchanged: Vec::new(),
        other_failure: None,
        starts: 0,
        interrupted: false,
        out_of_time: false,
    };
    let mut search = Search {
        run_limit: executor.left() / RUN_SHARE,
        executor,
        options,
        random: fastrand::Rng::with_seed(options.seed),
        findings,
        details: Details::default(),
        base: Condition::default(),
        usual: Tally::default(),
        usual_duration: Duration::ZERO,
        signatures: options.signatures.clone(),
        plain_failures: Vec::new(),
        neighbours_alone: 0,
        suite: None,
        factor: None,
        confirmations: 0,
        first_outcomes: Vec::new(),
        has_varied: false,
        seeds: seeds::SeedSearch::default(),
        race: delay::RaceSearch::default(),
        arrivals: arrivals::Arrivals::default(),
    };
    let halt = search.try_factors().err();
    let Search { executor, mut findings, details, .. } = search;
    let why_not = match halt {
        Some(Halt::Fault(error)) => return Err(error),
        Some(Halt::OutOfTime) => "the budget ran out",
        Some(Halt::Interrupted) => "interrupted",
        None => "another factor was confirmed first",
    };
    (findings.out_of_time, findings.interrupted) =
        (matches!(halt, Some(Halt::OutOfTime)), matches!(halt, Some(Halt::Interrupted)));
    for &factor in &options.factors {
        if !findings.answers.iter().any(|&(answered, _)| answered == factor) {
            findings.answers.push((factor, FactorResult::NotTried(why_not.into())));
        }
    }
    Ok((Findings { test: executor.test(), starts: executor.starts(), ..findings }, details))
}

impl Search<'_> {
    fn try_factors(&mut self) -> Step<()> {
        self.find_base()?;
        while let Some(factor) = self.next_factor()? {
            if self.try_factor(factor)? {
                // A test that others pollute often pollutes itself, and a fix to them would leave that.
                if factor == Factor::Order && self.is_open(Factor::Repeat) && self.usually_passes() {
                    self.try_factor(Factor::Repeat)?;
                }
                // The same holds the other way round, though no whole order may show it.
                if factor == Factor::Repeat {
                    self.order_by_pairs()?;
                }
                return Ok(());
            }
        }
        if !self.delay_by_pairs()? && !self.order_by_pairs()? {
            self.rare_seeds()?;
        }
        Ok(())
    }

    fn is_open(&self, factor: Factor) -> bool {
        self.options.factors.contains(&factor) && !self.findings.answers.iter().any(|&(known, _)| known == factor)
    }

    /// Makes the test alone the base. If it cannot be selected yet, a run of the suite reveals its harness and full id;
    /// if it still cannot, the suite stays the base.
    fn find_base(&mut self) -> Step<()> {
        self.executor.announce("running it as it is");
        if self.try_alone()? {
            return Ok(());
        }
        let mut trial = self.run_within(&Condition::default(), "in the suite", self.run_limit)?;
        if trial.observation.seen == TestResult::TooSlow {
            trial = self.run_within(&Condition::default(), "in the suite", Duration::MAX)?;
        }
        if let TestResult::Nothing(reason) = &trial.observation.seen {
            return Err(anyhow!("cannot diagnose `{}`: {reason}", self.executor.test()).into());
        }
        self.suite = Some(Ok(trial));
        self.try_alone().map(drop)
    }

    fn try_alone(&mut self) -> Step<bool> {
        let alone = Condition::alone(&self.executor.test());
        if self.executor.refusal(&alone)?.is_some() {
            return Ok(false);
        }
        let mut trial = self.run_within(&alone, "alone", self.run_limit)?;
        if trial.observation.seen == TestResult::TooSlow && self.suite.is_none() {
            // It may have hung just once, or had to build first.
            trial = self.run_within(&alone, "alone", self.run_limit * 2)?;
        }
        if trial.outcome == Outcome::NoResult {
            return Ok(false);
        }
        (self.base, self.usual) = (Condition::alone(&self.executor.test()), Tally::default());
        self.neighbours_alone = trial.observation.before.len() + trial.observation.after.len();
        self.findings.unchanged.clear();
        self.count_as_usual(&trial);
        Ok(true)
    }

    /// The first run of the user's own command.
    fn suite(&mut self) -> Step<Result<Trial, String>> {
        if let Some(known) = &self.suite {
            return Ok(known.clone());
        }
        let (limit, factor) = (self.executor.left() / RUN_SHARE, self.factor.take());
        self.executor.announce("running it in the suite");
        let trial = self.run_within(&Condition::default(), "in the suite", limit)?;
        self.factor = factor;
        let result = match &trial.observation.seen {
            TestResult::TooSlow => {
                Err("the suite takes over a quarter of the budget; raise it, or narrow the command".into())
            }
            TestResult::Nothing(reason) => Err(format!("in the suite, {reason}")),
            _ => Ok(trial),
        };
        Ok(self.suite.insert(result).clone())
    }

    /// Returns whether the factor was confirmed.
    fn try_factor(&mut self, factor: Factor) -> Step<bool> {
        self.answer(factor, FactorResult::Unfinished);
        (self.factor, self.arrivals) = (Some(factor), arrivals::Arrivals::default());
        self.executor.announce(&format!("{factor}: looking for a trigger"));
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
            Factor::Delay => self.delay()?,
            Factor::FileOrder => self.file_order()?,
        };
        let answer = self.require_arrival(answer)?;
        let confirmed = matches!(answer, FactorResult::Confirmed(_));
        self.answer(factor, answer);
        Ok(confirmed)
    }

    fn answer(&mut self, factor: Factor, answer: FactorResult) {
        match self.findings.answers.iter_mut().find(|(known, _)| *known == factor) {
            Some((_, known)) => *known = answer,
            None => self.findings.answers.push((factor, answer)),
        }
    }
}
