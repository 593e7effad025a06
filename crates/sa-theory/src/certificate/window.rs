//! One window of samples, and what it proves. The manual's page on the certificate has the proof.

use itertools::izip;
use rayon::prelude::*;
use sa_core::{
    Norm, Structure, Totals,
    kernel::share::{STRETCH, largest_in},
};
use serde::{Deserialize, Serialize};

/// The share of a window's `δ` that goes to the rate it was aimed with.
const AIMED_SHARE: f64 = 0.6;

/// Sums over the samples since the window opened, measured from its first point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Window {
    /// `ln(2d/δ_w)`.
    level: f64,
    /// The rates are this times a power of two, all fixed before the first sample.
    aimed_rate: f64,
    pub count: u64,
    origin: Vec<f64>,
    origin_summary: Vec<f64>,
    samples: Vec<f64>,
    summaries: Vec<f64>,
    squares: Vec<f64>,
    /// `m`: the largest declared bound on a sample.
    pub bound: f64,
    /// For rounding: the additions within a round and across them, and the furthest that a point has moved.
    longest_round: u64,
    rounds: u64,
    wander: f64,
    /// `ȳ`, the mean of the samples.
    pub mean: Vec<f64>,
    /// `φ(ȳ) − mean φ(xᵢ)`.
    pub mismatch: Vec<f64>,
}

impl Window {
    pub fn open(structure: &impl Structure, origin: &[f64], delta: f64, aimed_rate: f64) -> Self {
        let mut origin_summary = Vec::new();
        structure.summarise(origin, &mut origin_summary);
        Self {
            level: libm::log(2.0 * origin.len() as f64) - libm::log(delta),
            aimed_rate: if aimed_rate.is_normal() {
                aimed_rate
            } else {
                1.0
            },
            count: 0,
            origin: origin.to_vec(),
            samples: vec![0.0; origin.len()],
            summaries: vec![0.0; origin_summary.len()],
            squares: vec![0.0; origin.len()],
            bound: 0.0,
            longest_round: 0,
            rounds: 0,
            wander: 0.0,
            mean: origin.to_vec(),
            mismatch: vec![0.0; origin_summary.len()],
            origin_summary,
        }
    }

    /// Adds a round of samples, each of which was within `bound` of its point.
    pub fn add(&mut self, structure: &impl Structure, round: &Totals, bound: f64) {
        self.count += round.count;
        self.bound = self.bound.max(bound);
        self.longest_round = self.longest_round.max(round.count);
        self.rounds += 1;
        let count = round.count as f64;
        let weight = (self.count as f64).recip();

        let sums = [&mut self.mean, &mut self.samples, &mut self.squares];
        let [mean, samples, squares] = sums.map(|sums| sums.par_chunks_mut(STRETCH));
        let stretches = mean.zip(samples).zip(squares).enumerate();
        let wanders = stretches.map(|(index, ((mean, samples), squares))| {
            let first = index * STRETCH;
            let origin = &self.origin[first..];
            // Until the mean is found, its vector only lends its room to the moves.
            for (moved, x, origin) in izip!(&mut *mean, &round.point[first..], origin) {
                *moved = x - origin;
            }
            let wander = largest_in(mean);
            for (mean, origin, sum, new) in izip!(mean, origin, samples, &round.sum[first..]) {
                *sum += count * *mean + new;
                *mean = origin + *sum * weight;
            }
            for (sum, new) in squares.iter_mut().zip(&round.squares[first..]) {
                *sum += new;
            }
            wander
        });
        self.wander = wanders.reduce(|| self.wander, f64::max);

        // In the same way, `mismatch` lends its room to a summary until the last loop.
        structure.summarise(&round.point, &mut self.mismatch);
        let ends = self.mismatch.iter().zip(&self.origin_summary);
        for (sum, (summary, origin)) in self.summaries.iter_mut().zip(ends) {
            *sum += count * (summary - origin);
        }
        structure.summarise(&self.mean, &mut self.mismatch);
        let parts = self.origin_summary.iter().zip(&self.summaries);
        for (gap, (origin, sum)) in self.mismatch.iter_mut().zip(parts) {
            *gap = *gap - origin - sum * weight;
        }
    }

    /// Whether its vectors have the lengths of a point and of a summary.
    pub fn fits(&self, dim: usize, summary_len: usize) -> bool {
        let points = [&self.origin, &self.samples, &self.squares, &self.mean];
        let summaries = [&self.origin_summary, &self.summaries, &self.mismatch];
        points.iter().all(|point| point.len() == dim)
            && summaries.iter().all(|summary| summary.len() == summary_len)
    }

    /// `mean φ(xᵢ)`.
    pub fn mean_summary(&self) -> Vec<f64> {
        let share = (self.count.max(1) as f64).recip();
        self.origin_summary
            .iter()
            .zip(&self.summaries)
            .map(|(origin, sum)| origin + sum * share)
            .collect()
    }

    /// The mean of `Y²` in each coordinate.
    pub fn mean_squares(&self) -> Vec<f64> {
        self.squares
            .iter()
            .map(|sum| sum / self.count.max(1) as f64)
            .collect()
    }

    /// A bound on `‖M̄‖`, the norm of the mean noise.
    pub fn noise(&self, norm: &Norm) -> f64 {
        if norm.is_max() {
            return self.coordinate(largest_in(&self.squares));
        }
        norm.of_box(
            &self
                .squares
                .iter()
                .map(|&squares| self.coordinate(squares))
                .collect::<Vec<_>>(),
        )
    }

    /// `b` for a coordinate whose `Y²` sum to `squares`: the best of a few rates on the grid.
    fn coordinate(&self, squares: f64) -> f64 {
        // Squares that underflowed are counted at the most that they could be.
        let n = self.count as f64;
        let m = self.bound;
        let squares = squares + self.count as f64 * f64::MIN_POSITIVE;
        if m == 0.0 {
            return 0.0;
        }
        let at = |power: f64| {
            let share = if power == 0.0 {
                AIMED_SHARE
            } else {
                (1.0 - AIMED_SHARE) / (2.0 * power.abs() * (power.abs() + 1.0))
            };
            let t = self.aimed_rate * libm::exp2(power);
            // ψ(u)/u², where ψ(u) = −ln(1 − u) − u. For small u, a bound that does not cancel.
            let curvature = match t * m {
                u if u < 1e-3 => 0.5 / (1.0 - u),
                u if u < 1.0 => (-libm::log1p(-u) - u) / (u * u),
                _ => return f64::INFINITY,
            };
            ((self.level - libm::log(share)) / t + t * curvature * squares) / n
        };
        let ideal = (m + (squares / (2.0 * self.level)).sqrt()).recip();
        let below = libm::log2(ideal / self.aimed_rate).floor();
        // `min` passes over the NaN of a rate that underflowed, which leaves infinity: no certificate.
        let others = [below, below + 1.0]
            .into_iter()
            .filter(|&power| power != 0.0);
        others.map(at).fold(f64::INFINITY.min(at(0.0)), f64::min)
    }

    /// What rounding, and any declared bias of the sampler, can add to a residual.
    pub fn allowance(&self, structure: &impl Structure) -> f64 {
        let norm = structure.norm();
        let size = largest_in(&self.origin) + self.wander;
        let stretch = norm.coordinate_stretch();
        let additions = (self.longest_round + self.rounds + 16) as f64;
        let rounding = f64::EPSILON
            * (additions * (self.bound + 2.0 * stretch * self.wander) + 16.0 * stretch * size);
        norm.against_max().upper()
            * (rounding + structure.relative_bias() * self.bound + structure.bias())
    }
}
