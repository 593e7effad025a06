//! Moving a change of actions along a chain.
//!
//! Where one state's action pays only once its neighbour's has changed, a Newton step moves the change on by
//! one state. But with each pair's worst distribution held still, what is left is an ordinary model, whose
//! solver can leap. It is given only the blocks near those that are not settled.

use sa_mdp::{
    Transition,
    build::TransitionColumns,
    solve::{Chain, solve_to},
};
use sa_theory::sa_core::Cancel;

use crate::{
    ExperienceError,
    proof::bracket::{Side, sweep::Trial},
};

/// The most models that are solved for one region.
const MOST_MODELS: usize = 12;

/// Each is solved to this share of its largest step.
const TOLERANCE: f64 = 1e-6;

/// Some blocks of a trial, whose states are numbered among themselves.
pub(crate) struct Region {
    /// By block: how many blocks of the region come before it, if it is in the region.
    places: Vec<Option<usize>>,
    size: usize,
}

impl Region {
    /// The blocks that lie within `reach` of one that is not settled.
    pub fn around_unsettled(trial: &Trial, reach: usize) -> Self {
        // By block: how many of those before it are not settled.
        let mut unsettled = vec![0];
        for (index, block) in trial.blocks.iter().enumerate() {
            unsettled.push(unsettled[index] + usize::from(!block.residual.ends_the_search()));
        }
        let reach = reach.min(trial.blocks.len());
        let mut size = 0;
        let place = |index: usize| {
            let last = trial.blocks.len().min(index + reach + 1);
            let is_inside = unsettled[last] > unsettled[index.saturating_sub(reach)];
            size += usize::from(is_inside);
            is_inside.then(|| size - 1)
        };
        Self {
            places: (0..trial.blocks.len()).map(place).collect(),
            size,
        }
    }

    /// Its share of all the blocks.
    pub fn share(&self) -> f64 {
        self.size as f64 / self.places.len() as f64
    }

    fn number(&self, trial: &Trial, state: usize) -> Option<usize> {
        let place = self.places.get(state / trial.block_length)?;
        Some((*place)? * trial.block_length + state % trial.block_length)
    }
}

impl Side<'_> {
    /// Moves the best values of a region towards their aim, with all the others held still.
    pub fn settle_region(
        &self,
        trial: &mut Trial,
        region: &Region,
        cancel: &Cancel,
    ) -> Result<(), ExperienceError> {
        for _ in 0..MOST_MODELS {
            crate::heed(cancel)?;
            // A model that is too large or too hard leaves the work to Newton's method.
            let Ok(steps) = self.best_steps(trial, region) else {
                break;
            };
            for (state, step) in steps {
                trial.values[state] = self.confined(state, trial.values[state] + step);
            }
            let residual = self.sweep_blocks(trial, |block| region.places[block].is_some());
            if residual.ends_the_search() {
                break;
            }
        }
        Ok(())
    }

    /// Each state's step: its best value in the model whose rewards are the aims less the values.
    fn best_steps(
        &self,
        trial: &Trial,
        region: &Region,
    ) -> Result<Vec<(usize, f64)>, ExperienceError> {
        let later = self.later(&trial.values);
        let mut rows = TransitionColumns::default();
        let mut states = Vec::new();
        let mut moves = Vec::new();
        for block in &trial.blocks {
            if region.number(trial, block.states.start).is_none() {
                continue;
            }
            for state in block.states.clone() {
                let number = states.len();
                states.push(state);
                let (value, ceiling) = (trial.values[state], self.ceiling[state]);
                let row = |action, next, probability, aim: f64| Transition {
                    state: number,
                    action,
                    next,
                    probability,
                    reward: self.sign * (aim - value),
                };
                let leader = self.leader(state, &block.bounds);
                let is_held = self.is_blind(state)
                    || self.sign > 0.0
                        && value >= ceiling
                        && self.backed(leader, later, &block.bounds).aim >= ceiling;
                // On the lower side, to stop at the bound that is known is one more action.
                if is_held || self.sign < 0.0 {
                    rows.push(row(0, None, 1.0, ceiling))?;
                }
                if is_held {
                    continue;
                }
                let pairs = self.model.pairs_of(state).map(Some);
                for (action, pair) in (1..).zip(pairs.chain(leader.is_none().then_some(None))) {
                    let aim = self.backed(pair, later, &block.bounds).aim;
                    moves.clear();
                    self.add_moves((pair, 1.0), later, &block.bounds, &mut moves);
                    for &(next, probability) in moves.iter().filter(|(_, share)| *share > 0.0) {
                        rows.push(row(
                            action,
                            region.number(trial, next as usize),
                            probability,
                            aim,
                        ))?;
                    }
                }
            }
        }
        let model = rows.build().map_err(|fault| fault.error)?;
        let discount = self.model.known.discount.min(Chain::LARGEST_DISCOUNT);
        let steps = solve_to(&model, discount, TOLERANCE)?.values;
        Ok(states
            .into_iter()
            .zip(steps)
            .map(|(state, step)| (state, self.sign * step))
            .collect())
    }
}
