//! Where a chain spends its time.

use super::{
    SolveError,
    blocks::max_norm,
    decisions::{Decisions, NONE},
    end_components::EndComponents,
    linear::Evaluator,
};
use crate::{Criterion, Mdp};

/// Discounted this little, visits show which state of a class is a common one.
pub(super) const SCOUTING_DISCOUNT: f64 = 1.0 - 1e-9;

/// The long-run share of its steps that a chain takes from each state, when it begins at `start`
/// and begins there again whenever it ends.
///
/// `chain` has at most one action a state, as from [`Mdp::under_policy`]. `start` has a weight for
/// each state, and need not sum to 1. The result sums to 1, and is:
///
/// - if the chain always ends, its expected visits in an episode, normalised;
/// - if it can reach one closed class, the stationary distribution of that class, periodic or not;
/// - if it can reach several, the stationary distribution of each, weighted by the probability of
///   being caught there.
///
/// It is exactly 0 at the end and in states that are unreachable or left for good, and positive in
/// all others.
///
/// # Errors
///
/// If a state has several actions, if `start` is not a weight by state with some of it off the end,
/// or if the chain mixes too slowly for double precision.
pub fn visiting_distribution(chain: &Mdp, start: &[f64]) -> Result<Vec<f64>, SolveError> {
    let start = checked_start(chain, start)?;
    let whole = Decisions::new(chain, Criterion::Total);
    let reached = chain.reachable(whole.states().filter(|&state| start[state] > 0.0));
    let (mut model, _) = whole.restricted(|state, _| reached[state]);
    let classes = EndComponents::among(&model, |_| true);
    let class_of = |state: usize| Some(classes.of_state[state]).filter(|&class| class != NONE);
    if classes.count == 0 {
        let visits = visits(&model, |_| true, &start)?;
        return normalised(
            model
                .states()
                .map(|state| reached[state].then_some(visits[state])),
        );
    }
    let members = || {
        whole
            .states()
            .filter_map(|state| Some((state, class_of(state)? as usize)))
    };
    let class_totals = |vector: &[f64]| {
        let mut totals = vec![0.0; classes.count];
        for (state, class) in members() {
            totals[class] += vector[state];
        }
        totals
    };
    let caught = match classes.count {
        1 => vec![1.0],
        _ => class_totals(&visits(&model, |state| class_of(state).is_none(), &start)?),
    };

    // Count the visits between two returns to one state of each class. A rare state would make
    // those counts overflow.
    let mut entry = vec![0.0; start.len()];
    for (state, _) in members() {
        entry[state] = 1.0;
    }
    model.criterion = Criterion::Discounted(SCOUTING_DISCOUNT);
    let scouted = visits(&model, |state| class_of(state).is_some(), &entry)?;
    model.criterion = Criterion::Total;
    let mut anchors = vec![None; classes.count];
    for (state, class) in members() {
        if anchors[class].is_none_or(|anchor: usize| scouted[state] > scouted[anchor]) {
            anchors[class] = Some(state);
        }
    }
    entry.fill(0.0);
    for pair in anchors
        .iter()
        .flatten()
        .flat_map(|&anchor| model.pairs(anchor))
    {
        for (next, p) in model.successors(pair).zip(model.row(pair).1) {
            entry[next] += p;
        }
    }
    let moves_on = |state| class_of(state).is_some_and(|c| anchors[c as usize] != Some(state));
    let tours = visits(&model, moves_on, &entry)?;
    let lengths = class_totals(&tours);
    normalised(model.states().map(|state| {
        let class = class_of(state)? as usize;
        Some(caught[class] * (tours[state] / lengths[class]))
    }))
}

/// The start as a vector of the solver's, with no weight on the end and a largest entry of 1.
fn checked_start(chain: &Mdp, start: &[f64]) -> Result<Vec<f64>, SolveError> {
    let states = chain.state_count();
    if start.len() != states {
        return Err(SolveError::StartLength {
            given: start.len(),
            states,
        });
    }
    let mut weights = vec![0.0; states + 1];
    for (state, &value) in start.iter().enumerate() {
        let name = || chain.state_name(state).into_owned();
        if !(0.0..f64::INFINITY).contains(&value) {
            return Err(SolveError::BadStart {
                state: name(),
                value,
            });
        }
        match chain.pairs(state).len() {
            0 => {}
            1 => weights[state] = value,
            actions => {
                return Err(SolveError::NotAChain {
                    state: name(),
                    actions,
                });
            }
        }
    }
    let largest = max_norm(&weights);
    if largest == 0.0 {
        return Err(SolveError::EmptyStart);
    }
    Ok(weights.into_iter().map(|weight| weight / largest).collect())
}

/// The expected visits to each state from `start`, if the chain stops on entering a state that
/// `moves_on` refuses.
fn visits(
    model: &Decisions,
    moves_on: impl Fn(usize) -> bool,
    start: &[f64],
) -> Result<Vec<f64>, SolveError> {
    let pair = |state| model.pairs(state).next().filter(|_| moves_on(state));
    let policy: Vec<_> = model
        .states()
        .map(|s| pair(s).map_or(NONE, |pair| pair as u32))
        .collect();
    let (visits, stalled_at) = Evaluator::new(model)
        .factoring(model.criterion)
        .visits(&policy, start, 0.0);
    match stalled_at {
        Some(residual) => Err(SolveError::IllConditioned {
            relative_error: residual / max_norm(start),
        }),
        None if max_norm(&visits).is_finite() => Ok(visits),
        None => Err(SolveError::Overflow),
    }
}

/// Scales weights to sum to 1. A missing weight gives 0, and any other a positive share.
fn normalised(weights: impl Iterator<Item = Option<f64>> + Clone) -> Result<Vec<f64>, SolveError> {
    let total: f64 = weights
        .clone()
        .flatten()
        .map(|weight| weight.max(0.0))
        .sum();
    if !total.is_normal() {
        return Err(SolveError::Overflow);
    }
    let share = |weight: f64| (weight / total).max(f64::MIN_POSITIVE);
    Ok(weights.map(|weight| weight.map_or(0.0, share)).collect())
}
