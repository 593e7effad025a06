//! Drawing from a model, for algorithms that take their own steps.

use std::{hint::select_unpredictable, ops::Range};

use rand::RngCore;
use sa_core::{
    Generator, SamplingError,
    kernel::fearless_simd::{Level, f64x8, prelude::*, u64x8},
    with_simd,
};

use super::{Alias, Gather, MOST_LANES, Spans, locate, locate_in};
use crate::Mdp;

/// Pairs with up to this many outcomes are drawn a vector at a time.
const MOST_COMPARED: usize = 24;

/// How many pairs are drawn before any is handed out.
const BATCH: usize = 64;

/// The increment and the multipliers of SplitMix64, whose words can be made side by side.
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;
const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// A cell of an alias table, in words that vectors can load: the cut, the two next states in a half each, and
/// the bits of each reward. A remainder below the cut picks the first outcome.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Cell([u64; 4]);

/// One outcome of each of a vector of pairs. A word above the cut prefers it to those before it.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Layer {
    cut: [u64; MOST_LANES],
    next: [u64; MOST_LANES],
    reward: [f64; MOST_LANES],
}

#[repr(align(64))]
struct Batch {
    next: [[u64; MOST_LANES]; BATCH / MOST_LANES],
    reward: [[f64; MOST_LANES]; BATCH / MOST_LANES],
}

/// Fast draws from a model, for an [`UpdateRule`](sa_core::UpdateRule).
///
/// A next state is [`Mdp::end`] when the episode ends. Rewards and values keep the model's sign, so for
/// costs the best is the least.
///
/// ```
/// use sa_operators::{ModelDraws, problems, sa_core::stream};
///
/// // One step of Q-learning on every pair.
/// let model = ModelDraws::new(problems::by_name("garnet:5,2,3", None)?.mdp);
/// let (mut q, mut values, mut rng) = (vec![0.0; 10], Vec::new(), stream(7, 0, 0));
/// model.best_values(&q, &mut values);
/// model.draw_every_pair(&mut rng, |pair, next, reward| q[pair] += 0.5 * (reward + 0.9 * values[next] - q[pair]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelDraws {
    mdp: Mdp,
    /// The cells of each pair, and the pairs of each state.
    tables: Spans,
    pub(crate) pairs: Spans,
    cells: Vec<Cell>,
    /// By vector of pairs: its layers, or none if a pair has too many outcomes.
    vectors: Vec<Range<usize>>,
    layers: Vec<Layer>,
    pub(crate) sign: f64,
    level: Level,
}

impl Layer {
    /// Outcome number `index` of each of these pairs. Where there is none, no word is above the cut.
    fn new(mdp: &Mdp, pairs: Range<usize>, index: usize) -> Self {
        let mut layer = Self {
            cut: [u64::MAX; MOST_LANES],
            next: [0; MOST_LANES],
            reward: [0.0; MOST_LANES],
        };
        for (lane, pair) in pairs.enumerate() {
            if let Some(outcome) = mdp.outcomes(pair).nth(index) {
                let before: f64 = mdp.outcomes(pair).take(index).map(|o| o.probability).sum();
                layer.cut[lane] = (before * 2f64.powi(64)) as u64;
                layer.next[lane] = outcome.next as u64;
                layer.reward[lane] = outcome.reward;
            }
        }
        layer
    }
}

