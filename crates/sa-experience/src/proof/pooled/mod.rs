//! The pooled interval, in which the errors of different pairs add in squares.

pub(crate) mod constraint;
mod cut_offs;
pub(crate) mod difference;
pub(crate) mod expansion;
mod frozen;
pub(crate) mod martingale;
pub(crate) mod past;
pub(crate) mod pool;
mod starts;
#[cfg(test)]
mod tests;
mod visits;

use rayon::prelude::*;
use sa_theory::sa_core::Cancel;

pub(crate) use frozen::Frozen;

use super::{
    counted::Counted,
    pooled::{martingale::Prior, past::Past, pool::Pool},
};
use crate::{Counts, ExperienceError, HEAVY_ITEMS, policy::Shares, tuning::likeliest::improve};

/// A policy is frozen when the steps first reach this number, and each time that they have doubled.
pub(crate) const FIRST_FREEZE: usize = 256;

/// That many policies can be frozen, and share their part of `δ` evenly.
pub(crate) const FREEZES: usize = 24;

/// The steps of policy iteration after an epoch.
const STEPS_PER_EPOCH: usize = 2;

impl Prior {
    /// For a martingale over all the steps. Below this range pooling seldom beats the bracket.
    pub fn usual() -> Self {
        Self::for_steps(1e4, 1e8, 0.0)
    }
}

/// What to pool in one pass through the epochs.
#[derive(Default)]
pub(crate) struct Wanted<'a> {
    /// A policy that was fixed before the data.
    pub fixed: Option<&'a Shares>,
    /// Whether to pool for the policy that seems best at each time, and for some that once did.
    pub best: bool,
    pub frozen: bool,
    /// A policy that may depend on the data, and is to be frozen in place of those.
    pub learnt: Option<&'a Shares>,
    /// States that each get a pool of their own, for the policy that seems best at each time.
    pub states: &'a [usize],
    /// Weights on the start, if they were given before the data.
    pub start: Option<&'a [f64]>,
    /// Whether the episodes' first states are samples to be pooled with the others.
    pub draws_start: bool,
}

#[derive(Default)]
pub(crate) struct Pools {
    pub fixed: Option<Pool>,
    pub best: Option<Pool>,
    pub frozen: Vec<Frozen>,
    pub states: Vec<Pool>,
    /// The policy that seemed best before the last epoch, if that was followed.
    pub choices: Vec<Option<u32>>,
}

impl Pools {
    /// Claims P8 and P14: each epoch's weights, and each frozen policy, are chosen before the past takes that epoch
    /// in. There are no pools if the order is not known.
    pub fn new(
        counts: &Counts,
        model: &Counted,
        wanted: &Wanted,
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let follows_best = wanted.best || wanted.frozen || !wanted.states.is_empty();
        let is_wanted = follows_best || wanted.fixed.is_some();
        if !counts.is_ordered() || !is_wanted || model.is_slow_by_epoch() {
            return Ok(Self {
                choices: vec![None; model.end()],
                ..Self::default()
            });
        }
        let pool = || Pool::new(model, 0.0);
        let mut fixed = wanted.fixed.map(|_| pool());
        let mut best = wanted.best.then(pool);
        let mut frozen = Vec::new();
        let mut states: Vec<_> = wanted.states.iter().map(|_| pool()).collect();
        let mut own_starts = vec![vec![0.0; model.end()]; states.len()];
        for (start, &state) in own_starts.iter_mut().zip(wanted.states) {
            start[state] = 1.0;
        }
        let mut past = Past::new(model);
        let all_steps = counts.steps() as f64 * model.scale;
        let mut freezes = 0;
        for epoch in counts.epochs() {
            crate::heed(cancel)?;
            let added = model.by_edge(&epoch);
            let starts = starts::by_state(counts, model, &epoch);
            if past.is_informative() {
                if follows_best {
                    improve(&past.model, &mut past.choices, STEPS_PER_EPOCH);
                }
                let chosen = Shares::of_choices(model, &past.choices);
                let due = (0..FREEZES)
                    .filter(|&freeze| past.steps >= ((FIRST_FREEZE as u64) << freeze) as f64)
                    .count();
                if due > freezes {
                    freezes = due;
                    // The others are too old to be good, or too new to have been tested.
                    let is_useful = (0.08..0.66).contains(&(past.steps / all_steps));
                    if wanted.frozen && is_useful {
                        frozen.extend(match wanted.learnt {
                            Some(learnt) => Frozen::learnt(&past, learnt),
                            None => Some(Frozen::seeming_best(&past)),
                        });
                    }
                }
                let start = wanted.start.map_or_else(|| past.start(), <[f64]>::to_vec);
                let is_drawn = wanted.draws_start && past.has_starts();
                let outlook = past.outlook(&epoch);
                // Each pool, with its policy and its start.
                let mut jobs = Vec::new();
                if let (Some(pool), Some(policy)) = (&mut fixed, wanted.fixed) {
                    jobs.push((pool, policy, &start));
                }
                if let Some(pool) = &mut best {
                    jobs.push((pool, &chosen, &start));
                }
                for Frozen { pool, policy, .. } in &mut frozen {
                    jobs.push((pool, policy, &start));
                }
                for (pool, start) in states.iter_mut().zip(&own_starts) {
                    jobs.push((pool, &chosen, start));
                }
                let per_thread = HEAVY_ITEMS.div_ceil(model.edges.len());
                jobs.into_par_iter()
                    .with_min_len(per_thread)
                    .for_each(|(pool, policy, start)| {
                        let weights = pool.choose(&past, policy, (start, is_drawn), &outlook);
                        pool.absorb(model, weights, &added, &starts);
                    });
            }
            past.absorb(&added, &starts);
        }
        Ok(Self {
            fixed,
            best,
            frozen,
            states,
            choices: past.choices,
        })
    }
}
