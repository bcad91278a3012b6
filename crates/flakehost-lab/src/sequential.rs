//! The sequential test that confirms a trigger. It may be looked at after every run.
//!
//! A fair coin decides whether each run is of the trigger or of the control. If the two make no difference, a run's
//! result says nothing about the coin, so any bet on the coin that is made from the result is a fair one. By Ville's
//! inequality, fair bets ever multiply a stake by `n` with a probability of at most `1 / n`. Nothing but the coin is
//! assumed, so this also holds for a test that fails in bursts, or on every third run.

/// One way to bet, which suits one strength of trigger.
struct Bet {
    /// Its part of the stake.
    share: f64,
    /// The part that it puts on the trigger when a run fails.
    on_failure: f64,
    /// The part that it puts on the control when a run passes.
    on_pass: f64,
}

/// From a trigger that decides every run, through one that fails a third of them, to a control that fails half.
const BETS: [Bet; 6] = [
    Bet { share: 0.4, on_failure: 1.0, on_pass: 1.0 },
    Bet { share: 0.2, on_failure: 0.95, on_pass: 0.9 },
    Bet { share: 0.15, on_failure: 0.97, on_pass: 0.7 },
    Bet { share: 0.1, on_failure: 0.97, on_pass: 0.6 },
    Bet { share: 0.1, on_failure: 0.78, on_pass: 0.95 },
    Bet { share: 0.05, on_failure: 0.65, on_pass: 0.95 },
];

/// What each bet has made of its stake.
pub struct Evidence([f64; BETS.len()]);

impl Default for Evidence {
    fn default() -> Self {
        Self(BETS.map(|bet| bet.share))
    }
}

impl Evidence {
    pub fn add(&mut self, is_trigger: bool, failed: bool) {
        for (stake, bet) in self.0.iter_mut().zip(&BETS) {
            let on_trigger = if failed { bet.on_failure } else { 1.0 - bet.on_pass };
            *stake *= 2.0 * if is_trigger { on_trigger } else { 1.0 - on_trigger };
        }
    }

    /// A bound on the chance of ever getting evidence this strong, if the conditions make no difference.
    pub fn p_value(&self) -> f64 {
        1.0 / self.0.iter().sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bets_are_fair_whatever_the_results_are() {
        const RUNS: u32 = 8;
        for results in 0..1 << RUNS {
            let winnings = |coins: u32| {
                let mut evidence = Evidence::default();
                (0..RUNS).for_each(|run| evidence.add(coins >> run & 1 == 1, results >> run & 1 == 1));
                1.0 / evidence.p_value()
            };
            let mean = (0..1 << RUNS).map(winnings).sum::<f64>() / f64::from(1 << RUNS);
            assert!((mean - 1.0).abs() < 1e-9, "{mean} for {results:b}");
        }
    }
}
