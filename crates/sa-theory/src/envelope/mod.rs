//! The envelopes: the paper's argument, run as a recursion. The manual's page on them has the proofs.

mod averaged;
mod given;
mod mean;
mod mixture;
mod recursion;
mod route;
mod trajectory;
mod turns;
mod walk;

use std::ops::RangeInclusive;

pub(crate) use route::{Route, least_of};
use sa_core::{Assumptions, Quantity, Stepsize};
pub(crate) use walk::{TOLERANCE, Walk};

use crate::{Bound, FailureProbability, Guarantee, InMean, Split, TheoryError, bound::limit_for};

/// A bound on the error that is far sharper than the paper's, and holds for any stepsizes up to 1.
///
/// It follows a bound `a` on `‖z − x*‖` and a bound `b` on `‖ξ‖`, with `a ← (1 − λ's)a + λsb`, and
/// takes the noise at the radius `a + b`. The built-in stepsizes are walked in blocks, so that `10¹⁸`
/// steps take milliseconds. Its value at a step does not depend on how far it was built.
///
/// Each of the noise's [`Refinements`](sa_core::Refinements) feeds the same recursion in another way, and
/// the envelope is the least of the results. [`Bound::split`] gives `a` and `b`, and
/// [`from_averaged_noise`](Self::from_averaged_noise) takes a `b` of your own.
///
/// If the noise grows with the error, large early stepsizes can make it huge, though still true.
/// [`Bound::hint`] then says so, and [`Planner`](crate::Planner) finds a stepsize that avoids it.
#[derive(Clone, Debug)]
pub struct Envelope<G> {
    /// The last step of each stretch, and the bound throughout it.
    stairs: Vec<(u64, f64)>,
    /// The same for the two parts, from the route on which their sum is least.
    splits: Vec<(u64, Split)>,
    guarantee: G,
    /// Only noise that has fed on the error takes the envelope above this.
    swollen_above: f64,
}

/// Noise of a fixed size keeps an envelope within a modest multiple of its first values over `1 − λ`.
const SWELLING: f64 = 1e4;

const SWOLLEN: &str = "the stepsize is too large for noise that grows with the error, so the bound has \
    blown up: raise h, or let the planner choose the stepsize";

/// Records the stairs of a walk as far as `last_step`.
fn climb(
    mut walk: Walk,
    last_step: u64,
    stairs: &mut Vec<(u64, f64)>,
    splits: &mut Vec<(u64, Split)>,
) -> Result<(), TheoryError> {
    let mut radius = walk.radius();
    loop {
        stairs.push((walk.step(), radius));
        splits.extend(walk.split().map(|split| (walk.step(), split)));
        if walk.step() >= last_step {
            return Ok(());
        }
        radius = walk.advance()?;
    }
}

/// The index of the stair that holds a step.
fn stair<T>(stairs: &[(u64, T)], step: u64) -> usize {
    stairs.partition_point(|&(end, _)| end < step)
}

/// The `lesser` of two staircases at each step.
fn least_stairs<T: Copy>(
    mut ours: &[(u64, T)],
    mut theirs: &[(u64, T)],
    lesser: impl Fn(T, T) -> T,
) -> Vec<(u64, T)> {
    let mut least = Vec::new();
    while let (Some(a), Some(b)) = (ours.first(), theirs.first()) {
        let end = a.0.min(b.0);
        least.push((end, lesser(a.1, b.1)));
        ours = &ours[usize::from(a.0 == end)..];
        theirs = &theirs[usize::from(b.0 == end)..];
    }
    least.extend(ours.iter().chain(theirs));
    least
}

impl Envelope<InMean> {
    /// A bound on `√(E‖x_k − x*‖²)` for `k ≤ last_step`.
    ///
    /// # Errors
    ///
    /// If the assumptions are out of range, the noise has no bounded second moment or too little is
    /// stated of its dependence, a stepsize is too large, or the bound overflows.
    pub fn mean_square(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        last_step: u64,
    ) -> Result<Self, TheoryError> {
        Self::with_tolerance(assumptions, stepsize, InMean, last_step, TOLERANCE)
    }
}

impl Envelope<FailureProbability> {
    /// A bound on `‖x_k − x*‖` that holds for all `k` at once with probability `1 − delta`, worked out
    /// for `k ≤ last_step`. The noise must be surely bounded or sub-Gaussian.
    ///
    /// # Errors
    ///
    /// If it is not, and as for [`Envelope::mean_square`].
    pub fn all_time(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        delta: FailureProbability,
        last_step: u64,
    ) -> Result<Self, TheoryError> {
        Self::with_tolerance(assumptions, stepsize, delta, last_step, TOLERANCE)
    }
}

