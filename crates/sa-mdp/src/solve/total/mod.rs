//! Discount 1: the best expected total, where policies need not end.
//!
//! Loops without rewards are merged away, and the states with infinite totals are set aside. In
//! what remains some policy ends surely, and any that may not loses without limit.

mod gain;
mod quotient;

use super::{
    SolveError, StateList,
    bound::{self, Optimum},
    decisions::{Decisions, NONE},
    end_components::surely_reaching,
    solution::OwnErrors,
    watch::Watch,
};
use crate::Mdp;
pub(super) use quotient::Quotient;

/// What is certain about a pair's mean reward.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Negative,
    /// Every outcome pays exactly 0.
    Zero,
    Positive,
    /// Gains and losses cancel to within rounding.
    Unknown,
}

impl Sign {
    fn of(mdp: &Mdp, model: &Decisions, pair: usize) -> Self {
        let any = |side: f64| {
            mdp.outcomes(pair)
                .any(|outcome| side * mdp.objective().sign() * outcome.reward > 0.0)
        };
        match (any(1.0), any(-1.0)) {
            (false, false) => Self::Zero,
            (true, false) => Self::Positive,
            (false, true) => Self::Negative,
            _ if model.reward[pair] > model.reward_slack(pair) => Self::Positive,
            _ if model.reward[pair] < -model.reward_slack(pair) => Self::Negative,
            _ => Self::Unknown,
        }
    }
}

/// Solves `whole`, which is `mdp` at discount 1.
pub(super) fn optimise(
    mdp: &Mdp,
    whole: &Decisions,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Optimum, SolveError> {
    let signs: Vec<_> = (0..whole.pair_count())
        .map(|pair| Sign::of(mdp, whole, pair))
        .collect();
    let quotient = Quotient::new(whole, &signs);
    let model = &quotient.model;
    let name = |flags: &[bool]| {
        let is_flagged = |&state: &usize| flags[quotient.leader(state)];
        StateList::new(mdp, whole.states().filter(is_flagged))
    };
    let predecessors = model.predecessors();
    let mut policy = gain::gaining_loops(model, &predecessors, &quotient.signs(&signs), watch)
        .map_err(|undecided| SolveError::NoLimit {
            states: name(&undecided),
        })?;

    let gaining = |state: usize| state < model.end() && policy[state] != NONE;
    let rising = predecessors.distances(model.states().filter(|&s| gaining(s)), |_, _| true);
    let safe = surely_reaching(model, &predecessors, |s| s == model.end() || gaining(s));
    let may_rise = |pair| model.successors(pair).any(|next| rising.reaches(next));
    let may_sink = |pair| model.successors(pair).any(|next| !safe[next]);
    let torn = |state| {
        model
            .pairs(state)
            .any(|pair| may_rise(pair) && may_sink(pair))
    };
    let torn: Vec<_> = model.states().map(torn).collect();
    if torn.contains(&true) {
        return Err(SolveError::OpposedInfinities {
            states: name(&torn),
        });
    }
    rising.steer(model, |_| true, &mut policy);

    // A state that may rise without limit keeps the pairs that do not, for their Q-values, as
    // states that nothing enters.
    let is_finite = |pair| !may_rise(pair) && !may_sink(pair);
    let (finite, origin) = model.restricted(|_, pair| is_finite(pair));
    let solved = bound::optimise(&finite, tolerance, watch)?;
    let infinity = |pair| {
        if may_rise(pair) {
            f64::INFINITY
        } else {
            f64::NEG_INFINITY
        }
    };
    let mut q_values: Vec<_> = (0..model.pair_count()).map(infinity).collect();
    for (&pair, q_value) in origin.iter().zip(solved.q_values) {
        q_values[pair as usize] = q_value;
    }
    for state in model.states().filter(|&state| !rising.reaches(state)) {
        let first = || model.pairs(state).next().map_or(NONE, |pair| pair as u32);
        policy[state] = origin
            .get(solved.policy[state] as usize)
            .copied()
            .unwrap_or_else(first);
    }
    let own_errors = solved.own_errors.map(|errors| {
        let mut by_pair = vec![0.0; model.pair_count()];
        for (&pair, error) in origin.iter().zip(errors.by_pair) {
            by_pair[pair as usize] = error;
        }
        OwnErrors { by_pair, ..errors }
    });
    let merged = Optimum {
        q_values,
        policy,
        error_bound: solved.error_bound,
        own_errors,
    };
    Ok(quotient.expand(whole, &merged))
}
