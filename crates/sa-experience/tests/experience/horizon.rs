//! A horizon, against backward induction. Unless a test says otherwise, each answer is wrong with probability at
//! most δ = 10⁻⁶.

use sa_experience::{
    ActionSets, Conclusions, Counts, Criterion, Declaration, Environment, ExperienceError,
    Explorer, FailureProbability, Goal, Interval, Method, Objective, Origin, Policy, Question,
    StandIn, Step, Subject, Survey, bound_best_values, certify,
    sa_mdp::{Mdp, Transition, problems},
    sa_theory::{rand::Rng, sa_core::stream},
};

use crate::support::{assert_near, coin_limit, counted, declared, regret_of_two, repeated, step};

/// Sells 20 seats at one of three prices, against Poisson demand for up to three a day. The state is the stock.
fn seats() -> Mdp {
    let mut rows = Vec::new();
    for (action, (price, demand)) in [(60.0, 1.2), (100.0, 0.6), (150.0, 0.25)]
        .into_iter()
        .enumerate()
    {
        let none = f64::exp(-demand);
        let few = [none, none * demand, none * demand * demand / 2.0];
        for (wanted, probability) in few
            .into_iter()
            .chain([1.0 - few.iter().sum::<f64>()])
            .enumerate()
        {
            rows.extend((0..=20).map(|state: usize| Transition {
                state,
                action,
                next: Some(state.saturating_sub(wanted)),
                probability,
                reward: price * wanted.min(state) as f64,
            }));
        }
    }
    Mdp::from_transitions(rows).unwrap()
}

/// A model with a horizon.
struct Task {
    model: StandIn,
    declared: Declaration,
    horizon: u32,
}

impl Task {
    fn new(mdp: &Mdp, discount: f64, horizon: u32) -> Self {
        let model = StandIn::new(mdp);
        let criterion = Criterion::from_discount(discount).unwrap();
        let declared = model.declaration_within(criterion, Some(horizon)).unwrap();
        Self {
            model,
            declared,
            horizon,
        }
    }

    /// The first step's values and Q-values: the best, or a policy's, which does its worst where it is silent.
    fn exact(&self, policy: Option<&Policy>) -> (Vec<f64>, Vec<Vec<f64>>) {
        let (mdp, discount) = (self.model.mdp(), self.declared.criterion.discount());
        let sign = mdp.objective().sign();
        let (mut values, mut q) = (vec![0.0; mdp.state_count() + 1], Vec::new());
        for step in (0..self.horizon).rev() {
            let mean = |pair| -> f64 {
                let outcomes = mdp.outcomes(pair);
                outcomes
                    .map(|it| it.probability * (it.reward + discount * values[it.next]))
                    .sum()
            };
            q = (0..mdp.state_count())
                .map(|it| mdp.pairs(it).map(mean).collect::<Vec<_>>())
                .collect();
            for (state, q) in q.iter().enumerate() {
                let extreme =
                    |sign: f64| sign * q.iter().map(|q| sign * q).reduce(f64::max).unwrap_or(0.0);
                values[state] = policy.map_or(extreme(sign), |policy| {
                    let rows = policy.at(step).rows().filter(|row| row.0 as usize == state);
                    let terms = rows.map(|(_, action, share)| share * q[action as usize]);
                    terms.reduce(|a, b| a + b).unwrap_or(extreme(-sign))
                });
            }
        }
        (values, q)
    }

    /// Episodes from `first` that the horizon cuts short. Action 1 is taken seven times in ten, and else any.
    fn log(&self, first: usize, episodes: usize, seed: u64) -> Vec<Step> {
        let start: Vec<_> = (0..=first)
            .map(|it| f64::from(u8::from(it == first)))
            .collect();
        let mut environment = self.model.episodes(&start, stream(seed, 0, 0)).unwrap();
        let mut generator = stream(seed, 1, 0);
        let mut log = Vec::new();
        for _ in 0..episodes {
            let (mut state, mut origin) = (environment.reset().unwrap(), Origin::Start);
            for _ in 0..self.horizon {
                let any =
                    generator.random_range(0..self.model.mdp().pairs(state as usize).len() as u32);
                let action = if generator.random_bool(0.7) { 1 } else { any };
                let moved = environment.step(action).unwrap();
                log.push(Step {
                    origin,
                    ..step(state, action, moved.reward, moved.next)
                });
                let Some(next) = moved.next else { break };
                (origin, state) = (Origin::After(state), next);
            }
        }
        log
    }

