//! The vector kernels, against plain scalar loops on the same draws, at every instruction set.

use sa_operators::{
    AdaptiveQLearning, AsyncQLearning, LinearTd, Mdp, Objective, Operator, QLearning, Sampler,
    TrajectoryQLearning, TrajectoryTd, Transition,
    ndarray::{Array1, Array2},
    problems::{self, garnet},
    rand::{Rng, RngCore},
    sa_core::{Distribution, InstructionSet, Norm, Replicates, Stepsize, Streams, Tally, stream},
};

const STEPS: u64 = 60;

fn engine(replicates: u64) -> Replicates<'static> {
    Replicates::new(Stepsize::harmonic(20.0, 40.0).unwrap(), STEPS, replicates).seed(9)
}

/// Checks the last errors for 1 to 37 replicates, which covers every lane type, and that all the
/// statistics are the same bits on every instruction set and thread count.
fn assert_agrees(operator: &dyn Operator, tolerance: f64, plain: impl Fn(u64) -> Array1<f64>) {
    let norm = operator
        .assumptions(Array1::zeros(operator.dim()).view())
        .unwrap()
        .norm;
    let ends: Vec<_> = (0..37).map(plain).collect();
    let errors: Vec<_> = ends
        .iter()
        .map(|end| norm.distance(end, operator.fixed_point()))
        .collect();
    for count in [1, 3, 12, 21, 37] {
        let iterates = engine(count as u64).iterates(operator, STEPS - 7).unwrap();
        for (last, end) in iterates.last.rows().into_iter().zip(&ends) {
            assert!(norm.distance(last, end) <= tolerance * norm.of(end));
        }
        let mut expected = Distribution::default();
        errors[..count]
            .iter()
            .for_each(|&error| expected.record(error));
        let first = engine(count as u64).threads(1).run(operator).unwrap();
        let found = first.errors().last().unwrap();
        assert!(
            (found.root_mean_square() / expected.root_mean_square() - 1.0).abs() <= tolerance
                && (tolerance > 0.0 || *found == expected)
        );
        for (set, threads) in InstructionSet::available().into_iter().zip([3, 1, 2, 1]) {
            assert_eq!(
                engine(count as u64)
                    .instructions(set)
                    .threads(threads)
                    .run(operator)
                    .unwrap(),
                first,
                "{set}"
            );
        }
    }
}

/// Q-learning from its definition. Each chunk of `chunk` states has a stream, each word gives two draws,
/// and every 64th pair of a chunk starts on a fresh word.
fn plain_q_learning(mdp: &Mdp, discount: f64, chunk: usize, replicate: u64) -> Array1<f64> {
    with_value(f64::max, mdp, discount, chunk, replicate)
}

/// The same, where a state's value is its Q-values joined one after another.
fn with_value(
    join: fn(f64, f64) -> f64,
    mdp: &Mdp,
    discount: f64,
    chunk: usize,
    replicate: u64,
) -> Array1<f64> {
    let mut q = Array1::<f64>::zeros(mdp.pair_count());
    let mut streams: Vec<_> = (0..mdp.state_count().div_ceil(chunk))
        .map(|index| stream(9, replicate, index as u64))
        .collect();
    for k in 0..STEPS {
        let best = |state| {
            mdp.pairs(state)
                .map(|pair| q[pair])
                .reduce(join)
                .unwrap_or(0.0)
        };
        let values: Vec<_> = (0..mdp.state_count()).map(best).chain([0.0]).collect();
        let mut spare = None;
        for state in 0..mdp.state_count() {
            for pair in mdp.pairs(state) {
                spare = spare.filter(|_| {
                    !(pair - mdp.pairs(state / chunk * chunk).start).is_multiple_of(64)
                });
                let mut outcomes: Vec<_> = mdp.outcomes(pair).collect();
                outcomes.sort_by_key(|outcome| outcome.next);
                let draw = match spare {
                    _ if outcomes.len() == 1 => 0,
                    Some(low) => {
                        spare = None;
                        low
                    }
                    None => {
                        let word = streams[state / chunk].next_u64();
                        spare = Some(word as u32);
                        (word >> 32) as u32
                    }
                };
                let (uniform, mut below) = (f64::from(draw ^ 1 << 31) + 0.5, 0.0);
                let passed = |outcome: &&sa_operators::mdp::Outcome| {
                    below += outcome.probability * 2f64.powi(32);
                    uniform < below
                };
                let outcome = outcomes.iter().find(passed).unwrap();
                q[pair] += 20.0 / (k as f64 + 40.0)
                    * (outcome.reward + discount * values[outcome.next] - q[pair]);
            }
        }
    }
    q
}

