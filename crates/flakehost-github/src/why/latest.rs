//! Which run is meant when the user names none.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;

use crate::api::{Repo, RunFilter, WorkflowRun};

/// The latest failed run, unless a later commit's run gave no result and its workflow has not run since.
pub fn latest_unsuccessful_run(
    repo: &Repo,
    filter: &RunFilter,
    since: Timestamp,
    wanted: impl Fn(&WorkflowRun) -> bool,
) -> Result<Option<WorkflowRun>> {
    let failed = repo.latest_run(filter, since, |run| run.failed() && wanted(run))?;
    let (later, mut workflows) =
        (repo.runs(filter, failed.as_ref().map_or(since, |run| run.created_at))?, HashSet::new());
    let mut newest = later.into_iter().filter(|run| wanted(run) && workflows.insert(run.workflow_id));
    let is_of_other_commit = |run: &WorkflowRun| failed.as_ref().is_none_or(|failed| failed.head_sha != run.head_sha);
    Ok(newest.find(|run| run.is_inconclusive() && is_of_other_commit(run)).or(failed))
}
