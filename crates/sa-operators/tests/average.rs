//! Q-learning for the average reward: its kernel, its constants and its refusals.

use sa_operators::{
    AverageQLearning, Mdp, Objective, Operator, OperatorError, Sampler, Transition,
    ndarray::{Array1, array},
    problems::{self, garnet},
    rand::Rng,
    sa_core::{
        Coupling, InsteadOfContraction, InstructionSet, Iteration, Replicates, Stepsize, stream,
    },
};

/// From `(state, action, next, probability, reward)`.
fn model(rows: &[(usize, usize, usize, f64, f64)]) -> Mdp {
    let transition = |&(state, action, next, probability, reward)| Transition {
        state,
        action,
        next: Some(next),
        probability,
        reward,
    };
    Mdp::from_transitions(rows.iter().map(transition)).unwrap()
}

fn ring() -> Mdp {
    model(&[(0, 0, 1, 1.0, 4.0), (1, 0, 0, 1.0, 0.0)])
}

fn instead(method: &AverageQLearning) -> Option<InsteadOfContraction> {
    let assumptions = method.assumptions(method.fixed_point()).unwrap();
    assumptions.noise.refinements.instead_of_contraction
}

#[test]
fn two_steps_by_hand() {
    let two_steps = |method: &AverageQLearning, start: Array1<f64>| {
        let engine = Replicates::new(Stepsize::constant(0.5).unwrap(), 2, 1).start(&start);
        engine.iterates(method, 0).unwrap().last.row(0).to_owned()
    };
    // The targets are (4 + 3 − 1, 0 + 1 − 1), and then (4 + 1.5 − 3.5, 0).
    let rvi = AverageQLearning::rvi(ring()).unwrap();
    assert_eq!(two_steps(&rvi, array![1.0, 3.0]), array![2.75, 0.75]);
    assert_eq!(rvi.fixed_point(), array![2.0, 0.0]);
    // The targets are (4 − 2 + 3, −2, 2 + 1/4), and then (4 − 2.125 + 0.5, −2.125, 2.125 + 3/4).
    let ssp = AverageQLearning::ssp(ring(), 0, Some(0.25)).unwrap();
    assert_eq!(
        two_steps(&ssp, array![1.0, 3.0, 2.0]),
        array![2.6875, -0.8125, 2.5]
    );
    assert_eq!(ssp.fixed_point(), array![0.0, -2.0, 2.0]);
}

#[test]
fn the_kernel_agrees_with_plain_steps() {
    let stepsize = Stepsize::harmonic(20.0, 40.0).unwrap();
    let costs = problems::forest(5, 0.3)
        .unwrap()
        .with_objective(Objective::Costs);
    for mdp in [garnet(12, 3, 9, 1).unwrap(), costs] {
        let reference = AverageQLearning::best_reference(&mdp).unwrap();
        let ssp = AverageQLearning::ssp(mdp.clone(), reference, Some(0.1));
        for method in [AverageQLearning::rvi(mdp).unwrap(), ssp.unwrap()] {
            let start = Array1::linspace(-1.0, 2.0, method.dim());
            let norm = method.assumptions(start.view()).unwrap().norm;
            let mut plain = Iteration::new(&method, stepsize.clone(), &start, 9).unwrap();
            plain.run(61).unwrap();
            for count in [1, 3, 37] {
                let engine = || {
                    Replicates::new(stepsize.clone(), 61, count)
                        .seed(9)
                        .start(&start)
                };
                let last = engine().iterates(&method, 0).unwrap().last;
                assert!(
                    (&last.row(0) - &plain.iterate())
                        .iter()
                        .all(|gap| gap.abs() < 1e-12)
                );
                let rows = last.rows().into_iter();
                let errors = rows.map(|row| norm.distance(row, method.fixed_point()).powi(2));
                let expected = (errors.sum::<f64>() / count as f64).sqrt();
                let first = engine().threads(1).run(&method).unwrap();
                let found = first.errors().last().unwrap().root_mean_square();
                assert!((found / expected - 1.0).abs() < 1e-9, "{found} {expected}");
                for (set, threads) in InstructionSet::available().into_iter().zip([3, 1, 2, 1]) {
                    let again = engine().instructions(set).threads(threads).run(&method);
                    assert_eq!(again.unwrap(), first);
                }
            }
        }
    }
}