/// The iteration through the operator's one-sample method.
fn by_samples(operator: &dyn Operator, replicate: u64) -> Array1<f64> {
    let mut rng = stream(9, replicate, 0);
    let mut state = vec![0.0; operator.state_len()];
    operator.start_state(&mut state, &mut rng);
    let mut x = Array1::zeros(operator.dim());
    let mut y = x.clone();
    for k in 0..STEPS {
        operator.sample_next(&mut state, x.view(), &mut rng, y.view_mut());
        x = &x + (&y - &x) * (20.0 / (k as f64 + 40.0));
    }
    x
}

#[test]
fn synchronous_q_learning_is_the_plain_loop() {
    // The last has 8,400 pairs: three chunks of 700 states, which threads share.
    for (states, actions, branching, chunk) in [(7, 3, 3, 7), (25, 1, 20, 25), (2100, 4, 2, 700)] {
        let mdp = garnet(states, actions, branching, 1).unwrap();
        assert_agrees(
            &QLearning::new(mdp.clone(), 0.9).unwrap(),
            0.0,
            |replicate| plain_q_learning(&mdp, 0.9, chunk, replicate),
        );
    }
}

#[test]
fn expected_sarsa_for_a_fixed_policy_is_the_plain_loop() {
    let mdp = garnet(30, 3, 2, 1).unwrap();
    let policy = [0.25, 0.25, 0.5].repeat(30);
    let expected = QLearning::expected_sarsa(mdp.clone(), 0.9, &policy).unwrap();
    assert_agrees(&expected, 1e-12, |replicate| {
        with_value(|a, b| (a + b) / 2.0, &mdp, 0.9, 30, replicate)
    });
}

#[test]
fn soft_q_learning_is_the_plain_loop() {
    let join = |a: f64, b: f64| 0.3 * ((a / 0.3).exp() + (b / 0.3).exp()).ln();
    for (states, actions) in [(30, 3), (2, 70)] {
        let mdp = garnet(states, actions, 2, 1).unwrap();
        let soft = QLearning::soft(mdp.clone(), 0.9, 0.3).unwrap();
        assert_agrees(&soft, 1e-12, |replicate| {
            with_value(join, &mdp, 0.9, states, replicate)
        });
    }
    let in_chunks = QLearning::soft(garnet(2100, 4, 2, 1).unwrap(), 0.9, 0.3).unwrap();
    let last = engine(1).iterates(&in_chunks, 0).unwrap().last;
    let plain = with_value(join, in_chunks.mdp(), 0.9, 700, 0);
    assert!((&last.row(0) - &plain).iter().all(|off| off.abs() < 1e-12));
    let costs = irregular(20, 5, 4).with_objective(Objective::Costs);
    let soft = QLearning::soft(costs, 0.9, 0.3).unwrap();
    assert_agrees(&soft, 0.0, |replicate| by_samples(&soft, replicate));
}

/// Every seventh state has no actions, and the rest up to `actions`. Half of the pairs have one reward.
fn irregular(states: usize, actions: usize, outcomes: usize) -> Mdp {
    let (mut rng, mut rows) = (stream(1, 0, 0), Vec::new());
    let live: Vec<_> = (0..states).filter(|state| state % 7 != 3).collect();
    for &state in &live {
        for action in 0..rng.random_range(1..=actions) {
            let (count, spread) = (
                rng.random_range(1..=outcomes),
                f64::from(rng.random_range(0..2)),
            );
            let weights: Vec<f64> = (0..count).map(|_| rng.random_range(0.1..1.0)).collect();
            let (reward, first) = (rng.random::<f64>(), rng.random_range(0..live.len()));
            rows.extend(weights.iter().enumerate().map(|(i, weight)| Transition {
                state,
                action,
                next: live.get((first + i) % (live.len() + 1)).copied(),
                probability: weight / weights.iter().sum::<f64>(),
                reward: reward + spread * rng.random::<f64>(),
            }));
        }
    }
    Mdp::from_transitions(rows).unwrap()
}

