use super::{
    tools::caught,
    trial::{ALL_TIME, BOTH, MEAN, Trial, named},
};
use anyhow::Context;
use sa_core::{Contraction, Growth, Noise, Norm, Profile, rand::Rng};
use sa_theory::BoundName;
use sa_theory::{Bound, FailureProbability};

use super::certificates;
use sa_validate::{Check, Experiment, ValidateError, audit, report::Section};

pub fn run(_: u64) -> anyhow::Result<Section> {
    let (steps, replicates) = (Experiment::STEPS, Experiment::REPLICATES);
    let witness = Trial::of("witness", "model = 'witness'", steps, replicates)?;
    let witness = witness.harmonic(20.0, 40.0)?.changed(|facts| {
        facts.noise = Noise::additive(1.0);
        facts.sure_range = None;
    });
    let mut thirds = Experiment::new("witness", &*witness.operator, witness.stepsize.clone());
    for name in [BoundName::MeanSquareEnvelope, BoundName::AllTimeEnvelope] {
        let bound = name.build(
            &witness.assumptions,
            &witness.stepsize,
            FailureProbability::default(),
            steps,
        )?;
        let third = sa_theory::Formula(bound.guarantee(), move |k| bound.error(k) / 3.0);
        thirds = thirds.claim(name.to_string(), third);
    }
    let thirds = named(&thirds.run()?, BOTH)?.into_iter();
    let mut checks: Vec<_> = thirds
        .map(|it| caught("envelope divided by 3", it))
        .collect();
    let euclidean = Norm::euclidean(100)?;
    checks.extend(witness.catching(&[MEAN], "ζ₁ = 1 in the max norm", |it| {
        it.norm = euclidean
    })?);
    checks.extend(witness.catching(BOTH, "λ = 0.6 for 0.9", |it| it.contraction_factor = 0.6)?);
    checks.extend(witness.catching(BOTH, "σ = 0.3 for 1", |it| it.noise = Noise::additive(0.3))?);

    let witness_runs =
        certificates::of_model("model = 'witness'", 0.6, 0.05, 200, |certificate| {
            if certificate.radius.is_finite() {
                certificate.radius - certificate.noise
            } else {
                f64::INFINITY
            }
        })?;
    checks.push(caught("no noise term", witness_runs.check("witness", 1.0)));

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
    let biased = Trial::new("halving", halving(0.5, 1.0, 0.6)?, steps, replicates)?;
    checks.extend(biased.catching(&[ALL_TIME], "biased noise", |_| ())?);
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
        let mut findings = audit(&operator, &[0.0], 0)?.into_iter();
        let finding = findings.find(|it| it.check.claim.starts_with(claim));
        checks.push(caught(fault, finding.context(claim)?.check));
    }

    let keys = "model = 'detour'; start = [0, 100]";
    let detour = Trial::of("detour", keys, 1, 100_000)?.harmonic(200.0, 200.0)?;
    let delta = FailureProbability::new(0.001)?;
    // The weighted error is then 50 with probability 0.01. That is the sure range, which is left out so that
    // the true slopes are what is tested.
    let unconfined = detour.changed(|facts| facts.sure_range = None);
    checks.extend(unconfined.experiment().delta(delta).run()?.checks);
    let discounted = detour.changed(|facts| {
        let slope = |times: f64| Growth::linear(0.0, times * facts.contraction_factor);
        facts.noise = Noise::default();
        facts.noise.profile = Some(Profile {
            deviation: slope(1.0),
            size: slope(2.0),
            noisy_coordinates: 2,
        });
    });
    let case = discounted.experiment().delta(delta).run()?;
    let mut crossed = named(&case, &[ALL_TIME])?.remove(0);
    crossed.measured = case.quantiles.max[0];
    checks.push(caught("discounted slopes on a shortest path", crossed));
    checks.extend(false_refinements()?);
    Ok(checks.into())
}

/// Each fact that sharpens the envelopes, overstated.
fn false_refinements() -> anyhow::Result<Vec<Check>> {
    let trial = |model, keys: &str| {
        Trial::of(
            model,
            &format!("model = '{model}'; {keys}"),
            100_000,
            Experiment::REPLICATES,
        )
    };
    let one_pair = trial(
        "witness:10",
        "discount = 0.5; algorithm = 'async-q-learning'",
    )?
    .harmonic(40.0, 80.0)?;
    let mut checks =
        one_pair.catching(&[MEAN], "a tenth of the deviation of one pair", |facts| {
            if let Some(asynchrony) = &mut facts.noise.refinements.asynchrony {
                asynchrony.deviation = asynchrony.deviation.times(0.1);
            }
        })?;
    let boyan = trial("boyan", "discount = 0.5")?.harmonic(20.0, 200.0)?;
    checks.extend(
        boyan.catching(&[MEAN], "a hundredth of the whole step", |facts| {
            if let Some(pull) = &mut facts.noise.refinements.pull {
                pull.step = pull.step.times(0.01);
            }
        })?,
    );
    let walk = trial("random-walk-5", "discount = 0.999")?.harmonic(20.0, 200.0)?;
    let fault = "a hundredth of the factor between two norms";
    checks.extend(walk.catching(&[MEAN], fault, |facts| {
        if let Some(other) = &mut facts.noise.refinements.other_norm {
            other.factor /= 100.0;
        }
    })?);
    Ok(checks)
}
