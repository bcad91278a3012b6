//! The ledger's lines, and the one place that converts them to and from the engine's types.
//!
//! Fields may be added within a version, so unknown ones are ignored. See docs/ledger.md.

use std::borrow::Cow;
use std::collections::BTreeMap;

use flakehost_core::redact::{self, Redacted};
use flakehost_core::{
    Bisection, CiJob, Commit, Counts, Diagnosis, Kind, Note, Provenance, Rename, Revision, Run, Signature, Verification,
};
use flakehost_plugin::{Attempt, TestId, Totals};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The format that this program writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// One line: a version, and one of the other fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Line<'a> {
    pub v: u32,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub roster: Option<Roster<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub run: Option<Box<RunLine<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Box<DiagnosisLine>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<VerificationLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Box<BisectionLine>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rename: Option<RenameLine>,
    /// A pull adds this to the end of a line, so it must stay the last field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pulled: bool,
}

/// A string that is borrowed from the file where it has no escapes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A set of tests, named by its content and written as a change to an earlier one.
#[derive(Serialize, Deserialize)]
pub struct Roster<'a> {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Ids by harness.
    #[serde(borrow, default)]
    pub add: BTreeMap<String, Vec<Text<'a>>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<Text<'a>>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a wire struct whose fields are left out when they have their default value.
macro_rules! sparse {
    ($name:ident $(<$life:lifetime>)? { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name $(<$life>)? {
            $($(#[$attribute])* #[serde(skip_serializing_if = "is_default")] pub $field: $type),*
        }
    };
}

sparse!(RunLine<'a> {
    id: String,
    kind: KindWord,
    at: Option<Timestamp>,
    seq: u32,
    ms: Option<u64>,
    commit: Option<String>,
    edits: Option<String>,
    os: Option<String>,
    arch: Option<String>,
    suite: Option<String>,
    dir: Option<String>,
    labels: BTreeMap<String, String>,
    command: Option<String>,
    command_key: Option<String>,
    branch: Option<String>,
    in_ci: bool,
    job: Option<JobLine>,
    subset: bool,
    alone: bool,
    trusted_alone: Vec<TestId>,
    condition: Option<String>,
    crash: Option<String>,
    counts: Vec<CountsLine>,
    overlapped: bool,
    output: Option<String>,
    ci: Option<CiLine>,
    roster: Option<String>,
    skipped: Option<String>,
    #[serde(borrow)]
    results: Vec<ResultLine<'a>>,
});

sparse!(ResultLine<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow)]
    harness: Cow<'a, str>,
    file: Option<String>,
    attempts: Vec<Attempt>,
});

sparse!(CountsLine { harness: String, finished: bool, totals: Option<[u64; 3]>, named: [u64; 2] });

sparse!(JobLine { service: String, name: Option<String>, url: Option<String>, pull_request: Option<u64> });

sparse!(CiLine {
    repository: String,
    workflow: String,
    job: String,
    run_id: u64,
    attempt: u32,
    branch: Option<String>,
    cause: Option<String>,
    recovers: Option<String>,
    red_seconds: Option<u64>,
});

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KindWord {
    #[default]
    Plain,
    Retry,
    Ci,
    /// A kind from a later version is read as this one, which counts toward nothing.
    #[serde(other)]
    Experiment,
}

#[derive(Serialize, Deserialize)]
pub struct DiagnosisLine {
    test: TestId,
    at: Timestamp,
    factor: String,
    category: String,
    finding: String,
    hint: String,
    culprits: Vec<TestId>,
    repro: String,
    trigger: BTreeMap<String, String>,
    signature: Option<String>,
    failures: u32,
    runs: u32,
}

#[derive(Serialize, Deserialize)]
pub struct VerificationLine {
    test: TestId,
    at: Timestamp,
    clean_runs: u32,
    confidence: f64,
}

