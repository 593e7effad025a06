//! An interval for the mean return of independent episodes, in memory that grows with their logarithm.

use libm::{exp, log, log1p};
use serde::{Deserialize, Serialize};

use crate::{Interval, counts::Rewards};

/// There are 2 to this power blocks for each doubling of the episodes.
const BLOCK_BITS: u32 = 6;

/// The stakes `λ_k` are this one, and each half of the one before.
const LARGEST_STAKE: f64 = 0.9;
const STAKES: usize = 18;

/// A bet whose logarithm is this far below the level is left out, which is safe.
const NEXT_TO_NOTHING: f64 = -7.0;

const BISECTIONS: usize = 32;

/// The weights `p_k` are even on the stakes above this one, and in proportion to the stakes below it.
#[derive(Clone, Copy)]
pub(crate) struct Prior(f64);

impl Prior {
    /// For 20 to a million episodes.
    pub const LOGGED: Self = Self(0.015);
    /// For the hundreds or thousands that get through a replay. With more, the counts do better.
    pub const REPLAYED: Self = Self(0.08);

    /// Each stake, with the logarithm of its weight.
    fn stakes(self) -> [(f64, f64); STAKES] {
        let stakes: [f64; STAKES] =
            std::array::from_fn(|k| libm::ldexp(LARGEST_STAKE, -(k as i32)));
        let total: f64 = stakes.iter().map(|stake| stake.min(self.0)).sum();
        stakes.map(|stake| (stake, log(stake.min(self.0) / total)))
    }
}

/// How an interval is made from a [`Sample`].
#[derive(Clone, Copy)]
pub(crate) struct Betting {
    pub prior: Prior,
    /// Any first `n` episodes may be used, if `n` is at least this. With infinity, only all of them together.
    pub fewest: f64,
    /// Whether only the total of the first `n` returns is that of independent episodes.
    pub knows_only_totals: bool,
}

/// What is known of some episodes' returns. They are numbered from 0, and may be added in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// By block: how far each return is surely above the range's low end, and how far below its high end.
    blocks: Vec<Option<[Rewards; 2]>>,
}

/// The block of an episode.
fn block_of(number: u64) -> usize {
    let shift = (number | 1 << BLOCK_BITS).ilog2() - BLOCK_BITS;
    (u64::from(shift << BLOCK_BITS) + (number >> shift)) as usize
}

impl Sample {
    /// Adds an episode, given how far it is surely from each end of the range.
    pub fn add(&mut self, number: u64, margins: [f64; 2]) {
        let block = self.block(block_of(number));
        let sides = block.get_or_insert(margins.map(Rewards::beginning_at));
        for (side, margin) in sides.iter_mut().zip(margins) {
            side.add(margin, 1.0);
        }
    }

    /// Adds other episodes. Their numbers then mean nothing.
    pub fn merge(&mut self, other: &Self) {
        for (index, &theirs) in other.blocks.iter().enumerate() {
            match (self.block(index), theirs) {
                (Some(own), Some(theirs)) => (0..2).for_each(|side| own[side].merge(&theirs[side])),
                (own, theirs) => *own = own.or(theirs),
            }
        }
    }

    fn block(&mut self, index: usize) -> &mut Option<[Rewards; 2]> {
        crate::counts::grown(&mut self.blocks, index as u32)
    }

    fn side(&self, side: usize) -> impl Iterator<Item = &Rewards> {
        self.blocks.iter().flatten().map(move |sides| &sides[side])
    }

    pub fn count(&self) -> f64 {
        self.side(0).map(|block| block.sums.count).sum()
    }

    /// The mean and the variance of one side's margins.
    pub fn moments(&self, side: usize) -> (f64, f64) {
        let mut blocks = self.side(side).copied();
        let Some(mut all) = blocks.next() else {
            return (0.0, 0.0);
        };
        blocks.for_each(|block| all.merge(&block));
        (all.base + all.sums.mean(), all.sums.variance())
    }

    /// The least and the most that the returns' own mean can be.
    pub fn mean(&self, range: Interval) -> Interval {
        Interval::new(
            range.low + self.moments(0).0,
            range.high - self.moments(1).0,
        )
    }

