use std::ops::ControlFlow;

use rayon::prelude::*;
use sa_core::{Declared, Norm, Streams, Structure, ndarray::ArrayView1};
use sa_operators::{ModelSampler, problems};
use sa_theory::{Certificate, Certifier, FailureProbability};

use super::tools::{operator, settings};
use sa_validate::{
    CHECK_FALSE_ALARM, Check, Coverage, Problem, Real, ValidateError, report::Section, short,
};

/// Each problem's name, its keys, and an error that takes some thousands of samples.
const PROBLEMS: [(&str, &str, f64); 8] = [
    ("witness", "model = 'witness'", 0.6),
    ("detour", "model = 'detour'; start = [0, 100]", 1.0),
    ("rare-reward", "model = 'rare-reward'", 20.0),
    ("rare-termination", "model = 'rare-termination'", 0.05),
    (
        "rare-termination discount=1",
        "model = 'rare-termination:0.01'; discount = 1",
        10.0,
    ),
    ("tied-actions", "model = 'tied-actions'", 0.4),
    (
        "forest one pair a step",
        "model = 'forest'; algorithm = 'async-q-learning'",
        5.0,
    ),
    ("boyan", "model = 'boyan'", 30.0),
];

pub fn run(effort: u64) -> Result<Section, ValidateError> {
    let mut checks = Vec::new();
    for delta in [0.05, 0.5] {
        for (name, keys, epsilon) in PROBLEMS {
            checks.push(of_model(
                name,
                keys,
                epsilon,
                delta,
                2000 * effort,
                |certificate| certificate.radius,
            )?);
        }
        checks.push(of_unknown_structure(delta, 2000 * effort)?);
    }
    Ok(Section {
        checks,
        ..Section::default()
    })
}

/// `run(seed)` gives a run's worst ratio of error to radius.
fn coverage(
    name: &str,
    delta: f64,
    runs: u64,
    run: impl Fn(u64) -> Result<f64, ValidateError> + Sync + Send,
) -> Result<Check, ValidateError> {
    let ratios = (0..runs)
        .into_par_iter()
        .map(run)
        .collect::<Result<Vec<_>, _>>()?;
    let coverage = Coverage::new(
        ratios
            .iter()
            .filter(|ratio| ratio.is_nan() || **ratio > 1.0)
            .count() as u64,
        runs,
        delta,
        CHECK_FALSE_ALARM,
    );
    let worst = sa_core::norms::largest(ratios);
    Ok(Check {
        claim: "certificate, share of runs wrong".into(),
        problem: format!("{name} delta={delta}"),
        bound: Real(delta),
        measured: Real(coverage.crossed as f64 / runs as f64),
        verdict: sa_validate::Evidence {
            vacuous: worst == 0.0,
            ..coverage.evidence()
        }
        .verdict(),
        detail: format!(
            "{} of {runs} runs had a wrong certificate; the worst error was {} radii",
            coverage.crossed,
            short(worst)
        ),
        false_alarm: CHECK_FALSE_ALARM,
    })
}

/// Tests `radius(certificate)` after every round of each run.
pub(super) fn of_model(
    name: &str,
    keys: &str,
    epsilon: f64,
    delta: f64,
    runs: u64,
    radius: fn(&Certificate) -> f64,
) -> Result<Check, ValidateError> {
    let (exact, start) = operator(keys)?;
    let settings = settings(&format!("{keys}; delta = {delta}"))?;
    let learner = Problem::load(&settings)?.learner()?;
    let norm = if learner.is_linear() {
        exact.assumptions(start.view())?.norm
    } else {
        Norm::max(exact.dim())?
    };
    coverage(name, delta, runs, |seed| {
        let mut worst = 0.0;
        learner.learn(epsilon, seed, Some(100_000), |_, _, certificate| {
            worst = sa_core::norms::largest([
                worst,
                norm.distance(&certificate.estimate, exact.fixed_point()) / radius(certificate),
            ]);
            ControlFlow::Continue(())
        })?;
        Ok(worst)
    })
}

/// Tied actions again, told only that the map contracts. Every Q-value is 10.
fn of_unknown_structure(delta: f64, runs: u64) -> Result<Check, ValidateError> {
    let sampler = ModelSampler::new(problems::by_name("tied-actions", None)?.mdp, 0.9)?;
    coverage("tied-actions of unknown structure", delta, runs, |seed| {
        let known = sampler.structure().clone();
        let (norm, start) = (known.norm().clone(), known.zeros());
        let declared = Declared::new(norm.clone(), 0.9, move |q: ArrayView1<f64>| {
            known.sample_bound(q)
        })?;
        let mut certifier = Certifier::new(declared, &start, 1.0, FailureProbability::new(delta)?)?;
        let certificate = certifier.run(&sampler, &mut Streams::new(seed), Some(100_000))?;
        Ok(norm.of(&(&certificate.estimate - 10.0)) / certificate.radius)
    })
}
