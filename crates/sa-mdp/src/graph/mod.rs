//! Searches of the graph of a model or a chain: which states can reach which.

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
    // The last entry stands for every node that is ignored.
    let mut reached = vec![false; nodes + 1];
    reached[nodes] = true;
    // Whether a node is new cannot be predicted. So each is written after the queue, which then may grow.
    let mut queue = vec![0; nodes + 1];
    let mut enter = |queue: &mut [u32], found: usize, node: usize| {
        queue[found] = node as u32;
        found + usize::from(!std::mem::replace(&mut reached[node.min(nodes)], true))
    };
    let mut found = from
        .into_iter()
        .fold(0, |found, node| enter(&mut queue, found, node));
    let mut done = 0;
    while done < found {
        let onward = successors(queue[done] as usize);
        found = onward.fold(found, |found, node| enter(&mut queue, found, node));
        done += 1;
    }
    reached.pop();
    reached
}
