use ndarray::{ArrayView1, ArrayViewMut1};
use ndarray_rand::rand_distr::StandardNormal;
use rand::{Rng, RngCore};
use sa_norms::Norm;

use crate::{
    CoreError, Generator, Growth, HeavyTail, Noise, Profile, Requirement::NonNegative,
    sub_gaussian_norm,
};

/// A symmetric Pareto variable `X` with `E|X|ᵖ = 1`. Its tail index is `1.05p`, so it has few moments more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pareto {
    order: f64,
    /// The least value of `|X|`.
    least: f64,
}

impl Pareto {
    /// The tail index over the order.
    const TAIL_RATIO: f64 = 1.05;

    /// `order` is `p`.
    ///
    /// # Errors
    ///
    /// Unless it is above 1 and at most 2.
    pub fn new(order: f64) -> Result<Self, CoreError> {
        HeavyTail::check_order(order)?;
        let least = libm::pow(1.0 - Self::TAIL_RATIO.recip(), order.recip());
        Ok(Self { order, least })
    }

    /// `p`.
    pub fn order(self) -> f64 {
        self.order
    }

    /// `α`, with `P(|X| > x)` proportional to `x^(−α)`.
    pub fn tail_index(self) -> f64 {
        Self::TAIL_RATIO * self.order
    }

    /// One value.
    pub fn draw(self, rng: &mut Generator) -> f64 {
        let word = rng.next_u64();
        let uniform = ((word >> 11) + 1) as f64 / (1u64 << 53) as f64;
        let size = self.least * libm::pow(uniform, -self.tail_index().recip());
        if word & 1 == 0 { size } else { -size }
    }

    /// A bound on the `p`-th root of `E‖X‖ᵖ`, when each coordinate is such a variable.
    pub fn norm_of_vector(self, norm: &Norm) -> f64 {
        // Both the Euclidean and the max norm are at most the ℓp norm.
        let upper = norm
            .against_max()
            .upper()
            .min(norm.against_euclidean().upper());
        upper * libm::pow(norm.dim() as f64, self.order.recip())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Signs,
    Gaussian,
    Pareto(Pareto),
}

/// Synthetic noise, with independent coordinates, scaled to a given `σ` in the operator's norm.
///
/// | Model | Meets |
/// |---|---|
/// | bounded | Assumptions 2, 3, 4 and 5 |
/// | bounded and multiplicative | Assumptions 2 and 3 |
/// | Gaussian | Assumptions 2 and 4, and is sub-Gaussian |
/// | Gaussian and multiplicative | Assumption 2, and is sub-Gaussian at each point |
/// | Pareto | only a `p`-th moment |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoiseModel {
    sigma: f64,
    shape: Shape,
    multiplicative: bool,
}

impl NoiseModel {
    /// Random signs, with `‖M‖ ≤ σ`. In all but a custom norm, `‖M‖ = σ`.
    ///
    /// # Errors
    ///
    /// If `σ` is negative or not finite.
    pub fn bounded(sigma: f64) -> Result<Self, CoreError> {
        Ok(Self {
            sigma: NonNegative.check("σ", sigma)?,
            shape: Shape::Signs,
            multiplicative: false,
        })
    }

    /// Gaussian noise, with `E‖M‖² ≤ σ²`. In a Euclidean or quadratic norm, `E‖M‖² = σ²`.
    ///
    /// # Errors
    ///
    /// If `σ` is negative or not finite.
    pub fn gaussian(sigma: f64) -> Result<Self, CoreError> {
        Ok(Self {
            shape: Shape::Gaussian,
            ..Self::bounded(sigma)?
        })
    }

    /// [Pareto] noise, with `E‖M‖ᵖ ≤ σᵖ` for the `order` `p`.
    ///
    /// # Errors
    ///
    /// If `σ` is negative or not finite, or the order is not above 1 and at most 2.
    pub fn pareto(order: f64, sigma: f64) -> Result<Self, CoreError> {
        Ok(Self {
            shape: Shape::Pareto(Pareto::new(order)?),
            ..Self::bounded(sigma)?
        })
    }

    /// The same noise times `√(1 + ‖x‖²)`.
    #[must_use]
    pub fn multiplicative(self) -> Self {
        Self {
            multiplicative: true,
            ..self
        }
    }

    /// The assumptions that the model meets in `norm`, where `‖x*‖ ≤ fixed_point_norm`.
    pub fn assumptions(self, norm: &Norm, fixed_point_norm: f64) -> Noise {
        let noise = if self.multiplicative {
            Noise::multiplicative(self.sigma)
        } else {
            Noise::additive(self.sigma)
        };
        let growing = |scale: f64| {
            if self.multiplicative {
                Growth::linear(scale * libm::hypot(fixed_point_norm, 1.0), scale)
            } else {
                Growth::linear(scale, 0.0)
            }
        };
        let size = growing(self.scale(norm));
        match self.shape {
            Shape::Signs => Noise {
                profile: Some(Profile {
                    deviation: size,
                    size,
                    noisy_coordinates: norm.dim(),
                }),
                ..noise
            },
            Shape::Gaussian => Noise {
                sub_gaussian: Some(size),
                ..noise.only_in_mean()
            },
            Shape::Pareto(pareto) => Noise::with_tail(pareto.order, growing(self.sigma)),
        }
    }

    /// The scale of one coordinate.
    fn scale(self, norm: &Norm) -> f64 {
        self.sigma
            / match self.shape {
                Shape::Signs => norm.against_max().upper(),
                Shape::Gaussian => sub_gaussian_norm(norm),
                Shape::Pareto(pareto) => pareto.norm_of_vector(norm),
            }
    }

    /// A function that writes one draw of the noise at `x`.
    pub(crate) fn sampler(
        self,
        norm: Norm,
    ) -> impl Fn(ArrayView1<f64>, &mut Generator, ArrayViewMut1<f64>) + Clone + Send + Sync {
        let scale = self.scale(&norm);
        move |x, rng, mut out| {
            let scale = if self.multiplicative {
                scale * libm::hypot(norm.of(x), 1.0)
            } else {
                scale
            };
            // Small dimensions allocate nothing.
            let mut small = [0.0; 32];
            let mut large = Vec::new();
            let noise = small.get_mut(..x.len()).unwrap_or_else(|| {
                large.resize(x.len(), 0.0);
                &mut large
            });
            match self.shape {
                Shape::Gaussian => noise.fill_with(|| scale * rng.sample::<f64, _>(StandardNormal)),
                Shape::Pareto(pareto) => noise.fill_with(|| scale * pareto.draw(rng)),
                Shape::Signs => {
                    for part in noise.chunks_mut(64) {
                        let signs = rng.next_u64();
                        for (m, i) in part.iter_mut().zip(0..) {
                            *m = f64::from_bits(scale.to_bits() | signs >> i << 63)
                        }
                    }
                }
            }
            norm.from_coordinates(noise);
            out += &ArrayView1::from(&*noise);
        }
    }
}
