//! The `1 − δ` quantile of `sup (k + h)xₖ²`, between exact limits in closed form. Here `f(x) = x/2` and
//! `sₖ = 8/(k + h)`, with noise of `±1` or `±x`.
//!
//! - The first `n` signs are all positive with probability `2⁻ⁿ`. For `2⁻ⁿ > δ`, that path is a lower limit. With
//!   multiplicative noise and `h` fixed it grows as `n⁹`, which no sub-Gaussian tail allows.
//! - With additive noise `xₖ` is a weighted sum of signs, with a variance `vₖ` that obeys a recursion. Hoeffding's
//!   inequality at each of the `K` steps gives the upper limit `2 max (k + h)vₖ · ln(2K/δ)`.
//! - With multiplicative noise and signs `eᵢ`, `ln xₖ ≤ Σ sᵢeᵢ − ½ Σ sᵢ`. Take `h = 8 ln(1/δ)` and `t = ¾ ln(1/δ)`,
//!   so that `tsᵢ ≤ ¾`. By Ville's inequality, except with probability `δ`,
//!   `Σ sᵢeᵢ ≤ ln(1/δ)/t + (t/2) Σ sᵢ² ≤ 4/3 + ⅜ Σ sᵢ` for all `k`. As `Σ sᵢ ≥ 8 ln((k + h)/h)`, the upper limit is
//!   `e^(8/3) h`.

use sa_core::{Contraction, Noise, Norm, Operator, Replicates, Stepsize, rand::Rng};
use sa_theory::{FailureProbability, paper::Theorem2_5};
use sa_validate::{Check, Experiment, ValidateError, report::Section};

use super::tools::{Estimate, bound_series, caught, figure, measured_series};

/// `4/λ'`, as Theorem 2.5 needs.
const BETA: f64 = 8.0;
const STEPS: u64 = 120;
const DELTAS: [f64; 3] = [1e-2, 1e-3, 1e-4];
const RAREST: f64 = DELTAS[2];

/// How the noise enters. Each sample is `x/2` plus or minus its size, evenly.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Of size 1, from a start at 0.
    Additive,
    /// Of size `|x|`, from a start at 1.
    Multiplicative,
}

/// One iteration. `strength` multiplies its noise, and is 1 unless a fault is planted.
#[derive(Clone, Copy)]
struct Walk {
    kind: Kind,
    h: f64,
    strength: f64,
}

impl Walk {
    fn start(self) -> f64 {
        f64::from(self.kind == Kind::Multiplicative)
    }

    fn size(self, x: f64) -> f64 {
        match self.kind {
            Kind::Additive => self.strength,
            Kind::Multiplicative => self.strength * x,
        }
    }

    fn operator(self) -> Result<impl Operator, ValidateError> {
        let halving = Contraction::with_fixed_point(Norm::max(1)?, 0.5, &[0.0], |x, mut out| {
            out[0] = x[0] / 2.0
        })?;
        let noise = match self.kind {
            Kind::Additive => Noise::additive(self.strength),
            Kind::Multiplicative => Noise::multiplicative(self.strength),
        };
        Ok(halving.with_sampler(noise, move |x, rng, mut out| {
            out[0] = x[0] / 2.0 + self.size(x[0]) * [1.0, -1.0][usize::from(rng.random::<bool>())];
        }))
    }

    /// The `1 − δ` quantile of `sup (k + h)x²`, for each of [`DELTAS`].
    fn quantiles(self, replicates: u64) -> Result<[Estimate; 3], ValidateError> {
        let scale = |k: u64| (k as f64 + self.h).sqrt().recip();
        let summary = Replicates::new(Stepsize::harmonic(BETA, self.h)?, STEPS, replicates)
            .checkpoints([])
            .start(&[self.start()])
            .limit(&scale)
            .run(&self.operator()?)?;
        let suprema = &summary.crossings()[0].peak_ratio;
        Ok(DELTAS.map(|delta| Estimate::quantile(suprema, 1.0 - delta).map(|x| x * x)))
    }

    /// A lower limit: where the walk is after as many steps up in a row as are likelier than `δ`.
    fn lucky_streak(self, delta: f64) -> f64 {
        let streak = -libm::log2(delta) as u64;
        let mut x = self.start();
        for k in 0..streak {
            x += BETA / (k as f64 + self.h) * (self.size(x) - x / 2.0);
        }
        (streak as f64 + self.h) * x * x
    }

