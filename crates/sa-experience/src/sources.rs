//! Which pairs the width of an interval comes from. None of this bears on validity.

use crate::{
    Interval,
    bracket::{Bracket, Rule},
    counted::Counted,
    policy::{Shares, greedy},
};

/// What each pair, and the untried actions of each state, add to a width.
pub(crate) struct Sources {
    pub pairs: Vec<f64>,
    pub untried: Vec<f64>,
    /// By pair: the width that its own samples leave, were the values known.
    pub own: Vec<f64>,
}

impl Sources {
    /// On each side, a pair adds its own width times the visits that the side's policy pays it.
    pub fn new(
        model: &Counted,
        bracket: &Bracket,
        rule: Rule,
        start: &[f64],
        estimate: &[f64],
    ) -> Self {
        let mut sources = Self {
            pairs: vec![0.0; model.pairs.len()],
            untried: vec![0.0; model.end()],
            own: vec![0.0; model.pairs.len()],
        };
        for is_upper in [false, true] {
            let side = |range: &Interval| if is_upper { range.high } else { range.low };
            let policy = match rule {
                Rule::Follow(policy) => policy.clone(),
                Rule::Best => {
                    let mut choices = greedy(model, |pair| side(&bracket.pairs[pair]));
                    for state in model
                        .states()
                        .filter(|&state| is_upper && model.has_untried[state])
                    {
                        choices[state] = None;
                    }
                    Shares::of_choices(model, &choices)
                }
            };
            let values: Vec<_> = bracket.states.iter().map(side).collect();
            let visits = policy
                .chain(model)
                .visits(start, 1e-6 * start.iter().sum::<f64>());
            for state in model.states() {
                let visits = visits[state].max(0.0);
                for pair in model.pairs_of(state) {
                    let own = (side(&bracket.pairs[pair]) - model.mean_target(pair, &values)).abs();
                    sources.own[pair] += own;
                    sources.pairs[pair] += visits * policy.by_pair[pair] * own;
                }
                let own = side(&bracket.untried) - estimate[state];
                sources.untried[state] += visits * policy.untried[state] * own.abs();
            }
        }
        sources
    }

    /// Makes each part a share of the whole.
    pub fn in_shares(mut self) -> Self {
        let total: f64 = self.pairs.iter().chain(&self.untried).sum();
        for part in self.pairs.iter_mut().chain(&mut self.untried) {
            *part = if total.is_normal() {
                *part / total
            } else {
                0.0
            };
        }
        self
    }
}
