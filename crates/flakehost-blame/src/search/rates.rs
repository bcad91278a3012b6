//! How well some runs fit one failure rate or two, when the rates are not known.

/// The rates that are considered, each with its prior weight as that of a flaky test.
const RATES: [(f64, f64); 16] = [
    (0.0, 0.0),
    (0.01, 0.2),
    (0.02, 0.5),
    (0.035, 0.7),
    (0.05, 1.0),
    (0.07, 1.0),
    (0.1, 1.0),
    (0.14, 1.0),
    (0.2, 1.0),
    (0.3, 1.5),
    (0.4, 1.0),
    (0.5, 1.0),
    (0.65, 0.5),
    (0.8, 0.3),
    (0.9, 0.3),
    (1.0, 1.5),
];
/// A commit makes a difference when it multiplies the rate by at least this.
const LEAST_RATIO: f64 = 2.9;
/// The prior chance that the test never failed before the culprit.
const WAS_CLEAN: f64 = 0.35;

/// What a hypothesis expects of the next run on one side of its culprit.
#[derive(Debug, Clone, Copy)]
pub struct Side {
    pub rate: f64,
    pub entropy: f64,
}

impl Side {
    fn of(rate: f64) -> Self {
        Self { rate, entropy: entropy(rate) }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Fit {
    pub log_likelihood: f64,
    pub before: Side,
    pub after: Side,
}

/// Counts are failures, then passes.
impl Fit {
    pub fn unchanged(counts: [u32; 2]) -> Self {
        let (scale, likelihoods) = likelihoods(counts);
        let weighted = || RATES.iter().zip(likelihoods).map(|(&(rate, weight), fit)| (rate, weight * fit));
        let total: f64 = weighted().map(|(_, weight)| weight).sum();
        let failing: f64 = weighted().map(|(rate, weight)| rate * weight).sum();
        Self::of(scale, total, [failing, failing])
    }

    pub fn changed(before: [u32; 2], after: [u32; 2]) -> Self {
        let ((old_scale, old_fits), (new_scale, new_fits)) = (likelihoods(before), likelihoods(after));
        let (mut total, mut failing_before, mut failing_after) = (0.0, 0.0, 0.0);
        for (&(new, weight), new_fit) in RATES.iter().zip(new_fits).skip(1) {
            let lower = RATES.iter().take_while(|(old, _)| old * LEAST_RATIO <= new).count();
            for (&(old, _), old_fit) in RATES.iter().zip(old_fits).take(lower) {
                let share = match (lower, old) {
                    (1, _) => 1.0,
                    (_, 0.0) => WAS_CLEAN,
                    _ => (1.0 - WAS_CLEAN) / (lower - 1) as f64,
                };
                let joint = weight * share * new_fit * old_fit;
                (total, failing_before, failing_after) =
                    (total + joint, failing_before + joint * old, failing_after + joint * new);
            }
        }
        Self::of(old_scale + new_scale, total, [failing_before, failing_after])
    }

    fn of(scale: f64, total: f64, failing: [f64; 2]) -> Self {
        let total = total.max(f64::MIN_POSITIVE);
        let [before, after] = failing.map(|failing| Side::of(failing / total));
        Self { log_likelihood: scale + total.ln(), before, after }
    }
}

/// The logarithm of the best likelihood of the counts, and the likelihood at each rate as a share of that.
fn likelihoods([failures, passes]: [u32; 2]) -> (f64, [f64; RATES.len()]) {
    let term = |count: u32, chance: f64| if count == 0 { 0.0 } else { f64::from(count) * chance.ln() };
    let logs = RATES.map(|(rate, _)| term(failures, rate) + term(passes, 1.0 - rate));
    let best = logs.into_iter().fold(f64::MIN, f64::max);
    (best, logs.map(|log| (log - best).exp()))
}

/// Of a run that fails with this chance, in nats.
pub fn entropy(rate: f64) -> f64 {
    [rate, 1.0 - rate].into_iter().filter(|&chance| chance > 0.0).map(|chance| -chance * chance.ln()).sum()
}
