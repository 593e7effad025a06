use sa_core::{
    Assumptions, Contraction, Growth, Noise, Norm, Profile, Refinements, Stepsize, rand::Rng,
};
use sa_theory::{Bound, Envelope, FailureProbability, Guarantee};

use super::{
    certificates,
    tools::{self, Curve, operator},
};
use sa_validate::{Check, Experiment, ValidateError, audit, report::Section};

/// A check that passes if the ordinary check of `claim` failed.
fn caught(
    fault: &str,
    claim: &str,
    checks: impl IntoIterator<Item = Check>,
) -> Result<Check, ValidateError> {
    let missing = || sa_validate::sa_answers::AnswerError::NoBound {
        reason: format!("{claim} was not checked for: {fault}"),
    };
    let check = checks
        .into_iter()
        .find(|check| check.claim.starts_with(claim))
        .ok_or_else(missing)?;
    Ok(tools::caught(fault, check))
}

pub fn run(_: u64) -> anyhow::Result<Section> {
    const MEAN: &str = "mean-square-envelope";
    const ALL_TIME: &str = "all-time-envelope";
    let (witness, start) = operator("model = 'witness'")?;
    let (stepsize, delta) = (
        Stepsize::harmonic(20.0, 40.0)?,
        FailureProbability::default(),
    );
    let honest = Assumptions {
        noise: Noise::additive(1.0),
        sure_range: None,
        ..witness.assumptions(start.view())?
    };
    let on_witness = || Experiment::new("witness", &*witness, stepsize.clone());
    let mut checks = Vec::new();

    let (mean, all_time) = (
        Envelope::mean_square(&honest, &stepsize, Experiment::STEPS)?,
        Envelope::all_time(&honest, &stepsize, delta, Experiment::STEPS)?,
    );
    let thirds = on_witness()
        .claim(
            MEAN,
            Curve(Guarantee::MeanSquare, move |k| mean.error(k) / 3.0),
        )
        .claim(
            ALL_TIME,
            Curve(Guarantee::AllTime(delta), move |k| all_time.error(k) / 3.0),
        );
    let faults = [
        ("envelope divided by 3", thirds, &[MEAN, ALL_TIME][..]),
        (
            "ζ₁ = 1 in the max norm",
            on_witness().assuming(Assumptions {
                norm: Norm::euclidean(100)?,
                ..honest.clone()
            }),
            &[MEAN],
        ),
        (
            "λ = 0.6 for 0.9",
            on_witness().assuming(Assumptions {
                contraction_factor: 0.6,
                ..honest.clone()
            }),
            &[MEAN, ALL_TIME],
        ),
        (
            "σ = 0.3 for 1",
            on_witness().assuming(Assumptions {
                noise: Noise::additive(0.3),
                ..honest.clone()
            }),
            &[MEAN, ALL_TIME],
        ),
    ];
    for (fault, experiment, claims) in faults {
        let case = experiment.run()?;
        for claim in claims {
            checks.push(caught(fault, claim, case.checks.clone())?);
        }
    }

    let witness_runs =
        certificates::of_model("model = 'witness'", 0.6, 0.05, 200, |certificate| {
            if certificate.radius.is_finite() {
                certificate.radius - certificate.noise
            } else {
                f64::INFINITY
            }
        })?;
    checks.push(tools::caught(
        "no noise term",
        witness_runs.check("witness", 1.0),
    ));

    // Each sample is x/2 plus a sign, which is positive with the given probability.
    let halving_to = |fixed_point: f64, factor, sigma, plus| {
        let exact =
            Contraction::with_fixed_point(Norm::max(1)?, factor, &[fixed_point], |x, mut out| {
                out[0] = x[0] / 2.0
            })?;
        Ok::<_, ValidateError>(exact.with_sampler(
            Noise::additive(sigma),
            move |x, rng, mut out| {
                out[0] = x[0] / 2.0 + if rng.random_bool(plus) { 1.0 } else { -1.0 };
            },
        ))
    };
    let halving = |factor, sigma, plus| halving_to(0.0, factor, sigma, plus);
    let biased = Experiment::new(
        "halving",
        &halving(0.5, 1.0, 0.6)?,
        Stepsize::harmonic(4.0, 8.0)?,
    )
    .run()?;
    checks.push(caught("biased noise", ALL_TIME, biased.checks)?);
    let audits = [
        ("biased noise", "zero mean", halving(0.5, 1.0, 0.6)?),
        (
            "x* = 1 for 0",
            "fixed point",
            halving_to(1.0, 0.5, 1.0, 0.5)?,
        ),
        (
            "λ = 0.49 for 0.5",
            "contraction factor",
            halving(0.49, 1.0, 0.5)?,
        ),
        (
            "σ = 0.99 for 1",
            "sure size of the noise",
            halving(0.5, 0.99, 0.5)?,
        ),
    ];
    for (fault, claim, operator) in audits {
        checks.push(caught(
            fault,
            claim,
            audit(&operator, &[0.0], 0)?
                .into_iter()
                .map(|finding| finding.check),
        )?);
    }

    let (detour, start) = operator("model = 'detour'; start = [0, 100]")?;
    let honest = detour.assumptions(start.view())?;
    let slope = |times: f64| Growth::linear(0.0, times * honest.contraction_factor);
    let profile = Some(Profile {
        deviation: slope(1.0),
        size: slope(2.0),
        noisy_coordinates: 2,
    });
    let discounted = Assumptions {
        noise: Noise {
            profile,
            ..Noise::default()
        },
        ..honest.clone()
    };
    let one_step = |assumptions| {
        Experiment::new("detour", &*detour, Stepsize::harmonic(200.0, 200.0)?)
            .start(&start)
            .steps(1)
            .replicates(100_000)
            .delta(FailureProbability::new(0.001)?)
            .assuming(assumptions)
            .run()
    };
    // The weighted error is then 50 with probability 0.01. That is the sure range, which is left out so that
    // the true slopes are what is tested.
    let unconfined = Assumptions {
        sure_range: None,
        ..honest
    };
    checks.extend(one_step(unconfined)?.checks);
    let case = one_step(discounted)?;
    let crossed = case.checks.into_iter().map(|check| Check {
        measured: case.quantiles.max[0],
        ..check
    });
    checks.push(caught(
        "discounted slopes on a shortest path",
        ALL_TIME,
        crossed,
    )?);
    checks.extend(false_refinements()?);
    Ok(Section {
        checks,
        ..Section::default()
    })
}