    /// Whether any claim is false. The values are those of `policy`, or else the best.
    fn is_wrong(&self, proved: &Conclusions, policy: Option<&Policy>, first: usize) -> bool {
        let sign = self.declared.objective.sign();
        let (values, q) = self.exact(policy);
        let best = self.exact(None).0;
        let own = self
            .exact(Some(
                policy.unwrap_or(&Policy::of_schedule(&proved.schedule)),
            ))
            .0;
        let misses = |range: Interval, truth: f64| (range.nearest(truth) - truth).abs() > 1e-9;
        let overrates = |bound: f64, loss: f64, state: usize| {
            sign * (bound - own[state]) > 1e-9 || sign * (best[state] - own[state]) > loss + 1e-9
        };
        let mut acting = proved
            .states
            .iter()
            .enumerate()
            .filter(|(state, _)| !q[*state].is_empty());
        misses(proved.start, values[first])
            || overrates(proved.policy_bound, proved.policy_loss, first)
            || acting.any(|(s, it)| {
                misses(it.value, values[s]) || overrates(it.policy_bound, it.policy_loss, s)
            })
            || proved
                .pairs
                .iter()
                .any(|it| misses(it.value, q[it.state as usize][it.action as usize]))
    }
}

fn asked(subject: Subject, delta: f64) -> Question {
    Question {
        delta: FailureProbability::new(delta).unwrap(),
        ..Question::about(subject)
    }
}

#[test]
fn one_state_has_the_bound_of_a_coin_at_each_step() {
    let counts = repeated(&[
        (step(0, 0, 1.0, Some(0)), 300),
        (step(0, 0, 0.0, Some(0)), 700),
    ]);
    for (discount, total) in [(1.0, 10.0), (0.5, 2.0 - 0.5f64.powi(9))] {
        let mut declared = declared(discount, 0.0, 1.0);
        (declared.states, declared.actions) = (Some(1), ActionSets::Each(1));
        (declared.horizon, declared.never_ends) = (Some(10), true);
        assert_near(declared.return_range().unwrap().high, total, 1e-12);
        let value = bound_best_values(&counts, &declared, Default::default())
            .unwrap()
            .states[0];
        let distance = (f64::ln(10.0 / 0.05) + regret_of_two(1000)) / 1000.0;
        let policy = Subject::FixedPolicy(Policy::deterministic([(0, 0)]));
        let proved = certify(&counts, &declared, &Question::about(policy)).unwrap();
        let error = total * f64::sqrt(0.3 * 0.7 / 1000.0);
        assert_near(proved.standard_error.unwrap(), error, 1e-6);
        assert_near(value.high, total * coin_limit(0.3, distance), 1e-5);
        assert_near(value.low, total * (1.0 - coin_limit(0.7, distance)), 1e-5);
    }
}

#[test]
fn thirty_days_of_seats_are_twenty_one_states() {
    let mut task = Task::new(&seats(), 1.0, 30);
    assert_near(task.declared.returns.unwrap().high, 3000.0, 1e-6);
    task.declared.actions = ActionSets::Each(3);
    let counts = counted(&task.log(20, 10_000, 0));
    let mut unordered = counts.clone();
    unordered.forget_order();
    let cheap = |day: u32, stock: u32| f64::from(stock) > 0.9 * f64::from(30 - day);
    let rows =
        (0..30).flat_map(|day| (1..=20).map(move |it| (day, it, u32::from(!cheap(day, it)), 1.0)));
    let paced = Policy::by_step(rows).unwrap();

    let answer = |counts, subject| certify(counts, &task.declared, &asked(subject, 1e-6)).unwrap();
    let pooled = answer(&counts, Subject::FixedPolicy(paced.clone()));
    let plain = answer(&unordered, Subject::FixedPolicy(paced.clone()));
    for proved in [
        &pooled,
        &plain,
        &answer(&counts, Subject::Policy(paced.clone())),
    ] {
        assert!(!task.is_wrong(proved, Some(&paced), 20));
        assert_eq!(proved.schedule[29][20], Some(0));
    }
    // With the day in the state, a replay of as many episodes gives a width of 86 at δ = 0.05.
    let usual = Question::about(Subject::FixedPolicy(paced.clone()));
    let usual = certify(&counts, &task.declared, &usual).unwrap();
    assert!(usual.start.width() < 86.0, "{:?}", usual.start);
    assert!(usual.methods().contains(&Method::Pooled));
    let silent = Policy::by_step(paced.rows_by_step().filter(|row| row.0 != 12)).unwrap();
    let proved = answer(&counts, Subject::FixedPolicy(silent.clone()));
    assert!(!task.is_wrong(&proved, Some(&silent), 20));
    let best = answer(&counts, Subject::Best);
    assert_eq!((best.states.len(), best.schedule.len()), (21, 30));
    assert!(!task.is_wrong(&best, None, 20));
    // The check can fail: with a day less, the values are others.
    assert!(Task::new(&seats(), 1.0, 28).is_wrong(&pooled, Some(&paced), 20));

    let endless = Declaration {
        horizon: None,
        ..task.declared.clone()
    };
    let refused = certify(&counts, &endless, &Question::about(Subject::Policy(paced)));
    assert_eq!(refused, Err(ExperienceError::StepsWithoutHorizon));
}

