//! The Poisson equation of one chain, for callers with rewards of their own.

use super::poisson::Poisson;
use crate::solve::{
    afterstates::Lookahead,
    blocks::max_norm,
    decisions::{Advantage, Decisions},
};
use crate::{Criterion, Mdp};

/// The equation `u − Pu = b − mean b` of a chain, where the mean is the long-run one.
///
/// Its solutions come with no bound on their error: a caller that needs one checks the residual.
pub struct PoissonEquation<'a> {
    model: Decisions<'a>,
    policy: Vec<u32>,
}

impl<'a> PoissonEquation<'a> {
    /// For the chain that takes the first action of each state. The model's rewards are not used.
    pub fn new(chain: &'a Mdp) -> Self {
        let model = Decisions::new(chain, Criterion::Average);
        let policy = model.first_pairs();
        Self { model, policy }
    }

    /// A function from `b` to a solution `u`, both by state, that is as exact as rounding allows. Missing
    /// entries of `b` count as 0. It keeps its factors from one call to the next.
    pub fn solver(&self) -> impl FnMut(&[f64]) -> Vec<f64> + '_ {
        let mut poisson = Poisson::new(&self.model, &self.policy);
        move |rewards| {
            let term = |state: usize, pair, u: &Lookahead| {
                let drift = u.drift(state, pair);
                let value = rewards.get(state).unwrap_or(&0.0) + drift.value;
                Advantage { value, ..drift }
            };
            let size = max_norm(rewards);
            let mut u = vec![0.0; self.model.end() + 1];
            poisson.solve(term, &mut u, |u| 4.0 * f64::EPSILON * (size + max_norm(u)));
            u.pop();
            u
        }
    }
}
