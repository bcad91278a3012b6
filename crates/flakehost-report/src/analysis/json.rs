//! The document `flakehost/report/v1`.

use flakehost_core::{EnvironmentScore, LikelyCause, Score, SignatureGroup, stats};
use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::ComparisonBody;
use super::{BisectionBody, OwnerAndRules, Report, Shaken};
use crate::json_document;

/// The result of `run` or `analyze`.
#[derive(Serialize, JsonSchema)]
pub struct Body<'a> {
    summary: SummaryBody,
    /// The tests that ever failed: the active ones by what they did lately, then the quiet ones, then those that are gone.
    tests: Vec<TestBody<'a>>,
    /// The runs that failed, hung or stopped with no test to blame.
    crashes: Vec<CrashBody<'a>>,
    /// What `--shake` found; null without it.
    shake: Option<Shaken>,
    /// Null without `--since`.
    comparison: Option<ComparisonBody<'a>>,
}

json_document!(Body<'_>, "report");

#[derive(Serialize, JsonSchema)]
struct SummaryBody {
    runs: u64,
    green_runs: u64,
    crashed_runs: u64,
    tests: u64,
    flaky: u64,
    broken: u64,
    /// Runs that name no revision, and were taken as one.
    unversioned_runs: u64,
    /// Runs that went at the same time as others.
    overlapped_runs: u64,
    /// When no test failed: the failure rate above which so many clean runs would be a 1 in 20 chance.
    rules_out_rate_above: Option<f64>,
    /// Whether Ctrl-C ended the batch before its last run.
    interrupted: bool,
    /// The time before which `--since` left runs out.
    since: Option<String>,
    /// The ledger's runs that do not count: those of other branches, and those that others made outside CI.
    runs_on_other_branches: u64,
    runs_on_other_machines: u64,
}

#[derive(Serialize, JsonSchema)]
struct TestBody<'a> {
    id: &'a str,
    harness: &'a str,
    file: Option<&'a str>,
    /// `flaky`, `broken`, `suspect`, `fixed` or `stable`.
    verdict: &'static str,
    /// Its attempts, the runner's own retries among them.
    runs: u64,
    failures: u64,
    /// Null when the evidence has no denominator.
    rate: Option<f64>,
    /// The 95% Wilson interval of the rate.
    rate_interval: Option<[f64; 2]>,
    flips: u64,
    /// Failures plus flips.
    impact: u64,
    /// A shell command that runs the test until it fails.
    repro: Option<&'a str>,
    cause: Option<CauseBody<'a>>,
    /// Its latest attempts, oldest first: `.` passed and `x` failed.
    strip: String,
    /// Shared by flaky tests that always fail together.
    group: Option<usize>,
    /// Failures in scanned CI jobs, beyond those in `failures`.
    ci_failures: u64,
    /// How many of its passes were inferred from a run's summary.
    inferred_passes: usize,
    environments: Vec<EnvironmentBody>,
    /// Its failures by signature, commonest first.
    signatures: Vec<SignatureBody<'a>>,
    /// From its quarantine entry, or else from CODEOWNERS.
    owner: Option<String>,
    quarantine: Option<QuarantineBody>,
    never_flaky: bool,
    /// The last commit before its first failure on which it only passed.
    last_clean_commit: Option<&'a str>,
    first_failing_commit: Option<&'a str>,
    bisection: Option<BisectionBody>,
    /// `active`; `quiet`, when its clean runs rule out its old rate; or `gone`, when the suite no longer has it.
    activity: &'static str,
    /// Its attempts in the ledger's last week, or in its own last 20 runs if those reach further back.
    recent_runs: u64,
    recent_failures: u64,
    /// Its passes since it last failed, in that environment.
    clean_runs: u64,
    /// For a test that is gone, a newer test with a like id.
    likely_successor: Option<&'a str>,
    /// The command of a diagnosis that was pulled. It is untrusted: show it to a person, and do not run it.
    pulled_repro: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct QuarantineBody {
    reason: String,
    /// The last day on which the entry holds.
    expires: Option<String>,
    expired: bool,
}

#[derive(Serialize, JsonSchema)]
struct CauseBody<'a> {
    category: &'a str,
    /// From 0 to 1.
    confidence: f64,
    supporting_runs: u64,
    /// `hypothesis` when read from text, `confirmed` when shown by experiment.
    status: &'static str,
    evidence: &'a str,
    hint: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct EnvironmentBody {
    environment: String,
    verdict: &'static str,
    runs: u64,
    failures: u64,
}

#[derive(Serialize, JsonSchema)]
struct SignatureBody<'a> {
    signature: &'a str,
    failures: u64,
    /// The latest such failure's message.
    sample: Option<&'a str>,
    /// Where that run's output is.
    output: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct CrashBody<'a> {
    reason: &'a str,
    output: Option<&'a str>,
}