/// Of 72 runs that are each wrong with probability at most 0.01, more than 7 are so with a probability below 10⁻⁶.
#[test]
fn the_bounds_cover_costs_endings_cut_offs_and_states_never_seen() {
    let mut wrong = 0;
    for seed in 0..72 {
        let mdp = match seed % 3 {
            0 => problems::garnet(6, 2, 3, seed).unwrap(),
            1 => problems::garnet(5, 3, 2, seed)
                .unwrap()
                .with_objective(Objective::Costs),
            _ => problems::frozen_lake(),
        };
        let mut task = Task::new(
            &mdp,
            [1.0, 0.8][seed as usize % 2],
            [1, 2, 7, 9][seed as usize / 6 % 4],
        );
        let mut log = task.log(0, 600, seed);
        if seed >= 24 {
            (task.declared.states, task.declared.returns) = (None, None);
            task.declared.independent_cutoffs = seed >= 48;
            for step in log.iter_mut().step_by(17) {
                step.next = step.next.map(|_| Step::UNKNOWN_STATE);
            }
        }
        let acting =
            (0..mdp.state_count() as u32).filter(|&it| !task.declared.actions_of(it).is_empty());
        let shares = |state| {
            (0..task.horizon)
                .flat_map(move |it| [(it, state, it % 2, 0.9), (it, state, 1 - it % 2, 0.1)])
        };
        let policy = Policy::by_step(acting.flat_map(shares)).unwrap();
        let is_wrong = |subject, policy| {
            let question = Question {
                start: Some(vec![1.0]),
                ..asked(subject, 0.005)
            };
            task.is_wrong(
                &certify(&counted(&log), &task.declared, &question).unwrap(),
                policy,
                0,
            )
        };
        let of_policy = is_wrong(Subject::FixedPolicy(policy.clone()), Some(&policy));
        wrong += u32::from(of_policy || is_wrong(Subject::Best, None));
    }
    assert!(wrong <= 7, "{wrong}");
}

/// One toss errs the same way at every step. The planted fault takes it for a fresh toss of each step's own coin.
/// Of 30 runs at δ = 0.05, more than 10 are wrong with a probability below 10⁻⁶.
#[test]
fn a_sample_that_serves_every_step_is_pooled_as_one() {
    const STEPS: u32 = 100;
    let mut shared = declared(1.0, 0.0, 1.0);
    (shared.states, shared.actions) = (Some(1), ActionSets::Each(1));
    (shared.horizon, shared.never_ends) = (Some(STEPS), true);
    let mut apart = declared(1.0, 0.0, 1.0);
    (apart.states, apart.actions) = (Some(STEPS as usize), ActionSets::Each(1));
    apart.returns = Some(Interval::new(0.0, STEPS.into()));
    let (mut wrong, mut wrong_with_fault) = (0, 0);
    for seed in 0..30 {
        let mut generator = stream(seed, 0, 0);
        let tosses: Vec<f64> = (0..4_000)
            .map(|_| generator.random_range(0..2).into())
            .collect();
        let is_wrong = |steps: Vec<Step>, declared: &Declaration, states: u32| {
            let policy = Policy::deterministic((0..states).map(|state| (state, 0)));
            let question = Question {
                start: Some(vec![1.0]),
                ..asked(Subject::FixedPolicy(policy), 0.05)
            };
            let proved = certify(&counted(&steps), declared, &question);
            u32::from(!proved.unwrap().start.contains(f64::from(STEPS) / 2.0))
        };
        wrong += is_wrong(
            tosses.iter().map(|&it| step(0, 0, it, Some(0))).collect(),
            &shared,
            1,
        );
        let copies = |&toss: &f64| {
            (0..STEPS).map(move |it| step(it, 0, toss, Some(it + 1).filter(|&next| next < STEPS)))
        };
        wrong_with_fault += is_wrong(tosses.iter().flat_map(copies).collect(), &apart, STEPS);
    }
    assert!(
        wrong <= 10 && wrong_with_fault > 10,
        "{wrong} and {wrong_with_fault}"
    );
}

