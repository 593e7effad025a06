//! Walking the recursion forward, in blocks as long as accuracy allows.

use sa_core::{CoreError, Family, Stepsize};

use super::{
    averaged::Averaged,
    recursion::{Recursion, Span, State},
    route::{Method, Route},
};
use crate::{Split, TheoryError};

/// The relative change that one block may span. Any value is sound; a larger one is looser.
pub(crate) const TOLERANCE: f64 = 1e-3;

/// After this many blocks the tolerance doubles every so many more, which bounds the time for any input.
const FINE_BLOCKS: u64 = 28_000;
const BLOCKS_PER_DOUBLING: u64 = 2000;

/// A route by turns can creep upwards in single steps for ever. After this many blocks, that counts as overflow.
const MOST_BLOCKS: u64 = 1_000_000;

/// Growth by more than this counts as overflow, before any square does overflow.
const LARGEST: f64 = 1e140;

/// The most steps that are followed one by one.
pub(super) const MOST_SINGLE_STEPS: u64 = 100_000_000;

/// The stepsize of a step, if the envelopes allow it.
pub(super) fn allowed_stepsize(stepsize: &Stepsize, step: u64) -> Result<f64, TheoryError> {
    let value = stepsize.at(step);
    if value.is_nan() || value <= 0.0 {
        return Err(CoreError::Stepsize { step, value }.into());
    }
    // 1/(1 + (1 − γ)k) may start a rounding error above 1.
    if value >= 1.0 && !(step == 0 && value <= 1.0 + 4.0 * f64::EPSILON) {
        return Err(TheoryError::LargeStepsize { step, value });
    }
    Ok(value.min(1.0))
}

pub(crate) struct Walk<'a> {
    route: Route<'a>,
    stepsize: &'a Stepsize,
    recursion: Recursion,
    state: State,
    /// The largest `a` and `b` at the steps that were last passed.
    passed: (f64, f64),
    step: u64,
    tolerance: f64,
    /// The length to try next.
    length: f64,
    blocks: u64,
    rising: bool,
}

impl<'a> Walk<'a> {
    /// A tolerance of 0 walks step by step.
    pub fn new(
        route: Route<'a>,
        stepsize: &'a Stepsize,
        tolerance: f64,
    ) -> Result<Self, TheoryError> {
        let (recursion, state) = Recursion::new(
            &route,
            Averaged::new(&route, stepsize)?,
            stepsize.at(0).min(1.0),
        );
        Ok(Self {
            route,
            stepsize,
            recursion,
            state,
            passed: (state.a, state.b),
            step: 0,
            tolerance,
            length: 1.0,
            blocks: 0,
            rising: false,
        })
    }

    /// The furthest step that can be reached.
    pub fn reach(stepsize: &Stepsize, tolerance: f64) -> u64 {
        if stepsize.family().is_some() && tolerance > 0.0 {
            u64::MAX
        } else {
            MOST_SINGLE_STEPS
        }
    }

    pub fn check_length(
        stepsize: &Stepsize,
        tolerance: f64,
        steps: u64,
    ) -> Result<(), TheoryError> {
        let most = Self::reach(stepsize, tolerance);
        if steps <= most {
            Ok(())
        } else {
            Err(TheoryError::TooManySteps { steps, most })
        }
    }

    pub fn step(&self) -> u64 {
        self.step
    }

    /// The bound at the current step.
    pub fn radius(&self) -> f64 {
        self.reported(self.recursion.radius(&self.state))
    }

    /// Bounds that hold at every step that was last passed, if the route splits the iterate.
    pub(super) fn split(&self) -> Option<Split> {
        self.route.splits_the_iterate().then(|| Split {
            auxiliary: self.reported(self.passed.0),
            averaged_noise: self.reported(self.passed.1),
            by_coordinate: matches!(self.route.method, Method::ByCoordinate(_)),
        })
    }

    /// A radius of the recursion, as a bound in the norm that is reported.
    fn reported(&self, radius: f64) -> f64 {
        let Route {
            reported,
            factor,
            spill,
            ..
        } = self.route;
        (radius * self.recursion.averaged.unit * factor + spill).max(reported.resolution())
    }

