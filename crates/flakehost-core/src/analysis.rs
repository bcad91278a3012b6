//! Scores every test of a history.

use std::cmp::Reverse;
use std::sync::Arc;

use flakehost_plugin::TestId;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::bits::Matrix;
use crate::comparison::Comparison;
use crate::explain::Explainer;
use crate::inference::Inference;
use crate::recency::Present;
use crate::stats;
use crate::timeline::{Runs, Timeline};
use crate::verdict::Record;
use crate::{
    Activity, Bisection, Bits, Classifier, Entry, Environment, History, Kind, LeftOut, LikelyCause, Listing, Note,
    Onset, Recent, SignatureGroup, TestKey, TestResult, Verdict,
};

/// How many of a test's latest attempts are kept for display.
const STRIP: usize = 40;
/// How many environments in which a test only passed are listed. A label that differs in each run would otherwise give
/// every test an entry for every run.
const PASSING_ENVIRONMENTS: usize = 100;

/// What scoring needs from outside.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Policy<'a> {
    pub classify: &'a Classifier<'a>,
}

impl<'a> Policy<'a> {
    pub fn new(classify: &'a Classifier<'a>) -> Self {
        Self { classify }
    }
}

impl Default for Policy<'_> {
    /// Names no causes.
    fn default() -> Self {
        Self::new(&|_| None)
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Analysis<'a> {
    pub summary: Summary,
    /// The tests that ever failed: the active ones by their recent impact, then the quiet ones, then those that are gone.
    pub tests: Vec<Score>,
    /// The runs that were scored, oldest first: all but experiments. Scores refer to them by position.
    pub runs: Vec<&'a Entry>,
    /// The ledger's other runs. Whoever chose the runs fills this in.
    pub left_out: LeftOut,
    /// With the period before. Whoever chose the period fills this in.
    pub comparison: Option<Comparison>,
}

impl Analysis<'_> {
    pub fn score(&self, test: &str) -> Option<&Score> {
        self.tests.iter().find(|score| score.id.as_str() == test)
    }

    /// Whether a test's last attempt in a run passed, by the run's own word or by inference from its summary.
    pub fn passed_in(&self, score: &Score, position: usize) -> bool {
        let entry = self.runs[position];
        let failed = entry.result(score.key).is_some_and(|result| result.ended_failed());
        score.inferred_passes.contains(position) || (entry.roster.contains(score.key) && !failed)
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Score> {
        self.tests.iter().filter(move |score| score.verdict == verdict)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Runs of a suite; a retry of its failures is not another.
    pub runs: u64,
    pub green_runs: u64,
    pub crashed_runs: u64,
    /// Tests that ran: those named, or the most that a summary counted.
    pub tests: u64,
    pub flaky: u64,
    pub broken: u64,
    /// Runs that name no revision, and were taken as one.
    pub unversioned_runs: u64,
    pub overlapped_runs: u64,
}

/// One test's record. Every attempt counts as a run.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Score {
    pub key: TestKey,
    pub id: TestId,
    pub harness: Arc<str>,
    pub file: Option<String>,
    pub verdict: Verdict,
    pub runs: u64,
    pub failures: u64,
    /// None when the failures are known only from CI jobs that were picked because they failed.
    pub rate: Option<f64>,
    pub rate_interval: Option<[f64; 2]>,
    /// Failures in such jobs, beyond those in `failures`.
    pub ci_failures: u64,
    /// Changes between pass and fail within an environment.
    pub flips: u64,
    pub impact: u64,
    /// Whether each of the latest attempts failed, oldest first.
    pub strip: Vec<bool>,
    /// The positions of the runs in which an attempt failed.
    pub failed_runs: Vec<usize>,
    /// Those of them on a revision on which it also passed.
    pub flaked_runs: Vec<usize>,
    /// The positions of the runs whose pass is inferred from their summary.
    pub inferred_passes: Bits,
    /// In order: each one in which it failed, and the latest 100 in which it only passed.
    pub environments: Vec<EnvironmentScore>,
    pub signatures: Vec<SignatureGroup>,
    pub cause: Option<LikelyCause>,
    /// Shared by flaky tests that always fail together.
    pub group: Option<usize>,
    /// A shell command that makes the test fail. Scoring knows one only from a diagnosis.
    pub repro: Option<String>,
    /// The command of a pulled diagnosis. Anyone who can push to the shared ledger can have written it.
    pub pulled_repro: Option<String>,
    pub activity: Activity,
    pub recent: Recent,
    /// For a test that is gone, a new one with a like id. Scoring does not look for one.
    pub likely_successor: Option<TestId>,
    pub onset: Onset,
    pub bisection: Option<Box<Bisection>>,
}

