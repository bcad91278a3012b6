//! Runs earlier tests and then the test, and puts back some of their state in between.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Context;
use flakehost_host::suite::{Execution, PlanOrUnsupported};
use flakehost_plugin::leak::{LOG_SUFFIX, Leak, Leaks};

use super::files;
use crate::runner::accepted;
use crate::{Condition, ExperimentRunner, Twice};

/// How the state is reached.
#[expect(clippy::large_enum_variant, reason = "a diagnosis has two at most")]
pub enum Means {
    /// By the plugin's hook, in the one process of this condition.
    Hook(Condition, Leaks),
    /// By the guard, between a start for the earlier tests and one for the test. That works in any language.
    Files(Condition, Condition),
}

/// The starts of one experiment.
#[derive(Default)]
pub struct Leaked {
    pub earlier: Option<Execution>,
    /// None if the earlier tests left nothing for it to meet.
    pub test: Option<Execution>,
    pub leaks: Vec<Leak>,
}

impl Means {
    /// The condition under which the test itself runs.
    pub fn condition(&self) -> &Condition {
        let (Self::Hook(condition, _) | Self::Files(_, condition)) = self;
        condition
    }
}

impl ExperimentRunner<'_, '_> {
    pub(crate) fn execute_leaked(
        &self,
        means: &Means,
        put_back: &[String],
        limit: Duration,
    ) -> PlanOrUnsupported<Leaked> {
        match means {
            Means::Hook(condition, leaks) => {
                let mut leaks = leaks.clone();
                leaks.put_back = put_back.into();
                self.execute_hooked(&condition.with(|it| it.leaks = Some(leaks)), limit)
            }
            Means::Files(earlier, test) => self.execute_apart(earlier, test, put_back, limit),
        }
    }

    fn execute_hooked(&self, condition: &Condition, limit: Duration) -> PlanOrUnsupported<Leaked> {
        let folder = condition.twice.map(|_| tempfile::tempdir().context(NO_FOLDER)).transpose()?;
        let plan = match self.plan(condition, Some(limit), folder.as_ref())? {
            Ok(plan) => plan,
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        let test = match accepted(self.with_guard(condition, || Ok(vec![self.suite.execute(&plan)?]))?) {
            Ok(mut executions) => executions.pop(),
            Err(unsupported) => return Ok(Err(unsupported)),
        };
        let paths = fs::read_dir(plan.scratch.path()).into_iter().flatten().flatten().map(|entry| entry.path());
        let logs = paths.filter(|path| path.to_string_lossy().ends_with(LOG_SUFFIX));
        let leaks = logs.filter_map(|path| serde_json::from_slice::<Vec<Leak>>(&fs::read(path).ok()?).ok());
        Ok(Ok(Leaked { earlier: None, test, leaks: leaks.flatten().collect() }))
    }

    fn execute_apart(
        &self,
        earlier: &Condition,
        test: &Condition,
        put_back: &[String],
        limit: Duration,
    ) -> PlanOrUnsupported<Leaked> {
        let (folder, began) = (tempfile::tempdir().context(NO_FOLDER)?, Instant::now());
        let plan = |condition| self.plan(condition, Some(limit), Some(&folder));
        let (first, mut second) = match (plan(earlier)?, plan(test)?) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(unsupported), _) | (_, Err(unsupported)) => return Ok(Err(unsupported)),
        };
        let mut leaks = Vec::new();
        // To the guard, a run of one kind is one that puts back the same files.
        let kind = earlier.with(|it| {
            it.twice = Some(Twice::InARow);
            it.tests.get_or_insert_default().extend(put_back.iter().map(|name| name.as_str().into()));
        });
        let executions = self.with_guard(&kind, || {
            let mut executions = vec![self.suite.execute(&first)?];
            leaks = files::put_back(&self.guard, folder.path(), put_back)?;
            let left = limit.saturating_sub(began.elapsed());
            if !leaks.is_empty() && !left.is_zero() && !flakehost_host::process::interrupted() {
                second.launch.timeout = self.timeout(Some(left));
                executions.push(self.suite.execute(&second)?);
            }
            Ok(executions)
        })?;
        Ok(accepted(executions).map(|executions| {
            let mut executions = executions.into_iter();
            Leaked { earlier: executions.next(), test: executions.next(), leaks }
        }))
    }
}

const NO_FOLDER: &str = "cannot make a temporary folder";
