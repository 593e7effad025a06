//! Trajectories, unbounded noise and long-range noise, against exact calculations.

use sa_operators::{
    AdaptiveQLearning, BellmanStructure, Mdp, Operator, OperatorError, ParetoQLearning, QLearning,
    TrajectoryQLearning, TrajectoryTd, Transition,
    ndarray::{Array1, Array2},
    problems,
    rand::Rng,
    sa_core::{Assumptions, Covariance, Iteration, Noise, Norm, Replicates, Stepsize, stream},
};
use sa_theory::{
    Bound, BoundName, Certifier, Clipped, Envelope, FailureProbability, Guarantee, Moment, Planner,
    TheoryError,
};

fn row(state: usize, action: usize, next: usize, probability: f64, reward: f64) -> Transition {
    Transition {
        state: state as _,
        action: action as _,
        next: Some(next as _),
        probability,
        reward,
    }
}

/// Two states that swap with this probability. The first pays 1.
fn swapping(p: f64) -> Mdp {
    let rows = [
        row(0, 0, 0, 1.0 - p, 1.0),
        row(0, 0, 1, p, 1.0),
        row(1, 0, 1, 1.0 - p, 0.0),
        row(1, 0, 0, p, 0.0),
    ];
    Mdp::from_transitions(rows).unwrap()
}

fn model(name: &str) -> Mdp {
    problems::by_name(name, Some(0.5)).unwrap().mdp
}

fn along(name: &str) -> TrajectoryQLearning {
    TrajectoryQLearning::new(model(name), 0.5, None, None).unwrap()
}

fn boyan() -> TrajectoryTd {
    let model = problems::by_name("boyan", Some(0.5)).unwrap();
    TrajectoryTd::new(
        &model.mdp,
        0.5,
        model.features.unwrap().view(),
        model.start_states.as_deref(),
    )
    .unwrap()
}

fn from_zero(operator: &dyn Operator) -> Assumptions {
    operator
        .assumptions(Array1::zeros(operator.dim()).view())
        .unwrap()
}

fn scalar(contraction_factor: f64, noise: Noise) -> Assumptions {
    Assumptions {
        norm: Norm::max(1).unwrap(),
        contraction_factor,
        initial_error: 0.0,
        fixed_point_norm: 0.0,
        noise,
        sure_range: None,
    }
}

fn all_time() -> Guarantee {
    Guarantee::AllTime(FailureProbability::default())
}

#[test]
fn the_kernels_follow_the_same_trajectory_as_a_single_run() {
    let adaptive =
        |epsilon, power| AdaptiveQLearning::new(along("garnet:5,2,3"), epsilon, power).unwrap();
    let operators: [&dyn Operator; 5] = [
        &along("garnet:5,2,3"),
        &along("random-walk-5"),
        &boyan(),
        &adaptive(Some(0.3), None),
        &adaptive(None, Some(0.7)),
    ];
    let stepsize = Stepsize::harmonic(20.0, 100.0).unwrap();
    for operator in operators {
        let mut run = Iteration::new(
            operator,
            stepsize.clone(),
            &Array1::zeros(operator.dim()),
            7,
        )
        .unwrap();
        run.run(500).unwrap();
        let error = from_zero(operator)
            .norm
            .distance(run.iterate(), operator.fixed_point());
        let summary = Replicates::new(stepsize.clone(), 500, 1)
            .seed(7)
            .run(operator)
            .unwrap();
        let by_kernel = summary.errors().last().unwrap().largest();
        assert!(
            (by_kernel / error - 1.0).abs() < 1e-9,
            "{by_kernel} {error}"
        );
    }
}

