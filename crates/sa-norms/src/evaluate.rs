//! Evaluating norms without overflow, and without losing a NaN.

use ndarray::{Array1, AsArray};

use crate::{Base, Map, Norm, span::half_span};

/// A smaller sum of squares may have lost some of them to underflow.
pub const LEAST_SUM_OF_SQUARES: f64 = 1e-280;

/// The square root of the sum of squares, which is rescaled where it would underflow or overflow.
#[inline]
pub fn euclidean_length(entries: impl Iterator<Item = f64> + Clone) -> f64 {
    lp(2.0, entries)
}

/// The largest absolute value, or 0 of nothing. Unlike [`f64::max`], it keeps a NaN.
#[inline(always)]
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    // Non-negative floats are ordered as their bits are, with NaN above infinity.
    f64::from_bits(
        values
            .into_iter()
            .fold(0, |top, x| top.max(x.abs().to_bits())),
    )
}

/// `x` to a whole power, by squaring. Unlike `powi`, it fixes the order of the products.
#[inline(always)]
fn whole_power(mut x: f64, mut power: u32) -> f64 {
    let mut result = 1.0;
    while power > 0 {
        if power % 2 == 1 {
            result *= x;
        }
        x *= x;
        power /= 2;
    }
    result
}

#[inline(always)]
fn lp(p: f64, entries: impl Iterator<Item = f64> + Clone) -> f64 {
    if p == f64::INFINITY {
        return largest(entries);
    }
    if p == 1.0 {
        return entries.map(f64::abs).sum();
    }
    if p == 2.0 {
        let sum: f64 = entries.clone().map(|x| x * x).sum();
        if (LEAST_SUM_OF_SQUARES..=f64::MAX).contains(&sum) {
            return sum.sqrt();
        }
    }
    let top = largest(entries.clone());
    if top == 0.0 || !top.is_finite() {
        return top;
    }
    let scaled = entries.map(|x| x.abs() / top);
    let sum: f64 = if p <= 64.0 && p == f64::from(p as i32) {
        scaled.map(|x| whole_power(x, p as u32)).sum()
    } else {
        scaled.map(|x| libm::pow(x, p)).sum()
    };
    top * libm::pow(sum, p.recip())
}

impl Norm {
    /// `‖x‖`. It is NaN if `x` holds a NaN or has the wrong length.
    #[inline]
    pub fn of<'a>(&self, x: impl AsArray<'a, f64>) -> f64 {
        let x = x.into();
        if x.len() == self.dim {
            self.evaluate(|i| x[i])
        } else {
            f64::NAN
        }
    }

    /// `‖x − y‖`. It is NaN if either holds a NaN or has the wrong length.
    #[inline(always)]
    pub fn distance<'a, 'b>(&self, x: impl AsArray<'a, f64>, y: impl AsArray<'b, f64>) -> f64 {
        let x = x.into();
        let y = y.into();
        match (&self.base, &self.map, x.as_slice(), y.as_slice()) {
            _ if x.len() != self.dim || y.len() != self.dim => f64::NAN,
            (Base::Lp(p), Map::Identity, Some(x), Some(y)) => {
                lp(*p, x.iter().zip(y).map(|(x, y)| x - y))
            }
            _ => self.evaluate(|i| x[i] - y[i]),
        }
    }

    /// An upper bound on `‖x‖` over all `x` whose coordinates obey `|Wx|ᵢ ≤ sizes[i]`. It is NaN
    /// if `sizes` has the wrong length.
    pub fn of_box(&self, sizes: &[f64]) -> f64 {
        match self.base {
            _ if sizes.len() != self.dim => f64::NAN,
            Base::Lp(p) => lp(p, sizes.iter().copied()),
            Base::HalfSpan => largest(sizes.iter().copied()),
            Base::Custom { max, .. } => max.upper() * largest(sizes.iter().copied()),
        }
    }

    fn evaluate(&self, x: impl Fn(usize) -> f64) -> f64 {
        let entries = (0..self.dim).map(|i| self.map.entry(i, &x));
        match &self.base {
            Base::Lp(p) => lp(*p, entries),
            Base::HalfSpan => half_span(entries),
            Base::Custom { of, .. } => {
                let y = Array1::from_iter(entries);
                if y.iter().any(|y| y.is_nan()) {
                    f64::NAN
                } else {
                    of(y.view())
                }
            }
        }
    }
}
