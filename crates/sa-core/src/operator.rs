//! The two traits: what can be sampled, and what can also be evaluated exactly.

use fearless_simd::Level;
use ndarray::{ArrayView1, ArrayViewMut1};

use crate::{
    Assumptions, CoreError, Generator, Streams, Tally,
    engine::plain::PlainBlock,
    kernel::{Block, BlockSpec, Layout},
};

/// A source of noisy values `f(x) + M`, where `M` has mean zero.
pub trait Sampler: Sync {
    /// The dimension `d`.
    fn dim(&self) -> usize;

    /// Writes one sample of `f(x) + M` to every entry of `out`. Both views have [`dim`](Self::dim)
    /// entries, and all randomness must come from `rng`.
    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>);

    /// Adds `count` samples at the tally's point to it. The built-in models do so with vector draws.
    fn sample_many(&self, count: u64, streams: &mut Streams, tally: &mut Tally) {
        for _ in 0..count {
            tally.add_with(|x, out| self.sample(x, streams.generator(), out));
        }
    }

    #[doc(hidden)]
    fn layout(&self, _: Level) -> Layout {
        Layout::of_width(8)
    }

    #[doc(hidden)]
    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        Box::new(PlainBlock::new(self, spec))
    }
}

/// A sampled contraction whose mean `f` and fixed point are known, so that errors can be measured.
pub trait Operator: Sampler {
    /// Writes `f(x)` to `out`. Both views have [`dim`](Sampler::dim) entries.
    fn apply(&self, x: ArrayView1<f64>, out: ArrayViewMut1<f64>);

    /// The fixed point `x*`.
    fn fixed_point(&self) -> ArrayView1<'_, f64>;

    /// An upper bound on the distance from [`fixed_point`](Self::fixed_point) to the true `x*`.
    fn fixed_point_error(&self) -> f64 {
        0.0
    }

    /// What the operator promises of runs from `start`.
    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError>;
}

impl Assumptions {
    /// The assumptions of `operator` at `start`, with the two distances worked out, and no sure range.
    pub fn measure(
        operator: &(impl Operator + ?Sized),
        start: ArrayView1<f64>,
        norm: &sa_norms::Norm,
        contraction_factor: f64,
        noise: crate::Noise,
    ) -> Result<Self, CoreError> {
        CoreError::check_point("the start", start, operator.dim())?;
        let (fixed_point, doubt) = (operator.fixed_point(), operator.fixed_point_error());
        let assumptions = Self {
            norm: norm.clone(),
            contraction_factor,
            initial_error: norm.distance(start, fixed_point) + doubt,
            fixed_point_norm: norm.of(fixed_point) + doubt,
            noise,
            sure_range: None,
        };
        assumptions.check().map(|()| assumptions)
    }
}
