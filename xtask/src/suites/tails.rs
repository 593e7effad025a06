use sa_core::{
    Contraction, Distribution, Noise, NoiseModel, Norm, Operator, Replicates, Stepsize, rand::Rng,
};
use sa_theory::{FailureProbability, paper::Theorem2_5};

use super::tools::{Estimate, figure, series};
use sa_validate::{Experiment, ValidateError, report::Section};

/// `4/λ'`, as Theorem 2.5 needs.
const BETA: f64 = 8.0;

/// `sup √(k + h)|x_k|` over the replicates. The multiplicative problem decays fast, so its supremum comes early.
fn suprema(
    operator: &dyn Operator,
    start: f64,
    h: f64,
    replicates: u64,
) -> Result<Distribution, ValidateError> {
    let scale = |k: u64| (k as f64 + h).sqrt().recip();
    let run = Replicates::new(Stepsize::harmonic(BETA, h)?, 120, replicates)
        .checkpoints([])
        .start(&[start]);
    Ok(run.limit(&scale).run(operator)?.crossings()[0]
        .peak_ratio
        .clone())
}

pub fn run(effort: u64) -> Result<Section, ValidateError> {
    // f(x) = x/2. A multiplicative sample is 3x/2 or −x/2, evenly.
    let halving = Contraction::with_fixed_point(Norm::max(1)?, 0.5, &[0.0], |x, mut out| {
        out[0] = x[0] / 2.0
    })?;
    let additive = halving.clone().with_noise(NoiseModel::bounded(1.0)?);
    let multiplicative = halving.with_sampler(Noise::multiplicative(1.0), |x, rng, mut out| {
        out[0] = x[0] * [1.5, -0.5][usize::from(rng.random::<bool>())];
    });

    let (deltas, replicates) = ([1e-2, 1e-3, 1e-4f64], 1_000_000 * effort);
    let quantiles = |of: &Distribution| deltas.map(|delta| Estimate::quantile(of, 1.0 - delta));
    let mut growing = [Estimate::exact(0.0); 3];
    for (quantile, delta) in growing.iter_mut().zip(deltas) {
        *quantile = Estimate::quantile(
            &suprema(&multiplicative, 1.0, -BETA * delta.ln(), replicates)?,
            1.0 - delta,
        );
    }
    // From 1e-2 to 1e-4, ln(1/δ) doubles, so a sub-Gaussian squared quantile at most doubles.
    // With h growing it is nearly in proportion to h, so the claim is a doubling, give or take a quarter.
    let claims = [
        (
            "multiplicative, h fixed",
            "heavy tail",
            2.0..=f64::INFINITY,
            quantiles(&suprema(&multiplicative, 1.0, 2.0 * BETA, replicates)?),
        ),
        (
            "multiplicative, h = 8 ln(1/δ)",
            "sub-Gaussian tail",
            1.5..=2.5,
            growing,
        ),
        (
            "additive, h fixed",
            "sub-Gaussian tail",
            0.0..=2.0,
            quantiles(&suprema(&additive, 0.0, 2.0 * BETA, replicates)?),
        ),
    ];
    let (mut section, mut curves) = (Section::default(), Vec::new());
    for (problem, claim, range, quantiles) in claims {
        let growth = quantiles[2].over(quantiles[0], |ratio| ratio * ratio);
        section.checks.push(growth.within(
            range,
            &format!("{claim}: growth as ln(1/δ) doubles"),
            problem,
        ));
        curves.push(series(
            problem,
            true,
            deltas
                .iter()
                .zip(quantiles)
                .map(|(delta, q)| (-delta.ln(), (q.value / quantiles[0].value).powi(2))),
        ));
    }
    curves.push(series(
        "in proportion to ln(1/δ)",
        false,
        deltas.map(|delta| (-delta.ln(), delta.ln() / deltas[0].ln())),
    ));
    let caption = "The 1 − δ quantile of sup (k + h)x². It outgrows ln(1/δ) only for multiplicative noise with h fixed.";
    let mut figure = figure(
        "tails",
        caption,
        ["ln(1/δ)", "quantile, relative to δ = 0.01"],
        curves,
    );
    (figure.x.log, figure.y.log) = (false, false);
    section.figures.push(figure);

    let delta = FailureProbability::new(0.001)?;
    let stepsize =
        Theorem2_5::least_stepsize(&multiplicative.assumptions((&[1.0]).into())?, delta)?;
    let experiment = Experiment::new("multiplicative, h = c₃", &multiplicative, stepsize)
        .start(&[1.0])
        .delta(delta);
    section
        .cases
        .push(experiment.steps(1_000_000).replicates(64 * effort).run()?);
    Ok(section)
}