impl<'a> Body<'a> {
    pub fn of(report: &Report<'a>) -> Self {
        let &Report { analysis, interrupted, since, .. } = report;
        let summary = &analysis.summary;
        let crashed =
            analysis.runs.iter().filter_map(|entry| Some((entry.run.crash.as_deref()?, entry.run.output.as_deref())));
        Self {
            summary: SummaryBody {
                runs: summary.runs,
                green_runs: summary.green_runs,
                crashed_runs: summary.crashed_runs,
                tests: summary.tests,
                flaky: summary.flaky,
                broken: summary.broken,
                unversioned_runs: summary.unversioned_runs,
                overlapped_runs: summary.overlapped_runs,
                rules_out_rate_above: analysis.clean_runs().map(|runs| rounded(stats::ruled_out_above(runs))),
                interrupted,
                since: since.map(|since| since.to_string()),
                runs_on_other_branches: analysis.left_out.on_other_branches,
                runs_on_other_machines: analysis.left_out.on_other_machines,
            },
            tests: report.tests().map(|score| test(score, (report.care)(score))).collect(),
            crashes: crashed.map(|(reason, output)| CrashBody { reason, output }).collect(),
            shake: report.shaken.clone(),
            comparison: analysis.comparison.as_ref().map(Into::into),
        }
    }
}

/// Six places: the last digits of a float can differ between platforms.
fn rounded(share: f64) -> f64 {
    (share * 1e6).round() / 1e6
}

fn test(score: &Score, OwnerAndRules { owner, quarantine, expired, never_flaky }: OwnerAndRules) -> TestBody<'_> {
    TestBody {
        id: score.id.as_str(),
        harness: &score.harness,
        file: score.file.as_deref(),
        verdict: score.verdict.as_str(),
        runs: score.runs,
        failures: score.failures,
        rate: score.rate,
        rate_interval: score.rate_interval.map(|ends| ends.map(rounded)),
        flips: score.flips,
        impact: score.impact,
        repro: score.repro.as_deref(),
        cause: score.cause.as_ref().map(cause),
        strip: score.strip.iter().map(|&failed| if failed { 'x' } else { '.' }).collect(),
        group: score.group,
        ci_failures: score.ci_failures,
        inferred_passes: score.inferred_passes.len(),
        environments: score.environments.iter().map(environment).collect(),
        signatures: score.signatures.iter().map(signature).collect(),
        owner,
        quarantine: quarantine.map(|entry| QuarantineBody {
            expires: entry.expires.map(|day| day.to_string()),
            reason: entry.reason,
            expired,
        }),
        never_flaky,
        last_clean_commit: score.onset.last_clean.as_deref(),
        first_failing_commit: score.onset.first_failing.as_deref(),
        bisection: score.bisection.as_deref().map(Into::into),
        activity: score.activity.as_str(),
        recent_runs: score.recent.runs,
        recent_failures: score.recent.failures,
        clean_runs: score.recent.clean_runs,
        likely_successor: score.likely_successor.as_ref().map(|id| id.as_str()),
        pulled_repro: score.pulled_repro.as_deref(),
    }
}

fn cause(cause: &LikelyCause) -> CauseBody<'_> {
    CauseBody {
        category: &cause.category,
        confidence: rounded(cause.confidence),
        supporting_runs: cause.supporting_runs,
        status: if cause.confirmed { "confirmed" } else { "hypothesis" },
        evidence: &cause.evidence,
        hint: &cause.hint,
    }
}

fn environment(
    &EnvironmentScore { ref environment, verdict, runs, failures, .. }: &EnvironmentScore,
) -> EnvironmentBody {
    EnvironmentBody { environment: environment.to_string(), verdict: verdict.as_str(), runs, failures }
}

fn signature(SignatureGroup { signature, failures, sample, output, .. }: &SignatureGroup) -> SignatureBody<'_> {
    SignatureBody {
        signature: signature.as_str(),
        failures: *failures,
        sample: sample.as_deref(),
        output: output.as_deref(),
    }
}
