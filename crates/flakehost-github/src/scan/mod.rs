//! Finds the flakes in a repository's Actions history: what failed and then passed within one run's attempts.

mod artifacts;
mod evidence;
mod page;
mod report;
mod store;

use std::collections::HashMap;

use anyhow::Result;
use flakehost_core::{Entry, History, Run, Section, Signature};
use globset::GlobMatcher;
use jiff::{SignedDuration, Timestamp};

pub use report::{Cost, FlakyJob, FlakyTest, Report, Summary, report};

use crate::Inspector;
use crate::api::{RunFilter, WorkflowRun};

/// How long after its creation GitHub lets a run be re-run.
const RERUN_TIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Which runs to read.
#[derive(Debug, Clone)]
pub struct Scope {
    pub since: Timestamp,
    pub filter: RunFilter,
    pub depth: Depth,
    /// Artifacts whose names match are read as reports.
    pub artifacts: Option<GlobMatcher>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only runs that were re-run: the cheapest way to learn what flakes.
    Reruns,
    /// Also the failed jobs of other runs, whose logs may hold a runner's own retries.
    Failures,
    /// Also older runs that were re-run in the period, which an earlier scan saw too soon.
    Incremental,
}

/// One run for the ledger.
#[derive(Debug, Clone)]
pub struct Record {
    pub run: Run,
    pub sections: Vec<Section>,
    /// Whether the job's log could not be had, so that an earlier record of it is better.
    pub lacks_log: bool,
}

/// What a scan found.
#[derive(Debug, Default)]
pub struct Evidence {
    pub records: Vec<Record>,
    pub summary: Summary,
}

/// What adding evidence did to a history.
#[derive(Debug, Default)]
pub struct Merged<'a> {
    pub added: Vec<&'a Record>,
    /// Whether a run that was there is now read differently, as by a better parser.
    pub revised: bool,
}

impl Evidence {
    /// Adds the records to a history. Adding them twice changes nothing.
    pub fn merge_into(&self, history: &mut History) -> Merged<'_> {
        let (mut merged, mut revisions) = (Merged::default(), HashMap::new());
        for record in &self.records {
            let entry = history.entry(record.run.clone(), &record.sections);
            match history.get(&record.run.id) {
                None => merged.added.extend(history.insert(entry).then_some(record)),
                Some(known) if record.lacks_log || tell_the_same(known, &entry) => {}
                Some(_) => _ = revisions.insert(record.run.id.as_str(), entry),
            }
        }
        merged.revised = !revisions.is_empty();
        history.retain(|run| !revisions.contains_key(run.id.as_str()));
        revisions.into_values().for_each(|entry| _ = history.insert(entry));
        merged
    }
}

/// The ledger shortens long messages, so they are compared by their signatures.
fn tell_the_same(a: &Entry, b: &Entry) -> bool {
    let failures = |entry: &Entry| -> Vec<_> {
        entry
            .results
            .iter()
            .map(|result| (result.test, result.failures().map(Signature::of).collect::<Vec<_>>()))
            .collect()
    };
    a.run.ci == b.run.ci && a.roster.len() == b.roster.len() && failures(a) == failures(b)
}

/// Reads the runs in scope. `progress` is told how many are done, and of how many.
pub fn collect(inspector: &Inspector, scope: &Scope, progress: impl Fn(usize, usize)) -> Result<Evidence> {
    let listed_since =
        if scope.depth == Depth::Incremental { scope.since.saturating_sub(RERUN_TIME)? } else { scope.since };
    let mut runs = inspector.repo.runs(&scope.filter, listed_since)?;
    runs.retain(|run| run.started().max(run.created_at) >= scope.since);
    let mut evidence = Evidence::default();
    for (done, run) in runs.iter().enumerate() {
        progress(done, runs.len());
        evidence.summary.runs += 1;
        let read = inspector.or_warn(&format!("run {}", run.id), read_run(inspector, scope, run, &mut evidence))?;
        evidence.summary.unread_runs += u64::from(read.is_none());
    }
    Ok(evidence)
}

fn read_run(inspector: &Inspector, scope: &Scope, run: &WorkflowRun, evidence: &mut Evidence) -> Result<()> {
    let mut jobs = Vec::new();
    // A run that was cancelled can hold a job that failed first, or one that timed out.
    let may_be_red = run.failed() || (run.is_inconclusive() && !run.awaits_approval());
    if run.attempt() > 1 || (may_be_red && scope.depth != Depth::Reruns) {
        jobs = inspector.repo.jobs(run)?;
        let found = evidence::of_run(inspector, run, &jobs, scope.depth)?;
        evidence.summary.red_runs += u64::from(found.was_red);
        evidence.summary.fixed_by_rerun += u64::from(found.was_red && found.recovered && run.succeeded());
        evidence.summary.missing_logs += found.missing_logs;
        evidence.records.extend(found.records);
    }
    if let Some(glob) = scope.artifacts.as_ref().filter(|_| run.is_completed()) {
        evidence.records.extend(artifacts::of_run(inspector, run, &jobs, glob)?);
    }
    Ok(())
}