impl ModelDraws {
    /// Lays out the model's outcomes. For discount 1, pass [`Mdp::episodic`].
    pub fn new(mdp: Mdp) -> Self {
        let (mut tables, mut cells) = (Vec::new(), Vec::with_capacity(mdp.outcome_count()));
        for pair in 0..mdp.pair_count() {
            let outcomes: Vec<_> = mdp.outcomes(pair).map(|o| (o.probability, o)).collect();
            tables.push(cells.len()..cells.len() + outcomes.len());
            cells.extend(Alias::new(&outcomes).cells().map(|(cut, [own, other])| {
                let next = own.next as u64 | (other.next as u64) << 32;
                Cell([cut, next, own.reward.to_bits(), other.reward.to_bits()])
            }));
        }
        let (mut vectors, mut layers) = (Vec::new(), Vec::new());
        for (index, tables) in tables.chunks(MOST_LANES).enumerate() {
            let pairs = index * MOST_LANES..index * MOST_LANES + tables.len();
            let most = tables.iter().map(Range::len).max();
            let count = most.filter(|&most| most <= MOST_COMPARED).unwrap_or(0);
            vectors.push(layers.len()..layers.len() + count);
            layers.extend((0..count).map(|outcome| Layer::new(&mdp, pairs.clone(), outcome)));
        }
        Self {
            pairs: Spans::new((0..mdp.state_count()).map(|state| mdp.pairs(state))),
            sign: mdp.objective().sign(),
            level: Level::new(),
            mdp,
            tables: Spans::new(tables.into_iter()),
            cells,
            vectors,
            layers,
        }
    }

    /// The model.
    #[inline(always)]
    pub fn mdp(&self) -> &Mdp {
        &self.mdp
    }

    /// The next state and the reward of one pair. It takes one word from `rng`.
    ///
    /// # Panics
    ///
    /// If there is no such pair.
    #[inline(always)]
    pub fn draw(&self, pair: usize, rng: &mut Generator) -> (usize, f64) {
        self.outcome(pair, rng.next_u64())
    }

    #[inline(always)]
    fn outcome(&self, pair: usize, word: u64) -> (usize, f64) {
        let (first, count) = self.tables.get(pair);
        let (index, remainder) = locate(word, count);
        let [cut, next, rewards @ ..] = &self.cells[first + index].0;
        let side = usize::from(remainder >= *cut);
        (
            (next >> (32 * side)) as u32 as usize,
            f64::from_bits(rewards[side]),
        )
    }

    /// The first half of [`draw`](Self::draw) in each lane: the cell that a word falls in, and how far into it.
    #[inline(always)]
    pub(crate) fn find_cells<L: Gather>(
        &self,
        lane: L,
        pairs: &L::Word,
        words: L::Word,
    ) -> [L::Word; 2] {
        let (first, count) = self.tables.gather(lane, pairs);
        let (index, remainder) = locate_in(lane, words, count);
        [L::wrapping_add(first, index), remainder]
    }

    /// The second half: the next states and the rewards.
    #[inline(always)]
    pub(crate) fn open_cells<L: Gather>(
        &self,
        lane: L,
        [cells, remainder]: &[L::Word; 2],
    ) -> (L::Word, L::Float) {
        let (all, cells) = (&self.cells[..], L::words(cells));
        let [cut, next, own, other] = lane.word_columns(
            #[inline(always)]
            |i| &all[cells[i] as usize].0,
        );
        let is_own = L::less_word(*remainder, cut);
        let next = L::select_word(is_own, next & lane.splat_word(u32::MAX.into()), next >> 32);
        (next, L::from_bits(L::select_word(is_own, own, other)))
    }

    /// Draws for every pair independently, and calls `visit(pair, next state, reward)` for each in order. It
    /// takes one word from `rng`, which seeds a stream for the pairs.
    #[inline(always)]
    pub fn draw_every_pair(&self, rng: &mut Generator, mut visit: impl FnMut(usize, usize, f64)) {
        let seed = rng.next_u64();
        let mut batch = Batch {
            next: [[0; MOST_LANES]; _],
            reward: [[0.0; MOST_LANES]; _],
        };
        let pairs = self.mdp.pair_count();
        for first in (0..pairs).step_by(BATCH) {
            self.fill(seed, first, &mut batch);
            let (next, reward) = (batch.next.as_flattened(), batch.reward.as_flattened());
            for index in 0..BATCH.min(pairs - first) {
                visit(first + index, next[index] as usize, reward[index]);
            }
        }
    }

