//! Compares a trigger with its control in fresh runs, each chosen by the toss of a coin.

use super::trial::Outcome;
use super::{Confirmation, Search, Step, Tally};
use crate::sequential::Evidence;
use crate::{Condition, Factor, TestResult};

/// The chance that a whole search confirms a factor that makes no difference is at most this.
const RISK: f64 = 0.01;
/// Each confirmation spends this part of the risk that is left.
const RISK_SHARE: f64 = 0.25;
/// A test that has both passed and failed under one condition is allowed only this part of that.
const NOISY_SHARE: f64 = 0.02;
/// Each condition gets at least this many runs.
const LEAST_RUNS: u32 = 3;
/// A trigger that acts on timing gets this many, since its command is repeated according to its rate.
const LEAST_TIMING_RUNS: u32 = 6;
/// From this run on, the evidence must grow at a pace that would confirm the trigger by the last.
const PATIENCE: u32 = 30;
const MOST_RUNS: u32 = 120;
/// The runs for which the search keeps time back. A trigger that decides every run needs about ten.
pub(super) const RESERVED_RUNS: u32 = 24;

/// What is claimed of the trigger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    /// It always fails, and the control always passes.
    Always,
    MoreOften,
}

/// The runs of one condition. A run with no clear result counts against the claim, whichever side it is on.
#[derive(Default)]
struct Arm {
    tally: Tally,
    runs: u32,
    failures: u32,
}

impl Search<'_> {
    pub(super) fn confirm(
        &mut self,
        trigger: &Condition,
        control: &Condition,
        claim: Claim,
    ) -> Step<Option<Confirmation>> {
        let Some(factor) = self.factor else { return Ok(None) };
        let risk = RISK * RISK_SHARE * (1.0 - RISK_SHARE).powi(self.confirmations);
        self.confirmations += 1;
        let is_timing = matches!(factor, Factor::Delay | Factor::CpuLoad | Factor::Parallelism);
        let least_triggered = if is_timing { LEAST_TIMING_RUNS } else { LEAST_RUNS };
        let search_starts = self.executor.starts();
        self.executor.announce(&format!("{factor}: confirming, {} and then {}", trigger.label(), control.label()));

        let (mut triggered, mut controlled) = (Arm::default(), Arm::default());
        let (mut evidence, mut failure) = (Evidence::default(), None);
        for run in 1..=MOST_RUNS {
            let is_trigger = self.random.bool();
            let (condition, arm) = if is_trigger { (trigger, &mut triggered) } else { (control, &mut controlled) };
            let trial = self.run(condition, &condition.label())?;
            let failed = if is_trigger { trial.outcome == Outcome::Failed } else { trial.outcome != Outcome::Passed };
            arm.tally.add(trial.outcome);
            (arm.runs, arm.failures) = (arm.runs + 1, arm.failures + u32::from(failed));
            evidence.add(is_trigger, failed);
            if let (true, TestResult::Failed(attempt)) = (is_trigger && failed, trial.observation.seen) {
                failure = Some(attempt);
            }
            let (p_value, threshold) = (evidence.p_value(), if self.has_varied { risk * NOISY_SHARE } else { risk });
            let progress = f64::from(run.saturating_sub(PATIENCE)) / f64::from(MOST_RUNS - PATIENCE);
            if is_futile(&triggered, &controlled, claim) || (run >= PATIENCE && p_value > threshold.powf(progress)) {
                break;
            }
            if p_value <= threshold && triggered.runs >= least_triggered && controlled.runs >= LEAST_RUNS {
                return Ok(failure.map(|failure| Confirmation {
                    factor,
                    trigger: trigger.clone(),
                    control: control.clone(),
                    triggered: triggered.tally,
                    controlled: controlled.tally,
                    culprits: Vec::new(),
                    failure,
                    p_value,
                    threshold,
                    search_starts,
                }));
            }
        }
        Ok(None)
    }

    /// Confirms that `changed` gives the sought outcome, and that `reference` does not.
    pub(super) fn confirm_sought(
        &mut self,
        sought: Outcome,
        changed: &Condition,
        reference: &Condition,
        claim: Claim,
    ) -> Step<Option<Confirmation>> {
        match sought {
            Outcome::Passed => self.confirm(reference, changed, claim),
            _ => self.confirm(changed, reference, claim),
        }
    }
}

/// Giving up early can lose a true trigger, but never confirms a false one.
fn is_futile(trigger: &Arm, control: &Arm, claim: Claim) -> bool {
    match claim {
        Claim::Always => trigger.failures < trigger.runs || control.failures > 0,
        Claim::MoreOften => {
            let is_no_worse = trigger.failures * control.runs <= control.failures * trigger.runs;
            (trigger.runs >= 5 && trigger.failures == 0) || (trigger.runs.min(control.runs) >= 4 && is_no_worse)
        }
    }
}
