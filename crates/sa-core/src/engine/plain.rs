//! Blocks for operators without a vector kernel: one replicate after another.

use sa_norms::largest;

use super::Quantity;
use crate::{
    Operator, Sampler,
    iteration::{AveragedNoise, Draws, relax},
    kernel::{Block, BlockSpec},
    stream, with_simd,
};

pub(crate) struct PlainBlock<'a, S: ?Sized> {
    sampler: &'a S,
    spec: BlockSpec<'a>,
    runs: Vec<(Vec<f64>, Draws)>,
    sample: Vec<f64>,
}

impl<'a, S: Sampler + ?Sized> PlainBlock<'a, S> {
    pub(crate) fn new(sampler: &'a S, spec: BlockSpec<'a>) -> Self {
        let run = |replicate| {
            (
                spec.start.to_vec(),
                Draws::new(sampler, spec.start, stream(spec.seed, replicate, 0)),
            )
        };
        let runs = (spec.first_replicate..).take(spec.count).map(run).collect();
        Self {
            sampler,
            spec,
            runs,
            sample: spec.start.to_vec(),
        }
    }

    /// `step(lane, x, stepsize, sample)` updates `x` and returns what is measured.
    #[inline(always)]
    fn advance_with(
        &mut self,
        stepsizes: &[f64],
        errors: &mut [f64],
        mut step: impl FnMut(usize, &mut [f64], f64, &[f64]) -> f64,
    ) {
        let width = self.runs.len();
        for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(width)) {
            for (lane, ((x, draws), error)) in self.runs.iter_mut().zip(errors).enumerate() {
                draws.next(self.sampler, x, &mut self.sample);
                *error = step(lane, x, stepsize, &self.sample);
            }
        }
    }
}

impl<S: Sampler + ?Sized> Block for PlainBlock<'_, S> {
    fn width(&self) -> usize {
        self.runs.len()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.runs[lane].0);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let BlockSpec {
            norm,
            target,
            level,
            ..
        } = self.spec;
        // The max norm, the usual one, is taken in the same pass as the update.
        let in_one_pass = |_, x: &mut [f64], stepsize, sample: &[f64]| {
            largest(
                x.iter_mut()
                    .zip(sample)
                    .zip(target)
                    .map(|((x, &y), target)| {
                        relax(std::slice::from_mut(x), stepsize, &[y]);
                        *x - target
                    }),
            )
        };
        with_simd!(level, _ => if norm.is_max() {
            self.advance_with(stepsizes, errors, in_one_pass)
        } else {
            self.advance_with(stepsizes, errors, #[inline(always)] |_, x, stepsize, sample| {
                relax(x, stepsize, sample);
                norm.distance(&*x, target)
            })
        });
    }
}

/// Measures `‖ξ‖` or `‖z − x*‖`.
pub(crate) struct SplitBlock<'a, O: ?Sized> {
    plain: PlainBlock<'a, O>,
    averaged: Vec<AveragedNoise>,
    auxiliary: Vec<f64>,
    quantity: Quantity,
}

impl<'a, O: Operator + ?Sized> SplitBlock<'a, O> {
    pub(crate) fn new(operator: &'a O, spec: BlockSpec<'a>, quantity: Quantity) -> Self {
        let averaged = (0..spec.count)
            .map(|_| AveragedNoise::new(operator.dim()))
            .collect();
        Self {
            plain: PlainBlock::new(operator, spec),
            averaged,
            auxiliary: Vec::new(),
            quantity,
        }
    }
}

impl<O: Operator + ?Sized> Block for SplitBlock<'_, O> {
    fn width(&self) -> usize {
        self.plain.width()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.plain.read(lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let operator = self.plain.sampler;
        let BlockSpec { norm, target, .. } = self.plain.spec;
        self.plain
            .advance_with(stepsizes, errors, |lane, x, stepsize, sample| {
                let averaged = &mut self.averaged[lane];
                averaged.update(operator, x, stepsize, sample);
                relax(x, stepsize, sample);
                if self.quantity == Quantity::AveragedNoise {
                    return norm.of(&averaged.xi);
                }
                self.auxiliary.clear();
                self.auxiliary
                    .extend(x.iter().zip(&averaged.xi).map(|(x, xi)| x - xi));
                norm.distance(&self.auxiliary, target)
            });
    }
}
