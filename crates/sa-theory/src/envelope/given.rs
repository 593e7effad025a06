//! An envelope from a bound on the averaged noise that the user has proved.

use sa_core::{Assumptions, Requirement::NonNegative, Stepsize};

use super::{
    Envelope,
    walk::{MOST_SINGLE_STEPS, allowed_stepsize},
};
use crate::{Guarantee, Split, TheoryError, bound::coupling};

/// A stair holds at most one part in this many of the steps before it, which keeps the memory logarithmic.
const PARTS: u64 = 1000;

impl<G: Copy + Into<Guarantee>> Envelope<G> {
    /// The envelope that follows from your own bound on the averaged noise `ξ`, for `k ≤ last_step`. The noise
    /// `M` is a sample less `f(x)`, and may have any tails, memory or bias: `assumptions.noise` may be empty.
    ///
    /// `averaged_noise(k, r)` is called once for each `k` from 1, in order, and returns `b_k`. Its `r` is the
    /// envelope `r_{k−1}` of the step before. Earlier iterates may have been further off, so keep what you need of
    /// the earlier radii. It must not look at the run. You promise, for the `guarantee` that you give:
    ///
    /// - [`InMean`](crate::InMean), or a moment of order at least 1: for each `k`, if the error of every `x_i`
    ///   with `i < k` is within `r_i` in that sense, then `‖ξ_k‖` is within `b_k` in that sense.
    /// - A [`FailureProbability`](crate::FailureProbability): except with that probability, there is no `k` at
    ///   which `‖ξ_k‖ > b_k` while `‖x_i − x*‖ ≤ r_i` for every `i < k`.
    ///
    /// That promise is taken on trust. To test it by simulation, see [`part`](Self::part).
    ///
    /// # Errors
    ///
    /// If the assumptions are out of range or state no contraction, a stepsize is too large, a `b_k` is negative
    /// or not finite, or there are more than `10⁸` steps.
    pub fn from_averaged_noise(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        guarantee: G,
        last_step: u64,
        mut averaged_noise: impl FnMut(u64, f64) -> f64,
    ) -> Result<Self, TheoryError> {
        check(assumptions, guarantee.into(), last_step)?;
        let factor = assumptions.contraction_factor;
        let range = assumptions.sure_range.unwrap_or(f64::INFINITY);
        let resolution = assumptions.resolution();
        let radius = |a: f64, b: f64| (a + b).min(range).max(resolution);
        let split = |a: f64, b: f64| Split {
            auxiliary: a.max(resolution),
            averaged_noise: b,
            by_coordinate: false,
        };

        let (mut step, mut a, mut b) = (0, assumptions.initial_error, 0.0);
        let mut stairs = vec![(0, radius(a, b))];
        let mut splits = vec![(0, split(a, b))];
        while step < last_step {
            let end = last_step.min(step + 1 + step / PARTS);
            let (mut most_a, mut most_b, mut most) = (0f64, 0f64, 0f64);
            while step < end {
                let s = allowed_stepsize(stepsize, step)?;
                step += 1;
                let value = averaged_noise(step, radius(a, b));
                if !(value.is_finite() && value >= 0.0) {
                    return Err(TheoryError::AveragedNoise { step, value });
                }
                a = ((1.0 - s) * a + s * factor * (a + b)).min(range + value);
                b = value;
                if !(a + b).is_finite() {
                    return Err(TheoryError::Overflow { step });
                }
                (most_a, most_b, most) = (most_a.max(a), most_b.max(b), most.max(radius(a, b)));
            }
            stairs.push((end, most));
            splits.push((end, split(most_a, most_b)));
        }
        let envelope = Self::of_stairs(stairs, guarantee);
        Ok(Self { splits, ..envelope })
    }
}

fn check(assumptions: &Assumptions, guarantee: Guarantee, steps: u64) -> Result<(), TheoryError> {
    assumptions.check()?;
    if coupling(assumptions)?.is_some() {
        let needs = "a contraction, and not two timescales".into();
        return Err(TheoryError::NoContraction { needs });
    }
    if let Guarantee::Moment(order) = guarantee {
        // Minkowski's inequality fails below 1.
        NonNegative.check("the order of the moment, less 1,", order - 1.0)?;
    }
    let most = MOST_SINGLE_STEPS;
    if steps > most {
        return Err(TheoryError::TooManyGivenSteps { steps, most });
    }
    Ok(())
}
