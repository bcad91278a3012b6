//! Reports a run that passed on re-run in the repository's one issue of flaky tests. [`flakes`] keeps an issue a test.

pub mod flakes;
mod issue;
mod table;

use std::collections::BTreeMap;

use anyhow::Result;
use flakehost_core::History;
use flakehost_core::rules::Rules;
use flakehost_plugin::text::cut;
use flakehost_report::analysis::BisectionBody;
use flakehost_report::json::Json;
use flakehost_report::{Document, Line, Page, Tone};
use schemars::JsonSchema;
use serde::Serialize;

pub use issue::Target;
use table::Row;

use crate::api::{Job, WorkflowRun};
use crate::attempts::JobAttempts;
use crate::inspect::{Inspector, RedJob};

const TESTS_SHOWN: usize = 20;

/// The `track` document.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tracked {
    #[serde(flatten)]
    pub report: Report,
    /// What `flakehost bisect` concluded about the tests that failed, by id.
    pub bisections: BTreeMap<String, BisectionBody>,
}

flakehost_report::json_document!(Tracked, "track");

/// What a run showed, and where it was reported.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub workflow: String,
    pub run_id: u64,
    pub url: String,
    pub commit: String,
    /// The jobs that failed at first. With none, the run did not pass on re-run and nothing was written.
    pub jobs: Vec<RecoveredJob>,
    /// The issue's address.
    pub issue: Option<String>,
    /// False when the run had been tracked before.
    pub changed: bool,
}

impl Json for Report {
    const KIND: &'static str = Tracked::KIND;
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RecoveredJob {
    pub job: String,
    pub attempt: u32,
    pub url: String,
    /// The step that failed.
    pub step: Option<String>,
    pub tests: Vec<String>,
    /// Those of `tests` that the team lists under `never_flaky`.
    pub never_flaky: Vec<String>,
    /// The job cause, when no test is to blame.
    pub cause: Option<String>,
    pub error: Option<String>,
}

/// Reports a run, if it passed on re-run. An unfinished run counts when none of its jobs is red so far.
pub fn track(inspector: &Inspector, run: &WorkflowRun, rules: &Rules, target: &Target) -> Result<Report> {
    Ok(track_with(inspector, run, rules, target, &History::default())?.report)
}

/// As [`track`], adding what the ledger's notes say of each test.
pub fn track_with(
    inspector: &Inspector,
    run: &WorkflowRun,
    rules: &Rules,
    target: &Target,
    history: &History,
) -> Result<Tracked> {
    let (workflow, url, commit) = (inspector.repo.workflow_name(run), run.html_url.clone(), run.head_sha.clone());
    let mut report = Report { workflow, run_id: run.id, url, commit, jobs: Vec::new(), issue: None, changed: false };
    if run.attempt() > 1 && (run.succeeded() || !run.is_completed()) {
        report.jobs = recovered(inspector, run, rules)?;
    }
    let tests = report.jobs.iter().flat_map(|job| &job.tests);
    let bisections = tests.filter_map(|test| Some((test.clone(), history.bisection(test)?.into()))).collect();
    if !report.jobs.is_empty() {
        let comment = report.comment(&bisections);
        let (issue, changed) = issue::report(inspector.repo, target, run, &comment, &report.rows(run))?;
        (report.issue, report.changed) = (Some(issue.html_url), changed);
    }
    Ok(Tracked { report, bisections })
}

fn recovered(inspector: &Inspector, run: &WorkflowRun, rules: &Rules) -> Result<Vec<RecoveredJob>> {
    let (jobs, mut found) = (inspector.repo.jobs(run)?, Vec::new());
    let all = JobAttempts::all(&jobs);
    if !run.succeeded() && all.iter().flat_map(|attempts| &attempts.standing).any(|job| job.is_red()) {
        return Ok(found);
    }
    for attempts in all {
        let recovered = |job: &&&Job| job.is_red() && attempts.recovery_of(job).is_some();
        for job in attempts.ran.iter().filter(recovered) {
            let RedJob::Failed(results) = inspector.classify_red_job(job, &jobs)? else { continue };
            let tests: Vec<String> = results.failed().map(|test| test.id.to_string()).collect();
            found.push(RecoveredJob {
                job: job.name.clone(),
                attempt: job.attempt(),
                url: job.html_url.clone(),
                step: job.failed_step().map(Into::into),
                never_flaky: tests.iter().filter(|test| rules.is_never_flaky(test)).cloned().collect(),
                cause: (tests.is_empty() || results.category() == "many-tests").then(|| results.category().into()),
                error: results.first_error().map(|error| cut(error.trim(), 500).into()),
                tests,
            });
        }
    }
    Ok(found)
}

impl Report {
    /// A row for each job and test, once however many attempts failed, with the job's own name.
    fn rows(&self, run: &WorkflowRun) -> Vec<(&str, Row)> {
        let (day, mut rows) = (run.started().strftime("%F").to_string(), Vec::new());
        for job in &self.jobs {
            let tests =
                job.cause.as_ref().map_or_else(|| job.tests.clone(), |cause| vec![format!("(no test: {cause})")]);
            for test in tests {
                let row = Row::new(&format!("{} / {}", self.workflow, job.job), &test, run.id, &self.url, &day);
                rows.extend(Some((&*job.job, row)).filter(|row| !rows.contains(row)));
            }
        }
        rows
    }

    fn comment(&self, bisections: &BTreeMap<String, BisectionBody>) -> Page {
        let mut page = Page::new();
        let title = Line::new().code(&self.workflow).text(format!(" passed on re-run at {:.8}: ", self.commit));
        page.text(title.link(format!("run {}", self.run_id), &self.url));
        for job in &self.jobs {
            let fact = |name: &str, value: &String| Line::from(format!("{name}: ")).code(cut(value, 500));
            let test = |test| {
                let warning = if job.never_flaky.contains(test) {
                    " is listed under never_flaky: look for a real bug"
                } else {
                    ""
                };
                let line = fact("Test", test).toned(Tone::Bad, warning);
                bisections.get(test).into_iter().fold(line, |line, found| line.text(". ").then(found.line()))
            };
            let more = job.tests.len().checked_sub(TESTS_SHOWN).filter(|&more| more > 0);
            let facts = job.step.iter().map(|step| fact("Step", step));
            let facts = facts.chain(job.tests.iter().take(TESTS_SHOWN).map(test));
            let facts = facts.chain(more.map(|more| format!("And {more} more tests").into()));
            let facts = facts.chain(job.cause.iter().map(|cause| fact("Cause", cause)));
            let title = Line::new().code(&job.job).text(format!(" failed in attempt {}: ", job.attempt));
            page.text(title.link("log", &job.url))
                .bullets(facts.chain(job.error.iter().map(|error| fact("First error", error))));
        }
        page
    }

    fn page_with(&self, bisections: &BTreeMap<String, BisectionBody>) -> Page {
        let Some(issue) = &self.issue else {
            return Page::new()
                .text(format!("Run {} did not pass on re-run after a flake: nothing to track.", self.run_id))
                .clone();
        };
        let done = if self.changed { "Reported in " } else { "Already reported in " };
        self.comment(bisections).text(Line::from(done).link("the issue of flaky tests", issue)).clone()
    }
}

impl Document for Tracked {
    fn page(&self) -> Page {
        self.report.page_with(&self.bisections)
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

impl Document for Report {
    fn page(&self) -> Page {
        self.page_with(&BTreeMap::new())
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
