//! Gathers the failures to judge, and those that they are compared with.

use anyhow::Result;
use flakehost_core::known::Scope;
use flakehost_host::read::Reader;
use flakehost_host::source::Source;
use jiff::{SignedDuration, Timestamp};

use super::RunFacts;
use crate::api::{Job, RunFilter, WorkflowRun};
use crate::attempts::JobAttempts;
use crate::inspect::{Inspector, JobResults, RedJob};

/// GitHub keeps runs for this long.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// A failed job that is neither a roll-up nor cancelled.
pub(super) struct FailedJob {
    pub name: String,
    pub url: Option<String>,
    pub results: JobResults,
    pub is_policy_check: bool,
}

/// The failures of one run or one saved log, ready to be judged.
#[derive(Default)]
pub struct Failures {
    pub(super) run: Option<RunFacts>,
    pub(super) unfinished: bool,
    pub(super) now: Vec<FailedJob>,
    /// In this run's earlier attempts.
    pub(super) earlier: Vec<FailedJob>,
    /// In the latest finished run of the workflow on the default branch.
    pub(super) on_default_branch: Vec<FailedJob>,
    /// The names of the jobs that passed there.
    pub(super) passing_on_default_branch: Vec<String>,
    pub(super) is_default_branch: bool,
    /// Whether the run passed, so that any job that failed has `continue-on-error`.
    pub(super) is_green: bool,
    pub(super) scope: Scope,
    pub(super) ignored: Vec<String>,
    /// Why the run has not passed although no job failed.
    pub(super) unexplained: Option<Unexplained>,
    /// Whether something that could have made a failure look real could not be read.
    pub(super) earlier_unread: bool,
}

pub(super) enum Unexplained {
    NeverStarted,
    NoFailedJob,
    TimedOut,
    Cancelled,
    NotApproved,
    NoResult,
}

impl Unexplained {
    /// For a run with no failed job. None if it passed, or may yet.
    fn of(run: &WorkflowRun, was_cancelled: bool) -> Option<Self> {
        Some(match run.conclusion.as_deref() {
            Some("success") => return None,
            Some("timed_out") => Self::TimedOut,
            _ if run.failed() => Self::NoFailedJob,
            _ if was_cancelled => Self::Cancelled,
            _ if run.awaits_approval() => Self::NotApproved,
            _ if run.is_inconclusive() => Self::NoResult,
            _ => return None,
        })
    }
}

impl Failures {
    /// The failures that stand in a run, at the attempt given.
    pub fn of_run(inspector: &Inspector, run: &WorkflowRun) -> Result<Self> {
        let repo = inspector.repo;
        let facts = RunFacts {
            repository: repo.info.full_name.clone(),
            workflow: repo.workflow_name(run),
            id: run.id,
            attempt: run.attempt(),
            commit: run.head_sha.clone(),
            url: run.html_url.clone(),
        };
        let (unfinished, is_default_branch) = (!run.is_completed(), repo.is_on_default_branch(run));
        let mut failures =
            Self { run: Some(facts), unfinished, is_default_branch, scope: repo.scope(run), ..Self::default() };
        failures.is_green = run.succeeded();
        let (jobs, mut was_cancelled) = (repo.jobs(run)?, run.conclusion.as_deref() == Some("cancelled"));
        for attempts in JobAttempts::all(&jobs) {
            let before = failures.now.len();
            for job in attempts.standing.iter().filter(|job| job.is_red()) {
                match failed_job(inspector, job, &jobs)? {
                    Some(failed) => failures.now.push(failed),
                    None => failures.ignored.push(job.name.clone()),
                }
            }
            let superseded = |job: &&&Job| attempts.standing.iter().all(|standing| standing.id != job.id);
            // A failure that was followed by a pass is a flake, and is weighed as one.
            let unmended = attempts.ran.iter().filter(superseded).filter(|job| job.is_red());
            let unmended = unmended.filter(|job| attempts.recovery_of(job).is_none());
            let has_passed = attempts.standing.iter().all(|job| job.passed());
            for job in unmended.rev().filter(|_| !has_passed) {
                // A re-run that was cancelled or skipped, or has yet to end, leaves the last failure standing.
                let list = if failures.now.len() > before { &mut failures.earlier } else { &mut failures.now };
                list.extend(failed_job(inspector, job, &jobs)?);
            }
            was_cancelled |= attempts.standing.iter().any(|job| job.was_cancelled());
        }
        failures.earlier_unread = failures.earlier.iter().any(|job| job.results.is_missing());
        if run.conclusion.as_deref() == Some("startup_failure") {
            failures.unexplained = Some(Unexplained::NeverStarted);
        } else if failures.now.is_empty() {
            failures.unexplained = Unexplained::of(run, was_cancelled);
        } else {
            let baseline = inspector.or_warn("the default branch's latest run", baseline(inspector, run))?;
            (failures.on_default_branch, failures.passing_on_default_branch) = baseline.unwrap_or_default();
        }
        Ok(failures)
    }