#[test]
fn a_trajectory_saved_by_version_0_1_merges_though_its_limit_was_rounded_otherwise() {
    let operator = along("garnet:5,2,3");
    let run = |replicates, height: f64| {
        let limit = move |_: u64| height;
        let all = Replicates::new(Stepsize::constant(0.1).unwrap(), 10, 2);
        all.only(replicates).limit(&limit).run(&operator).unwrap()
    };
    let (mut first, second) = (run(0..1, 1.0), run(1..2, 1.0 + 1e-15));
    assert!(first.merge(&second).is_err());
    let mut saved = serde_json::to_value(second).unwrap();
    saved["run"].as_object_mut().unwrap().remove("has_mixing");
    first
        .merge(&serde_json::from_value(saved).unwrap())
        .unwrap();
    assert_eq!(first.replicates(), 2);
}

#[test]
fn rates_of_one_over_the_visits_average_each_pair() {
    let fixed = TrajectoryQLearning::new(swapping(0.3), 0.0, None, None).unwrap();
    let operator = AdaptiveQLearning::new(fixed, None, Some(1.0)).unwrap();
    let mut run =
        Iteration::new(&operator, Stepsize::constant(1.0).unwrap(), &[5.0, 5.0], 0).unwrap();
    run.run(200).unwrap();
    assert_eq!(run.iterate().to_vec(), [1.0, 0.0]);
}

#[test]
fn the_poisson_equation_of_two_states_has_its_closed_form() {
    // The excess visits to a state are ±1/(4p), and each step adds (1 − p)/(4p) to their variance.
    let p = 0.01;
    let operator = TrajectoryQLearning::new(swapping(p), 0.0, None, None).unwrap();
    let mixing = from_zero(&operator).noise.mixing.unwrap();
    assert!((mixing.correction_slope * 4.0 * p - 1.0).abs() < 1e-9);
    // The shape is 2 in the pair's own state and ½ in the other, so its mean is 1.25.
    let slope = (2.0 * (1.0 - p) / (4.0 * p) * 1.25 / 0.5f64).sqrt();
    assert!((mixing.deviation.slope / slope - 1.0).abs() < 1e-9);
    assert!((mixing.averaging_time * 1.25 * 2.0 * p / 1.5 - 1.0).abs() < 1e-9);
    assert!(mixing.leak.slope < 1e-12);
}

#[test]
fn the_envelope_holds_the_exact_error_of_a_slow_chain_and_the_independent_one_does_not() {
    let p = 0.01;
    let td = TrajectoryTd::new(&swapping(p), 0.0, Array2::ones((2, 1)).view(), None).unwrap();
    let mut assumptions = td.assumptions(td.fixed_point()).unwrap();
    let (stepsize, steps) = (Stepsize::harmonic(2.0, 1000.0).unwrap(), 1_000_000);
    let envelope = Envelope::mean_square(&assumptions, &stepsize, steps).unwrap();
    // The error is an average of rewards ±½, whose correlation falls by 1 − 2p at each step.
    let (mut square, mut with_reward) = (0.0, 0.0);
    for step in 0..steps {
        let s = td.learning_rate_scale() * stepsize.at(step);
        square = (1.0 - s).powi(2) * square + 2.0 * s * (1.0 - s) * with_reward + s * s / 4.0;
        with_reward = (1.0 - 2.0 * p) * ((1.0 - s) * with_reward + s / 4.0);
        assert!(square.sqrt() * assumptions.norm.of(&[1.0]) <= envelope.error(step + 1));
    }
    let exact = square.sqrt() * assumptions.norm.of(&[1.0]);
    assert!(
        envelope.error(steps) < 1.2 * exact,
        "{} {exact}",
        envelope.error(steps)
    );
    assumptions.noise.dependence = Default::default();
    assert!(assumptions.check().is_err(), "it still states its mixing");
    assumptions.noise.mixing = None;
    assert!(
        Envelope::mean_square(&assumptions, &stepsize, steps)
            .unwrap()
            .error(steps)
            < exact / 3.0
    );
}

