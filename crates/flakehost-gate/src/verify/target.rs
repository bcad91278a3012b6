//! How many clean runs show that a flaky test is fixed.

use flakehost_core::stats::{clean_runs_needed, least_rate};
use flakehost_core::{Environment, History, Kind, Policy, Score, Verdict, analyze};

/// A failure rate, and the number of clean runs that would rule it out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Target {
    /// The failures and runs that the rate comes from, unless the user gave it.
    pub earlier: Option<(u64, u64)>,
    pub rate: f64,
    pub runs: u64,
}

impl Target {
    /// For a rate that is known.
    pub fn of_rate(rate: f64, confidence: f64) -> Self {
        Self { earlier: None, rate, runs: clean_runs_needed(rate, 1.0 - confidence) }
    }

    /// For a rate that was measured, with at least one failure. The measurement may have been unlucky, so half of the
    /// risk goes to an exact lower bound on the rate, and half to the clean runs.
    pub fn of_counts(failures: u64, runs: u64, confidence: f64) -> Option<Self> {
        let risk = (1.0 - confidence) / 2.0;
        let rate = least_rate(failures, runs, risk)?;
        Some(Self { earlier: Some((failures, runs)), rate, runs: clean_runs_needed(rate, risk) })
    }

    /// For a test's record. Failures of revisions on which it was simply broken say nothing of how often it flakes.
    pub fn of_score(score: &Score, runs: u64, confidence: f64) -> Option<Self> {
        let flaky: u64 = score.flaky_signatures().map(|group| group.flaky_failures).sum();
        let flaky = flaky.saturating_sub(score.ci_failures).max(u64::from(flaky > 0));
        score.rate.and(Self::of_counts(if flaky > 0 { flaky } else { score.failures }, runs, confidence))
    }

    /// For what CI's runs of a suite show of a test, on any platform. It comes with the environment in which the test
    /// failed most, whose rate it is.
    pub fn of_ci(history: &History, test: &str, suite: Option<&str>, confidence: f64) -> Option<(Self, Environment)> {
        let of_ci =
            history.filtered(|run| run.in_ci && run.kind != Kind::Ci && run.environment.suite.as_deref() == suite);
        let analysis = analyze(&of_ci, &Policy::default());
        let places = analysis.score(test)?.environments.iter();
        let place = Environment::clone(
            &places.max_by_key(|place| (place.verdict == Verdict::Flaky, place.failures))?.environment,
        );
        let there = of_ci.filtered(|run| run.environment == place);
        let analysis = analyze(&there, &Policy::default());
        let score = analysis.score(test)?;
        Some((Self::of_score(score, score.runs, confidence)?, place))
    }

    /// For what the ledger knows of a test in this environment. A clean run on one platform
    /// says nothing of a failure on another. Other runs are dropped from `history`.
    pub fn of_history(history: &mut History, test: &str, here: &Environment, confidence: f64) -> Option<Self> {
        history.retain(|run| {
            let there = &run.environment;
            let alike = there.os.as_ref().is_none_or(|os| Some(os) == here.os.as_ref()) && there.suite == here.suite;
            alike && run.kind != Kind::Ci && there.labels.iter().all(|(key, value)| here.labels.get(key) == Some(value))
        });
        let analysis = analyze(history, &Policy::default());
        analysis.score(test).and_then(|score| Self::of_score(score, score.runs, confidence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_numbers_of_runs() {
        assert_eq!([0.5, 0.1, 1.0].map(|rate| Target::of_rate(rate, 0.95).runs), [5, 29, 1]);
        assert_eq!([(5, 10), (3, 10), (10, 10)].map(|(k, n)| Target::of_counts(k, n, 0.95).unwrap().runs), [18, 54, 4]);
        assert_eq!(Target::of_counts(0, 10, 0.95), None);
    }

    /// Measures a test that has not been fixed, and verifies it if it was seen to fail, as a user would.
    #[test]
    fn an_unfixed_test_passes_at_most_one_time_in_twenty() {
        let mut random = fastrand::Rng::with_seed(7);
        for measured in [5, 10, 30, 100] {
            let needed: Vec<_> = (0..=measured).map(|failures| Target::of_counts(failures, measured, 0.95)).collect();
            for rate in [0.01, 0.03, 0.1, 0.3, 0.5, 0.9] {
                let (mut verified, mut passed) = (0, 0);
                while verified < 1000 {
                    let failures = (0..measured).filter(|_| random.f64() < rate).count();
                    if let Some(target) = needed[failures] {
                        verified += 1;
                        passed += u32::from((0..target.runs).all(|_| random.f64() >= rate));
                    }
                }
                assert!(passed <= 50, "{passed} of 1000 passed at a rate of {rate}, measured over {measured} runs");
            }
        }
    }
}
