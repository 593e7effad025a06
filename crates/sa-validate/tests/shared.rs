//! Against the reference figures and the model files in `../shared`.

use std::{fs, ops::ControlFlow, path::PathBuf};

use sa_validate::{
    Problem, Settings,
    sa_core::{Assumptions, Declared, Noise, Norm, Replicates, Stepsize, Streams, Structure},
    sa_operators::ModelSampler,
    sa_theory::{BoundName, Certifier, FailureProbability, Guarantee, Planner, paper::*},
};
use serde_json::Value;

fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn reference(start: &str) -> Value {
    let all: Value =
        serde_json::from_slice(&fs::read(root().join("../shared/reference.json")).unwrap())
            .unwrap();
    all.as_object()
        .unwrap()
        .iter()
        .find(|(key, _)| key.starts_with(start))
        .unwrap()
        .1
        .clone()
}

fn settings(name: &str) -> Settings {
    let model = if name.contains('.') {
        root()
            .join("../shared/data")
            .join(name)
            .display()
            .to_string()
    } else {
        name.into()
    };
    let mut settings = Settings::default();
    settings.model = Some(model);
    settings.discount = Some(0.9);
    settings
}

fn assumptions(name: &str) -> Assumptions {
    Problem::load(&settings(name))
        .unwrap()
        .assumptions()
        .unwrap()
}

#[test]
fn the_papers_constants_match() {
    let expected = reference("paper constants");
    let input = |key: &str| expected["inputs"][key].as_f64().unwrap();
    let a = Assumptions {
        norm: Norm::lp(4.0, input("d") as usize).unwrap(),
        contraction_factor: input("lam"),
        initial_error: input("e0"),
        fixed_point_norm: input("xstar"),
        noise: Noise::additive(input("sigma")),
        sure_range: None,
    };
    let (s, delta) = (
        Stepsize::harmonic(input("beta"), input("h")).unwrap(),
        PaperDelta::new(input("delta")).unwrap().into(),
    );
    let (one, two, c18) = (
        Theorem1::new(&a, &s).unwrap(),
        Theorem2_5::new(&a, &s, delta).unwrap(),
        TheoremC18::new(&a, &s, delta).unwrap(),
    );
    for (found, index) in [
        one.c1,
        one.c2,
        two.c3,
        two.c4,
        TheoremC16::new(&a, &s).unwrap().c5,
        c18.c6,
        c18.c7,
    ]
    .into_iter()
    .zip(1..)
    {
        assert!(
            (found / expected[format!("c{index}")].as_f64().unwrap() - 1.0).abs() < 1e-12,
            "c{index} is {found}"
        );
    }
}

/// The reference errors are good to about 1%. Ours, from 256 replicates, have a deviation under 0.4%, so
/// a miss of 3.5% has a false-alarm rate below 1e-8.
#[test]
fn the_witness_matches_its_reference() {
    let (expected, stepsize) = (
        reference("witness"),
        Stepsize::harmonic(20.0, 40.0).unwrap(),
    );
    let (witness, _) = Problem::load(&settings("witness"))
        .unwrap()
        .operator()
        .unwrap();
    let (a, at) = (assumptions("witness"), [1000, 10_000, 100_000, 1_000_000]);
    assert!((a.norm.martingale_constant() - expected["zeta1"].as_f64().unwrap()).abs() < 1e-9);
    let summary = Replicates::new(stepsize.clone(), 1_000_000, 256)
        .checkpoints(at)
        .run(&*witness)
        .unwrap();
    for (i, step) in at.into_iter().enumerate() {
        let names = [
            BoundName::MeanSquareEnvelope,
            BoundName::AllTimeEnvelope,
            BoundName::TheoremC16,
            BoundName::TheoremC18,
        ];
        let bounds = names.map(|name| {
            name.build(&a, &stepsize, FailureProbability::default(), step)
                .unwrap()
                .error(step)
        });
        let (measured, ratio) = (
            summary.errors()[i].root_mean_square(),
            |x: f64, key: &str| x / expected[key][i].as_f64().unwrap(),
        );
        assert!((ratio(measured, "simulated rms error, to about 1%") - 1.0).abs() < 0.035);
        assert!(
            [
                ratio(bounds[0], "mean-square envelope"),
                ratio(bounds[1], "all-time envelope")
            ]
            .iter()
            .all(|ratio| (0.95..=1.1).contains(ratio))
        );
    }
}

#[test]
fn worst_case_plans_meet_their_targets() {
    let targets = [
        ("gym_frozenlake4x4.json", 0.064, 2.35e6),
        ("craam2_riverswim.csv", 990.0, 2.54e6),
        ("craam2_machine_replacement.csv", 3.5, 1.29e6),
        ("draqla_inventory1.csv", 27.0, 3.33e5),
    ];
    for (name, epsilon, target) in targets {
        let a = assumptions(name);
        let planner = Planner::new(&a, Guarantee::AllTime(FailureProbability::default()));
        let plan = planner.for_error(epsilon).unwrap();
        assert!(plan.steps as f64 <= 1.1 * target, "{name}: {}", plan.steps);
    }
}

/// The most samples over five seeds, in multiples of the floor: with the structure known, and unknown.
fn cost(name: &str) -> [f64; 2] {
    let (a, settings) = (assumptions(name), settings(name));
    let epsilon = a.noise.profile.unwrap().deviation.at_zero
        * (2.0 * (2.0 * a.norm.dim() as f64 / 0.05).ln() / 1e5).sqrt()
        / 0.1;
    let learner = Problem::load(&settings).unwrap().learner().unwrap();
    let sampler = ModelSampler::new(learner.mdp().clone(), 0.9).unwrap();
    let run = |seed| {
        let known = sampler.structure().clone();
        let (start, unknown) = (
            known.zeros(),
            Declared::new(a.norm.clone(), 0.9, move |q| known.sample_bound(q)).unwrap(),
        );
        let mut certifier =
            Certifier::new(unknown, &start, epsilon, FailureProbability::default()).unwrap();
        certifier
            .run(&sampler, &mut Streams::new(seed), None)
            .unwrap();
        [
            learner
                .learn(epsilon, seed, None, |_, _, _| ControlFlow::Continue(()))
                .unwrap()
                .samples_per_pair,
            certifier.samples(),
        ]
    };
    (0..5).map(run).fold([0.0; 2], |most, samples| {
        [0, 1].map(|i| most[i].max(samples[i] as f64 / 1e5))
    })
}

#[test]
fn the_residual_certificate_stays_near_its_floor() {
    let files = [
        "gym_frozenlake4x4.json",
        "craam2_riverswim.csv",
        "craam2_machine_replacement.csv",
        "draqla_inventory1.csv",
        "draqla_cliff.csv",
        "draqla_ruin.csv",
        "gym_cliffwalking_slippery.json",
    ];
    let (costs, witness) = (files.map(cost), cost("witness"));
    let mean = [0, 1].map(|i| {
        costs
            .iter()
            .map(|cost| cost[i])
            .product::<f64>()
            .powf(1.0 / 7.0)
    });
    assert!(
        mean[0] <= 2.3
            && costs.iter().all(|cost| cost[0] <= 10.0 && cost[1] <= 20.0)
            && witness.iter().all(|cost| *cost <= 20.0),
        "{costs:?}, {witness:?}"
    );
}
