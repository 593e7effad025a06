//! A floor for a policy that was learnt from the early steps, by replaying the later ones.

use rayon::prelude::*;

use super::replay::Replay;
use crate::{
    Counts, ExperienceError, MOST_REPLAYED, Policy,
    proof::{
        counted::Counted,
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

/// Claim E10. The frozen policy with the highest floor from the start, and that floor, as rewards to be maximised.
pub(crate) fn safest_frozen(
    replay: &Replay,
    counts: &Counts,
    model: &Counted,
    risk: f64,
) -> Result<Option<(Choices, f64)>, ExperienceError> {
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
        let floor = replay.floor(&policy, first, model.known.sign, risk / f64::from(FREEZES))?;
        Ok((choices, floor))
    };
    let floors = freeze(counts, model).into_par_iter().map(floor);
    let floors = floors.collect::<Result<Vec<_>, ExperienceError>>()?;
    Ok(floors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)))
}

/// Each policy that is worth trying, after the number of steps that it was chosen by.
fn freeze(counts: &Counts, model: &Counted) -> Vec<(usize, Choices)> {
    let replayed = counts.taped().len() as f64;
    let mut past = Past::new(model);
    let mut frozen = Vec::new();
    let mut due = FIRST_FREEZE as f64;
    for epoch in counts.epochs() {
        past.absorb(&model.by_edge(&epoch), &[]);
        let share = past.steps / replayed;
        if share >= WORTH_TRYING.end {
            break;
        }
        if past.steps >= due && WORTH_TRYING.contains(&share) && past.is_informative() {
            frozen.push((past.steps as usize, improve_for_replay(&past.model)));
        }
        while due <= past.steps {
            due *= 2.0;
        }
    }
    frozen
}
