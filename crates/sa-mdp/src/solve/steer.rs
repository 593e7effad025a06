//! Policies that head for a set of states.

use super::decisions::Decisions;
use crate::graph::Distances;

impl Distances {
    /// Gives each state found, the targets apart, a usable pair that may bring it nearer: the one
    /// that leaves it nearest on average.
    pub(super) fn steer(
        &self,
        model: &Decisions,
        usable: impl Fn(usize) -> bool,
        policy: &mut [u32],
    ) {
        let beyond = self
            .order
            .last()
            .map_or(0, |&state| self.steps[state as usize])
            + 1;
        let mean_steps = |pair: usize| -> f64 {
            let steps = model
                .successors(pair)
                .map(|next| self.steps[next].min(beyond));
            steps
                .zip(model.row(pair).1)
                .map(|(steps, p)| f64::from(steps) * p)
                .sum()
        };
        for state in self.order.iter().map(|&state| state as usize) {
            let here = self.steps[state];
            if here == 0 {
                continue;
            }
            let nearer = |&pair: &usize| model.successors(pair).any(|s| self.steps[s] < here);
            let choices = model
                .pairs(state)
                .filter(|&pair| usable(pair))
                .filter(nearer);
            let best = choices
                .map(|pair| (mean_steps(pair), pair))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, pair)) = best {
                policy[state] = pair as u32;
            }
        }
    }
}
