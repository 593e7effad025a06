//! How the error on the witness falls with `k` and grows with `d`. Its Q-values are independent averages of signs,
//! plus a common bias that is driven by their maximum.
//!
//! - The squared error is a constant over `k`, up to a relative correction of order `(h + β)/k`. That correction is
//!   the width of the limits on the exponent.
//! - It grows as the squared mean `μ²` of the largest of `d` normals. Signs have lighter tails, which by
//!   Edgeworth's first term takes off a share of at most `μ²sₖ/6`.
//! - Theorem 1 grows as `ζ₁`, which lies between `2e ln d − e²` and `2e ln d − e`. Theorem 2.5 grows as `ln(dk/δ)`.
//!
//! The limits on the measured error hold to leading order. They are narrower than the sampling error, so a row
//! passes if its confidence interval meets them.

use std::{
    f64::consts::{E, PI, SQRT_2},
    ops::RangeInclusive,
};

use sa_core::{
    Assumptions, Contraction, Noise, Norm, Operator, Replicates, Stepsize, Summary, rand::Rng,
};
use sa_theory::{
    Bound, BoundName, FailureProbability,
    paper::{Theorem1, Theorem2_5},
};
use sa_validate::{Check, ValidateError, report::Section};

use super::tools::{Estimate, bound_series, caught, figure, measured_series, operator};

/// The stepsize is `BETA/(k + H)`.
const BETA: f64 = 20.0;
const H: f64 = 40.0;

/// The steps between which the rate is taken. The growth with `d` is taken at the first.
const EARLY: u64 = 2000;
const LATE: u64 = 100_000;

/// The theorems need a large `h`, so they are taken far past it.
const FAR: u64 = 1_000_000_000_000;

const DIMENSIONS: [usize; 5] = [16, 64, 256, 1024, 4096];

pub fn run(effort: u64) -> anyhow::Result<Section> {
    let mut section = Section::default();
    with_steps(&mut section, 256 * effort)?;
    with_dimension(&mut section, 256 * effort)?;
    Ok(section)
}

fn witness(actions: usize) -> Result<(Box<dyn Operator>, Assumptions), ValidateError> {
    let (witness, start) = operator(&format!("model = 'witness:{actions}'"))?;
    let assumptions = witness.assumptions(start.view())?;
    Ok((witness, assumptions))
}

fn median_squared(summary: &Summary, step: u64) -> Estimate {
    let index = summary
        .checkpoints()
        .partition_point(|&earlier| earlier < step);
    Estimate::quantile(&summary.errors()[index], 0.5).map(|error| error * error)
}

fn squared(bound: &dyn Bound, step: u64) -> Estimate {
    Estimate::exact(bound.error(step)).map(|error| error * error)
}

/// A squared error is a constant over `k`, but for a share of at most `(h + β)/k`.
fn rate(of: &str, at: impl Fn(u64) -> Estimate) -> Check {
    let power = |ratio: f64| libm::log(ratio) / libm::log(LATE as f64 / EARLY as f64);
    let correction = power(1.0 + (H + BETA) / EARLY as f64);
    let claim = format!("exponent of 1/k: {of}");
    at(EARLY).over(at(LATE), power).agrees_with(
        1.0 - correction..=1.0 + correction,
        &claim,
        "witness",
    )
}

fn with_steps(section: &mut Section, replicates: u64) -> Result<(), ValidateError> {
    const MEDIAN: &str = "median squared error";
    let (witness, assumptions) = witness(100)?;
    let stepsize = Stepsize::harmonic(BETA, H)?;
    // The error forgets at the rate β(1 − λ)/k, which is then too slow for 1/k.
    let timid = Stepsize::harmonic(BETA / 5.0, H)?;
    let run = |stepsize: &Stepsize, replicates| {
        Replicates::new(stepsize.clone(), LATE, replicates).run(&*witness)
    };
    let build = |name: BoundName, stepsize| {
        name.build(&assumptions, stepsize, FailureProbability::default(), LATE)
    };

    let summary = run(&stepsize, replicates)?;
    section
        .checks
        .push(rate(MEDIAN, |step| median_squared(&summary, step)));
    let rows = summary.checkpoints().iter().zip(summary.errors());
    let rows = rows.filter(|(step, _)| **step >= EARLY);
    let measured = rows
        .clone()
        .map(|(&step, errors)| (step as f64, errors.root_mean_square().powi(2)));
    let mut curves = vec![measured_series("measured", measured)];
    for name in [BoundName::TheoremC16, BoundName::MeanSquareEnvelope] {
        let bound = build(name, &stepsize)?;
        section
            .checks
            .push(rate(&name.to_string(), |step| squared(&*bound, step)));
        let points = rows
            .clone()
            .map(|(&step, _)| (step as f64, squared(&*bound, step).value));
        curves.push(bound_series(&name.to_string(), points));
    }

    let slow = run(&timid, 64)?;
    let envelope = build(BoundName::MeanSquareEnvelope, &timid)?;
    section.checks.extend([
        caught(
            "β = 4 for 20",
            rate(MEDIAN, |step| median_squared(&slow, step)),
        ),
        caught(
            "β = 4 for 20",
            rate("mean-square-envelope", |step| squared(&*envelope, step)),
        ),
    ]);
    let caption = "The mean-square error and its bounds all fall as 1/k.";
    section.figures.push(figure(
        "rate-in-steps",
        caption,
        ["step k", "mean-square error"],
        curves,
    ));
    Ok(())
}

