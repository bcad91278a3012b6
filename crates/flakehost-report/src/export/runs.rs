//! The tables of runs and of failures.

use std::collections::HashMap;
use std::io;

use flakehost_core::{Entry, Kind, Run, Score, Signature, TestKey};

use super::{Export, Rows};

pub const RUNS: [&str; 26] = [
    "repository",
    "run_id",
    "started",
    "kind",
    "commit",
    "edits",
    "os",
    "arch",
    "suite",
    "labels",
    "duration_ms",
    "green",
    "crash",
    "tests",
    "failed",
    "skipped",
    "command",
    "workflow",
    "job",
    "ci_run_id",
    "branch",
    "job_cause",
    "red_seconds",
    "in_ci",
    "pull_request",
    "job_url",
];

pub fn runs(export: &Export, mut rows: Rows<{ RUNS.len() }>) -> io::Result<u64> {
    for (_, entry @ Entry { run, roster, skipped, results }) in export.runs() {
        let (revision, place, job) = (run.revision.as_ref(), &run.environment, run.ci.as_ref());
        let from = run.provenance.as_deref();
        let labels = (!place.labels.is_empty()).then(|| serde_json::to_string(&place.labels)).transpose()?;
        // Many logs count more tests than they name.
        let totals = run.counts.iter().filter_map(|counts| counts.totals);
        let [passed, failed, left_out] = totals.fold([0u64; 3], |[passed, failed, skipped], more| {
            [
                passed.saturating_add(more.passed),
                failed.saturating_add(more.failed),
                skipped.saturating_add(more.skipped),
            ]
        });
        let named_failed = results.iter().filter(|result| result.ended_failed()).count();
        rows.row([
            export.repository.into(),
            run.id.as_str().into(),
            started(run).as_deref().into(),
            kind(run).into(),
            commit(run).into(),
            revision.and_then(|revision| revision.edits.as_deref()).into(),
            place.os.as_deref().into(),
            place.arch.as_deref().into(),
            place.suite.as_deref().into(),
            labels.as_deref().into(),
            run.duration_ms.into(),
            entry.is_green().into(),
            run.crash.as_deref().into(),
            passed.saturating_add(failed).max(roster.len() as u64).into(),
            failed.max(named_failed as u64).into(),
            left_out.max(skipped.len() as u64).into(),
            run.command.as_deref().into(),
            job.map(|job| job.workflow.as_str()).into(),
            job.map(|job| job.job.as_str()).or(from.and_then(|from| from.job.as_deref())).into(),
            job.map(|job| job.run_id).into(),
            job.and_then(|job| job.branch.as_deref()).or(run.branch.as_deref()).into(),
            job.and_then(|job| job.cause.as_deref()).into(),
            job.and_then(|job| job.red_seconds).into(),
            (run.in_ci || job.is_some()).into(),
            from.and_then(|from| from.pull_request).into(),
            from.and_then(|from| from.url.as_deref()).or(job.and(run.output.as_deref())).into(),
        ])?;
    }
    rows.finish()
}

pub const FAILURES: [&str; 19] = [
    "repository",
    "run_id",
    "started",
    "kind",
    "commit",
    "os",
    "suite",
    "test",
    "harness",
    "file",
    "attempt",
    "outcome",
    "passed_later",
    "verdict",
    "cause",
    "cause_status",
    "signature",
    "message",
    "duration_ms",
];

pub fn failures(export: &Export, mut rows: Rows<{ FAILURES.len() }>) -> io::Result<u64> {
    let scores: HashMap<TestKey, &Score> = export.analysis.tests.iter().map(|score| (score.key, score)).collect();
    for (_, Entry { run, results, .. }) in export.runs() {
        let started = started(run);
        for (result, score) in results.iter().filter_map(|result| Some((result, scores.get(&result.test)?))) {
            let here = score.environments.binary_search_by(|known| (*known.environment).cmp(&run.environment));
            let cause = score.cause.as_ref();
            for (attempt, number) in result.attempts.iter().zip(1u64..).filter(|(tried, _)| tried.outcome.is_failure())
            {
                rows.row([
                    export.repository.into(),
                    run.id.as_str().into(),
                    started.as_deref().into(),
                    kind(run).into(),
                    commit(run).into(),
                    run.environment.os.as_deref().into(),
                    run.environment.suite.as_deref().into(),
                    score.id.as_str().into(),
                    (*score.harness).into(),
                    score.file.as_deref().into(),
                    number.into(),
                    attempt.outcome.as_str().into(),
                    (!result.ended_failed()).into(),
                    here.map_or(score.verdict, |at| score.environments[at].verdict).as_str().into(),
                    cause.map(|cause| cause.category.as_str()).into(),
                    cause.map(|cause| if cause.confirmed { "confirmed" } else { "hypothesis" }).into(),
                    Signature::of(attempt).as_str().into(),
                    attempt.message.as_deref().into(),
                    attempt.duration_ms.into(),
                ])?;
            }
        }
    }
    rows.finish()
}

/// To the millisecond: not every database takes finer times.
fn started(run: &Run) -> Option<String> {
    run.started.map(|at| format!("{at:.3}"))
}

fn commit(run: &Run) -> Option<&str> {
    run.revision.as_ref().map(|revision| revision.commit.as_str()).filter(|commit| !commit.is_empty())
}

fn kind(run: &Run) -> &'static str {
    match run.kind {
        Kind::Retry => "retry",
        Kind::Ci => "ci",
        _ => "plain",
    }
}
