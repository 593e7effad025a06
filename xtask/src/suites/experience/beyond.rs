//! The average reward, and rewards with no range.

use super::both;
use anyhow::Result;
use sa_core::{rand::Rng, stream};
use sa_experience::{
    ActionSets, Counts, Criterion, Declaration, Interval, Moment, Origin, Question, Subject,
    certify,
};
use sa_validate::Check;

use super::world::{radii, step};

pub fn checks(effort: u64) -> Result<Vec<Check>> {
    let count = 300 * effort;
    let name = "the gain of a chain that mixes slowly";
    let slow = both(name, "the steps taken as independent", count, slow_chain)?;
    let name = "rewards with only a moment";
    let heavy = both(name, "the range taken from the data", count, heavy_tail)?;
    Ok([slow, heavy].concat())
}

/// Two states pay 0 and 1, and are left with probabilities 0.002 and 0.006. The gain is a quarter. The fault
/// hides the state, so that the rewards seem to be independent.
fn slow_chain(seed: u64, is_faulty: bool) -> Result<f64> {
    let mut declared = Declaration::new(0.0, Interval::new(0.0, 1.0))?;
    declared.criterion = Criterion::Average;
    declared.states = Some(if is_faulty { 1 } else { 2 });
    declared.actions = ActionSets::Each(1);
    let shown = |state: u32| if is_faulty { 0 } else { state };
    let mut generator = stream(seed, 0, 0);
    let mut counts = Counts::new();
    let mut state = 0;
    let mut worst: f64 = 0.0;
    for steps in [1_000, 30_000] {
        while counts.steps() < steps {
            let next = state ^ u32::from(generator.random_bool([0.002, 0.006][state as usize]));
            let reward = f64::from(state);
            let (from, to) = (shown(state), shown(next));
            counts.add(step(from, 0, reward, Some(to), Origin::Unknown))?;
            state = next;
        }
        let proved = certify(&counts, &declared, &Question::about(Subject::Logged))?;
        worst = worst.max(radii(proved.start, 0.25));
    }
    Ok(worst)
}

/// One state pays a Pareto reward with the tail `x^(−1.1)`, whose mean is 11, and returns. Its moment of order
/// 1.05 is 22.
fn heavy_tail(seed: u64, is_faulty: bool) -> Result<f64> {
    const DISCOUNT: f64 = 0.5;
    let mut generator = stream(seed, 0, 0);
    let mut counts = Counts::new();
    let mut worst: f64 = 0.0;
    for steps in [30, 300, 3_000] {
        while counts.steps() < steps {
            let reward = libm::pow(1.0 - generator.random::<f64>(), -1.0 / 1.1);
            counts.add(step(0, 0, reward, Some(0), Origin::Unknown))?;
        }
        let moment = Moment {
            order: 1.05,
            size: libm::pow(22.0, 1.0 / 1.05),
            centre: 0.0,
        };
        let mut declared = match counts.rewards_seen().filter(|_| is_faulty) {
            Some(seen) => Declaration::new(DISCOUNT, seen)?,
            None => Declaration::with_moment(DISCOUNT, moment)?,
        };
        declared.never_ends = true;
        declared.states = Some(1);
        let proved = certify(&counts, &declared, &Question::default())?;
        worst = worst.max(radii(proved.start, 11.0 / (1.0 - DISCOUNT)));
    }
    Ok(worst)
}
