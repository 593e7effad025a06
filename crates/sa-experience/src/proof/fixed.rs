//! Bounds on a policy that was fixed before the data, and on the logged behaviour.

use sa_theory::sa_core::Cancel;

use super::{
    best::Bounded,
    bracket::{Bracket, Rule},
    contradictions::check_bracket,
    counted::{Counted, without_actions},
    events::Events,
    levels::{Levels, divisor},
    pooled::{
        Pools, Wanted,
        constraint::{Constraint, Risks},
        expansion::{Expansion, Truth},
        martingale::Prior,
        pool::Pool,
    },
    start::{Start, StartFrom},
};
use crate::{Declaration, ExperienceError, Policy, policy::Shares, tuning::sparse::is_too_sparse};

/// Of a fixed policy's part of `δ`, the Q-values of the actions that it does not take get this share.
const OFF_POLICY: f64 = 0.05;

/// A fixed policy, with the events on its values.
pub(crate) struct Fixed<'a> {
    model: &'a Counted,
    policy: &'a Shares,
    start: Start<'a>,
    levels: Levels,
    pool: Option<&'a Pool>,
    pool_risk: f64,
}

impl<'a> Fixed<'a> {
    /// Claim B8. The policy of a question. No share depends on how many states it names, which may grow as they are
    /// met.
    pub fn given(
        events: &'a Events,
        declared: &Declaration,
        policy: &'a Shares,
        rows: &Policy,
    ) -> Self {
        let (budget, model) = (&events.budget, events.model);
        let mut actions = vec![0.0; model.end()];
        for (state, ..) in rows.rows() {
            actions[state as usize] += 1.0;
        }
        // Unless it is known to omit no state, the worst way to complete it and the best have an event each.
        let is_named = |state: usize| !model.seen[state] || actions[state] > 0.0;
        let is_complete = model.has_seen_all() && model.states().all(is_named);
        let event = budget.policy / if is_complete { 1.0 } else { 2.0 };

        let acted_in = model
            .states_at(0)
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
            start: events.start_of_one(event),
            levels: Levels::fixed(events.model, share),
            pool: events.pools.fixed.as_ref(),
            pool_risk: budget.policy_pool,
        }
    }

    /// Claims B7 and P11 for `V^π`.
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
        let constraint = self
            .pool
            .map(|pool| Constraint::new(&mut expansion, pool, self.start, Prior::usual(), risks));
        Bounded::sharpened(&mut expansion, rule, constraint, self.start, cancel)
    }
}

/// Claim B1. The behaviour is the only policy of a process in which each state's actions are taken as one. It
/// also says whether the errors were pooled.
pub(crate) fn bound_logged(
    events: &Events,
    declared: &Declaration,
) -> Result<(Bounded, bool), ExperienceError> {
    let (counts, model) = (events.counts, events.model);
    let (merged, as_one) = without_actions(counts, declared);
    let merged_model = Counted::new(&merged, &as_one, model.one_step().end())?;
    let merged_model = merged_model.unrolled(&as_one)?.scaled(model.scale);
    let acting = model.states().map(|state| (state as u32, 0));
    let shares = Shares::of_policy(&merged_model, &as_one, &Policy::deterministic(acting))?;
    let wanted = Wanted {
        fixed: Some(&shares)
            .filter(|_| declared.moment.is_none() && !is_too_sparse(&merged_model, &events.start)),
        start: (events.start_from == StartFrom::Given).then_some(&events.start),
        draws_start: events.budget.start > 0.0,
        ..Wanted::default()
    };
    let pools = Pools::new(&merged, &merged_model, &wanted, events.cancel)?;
    let share = events.budget.of_pairs(events.budget.policy)
        / divisor(declared.states, merged_model.one_step().pairs.len());
    let fixed = Fixed {
        model: &merged_model,
        policy: &shares,
        start: events.start_of_one(events.budget.policy),
        levels: Levels::fixed(&merged_model, |_| share),
        pool: pools.fixed.as_ref(),
        pool_risk: events.budget.policy_pool,
    };
    let mut values = fixed.bound(&events.counted.values, events.cancel)?;
    check_bracket(&merged_model, &values.bracket)?;
    values.bracket = values.bracket.on_pairs_of(model, &events.uniform);
    Ok((values, pools.fixed.is_some()))
}
