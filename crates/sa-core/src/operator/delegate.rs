//! Types that do whatever another does, such as a reference, a `Box` or an `Arc`.

use std::sync::Arc;

use fearless_simd::Level;
use ndarray::{ArrayView1, ArrayViewMut1};
use sa_norms::Norm;

use crate::{
    Assumptions, CoreError, Dependence, Generator, Operator, SampleLimits, Sampler, SamplingError,
    Stepsize, Streams, Structure, Tabular, Tally,
    kernel::{Block, BlockLayout, BlockSpec},
};

/// Defines methods that call those of another value: `delegate!(self => self.inner; fn dim() -> usize;)`.
#[doc(hidden)]
#[macro_export]
macro_rules! delegate {
    ($this:ident => $target:expr; $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline(always)]
        fn $name(&$this, $($argument: $type),*) $(-> $result)? {
            $target.$name($($argument),*)
        }
    )*};
}

/// Defines every method of [`Sampler`] as that of another value.
macro_rules! sample_as {
    ($this:ident => $target:expr) => {
        delegate! { $this => $target;
            fn dim() -> usize;
            fn sample(x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>);
            fn state_len() -> usize;
            fn start_state(state: &mut [f64], rng: &mut Generator);
            fn sample_next(state: &mut [f64], x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>);
            fn samples(steps: u64) -> u64;
            fn own_steps() -> Option<&dyn $crate::OwnSteps>;
            fn dependence() -> Dependence;
            fn sample_many(count: u64, streams: &mut Streams, tally: &mut Tally);
            fn sampling_error() -> SamplingError;
            fn layout(level: Level) -> BlockLayout;
        }

        fn block<'a>(&'a $this, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
            $target.block(spec)
        }
    };
}
pub(super) use sample_as;

macro_rules! implement_for {
    ($pointer:ty) => {
        impl<T: Sampler + ?Sized> Sampler for $pointer
        where
            Self: Sync,
        {
            sample_as!(self => **self);
        }

        impl<T: Operator + ?Sized> Operator for $pointer
        where
            Self: Sync,
        {
            delegate! { self => **self;
                fn apply(x: ArrayView1<f64>, out: ArrayViewMut1<f64>);
                fn fixed_point() -> ArrayView1<'_, f64>;
                fn fixed_point_error() -> f64;
                fn assumptions(start: ArrayView1<f64>) -> Result<Assumptions, CoreError>;
                fn tabular(start: ArrayView1<f64>) -> Option<Tabular>;
                fn exact_errors(start: ArrayView1<f64>, stepsize: &Stepsize, steps: &[u64]) -> Vec<f64>;
                fn learning_rate_scale() -> f64;
                fn descends_a_gradient() -> bool;
                fn plain_error_factor() -> f64;
            }
        }

        impl<T: Structure + ?Sized> Structure for $pointer {
            delegate! { self => **self;
                fn norm() -> &Norm;
                fn horizon() -> f64;
                fn known_error(x: &[f64]) -> f64;
                fn sample_bound(x: ArrayView1<f64>) -> f64;
                fn sample_limits(x: ArrayView1<f64>) -> SampleLimits;
                fn refutation() -> Option<&str>;
                fn gap(difference: &[f64]) -> f64;
                fn is_affine_in_summary() -> bool;
                fn summarise(x: &[f64], summary: &mut Vec<f64>);
                fn move_to(x: &mut [f64], summary: &[f64]);
                fn samples_per_sweep() -> f64;
                fn relative_bias() -> f64;
                fn bias() -> f64;
            }
        }
    };
}

implement_for!(&T);
implement_for!(Box<T>);
implement_for!(Arc<T>);
