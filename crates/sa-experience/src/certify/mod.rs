//! From counts and a question to all that they prove, under one `δ`.

mod best;
mod budget;
mod conclusions;
mod estimate;
mod policies;
mod question;
mod summary;

use sa_mdp::{Criterion, MAX_SIZE};
use sa_theory::sa_core::Cancel;

use crate::{
    ActionSets, Counts, Declaration, ExperienceError, Policy,
    bracket::{Bracket, Rule},
    counted::Counted,
    levels::{Levels, divisor},
    policy::Shares,
    pooled::{Pools, Wanted},
};
use budget::Budget;
pub(crate) use budget::Focus;
pub use conclusions::{Conclusions, PairBounds, StateBounds, TableError};
pub(crate) use estimate::check_paths;
pub use question::{QTable, Question, Subject};
use summary::Shown;

/// Of a fixed policy's part of `δ`, the Q-values of the actions that it does not take get this share.
const OFF_POLICY: f64 = 0.05;

/// Says what some counts prove. It may be asked again and again as they grow: all the answers to one
/// question hold together, except with probability `δ`. Counts that have lost their order make it a new question.
///
/// It takes the declaration on trust, where the counts do not contradict it, and so too that each outcome
/// depends on its state and action alone. [`test_assumptions`](crate::test_assumptions) tests that.
///
/// # Errors
///
/// If there are no steps, the declaration is malformed or the counts contradict it, the subject takes an
/// action that was not declared, or the work is cancelled.
pub fn certify(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    certify_scaled(counts, declared, question, 1.0)
}

/// What would be proved if every count were `scale` times as large.
pub(crate) fn certify_scaled(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
    scale: f64,
) -> Result<Conclusions, ExperienceError> {
    let model = counted(counts, declared, question)?.scaled(scale);
    let focus = match question.subject {
        Subject::Best => Focus::Safest,
        Subject::Table(_) | Subject::Policy(_) => Focus::Learnt,
        Subject::FixedPolicy(_) | Subject::Logged => Focus::Fixed,
    };
    Ok(conclude(counts, &model, declared, question, focus)?.for_criterion(declared, &model.seen))
}

/// The counted model, checked against all that was declared.
pub(crate) fn counted(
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
    let model = Counted::new(counts, declared, states)?;
    check_paths(&model, declared)?;
    Ok(model)
}

/// The bounds on the best values alone, as [`conclude`] finds them with [`Focus::Values`].
pub(crate) fn best_bracket(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
) -> Result<Bracket, ExperienceError> {
    let best = Work::new(counts, model, declared, question, Focus::Values, None)?.bound_best()?;
    estimate::check_bracket(model, &best.values.bracket)?;
    Ok(best.values.bracket)
}

/// The same without pooling, which is far quicker, starting from an earlier one if there is any.
pub(crate) fn plain_bracket(
    model: &Counted,
    question: &Question,
    earlier: Option<&Bracket>,
) -> Result<Bracket, ExperienceError> {
    let budget = Budget::new(
        question.delta.get(),
        Focus::Values,
        true,
        model.known.moment.is_none(),
    );
    let levels = Levels::fixed(model, |_| budget.best / model.pairs.len() as f64);
    let (low, high) = match earlier {
        Some(earlier) => earlier.ends(),
        None => estimate::best_values(model).map(|values| (values.clone(), values))?,
    };
    let bracket =
        Bracket::from_guesses(model, &levels, Rule::Best, (&low, &high), &question.cancel)?;
    estimate::check_bracket(model, &bracket)?;
    Ok(bracket)
}

/// The conclusions at the discount at which the bounds are worked out.
pub(crate) fn conclude(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    focus: Focus,
) -> Result<Conclusions, ExperienceError> {
    let given = match &question.subject {
        Subject::Best => None,
        Subject::Table(_) if declared.criterion == Criterion::Average => {
            return Err(ExperienceError::TableOfAverage);
        }
        Subject::Table(table) => Some(table.greedy(declared)),
        Subject::Policy(policy) | Subject::FixedPolicy(policy) => Some(policy.clone()),
        Subject::Logged if focus != Focus::Fixed => return Err(ExperienceError::NoBehaviour),
        Subject::Logged => return logged(counts, model, declared, question),
    };
    let shares = given
        .as_ref()
        .map(|policy| Shares::of_policy(model, declared, policy))
        .transpose()?;
    let fixed = shares.as_ref().filter(|_| focus == Focus::Fixed);
    let work = Work::new(counts, model, declared, question, focus, fixed)?;
    let mut best = work.bound_best()?;

    let (Some(policy), Some(shares)) = (&given, &shares) else {
        let (choices, judged) = work.safest(&mut best)?;
        let action = |state: usize| choices[state].map(|pair| model.pairs[pair as usize].action);
        let shown = Shown {
            values: &best.values,
            estimate: &work.estimate,
            rule: Rule::Best,
        };
        return work.summary(&shown, &best, &judged, action);
    };
    let values = if focus == Focus::Fixed {
        let tried = shares.by_pair.iter().filter(|&&share| share > 0.0).count();
        let taken =
            work.budget.policy * (1.0 - OFF_POLICY) / divisor(Some(policy.rows().count()), tried);
        let other = work.budget.policy * OFF_POLICY / work.divisor;
        let share = |pair: usize| {
            if shares.by_pair[pair] > 0.0 {
                taken
            } else {
                other
            }
        };
        work.bound_fixed(shares, &Levels::fixed(model, share))?
    } else {
        work.bound_learnt(shares)?
    };
    let judged = work.judge(shares, values, &best)?;

    let action = |state: usize| policy.likeliest(state as u32);
    if let Subject::Table(table) = &question.subject {
        let shown = Shown {
            values: &best.values,
            estimate: &work.estimate,
            rule: Rule::Best,
        };
        let mut conclusions = work.summary(&shown, &best, &judged, action)?;
        conclusions.table_error = Some(summary::table_error(model, &best, table.entries(declared)));
        return Ok(conclusions);
    }
    let estimate = estimate::policy_values(model, shares);
    let shown = Shown {
        values: &judged.values,
        estimate: &estimate,
        rule: Rule::Follow(shares),
    };
    work.summary(&shown, &best, &judged, action)
}

