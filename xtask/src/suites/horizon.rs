//! The steps that Q-learning needs for a mean error of `e⁻²` on Wainwright's MDP, where a state pays 1 and stays with
//! probability `p`. Put `β = 1/(1 − γ)`, let `σ²` be the variance of a sample, and let `D` be the difference of the
//! state's two Q-values.
//!
//! - The upper limit is the steps that the mean-square envelope asks for.
//! - The value is the mean of the two Q-values plus `|D|/2`, so `E|D|` drives a bias. The recursions for that mean
//!   and for `E D²`, with `E|D| ≥ √(E D²/3)`, give the lower limit. That inequality is Hölder's, with the fourth
//!   moment of a normal. At `γ = 0.6` and 0.7 this limit is 0.
//! - For large `k`, the error has three parts whose squares fall as `1/k`: the spread `S = β²σ²/(2β − 1)`, the
//!   common noise `β²σ²/(4g − 2)` with `g = β(1 − γp)`, and the bias `(βγp/(g − ½))² S/π`. The exponent of `β` in
//!   the steps lies between the least and the greatest of theirs.
//!
//! The limits on the measured error hold to leading order.

use std::{f64::consts::PI, ops::RangeInclusive};

use sa_core::{Contraction, Distribution, Noise, Norm, Operator, Replicates, Stepsize};
use sa_theory::{Guarantee, Planner, audit::refutes_unit_mean};
use sa_validate::{CHECK_FALSE_ALARM, Check, ValidateError, report::Section};

use super::tools::{BIN_RATIO, Estimate, bound_series, caught, figure, measured_series, operator};

/// `e⁻²`, the error that Wainwright's experiment waits for.
const GOAL: f64 = 0.135_335_283_236_612_7;

/// Each discount, and steps that are enough for it.
const RUNS: [(f64, u64); 4] = [(0.6, 200), (0.7, 700), (0.8, 4000), (0.9, 50_000)];

/// The steps and the replicates of a run without noise. Its interval does not know that they agree.
const QUIET: (u64, u64) = (250, 65_536);

/// The checkpoints, each this share of the next.
const CHECKPOINTS: usize = 200;
const SPACING: f64 = 0.975;

/// A bin is 1.1% wide on average, so its values lie this far above its lower edge.
const BIN_MIDDLE: f64 = 1.0055;

/// A paying state of the MDP: it pays 1, and stays with probability `p`.
#[derive(Clone, Copy)]
struct Hard {
    discount: f64,
}

impl Hard {
    fn horizon(self) -> f64 {
        1.0 / (1.0 - self.discount)
    }

    fn stepsize(self) -> Result<Stepsize, ValidateError> {
        Ok(Stepsize::harmonic(self.horizon(), self.horizon())?)
    }

    /// `γp`, the slope of the mean update.
    fn slope(self) -> f64 {
        (4.0 * self.discount - 1.0) / 3.0
    }

    fn value(self) -> f64 {
        1.0 / (1.0 - self.slope())
    }

    /// `γ²p(1 − p)`: the variance of a sample, over the squared value.
    fn relative_variance(self) -> f64 {
        self.slope() * (self.discount - self.slope())
    }

    /// The last step up to `most` at which the bias of the maximum, or half the spread between the
    /// two actions, alone keeps the mean error above the goal.
    fn fewest_steps(self, most: u64) -> f64 {
        let mut mean = 0.0;
        let mut spread_squared = 0.0_f64;
        let mut fewest = 0;
        for step in 0..=most {
            // Hölder's inequality, with the fourth moment of a Gaussian.
            let half_spread = (spread_squared / 3.0).sqrt() / 2.0;
            let best = mean + half_spread;
            if half_spread.max(best - self.value()) > GOAL {
                fewest = step;
            }
            let s = self.horizon() / (step as f64 + self.horizon());
            mean += s * (1.0 + self.slope() * best - mean);
            spread_squared = (1.0 - s) * (1.0 - s) * spread_squared
                + 2.0 * s * s * self.relative_variance() * best * best;
        }
        fewest as f64
    }

    /// The limits of `k` times the square of each part of the error: the spread between the
    /// actions, their common noise, and the bias of the maximum.
    fn parts(self) -> [f64; 3] {
        let beta = self.horizon();
        let noise = beta * beta * self.relative_variance() * self.value() * self.value();
        let pull = beta * (1.0 - self.slope());
        let spread = noise / (2.0 * beta - 1.0);
        let gain = beta * self.slope() / (pull - 0.5);
        [
            spread,
            noise / (2.0 * (2.0 * pull - 1.0)),
            gain * gain * spread / PI,
        ]
    }

    /// The mean update alone.
    fn without_noise(self) -> Result<impl Operator, ValidateError> {
        let slope = self.slope();
        let exact = Contraction::new(Norm::max(1)?, slope, move |x, mut out| {
            out[0] = 1.0 + slope * x[0]
        })?;
        Ok(
            exact.with_sampler(Noise::additive(0.0), move |x, _, mut out| {
                out[0] = 1.0 + slope * x[0]
            }),
        )
    }

