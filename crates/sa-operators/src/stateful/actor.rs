//! Choosing the actions of a trajectory, and beginning it again after each end.

use rand::RngCore;
use sa_core::{Generator, Requirement::UpToOne, SamplingError};

use crate::{
    Mdp, ModelDraws, OperatorError,
    chain::BehaviourChain,
    draw::{Alias, locate},
};

/// How a trajectory is run. By default it starts anywhere and acts uniformly at random.
#[derive(Clone, Debug, Default)]
pub struct Exploration {
    /// Each pair's probability within its state, for a step that is not greedy. `None` is uniform.
    pub behaviour: Option<Vec<f64>>,
    /// Each state's weight as the first of an episode. `None` is uniform.
    pub start: Option<Vec<f64>>,
    /// The probability that a step follows the behaviour, and is not greedy. `None` is 1.
    pub epsilon: Option<f64>,
    /// Whether the first of the best actions is taken, as by `argmax`, and not any of them evenly.
    pub first_of_ties: bool,
    /// `ω`, if the `n`-th visit to an entry has the learning rate `1/n^ω` times the stepsize.
    pub visit_power: Option<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Actor {
    pub epsilon: f64,
    /// By pair: its probability under the behaviour.
    pub behaviour: Vec<f64>,
    pub first_of_ties: bool,
    /// A word below this explores. With none, every step does, and takes no word for it.
    cut: Option<u64>,
    /// By state: the behaviour's pairs. There are none if it is uniform.
    tables: Vec<Alias<usize>>,
    pub restart: Restart,
}

/// The first state of an episode.
#[derive(Clone, Debug)]
pub(super) struct Restart(Alias<usize>);

impl Restart {
    pub fn new(chain: &BehaviourChain) -> Self {
        Self(Alias::new(&chain.restarts().collect::<Vec<_>>()))
    }

    #[inline(always)]
    pub fn draw(&self, rng: &mut Generator) -> usize {
        *self.0.draw(rng.next_u64())
    }

    /// That of a step's outcome, and of a start before and after it.
    pub fn sampling_error(&self, model: &ModelDraws) -> SamplingError {
        SamplingError::within(model.sampling_error(1).total_variation + 2.0 * self.0.rounding())
    }
}

impl Actor {
    /// An error unless the trajectory keeps visiting every pair.
    pub fn new(mdp: &Mdp, exploration: &Exploration) -> Result<Self, OperatorError> {
        let epsilon = UpToOne.check("the ε of ε-greedy", exploration.epsilon.unwrap_or(1.0))?;
        let (given, start) = (
            exploration.behaviour.as_deref(),
            exploration.start.as_deref(),
        );
        let chain = BehaviourChain::visiting_every_pair(mdp, given, start)?;
        let mut behaviour = given.map_or_else(|| mdp.uniform_policy(), Vec::from);
        let mut tables = Vec::new();
        for pairs in (0..mdp.state_count()).map(|state| mdp.pairs(state)) {
            let shares = &mut behaviour[pairs.clone()];
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
            if given.is_some() {
                let items: Vec<_> = shares.iter().copied().zip(pairs).collect();
                tables.push(Alias::new(&items));
            }
        }
        Ok(Self {
            epsilon,
            behaviour,
            first_of_ties: exploration.first_of_ties,
            cut: (epsilon < 1.0).then(|| (epsilon * 2f64.powi(64)) as u64),
            tables,
            restart: Restart::new(&chain),
        })
    }

    /// The pair to take in a state, given all the Q-values.
    #[inline(always)]
    pub fn choose(
        &self,
        model: &ModelDraws,
        state: usize,
        q: &[f64],
        rng: &mut Generator,
    ) -> usize {
        let pairs = model.mdp().pairs(state);
        if self.cut.is_some_and(|cut| rng.next_u64() >= cut) {
            return pairs.start + best_action(model, &q[pairs], self.first_of_ties, rng);
        }
        match self.tables.get(state) {
            None => pairs.start + locate(rng.next_u64(), pairs.len()).0,
            Some(table) => *table.draw(rng.next_u64()),
        }
    }

    /// A step has at most four choices of an action: two that explore, and two among ties.
    pub fn sampling_error(&self, model: &ModelDraws) -> SamplingError {
        let mdp = model.mdp();
        let actions = mdp.live_states().map(|state| mdp.pairs(state).len()).max();
        let choice = Alias::<usize>::rounding_of(actions.unwrap_or(1));
        SamplingError::within(self.restart.sampling_error(model).total_variation + 4.0 * choice)
    }
}

/// The place of the best of one state's Q-values. It takes a word only to break a tie.
#[inline(always)]
pub(super) fn best_action(
    model: &ModelDraws,
    q: &[f64],
    first_of_ties: bool,
    rng: &mut Generator,
) -> usize {
    // A constant length unrolls the loops.
    let bits = match q.len() {
        4 => best_as_bits(model, &q[..4]),
        2 => best_as_bits(model, &q[..2]),
        ..=64 => best_as_bits(model, q),
        _ => 0,
    };
    if bits.is_power_of_two() {
        return bits.trailing_zeros() as usize;
    }
    std::hint::cold_path();
    let best = model.best(q);
    let mut tied = (0..q.len()).filter(|&action| q[action] == best);
    let choice = match tied.clone().count() {
        ties if ties > 1 && !first_of_ties => locate(rng.next_u64(), ties).0,
        _ => 0,
    };
    tied.nth(choice).unwrap_or(0)
}

/// A bit for each of at most 64 Q-values, which is set if it is a best one.
#[inline(always)]
fn best_as_bits(model: &ModelDraws, q: &[f64]) -> u64 {
    let best = model.best(q);
    let bits = q.iter().enumerate();
    bits.fold(0, |bits, (action, &q)| {
        bits | u64::from(q == best) << action
    })
}
