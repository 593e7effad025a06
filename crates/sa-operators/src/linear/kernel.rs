//! The vector kernel of linear TD(0), and of SGD for regression.
//!
//! Each replicate needs the features of its own state, so a vector runs along the features here, four
//! at a time on every instruction set. The sums of a *quad* of four replicates are then reduced together.

use ndarray::ArrayView2;
use sa_core::{
    Assumptions, CoreError, Norm,
    kernel::{
        Block, BlockSpec,
        fearless_simd::{Level, f64x4, prelude::*},
    },
    norms::{LEAST_SUM_OF_SQUARES, euclidean_length},
    with_simd,
};

use crate::draw::{Lanes, MoveSource, Moves, QUAD, Update, moves, set_bits};

/// The kernel squares the error, which must not overflow.
const FURTHEST_START: f64 = 1e120;

/// Refuses a start that is too far for the kernel.
pub(super) fn within_reach(assumptions: Assumptions) -> Result<Assumptions, CoreError> {
    if assumptions.initial_error > FURTHEST_START {
        return Err(CoreError::StartOutOfRange {
            distance: assumptions.initial_error,
            most: FURTHEST_START,
        });
    }
    Ok(assumptions)
}

/// A step is `y ← shrunk(y) + rate·residual(reward, probeᵀy)·u`. Every method must be `#[inline(always)]`.
pub(super) trait Rule: Copy {
    /// Four entries of the probe, from those of the move's two rows.
    fn probe<S: Simd>(self, here: f64x4<S>, next: f64x4<S>) -> f64x4<S>;
    /// The residuals of a quad.
    fn residuals<S: Simd>(self, simd: S, rewards: f64x4<S>, products: f64x4<S>) -> f64x4<S>;
    /// What a penalty leaves of four weights.
    fn shrunk<S: Simd>(self, y: f64x4<S>, rate: f64) -> f64x4<S>;
}

/// TD(0) with this discount.
#[derive(Clone, Copy)]
pub(super) struct TemporalDifference(pub f64);

impl Rule for TemporalDifference {
    #[inline(always)]
    fn probe<S: Simd>(self, here: f64x4<S>, next: f64x4<S>) -> f64x4<S> {
        next * self.0 - here
    }

    #[inline(always)]
    fn residuals<S: Simd>(self, _: S, rewards: f64x4<S>, products: f64x4<S>) -> f64x4<S> {
        rewards + products
    }

    #[inline(always)]
    fn shrunk<S: Simd>(self, y: f64x4<S>, _: f64) -> f64x4<S> {
        y
    }
}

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

struct Weights<'a, R> {
    rows: &'a FeatureTable,
    /// `α`.
    scale: f64,
    rule: R,
    norm: &'a Norm,
    level: Level,
    /// `y = Wθ`: by quad, then by four, then by replicate.
    y: Vec<[Four; 4]>,
    target: Vec<Four>,
}

