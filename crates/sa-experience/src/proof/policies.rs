//! Bounds on what a policy earns and loses, and the choice of the safest one.

use rayon::prelude::*;

use super::{
    best::{Best, Bounded},
    bracket::{Bracket, Rule, Side},
    episodes::{frozen::Choices, replay::Replay},
    events::Events,
    pooled::{
        FREEZES, Frozen,
        constraint::{Constraint, Risks},
        expansion::{Expansion, Truth},
    },
};
use crate::{
    ExperienceError, HEAVY_ITEMS, Interval,
    policy::{Shares, greedy},
};

/// A floor that is nearer to the counted value than this share of the range is not worth a replay.
const FAR_OFF: f64 = 0.03;

/// A policy's values, and its loss against the best.
pub(crate) struct Judged {
    pub values: Bounded,
    pub losses: Vec<f64>,
    pub start_loss: f64,
    /// Whether its floor from the start is that of a replay.
    pub is_replayed: bool,
}

impl Judged {
    /// Claim B11. For a policy whose actions are not known, so that only the values bound its loss.
    pub fn by_values(values: Bounded, best: &Best) -> Self {
        let loss = |best: &Interval, own: &Interval| (best.high - own.low).max(0.0);
        let states = best
            .values
            .bracket
            .states
            .iter()
            .zip(&values.bracket.states);
        Self {
            losses: states.map(|(best, own)| loss(best, own)).collect(),
            start_loss: loss(&best.values.start, &values.start),
            is_replayed: false,
            values,
        }
    }
}

impl<'a> Events<'a> {
    /// Claims B2, B7 and P15. For a policy that may depend on the data, whose pools are the frozen ones.
    pub fn bound_learnt(&self, policy: &Shares) -> Result<Bounded, ExperienceError> {
        let (rule, start) = (Rule::Follow(policy), self.start_of_all());
        let bracket = Bracket::new(
            self.model,
            &self.uniform,
            rule,
            &self.counted.values,
            self.cancel,
        )?;
        let (low, high) = bracket.ends();
        let mut values = Bounded::new(bracket, start);
        let risks = Risks::two_sided(self.budget.frozen_pools / FREEZES as f64);
        let per_thread = HEAVY_ITEMS.div_ceil(self.model.edges.len());
        let frozen = self.pools.frozen.par_iter().with_min_len(per_thread);
        let pooled = frozen.map(|frozen| self.bound_frozen(frozen, (&low, &high), risks));
        for pooled in pooled.collect::<Result<Vec<_>, _>>()? {
            values.bracket.intersect(&pooled.bracket);
            values.narrow_start(start, pooled.start);
        }
        Ok(values)
    }

    /// Claims P14 and P15. For a policy that is fixed for the later steps, whatever is done in the states it omits.
    fn bound_frozen(
        &self,
        frozen: &Frozen,
        guesses: (&[f64], &[f64]),
        risks: Risks,
    ) -> Result<Bounded, ExperienceError> {
        let (policy, levels) = (&frozen.policy, &self.uniform);
        let bracket = Bracket::from_guesses(
            self.model,
            levels,
            Rule::Follow(policy),
            guesses,
            self.cancel,
        )?;
        let mut expansion = Expansion::new(
            (self.model, &self.guessed),
            policy,
            Truth::Policy,
            levels,
            &bracket,
        );
        let start = self.start_of_all();
        let constraint =
            Constraint::new(&mut expansion, &frozen.pool, start, frozen.prior(), risks);
        Bounded::sharpened(
            &mut expansion,
            Rule::Follow(policy),
            Some(constraint),
            start,
            self.cancel,
        )
    }

    /// Claim B11. Bounds a policy's loss by the values, and by what its actions give away along its path.
    pub fn judge(
        &self,
        policy: &Shares,
        mut values: Bounded,
        best: &Best,
    ) -> Result<Judged, ExperienceError> {
        let model = self.model;
        let optimal = &best.values.bracket;
        let mut gaps = vec![0.0; model.end()];
        let mut ceiling = vec![0.0; model.end() + 1];
        for state in model.states() {
            let high = optimal.states[state].high;
            let tried = policy
                .taken(model, state)
                .map(|(pair, share)| share * best.gaps[pair]);
            let untried = policy.untried[state] * (high - optimal.untried.low).max(0.0);
            gaps[state] = tried.sum::<f64>() + untried;
            ceiling[state] = (high - values.bracket.states[state].low).max(0.0);
        }
        let side = Side::of_bonus(model, &self.uniform, policy, &gaps, ceiling);
        let mut losses = side.solve(&vec![0.0; model.end() + 1], self.cancel)?.states;
        let seen = model.states().filter(|&state| model.seen[state]);
        if model.has_seen_all() && seen.clone().all(|state| gaps[state] == 0.0) {
            // A sweep then scales with the bound, so if it lowers one bound it lowers every multiple of it.
            let swept = side.sweep_once(&losses).states;
            let falls = |state: usize| swept[state] < losses[state] || losses[state] == 0.0;
            if model.known.discount < 1.0 || seen.clone().all(falls) {
                seen.for_each(|state| losses[state] = 0.0);
            }
        }
        let start = self.start_of_all();
        let unseen = if model.has_seen_all() {
            0.0
        } else {
            model.known.returns.width()
        };
        let along_path = start.most(|state| losses[state], unseen);

        // What loses little of a high value has a high floor.
        for state in model.states() {
            let own = &mut values.bracket.states[state];
            own.low = own.low.max(optimal.states[state].low - losses[state]);
        }
        let floor = Interval::new(best.values.start.low - along_path, f64::INFINITY);
        values.narrow_start(start, floor);
        let start_loss = along_path
            .min(best.values.start.high - values.start.low)
            .max(0.0);
        Ok(Judged {
            values,
            losses,
            start_loss,
            is_replayed: false,
        })
    }

