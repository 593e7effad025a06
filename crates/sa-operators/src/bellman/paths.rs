//! What the graph of a model says of its returns: where nothing more can be earned, where little can, and
//! whether every policy gets there.

use crate::{Mdp, mdp::graph::Predecessors};

fn marked(marks: &[bool]) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|&state| marks[state])
}

/// The paths of a model that can end, or can stop earning.
pub(super) struct Paths<'a> {
    mdp: &'a Mdp,
    predecessors: Predecessors,
    /// By state, and for the end: whether it is *spent*, in that no reward but 0 can follow.
    pub spent: Vec<bool>,
}

impl<'a> Paths<'a> {
    /// Nothing if no outcome ends, and every state can pay at once.
    pub fn new(mdp: &'a Mdp) -> Option<Self> {
        let pays = |state| mdp.outcomes_from(state).any(|o| o.reward != 0.0);
        let earns: Vec<_> = (0..mdp.state_count()).map(pays).collect();
        if !earns.contains(&false) && !mdp.next_states().contains(&(mdp.end() as u32)) {
            return None;
        }
        let predecessors = mdp.predecessors();
        let earning = predecessors.distances(marked(&earns), |_, _| true);
        Some(Self {
            mdp,
            predecessors,
            spent: (0..=mdp.end())
                .map(|state| !earning.reaches(state))
                .collect(),
        })
    }

    /// Whether every policy surely comes to a spent state.
    pub fn always_end(&self) -> bool {
        let mut pair_ends = vec![false; self.mdp.pair_count()];
        let mut left: Vec<_> = (0..self.mdp.state_count())
            .map(|state| self.mdp.pairs(state).len())
            .collect();
        let ending = self
            .predecessors
            .distances(marked(&self.spent), |state, pair| {
                left[state] -= usize::from(!std::mem::replace(&mut pair_ends[pair], true));
                left[state] == 0
            });
        ending.order.len() == self.spent.len()
    }

    /// By state, and for the end: the least and the greatest return, with 0 among them, of each state
    /// whose paths are all spent after a bounded number of steps.
    pub fn last_returns(&self, discount: f64) -> Vec<Option<(f64, f64)>> {
        let outcomes = |state| self.mdp.outcomes_from(state);
        let mut left: Vec<_> = (0..self.mdp.state_count())
            .map(|state| outcomes(state).count())
            .collect();
        let bounded = self
            .predecessors
            .distances(marked(&self.spent), |state, _| {
                left[state] -= 1;
                left[state] == 0
            });
        let mut returns: Vec<_> = self
            .spent
            .iter()
            .map(|spent| spent.then_some((0.0, 0.0)))
            .collect();
        let order = bounded.order.into_iter().map(|state| state as usize);
        for state in order.filter(|&state| !self.spent[state]) {
            returns[state] = outcomes(state).try_fold((0f64, 0f64), |(low, high), outcome| {
                let (later_low, later_high) = returns[outcome.next]?;
                Some((
                    low.min(outcome.reward + discount * later_low),
                    high.max(outcome.reward + discount * later_high),
                ))
            });
        }
        returns
    }
}
