//! The exact test that confirms a trigger.

/// How many runs each of the two conditions gets in one block.
pub const ARM: u32 = 8;

/// The chance that the trigger gets at least as many failures as it did, if the conditions make no difference.
///
/// Each block is a pair: the failures of the trigger and of the control, in [`ARM`] runs each, made in a random order.
/// This is Fisher's test with a stratum for each block. It assumes nothing but that random order, so it also holds for
/// a test that fails in bursts, or on every third run.
pub fn p_value(blocks: &[(u32, u32)]) -> f64 {
    let mut chances = vec![1.0];
    for &(trigger, control) in blocks {
        let failures = trigger + control;
        let mut sums = vec![0.0; chances.len() + ARM as usize];
        for own in 0..=failures.min(ARM) {
            let chance = choose(ARM, own) * choose(ARM, failures - own) / choose(2 * ARM, failures);
            sums[own as usize..].iter_mut().zip(&chances).for_each(|(sum, earlier)| *sum += earlier * chance);
        }
        chances = sums;
    }
    chances[blocks.iter().map(|&(trigger, _)| trigger as usize).sum()..].iter().sum()
}

fn choose(n: u32, k: u32) -> f64 {
    (0..k).map(|at| f64::from(n.saturating_sub(at)) / f64::from(at + 1)).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values() {
        let one_in = |blocks: &[(u32, u32)]| (1.0 / p_value(blocks)).round();
        assert_eq!(one_in(&[(8, 0)]), 12870.0);
        assert_eq!(one_in(&[(7, 0)]), 1430.0);
        assert_eq!(one_in(&[(8, 0), (8, 0)]), 12870.0 * 12870.0);
        assert_eq!([one_in(&[(8, 8)]), one_in(&[(0, 3)]), one_in(&[(1, 0)])], [1.0, 1.0, 2.0]);
    }
}
