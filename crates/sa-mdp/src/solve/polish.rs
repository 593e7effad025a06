//! Value iteration around the few states that have just switched.
//!
//! Where states lead to those with nearby numbers, this follows a short front to its end for less
//! than the cost of one round. Elsewhere it stops at once.

use super::decisions::Decisions;

/// How many states on each side of a switch are updated.
const REACH: usize = 32;

/// With time for fewer sweeps than this, it is not worth starting.
const FEWEST_SWEEPS: usize = 64;

/// Whether a front of this size is short enough to polish.
pub(super) fn is_worthwhile(model: &Decisions, front: usize) -> bool {
    model.is_discounted() && front > 0 && sweeps(model, front) >= FEWEST_SWEEPS
}

fn sweeps(model: &Decisions, front: usize) -> usize {
    model.end() / (4 * REACH * front)
}

/// Raises the values near `front`, and switches their pairs, while that gains over `threshold`.
/// Returns by how much their sum rose.
pub(super) fn polish(
    model: &Decisions,
    front: &[usize],
    threshold: f64,
    values: &mut [f64],
    policy: &mut [u32],
) -> f64 {
    let mut rise = 0.0;
    for &centre in front {
        for _ in 0..sweeps(model, front.len()) {
            let mut settled = true;
            for state in centre.saturating_sub(REACH)..model.end().min(centre + REACH) {
                let here = values[state];
                let mut best = threshold;
                for pair in model.pairs(state) {
                    let gain = model.advantage(pair, here, values).value;
                    if gain > best {
                        (best, policy[state]) = (gain, pair as u32);
                    }
                }
                if best > threshold {
                    values[state] += best;
                    rise += values[state] - here;
                    settled = false;
                }
            }
            if settled {
                break;
            }
        }
    }
    rise
}
