//! The envelopes that the operators' refinements give, against simulation and against the plain ones.
//!
//! An all-time envelope at δ = 1e-9 is crossed by one of 64 replicates with probability below 1e-7.

use sa_operators::{
    AsyncQLearning, LinearTd, Mdp, ModelSampler, Operator, QLearning, Term, Transition,
    ndarray::{Array1, Array2},
    problems,
    rand::Rng,
    sa_core::{Assumptions, Cancel, Refinements, Replicates, Stepsize, Streams, Structure, stream},
    solve::solve,
};
use sa_theory::{Bound, Certifier, Envelope, FailureProbability, Guarantee, KnownModel, Planner};

fn sure() -> FailureProbability {
    FailureProbability::new(1e-9).unwrap()
}

fn all_time() -> Guarantee {
    Guarantee::AllTime(FailureProbability::default())
}

fn from_zero(operator: &dyn Operator) -> Assumptions {
    operator
        .assumptions(Array1::zeros(operator.dim()).view())
        .unwrap()
}

fn steps(assumptions: &Assumptions, guarantee: Guarantee, epsilon: f64) -> f64 {
    let plan = Planner::new(assumptions, guarantee)
        .for_error(epsilon)
        .unwrap();
    let error = match guarantee {
        Guarantee::MeanSquare => Envelope::mean_square(assumptions, &plan.stepsize, plan.steps)
            .unwrap()
            .error(plan.steps),
        Guarantee::Moment(_) => unreachable!("these models have bounded noise"),
        Guarantee::AllTime(delta) => {
            Envelope::all_time(assumptions, &plan.stepsize, delta, plan.steps)
                .unwrap()
                .error(plan.steps)
        }
    };
    assert!(error <= plan.error && plan.error <= epsilon);
    plan.steps as f64
}

/// How many times fewer steps a plan takes with the refinements than without.
fn gain(operator: &dyn Operator, guarantee: Guarantee, epsilon: f64) -> f64 {
    let refined = from_zero(operator);
    let mut plain = refined.clone();
    plain.noise.refinements = Refinements::default();
    steps(&plain, guarantee, epsilon) / steps(&refined, guarantee, epsilon)
}

fn model(rows: &[(usize, Option<usize>, f64, f64)]) -> Mdp {
    let row = |&(state, next, probability, reward)| Transition {
        state,
        action: 0,
        next,
        probability,
        reward,
    };
    Mdp::from_transitions(rows.iter().map(row)).unwrap()
}

fn built_in(name: &str) -> Mdp {
    problems::by_name(name, None).unwrap().mdp
}

/// A ward, and a unit with long stays. With a sink, going home and dying each take one more step to it.
fn hospital(sink: bool) -> Mdp {
    let [home, dead] = [2, 3].map(|state| sink.then_some(state));
    let mut rows = vec![
        (0, Some(0), 0.5, 0.0),
        (0, Some(1), 0.01, 0.0),
        (0, home, 0.4, 1.0),
        (0, dead, 0.09, 0.0),
        (1, Some(1), 0.97, 0.0),
        (1, home, 0.02, 1.0),
        (1, dead, 0.01, 0.0),
    ];
    if sink {
        rows.extend([2, 3, 4].map(|state| (state, Some(4), 1.0, 0.0)));
    }
    model(&rows)
}

