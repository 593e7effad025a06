//! The serialised form of a norm. Reading one checks it as the constructors do.

use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Base, Map, Norm, NormError};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stored {
    /// No `p` stands for the max norm, as JSON has no infinity.
    Lp {
        dim: usize,
        p: Option<f64>,
        weights: Option<Vec<f64>>,
    },
    /// The rows of the upper triangular `W`, each from the diagonal on.
    Quadratic(Vec<Vec<f64>>),
    HalfSpan {
        dim: usize,
    },
}

fn from_factor(rows: &[Vec<f64>]) -> Result<Norm, NormError> {
    let dim = rows.len();
    let plain = Norm::euclidean(dim)?;
    for (row, entries) in rows.iter().enumerate() {
        if row + entries.len() != dim {
            return Err(NormError::Length {
                given: row + entries.len(),
                dim,
            });
        }
        if entries[0] <= 0.0 || !entries.iter().all(|entry| entry.is_finite()) {
            return Err(NormError::NotPositiveDefinite {
                row,
                pivot: entries[0],
            });
        }
    }
    let factor = Array2::from_shape_fn(
        (dim, dim),
        |(i, j)| if j < i { 0.0 } else { rows[i][j - i] },
    );
    Ok(Norm {
        map: Map::Triangular(Arc::new(factor)),
        ..plain
    })
}

impl Serialize for Norm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match (&self.base, &self.map) {
            (Base::Custom { .. }, _) => {
                return Err(ser::Error::custom(
                    "a custom norm is a closure, and cannot be saved",
                ));
            }
            (Base::HalfSpan, _) => Stored::HalfSpan { dim: self.dim },
            (_, Map::Triangular(factor)) => {
                let row = |i| (i..self.dim).map(|j| factor[[i, j]]).collect();
                Stored::Quadratic((0..self.dim).map(row).collect())
            }
            (&Base::Lp(p), _) => Stored::Lp {
                dim: self.dim,
                p: p.is_finite().then_some(p),
                weights: self.weights().map(<[f64]>::to_vec),
            },
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Norm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let norm = match Stored::deserialize(deserializer)? {
            Stored::Lp { dim, p, weights } => {
                let plain = Self::lp(p.unwrap_or(f64::INFINITY), dim);
                match weights {
                    Some(weights) => plain.and_then(|plain| plain.weighted(&weights)),
                    None => plain,
                }
            }
            Stored::HalfSpan { dim } => Self::half_span(dim),
            Stored::Quadratic(rows) => from_factor(&rows),
        };
        norm.map_err(de::Error::custom)
    }
}
