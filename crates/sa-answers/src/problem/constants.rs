//! Problems given by their constants alone.

use std::str::FromStr;

use sa_core::{
    Assumptions, Covariance, Noise, NoiseModel, Norm, Operator,
    ndarray::{Array1, Array2},
    sub_gaussian_norm,
};
use sa_operators::affine;

use crate::{AnswerError, NoiseKind};

/// The largest dimension of a problem that needs a matrix.
const MOST_DENSE: usize = 1024;

fn check_dense(dim: usize) -> Result<(), AnswerError> {
    if dim <= MOST_DENSE {
        return Ok(());
    }
    let expected = "at most 1024 for a simulation, or for a weighted or quadratic norm";
    Err(AnswerError::value("dim", expected, dim.to_string()))
}

/// The norm of a problem that is given by its constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NormKind {
    /// `ℓp`, where an infinite `p` is the max norm.
    Plain(f64),
    /// The same with the weights `1, 2, …, d`.
    Weighted(f64),
    /// The quadratic form `2^−|i − j|`.
    Quadratic,
}

impl FromStr for NormKind {
    type Err = AnswerError;

    fn from_str(text: &str) -> Result<Self, AnswerError> {
        let exponent = |name: &str| match name.strip_prefix('l').unwrap_or(name).parse() {
            Ok(p) => Ok(p),
            Err(_) if name == "max" => Ok(f64::INFINITY),
            Err(_) => Err(AnswerError::Value {
                key: "norm",
                expected: "`max` or a number p ≥ 1, perhaps after `weighted-`, or `quadratic`",
                value: text.into(),
            }),
        };
        let name = text.to_lowercase();
        match name.strip_prefix("weighted-") {
            Some(plain) => exponent(plain).map(Self::Weighted),
            None if name == "quadratic" => Ok(Self::Quadratic),
            None => exponent(&name).map(Self::Plain),
        }
    }
}

impl NormKind {
    fn in_dimension(self, dim: usize) -> Result<Norm, AnswerError> {
        match self {
            Self::Plain(p) => Ok(Norm::lp(p, dim)?),
            Self::Weighted(p) => {
                check_dense(dim)?;
                let weights = Array1::from_shape_fn(dim, |i| i as f64 + 1.0);
                Ok(Norm::lp(p, dim)?.weighted(&weights)?)
            }
            Self::Quadratic => {
                check_dense(dim)?;
                let entry = |(i, j): (usize, usize)| 0.5f64.powi(i.abs_diff(j) as i32);
                let form = Array2::from_shape_fn((dim, dim), entry);
                Ok(Norm::quadratic(form.view())?)
            }
        }
    }
}

/// A problem of which only the constants are known.
#[derive(Clone, Debug, PartialEq)]
pub struct Constants {
    /// The contraction factor `λ`.
    pub contraction_factor: f64,
    /// The size of the noise.
    pub sigma: f64,
    /// What `sigma` bounds.
    pub noise: NoiseKind,
    /// For heavy-tailed noise, the order of its moment. For long-range noise, its Hurst index.
    pub noise_index: f64,
    /// The norm.
    pub norm: NormKind,
    /// The dimension.
    pub dim: usize,
    /// `‖x₀ − x*‖`.
    pub initial_error: f64,
    /// `‖x*‖`. Additive noise does not depend on it.
    pub fixed_point_norm: f64,
}

/// `σ` as the theory takes it. A user's bound on each entry of `M` becomes one on each entry of `WM`, for
/// the norm's `W`. The entries may be correlated, so their deviations add up.
fn sigma_in(norm: &Norm, constants: &Constants) -> f64 {
    match constants.noise {
        NoiseKind::SubGaussian | NoiseKind::LongRange => {
            constants.sigma * norm.coordinate_stretch()
        }
        _ => constants.sigma,
    }
}

pub(super) fn assumptions(constants: &Constants) -> Result<Assumptions, AnswerError> {
    let norm = constants.norm.in_dimension(constants.dim)?;
    let sigma = sigma_in(&norm, constants);
    let noise = match constants.noise {
        NoiseKind::Additive => Noise::additive(sigma),
        NoiseKind::Multiplicative => Noise::multiplicative(sigma),
        NoiseKind::AdditiveInMean => Noise::additive(sigma).only_in_mean(),
        NoiseKind::MultiplicativeInMean => Noise::multiplicative(sigma).only_in_mean(),
        NoiseKind::SubGaussian => Noise::sub_gaussian(sigma),
        NoiseKind::HeavyTailed => Noise::heavy_tailed(constants.noise_index, sigma),
        NoiseKind::LongRange => {
            Noise::long_range(Covariance::fractional(sigma, constants.noise_index)?)
        }
    };
    let assumptions = Assumptions {
        norm,
        contraction_factor: constants.contraction_factor,
        initial_error: constants.initial_error,
        fixed_point_norm: constants.fixed_point_norm,
        noise,
        sure_range: None,
    };
    assumptions.check()?;
    Ok(assumptions)
}

/// `f(x) − x*` is `λ` times a cyclic shift of the coordinates of `x − x*`, so every direction contracts
/// by exactly `λ`. The start lies beyond `x*` along the diagonal, which the iteration forgets last.
pub(super) fn operator(
    constants: &Constants,
) -> Result<(Box<dyn Operator>, Array1<f64>), AnswerError> {
    let Assumptions {
        norm,
        contraction_factor,
        initial_error,
        fixed_point_norm,
        noise,
        ..
    } = assumptions(constants)?;
    let dim = norm.dim();
    check_dense(dim)?;
    let mut matrix = Array2::eye(dim);
    for column in matrix
        .rows_mut()
        .into_iter()
        .filter_map(|row| row.into_slice())
    {
        norm.to_coordinates(column);
        column.rotate_left(1);
        norm.from_coordinates(column);
    }
    let mut diagonal = vec![norm.against_max().upper().recip(); dim];
    norm.from_coordinates(&mut diagonal);
    let diagonal = Array1::from(diagonal);
    let gaussian_norm = sub_gaussian_norm(&norm);
    let sigma = sigma_in(&norm, constants);
    let map = affine(
        matrix.reversed_axes() * contraction_factor,
        &diagonal * (fixed_point_norm * (1.0 - contraction_factor)),
        norm,
    )?;

    let start = diagonal * (fixed_point_norm + initial_error);
    let model = match constants.noise {
        NoiseKind::Additive => NoiseModel::bounded(sigma)?,
        NoiseKind::Multiplicative => NoiseModel::bounded(sigma)?.multiplicative(),
        NoiseKind::AdditiveInMean => NoiseModel::gaussian(sigma)?,
        NoiseKind::MultiplicativeInMean => NoiseModel::gaussian(sigma)?.multiplicative(),
        NoiseKind::SubGaussian => NoiseModel::gaussian(sigma * gaussian_norm)?,
        NoiseKind::HeavyTailed => NoiseModel::pareto(constants.noise_index, sigma)?,
        NoiseKind::LongRange => {
            let operator = map.with_fractional_noise(sigma, constants.noise_index)?;
            return Ok((Box::new(operator), start));
        }
    };
    let operator = map.with_noise(model);
    Ok(match constants.noise {
        // The Gaussian only stands in for such noise, so its light tail is not claimed.
        NoiseKind::AdditiveInMean | NoiseKind::MultiplicativeInMean => {
            (Box::new(operator.declaring(noise)), start)
        }
        _ => (Box::new(operator), start),
    })
}
