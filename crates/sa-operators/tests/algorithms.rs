//! SARSA, Expected SARSA, double Q-learning and TD(λ), against textbook loops on the same draws, and against
//! independent solutions for their fixed points.

use sa_operators::{
    DoubleQLearning, ExpectedSarsa, Exploration, Generator, LinearTd, Mdp, ModelDraws,
    ModelSampler, Objective, Operator, OperatorError, Sampler, Sarsa, Stateful, TdLambda,
    TrajectoryTd, Transition, UpdateRule,
    ndarray::{Array1, Array2, array},
    problems,
    rand::RngCore,
    sa_core::{InstructionSet, Iteration, Replicates, Stepsize, stream},
};

const STEPS: u64 = 2000;
const REPLICATES: u64 = 11;
const DISCOUNT: f64 = 0.9;

fn stepsize() -> Stepsize {
    Stepsize::polynomial(1.0, 4.0, 0.5).unwrap()
}

fn model(name: &str) -> Mdp {
    problems::by_name(name, None).unwrap().mdp.episodic()
}

fn distance(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    (x.iter().zip(y)).fold(0.0, |top, (x, y)| (x - y).abs().max(top))
}

/// The engine's last iterates are those of `by_hand`, and its errors are their distances. The errors have the same
/// bits on every instruction set, in vectors and alone.
fn assert_agrees(rule: impl UpdateRule, by_hand: impl Fn(Generator) -> Vec<f64>) {
    let operator = Stateful(rule);
    let operator: &dyn Operator = &operator;
    let engine = Replicates::new(stepsize(), STEPS, REPLICATES)
        .seed(5)
        .threads(1);
    let iterates = engine.iterates(operator, STEPS - 1).unwrap();
    let norm = operator.assumptions(operator.fixed_point()).unwrap().norm;
    let mut squares = 0.0;
    for (last, replicate) in iterates.last.rows().into_iter().zip(0..) {
        let expected = by_hand(stream(5, replicate, 0));
        assert!(expected.iter().any(|&x| x != 0.0));
        assert!(distance(&last.to_vec(), &expected) < 1e-9);
        squares += norm.distance(last, operator.fixed_point()).powi(2);
    }
    let mut alone = Iteration::new(operator, stepsize(), &vec![0.0; operator.dim()], 5).unwrap();
    alone.run(STEPS).unwrap();
    assert_eq!(alone.iterate(), iterates.last.row(0));

    let engine = engine.checkpoints((1..STEPS).step_by(37));
    let first = engine.run(operator).unwrap();
    let error = first.errors().last().unwrap().root_mean_square();
    assert!((error / (squares / REPLICATES as f64).sqrt() - 1.0).abs() < 1e-6);
    for instructions in InstructionSet::available() {
        let other = engine.clone().instructions(instructions).run(operator);
        assert_eq!(other.unwrap(), first);
    }
    // Each thread has one replicate.
    let one_by_one = engine.threads(REPLICATES as usize).run(operator);
    assert_eq!(one_by_one.unwrap(), first);
}

/// An environment and an ε-greedy agent. Episodes start in the first state that has actions.
struct World {
    model: ModelDraws,
    exploration: Exploration,
}

fn below(count: usize, word: u64) -> usize {
    ((u128::from(word) * count as u128) >> 64) as usize
}

/// Six states with 1 to 6 actions, and 1 to 3 outcomes a pair, some of which stay or end.
fn ragged() -> Mdp {
    let pairs = (0..6).flat_map(|state| (0..6 - state).map(move |action| (state, action)));
    let rows = pairs.flat_map(|(state, action)| {
        let count = 1 + (state + action) % 3;
        (0..count).map(move |index| Transition {
            state,
            action,
            next: Some((state + action + 2 * index) % 7).filter(|&next| next < 6),
            probability: 1.0 / count as f64,
            reward: ((state + 2 * action + index) % 4) as f64 - 2.0,
        })
    });
    Mdp::from_transitions(rows).unwrap()
}

