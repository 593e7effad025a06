//! Half the span: the seminorm that ignores a constant added to every entry.

use crate::{Base, Norm, NormError, largest};

impl Norm {
    /// `(max x − min x)/2`: the max norm of `x` once the best constant has been added.
    ///
    /// It is a norm on vectors up to a constant. Its [equivalences](Self::against_max) are those with
    /// the differences from any one entry; the upper ones hold for `x` itself too. So noise may be
    /// bounded in the span alone, but with a profile every bound on it must hold in the max norm.
    ///
    /// ```
    /// let span = sa_norms::Norm::half_span(3)?;
    /// assert_eq!(span.of(&[11.0, 15.0, 12.0]), 2.0);
    /// # Ok::<(), sa_norms::NormError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `dim` is 0.
    pub fn half_span(dim: usize) -> Result<Self, NormError> {
        Self::plain(Base::HalfSpan, dim)
    }

    /// Whether this is [half the span](Self::half_span).
    pub fn is_half_span(&self) -> bool {
        matches!(self.base, Base::HalfSpan)
    }
}

/// Half the span of some entries. It is not finite if any of them is not.
pub(crate) fn half_span(entries: impl Iterator<Item = f64> + Clone) -> f64 {
    let size = largest(entries.clone());
    if !size.is_finite() {
        return size;
    }
    let (low, high) = entries.fold((size, -size), |(low, high), x| (low.min(x), high.max(x)));
    high / 2.0 - low / 2.0
}