#[test]
fn the_waits_of_two_states_have_their_closed_form() {
    // A state comes back after 2 steps on average. From the other, it takes 1/p steps to leave, and then its turn.
    let p = 0.01;
    let operator = TrajectoryQLearning::new(swapping(p), 0.5, None, None).unwrap();
    let turns = from_zero(&operator).noise.refinements.turns.unwrap();
    assert!((turns.least_rate - 0.5).abs() < 1e-9 && (turns.least_gap - 0.25).abs() < 1e-9);
    assert!((2.0 * (1.0 + turns.delay) / (1.0 / p + 1.0) - 1.0).abs() < 1e-9);
}

/// A ring on which a step goes on with probability `p`, and otherwise stays. The first state pays 1.
fn ring(states: usize, p: f64) -> Mdp {
    let moves = |state| {
        let reward = f64::from(state == 0);
        let next = (state + 1) % states;
        [
            row(state, 0, state, 1.0 - p, reward),
            row(state, 0, next, p, reward),
        ]
    };
    Mdp::from_transitions((0..states).flat_map(moves)).unwrap()
}

#[test]
fn the_poisson_equation_of_thousands_of_states_has_its_closed_form() {
    // With one constant feature at discount 0, a step at θ* is the reward less 1/n. Its solution falls by 1/(np) a
    // state round the ring, so half its span is (n − 1)/(2np).
    let (states, p) = (6000, 0.25);
    let td = TrajectoryTd::new(
        &ring(states, p),
        0.0,
        Array2::ones((states, 1)).view(),
        None,
    )
    .unwrap();
    let assumptions = from_zero(&td);
    let mixing = assumptions.noise.mixing.unwrap();
    let unit = td.learning_rate_scale() * assumptions.norm.of(&[1.0]);
    let expected = (states - 1) as f64 / (2.0 * states as f64 * p);
    assert!((mixing.correction.at_zero / unit / expected - 1.0).abs() < 1e-8);
    assert!(mixing.leak.at_zero < 1e-12);
}

#[test]
fn the_waits_of_a_large_ring_hold_their_closed_form() {
    // A state comes back after n steps on average. From the next one, it takes (n − 1)/p steps and then its turn.
    let (states, p) = (20_000, 0.25);
    let operator = TrajectoryQLearning::new(ring(states, p), 0.5, None, None).unwrap();
    let turns = from_zero(&operator).noise.refinements.turns.unwrap();
    let rate = turns.least_rate * states as f64;
    assert!((0.99..=1.0).contains(&rate), "{rate}");
    let longest = (1.0 + turns.delay) / turns.least_rate;
    assert!(longest >= (states - 1) as f64 / p + 1.0);
}

#[test]
fn the_waits_of_a_large_random_model_hold_those_from_iterating_its_chain() {
    let mdp = model("garnet:5000,4,6");
    let (states, ending) = (mdp.state_count(), mdp.ending_at(7));
    for mdp in [mdp, ending] {
        // State 7 is entered only by restarts if moves to it end the episode.
        let operator = TrajectoryQLearning::new(mdp.clone(), 0.5, None, None).unwrap();
        let assumptions = from_zero(&operator);
        let turns = assumptions.noise.refinements.turns.unwrap();
        let step = |weights: &[f64]| {
            let mut next = vec![0.0; states + 1];
            for pair in 0..mdp.pair_count() {
                for outcome in mdp.outcomes(pair) {
                    next[outcome.next] += weights[pair / 4] * outcome.probability / 4.0;
                }
            }
            let restarting = next[states] / states as f64;
            next[..states]
                .iter()
                .map(|x| x + restarting)
                .collect::<Vec<_>>()
        };
        let shares = (0..100).fold(vec![1.0 / states as f64; states], |shares, _| step(&shares));
        let least = shares
            .iter()
            .fold(1.0, |least: f64, share| least.min(share / 4.0));
        assert!((0.99 * least..=least).contains(&turns.least_rate));

        // No wait is shorter than the mean one after a turn, which is one over the pair's share.
        assert!((1.0 + turns.delay) / turns.least_rate >= least.recip());
        let planned = |assumptions| {
            Planner::new(assumptions, all_time())
                .for_error(0.05)
                .unwrap()
                .steps
        };
        let independent = from_zero(operator.independent());
        assert!(planned(&assumptions) < 3 * planned(&independent));
    }
}

