//! Whether a large log is too sparse for pooling, and for the search for a good policy, to be worth their time.
//!
//! It reads all the steps, so it may decide that a bound is not worked out, but never what a weight or a frozen
//! policy is.

use crate::proof::counted::Counted;

/// A model with fewer edges is always pooled, as that takes little time.
const FEWEST_EDGES: usize = 200_000;

/// A pair with fewer samples than this has weights that are far from its visits. Each visit to it then costs the
/// pooled interval a good part of the range of returns.
const RARE: f64 = 10.0;

/// So many such visits leave nothing of it.
const HOPELESS: f64 = 3.0;

const SWEEPS: usize = 6;

/// Whether every policy pays too many visits to rare pairs, from some weights on the `start`.
pub(crate) fn is_too_sparse(model: &Counted, start: &[f64]) -> bool {
    if model.edges.len() < FEWEST_EDGES || model.horizon().is_some() {
        return false;
    }
    // By state: a floor under the fewest discounted visits to rare pairs, which each sweep raises.
    let mut fewest = vec![0.0; model.end() + 1];
    (0..SWEEPS).any(|_| {
        for state in model.states() {
            let of_pair = |pair: usize| {
                let edges = model.edges_of(pair).iter();
                let later: f64 = edges.map(|it| it.share * fewest[it.next as usize]).sum();
                f64::from(model.pairs[pair].samples < RARE) + model.known.discount * later
            };
            let least = model.pairs_of(state).map(of_pair).reduce(f64::min);
            fewest[state] = least.unwrap_or(HOPELESS);
        }
        let from_start: f64 = start.iter().zip(&fewest).map(|(a, b)| a * b).sum();
        from_start > HOPELESS * start.iter().sum::<f64>()
    })
}