impl World {
    fn new(mdp: Mdp, exploration: Exploration) -> Self {
        let first = mdp.live_states().next();
        let start = (0..mdp.state_count()).map(|state| f64::from(Some(state) == first));
        Self {
            exploration: Exploration {
                start: Some(start.collect()),
                ..exploration
            },
            model: ModelDraws::new(mdp),
        }
    }

    /// With 2, 3, 4, 70 and uneven numbers of actions, with ends and ties, with costs, and with rates by visit count.
    fn all() -> [Self; 6] {
        let greedy = |epsilon, first_of_ties, visit_power| Exploration {
            epsilon,
            first_of_ties,
            visit_power,
            ..Exploration::default()
        };
        [
            Self::new(model("frozen-lake"), greedy(Some(0.6), false, None)),
            Self::new(model("grid-5x5"), greedy(Some(0.3), true, Some(0.7))),
            Self::new(
                model("garnet:6,3,3").with_objective(Objective::Costs),
                greedy(Some(0.2), false, None),
            ),
            Self::new(model("garnet:3,70,2"), greedy(Some(0.5), false, None)),
            Self::new(ragged(), greedy(Some(0.4), false, None)),
            Self::new(model("forest"), greedy(None, false, Some(1.0))),
        ]
    }

    fn mdp(&self) -> &Mdp {
        self.model.mdp()
    }

    fn reset(&self, rng: &mut Generator) -> usize {
        rng.next_u64();
        self.mdp().live_states().next().unwrap()
    }

    fn best_pairs(&self, state: usize, q: &[f64]) -> Vec<usize> {
        let (pairs, sign) = (self.mdp().pairs(state), self.mdp().objective().sign());
        let best = (pairs.clone().map(|pair| sign * q[pair])).fold(f64::MIN, f64::max);
        pairs.filter(|&pair| sign * q[pair] == best).collect()
    }

    /// The next state, which is a new start if the episode ends, the reward, and whether it ends.
    fn step(&self, pair: usize, rng: &mut Generator) -> (usize, f64, bool) {
        match self.model.draw(pair, rng) {
            (next, reward) if next == self.mdp().end() => (self.reset(rng), reward, true),
            (next, reward) => (next, reward, false),
        }
    }

    fn greedy(&self, state: usize, q: &[f64], rng: &mut Generator) -> usize {
        match self.best_pairs(state, q) {
            best if best.len() == 1 || self.exploration.first_of_ties => best[0],
            best => best[below(best.len(), rng.next_u64())],
        }
    }

    /// One word gives an action, and what is left of it decides whether to take that.
    fn act(&self, state: usize, q: &[f64], rng: &mut Generator) -> usize {
        let (pairs, word) = (self.mdp().pairs(state), rng.next_u64());
        let uniform = word.wrapping_mul(pairs.len() as u64) as f64 / 2f64.powi(64);
        match self.exploration.epsilon {
            Some(epsilon) if uniform >= epsilon => self.greedy(state, q, rng),
            _ => pairs.start + below(pairs.len(), word),
        }
    }

    /// The mean of `q` over the actions that the agent would take.
    fn mean(&self, state: usize, q: &[f64]) -> f64 {
        if state == self.mdp().end() {
            return 0.0;
        }
        let (pairs, best) = (self.mdp().pairs(state), self.best_pairs(state, q)[0]);
        let epsilon = self.exploration.epsilon.unwrap_or(1.0);
        let behaviour = |pair: usize| match &self.exploration.behaviour {
            Some(shares) => shares[pair],
            None => 1.0 / pairs.len() as f64,
        };
        let share = |pair| epsilon * behaviour(pair) + (1.0 - epsilon) * f64::from(pair == best);
        pairs.clone().map(|pair| share(pair) * q[pair]).sum()
    }

    fn rate(&self, step: u64, visits: &mut f64) -> f64 {
        *visits += 1.0;
        stepsize().at(step) / visits.powf(self.exploration.visit_power.unwrap_or(0.0))
    }

    fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.mdp().pair_count()]
    }
}

