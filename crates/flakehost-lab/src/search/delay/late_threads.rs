//! The `delay` factor where no harness can pause a line: native threads start or wake late.

use flakehost_core::Signature;

use crate::search::confirm::Claim;
use crate::search::trial::Outcome;
use crate::search::{FactorResult, Search, Step};
use crate::{Condition, LatePoint};

const POINTS: [LatePoint; 4] =
    [LatePoint::Start, LatePoint::Starter, LatePoint::WorkerWakeUp, LatePoint::StarterWakeUp];
/// The pauses that are tried, in milliseconds.
const PAUSES: [u32; 7] = [200, 100, 50, 20, 10, 5, 2];
/// A long pause breaks any test with a timeout. One this short can happen on any machine.
const SHORT_PAUSE: u32 = 20;
/// The least pause that a trigger has, so that it outlasts the noise of a busy machine.
const LEAST_TRIGGER: u32 = 50;
/// How many plain runs look for the failure that only a long pause has shown.
const PLAIN_RUNS: u32 = 24;
const LABEL: &str = "with late threads";

impl Search<'_> {
    pub(super) fn late_threads(&mut self) -> Step<FactorResult> {
        if let Some(reason) = self.executor.refusal(&self.late(POINTS[0], 0))? {
            return Ok(FactorResult::NotTried(reason));
        }
        self.measure_base()?;
        if self.usual.passes() == 0 {
            return Ok(FactorResult::NotTried("it already fails every time, and pauses can only be added".into()));
        }
        let mut result = FactorResult::RuledOut;
        for point in POINTS {
            let trial = self.run_checked(&self.late(point, PAUSES[0]), LABEL)?;
            if self.arrivals.is_futile {
                break;
            }
            let Some(signature) = trial.signature() else { continue };
            let Some(margin) = self.late_margin(point, &signature)? else { continue };
            let trigger = self.late(point, (4 * margin).clamp(LEAST_TRIGGER, PAUSES[0]));
            if margin > SHORT_PAUSE && !self.fails_unaided(&signature)? {
                let changes = self.late(point, margin).changes();
                result = FactorResult::NotTried(format!(
                    "it fails {changes}, but so does many a sound test, and it never failed that way by itself"
                ));
            } else if let Some(confirmation) = self.confirm(&trigger, &self.late(point, 0), Claim::MoreOften)? {
                return Ok(FactorResult::Confirmed(confirmation.into()));
            }
        }
        Ok(result)
    }

    fn late(&self, point: LatePoint, milliseconds: u32) -> Condition {
        self.base.with(|condition| condition.late_threads = Some((point, milliseconds)))
    }

    /// The least pause with which every run fails in this way.
    fn late_margin(&mut self, point: LatePoint, signature: &Signature) -> Step<Option<u32>> {
        let mut margin = None;
        for pause in PAUSES {
            for _ in 0..2 + u32::from(self.is_noisy()) {
                if !self.run(&self.late(point, pause), LABEL)?.signature().is_some_and(|it| it.matches(signature)) {
                    return Ok(margin);
                }
            }
            margin = Some(pause);
        }
        Ok(margin)
    }

    /// Whether the test also fails in this way with no pause: in the ledger, so far, or in some more runs.
    pub(super) fn fails_unaided(&mut self, signature: &Signature) -> Step<bool> {
        while !self.signatures.iter().chain(&self.plain_failures).any(|known| known.matches(signature)) {
            if self.usual.runs >= PLAIN_RUNS
                || !self.has_time_for(1)
                || self.run(&self.base.clone(), "")?.outcome == Outcome::NoResult
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
