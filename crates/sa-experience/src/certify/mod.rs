//! From counts and a question to all that they prove, under one `δ`.

mod best;
mod budget;
mod conclusions;
mod estimate;
mod fixed;
mod guess;
mod policies;
mod question;
mod summary;
mod values;

use std::borrow::Cow;

use sa_mdp::{Criterion, MAX_SIZE};
use sa_theory::{
    mean::{fixed_level, uniform_level},
    sa_core::Cancel,
};

use crate::{
    ActionSets, Counts, Declaration, ExperienceError,
    bracket::{Bracket, Rule},
    counted::Counted,
    levels::Levels,
    policy::Shares,
    pooled::{Expansion, Pools, Wanted, improve},
    start::{Start, StartFrom},
};
use budget::Budget;
pub(crate) use budget::Focus;
pub use conclusions::{Conclusions, PairBounds, StateBounds, TableError};
use estimate::Solved;
pub(crate) use estimate::check_paths;
use fixed::Fixed;
pub use question::{QTable, Question, Subject};
use summary::Shown;
pub use values::{BestValues, bound_best_values};

/// The most steps of policy iteration towards the policy that seems best.
const LAST_STEPS: usize = 100;

/// Says what some counts prove. It may be asked again and again as they grow: all the answers to one
/// question hold together, except with probability `δ`.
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
    Ok(conclude(counts, &model, declared, question, focus, None)?
        .for_criterion(declared, &model.seen))
}

/// The counted model, checked against all that was declared.
pub(crate) fn counted(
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
    Counted::new(counts, declared, states)
}

/// A simulator's bracket on the best values, without pooling. The search begins from an `earlier` one.
pub(crate) fn plain_bracket(
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    earlier: Option<Bracket>,
) -> Result<Bracket, ExperienceError> {
    let budget = Budget::new(question, Focus::Values, declared, model);
    let levels = budget.best_levels(model);
    let (low, high) = match earlier {
        Some(earlier) => earlier.ends(),
        None => {
            let guess = estimate::rough_values(model);
            (guess.clone(), guess)
        }
    };
    let bracket =
        Bracket::from_guesses(model, &levels, Rule::Best, (&low, &high), &question.cancel)?;
    estimate::check_bracket(model, &bracket)?;
    Ok(bracket)
}

/// What pooling makes of the [`plain_bracket`], as [`conclude`] finds it with [`Focus::Values`].
pub(crate) fn pooled_bracket(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    plain: &Bracket,
) -> Result<Bracket, ExperienceError> {
    // In a large model only the start is pooled.
    if !Expansion::narrows_states(model) {
        return Ok(plain.clone());
    }
    let work = Work::new(counts, model, declared, question, Focus::Values, None)?;
    let bracket = work.sharpen_best(plain)?.values.bracket;
    estimate::check_bracket(model, &bracket)?;
    Ok(bracket)
}