impl Envelope<Guarantee> {
    /// A bound on the `p`-th root of `E‖x_k − x*‖ᵖ` for `k ≤ last_step`, where `p` is the order of the
    /// noise's [heavy tail](sa_core::HeavyTail). By Markov's inequality, the error at any one step is
    /// within the bound over `δ^(1/p)`, except with probability `δ`.
    ///
    /// # Errors
    ///
    /// If the noise states none, and as for [`Envelope::mean_square`].
    pub fn moment(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        last_step: u64,
    ) -> Result<Self, TheoryError> {
        let tail = assumptions.noise.heavy_tail.ok_or(averaged::NO_MOMENT)?;
        Self::with_tolerance(
            assumptions,
            stepsize,
            Guarantee::Moment(tail.order),
            last_step,
            TOLERANCE,
        )
    }
}

impl<G: Copy + Into<Guarantee>> Envelope<G> {
    /// The recursion itself, without blocks. It takes time and memory in proportion to `last_step`.
    ///
    /// # Errors
    ///
    /// As for the envelope of that guarantee, and beyond `10⁸` steps.
    pub fn step_by_step(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        guarantee: G,
        last_step: u64,
    ) -> Result<Self, TheoryError> {
        Self::with_tolerance(assumptions, stepsize, guarantee, last_step, 0.0)
    }

    pub(crate) fn with_tolerance(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        guarantee: G,
        last_step: u64,
        tolerance: f64,
    ) -> Result<Self, TheoryError> {
        Walk::check_length(stepsize, tolerance, last_step)?;
        let (mut stairs, mut splits) = (Vec::new(), Vec::new());
        let mut outcomes = Vec::new();
        for route in Route::together(assumptions, guarantee.into(), stepsize)? {
            // A route that overflows still holds up to that step.
            let (mut own, mut own_splits) = (Vec::new(), Vec::new());
            outcomes.push(
                Walk::new(route, stepsize, tolerance)
                    .and_then(|walk| climb(walk, last_step, &mut own, &mut own_splits)),
            );
            stairs = least_stairs(&stairs, &own, f64::min);
            splits = least_stairs(&splits, &own_splits, Split::lesser);
        }
        least_of(outcomes, |()| 0.0)?;
        let at_first = sa_core::norms::largest(stairs.iter().take(2).map(|stair| stair.1));
        Ok(Self {
            stairs,
            splits,
            guarantee,
            swollen_above: SWELLING * at_first / assumptions.gap(),
        })
    }
}

impl<G: Copy> Envelope<G> {
    /// From the last step of each stretch, and the bound throughout it.
    pub(crate) fn of_stairs(stairs: Vec<(u64, f64)>, guarantee: G) -> Self {
        Self {
            stairs,
            splits: Vec::new(),
            guarantee,
            swollen_above: f64::INFINITY,
        }
    }

    /// The bound on one quantity as an envelope of its own, so that
    /// [`Replicates::measure`](sa_core::Replicates::measure) can test it. There is none for `ξ` or `z` if the
    /// envelope has no [`split`](Bound::split), or one that is by coordinate.
    pub fn part(&self, quantity: Quantity) -> Option<Self> {
        /// A run can meet these bounds exactly in its first steps, and then pass them by its own rounding.
        const ROUNDING: f64 = 1.0 + 1e-12;
        let of_splits = |of: fn(Split) -> f64| {
            let stair = |&(end, it): &(u64, Split)| (!it.by_coordinate).then(|| (end, of(it)));
            self.splits.iter().map(stair).collect::<Option<Vec<_>>>()
        };
        let mut stairs = match quantity {
            Quantity::Error => self.stairs.clone(),
            Quantity::AveragedNoise => of_splits(|split| split.averaged_noise)?,
            Quantity::AuxiliaryError => of_splits(|split| split.auxiliary)?,
        };
        stairs.iter_mut().for_each(|stair| stair.1 *= ROUNDING);
        (!stairs.is_empty()).then_some(Self::of_stairs(stairs, self.guarantee))
    }
}

impl<G: Copy + Into<Guarantee> + Send + Sync> Bound for Envelope<G> {
    fn error(&self, step: u64) -> f64 {
        self.stairs
            .get(stair(&self.stairs, step))
            .map_or(f64::INFINITY, |stair| stair.1)
    }

    fn least_error(&self, steps: RangeInclusive<u64>) -> f64 {
        let stairs = self
            .stairs
            .iter()
            .take(stair(&self.stairs, *steps.end()) + 1)
            .skip(stair(&self.stairs, *steps.start()));
        stairs.fold(f64::INFINITY, |least, stair| least.min(stair.1))
    }

    fn split(&self, step: u64) -> Option<Split> {
        let found = self.splits.get(stair(&self.splits, step));
        found.map(|&(_, split)| split)
    }

    fn hint(&self, step: u64) -> Option<&'static str> {
        let error = self.error(step);
        (error.is_finite() && error > self.swollen_above).then_some(SWOLLEN)
    }

    fn guarantee(&self) -> Guarantee {
        self.guarantee.into()
    }
}

limit_for!(Envelope);
