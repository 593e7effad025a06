//! How often any certificate of a run is wrong.
//!
//! Each kind of certificate has a problem on which the error is nearly all the noise that the radius allows for.
//! The same runs must keep the radius and refute half of it.

use std::ops::ControlFlow;

use rayon::prelude::*;
use sa_core::{
    Declared, Norm, Simulator, Streams, Structure,
    ndarray::{Array1, ArrayView1},
    norms::largest,
    rand::Rng,
};
use sa_operators::{ModelSampler, problems};
use sa_theory::{Certificate, Certifier, Clipped, FailureProbability, Moment};
use sa_validate::{Check, Problem, ValidateError, Verdict, report::Section, short};

use super::tools::{caught, operator, settings, share_of_runs};

/// The most samples of one run.
const BUDGET: u64 = 100_000;

/// The failure probability of the rows on which a halved radius must fail.
const SHARP_DELTA: f64 = 0.05;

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

pub fn run(effort: u64) -> anyhow::Result<Section> {
    let runs = 2000 * effort;
    let mut checks = Vec::new();
    for delta in [0.05, 0.5] {
        for (name, keys, epsilon) in PROBLEMS {
            checks.push(of_model(keys, epsilon, delta, runs, radius)?.check(name, 1.0));
        }
        checks.push(of_tied_actions(delta, runs)?.check("tied-actions of unknown structure", 1.0));
    }
    for (kind, runs) in sharp(effort)? {
        checks.push(runs.check(kind, 1.0));
        checks.push(caught("radius halved", runs.check(kind, 0.5)));
    }
    let name = "a moment in place of a range";
    checks.push(of_clipped(true, 200 * effort)?.check(name, 1.0));
    let without_bias = of_clipped(false, 200 * effort)?.check(name, 1.0);
    checks.push(caught("the bias of clipping left out", without_bias));
    Ok(checks.into())
}

fn radius(certificate: &Certificate) -> f64 {
    certificate.radius
}

