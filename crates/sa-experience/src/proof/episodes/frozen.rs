//! A floor for a policy that was learnt from the early steps, by replaying the later ones.

use std::mem::take;

use rayon::prelude::*;

use super::replay::Replay;
use crate::{
    ExperienceError, MOST_REPLAYED, Policy,
    counts::Epoch,
    proof::{
        events::Events,
        pooled::{FIRST_FREEZE, past::Past},
    },
    tuning::likeliest::improve_for_replay,
};

/// That many policies can be frozen before the last step that is replayed, and share their part of `δ` evenly.
const FREEZES: u32 = (MOST_REPLAYED / FIRST_FREEZE).ilog2();

/// Only those are tried that were frozen in this part of the steps.
const WORTH_TRYING: std::ops::Range<f64> = 0.05..0.5;

/// By state: the pair that a policy takes, if it has one.
pub(crate) type Choices = Vec<Option<u32>>;

impl Events<'_> {
    /// Claim E10. The frozen policy with the highest floor from the start, and that floor, as rewards to be maximised.
    pub fn safest_frozen(
        &self,
        replay: &Replay,
    ) -> Result<Option<(Choices, f64)>, ExperienceError> {
        let (model, risk) = (self.model, self.budget.frozen_replays);
        if model.is_slow_by_epoch() {
            return Ok(None);
        }
        let floor = |(first, choices): (usize, Choices)| {
            let pairs = choices
                .iter()
                .flatten()
                .map(|&pair| model.pairs[pair as usize]);
            let policy = match model.horizon() {
                None => Policy::deterministic(pairs.map(|pair| (pair.state, pair.action))),
                Some(_) => Policy::by_step(pairs.map(|pair| {
                    let step = pair.state / model.one_step().end() as u32;
                    (step, model.original(pair.state as usize), pair.action, 1.0)
                }))?,
            };
            let floor =
                replay.floor(&policy, first, model.known.sign, risk / f64::from(FREEZES))?;
            Ok((choices, floor))
        };
        let floors = self.freeze().into_par_iter().map(floor);
        let floors = floors.collect::<Result<Vec<_>, ExperienceError>>()?;
        Ok(floors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)))
    }

    /// Each policy that is worth trying, after the number of steps that it was chosen by.
    fn freeze(&self) -> Vec<(usize, Choices)> {
        let (counts, model) = (self.counts, self.model);
        let replayed = counts.taped_steps() as f64;
        let mut past = Past::new(model);
        let mut frozen = Vec::new();
        let mut due = FIRST_FREEZE as f64;
        // The epochs that the past has yet to take in, as one.
        let (mut latest, mut steps) = (Epoch::default(), 0.0);
        for epoch in counts.epochs() {
            steps += epoch.outcomes.iter().map(|it| it.1.count).sum::<f64>();
            if steps / replayed >= WORTH_TRYING.end {
                break;
            }
            latest.outcomes.extend(&epoch.outcomes);
            if steps >= due && WORTH_TRYING.contains(&(steps / replayed)) {
                past.absorb(&model.by_edge(&take(&mut latest)), &[]);
                if past.is_informative() {
                    frozen.push((steps as usize, improve_for_replay(&past.model)));
                }
            }
            while due <= steps {
                due *= 2.0;
            }
        }
        frozen
    }
}
