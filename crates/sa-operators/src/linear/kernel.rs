//! The vector kernel of linear TD(0).
//!
//! Each replicate needs the features of its own state, so a vector runs along the features here, eight
//! at a time on every instruction set. The sums of eight replicates are then reduced together.

use ndarray::ArrayView2;
use sa_core::{
    Norm,
    kernel::{
        Block, BlockSpec, Xoshiro,
        fearless_simd::{dispatch, f64x8, prelude::*, u64x8},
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
    u: Vec<Piece>,
    v: Vec<Piece>,
}

impl Rows {
    pub fn new(u: ArrayView2<f64>, v: ArrayView2<f64>) -> Self {
        let pack = |table: ArrayView2<f64>| {
            let mut packed = Vec::new();
            table.rows().into_iter().for_each(|row| packed.extend(pieces(&row.to_vec())));
            packed
        };
        Self { u: pack(u), v: pack(v) }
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
    let streams = sa_core::kernel::seed_lanes(|lane| (spec.seed, spec.first_replicate + lane, 0));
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
        let (u, v, y, target) = (
            &operator.rows.u[..],
            &operator.rows.v[..],
            &mut self.y[..count],
            &self.target[..count],
        );
        let (zero, discount) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, operator.discount));
        let mut streams = Xoshiro::load(simd, self.streams);
        for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(WIDTH)) {
            let words: u64x8<S> = streams.next_vector();
            let (mut here, mut sums, mut rewards) = ([0; WIDTH], [zero; WIDTH], zero);
            for lane in 0..WIDTH {
                let step = operator.moves.draw(words[lane]);
                (here[lane], rewards[lane]) = (step.state as usize * count, step.reward);
                let (from, to) =
                    (&v[here[lane]..][..count], &v[step.next as usize * count..][..count]);
                for i in 0..count {
                    let change = discount * f64x8::load_array(simd, to[i].0)
                        - f64x8::load_array(simd, from[i].0);
                    sums[lane] += change * f64x8::load_array(simd, y[i][lane].0);
                }
            }
            let moves = (rewards + sum_each(sums)) * stepsize;
            for lane in 0..WIDTH {
                let direction = &u[here[lane]..][..count];
                sums[lane] = zero;
                for i in 0..count {
                    let new = f64x8::load_array(simd, y[i][lane].0)
                        + f64x8::load_array(simd, direction[i].0) * moves[lane];
                    let error = new - f64x8::load_array(simd, target[i].0);
                    y[i][lane].0 = new.to_array();
                    sums[lane] += error * error;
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
        self.simd.vectorize(
            #[inline(always)]
            // A constant count lets the compiler drop the inner loops for up to eight features.
            || match self.target.len() {
                1 => self.run(1, stepsizes, errors),
                count => self.run(count, stepsizes, errors),
            },
        );
    }
}
