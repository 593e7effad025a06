//! Certified runs on models. With δ = 1e-9, each assertion that a claim is true has that false-alarm rate.

use std::ops::ControlFlow;

use sa_validate::{
    Problem, Study,
    rand::Rng,
    sa_answers::Learnt,
    sa_core::stream,
    sa_operators::{BellmanStructure, OperatorError, problems, solve::solve},
    sa_theory::{Certifier, FailureProbability},
};

fn learn(keys: &str, epsilon: f64, budget: Option<u64>) -> Learnt {
    let study = Study::parse(&format!("delta = 1e-9\n{keys}"), "study".as_ref()).unwrap();
    Problem::load(&study.cases[0])
        .unwrap()
        .learner()
        .unwrap()
        .learn(epsilon, 0, budget, |_, _, _| ControlFlow::Continue(()))
        .unwrap()
}

#[test]
fn every_algorithm_ends_within_its_radius_of_the_known_answer() {
    let cases: [(&str, f64, &[f64]); 7] = [
        (
            "model = 'forest'\ndiscount = 0.96",
            1.0,
            &[74.6496, 78.1056, 82.1056],
        ),
        (
            "model = 'forest'\nalgorithm = 'async-q-learning'",
            1.0,
            &[26.244, 29.484, 33.484],
        ),
        (
            "model = 'spider-and-fly:0.25,3'",
            0.05,
            &[0.0, 2.0, 8.0 / 3.0, 34.0 / 9.0],
        ),
        (
            "model = 'random-walk-5'\nalgorithm = 'td0'",
            0.05,
            &[0.0, 1.0 / 6.0, 2.0 / 6.0, 0.5, 4.0 / 6.0, 5.0 / 6.0],
        ),
        ("model = 'boyan'", 3.0, &[0.0, -2.0, -4.0, -6.0]),
        (
            "model = 'rare-termination:1e-4'",
            0.005,
            &[1.0 / (1.0 - 0.9 * 0.9999)],
        ),
        ("model = 'rare-reward:1e-4,1e4'", 5.0, &[10.0]),
    ];
    for (keys, epsilon, values) in cases {
        let learnt = learn(keys, epsilon, None);
        assert!(learnt.certified && learnt.radius <= epsilon, "{keys}");
        assert!(
            learnt
                .values
                .iter()
                .zip(values)
                .all(|(found, value)| (found - value).abs() <= learnt.radius),
            "{keys}: {:?}",
            learnt.values
        );
    }
}

#[test]
fn the_claims_about_the_policy_are_true_and_not_empty() {
    let mdp = problems::garnet(30, 4, 3, 5).unwrap();
    let (exact, decision) = (
        solve(&mdp, 0.9).unwrap(),
        learn("model = 'garnet:30,4,3,5'", 0.08, None)
            .decision
            .unwrap(),
    );
    let mut shares = vec![0.0; mdp.pair_count()];
    decision
        .policy
        .iter()
        .for_each(|pair| shares[pair.unwrap()] = 1.0);
    let followed = solve(&mdp.under_policy(&shares).unwrap(), 0.9).unwrap();
    assert!(
        exact
            .values
            .iter()
            .zip(followed.values)
            .all(|(best, got)| best - got <= decision.policy_loss)
    );
    assert!((0..30).all(|s| !decision.proved_optimal[s] || decision.policy[s] == exact.policy[s]));
    assert!(
        (5..30).contains(
            &decision
                .proved_optimal
                .iter()
                .filter(|proved| **proved)
                .count()
        )
    );
    assert!(
        !learn("model = 'tied-actions'", 0.2, None)
            .decision
            .unwrap()
            .proved_optimal
            .contains(&true)
    );
}

#[test]
fn a_budget_is_kept_for_every_pair() {
    for keys in [
        "model = 'forest'",
        "model = 'forest'\nalgorithm = 'async-q-learning'",
        "model = 'boyan'",
    ] {
        let learnt = learn(keys, 1e-3, Some(5001));
        assert!(
            !learnt.certified && learnt.samples_per_pair == 5001 && learnt.radius.is_finite(),
            "{keys}"
        );
    }
}

#[test]
fn a_users_simulator_is_certified_and_held_to_its_range() {
    let structure = BellmanStructure::discounted(&[2], 0.5, 0.0..=1.0).unwrap();
    let mut certifier = Certifier::new(
        structure.clone(),
        &structure.zeros(),
        0.05,
        FailureProbability::new(1e-9).unwrap(),
    )
    .unwrap();
    let mut rng = stream(0, 0, 0);
    while !certifier.is_certified() {
        let sample = structure.sample(certifier.ask(), |_, action| {
            Ok::<_, OperatorError>((f64::from(rng.random_bool([0.25, 0.5][action])), Some(0)))
        });
        certifier.tell(&sample.unwrap()).unwrap();
    }
    let certificate = certifier.certificate();
    assert!(
        (certificate.estimate[0] - 0.75)
            .abs()
            .max((certificate.estimate[1] - 1.0).abs())
            <= certificate.radius
    );
    let over = structure.sample(certifier.ask(), |_, _| Ok((1.01, None)));
    assert!(matches!(
        over,
        Err(OperatorError::RewardOutOfRange { reward: 1.01, .. })
    ));
}
