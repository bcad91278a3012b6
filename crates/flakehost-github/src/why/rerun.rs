//! Re-runs a run's failed jobs, at most once.

use anyhow::{Context, Result};

use crate::api::{Repo, WorkflowRun};

/// Returns whether a re-run was started. If not, `warn` is told why.
pub fn rerun(repo: &Repo, run: &WorkflowRun, warn: fn(&str)) -> Result<bool> {
    let latest = repo.run(run.id, None)?;
    // Approving a fork's run starts its second attempt, which is the first to build anything.
    let is_first_build =
        latest.attempt() == 1 || (latest.attempt() == 2 && repo.run(run.id, Some(1))?.awaits_approval());
    if !is_first_build || latest.attempt() != run.attempt() {
        warn("not re-run, because the run has been re-run already");
    } else if !latest.is_completed() {
        warn("not re-run, because the run has not finished; re-run it from a `workflow_run` workflow");
    } else {
        repo.rerun_failed_jobs(&latest).context("cannot re-run the failed jobs")?;
        return Ok(true);
    }
    Ok(false)
}