#[test]
fn sarsa_is_the_textbook_loop() {
    for world in World::all() {
        let sarsa = Sarsa::new(world.mdp().clone(), DISCOUNT, &world.exploration).unwrap();
        assert_agrees(sarsa, |mut rng| {
            let (mut q, mut visits, rng) = (world.zeros(), world.zeros(), &mut rng);
            let mut pair = world.act(world.reset(rng), &q, rng);
            for step in 0..STEPS {
                let (next, reward, ends) = world.step(pair, rng);
                let following = (!ends).then(|| world.act(next, &q, rng));
                let target = reward + DISCOUNT * following.map_or(0.0, |pair| q[pair]);
                q[pair] += world.rate(step, &mut visits[pair]) * (target - q[pair]);
                pair = following.unwrap_or_else(|| world.act(next, &q, rng));
            }
            q
        });
    }
}

#[test]
fn expected_sarsa_is_the_textbook_loop() {
    for world in World::all() {
        let rule = ExpectedSarsa::new(world.mdp().clone(), DISCOUNT, &world.exploration).unwrap();
        assert_agrees(rule, |mut rng| {
            let (mut q, mut visits, rng) = (world.zeros(), world.zeros(), &mut rng);
            let mut state = world.reset(rng);
            for step in 0..STEPS {
                let pair = world.act(state, &q, rng);
                let (next, reward) = world.model.draw(pair, rng);
                let target = reward + DISCOUNT * world.mean(next, &q);
                q[pair] += world.rate(step, &mut visits[pair]) * (target - q[pair]);
                state = if next == world.mdp().end() {
                    world.reset(rng)
                } else {
                    next
                };
            }
            q
        });
    }
}

fn mean_of([a, b]: &[Vec<f64>; 2]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| (a + b) / 2.0).collect()
}

#[test]
fn double_q_learning_along_a_trajectory_is_the_textbook_loop() {
    for world in World::all() {
        let rule = DoubleQLearning::along(world.mdp().clone(), DISCOUNT, &world.exploration);
        assert_agrees(rule.unwrap(), |mut rng| {
            let (mut q, rng) = ([world.zeros(), world.zeros()], &mut rng);
            let mut visits = q.clone();
            let mut state = world.reset(rng);
            for step in 0..STEPS {
                let pair = world.act(state, &mean_of(&q), rng);
                let own = rng.clone().next_u64() as usize % 2;
                let (next, mut target, ends) = world.step(pair, rng);
                if !ends {
                    target += DISCOUNT * q[1 - own][world.greedy(next, &q[own], rng)];
                }
                state = next;
                q[own][pair] += world.rate(step, &mut visits[own][pair]) * (target - q[own][pair]);
            }
            mean_of(&q)
        });
    }
}

#[test]
fn double_q_learning_on_drawn_pairs_is_the_textbook_loop() {
    let world = World::new(ragged(), Exploration::default());
    let rule = DoubleQLearning::one_pair(world.mdp().clone(), DISCOUNT, None).unwrap();
    assert_agrees(rule, |mut rng| {
        let (mut q, rng) = ([world.zeros(), world.zeros()], &mut rng);
        for step in 0..STEPS {
            let pair = below(q[0].len(), rng.next_u64());
            let own = rng.clone().next_u64() as usize % 2;
            let (next, mut target) = world.model.draw(pair, rng);
            if next != world.mdp().end() {
                target += DISCOUNT * q[1 - own][world.greedy(next, &q[own], rng)];
            }
            q[own][pair] += stepsize().at(step) * (target - q[own][pair]);
        }
        mean_of(&q)
    });
}

#[test]
fn a_vector_diverges_when_its_runs_do_alone() {
    let exploration = Exploration {
        epsilon: Some(0.5),
        ..Exploration::default()
    };
    let (world, features) = walk_with_features();
    let chain = world.mdp();
    let operators: [&dyn Operator; 6] = [
        &Stateful(Sarsa::new(ragged(), DISCOUNT, &exploration).unwrap()),
        &Stateful(ExpectedSarsa::new(ragged(), DISCOUNT, &exploration).unwrap()),
        &Stateful(DoubleQLearning::along(ragged(), DISCOUNT, &exploration).unwrap()),
        &Stateful(DoubleQLearning::every_pair(ragged(), DISCOUNT).unwrap()),
        &Stateful(TdLambda::tabular(chain.clone(), DISCOUNT, 0.5, None, None).unwrap()),
        &Stateful(TdLambda::linear(chain, DISCOUNT, 0.5, features.view(), None).unwrap()),
    ];
    for operator in operators {
        let engine = Replicates::new(Stepsize::constant(1e6).unwrap(), STEPS, 5);
        let [together, alone] =
            [1, 5].map(|threads| engine.clone().threads(threads).run(operator).unwrap());
        assert_eq!(together.divergence().unwrap().count, 5);
        assert_eq!(together, alone);
    }
}

