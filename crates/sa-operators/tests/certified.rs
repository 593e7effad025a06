//! Certified runs on models and on simulators.

use std::ops::ControlFlow;

use sa_operators::{
    BellmanStructure, Mdp, ModelSampler, Objective, OperatorError, PairSampler, Transition,
    problems,
    sa_core::{Declared, Norm, Streams},
};
use sa_theory::{Budget, Certifier, Ending, FailureProbability, TheoryError};

fn sure() -> FailureProbability {
    FailureProbability::new(1e-9).unwrap()
}

/// Two states with two actions each. Action `a` pays `a`, and stays.
fn certified() -> (BellmanStructure, Certifier<BellmanStructure>) {
    let structure = BellmanStructure::discounted(&[2, 2], 0.5, 0.0..=1.0).unwrap();
    let mut run = Certifier::new(structure.clone(), &structure.zeros(), 0.2, sure()).unwrap();
    while !run.is_certified() {
        let step = |state, action| Ok::<_, OperatorError>((action as f64, Some(state)));
        run.tell(&structure.sample(run.ask(), step).unwrap())
            .unwrap();
    }
    (structure, run)
}

#[test]
fn an_outcome_outside_the_declaration_withdraws_the_certificate() {
    for outcome in [
        (1.01, None),
        (-0.01, Some(0)),
        (f64::NAN, None),
        (0.5, Some(2)),
    ] {
        let (structure, mut run) = certified();
        let earlier = run.certificate().clone();
        let decide = || {
            structure
                .decide(earlier.estimate.view(), earlier.residual)
                .unwrap()
        };
        assert_eq!(
            (decide().actions, decide().policy),
            (vec![Some(1); 2], vec![Some(1), Some(3)])
        );
        assert_eq!(decide().proved_optimal, [true; 2]);

        assert!(
            structure
                .sample(run.ask(), |_, _| Ok::<_, OperatorError>(outcome))
                .is_err()
        );
        assert!(!run.is_certified() && run.certificate().radius == f64::INFINITY);
        assert!(matches!(
            run.tell(&earlier.estimate),
            Err(TheoryError::Refuted { .. })
        ));
        assert_eq!(decide().proved_optimal, [false; 2]);
    }
}

#[test]
fn a_failure_of_the_simulator_refutes_nothing() {
    let (structure, run) = certified();
    assert!(
        structure
            .sample(run.ask(), |_, _| Err(OperatorError::NoPairs))
            .is_err()
    );
    assert!(run.is_certified());
}

#[test]
fn a_sample_that_no_declared_reward_could_give_is_a_refutation() {
    // No value is negative, and neither is any reward.
    let (_, mut run) = certified();
    let mut sample = run.ask().to_owned();
    sample[0] = -0.01;
    assert!(matches!(
        run.tell(&sample),
        Err(TheoryError::EntryOutOfRange { .. })
    ));
}

#[test]
fn vector_draws_are_held_to_a_declared_range() {
    for objective in [Objective::Rewards, Objective::Costs] {
        let ending = |reward| Transition {
            state: 0,
            action: 0,
            next: None,
            probability: 0.5,
            reward,
        };
        let mdp = Mdp::from_transitions([ending(-0.1), ending(0.6)])
            .unwrap()
            .with_objective(objective);
        let model = ModelSampler::new(mdp, 0.5).unwrap();
        for (low, holds) in [(0.0, false), (-0.1, true)] {
            let declared = Declared::samples_within(Norm::max(1).unwrap(), 0.0, low..=1.0).unwrap();
            let mut run = Certifier::new(declared.affine(), &[0.0], 0.1, sure()).unwrap();
            assert_eq!(run.run(&model, &mut Streams::new(0), None).is_ok(), holds);
        }
    }
}

#[test]
fn a_budget_of_visits_caps_the_most_visited_pair() {
    let model = ModelSampler::new(problems::witness(4).unwrap(), 0.9).unwrap();
    let pairs = PairSampler::new(&model, Some(&[0.7, 0.1, 0.1, 0.1])).unwrap();
    let mut run = Certifier::new(pairs.structure(), &[0.0; 4], 1e-3, sure()).unwrap();
    let ending = run.run_observed(&pairs, &mut Streams::new(0), Budget::Visits(7000), |_| {
        ControlFlow::Continue(())
    });
    assert_eq!((ending, run.most_visits()), (Ok(Ending::Spent), 7000));
    // The count is negative binomial, with mean 10,000 and deviation 65: this is 7 deviations.
    assert!(run.samples().abs_diff(10_000) < 460);
}
