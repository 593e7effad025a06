//! How a share of `δ` becomes each pair's Kullback–Leibler distance.

use rayon::prelude::*;
use sa_theory::mean::{fixed_level, uniform_level};

use crate::{HEAVY_ITEMS, counted::Counted};

/// The `j`-th pair to be tried gets `δ/(20j)`. Those shares sum to less than `δ` over 10⁸ pairs.
const HARMONIC_SUM: f64 = 20.0;

/// Up to this many declared pairs share `δ` evenly. Of more, a log is likely to show only a part.
const EVEN_PAIRS: usize = 20_000;

/// The number by which a share of `δ` is divided, for each of the pairs that were `tried`.
///
/// `declared` is the most that can ever be tried, if that was known beforehand.
pub(crate) fn divisor(declared: Option<usize>, tried: usize) -> f64 {
    match declared {
        Some(declared) if declared <= EVEN_PAIRS => declared.max(1) as f64,
        Some(declared) => (1.0 + libm::log(declared as f64)) * tried.max(1) as f64,
        None => HARMONIC_SUM * tried.max(1) as f64,
    }
}

/// An event on which every pair's mean lies near that of its samples.
#[derive(Clone, Debug)]
pub(crate) struct Levels {
    /// By pair: its level over its number of samples.
    pub distances: Vec<f64>,
    /// Whether the targets lie in the range of returns, as those of a true value function do if the rewards
    /// have a range.
    pub targets_are_returns: bool,
}

impl Levels {
    /// For one value function that was fixed before the data. Each pair fails with probability `share`.
    pub fn fixed(model: &Counted, share: impl Fn(usize) -> f64 + Sync) -> Self {
        let distance = |pair: usize| {
            let samples = model.pairs[pair].samples;
            fixed_level(samples, share(pair) / model.clips()) / samples
        };
        Self {
            distances: by_pair(model, distance),
            targets_are_returns: model.known.moment.is_none(),
        }
    }

    /// For all value functions at once. Each side of each pair fails with probability `share`.
    pub fn uniform(model: &Counted, share: f64) -> Self {
        let distance = |pair: usize| {
            let samples = model.pairs[pair].samples;
            let shown = model.edge_range(pair).len() as f64;
            uniform_level(samples, shown, model.known.possible, share / model.clips()) / samples
        };
        Self {
            distances: by_pair(model, distance),
            targets_are_returns: false,
        }
    }
}

fn by_pair(model: &Counted, distance: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
    let pairs = (0..model.pairs.len()).into_par_iter();
    pairs.with_min_len(HEAVY_ITEMS).map(&distance).collect()
}
