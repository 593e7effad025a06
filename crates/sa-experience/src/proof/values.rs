//! The bracket on the best values by itself.

use sa_mdp::Criterion;
use sa_theory::FailureProbability;
use serde::{Deserialize, Serialize};

use super::{
    average::gain_range,
    bracket::{Bracket, Rule},
    contradictions::{check_bracket, checked_model},
    levels::{Levels, divisor},
};
use crate::{
    ActionSets, Counts, Declaration, ExperienceError, Interval, Question,
    tuning::estimate::rough_values,
};

/// Intervals for the best values, in rewards or in costs, as was declared. Unless the actions were declared,
/// "best" is among those that were tried. For the average reward, each interval is that of the gain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BestValues {
    /// By state.
    pub states: Vec<Interval>,
    /// Each state and action that was tried, in their order, with its Q-value.
    pub pairs: Vec<(u32, u32, Interval)>,
    /// The probability with which each pair's bounds may fail.
    pub pair_risk: f64,
}

/// Bounds the best values and no more, which is several times quicker than [`certify`](crate::certify).
///
/// It judges no policy and pools no errors, so the order of the steps does not matter. All its answers hold
/// together as the counts grow, except with probability `delta`.
///
/// ```
/// use sa_experience::{Counts, Declaration, Drawn, Interval, bound_best_values};
///
/// // One state and action, which returned to it a million times and paid 1 in a quarter of them.
/// let paying = |reward, times| Drawn { state: 0, action: 0, reward, next: Some(0), times };
/// let counts = Counts::from_totals(&[paying(1.0, 250_000), paying(0.0, 750_000)])?;
/// let declared = Declaration::new(0.9, Interval::new(0.0, 1.0))?;
/// let value = bound_best_values(&counts, &declared, Default::default())?.states[0];
/// assert!(value.contains(2.5) && value.width() < 0.1);
/// # Ok::<(), sa_experience::ExperienceError>(())
/// ```
///
/// # Errors
///
/// If there are no steps, or the declaration is malformed or the counts contradict it.
pub fn bound_best_values(
    counts: &Counts,
    declared: &Declaration,
    delta: FailureProbability,
) -> Result<BestValues, ExperienceError> {
    let question = Question::default();
    let model = checked_model(counts, declared, &question)?;
    let listed = model.one_step();
    // Claims B3 and B7.
    let pair_risk = delta.get() / divisor(declared.pair_count(), listed.pairs.len());
    let levels = if declared.actions == ActionSets::Tried {
        Levels::uniform(&model, pair_risk / 2.0)
    } else {
        Levels::fixed(&model, |_| pair_risk)
    };
    let guess = rough_values(&model);
    let mut bracket = Bracket::new(&model, &levels, Rule::Best, &guess, &question.cancel)?;
    check_bracket(&model, &bracket)?;

    if declared.criterion == Criterion::Average {
        let gain = gain_range(declared, bracket.states.iter().copied(), &model.seen);
        bracket.states.fill(gain);
        bracket.pairs.fill(gain);
    }
    let sign = model.known.sign;
    let pairs = listed.pairs.iter().zip(bracket.pairs);
    Ok(BestValues {
        states: listed
            .states()
            .map(|it| bracket.states[it] * sign)
            .collect(),
        pairs: pairs
            .map(|(pair, value)| (pair.state, pair.action, value * sign))
            .collect(),
        pair_risk,
    })
}
