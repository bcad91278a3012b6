//! Re-runs a run's failed jobs, at most once.

use anyhow::{Context, Result};

use crate::api::{Repo, WorkflowRun};

/// Returns whether a re-run was started. If not, `warn` is told why.
pub fn rerun(repo: &Repo, run: &WorkflowRun, warn: fn(&str)) -> Result<bool> {
    let latest = repo.run(run.id, None)?;
    if latest.attempt() > 1 {
        warn("not re-run, because the run has been re-run already");
    } else if !latest.is_completed() {
        warn("not re-run, because the run has not finished; re-run it from a `workflow_run` workflow");
    } else {
        repo.rerun_failed_jobs(&latest).context("cannot re-run the failed jobs")?;
        return Ok(true);
    }
    Ok(false)
}
