//! The tests behind the verdicts. Each is exact: it assumes nothing of the distribution.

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

#[cfg(test)]
mod tests {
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
}
