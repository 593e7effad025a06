//! Proving that no policy gains much more than the one that was found.
//!
//! Three ceilings are tried, each dearer and sharper than the one before.

use super::{choose::Choice, classes::Condensation, evaluation::Evaluation};
use crate::solve::{
    DEFAULT_TOLERANCE,
    blocks::{larger, max_norm},
    bound,
    decisions::{Decisions, NONE},
    end_components::EndComponents,
    total::Quotient,
    watch::Watch,
};

/// A ceiling will do if it is within this many times the error of the policy's own gain.
const NEAR_ENOUGH: f64 = 100.0;

/// The most that the best gain can exceed the policy's estimated gain, in any state.
pub(super) fn shortfall(
    evaluation: &Evaluation,
    choice: &Choice,
    may_end: bool,
    gain_error: f64,
    watch: &mut Watch,
) -> f64 {
    let model = evaluation.model;
    let gain = &evaluation.gain.by_state;
    let enough = larger(NEAR_ENOUGH * gain_error, DEFAULT_TOLERANCE * max_norm(gain));
    let excess = |ceiling: &dyn Fn(usize) -> f64| {
        let live = model.states().filter(|&s| evaluation.policy[s] != NONE);
        live.fold(0.0, |most, state| {
            larger(most, ceiling(state) - gain[state])
        })
    };

    let overall = larger(choice.above, if may_end { 0.0 } else { f64::MIN });
    let found = excess(&|_| overall);
    if found <= enough {
        return found;
    }

    let components = EndComponents::among(model, |_| true);
    let staying = staying_ceilings(evaluation, &components);
    let reached = best_reached(model, &components, &staying);
    let found = excess(&|state| reached[state]);
    if found <= enough {
        return found;
    }

    match best_mixture(model, components, &staying, watch) {
        Some(mixed) => excess(&|state| mixed[state].min(reached[state])),
        None => found,
    }
}

/// By end component: no policy that stays in it gains more than this.
fn staying_ceilings(evaluation: &Evaluation, components: &EndComponents) -> Vec<f64> {
    let Evaluation { model, bias, .. } = evaluation;
    let mut ceilings = vec![f64::NEG_INFINITY; components.count];
    for (state, pair) in model.all_pairs().filter(|&(_, q)| components.inside[q]) {
        let advantage = model.advantage(pair, bias[state], bias);
        let ceiling = &mut ceilings[components.of_state[state] as usize];
        *ceiling = larger(*ceiling, advantage.value + advantage.slack);
    }
    ceilings
}

/// By state: the highest ceiling of any component that it can reach, with 0 for the end.
fn best_reached(model: &Decisions, components: &EndComponents, staying: &[f64]) -> Vec<f64> {
    let successors = |state: usize| {
        let pairs = (state < model.end()).then(|| model.pairs(state));
        let pairs = pairs.unwrap_or_default();
        pairs.flat_map(|pair| model.successors(pair))
    };
    let own = |state: usize| match components.of_state.get(state) {
        None => 0.0,
        Some(&NONE) => f64::NEG_INFINITY,
        Some(&component) => staying[component as usize],
    };
    Condensation::new(model.end() + 1, successors).largest_reached(successors, own)
}

/// By state: at least the best expected ceiling of the component in which a policy settles.
///
/// That is a total: merge each component into one state, which may stop and be paid its ceiling.
fn best_mixture(
    model: &Decisions,
    components: EndComponents,
    staying: &[f64],
    watch: &mut Watch,
) -> Option<Vec<f64>> {
    let quotient = Quotient::merging(model, components);
    let stopping = quotient
        .model
        .with_rewards(quotient.paying_to_stop(staying));
    let optimum = bound::optimise(&stopping, DEFAULT_TOLERANCE / 100.0, watch).ok()?;
    let ceiling = |state: usize| {
        let value = optimum.value(&stopping, quotient.leader(state));
        let value = value.unwrap_or(0.0);
        (value + optimum.error_bound).next_up()
    };
    Some(model.states().map(ceiling).collect())
}
