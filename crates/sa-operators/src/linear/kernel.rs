//! The vector kernel of linear TD(0).
//!
//! Each replicate needs the features of its own state, so a vector runs along the features here, four
//! at a time on every instruction set. The sums of four replicates are then reduced together.

use ndarray::ArrayView2;
use sa_core::{
    Norm,
    kernel::{
        Block, BlockSpec,
        fearless_simd::{f64x4, prelude::*},
        prefetch,
    },
};

use super::LinearTd;
use crate::draw::{MoveSource, Moves, Quad, moves};

/// A table of more bytes than this is fetched a step ahead.
const CACHED_BYTES: usize = 1 << 18;

/// Four features, or four weights.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Four([f64; 4]);

fn fours(row: &[f64]) -> impl Iterator<Item = Four> + '_ {
    row.chunks(4).map(|chunk| {
        Four(std::array::from_fn(|i| {
            chunk.get(i).copied().unwrap_or(0.0)
        }))
    })
}

/// By state, padded with zeros: the direction `u = αWφ` of an update, and `v = W⁻ᵀφ`, which gives a value.
#[derive(Clone, Debug)]
pub(super) struct FeatureTable {
    /// Nothing in the Euclidean norm, where `u = αv`: one table is lighter on the cache.
    u: Option<Vec<Four>>,
    v: Vec<Four>,
}

impl FeatureTable {
    pub fn new(u: Option<ArrayView2<f64>>, v: ArrayView2<f64>) -> Self {
        let pack = |table: ArrayView2<f64>| {
            let mut packed = Vec::new();
            for row in table.rows().into_iter() {
                packed.extend(fours(&row.to_vec()));
            }
            packed
        };
        Self {
            u: u.map(pack),
            v: pack(v),
        }
    }
}

struct Td<'a> {
    operator: &'a LinearTd,
    norm: &'a Norm,
    /// `y = Wθ`: by four, then by replicate.
    y: Vec<[Four; 4]>,
    target: Vec<Four>,
}

pub(super) fn block<'a>(
    operator: &'a LinearTd,
    spec: BlockSpec<'a>,
    norm: &'a Norm,
    source: impl MoveSource + 'a,
) -> Box<dyn Block + 'a> {
    let coordinates = |x: &[f64]| {
        let mut y = x.to_vec();
        norm.to_coordinates(&mut y);
        fours(&y).collect::<Vec<_>>()
    };
    let y = coordinates(spec.start)
        .into_iter()
        .map(|four| [four; 4])
        .collect();
    moves::block(
        &spec,
        source,
        Td {
            operator,
            norm,
            y,
            target: coordinates(spec.target),
        },
    )
}

/// Lane `i` of the result is the sum of the lanes of `v[i]`, always in the same order.
#[inline(always)]
fn sum_each<S: Simd>(simd: S, [a, b, c, d]: [f64x4<S>; 4]) -> f64x4<S> {
    let load = |x| f64x4::load_array(simd, x);
    let ac = load([a[0], a[1], c[2], c[3]]) + load([a[2], a[3], c[0], c[1]]);
    let bd = load([b[0], b[1], d[2], d[3]]) + load([b[2], b[3], d[0], d[1]]);
    load([ac[0], bd[0], ac[2], bd[2]]) + load([ac[1], bd[1], ac[3], bd[3]])
}

impl Td<'_> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        y: &mut [[Four; 4]],
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    ) {
        let operator = self.operator;
        let count = y.len();
        let v = &operator.rows.v[..];
        let target = &self.target[..count];
        let (u, scale) = operator
            .rows
            .u
            .as_deref()
            .map_or((v, operator.scale()), |u| (&u[..v.len()], 1.0));
        let zero = f64x4::splat(simd, 0.0);
        let discount = f64x4::splat(simd, operator.discount);
        let load = |four: Four| f64x4::load_array(simd, four.0);
        for (index, ((&stepsize, step), errors)) in
            stepsizes.iter().zip(moves).zip(&mut *errors).enumerate()
        {
            let mut rows = [(u, v, v); 4];
            let mut sums = [zero; 4];
            for (lane, &[from, next]) in step.ends.iter().enumerate() {
                let (here, next) = (from as usize * count, next as usize * count);
                rows[lane] = (
                    &u[here..here + count],
                    &v[here..here + count],
                    &v[next..next + count],
                );
            }
            if count > 2
                && size_of_val(v) > CACHED_BYTES
                && let Some(later) = moves.get(index + 1)
            {
                for &[from, next] in &later.ends {
                    for i in (0..count).step_by(2) {
                        prefetch(v, from as usize * count + i);
                        prefetch(v, next as usize * count + i);
                    }
                }
            }
            for (i, y) in y.iter().enumerate() {
                for (lane, (_, from, to)) in rows.iter().enumerate() {
                    let term = (discount * load(to[i]) - load(from[i])) * load(y[lane]);
                    sums[lane] = if count <= 2 && i == 0 {
                        term
                    } else {
                        sums[lane] + term
                    };
                }
            }
            let lengths =
                (f64x4::load_array(simd, step.rewards) + sum_each(simd, sums)) * (scale * stepsize);
            sums = [zero; 4];
            for (i, (y, &target)) in y.iter_mut().zip(target).enumerate() {
                for (lane, (direction, ..)) in rows.iter().enumerate() {
                    let new = load(y[lane]) + load(direction[i]) * lengths[lane];
                    let error = new - load(target);
                    y[lane].0 = new.to_array();
                    sums[lane] = if count <= 2 && i == 0 {
                        error * error
                    } else {
                        sums[lane] + error * error
                    };
                }
            }
            *errors = sum_each(simd, sums).to_array();
        }
        // In the loop, these would hold up the next step.
        for errors in &mut errors[..stepsizes.len()] {
            *errors = f64x4::load_array(simd, *errors).sqrt().to_array();
        }
    }
}

impl Quad for Td<'_> {
    fn read(&self, lane: usize, out: &mut [f64]) {
        for (out, y) in out
            .iter_mut()
            .zip(self.y.iter().flat_map(|fours| fours[lane].0))
        {
            *out = y;
        }
        self.norm.from_coordinates(out);
    }

    #[inline(always)]
    fn advance<S: Simd>(
        &mut self,
        simd: S,
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    ) {
        // Up to eight features, a constant length drops the inner loops. Four also stay in registers.
        let mut y = std::mem::take(&mut self.y);
        match &mut y[..] {
            [] => {}
            [only] => {
                let mut copy = [*only];
                self.run(simd, &mut copy, stepsizes, moves, errors);
                [*only] = copy;
            }
            y @ [_, _] => self.run(simd, y, stepsizes, moves, errors),
            y => self.run(simd, y, stepsizes, moves, errors),
        }
        self.y = y;
    }
}
