//! The seam for algorithms with their own state, and the draws that they take from a model.

use sa_operators::{
    Generator, Iterate, Mdp, ModelDraws, Objective, Operator, Stateful, Transition, UpdateRule,
    problems,
    rand::Rng,
    sa_core::{
        CoreError, Decomposition, Distribution, InstructionSet, Iteration, Quantity, Replicates,
        Stepsize, stream,
    },
};
use sa_theory::BoundName;

const TARGET: [f64; 5] = [0.3, -0.2, 0.0, 0.0, 0.9];

/// Momentum on random entries. It moves none, one or two at a step, and now and then all.
#[derive(Clone, Copy)]
struct Restless {
    decay: f64,
}

impl Restless {
    fn changes(
        self,
        velocity: &mut f64,
        step: u64,
        size: f64,
        rng: &mut Generator,
    ) -> Vec<(usize, f64)> {
        *velocity = self.decay * *velocity + size * (rng.random::<f64>() - 0.5);
        let entry = |_| (rng.random_range(0..TARGET.len()), *velocity);
        (0..step % 3).map(entry).collect()
    }

    /// The iterates of one replicate, by a plain loop.
    fn by_hand(self, replicate: u64) -> Vec<[f64; 5]> {
        let mut rng = stream(9, replicate, 0);
        let (mut x, mut velocity) = ([0.0; 5], rng.random());
        let step = |step| {
            for (index, change) in self.changes(&mut velocity, step, stepsize().at(step), &mut rng)
            {
                x[index] += change;
            }
            if step % 50 == 49 {
                x.reverse();
            }
            x
        };
        (0..STEPS).map(step).collect()
    }
}

impl UpdateRule for Restless {
    type State = f64;

    fn fixed_point(&self) -> &[f64] {
        &TARGET
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn start(&self, _: &[f64], rng: &mut Generator) -> f64 {
        rng.random()
    }

    fn step(&self, velocity: &mut f64, x: &mut Iterate, step: u64, size: f64, rng: &mut Generator) {
        for (index, change) in self.changes(velocity, step, size, rng) {
            x.set(index, x[index] + change);
        }
        if step % 50 == 49 {
            x.reverse();
        }
    }
}

const RULE: Restless = Restless { decay: 0.5 };
const STEPS: u64 = 600;

fn stepsize() -> Stepsize {
    Stepsize::polynomial(1.0, 2.0, 0.3).unwrap()
}

fn engine() -> Replicates<'static> {
    Replicates::new(stepsize(), STEPS, 11)
        .seed(9)
        .checkpoints(1..STEPS)
}

fn error(x: &[f64; 5]) -> f64 {
    (x.iter().zip(TARGET)).fold(0.0, |top, (x, y)| (x - y).abs().max(top))
}

#[test]
fn the_engine_gives_the_errors_of_a_plain_loop_at_every_step() {
    let mut expected = vec![Distribution::default(); STEPS as usize];
    for replicate in 0..11 {
        for (errors, x) in expected.iter_mut().zip(RULE.by_hand(replicate)) {
            errors.record(error(&x));
        }
    }
    for (instructions, threads) in InstructionSet::available()
        .into_iter()
        .zip([1, 2, 3].into_iter().cycle())
    {
        let engine = engine().instructions(instructions).threads(threads);
        assert_eq!(engine.run(&Stateful(RULE)).unwrap().errors(), expected);
    }
}

#[test]
fn a_single_run_and_the_average_follow_the_same_steps() {
    let operator: Box<dyn Operator> = Box::new(Stateful(RULE));
    let path = RULE.by_hand(0);
    let mut run = Iteration::new(&operator, stepsize(), &[0.0; 5], 9).unwrap();
    run.run(100).unwrap();
    let mut copy = run.clone();
    copy.run(STEPS - 100).unwrap();
    assert_eq!(run.iterate().to_vec(), path[99]);
    assert_eq!(copy.iterate().to_vec(), path[STEPS as usize - 1]);

    let mean = std::array::from_fn(|i| path[200..].iter().map(|x| x[i] / 400.0).sum());
    let summary = engine().only(0..1).average_after(Some(200)).run(&operator);
    let found = summary.unwrap().errors().last().unwrap().largest();
    assert!((found - error(&mean)).abs() < 1e-12);
}

#[test]
fn what_needs_a_map_or_a_proof_is_refused() {
    let operator = Stateful(RULE);
    let refusal = Some(CoreError::NoMeanMap);
    assert_eq!(
        engine()
            .measure(Quantity::AveragedNoise)
            .run(&operator)
            .err(),
        refusal
    );
    assert_eq!(
        Decomposition::new(&operator, stepsize(), &[0.0; 5], 0).err(),
        refusal
    );

    let assumptions = operator.assumptions((&[0.0; 5]).into()).unwrap();
    let harmonic = Stepsize::harmonic(4.0, 1e6).unwrap();
    for name in BoundName::for_problem(&assumptions, true) {
        let bound = name.build_averaged(&assumptions, &harmonic, Default::default(), 1000, None);
        assert!(bound.is_err(), "{name}");
    }
}

