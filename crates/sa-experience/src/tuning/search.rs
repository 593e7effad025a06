//! Newton's method for a vector that one sweep will prove to be a bound. It takes a few steps at any discount.

use sa_theory::sa_core::Cancel;

use super::fronts::Region;
use crate::{
    ExperienceError,
    policy::Shares,
    proof::bracket::{
        Rule, Side,
        sweep::{Residual, Trial},
    },
};

/// The most Newton steps for one policy within a step of the search.
const STEPS_PER_POLICY: usize = 6;

/// A Newton step solves its system until this share of the residual is left.
const ROUGHNESS: f64 = 1e-3;

/// Newton's method may change the actions at each step, for as long as each leaves at most this share of
/// the residual.
const FAST_ENOUGH: f64 = 0.4;

/// How many blocks each region that is settled by itself reaches beyond the unsettled ones.
const REACHES: [usize; 4] = [1, 8, 64, usize::MAX];

/// A region with at most this share of the model is settled before Newton's method has slowed down.
const SMALL_REGION: f64 = 0.1;

/// What a search remembers from step to step.
#[derive(Default)]
pub(crate) struct Search {
    /// The least total move since a region was last settled, and how many have been.
    least_move: Option<f64>,
    regions: usize,
}

impl Search {
    /// Moves a trial that has just been swept towards a bound.
    pub fn step(
        &mut self,
        side: &Side,
        trial: &mut Trial,
        residual: Residual,
        cancel: &Cancel,
    ) -> Result<(), ExperienceError> {
        let can_choose = matches!(side.rule, Rule::Best);
        let least_move = self.least_move.unwrap_or(f64::INFINITY);
        let is_slow = can_choose && residual.total_move > FAST_ENOUGH * least_move;
        self.least_move = Some(least_move.min(residual.total_move));
        let region = REACHES
            .get(self.regions)
            .filter(|_| can_choose)
            .map(|&reach| Region::around_unsettled(trial, reach))
            .filter(|region| is_slow || region.share() <= SMALL_REGION);
        if let Some(region) = region {
            side.settle_region(trial, &region, cancel)?;
            (self.least_move, self.regions) = (None, self.regions + 1);
        } else if is_slow {
            side.settle_leaders(trial, residual);
        } else {
            side.newton_step(trial, residual);
        }
        Ok(())
    }
}

impl Side<'_> {
    /// One step of policy iteration: moves to the bounds of the actions that now lead, sweeping only those.
    ///
    /// On the lower side the actions and the worst outcomes pull against each other, and to change both at
    /// once can go round in circles.
    fn settle_leaders(&self, trial: &mut Trial, mut residual: Residual) {
        let mut leaders = Vec::with_capacity(self.model.end());
        for block in &trial.blocks {
            let leader = |state| self.leader(state, &block.bounds).map(|pair| pair as u32);
            leaders.extend(block.states.clone().map(leader));
        }
        let policy = Shares::of_choices(self.model, &leaders);
        let side = self.following(&policy);
        let first = residual.largest_move;
        for _ in 0..STEPS_PER_POLICY {
            side.newton_step(trial, residual);
            residual = side.sweep(trial);
            // There is no use in settling further than the leaders are likely to last.
            if residual.ends_the_search() || residual.largest_move < ROUGHNESS * first {
                break;
            }
        }
    }

    fn newton_step(&self, trial: &mut Trial, residual: Residual) {
        let accuracy = (residual.least_margin / 8.0).max(ROUGHNESS * residual.largest_move);
        let steps = trial
            .slopes(self.model.known.discount)
            .values(&trial.moves(), accuracy);
        for (state, (value, step)) in trial.values.iter_mut().zip(steps).enumerate() {
            *value = self.confined(state, *value + step);
        }
    }
}
