//! Searches of the graph of a model or a chain: which states can reach which.

use std::collections::VecDeque;

mod components;
mod predecessors;

pub(crate) use components::strong_components;
pub use predecessors::{Distances, Predecessors};

/// No pair, state, distance or component.
pub(crate) const NONE: u32 = u32::MAX;

/// By node: whether a path leads to it from one of the nodes `from`. Nodes from `nodes` up are ignored.
pub fn reachable<I: Iterator<Item = usize>>(
    nodes: usize,
    from: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<bool> {
    let mut reached = vec![false; nodes];
    let mut is_new = |&node: &usize| node < nodes && !std::mem::replace(&mut reached[node], true);
    let mut waiting: VecDeque<_> = from.into_iter().filter(&mut is_new).collect();
    while let Some(node) = waiting.pop_front() {
        waiting.extend(successors(node).filter(&mut is_new));
    }
    reached
}
