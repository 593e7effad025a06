//! The chain of states that a behaviour policy follows, with a restart at each end.

mod poisson;
mod waits;
mod walk;

pub(crate) use poisson::{Poisson, VarianceShape};
use sa_core::{CoreError, Dependence, InsteadOfContraction, MEASURED_ONLY, Noise};
pub(crate) use waits::Wait;
pub(crate) use walk::{Fork, Walk, Walkers};

use crate::{
    Mdp, OperatorError,
    mdp::{Outcome, graph::reachable},
    solve::visiting_distribution,
};

/// An action that the behaviour may take, with one of its outcomes. The probability is that of both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stride {
    pub pair: usize,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub(crate) struct BehaviourChain {
    /// By state.
    strides: Vec<Vec<Stride>>,
    restart: Vec<f64>,
    /// The long-run share of the steps, by state and by pair.
    pub shares: Vec<f64>,
    pub pair_shares: Vec<f64>,
}

impl BehaviourChain {
    /// `behaviour` is each pair's probability within its state, and `start` a weight for each state. `None`
    /// is uniform.
    pub fn new(
        mdp: &Mdp,
        behaviour: Option<&[f64]>,
        start: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        if mdp.pair_count() == 0 {
            return Err(OperatorError::NoPairs);
        }
        let states = mdp.state_count();
        let mut behaviour = behaviour.map_or_else(|| mdp.uniform_policy(), <[f64]>::to_vec);
        CoreError::check_length("the behaviour", behaviour.len(), mdp.pair_count())?;
        let mut restart = start.map_or_else(|| vec![1.0; states], <[f64]>::to_vec);
        let chain = mdp
            .under_policy(&behaviour)
            .map_err(|error| OperatorError::Behaviour(error.to_string()))?;
        let shares = visiting_distribution(&chain, &restart)?;

        let mut strides = vec![Vec::new(); states];
        let mut pair_shares = vec![0.0; mdp.pair_count()];
        for state in 0..states {
            let pairs = mdp.pairs(state);
            if pairs.is_empty() {
                restart[state] = 0.0;
            }
            scale_to_one(&mut behaviour[pairs.clone()]);
            for pair in pairs.filter(|&pair| behaviour[pair] > 0.0) {
                pair_shares[pair] = shares[state] * behaviour[pair];
                strides[state].extend(mdp.outcomes(pair).map(|outcome| Stride {
                    pair,
                    outcome: Outcome {
                        probability: behaviour[pair] * outcome.probability,
                        ..outcome
                    },
                }));
            }
        }
        scale_to_one(&mut restart);
        Ok(Self {
            strides,
            restart,
            shares,
            pair_shares,
        })
    }

    /// As [`new`](Self::new), but refuses a chain that may take some pair only finitely often.
    pub fn visiting_every_pair(
        mdp: &Mdp,
        behaviour: Option<&[f64]>,
        start: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let chain = Self::new(mdp, behaviour, start)?;
        if let Some(pair) = chain.pair_shares.iter().position(|&share| share == 0.0) {
            return Err(OperatorError::NeverVisited {
                state: mdp.state_name(mdp.state_of(pair)).into(),
                action: mdp.action_name(pair).into(),
            });
        }
        chain.require_recurrent(mdp)?;
        Ok(chain)
    }

    /// Refuses a chain that can get to a state and then stay away from it for ever.
    pub fn require_recurrent(&self, mdp: &Mdp) -> Result<(), OperatorError> {
        let reached = |from| {
            reachable(self.end() + 1, [from], |state| {
                self.successors(state).map(|(_, next)| next)
            })
        };
        let from_start = reached(self.end());
        let first = self.visited().next().unwrap_or_default();
        let from_first = reached(first);
        let is_lost =
            |&state: &usize| from_start[state] && !(self.shares[state] > 0.0 && from_first[state]);
        match (0..self.end()).find(is_lost) {
            Some(state) => Err(OperatorError::NotRecurrent {
                state: mdp.state_name(state).into(),
            }),
            None => Ok(()),
        }
    }

    fn end(&self) -> usize {
        self.strides.len()
    }

    pub fn visited(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.end()).filter(|&state| self.shares[state] > 0.0)
    }

    /// Every stride that the chain can take, with its state.
    pub fn moves(&self) -> impl Iterator<Item = (usize, &Stride)> {
        self.visited().flat_map(|state| {
            self.strides[state]
                .iter()
                .map(move |stride| (state, stride))
        })
    }

    /// The states that the chain can begin in, with their probabilities.
    pub fn restarts(&self) -> impl Iterator<Item = (f64, usize)> + '_ {
        self.restart
            .iter()
            .copied()
            .zip(0..)
            .filter(|start| start.0 > 0.0)
    }

    /// The next states, each with its probability. The end counts as a state, whose move is the restart.
    fn successors(&self, state: usize) -> impl Iterator<Item = (f64, usize)> + '_ {
        let strides = self.strides.get(state).into_iter().flatten();
        let restarts = (state == self.end()).then(|| self.restarts());
        strides
            .map(|stride| (stride.outcome.probability, stride.outcome.next))
            .chain(restarts.into_iter().flatten())
    }
}

fn scale_to_one(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    for weight in weights {
        *weight /= total;
    }
}

/// Marks the noise of a trajectory that no bound covers. `needs` follows that word in the refusal.
pub(crate) fn measured_only(noise: &mut Noise, needs: &str) {
    noise.dependence = Dependence::Markov;
    noise.mixing = None;
    noise.refinements.turns = None;
    noise.refinements.instead_of_contraction = Some(InsteadOfContraction::Nothing {
        needs: format!("{needs}, {MEASURED_ONLY}"),
    });
}
