//! A request's wants as one record, which a helper inside the runner can carry out.

use std::collections::HashSet;

use serde::Serialize;

use crate::TestId;
use crate::drive::{Invocation, Request, Unsupported, Want};

/// Everything that a [`Request`] wants.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The tests to run, when not all.
    pub chosen: Option<Vec<TestId>>,
    /// Whether they are to run in that order.
    pub in_sequence: bool,
    /// Whether the order is to be reversed.
    pub reversed: bool,
    /// The seed of a shuffle.
    pub shuffle: Option<u32>,
    /// How many times to run each test.
    pub repeat: Option<u32>,
    /// The seed of `Math.random`.
    pub random_seed: Option<u32>,
    /// How many workers to use: one for a sequence, a reversal or a list.
    pub workers: Option<u32>,
    /// Whether to skip every test.
    pub list: bool,
    /// Whether to switch off the runner's retries.
    pub no_retries: bool,
    /// The files to run whole, when not all.
    #[serde(skip)]
    pub units: Option<Vec<String>>,
    /// The files of an earlier run, in the order to repeat, for ids that start with their file.
    #[serde(skip)]
    pub earlier_files: Vec<String>,
}

impl Plan {
    /// The plan for a request, whose every want `can` must accept.
    ///
    /// # Errors
    /// For a want that it does not, a hash seed, an empty selection, or any change to a sealed command.
    pub fn of(harness: &str, request: &Request, can: impl Fn(&Want) -> bool) -> Result<Self, Unsupported> {
        let mut plan = Self { no_retries: request.no_retries, ..Self::default() };
        for want in &request.wants {
            match want {
                _ if !can(want) => return Err(Unsupported::want(harness, want)),
                Want::HashSeed(_) => return Err(Unsupported::new("JavaScript's maps and sets have a fixed order")),
                Want::SameOrder(order) => {
                    let mut seen = HashSet::new();
                    let files = order.tests.iter().map(|test| super::split(test.as_str()).0);
                    plan.earlier_files = files.filter(|file| seen.insert(*file)).map(String::from).collect();
                }
                _ if request.command.sealed => {
                    let refusal = Unsupported::want(harness, want);
                    return Err(Unsupported::new(format!("{refusal} when its command line is out of reach")));
                }
                Want::Only(ids) | Want::Sequence(ids) if ids.is_empty() => {
                    return Err(Unsupported::new("no test was chosen"));
                }
                Want::Only(ids) => _ = plan.chosen.get_or_insert_with(|| ids.clone()),
                Want::Sequence(ids) => (plan.chosen, plan.in_sequence) = (Some(ids.clone()), true),
                Want::Reversed => plan.reversed = true,
                Want::Shuffled(seed) => plan.shuffle = Some(*seed),
                Want::Repeat(times) => plan.repeat = Some(*times),
                Want::RandomSeed(seed) => plan.random_seed = Some(*seed),
                Want::Workers(workers) => plan.workers = Some(*workers),
                Want::List => plan.list = true,
                Want::Units(files) if !files.is_empty() => plan.units = Some(files.clone()),
                Want::Except(_) | Want::Units(_) | Want::Pauses(_) | Want::Leaks(_) => {
                    return Err(Unsupported::want(harness, want));
                }
            }
        }
        if plan.in_sequence || plan.list || (plan.reversed && plan.workers.is_none()) {
            plan.workers = Some(1);
        }
        Ok(plan)
    }

    /// Whether it asks for more than a selection and a number of workers.
    pub fn needs_helper(&self) -> bool {
        self.in_sequence || self.reversed || self.list || self.shuffle.or(self.repeat).or(self.random_seed).is_some()
    }

    /// Adds `earlier-order.cjs`, which sorts files as an earlier run did, and says whether there is an order to keep.
    /// Runners cache their results and start with the files that failed, which would put a victim before its polluter.
    pub fn install_earlier_order(&self, invocation: &mut Invocation) -> bool {
        let has_order = self.earlier_files.len() > 1 && self.chosen.is_none() && !self.needs_helper();
        if has_order {
            invocation.files.insert("earlier-order.json".into(), serde_json::json!(self.earlier_files).to_string());
            invocation.files.insert("earlier-order.cjs".into(), include_str!("earlier-order.cjs").into());
        }
        has_order
    }

    /// Adds `plan.json`, and `arrange.cjs`, which carries it out for the harness's own helper.
    pub fn install(&self, invocation: &mut Invocation) {
        invocation.files.insert("plan.json".into(), serde_json::json!(self).to_string());
        invocation.files.insert("arrange.cjs".into(), include_str!("arrange.cjs").into());
    }
}
