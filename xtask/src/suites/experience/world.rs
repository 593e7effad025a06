//! A model whose exact answers judge what its samples are said to prove.

use anyhow::Result;
use sa_core::{Generator, rand::Rng, stream};
use sa_experience::{
    ActionSets, Conclusions, Counts, Criterion, Declaration, Environment, Interval, Origin, Policy,
    StandIn, StandInEpisodes, Step,
    sa_mdp::{Mdp, Transition, solve::solve},
};

/// The exact solver's answers are within this of the truth on these small models.
const TOLERANCE: f64 = 1e-7;

/// Episodes are cut off after this many steps.
const TIME_LIMIT: u32 = 20;

pub struct World {
    pub model: StandIn,
    pub declared: Declaration,
    /// Uniform noise of at most this size is added to every reward.
    jitter: f64,
    best: Exact,
}

/// Values by state, and Q-values by pair.
struct Exact {
    values: Vec<f64>,
    q_values: Vec<f64>,
}

/// How a walk chooses its actions.
#[derive(Clone, Copy)]
pub enum Behaviour {
    Uniform,
    /// It knows the true values. It draws the pair whose samples have so far been the least lucky, and so
    /// leaves each alone once it looks better than it is.
    Adversary,
}

pub fn step(state: u32, action: u32, reward: f64, next: Option<u32>, origin: Origin) -> Step {
    Step {
        state,
        action,
        reward,
        next,
        origin,
    }
}

pub fn coin(generator: &mut Generator) -> f64 {
    f64::from(u8::from(generator.random::<bool>()))
}

impl World {
    pub fn new(mdp: &Mdp, discount: f64) -> Result<Self> {
        let model = StandIn::new(mdp);
        let solution = solve(model.mdp(), discount)?;
        Ok(Self {
            declared: model.declaration(Criterion::from_discount(discount)?)?,
            best: Exact {
                values: solution.values,
                q_values: solution.q_values,
            },
            jitter: 0.0,
            model,
        })
    }

    /// Declares only the range of rewards.
    pub fn undeclared(mut self) -> Result<Self> {
        self.declared = Declaration::new(self.discount(), self.declared.rewards)?;
        Ok(self)
    }

    pub fn with_jitter(mut self, jitter: f64) -> Self {
        self.jitter = jitter;
        self.declared.rewards += Interval::around(0.0, jitter);
        self.declared.returns = None;
        self
    }