/// Each kind of certificate, on a problem whose error is all of the noise that the radius allows for.
fn sharp(effort: u64) -> Result<[(&'static str, Runs); 7], ValidateError> {
    let model =
        |keys: &str, epsilon, runs| of_model(keys, epsilon, SHARP_DELTA, runs * effort, radius);
    let feature = crate::root().join("xtask/suites/one-feature.csv");
    let linear = format!("model = 'coin'; algorithm = 'td0'; features = {feature:?}");
    Ok([
        (
            "discounted",
            model("model = 'witness:64'; discount = 0.1", 0.15, 200)?,
        ),
        (
            "one pair a step",
            model(
                "model = 'witness:16'; discount = 0.1; algorithm = 'async-q-learning'",
                0.15,
                400,
            )?,
        ),
        (
            "shortest path",
            model("model = 'rare-termination:0.5'; discount = 1", 0.05, 2000)?,
        ),
        ("linear TD(0)", model(&linear, 0.15, 2000)?),
        (
            "any contraction",
            of_signs(Told::Contraction, 200 * effort)?,
        ),
        ("affine", of_signs(Told::Affine, 200 * effort)?),
        (
            "an estimate from elsewhere",
            of_signs(Told::Estimate, 200 * effort)?,
        ),
    ])
}

/// The worst ratio of error to radius in each run.
pub(super) struct Runs {
    ratios: Vec<f64>,
    delta: f64,
}

impl Runs {
    pub fn new<E: Send>(
        delta: f64,
        runs: u64,
        run: impl Fn(u64) -> Result<f64, E> + Sync + Send,
    ) -> Result<Self, E> {
        let ratios = (0..runs)
            .into_par_iter()
            .map(run)
            .collect::<Result<_, _>>()?;
        Ok(Self { ratios, delta })
    }

    /// The claim that the errors are within this share of their radii.
    pub fn check(&self, name: &str, share: f64) -> Check {
        let runs = self.ratios.len() as u64;
        let wrong = self
            .ratios
            .iter()
            .filter(|ratio| ratio.is_nan() || **ratio > share)
            .count() as u64;
        let worst = largest(self.ratios.iter().copied()) / share;
        let problem = format!("{name} delta={}", self.delta);
        let claim = "certificate, share of runs wrong";
        let mut check = share_of_runs(claim, &problem, wrong, runs, self.delta);
        if wrong == 0 && worst == 0.0 {
            check.verdict = Verdict::Vacuous;
        }
        check.detail = format!(
            "{wrong} of {runs} runs had a wrong certificate; the worst error was {} radii",
            short(worst)
        );
        check
    }
}

/// Tests `radius(certificate)` after every round of each run.
pub(super) fn of_model(
    keys: &str,
    epsilon: f64,
    delta: f64,
    runs: u64,
    radius: fn(&Certificate) -> f64,
) -> Result<Runs, ValidateError> {
    let (exact, start) = operator(keys)?;
    let settings = settings(&format!("{keys}; delta = {delta}"))?;
    let learner = Problem::load(&settings)?.learner()?;
    let norm = if learner.is_linear() {
        exact.assumptions(start.view())?.norm
    } else {
        Norm::max(exact.dim())?
    };
    Runs::new(delta, runs, |seed| {
        let mut worst = 0.0;
        learner.learn(epsilon, seed, Some(BUDGET), |_, _, certificate| {
            worst = largest([
                worst,
                norm.distance(&certificate.estimate, exact.fixed_point()) / radius(certificate),
            ]);
            ControlFlow::Continue(())
        })?;
        Ok(worst)
    })
}

/// Tied actions again, told only that the map contracts. Every Q-value is 10.
fn of_tied_actions(delta: f64, runs: u64) -> Result<Runs, ValidateError> {
    let sampler = ModelSampler::new(problems::by_name("tied-actions", None)?.mdp, 0.9)?;
    Runs::new(delta, runs, |seed| {
        let known = sampler.structure().clone();
        let (norm, start) = (known.norm().clone(), known.zeros());
        let declared = Declared::new(norm.clone(), 0.9, move |q: ArrayView1<f64>| {
            known.sample_bound(q)
        })?;
        let mut certifier = Certifier::new(declared, &start, 1.0, FailureProbability::new(delta)?)?;
        let certificate = certifier.run(&sampler, &mut Streams::new(seed), Some(BUDGET))?;
        Ok(norm.of(&(&certificate.estimate - 10.0)) / certificate.radius)
    })
}

/// A sample is 20 once in 400 times and otherwise 0, so its root mean square is 1 and its mean 0.05.
fn of_clipped(allows_for_bias: bool, runs: u64) -> Result<Runs, ValidateError> {
    const EPSILON: f64 = 0.25;
    let moment = Moment {
        order: 2.0,
        size: 1.0,
        centre: 0.0,
    };
    let (norm, delta) = (Norm::max(1)?, FailureProbability::new(SHARP_DELTA)?);
    Runs::new(SHARP_DELTA, runs, |seed| {
        let declare = |range| Declared::samples_within(norm.clone(), 0.0, range);
        let clipped = Clipped::new(moment, EPSILON, declare)?;
        let structure: &dyn Structure = if allows_for_bias {
            &clipped
        } else {
            clipped.inner()
        };
        let mut certifier = Certifier::new(structure, &[0.0], EPSILON / 20.0, delta)?;
        let mut generator = sa_core::stream(seed, 0, 0);
        for _ in 0..20_000 {
            let sample = if generator.random_bool(1.0 / 400.0) {
                20.0
            } else {
                0.0
            };
            certifier.tell(&[clipped.clip(sample)])?;
        }
        let certificate = certifier.certificate();
        Ok((certificate.estimate[0] - 0.05).abs() / certificate.radius)
    })
}

/// What a certifier is told of [`of_signs`]'s map.
#[derive(Clone, Copy)]
enum Told {
    Contraction,
    Affine,
    /// It is to bound the error of a given point.
    Estimate,
}

/// `f(x) = x/10`, with a random sign added to each coordinate.
fn of_signs(told: Told, runs: u64) -> Result<Runs, ValidateError> {
    const DIM: usize = 64;
    const FACTOR: f64 = 0.1;
    const EPSILON: f64 = 0.2;
    let simulator = Simulator::new(DIM, |x, rng, mut out| {
        let signs: u64 = rng.random();
        for (index, (out, x)) in out.iter_mut().zip(x).enumerate() {
            *out = FACTOR * x + [1.0, -1.0][(signs >> index & 1) as usize];
        }
    });
    let (norm, delta) = (Norm::max(DIM)?, FailureProbability::new(SHARP_DELTA)?);
    Runs::new(SHARP_DELTA, runs, |seed| {
        let reach = |x: ArrayView1<f64>| (1.0 - FACTOR) * largest(x.iter().copied()) + 1.0;
        let declared = Declared::new(norm.clone(), FACTOR, reach)?;
        let start = Array1::from_elem(DIM, 1.0);
        let mut certifier = match told {
            Told::Contraction => Certifier::new(declared, &start, EPSILON, delta),
            Told::Affine => Certifier::new(declared.affine(), &start, EPSILON, delta),
            Told::Estimate => Certifier::audit(declared, &start, 1.0 + 2.0 * EPSILON, delta),
        }?;
        let certificate = certifier.run(&simulator, &mut Streams::new(seed), Some(BUDGET))?;
        Ok(norm.of(&certificate.estimate) / certificate.radius)
    })
}
