//! The recurrent classes of a policy, and what each state can reach.

use crate::graph::strong_components;
use crate::solve::{
    afterstates::Lookahead,
    blocks::{BLOCK, larger, map_blocks},
    decisions::{Advantage, Decisions, NONE},
};

/// The strongly connected components of a graph, for questions about all that a node leads to.
pub(super) struct Condensation {
    component_of: Vec<u32>,
    count: usize,
}

impl Condensation {
    pub fn new<I: Iterator<Item = usize>>(nodes: usize, successors: impl Fn(usize) -> I) -> Self {
        let (component_of, count) = strong_components(nodes, successors);
        Self {
            component_of,
            count,
        }
    }

    /// By node: the largest `own` value of any node that it can reach, itself included.
    pub fn largest_reached<I: Iterator<Item = usize>>(
        &self,
        successors: impl Fn(usize) -> I,
        own: impl Fn(usize) -> f64,
    ) -> Vec<f64> {
        let component = |node: usize| self.component_of[node] as usize;
        let mut nodes: Vec<_> = (0..self.component_of.len()).collect();
        // No edge leads to a later component.
        nodes.sort_unstable_by_key(|&node| component(node));
        let mut largest = vec![f64::NEG_INFINITY; self.count];
        for node in nodes {
            let onward = successors(node).map(|next| largest[component(next)]);
            let found = onward.fold(own(node), larger);
            largest[component(node)] = larger(largest[component(node)], found);
        }
        let by_node = self.component_of.iter();
        by_node.map(|&index| largest[index as usize]).collect()
    }
}

/// The closed classes of a policy's chain. The end is one, if the policy can reach it.
pub(super) struct Classes {
    /// By state, and for the end: its class, or [`NONE`] if it is left for good or never entered.
    pub of_state: Vec<u32>,
    /// By class: one of its states.
    pub members: Vec<usize>,
    /// There is none if the chain was known to have one class.
    pub graph: Option<Condensation>,
}

/// Where a policy may go from a state. It goes nowhere from the end.
pub(super) fn moves<'a>(
    model: &'a Decisions,
    policy: &[u32],
    state: usize,
) -> impl Iterator<Item = usize> + use<'a> {
    let next = match policy.get(state) {
        None | Some(&NONE) => &[],
        Some(&pair) => model.row(pair as usize).0,
    };
    next.iter().map(|&next| next as usize)
}

/// `term(state, pair, values)` for the pair of each state. It is 0 where there is none, and at the end.
pub(super) fn by_state(
    model: &Decisions,
    policy: &[u32],
    values: &[f64],
    term: impl Fn(usize, usize, &Lookahead) -> Advantage + Sync,
) -> Vec<Advantage> {
    let ahead = Lookahead::new(model, values);
    let mut terms = vec![Advantage::default(); model.end() + 1];
    let work = ahead.work() / (model.pair_count() / model.end().max(1)).max(1);
    let blocks = terms.chunks_mut(BLOCK).zip(policy.chunks(BLOCK));
    map_blocks(work, blocks, |first, (terms, policy)| {
        for (state, (entry, &pair)) in (first..).zip(terms.iter_mut().zip(policy)) {
            if pair != NONE {
                *entry = term(state, pair as usize, &ahead);
            }
        }
    });
    terms
}

impl Classes {
    pub fn new(model: &Decisions, policy: &[u32]) -> Self {
        let end = model.end();
        // The search reads rows at random, which is far quicker once they are packed together.
        let mut first = vec![0];
        let mut packed = Vec::new();
        for state in 0..=end {
            packed.extend(moves(model, policy, state).map(|next| next as u32));
            first.push(packed.len() as u32);
        }
        let successors = |state: usize| {
            let row = &packed[first[state] as usize..first[state + 1] as usize];
            row.iter().map(|&next| next as usize)
        };
        let graph = Condensation::new(end + 1, successors);
        let component = |state: usize| graph.component_of[state] as usize;
        let mut is_closed = vec![true; graph.count];
        let mut ends = false;
        for state in model.states() {
            let mut stays = policy[state] != NONE;
            for next in successors(state) {
                stays &= component(next) == component(state);
                ends |= next == end;
            }
            is_closed[component(state)] &= stays;
        }
        is_closed[component(end)] = ends;

        let mut numbers = vec![NONE; graph.count];
        let mut members = Vec::new();
        for state in (0..=end).filter(|&state| is_closed[component(state)]) {
            if numbers[component(state)] == NONE {
                numbers[component(state)] = members.len() as u32;
                members.push(state);
            }
        }
        Self {
            of_state: (0..=end).map(|state| numbers[component(state)]).collect(),
            members,
            graph: Some(graph),
        }
    }

    /// The one class of a chain in which every state leads to `anchor`: the states `reached` from there.
    pub fn around(anchor: usize, reached: Vec<bool>) -> Self {
        let reached = reached.into_iter();
        Self {
            of_state: reached.map(|is_in| if is_in { 0 } else { NONE }).collect(),
            members: vec![anchor],
            graph: None,
        }
    }

    /// The class of a state, if it is recurrent.
    pub fn of(&self, state: usize) -> Option<usize> {
        let class = self.of_state[state];
        (class != NONE).then_some(class as usize)
    }

    /// By class: the state with the most `weight`.
    pub fn heaviest(&self, weight: &[f64]) -> Vec<usize> {
        let mut heaviest = self.members.clone();
        for state in 0..self.of_state.len() {
            if let Some(class) = self.of(state)
                && weight[state] > weight[heaviest[class]]
            {
                heaviest[class] = state;
            }
        }
        heaviest
    }
}