#[derive(Serialize, Deserialize)]
pub struct BisectionLine {
    test: TestId,
    at: Timestamp,
    good: String,
    bad: String,
    culprit: Option<CommitLine>,
    probability: f64,
    runs: u32,
}

#[derive(Serialize, Deserialize)]
struct CommitLine {
    hash: String,
    author: String,
    subject: String,
}

#[derive(Serialize, Deserialize)]
pub struct RenameLine {
    old: TestId,
    new: TestId,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    file: bool,
}

impl RunLine<'_> {
    /// A line for the run, with no tests yet.
    pub fn of(run: Run) -> Self {
        let counts = run.counts.into_iter().map(|counts| CountsLine {
            totals: counts.totals.map(|totals| [totals.passed, totals.failed, totals.skipped]),
            named: [counts.named_passes, counts.named_failures],
            finished: counts.finished,
            harness: counts.harness,
        });
        let ci = run.ci.map(|job| {
            let CiJob { repository, workflow, job, run_id, attempt, branch, cause, recovers, red_seconds, .. } = job;
            CiLine { repository, workflow, job, run_id, attempt, branch, cause, recovers, red_seconds }
        });
        let (commit, edits) = run.revision.map(|revision| (revision.commit, revision.edits)).unzip();
        Self {
            id: run.id,
            kind: match run.kind {
                Kind::Plain => KindWord::Plain,
                Kind::Retry => KindWord::Retry,
                Kind::Ci => KindWord::Ci,
                _ => KindWord::Experiment,
            },
            at: run.started,
            seq: run.sequence,
            ms: run.duration_ms,
            commit,
            edits: edits.flatten(),
            os: run.environment.os,
            arch: run.environment.arch,
            suite: run.environment.suite,
            dir: run.environment.dir,
            labels: run.environment.labels,
            command: run.command,
            command_key: run.command_key,
            branch: run.branch,
            in_ci: run.in_ci,
            job: run.provenance.map(|from| JobLine {
                service: from.service,
                name: from.job,
                url: from.url,
                pull_request: from.pull_request,
            }),
            subset: run.subset,
            alone: run.alone,
            trusted_alone: run.trusted_alone,
            condition: run.condition,
            crash: run.crash,
            counts: counts.collect(),
            overlapped: run.overlapped,
            output: run.output,
            ci,
            ..Self::default()
        }
    }

    /// The run, without its tests.
    pub fn into_run(self) -> Run {
        let kind = match self.kind {
            KindWord::Plain => Kind::Plain,
            KindWord::Retry => Kind::Retry,
            KindWord::Ci => Kind::Ci,
            KindWord::Experiment => Kind::Experiment,
        };
        let mut run = Run::new(self.id, kind);
        (run.started, run.sequence, run.duration_ms) = (self.at, self.seq, self.ms);
        run.revision = self.commit.map(|commit| Revision { commit, edits: self.edits });
        let place = &mut run.environment;
        (place.os, place.arch, place.suite, place.dir, place.labels) =
            (self.os, self.arch, self.suite, self.dir, self.labels);
        place.labels.iter_mut().for_each(|(key, value)| *value = redact::label(key, value));
        (run.command, run.subset, run.condition, run.crash) = (self.command, self.subset, self.condition, self.crash);
        (run.command_key, run.branch, run.in_ci) = (self.command_key, self.branch, self.in_ci);
        run.provenance = self.job.map(|JobLine { service, name, url, pull_request }| {
            let mut from = Box::<Provenance>::default();
            (from.service, from.job, from.url, from.pull_request) = (service, name, url, pull_request);
            from
        });
        (run.alone, run.trusted_alone) = (self.alone, self.trusted_alone);
        (run.overlapped, run.output) = (self.overlapped, self.output);
        let counts = self.counts.into_iter().map(|CountsLine { harness, finished, totals, named }| Counts {
            harness,
            finished,
            totals: totals.map(|[passed, failed, skipped]| Totals::new(passed, failed, skipped)),
            named_passes: named[0],
            named_failures: named[1],
        });
        run.counts = counts.collect();
        run.ci = self.ci.map(|line| {
            let mut job = CiJob::default();
            (job.repository, job.workflow, job.job, job.branch) =
                (line.repository, line.workflow, line.job, line.branch);
            (job.run_id, job.attempt) = (line.run_id, line.attempt);
            (job.cause, job.recovers, job.red_seconds) = (line.cause, line.recovers, line.red_seconds);
            job
        });
        run
    }
}

