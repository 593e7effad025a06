//! Where to sample, and when to open a window. Nothing in a schedule bears on validity but the shares of
//! `δ`, which sum to at most 1: each choice is made from the past alone.

use sa_core::{Structure, Tally};

use super::{
    aim::{Aim, growing_round},
    alternate::Alternate,
    steer::Steer,
    window::Window,
};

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
        audit: bool,
    ) -> (Self, Option<Window>, u64) {
        let round = growing_round(structure, 0);
        if audit {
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

    /// After a round, which any open window has taken in: moves the tally's point, opens or closes the
    /// window, and returns the size of the next round. `samples` counts the whole run.
    pub fn next(
        &mut self,
        structure: &impl Structure,
        tally: &mut Tally,
        window: &mut Option<Window>,
        aim: &mut Aim,
        samples: u64,
    ) -> u64 {
        match (self, window.as_mut()) {
            (Self::Alternate(alternate), _) => alternate.next(structure, tally, window, aim),
            (Self::Steer(steer), Some(open)) => {
                steer.next(structure, &mut tally.point, open, aim, samples)
            }
            (_, Some(open)) => growing_round(structure, open.count),
            (_, None) => {
                aim.mean_squares = tally
                    .squares
                    .iter()
                    .map(|sum| sum / tally.count as f64)
                    .collect();
                *window = Some(aim.open(structure, &tally.point, 1.0, 0.5));
                growing_round(structure, 0)
            }
        }
    }
}
