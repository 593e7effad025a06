//! How a share of `δ` becomes each pair's Kullback–Leibler distance.

use rayon::prelude::*;
use sa_theory::mean::{fixed_level, uniform_level};

use super::counted::Counted;
use crate::HEAVY_ITEMS;

/// The `j`-th pair to be tried gets `δ/(20j)`. Those shares sum to less than `δ` over 10⁸ pairs.
const HARMONIC_SUM: f64 = 20.0;

/// Up to this many declared pairs share `δ` evenly. Of more, a log is likely to show only a part.
const EVEN_PAIRS: usize = 20_000;

/// Claim B3. The number by which a share of `δ` is divided, for each of the pairs that were `tried`.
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
    /// With independent cut-offs, the same for where its steps went on to, among those that show it. It is
    /// otherwise empty.
    pub onward: Vec<f64>,
    /// Whether the targets lie in the range of returns, as those of a true value function do if the rewards
    /// have a range, and no step's reward is put with the next states of others.
    pub targets_are_returns: bool,
}

impl Levels {
    /// Claim B1, `β`. For one value function that was fixed before the data. Each pair fails with probability
    /// `share`, which the steps of a horizon divide among them (claim H1).
    pub fn fixed(model: &Counted, share: impl Fn(usize) -> f64 + Sync) -> Self {
        let events = events(model) * model.copies() as f64;
        let level = |pair: usize, samples: f64| fixed_level(samples, share(pair) / events);
        let distance = |pair: usize| {
            let samples = model.pairs[pair].samples;
            level(pair, samples) / samples
        };
        Self {
            distances: by_pair(model, distance),
            onward: onward(model, level),
            targets_are_returns: model.known.moment.is_none() && !model.known.independent_cutoffs,
        }
    }

    /// Claims B2 and B4, `β′`. For all value functions at once. Each side of each pair fails with probability
    /// `share`. That one event serves all the steps of a horizon (claim H1).
    pub fn uniform(model: &Counted, share: f64) -> Self {
        if let Some(steps) = model.horizon() {
            let once = Self::uniform(model.one_step(), share);
            return Self {
                distances: once.distances.repeat(steps),
                onward: once.onward.repeat(steps),
                ..once
            };
        }
        let (possible, share) = (model.known.possible, share / events(model));
        let states_shown = |pair: usize| model.onward_edges(pair).len() as f64;
        let distance = |pair: usize| {
            let samples = model.pairs[pair].samples;
            let level = if model.cut_off_edge(pair).is_some() {
                // The end counts as shown, and going on to any state at all is one more outcome.
                let outcomes = states_shown(pair) + f64::from(u8::from(model.known.can_end)) + 1.0;
                uniform_level(samples, outcomes, possible + 1.0, share / outcomes)
            } else {
                let shown = model.edge_range(pair).len() as f64;
                uniform_level(samples, shown, possible, share)
            };
            level / samples
        };
        let level = |pair, samples| uniform_level(samples, states_shown(pair), possible, share);
        Self {
            distances: by_pair(model, distance),
            onward: onward(model, level),
            targets_are_returns: false,
        }
    }
}

/// Claims B5 and B12. How many events share each pair's part of `δ`.
fn events(model: &Counted) -> f64 {
    model.clips()
        * if model.known.independent_cutoffs {
            2.0
        } else {
            1.0
        }
}

/// Claim B5. The distances of [`Levels::onward`], given the `level` of a pair with so many samples.
fn onward(model: &Counted, level: impl Fn(usize, f64) -> f64 + Sync) -> Vec<f64> {
    if !(model.known.independent_cutoffs && model.has_cut_offs) {
        return Vec::new();
    }
    by_pair(model, |pair| {
        let samples = model.onward_share(pair) * model.pairs[pair].samples;
        if samples > 0.0 {
            level(pair, samples) / samples
        } else {
            f64::INFINITY
        }
    })
}

fn by_pair(model: &Counted, distance: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
    let pairs = (0..model.pairs.len()).into_par_iter();
    pairs.with_min_len(HEAVY_ITEMS).map(&distance).collect()
}
