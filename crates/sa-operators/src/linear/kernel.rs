//! The vector kernel of linear TD(0).
//!
//! Each replicate needs the features of its own state, so a vector runs along the features here, eight
//! at a time on every instruction set. The sums of eight replicates are then reduced together.

use ndarray::ArrayView2;
use sa_core::{
    Norm,
    kernel::{
        Block, BlockSpec, Xoshiro, apart,
        fearless_simd::{dispatch, f64x8, prelude::*, u64x8},
        seed_lanes,
    },
};

use super::LinearTd;

pub(super) const WIDTH: usize = 8;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Piece([f64; 8]);

fn pieces(row: &[f64]) -> impl Iterator<Item = Piece> + '_ {
    row.chunks(8).map(|chunk| Piece(std::array::from_fn(|i| chunk.get(i).copied().unwrap_or(0.0))))
}

/// By state, padded with zeros: the direction `u = αWφ` of an update, and `v = W⁻ᵀφ`, which gives a value.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    /// Nothing in the Euclidean norm, where `u = αv`: one table is lighter on the cache.
    u: Option<Vec<Piece>>,
    v: Vec<Piece>,
}

impl Rows {
    pub fn new(u: Option<ArrayView2<f64>>, v: ArrayView2<f64>) -> Self {
        let pack = |table: ArrayView2<f64>| {
            let mut packed = Vec::new();
            table.rows().into_iter().for_each(|row| packed.extend(pieces(&row.to_vec())));
            packed
        };
        Self { u: u.map(pack), v: pack(v) }
    }
}

struct Td<'a, S> {
    simd: S,
    operator: &'a LinearTd,
    streams: [[u64; WIDTH]; 4],
    /// `y = Wθ`: by piece, then by replicate.
    y: Vec<[Piece; WIDTH]>,
    target: Vec<Piece>,
}

pub(super) fn block<'a>(
    operator: &'a LinearTd,
    spec: BlockSpec<'a>,
    norm: &Norm,
) -> Box<dyn Block + 'a> {
    let coordinates = |x: &[f64]| {
        let mut y = x.to_vec();
        norm.to_coordinates(&mut y);
        pieces(&y).collect::<Vec<_>>()
    };
    let (y, target) = (
        coordinates(spec.start).into_iter().map(|piece| [piece; WIDTH]).collect(),
        coordinates(spec.target),
    );
    let streams = seed_lanes(|lane| (spec.seed, spec.first_replicate + lane, 0));
    dispatch!(spec.level, simd => Box::new(Td { simd, operator, streams, y, target }) as Box<dyn Block>)
}

/// Lane `i` of the result is the sum of the lanes of `v[i]`, always in the same order.
#[inline(always)]
fn sum_each<S: Simd>(v: [f64x8<S>; WIDTH]) -> f64x8<S> {
    #[inline(always)]
    fn pair<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
        a.unzip_low(b) + a.unzip_high(b)
    }
    pair(pair(pair(v[0], v[1]), pair(v[2], v[3])), pair(pair(v[4], v[5]), pair(v[6], v[7])))
}

impl<S: Simd> Td<'_, S> {
    #[inline(always)]
    fn run(&mut self, count: usize, stepsizes: &[f64], errors: &mut [f64]) {
        let (simd, operator) = (self.simd, self.operator);
        let (v, y, target) = (&operator.rows.v[..], &mut self.y[..count], &self.target[..count]);
        let (u, scale) =
            operator.rows.u.as_deref().map_or((v, operator.scale()), |u| (&u[..v.len()], 1.0));
        let (zero, discount) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, operator.discount));
        let mut streams = Xoshiro::load(simd, self.streams);
        for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(WIDTH)) {
            let words: u64x8<S> = streams.next_vector();
            let (mut rows, mut sums, mut rewards) =
                ([(u, v, v); WIDTH], [zero; WIDTH], [0.0; WIDTH]);
            for (lane, word) in words.to_array().into_iter().enumerate() {
                let step = operator.moves.draw(word);
                let (here, next) = (step.state as usize * count, step.next as usize * count);
                rows[lane] =
                    (&u[here..here + count], &v[here..here + count], &v[next..next + count]);
                rewards[lane] = step.reward;
            }
            for (i, y) in y.iter().enumerate() {
                for (lane, (_, from, to)) in rows.iter().enumerate() {
                    let change = discount * f64x8::load_array(simd, to[i].0)
                        - f64x8::load_array(simd, from[i].0);
                    let term = change * f64x8::load_array(simd, y[lane].0);
                    sums[lane] = if i == 0 { term } else { sums[lane] + term };
                }
            }
            let rewards = f64x8::load_array(simd, rewards);
            let moves = (rewards + sum_each(sums)) * (scale * stepsize);
            for (i, (y, target)) in y.iter_mut().zip(target).enumerate() {
                for (lane, (direction, ..)) in rows.iter().enumerate() {
                    let new = f64x8::load_array(simd, y[lane].0)
                        + f64x8::load_array(simd, direction[i].0) * moves[lane];
                    let error = new - f64x8::load_array(simd, target.0);
                    y[lane].0 = new.to_array();
                    sums[lane] = if i == 0 { error * error } else { sums[lane] + error * error };
                }
            }
            sum_each(sums).sqrt().store_slice(errors);
        }
        self.streams = streams.store();
    }
}

impl<S: Simd> Block for Td<'_, S> {
    fn width(&self) -> usize {
        WIDTH
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        // A constant count lets the compiler drop the inner loops for up to eight features.
        match self.target.len() {
            1 => apart(
                self.simd,
                #[inline(always)]
                || self.run(1, stepsizes, errors),
            ),
            count => apart(
                self.simd,
                #[inline(always)]
                || self.run(count, stepsizes, errors),
            ),
        }
    }
}
