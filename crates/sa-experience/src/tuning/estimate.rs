//! The counted model's own values, from which searches and estimates begin.

use sa_mdp::{
    Transition,
    build::TransitionColumns,
    solve::{Chain, solve},
};

use crate::{ExperienceError, policy::greedy, proof::counted::Counted};

/// The best values of a counted model, and by state the pair that earns them.
#[derive(Clone)]
pub(crate) struct Solved {
    pub values: Vec<f64>,
    pub choices: Vec<Option<u32>>,
    /// What a state without steps, or one that no step shows, was taken to be worth.
    pub unknown: f64,
}

/// The solution in which what is unknown is worth nothing. A log that `is_sparse` is solved only once, so there it
/// is worth about what the log's own behaviour earns.
pub(crate) fn first_solution(model: &Counted, is_sparse: bool) -> Result<Solved, ExperienceError> {
    let unknown = if is_sparse { logged_worth(model) } else { 0.0 };
    best_values(model, model.known.returns.nearest(unknown))
}

/// The mean reward of a step, over the share of the future that a step loses to the discount and to endings.
fn logged_worth(model: &Counted) -> f64 {
    let (mut paid, mut lost) = (0.0, f64::MIN_POSITIVE);
    for pair in 0..model.pairs.len() {
        let samples = model.pairs[pair].samples;
        let rewards = model
            .edges_of(pair)
            .iter()
            .map(|edge| edge.share * edge.mean);
        paid += samples * rewards.sum::<f64>();
        lost += samples * (1.0 - model.known.discount * model.onward_share(pair)).max(0.0);
    }
    paid / lost
}

pub(crate) fn best_values(model: &Counted, unknown: f64) -> Result<Solved, ExperienceError> {
    let mut rows = TransitionColumns::with_capacity(model.edges.len());
    for state in model.states() {
        if model.pairs_of(state).is_empty() {
            rows.push(Transition {
                state,
                action: 0,
                next: None,
                probability: 1.0,
                reward: unknown,
            })?;
        }
        for (action, pair) in model.pairs_of(state).enumerate() {
            for edge in model.edges_of(pair).iter().filter(|edge| edge.share > 0.0) {
                let later = if edge.is_cut_off { unknown } else { 0.0 };
                rows.push(Transition {
                    state,
                    action,
                    next: Some(edge.next as usize).filter(|&next| next != model.end()),
                    probability: edge.share,
                    reward: edge.mean + model.known.discount * later,
                })?;
            }
        }
    }
    let mdp = rows.build().map_err(|fault| fault.error)?;
    // At discount 1, a loop that the counts never leave may have no total.
    let discount = model.known.discount;
    let solution =
        solve(&mdp, discount).or_else(|_| solve(&mdp, discount.min(Chain::LARGEST_DISCOUNT)))?;
    let values = confined(model, solution.values);
    // At discount 1 the solver's choice ends, where another that ties with it may loop.
    let mut choices = greedy(model, |pair| model.mean_target(pair, &values));
    for (state, (choice, solved)) in choices.iter_mut().zip(solution.policy).enumerate() {
        if let (Some(pair), Some(solved)) = (choice, solved) {
            *pair = model.pairs_of(state).start as u32 + mdp.actions()[solved];
        }
    }
    Ok(Solved {
        values,
        choices,
        unknown,
    })
}

/// A guess at them that is quick, and good enough for a search to begin from: a sweep each way, which carries
/// word of a reward along a chain.
pub(crate) fn rough_values(model: &Counted) -> Vec<f64> {
    let least = model.known.returns.low;
    let mut values = confined(model, vec![least; model.end()]);
    for state in model.states().rev().chain(model.states()) {
        let targets = model
            .pairs_of(state)
            .map(|pair| model.mean_target(pair, &values));
        values[state] = targets.fold(least, f64::max);
    }
    values
}

pub(crate) fn confined(model: &Counted, mut values: Vec<f64>) -> Vec<f64> {
    values.truncate(model.end());
    for value in &mut values {
        *value = model.known.returns.nearest(*value);
    }
    values.push(0.0);
    values
}
