//! The kernel of a certified run: many draws of every pair at one point, counted by outcome.
//!
//! The pairs take their *turns* in the order of [`Chunk::for_each`], and each that has several outcomes takes
//! as many vectors from the run's one stream. So a thread can jump to where any turn starts in the stream, and
//! however the turns are shared out, every pair gets the draws that it would get on one thread.

use std::ops::Range;

use sa_core::{
    Streams, Tally,
    kernel::{
        OffsetTile, Offsets, TallySection, apart,
        fearless_simd::{Level, prelude::*},
        share,
    },
    with_simd,
};

use super::ModelSampler;
use crate::draw::{Chunk, MOST_COUNTED, Outcomes, ROOM, Room, TILE, Tile, vectors_for};

const _: () = assert!(TILE <= OffsetTile::LEN, "a tile goes into one batch");

/// About the nanoseconds that a pair takes in a round, beside its draws.
const PAIR_TIME: f64 = 5.0;

/// The same for a draw: for each outcome that it is compared with, or if it goes through an alias table.
const COMPARED_TIME: f64 = 0.04;
const ALIASED_TIME: f64 = 1.5;

/// What it takes to cut a round into pieces.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    /// By turn, and after the last: how many earlier pairs draw.
    drawing_before: Vec<u32>,
    /// The mean nanoseconds of a draw.
    draw_time: f64,
    /// Whether any pair stores its draws.
    needs_room: bool,
}

impl Workload {
    fn new(outcomes: &Outcomes) -> Self {
        let mut drawing_before = vec![0];
        let mut drawing = 0;
        let mut needs_room = false;
        for chunk in &outcomes.chunks {
            for tile in &chunk.tiles {
                chunk.for_each(tile, |_, row| {
                    drawing += u32::from(row.certain().is_none());
                    drawing_before.push(drawing);
                    needs_room |= row.needs_room();
                });
            }
        }
        let (compared, aliased) = outcomes.effort();
        let time = COMPARED_TIME * compared as f64 + ALIASED_TIME * aliased as f64;
        Self {
            drawing_before,
            needs_room,
            draw_time: time / f64::from(drawing.max(1)),
        }
    }

    /// About the nanoseconds before a turn, in a round of `count` draws.
    fn time_before(&self, turn: usize, count: u64) -> f64 {
        let draws = f64::from(self.drawing_before[turn]) * count as f64;
        PAIR_TIME * turn as f64 + self.draw_time * draws
    }

    /// The turns at which pieces of about equal work end, if there is enough for several threads.
    fn cut(&self, count: u64) -> Option<Vec<usize>> {
        let pairs = self.drawing_before.len() - 1;
        let time = self.time_before(pairs, count);
        let pieces = share::piece_count(time as u64).min(pairs);
        let end = |piece: usize| {
            let due = time * piece as f64 / pieces as f64;
            let (mut early, mut late) = (0, pairs);
            while early < late {
                let middle = early.midpoint(late);
                if self.time_before(middle, count) < due {
                    early = middle + 1;
                } else {
                    late = middle;
                }
            }
            late
        };
        (pieces > 1).then(|| (1..pieces).map(end).chain([pairs]).collect())
    }
}

/// Adds `count` draws of every pair to a tally in the plain max norm.
pub(super) fn draw(model: &ModelSampler, count: u64, streams: &mut Streams, tally: &mut Tally) {
    let workload = model
        .workload
        .get_or_init(|| Workload::new(&model.outcomes));
    let round = Round {
        needs_room: workload.needs_room,
        model,
        count,
        values: model.structure.discounted_values(tally.point()),
    };
    let Some(ends) = workload.cut(count) else {
        tally.add_by_coordinate(count, |all| round.take_turns(streams, all));
        return;
    };
    tally.add_by_sections(
        count,
        &ends,
        streams,
        |turn| u64::from(workload.drawing_before[turn]) * vectors_for(count),
        |streams, section| round.take_turns(streams, section),
    );
}

struct Round<'a> {
    model: &'a ModelSampler,
    count: u64,
    needs_room: bool,
    /// `γV` by state, signed as the rewards are.
    values: Vec<f64>,
}

impl Round<'_> {
    /// Takes the turns with the numbers of the section's coordinates. Only in a tile that the section cuts
    /// do they fall to pairs outside it.
    #[inline(never)]
    fn take_turns(&self, streams: &mut Streams, section: &mut TallySection) {
        let turns = section.coordinates();
        // Clearing it would take a good part of a small model's round.
        let room: &mut Room = if self.needs_room {
            &mut [[0; _]; ROOM]
        } else {
            &mut []
        };
        with_simd!(Level::new(), simd => for chunk in &self.model.outcomes.chunks {
            for tile in &chunk.tiles[tiles_with(&turns, &chunk.pairs)] {
                let pairs = chunk.pairs.start + tile.pairs.start..chunk.pairs.start + tile.pairs.end;
                let point = &section.point()[pairs.clone()];
                let own = turns.start.saturating_sub(pairs.start)..turns.end - pairs.start;
                let mut batch = OffsetTile::NONE;
                apart(simd, #[inline(always)] || {
                    self.fill(simd, (chunk, tile), own, point, (streams, room), &mut batch);
                });
                section.add(simd, pairs, &batch);
            }
        });
    }

    /// Takes some turns of one tile. The turns and the point start at its first pair.
    ///
    /// It calls nothing, so that the streams can stay in registers.
    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        (chunk, tile): (&Chunk, &Tile),
        turns: Range<usize>,
        point: &[f64],
        (streams, room): (&mut Streams, &mut Room),
        batch: &mut OffsetTile,
    ) {
        let count = self.count;
        let values = &self.values[..];
        let sign = self.model.structure.sign;
        let mut vectors = streams.vectors(simd);
        let mut turn = 0;
        chunk.for_each(
            tile,
            #[inline(always)]
            |place, row| {
                let is_own = turns.contains(&turn);
                turn += 1;
                if !is_own {
                    return;
                }
                let q = sign * point[place.pair()];
                let mut offsets = Offsets::NONE;
                let mut add = |reward: f64, next: usize, times: f64| {
                    offsets.add(reward + values[next] - q, times)
                };
                let mut left = count;
                if let Some((reward, next)) = row.certain() {
                    add(reward, next, std::mem::take(&mut left) as f64);
                }
                while left > 0 {
                    let size = left.min(MOST_COUNTED);
                    row.count(simd, &mut vectors, size as usize, room, &mut add);
                    left -= size;
                }
                batch.set(place.pair(), offsets);
            },
        );
        streams.go_on_from(vectors);
        if sign < 0.0 {
            batch.negate();
        }
    }
}

/// Which tiles of the chunk with these pairs hold any of the turns.
#[inline(always)]
fn tiles_with(turns: &Range<usize>, pairs: &Range<usize>) -> Range<usize> {
    let within = |turn: usize| turn.clamp(pairs.start, pairs.end) - pairs.start;
    let (start, end) = (within(turns.start), within(turns.end));
    if start < end {
        start / TILE..end.div_ceil(TILE)
    } else {
        0..0
    }
}
