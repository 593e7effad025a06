//! How many digits of a number are worth showing.

/// No number is shown beyond this share of its scale, which is about ten significant digits.
const FINEST: f64 = 1e-8;

/// `x` with enough decimals that rounding adds little to its `error`, on a scale of `size`.
pub(super) fn rounded(x: f64, error: f64, size: f64) -> String {
    if !x.is_finite() || x == 0.0 && size == 0.0 {
        return x.to_string();
    }
    if x != 0.0 && !(1e-5..1e15).contains(&size) {
        return format!("{x:.9e}");
    }
    let resolution = error.min(size).max(size * FINEST);
    let decimals = (1.0 - resolution.log10().floor()).clamp(0.0, 13.0) as usize;
    format!("{x:.decimals$}")
}

/// `x` on its own scale, so that a large number elsewhere hides none of its digits.
pub(super) fn on_its_own_scale(x: f64, error: f64) -> String {
    // What is left where rewards cancel would otherwise be shown to ten digits.
    if x.abs() <= error && error < 1e-5 {
        return "0".into();
    }
    rounded(x, error, x.abs())
}

/// Whether a bound is too coarse for the digits that `x` is shown with.
pub(super) fn is_too_coarse(bound: f64, x: f64, own_error: f64) -> bool {
    x.abs() > own_error && bound > 10.0 * own_error.max(x.abs() * FINEST)
}
