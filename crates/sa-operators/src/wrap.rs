//! Operators that differ from another only in their noise.

/// Defines the methods of `Operator` that an operator shares with the one in its field `$inner`.
macro_rules! same_mean_as {
    ($inner:ident) => {
        sa_core::delegate! { self => self.$inner;
            fn apply(x: ndarray::ArrayView1<f64>, out: ndarray::ArrayViewMut1<f64>);
            fn fixed_point() -> ndarray::ArrayView1<'_, f64>;
            fn fixed_point_error() -> f64;
            fn learning_rate_scale() -> f64;
            fn plain_error_factor() -> f64;
        }
    };
}
pub(crate) use same_mean_as;