impl Line<'_> {
    pub fn new() -> Self {
        Self { v: VERSION, ..Self::default() }
    }

    pub fn of_note(note: Note) -> Self {
        match note {
            Note::Diagnosis(found) => {
                let Diagnosis {
                    test,
                    at,
                    factor,
                    category,
                    finding,
                    hint,
                    culprits,
                    repro,
                    trigger,
                    failures,
                    runs,
                    ..
                } = found;
                let signature = found.signature.map(|signature| signature.to_string());
                let line = DiagnosisLine {
                    test,
                    at,
                    factor,
                    category,
                    finding,
                    hint,
                    culprits,
                    repro,
                    trigger,
                    signature,
                    failures,
                    runs,
                };
                Self { diagnosis: Some(line.into()), ..Self::new() }
            }
            Note::Verification(Verification { test, at, clean_runs, confidence }) => {
                Self { verification: Some(VerificationLine { test, at, clean_runs, confidence }), ..Self::new() }
            }
            Note::Bisection(Bisection { test, at, good, bad, culprit, probability, runs }) => {
                let culprit = culprit.map(|Commit { hash, author, subject }| CommitLine { hash, author, subject });
                let line = BisectionLine { test, at, good, bad, culprit, probability, runs };
                Self { bisection: Some(line.into()), ..Self::new() }
            }
            Note::PulledDiagnosis(found) => Self { pulled: true, ..Self::of_note(Note::Diagnosis(found)) },
            Note::Rename(Rename { old, new, at, is_file, pulled }) => {
                Self { rename: Some(RenameLine { old, new, at, file: is_file }), pulled, ..Self::new() }
            }
            _ => Self::new(),
        }
    }

    pub fn take_note(&mut self) -> Option<Note> {
        let diagnosis = self.diagnosis.take().map(|line| {
            let DiagnosisLine {
                test,
                at,
                factor,
                category,
                finding,
                hint,
                culprits,
                repro,
                trigger,
                signature,
                failures,
                runs,
            } = *line;
            let signature = signature.as_deref().map(Signature::stored);
            let found = Diagnosis {
                test,
                at,
                factor,
                category,
                finding,
                hint,
                culprits,
                repro,
                trigger,
                signature,
                failures,
                runs,
            };
            match self.pulled {
                true => Note::PulledDiagnosis(Diagnosis { trigger: BTreeMap::new(), ..found }),
                false => Note::Diagnosis(found),
            }
        });
        let verification = self.verification.take().map(|VerificationLine { test, at, clean_runs, confidence }| {
            Note::Verification(Verification { test, at, clean_runs, confidence })
        });
        let bisection = self.bisection.take().map(|line| {
            let BisectionLine { test, at, good, bad, culprit, probability, runs } = *line;
            let culprit = culprit.map(|CommitLine { hash, author, subject }| Commit { hash, author, subject });
            Note::Bisection(Bisection { test, at, good, bad, culprit, probability, runs })
        });
        let rename = self.rename.take().map(|RenameLine { old, new, at, file }| {
            Note::Rename(Rename { old, new, at, is_file: file, pulled: self.pulled })
        });
        diagnosis.or(verification).or(bisection).or(rename)
    }

    /// Appends the line, with its line end. This is the only way to spell a line, so none holds a secret.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        let line = serde_json::to_string(self).expect("lines have only string keys");
        out.extend_from_slice(Redacted::json(&line).as_bytes());
        out.push(b'\n');
    }
}