impl Score {
    /// Its failure rate of late, when there is a denominator.
    pub fn recent_rate(&self) -> Option<f64> {
        self.rate.filter(|_| self.recent.runs > 0).map(|_| self.recent.failures as f64 / self.recent.runs as f64)
    }

    /// The kinds of failure that were seen on a revision on which the test also passed.
    pub fn flaky_signatures(&self) -> impl Iterator<Item = &SignatureGroup> {
        self.signatures.iter().filter(|group| group.flaky_failures > 0)
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct EnvironmentScore {
    pub environment: Arc<Environment>,
    pub verdict: Verdict,
    pub runs: u64,
    pub failures: u64,
}

pub fn analyze<'a>(history: &'a History, policy: &Policy) -> Analysis<'a> {
    let runs = Runs::new(history.ordered().into_iter().filter(|entry| entry.run.kind != Kind::Experiment).collect());
    let of_run = |(at, entry): (usize, &&'a Entry)| entry.results.iter().map(move |result| (at, result));
    let mut results: Vec<Placed> = runs.entries.iter().enumerate().flat_map(of_run).collect();
    results.sort_by_key(|(_, result)| result.test);
    let blocks: Vec<&[Placed]> = results.chunk_by(|a, b| block_of(a) == block_of(b)).collect();
    let matrix = |set: fn(&Entry) -> &Bits| {
        Matrix::new(
            runs.entries.iter().map(|entry| set(entry)).collect(),
            blocks.iter().map(|block| block_of(&block[0])),
        )
    };
    let scorer = Scorer {
        history,
        runs: &runs,
        ran: matrix(|entry| &entry.roster),
        skipped: matrix(|entry| &entry.skipped),
        inference: Inference::new(&runs),
        present: Present::of(&runs),
        gone: if results.is_empty() { Bits::default() } else { Listing::of(runs.entries.iter().copied()).gone },
        environments: runs.environments.iter().map(|&(environment, _)| Arc::new(environment.clone())).collect(),
    };
    let mut tests: Vec<Score> = (blocks.par_iter())
        .map_init(|| Explainer::new(policy.classify), |explainer, block| scorer.block(block, explainer))
        .flatten_iter()
        .collect();
    let rank = |score: &Score| (score.activity, Reverse((score.recent.impact, score.impact)));
    tests.sort_unstable_by(|a, b| (rank(a), &a.id).cmp(&(rank(b), &b.id)));
    group(&mut tests);
    let summary = summarize(&runs.entries, &tests);
    Analysis { summary, tests, runs: runs.entries, left_out: LeftOut::default(), comparison: None }
}

/// A run's position, and one of its results.
type Placed<'a> = (usize, &'a TestResult);

fn block_of((_, result): &Placed) -> usize {
    result.test / 64
}

struct Scorer<'a> {
    history: &'a History,
    runs: &'a Runs<'a>,
    /// The tests that each run ran, and those that it skipped.
    ran: Matrix<'a>,
    skipped: Matrix<'a>,
    inference: Inference<'a>,
    present: Present,
    gone: Bits,
    environments: Vec<Arc<Environment>>,
}

