//! The counted model's own values, and the checks that its steps make of the range of returns.

use sa_mdp::{Criterion, Mdp, Transition, solve::solve};

use super::best::Bounded;
use crate::{
    Declaration, ExperienceError, Interval,
    bracket::Bracket,
    counted::Counted,
    policy::{LARGEST_DISCOUNT, Shares},
};

/// The search for a path with too large a return stops after about this many visits to edges.
const PATH_WORK: usize = 50_000_000;

/// What the counted model pays for a step that was never tried: it ends, if the returns allow that.
fn unknown(model: &Counted) -> f64 {
    model.known.returns.nearest(0.0)
}

/// The best values of the counted model.
pub(crate) fn best_values(model: &Counted) -> Result<Vec<f64>, ExperienceError> {
    let mut rows = Vec::with_capacity(model.edges.len());
    for state in model.states() {
        if model.pairs_of(state).is_empty() {
            rows.push(Transition {
                state,
                action: 0,
                next: None,
                probability: 1.0,
                reward: unknown(model),
            });
        }
        for (action, pair) in model.pairs_of(state).enumerate() {
            rows.extend(model.edges_of(pair).iter().map(|edge| Transition {
                state,
                action,
                next: Some(edge.next as usize).filter(|&next| next != model.end()),
                probability: edge.share,
                reward: edge.mean,
            }));
        }
    }
    let mdp = Mdp::from_transitions(rows)?;
    // At discount 1, a loop that the counts never leave may have no total.
    let discount = model.known.discount;
    let solution =
        solve(&mdp, discount).or_else(|_| solve(&mdp, discount.min(LARGEST_DISCOUNT)))?;
    Ok(confined(model, solution.values))
}

/// A policy's values in the counted model.
pub(crate) fn policy_values(model: &Counted, policy: &Shares) -> Vec<f64> {
    let rewards = policy.rewards(model, unknown(model));
    confined(model, policy.chain(model).values(&rewards, 0.0))
}

fn confined(model: &Counted, mut values: Vec<f64>) -> Vec<f64> {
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
        for state in model.states().rev() {
            let before = reached[state];
            let after = before.intersect(after_one_step(model, state, &reached)?);
            moved = moved.max(before.width() - after.width());
            if sweeps > 0 {
                reached[state] = after;
            }
        }
        if moved <= 1e-9 * returns.width() {
            break;
        }
    }
    Ok(())
}

/// Refuses bounds that the range of returns, or each other, contradict.
pub(crate) fn check_bracket(model: &Counted, bracket: &Bracket) -> Result<(), ExperienceError> {
    for state in model.states().filter(|_| model.known.moment.is_none()) {
        after_one_step(model, state, &bracket.states)?;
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
    for edge in model.pairs_of(state).flat_map(|pair| model.edges_of(pair)) {
        let next = later[edge.next as usize];
        reached.low = reached.low.max(edge.seen.high + known.discount * next.low);
        reached.high = reached.high.min(edge.seen.low + known.discount * next.high);
    }
    let value = if reached.low > known.returns.high + tolerance(model) {
        reached.low
    } else if reached.high < known.returns.low - tolerance(model) {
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
