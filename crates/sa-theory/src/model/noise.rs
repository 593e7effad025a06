//! Claim M3: how large each pair's noise can be, while the iterate is within an extent.

use super::dynamics::{Dynamics, Extent};

/// Bounds on the noise of one pair.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PairNoise {
    /// `v`: the conditional variance.
    pub variance: f64,
    /// `m`: the size.
    pub size: f64,
}

/// An outcome's target less its pair's `x̂`, as an interval.
struct Target {
    next: usize,
    probability: f64,
    middle: f64,
    slack: f64,
}

impl Dynamics {
    /// Whether a pair's step can be random.
    pub fn is_noisy(&self, pair: usize) -> bool {
        self.table.rates.is_some() || self.table.outcomes(pair).len() > 1
    }

    /// The noise of every pair, anywhere in `extent`, which must be finite.
    pub fn noise(&self, extent: &Extent) -> Vec<PairNoise> {
        let highest = self.highest_values(|q| extent.above[q]);
        let lowest = self.lowest_values(&extent.below);
        let mut targets = Vec::new();
        let of_pair = |q| {
            targets.clear();
            let outcomes = self.table.outcomes(q).iter().zip(self.surprises(q));
            targets.extend(outcomes.map(|(outcome, surprise)| {
                let (high, low) = (highest[outcome.next], lowest[outcome.next]);
                Target {
                    next: outcome.next,
                    probability: outcome.probability,
                    middle: surprise + (high + low) / 2.0,
                    slack: (high - low).abs() / 2.0,
                }
            }));
            let rounding = 2.0 * self.rounding[q];
            match &self.table.rates {
                Some(rates) => {
                    let own = [extent.below[q] + rounding, extent.above[q] + rounding];
                    when_one_is_drawn(&targets, own, rates[q])
                }
                None if self.is_noisy(q) => when_all_are_drawn(&targets, rounding),
                None => PairNoise::default(),
            }
        };
        (0..self.dim()).map(of_pair).collect()
    }
}

fn mean(targets: &[Target], of: impl Fn(&Target) -> f64) -> f64 {
    targets.iter().map(|it| it.probability * of(it)).sum()
}

fn most(targets: &[Target], of: impl Fn(&Target) -> f64) -> f64 {
    sa_core::norms::largest(targets.iter().map(of))
}

/// The noise is the target less its mean. A shift that all outcomes share leaves it as it is, so the slack
/// may also be counted from that of the likeliest next state.
fn when_all_are_drawn(targets: &[Target], rounding: f64) -> PairNoise {
    let centre = mean(targets, |it| it.middle);
    let deviation = mean(targets, |it| (it.middle - centre).powi(2)).sqrt();
    let with = |slack: &dyn Fn(&Target) -> f64| {
        let mean_slack = mean(targets, slack);
        let size = most(targets, |it| {
            (it.middle - centre).abs() + slack(it) * (1.0 - 2.0 * it.probability) + mean_slack
        });
        let deviation = deviation + mean(targets, |it| slack(it).powi(2)).sqrt();
        (deviation, size)
    };
    let (mut deviation, mut size) = with(&|it| it.slack);
    if let Some(likeliest) = (targets.iter()).max_by(|a, b| a.probability.total_cmp(&b.probability))
    {
        let other = with(&|it| f64::from(it.next != likeliest.next) * (it.slack + likeliest.slack));
        (deviation, size) = (deviation.min(other.0), size.min(other.1));
    }
    PairNoise {
        variance: (deviation + rounding).powi(2),
        size: size + rounding,
    }
}

/// The pair moves by its target less its own entry, and only when it is drawn.
fn when_one_is_drawn(targets: &[Target], [below, above]: [f64; 2], rate: f64) -> PairNoise {
    let furthest = |it: &Target| it.slack + (it.middle + below).max(above - it.middle);
    PairNoise {
        variance: rate * mean(targets, |it| furthest(it).powi(2)),
        size: 2.0 * most(targets, furthest),
    }
}