/// Each fact that sharpens the envelopes, overstated.
fn false_refinements() -> Result<Vec<Check>, ValidateError> {
    let plant = |fault: &str, keys: &str, stepsize: Stepsize, falsify: fn(&mut Refinements)| {
        let (operator, start) = operator(keys)?;
        let mut assumptions = operator.assumptions(start.view())?;
        falsify(&mut assumptions.noise.refinements);
        let name = keys.split('\'').nth(1).unwrap_or(keys);
        let experiment = Experiment::new(name, &*operator, stepsize).assuming(assumptions);
        caught(
            fault,
            "mean-square-envelope",
            experiment.steps(100_000).run()?.checks,
        )
    };
    Ok(vec![
        plant(
            "a tenth of the deviation of one pair",
            "model = 'witness:10'; discount = 0.5; algorithm = 'async-q-learning'",
            Stepsize::harmonic(40.0, 80.0)?,
            |facts| {
                if let Some(asynchrony) = &mut facts.asynchrony {
                    asynchrony.deviation = asynchrony.deviation.times(0.1);
                }
            },
        )?,
        plant(
            "a hundredth of the whole step",
            "model = 'boyan'; discount = 0.5",
            Stepsize::harmonic(20.0, 200.0)?,
            |facts| {
                if let Some(pull) = &mut facts.pull {
                    pull.step = pull.step.times(0.01);
                }
            },
        )?,
        plant(
            "a hundredth of the factor between two norms",
            "model = 'random-walk-5'; discount = 0.999",
            Stepsize::harmonic(20.0, 200.0)?,
            |facts| {
                if let Some(other) = &mut facts.other_norm {
                    other.factor /= 100.0;
                }
            },
        )?,
    ])
}
