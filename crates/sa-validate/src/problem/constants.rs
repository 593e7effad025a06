//! Problems given by their constants alone.

use sa_core::{
    Assumptions, Noise, NoiseModel, Norm, Operator,
    ndarray::{Array1, Array2},
};
use sa_operators::affine;

use crate::{NoiseKind, Settings, ValidateError};

/// The largest dimension of a problem that needs a matrix.
const MOST_DENSE: usize = 1024;

fn needed<T>(key: &'static str, value: Option<T>) -> Result<T, ValidateError> {
    value.ok_or(ValidateError::Missing {
        key,
        why: "when there is no model",
    })
}

fn check_dense(dim: usize) -> Result<(), ValidateError> {
    let expected = "at most 1024 for a simulation, or for a weighted or quadratic norm";
    if dim <= MOST_DENSE {
        Ok(())
    } else {
        Err(ValidateError::Value {
            key: "dim",
            expected,
            value: dim.to_string(),
        })
    }
}

/// The weights are `1, 2, …, d`, and the quadratic form is `2^−|i − j|`.
fn norm(settings: &Settings) -> Result<Norm, ValidateError> {
    let (name, dim) = (
        needed("norm", settings.norm.as_ref())?.to_lowercase(),
        needed("dim", settings.dim)?.0 as usize,
    );
    let plain = |name: &str| match name.strip_prefix('l').unwrap_or(name).parse() {
        Ok(p) => Ok(Norm::lp(p, dim)?),
        Err(_) if name == "max" => Ok(Norm::max(dim)?),
        Err(_) => Err(ValidateError::Value {
            key: "norm",
            expected: "`max` or a number p ≥ 1, perhaps after `weighted-`, or `quadratic`",
            value: name.into(),
        }),
    };
    if let Some(name) = name.strip_prefix("weighted-") {
        check_dense(dim)?;
        Ok(plain(name)?.weighted(&Array1::from_shape_fn(dim, |i| i as f64 + 1.0))?)
    } else if name == "quadratic" {
        check_dense(dim)?;
        Ok(Norm::quadratic(
            Array2::from_shape_fn((dim, dim), |(i, j)| 0.5f64.powi(i.abs_diff(j) as i32)).view(),
        )?)
    } else {
        plain(&name)
    }
}

pub(super) fn assumptions(settings: &Settings) -> Result<Assumptions, ValidateError> {
    let (kind, sigma) = (
        needed("noise", settings.noise)?,
        needed("sigma", settings.sigma)?,
    );
    let noise = match kind {
        NoiseKind::Additive => Noise::additive(sigma),
        NoiseKind::Multiplicative => Noise::multiplicative(sigma),
        NoiseKind::AdditiveInMean => Noise::additive(sigma).only_in_mean(),
        NoiseKind::MultiplicativeInMean => Noise::multiplicative(sigma).only_in_mean(),
    };
    // Additive noise does not depend on where the fixed point is.
    let irrelevant = noise.sigma(true, false).map(|_| 0.0);
    let assumptions = Assumptions {
        norm: norm(settings)?,
        contraction_factor: needed("lambda", settings.lambda)?,
        initial_error: needed("initial-error", settings.initial_error)?,
        fixed_point_norm: settings.fixed_point_norm.or(irrelevant).ok_or(
            ValidateError::Missing {
                key: "fixed-point-norm",
                why: "with multiplicative noise",
            },
        )?,
        noise,
        sure_range: None,
    };
    assumptions.check()?;
    Ok(assumptions)
}

/// `f(x) − x*` is `λ` times a cyclic shift of the coordinates of `x − x*`, so every direction contracts
/// by exactly `λ`. The start lies beyond `x*` along the diagonal, which the iteration forgets last.
pub(super) fn operator(
    settings: &Settings,
) -> Result<(Box<dyn Operator>, Array1<f64>), ValidateError> {
    let Assumptions {
        norm,
        contraction_factor,
        initial_error,
        fixed_point_norm,
        noise,
        ..
    } = assumptions(settings)?;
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
    let map = affine(
        matrix.reversed_axes() * contraction_factor,
        &diagonal * (fixed_point_norm * (1.0 - contraction_factor)),
        norm,
    )?;

    let sigma = needed("sigma", settings.sigma)?;
    let model = if noise.sigma(false, true).is_some() {
        NoiseModel::bounded(sigma)
    } else {
        NoiseModel::gaussian(sigma)
    }?;
    let model = if noise.sigma(true, false).is_some() {
        model
    } else {
        model.multiplicative()
    };
    Ok((
        Box::new(map.with_noise(model)),
        diagonal * (fixed_point_norm + initial_error),
    ))
}
