//! The samples of one martingale, summed with their weights `θ`.

use crate::{counts::Sums, proof::counted::Counted};

/// The weighted sums of one martingale.
pub(crate) struct Pool {
    /// By edge: the sums of its rewards with the weights `θ`, and with `θ²`. With a horizon the second is `θΘ` of
    /// claim H3, where `Θ` is a sample's weight over all the steps.
    pub linear: Vec<Sums>,
    pub square: Vec<Sums>,
    /// By state: the sums of `θ` and of `θ²` over the episodes that began there.
    pub starts: Vec<[f64; 2]>,
    /// By pair, and last for the start: the largest weight `Θ` of any of its samples.
    pub largest: Vec<f64>,
    /// The steps before the first that could have a weight.
    pub skipped: f64,
    /// `κ` of claim P15, if its policy is one of many that share a part of `δ`.
    pub surprise: f64,
}

impl Pool {
    pub fn new(model: &Counted, skipped: f64) -> Self {
        Self {
            linear: vec![Sums::default(); model.edges.len()],
            square: vec![Sums::default(); model.edges.len()],
            starts: vec![[0.0; 2]; model.end()],
            largest: vec![0.0; model.pairs.len() + 1],
            skipped,
            surprise: 0.0,
        }
    }

    /// The [`surplus`] of the weights, given the counted weights on the `start`.
    pub fn totals(&self, model: &Counted, start: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let of_start = |state: usize| self.starts[state][0];
        surplus(model, |edge| self.linear[edge].count, start, of_start)
    }

    /// Claim P8, which needs `θ ≥ 0`. Takes in an epoch's sums by edge and its starts by state, with the weights that
    /// were chosen for it.
    pub fn absorb(
        &mut self,
        model: &Counted,
        mut weights: Vec<f64>,
        added: &[Sums],
        starts: &[f64],
    ) {
        for weight in &mut weights {
            if !(*weight > 0.0 && weight.is_finite()) {
                *weight = 0.0;
            }
        }
        let last = model.pairs.len();
        for (sums, &count) in self.starts.iter_mut().zip(starts).filter(|it| *it.1 > 0.0) {
            sums[0] += count * weights[last];
            sums[1] += count * weights[last] * weights[last];
            self.largest[last] = self.largest[last].max(weights[last]);
        }
        let whole_weights = model.over_copies(&weights);
        let weights = weights[..last].iter().zip(whole_weights.iter().cycle());
        for (pair, (&weight, &whole)) in weights.enumerate().filter(|it| *it.1.0 > 0.0) {
            for edge in model
                .edge_range(pair)
                .filter(|&edge| added[edge].count > 0.0)
            {
                self.linear[edge].add(added[edge], weight);
                self.square[edge].add(added[edge], weight * whole);
                self.largest[pair] = self.largest[pair].max(whole);
            }
        }
    }
}

/// Claims P9 and P10. For some amounts by edge and by first state: the total of each pair and last of the start, and
/// by state what flows there beyond the counted shares of those totals. So `Σ amount·γΔ` is the second times `D`,
/// where the start has no `γ`. The model is that without cut-offs.
pub(super) fn surplus(
    model: &Counted,
    amount: impl Fn(usize) -> f64,
    start: &[f64],
    of_start: impl Fn(usize) -> f64,
) -> (Vec<f64>, Vec<f64>) {
    let mut totals = vec![0.0; model.pairs.len()];
    let mut surplus = vec![0.0; model.end() + 1];
    for (pair, total) in totals.iter_mut().enumerate() {
        *total = model.edge_range(pair).map(&amount).sum();
        for index in model.edge_range(pair) {
            let edge = &model.edges[index];
            let flow = model.known.discount * (amount(index) - *total * edge.share);
            if edge.is_cut_off && edge.share == 0.0 {
                for (next, share) in model.onward(pair) {
                    surplus[next] += flow * share;
                }
            } else {
                surplus[edge.next as usize] += flow;
            }
        }
    }
    let total: f64 = model.states().map(&of_start).sum();
    let episodes: f64 = start.iter().sum();
    for state in model.states() {
        surplus[state] += of_start(state) - total * start[state] / episodes;
    }
    totals.push(total);
    (totals, surplus)
}
