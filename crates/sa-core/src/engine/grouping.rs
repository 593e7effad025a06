//! How many replicates go in a block, and whether threads share one. It changes no number.

use crate::kernel::BlockLayout;

/// Threads that share a block wait for each other at every step, and read each other's values. So they
/// share only if whole blocks would leave them idle for more than this part of the run.
const MOST_IDLE: f64 = 1.0 / 3.0;

/// What a block pays to read the model, in units of the work on one vector of replicates.
const MODEL_COST: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grouping {
    pub width: u64,
    pub share: bool,
}

impl Grouping {
    /// For `count` replicates, where a vector holds `lanes` of them.
    pub fn new(count: u64, threads: u64, layout: BlockLayout, lanes: usize) -> Self {
        let widest = layout.width.max(1) as u64;
        let width = if layout.divisible {
            quickest_width(count, threads, widest, lanes as u64).min(count)
        } else {
            count.div_ceil(threads)
        };
        let width = if width < layout.least_width as u64 {
            1
        } else {
            width.clamp(1, widest)
        };
        let blocks = count.div_ceil(width);
        let turns = blocks.div_ceil(threads) as f64 * threads as f64;
        Self {
            width,
            share: layout.divisible && (blocks as f64) < (1.0 - MOST_IDLE) * turns,
        }
    }
}

/// Of `widest` and its halves down to one vector, the width at which the last thread ends soonest.
fn quickest_width(count: u64, threads: u64, widest: u64, lanes: u64) -> u64 {
    let time = |width: u64| {
        let rounds = count.div_ceil(width).div_ceil(threads);
        rounds as f64 * (width as f64 / lanes as f64 + MODEL_COST)
    };
    std::iter::successors(Some(widest), |&width| {
        (width / 2 >= lanes).then_some(width / 2)
    })
    .min_by(|&a, &b| time(a).total_cmp(&time(b)))
    .unwrap_or(widest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The width, and whether it is shared, for a model of many chunks and vectors of eight.
    fn large(count: u64, threads: u64, width: usize) -> (u64, bool) {
        let layout = BlockLayout {
            width,
            least_width: 2,
            divisible: true,
        };
        let Grouping { width, share } = Grouping::new(count, threads, layout, 8);
        (width, share)
    }

    #[test]
    fn threads_with_whole_blocks_share_none() {
        for threads in [1, 2, 8, 16] {
            assert_eq!(large(256, threads, 16), (16, false));
            assert_eq!(large(2048, threads, 32), (32, false));
        }
    }

    #[test]
    fn blocks_get_narrower_before_they_are_shared() {
        assert_eq!(large(256, 8, 32), (32, false));
        assert_eq!(large(256, 16, 32), (16, false));
        assert_eq!(large(256, 32, 32), (8, false));
        assert_eq!(large(256, 64, 32), (8, true));
        assert_eq!(large(64, 8, 16), (8, false));
        assert_eq!(large(64, 16, 16), (8, true));
    }

    #[test]
    fn a_last_round_for_few_threads_is_avoided() {
        // Nine blocks of 32 would keep seven threads idle for half of the run.
        assert_eq!(large(288, 8, 32), (16, false));
    }

    #[test]
    fn a_few_replicates_share_one_block() {
        assert_eq!(large(7, 2, 16), (7, true));
        assert_eq!(large(1, 16, 16), (1, true));
        assert_eq!(large(7, 1, 16), (7, false));
    }

    #[test]
    fn a_small_model_is_split_evenly_and_never_shared() {
        let small = |count, threads| Grouping::new(count, threads, BlockLayout::of_width(32), 8);
        let whole = |width| Grouping {
            width,
            share: false,
        };
        assert_eq!(small(256, 16), whole(16));
        assert_eq!(small(7, 16), whole(1));
        assert_eq!(small(u64::MAX, 8), whole(32));
        assert_eq!(small(0, 8), whole(1));
    }
}