/// Both envelopes must hold, and must end below a third of the sure range, so that the check says something.
/// A mean square of 64 runs is within a few tenths of the truth, and no margin is allowed for that.
fn assert_holds(operator: &dyn Operator, steps: u64) {
    let assumptions = from_zero(operator);
    let plan = Planner::new(&assumptions, Guarantee::AllTime(sure()))
        .for_budget(steps)
        .unwrap();
    let envelope = Envelope::all_time(&assumptions, &plan.stepsize, sure(), steps).unwrap();
    let in_mean = Envelope::mean_square(&assumptions, &plan.stepsize, steps).unwrap();
    assert!(
        envelope.error(steps) < assumptions.sure_range.unwrap() / 3.0,
        "{}",
        envelope.error(steps)
    );
    let shrunk = |step| envelope.error(step) / 30.0;
    let summary = Replicates::new(plan.stepsize, steps, 64)
        .limit(&envelope)
        .limit(&shrunk)
        .run(operator)
        .unwrap();
    assert_eq!(
        (summary.crossings()[0].count, summary.crossings()[1].count),
        (0, 64)
    );
    for (&step, errors) in summary.checkpoints().iter().zip(summary.errors()) {
        assert!(
            errors.root_mean_square() <= in_mean.error(step),
            "step {step}"
        );
    }
}

#[test]
fn one_pair_at_a_time_holds_with_even_and_uneven_sampling() {
    for sampling in [None, Some(&[0.05, 0.15, 0.2, 0.6][..])] {
        assert_holds(
            &AsyncQLearning::new(problems::garnet(2, 2, 2, 0).unwrap(), 0.5, sampling).unwrap(),
            500_000,
        );
    }
}

#[test]
fn one_pair_at_a_time_takes_fifty_times_fewer_steps() {
    let lake = AsyncQLearning::new(problems::frozen_lake(), 0.9, None).unwrap();
    assert!(gain(&lake, all_time(), 0.1) > 50.0);
}

#[test]
fn a_discounted_model_that_ends_holds_in_plain_values() {
    assert_holds(
        &QLearning::new(built_in("random-walk-5"), 0.999).unwrap(),
        1_000_000,
    );
    let short = model(&[
        (0, Some(1), 0.5, 0.0),
        (0, Some(2), 0.5, 1.0),
        (1, Some(0), 0.3, 0.0),
        (1, Some(2), 0.7, 0.0),
        (2, Some(2), 1.0, 0.0),
    ]);
    assert_holds(&AsyncQLearning::new(short, 0.999, None).unwrap(), 100_000);
}

#[test]
fn a_discounted_model_that_ends_asks_no_more_than_at_discount_one() {
    let walk = |discount| from_zero(&QLearning::new(built_in("random-walk-5"), discount).unwrap());
    // From the middle of five states, the walk takes 3 × 3 steps.
    assert!((walk(1.0).norm.entry_factor() - 9.0).abs() < 1e-6);
    assert!(walk(0.999).norm.is_max());
    for guarantee in [all_time(), Guarantee::MeanSquare] {
        assert!(steps(&walk(0.999), guarantee, 0.1) <= steps(&walk(1.0), guarantee, 0.1 / 9.0));
    }
}

#[test]
fn the_second_norm_is_dropped_for_a_start_that_it_does_not_cover() {
    let operator = QLearning::new(hospital(true), 0.999).unwrap();
    let away = operator.assumptions(Array1::ones(5).view()).unwrap();
    assert!(away.noise.refinements.other_norm.is_none());

    let further = Assumptions {
        initial_error: 0.9,
        sure_range: None,
        ..from_zero(&operator)
    };
    let mut plain = further.clone();
    plain.noise.refinements = Refinements::default();
    assert_eq!(
        steps(&further, all_time(), 0.1),
        steps(&plain, all_time(), 0.1)
    );
}

#[test]
fn a_last_step_through_a_sink_changes_nothing() {
    for discount in [0.999, 1.0] {
        let [with, without] = [true, false].map(|sink| {
            let operator = QLearning::new(hospital(sink), discount).unwrap();
            let assumptions = from_zero(&operator);
            let stepsize = Stepsize::harmonic(70.0, 140.0).unwrap();
            let errors = [
                Envelope::mean_square(&assumptions, &stepsize, 1 << 30)
                    .unwrap()
                    .error(1 << 30),
                Envelope::all_time(&assumptions, &stepsize, sure(), 1 << 30)
                    .unwrap()
                    .error(1 << 30),
            ];
            errors.map(|error| error * operator.plain_error_factor())
        });
        // The second norm gives the same but for its share of δ. At discount 1 the model's own norm, whose
        // weights count the last step, may do better still.
        for (with, without) in with.into_iter().zip(without) {
            assert!(
                with < 1.01 * without && (discount == 1.0 || with > 0.99 * without),
                "{with} {without}"
            );
        }
    }
}

