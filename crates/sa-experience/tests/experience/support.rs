use sa_experience::{
    Counts, Criterion, Declaration, Environment, Interval, Origin, Policy, StandIn, Step,
    sa_mdp::{Mdp, solve::solve},
    sa_theory::{rand::Rng, sa_core::stream},
};

pub fn step(state: u32, action: u32, reward: f64, next: Option<u32>) -> Step {
    Step {
        state,
        action,
        reward,
        next,
        origin: Origin::Unknown,
    }
}

/// Each step so many times, in no known order.
pub fn repeated(steps: &[(Step, usize)]) -> Counts {
    let mut counts = Counts::new();
    counts.forget_order();
    for &(step, times) in steps {
        counts.add_batch(&vec![step; times]).unwrap();
    }
    counts
}

pub fn declared(discount: f64, low: f64, high: f64) -> Declaration {
    Declaration::new(discount, Interval::new(low, high)).unwrap()
}

/// A model with its exact answer.
pub struct World {
    pub model: StandIn,
    pub declared: Declaration,
    pub values: Vec<f64>,
    pub q_values: Vec<f64>,
    pub best: Vec<Option<u32>>,
}

impl World {
    pub fn new(mdp: &Mdp, discount: f64) -> Self {
        let model = StandIn::new(mdp);
        let mdp = model.mdp();
        let solution = solve(mdp, discount).unwrap();
        let place = |state: usize| Some((solution.policy[state]? - mdp.pairs(state).start) as u32);
        Self {
            declared: model
                .declaration(Criterion::from_discount(discount).unwrap())
                .unwrap(),
            best: (0..mdp.state_count()).map(place).collect(),
            values: solution.values,
            q_values: solution.q_values,
            model,
        }
    }

    pub fn best_policy(&self) -> Policy {
        Policy::deterministic((0..).zip(&self.best).filter_map(|(s, a)| Some((s, (*a)?))))
    }

    /// Episodes of at most 200 steps from state 0, with a random action three times in ten.
    pub fn walk(&self, steps: usize, seed: u64) -> Vec<Step> {
        let mut environment = self.model.episodes(&[1.0], stream(seed, 0, 0)).unwrap();
        let mut generator = stream(seed, 1, 0);
        let mut log = Vec::new();
        while log.len() < steps {
            let mut state = environment.reset().unwrap();
            let mut origin = Origin::Start;
            for _ in 0..200.min(steps - log.len()) {
                let mut action = self.best[state as usize].unwrap();
                if generator.random_bool(0.3) {
                    action = generator
                        .random_range(0..self.model.mdp().pairs(state as usize).len() as u32);
                }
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
}

pub fn counted(steps: &[Step]) -> Counts {
    let mut counts = Counts::new();
    counts.add_batch(steps).unwrap();
    counts
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// `ρ₂(n)`, from the probability that the Krichevsky–Trofimov mixture gives to `n` equal outcomes.
pub fn regret_of_two(samples: usize) -> f64 {
    (0..samples)
        .map(|i| ((i as f64 + 1.0) / (i as f64 + 0.5)).ln())
        .sum()
}

/// The largest probability within a Kullback–Leibler distance of `seen`, by bisection.
pub fn coin_limit(seen: f64, distance: f64) -> f64 {
    let term = |a: f64, b: f64| if a > 0.0 { a * (a / b).ln() } else { 0.0 };
    let (mut low, mut high) = (seen, 1.0);
    for _ in 0..200 {
        let middle = (low + high) / 2.0;
        if term(seen, middle) + term(1.0 - seen, 1.0 - middle) > distance {
            high = middle;
        } else {
            low = middle;
        }
    }
    low
}
