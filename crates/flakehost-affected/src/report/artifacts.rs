//! Results in the artifacts of GitHub Actions. Each report takes over where the last successful one started.

use std::ops::Range;

use anyhow::Result;
use flakehost_github::api::{Artifact, ArtifactFile, Repo, RunFilter, WorkflowRun};
use flakehost_host::source;
use flakehost_report::json::Json;
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;

use super::{Gathered, Results};
use crate::results::{self, CHECK_FILE, PLAN_FILE};

/// GitHub keeps artifacts this long, unless told otherwise.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A run can be re-run, and so complete, this long after it was created.
const RERUN_TIME: SignedDuration = SignedDuration::from_hours(31 * 24);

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
    if let Some(last) = repo.latest_run(&reports, horizon, |run| is_earlier(run) && run.succeeded())? {
        return Ok(last.started()..until);
    }
    // What a failed first report was to cover is still due.
    let failed = repo.runs(&reports, horizon)?.into_iter().filter(is_earlier).map(|run| run.created_at);
    Ok(failed.fold(own.created_at, Timestamp::min).saturating_sub(first)?..until)
}

/// Reads the artifacts with a prefix, of the runs that completed in the period. With no workflows, all are looked at.
pub fn gather(repo: &Repo, workflows: &[u64], prefix: &str, period: &Range<Timestamp>) -> Result<Gathered> {
    let mut runs = Vec::new();
    for workflow in workflows.iter().copied().map(Some).chain(workflows.is_empty().then_some(None)) {
        runs.extend(repo.runs(&RunFilter { workflow, branch: None }, period.start.saturating_sub(RERUN_TIME)?)?);
    }
    runs.retain(|run| run.is_completed() && period.contains(&run.updated_at));
    runs.sort_by_key(|run| (run.updated_at, run.id));
    runs.dedup_by_key(|run| run.id);

    let mut gathered = Gathered::default();
    for run in &runs {
        let artifacts = due(repo, run, prefix, period.start)?;
        for (at, artifact) in artifacts.iter().enumerate() {
            let files = match repo.download(artifact) {
                Ok(Some(files)) => files,
                Ok(None) => continue,
                Err(error) => {
                    gathered.undownloaded.push(format!("run {}: {error:#}", run.id));
                    continue;
                }
            };
            let place = format!("run {}, {}", run.id, artifact.name);
            let results = Results {
                name: artifact.name.clone(),
                run: run.id.to_string(),
                url: Some(run.html_url.clone()),
                from_fork: repo.is_from_fork(run),
                superseded: artifacts[at + 1..].iter().any(|later| later.name == artifact.name),
                plan: gathered.readable(read(&place, &files, PLAN_FILE)),
                check: gathered.readable(read(&place, &files, CHECK_FILE)),
            };
            gathered.results.push(results);
        }
    }
    Ok(gathered)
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

/// The file with this name that lies nearest the top of an artifact.
fn read<T: Json + DeserializeOwned>(place: &str, files: &[ArtifactFile], name: &str) -> Result<Option<T>> {
    let named = files.iter().filter(|file| file.path.rsplit('/').next() == Some(name));
    let text = named.min_by_key(|file| file.path.len()).map(|file| source::decode(file.bytes.clone()));
    text.map(|text| results::parse(&format!("{place}: {name}"), &text)).transpose()
}
