//! The events on which all the bounds of one answer hold, each with its part of `δ`.

use std::borrow::Cow;

use sa_theory::{
    mean::{fixed_level, uniform_level},
    sa_core::Cancel,
};

use super::{
    budget::{Budget, Focus},
    counted::Counted,
    levels::Levels,
    pooled::{Pools, Wanted},
    start::{Start, StartFrom},
};
use crate::{
    ActionSets, Counts, Declaration, ExperienceError, Question,
    policy::Shares,
    tuning::{
        estimate::{Solved, first_solution},
        likeliest::improve,
        sparse::is_too_sparse,
    },
};

/// The most steps of policy iteration towards the policy that seems best.
const LAST_STEPS: usize = 100;

/// What all the bounds of one answer share.
pub(crate) struct Events<'a> {
    pub model: &'a Counted,
    pub cancel: &'a Cancel,
    pub budget: Budget,
    /// The event on the best values, if they were fixed before the data, and that on all values.
    pub best_levels: Option<Levels>,
    pub uniform: Levels,
    pub pools: Pools,
    pub counts: &'a Counts,
    /// Whether they are [too sparse](is_too_sparse) to be pooled.
    pub is_sparse: bool,
    /// What the start is, and its weights as they were given or counted.
    pub start_from: StartFrom,
    pub start: Vec<f64>,
    /// The model without cut-offs, and its best values.
    pub guessed: Cow<'a, Counted>,
    pub counted: Solved,
}

impl<'a> Events<'a> {
    /// Claim B14: the events of a question, and the pools that it has a part of `δ` for. `given` is its
    /// policy, if it has one.
    pub fn new(
        counts: &'a Counts,
        model: &'a Counted,
        declared: &Declaration,
        question: &'a Question,
        focus: Focus,
        given: Option<&Shares>,
    ) -> Result<Self, ExperienceError> {
        let budget = Budget::new(question, focus, declared, model);
        let (start_from, start) = StartFrom::new(counts, model, question)?;
        let is_sparse = is_too_sparse(model, &start);
        let can_pool = counts.is_ordered() && declared.moment.is_none() && !is_sparse;
        let wanted = Wanted {
            fixed: given.filter(|_| can_pool && focus == Focus::Fixed),
            learnt: given.filter(|_| focus == Focus::Learnt),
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
            || first_solution(&guessed, is_sparse),
        );
        let (mut pools, counted) = (pools?, counted?);
        for (choice, &best) in pools.choices.iter_mut().zip(&counted.choices) {
            *choice = choice.or(best);
        }
        if !is_sparse {
            improve(&guessed, &mut pools.choices, LAST_STEPS);
        }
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
            is_sparse,
            start_from,
            start,
            guessed,
            counted,
        })
    }

    /// Claim B9 at `β`. The start, on its share of an `event` for one function that was fixed before the data.
    pub fn start_of_one(&self, event: f64) -> Start<'_> {
        self.start_at(|episodes| fixed_level(episodes, event * self.budget.start))
    }

    /// Claim B9 at `β′`. The start, on its share of the event for all functions at once.
    pub fn start_of_all(&self) -> Start<'_> {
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