#[test]
fn the_summary_of_another_rule_is_not_resumed() {
    let half = engine().only(0..5).run(&Stateful(RULE)).unwrap();
    let whole = engine().resume(half.clone()).run(&Stateful(RULE)).unwrap();
    assert_eq!(whole, engine().run(&Stateful(RULE)).unwrap());
    let other = engine()
        .resume(half)
        .run(&Stateful(Restless { decay: 0.6 }));
    assert_eq!(other, Err(CoreError::OtherRun { part: "operator" }));
}

#[test]
fn a_rule_that_overflows_is_seen_to_diverge() {
    let summary = engine().run(&Stateful(Restless { decay: 1e10 })).unwrap();
    assert_eq!(summary.divergence().unwrap().count, 11);
}

/// 75 pairs with 1 to 30 outcomes. Outcome `i` of `n` has a probability in proportion to `i + 1`, and pays `i`.
fn ragged() -> Mdp {
    let rows = (0..75).flat_map(|pair| {
        let count = if pair == 70 { 30 } else { 1 + pair % 7 };
        (0..count).map(move |index| Transition {
            state: pair / 3,
            action: pair % 3,
            next: Some((pair + index) % 26).filter(|&next| next < 25),
            probability: 2.0 * (index + 1) as f64 / (count * (count + 1)) as f64,
            reward: index as f64,
        })
    });
    Mdp::from_transitions(rows).unwrap()
}

/// By Hoeffding's inequality, each of under 1,000 shares fails with probability `2 exp(−2·40000·0.016²)`: in
/// all, under 3·10⁻⁶.
#[test]
fn draws_have_the_models_probabilities_and_pairs_are_independent() {
    const DRAWS: usize = 40_000;
    let model = ModelDraws::new(ragged());
    let mut rng = stream(1, 0, 0);
    let mut shares = [[[0.0; 30]; 75]; 2];
    // Each of these pairs has two outcomes, and takes its first with probability 1/3.
    let (twins, mut both_first) = ([1, 8, 57, 64], [0.0; 3]);
    for _ in 0..DRAWS {
        let mut together = Vec::new();
        model.draw_every_pair(&mut rng, |pair, next, reward| {
            together.push((pair, next, reward))
        });
        assert!(together.iter().map(|drawn| drawn.0).eq(0..75));
        for &(pair, next, reward) in &together {
            for (way, (next, reward)) in [(next, reward), model.draw(pair, &mut rng)]
                .into_iter()
                .enumerate()
            {
                assert_eq!(next, (pair + reward as usize) % 26);
                shares[way][pair][reward as usize] += 1.0 / DRAWS as f64;
            }
        }
        for (share, two) in both_first.iter_mut().zip(twins.windows(2)) {
            *share += f64::from(two.iter().all(|&pair| together[pair].2 == 0.0)) / DRAWS as f64;
        }
    }
    for (pair, shares) in shares.iter().flat_map(|way| way.iter().enumerate()) {
        for (outcome, share) in model.mdp().outcomes(pair).zip(shares) {
            assert!((outcome.probability - share).abs() < 0.016, "pair {pair}");
        }
    }
    assert!(
        both_first
            .iter()
            .all(|share| (share - 1.0 / 9.0).abs() < 0.016)
    );
}

#[test]
fn the_best_value_is_the_least_of_costs_and_0_at_the_end() {
    for name in [
        "garnet:5,2,2",
        "garnet:5,4,2",
        "garnet:5,3,2",
        "random-walk-5",
        "inventory",
    ] {
        for objective in [Objective::Rewards, Objective::Costs] {
            let mdp = problems::by_name(name, None)
                .unwrap()
                .mdp
                .with_objective(objective);
            let mut rng = stream(2, 0, 0);
            let q: Vec<f64> = (0..mdp.pair_count()).map(|_| rng.random()).collect();
            let pick = if objective == Objective::Costs {
                f64::min
            } else {
                f64::max
            };
            let best = |state| {
                q[mdp.pairs(state)]
                    .iter()
                    .copied()
                    .reduce(pick)
                    .unwrap_or(0.0)
            };
            let expected: Vec<_> = (0..mdp.state_count()).map(best).chain([0.0]).collect();
            let mut values = vec![7.0; 1000];
            ModelDraws::new(mdp).best_values(&q, &mut values);
            assert_eq!(values, expected, "{name}");
        }
    }
}
