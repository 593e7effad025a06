//! The constants `ζ₁` and `ζ₂`, and the equivalences behind them.

use crate::{Base, Norm, NormError};

/// Constants with `lower·‖x‖ᵣ ≤ ‖x‖ ≤ upper·‖x‖ᵣ`, against a reference norm `r`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Equivalence {
    lower: f64,
    upper: f64,
}

impl Equivalence {
    /// Needs `0 < lower ≤ upper < ∞`.
    ///
    /// # Errors
    ///
    /// If they are not so.
    pub fn new(lower: f64, upper: f64) -> Result<Self, NormError> {
        if 0.0 < lower && lower <= upper && upper.is_finite() {
            Ok(Self { lower, upper })
        } else {
            Err(NormError::Equivalence { lower, upper })
        }
    }

    /// The paper's `ℓ`.
    pub fn lower(self) -> f64 {
        self.lower
    }

    /// The paper's `u`.
    pub fn upper(self) -> f64 {
        self.upper
    }

    /// For half the span, from that of the max norm: it is at least half of any difference of entries.
    fn halved(self) -> Self {
        Self {
            lower: self.lower / 2.0,
            ..self
        }
    }

    fn squared_ratio(self) -> f64 {
        let ratio = self.upper / self.lower;
        ratio * ratio
    }

    pub(crate) fn check(self, value: f64, reference: f64) -> Result<(), NormError> {
        let lower = self.lower * reference;
        let upper = self.upper * reference;
        if lower * (1.0 - 1e-12) <= value && value <= upper * (1.0 + 1e-12) {
            Ok(())
        } else {
            Err(NormError::NotEquivalent {
                value,
                lower,
                upper,
            })
        }
    }

    /// `ℓp` against `ℓq`, by Hölder's inequality.
    fn between(p: f64, q: f64, dim: usize) -> Self {
        let factor = libm::pow(dim as f64, p.recip() - q.recip());
        Self {
            lower: factor.min(1.0),
            upper: factor.max(1.0),
        }
    }
}

impl Norm {
    /// The equivalence of `‖x‖` with the max norm of its coordinates, `‖Wx‖∞`.
    pub fn against_max(&self) -> Equivalence {
        match self.base {
            Base::Lp(p) => Equivalence::between(p, f64::INFINITY, self.dim),
            Base::HalfSpan => Equivalence::between(f64::INFINITY, f64::INFINITY, self.dim).halved(),
            Base::Custom { max, .. } => max,
        }
    }

    /// The equivalence of `‖x‖` with the Euclidean norm of its coordinates, `‖Wx‖₂`.
    pub fn against_euclidean(&self) -> Equivalence {
        match self.base {
            Base::Lp(p) => Equivalence::between(p, 2.0, self.dim),
            Base::HalfSpan => Equivalence::between(f64::INFINITY, 2.0, self.dim).halved(),
            Base::Custom { euclidean, .. } => euclidean,
        }
    }

    /// `ζ₁`: `E‖ΣMᵢ‖² ≤ ζ₁ ΣE‖Mᵢ‖²` for all martingale differences (Appendix A.2).
    ///
    /// `ℓq` has the constant `q − 1` for `q ≥ 2`, and a norm with equivalence constants `ℓ, u` against
    /// `ℓq` then has `(q − 1)(u/ℓ)²`. This is the least of those over `q`. `W` changes nothing, as
    /// the `WMᵢ` are martingale differences too.
    pub fn martingale_constant(&self) -> f64 {
        let through = |p: f64| {
            // (q − 1)d^(2/q) has its only local minimum at the larger root of q² − 2q ln d + 2 ln d.
            let log = libm::log(self.dim as f64);
            let root = log + (log * log - 2.0 * log).max(0.0).sqrt();
            [2.0, root.min(p).max(2.0), p.max(2.0)]
                .into_iter()
                .filter(|q| q.is_finite())
                .map(|q| (q - 1.0) * Equivalence::between(p, q, self.dim).squared_ratio())
                .fold(f64::INFINITY, f64::min)
        };
        match self.base {
            Base::Lp(p) => through(p),
            // Taking out the best constant keeps the smoothness of each `ℓq`.
            Base::HalfSpan => through(f64::INFINITY),
            Base::Custom { euclidean, max, .. } => euclidean
                .squared_ratio()
                .min(max.squared_ratio() * through(f64::INFINITY)),
        }
    }

    /// `ζ₂ = (u/ℓ)²` against the max norm (Appendix B.3): `d^(2/p)` for `ℓp`.
    pub fn concentration_constant(&self) -> f64 {
        self.against_max().squared_ratio()
    }
}