#[test]
fn double_q_learning_on_every_pair_is_the_textbook_loop() {
    for world in World::all()
        .iter()
        .filter(|it| !it.exploration.first_of_ties)
    {
        let rule = DoubleQLearning::every_pair(world.mdp().clone(), DISCOUNT).unwrap();
        let sampler = ModelSampler::new(world.mdp().clone(), DISCOUNT).unwrap();
        assert_agrees(rule, |mut rng| {
            let (mut q, mut own, rng) = ([world.zeros(), world.zeros()], 0, &mut rng);
            for step in 0..STEPS {
                // Every action of a state has its value, so a sample of Q-learning there has the targets.
                let mut values = Array1::from(world.zeros());
                for state in world.mdp().live_states() {
                    let best = world.greedy(state, &q[own], rng);
                    world
                        .mdp()
                        .pairs(state)
                        .for_each(|pair| values[pair] = q[1 - own][best]);
                }
                let coin = below(2, rng.next_u64());
                let mut targets = values.clone();
                sampler.sample(values.view(), rng, targets.view_mut());
                for (q, target) in q[own].iter_mut().zip(targets) {
                    *q += stepsize().at(step) * (target - *q);
                }
                own ^= coin;
            }
            mean_of(&q)
        });
    }
}

/// `features` has a row for each state, and `scale` multiplies the rates.
fn td_by_hand(
    world: &World,
    trace: f64,
    features: &Array2<f64>,
    scale: f64,
    mut rng: Generator,
) -> Vec<f64> {
    let mut weights = Array1::<f64>::zeros(features.ncols());
    let (mut traces, mut visits) = (weights.clone(), weights.clone());
    let mut state = world.reset(&mut rng);
    for step in 0..STEPS {
        let (next, reward) = world.model.draw(world.mdp().pairs(state).start, &mut rng);
        let ends = next == world.mdp().end();
        let later = if ends {
            0.0
        } else {
            features.row(next).dot(&weights)
        };
        let difference = reward + DISCOUNT * later - features.row(state).dot(&weights);
        traces = traces * (DISCOUNT * trace) + features.row(state);
        visits += &features.row(state);
        let divisors = visits.mapv(|n| {
            n.max(1.0)
                .powf(world.exploration.visit_power.unwrap_or(0.0))
        });
        weights += &(&traces / divisors * (scale * stepsize().at(step) * difference));
        state = next;
        if ends {
            traces.fill(0.0);
            state = world.reset(&mut rng);
        }
    }
    weights.to_vec()
}

/// The walk over 19 states, with six features that cannot fit its values.
fn walk_with_features() -> (World, Array2<f64>) {
    let world = World::new(model("random-walk-19"), Exploration::default());
    let feature = |(state, k): (usize, usize)| 2.0 * ((state * (k + 1)) as f64 * 0.4).cos();
    let features = Array2::from_shape_fn((world.mdp().state_count(), 6), feature);
    (world, features)
}

