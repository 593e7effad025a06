//! The counted model's own values, and the checks that its steps make of the range of returns.

use rayon::prelude::*;
use sa_mdp::{Criterion, Transition, build::TransitionColumns, solve::solve};

use super::best::Bounded;
use crate::{
    Declaration, ExperienceError, Interval, LIGHT_ITEMS, bracket::Bracket, chain::LARGEST_DISCOUNT,
    counted::Counted, policy::greedy,
};

/// The search for a path with too large a return stops after about this many visits to edges.
const PATH_WORK: usize = 50_000_000;

/// The best values of a counted model, and by state the pair that earns them.
#[derive(Clone)]
pub(crate) struct Solved {
    pub values: Vec<f64>,
    pub choices: Vec<Option<u32>>,
    /// What a state without steps, or one that no step shows, was taken to be worth.
    pub unknown: f64,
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
        solve(&mdp, discount).or_else(|_| solve(&mdp, discount.min(LARGEST_DISCOUNT)))?;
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

pub(super) fn confined(model: &Counted, mut values: Vec<f64>) -> Vec<f64> {
    values.truncate(model.end());
    for value in &mut values {
        *value = model.known.returns.nearest(*value);
    }
    values.push(0.0);
    values
}

/// Refuses a range of returns that some path of steps that were seen would leave.
///
/// At discount 1 any loop with a reward would, though the bounds need only that the expected return after
/// one step is in range. So there only single steps are tried.
pub(crate) fn check_paths(model: &Counted, declared: &Declaration) -> Result<(), ExperienceError> {
    if declared.returns.is_none() || declared.moment.is_some() {
        return Ok(());
    }
    let returns = model.known.returns;
    // By state: some return from there is at least `low`, and some is at most `high`.
    let mut reached = vec![returns; model.end()];
    reached.push(Interval::default());
    let sweeps = match declared.criterion {
        Criterion::Total => 0,
        _ => PATH_WORK / (model.edges.len() + 1000),
    };
    for _ in 0..=sweeps {
        let mut moved: f64 = 0.0;
        let mut extremes = Interval::ALL;
        for state in model.states().rev() {
            let before = reached[state];
            let after = before.intersect(after_one_step(model, state, &reached)?);
            moved = moved.max(before.width() - after.width());
            extremes = extremes.intersect(after);
            if sweeps > 0 {
                reached[state] = after;
            }
        }
        // All later sweeps together move no end by more than this.
        let to_come = moved * model.known.discount / (1.0 - model.known.discount);
        let has_room =
            extremes.low + to_come <= returns.high && extremes.high - to_come >= returns.low;
        if has_room || moved <= 1e-9 * returns.width() {
            break;
        }
    }
    Ok(())
}

/// Refuses bounds that the range of returns, or each other, contradict.
pub(crate) fn check_bracket(model: &Counted, bracket: &Bracket) -> Result<(), ExperienceError> {
    if model.known.moment.is_none() {
        let states = model.states().into_par_iter().with_min_len(LIGHT_ITEMS);
        let fault =
            states.find_map_first(|state| after_one_step(model, state, &bracket.states).err());
        fault.map_or(Ok(()), Err)?;
    }
    let is_empty = |range: &Interval| range.width() < -tolerance(model);
    let of_pair = bracket
        .pairs
        .iter()
        .position(is_empty)
        .map(|pair| model.pairs[pair].state);
    match of_pair.or(bracket
        .states
        .iter()
        .position(is_empty)
        .map(|state| state as u32))
    {
        Some(state) => Err(ExperienceError::Contradiction { state }),
        None => Ok(()),
    }
}

/// As [`check_bracket`], and refuses an empty interval for the start too.
pub(crate) fn check_bounds(
    model: &Counted,
    bounds: &Bounded,
    start: &[f64],
) -> Result<(), ExperienceError> {
    check_bracket(model, &bounds.bracket)?;
    let first = start.iter().position(|&share| share > 0.0);
    match first.filter(|_| bounds.start.width() < -tolerance(model)) {
        Some(state) => Err(ExperienceError::Contradiction {
            state: state as u32,
        }),
        None => Ok(()),
    }
}

/// Some return from a state is at least the `low` of the result, and some at most its `high`, if that is
/// so of `later` for the next states.
fn after_one_step(
    model: &Counted,
    state: usize,
    later: &[Interval],
) -> Result<Interval, ExperienceError> {
    let known = &model.known;
    let mut reached = Interval::ALL;
    for edge in model.edges_from(state) {
        let mut next = later[edge.next as usize];
        if edge.is_cut_off {
            next = next.hull(known.returns);
        }
        let low = edge.seen.high + known.discount * next.low;
        let high = edge.seen.low + known.discount * next.high;
        // A comparison is one instruction, where `max` is several.
        reached.low = if low > reached.low { low } else { reached.low };
        reached.high = if high < reached.high {
            high
        } else {
            reached.high
        };
    }
    // The rewards may have been rounded to 32 bits.
    let slack = tolerance(model) + f64::from(f32::EPSILON) * known.returns.magnitude();
    let value = if reached.low > known.returns.high + slack {
        reached.low
    } else if reached.high < known.returns.low - slack {
        reached.high
    } else {
        return Ok(reached);
    };
    Err(ExperienceError::ReturnOutOfRange {
        state: state as u32,
        value: known.sign * value,
        range: known.returns * known.sign,
    })
}

fn tolerance(model: &Counted) -> f64 {
    1e-9 * (model.known.returns.magnitude() + model.known.rewards.magnitude())
}