/// With so many tosses the squares of claim H3 set the width, and no interval at δ = 0.05 can be narrower than the
/// normal one.
#[test]
fn pooling_over_steps_is_no_narrower_than_the_noise_allows() {
    let mut declared = declared(1.0, 0.0, 1.0);
    (declared.states, declared.actions) = (Some(1), ActionSets::Each(1));
    (declared.horizon, declared.never_ends) = (Some(16), true);
    let mut generator = stream(0, 0, 0);
    let toss = |_| step(0, 0, generator.random_range(0..2).into(), Some(0));
    let counts = counted(&Vec::from_iter((0..1_000_000).map(toss)));
    let policy = Subject::FixedPolicy(Policy::deterministic([(0, 0)]));
    let proved = certify(&counts, &declared, &Question::about(policy)).unwrap();
    let normal = 2.0 * 1.96 * 16.0 * 0.5 / 1_000.0;
    assert!(proved.start.width() >= normal, "{:?}", proved.start);
}

#[test]
fn simulators_and_environments_learn_a_policy_by_step() {
    let task = Task::new(&seats(), 1.0, 6);
    let (goal, question) = (Goal::Absolute(15.0), asked(Subject::Best, 1e-6));
    for start in [None, Some(vec![0.0, 0.0, 0.0, 1.0])] {
        let is_from_start = start.is_some();
        let mut survey =
            Survey::with_start(task.declared.clone(), start, goal, question.delta).unwrap();
        let mut generator = stream(0, 0, 0);
        while let requests @ [_, ..] = &survey.ask(u64::MAX)[..] {
            survey
                .tell(&task.model.draw(requests, &mut generator).unwrap())
                .unwrap();
        }
        let mut proved = survey.conclusions().unwrap();
        assert!(survey.is_certified() && proved.states[3].value.width() <= 30.0);
        if is_from_start {
            assert!(proved.pairs.iter().all(|pair| pair.state <= 3) && proved.policy_loss <= 15.0);
        } else {
            let own = proved.states[3];
            (proved.start, proved.policy_bound, proved.policy_loss) =
                (own.value, own.policy_bound, own.policy_loss);
        }
        assert!(!task.is_wrong(&proved, None, 3));
    }

    let mut environment = task
        .model
        .episodes(&[0.0, 0.0, 0.0, 1.0], stream(0, 0, 0))
        .unwrap();
    let mut explorer =
        Explorer::new(task.declared.clone(), question, Goal::Absolute(60.0), 0).unwrap();
    while !explorer.is_done() {
        explorer.round(&mut environment).unwrap();
    }
    assert!(explorer.is_certified() && !task.is_wrong(explorer.conclusions().unwrap(), None, 3));
    let counts: &Counts = explorer.counts();
    assert!(counts.steps() <= 6 * counts.episodes());
}

#[test]
fn a_range_of_returns_must_hold_at_the_last_step_too() {
    let mut declared = declared(1.0, 1.0, 2.0);
    (declared.horizon, declared.never_ends) = (Some(30), true);
    assert_eq!(declared.returns_within(30), Interval::new(30.0, 60.0));
    assert_eq!(declared.return_range(), Ok(Interval::new(1.0, 60.0)));
    let returns = Interval::new(30.0, 60.0);
    declared.returns = Some(returns);
    assert_eq!(
        declared.return_range(),
        Err(ExperienceError::ImpossibleWithinHorizon { returns })
    );
}
