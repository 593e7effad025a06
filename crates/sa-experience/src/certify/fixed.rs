//! Bounds on a policy that was fixed before the data, and on the logged behaviour.

use sa_theory::sa_core::Cancel;

use super::{
    Conclusions, Focus, Question, Work, best::Bounded, estimate, policies::Judged, summary::Shown,
    without_actions,
};
use crate::{
    Counts, Declaration, ExperienceError, Policy,
    bracket::{Bracket, Rule},
    counted::Counted,
    levels::{Levels, divisor},
    policy::Shares,
    pooled::{Expansion, Pool, Pools, Prior, Risks, Slab, Truth, Wanted},
    start::Start,
};

/// Of a fixed policy's part of `δ`, the Q-values of the actions that it does not take get this share.
const OFF_POLICY: f64 = 0.05;

/// A fixed policy, with the events on its values.
pub(super) struct Fixed<'a> {
    model: &'a Counted,
    policy: &'a Shares,
    start: Start<'a>,
    levels: Levels,
    pool: Option<&'a Pool>,
    pool_risk: f64,
}

impl<'a> Fixed<'a> {
    /// The policy of a question. No share depends on how many states it names, which may grow as they are met.
    pub fn given(
        work: &'a Work,
        declared: &Declaration,
        policy: &'a Shares,
        rows: &Policy,
    ) -> Self {
        let (budget, model) = (&work.budget, work.model);
        let mut actions = vec![0.0; model.end()];
        for (state, ..) in rows.rows() {
            actions[state as usize] += 1.0;
        }
        // Unless it is known to omit no state, the worst way to complete it and the best have an event each.
        let is_named = |state: usize| !model.seen[state] || actions[state] > 0.0;
        let is_complete = model.has_seen_all() && model.states().all(is_named);
        let event = budget.policy / if is_complete { 1.0 } else { 2.0 };

        let acted_in = model
            .states()
            .filter(|&state| !model.pairs_of(state).is_empty());
        let states = divisor(declared.acting_states(), acted_in.count());
        let of_state = budget.of_pairs(event) * (1.0 - OFF_POLICY) / states;
        let other = budget.of_pairs(event) * OFF_POLICY / budget.divisor;
        let share = |pair: usize| {
            if policy.by_pair[pair] > 0.0 {
                of_state / actions[model.pairs[pair].state as usize]
            } else {
                other
            }
        };
        Self {
            model,
            policy,
            start: work.start_of_one(event),
            levels: Levels::fixed(work.model, share),
            pool: work.pools.fixed.as_ref(),
            pool_risk: budget.policy_pool,
        }
    }

    pub fn bound(&self, guess: &[f64], cancel: &Cancel) -> Result<Bounded, ExperienceError> {
        let (model, levels) = (self.model, &self.levels);
        let rule = Rule::Follow(self.policy);
        let bracket = Bracket::new(model, levels, rule, guess, cancel)?;
        if self.pool.is_none() && !Expansion::narrows_states(model) {
            return Ok(Bounded::new(bracket, self.start));
        }
        let models = (model, &*model.without_cut_offs());
        let mut expansion = Expansion::new(models, self.policy, Truth::Policy, levels, &bracket);
        let risks = Risks::two_sided(self.pool_risk);
        let slab = self
            .pool
            .map(|pool| Slab::new(&mut expansion, pool, self.start, Prior::usual(), risks));
        Bounded::sharpened(&mut expansion, rule, slab, self.start, cancel)
    }
}

/// The behaviour is the only policy of a process in which each state's actions are taken as one.
pub(super) fn logged(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let (merged, as_one) = without_actions(counts, declared);
    let merged_model = Counted::new(&merged, &as_one, model.end())?.scaled(model.scale);
    let acting = model.states().map(|state| (state as u32, 0));
    let shares = Shares::of_policy(&merged_model, &as_one, &Policy::deterministic(acting))?;
    let work = Work::new(counts, model, declared, question, Focus::Fixed, None)?;
    let best = work.bound_best()?;

    let wanted = Wanted {
        fixed: Some(&shares).filter(|_| declared.moment.is_none()),
        start: question.start.as_ref().map(|_| &work.start[..]),
        draws_start: work.budget.start > 0.0,
        ..Wanted::default()
    };
    let pools = Pools::new(&merged, &merged_model, &wanted, work.cancel)?;
    let share = work.budget.of_pairs(work.budget.policy)
        / divisor(declared.states, merged_model.pairs.len());
    let fixed = Fixed {
        model: &merged_model,
        policy: &shares,
        start: work.start_of_one(work.budget.policy),
        levels: Levels::fixed(&merged_model, |_| share),
        pool: pools.fixed.as_ref(),
        pool_risk: work.budget.policy_pool,
    };
    let mut values = fixed.bound(&work.counted.values, work.cancel)?;
    estimate::check_bracket(&merged_model, &values.bracket)?;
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
    let judged = Judged::by_values(values, &best);
    let shown = Shown {
        values: &judged.values,
        rule: Rule::Follow(&behaviour),
        policy: &behaviour,
        is_fitted: false,
    };
    work.summary(&shown, &best, &judged, action)
}