#[test]
fn pairs_of_every_form_are_the_plain_loop() {
    // The second has states of several tiles. The last is two chunks, and large enough to fetch ahead.
    for (states, actions, outcomes, chunk) in [(60, 6, 28, 60), (6, 200, 4, 6), (4400, 2, 6, 2200)]
    {
        let mdp = irregular(states, actions, outcomes);
        assert_agrees(
            &QLearning::new(mdp.clone(), 0.9).unwrap(),
            0.0,
            |replicate| plain_q_learning(&mdp, 0.9, chunk, replicate),
        );
    }
}

#[test]
fn a_diverged_replicate_crosses_every_later_limit() {
    let operator = QLearning::new(garnet(2100, 4, 2, 1).unwrap(), 0.9).unwrap();
    let limit = |step| if step < 300 { f64::INFINITY } else { 1e300 };
    let [one, two] = [1, 2].map(|threads| {
        let run = Replicates::new(Stepsize::constant(1e3).unwrap(), 400, 1).limit(&limit);
        run.threads(threads).run(&operator).unwrap()
    });
    assert!(one.divergence().is_some_and(|found| found.step < 300));
    assert_eq!(one.crossings()[0].count, 1);
    assert_eq!(one, two);
}

/// So many steps that the pair with the largest error changes many times.
#[test]
fn one_pair_a_step_follows_the_largest_error() {
    for (states, actions) in [(40, 4), (12, 11), (1300, 2)] {
        let operator = AsyncQLearning::new(irregular(states, actions, 3), 0.5, None).unwrap();
        let (mut rng, mut q) = (stream(9, 0, 0), Array1::zeros(operator.dim()));
        let run = Replicates::new(Stepsize::constant(0.5).unwrap(), 20_000, 1).seed(9);
        let (summary, mut sample, mut step) = (run.run(&operator).unwrap(), q.clone(), 0);
        for (&at, found) in summary.checkpoints().iter().zip(summary.errors()) {
            for _ in std::mem::replace(&mut step, at)..at {
                operator.sample(q.view(), &mut rng, sample.view_mut());
                q.zip_mut_with(&sample, |q, y| *q += 0.5 * (y - *q));
            }
            let mut expected = Distribution::default();
            expected.record(
                Norm::max(q.len())
                    .unwrap()
                    .distance(&q, operator.fixed_point()),
            );
            assert_eq!(*found, expected, "step {at}");
        }
    }
}

#[test]
fn every_other_kernel_follows_its_sampler() {
    let spider = problems::spider_and_fly(0.3, 5).unwrap();
    let costly = garnet(6, 3, 2, 2).unwrap().with_objective(Objective::Costs);
    let (chain, mut rng) = (garnet(30, 1, 3, 3).unwrap(), stream(0, 0, 0));
    let mut linear = |count| {
        LinearTd::new(
            &chain,
            0.9,
            Array2::from_shape_simple_fn((30, count), || rng.random()).view(),
            None,
        )
        .unwrap()
    };
    let operators: [(Box<dyn Operator>, f64); 10] = [
        (
            Box::new(QLearning::new(problems::frozen_lake(), 0.9).unwrap()),
            0.0,
        ),
        (
            Box::new(QLearning::new(garnet(60, 2, 50, 0).unwrap(), 0.9).unwrap()),
            0.0,
        ),
        (Box::new(QLearning::new(costly.clone(), 0.9).unwrap()), 0.0),
        (
            Box::new(QLearning::new(spider.clone(), 1.0).unwrap()),
            1e-14,
        ),
        (
            Box::new(AsyncQLearning::new(costly, 0.9, None).unwrap()),
            0.0,
        ),
        (
            Box::new(AsyncQLearning::new(spider, 1.0, None).unwrap()),
            1e-14,
        ),
        (Box::new(linear(3)), 1e-10),
        (Box::new(linear(7)), 1e-10),
        (
            Box::new(QLearning::new(irregular(70, 3, 50), 0.9).unwrap()),
            0.0,
        ),
        (Box::new(linear(11)), 1e-10),
    ];
    for (operator, tolerance) in operators {
        assert_agrees(&*operator, tolerance, |replicate| {
            by_samples(&*operator, replicate)
        });
    }
}

