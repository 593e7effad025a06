//! Which states can reach which, and policies that get there.

use super::decisions::{Decisions, NONE};

/// For each state and the end, the pairs of other states that may enter it.
pub(super) struct Predecessors {
    first: Vec<u32>,
    /// A state and its pair.
    entries: Vec<(u32, u32)>,
}

/// The result of a search backwards from some targets.
pub(super) struct Distances {
    /// The fewest steps to a target, by state and for the end; [`NONE`] if there is no way.
    pub steps: Vec<u32>,
    /// The states found, nearest first.
    pub order: Vec<u32>,
}

impl Predecessors {
    pub fn new(model: &Decisions) -> Self {
        let edges = model.all_pairs().flat_map(|(state, pair)| {
            let others = model.successors(pair).filter(move |&next| next != state);
            others.map(move |next| (state as u32, pair as u32, next))
        });
        let mut first = vec![0; model.end() + 3];
        edges.clone().for_each(|(_, _, next)| first[next + 2] += 1);
        for index in 1..first.len() {
            first[index] += first[index - 1];
        }
        let mut entries = vec![(0, 0); first[model.end() + 2] as usize];
        edges.for_each(|(state, pair, next)| {
            entries[first[next + 1] as usize] = (state, pair);
            first[next + 1] += 1;
        });
        first.pop();
        Self { first, entries }
    }

    /// The states and pairs that may enter `state`, once for each outcome that does.
    pub fn of(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        let entries = &self.entries[self.first[state] as usize..self.first[state + 1] as usize];
        entries
            .iter()
            .map(|&(state, pair)| (state as usize, pair as usize))
    }

    /// Searches backwards from `targets`, along the pairs that `usable(state, pair)` accepts.
    pub fn distances(
        &self,
        targets: impl IntoIterator<Item = usize>,
        usable: impl Fn(usize, usize) -> bool,
    ) -> Distances {
        self.search(targets, NONE, |_, state, pair| usable(state, pair))
    }

    /// Searches up to `radius` steps backwards. `enter(from, state, pair)` is asked about states
    /// not yet found, and accepts or refuses the step back from `from`.
    pub fn search(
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
    pub fn reaches(&self, state: usize) -> bool {
        self.steps[state] != NONE
    }

    /// Gives each state found, the targets apart, a usable pair that may bring it nearer: the one
    /// that leaves it nearest on average.
    pub fn steer(&self, model: &Decisions, usable: impl Fn(usize) -> bool, policy: &mut [u32]) {
        let beyond = self
            .order
            .last()
            .map_or(0, |&state| self.steps[state as usize])
            + 1;
        let mean_steps = |pair: usize| -> f64 {
            let steps = model
                .successors(pair)
                .map(|next| self.steps[next].min(beyond));
            steps
                .zip(model.row(pair).1)
                .map(|(steps, p)| f64::from(steps) * p)
                .sum()
        };
        for state in self.order.iter().map(|&state| state as usize) {
            let here = self.steps[state];
            if here == 0 {
                continue;
            }
            let nearer = |&pair: &usize| model.successors(pair).any(|s| self.steps[s] < here);
            let choices = model
                .pairs(state)
                .filter(|&pair| usable(pair))
                .filter(nearer);
            let best = choices
                .map(|pair| (mean_steps(pair), pair))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, pair)) = best {
                policy[state] = pair as u32;
            }
        }
    }
}
