//! One pair's outcomes, and which of them a draw of 32 bits picks.
//!
//! With few outcomes a draw is compared, as a signed number, with their cumulative probabilities, which
//! a vector does for all its lanes at once. With many it indexes an alias table. Which is used depends
//! on the model alone, so every lane type draws the same outcome.

use sa_core::kernel::{
    Lane,
    fearless_simd::{i32x8, prelude::*},
    prefetch,
};

/// Up to this many outcomes, a pair has loops of its own length.
pub(super) const FEW: usize = 4;

/// One of the equally likely cells of an alias table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// The least remainder of a draw that picks the second outcome.
    pub cut: u32,
    pub next: [u32; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Choice<'a> {
    /// Cut `i` is the greatest draw that picks outcome `i` or an earlier one. Past the number of
    /// `outcomes`, the cuts and the next states repeat the last.
    Compared {
        cuts: &'a [i32],
        next: &'a [u32],
        outcomes: usize,
    },
    Alias(&'a [Cell]),
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(super) choice: Choice<'a>,
    /// To be maximised, so a cost is negated. One for all, or one for each next state of the choice.
    pub(super) rewards: &'a [f64],
}

impl Row<'_> {
    /// How many next states it has in the table of those that are compared.
    #[inline(always)]
    pub fn compared(self) -> usize {
        if let Choice::Compared { next, .. } = self.choice {
            next.len()
        } else {
            0
        }
    }

    /// The reward and the next state, if nothing else can happen.
    #[inline(always)]
    pub fn certain(self) -> Option<(f64, usize)> {
        match self.choice {
            Choice::Compared { next: &[next], .. } => Some((self.rewards[0], next as usize)),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn reward(self, index: usize) -> f64 {
        if let &[shared] = self.rewards {
            shared
        } else {
            self.rewards[index]
        }
    }

    /// The reward and the next state that a draw picks.
    #[inline(always)]
    pub fn pick<S: Simd>(self, simd: S, draw: i32) -> (f64, usize) {
        match self.choice {
            Choice::Compared { cuts, next, .. } => {
                let mut passed = 0;
                if next.len() <= FEW {
                    for &cut in &cuts[..next.len() - 1] {
                        passed += usize::from(draw > cut);
                    }
                } else {
                    for &cuts in cuts.as_chunks().0 {
                        passed += i32x8::load_array(simd, cuts)
                            .simd_lt(draw)
                            .to_bitmask()
                            .count_ones() as usize;
                    }
                    // The remainder changes nothing, but spares checks of the index.
                    passed %= next.len();
                }
                (self.reward(passed), next[passed] as usize)
            }
            Choice::Alias(cells) => {
                let scaled = u64::from(draw as u32) * cells.len() as u64;
                let index = (scaled >> 32) as usize;
                let side = usize::from(scaled as u32 >= cells[index].cut);
                (
                    self.reward(2 * index + side),
                    cells[index].next[side] as usize,
                )
            }
        }
    }

    /// Asks for the cells that these draws would pick in a table like its own that follows it.
    #[inline(always)]
    pub fn fetch_following<L: Lane, const N: usize>(self, words: &[L::Word; N]) {
        if let Choice::Alias(cells) = self.choice {
            for words in words {
                for word in L::words(words) {
                    let index = ((word >> 32) * cells.len() as u64) >> 32;
                    prefetch(cells, cells.len() + index as usize);
                }
            }
        }
    }

    /// `reward + values[next]` for the outcome that each lane picks. The draws are from
    /// [`Lane::halves`].
    #[inline(always)]
    pub fn targets<L: Lane, const N: usize>(
        self,
        lane: L,
        words: &[L::Word; N],
        values: &[[L::Float; N]],
    ) -> [L::Float; N] {
        if let Choice::Compared {
            cuts,
            next,
            outcomes,
        } = self.choice
            && L::WIDTH > 1
        {
            let next = &next[..outcomes];
            // A reward that all outcomes share is added once, after the choice.
            return match *self.rewards {
                [shared] => add(
                    lane,
                    shared,
                    blend(lane, cuts, next, words, values, |_, value| value),
                ),
                ref rewards => {
                    let rewards = &rewards[..next.len()];
                    blend(
                        lane,
                        cuts,
                        next,
                        words,
                        values,
                        #[inline(always)]
                        |i, value| add(lane, rewards[i], value),
                    )
                }
            };
        }
        let mut targets = [lane.splat(0.0); N];
        for j in 0..N {
            let mut rewards = lane.splat(0.0);
            for i in 0..L::WIDTH {
                let (reward, next) = self.pick(lane.simd(), (L::words(&words[j])[i] >> 32) as i32);
                L::floats_mut(&mut rewards)[i] = reward;
                L::floats_mut(&mut targets[j])[i] = L::floats(&values[next][j])[i];
            }
            targets[j] = rewards + targets[j];
        }
        targets
    }
}

#[inline(always)]
fn add<L: Lane, const N: usize>(lane: L, term: f64, mut sums: [L::Float; N]) -> [L::Float; N] {
    for sum in &mut sums {
        *sum = lane.splat(term) + *sum;
    }
    sums
}

/// `target(i, values[next[i]])` for the outcome `i` that each lane picks.
#[inline(always)]
fn blend<L: Lane, const N: usize>(
    lane: L,
    cuts: &[i32],
    next: &[u32],
    words: &[L::Word; N],
    values: &[[L::Float; N]],
    target: impl Fn(usize, [L::Float; N]) -> [L::Float; N],
) -> [L::Float; N] {
    let mut targets = target(0, values[next[0] as usize]);
    // Copied one by one, the words stay in registers.
    let (cuts, words): (_, [_; N]) = (&cuts[..next.len() - 1], std::array::from_fn(|j| words[j]));
    for i in 1..next.len() {
        // A word's low half is 0, so that of the cut has no say.
        let cut = lane.splat_halves(cuts[i - 1]);
        let other = target(i, values[next[i] as usize]);
        for j in 0..N {
            targets[j] = L::select_above(words[j], cut, other[j], targets[j]);
        }
    }
    targets
}
