//! Strongly connected components, by Tarjan's search with an explicit stack.
//!
//! This runs once for each policy, on rows that are already in place. petgraph's searches either
//! recurse or need the graph copied with its reverse, which costs more than the factoring it serves.

use super::NONE;

/// The component of each node, and the number of components.
///
/// No edge leads to a component with a higher number. Successors from `nodes` up are ignored.
pub(crate) fn strong_components<I: Iterator<Item = usize>>(
    nodes: usize,
    successors: impl Fn(usize) -> I,
) -> (Vec<u32>, usize) {
    const UNSEEN: u32 = 0;
    // For a node that awaits its component, the least height in `waiting` that it is known to
    // reach. `NONE` once it has one.
    let mut low = vec![UNSEEN; nodes];
    let mut component_of = vec![0; nodes];
    let mut waiting = Vec::<u32>::new();
    let mut path = Vec::new();
    let mut count = 0;
    for root in 0..nodes {
        let mut entering = (low[root] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                waiting.push(node as u32);
                low[node] = waiting.len() as u32;
                path.push((node as u32, low[node], successors(node)));
            }
            let Some((node, height, rest)) = path.last_mut() else {
                break;
            };
            let (node, height) = (*node as usize, *height);
            entering = rest.find(|&next| {
                let reached = low.get(next).copied().unwrap_or(NONE);
                if reached != UNSEEN {
                    low[node] = low[node].min(reached);
                }
                reached == UNSEEN
            });
            if entering.is_some() {
                continue;
            }
            path.pop();
            if low[node] == height {
                for member in waiting.drain(height as usize - 1..) {
                    (low[member as usize], component_of[member as usize]) = (NONE, count);
                }
                count += 1;
            } else if let Some(&(parent, ..)) = path.last() {
                low[parent as usize] = low[parent as usize].min(low[node]);
            }
        }
    }
    (component_of, count as usize)
}
