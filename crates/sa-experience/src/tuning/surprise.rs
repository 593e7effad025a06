//! How the policies that may yet be learnt share a part of `δ`. Any weights will do that sum to at most 1, and are
//! chosen from the past. These favour actions that seem nearly best, as a learner does.

use libm::{exp, exp2, log};

use super::likeliest::reach;
use crate::{policy::Shares, proof::pooled::past::Past};

/// There are this many temperatures, each half the one before.
const TEMPERATURES: u32 = 16;

/// `κ` of claim P15: minus the logarithm of the weight of some `choices`, which are among the pairs that the past has
/// tried, or none.
///
/// At each temperature the states choose independently, by the softmax of the counted Q-values. Choosing none has
/// the score of the best action, over the state's steps. The weight is the mean over the temperatures.
pub(crate) fn surprise(past: &Past, choices: &[Option<u32>]) -> f64 {
    let (model, returns) = (&past.model, past.model.known.returns);
    let policy = Shares::of_choices(model, &past.choices);
    let rewards = policy.rewards(model, returns.middle());
    let values = policy.chain(model).values(&rewards, 1e-9 * returns.width());
    let hottest = reach(model, || &values).max(f64::MIN_POSITIVE);

    let mut surprises = [0.0; TEMPERATURES as usize];
    for state in model.states().filter(|&state| model.visits_to(state) > 0.0) {
        let tried = model
            .pairs_of(state)
            .filter(|&pair| model.pairs[pair].samples > 0.0);
        let means: Vec<_> = tried.map(|pair| model.mean_target(pair, &values)).collect();
        let best = means.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let chosen = choices[state].map(|pair| model.mean_target(pair as usize, &values));
        let of_none = -log(model.visits_to(state));
        for (halvings, surprise) in (0..TEMPERATURES).zip(&mut surprises) {
            let score = |mean: f64| (mean - best) / hottest * exp2(f64::from(halvings));
            let total: f64 = means.iter().map(|&mean| exp(score(mean))).sum();
            *surprise += log(total + exp(of_none)) - chosen.map_or(of_none, score);
        }
    }
    let least = surprises.into_iter().fold(f64::INFINITY, f64::min);
    let total: f64 = surprises.iter().map(|surprise| exp(least - surprise)).sum();
    (least - log(total / f64::from(TEMPERATURES))) * (1.0 + 1e-6)
}
