//! The stakes of a [`LiveMean`](crate::LiveMean). Any will do that are finite, not negative, and set beforehand.
//!
//! Each bettor hopes to prove one gap between the true mean and a refuted one. It stakes what would be best for
//! that, if the numbers took two values and had the mean, variance and skew that they have shown so far.

use std::array;

use crate::{Goal, Interval};

pub(crate) const BETTORS: usize = 13;

/// By bettor.
pub(crate) type Stakes = [f64; BETTORS];

/// For a sign: each bettor's gap in standard deviations, and its weight. A gap of `θ` takes about `8/θ²` numbers
/// to prove, so most of the weight is on runs of 30 to 400, where each episode matters to whoever runs it.
#[rustfmt::skip]
const FOR_A_SIGN: [(f64, f64); BETTORS] = [
    (0.65, 0.03), (0.45, 0.19), (0.32, 0.32), (0.22, 0.27), (0.15, 0.07), (0.08, 0.035), (0.04, 0.025),
    (0.02, 0.02), (0.01, 0.015), (0.005, 0.01), (0.0025, 0.005), (0.0012, 0.005), (0.0005, 0.005),
];

/// For an error: the weight of the first bettor, whose gap is that error. The others serve a run that ends early.
const ON_THE_ERROR: f64 = 0.92;

/// The stakes are set anew once the numbers have grown by this share.
const STAGE: f64 = 1.0 / 8.0;

/// A bettor keeps about this share of its wealth after the worst possible number.
const KEPT: f64 = 0.02;

/// What a [`LiveMean`](crate::LiveMean) should prove soonest. Its intervals hold whatever this is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// That half the interval's width is within this.
    Error(Goal),
    /// That the mean is not 0.
    Sign,
    /// A narrow interval at any moment.
    Any,
}

/// Follows the scaled numbers, and sets the stakes.
#[derive(Clone, Debug)]
pub(crate) struct Tuner {
    aim: Aim,
    range: Interval,
    level: f64,
    /// About the most numbers that there will be.
    pub most: f64,
    /// The count at which the stakes are next set.
    due: f64,
    seen: Moments,
}

impl Tuner {
    pub fn new(aim: Aim, range: Interval, level: f64) -> Self {
        Self {
            aim,
            range,
            level,
            most: f64::INFINITY,
            due: 0.0,
            seen: Moments::default(),
        }
    }

    pub fn observe(&mut self, x: f64) {
        self.seen.add(x, 1.0);
    }

    pub fn mean(&self) -> Option<f64> {
        (self.seen.count > 0.0).then_some(self.seen.mean)
    }

    pub fn deviation(&self) -> f64 {
        let Moments { count, squares, .. } = self.cautious();
        (squares / count).sqrt()
    }

    /// The bettors' first wealth. It sums to 1, and never changes.
    pub fn weights(&self) -> [f64; BETTORS] {
        let mut weights = [(1.0 - ON_THE_ERROR) / (BETTORS - 1) as f64; BETTORS];
        weights[0] = ON_THE_ERROR;
        match self.aim {
            Aim::Error(_) => weights,
            Aim::Sign => FOR_A_SIGN.map(|(_, weight)| weight),
            Aim::Any => [1.0 / BETTORS as f64; BETTORS],
        }
    }

    /// The moments with a made-up number at each end of the range, so that a few alike do not cause a reckless bet.
    fn cautious(&self) -> Moments {
        let weight = if self.aim == Aim::Sign { 1.0 } else { 0.25 };
        let mut moments = self.seen;
        moments.add(0.0, weight);
        moments.add(1.0, weight);
        moments
    }

    /// The stakes on `x` and on `1 − x`, at the first call and whenever a new stage is due.
    pub fn new_stakes(&mut self) -> Option<[Stakes; 2]> {
        if self.seen.count < self.due {
            return None;
        }
        self.due = (self.seen.count * (1.0 + STAGE)).floor() + 1.0;
        let (seen, deviation) = (self.cautious(), self.deviation());
        let skew = seen.cubes / seen.squares;
        let centre = match self.aim {
            Aim::Sign => Interval::new(0.0, 1.0).nearest(-self.range.low / self.range.width()),
            Aim::Error(_) | Aim::Any => seen.mean,
        };
        // No run that is capped can prove a smaller gap than this.
        let least_gap = deviation * (2.0 * self.level / self.most).sqrt();
        let stakes = |centre: f64, skew: f64| {
            array::from_fn(|bettor| {
                let gap = self.gap(bettor, deviation, 1.0 - centre).max(least_gap);
                let inverse = deviation * deviation / gap - skew - centre;
                inverse.max(KEPT * centre).max(f64::EPSILON).recip()
            })
        };
        Some([stakes(centre, skew), stakes(1.0 - centre, -skew)])
    }

    /// The gap that a bettor hopes for, when there is so much `room` on the mean's other side.
    fn gap(&self, bettor: usize, deviation: f64, room: f64) -> f64 {
        match self.aim {
            Aim::Sign => deviation * FOR_A_SIGN[bettor].0,
            Aim::Error(goal) if bettor == 0 => {
                let width = self.range.width();
                let value = self.range.low + self.mean().unwrap_or(0.5) * width;
                let error = goal.error([Interval::point(value)]) / width;
                // What the other end cannot use of the width is left for this one.
                2.0 * error - error.min(room)
            }
            Aim::Error(_) | Aim::Any => deviation * 4.0 / f64::from(1 << bettor),
        }
    }
}

/// A weighted mean, and the sums of the squares and cubes of the distances from it.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
    cubes: f64,
}

impl Moments {
    fn add(&mut self, x: f64, weight: f64) {
        let (before, distance) = (self.count, x - self.mean);
        self.count += weight;
        let shift = distance * weight / self.count;
        let square = distance * shift * before;
        self.cubes +=
            square * distance * (before - weight) / self.count - 3.0 * shift * self.squares;
        self.squares += square;
        self.mean += shift;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Claim L1 needs it.
    #[test]
    fn the_weights_sum_to_one() {
        for aim in [Aim::Sign, Aim::Any, Aim::Error(Goal::Absolute(0.1))] {
            let weights = Tuner::new(aim, Interval::new(-1.0, 1.0), 3.0).weights();
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-15, "{aim:?}");
        }
    }

    #[test]
    fn the_moments_are_those_of_a_coin() {
        let mut moments = Moments::default();
        for (x, weight) in [(0.0, 1.0), (1.0, 2.0), (0.0, 7.0)] {
            moments.add(x, weight);
        }
        // With p = 0.2 they are p, p(1 − p) and p(1 − p)(1 − 2p).
        let found = [moments.mean, moments.squares / 10.0, moments.cubes / 10.0];
        for (found, expected) in found.into_iter().zip([0.2, 0.16, 0.096]) {
            assert!((found - expected).abs() < 1e-15);
        }
    }
}