    /// Draws for the pairs from `first` on.
    fn fill(&self, seed: u64, first: usize, batch: &mut Batch) {
        with_simd!(self.level, simd => {
            let mut counters = u64x8::from_fn(simd, |lane| (lane as u64 + 1).wrapping_mul(INCREMENT))
                + seed.wrapping_add((first as u64).wrapping_mul(INCREMENT));
            let places = batch.next.iter_mut().zip(&mut batch.reward);
            let vectors = self.vectors[first / MOST_LANES..].iter().zip(places);
            for (index, (layers, (next, reward))) in vectors.enumerate() {
                let words = scramble(counters);
                counters += INCREMENT.wrapping_mul(MOST_LANES as u64);
                if let Some((lowest, others)) = self.layers[layers.clone()].split_first() {
                    // A constant length unrolls the loop.
                    (*next, *reward) = match others.len() {
                        1 => compare(simd, words, lowest, &others[..1]),
                        2 => compare(simd, words, lowest, &others[..2]),
                        _ => compare(simd, words, lowest, others),
                    };
                    continue;
                }
                let pairs = first + index * MOST_LANES..self.mdp.pair_count();
                for (lane, (pair, word)) in pairs.zip(words.to_array()).enumerate() {
                    let outcome = self.outcome(pair, word);
                    (next[lane], reward[lane]) = (outcome.0 as u64, outcome.1);
                }
            }
        });
    }

    /// Sets `values` to each state's best Q-value, and then 0 for the end.
    ///
    /// # Panics
    ///
    /// If `q` lacks an entry for some pair.
    #[inline(always)]
    pub fn best_values(&self, q: &[f64], values: &mut Vec<f64>) {
        values.resize(self.mdp.state_count() + 1, 0.0);
        let q = &q[..self.mdp.pair_count()];
        match self.pairs.even {
            Some(2) => self.best_of_each::<2>(q, values),
            Some(4) => self.best_of_each::<4>(q, values),
            _ => {
                for (value, ends) in values.iter_mut().zip(self.mdp.first_pairs().windows(2)) {
                    *value = self.best(&q[ends[0] as usize..ends[1] as usize]);
                }
            }
        }
        values[self.mdp.end()] = 0.0;
    }

    #[inline(always)]
    fn best_of_each<const ACTIONS: usize>(&self, q: &[f64], values: &mut [f64]) {
        for (value, q) in values.iter_mut().zip(q.as_chunks::<ACTIONS>().0) {
            *value = self.best(q);
        }
    }

    /// The best of one state's Q-values, or 0 if it has none.
    #[inline(always)]
    pub fn best(&self, q: &[f64]) -> f64 {
        let Some((&first, others)) = q.split_first() else {
            return 0.0;
        };
        let others = others.iter();
        if self.sign > 0.0 {
            others.fold(first, |best, &q| select_unpredictable(best > q, best, q))
        } else {
            others.fold(first, |best, &q| select_unpredictable(best < q, best, q))
        }
    }

    /// How far so many draws of one pair each can be from the model's, in all.
    pub fn sampling_error(&self, draws: usize) -> SamplingError {
        let most = self.tables.longest;
        // Each cut of a layer is a sum, which may be rounded once for each outcome.
        let compared = f64::EPSILON * most.min(MOST_COMPARED).pow(2) as f64;
        SamplingError::within(draws as f64 * Alias::<usize>::rounding_of(most).max(compared))
    }
}

/// The words of SplitMix64 at these values of its counter.
#[inline(always)]
fn scramble<S: Simd>(z: u64x8<S>) -> u64x8<S> {
    let z = (z ^ (z >> 30)) * MULTIPLIERS[0];
    let z = (z ^ (z >> 27)) * MULTIPLIERS[1];
    z ^ (z >> 31)
}

/// For each lane, the outcome of the last layer whose cut its word is above.
#[inline(always)]
fn compare<S: Simd>(
    simd: S,
    words: u64x8<S>,
    lowest: &Layer,
    others: &[Layer],
) -> ([u64; MOST_LANES], [f64; MOST_LANES]) {
    let mut next = u64x8::load_array(simd, lowest.next);
    let mut reward = f64x8::load_array(simd, lowest.reward);
    for layer in others {
        let is_above = words.simd_gt(u64x8::load_array(simd, layer.cut));
        next = is_above.select(u64x8::load_array(simd, layer.next), next);
        reward = is_above.select(f64x8::load_array(simd, layer.reward), reward);
    }
    (next.to_array(), reward.to_array())
}