#[test]
fn a_slow_chain_leaves_the_envelope_no_more_often_than_it_may() {
    // At discount 0 and from zeros, the error is (1 − s)ⁿ after n visits to the first state.
    let (p, s, steps) = (0.005, 0.02, 100_000);
    let operator = TrajectoryQLearning::new(swapping(p), 0.0, None, None).unwrap();
    let chance_of_leaving = |assumptions: &Assumptions| {
        let stepsize = Stepsize::constant(s).unwrap();
        let envelope =
            Envelope::all_time(assumptions, &stepsize, Default::default(), steps).unwrap();
        assert!(envelope.error(steps) < 0.5, "it says nothing");
        // By visits so far: the chance of being in each state, and inside. More visits than these are always inside.
        let enough = (envelope.error(steps).max(0.01).ln() / (1.0 - s).ln()) as usize + 1;
        let mut chances = vec![[0.0; 2]; enough + 1];
        chances[0] = [0.5, 0.5];
        let mut left = 0.0;
        for step in 1..=steps {
            for visits in (0..enough).rev() {
                let [here, away] = chances[visits];
                chances[visits] = [away * p, away * (1.0 - p)];
                chances[visits + 1][0] += here * (1.0 - p);
                chances[visits + 1][1] += here * p;
            }
            let needed = (envelope.error(step).ln() / (1.0 - s).ln()).ceil() as usize;
            for chance in &mut chances[..needed.min(enough)] {
                left += chance[0] + chance[1];
                *chance = [0.0; 2];
            }
        }
        left
    };
    let mut assumptions = from_zero(&operator);
    assert!(chance_of_leaving(&assumptions) <= 0.05);
    assumptions.noise.refinements.turns.as_mut().unwrap().delay = 0.0;
    assert!(chance_of_leaving(&assumptions) > 0.05);
}

#[test]
fn a_quick_chain_costs_less_than_three_times_independent_draws() {
    let planned = |operator: &dyn Operator, guarantee, power| {
        let plan = Planner::new(&from_zero(operator), guarantee).for_budget(10u64.pow(power));
        plan.unwrap().error
    };
    let compare = |along: &dyn Operator, independent: &dyn Operator, guarantee, power| {
        let ratio = planned(along, guarantee, power) / planned(independent, guarantee, power);
        println!(
            "{} pairs, {guarantee:?}, 1e{power} steps: {ratio}",
            along.dim()
        );
        assert!(ratio < 3.0);
    };
    for name in ["garnet:5,2,3", "garnet:30,3,10", "forest", "random-walk-5"] {
        for discount in [0.5, 0.95] {
            let along = TrajectoryQLearning::new(model(name), discount, None, None).unwrap();
            for power in [4, 5, 6, 7, 9, 12] {
                compare(&along, along.independent(), all_time(), power);
            }
        }
    }
    let (garnet, walk, boyan) = (along("garnet:5,2,3"), along("random-walk-5"), boyan());
    compare(&garnet, garnet.independent(), Guarantee::MeanSquare, 8);
    compare(&walk, walk.independent(), Guarantee::MeanSquare, 8);
    compare(&boyan, boyan.independent(), Guarantee::MeanSquare, 8);
    compare(&boyan, boyan.independent(), all_time(), 8);
}

