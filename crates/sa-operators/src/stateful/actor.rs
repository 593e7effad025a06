//! Choosing the actions of a trajectory, and beginning it again after each end.

use sa_core::{Requirement::UpToOne, SamplingError, kernel::Lane};

use super::{
    row::{Row, padding},
    walk::State,
};
use crate::{
    Mdp, ModelDraws, OperatorError,
    chain::BehaviourChain,
    draw::{Alias, Gather, Words, locate_in, set_bits, words_from},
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
    /// By pair: its probability under the behaviour. It is [padded](padding).
    pub behaviour: Vec<f64>,
    pub first_of_ties: bool,
    /// A remainder up to this explores.
    cut: u64,
    /// By state: the behaviour's actions. There are none if it is uniform.
    tables: Vec<Alias<usize>>,
    pub restart: Restart,
}

#[derive(Clone, Copy)]
pub(super) struct Explored<L: Lane> {
    pub explores: L::Mask,
    pub action: L::Word,
}

/// The first state of an episode.
#[derive(Clone, Debug)]
pub(super) struct Restart(Alias<usize>);

impl Restart {
    pub fn new(chain: &BehaviourChain) -> Self {
        Self(Alias::new(&chain.restarts().collect::<Vec<_>>()))
    }

    /// The state that each word draws.
    #[inline(always)]
    pub fn draw<L: Lane>(&self, lane: L, words: L::Word) -> L::Word {
        words_from(
            lane,
            #[inline(always)]
            |i| *self.0.draw(L::words(&words)[i]) as u64,
        )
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
            let shares = &mut behaviour[pairs];
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
            if given.is_some() {
                let items: Vec<_> = shares.iter().copied().zip(0..).collect();
                tables.push(Alias::new(&items));
            }
        }
        behaviour.resize(behaviour.len() + padding(mdp), 0.0);
        Ok(Self {
            epsilon,
            behaviour,
            first_of_ties: exploration.first_of_ties,
            cut: (epsilon * 2f64.powi(64)) as u64,
            tables,
            restart: Restart::new(&chain),
        })
    }

    pub fn is_uniform(&self) -> bool {
        self.tables.is_empty()
    }

    /// Where a step in this state explores, and with which action. One word draws an action evenly, and its
    /// remainder decides whether to explore. Any other behaviour takes a second word.
    #[inline(always)]
    pub fn explore<L: Lane>(&self, lane: L, at: &State<L>, rng: &mut impl Words<L>) -> Explored<L> {
        let (mut action, remainder) = locate_in(lane, rng.word(), at.actions);
        let explores = !L::less_word(lane.splat_word(self.cut), remainder);
        if !self.is_uniform() {
            std::hint::cold_path();
            let (mut actions, words) = (action, rng.word());
            for i in set_bits(L::bitmask(explores)) {
                let table = &self.tables[L::words(&at.state)[i] as usize];
                L::words_mut(&mut actions)[i] = *table.draw(L::words(&words)[i]) as u64;
            }
            action = actions;
        }
        Explored { explores, action }
    }

    /// The action to take, given the state's Q-values. It is only of use in the `wanted` lanes.
    #[inline(always)]
    pub fn choose<L: Gather>(
        &self,
        lane: L,
        q: &Row<L>,
        explored: Explored<L>,
        wanted: L::Mask,
        rng: &mut impl Words<L>,
    ) -> L::Word {
        let evenly = wanted & !explored.explores & lane.splat_mask(!self.first_of_ties);
        L::select_word(
            explored.explores,
            explored.action,
            q.best_action(evenly, rng),
        )
    }

    /// The pair to take in a state, given its Q-values.
    #[inline(always)]
    pub fn act<L: Gather>(
        &self,
        lane: L,
        at: &State<L>,
        q: &Row<L>,
        rng: &mut impl Words<L>,
    ) -> L::Word {
        let explored = self.explore(lane, at, rng);
        L::wrapping_add(
            at.first,
            self.choose(lane, q, explored, lane.splat_mask(true), rng),
        )
    }

    /// A step has at most four choices of an action: two that explore, and two among ties.
    pub fn sampling_error(&self, model: &ModelDraws) -> SamplingError {
        let mdp = model.mdp();
        let actions = mdp.live_states().map(|state| mdp.pairs(state).len()).max();
        let choice = Alias::<usize>::rounding_of(actions.unwrap_or(1));
        SamplingError::within(self.restart.sampling_error(model).total_variation + 4.0 * choice)
    }
}