/// With stepsizes of 1 an iterate is a sample, which is as far out as it can go.
#[test]
fn no_run_leaves_the_sure_range_of_a_model_with_last_steps() {
    let mut rng = stream(4, 0, 0);
    let mut closest = 0f64;
    for trial in 0..60 {
        let mut reward = || rng.random_range(-1.0..1.0);
        let mdp = model(&[
            (0, Some(0), 0.4, 0.0),
            (0, Some(1), 0.3, reward()),
            (0, Some(2), 0.3, reward()),
            (1, Some(2), 0.5, reward()),
            (1, None, 0.5, reward()),
            (2, Some(3), 1.0, reward()),
            (3, Some(4), 1.0, 0.0),
            (4, Some(4), 1.0, 0.0),
        ]);
        let operator = QLearning::new(mdp, [1.0, 0.99][trial % 2]).unwrap();
        let start = Array1::from_shape_simple_fn(operator.mdp().pair_count(), || {
            reward() * (trial % 3) as f64
        });
        let range = operator
            .assumptions(start.view())
            .unwrap()
            .sure_range
            .unwrap();
        let limit = |_| range;
        let run = Replicates::new(Stepsize::constant(1.0).unwrap(), 50, 256)
            .start(&start)
            .limit(&limit);
        let summary = run.run(&operator).unwrap();
        assert!(summary.crossings()[0].count == 0 && range < 10.0);
        closest = closest.max(summary.crossings()[0].peak_ratio.largest());
    }
    assert!(closest > 0.99);
}

#[test]
fn the_certificate_of_a_model_that_ends_uses_its_times() {
    let model = ModelSampler::new(hospital(true), 0.999).unwrap();
    assert!((model.structure().horizon() - 1.0 / (1.0 - 0.999 * 0.97)).abs() < 1e-6);
    let exact = solve(model.mdp(), 0.999).unwrap().q_values;
    for start in [0.0, 5.0] {
        let mut run = Certifier::new(model.structure(), &[start; 5], 0.1, sure()).unwrap();
        let certificate = run
            .run(&model, &mut Streams::new(0), Some(10_000_000))
            .unwrap();
        assert!(
            model
                .structure()
                .norm()
                .distance(&certificate.estimate, &exact)
                <= certificate.radius
        );
        assert!(run.is_certified());
    }
    // A shift of every value by 5 leaves a residual of only 0.005, which the times alone would make 0.16.
    let shifted = Array1::from(exact) + 5.0;
    let mut audit = Certifier::audit(model.structure(), &shifted, 0.1, sure()).unwrap();
    assert!(
        audit
            .run(&model, &mut Streams::new(0), Some(10_000_000))
            .unwrap()
            .radius
            >= 5.0
    );
}

fn boyan() -> (LinearTd, Mdp, Array2<f64>) {
    let model = problems::by_name("boyan", None).unwrap();
    let (chain, features) = (model.mdp.episodic(), model.features.unwrap());
    let live = |state| f64::from(!chain.pairs(state).is_empty());
    let total: f64 = (0..chain.state_count()).map(live).sum();
    let sampling: Vec<_> = (0..chain.state_count())
        .map(|state| live(state) / total)
        .collect();
    (
        LinearTd::new(&chain, 1.0, features.view(), Some(&sampling)).unwrap(),
        chain,
        features,
    )
}

#[test]
fn linear_td_in_mean_square_takes_two_hundred_times_fewer_steps() {
    assert!(gain(&boyan().0, Guarantee::MeanSquare, 1.0) > 200.0);
}

