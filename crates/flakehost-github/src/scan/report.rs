//! The result of a scan, summed up from the ledger's runs so that it can reach back past what GitHub still has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use flakehost_core::known::Flake;
use flakehost_core::rules::Rules;
use flakehost_core::{Analysis, CiJob, Entry, History, Kind, Policy, Run, Score, analyze, stats};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

const EXAMPLES: usize = 3;

/// The `scan` document.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub repository: String,
    /// The period whose runs were listed.
    pub days: u32,
    pub summary: Summary,
    /// Most failures first.
    pub tests: Vec<FlakyTest>,
    /// Jobs that failed with no test to blame and then passed, most failures first.
    pub jobs: Vec<FlakyJob>,
    pub cost: Cost,
}

flakehost_report::json_document!(Report, "scan");

/// Counts of the workflow runs that were listed.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Summary {
    pub runs: u64,
    /// Runs in which a job that counts failed, in any attempt.
    pub red_runs: u64,
    /// Red runs that passed on re-run.
    pub fixed_by_rerun: u64,
    /// Failed jobs that recovered, and whose logs GitHub did not have.
    pub missing_logs: u64,
    /// Runs that were left out because of an error.
    pub unread_runs: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlakyTest {
    pub id: String,
    /// Failed attempts after which the same run passed it.
    pub failures: u64,
    pub commits: u64,
    pub os: Vec<String>,
    #[schemars(with = "Option<String>")]
    pub last_seen: Option<Timestamp>,
    /// The addresses of the latest failed jobs.
    pub examples: Vec<String>,
    /// The first line of the latest failure's message.
    pub message: Option<String>,
    /// Attempts at the test in the artifacts that were read. Logs alone give no denominator.
    pub runs: Option<u64>,
    /// The share of those attempts that flaked.
    pub rate: Option<f64>,
    pub rate_interval: Option<[f64; 2]>,
    pub quarantined: bool,
    pub never_flaky: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlakyJob {
    pub workflow: String,
    pub job: String,
    /// A job cause.
    pub cause: String,
    pub failures: u64,
    #[schemars(with = "Option<String>")]
    pub last_seen: Option<Timestamp>,
    pub examples: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Cost {
    /// The running time of the failed jobs that a re-run fixed.
    pub runner_seconds: u64,
    /// For each run, the time from the end of the first such job to the end of the last re-run that fixed one.
    pub red_seconds: u64,
    /// `fixed_by_rerun` as a share of `red_runs`, when there are any.
    pub share_fixed_by_rerun: Option<f64>,
}

/// Sums up every CI run of a history.
pub fn report(history: &History, rules: &Rules, repository: &str, days: u32, summary: Summary) -> Report {
    let analysis = analyze(history, &Policy::default());
    let mut tests: Vec<_> = analysis.tests.iter().filter_map(|score| flaky_test(&analysis, score, rules)).collect();
    tests.sort_by_key(|test| Reverse((test.failures, test.last_seen)));
    let recovered = analysis.runs.iter().filter_map(|entry| Some((&entry.run, entry.run.ci.as_ref()?)));
    let recovered: Vec<_> = recovered.filter(|(_, job)| job.red_seconds.is_some()).collect();
    let share_fixed_by_rerun = (summary.red_runs > 0).then(|| summary.fixed_by_rerun as f64 / summary.red_runs as f64);
    let (jobs, cost) = (flaky_jobs(&recovered), Cost { share_fixed_by_rerun, ..cost(&recovered) });
    Report { repository: repository.into(), days, summary, tests, jobs, cost }
}

fn flaky_test(analysis: &Analysis, score: &Score, rules: &Rules) -> Option<FlakyTest> {
    let flakes = analysis.flakes(score);
    let latest = flakes.last()?;
    let from_artifact = |entry: &Entry| entry.run.kind != Kind::Ci;
    // A job's log and its artifact tell of the same failures.
    let mut by_attempt = BTreeMap::<_, (u64, u64)>::new();
    for Flake { entry, result, .. } in &flakes {
        let (logged, reported) = by_attempt.entry(entry.run.ci.as_ref().map(|ci| (ci.run_id, ci.attempt))).or_default();
        *(if from_artifact(entry) { reported } else { logged }) += result.failures().count() as u64;
    }
    let reported: u64 = by_attempt.values().map(|&(_, reported)| reported).sum();
    let reports = analysis.runs.iter().filter(|entry| from_artifact(entry) && entry.roster.contains(score.key));
    let attempts =
        |entry: &&Entry| entry.results.iter().find(|r| r.test == score.key).map_or(1, |r| r.attempts.len() as u64);
    let runs = (reported > 0).then(|| reports.map(attempts).sum::<u64>());
    let failed: Vec<&Run> = flakes.iter().map(|flake| &flake.entry.run).collect();
    let commits: BTreeSet<_> = failed.iter().filter_map(|run| Some(&run.revision.as_ref()?.commit)).collect();
    let os: BTreeSet<_> = failed.iter().filter_map(|run| run.environment.os.clone()).collect();

    Some(FlakyTest {
        id: score.id.to_string(),
        failures: by_attempt.values().map(|&(logged, reported)| logged.max(reported)).sum(),
        commits: commits.len() as u64,
        os: os.into_iter().collect(),
        last_seen: latest.entry.run.started,
        examples: examples(&failed),
        message: latest.result.failures().find_map(|failure| Some(failure.message.as_ref()?.lines().next()?.into())),
        runs,
        rate: runs.map(|runs| reported as f64 / runs as f64),
        rate_interval: runs.map(|runs| stats::interval(reported, runs)),
        quarantined: rules.entries_for(score.id.as_str()).any(|entry| !entry.is_expired(crate::today())),
        never_flaky: rules.is_never_flaky(score.id.as_str()),
    })
}

fn examples(oldest_first: &[&Run]) -> Vec<String> {
    oldest_first.iter().rev().filter_map(|run| run.output.clone()).take(EXAMPLES).collect()
}

fn flaky_jobs(recovered: &[(&Run, &CiJob)]) -> Vec<FlakyJob> {
    let mut groups = BTreeMap::<_, Vec<&Run>>::new();
    for &(run, job) in recovered {
        if let Some(cause) = &job.cause {
            // A stored run may have its own title for the workflow's name.
            let file = run.environment.labels.get("workflow").filter(|file| !file.is_empty());
            groups.entry((file.unwrap_or(&job.workflow), job.job.clone(), cause.clone())).or_default().push(run);
        }
    }
    let flaky_job = |((_, job, cause), runs): (_, Vec<&Run>)| {
        let workflow = runs.last().and_then(|run| run.ci.as_ref()).map(|job| job.workflow.clone()).unwrap_or_default();
        let last_seen = runs.last().and_then(|run| run.started);
        FlakyJob { workflow, job, cause, failures: runs.len() as u64, last_seen, examples: examples(&runs) }
    };
    let mut jobs: Vec<_> = groups.into_iter().map(flaky_job).collect();
    jobs.sort_by_key(|job| Reverse((job.failures, job.last_seen)));
    jobs
}

fn cost(recovered: &[(&Run, &CiJob)]) -> Cost {
    let (mut cost, mut red) = (Cost::default(), BTreeMap::<u64, (u64, u64)>::new());
    for (run, job) in recovered {
        let seconds = run.duration_ms.unwrap_or(0) / 1000;
        cost.runner_seconds = cost.runner_seconds.saturating_add(seconds);
        let from = run.started.map_or(0, |started| started.as_second().unsigned_abs()).saturating_add(seconds);
        let until = from.saturating_add(job.red_seconds.unwrap_or(0));
        let span = red.entry(job.run_id).or_insert((from, until));
        *span = (span.0.min(from), span.1.max(until));
    }
    Cost { red_seconds: red.values().fold(0, |sum: u64, (from, until)| sum.saturating_add(until - from)), ..cost }
}