    /// The failures in saved logs.
    pub fn of_logs(reader: &Reader, logs: Vec<Source>) -> Result<Self> {
        let mut failures = Self::default();
        for Source { name, text } in logs {
            let reading = reader.read(text.clone(), &Default::default())?;
            let succeeded = reading.log.as_ref().and_then(|log| log.succeeded);
            let tests_passed = reading.has_results() && reading.failed().next().is_none() && reading.crash().is_none();
            let results = JobResults::of_failure(reader, text, Vec::new())?;
            // A job whose tests passed has still failed if a classifier finds a cause in the rest of its log.
            if !succeeded.unwrap_or(tests_passed && results.category() == "unknown") {
                failures.now.push(FailedJob { name, url: None, results, is_policy_check: false });
            }
        }
        Ok(failures)
    }

    /// Whether any verdict depends on what has flaked before.
    pub fn needs_history(&self) -> bool {
        self.now.iter().any(|job| job.results.failed().next().is_some())
    }
}

fn failed_job(inspector: &Inspector, job: &Job, jobs: &[Job]) -> Result<Option<FailedJob>> {
    let (results, is_policy_check) =
        match inspector.or_warn(&format!("the job {:?}", job.name), inspector.classify_red_job(job, jobs))? {
            Some(RedJob::RollUp | RedJob::Cancelled) => return Ok(None),
            Some(RedJob::PolicyCheck(results)) => (results, true),
            Some(RedJob::Failed(results)) => (results, false),
            None => (JobResults::default(), false),
        };
    let url = Some(job.html_url.clone()).filter(|url| !url.is_empty());
    Ok(Some(FailedJob { name: job.name.clone(), url, results, is_policy_check }))
}

/// What the workflow's latest finished run on the default branch failed, even if it is green, and the jobs that it passed.
fn baseline(inspector: &Inspector, run: &WorkflowRun) -> Result<(Vec<FailedJob>, Vec<String>)> {
    let repo = inspector.repo;
    let filter = RunFilter { workflow: Some(run.workflow_id), branch: Some(repo.info.default_branch.clone()) };
    let comparable = |other: &WorkflowRun| {
        // A later run of the default branch holds this run's change, and so cannot clear it. Nor can the same commit.
        let precedes = !repo.is_on_default_branch(run) || (other.created_at, other.id) < (run.created_at, run.id);
        let same_code = other.head_sha == run.head_sha && !run.is_for_pull_request();
        repo.is_on_default_branch(other) && precedes && !same_code && (other.succeeded() || other.failed())
    };
    let latest = repo.latest_run(&filter, Timestamp::now().saturating_sub(RETENTION)?, comparable)?;
    let Some(latest) = latest else { return Ok(Default::default()) };
    let jobs = repo.jobs(&latest)?;
    let standing: Vec<&Job> = JobAttempts::all(&jobs).into_iter().flat_map(|attempts| attempts.standing).collect();
    let failed = standing.iter().filter(|job| job.is_red() && !job.was_cancelled());
    let failed = failed.filter_map(|job| failed_job(inspector, job, &jobs).transpose()).collect::<Result<_>>()?;
    Ok((failed, standing.iter().filter(|job| job.passed()).map(|job| job.name.clone()).collect()))
}
