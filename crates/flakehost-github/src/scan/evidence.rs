//! One run's jobs as runs for the ledger. Only failures and their recoveries are kept, so the ledger stays small.

use anyhow::Result;
use flakehost_core::{CiJob, Kind, Revision, Run, digest};
use flakehost_plugin::Test;

use super::{Depth, Record};
use crate::api::{Job, Repo, WorkflowRun};
use crate::attempts::JobAttempts;
use crate::inspect::{Inspector, JobResults, RedJob};

#[derive(Default)]
pub(super) struct Found {
    pub records: Vec<Record>,
    /// Whether a job that counts failed in any attempt.
    pub was_red: bool,
    pub recovered: bool,
    pub missing_logs: u64,
}

pub(super) fn of_run(inspector: &Inspector, run: &WorkflowRun, jobs: &[Job], depth: Depth) -> Result<Found> {
    let mut found = Found {
        was_red: run.failed() && jobs.iter().all(|job| !job.is_red() || job.was_cancelled()),
        ..Found::default()
    };
    let repo = inspector.repo;
    // Telling a timeout from a cancellation costs a request a job, so only the likeliest is asked about.
    let longest_cancelled = jobs.iter().filter(|job| job.was_cancelled()).max_by_key(|job| job.seconds());
    let may_have_failed = |job: &Job| {
        !job.was_cancelled() || (!run.failed() && longest_cancelled.is_some_and(|longest| longest.id == job.id))
    };
    for attempts in JobAttempts::all(jobs) {
        for &job in attempts.ran.iter().filter(|job| job.is_red()) {
            let recovery = attempts.recovery_of(job);
            if recovery.is_none() && (depth == Depth::Reruns || !may_have_failed(job)) {
                continue;
            }
            let RedJob::Failed(results) = inspector.classify_red_job(job, jobs)? else { continue };
            // A job that still fails in a green run has `continue-on-error`.
            found.was_red |= recovery.is_some() || !run.succeeded();
            let Some(pass) = recovery else {
                found.records.extend(retries(repo, run, job, &results));
                continue;
            };
            found.recovered = true;
            found.missing_logs += u64::from(results.is_missing());
            let passed = inspector.results(pass)?;
            found.records.extend(failure_and_recovery(repo, run, (job, &results), (pass, &passed)));
            found.records.extend(retries(repo, run, pass, &passed));
        }
    }
    Ok(found)
}

/// What every record of a run shares. `origin` tells it from the others.
pub(super) fn run_of(repo: &Repo, run: &WorkflowRun, origin: &str, kind: Kind) -> (Run, CiJob) {
    let mut record = Run::new(digest(["github", &repo.info.id.to_string(), &run.id.to_string(), origin]), kind);
    let mut revision = Revision::commit(&run.head_sha);
    // Only a push is sure to test its head commit. A pull request's run tests a merge that the API does not name.
    revision.edits = (run.event != "push").then(|| format!("run-{}", run.id));
    record.revision = Some(revision);
    (record.branch, record.in_ci) = (repo.scope(run).branch, true);
    let mut ci = CiJob::default();
    (ci.repository, ci.workflow) = (repo.info.full_name.clone(), repo.workflow_name(run));
    (ci.run_id, ci.branch) = (run.id, run.head_branch.clone());
    record.environment.labels.insert("workflow".into(), run.workflow_file().into());
    (record, ci)
}

fn job_run(repo: &Repo, run: &WorkflowRun, job: &Job, part: &str, describe: impl FnOnce(&mut CiJob)) -> Run {
    let (mut record, mut ci) = run_of(repo, run, &format!("job {} {part}", job.id), Kind::Ci);
    (ci.job, ci.attempt) = (job.name.clone(), job.attempt());
    describe(&mut ci);
    record.ci = Some(ci);
    (record.started, record.sequence) = (job.started_at.or(Some(run.started())), job.attempt());
    record.duration_ms = job.seconds().map(|seconds| seconds.saturating_mul(1000));
    record.output = Some(job.html_url.clone()).filter(|url| !url.is_empty());
    record.environment.os = job.os().map(Into::into);
    record.environment.labels.insert("job".into(), job.name.clone());
    record
}

/// The tests that the runner itself retried until they passed.
fn retries(repo: &Repo, run: &WorkflowRun, job: &Job, results: &JobResults) -> Option<Record> {
    let sections = results.sections(|test| (test.ever_failed() && !test.ended_failed()).then(|| test.clone()));
    // It has the id that the job's whole record will have, if a later scan finds that the job recovered.
    (!sections.is_empty()).then(|| Record { run: job_run(repo, run, job, "", |_| ()), sections, lacks_log: false })
}

fn failure_and_recovery(
    repo: &Repo,
    run: &WorkflowRun,
    failed: (&Job, &JobResults),
    passed: (&Job, &JobResults),
) -> [Record; 2] {
    let ((job, results), (pass, pass_results)) = (failed, passed);
    let blames_tests = results.failed().next().is_some() && results.category() != "many-tests";
    let failure = job_run(repo, run, job, "", |ci| {
        ci.cause = (!blames_tests).then(|| results.category().into());
        let red = pass.completed_at.zip(job.completed_at).map(|(green, red)| green.duration_since(red).as_secs());
        ci.red_seconds = Some(red.map_or(0, |seconds| seconds.max(0).unsigned_abs()));
    });
    let recovery = job_run(repo, run, pass, &failure.id, |ci| ci.recovers = Some(failure.id.clone()));
    let counts = |test: &Test| test.ever_failed() && (blames_tests || !test.ended_failed());
    // A green job may have skipped one of those tests, or let it fail, so its log counts above its conclusion.
    let result_on_rerun = |test: &Test| {
        let failed_before = blames_tests && results.failed().any(|failed| failed.id == test.id);
        failed_before.then(|| Test::new(test.id.clone(), test.outcome()))
    };
    [
        Record {
            run: failure,
            sections: results.sections(|test| counts(test).then(|| test.clone())),
            lacks_log: results.is_missing(),
        },
        Record {
            run: recovery,
            sections: pass_results.sections(result_on_rerun),
            lacks_log: results.is_missing() || pass_results.is_missing(),
        },
    ]
}
