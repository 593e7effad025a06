//! The policy that seems best in a counted model.

use rayon::prelude::*;

use crate::{
    HEAVY_ITEMS, Interval,
    policy::{Shares, greedy},
    proof::counted::Counted,
};

/// An action replaces the one chosen only if it leads by this many standard errors. Changes among tied
/// actions would spread the weights over pairs that the last policy does not take.
const LEAD_TO_SWITCH: f64 = 0.25;

/// For a replay, a pair is marked down by this many times a target's range, over the root of its samples.
const CAUTION: f64 = 1.2;
const STEPS_FOR_REPLAY: usize = 2;

/// About the widest range that a target could have. The counted `values` are asked for only if every state that
/// there can be has steps.
pub(crate) fn reach<V: AsRef<[f64]>>(model: &Counted, values: impl FnOnce() -> V) -> f64 {
    let known = &model.known;
    let visited = model.states().filter(|&state| model.visits_to(state) > 0.0);
    let end = f64::from(u8::from(known.can_end));
    let next_states = visited.clone().count() as f64 / model.copies() as f64 + end;
    let mut hull = if next_states.round() < known.possible {
        known.returns
    } else {
        let values = values();
        Interval::hull_of(visited.map(|state| Interval::point(values.as_ref()[state])))
    };
    if known.can_end {
        hull = hull.hull(Interval::point(0.0));
    }
    (known.returns.width()).min(known.rewards.width() + known.discount * hull.width())
}

/// Improves the choices by at most so many steps of policy iteration, with a penalty on rare pairs.
pub(crate) fn improve(model: &Counted, choices: &mut [Option<u32>], steps: usize) {
    improve_with(model, choices, steps, |pair| {
        1.0 / model.pairs[pair].samples
    });
}

/// A good policy that keeps to common pairs, so that many walkers get through a replay.
pub(crate) fn improve_for_replay(model: &Counted) -> Vec<Option<u32>> {
    let mut choices = greedy(model, |pair| model.pairs[pair].samples);
    for choice in &mut choices {
        choice.take_if(|&mut pair| model.pairs[pair as usize].samples == 0.0);
    }
    // The commonest action has no penalty, or else to end early would seem best.
    let commonest = choices.clone();
    let error = |pair: usize| 1.0 / model.pairs[pair].samples.sqrt();
    let least = |pair: usize| {
        commonest[model.pairs[pair].state as usize].map_or(0.0, |it| error(it as usize))
    };
    improve_with(model, &mut choices, STEPS_FOR_REPLAY, |pair| {
        CAUTION * (error(pair) - least(pair))
    });
    choices
}

/// The penalty on a pair is the range of a target, times its `share`.
fn improve_with(
    model: &Counted,
    choices: &mut [Option<u32>],
    steps: usize,
    share: impl Fn(usize) -> f64 + Sync,
) {
    let returns = model.known.returns;
    let accuracy = 1e-9 * returns.width();
    for _ in 0..steps {
        let policy = Shares::of_choices(model, choices);
        let mut chain = policy.chain(model);
        let mut rewards = policy.rewards(model, returns.low);
        let reach = reach(model, || chain.values(&rewards, accuracy));
        let penalty = |pair: usize| reach * share(pair);
        for (reward, choice) in rewards.iter_mut().zip(&*choices) {
            *reward -= choice.map_or(0.0, |pair| penalty(pair as usize));
        }
        let values = chain.values(&rewards, accuracy);
        // A pair's penalised Q-value, and the square of its standard error.
        let judge = |pair: usize| {
            let mean = model.mean_target(pair, &values);
            let variance = model.target_variance(pair, &values, mean);
            (mean - penalty(pair), variance / model.pairs[pair].samples)
        };
        let switches = |(state, choice): (usize, &mut Option<u32>)| {
            let before = *choice;
            let mut held = choice.map(|pair| judge(pair as usize));
            for pair in model.pairs_of(state) {
                if model.pairs[pair].samples == 0.0 || *choice == Some(pair as u32) {
                    continue;
                }
                let (score, error) = judge(pair);
                let leads = |(held, held_error): (f64, f64)| {
                    score > held + LEAD_TO_SWITCH * (error + held_error).sqrt() + accuracy
                };
                if held.is_none_or(leads) {
                    (*choice, held) = (Some(pair as u32), Some((score, error)));
                }
            }
            usize::from(*choice != before)
        };
        let states = choices.par_iter_mut().enumerate().with_min_len(HEAVY_ITEMS);
        if states.map(switches).sum::<usize>() == 0 {
            break;
        }
    }
}
