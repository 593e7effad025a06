//! The synchronous kernel, with an offset taken from the values before each step.

use sa_core::kernel::{Block, BlockMaker, BlockSpec, Lane, apart, narrowest};

use super::{AverageQLearning, Offset};
use crate::bellman::sweep::Sweep;

pub(super) fn block<'a>(method: &'a AverageQLearning, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
    narrowest(&spec, Maker { method, spec })
}

struct Maker<'a> {
    method: &'a AverageQLearning,
    spec: BlockSpec<'a>,
}

struct Shifted<'a, L: Lane, const N: usize> {
    lane: L,
    method: &'a AverageQLearning,
    spec: BlockSpec<'a>,
    sweep: Sweep<'a, L, N>,
    /// The learnt gain, signed as the values are.
    gain: [L::Float; N],
}

impl<'a> BlockMaker<'a> for Maker<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        let Self { method, spec } = self;
        Box::new(Shifted::<L, N> {
            lane,
            method,
            spec,
            sweep: Sweep::new(lane, &method.exact.sampler, spec),
            gain: [lane.splat(signed_gain(method, spec.start)); N],
        })
    }
}

impl<L: Lane, const N: usize> Shifted<'_, L, N> {
    /// Takes the offset from the values that the next step reads, and moves a learnt gain.
    #[inline(always)]
    fn shift(&mut self, stepsize: f64) {
        let lane = self.lane;
        let values = self.sweep.values_mut();
        let reference = values[self.method.reference];
        let offset = match self.method.offset {
            Offset::ReferenceValue => reference,
            Offset::LearntGain { ratio } => {
                let old = self.gain;
                for j in 0..N {
                    self.gain[j] = old[j] + lane.splat(stepsize * ratio) * reference[j];
                }
                old
            }
        };
        // No step writes the value of the end.
        if let Some(end) = values.last_mut() {
            *end = [lane.splat(0.0); N];
        }
        for value in values {
            for j in 0..N {
                value[j] = value[j] - offset[j];
            }
        }
    }

    /// Completes the errors that the sweep wrote.
    #[inline(always)]
    fn measure(&mut self, errors: &mut [f64]) {
        let lane = self.lane;
        if self.spec.norm.is_half_span() {
            let spans = self.sweep.take_half_spans();
            for (errors, span) in errors.chunks_exact_mut(L::WIDTH).zip(spans) {
                errors.copy_from_slice(L::floats(&span));
            }
        } else if matches!(self.method.offset, Offset::LearntGain { .. }) {
            let target = lane.splat(signed_gain(self.method, self.spec.target));
            for (errors, gain) in errors.chunks_exact_mut(L::WIDTH).zip(self.gain) {
                let distances = L::abs(gain - target);
                for (error, &distance) in errors.iter_mut().zip(L::floats(&distances)) {
                    *error = sa_core::norms::largest([*error, distance]);
                }
            }
        }
    }
}

impl<L: Lane, const N: usize> Block for Shifted<'_, L, N> {
    fn width(&self) -> usize {
        self.sweep.width()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.sweep.read(lane, out);
        if let Some(gain) = out.get_mut(self.method.pairs()) {
            let signed = L::floats(&self.gain[lane / L::WIDTH])[lane % L::WIDTH];
            *gain = self.method.exact.sampler.structure.sign * signed;
        }
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let width = self.width();
        apart(
            self.lane.simd(),
            #[inline(always)]
            || {
                for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(width)) {
                    self.shift(stepsize);
                    self.sweep.advance(&[stepsize], errors);
                    self.measure(errors);
                }
            },
        );
    }
}

/// The gain in an iterate, signed as the values are, or 0 if it holds none.
fn signed_gain(method: &AverageQLearning, x: &[f64]) -> f64 {
    let sign = method.exact.sampler.structure.sign;
    x.get(method.pairs()).map_or(0.0, |gain| sign * gain)
}
