//! Hands a finished run to the core's judge.

use anyhow::Result;
use flakehost_core::judge::{self, ExitStatus, Judgement, RunFacts};
use flakehost_plugin::drive::{FailureExit, Request};

use super::{Execution, Suite, project};
use crate::process::Status;

impl From<Status> for ExitStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Exited(code) => Self::Code(code),
            Status::Signalled(signal) => Self::Signal(signal),
            Status::TimedOut(limit) => Self::TimedOut(limit),
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl Suite<'_> {
    /// How far a run can be trusted. With `only_tests`, the user vouches that the command fails only when a test does.
    pub fn judge(&self, execution: &Execution, only_tests: bool) -> Result<Judgement> {
        // Only a failed test calls for the command's shape and exit codes, which take some work to find.
        if execution.reading.failed().next().is_none() {
            return Ok(judge::judge(&self.facts(execution, &FailureExit::Unknown)?));
        }
        let (failure_exit, shape) = (self.failure_exit()?, self.shape()?);
        let mut facts = self.facts(execution, &failure_exit)?;
        // The user's word is about other steps than tests. A failure can still keep a second suite from running.
        let runners = self.steps.iter().filter(|(_, runner)| runner.is_some()).count();
        (facts.shape, facts.only_tests) = (shape, only_tests && runners < 2);
        if self.rejections.has_fallen_back() {
            (facts.shape, facts.only_tests) = (judge::CommandShape::Wrapped, false);
        }
        Ok(judge::judge(&facts))
    }

    /// The runner's exit codes for failed tests. One inside a script is asked about its own line there.
    fn failure_exit(&self) -> Result<FailureExit> {
        let planned = self.plain_plan()?.failure_exit().clone();
        let mut runners = self.steps.iter().filter_map(|(step, runner)| Some((&step.site, (*runner)?)));
        let (FailureExit::Unknown, Some((site, entry)), None) = (&planned, runners.next(), runners.next()) else {
            return Ok(planned);
        };
        let mut request = Request::new(site.command.clone(), Vec::new());
        request.project = project(entry, &site.dir);
        Ok(entry.call(|plugin| plugin.drive(&request))?.map_or(planned, |invocation| invocation.failure_exit))
    }

    pub(super) fn facts<'e>(&self, execution: &'e Execution, failure_exit: &'e FailureExit) -> Result<RunFacts<'e>> {
        let mut facts = RunFacts::new(execution.status.into(), &execution.reading.sections);
        (facts.runner_status, facts.failure_exit) = (self.runner_status(execution)?.into(), failure_exit);
        facts.unread = execution.unread.as_deref();
        Ok(facts)
    }
}
