//! Where to sample, and when to open a window. Nothing in a schedule bears on validity but the shares of
//! `δ`, which sum to at most 1: each choice is made from the past alone.

use sa_core::{Structure, Totals};
use serde::{Deserialize, Serialize};

use super::{
    Points,
    aim::{Aim, HELD_NOISE_SHARE, growing_round},
    alternate::Alternate,
    steer::Steer,
    window::Window,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Schedule {
    Steer(Steer),
    Alternate(Alternate),
    /// Holds one point for ever.
    Audit,
}

impl Schedule {
    /// The schedule, its first window, and the size of its first round.
    pub fn start(
        structure: &impl Structure,
        point: &[f64],
        aim: &Aim,
        points: Points,
    ) -> (Self, Option<Window>, u64) {
        let round = growing_round(structure, 0);
        if points == Points::Held {
            (Self::Audit, None, 8 * round)
        } else if structure.is_affine_in_summary() {
            let (steer, window) = Steer::start(structure, point, aim);
            (Self::Steer(steer), Some(window), round)
        } else {
            (Self::Alternate(Alternate::start(point)), None, 1)
        }
    }

    /// Whether the start has been forgotten, so that the open window shows what the run can reach.
    pub fn has_settled(&self, horizon: f64) -> bool {
        match self {
            Self::Steer(steer) => steer.warm_ups.is_none(),
            Self::Alternate(alternate) => alternate.learnt as f64 >= 1e4 * horizon,
            Self::Audit => true,
        }
    }

    /// Whether its vectors have the lengths of a point and of a summary.
    pub fn fits(&self, dim: usize, summary_len: usize) -> bool {
        match self {
            Self::Steer(steer) => steer.fits(summary_len),
            Self::Alternate(alternate) => alternate.fits(dim),
            Self::Audit => true,
        }
    }

    /// After a round, which any open window has taken in: moves `point` from the round's, opens or closes the
    /// window, and returns the size of the next round. `samples` counts the whole run.
    pub fn next(
        &mut self,
        structure: &impl Structure,
        round: &Totals,
        point: &mut [f64],
        window: &mut Option<Window>,
        aim: &mut Aim,
        samples: u64,
    ) -> u64 {
        match (self, window.as_mut()) {
            (Self::Alternate(alternate), _) => alternate.next(structure, round, point, window, aim),
            (Self::Steer(steer), Some(open)) => steer.next(structure, point, open, aim, samples),
            (_, Some(open)) => growing_round(structure, open.count),
            (_, None) => {
                aim.mean_squares = round
                    .squares
                    .iter()
                    .map(|sum| sum / round.count as f64)
                    .collect();
                *window = Some(aim.open(structure, point, 1.0, HELD_NOISE_SHARE));
                growing_round(structure, 0)
            }
        }
    }
}