/// The behaviour is the only policy of a process in which each state's actions are taken as one.
fn logged(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let (merged, as_one) = without_actions(counts, declared);
    let merged_model = Counted::new(&merged, &as_one, model.end())?.scaled(model.scale);
    let acting = model.states().map(|state| (state as u32, 0));
    let shares = Shares::of_policy(&merged_model, &as_one, &Policy::deterministic(acting))?;
    let mut work = Work::new(counts, model, declared, question, Focus::Fixed, None)?;
    let best = work.bound_best()?;

    let on_merged = Work::new(
        &merged,
        &merged_model,
        &as_one,
        question,
        Focus::Fixed,
        Some(&shares),
    )?;
    let on_merged = Work {
        budget: work.budget,
        ..on_merged
    };
    let share = work.budget.policy / divisor(declared.states, merged_model.pairs.len());
    let mut values = on_merged.bound_fixed(&shares, &Levels::fixed(&merged_model, |_| share))?;
    estimate::check_bracket(&merged_model, &values.bracket)?;
    work.estimate = on_merged.estimate;
    values.bracket = values.bracket.on_pairs_of(model, &work.uniform);

    let mut behaviour = Shares::of_choices(model, &vec![None; model.end()]);
    for state in model
        .states()
        .filter(|&state| !model.pairs_of(state).is_empty())
    {
        behaviour.untried[state] = 0.0;
        let visits = model.visits_to(state);
        for pair in model.pairs_of(state) {
            behaviour.by_pair[pair] = model.pairs[pair].samples / visits;
        }
    }
    let likeliest = crate::policy::greedy(model, |pair| model.pairs[pair].samples);
    let action = |state: usize| likeliest[state].map(|pair| model.pairs[pair as usize].action);
    let judged = policies::Judged::by_values(values, &best);
    let shown = Shown {
        values: &judged.values,
        estimate: &work.estimate,
        rule: Rule::Follow(&behaviour),
    };
    work.summary(&shown, &best, &judged, action)
}

/// The counts and the declaration with each state's actions taken as one.
pub(crate) fn without_actions(counts: &Counts, declared: &Declaration) -> (Counts, Declaration) {
    let mut merged = Counts::new();
    merged.merge_renumbered(counts, |state| state, |_| 0);
    let mut declared = declared.clone();
    declared.actions = ActionSets::Each(1);
    declared.masks.clear();
    declared.pair_rewards.clear();
    (merged, declared)
}

/// What all the bounds of one answer share.
struct Work<'a> {
    model: &'a Counted,
    cancel: &'a Cancel,
    budget: Budget,
    /// What each pair's share of an event's probability is divided by.
    divisor: f64,
    /// The event on the best values, if they were fixed before the data, and that on all values.
    best_levels: Option<Levels>,
    uniform: Levels,
    pools: Pools,
    counts: &'a Counts,
    /// The start distribution, and the counted model's best values.
    start: Vec<f64>,
    estimate: Vec<f64>,
}

impl<'a> Work<'a> {
    fn new(
        counts: &'a Counts,
        model: &'a Counted,
        declared: &Declaration,
        question: &'a Question,
        focus: Focus,
        fixed: Option<&Shares>,
    ) -> Result<Self, ExperienceError> {
        let knows_actions = declared.actions != ActionSets::Tried;
        let can_pool = counts.is_ordered() && declared.moment.is_none();
        // A simulator may give up its order on the way, which must not change the parts.
        let is_simulator = matches!(focus, Focus::Values | Focus::Gain);
        let budget = Budget::new(
            question.delta.get(),
            focus,
            knows_actions,
            can_pool || is_simulator && declared.moment.is_none(),
        );
        let start = start_distribution(counts, model, question)?;
        let wanted = Wanted {
            fixed: fixed.filter(|_| can_pool),
            states: &[],
            best: can_pool && budget.best_pool > 0.0,
            frozen: can_pool && budget.frozen_pools > 0.0,
            start: question.start.as_ref().map(|_| &start[..]),
        };
        // A simulator tries every pair that there is, from its first round on.
        let divisor = if is_simulator {
            model.pairs.len() as f64
        } else {
            divisor(declared.pair_count(), model.pairs.len())
        };
        Ok(Self {
            model,
            cancel: &question.cancel,
            budget,
            divisor,
            best_levels: knows_actions.then(|| Levels::fixed(model, |_| budget.best / divisor)),
            uniform: Levels::uniform(model, budget.uniform / (2.0 * divisor)),
            pools: Pools::new(counts, model, &wanted, &question.cancel)?,
            counts,
            estimate: estimate::best_values(model)?,
            start,
        })
    }
}

fn start_distribution(
    counts: &Counts,
    model: &Counted,
    question: &Question,
) -> Result<Vec<f64>, ExperienceError> {
    let mut weights = match &question.start {
        Some(weights) => weights.clone(),
        None if counts.episodes() > 0 => counts.starts.clone(),
        None => model.states().map(|state| model.visits_to(state)).collect(),
    };
    weights.resize(model.end(), 0.0);
    let total: f64 = weights.iter().sum();
    if !(total.is_normal() && weights.iter().all(|&weight| weight >= 0.0)) {
        return Err(ExperienceError::BadStart);
    }
    Ok(weights.into_iter().map(|weight| weight / total).collect())
}