#[test]
fn td_lambda_is_the_textbook_loop() {
    for (trace, visit_power) in [(0.0, None), (0.7, None), (1.0, Some(0.6))] {
        let exploration = Exploration {
            visit_power,
            ..Exploration::default()
        };
        let world = World::new(model("random-walk-19"), exploration);
        let (mdp, start) = (world.mdp(), world.exploration.start.as_deref());
        let is_own = |(state, pair)| f64::from(mdp.pairs(state).contains(&pair));
        let table = Array2::from_shape_fn((mdp.state_count(), mdp.pair_count()), is_own);
        let td = TdLambda::tabular(mdp.clone(), DISCOUNT, trace, start, visit_power).unwrap();
        assert_agrees(td, |rng| td_by_hand(&world, trace, &table, 1.0, rng));

        let (world, features) = walk_with_features();
        let td = TdLambda::linear(mdp, DISCOUNT, trace, features.view(), start).unwrap();
        let scale = td.learning_rate_scale();
        assert_agrees(td, |rng| td_by_hand(&world, trace, &features, scale, rng));
    }
}

#[test]
fn the_point_of_sarsa_is_that_of_iterating_the_epsilon_greedy_mean() {
    let leaning = Exploration {
        behaviour: Some([0.9, 0.1].repeat(3)),
        epsilon: Some(0.4),
        ..Exploration::default()
    };
    let shortest_path = Exploration {
        epsilon: Some(0.1),
        ..Exploration::default()
    };
    let discounted = World::all()
        .into_iter()
        .chain([World::new(model("forest"), leaning)]);
    // Some policies of this grid never end, but every ε-greedy one does.
    let undiscounted = (World::new(model("grid-4x4"), shortest_path), 1.0);
    for (world, discount) in discounted
        .map(|world| (world, DISCOUNT))
        .chain([undiscounted])
    {
        let mut q = world.zeros();
        for _ in 0..500 {
            let backup = |pair| {
                let outcomes = world.mdp().outcomes(pair);
                outcomes
                    .map(|o| o.probability * (o.reward + discount * world.mean(o.next, &q)))
                    .sum()
            };
            q = (0..q.len()).map(backup).collect();
        }
        let sarsa = Sarsa::new(world.mdp().clone(), discount, &world.exploration).unwrap();
        assert!(distance(sarsa.fixed_point(), &q) <= sarsa.fixed_point_error());
        assert!(sarsa.fixed_point_error() < 1e-3);
    }
}

#[test]
fn the_point_of_linear_td_lambda_goes_from_that_of_td0_to_the_best_fit() {
    // Each episode is 0 → 1 → end, and pays 1 at its last step. The one feature is 1 and then 3. An episode moves
    // θ by (3θ − θ)·1 + (1 − 3θ)(λ + 3), which is 0 at θ = (λ + 3)/(3λ + 7).
    let rows = [
        Transition::new(0, 0, 1, 1.0, 0.0),
        Transition::new(1, 0, 2, 1.0, 1.0),
    ];
    let (line, features) = (
        Mdp::from_transitions(rows).unwrap(),
        array![[1.0], [3.0], [0.0]],
    );
    for trace in [0.0, 0.5, 1.0] {
        let td =
            TdLambda::linear(&line, 1.0, trace, features.view(), Some(&[1.0, 0.0, 0.0])).unwrap();
        let exact = (trace + 3.0) / (3.0 * trace + 7.0);
        assert!((td.fixed_point()[0] - exact).abs() <= td.fixed_point_error());
        assert!(td.fixed_point_error() < 1e-8);
    }

    let (world, features) = walk_with_features();
    let td = TdLambda::linear(world.mdp(), DISCOUNT, 0.0, features.view(), None).unwrap();
    let td0 = TrajectoryTd::new(world.mdp(), DISCOUNT, features.view(), None).unwrap();
    assert!(distance(td.fixed_point(), &td0.fixed_point().to_vec()) < 1e-10);
}

/// The mean of 8 long runs is ten times nearer to the algorithm's own point than to a rival. It is seeded, and no
/// false-alarm rate is claimed.
fn assert_converges(rule: impl UpdateRule, rival: &[f64]) {
    let point = rule.fixed_point().to_vec();
    let engine = Replicates::new(Stepsize::polynomial(3.0, 20.0, 0.7).unwrap(), 400_000, 8);
    let last = engine.iterates(&Stateful(rule), 399_999).unwrap().last;
    let mean: Vec<_> = last
        .columns()
        .into_iter()
        .map(|column| column.sum() / 8.0)
        .collect();
    let [near, far] = [&point[..], rival].map(|it| distance(&mean, it));
    assert!(10.0 * near < far, "{near} against {far}");
}