    /// Episodes from the first state that has actions.
    pub fn environment(&self, seed: u64) -> Result<StandInEpisodes<'_>> {
        let mdp = self.model.mdp();
        let ends = (0..mdp.state_count()).take_while(|&state| mdp.pairs(state).is_empty());
        let start: Vec<_> = ends.map(|_| 0.0).chain([1.0]).collect();
        Ok(self.model.episodes(&start, stream(seed, 0, 0))?)
    }

    fn discount(&self) -> f64 {
        self.declared.criterion.discount()
    }

    pub fn uniform_policy(&self) -> Result<Policy> {
        let mdp = self.model.mdp();
        let rows = (0..mdp.state_count()).flat_map(|state| {
            let actions = mdp.pairs(state).len() as u32;
            (0..actions).map(move |action| (state as u32, action, 1.0 / f64::from(actions)))
        });
        Ok(Policy::new(rows)?)
    }

    /// Walks, and looks at the counts after each of some numbers of steps. It returns the
    /// worst of what the looks give.
    pub fn walk(
        &self,
        behaviour: Behaviour,
        looks: &[u64],
        seed: u64,
        look: impl Fn(&Counts) -> Result<f64>,
    ) -> Result<f64> {
        let mdp = self.model.mdp();
        let mut environment = self.environment(seed)?;
        let mut generator: Generator = stream(seed, 1, 0);
        // By pair: the sum of its noise, and its samples.
        let mut luck = vec![(0.0, 0.0); mdp.pair_count()];
        let mut counts = Counts::new();
        let mut episode = None;
        let mut worst: f64 = 0.0;
        for &steps in looks {
            while counts.steps() < steps {
                let (state, origin, age) = match episode {
                    Some((state, origin, age)) if age < TIME_LIMIT => (state, origin, age),
                    _ => (environment.reset()?, Origin::Start, 0),
                };
                let pairs = mdp.pairs(state as usize);
                let score = |pair: usize| luck[pair].0 / f64::sqrt(1.0 + luck[pair].1);
                let unluckiest = pairs.clone().min_by(|&a, &b| score(a).total_cmp(&score(b)));
                let pair = match (behaviour, unluckiest) {
                    (Behaviour::Adversary, Some(pair)) if generator.random_bool(0.95) => pair,
                    _ => generator.random_range(pairs.clone()),
                };
                let action = (pair - pairs.start) as u32;
                let moved = environment.step(action)?;
                let reward = moved.reward + self.jitter * generator.random_range(-1.0..1.0);
                let later = moved
                    .next
                    .map_or(0.0, |next| self.best.values[next as usize]);
                luck[pair].0 += reward + self.discount() * later - self.best.q_values[pair];
                luck[pair].1 += 1.0;
                counts.add(step(state, action, reward, moved.next, origin))?;
                episode = moved.next.map(|next| (next, Origin::After(state), age + 1));
            }
            worst = worst.max(look(&counts)?);
        }
        Ok(worst)
    }

    /// The exact values when each state's pairs are taken with these probabilities.
    fn follow(&self, shares: &[f64]) -> Result<Exact> {
        Ok(self
            .with_q_values(solve(&self.model.mdp().under_policy(shares)?, self.discount())?.values))
    }

    fn with_q_values(&self, mut values: Vec<f64>) -> Exact {
        let mdp = self.model.mdp();
        values.resize(mdp.end() + 1, 0.0);
        let q_value = |pair| {
            let outcomes = mdp.outcomes(pair);
            outcomes
                .map(|o| o.probability * (o.reward + self.discount() * values[o.next]))
                .sum()
        };
        Exact {
            q_values: (0..mdp.pair_count()).map(q_value).collect(),
            values,
        }
    }

    /// The best values that an answer speaks of: of the actions tried, unless they were declared.
    fn best_for(&self, proved: &Conclusions) -> Result<Exact> {
        if self.declared.actions != ActionSets::Tried {
            return Ok(self.with_q_values(self.best.values.clone()));
        }
        let mdp = self.model.mdp();
        let mut rows = Vec::new();
        for state in 0..mdp.state_count() {
            let tried: Vec<_> = proved
                .pairs
                .iter()
                .filter(|pair| pair.state as usize == state)
                .collect();
            for (action, pair) in mdp.pairs(state).enumerate() {
                if tried.is_empty() || tried.iter().any(|pair| pair.action as usize == action) {
                    for o in mdp.outcomes(pair) {
                        rows.push(Transition::new(
                            state,
                            action,
                            o.next,
                            o.probability,
                            o.reward,
                        ));
                    }
                }
            }
        }
        Ok(self.with_q_values(solve(&Mdp::from_transitions(rows)?, self.discount())?.values))
    }

    /// The largest error of any interval from its middle, in radii, or infinity if a claim on the policy is
    /// false. The answer is about the uniform policy, or else about the best values and its own policy.
    pub fn judge(&self, proved: &Conclusions, is_uniform: bool) -> Result<f64> {
        let mdp = self.model.mdp();
        let best = self.best_for(proved)?;
        let mut shares = mdp.uniform_policy();
        for (state, bounds) in proved.states.iter().enumerate().filter(|_| !is_uniform) {
            if let Some(action) = bounds.action {
                shares[mdp.pairs(state)].fill(0.0);
                shares[mdp.pairs(state).start + action as usize] = 1.0;
            }
        }
        let own = self.follow(&shares)?;
        let shown = if is_uniform { &own } else { &best };

        let from_start = |values: &[f64]| -> f64 {
            proved
                .states
                .iter()
                .zip(values)
                .map(|(bounds, value)| bounds.start_share * value)
                .sum()
        };
        let mut worst = radii(proved.start, from_start(&shown.values));
        let mut holds = proved.policy_bound <= from_start(&own.values) + TOLERANCE
            && proved.policy_loss >= from_start(&best.values) - from_start(&own.values) - TOLERANCE;
        for (state, bounds) in proved.states.iter().enumerate() {
            if !mdp.pairs(state).is_empty() {
                worst = worst.max(radii(bounds.value, shown.values[state]));
                holds &= bounds.policy_bound <= own.values[state] + TOLERANCE;
                holds &= bounds.policy_loss >= best.values[state] - own.values[state] - TOLERANCE;
            }
        }
        for bounds in &proved.pairs {
            let pair = mdp.pairs(bounds.state as usize).start + bounds.action as usize;
            worst = worst.max(radii(bounds.value, shown.q_values[pair]));
            let is_optimal = best.q_values[pair] >= best.values[bounds.state as usize] - TOLERANCE;
            holds &= is_optimal || !bounds.proved_optimal;
        }
        Ok(if holds { worst } else { f64::INFINITY })
    }

    /// The policy that takes each state's first action, and its value from state 0.
    pub fn first_actions(&self) -> Result<(Policy, f64)> {
        let mdp = self.model.mdp();
        let mut shares = vec![0.0; mdp.pair_count()];
        let acting = mdp.live_states();
        acting
            .clone()
            .for_each(|state| shares[mdp.pairs(state).start] = 1.0);
        let policy = Policy::deterministic(acting.map(|state| (state as u32, 0)));
        Ok((policy, self.follow(&shares)?.values[0]))
    }

    /// The value of the uniform policy from state 0.
    pub fn uniform_value(&self) -> Result<f64> {
        Ok(self.follow(&self.model.mdp().uniform_policy())?.values[0])
    }
}

/// How far a value lies from the middle of an interval, in its radii.
pub fn radii(interval: Interval, value: f64) -> f64 {
    (value - interval.middle()).abs() / (interval.width() / 2.0 + TOLERANCE)
}
