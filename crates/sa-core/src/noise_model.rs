use ndarray::{ArrayView1, ArrayViewMut1};
use ndarray_rand::rand_distr::StandardNormal;
use rand::{Rng, RngCore};
use sa_norms::Norm;

use crate::{CoreError, Generator, Growth, Noise, Profile, Requirement::NonNegative};

/// Synthetic noise, with independent coordinates, scaled to a given `σ` in the operator's norm.
///
/// | Model | Meets |
/// |---|---|
/// | bounded | Assumptions 2, 3, 4 and 5 |
/// | bounded and multiplicative | Assumptions 2 and 3 |
/// | Gaussian | Assumptions 2 and 4 |
/// | Gaussian and multiplicative | Assumption 2 |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoiseModel {
    sigma: f64,
    gaussian: bool,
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
            gaussian: false,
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
            gaussian: true,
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
        if self.gaussian {
            return noise.only_in_mean();
        }
        let scale = self.scale(norm);
        let size = if self.multiplicative {
            Growth::linear(scale * libm::hypot(fixed_point_norm, 1.0), scale)
        } else {
            Growth::linear(scale, 0.0)
        };
        Noise {
            profile: Some(Profile {
                deviation: size,
                size,
                noisy_coordinates: norm.dim(),
            }),
            ..noise
        }
    }

    /// The deviation of one coordinate.
    fn scale(self, norm: &Norm) -> f64 {
        let dim = norm.dim() as f64;
        let box_norm = norm.against_max().upper();
        if !self.gaussian {
            return self.sigma / box_norm;
        }
        // For standard normal Z, E‖Z‖₂² = d, and E‖Z‖∞² ≤ 2 ln(2d) + 2 by integrating the union bound.
        let through_max = box_norm * (2.0 * libm::log(2.0 * dim) + 2.0).sqrt();
        self.sigma / through_max.min(norm.against_euclidean().upper() * dim.sqrt())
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
            let mut draw = |noise: &mut [f64]| {
                if self.gaussian {
                    noise.fill_with(|| scale * rng.sample::<f64, _>(StandardNormal));
                } else {
                    for part in noise.chunks_mut(64) {
                        let signs = rng.next_u64();
                        for (m, i) in part.iter_mut().zip(0..) {
                            *m = f64::from_bits(scale.to_bits() | signs >> i << 63)
                        }
                    }
                }
                norm.from_coordinates(noise);
            };
            // Small dimensions allocate nothing.
            let mut small = [0.0; 32];
            let mut large = Vec::new();
            let noise = small.get_mut(..x.len()).unwrap_or_else(|| {
                large.resize(x.len(), 0.0);
                &mut large
            });
            draw(noise);
            out += &ArrayView1::from(&*noise);
        }
    }
}
