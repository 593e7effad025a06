//! Bounds on the best values, and on what each action gives away.

use sa_theory::sa_core::Cancel;

use super::{
    bracket::{Bracket, Rule},
    contradictions::check_bracket,
    counted::Counted,
    events::Events,
    levels::Levels,
    pooled::{
        Pools, Wanted,
        constraint::{Constraint, Risks},
        expansion::{Expansion, Truth},
        martingale::Prior,
    },
    start::Start,
};
use crate::{ExperienceError, Interval, policy::Shares};

/// The states that get their own pooled sums, times the edges of the model, are at most this.
const STATE_POOL_WORK: usize = 20_000;
const MOST_STATE_POOLS: usize = 16;

/// Bounds on a value function: the best, or a policy's.
pub(crate) struct Bounded {
    pub bracket: Bracket,
    pub start: Interval,
}

impl Bounded {
    pub fn new(bracket: Bracket, start: Start) -> Self {
        let mut bounded = Self {
            bracket,
            start: start.model.returns_from(0),
        };
        bounded.narrow_start(start, Interval::ALL);
        bounded
    }

    /// Claims P7 and P11. An expansion's bracket, with all that the expansion and a pooled sum add to it.
    pub fn sharpened(
        expansion: &mut Expansion,
        rule: Rule,
        constraint: Option<Constraint>,
        start: Start,
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let model = expansion.counted;
        let mut bracket = expansion.bracket.clone();
        if Expansion::narrows_states(model) {
            let states = match &constraint {
                Some(constraint) => constraint.states(expansion),
                None => expansion.states(),
            };
            bracket.narrow(model, expansion.levels, rule, &states, cancel)?;
        }
        let mut bounded = Self::new(bracket, start);
        if let Some(constraint) = constraint {
            bounded.narrow_start(start, constraint.start(expansion, start));
        }
        Ok(bounded)
    }

    /// Claim B9. Takes in another interval for the start, and whatever the states' own now give.
    pub fn narrow_start(&mut self, start: Start, other: Interval) {
        let by_states = start.mean(&self.bracket.states);
        self.start = self.start.intersect(other).intersect(by_states);
    }
}

pub(crate) struct Best {
    pub values: Bounded,
    /// By pair: the most by which its Q-value is below its state's value.
    pub gaps: Vec<f64>,
}

impl Events<'_> {
    /// The event that covers the best values.
    fn levels_of_best(&self) -> &Levels {
        self.best_levels.as_ref().unwrap_or(&self.uniform)
    }

    /// The start, on that event.
    pub fn start_of_best(&self) -> Start<'_> {
        match self.best_levels {
            Some(_) => self.start_of_one(self.budget.best),
            None => self.start_of_all(),
        }
    }

    /// Claim B7 for `V*`, and then the pooling.
    pub fn bound_best(&self) -> Result<Best, ExperienceError> {
        let levels = self.levels_of_best();
        let plain = Bracket::new(
            self.model,
            levels,
            Rule::Best,
            &self.counted.values,
            self.cancel,
        )?;
        check_bracket(self.model, &plain)?;
        self.sharpen_best(&plain)
    }

    /// Claim P11 for `V*`. Adds the expansion and the pooled sums to the `plain` bracket on the best values.
    pub fn sharpen_best(&self, plain: &Bracket) -> Result<Best, ExperienceError> {
        let (model, levels) = (self.model, self.levels_of_best());
        let policy = Shares::of_choices(model, &self.pools.choices);
        let mut expansion =
            Expansion::new((model, &self.guessed), &policy, Truth::Best, levels, plain);
        let risks = Risks::two_sided(self.budget.best_pool);
        let constraint = self.pools.best.as_ref();
        let start = self.start_of_best();
        let constraint = constraint
            .map(|pool| Constraint::new(&mut expansion, pool, start, Prior::usual(), risks));
        let mut values =
            Bounded::sharpened(&mut expansion, Rule::Best, constraint, start, self.cancel)?;
        if self.budget.state_pools > 0.0
            && self.pools.best.is_some()
            && Expansion::narrows_states(model)
        {
            let states = self.pooled_by_state(&values.bracket, &mut expansion)?;
            values
                .bracket
                .narrow(model, levels, Rule::Best, &states, self.cancel)?;
            values.narrow_start(start, Interval::ALL);
        }
        let gaps = gaps(model, &values.bracket, &expansion.leads);
        Ok(Best { values, gaps })
    }

    /// Claim P11. Intervals from a pooled sum for each of some states, spread over those with the widest.
    fn pooled_by_state(
        &self,
        bracket: &Bracket,
        expansion: &mut Expansion,
    ) -> Result<Vec<Interval>, ExperienceError> {
        let model = self.model;
        let width = |state: usize| bracket.states[state].width();
        let mut wide: Vec<_> = model
            .states_at(0)
            .filter(|&state| model.visits_to(state) > 0.0)
            .collect();
        let risks = Risks::two_sided(self.budget.state_pools / wide.len() as f64);
        wide.sort_by(|&a, &b| width(b).total_cmp(&width(a)));
        let widest = width(wide[0]);
        wide.retain(|&state| width(state) >= 0.5 * widest);
        let most = (STATE_POOL_WORK / model.edges.len()).min(MOST_STATE_POOLS);
        let mut states = vec![Interval::ALL; model.end()];
        if most == 0 || wide.is_empty() {
            return Ok(states);
        }
        let chosen: Vec<_> = wide
            .iter()
            .copied()
            .step_by(wide.len().div_ceil(most))
            .collect();
        let wanted = Wanted {
            states: &chosen,
            ..Wanted::default()
        };
        for pool in Pools::new(self.counts, model, &wanted, self.cancel)?.states {
            let constraint = Constraint::new(
                expansion,
                &pool,
                self.start_of_best(),
                Prior::usual(),
                risks,
            );
            for (interval, pooled) in states.iter_mut().zip(constraint.states(expansion)) {
                *interval = interval.intersect(pooled);
            }
        }
        Ok(states)
    }
}

/// Claims B10 and P5. `leads` are the Q-values less a number that is the same throughout each state.
fn gaps(model: &Counted, bracket: &Bracket, leads: &[Interval]) -> Vec<f64> {
    let mut gaps = vec![0.0; model.pairs.len()];
    for state in model.states() {
        let pairs = model.pairs_of(state);
        let by_values = behind(&bracket.pairs[pairs.clone()]);
        let by_leads = behind(&leads[pairs.clone()]);
        for (place, pair) in pairs.enumerate() {
            let low = bracket.pairs[pair].low;
            let mut gap = by_values[place].min(by_leads[place]);
            if model.has_untried[state] {
                gap = gap.max(bracket.untried.high - low);
            }
            gaps[pair] = gap.min(bracket.states[state].high - low).max(0.0);
        }
    }
    gaps
}

/// For each interval, the most by which a number in it is below one in any other.
fn behind(intervals: &[Interval]) -> Vec<f64> {
    let (mut first, mut second) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
    for interval in intervals {
        second = second.max(first.min(interval.high));
        first = first.max(interval.high);
    }
    let rival = |interval: &Interval| {
        if interval.high == first {
            second
        } else {
            first
        }
    };
    intervals
        .iter()
        .map(|interval| rival(interval) - interval.low)
        .collect()
}