    /// Claim E10. A frozen policy whose replay gives more than the `floor` that there is, if that is far off.
    fn replayed(
        &self,
        floor: f64,
        replay: impl FnOnce() -> Option<Replay<'a>>,
    ) -> Result<Option<(Choices, f64)>, ExperienceError> {
        let (model, values) = (self.model, &self.counted.values);
        let counted: f64 = self
            .start
            .iter()
            .zip(values)
            .map(|(share, value)| share * value)
            .sum();
        let is_far_off = counted - floor > FAR_OFF * model.known.returns.width();
        if !(is_far_off && self.budget.frozen_replays > 0.0 && model.scale == 1.0) {
            return Ok(None);
        }
        let Some(replay) = replay().filter(|replay| !replay.starts_drift(|state| values[state]))
        else {
            return Ok(None);
        };
        let safest = self.safest_frozen(&replay)?;
        Ok(safest.filter(|&(_, own)| own > floor && own <= counted))
    }

    /// Claims B2, B11 and P14. The policy with the highest floor from the start, of those that are worth a try.
    pub fn safest(
        &self,
        best: &mut Best,
        replay: impl FnOnce() -> Option<Replay<'a>>,
    ) -> Result<(Vec<Option<u32>>, Judged), ExperienceError> {
        let model = self.model;
        let (low, high) = best.values.bracket.ends();
        let floors = Side::lower(model, &self.uniform, Rule::Best).solve(&low, self.cancel)?;
        // Where the floors tie, as when all are trivial, the best evidence decides.
        let tie_break = |pair: usize| {
            let is_likeliest =
                self.pools.choices[model.pairs[pair].state as usize] == Some(pair as u32);
            f64::from(u8::from(is_likeliest)) * 1e-12 * model.known.returns.magnitude()
        };
        let cautious = greedy(model, |pair| floors.pairs[pair] + tie_break(pair));

        let mut candidates = vec![(&cautious, None)];
        if self.pools.choices != cautious {
            candidates.push((&self.pools.choices, None));
        }
        candidates.extend(self.pools.frozen.iter().map(|it| (&it.choices, Some(it))));
        let optimal = &*best;
        let risks = Risks {
            lower: self.budget.frozen_pools / FREEZES as f64,
            upper: None,
        };
        let judge = |(choices, frozen): (&Vec<Option<u32>>, Option<&Frozen>)| {
            let policy = Shares::of_choices(model, choices);
            let values = match frozen {
                Some(frozen) => self.bound_frozen(frozen, (&floors.states, &high), risks)?,
                None => {
                    let (above, guess) = (&optimal.values.bracket, &floors.states);
                    let bracket =
                        Bracket::under(above, model, &self.uniform, &policy, guess, self.cancel)?;
                    Bounded::new(bracket, self.start_of_all())
                }
            };
            self.judge(&policy, values, optimal)
        };
        let per_thread = HEAVY_ITEMS.div_ceil(model.edges.len());
        let judged = candidates
            .par_iter()
            .copied()
            .with_min_len(per_thread)
            .map(judge);
        let mut judged = judged.collect::<Result<Vec<_>, ExperienceError>>()?;

        let highest = judged.iter().map(|it| it.values.start.low);
        let replayed = self.replayed(highest.fold(f64::NEG_INFINITY, f64::max), replay)?;
        if let Some((choices, floor)) = &replayed {
            let mut own = judge((choices, None))?;
            own.is_replayed = *floor > own.values.start.low;
            own.values.start.low = own.values.start.low.max(*floor);
            own.start_loss = own
                .start_loss
                .min(optimal.values.start.high - floor)
                .max(0.0);
            candidates.push((choices, None));
            judged.push(own);
        }

        let mut safest = 0;
        for (index, candidate) in judged.iter().enumerate() {
            // Every policy here takes only actions that were tried, so the best values are above its floor.
            for (optimal, own) in best
                .values
                .bracket
                .states
                .iter_mut()
                .zip(&candidate.values.bracket.states)
            {
                optimal.low = optimal.low.max(own.low);
            }
            best.values.narrow_start(
                self.start_of_best(),
                Interval::new(candidate.values.start.low, f64::INFINITY),
            );
            if candidate.values.start.low > judged[safest].values.start.low {
                safest = index;
            }
        }
        let (choices, judged) = (candidates[safest].0, judged.swap_remove(safest));
        // A frozen policy's bounds hold whatever is done in the states that it had not yet met.
        let completed = choices
            .iter()
            .zip(&cautious)
            .map(|(own, other)| own.or(*other));
        Ok((completed.collect(), judged))
    }
}