/// The models have one action, a few, and more than a cache line holds. Some end, and some have ties.
#[test]
fn every_trajectory_follows_its_sampler() {
    let costly = garnet(4, 3, 3, 2).unwrap().with_objective(Objective::Costs);
    let walk = problems::by_name("random-walk-5", None).unwrap().mdp;
    let models = [
        (walk.clone(), 0.9, 0.0),
        (costly, 0.9, 0.0),
        (problems::frozen_lake(), 0.9, 0.0),
        (garnet(3, 6, 2, 1).unwrap(), 0.5, 0.0),
        (irregular(3, 19, 3), 0.5, 0.0),
        (problems::spider_and_fly(0.3, 5).unwrap(), 1.0, 1e-14),
    ];
    for (mdp, discount, tolerance) in models {
        let fixed = TrajectoryQLearning::new(mdp, discount, None, None).unwrap();
        assert_agrees(&fixed, tolerance, |replicate| by_samples(&fixed, replicate));
        for (epsilon, power) in [
            (Some(0.3), None),
            (Some(1.0), Some(1.0)),
            (None, Some(0.7)),
            (Some(0.1), Some(0.6)),
        ] {
            let adaptive = AdaptiveQLearning::new(fixed.clone(), epsilon, power).unwrap();
            assert_agrees(&adaptive, tolerance, |replicate| {
                by_samples(&adaptive, replicate)
            });
        }
    }
    let mut rng = stream(0, 0, 0);
    for (chain, count) in [(walk, 3), (garnet(12, 1, 8, 3).unwrap(), 9)] {
        let features = Array2::from_shape_simple_fn((chain.state_count(), count), || rng.random());
        let td = TrajectoryTd::new(&chain, 0.9, features.view(), None).unwrap();
        assert_agrees(&td, 1e-10, |replicate| by_samples(&td, replicate));
    }
}

/// One thread runs its later blocks in the memory of its first, and a share has only one block.
#[test]
fn a_block_that_is_used_again_keeps_nothing() {
    let fixed = TrajectoryQLearning::new(irregular(3, 19, 3), 0.5, None, None).unwrap();
    let operators: [&dyn Operator; 2] = [&fixed, fixed.independent()];
    for operator in operators {
        let run = |range| engine(0).only(range).threads(1).run(operator).unwrap();
        let mut shares = run(0..32);
        shares.merge(&run(32..64)).unwrap();
        assert_eq!(run(0..64), shares);
    }
}

#[test]
fn greedy_runs_that_diverge_are_reported_alike_on_every_instruction_set() {
    for actions in [3, 6] {
        let fixed =
            TrajectoryQLearning::new(garnet(4, actions, 3, 2).unwrap(), 0.9, None, None).unwrap();
        let operator = AdaptiveQLearning::new(fixed, Some(0.5), None).unwrap();
        let run = Replicates::new(Stepsize::constant(1e3).unwrap(), 5000, 9);
        let first = run.run(&operator).unwrap();
        assert_eq!(first.divergence().unwrap().count, 9);
        for set in InstructionSet::available() {
            assert_eq!(run.clone().instructions(set).run(&operator).unwrap(), first);
        }
    }
}

/// By Hoeffding's inequality, each of the 480 means misses by 0.012 of its range with probability under 1e-12.
#[test]
fn many_samples_at_a_point_have_the_models_moments() {
    const COUNT: u64 = 100_003;
    for branching in [1, 5, 30, 60] {
        let mdp = garnet(60, 1, branching, 4).unwrap();
        let (operator, point) = (
            QLearning::new(mdp.clone(), 0.5).unwrap(),
            Array1::from_shape_fn(60, |i| (i % 7) as f64 / 6.0),
        );
        let mut tally = Tally::new(&Norm::max(60).unwrap(), &point).unwrap();
        operator.sample_many(COUNT, &mut Streams::new(0), &mut tally);
        for pair in 0..60 {
            let moment = |power| {
                mdp.outcomes(pair)
                    .map(|o| {
                        o.probability * (o.reward + 0.5 * point[o.next] - point[pair]).powi(power)
                    })
                    .sum::<f64>()
            };
            assert!((tally.totals().sum[pair] / COUNT as f64 - moment(1)).abs() < 0.012 * 0.5);
            assert!((tally.totals().squares[pair] / COUNT as f64 - moment(2)).abs() < 0.012 * 1.25);
        }
    }
}
