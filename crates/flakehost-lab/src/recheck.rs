//! Searches fixed code for a race afresh, when the pause that was confirmed can no longer be made.

use std::time::Duration;

use anyhow::Result;
use flakehost_core::Diagnosis;
use flakehost_report::Line;

use crate::suite_executor::SuiteExecutor;
use crate::{
    Condition, Details, ExperimentRunner, Factor, FactorResult, Findings, SearchOptions, TestResult, Watcher,
    Witnesses, find_trigger_in_detail,
};

/// What became of a race.
#[derive(Debug)]
#[non_exhaustive]
pub enum Recheck {
    /// No pause as long as the old one makes the test fail anywhere. It passed this many runs.
    Gone(u32),
    /// It still fails, as this sentence says.
    Remains(Line),
    /// The search shows neither, for this reason.
    Unclear(String),
    Interrupted,
}

struct Silent;

impl Watcher for Silent {
    fn stage(&self, _: &str, _: Duration) {}

    fn ran(&self, _: &Condition, _: &TestResult, _: u32, _: Duration) {}
}

/// Any failure counts, since the edit may have changed its message too.
pub fn recheck_race(runner: ExperimentRunner, diagnosis: &Diagnosis, budget: Duration) -> Result<Recheck> {
    let pauses = Condition::from_trigger(&diagnosis.trigger)?.pauses.map(|pauses| pauses.at).unwrap_or_default();
    let old_ms = pauses.iter().map(|pause| pause.micros / 1000).max().unwrap_or(u32::MAX);
    let mut executor = SuiteExecutor::new(runner, Witnesses::default(), diagnosis.test.clone(), budget, &Silent);
    let (findings, details) = find_trigger_in_detail(&mut executor, &SearchOptions::new(&[Factor::Delay], None, None))?;
    Ok(judge(&findings, &details, old_ms))
}

fn judge(findings: &Findings, details: &Details, old_ms: u32) -> Recheck {
    let race = details.race.as_ref();
    let passes = findings.rows.iter().map(|row| row.tally.passes()).sum();
    match (race.filter(|race| race.is_confirmed || race.margin_ms <= old_ms), findings.answers.first()) {
        _ if findings.interrupted => Recheck::Interrupted,
        (Some(race), _) => Recheck::Remains(race.finding()),
        _ if findings.unchanged.contains(&false) => Recheck::Remains("It fails with no pause at all.".into()),
        (_, Some((_, FactorResult::Confirmed(found)))) => {
            Recheck::Remains(format!("It fails {}.", found.trigger.label()).into())
        }
        (_, Some((_, FactorResult::RuledOut))) => Recheck::Gone(passes),
        // Only a pause longer than the old one broke it, as one breaks any test with a timeout.
        (_, Some((_, FactorResult::NotTried(_)))) if race.is_some() => Recheck::Gone(passes),
        (_, Some((_, FactorResult::NotTried(reason)))) => Recheck::Unclear(reason.clone()),
        _ => Recheck::Unclear("the time for it ran out".into()),
    }
}
