//! What the graph of a model says of its returns: where nothing more can be earned, where little can, and
//! whether every policy gets there.

use crate::Mdp;

/// For each state and the end, the pairs that lead there, once for each such outcome.
struct Arrivals {
    first: Vec<u32>,
    pairs: Vec<u32>,
    /// By pair.
    states: Vec<u32>,
}

impl Arrivals {
    fn new(mdp: &Mdp) -> Self {
        let mut first = vec![0u32; mdp.end() + 2];
        for &next in mdp.next_states() {
            first[next as usize + 1] += 1;
        }
        for state in 0..=mdp.end() {
            first[state + 1] += first[state];
        }
        let mut free = first.clone();
        let mut pairs = vec![0; mdp.outcome_count()];
        let mut states = Vec::with_capacity(mdp.pair_count());
        for state in 0..mdp.state_count() {
            for pair in mdp.pairs(state) {
                states.push(state as u32);
                for outcome in mdp.outcomes(pair) {
                    pairs[free[outcome.next] as usize] = pair as u32;
                    free[outcome.next] += 1;
                }
            }
        }
        Self {
            first,
            pairs,
            states,
        }
    }

    /// Spreads backwards from the `marked` states. `joins(state, pair)` hears of each outcome that leads
    /// from an unmarked state to a marked one, and says whether to mark it. Returns the new ones in order.
    fn spread(
        &self,
        marked: &mut [bool],
        mut joins: impl FnMut(usize, usize) -> bool,
    ) -> Vec<usize> {
        let mut waiting: Vec<_> = (0..marked.len()).filter(|&state| marked[state]).collect();
        let mut joined = Vec::new();
        while let Some(next) = waiting.pop() {
            for &pair in &self.pairs[self.first[next] as usize..self.first[next + 1] as usize] {
                let state = self.states[pair as usize] as usize;
                if !marked[state] && joins(state, pair as usize) {
                    marked[state] = true;
                    waiting.push(state);
                    joined.push(state);
                }
            }
        }
        joined
    }
}

/// The paths of a model that can end, or can stop earning.
pub(super) struct Paths<'a> {
    mdp: &'a Mdp,
    arrivals: Arrivals,
    /// By state, and for the end: whether it is *spent*, in that no reward but 0 can follow.
    pub spent: Vec<bool>,
}

impl<'a> Paths<'a> {
    /// Nothing if no outcome ends, and every state can pay at once.
    pub fn new(mdp: &'a Mdp) -> Option<Self> {
        let pays = |state| {
            mdp.pairs(state)
                .flat_map(|pair| mdp.outcomes(pair))
                .any(|outcome| outcome.reward != 0.0)
        };
        let mut earns: Vec<_> = (0..mdp.state_count()).map(pays).collect();
        if !earns.contains(&false) && !mdp.next_states().contains(&(mdp.end() as u32)) {
            return None;
        }
        earns.push(false);
        let arrivals = Arrivals::new(mdp);
        arrivals.spread(&mut earns, |_, _| true);
        Some(Self {
            mdp,
            arrivals,
            spent: earns.into_iter().map(|earns| !earns).collect(),
        })
    }

    /// Whether every policy surely comes to a spent state.
    pub fn always_end(&self) -> bool {
        let mut ends = self.spent.clone();
        let mut pair_ends = vec![false; self.mdp.pair_count()];
        let mut left: Vec<_> = (0..self.mdp.state_count())
            .map(|state| self.mdp.pairs(state).len())
            .collect();
        self.arrivals.spread(&mut ends, |state, pair| {
            left[state] -= usize::from(!std::mem::replace(&mut pair_ends[pair], true));
            left[state] == 0
        });
        !ends.contains(&false)
    }

    /// By state, and for the end: the least and the greatest return, with 0 among them, of each state
    /// whose paths are all spent after a bounded number of steps.
    pub fn last_returns(&self, discount: f64) -> Vec<Option<(f64, f64)>> {
        let outcomes = |state| {
            self.mdp
                .pairs(state)
                .flat_map(|pair| self.mdp.outcomes(pair))
        };
        let mut left: Vec<_> = (0..self.mdp.state_count())
            .map(|state| outcomes(state).count())
            .collect();
        let order = self.arrivals.spread(&mut self.spent.clone(), |state, _| {
            left[state] -= 1;
            left[state] == 0
        });
        let mut returns: Vec<_> = self
            .spent
            .iter()
            .map(|spent| spent.then_some((0.0, 0.0)))
            .collect();
        for state in order {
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