#[test]
fn what_no_envelope_covers_is_refused_with_its_reason() {
    let rows = [
        row(0, 0, 0, 1.0, 1.0),
        row(0, 1, 1, 1.0, 0.0),
        row(1, 0, 0, 1.0, 2.0),
    ];
    let mdp = Mdp::from_transitions(rows).unwrap();
    let missed = TrajectoryQLearning::new(mdp, 0.5, Some(&[0.0, 1.0, 1.0]), None).unwrap_err();
    assert_eq!(
        missed,
        OperatorError::NeverVisited {
            state: "0".into(),
            action: "0".into()
        }
    );
    let apart = Mdp::from_transitions([row(0, 0, 0, 1.0, 1.0), row(1, 0, 1, 1.0, 2.0)]).unwrap();
    assert_eq!(
        TrajectoryQLearning::new(apart, 0.5, None, None).unwrap_err(),
        OperatorError::NotRecurrent { state: "1".into() }
    );

    let stepsize = Stepsize::harmonic(20.0, 2000.0).unwrap();
    let greedy = AdaptiveQLearning::new(along("garnet:5,2,3"), Some(0.1), None).unwrap();
    let fixed = from_zero(&along("garnet:5,2,3"));
    for name in BoundName::all(true) {
        let build = |assumptions| {
            name.build(assumptions, &stepsize, FailureProbability::default(), 10)
                .err()
        };
        assert_eq!(build(&fixed).is_some(), name.is_from_paper());
        let refusal = name
            .build(
                &from_zero(&greedy),
                &stepsize,
                FailureProbability::default(),
                10,
            )
            .err()
            .unwrap();
        assert!(name.is_from_paper() || refusal.to_string().contains("ε-greedy"));
    }
    let rising = Stepsize::custom(|step| 0.001 * (1 + step) as f64);
    assert_eq!(
        Envelope::mean_square(&fixed, &rising, 10).unwrap_err(),
        TheoryError::RisingStepsize { step: 1 }
    );
}

#[test]
fn blocks_never_fall_below_single_steps() {
    const STEPS: u64 = 100_000;
    let pareto = ParetoQLearning::new(
        QLearning::new(model("garnet:5,2,3"), 0.5).unwrap(),
        1.5,
        1.0,
    )
    .unwrap();
    let long_range = Noise::long_range(Covariance::fractional(1.0, 0.8).unwrap());
    let problems = [
        from_zero(&along("garnet:5,2,3")),
        from_zero(&along("random-walk-5")),
        from_zero(&boyan()),
        from_zero(&pareto),
        scalar(0.5, long_range),
        scalar(0.5, Noise::sub_gaussian(1.0)),
    ];
    let mut compared = 0;
    for assumptions in &problems {
        let beta = 1.5 / assumptions.gap();
        let stepsize = Stepsize::harmonic(beta, 200.0 * beta).unwrap();
        for name in BoundName::for_problem(assumptions, false).filter(|name| !name.is_from_paper())
        {
            let Ok(blocks) =
                name.build(assumptions, &stepsize, FailureProbability::default(), STEPS)
            else {
                continue;
            };
            let single =
                Envelope::step_by_step(assumptions, &stepsize, blocks.guarantee(), STEPS).unwrap();
            assert!(
                (0..=STEPS).all(|step| blocks.error(step) >= single.error(step) * (1.0 - 1e-9)),
                "{name}"
            );
            assert!(blocks.error(STEPS) < 1.1 * single.error(STEPS), "{name}");
            compared += 1;
        }
    }
    assert_eq!(compared, 11);
}

#[test]
fn the_moment_envelope_of_a_plain_average_has_its_closed_form() {
    // With λ = 0 and stepsizes 1/(k + 1), the error is the mean of k terms.
    let (stepsize, steps) = (Stepsize::harmonic(1.0, 1.0).unwrap(), 1_000_000);
    for order in [1.2, 1.5, 2.0] {
        let envelope = Envelope::moment(
            &scalar(0.0, Noise::heavy_tailed(order, 3.0)),
            &stepsize,
            steps,
        )
        .unwrap();
        let expected =
            3.0 * (2f64.powf(2.0 - order) * (steps as f64).powf(1.0 - order)).powf(1.0 / order);
        assert!(
            (1.0..1.02).contains(&(envelope.error(steps) / expected)),
            "{order}"
        );
    }
    let heavy = scalar(0.0, Noise::heavy_tailed(1.5, 1.0));
    assert!(Envelope::mean_square(&heavy, &stepsize, 10).is_err());
    assert!(
        Planner::new(&heavy, Guarantee::Moment(1.6))
            .for_budget(10)
            .is_err()
    );
}

