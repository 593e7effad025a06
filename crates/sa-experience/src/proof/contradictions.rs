//! Refusing a declaration that the counts, or the bounds on them, contradict.

use rayon::prelude::*;
use sa_mdp::{Criterion, MAX_SIZE};

use super::{best::Bounded, bracket::Bracket, counted::Counted};
use crate::{Counts, Declaration, ExperienceError, Interval, LIGHT_ITEMS, Question};

/// The search for a path with too large a return stops after about this many visits to edges.
const PATH_WORK: usize = 50_000_000;

/// The counted model, checked against all that was declared.
pub(crate) fn checked_model(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
) -> Result<Counted, ExperienceError> {
    let model = laid_out(counts, declared, question)?;
    check_paths(&model, declared)?;
    Ok(model)
}

/// The same without the search for a path that refutes the range of returns.
pub(crate) fn laid_out(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
) -> Result<Counted, ExperienceError> {
    if counts.steps() == 0 {
        return Err(ExperienceError::NoSteps);
    }
    let states = question.state_count();
    if states > MAX_SIZE {
        let number = u32::try_from(states - 1).unwrap_or(u32::MAX);
        return Err(ExperienceError::NumberTooLarge { number });
    }
    Counted::new(counts, declared, states)?.unrolled(declared)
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
        Some(state) => Err(ExperienceError::Contradiction {
            state: model.original(state as usize),
        }),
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
        state: model.original(state),
        value: known.sign * value,
        range: known.returns * known.sign,
    })
}

fn tolerance(model: &Counted) -> f64 {
    1e-9 * (model.known.returns.magnitude() + model.known.rewards.magnitude())
}
