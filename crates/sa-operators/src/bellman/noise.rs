//! The noise in one pair's sample `r + γV(s')`. The manual's page on the operators has the proofs.

use sa_core::{Growth, Noise, norms::largest};

use crate::mdp::Outcome;

/// Each slope is per unit of `r`, where `|V − V*| ≤ rW` in every state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PairNoise {
    pub pair: usize,
    /// The deviation and the size of the noise at `Q*`.
    pub deviation: f64,
    pub size: f64,
    pub deviation_slope: f64,
    pub size_slope: f64,
    /// The same at `Q = 0`, where only the reward varies.
    pub reward_deviation: f64,
    pub reward_size: f64,
    /// What they gain per unit width of an interval that holds every value.
    pub deviation_per_span: f64,
    pub size_per_span: f64,
    /// `γW(s')`: its mean, its root mean square and its largest value.
    pub mean_weight: f64,
    pub rms_weight: f64,
    pub top_weight: f64,
    /// The largest absolute reward.
    pub top_reward: f64,
    /// `1/w` for this pair.
    pub scale: f64,
}

/// The standard deviation of `value`, and its furthest distance from its mean.
fn spread(outcomes: &[Outcome], value: impl Fn(&Outcome) -> f64) -> (f64, f64) {
    // Measuring from the first outcome makes the noise exactly 0 where all are alike.
    let origin = value(&outcomes[0]);
    let mean: f64 = outcomes
        .iter()
        .map(|o| o.probability * (value(o) - origin))
        .sum();
    let size = largest(outcomes.iter().map(|o| value(o) - origin - mean));
    if size == 0.0 {
        return (0.0, 0.0);
    }
    let variance: f64 = outcomes
        .iter()
        .map(|o| o.probability * ((value(o) - origin - mean) / size).powi(2))
        .sum();
    (size * variance.sqrt(), size)
}

impl PairNoise {
    /// In the coordinate `Q/weight`. `values` is `V*` and `weights` is `W`, both by state.
    pub fn new(
        pair: usize,
        outcomes: &mut [Outcome],
        weight: f64,
        discount: f64,
        values: &[f64],
        weights: &[f64],
    ) -> Self {
        let scale = weight.recip();
        outcomes.sort_by_key(|o| o.next);
        let (deviation, size) =
            spread(outcomes, |o| scale * (o.reward + discount * values[o.next]));
        let (reward_deviation, reward_size) = spread(outcomes, |o| scale * o.reward);
        // The probability and γW of each next state.
        let next = || {
            let groups = outcomes.chunk_by(|a, b| a.next == b.next);
            groups.map(|group| {
                (
                    group.iter().map(|o| o.probability).sum::<f64>(),
                    scale * discount * weights[group[0].next],
                )
            })
        };
        let mut noise = Self {
            pair,
            deviation,
            size,
            reward_deviation,
            reward_size,
            mean_weight: next().map(|(p, w)| p * w).sum(),
            rms_weight: next().map(|(p, w)| p * w * w).sum::<f64>().sqrt(),
            top_weight: largest(next().map(|(_, w)| w)),
            top_reward: scale * largest(outcomes.iter().map(|o| o.reward)),
            scale,
            ..Self::default()
        };
        if next().count() > 1 {
            // A variable in an interval of width 1, with an atom of 1 − rest > 1/2, has variance ≤ rest(1 − rest).
            let rest = next()
                .filter(|&(p, _)| p <= 0.5)
                .map(|(p, _)| p)
                .sum::<f64>()
                .clamp(f64::MIN_POSITIVE, 0.5);
            let unit_deviation = (rest * (1.0 - rest)).sqrt();
            noise.deviation_slope = noise
                .rms_weight
                .min(2.0 * unit_deviation * noise.top_weight);
            noise.size_slope =
                largest(next().map(|(p, w)| (1.0 - 2.0 * p) * w + noise.mean_weight));
            noise.deviation_per_span = scale * discount * unit_deviation;
            noise.size_per_span = scale * discount * largest(next().map(|(p, _)| 1.0 - p));
        }
        noise
    }
}

/// The largest value of one quantity over the pairs.
pub(super) fn worst(pairs: &[PairNoise], of: impl Fn(&PairNoise) -> f64) -> f64 {
    largest(pairs.iter().map(of))
}

/// `at_zero + slope·r`, where `at_zero` was worked out at a point within `doubt` of `Q*`.
pub(super) fn growth(at_zero: f64, slope: f64, doubt: f64) -> Growth {
    Growth::linear(at_zero + slope * doubt, slope)
}

/// Caps on the deviation and on the size of any one pair's sample, as functions of the width of the sure interval.
pub(super) fn sample_caps(pairs: &[PairNoise]) -> [Growth; 2] {
    let top = |of: fn(&PairNoise) -> f64| worst(pairs, of);
    [
        Growth::linear(top(|n| n.reward_deviation), top(|n| n.deviation_per_span)),
        Growth::linear(top(|n| n.reward_size), top(|n| n.size_per_span)),
    ]
}

/// An operator's constants, but for those that depend on the start.
#[derive(Clone, Debug)]
pub(super) struct Constants {
    pub contraction_factor: f64,
    pub noise: Noise,
    /// As [`sample_caps`], for the noise of a whole step.
    pub caps: [Growth; 2],
}
