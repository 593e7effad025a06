//! What was known before an epoch began. Claim P8 holds because this is all that the weights may read.

use crate::{
    counts::{Epoch, Sums},
    proof::counted::Counted,
};

/// What an epoch's visits still count for, one epoch later, in foreseeing the next one's.
const MEMORY: f64 = 0.85;

/// While the pairs that were tried have no more samples than this on average, they tell too little to choose
/// weights by. In a large model that spares most of the epochs, which hold few of the steps.
const FEWEST_PER_PAIR: f64 = 2.0;

/// Later epochs are never spared, as a long tail of rare pairs may hide some that matter and are well known.
const MOST_SKIPPED: f64 = 1e5;

/// Of the model that it is made from, only the layout is read, and never what later steps showed.
pub(crate) struct Past {
    /// The counted model of the past epochs. A pair that they did not try has no samples.
    pub model: Counted,
    pub steps: f64,
    sums: Vec<Sums>,
    /// By pair: its visits, with the older ones fading.
    recent: Vec<f64>,
    /// By state: how many episodes began there.
    starts: Vec<f64>,
    /// The policy that has seemed best so far.
    pub choices: Vec<Option<u32>>,
}

/// What is known of an epoch before its outcomes are.
pub(crate) struct Outlook {
    pub steps: f64,
    /// By pair: its expected share of them.
    pub shares: Vec<f64>,
    pub designed: bool,
}

impl Past {
    pub fn new(model: &Counted) -> Self {
        let sums = vec![Sums::default(); model.edges.len()];
        let mut empty = model.clone();
        empty.recount(&sums);
        Self {
            model: empty,
            steps: 0.0,
            sums,
            recent: vec![0.0; model.pairs.len()],
            starts: vec![0.0; model.end()],
            choices: vec![None; model.end()],
        }
    }

    pub fn outlook(&self, epoch: &Epoch) -> Outlook {
        let mut shares = self.recent.clone();
        if epoch.designed {
            let added = self.model.by_edge(epoch);
            for (pair, share) in shares.iter_mut().enumerate() {
                *share = added[self.model.edge_range(pair)]
                    .iter()
                    .map(|sums| sums.count)
                    .sum();
            }
        }
        let total: f64 = shares[..self.model.one_step().pairs.len()].iter().sum();
        for share in &mut shares {
            *share /= total;
        }
        Outlook {
            steps: if epoch.designed {
                total
            } else {
                epoch.length * self.model.scale
            },
            shares,
            designed: epoch.designed,
        }
    }

    /// Takes in an epoch, whose sums by edge are `added`, and its starts by state.
    pub fn absorb(&mut self, added: &[Sums], starts: &[f64]) {
        for (pair, recent) in self.recent.iter_mut().enumerate() {
            *recent *= MEMORY;
            for edge in self.model.edge_range(pair) {
                self.sums[edge].add(added[edge], 1.0);
                *recent += added[edge].count;
            }
        }
        for sums in &added[..self.model.one_step().edges.len()] {
            self.steps += sums.count;
        }
        for (total, count) in self.starts.iter_mut().zip(starts) {
            *total += count;
        }
        if self.is_informative() {
            self.model.recount(&self.sums);
            self.model.spread_cut_offs();
        }
    }

    /// Whether the past is worth planning by. Until it is, `model` is not brought up to date.
    pub fn is_informative(&self) -> bool {
        let recent = &self.recent[..self.model.one_step().pairs.len()];
        let tried = recent.iter().filter(|&&recent| recent > 0.0).count();
        self.steps > MOST_SKIPPED.min(FEWEST_PER_PAIR * tried as f64)
    }

    /// Whether any episode is known to have begun.
    pub fn has_starts(&self) -> bool {
        self.starts.iter().any(|&count| count > 0.0)
    }

    /// Weights on where episodes have begun or, if none is known to have, on where steps were taken.
    pub fn start(&self) -> Vec<f64> {
        if self.has_starts() {
            return self.starts.clone();
        }
        let first = self.model.states_at(0);
        let mut visits: Vec<_> = first.map(|state| self.model.visits_to(state)).collect();
        visits.resize(self.model.end(), 0.0);
        visits
    }
}
