//! Looks for Q-values at which a state's value breaks what the bounds assume of it.

use rand::Rng;
use sa_core::{ConvexValue, norms::largest, stream};

use super::StateValue;
use crate::{Mdp, OperatorError};

/// About how many points are tried in all. Every state has at least one.
const POINTS: usize = 4000;

/// How far rounding may take a slope below 0, or the sum of a state's slopes from 1.
const SLOPE_ROUNDING: f64 = 1e-9;

/// The least distance between Q-values that is tried, as a power of ten times the size of the values.
const FINEST: f64 = -7.0;

/// `horizon` bounds the expected discounted steps, and so says how large the values can be.
pub(in crate::bellman) fn audit(
    value: &StateValue,
    mdp: &Mdp,
    horizon: f64,
) -> Result<(), OperatorError> {
    let at_zero = |state| value.of(state, &vec![0.0; mdp.pairs(state).len()]);
    let gains = mdp.rewards().iter().copied();
    let gains = gains.chain(mdp.live_states().map(at_zero));
    let size = (2.0 * horizon * largest(gains.filter(|it| it.is_finite()))).clamp(1.0, 1e150);
    let mut rng = stream(0, 0, 0);
    let tries = POINTS.div_ceil(mdp.live_states().count());
    for state in mdp.live_states() {
        for _ in 0..tries {
            let centre = size * rng.random_range(-1.0..1.0);
            let spread = size * libm::exp10(rng.random_range(FINEST..0.0));
            let mut entry = |_| centre + spread * rng.random_range(-1.0..1.0);
            let [q, other] = [(); 2].map(|()| Vec::from_iter(mdp.pairs(state).map(&mut entry)));
            if let Some(fault) = fault(value, state, &q, &other) {
                let state = mdp.state_name(state).into();
                return Err(OperatorError::StateValue { state, q, fault });
            }
        }
    }
    Ok(())
}

/// What is wrong at `q`, in words that follow "it".
fn fault(value: &StateValue, state: usize, q: &[f64], other: &[f64]) -> Option<&'static str> {
    let mut slopes = vec![0.0; q.len()];
    let rounding =
        value.derivatives(state, other, &mut slopes) + value.derivatives(state, q, &mut slopes);
    let here = value.of(state, q);
    let total: f64 = slopes.iter().sum();
    let rise: f64 = (0..q.len()).map(|a| slopes[a] * (other[a] - q[a])).sum();
    if !(here + total).is_finite() {
        Some("is not finite")
    } else if slopes.iter().any(|&slope| slope < -SLOPE_ROUNDING) {
        Some("falls when one of them rises")
    } else if (total - 1.0).abs() > SLOPE_ROUNDING {
        Some("does not rise by c when all of them do")
    } else if value.is_convex && value.of(state, other) < here + rise - 4.0 * rounding {
        Some("is not convex, as was declared")
    } else {
        None
    }
}
