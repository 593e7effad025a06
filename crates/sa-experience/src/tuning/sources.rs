//! Which pairs the width of an interval comes from.

use crate::{
    Interval,
    policy::{Shares, greedy},
    proof::{
        bracket::{Bracket, Rule},
        counted::Counted,
    },
};

/// On each side, a pair adds its own width times the visits that the side's policy pays it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contribution {
    pub visits: f64,
    /// The width that its own samples leave, were the values known.
    pub own: f64,
}

pub(crate) struct Sources {
    /// By pair, for the lower side and then the upper.
    pub sides: [Vec<Contribution>; 2],
    /// By state: what its untried actions add.
    untried: Vec<f64>,
}

impl Sources {
    /// The `rules` are those of the lower side and of the upper.
    pub fn new(
        model: &Counted,
        bracket: &Bracket,
        rules: [Rule; 2],
        start: &[f64],
        estimate: &[f64],
    ) -> Self {
        let largest = start.iter().copied().fold(0.0, f64::max);
        let one_side = |is_upper: bool| {
            let mut untried = vec![0.0; model.end()];
            let side = |range: &Interval| if is_upper { range.high } else { range.low };
            let policy = match rules[usize::from(is_upper)] {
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
            let visits = policy.chain(model).visits(start, 1e-6 * largest);
            let mut contributions = vec![Contribution::default(); model.pairs.len()];
            for state in model.states() {
                let visits = visits[state].max(0.0);
                for pair in model.pairs_of(state) {
                    contributions[pair] = Contribution {
                        visits: visits * policy.by_pair[pair],
                        own: (side(&bracket.pairs[pair]) - model.mean_target(pair, &values)).abs(),
                    };
                }
                let own = side(&bracket.untried) - estimate[state];
                untried[state] = visits * policy.untried[state] * own.abs();
            }
            (contributions, untried)
        };
        let (lower, upper) = crate::both(model.edges.len(), || one_side(false), || one_side(true));
        Self {
            untried: lower.1.iter().zip(upper.1).map(|(a, b)| a + b).collect(),
            sides: [lower.0, upper.0],
        }
    }

    /// The shares of the whole width: by pair, and by state for its untried actions.
    pub fn shares(&self) -> (Vec<f64>, Vec<f64>) {
        let [lower, upper] = &self.sides;
        let both = |(lower, upper): (&Contribution, &Contribution)| {
            lower.visits * lower.own + upper.visits * upper.own
        };
        let mut pairs: Vec<f64> = lower.iter().zip(upper).map(both).collect();
        let mut untried = self.untried.clone();
        let total: f64 = pairs.iter().chain(&untried).sum();
        for share in pairs.iter_mut().chain(&mut untried) {
            *share = if total.is_normal() {
                *share / total
            } else {
                0.0
            };
        }
        (pairs, untried)
    }
}
