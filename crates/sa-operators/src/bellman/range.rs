//! An interval that holds 0, every Q-value of a run and every sample. The manual's page on the operators
//! has the proof.

use ndarray::ArrayView1;

use super::paths::Paths;
use crate::Mdp;

/// The least interval that holds both.
fn hull((low, high): (f64, f64), (other_low, other_high): (f64, f64)) -> (f64, f64) {
    (low.min(other_low), high.max(other_high))
}

/// What the rewards allow, whatever the start. Each interval holds 0, and may be infinite.
#[derive(Clone, Debug)]
pub(super) struct SureRange {
    /// The level at which each outcome stops pushing a value outwards.
    levels: (f64, f64),
    /// The same without the *last moves*: those into a state with few steps left to earn in.
    other_levels: (f64, f64),
    /// The returns of the last moves.
    last_returns: (f64, f64),
}

impl SureRange {
    /// `offsets` are the states' values where every Q-value is 0, if those are not 0. They count as rewards, which
    /// `paths` knows nothing of.
    pub fn new(mdp: &Mdp, discount: f64, paths: Option<&Paths>, offsets: &[f64]) -> Self {
        let later = paths.map_or_else(Vec::new, |paths| paths.last_returns(discount));
        let mut range = Self {
            levels: (0.0, 0.0),
            other_levels: (0.0, 0.0),
            last_returns: (0.0, 0.0),
        };
        for (&next, &reward) in mdp.next_states().iter().zip(mdp.rewards()) {
            let ends = next as usize == mdp.end();
            let reward = reward + discount * offsets.get(next as usize).unwrap_or(&0.0);
            // A sample r + γV stays below a level L ≥ 0 if r ≤ L at the end, and r ≤ (1 − γ)L elsewhere.
            let level = if ends || reward == 0.0 {
                reward
            } else {
                reward / (1.0 - discount)
            };
            range.levels = hull(range.levels, (level, level));
            match later.get(next as usize) {
                Some(&Some((low, high))) if !ends => {
                    range.last_returns = hull(
                        range.last_returns,
                        (reward + discount * low, reward + discount * high),
                    );
                }
                _ => range.other_levels = hull(range.other_levels, (level, level)),
            }
        }
        range
    }

    /// The interval for runs from `start`.
    pub fn for_start(&self, start: ArrayView1<f64>) -> (f64, f64) {
        let start = start.iter().fold((0.0, 0.0), |all, &q| hull(all, (q, q)));
        let by_levels = hull(self.levels, start);
        let last = (start.0 + self.last_returns.0, start.1 + self.last_returns.1);
        let by_paths = hull(self.other_levels, last);
        (by_levels.0.max(by_paths.0), by_levels.1.min(by_paths.1))
    }
}
