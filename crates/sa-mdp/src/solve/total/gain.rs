//! Deciding whether the best way to stay in an end component gains or loses in the long run.

use super::Sign;
use crate::Criterion;
use crate::graph::Predecessors;
use crate::solve::SolveError;
use crate::solve::{
    decisions::{Decisions, NONE},
    end_components::EndComponents,
    iterate::{PolicyIteration, Target},
    settle::{Rest, settle},
    watch::Watch,
};

/// The discounts at which to look for a proof. Nearer 1 costs more, and decides closer cases.
const DISCOUNTS: [f64; 4] = [1.0 - 1e-2, 1.0 - 1e-5, 1.0 - 1e-8, 1.0 - 1e-11];

/// A policy that gains without limit, on part of every end component in which some policy does, and
/// [`NONE`] elsewhere. In all other components, every policy that stays loses without limit.
///
/// The model has no loops without rewards. The error flags the states of the components for which
/// neither could be proved.
pub(super) fn gaining_loops(
    model: &Decisions,
    predecessors: &Predecessors,
    signs: &[Sign],
    watch: &mut Watch,
) -> Result<Vec<u32>, Vec<bool>> {
    let mut policy = vec![NONE; model.end()];
    let may_gain = |pair: usize| matches!(signs[pair], Sign::Positive | Sign::Unknown);
    let stays = |pair| model.successors(pair).all(|next| next != model.end());
    if !(0..model.pair_count()).any(|pair| may_gain(pair) && stays(pair)) {
        return Ok(policy);
    }

    // A loop with gains and no losses needs no arithmetic.
    let lossless = EndComponents::among(model, |pair| {
        matches!(signs[pair], Sign::Positive | Sign::Zero)
    });
    let inside = |pair: usize| lossless.inside[pair];
    for (state, pair) in model
        .all_pairs()
        .filter(|&(_, pair)| inside(pair) && may_gain(pair))
    {
        policy[state] = pair as u32;
    }
    let paying = model.states().filter(|&state| policy[state] != NONE);
    predecessors
        .distances(paying, |_, pair| inside(pair))
        .steer(model, inside, &mut policy);

    let components = EndComponents::among(model, |_| true);
    let component = |state: usize| components.of_state[state] as usize;
    let mut open = vec![false; components.count];
    for (state, _) in model
        .all_pairs()
        .filter(|&(_, q)| components.inside[q] && may_gain(q))
    {
        open[component(state)] = true;
    }
    for state in model.states().filter(|&state| policy[state] != NONE) {
        open[component(state)] = false;
    }
    for discount in DISCOUNTS {
        if open.contains(&true) {
            // An attempt that fails leaves its components open.
            let _ = decide(model, &components, discount, &mut open, &mut policy, watch);
        }
    }
    if open.contains(&true) {
        return Err(model
            .states()
            .map(|s| open.get(component(s)) == Some(&true))
            .collect());
    }
    Ok(policy)
}

/// Closes the open components whose sign is proved by their values at `discount`.
///
/// Along any path, undiscounted advantages sum to the rewards plus a bounded amount. So every
/// policy loses if all of them are negative, and a policy gains from a state if its own are
/// positive wherever it can go from there.
fn decide(
    model: &Decisions,
    components: &EndComponents,
    discount: f64,
    open: &mut [bool],
    policy: &mut [u32],
    watch: &mut Watch,
) -> Result<(), SolveError> {
    let component = |state: usize| components.of_state[state] as usize;
    let (mut loops, origin) =
        model.restricted(|state, pair| components.inside[pair] && open[component(state)]);
    loops.criterion = Criterion::Discounted(discount);
    let mut run = PolicyIteration::new(&loops);
    run.run(Target::Relative(0.0), watch)?;
    let least = f64::EPSILON * loops.least_stake();
    // Each state is settled on its own scale, so that a ruinous one does not drown the others.
    // Its own advantage is then lost in rounding, unless it is pressed below 0.
    for rest in [Rest::AtZero, Rest::BelowZero] {
        let (values, chosen) = (&mut run.values, &mut run.policy);
        settle(&loops, values, chosen, rest, |_| least, watch)?;
        let is_chosen = |state: usize, pair: usize| run.policy[state] == pair as u32;
        let mut stays_open = vec![false; open.len()];
        let mut doubtful = Vec::new();
        for (state, pair) in loops.all_pairs() {
            let advantage = model.advantage(origin[pair] as usize, run.values[state], &run.values);
            stays_open[component(state)] |= advantage.value >= -advantage.slack;
            if is_chosen(state, pair) && advantage.value <= advantage.slack {
                doubtful.push(state);
            }
        }
        let may_not_gain = loops.predecessors().distances(doubtful, is_chosen);
        for (state, pair) in loops.all_pairs() {
            if is_chosen(state, pair) && open[component(state)] && !may_not_gain.reaches(state) {
                policy[state] = origin[pair];
                stays_open[component(state)] = false;
            }
        }
        for (open, stays_open) in open.iter_mut().zip(stays_open) {
            *open &= stays_open;
        }
        if !open.contains(&true) {
            break;
        }
    }
    Ok(())
}
