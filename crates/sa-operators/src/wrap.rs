//! Operators that differ from another only in their noise.

/// Defines the methods of `Operator` that an operator shares with the one in its field `$inner`.
macro_rules! same_mean_as {
    ($($inner:ident).+) => {
        fn apply(&self, x: ndarray::ArrayView1<f64>, out: ndarray::ArrayViewMut1<f64>) {
            self.$($inner).+.apply(x, out);
        }

        fn fixed_point(&self) -> ndarray::ArrayView1<'_, f64> {
            self.$($inner).+.fixed_point()
        }

        fn fixed_point_error(&self) -> f64 {
            self.$($inner).+.fixed_point_error()
        }

        fn learning_rate_scale(&self) -> f64 {
            self.$($inner).+.learning_rate_scale()
        }

        fn plain_error_factor(&self) -> f64 {
            self.$($inner).+.plain_error_factor()
        }
    };
}
pub(crate) use same_mean_as;