#[test]
fn the_long_range_envelope_holds_the_exact_error_of_a_plain_average() {
    // The mean of k terms of fractional noise has the deviation k^(H − 1).
    let stepsize = Stepsize::harmonic(1.0, 1.0).unwrap();
    for hurst in [0.55, 0.7, 0.95] {
        let assumptions = scalar(
            0.0,
            Noise::long_range(Covariance::fractional(1.0, hurst).unwrap()),
        );
        let envelope = Envelope::mean_square(&assumptions, &stepsize, 1 << 40).unwrap();
        for step in (0..=40).map(|power| 1u64 << power) {
            let ratio = envelope.error(step) / (step as f64).powf(hurst - 1.0);
            // The claim's V, over k^−θ, is largest at k = 1.
            let most = (1.0 + (2.0 - 2f64.powf(2.0 - 2.0 * hurst)) / (2.0 * hurst - 1.0)).sqrt();
            assert!(
                (1.0..1.01 * most).contains(&ratio),
                "{hurst} {step}: {ratio}"
            );
        }
    }
}

/// The certificate may be wrong with probability 1e-6.
#[test]
fn a_certificate_from_a_moment_allows_for_rewards_that_it_clips() {
    // One state pays 20 once in 400 steps, so its rewards have a root mean square of 1 and a mean of 0.05.
    let moment = Moment {
        order: 2.0,
        size: 1.0,
        centre: 0.0,
    };
    let epsilon = 0.5;
    let clipped = Clipped::new(moment, epsilon, |range| {
        BellmanStructure::discounted(&[1], 0.5, range)
    })
    .unwrap();
    // The bias 1/(4C), times the horizon 2, is a quarter of ε.
    assert!((clipped.clip(20.0) - 4.0).abs() < 1e-12);
    let mut certifier = Certifier::new(
        &clipped,
        &[0.0],
        epsilon,
        FailureProbability::new(1e-6).unwrap(),
    )
    .unwrap();
    let mut rng = stream(0, 0, 0);
    for _ in 0..1_000_000 {
        let reward = if rng.random_bool(1.0 / 400.0) {
            20.0
        } else {
            0.0
        };
        let step = |_, _| Ok::<_, OperatorError>((clipped.clip(reward), Some(0)));
        let sample = clipped.inner().sample(certifier.ask(), step).unwrap();
        certifier.tell(&sample).unwrap();
    }
    assert!(Certifier::resume(&clipped, certifier.save()).is_ok());
    assert!(Certifier::resume(clipped.inner(), certifier.save()).is_err());
    // By now the noise is far below the bias, so a radius without the bias would be false.
    let certificate = certifier.certificate();
    let error = (certificate.estimate[0] - 0.1).abs();
    assert!(
        certificate.noise < error / 2.0
            && error <= certificate.radius
            && certificate.radius < epsilon
    );
}

#[test]
fn a_second_norm_cannot_drop_the_dependence() {
    let operator = TrajectoryQLearning::new(model("random-walk-5"), 0.999, None, None).unwrap();
    let mut mixed = from_zero(&operator);
    let stepsize = Stepsize::harmonic(100.0, 1e5).unwrap();
    let mut bound_with = |other_norm| {
        mixed.noise.refinements.other_norm = other_norm;
        Envelope::mean_square(&mixed, &stepsize, 1 << 30)
            .unwrap()
            .error(1 << 30)
    };
    let independent = from_zero(operator.independent())
        .noise
        .refinements
        .other_norm;
    assert!(independent.is_some());
    assert_eq!(bound_with(independent), bound_with(None));
}