pub(super) fn block<'a>(
    rows: &'a FeatureTable,
    scale: f64,
    rule: impl Rule + 'a,
    norm: &'a Norm,
    spec: BlockSpec<'a>,
    source: impl MoveSource + 'a,
) -> Box<dyn Block + 'a> {
    let coordinates = |x: &[f64]| {
        let mut y = x.to_vec();
        norm.to_coordinates(&mut y);
        fours(&y).collect::<Vec<_>>()
    };
    let start = coordinates(spec.start).into_iter().map(|four| [four; QUAD]);
    let y = start
        .collect::<Vec<_>>()
        .repeat(Lanes::of(&spec).width / QUAD);
    moves::block(
        &spec,
        source,
        Weights {
            rows,
            scale,
            rule,
            norm,
            level: spec.level,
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

/// A quad's entries of [`Moves::ends`].
type Ends = [[u32; 2]; QUAD];

/// What every step reads. A row of a table is as long as the target.
struct Tables<'a, R> {
    u: &'a [Four],
    v: &'a [Four],
    target: &'a [Four],
    rule: R,
}

impl<R: Rule> Tables<'_, R> {
    /// Moves a quad by `rate` times its residuals, and returns its squared errors. In place of one that is too
    /// small to be squared, it returns the error negated.
    #[inline(always)]
    fn step<S: Simd>(
        &self,
        simd: S,
        y: &mut [[Four; QUAD]],
        rate: f64,
        ends: &Ends,
        rewards: [f64; QUAD],
    ) -> f64x4<S> {
        let Self { u, v, target, rule } = *self;
        let count = target.len();
        let y = &mut y[..count];
        let zero = f64x4::splat(simd, 0.0);
        let load = |four: Four| f64x4::load_array(simd, four.0);
        let mut rows = [(u, v, v); QUAD];
        for (lane, &[from, next]) in ends.iter().enumerate() {
            let (here, next) = (from as usize * count, next as usize * count);
            rows[lane] = (
                &u[here..here + count],
                &v[here..here + count],
                &v[next..next + count],
            );
        }
        let mut sums = [zero; QUAD];
        for (i, y) in y.iter().enumerate() {
            for (lane, (_, from, to)) in rows.iter().enumerate() {
                let term = rule.probe(load(from[i]), load(to[i])) * load(y[lane]);
                sums[lane] += term;
            }
        }
        let lengths =
            rule.residuals(simd, f64x4::load_array(simd, rewards), sum_each(simd, sums)) * rate;
        sums = [zero; QUAD];
        for (i, (y, &target)) in y.iter_mut().zip(target).enumerate() {
            for (lane, (direction, ..)) in rows.iter().enumerate() {
                let new = rule.shrunk(load(y[lane]), rate) + load(direction[i]) * lengths[lane];
                let error = new - load(target);
                y[lane].0 = new.to_array();
                sums[lane] += error * error;
            }
        }
        let mut squares = sum_each(simd, sums);
        for lane in set_bits(squares.simd_lt(LEAST_SUM_OF_SQUARES).to_bitmask()) {
            std::hint::cold_path();
            squares[lane] = -distance(y, lane, target);
        }
        squares
    }
}

/// That of one replicate of a quad from the target.
#[inline(never)]
fn distance(y: &[[Four; QUAD]], lane: usize, target: &[Four]) -> f64 {
    euclidean_length((0..4 * y.len()).map(|i| y[i / 4][lane].0[i % 4] - target[i / 4].0[i % 4]))
}

impl<R: Rule> Weights<'_, R> {
    /// `y` has `count` fours for each quad. The quads take turns, since each step waits for its own sums.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        y: &mut [[Four; QUAD]],
        count: usize,
        stepsizes: &[f64],
        moves: &Moves,
        errors: &mut [f64],
    ) {
        let v = &self.rows.v[..];
        let (u, scale) = match &self.rows.u {
            Some(u) => (&u[..v.len()], 1.0),
            None => (v, self.scale),
        };
        let tables = Tables {
            u,
            v,
            target: &self.target[..count],
            rule: self.rule,
        };
        let errors = &mut errors.as_chunks_mut().0[..stepsizes.len() * (y.len() / count)];
        let ends = &moves.ends.as_chunks().0[..errors.len()];
        let rewards = &moves.rewards.as_chunks().0[..errors.len()];
        let mut index = 0;
        for &stepsize in stepsizes {
            for y in y.chunks_exact_mut(count) {
                errors[index] = tables
                    .step(simd, y, scale * stepsize, &ends[index], rewards[index])
                    .to_array();
                index += 1;
            }
        }
        // In the loop, these would hold up the next step.
        for errors in errors {
            let squares = f64x4::load_array(simd, *errors);
            *errors = squares
                .simd_gt(0.0)
                .select(squares.sqrt(), -squares)
                .to_array();
        }
    }
}

impl<R: Rule> Update for Weights<'_, R> {
    fn read(&self, lane: usize, out: &mut [f64]) {
        let quad = &self.y[lane / QUAD * self.target.len()..];
        let y = quad.iter().flat_map(|fours| fours[lane % QUAD].0);
        for (out, y) in out.iter_mut().zip(y) {
            *out = y;
        }
        self.norm.from_coordinates(out);
    }

    fn advance(&mut self, stepsizes: &[f64], moves: &Moves, errors: &mut [f64]) {
        // Up to eight features, a constant length drops the inner loops.
        let mut y = std::mem::take(&mut self.y);
        with_simd!(self.level, simd => match (&mut y[..], self.target.len()) {
            (_, 0) => {}
            (y, 1) => self.run(simd, y, 1, stepsizes, moves, errors),
            (y, 2) => self.run(simd, y, 2, stepsizes, moves, errors),
            (y, count) => self.run(simd, y, count, stepsizes, moves, errors),
        });
        self.y = y;
    }
}