#[test]
fn each_converges_to_its_own_point_and_not_to_a_rival() {
    let forest = || model("forest");
    let exploration = Exploration {
        behaviour: Some([0.3, 0.7].repeat(3)),
        epsilon: Some(0.6),
        ..Exploration::default()
    };
    let optimal = sa_operators::solve::solve(&forest(), 0.6).unwrap().q_values;
    let sarsa = Sarsa::new(forest(), 0.6, &exploration).unwrap();
    let on_policy = sarsa.fixed_point().to_vec();
    assert_converges(sarsa, &optimal);
    assert_converges(
        ExpectedSarsa::new(forest(), 0.6, &exploration).unwrap(),
        &optimal,
    );
    let uneven = [0.3, 0.2, 0.1, 0.1, 0.2, 0.1];
    for double in [
        DoubleQLearning::along(forest(), 0.6, &exploration),
        DoubleQLearning::one_pair(forest(), 0.6, Some(&uneven)),
    ] {
        let double = double.unwrap();
        assert!(distance(double.fixed_point(), &optimal) < 1e-8);
        assert_converges(double, &on_policy);
    }

    let walk = model("random-walk-5");
    let features =
        Array2::from_shape_fn((walk.state_count(), 1), |(state, _)| (1 + state % 2) as f64);
    let [td, td0] =
        [0.8, 0.0].map(|trace| TdLambda::linear(&walk, 0.9, trace, features.view(), None).unwrap());
    assert_converges(td, td0.fixed_point());
}

#[test]
fn what_cannot_converge_is_refused() {
    let uniform = Exploration::default();
    let endless = Sarsa::new(model("forest"), 1.0, &uniform);
    assert!(matches!(endless, Err(OperatorError::NoTermination(_))));
    let never_cuts = Exploration {
        behaviour: Some([1.0, 0.0].repeat(3)),
        ..uniform.clone()
    };
    let unvisited = DoubleQLearning::along(model("forest"), 0.5, &never_cuts);
    assert!(matches!(unvisited, Err(OperatorError::NeverVisited { .. })));
    let choices = TdLambda::tabular(model("forest"), 0.5, 0.5, None, None);
    assert!(matches!(choices, Err(OperatorError::NotAChain { .. })));
    for bad in [-0.1, 1.1, f64::NAN] {
        assert!(TdLambda::tabular(model("random-walk-5"), 0.5, bad, None, None).is_err());
        assert!(Sarsa::new(model("forest"), bad, &uniform).is_err());
        for (epsilon, visit_power) in [(Some(bad), None), (None, Some(bad))] {
            let exploration = Exploration {
                epsilon,
                visit_power,
                ..uniform.clone()
            };
            assert!(ExpectedSarsa::new(model("forest"), 0.5, &exploration).is_err());
        }
    }
}

/// The iterates are linear in the rewards, so their errors are too.
#[test]
fn errors_too_small_to_be_squared_are_still_measured() {
    let errors = |reward: f64| {
        let row = |(state, next)| Transition {
            state,
            action: 0,
            next: Some(next),
            probability: 0.5,
            reward: if state == next { reward } else { 0.0 },
        };
        let mdp = Mdp::from_transitions([(0, 0), (0, 1), (1, 0), (1, 1)].map(row)).unwrap();
        let features = array![[1.0, 0.5], [2.0, -1.0]];
        let plain = LinearTd::new(&mdp, 0.5, features.view(), None).unwrap();
        let traces = Stateful(TdLambda::linear(&mdp, 0.5, 0.5, features.view(), None).unwrap());
        [&plain as &dyn Operator, &traces].map(|operator| {
            let summary = Replicates::new(stepsize(), 50, 11).run(operator).unwrap();
            summary.errors().last().unwrap().root_mean_square() / reward
        })
    };
    for (tiny, usual) in errors(1e-170).into_iter().zip(errors(1.0)) {
        assert!((tiny / usual - 1.0).abs() < 1e-9, "{tiny} against {usual}");
    }
}
