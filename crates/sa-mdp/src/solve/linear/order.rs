//! An order of elimination that keeps the factors of chain-like models sparse.

use super::Matrix;
use crate::{graph::strong_components, solve::decisions::NONE};

/// The states, one strongly connected component after another, each after all that it leads to.
///
/// Within a component the order is breadth first, reversed. Chains, rings and bands then make
/// little or no fill, however their states are numbered.
pub(super) struct Order {
    /// The state at each position.
    pub states: Vec<u32>,
    /// The position of each state.
    pub position: Vec<u32>,
    /// Where each component starts, and then the number of states.
    pub starts: Vec<u32>,
    /// The most levels that the search of any component had.
    depth: u32,
}

impl Order {
    pub fn new(chain: &Matrix) -> Self {
        let successors = |state: usize| chain.row(state).0.iter().map(|&next| next as usize);
        let (mut component_of, components) = strong_components(chain.states, successors);
        let mut roots = vec![0; components];
        for (state, &component) in component_of.iter().enumerate().rev() {
            roots[component as usize] = state;
        }
        let mut states = Vec::with_capacity(chain.states);
        let mut starts = vec![0];
        let mut depth = 0;
        for root in roots {
            let component = std::mem::replace(&mut component_of[root], NONE);
            let start = states.len();
            states.push(root as u32);
            let mut done = start;
            let mut level_end = start;
            let mut levels = 0;
            while let Some(&state) = states.get(done) {
                if done == level_end {
                    (level_end, levels) = (states.len(), levels + 1);
                }
                for next in successors(state as usize) {
                    if component_of.get(next) == Some(&component) {
                        component_of[next] = NONE;
                        states.push(next as u32);
                    }
                }
                done += 1;
            }
            depth = depth.max(levels);
            states[start..].reverse();
            starts.push(states.len() as u32);
        }
        let mut position = component_of;
        for (index, &state) in states.iter().enumerate() {
            position[state as usize] = index as u32;
        }
        Self {
            states,
            position,
            starts,
            depth,
        }
    }

    /// Whether a few steps lead anywhere, as in a random graph. Elimination then fills in at once,
    /// so larger factors cost much and help little.
    pub fn is_shallow(&self) -> bool {
        self.depth < 3 * self.states.len().max(1).ilog2()
    }
}
