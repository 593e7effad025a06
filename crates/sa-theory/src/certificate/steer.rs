//! The schedule for an `f` that is affine in a summary: it steers the points so that their mean summary is
//! that of the mean sample.

use sa_core::Structure;
use serde::{Deserialize, Serialize};

use super::{
    aim::{Aim, PROGRESS_SHARE, growing_round, nth_share},
    window::Window,
};

/// Steering leaves almost no mismatch, so the noise may take this share of the residual.
const NOISE_SHARE: f64 = 0.97;

/// The warm-up lasts for this many horizons of rounds, which shrinks the start's error by `e⁶`.
const WARM_UP_HORIZONS: f64 = 6.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Steer {
    /// How many warm-up windows have been opened, until the last window is.
    pub warm_ups: Option<u32>,
    /// The summary that a point has when there is no mismatch to pay back.
    anchor: Vec<f64>,
    /// The length at which the window is replaced, or the anchor renewed.
    refresh_at: u64,
    summary: Vec<f64>,
}

impl Steer {
    pub fn start(structure: &impl Structure, point: &[f64], aim: &Aim) -> (Self, Window) {
        let window = aim.open(structure, point, PROGRESS_SHARE * nth_share(0), 1.0);
        let refresh_at = 8 * growing_round(structure, 0);
        (
            Self {
                warm_ups: Some(1),
                anchor: window.mean_summary(),
                refresh_at,
                summary: Vec::new(),
            },
            window,
        )
    }

    pub fn fits(&self, summary_len: usize) -> bool {
        self.anchor.len() == summary_len
    }

    pub fn next(
        &mut self,
        structure: &impl Structure,
        point: &mut [f64],
        window: &mut Window,
        aim: &mut Aim,
        samples: u64,
    ) -> u64 {
        let round = growing_round(
            structure,
            if self.warm_ups.is_some() {
                0
            } else {
                window.count
            },
        );
        // The accumulated mismatch is paid back over the next round, which makes it a step of value
        // iteration and leaves a mismatch of order round/count.
        let gain = window.count as f64 / round as f64;
        self.summary.clear();
        self.summary.extend(
            self.anchor
                .iter()
                .zip(&window.mismatch)
                .map(|(anchor, gap)| anchor + gain * gap),
        );
        point.copy_from_slice(&window.mean);
        structure.move_to(point, &self.summary);
        if window.count < self.refresh_at {
            return round;
        }
        if let Some(index) = self.warm_ups {
            aim.mean_squares = window.mean_squares();
            // A window keeps the largest bound that it has seen, so the last waits for that to settle.
            let settled = window.bound <= 2.0 * aim.sample_bound;
            let warm = settled
                && (samples / round) as f64 >= WARM_UP_HORIZONS * structure.horizon().max(10.0);
            let share = if warm {
                1.0 - PROGRESS_SHARE
            } else {
                PROGRESS_SHARE * nth_share(index)
            };
            *window = aim.open(structure, point, share, NOISE_SHARE);
            (self.warm_ups, self.refresh_at) = ((!warm).then_some(index + 1), samples);
        } else {
            self.refresh_at = window.count.saturating_mul(2);
        }
        self.anchor = window.mean_summary();
        round
    }
}
