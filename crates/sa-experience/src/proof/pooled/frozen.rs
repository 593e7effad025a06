//! Policies that count as fixed for the steps after some time.

use super::{martingale::Prior, past::Past, pool::Pool};
use crate::{policy::Shares, tuning::surprise::surprise};

/// A policy, with a pool of the steps after a freeze.
pub(crate) struct Frozen {
    pub choices: Vec<Option<u32>>,
    pub policy: Shares,
    pub pool: Pool,
}

impl Frozen {
    /// Claim P14. The policy that seems best now.
    pub fn seeming_best(past: &Past) -> Self {
        Self::new(past, past.choices.clone(), 0.0)
    }

    /// Claim P15. A `learnt` policy, as far as it takes actions that have been tried by now. It shares the freeze's
    /// part of `δ` with all others that do. A policy that mixes its actions is none of them.
    pub fn learnt(past: &Past, learnt: &Shares) -> Option<Self> {
        let model = &past.model;
        if learnt
            .by_pair
            .iter()
            .any(|&share| share > 0.0 && share < 1.0)
        {
            return None;
        }
        let is_taken =
            |&pair: &usize| learnt.by_pair[pair] > 0.0 && model.pairs[pair].samples > 0.0;
        let choice = |state| model.pairs_of(state).find(is_taken).map(|pair| pair as u32);
        let choices: Vec<_> = model.states().map(choice).collect();
        let surprise = surprise(past, &choices);
        Some(Self::new(past, choices, surprise))
    }

    fn new(past: &Past, choices: Vec<Option<u32>>, surprise: f64) -> Self {
        Self {
            policy: Shares::of_choices(&past.model, &choices),
            choices,
            pool: Pool {
                surprise,
                ..Pool::new(&past.model, past.steps)
            },
        }
    }

    /// Claims P14 and P15: the rates depend only on the policy, and on the steps before the freeze.
    pub fn prior(&self) -> Prior {
        Prior::for_steps(
            self.pool.skipped,
            16.0 * self.pool.skipped,
            self.pool.surprise,
        )
    }
}