    /// The steps until the mean error is below the goal, or infinity if `most` are too few.
    fn steps_needed(
        self,
        operator: &dyn Operator,
        stepsize: Stepsize,
        most: u64,
        replicates: u64,
    ) -> Result<Estimate, ValidateError> {
        let earlier = |step: &f64| Some(step * SPACING);
        let checkpoints = std::iter::successors(Some(most as f64), earlier).take(CHECKPOINTS);
        let summary = Replicates::new(stepsize, most, replicates)
            .checkpoints(checkpoints.map(|step| step as u64))
            .run(operator)?;

        // Q-values stay between 0 and the horizon, which lets the mean error be bounded from above as well.
        let top = self.horizon() * BIN_RATIO * BIN_RATIO;
        // Two sides of each checkpoint, in each of the two runs that one check may use.
        let alpha = CHECK_FALSE_ALARM / (4 * CHECKPOINTS) as f64;
        let is_above = |errors: &Distribution| {
            refutes_unit_mean(errors.histogram().map(|(x, n)| (x / GOAL, n)), alpha)
        };
        let is_below = |errors: &Distribution| {
            let room = |(x, n): (f64, u64)| ((top - x * BIN_RATIO) / (top - GOAL), n);
            refutes_unit_mean(errors.histogram().map(room), alpha)
        };
        let mean = |errors: &Distribution| {
            BIN_MIDDLE * errors.histogram().map(|(x, n)| x * n as f64).sum::<f64>()
                / replicates as f64
        };
        let rows = || {
            summary
                .checkpoints()
                .iter()
                .map(|&step| step as f64)
                .zip(summary.errors())
        };
        let first = |test: &dyn Fn(&Distribution) -> bool| {
            rows()
                .find(|(_, errors)| test(errors))
                .map_or(f64::INFINITY, |row| row.0)
        };
        let surely_above = rows().take_while(|(_, errors)| is_above(errors));
        Ok(Estimate {
            low: surely_above.last().map_or(0.0, |row| row.0),
            value: first(&|errors| mean(errors) < GOAL),
            high: first(&is_below),
        })
    }
}

/// What was found at one discount.
struct Row {
    hard: Hard,
    limits: RangeInclusive<f64>,
    measured: Estimate,
    without_noise: Estimate,
}

impl Row {
    fn check(&self, steps: Estimate) -> Check {
        let problem = format!("wainwright, γ = {}", self.hard.discount);
        steps.within(
            self.limits.clone(),
            "steps to a mean error of e⁻²",
            &problem,
        )
    }
}

/// The mean error grows with each of its parts, so its exponent lies between theirs.
fn exponent(near: &Row, far: &Row, steps: fn(&Row) -> Estimate) -> Check {
    let power = |ratio: f64| libm::log(ratio) / libm::log(far.hard.horizon() / near.hard.horizon());
    let of_parts = [0, 1, 2].map(|part| power(far.hard.parts()[part] / near.hard.parts()[part]));
    let least = of_parts.into_iter().fold(f64::INFINITY, f64::min);
    let most = of_parts.into_iter().fold(0.0, f64::max);
    let claim = "exponent of 1/(1 − λ) in the steps";
    steps(far)
        .over(steps(near), power)
        .within(least..=most, claim, "wainwright, γ = 0.6 to 0.9")
}

pub fn run(effort: u64) -> anyhow::Result<Section> {
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    for (discount, most) in RUNS {
        let hard = Hard { discount };
        let (mdp, start) = operator(&format!("model = 'wainwright'; discount = {discount}"))?;
        let assumptions = mdp.assumptions(start.view())?;
        let planner =
            Planner::new(&assumptions, Guarantee::MeanSquare).with_stepsize(hard.stepsize()?);
        let planned = planner.for_error(GOAL)?.steps;
        let row = Row {
            hard,
            limits: hard.fewest_steps(planned)..=planned as f64,
            measured: hard.steps_needed(&*mdp, hard.stepsize()?, most, 16_384 * effort)?,
            without_noise: hard.steps_needed(
                &hard.without_noise()?,
                hard.stepsize()?,
                QUIET.0,
                QUIET.1,
            )?,
        };
        if rows.is_empty() {
            let steps = hard.steps_needed(&*mdp, Stepsize::constant(0.5)?, 2 * planned, 1024)?;
            faults.push(caught("a stepsize that never falls", row.check(steps)));
        }
        rows.push(row);
    }
    let (near, far) = (&rows[0], &rows[rows.len() - 1]);
    let mut checks: Vec<_> = rows.iter().map(|row| row.check(row.measured)).collect();
    checks.push(exponent(near, far, |row| row.measured));
    checks.push(caught("no noise", far.check(far.without_noise)));
    checks.push(caught(
        "no noise",
        exponent(near, far, |row| row.without_noise),
    ));
    checks.extend(faults);

    let points =
        |steps: fn(&Row) -> f64| rows.iter().map(move |row| (row.hard.horizon(), steps(row)));
    let curves = vec![
        measured_series("measured", points(|row| row.measured.value)),
        bound_series("mean-square-envelope", points(|row| *row.limits.end())),
        bound_series("lower limit", points(|row| *row.limits.start())),
    ];
    let caption = "The steps of size 1/(1 + (1 − γ)k) until the mean max-norm error is below e⁻².";
    let figures = vec![figure(
        "growth-with-horizon",
        caption,
        ["1/(1 − γ)", "steps"],
        curves,
    )];
    Ok(Section {
        checks,
        figures,
        ..Section::default()
    })
}
