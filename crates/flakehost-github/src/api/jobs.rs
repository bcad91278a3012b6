//! A run's jobs, and their logs and annotations. What is finished never changes, so it is asked for once.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::model::{Job, WorkflowRun};
use super::refusal::unless;
use super::repo::Repo;

#[derive(Serialize, Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Serialize, Deserialize)]
struct Annotation {
    annotation_level: Option<String>,
    message: Option<String>,
}

impl Repo {
    /// The jobs of every attempt up to the run's own, with `run_attempt` filled in. They include the copies that
    /// GitHub makes of the jobs that it did not re-run.
    pub fn jobs(&self, run: &WorkflowRun) -> Result<Vec<Job>> {
        let key = self.key(format_args!("runs/{}/{}", run.id, run.attempt()));
        if let Some(jobs) = self.client.cache().value("jobs", &key) {
            return Ok(jobs);
        }
        let list = |path: &str| {
            self.client.all(&self.url(&format!("/actions/runs/{}/{path}", run.id)), |page: Jobs| page.jobs)
        };
        let mut jobs = list("jobs?filter=all")?;
        if jobs.iter().any(|job| job.run_attempt.is_none()) {
            jobs.clear();
            for attempt in 1..=run.attempt() {
                let listed = list(&format!("attempts/{attempt}/jobs"))?;
                jobs.extend(listed.into_iter().map(|job| Job { run_attempt: Some(attempt), ..job }));
            }
        }
        jobs.retain(|job| job.run_attempt <= Some(run.attempt()));
        jobs.sort_by_key(|job| (job.run_attempt, job.id));
        jobs.dedup_by_key(|job| (job.run_attempt, job.id));
        if run.is_completed() && jobs.iter().all(|job| job.status == "completed") {
            self.client.cache().keep("jobs", &key, &jobs);
        }
        Ok(jobs)
    }

    /// A finished job's log. There is none when it has expired, or when the runner was lost before sending it.
    pub fn log(&self, job: &Job) -> Result<Option<Vec<u8>>> {
        let key = self.key(format_args!("jobs/{}", job.id));
        if let Some(log) = self.client.cache().bytes("logs", &key) {
            return Ok(Some(log));
        }
        let log = unless(&[404, 410], self.client.download(&self.url(&format!("/actions/jobs/{}/logs", job.id))))?;
        Ok(log.filter(|log| !log.is_empty()).inspect(|log| self.client.cache().keep_bytes("logs", &key, log)))
    }

    /// The messages of a finished job's error annotations: the only trace of a lost runner or a job's timeout.
    pub fn annotations(&self, job: &Job) -> Result<Vec<String>> {
        // Only the number is taken from the reply, so that the request goes to our own address.
        let check = job.check_run_url.as_deref().and_then(|url| url.rsplit('/').next()?.parse().ok()).unwrap_or(job.id);
        let key = self.key(format_args!("check-runs/{check}"));
        if let Some(messages) = self.client.cache().value("annotations", &key) {
            return Ok(messages);
        }
        let listed =
            self.client.all(&self.url(&format!("/check-runs/{check}/annotations")), |page: Vec<Annotation>| page);
        let errors = unless(&[404], listed)?.into_iter().flatten();
        let errors = errors.filter(|note| !matches!(note.annotation_level.as_deref(), Some("notice" | "warning")));
        let messages: Vec<String> = errors.filter_map(|note| note.message).collect();
        self.client.cache().keep("annotations", &key, &messages);
        Ok(messages)
    }
}
