//! The size of a model's values, of which a relative error is a share.

use sa_core::{
    ndarray::{Array2, ArrayView1},
    norms::largest,
};
use sa_mdp::Mdp;

use super::{Loaded, Method};

/// Reads the states' values from an iterate.
pub(crate) struct ValueReader {
    /// As [`Mdp::first_pairs`].
    first_pairs: Vec<u32>,
    /// −1 for costs.
    sign: f64,
    features: Option<Array2<f64>>,
}

impl ValueReader {
    pub(super) fn new(loaded: &Loaded) -> Self {
        let mdp: &Mdp = &loaded.mdp;
        Self {
            first_pairs: mdp.first_pairs().into(),
            sign: mdp.objective().sign(),
            features: match &loaded.method {
                Method::Linear(features, _) => Some(features.clone()),
                Method::EveryPair | Method::OnePair(_) => None,
            },
        }
    }

    /// The values of the states that are not the end.
    fn values(&self, x: ArrayView1<f64>) -> Vec<f64> {
        let value = |(state, ends): (usize, &[u32])| {
            let pairs = ends[0] as usize..ends[1] as usize;
            let best = pairs.map(|pair| match &self.features {
                Some(features) => features.row(state).iter().zip(x).map(|(a, b)| a * b).sum(),
                None => x[pair],
            });
            best.max_by(|a: &f64, b| (self.sign * a).total_cmp(&(self.sign * b)))
        };
        (self.first_pairs.windows(2).enumerate().filter_map(value)).collect()
    }

    /// The largest value in size.
    pub fn largest(&self, x: ArrayView1<f64>) -> f64 {
        largest(self.values(x))
    }

    /// Half the span of the values.
    pub fn half_span(&self, x: ArrayView1<f64>) -> f64 {
        let values = self.values(x);
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        largest(values.iter().map(|value| (value - least) / 2.0))
    }
}