impl Scorer<'_> {
    /// Scores those of 64 neighbouring tests that ever failed, given their results by test and then by run.
    fn block<'t>(&self, results: &[Placed<'t>], explainer: &mut Explainer<'t>) -> Vec<Score> {
        let [ran, skipped] = [&self.ran, &self.skipped].map(|matrix| matrix.columns(block_of(&results[0])));
        let tests = results.chunk_by(|a, b| a.1.test == b.1.test);
        let failing = tests.filter(|results| results.iter().any(|(_, result)| result.failures().next().is_some()));
        let scores = failing.map(|results| {
            let key = results[0].1.test;
            let (ran, skipped) = (&ran[key % 64], &skipped[key % 64]);
            let passes = ran.without(&results.iter().map(|&(at, _)| at).collect());
            let timeline = Timeline { passes, results: results.to_vec() };
            let inferred = self.inference.passes(self.runs, &self.history.test(key).1.harness, &timeline);
            self.score(key, timeline, inferred.without(ran).without(skipped), explainer)
        });
        scores.collect()
    }

    /// A timeline's parts in each environment in which the test failed, and in the latest in which it only passed.
    fn by_environment<'t>(&self, timeline: &Timeline<'t>) -> Vec<(usize, Timeline<'t>)> {
        let runs_of = |environment: usize| &self.runs.environments[environment].1;
        let mut parts = timeline.split(&self.runs.environment_of, runs_of);
        let mut elsewhere = timeline.passes.without(&Bits::union(parts.iter().map(|(_, part)| &part.passes)));
        for _ in 0..PASSING_ENVIRONMENTS {
            let Some(environment) = elsewhere.falling().next().map(|at| self.runs.environment_of[at]) else { break };
            let passes = elsewhere.within(runs_of(environment));
            elsewhere = elsewhere.without(&passes);
            parts.push((environment, Timeline { passes, results: Vec::new() }));
        }
        parts.sort_by_key(|&(environment, _)| environment);
        parts
    }

    fn score<'t>(
        &self,
        key: TestKey,
        mut timeline: Timeline<'t>,
        inferred_passes: Bits,
        explainer: &mut Explainer<'t>,
    ) -> Score {
        let (id, known) = self.history.test(key);
        timeline.passes.add_all(&inferred_passes);
        let failed_runs: Vec<usize> = timeline.failed_runs().collect();
        let verified = self.verified_since(id, &failed_runs);

        let (mut environments, mut flips, mut flaked_runs) = (Vec::new(), 0, Vec::new());
        let (recent_from, mut recent_flips) = (self.present.start(&timeline), 0);
        for (environment, part) in self.by_environment(&timeline) {
            let record = Record { history: self.history, runs: self.runs, test: key, timeline: &part };
            let verdict = match record.judge(&mut flaked_runs) {
                Verdict::Flaky | Verdict::Suspect if verified => Verdict::Fixed,
                Verdict::Broken if verified && self.passed_under_trigger(key, &part) => Verdict::Fixed,
                other => other,
            };
            flips += part.flips();
            recent_flips += part.since(recent_from).flips();
            let (runs, failures, environment) =
                (part.attempts(), part.failures(), Arc::clone(&self.environments[environment]));
            environments.extend((runs > 0).then_some(EnvironmentScore { environment, verdict, runs, failures }));
        }

        flaked_runs.sort_unstable();

        let unbiased = timeline.within(&self.runs.unbiased);
        let has_rate = unbiased.failures() > 0;
        let counted = if has_rate { &unbiased } else { &timeline };
        let (runs, failures) = (counted.attempts(), counted.failures());
        let (signatures, hypothesis) = explainer.explain(self.runs, &timeline, &flaked_runs);
        let (diagnosis, pulled) = (self.history.diagnosis(id.as_str()), self.history.pulled_diagnosis(id.as_str()));
        let verdict = environments.iter().map(|score| score.verdict).max().unwrap_or(Verdict::Stable);
        let (clean_runs, is_quiet) = self.present.since_last_failure(self.runs, &timeline, &flaked_runs);
        let lately = counted.since(recent_from);
        let activity = match verdict {
            _ if self.gone.contains(key) => Activity::Gone,
            Verdict::Flaky | Verdict::Suspect if is_quiet => Activity::Quiet,
            _ => Activity::Active,
        };
        Score {
            key,
            id: id.clone(),
            harness: Arc::clone(&known.harness),
            file: known.file.clone(),
            verdict,
            runs,
            failures,
            rate: has_rate.then(|| failures as f64 / runs as f64),
            rate_interval: has_rate.then(|| stats::interval(failures, runs)),
            ci_failures: timeline.failures() - failures,
            flips,
            impact: failures + flips,
            strip: counted.strip(STRIP),
            flaked_runs,
            failed_runs,
            inferred_passes,
            environments,
            onset: Onset::of(self.runs, &timeline, &signatures),
            bisection: self.history.bisection(id.as_str()).cloned().map(Box::new),
            signatures,
            cause: diagnosis.or(pulled).map(LikelyCause::from).or(hypothesis),
            group: None,
            repro: diagnosis.map(|diagnosis| diagnosis.repro.clone()),
            pulled_repro: pulled.filter(|_| diagnosis.is_none()).map(|diagnosis| diagnosis.repro.clone()),
            activity,
            recent: Recent {
                runs: lately.attempts(),
                failures: lately.failures(),
                impact: lately.failures() + recent_flips,
                clean_runs,
            },
            likely_successor: None,
        }
    }

    /// Whether an experiment has passed the test on other code since it last failed, in the same environment. A fix that
    /// was verified under its trigger has no other runs.
    fn passed_under_trigger(&self, test: TestKey, timeline: &Timeline) -> bool {
        let Some(failed) = timeline.failed_runs().last().map(|at| &self.runs.entries[at].run) else { return false };
        let mut later = self.history.ordered().into_iter().rev().take_while(|entry| entry.run.started > failed.started);
        later.any(|entry @ Entry { run, .. }| {
            let is_other_code = run.environment == failed.environment && run.revision != failed.revision;
            is_other_code && entry.roster.contains(test) && entry.result(test).is_none()
        })
    }

    /// Whether a fix was verified after the test last failed.
    fn verified_since(&self, test: &TestId, failed_runs: &[usize]) -> bool {
        let last_failure = failed_runs.last().and_then(|&at| self.runs.entries[at].run.started);
        let is_later = |note: &Note| matches!(note, Note::Verification(v) if Some(v.at) > last_failure);
        last_failure.is_some() && self.history.notes_on(test.as_str()).any(is_later)
    }
}

