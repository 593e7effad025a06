//! What tells the summary of one run from that of another.

use sa_norms::Norm;
use serde::{Deserialize, Serialize};

use super::{Replicates, watch::Stairs};
use crate::{
    Assumptions, CoreError, NoiseAssumption, Operator, Stepsize, iteration::Draws, stream,
};

/// A custom stepsize is known by this many first values, and by those at the ends of the stairs.
const FIRST_STEPSIZES: u64 = 1 << 16;

/// An operator is sampled for about this many entries, or for a thousandth of the run's steps if that is
/// more, but at most [`PROBE_STEPS`] times. So a short run of a large operator pays nothing.
const PROBE_ENTRIES: u64 = 4096;
const PROBE_STEPS: u64 = 32;

/// A digest of each thing that a replicate's errors depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    seed: u64,
    stepsize: u64,
    start: u64,
    quantity: u64,
    operator: u64,
    limits: u64,
    /// Whether the run has a trajectory's constants. Version 0.1 did not say, and rounded those in another way,
    /// so its limits for such a run cannot be compared with later ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_mixing: bool,
}

/// A digest that is the same on every platform and in every version, which `std`'s is not. It has 53 bits,
/// so that any reader of JSON keeps it whole.
fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |state: u64, word: u64| {
        let product = (state ^ word).wrapping_mul(ODD);
        product ^ (product >> 32)
    };
    words.into_iter().chain([ODD, ODD]).fold(ODD, mix) >> 11
}

fn of_numbers(numbers: impl IntoIterator<Item = f64>) -> u64 {
    // Processors differ in the sign of a NaN, and adding 0 turns −0 into 0.
    let bits = |x: f64| if x.is_nan() { !0 } else { (x + 0.0).to_bits() };
    digest(numbers.into_iter().map(bits))
}

fn of_stepsize(stepsize: &Stepsize, steps: u64, stairs: &Stairs) -> u64 {
    match stepsize.family() {
        Some(family) => of_numbers([family.beta, family.h, family.power]),
        None => {
            let later = stairs.ends().iter().map(|end| end - 1);
            of_numbers(
                (0..steps.min(FIRST_STEPSIZES))
                    .chain(later)
                    .map(|step| stepsize.at(step)),
            )
        }
    }
}

/// An operator is code, so it is known by what it does: the first steps of replicate 0, which it must be
/// able to take anyway.
fn of_first_steps(
    run: &Replicates,
    operator: &(impl Operator + ?Sized),
    start: &[f64],
    norm: &Norm,
) -> u64 {
    let steps = (PROBE_ENTRIES / start.len().max(1) as u64)
        .max(run.steps() / 1000)
        .min(PROBE_STEPS);
    if steps == 0 {
        return 0;
    }
    let mut draws = Draws::new(operator, start, stream(run.seed, 0, 0));
    let mut x = start.to_vec();
    let mut sample = start.to_vec();
    for step in 0..steps.min(run.steps()) {
        draws.step(operator, &mut x, (step, run.stepsize.at(step)), &mut sample);
    }
    of_numbers(x.iter().copied().chain([norm.of(&x)]))
}

/// The constants show differences that a few steps may miss, such as the size of a rare outcome.
fn of_constants(assumptions: &Assumptions) -> u64 {
    let sigmas = [
        NoiseAssumption::MultiplicativeInMean,
        NoiseAssumption::Multiplicative,
        NoiseAssumption::Additive,
    ]
    .map(|assumption| assumptions.sigma(assumption).unwrap_or(f64::INFINITY));
    let growths = assumptions
        .mean_square_growths()
        .map(|growth| growth.at_zero);
    let sizes = [assumptions.contraction_factor, assumptions.initial_error];
    of_numbers(itertools::chain!(sigmas, growths, sizes))
}

impl Fingerprint {
    pub(super) fn new(
        run: &Replicates,
        operator: &(impl Operator + ?Sized),
        start: &[f64],
        assumptions: &Assumptions,
        stairs: &Stairs,
    ) -> Self {
        let at_checkpoints = run
            .limits
            .iter()
            .flat_map(|limit| run.checkpoints.iter().map(|&step| limit.at(step)));
        Self {
            seed: digest([run.seed]),
            stepsize: of_stepsize(&run.stepsize, run.steps(), stairs),
            start: of_numbers(start.iter().copied()),
            quantity: (run.average_after).map_or(run.quantity as u64, |after| digest([after])),
            operator: digest([
                of_numbers(operator.fixed_point().iter().copied()),
                of_constants(assumptions),
                of_first_steps(run, operator, start, &assumptions.norm),
            ]),
            limits: of_numbers(stairs.least().iter().copied().chain(at_checkpoints)),
            has_mixing: assumptions.noise.mixing.is_some(),
        }
    }

    /// Names the first part that differs. Later parts depend on earlier ones.
    pub(super) fn check(&self, other: &Self) -> Result<(), CoreError> {
        let are_comparable = self.has_mixing == other.has_mixing;
        let their_limits = if are_comparable {
            other.limits
        } else {
            self.limits
        };
        let parts = [
            ("seed", self.seed, other.seed),
            ("stepsize", self.stepsize, other.stepsize),
            ("start", self.start, other.start),
            ("measured quantity", self.quantity, other.quantity),
            ("operator", self.operator, other.operator),
            ("limit", self.limits, their_limits),
        ];
        match parts.into_iter().find(|(_, ours, theirs)| ours != theirs) {
            Some((part, ..)) => Err(CoreError::OtherRun { part }),
            None => Ok(()),
        }
    }
}