    /// Claim E1. An interval for the true mean, each of whose ends fails with at most half of `risk`, and how many
    /// episodes it used.
    pub fn interval(&self, range: Interval, betting: Betting, risk: f64) -> (Interval, f64) {
        let [above, below] =
            [0, 1].map(|side| self.floor(side, range.width(), betting, risk / 2.0));
        let interval = Interval::new(range.low + above.0, range.high - below.0);
        let rounding = Interval::around(0.0, 1e-9 * range.magnitude());
        ((interval + rounding).intersect(range), above.1.max(below.1))
    }

    /// Claim E1. The largest `m` at which some `W_n` of one side reaches `1/risk`, and that `n`.
    pub fn floor(&self, side: usize, width: f64, betting: Betting, risk: f64) -> (f64, f64) {
        let spread = |block| match betting.knows_only_totals {
            true => TwoPoints::at_the_ends(block, width),
            false => TwoPoints::with_moments_of(block),
        };
        let blocks: Vec<_> = self.side(side).map(spread).collect();
        let stakes = betting.prior.stakes();
        let means = blocks.iter().map(|block| block.mean);
        // No bet gains unless some block's mean is above `m`.
        let (mut low, mut high) = (0.0, means.fold(0.0, f64::max).min(width));
        let mut used = 0.0;
        for _ in 0..if high > 0.0 { BISECTIONS } else { 0 } {
            let middle = (low + high) / 2.0;
            match first_win(&blocks, &stakes, middle, betting.fewest, -log(risk)) {
                Some(episodes) => (low, used) = (middle, episodes),
                None => high = middle,
            }
        }
        (low, used)
    }
}

/// The first `n` that may be used at which `ln W_n(mean)` reaches the `level`.
fn first_win(
    blocks: &[TwoPoints],
    stakes: &[(f64, f64); STAKES],
    mean: f64,
    fewest: f64,
    level: f64,
) -> Option<f64> {
    // As `ln(1 + x) ≤ x`, a bet's logarithm never rises by more than its stake times this.
    let (mut gain, mut most_gain) = (0.0, 0.0);
    for block in blocks {
        gain += block.count * (block.mean / mean - 1.0);
        most_gain = f64::max(most_gain, gain);
    }
    let may_count = |&(stake, log_weight): &(f64, f64)| {
        log_weight - level + stake * most_gain > NEXT_TO_NOTHING
    };
    let in_play = stakes.iter().rposition(may_count)? + 1;
    let log_wealth = &mut stakes.map(|(_, log_weight)| log_weight - level)[..in_play];
    let mut episodes = 0.0;
    for (place, block) in blocks.iter().enumerate() {
        episodes += block.count;
        for &(value, count) in block.points.iter().filter(|point| point.1 > 0.0) {
            let gain = value / mean - 1.0;
            for (wealth, (stake, _)) in log_wealth.iter_mut().zip(stakes) {
                *wealth += count * log1p(stake * gain);
            }
        }
        let may_stop = episodes >= fewest || place + 1 == blocks.len();
        let worth_adding = log_wealth
            .iter()
            .filter(|&&wealth| wealth > NEXT_TO_NOTHING);
        if may_stop && worth_adding.map(|&wealth| exp(wealth)).sum::<f64>() >= 1.0 {
            return Some(episodes);
        }
    }
    None
}

/// Claim E2. Two values, with how many episodes have each, on which no bet gains more than on a block's own.
struct TwoPoints {
    points: [(f64, f64); 2],
    count: f64,
    mean: f64,
}

impl TwoPoints {
    /// At the block's least value and one other, with its mean and its variance.
    fn with_moments_of(block: &Rewards) -> Self {
        let (mean, least) = (mean_of(block), block.seen.low);
        let upper = mean + block.sums.variance() / (mean - least);
        // Where all are equal that is not a number, and gives way.
        Self::between(least, upper.min(block.seen.high), block)
    }

    /// At 0 and the width of the range, with its mean.
    fn at_the_ends(block: &Rewards, width: f64) -> Self {
        Self::between(0.0, width, block)
    }

    fn between(lower: f64, upper: f64, block: &Rewards) -> Self {
        let (count, mean) = (block.sums.count, mean_of(block));
        let share = if upper > lower {
            ((mean - lower) / (upper - lower)).min(1.0)
        } else {
            0.0
        };
        Self {
            points: [(lower, count * (1.0 - share)), (upper, count * share)],
            count,
            mean,
        }
    }
}

fn mean_of(block: &Rewards) -> f64 {
    block
        .seen
        .nearest(block.base + block.sums.mean() - block.rounding())
}
