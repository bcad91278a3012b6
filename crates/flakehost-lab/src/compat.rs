//! The released names of items that have since been renamed or replaced.
#![allow(deprecated)]

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flakehost_host::guard::Guard;
use flakehost_host::suite::{Execution, PlanOrUnsupported, Suite};
use flakehost_plugin::TestId;

/// The former name of [`Executor`]. A trait cannot have a deprecated alias.
pub use crate::Executor as Bench;
/// Deprecated: renamed to [`FactorResult`](crate::FactorResult). A type alias would break an import of its variants.
pub use crate::FactorResult as Answer;
/// Deprecated: renamed to [`TestResult`](crate::TestResult).
pub use crate::TestResult as Seen;
use crate::suite_executor::SuiteExecutor;
use crate::{
    Arrival, Condition, Confirmation, Executor, ExperimentRunner, Factor, Findings, Halt, Observation, Repro,
    SearchOptions, Watcher, Witnesses,
};

#[deprecated(note = "renamed to `Confirmation`")]
pub type Proof = Confirmation;
#[deprecated(note = "renamed to `SearchOptions`")]
pub type Question = SearchOptions;
#[deprecated(note = "renamed to `ExperimentRunner`")]
pub type Rig<'a, 's> = ExperimentRunner<'a, 's>;

#[deprecated(note = "renamed to `find_trigger`")]
pub fn inquire(bench: &mut dyn Executor, question: &SearchOptions) -> Result<Findings> {
    crate::find_trigger(bench, question)
}

impl Factor {
    #[deprecated(note = "it lacks the later factors; `Factor::chosen(&[])` has them all")]
    pub const ALL: [Self; 10] = [
        Self::Order,
        Self::Repeat,
        Self::HashSeed,
        Self::RandomSeed,
        Self::Timezone,
        Self::Locale,
        Self::Clock,
        Self::Parallelism,
        Self::Network,
        Self::CpuLoad,
    ];
}

impl<'a, 's> ExperimentRunner<'a, 's> {
    #[deprecated(note = "use `guarded`, which puts the project's files back")]
    pub fn new(suite: &'a Suite<'s>, root: &Path) -> Result<Self> {
        Ok(Self::guarded(suite, &flakehost_host::state_dir(root)?, Arc::new(Guard::none())))
    }

    #[deprecated(note = "use `diagnose`, `Shake::run` or `run_triggered`")]
    pub fn run(
        &self,
        condition: &Condition,
        limit: Option<Duration>,
        clean_up: &mut dyn FnMut() -> Result<()>,
    ) -> PlanOrUnsupported<Vec<Execution>> {
        self.execute_with(condition, limit, clean_up)
    }
}

#[deprecated(note = "use `flakehost_host::guard::Guard`")]
pub struct Tree(Arc<Guard>);

impl Tree {
    pub fn remember(root: &Path) -> Self {
        Self(Arc::new(Guard::open(root, &[])))
    }

    pub fn finish(self) -> Vec<String> {
        [self.0.warnings(), &self.0.finish()].concat()
    }
}

#[deprecated(note = "use `diagnose`")]
pub struct SuiteBench<'a, 's> {
    pub tree: Tree,
    executor: SuiteExecutor<'a, 's>,
}

impl<'a, 's> SuiteBench<'a, 's> {
    pub fn new(mut rig: Rig<'a, 's>, tree: Tree, test: TestId, budget: Duration, watcher: &'a dyn Watcher) -> Self {
        rig.guard = Arc::clone(&tree.0);
        Self { tree, executor: SuiteExecutor::new(rig, Witnesses::default(), test, budget, watcher) }
    }

    pub fn spent(&self) -> Duration {
        self.executor.spent()
    }

    pub fn repro(&mut self, proof: &Proof, from: &Path) -> Result<Repro> {
        self.executor.repro(proof, from)
    }
}

impl Executor for SuiteBench<'_, '_> {
    fn test(&self) -> TestId {
        self.executor.test()
    }

    fn refusal(&mut self, condition: &Condition) -> Result<Option<String>, Halt> {
        self.executor.refusal(condition)
    }

    fn observe(&mut self, condition: &Condition, limit: Duration) -> Result<Observation, Halt> {
        self.executor.observe(condition, limit)
    }

    fn observe_checked(&mut self, condition: &Condition, limit: Duration) -> Result<(Observation, Arrival), Halt> {
        self.executor.observe_checked(condition, limit)
    }

    fn has_locale(&mut self, locale: &str) -> bool {
        self.executor.has_locale(locale)
    }

    fn left(&self) -> Duration {
        self.executor.left()
    }

    fn starts(&self) -> u32 {
        self.executor.starts()
    }

    fn announce(&mut self, stage: &str) {
        self.executor.announce(stage);
    }
}