    /// An upper limit for additive noise: Hoeffding's inequality at each step, and their union.
    fn hoeffding(self, delta: f64) -> f64 {
        let mut variance = 0.0;
        let mut most = 0.0_f64;
        for k in 0..STEPS {
            let s = BETA / (k as f64 + self.h);
            variance = (1.0 - s / 2.0) * (1.0 - s / 2.0) * variance + s * s;
            most = most.max(((k + 1) as f64 + self.h) * variance);
        }
        2.0 * most * libm::log(2.0 * STEPS as f64 / delta)
    }
}

fn growing_h(delta: f64) -> f64 {
    -BETA * libm::log(delta)
}

/// The upper limit for multiplicative noise with `h = 8 ln(1/δ)`, from Ville's inequality.
fn ville(delta: f64) -> f64 {
    libm::exp(8.0 / 3.0) * growing_h(delta)
}

pub fn run(effort: u64) -> anyhow::Result<Section> {
    let replicates = 1_000_000 * effort;
    let fixed = Walk {
        kind: Kind::Multiplicative,
        h: 2.0 * BETA,
        strength: 1.0,
    };
    let additive = Walk {
        kind: Kind::Additive,
        ..fixed
    };
    let growing = |delta| Walk {
        h: growing_h(delta),
        ..fixed
    };

    let of_fixed = fixed.quantiles(replicates)?;
    let of_additive = additive.quantiles(replicates)?;
    let mut of_growing = of_fixed;
    for (index, delta) in DELTAS.into_iter().enumerate() {
        of_growing[index] = growing(delta).quantiles(replicates)?[index];
    }
    let rows = [
        (
            "heavy tail",
            "multiplicative, h fixed",
            fixed,
            f64::INFINITY,
            of_fixed,
        ),
        (
            "sub-Gaussian tail",
            "multiplicative, h = 8 ln(1/δ)",
            growing(RAREST),
            ville(RAREST),
            of_growing,
        ),
        (
            "sub-Gaussian tail",
            "additive, h fixed",
            additive,
            additive.hoeffding(RAREST),
            of_additive,
        ),
    ];
    let check = |row: usize, quantiles: [Estimate; 3]| -> Check {
        let (claim, problem, walk, most, _) = rows[row];
        let claim = format!("{claim}: quantile at δ = {RAREST}");
        // With h fixed the lower limit is the quantile itself.
        quantiles[2].agrees_with(walk.lucky_streak(RAREST)..=most, &claim, problem)
    };

    let mut section = Section::default();
    let mut curves = Vec::new();
    for (row, (_, problem, walk, _, quantiles)) in rows.into_iter().enumerate() {
        section.checks.push(check(row, quantiles));
        let silent = Walk {
            strength: 0.0,
            ..walk
        }
        .quantiles(replicates / 2)?;
        section.checks.push(caught("no noise", check(row, silent)));
        let relative =
            |(delta, q): (f64, Estimate)| (-libm::log(delta), q.value / quantiles[0].value);
        curves.push(measured_series(
            problem,
            DELTAS.into_iter().zip(quantiles).map(relative),
        ));
    }
    section
        .checks
        .push(caught("h does not grow", check(1, of_fixed)));
    let doubled = Walk {
        strength: 2.0,
        ..additive
    }
    .quantiles(replicates / 2)?;
    section
        .checks
        .push(caught("twice the noise", check(2, doubled)));

    let proportional =
        DELTAS.map(|delta| (-libm::log(delta), libm::log(delta) / libm::log(DELTAS[0])));
    curves.push(bound_series("in proportion to ln(1/δ)", proportional));
    let caption = "The 1 − δ quantile of sup (k + h)x². It outgrows ln(1/δ) only for multiplicative noise with h fixed.";
    let mut figure = figure(
        "tails",
        caption,
        ["ln(1/δ)", "quantile, relative to δ = 0.01"],
        curves,
    );
    figure.x.log = false;
    figure.y.log = false;
    section.figures.push(figure);

    let delta = FailureProbability::new(0.001)?;
    let operator = fixed.operator()?;
    let stepsize = Theorem2_5::least_stepsize(&operator.assumptions((&[1.0]).into())?, delta)?;
    let experiment = Experiment::new("multiplicative, h = c₃", &operator, stepsize)
        .start(&[1.0])
        .delta(delta);
    section
        .cases
        .push(experiment.steps(4_000_000).replicates(16 * effort).run()?);
    Ok(section)
}
