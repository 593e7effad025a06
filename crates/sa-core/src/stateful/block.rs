//! Replicates of an update rule. They take turns, so that the processor works on one while another waits.

use super::{Iterate, UpdateRule, iterate::Worst};
use crate::{
    Generator,
    kernel::{Block, BlockLayout, BlockSpec},
    stream, with_simd,
};

/// Beyond this dimension, more runs in turn would only push each other out of the cache.
const SMALL: usize = 1 << 16;

pub(super) fn layout(dim: usize) -> BlockLayout {
    BlockLayout::of_width(if dim <= SMALL { 8 } else { 4 })
}

struct Run<S> {
    rng: Generator,
    state: S,
    x: Vec<f64>,
    worst: Worst,
}

pub(super) struct Runs<'a, R: UpdateRule> {
    rule: &'a R,
    spec: BlockSpec<'a>,
    runs: Vec<Run<R::State>>,
    steps: u64,
}

impl<'a, R: UpdateRule> Runs<'a, R> {
    pub fn new(rule: &'a R, spec: BlockSpec<'a>) -> Self {
        let run = |replicate| {
            let mut rng = stream(spec.seed, replicate, 0);
            Run {
                state: rule.start(spec.start, &mut rng),
                rng,
                x: spec.start.to_vec(),
                worst: Worst::UNKNOWN,
            }
        };
        Self {
            rule,
            spec,
            runs: (spec.first_replicate..).take(spec.count).map(run).collect(),
            steps: 0,
        }
    }
}

/// The references are arguments, so that the compiler knows that a step changes none of the rule's fields.
#[inline(always)]
fn take_steps<R: UpdateRule>(
    rule: &R,
    spec: &BlockSpec,
    runs: &mut [Run<R::State>],
    steps: impl Iterator<Item = (u64, f64)>,
    errors: &mut [f64],
) {
    let norm = Some(spec.norm).filter(|norm| !norm.is_max());
    for ((step, stepsize), errors) in steps.zip(errors.chunks_exact_mut(runs.len())) {
        for (run, error) in runs.iter_mut().zip(errors) {
            let mut x = Iterate::knowing(&mut run.x, spec.target, run.worst);
            rule.step(&mut run.state, &mut x, step, stepsize, &mut run.rng);
            (*error, run.worst) = x.error(norm);
        }
    }
}

impl<R: UpdateRule> Block for Runs<'_, R> {
    fn width(&self) -> usize {
        self.runs.len()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.runs[lane].x);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let steps = (self.steps..).zip(stepsizes.iter().copied());
        with_simd!(self.spec.level, _ => take_steps(self.rule, &self.spec, &mut self.runs, steps, errors));
        self.steps += stepsizes.len() as u64;
    }
}
