//! The pooled interval, in which the errors of different pairs add in squares.

mod expansion;
mod martingale;
mod replay;
mod slab;
mod visits;
mod weights;

use sa_theory::sa_core::Cancel;

use crate::{Counts, ExperienceError, counted::Counted, policy::Shares};
pub(crate) use expansion::{Expansion, Truth};
pub(crate) use martingale::Prior;
use replay::Replay;
pub(crate) use slab::{Risks, Slab};
pub(crate) use weights::Pool;

/// A policy is frozen when the steps first reach this number, and each time that they have doubled.
const FIRST_FREEZE: f64 = 256.0;

/// That many policies can be frozen, and share their part of `δ` evenly.
pub(crate) const FREEZES: usize = 24;

/// The steps of policy iteration after an epoch, and at the last.
const STEPS_PER_EPOCH: usize = 2;
const LAST_STEPS: usize = 100;

impl Prior {
    /// For a martingale over all the steps. Below this range pooling seldom beats the bracket.
    pub fn usual() -> Self {
        Self::for_steps(1e4, 1e8)
    }
}

/// A policy that was chosen at some time, and so counts as fixed for the later steps.
pub(crate) struct Frozen {
    pub choices: Vec<Option<u32>>,
    pub policy: Shares,
    pub pool: Pool,
}

impl Frozen {
    pub fn prior(&self) -> Prior {
        Prior::for_steps(self.pool.skipped, 16.0 * self.pool.skipped)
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
    /// States that each get a pool of their own, for the policy that seems best at each time.
    pub states: &'a [usize],
    /// Weights on the start, if they were given before the data.
    pub start: Option<&'a [f64]>,
}

pub(crate) struct Pools {
    pub fixed: Option<Pool>,
    pub best: Option<Pool>,
    pub frozen: Vec<Frozen>,
    pub states: Vec<Pool>,
    /// The policy that seems best at the end.
    pub choices: Vec<Option<u32>>,
}

impl Pools {
    /// There are no pools if the order is not known.
    pub fn new(
        counts: &Counts,
        model: &Counted,
        wanted: &Wanted,
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let pool = |is_wanted| (is_wanted && counts.is_ordered()).then(|| Pool::new(model, 0.0));
        let mut fixed = pool(wanted.fixed.is_some());
        let mut best = pool(wanted.best);
        let mut frozen = Vec::new();
        let mut states: Vec<_> = wanted.states.iter().filter_map(|_| pool(true)).collect();
        let mut replay = Replay::new(model);
        let all_steps = counts.steps() as f64 * model.scale;
        let mut freezes = 0;
        let follows_best = best.is_some() || wanted.frozen || !states.is_empty();
        let has_work = fixed.is_some() || follows_best;
        for epoch in if has_work {
            counts.epochs()
        } else {
            Vec::new()
        } {
            crate::heed(cancel)?;
            let added = model.by_edge(&epoch);
            if replay.steps > 0.0 {
                if follows_best {
                    replay.improve(STEPS_PER_EPOCH);
                }
                let chosen = Shares::of_choices(model, &replay.choices);
                if freezes < FREEZES && replay.steps >= FIRST_FREEZE * (1u64 << freezes) as f64 {
                    freezes += 1;
                    // The others are too old to be good, or too new to have been tested.
                    let is_useful = (0.08..0.66).contains(&(replay.steps / all_steps));
                    if wanted.frozen && is_useful {
                        frozen.push(Frozen {
                            choices: replay.choices.clone(),
                            policy: chosen.clone(),
                            pool: Pool::new(model, replay.steps),
                        });
                    }
                }
                let start = wanted.start.map_or_else(|| replay.start(), <[f64]>::to_vec);
                let outlook = replay.outlook(&epoch);
                let pools = (fixed.as_mut().zip(wanted.fixed).into_iter())
                    .chain(best.as_mut().map(|pool| (pool, &chosen)))
                    .chain(
                        frozen
                            .iter_mut()
                            .map(|frozen| (&mut frozen.pool, &frozen.policy)),
                    );
                for (pool, policy) in pools {
                    let weights = pool.choose(&replay, policy, &start, &outlook);
                    pool.absorb(model, &weights, &added);
                }
                for (pool, &state) in states.iter_mut().zip(wanted.states) {
                    let mut start = vec![0.0; model.end()];
                    start[state] = 1.0;
                    let weights = pool.choose(&replay, &chosen, &start, &outlook);
                    pool.absorb(model, &weights, &added);
                }
            }
            replay.absorb(&epoch, &added);
        }
        replay.past = model.clone();
        replay.improve(LAST_STEPS);
        Ok(Self {
            fixed,
            best,
            frozen,
            states,
            choices: replay.choices,
        })
    }
}
