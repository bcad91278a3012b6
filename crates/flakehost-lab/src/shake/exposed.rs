//! What the shaken runs of a batch showed, kept apart from each test's natural rate.

use flakehost_core::{Analysis, Bits, Entry, History, Kind, Policy, Score, Verdict, analyze, stats};
use flakehost_plugin::TestId;
use flakehost_report::analysis::{Shaken, ShakenRun, ShakenTest, Under};

/// The history as if every run had been plain.
fn pooled(history: &History) -> History {
    let mut pooled = history.clone();
    pooled.retain(|run| {
        run.kind = Kind::Plain;
        true
    });
    pooled
}

/// Appends the tests that failed only when shaken. Their runs and rates are those of the plain runs alone.
pub fn add_exposed(analysis: &mut Analysis, history: &History) {
    let pooled = pooled(history);
    let all = analyze(&pooled, &Policy::default());
    for score in all.tests.iter().filter(|score| analysis.score(score.id.as_str()).is_none()).collect::<Vec<_>>() {
        let is_plain_pass = |&at: &usize| all.runs[at].run.condition.is_none() && all.passed_in(score, at);
        let runs = (0..all.runs.len()).filter(is_plain_pass).count();
        let mut score = score.clone();
        (score.runs, score.failures, score.flips, score.impact) = (runs as u64, 0, 0, 0);
        (score.rate, score.rate_interval) = (runs > 0).then(|| (0.0, stats::interval(0, score.runs))).unzip();
        (score.strip, score.failed_runs, score.inferred_passes) = (vec![false; runs], Vec::new(), Bits::default());
        (score.environments, score.group) = (Vec::new(), None);
        analysis.summary.flaky += u64::from(score.verdict == Verdict::Flaky);
        analysis.summary.broken += u64::from(score.verdict == Verdict::Broken);
        analysis.tests.push(score);
    }
}

/// `doubles` are the conditions whose one run starts the command twice.
pub fn describe(
    seed: u32,
    doubles: &[String],
    analysis: &Analysis,
    history: &History,
    diagnose: &dyn Fn(&TestId) -> String,
) -> Shaken {
    let pooled = pooled(history);
    let all = analyze(&pooled, &Policy::default());
    let shaken =
        || all.runs.iter().enumerate().filter_map(|(at, entry)| Some((at, *entry, entry.run.condition.as_ref()?)));
    let failed = |entry: &Entry| entry.results.iter().filter(|result| result.failures().next().is_some()).count();
    let (mut runs, mut first_copy) = (Vec::<ShakenRun>::new(), None::<usize>);
    for (_, entry, condition) in shaken() {
        let run = ShakenRun {
            condition: condition.clone(),
            failed_tests: failed(entry) as u64,
            crash: entry.run.crash.clone(),
        };
        let is_double = doubles.contains(condition);
        if let Some(first) = first_copy.take_if(|_| is_double).map(|at| &mut runs[at]) {
            (first.failed_tests, first.crash) =
                (first.failed_tests.max(run.failed_tests), first.crash.take().or(run.crash));
            continue;
        }
        first_copy = first_copy.or(is_double.then_some(runs.len()));
        runs.push(run);
    }
    let test = |natural: &Score| {
        let score = all.score(natural.id.as_str())?;
        let mut conditions: Vec<Under> = Vec::new();
        for (at, _, condition) in shaken() {
            let failed = score.failed_runs.contains(&at);
            if failed || all.passed_in(score, at) {
                let known = conditions.iter().position(|under| under.condition == *condition).unwrap_or_else(|| {
                    conditions.push(Under { condition: condition.clone(), runs: 0, failures: 0 });
                    conditions.len() - 1
                });
                conditions[known].runs += 1;
                conditions[known].failures += u64::from(failed);
            }
        }
        let differs_from_plain = |under: &Under| {
            if natural.verdict == Verdict::Broken { under.failures < under.runs } else { under.failures > 0 }
        };
        conditions.retain(differs_from_plain);
        (!conditions.is_empty()).then(|| ShakenTest {
            id: natural.id.to_string(),
            plain_runs: natural.runs,
            plain_failures: natural.failures,
            conditions,
            diagnose: diagnose(&natural.id),
        })
    };
    Shaken { seed, runs, tests: analysis.tests.iter().filter_map(test).collect() }
}
