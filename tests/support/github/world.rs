//! What the stand-in's repository holds, and short ways to write it down.

use std::collections::HashMap;
use std::io::{Cursor, Write};

use jiff::{SignedDuration, Timestamp};

use super::server::{Fault, Seen};

pub const BOT: &str = "github-actions[bot]";
/// Every job runs for five minutes, and each attempt starts half an hour after the one before.
pub const JOB_TIME: SignedDuration = SignedDuration::from_mins(5);
pub const BETWEEN_ATTEMPTS: SignedDuration = SignedDuration::from_mins(30);

#[derive(Default)]
pub struct World {
    pub api: String,
    pub storage: String,
    pub name: String,
    /// A name that now redirects.
    pub former_name: Option<String>,
    pub runs: Vec<Run>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    /// The files of the default branch, `main`.
    pub files: HashMap<String, String>,
    /// Whose token it is. With none it is a workflow's, which writes as [`BOT`] and may not ask who it is.
    pub user: Option<String>,
    /// Permissions that the token lacks, such as `checks=read`.
    pub denied: Vec<&'static str>,
    pub drops_labels: bool,
    pub issues_disabled: bool,
    /// Whether a re-run leaves out the jobs that it did not repeat, rather than copying them.
    pub omits_copies: bool,
    /// The runs that were re-run through the API.
    pub reruns: Vec<u64>,
    pub faults: Vec<(String, Fault)>,
    pub seen: Vec<Seen>,
    /// Download links that have not been used yet.
    pub links: HashMap<String, Option<Vec<u8>>>,
    pub tokens_sent_to_storage: usize,
    last_id: u64,
}

impl World {
    pub fn new(api: &str, storage: &str) -> Self {
        // Real ids no longer fit in 32 bits.
        Self {
            api: api.into(),
            storage: storage.into(),
            name: "acme/shop".into(),
            last_id: 9_000_000_000,
            ..Self::default()
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add(&mut self, mut run: Run) -> u64 {
        run.id = self.next_id();
        if run.sha.is_empty() {
            run.sha = format!("{:07x}", run.id & 0xfff_ffff).repeat(6)[..40].to_owned();
        }
        for artifact in &mut run.artifacts {
            artifact.id = self.next_id();
        }
        let (id, attempts) = (run.id, std::mem::take(&mut run.attempts));
        self.runs.push(run);
        attempts.into_iter().for_each(|jobs| self.add_attempt(id, jobs));
        id
    }

    /// Re-runs these jobs. The others are copied: a new id and attempt, but the old start and end.
    pub fn add_attempt(&mut self, run: u64, mut jobs: Vec<Job>) {
        let index = self.runs.iter().position(|other| other.id == run).unwrap();
        let attempts = &self.runs[index].attempts;
        jobs.iter_mut().for_each(|job| job.ran_in = attempts.len());
        let earlier = attempts.last().into_iter().flatten().filter(|_| !self.omits_copies);
        let copies: Vec<Job> = earlier.filter(|old| jobs.iter().all(|job| job.name != old.name)).cloned().collect();
        jobs.extend(copies);
        jobs.iter_mut().for_each(|job| job.id = self.next_id());
        self.runs[index].attempts.push(jobs);
    }

    pub fn login(&self) -> String {
        self.user.clone().unwrap_or(BOT.into())
    }

    pub fn add_issue(&mut self, author: &str, title: &str, body: Option<&str>, labels: &[&str]) -> u64 {
        let number = self.issues.len() as u64 + 1;
        let labels = labels.iter().map(|&label| label.into()).collect();
        let (author, title, body) = (author.into(), title.into(), body.map(Into::into));
        self.issues.push(Issue { number, author, title, body, labels, open: true, closed: None, is_pull: false });
        number
    }

    /// Opens a pull request from a branch of `fork`, or of the repository itself.
    pub fn add_pull(&mut self, fork: Option<&str>, branch: &str, sha: &str) -> u64 {
        let number = self.add_issue("contributor", "A change", None, &[]);
        self.issues.last_mut().unwrap().is_pull = true;
        self.pulls.push(Pull { number, fork: fork.map(Into::into), branch: branch.into(), sha: sha.into() });
        number
    }

    /// Leaves an issue with no room for another comment.
    pub fn fill_with_comments(&mut self, issue: u64) {
        let has = self.comments.iter().filter(|comment| comment.issue == issue).count();
        (has..2500).for_each(|_| self.add_comment(issue, "stranger", "+1"));
    }

    pub fn add_comment(&mut self, issue: u64, author: &str, body: &str) {
        let id = self.next_id();
        self.comments.push(Comment { id, issue, author: author.into(), body: body.into() });
    }
}

/// A whole second, this many hours ago.
pub fn ago(hours: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() - hours * 3600).unwrap()
}

#[derive(Clone)]
pub struct Run {
    pub id: u64,
    /// Its file is this in lower case, with `.yml`.
    pub workflow: String,
    /// What `run-name` makes of the run's name.
    pub title: Option<String>,
    /// The workflow's `name`, where it is not the same as its file's.
    pub workflow_name: Option<String>,
    pub event: String,
    pub branch: String,
    pub sha: String,
    pub fork: Option<String>,
    pub created: Timestamp,
    pub finished: bool,
    /// In place of the one that follows from the jobs.
    pub conclusion: Option<&'static str>,
    /// A first attempt with no jobs that is not the last is one that waited for approval.
    pub attempts: Vec<Vec<Job>>,
    pub artifacts: Vec<Artifact>,
}

impl Run {
    /// A finished run of `CI` for a push to `main`, this many hours ago.
    pub fn new(hours_ago: i64, jobs: impl Into<Vec<Job>>) -> Self {
        Self {
            id: 0,
            workflow: "CI".into(),
            title: None,
            workflow_name: None,
            event: "push".into(),
            branch: "main".into(),
            sha: String::new(),
            fork: None,
            created: ago(hours_ago),
            finished: true,
            conclusion: None,
            attempts: vec![jobs.into()],
            artifacts: Vec::new(),
        }
    }

