//! Solves `Q = r + γPV(Q)` by Newton's method, which for a maximum is policy iteration.

use sa_core::{ConvexValue, norms::largest};

use super::StateValue;
use crate::{
    Mdp, OperatorError,
    solve::{Chain, solve_to},
};

/// Newton's method can go round in circles if the value is neither convex nor concave. After this many
/// rounds, plain sweeps take over until they have read so many outcomes.
const NEWTON_ROUNDS: usize = 1000;
const MOST_SWEEP_WORK: usize = 1 << 28;

/// One sweep from the states' values `v`.
struct Sweep {
    /// `r + γPv`, by pair, as are the slopes of `V` there.
    q: Vec<f64>,
    slopes: Vec<f64>,
    /// `V(q) − v`, by state.
    changes: Vec<f64>,
    /// The most that rounding has moved an entry of `q` and a change together.
    rounding: f64,
}

impl Sweep {
    fn new(value: &StateValue, mdp: &Mdp, discount: f64, v: &[f64]) -> Self {
        let sign = mdp.objective().sign();
        let (mut q, mut of_q) = (vec![0.0; mdp.pair_count()], 0f64);
        for (pair, q) in q.iter_mut().enumerate() {
            let mut size = 0.0;
            for outcome in mdp.outcomes(pair) {
                *q += outcome.probability * (sign * outcome.reward + discount * v[outcome.next]);
                size += outcome.probability * (outcome.reward.abs() + v[outcome.next].abs());
            }
            of_q = of_q.max((mdp.outcomes(pair).len() + 4) as f64 * f64::EPSILON * size);
        }
        let (mut slopes, mut changes, mut of_v) = (q.clone(), vec![0.0; v.len()], Vec::new());
        for state in mdp.live_states() {
            let own = &q[mdp.pairs(state)];
            changes[state] = value.of(state, own) - v[state];
            of_v.push(value.derivatives(state, own, &mut slopes[mdp.pairs(state)]));
        }
        Self {
            q,
            slopes,
            changes,
            rounding: of_q + largest(of_v),
        }
    }

    /// What Newton's method adds to `v`: the value of the changes, under the policy that the slopes are.
    fn correction(&self, mdp: &Mdp, discount: f64, accuracy: f64) -> Vec<f64> {
        let mut chain = Chain::new(mdp.state_count(), discount, |state, moves| {
            for pair in mdp.pairs(state) {
                let share = self.slopes[pair];
                moves.extend((mdp.outcomes(pair)).map(|o| (o.next as u32, share * o.probability)));
            }
        });
        chain.values(&self.changes, accuracy)
    }
}

/// The fixed point, in the model's own sign, and the most that an entry is off. That is the residual times
/// the `horizon`, whatever the search did.
pub(in crate::bellman) fn fixed_point(
    value: &StateValue,
    mdp: &Mdp,
    discount: f64,
    horizon: f64,
) -> Result<(Vec<f64>, f64), OperatorError> {
    let sign = mdp.objective().sign();
    let best = solve_to(mdp, discount, 1e-6)?.values;
    let mut v: Vec<_> = best.iter().map(|v| sign * v).chain([0.0]).collect();
    let mut rounds = 0;
    loop {
        let sweep = Sweep::new(value, mdp, discount, &v);
        let residual = largest(sweep.changes.iter().copied());
        let error = horizon * (residual + sweep.rounding);
        if !error.is_finite() {
            return Err(OperatorError::NoFixedPoint);
        }
        rounds += 1;
        let is_spent = rounds > NEWTON_ROUNDS + MOST_SWEEP_WORK / (mdp.outcome_count() + 200);
        if residual <= sweep.rounding || is_spent {
            return Ok((sweep.q.iter().map(|q| sign * q).collect(), error));
        }
        let steps = if rounds <= NEWTON_ROUNDS {
            sweep.correction(mdp, discount, 1e-6 * residual)
        } else {
            sweep.changes
        };
        for (v, step) in v.iter_mut().zip(steps) {
            *v += step;
        }
    }
}