#[test]
fn threads_that_share_a_large_model_find_the_same_span() {
    let rvi = AverageQLearning::rvi(problems::forest(20_000, 0.1).unwrap()).unwrap();
    let norm = rvi.assumptions(rvi.fixed_point()).unwrap().norm;
    let engine = || Replicates::new(Stepsize::constant(0.3).unwrap(), 5, 1);
    let last = engine().iterates(&rvi, 0).unwrap().last;
    let summary = engine().threads(3).run(&rvi).unwrap();
    let found = summary.errors().last().unwrap().root_mean_square();
    assert!((found / norm.distance(last.row(0), rvi.fixed_point()) - 1.0).abs() < 1e-12);
}

#[test]
fn the_overlap_is_that_of_the_two_most_different_pairs() {
    // No state follows all three pairs, but any two share half.
    let rows = (0..3).flat_map(|s| [(s, 0, s, 0.5, 1.0), (s, 0, (s + 1) % 3, 0.5, 0.0)]);
    let rvi = AverageQLearning::rvi(model(&rows.collect::<Vec<_>>())).unwrap();
    let factor = rvi
        .assumptions(rvi.fixed_point())
        .unwrap()
        .contraction_factor;
    assert!((0.5..0.5 + 1e-12).contains(&factor));
}

#[test]
fn a_condition_that_fails_is_named() {
    let Some(InsteadOfContraction::Nothing { needs }) =
        instead(&AverageQLearning::rvi(ring()).unwrap())
    else {
        panic!("a periodic chain does not contract the span");
    };
    assert!(
        needs.contains("state 0, action 0 and of state 1, action 0"),
        "{needs}"
    );
    // Here W = W₀ = 2, so the limit is 1/12.
    let at = |ratio| instead(&AverageQLearning::ssp(ring(), 0, Some(ratio)).unwrap());
    assert!(matches!(at(0.083), Some(InsteadOfContraction::Coupling(_))));
    assert!(matches!(
        at(0.084),
        Some(InsteadOfContraction::Nothing { .. })
    ));

    let avoidable = AverageQLearning::ssp(problems::river_swim(6).unwrap(), 3, None);
    assert!(matches!(avoidable, Err(OperatorError::NoReturn { .. })));
    // A policy that accepts nobody keeps every server free.
    let queue = problems::access_control(4, 0.1).unwrap();
    let reference = AverageQLearning::best_reference(&queue).unwrap();
    assert!(queue.state_name(reference).starts_with("4/"));
    let ending = AverageQLearning::rvi(problems::frozen_lake());
    assert!(matches!(
        ending,
        Err(OperatorError::EndsUnderAverage { .. })
    ));
    let split = AverageQLearning::rvi(model(&[(0, 0, 0, 1.0, 1.0), (1, 0, 1, 1.0, 2.0)]));
    assert!(matches!(split, Err(OperatorError::SeveralGains { .. })));
}

/// The recursion in one number must stay above the one in two that it stands for, whatever `b` does.
#[test]
fn one_recursion_covers_both_timescales() {
    let mut rng = stream(3, 0, 0);
    for _ in 0..300 {
        let longest: f64 = rng.random_range(1.0..4.0);
        let tour = rng.random_range(1.0..=longest);
        let mut coupling = Coupling::balanced(1.0 / longest, tour);
        coupling.ratio = coupling.ratio_limit() * rng.random_range(0.01..0.99);
        let both = coupling.relaxation();
        let error: f64 = rng.random_range(0.0..2.0);
        let (mut fast, mut slow, mut one) = (2.0 * error, error, both.start * error);
        let mut noise = 0.0;
        for step in 0..3000 {
            if step % 500 == 0 {
                noise = rng.random_range(-1.0..1.0_f64).max(0.0);
            }
            let s: f64 = rng.random();
            let t = coupling.ratio * s;
            (fast, slow) = (
                fast + s * (noise - (fast + noise) / longest) + t * tour * (slow + fast + noise),
                (1.0 - t) * slow + t * tour * (fast + noise),
            );
            let above = one - both.level * noise;
            one -= s
                * above
                * if above > 0.0 {
                    both.slowest
                } else {
                    both.fastest
                };
            assert!(fast + slow <= one * (1.0 + 1e-9));
        }
    }
}
