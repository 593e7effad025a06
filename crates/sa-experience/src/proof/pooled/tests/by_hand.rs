//! Models of a few states, whose bracket and level are set by hand.

use crate::{
    ActionSets, Counts, Declaration, Drawn, Interval,
    counts::Sums,
    policy::Shares,
    proof::{
        bracket::Bracket,
        counted::Counted,
        levels::Levels,
        pooled::{
            expansion::{Expansion, Truth},
            pool::Pool,
        },
        start::Start,
    },
};

/// A state, a reward, a next state, and how often they came up.
pub type Outcome = (u32, f64, Option<u32>, u64);

/// Each state has one action, and the bracket says no more than the range of returns.
pub struct ByHand {
    pub model: Counted,
    pub policy: Shares,
    pub levels: Levels,
    pub bracket: Bracket,
    pub start: Vec<f64>,
}

impl ByHand {
    /// The outcomes are in the order of their states. The level is so low that the counted model is all but true.
    pub fn new(mut declared: Declaration, outcomes: &[Outcome]) -> Self {
        let states = outcomes.last().unwrap().0 as usize + 1;
        (declared.states, declared.actions) = (Some(states), ActionSets::Each(1));
        let drawn = |&(state, reward, next, times): &Outcome| Drawn {
            state,
            action: 0,
            reward,
            next,
            times,
        };
        let counts = Counts::from_totals(&outcomes.iter().map(drawn).collect::<Vec<_>>());
        let model = Counted::new(&counts.unwrap(), &declared, states).unwrap();
        let choices: Vec<_> = (0..states as u32).map(Some).collect();
        let returns = vec![model.known.returns; states];
        Self {
            policy: Shares::of_choices(&model, &choices),
            levels: Levels {
                distances: vec![1e-30; states],
                onward: Vec::new(),
                targets_are_returns: false,
            },
            bracket: Bracket {
                states: [&returns[..], &[Interval::default()]].concat(),
                pairs: returns,
                untried: model.known.returns,
            },
            start: vec![1.0 / states as f64; states],
            model,
        }
    }

    /// The model must be its own [`Counted::without_cut_offs`].
    pub fn expansion(&self) -> Expansion<'_> {
        Expansion::new(
            (&self.model, &self.model),
            &self.policy,
            Truth::Policy,
            &self.levels,
            &self.bracket,
        )
    }

    /// Even over the states, and exact.
    pub fn start(&self) -> Start<'_> {
        Start {
            model: &self.model,
            shares: &self.start,
            distance: None,
        }
    }

    /// By edge: the sums of all its rewards, which must be equal.
    pub fn sums(&self) -> Vec<Sums> {
        let mut sums = Vec::new();
        for (index, pair) in self.model.pairs.iter().enumerate() {
            let edges = self.model.edges_of(index).iter();
            sums.extend(edges.map(|it| Sums::of(it.mean - it.base, pair.samples * it.share)));
        }
        sums
    }

    /// A pool in which only the samples of state 0 have a weight.
    pub fn pool(&self, weight: f64) -> Pool {
        let mut weights = vec![0.0; self.model.pairs.len() + 1];
        weights[0] = weight;
        let mut pool = Pool::new(&self.model, 0.0);
        pool.absorb(&self.model, weights, &self.sums(), &[]);
        pool
    }
}

/// Rewards from −1 to 1, at the discount ½.
pub fn discounted() -> Declaration {
    Declaration::new(0.5, Interval::new(-1.0, 1.0)).unwrap()
}