    /// Moves on by at least one step, and returns a bound that holds at every step passed.
    pub fn advance(&mut self) -> Result<f64, TheoryError> {
        self.blocks += 1;
        if self.blocks >= FINE_BLOCKS
            && self.blocks.is_multiple_of(BLOCKS_PER_DOUBLING)
            && self.stepsize.family().is_some()
        {
            self.tolerance = (2.0 * self.tolerance).min(0.25);
        }
        self.passed = (0.0, 0.0);
        let radius = match self.stepsize.family() {
            Some(family) => self.block(family).map_or_else(|| self.single_step(), Ok)?,
            // Stretches that grow with the step keep the memory logarithmic.
            None => (0..=(self.step as f64 * self.tolerance) as u64)
                .try_fold(0f64, |most, _| self.single_step().map(|r| most.max(r)))?,
        };
        // `min` and `max` would hide a NaN, so the state is tested as well as the radius.
        let State { a, b, sums, .. } = &self.state;
        let averaged = &self.recursion.averaged;
        let sizes = radius + a + b + averaged.noise(radius).1;
        let creeps =
            self.blocks > MOST_BLOCKS && Self::reach(self.stepsize, self.tolerance) == u64::MAX;
        if !creeps
            && sizes < LARGEST
            && (radius * averaged.unit + sums.variance + sums.squares).is_finite()
        {
            Ok(self.reported(radius))
        } else {
            Err(TheoryError::Overflow { step: self.step })
        }
    }

    fn single_step(&mut self) -> Result<f64, TheoryError> {
        let step = self.step;
        let value = allowed_stepsize(self.stepsize, step)?;
        if self.recursion.needs_falling_stepsizes()
            && value > self.state.before * (1.0 + 2.0 * f64::EPSILON)
        {
            return Err(TheoryError::RisingStepsize { step });
        }
        let next = self.recursion.step(&self.state, value, step == 0);
        self.length = if step > 0 && self.change(&next) < 0.4 * self.tolerance {
            2.0
        } else {
            1.0
        };
        (self.state, self.step) = (next, step + 1);
        self.passed = (self.passed.0.max(next.a), self.passed.1.max(next.b));
        Ok(self.recursion.radius(&next))
    }

    /// Takes the longest block that is accurate enough, if that is more than one step.
    fn block(&mut self, family: Family) -> Option<f64> {
        let steady = 2.0 * self.tolerance * (self.step as f64 + family.h) / family.power;
        loop {
            let steps = (self.length.min(steady) as u64).min(u64::MAX - self.step);
            if steps < 2 {
                return None;
            }
            let span = Span::new(family, self.step, steps);
            let radius = self.recursion.radius(&self.state);
            // The noise is taken at a guess of the radius, which the block must then confirm.
            let attempt = |guess: f64| {
                let (end, most) = self.recursion.block(&self.state, &span, guess);
                (end, (most.a, most.b), self.recursion.radius(&most), guess)
            };
            let (mut end, mut passed, mut most, mut guess) = attempt(if self.rising {
                radius * (1.0 + self.tolerance)
            } else {
                radius
            });
            let rising = most > radius;
            if most > guess && !self.rising {
                (end, passed, most, guess) = attempt(radius * (1.0 + self.tolerance));
            }
            self.rising = rising && most > radius * (1.0 + 0.5 * self.tolerance);
            let change = self.change(&end);
            self.length = steps as f64 * (0.8 * self.tolerance / change).clamp(0.1, 2.0);
            if change <= self.tolerance && most <= guess {
                (self.state, self.passed, self.step) = (end, passed, self.step + steps);
                return Some(most);
            }
            self.length = self.length.min(0.7 * steps as f64);
        }
    }

    /// How far `next` is from the current state, relative to what matters of each part.
    fn change(&self, next: &State) -> f64 {
        let State { a, b, .. } = self.state;
        let least_radius = self.recursion.least_radius;
        let gap = self.recursion.gap;
        // `b` follows the guess of the radius, which moves by up to twice the tolerance however short the
        // block is. Holding `b` to less than that would keep the blocks from ever growing.
        ((next.a - a).abs() / (a + b + least_radius))
            .max((next.b - b).abs() / (b + gap * (a + least_radius)) / 4.0)
    }
}