    pub fn rerun(mut self, jobs: impl Into<Vec<Job>>) -> Self {
        self.attempts.push(jobs.into());
        self
    }

    pub fn pull_request(self, branch: &str) -> Self {
        Self { event: "pull_request".into(), branch: branch.into(), ..self }
    }

    pub fn artifact(mut self, artifact: Artifact) -> Self {
        self.artifacts.push(artifact);
        self
    }

    pub fn file(&self) -> String {
        format!("{}.yml", self.workflow.to_lowercase())
    }

    pub fn workflow_name(&self) -> &str {
        self.workflow_name.as_ref().unwrap_or(&self.workflow)
    }

    pub fn name(&self) -> &str {
        self.title.as_deref().unwrap_or(self.workflow_name())
    }

    pub fn workflow_id(&self) -> u64 {
        self.workflow.bytes().fold(7, |id, byte| (id * 31 + u64::from(byte)) % 1_000_003)
    }

    /// When an attempt began, counting from 0.
    pub fn started(&self, attempt: usize) -> Timestamp {
        self.created + BETWEEN_ATTEMPTS * attempt as i32
    }

    pub fn conclusion_of(&self, attempt: usize) -> &'static str {
        if attempt == 0 && self.attempts[0].is_empty() && self.attempts.len() > 1 {
            return "action_required";
        }
        let any = |conclusion: &&str| self.attempts[attempt].iter().any(|job| job.conclusion == *conclusion);
        self.conclusion.or(["failure", "cancelled"].into_iter().find(any)).unwrap_or("success")
    }
}

