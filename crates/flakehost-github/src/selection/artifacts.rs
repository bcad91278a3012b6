//! Results in the artifacts of GitHub Actions. Each report takes over where the last successful one started.

use std::ops::Range;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use crate::api::{Artifact, Repo, RunFilter, WorkflowRun};
use crate::attempts::JobAttempts;

/// GitHub keeps artifacts this long, unless told otherwise.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A run can be re-run, and so complete, this long after it was created.
const RERUN_TIME: SignedDuration = SignedDuration::from_hours(31 * 24);

/// One artifact of one run.
#[non_exhaustive]
pub struct Download {
    pub name: String,
    pub run: u64,
    pub url: String,
    pub from_fork: bool,
    /// Whether a later attempt of the run wrote it again.
    pub superseded: bool,
    /// Each file's path and content.
    pub files: Result<Vec<(String, Vec<u8>)>>,
}

/// The run that this process is a job of, if it is one of this repository's.
pub fn own_run(repo: &Repo) -> Result<Option<WorkflowRun>> {
    let variable = |name| std::env::var(name).ok();
    let is_own = variable("GITHUB_REPOSITORY").is_none_or(|name| name.eq_ignore_ascii_case(&repo.info.full_name));
    let id = variable("GITHUB_RUN_ID").and_then(|id| id.parse().ok()).filter(|_| is_own);
    id.map(|id| repo.run(id, None)).transpose().context("cannot find this job's run (GITHUB_RUN_ID)")
}

/// The period that a report covers. `own` is the run that is making it, and `first` the length of the first period.
pub fn period(repo: &Repo, own: Option<&WorkflowRun>, first: SignedDuration) -> Result<Range<Timestamp>> {
    let Some(own) = own else {
        let now = Timestamp::now();
        return Ok(now.saturating_sub(first)?..now);
    };
    let (until, reports) = (own.started(), RunFilter { workflow: Some(own.workflow_id), branch: None });
    // One on another branch is a trial, which may have reported nowhere.
    let is_earlier = |run: &WorkflowRun| run.id != own.id && run.started() < until && repo.is_on_default_branch(run);
    let horizon = until.saturating_sub(RETENTION)?;
    let mut in_vain = Vec::new();
    while let Some(last) =
        repo.latest_run(&reports, horizon, |run| is_earlier(run) && run.succeeded() && !in_vain.contains(&run.id))?
    {
        if !has_failed_to_report(repo, &last, own)? {
            return Ok(last.started()..until);
        }
        in_vain.push(last.id);
    }
    // What a failed first report was to cover is still due.
    let failed = repo.runs(&reports, horizon)?.into_iter().filter(is_earlier).map(|run| run.created_at);
    Ok(failed.fold(own.created_at, Timestamp::min).saturating_sub(first)?..until)
}

/// Whether, in a green run, the job that is now reporting failed under `continue-on-error`.
fn has_failed_to_report(repo: &Repo, green: &WorkflowRun, own: &WorkflowRun) -> Result<bool> {
    let jobs = repo.jobs(green)?;
    let standing = JobAttempts::all(&jobs).into_iter().flat_map(|attempts| attempts.standing);
    let red: Vec<&str> = standing.filter(|job| job.is_red()).map(|job| job.name.as_str()).collect();
    Ok(!red.is_empty() && repo.jobs(own)?.iter().any(|job| job.status != "completed" && red.contains(&&*job.name)))
}

/// Hands `take` each artifact with a prefix, of the runs that completed in the period, oldest first. With no workflows,
/// all are looked at.
pub fn download(
    repo: &Repo,
    workflows: &[u64],
    prefix: &str,
    period: &Range<Timestamp>,
    mut take: impl FnMut(Download),
) -> Result<()> {
    let mut runs = Vec::new();
    for workflow in workflows.iter().copied().map(Some).chain(workflows.is_empty().then_some(None)) {
        runs.extend(repo.runs(&RunFilter { workflow, branch: None }, period.start.saturating_sub(RERUN_TIME)?)?);
    }
    runs.retain(|run| run.is_completed() && period.contains(&run.updated_at));
    runs.sort_by_key(|run| (run.updated_at, run.id));
    runs.dedup_by_key(|run| run.id);

    for run in &runs {
        let artifacts = due(repo, run, prefix, period.start)?;
        for (at, artifact) in artifacts.iter().enumerate() {
            let Some(files) = repo.download(artifact).transpose() else { continue };
            take(Download {
                name: artifact.name.clone(),
                run: run.id,
                url: run.html_url.clone(),
                from_fork: repo.is_from_fork(run),
                superseded: artifacts[at + 1..].iter().any(|later| later.name == artifact.name),
                files: files.map(|files| files.into_iter().map(|file| (file.path, file.bytes)).collect()),
            });
        }
    }
    Ok(())
}

/// A run's artifacts, without those that an earlier report had before the run was re-run.
fn due(repo: &Repo, run: &WorkflowRun, prefix: &str, since: Timestamp) -> Result<Vec<Artifact>> {
    let mut artifacts = repo.artifacts(run)?;
    artifacts.retain(|artifact| artifact.name.starts_with(prefix));
    let is_old = |artifact: &Artifact| artifact.created_at.is_some_and(|created| created < since);
    let was_rerun_since = run.attempt() > 1 && run.started() >= since && artifacts.iter().any(is_old);
    if was_rerun_since && repo.run(run.id, Some(run.attempt() - 1))?.updated_at < since {
        artifacts.retain(|artifact| !is_old(artifact));
    }
    Ok(artifacts)
}
