use sa_core::{
    Decomposition, Operator, Quantity, Stepsize, ndarray::Array1, norms::largest, rand::Rng, stream,
};
use sa_theory::{
    Bound, FailureProbability, Formula, Guarantee,
    paper::{Theorem1, Theorem2_5, TheoremC18, lemmas},
};

use super::tools::{Estimate, operator};
use sa_validate::{Check, Experiment, ValidateError, report::Section};

/// A sure inequality holds if the ratio of its sides is at most 1, give or take rounding.
const AT_MOST_ONE: std::ops::RangeInclusive<f64> = 0.0..=1.0 + 1e-9;

pub fn run(effort: u64) -> anyhow::Result<Section> {
    let mut checks = recursions()?;
    for norm in ["2", "max"] {
        // From the fixed point, the noise terms are what is tested.
        let problem = |noise: &str| {
            operator(&format!(
                "lambda = 0.5; sigma = 0.02; noise = '{noise}'; norm = '{norm}'; dim = 8; initial-error = 0; fixed-point-norm = 0"
            ))
        };
        let (name, delta) = (format!("affine norm={norm}"), FailureProbability::default());
        let (multiplicative, start) = problem("multiplicative")?;
        let (additive, _) = problem("additive")?;
        let assumptions = multiplicative.assumptions(start.view())?;
        let stepsize = Theorem2_5::least_stepsize(&assumptions, delta)?;
        checks.extend(drift(&*multiplicative, &(&start + 0.01), &name)?);

        let (mean, all_time) = (
            Theorem1::new(&assumptions, &stepsize)?,
            Theorem2_5::new(&assumptions, &stepsize, delta)?,
        );
        let event_g =
            TheoremC18::new(&additive.assumptions(start.view())?, &stepsize, delta)?.event_g;
        let (space, sizes) = (assumptions.norm.clone(), stepsize.clone());
        let lemma_3_10 = move |k| {
            lemmas::averaged_noise(&space, (0..k).map(|i| (sizes.at(i), 0.02))).unwrap_or(0.0)
        };
        // Additive noise needs no truncation, so Lemma 3.15 then bounds the plain chance of breaking B at a step.
        let at_one_step = Guarantee::AllTime(FailureProbability::new(lemmas::first_failure(
            delta.into(),
            5,
        ))?);
        let on = |operator, quantity| {
            Experiment::new(&name, operator, stepsize.clone())
                .start(&start)
                .replicates(256 * effort)
                .measure(quantity)
        };
        let experiments = [
            on(&*additive, Quantity::AveragedNoise)
                .claim("lemma-3.10", Formula(Guarantee::MeanSquare, lemma_3_10))
                .claim(
                    "lemma-3.15 at k = 5",
                    Formula(at_one_step, move |k| {
                        if k == 5 {
                            all_time.event_b.error(k)
                        } else {
                            1.0
                        }
                    }),
                )
                .claim("event G", event_g),
            on(&*multiplicative, Quantity::AveragedNoise)
                .claim("lemma-3.11(a)", mean.averaged_noise)
                .claim("event B", all_time.event_b),
            on(&*multiplicative, Quantity::AuxiliaryError)
                .claim("lemma-3.11(b)", mean.auxiliary)
                .claim("event A (3.14)", all_time.event_a),
            on(&*multiplicative, Quantity::Error)
                .claim("lemma-3.12(a)", mean.bound)
                .claim("event C (3.13)", all_time.event_c),
        ];
        for experiment in experiments {
            checks.extend(experiment.run()?.checks);
        }
    }
    Ok(checks.into())
}

/// Lemma 3.9, on every step of a path.
fn drift(
    operator: &dyn Operator,
    start: &Array1<f64>,
    name: &str,
) -> Result<[Check; 2], ValidateError> {
    let (assumptions, stepsize) = (
        operator.assumptions(start.view())?,
        Stepsize::harmonic(4.0, 8.0)?,
    );
    let (norm, star) = (&assumptions.norm, operator.fixed_point());
    let mut run = Decomposition::new(operator, stepsize.clone(), start, 0)?;
    let mut image = start.clone();
    let mut worst = [0.0; 2];
    for step in 0..100_000 {
        let (s, z, xi) = (
            stepsize.at(step),
            run.auxiliary(),
            norm.of(run.averaged_noise()),
        );
        operator.apply(z.view(), image.view_mut());
        run.step()?;
        // Δ is what the auxiliary iterate's move has beyond a step of the exact iteration.
        let delta = (run.auxiliary() - &z) / s - (&image - &z);
        let allowed = lemmas::drift(
            assumptions.contraction_factor,
            s,
            norm.distance(&z, star),
            xi,
        )?;
        worst = [
            largest([worst[0], norm.of(&delta) / (xi + 1e-12)]),
            largest([worst[1], norm.distance(&run.auxiliary(), star) / allowed]),
        ];
    }
    Ok([
        ("lemma-3.9(a), worst ratio", worst[0]),
        ("lemma-3.9(b), worst ratio", worst[1]),
    ]
    .map(|(claim, ratio)| Estimate::exact(ratio).within(AT_MOST_ONE, claim, name)))
}

/// Lemmas D.20 and D.22, against the product and the sum themselves.
fn recursions() -> Result<Vec<Check>, ValidateError> {
    let mut rng = stream(0, 0, 0);
    let mut worst = [0.0; 2];
    for _ in 0..2000 {
        let exponent = rng.random_range(1.01..4.0f64);
        let phi = (2.0 * (exponent - 1.0)).max(1.0) * (1.0 + 5.0 * libm::pow(rng.random(), 4.0));
        let h = phi * (1.0 + 100.0 * libm::pow(rng.random(), 4.0));
        let (mut product, mut sum) = (1.0, 0.0);
        for k in 1..=500 {
            let time = (k - 1) as f64 + h;
            (product, sum) = (
                product * (1.0 - phi / time),
                sum * (1.0 - phi / time) + libm::pow(time, -exponent),
            );
            let ratios = [
                product / lemmas::product(phi, h, k)?,
                sum / lemmas::weighted_sum(phi, h, 1.0, exponent, k)?,
            ];
            worst = [0, 1].map(|i| largest([worst[i], ratios[i]]));
        }
    }
    let claims = ["lemma-D.20, worst ratio", "lemma-D.22, worst ratio"]
        .into_iter()
        .zip(worst);
    Ok(claims
        .map(|(claim, ratio)| {
            Estimate::exact(ratio).within(AT_MOST_ONE, claim, "2000 random sequences")
        })
        .collect())
}
