//! Reads a finished job's log and annotations. The result is cached for each set of parsers.

use std::cell::Cell;

use anyhow::Result;
use flakehost_core::Section;
use flakehost_host::read::{Hints, Reader, Reading};
use flakehost_host::registry::Fault;
use flakehost_host::{log, redact, source};
use flakehost_plugin::{Cause, Failure, Parsed, Test, text};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::api::{GaveUp, Job, Refused, Repo};
use crate::role::{self, RollUpHints};

/// A log that is still missing this long after its job ended will never come.
const UPLOAD_TIME: SignedDuration = SignedDuration::from_mins(10);
const EXIT_CODE: &str = "Process completed with exit code";
const JOB_TIMEOUT: &str = "has exceeded the maximum execution time";

/// The tests and the cause that one job's log or report holds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct JobResults {
    /// What each harness printed, without secrets.
    pub parsed: Vec<(String, Parsed)>,
    /// Why the job failed, apart from any failed tests.
    pub cause: Option<Cause>,
    /// The last error lines.
    pub excerpt: String,
    /// The first annotation that says more than an exit code.
    pub annotation: Option<String>,
    /// Whether the job was stopped from outside. The tests that were running then failed through no fault of their own.
    pub interrupted: bool,
    pub unnamed_failures: u64,
    pub has_log: bool,
    roll_up_hints: RollUpHints,
}

impl JobResults {
    /// Reads the text of a failed job or of a report.
    pub fn of_failure(reader: &Reader, raw: String, annotations: Vec<String>) -> Result<Self, Fault> {
        let (has_log, head) = (!raw.trim().is_empty(), text::cut(&raw, 100_000).to_owned());
        let reading = reader.read(raw, &Hints { annotations, succeeded: Some(false), dir: None })?;
        let mut results = Self { has_log, cause: reader.job_cause(&reading)?, ..Self::of_tests(&reading) };
        let Some(log) = &reading.log else { return Ok(results) };
        let steps: Vec<&str> = log.failed.iter().filter_map(|range| log.text.get(range.clone())).collect();
        results.roll_up_hints = if has_log { RollUpHints::of(&head, &steps.concat()) } else { RollUpHints::default() };
        results.excerpt = log::excerpt(log);
        let informative = log.annotations.iter().find(|note| !note.starts_with(EXIT_CODE));
        results.annotation = informative.map(|note| redact::secrets(note).into_owned());

        let mut annotated = Failure::job("");
        annotated.annotations = log.annotations.clone();
        let timeout = log.annotations.iter().find(|note| note.contains(JOB_TIMEOUT));
        let lost = reader.registry.classify(&annotated)?.filter(|cause| cause.category == "runner-lost");
        if let Some(cause) = timeout.map(|note| Cause::new("job-timeout", note, 1.0)).or(lost) {
            (results.cause, results.interrupted) = (Some(cause), true);
        } else if results.cause.is_none() && steps.len() > 1 {
            // A failed test must not hide a lint or compile step that failed beside it.
            for step in steps {
                let cause = reader.registry.classify(&Failure::job(step))?;
                results.cause = results.cause.take().or(cause.filter(|cause| cause.category == "build"));
            }
        }
        if let Some(cause) = &mut results.cause {
            cause.evidence = redact::secrets(&cause.evidence).into_owned();
        }
        Ok(results)
    }

    pub fn of_tests(reading: &Reading) -> Self {
        let parsed = reading.sections.iter().map(|s| (s.harness.clone(), s.parsed.clone())).collect();
        Self { parsed, unnamed_failures: reading.unnamed_failures(), has_log: true, ..Self::default() }
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.parsed.iter().flat_map(|(_, parsed)| &parsed.tests)
    }

    /// The tests that ended as failures of their own.
    pub fn failed(&self) -> impl Iterator<Item = &Test> {
        self.tests().filter(|test| test.ended_failed() && !self.interrupted)
    }

    /// The job cause, which is `unknown` when there is none.
    pub fn category(&self) -> &str {
        self.cause.as_ref().map_or("unknown", |cause| &cause.category)
    }

    pub fn is_infrastructure(&self) -> bool {
        // A category from a team's own `[[cause]]` is not infrastructure: its meaning is unknown here.
        flakehost_plugin::JOB_CAUSES.contains(&self.category())
            && !matches!(self.category(), "build" | "many-tests" | "unknown")
    }

    /// Whether the cause rests on a sign, such as an exit code, that as often means a fault of the code.
    pub fn has_weak_cause(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.confidence <= 0.5)
    }

    /// Whether the log is gone, and the annotations do not make up for it.
    pub fn is_missing(&self) -> bool {
        !self.has_log && !self.interrupted
    }

    /// The one line that best says what went wrong.
    pub fn first_error(&self) -> Option<&str> {
        let cause = self.cause.as_ref().filter(|cause| !matches!(&*cause.category, "unknown" | "many-tests"));
        let message = self.failed().find_map(Test::message).or(cause.map(|cause| cause.evidence.as_str()));
        let lines = || self.excerpt.lines().filter(|line| !line.contains(EXIT_CODE));
        let logged = || lines().find(|line| line.to_lowercase().contains("error")).or(lines().next_back());
        message.or(self.annotation.as_deref()).or_else(logged)?.lines().next()
    }

    /// The tests that `keep` returns. The totals are left out, so that no pass is inferred from them.
    pub fn sections(&self, keep: impl Fn(&Test) -> Option<Test>) -> Vec<Section> {
        let section = |(harness, parsed): &(String, Parsed)| Section {
            harness: harness.clone(),
            parsed: Parsed::new(parsed.tests.iter().filter_map(&keep).collect(), parsed.ending),
        };
        self.parsed.iter().map(section).filter(|section| !section.parsed.tests.is_empty()).collect()
    }
}

