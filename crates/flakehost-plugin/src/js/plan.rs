//! A request's wants as one record, which a helper inside the runner can carry out.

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
}

impl Plan {
    /// The plan for a request, whose every want `can` must accept.
    ///
    /// # Errors
    /// For a want that it does not, a hash seed, an empty selection, or any want of a sealed command.
    pub fn of(harness: &str, request: &Request, can: impl Fn(&Want) -> bool) -> Result<Self, Unsupported> {
        let mut plan = Self { no_retries: request.no_retries, ..Self::default() };
        for want in &request.wants {
            match want {
                _ if !can(want) => return Err(Unsupported::want(harness, want)),
                Want::HashSeed(_) => return Err(Unsupported::new("JavaScript's maps and sets have a fixed order")),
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
                Want::Except(_) | Want::Units(_) | Want::SameOrder(_) => return Err(Unsupported::want(harness, want)),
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

    /// Adds `plan.json`, and `arrange.cjs`, which carries it out for the harness's own helper.
    pub fn install(&self, invocation: &mut Invocation) {
        invocation.files.insert("plan.json".into(), serde_json::json!(self).to_string());
        invocation.files.insert("arrange.cjs".into(), include_str!("arrange.cjs").into());
    }
}