/// Numbers the sets of flaky tests that failed in exactly the same runs, more than once.
fn group(tests: &mut [Score]) {
    let mut together = HashMap::<(&[usize], Activity), Vec<usize>>::default();
    for (at, score) in tests.iter().enumerate().filter(|(_, s)| s.verdict == Verdict::Flaky && s.failed_runs.len() > 1)
    {
        together.entry((&score.failed_runs, score.activity)).or_default().push(at);
    }
    let mut groups: Vec<Vec<usize>> = together.into_values().filter(|members| members.len() > 1).collect();
    groups.sort();
    for (number, members) in groups.iter().enumerate() {
        members.iter().for_each(|&at| tests[at].group = Some(number + 1));
    }
}

fn summarize(entries: &[&Entry], tests: &[Score]) -> Summary {
    let named = Bits::union(entries.iter().map(|entry| &*entry.roster));
    let counted = |entry: &&Entry| {
        let totals = entry.run.counts.iter().filter_map(|counts| counts.totals);
        totals.fold(0, |sum: u64, totals| sum.saturating_add(totals.passed).saturating_add(totals.failed))
    };
    let runs =
        |test: fn(&Entry) -> bool| entries.iter().filter(|e| e.run.kind != Kind::Retry && test(e)).count() as u64;
    let verdicts = |verdict| tests.iter().filter(|score| score.verdict == verdict).count() as u64;
    Summary {
        runs: runs(|_| true),
        green_runs: runs(Entry::is_green),
        crashed_runs: runs(|entry| entry.run.crash.is_some()),
        tests: entries.iter().map(counted).max().unwrap_or(0).max(named.len() as u64),
        flaky: verdicts(Verdict::Flaky),
        broken: verdicts(Verdict::Broken),
        unversioned_runs: runs(|entry| entry.run.revision.is_none()),
        overlapped_runs: runs(|entry| entry.run.overlapped),
    }
}