#[derive(Clone)]
pub struct Job {
    pub id: u64,
    pub name: String,
    /// Empty while it is running.
    pub conclusion: &'static str,
    pub runs_on: &'static str,
    /// The step that decided the conclusion. A lost runner has none.
    pub step: Option<String>,
    /// With none, storage answers 404.
    pub log: Option<String>,
    pub log_expired: bool,
    pub annotations: Vec<String>,
    /// The attempt that really ran it, counting from 0.
    pub ran_in: usize,
}

impl Job {
    pub fn new(name: &str, conclusion: &'static str, log: Option<String>) -> Self {
        let (name, step, annotations) = (name.into(), Some("Run tests".into()), Vec::new());
        Self {
            id: 0,
            name,
            conclusion,
            runs_on: "ubuntu-latest",
            step,
            log,
            log_expired: false,
            annotations,
            ran_in: 0,
        }
    }

    pub fn passed(name: &str) -> Self {
        Self::new(name, "success", Some(job_log("make test", "all is well", 0)))
    }

    /// A job whose one script printed this and failed.
    pub fn failed(name: &str, output: &str) -> Self {
        Self::new(name, "failure", Some(job_log("make test", output, 1)))
            .annotated("Process completed with exit code 1.")
    }

    pub fn running(name: &str) -> Self {
        Self { step: None, ..Self::new(name, "", None) }
    }

    pub fn lost(name: &str) -> Self {
        let job = Self { step: None, ..Self::new(name, "failure", None) };
        job.annotated("The hosted runner lost communication with the server. Anything in your workflow that terminates the runner process can cause this error.")
    }

    pub fn timed_out(name: &str) -> Self {
        Self::cancelled(name, "still going", "The job has exceeded the maximum execution time of 30m0s")
    }

    /// A job that printed this before it was cancelled for this reason.
    pub fn cancelled(name: &str, output: &str, reason: &str) -> Self {
        let log = job_log("make test", &format!("{output}\n##[error]The operation was canceled."), 0);
        Self::new(name, "cancelled", Some(log)).annotated(reason).annotated("The operation was canceled.")
    }

    pub fn annotated(mut self, message: &str) -> Self {
        self.annotations.push(message.into());
        self
    }

    pub fn on(self, runs_on: &'static str) -> Self {
        Self { runs_on, ..self }
    }
}

/// The log of a job with one script, as the runner writes it.
pub fn job_log(script: &str, output: &str, exit_code: i32) -> String {
    let failure = format!("##[error]Process completed with exit code {exit_code}.\n");
    let text = format!(
        "Current runner version: '2.336.0'\n##[group]Run {script}\n\x1b[36;1m{script}\x1b[0m\nshell: /usr/bin/bash -e {{0}}\n\
         ##[endgroup]\n{}\n{}Post job cleanup.\nCleaning up orphan processes\n",
        output.trim_end(),
        if exit_code == 0 { "" } else { &failure },
    );
    text.lines().fold("\u{feff}".into(), |log: String, line| log + "2026-01-02T03:04:05.1234567Z " + line + "\n")
}

#[derive(Clone, Default)]
pub struct Artifact {
    pub id: u64,
    pub name: String,
    pub bytes: Vec<u8>,
    pub expired: bool,
    /// The attempt that uploaded it, counting from 0. The API gives that away only by its time.
    pub attempt: usize,
}

impl Artifact {
    pub fn zip(name: &str, files: &[(&str, &str)]) -> Self {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, content) in files {
            zip.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
        Self { name: name.into(), bytes: zip.finish().unwrap().into_inner(), ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    pub fork: Option<String>,
    pub branch: String,
    pub sha: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: Option<String>,
    pub labels: Vec<String>,
    pub open: bool,
    /// When it was last closed, and why.
    pub closed: Option<(Timestamp, String)>,
    pub is_pull: bool,
}

impl Issue {
    pub fn close(&mut self, reason: &str) {
        (self.open, self.closed) = (false, Some((Timestamp::now(), reason.into())));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub issue: u64,
    pub author: String,
    pub body: String,
}
