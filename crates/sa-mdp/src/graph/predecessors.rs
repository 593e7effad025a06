//! Searching a model backwards.

use super::NONE;

/// For each state and the end, the pairs of other states that may enter it.
#[derive(Clone, Debug)]
pub struct Predecessors {
    first: Vec<u32>,
    /// A state and its pair.
    entries: Vec<(u32, u32)>,
}

/// The result of a search backwards from some targets.
#[derive(Clone, Debug)]
pub struct Distances {
    /// The fewest steps to a target, by state and for the end; [`NONE`] if there is no way.
    pub(crate) steps: Vec<u32>,
    /// The states found, nearest first.
    pub order: Vec<u32>,
}

impl Predecessors {
    /// `outcomes` gives the state, the pair and the next state of each, which is at most `end`.
    pub(crate) fn new(
        end: usize,
        outcomes: impl Iterator<Item = (usize, usize, usize)> + Clone,
    ) -> Self {
        let edges = outcomes.filter(|&(state, _, next)| next != state);
        let mut first = vec![0; end + 3];
        edges.clone().for_each(|(_, _, next)| first[next + 2] += 1);
        for index in 1..first.len() {
            first[index] += first[index - 1];
        }
        let mut entries = vec![(0, 0); first[end + 2] as usize];
        edges.for_each(|(state, pair, next)| {
            entries[first[next + 1] as usize] = (state as u32, pair as u32);
            first[next + 1] += 1;
        });
        first.pop();
        Self { first, entries }
    }

    /// The states and pairs that may enter `state`, once for each outcome that does.
    pub(crate) fn of(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        let entries = &self.entries[self.first[state] as usize..self.first[state + 1] as usize];
        entries
            .iter()
            .map(|&(state, pair)| (state as usize, pair as usize))
    }

    /// Searches backwards from `targets`. `usable(state, pair)` hears of each outcome that leads from a state
    /// not yet found to one that is, and says whether that state is now found.
    ///
    /// # Panics
    ///
    /// If a target is neither a state nor the end.
    pub fn distances(
        &self,
        targets: impl IntoIterator<Item = usize>,
        mut usable: impl FnMut(usize, usize) -> bool,
    ) -> Distances {
        self.search(targets, NONE, |_, state, pair| usable(state, pair))
    }

    /// Searches up to `radius` steps backwards. `enter(from, state, pair)` is asked about states
    /// not yet found, and accepts or refuses the step back from `from`.
    pub(crate) fn search(
        &self,
        targets: impl IntoIterator<Item = usize>,
        radius: u32,
        mut enter: impl FnMut(usize, usize, usize) -> bool,
    ) -> Distances {
        let mut steps = vec![NONE; self.first.len() - 1];
        let mut order: Vec<_> = targets.into_iter().map(|state| state as u32).collect();
        for &state in &order {
            steps[state as usize] = 0;
        }
        let mut done = 0;
        while let Some(&from) = order
            .get(done)
            .filter(|&&from| steps[from as usize] < radius)
        {
            for (state, pair) in self.of(from as usize) {
                if steps[state] == NONE && enter(from as usize, state, pair) {
                    steps[state] = steps[from as usize] + 1;
                    order.push(state as u32);
                }
            }
            done += 1;
        }
        Distances { steps, order }
    }
}

impl Distances {
    /// Whether the state was found.
    pub fn reaches(&self, state: usize) -> bool {
        self.steps[state] != NONE
    }
}
