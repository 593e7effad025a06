//! The tests behind the verdicts. Each is exact: it assumes nothing of the distribution.

use sa_core::Distribution;
use statrs::function::beta::checked_beta_reg;

/// The Clopper–Pearson limits for a probability seen `hits` times in `trials`. Each is wrong with
/// probability at most `alpha`.
pub fn proportion_interval(hits: u64, trials: u64, alpha: f64) -> [f64; 2] {
    let lower = |hits: u64| {
        let (k, n) = (hits as f64, trials as f64);
        // statrs is inexact only near the median, where the tail is far above alpha either way.
        let tail = |p: f64| checked_beta_reg(k, n - k + 1.0, p).unwrap_or(0.0);
        let halve = |(low, high): (f64, f64), _| match (low + high) / 2.0 {
            middle if tail(middle) < alpha => (middle, high),
            middle => (low, middle),
        };
        if hits == 0 {
            0.0
        } else {
            (0..60).fold((0.0, k / n), halve).0
        }
    };
    [lower(hits), 1.0 - lower(trials.saturating_sub(hits))]
}

/// Whether non-negative values, each with its count, refute that their mean is at most 1. The
/// false-alarm rate is at most `alpha`.
///
/// Under the claim, `∏(1 − s + sX)` has mean at most 1 for each stake `s` in `[0, 1]`, so by Markov's
/// inequality its average over the stakes reaches `1/alpha` with probability at most `alpha`. The
/// means that this does not refute form a confidence interval.
pub fn refutes_unit_mean(values: impl Iterator<Item = (f64, u64)>, alpha: f64) -> bool {
    const STAKES: [f64; 10] = [1.0, 0.8, 0.5, 0.25, 0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4];
    let mut log_wealth = [0.0; STAKES.len()];
    for (x, count) in values {
        for (sum, stake) in log_wealth.iter_mut().zip(STAKES) {
            *sum += count as f64 * (stake * (x - 1.0)).ln_1p();
        }
    }
    log_wealth
        .into_iter()
        .any(|sum| sum >= (STAKES.len() as f64 / alpha).ln())
}

/// Whether the values refute `√E[X²] ≤ bound`. Each is taken at the lower edge of its bin.
pub fn refutes_root_mean_square(values: &Distribution, bound: f64, alpha: f64) -> bool {
    let squares = values
        .histogram()
        .map(|(x, count)| (if x == 0.0 { 0.0 } else { (x / bound).powi(2) }, count));
    values.root_mean_square() > bound && refutes_unit_mean(squares, alpha)
}

/// Whether the values refute `E[Xᵖ] ≤ boundᵖ`. Each is taken at the lower edge of its bin.
pub fn refutes_moment(values: &Distribution, order: f64, bound: f64, alpha: f64) -> bool {
    let powers = values.histogram().map(|(x, count)| {
        (
            if x == 0.0 {
                0.0
            } else {
                libm::pow(x / bound, order)
            },
            count,
        )
    });
    root_moment(values, order) > bound && refutes_unit_mean(powers, alpha)
}

/// The `p`-th root of the mean of `Xᵖ`, with each value at the lower edge of its bin.
pub fn root_moment(values: &Distribution, order: f64) -> f64 {
    let sum: f64 = values
        .histogram()
        .map(|(x, count)| count as f64 * libm::pow(x, order))
        .sum();
    libm::pow(sum / values.count() as f64, order.recip())
}

#[cfg(test)]
mod tests {
    use sa_core::{rand::Rng, stream};

    use super::*;

    /// Expected limits are closed forms, or SciPy's `beta.ppf` and `beta.isf`.
    #[test]
    fn proportion_limits_match_independent_values() {
        let cases = [
            (0, 1000, [0.0, 1.0 - 1e-9f64.powf(1e-3)]),
            (50, 50, [1e-9f64.powf(0.02), 1.0]),
            (30, 1_000, [0.00782314108, 0.07499274630]),
            (500_000, 1_000_000, [0.49700062422, 0.50299937578]),
            (5_000_000, 100_000_000, [0.04986938524, 0.05013083361]),
        ];
        for (hits, trials, expected) in cases {
            let found = proportion_interval(hits, trials, 1e-9);
            assert!(
                (found[0] - expected[0]).abs() < 1e-8 && (found[1] - expected[1]).abs() < 1e-8,
                "{hits}/{trials}: {found:?}"
            );
        }
    }

    /// At a true bound the test may alarm in 5% of 400 trials. More than 50 has probability below 2e-9.
    #[test]
    fn the_mean_test_keeps_its_level_and_has_power() {
        let alarms = |bound: f64| {
            let trial = |trial| {
                let (mut rng, mut values) = (stream(3, trial, 0), Distribution::default());
                // X² is exponential with mean 1.
                (0..200).for_each(|_| values.record((-rng.random::<f64>().ln()).sqrt()));
                refutes_root_mean_square(&values, bound, 0.05)
            };
            (0..400).filter(|&t| trial(t)).count()
        };
        assert!(alarms(1.0) <= 50);
        assert!(alarms(0.75) >= 390);
    }
}