/// The conclusions at the discount at which the bounds are worked out. A simulator may pass on its
/// [`plain_bracket`] of the same counts.
pub(crate) fn conclude(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    focus: Focus,
    plain: Option<&Bracket>,
) -> Result<Conclusions, ExperienceError> {
    let given = match &question.subject {
        Subject::Best => None,
        Subject::Table(_) if declared.criterion == Criterion::Average => {
            return Err(ExperienceError::TableOfAverage);
        }
        Subject::Table(table) => Some(table.greedy(declared)),
        Subject::Policy(policy) | Subject::FixedPolicy(policy) => Some(policy.clone()),
        Subject::Logged if focus != Focus::Fixed => return Err(ExperienceError::NoBehaviour),
        Subject::Logged => return fixed::logged(counts, model, declared, question),
    };
    let shares = given
        .as_ref()
        .map(|policy| Shares::of_policy(model, declared, policy))
        .transpose()?;
    let fixed = shares.as_ref().filter(|_| focus == Focus::Fixed);
    let work = Work::new(counts, model, declared, question, focus, fixed)?;
    let mut best = match plain {
        Some(plain) => work.sharpen_best(plain)?,
        None => work.bound_best()?,
    };

    let (Some(policy), Some(shares)) = (&given, &shares) else {
        let (choices, judged) = work.safest(&mut best)?;
        let action = |state: usize| choices[state].map(|pair| model.pairs[pair as usize].action);
        let shown = Shown {
            values: &best.values,
            rule: Rule::Best,
            policy: &Shares::of_choices(model, &choices),
            is_fitted: true,
        };
        return work.summary(&shown, &best, &judged, action);
    };
    let values = if focus == Focus::Fixed {
        Fixed::given(&work, declared, shares, policy).bound(&work.counted.values, work.cancel)?
    } else {
        work.bound_learnt(shares)?
    };
    let judged = work.judge(shares, values, &best)?;

    let action = |state: usize| policy.likeliest(state as u32);
    if let Subject::Table(table) = &question.subject {
        let shown = Shown {
            values: &best.values,
            rule: Rule::Best,
            policy: shares,
            is_fitted: true,
        };
        let mut conclusions = work.summary(&shown, &best, &judged, action)?;
        conclusions.table_error = Some(summary::table_error(model, &best, table.entries(declared)));
        return Ok(conclusions);
    }
    let shown = Shown {
        values: &judged.values,
        rule: Rule::Follow(shares),
        policy: shares,
        is_fitted: !matches!(question.subject, Subject::FixedPolicy(_)),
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
    /// The event on the best values, if they were fixed before the data, and that on all values.
    best_levels: Option<Levels>,
    uniform: Levels,
    pools: Pools,
    counts: &'a Counts,
    /// What the start is, and its weights as they were given or counted.
    start_from: StartFrom,
    start: Vec<f64>,
    /// The model without cut-offs, and its best values.
    guessed: Cow<'a, Counted>,
    counted: Solved,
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
        let can_pool = counts.is_ordered() && declared.moment.is_none();
        let budget = Budget::new(question, focus, declared, model);
        let (start_from, start) = StartFrom::new(counts, model, question)?;
        let wanted = Wanted {
            fixed: fixed.filter(|_| can_pool),
            states: &[],
            best: can_pool && budget.best_pool > 0.0,
            frozen: can_pool && budget.frozen_pools > 0.0,
            start: question.start.as_ref().map(|_| &start[..]),
            draws_start: budget.start > 0.0,
        };
        let guessed = model.without_cut_offs();
        let (pools, counted) = crate::both(
            model.edges.len(),
            || Pools::new(counts, model, &wanted, &question.cancel),
            || estimate::best_values(&guessed, model.known.returns.nearest(0.0)),
        );
        let (mut pools, counted) = (pools?, counted?);
        for (choice, &best) in pools.choices.iter_mut().zip(&counted.choices) {
            *choice = choice.or(best);
        }
        improve(&guessed, &mut pools.choices, LAST_STEPS);
        let knows_actions = declared.actions != ActionSets::Tried;
        Ok(Self {
            model,
            cancel: &question.cancel,
            budget,
            best_levels: knows_actions.then(|| budget.best_levels(model)),
            uniform: Levels::uniform(
                model,
                budget.of_pairs(budget.uniform) / (2.0 * budget.divisor),
            ),
            pools,
            counts,
            start_from,
            start,
            guessed,
            counted,
        })
    }

    /// The start, on its share of an `event` for one function that was fixed before the data.
    fn start_of_one(&self, event: f64) -> Start<'_> {
        self.start_at(|episodes| fixed_level(episodes, event * self.budget.start))
    }

    /// The start, on its share of the event for all functions at once.
    fn start_of_all(&self) -> Start<'_> {
        let shown = self.start.iter().filter(|&&share| share > 0.0).count() as f64;
        let side = self.budget.uniform * self.budget.start / 2.0;
        self.start_at(|episodes| uniform_level(episodes, shown, self.model.known.possible, side))
    }

    fn start_at(&self, level: impl Fn(f64) -> f64) -> Start<'_> {
        let episodes = match self.start_from {
            StartFrom::Episodes(episodes) if self.budget.start > 0.0 => {
                Some(episodes as f64 * self.model.scale)
            }
            _ => None,
        };
        Start {
            model: self.model,
            shares: &self.start,
            distance: episodes.map(|episodes| level(episodes) / episodes),
        }
    }
}
