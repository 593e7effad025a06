/// The number nearest to `x` that has so many significant decimal digits, which must be at least 1.
pub fn significant(x: f64, digits: usize) -> f64 {
    format!("{x:.*e}", digits.saturating_sub(1))
        .parse()
        .unwrap_or(x)
}
