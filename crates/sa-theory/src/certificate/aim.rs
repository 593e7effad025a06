//! What the schedules share: the goal, the sizes of rounds, and the shares of `δ`.

use sa_core::{Structure, norms::largest};
use serde::{Deserialize, Serialize};

use super::window::Window;

/// Samples at one point come in multiples of this, which fill the vector unit.
const ROUND: u64 = 32;

/// The share of `δ` kept for the windows that only show progress.
pub(super) const PROGRESS_SHARE: f64 = 0.05;

/// The share of the residual that a window's noise is aimed at, where its point has a residual of its own.
pub(super) const HELD_NOISE_SHARE: f64 = 0.5;

/// What the schedule knows of the goal and the noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Aim {
    pub delta: f64,
    /// The residual that would end the run.
    pub residual: f64,
    /// The latest bound on a sample.
    pub sample_bound: f64,
    /// The latest mean of `Y²`, by coordinate.
    pub mean_squares: Vec<f64>,
}

impl Aim {
    /// The largest mean square, and the bound on that coordinate at which the noise would use up `share`
    /// of the residual.
    fn noisiest(&self, structure: &impl Structure, share: f64) -> (f64, f64) {
        let deviations: Vec<_> = self.mean_squares.iter().map(|v| v.sqrt()).collect();
        let top = largest(deviations.iter().copied());
        let all = structure.norm().of_box(&deviations);
        (
            top * top,
            share * self.residual * if all > 0.0 { top / all } else { 1.0 },
        )
    }

    /// Opens a window with `delta_share` of `δ`, at the rate that gets the noise down to `share` of the
    /// residual soonest.
    pub fn open(
        &self,
        structure: &impl Structure,
        point: &[f64],
        delta_share: f64,
        share: f64,
    ) -> Window {
        let (variance, goal) = self.noisiest(structure, share);
        Window::open(
            structure,
            point,
            self.delta * delta_share,
            (variance / goal + 1.5 * self.sample_bound).recip(),
        )
    }

    /// The samples that it would take to get the noise alone down to the residual.
    pub fn least_samples(&self, structure: &impl Structure) -> f64 {
        let (variance, goal) = self.noisiest(structure, 1.0);
        libm::log(2.0 * self.mean_squares.len() as f64 / self.delta)
            * (2.0 * variance / goal + self.sample_bound)
            / goal
    }
}

/// The `index`th of a sequence of shares that sums to 1.
pub(super) fn nth_share(index: u32) -> f64 {
    ((f64::from(index) + 1.0) * (f64::from(index) + 2.0)).recip()
}

/// A round for a stage that has drawn `count` samples: it grows, so that bookkeeping costs ever less.
pub(super) fn growing_round(structure: &impl Structure, count: u64) -> u64 {
    let sweep = structure.samples_per_sweep();
    (ROUND * (1 + (count as f64 / sweep).sqrt() as u64 / 128)).saturating_mul(sweep.ceil() as u64)
}
