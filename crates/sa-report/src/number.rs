//! Numbers as they are saved and shown.

/// Four significant digits, with an exponent only where it helps.
pub fn short(x: f64) -> String {
    let rounded = format!("{x:.3e}").parse().unwrap_or(x);
    if x == 0.0 || (1e-3..1e5).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// As [`short`], but never less than `x`: for showing a bound.
pub fn short_up(x: f64) -> String {
    let text = short(x);
    match text.parse::<f64>() {
        Ok(shown) if shown < x - 1e-12 * x.abs() => {
            short(shown + 10f64.powf(shown.abs().log10().floor() - 3.0))
        }
        _ => text,
    }
}

/// Every digit, with an exponent only where it helps: for showing a number that the user gave.
pub fn in_full(x: f64) -> String {
    if x == 0.0 || (1e-6..1e15).contains(&x.abs()) {
        x.to_string()
    } else {
        format!("{x:e}")
    }
}
