//! Compares a trigger with its control in fresh runs, in a random order.

use super::trial::Outcome;
use super::{Confirmation, Search, Step, Tally};
use crate::exact::{ARM, p_value};
use crate::{Condition, TestResult};

/// The chance that a whole search confirms a factor that makes no difference is at most this. Each factor has an
/// equal share; its first confirmation spends half of that, the next a quarter, and so on.
const RISK: f64 = 0.01;

/// After each block: the part of the confirmation's risk that this look spends, and the p-value above which another
/// block is not worth its time.
const LOOKS: [(f64, f64); 4] = [(0.5, 0.15), (0.25, 0.03), (0.125, 0.005), (0.125, 0.0)];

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
        let attempt = *self.attempts.entry(factor).and_modify(|count| *count += 1).or_insert(1);
        let risk = RISK / self.options.factors.len() as f64 / 2_f64.powi(attempt);
        let search_starts = self.executor.starts();
        self.executor.announce(&format!("{factor}: confirming, {} against {}", trigger.label(), control.label()));

        let (mut triggered, mut controlled) = (Arm::default(), Arm::default());
        let (mut blocks, mut failure) = (Vec::new(), None);
        for (share, promising) in LOOKS {
            let mut schedule: Vec<bool> = (0..2 * ARM).map(|at| at < ARM).collect();
            self.random.shuffle(&mut schedule);
            let earlier = (triggered.failures, controlled.failures);
            for is_trigger in schedule {
                let (condition, arm) = if is_trigger { (trigger, &mut triggered) } else { (control, &mut controlled) };
                let trial = self.run(condition, &condition.label())?;
                arm.tally.add(trial.outcome);
                arm.runs += 1;
                arm.failures += u32::from(if is_trigger {
                    trial.outcome == Outcome::Failed
                } else {
                    trial.outcome != Outcome::Passed
                });
                if let (true, Outcome::Failed, TestResult::Failed(attempt)) =
                    (is_trigger, trial.outcome, trial.observation.seen)
                {
                    failure = Some(attempt);
                }
                if is_futile(&triggered, &controlled, claim) {
                    return Ok(None);
                }
            }
            blocks.push((triggered.failures - earlier.0, controlled.failures - earlier.1));
            let (p_value, threshold) = (p_value(&blocks), risk * share);
            if p_value <= threshold {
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
            if p_value > promising {
                break;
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
