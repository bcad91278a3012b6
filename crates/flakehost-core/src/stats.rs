//! The statistics behind rates and verdicts.

use statrs::distribution::{Beta, ContinuousCDF};
use statrs::function::factorial::ln_binomial;

/// The 95% Wilson score interval of a failure rate.
pub fn interval(failures: u64, runs: u64) -> [f64; 2] {
    const Z: f64 = 1.959_963_984_540_054;
    if runs == 0 {
        return [0.0, 1.0];
    }
    let (n, rate) = (runs as f64, failures as f64 / runs as f64);
    let centre = rate + Z * Z / (2.0 * n);
    let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    [centre - spread, centre + spread].map(|end| (end / (1.0 + Z * Z / n)).clamp(0.0, 1.0))
}

/// The failure rate above which this many clean runs would happen less than 5% of the time.
pub fn ruled_out_above(clean_runs: u64) -> f64 {
    1.0 - 0.05_f64.powf(1.0 / clean_runs.max(1) as f64)
}

/// The exact (Clopper-Pearson) bound below which a measured failure rate lies with at most this chance. None without a
/// failure.
pub fn least_rate(failures: u64, runs: u64, risk: f64) -> Option<f64> {
    Some(Beta::new(failures as f64, (runs.checked_sub(failures)? + 1) as f64).ok()?.inverse_cdf(risk))
}

/// The fewest clean runs in a row that a test with this failure rate would have with at most this chance.
pub fn clean_runs_needed(rate: f64, risk: f64) -> u64 {
    ((risk.ln() / (-rate).ln_1p()).ceil() as u64).max(1)
}

/// The chance that `failures` placed at random among `runs` fall on one given set of runs.
pub(crate) fn chance_of_one_placing(failures: u64, runs: u64) -> f64 {
    (-ln_binomial(runs, failures)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values() {
        assert_eq!(interval(3, 10).map(|end| format!("{end:.4}")), ["0.1078", "0.6032"]);
        assert_eq!(format!("{:.3}", ruled_out_above(20)), "0.139");
        assert_eq!(format!("{:.2}", 1.0 / chance_of_one_placing(3, 6)), "20.00");
    }
}