/// The exact second moment of textbook TD(0), in the coordinates `(θ − θ*, 1)`, with no simulation.
#[test]
fn linear_td_stays_above_its_exact_mean_square_error() {
    let (td, chain, features) = boyan();
    let assumptions = from_zero(&td);
    let plan = Planner::new(&assumptions, Guarantee::MeanSquare)
        .for_error(1.0)
        .unwrap();
    let envelope = Envelope::mean_square(&assumptions, &plan.stepsize, plan.steps).unwrap();
    let feature = |state| {
        let is_end = state == chain.end();
        Array1::from_shape_fn(5, |i| {
            if is_end || i == 4 {
                0.0
            } else {
                features[[state, i]]
            }
        })
    };
    let outer =
        |a: &Array1<f64>, b: &Array1<f64>| Array2::from_shape_fn((5, 5), |(i, j)| a[i] * b[j]);
    let target = Array1::from_iter(td.fixed_point().iter().copied().chain([0.0]));
    let mut moves = Vec::new();
    for pair in 0..chain.pair_count() {
        let here = feature(chain.state_of(pair));
        for outcome in chain.outcomes(pair) {
            let mut error = feature(outcome.next) - &here;
            error[4] = outcome.reward + error.dot(&target);
            moves.push((
                outcome.probability / chain.pair_count() as f64,
                outer(&here, &error),
            ));
        }
    }
    let mut start = -&target;
    start[4] = 1.0;
    let mut moment = outer(&start, &start);
    let mut closest = 0f64;
    for step in 0..plan.steps {
        let rate = td.learning_rate_scale() * plan.stepsize.at(step);
        moment = moves
            .iter()
            .fold(Array2::zeros((5, 5)), |sum, (p, change)| {
                let map = Array2::eye(5) + change * rate;
                sum + map.dot(&moment).dot(&map.t()) * *p
            });
        let exact = (0..4).map(|i| moment[[i, i]]).sum::<f64>().sqrt();
        closest = closest.max(exact / envelope.error(step + 1));
    }
    assert!((0.9..=1.0).contains(&closest), "{closest}");
}

/// Two like actions stay put, so their Q-values tie. The value is convex, and its subgradients at the tie give each
/// action at least 0.4, where the chain rule gives the first everything. False alarms: below 1e-8.
#[test]
fn the_model_envelope_holds_where_a_convex_value_has_a_kink() {
    const STEPS: u64 = 10_000;
    let (discount, rate) = (0.99, 0.001);
    let mut rng = stream(0, 0, 0);
    for (mean, errors) in [(0.0, [0.0, -8.0]), (0.0, [-8.0, 0.0]), (1.0, [0.0, -8.0])] {
        let stay = |action| [-1.0, 1.0].map(|by| Transition::new(0, action, 0, 0.5, mean + by));
        let mdp = Mdp::from_transitions([stay(0), stay(1)].concat()).unwrap();
        let operator = QLearning::with_convex_value(mdp, discount, |_, q| {
            0.6 * Term::max_of(q) + 0.4 * q[0].min(q[1])
        })
        .unwrap();
        let truth = mean / (1.0 - discount);
        let mut q = errors.map(|error| truth + error);
        let table = operator.tabular((&q[..]).into()).unwrap();
        let envelope = KnownModel::new(table, &Cancel::default())
            .unwrap()
            .envelope(&Stepsize::constant(rate).unwrap(), sure(), &[], STEPS)
            .unwrap();
        for step in 1..=STEPS {
            let target = mean + discount * (0.6 * q[0].max(q[1]) + 0.4 * q[0].min(q[1]));
            q = q.map(|q| q + rate * (target + if rng.random() { 1.0 } else { -1.0 } - q));
            let error = (q[0] - truth).abs().max((q[1] - truth).abs());
            let bound = envelope.largest.error(step);
            assert!(error <= bound, "step {step}: {error} is above {bound}");
        }
        let last = envelope.largest.error(STEPS);
        assert!(last < 8.0, "{last} is no better than the start");
    }
}
