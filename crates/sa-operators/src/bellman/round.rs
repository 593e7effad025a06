//! The kernel of a certified run: many draws of every pair at one point, counted by outcome.
//!
//! The pairs draw in the order of `Chunk::for_each`, and each that has several outcomes takes as many
//! vectors from the run's one stream. So a thread can jump to where any tile starts in the stream, and however
//! the tiles are shared out, every pair gets the draws that it would get on one thread.

use sa_core::{
    Streams, Tally,
    kernel::{
        Offsets, TallySection,
        fearless_simd::{Level, prelude::*},
        share,
    },
    with_simd,
};

use super::ModelSampler;
use crate::draw::{MOST_COUNTED, Outcomes, vectors_for};

/// About the nanoseconds that a pair takes in a round, beside its draws.
const PAIR_TIME: f64 = 5.0;

/// The same for a draw: for each outcome that it is compared with, or if it goes through an alias table.
const COMPARED_TIME: f64 = 0.04;
const ALIASED_TIME: f64 = 1.5;

/// What it takes to cut a round into pieces.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    /// By tile, and after the last: how many pairs come before it, and how many of those draw.
    starts: Vec<(usize, u64)>,
    /// The nanoseconds of one draw of every pair.
    draw_time: f64,
}

impl Workload {
    fn new(outcomes: &Outcomes) -> Self {
        let mut starts = vec![(0, 0)];
        let mut drawing = 0;
        for chunk in &outcomes.chunks {
            for tile in &chunk.tiles {
                chunk.for_each(tile, |_, row| drawing += u64::from(row.certain().is_none()));
                starts.push((chunk.pairs.start + tile.pairs.end, drawing));
            }
        }
        let (compared, aliased) = outcomes.effort();
        let draw_time = COMPARED_TIME * compared as f64 + ALIASED_TIME * aliased as f64;
        Self { starts, draw_time }
    }

    /// The pairs at which each thread's tiles end, in a round of `count` draws.
    fn cut(&self, count: u64) -> Vec<usize> {
        let tiles = self.starts.len() - 1;
        let time = PAIR_TIME * self.starts[tiles].0 as f64 + self.draw_time * count as f64;
        let pieces = share::piece_count(time as u64).min(tiles);
        let end = |piece: usize| self.starts[tiles * piece / pieces].0;
        (1..=pieces).map(end).collect()
    }

    /// How many pairs draw before the tile that starts at `pair`.
    fn drawing_before(&self, pair: usize) -> u64 {
        self.starts[self.starts.partition_point(|start| start.0 < pair)].1
    }
}

/// Adds `count` draws of every pair to a tally in the plain max norm.
pub(super) fn draw(model: &ModelSampler, count: u64, streams: &mut Streams, tally: &mut Tally) {
    let workload = model
        .workload
        .get_or_init(|| Workload::new(&model.outcomes));
    let values = model.discounted_values(tally.point());
    let vectors_before = |pair| workload.drawing_before(pair) * vectors_for(count);
    let add = |streams: &mut Streams, section: &mut TallySection| {
        with_simd!(Level::new(), simd => draw_section(simd, model, &values, count, streams, section));
    };
    tally.add_by_sections(count, &workload.cut(count), streams, vectors_before, add);
}

/// `values` is `γV` by state, signed as the rewards are. It calls nothing, so that the streams can stay in
/// registers.
#[inline(always)]
fn draw_section<S: Simd>(
    simd: S,
    model: &ModelSampler,
    values: &[f64],
    count: u64,
    streams: &mut Streams,
    section: &mut TallySection,
) {
    let sign = model.structure.sign;
    let mut vectors = streams.vectors(simd);
    for chunk in &model.outcomes.chunks {
        for tile in &chunk.tiles {
            let first = chunk.pairs.start + tile.pairs.start;
            if !section.coordinates().contains(&first) {
                continue;
            }
            chunk.for_each(
                tile,
                #[inline(always)]
                |place, row| {
                    let pair = first + place.pair();
                    let q = section.point()[pair];
                    let mut offsets = Offsets::NONE;
                    let mut add = |reward: f64, next: usize, times: f64| {
                        offsets.add(sign * (reward + values[next]) - q, times)
                    };
                    let mut left = count;
                    if let Some((reward, next)) = row.certain() {
                        add(reward, next, std::mem::take(&mut left) as f64);
                    }
                    while left > 0 {
                        let size = left.min(MOST_COUNTED);
                        row.count(simd, &mut vectors, size as usize, &mut add);
                        left -= size;
                    }
                    section.add(pair, offsets);
                },
            );
        }
    }
    streams.go_on_from(vectors);
}