/// What a red job turns out to be.
pub(crate) enum RedJob {
    Failed(JobResults),
    PolicyCheck(JobResults),
    RollUp,
    /// By fail-fast, by a newer run or by a person.
    Cancelled,
}

/// Reads a repository's jobs with a set of parsers.
pub struct Inspector<'a> {
    pub(crate) repo: &'a Repo,
    pub(crate) reader: &'a Reader<'a>,
    /// Names the parsers and their settings. Under another name, the cached logs are read again.
    parsers: String,
    annotations_refused: Cell<bool>,
    logs_refused: Cell<bool>,
}

impl<'a> Inspector<'a> {
    /// `parsers` must change whenever the reader might read a log differently.
    pub fn new(repo: &'a Repo, reader: &'a Reader<'a>, parsers: String) -> Self {
        Self { repo, reader, parsers, annotations_refused: Cell::new(false), logs_refused: Cell::new(false) }
    }

    /// Looks into a red job. `jobs` are all of its run's.
    pub(crate) fn classify_red_job(&self, job: &Job, jobs: &[Job]) -> Result<RedJob> {
        if job.was_cancelled() && !self.annotations(job)?.iter().any(|note| note.contains(JOB_TIMEOUT)) {
            return Ok(RedJob::Cancelled);
        }
        let results = self.results(job)?;
        Ok(if results.failed().next().is_some() || results.is_infrastructure() {
            RedJob::Failed(results)
        } else if results.category() == "unknown" && role::is_roll_up(job, results.roll_up_hints, jobs) {
            RedJob::RollUp
        } else if role::is_policy_check(self.repo, job) {
            RedJob::PolicyCheck(results)
        } else {
            RedJob::Failed(results)
        })
    }

    /// What a finished job's log and annotations say.
    pub(crate) fn results(&self, job: &Job) -> Result<JobResults> {
        let what = format!("jobs/{}", job.id);
        if let Some(results) = self.cached(&what) {
            return Ok(results);
        }
        let log = self.if_allowed(&self.logs_refused, "no test can be named", || self.repo.log(job))?;
        let raw = log.map(source::decode).unwrap_or_default();
        let settled =
            !raw.is_empty() || job.completed_at.is_some_and(|end| Timestamp::now().duration_since(end) > UPLOAD_TIME);
        let mut results = if job.passed() {
            let (has_log, hints) = (!raw.is_empty(), Hints { succeeded: Some(true), ..Hints::default() });
            JobResults { has_log, ..JobResults::of_tests(&self.reader.read_log(raw, &hints)?) }
        } else {
            JobResults::of_failure(self.reader, raw, self.annotations(job)?)?
        };
        if job.conclusion.as_deref() == Some("timed_out") && !results.interrupted {
            (results.cause, results.interrupted) =
                (Some(Cause::new("job-timeout", "GitHub says that it timed out", 1.0)), true);
        }
        if settled && !self.logs_refused.get() && !self.annotations_refused.get() {
            self.store_in_cache(&what, &results);
        }
        Ok(results)
    }

    pub(crate) fn cached(&self, what: &str) -> Option<JobResults> {
        let (parsers, results): (String, JobResults) =
            self.repo.client.cache().value("readings", &self.repo.key(what))?;
        (parsers == self.parsers).then_some(results)
    }

    pub(crate) fn store_in_cache(&self, what: &str, results: &JobResults) {
        self.repo.client.cache().keep("readings", &self.repo.key(what), &(&self.parsers, results));
    }

    fn annotations(&self, job: &Job) -> Result<Vec<String>> {
        let loss = "lost runners and job timeouts cannot be named";
        self.if_allowed(&self.annotations_refused, loss, || self.repo.annotations(job))
    }

    /// Makes a request that the token may lack permission for. A refusal is one warning, and is not tried again.
    fn if_allowed<T: Default>(&self, refused: &Cell<bool>, loss: &str, ask: impl FnOnce() -> Result<T>) -> Result<T> {
        match if refused.get() { Ok(T::default()) } else { ask() } {
            Err(error) if Refused::status_of(&error) == Some(403) => {
                self.repo.client.warn(&format!("{loss}: {error}"));
                refused.set(true);
                Ok(T::default())
            }
            other => other,
        }
    }

    /// Turns a failure to read one thing into a warning, unless nothing else can be read either.
    pub(crate) fn or_warn<T>(&self, what: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if !error.is::<GaveUp>() && !error.is::<Fault>() && Refused::status_of(&error) != Some(401) => {
                self.repo.client.warn(&format!("cannot read {what}: {error:#}"));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
