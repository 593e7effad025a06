//! Telling that a stepsize is too small to learn. No guarantee rests on anything here.
//!
//! On a model, the run without noise is worked out. With constants, from the fixed point, or where that would take
//! long, the share kept is taken as `exp(−λ′Σsₖ)`, with the best rate that the constants give for `λ′`.

use std::fmt;

use sa_core::{
    Assumptions, Operator, Stepsize,
    ndarray::{Array1, ArrayView1},
};
use serde::{Deserialize, Serialize};

use crate::{bound::starts_at_the_fixed_point, stepsize::usual_stepsize};

/// A run in which the usual stepsize removes less of the error than this is too short to judge by.
const LEAST_PROGRESS: f64 = 0.01;

/// A run without noise is followed for at most this many updates of an entry.
const MOST_UPDATES: usize = 1_000_000;

/// A stepsize that, even without noise, removes under half as much of the initial error as the usual one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stall {
    /// The last step.
    pub steps: u64,
    /// About the share of the initial error that a run without noise keeps until then.
    pub kept: f64,
    /// `β` of the usual stepsize.
    pub beta: f64,
    /// Its `h`.
    pub h: f64,
    /// Its power.
    pub power: f64,
}

impl Stall {
    /// Judges `steps` steps of a stepsize: on an operator from its start, or else by the constants.
    pub fn find(
        assumptions: &Assumptions,
        model: Option<(&dyn Operator, ArrayView1<f64>)>,
        stepsize: &Stepsize,
        steps: u64,
    ) -> Option<Self> {
        let usual = usual_stepsize(assumptions).ok()?.family()?;
        let times = [stepsize.family()?, usual].map(|family| family.sum(0..steps));
        let by_constants = times.map(|time| libm::exp(-fastest_rate(assumptions) * time));
        if steps == 0 || 2.0 * times[0] > times[1] || by_constants[0] < 0.5 {
            return None;
        }
        let [kept, usually_kept] = model
            .filter(|_| !starts_at_the_fixed_point(assumptions))
            .and_then(|(operator, start)| kept_without_noise(assumptions, operator, start, times))
            .unwrap_or(by_constants);
        (is_outdone(kept, usually_kept)).then_some(Self {
            steps,
            kept: kept.min(1.0),
            beta: usual.beta,
            h: usual.h,
            power: usual.power,
        })
    }
}

fn is_outdone(kept: f64, usually_kept: f64) -> bool {
    1.0 - usually_kept > LEAST_PROGRESS.max(2.0 * (1.0 - kept))
}

/// The best rate that the constants promise for forgetting the start, per unit of stepsize.
fn fastest_rate(assumptions: &Assumptions) -> f64 {
    let refinements = &assumptions.noise.refinements;
    let other_norm = refinements.other_norm.as_ref();
    let others = [
        other_norm.map(|other| other.assumptions.gap()),
        refinements.pull.map(|pull| pull.strength),
    ];
    (others.into_iter().flatten()).fold(assumptions.gap(), f64::max)
}

/// The shares of the initial error that are left when the stepsizes sum to each of `times`, unless there
/// is no such error or they take too long to find. The run stops as soon as the verdict is plain.
fn kept_without_noise(
    assumptions: &Assumptions,
    operator: &dyn Operator,
    start: ArrayView1<f64>,
    times: [f64; 2],
) -> Option<[f64; 2]> {
    let asynchrony = assumptions.noise.refinements.asynchrony;
    let longest_stride = 0.5 / asynchrony.map_or(1.0, |rates| rates.greatest_rate);
    let error = |x: &Array1<f64>| assumptions.norm.distance(x, operator.fixed_point());
    let (mut x, mut image) = (start.to_owned(), start.to_owned());
    let initial_error = error(&x);
    if initial_error <= operator.fixed_point_error() {
        return None;
    }
    let mut kept = [1.0; 2];
    let mut now = 0.0;
    for _ in 0..(MOST_UPDATES / x.len()).clamp(16, 20_000) {
        let phase = usize::from(now >= times[0]);
        let next = times[phase].min(now + longest_stride.min(times[phase] / 8.0));
        operator.apply(x.view(), image.view_mut());
        x.zip_mut_with(&image, |x, image| *x += (next - now) * (image - *x));
        now = next;
        kept[phase..].fill(error(&x) / initial_error);
        if kept[0] < 0.5 || now >= times[1] || is_outdone(kept[0], kept[1]) {
            return Some(kept);
        }
    }
    None
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the stepsize is too small to learn: after {} steps, even a run without noise keeps about \
             {:.0}% of its initial error",
            self.steps,
            100.0 * self.kept
        )?;
        let [beta, h] = [self.beta, self.h].map(|part| sa_core::significant(part, 3));
        match Stepsize::polynomial(beta, h, self.power) {
            Ok(usual) => write!(f, ". {usual} moves at least twice as far, with more noise"),
            Err(_) => Ok(()),
        }
    }
}
