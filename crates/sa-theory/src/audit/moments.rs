//! Tests of a bound on a moment. Each is exact: it assumes nothing of the distribution.

use sa_core::Distribution;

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
    values.root_mean_square() > bound && refutes_unit_mean(powers(values, 2.0, bound), alpha)
}

/// Whether the values refute `E[Xᵖ] ≤ boundᵖ`. Each is taken at the lower edge of its bin.
pub fn refutes_moment(values: &Distribution, order: f64, bound: f64, alpha: f64) -> bool {
    root_moment(values, order) > bound && refutes_unit_mean(powers(values, order, bound), alpha)
}

/// `(X/bound)ᵖ` for each bin, with its count. A value of 0 gives 0, even against a bound of 0.
fn powers(values: &Distribution, order: f64, bound: f64) -> impl Iterator<Item = (f64, u64)> {
    let ratio = move |x: f64| if x == 0.0 { 0.0 } else { x / bound };
    values
        .histogram()
        .map(move |(x, count)| (libm::pow(ratio(x), order), count))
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