/// The mean of the largest of `dim` standard normals, by the midpoint rule.
fn mean_of_largest(dim: f64) -> f64 {
    const STEP: f64 = 1e-3;
    let exceeds = |z: f64| 1.0 - libm::pow(libm::erfc(-z / SQRT_2) / 2.0, dim);
    let heights = (0..16_000).map(|index| exceeds(-8.0 + STEP * (f64::from(index) + 0.5)));
    STEP * heights.sum::<f64>() - 8.0
}

/// What grows with the dimension.
#[derive(Clone, Copy)]
enum Grower {
    Error,
    Theorem1,
    Theorem2_5,
}

impl Grower {
    fn label(self) -> &'static str {
        match self {
            Self::Error => "median squared error",
            Self::Theorem1 => "theorem-1",
            Self::Theorem2_5 => "theorem-2.5",
        }
    }

    /// What the theory says of its square in this dimension, up to a factor that is the same in all.
    fn theory(self, dim: f64) -> RangeInclusive<f64> {
        let log = libm::log(dim);
        match self {
            Self::Error => {
                // Sums of signs have lighter tails than normals, by Edgeworth's first term.
                let normal = mean_of_largest(dim).powi(2);
                normal * (1.0 - normal * BETA / EARLY as f64 / 6.0)..=normal
            }
            Self::Theorem1 => 2.0 * E * log - E * E..=2.0 * E * log - E,
            Self::Theorem2_5 => {
                let paper_delta = 3.0 * FailureProbability::default().get() / (PI * PI);
                let level = log + libm::log(FAR as f64 / paper_delta);
                // The theorem divides by k + h, and h is below 1e-4 of k.
                level * (1.0 - 1e-4)..=level
            }
        }
    }

    fn squared(
        self,
        operator: &dyn Operator,
        assumptions: &Assumptions,
        replicates: u64,
    ) -> Result<Estimate, ValidateError> {
        let delta = FailureProbability::default();
        Ok(match self {
            Self::Error => {
                let run = Replicates::new(Stepsize::harmonic(BETA, H)?, EARLY, replicates);
                median_squared(&run.run(operator)?, EARLY)
            }
            Self::Theorem1 => squared(
                &Theorem1::new(assumptions, &Theorem1::least_stepsize(assumptions)?)?.bound,
                FAR,
            ),
            Self::Theorem2_5 => {
                let stepsize = Theorem2_5::least_stepsize(assumptions, delta)?;
                squared(&Theorem2_5::new(assumptions, &stepsize, delta)?.bound, FAR)
            }
        })
    }

    fn check(self, (few, first): (usize, Estimate), (many, last): (usize, Estimate)) -> Check {
        let (few, many) = (few as f64, many as f64);
        let power = |ratio: f64| libm::log(ratio) / libm::log(libm::log(many) / libm::log(few));
        let (small, large) = (self.theory(few), self.theory(many));
        let limits = power(large.start() / small.end())..=power(large.end() / small.start());
        let claim = format!("exponent of ln d: {}", self.label());
        last.over(first, power).agrees_with(
            limits,
            &claim,
            &format!("witness, d = {few} to {many}"),
        )
    }

    /// The same check where the dimension enters wrongly.
    fn planted(self) -> Result<Check, ValidateError> {
        let at = |dim: usize| -> Result<_, ValidateError> {
            let assumptions = Assumptions {
                norm: Norm::euclidean(dim)?,
                ..witness(dim)?.1
            };
            Ok((dim, self.squared(&with_one_coin(dim)?, &assumptions, 4096)?))
        };
        let fault = match self {
            Self::Error => "one coin for all actions",
            Self::Theorem1 | Self::Theorem2_5 => "the constants of ℓ2",
        };
        Ok(caught(fault, self.check(at(4)?, at(32)?)))
    }
}

/// The witness, with all its actions paid by the same toss.
fn with_one_coin(dim: usize) -> Result<impl Operator, ValidateError> {
    let exact = Contraction::new(Norm::max(dim)?, 0.9, |x, mut out| out.fill(0.9 * x[0]))?;
    Ok(exact.with_sampler(Noise::additive(1.0), |x, rng, mut out| {
        out.fill(0.9 * x[0] + if rng.random() { 1.0 } else { -1.0 });
    }))
}

fn with_dimension(section: &mut Section, replicates: u64) -> Result<(), ValidateError> {
    let mut curves = Vec::new();
    for grower in [Grower::Error, Grower::Theorem1, Grower::Theorem2_5] {
        let mut rows = Vec::new();
        for dim in DIMENSIONS {
            let (witness, assumptions) = witness(dim)?;
            rows.push((dim, grower.squared(&*witness, &assumptions, replicates)?));
        }
        section.checks.extend([
            grower.check(rows[0], rows[rows.len() - 1]),
            grower.planted()?,
        ]);
        let points = rows
            .iter()
            .map(|(dim, square)| (*dim as f64, square.value / rows[0].1.value));
        curves.push(match grower {
            Grower::Error => measured_series(grower.label(), points),
            Grower::Theorem1 | Grower::Theorem2_5 => bound_series(grower.label(), points),
        });
    }
    let caption = "A line on these axes is growth as log d. The error is measured at step 2000, and the theorems are taken at step 10¹².";
    let mut figure = figure(
        "growth-with-dimension",
        caption,
        ["dimension d", "squared error, relative to d = 16"],
        curves,
    );
    figure.y.log = false;
    section.figures.push(figure);
    Ok(())
}
