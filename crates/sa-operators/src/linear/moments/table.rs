//! The second moments of tabular TD(0).

use ndarray::{Array2, s};
use sa_core::{Stepsize, Tabular, norms::largest};

use super::recursion::{Moments, is_affordable, root_mean_squares};
use crate::linear::dense::product;

/// An outcome's TD error is `vᵀe`, where `v` has these entries at these places.
type TdError = [(usize, f64); 3];

struct TableMoments {
    /// By entry: each outcome's TD error, with the probability that a step draws it.
    outcomes: Vec<Vec<(f64, TdError)>>,
    /// `EB`.
    mean: Array2<f64>,
    draws_every_entry: bool,
    gap: f64,
    work: f64,
}

/// The largest root-mean-square error of an entry at the first of `steps`. There is none if the table has choices,
/// and so is not linear, or is too large.
pub(crate) fn largest_root_mean_squares(
    table: &Tabular,
    stepsize: &Stepsize,
    steps: &[u64],
) -> Vec<f64> {
    let (dim, fixed_point) = (table.dim(), &table.fixed_point);
    let work = 2.0 * dim as f64 * (table.outcomes.len() + 5 * dim) as f64;
    let is_linear = table.value.is_none() && table.states().all(|pairs| pairs.len() <= 1);
    if !(is_linear && is_affordable(work) && table.check().is_ok() && steps.is_sorted()) {
        return Vec::new();
    }
    let rate = |entry: usize| table.rates.as_ref().map_or(1.0, |rates| rates[entry]);
    let entry_of: Vec<_> = table.states().map(|mut pairs| pairs.next()).collect();
    let outcomes_of = |entry: usize| -> Vec<_> {
        let td_errors = table.outcomes(entry).iter().map(|outcome| {
            let (next, weight) = entry_of[outcome.next].map_or((0, 0.0), |it| (it, table.discount));
            let constant = outcome.reward + weight * fixed_point[next] - fixed_point[entry];
            let td_error = [(entry, -1.0), (next, weight), (dim, constant)];
            (rate(entry) * outcome.probability, td_error)
        });
        td_errors.collect()
    };
    let outcomes: Vec<_> = (0..dim).map(outcomes_of).collect();
    let mut mean = Array2::zeros((dim + 1, dim + 1));
    for (entry, outcomes) in outcomes.iter().enumerate() {
        // The last column is the residual of the computed `x*`, and 0 for the true one.
        for (probability, [own, next, _]) in outcomes {
            for (place, weight) in [own, next] {
                mean[[entry, *place]] += probability * weight;
            }
        }
    }
    let method = TableMoments {
        outcomes,
        mean,
        draws_every_entry: table.rates.is_none(),
        gap: (0..dim).map(rate).fold(1.0, f64::min) / table.horizon,
        work,
    };
    let errors = table.start.iter().zip(fixed_point).map(|(x, at)| x - at);
    root_mean_squares(&method, &errors.collect::<Vec<_>>(), stepsize, steps)
}

impl Moments for TableMoments {
    fn change(&self, s: f64, moments: &Array2<f64>) -> Array2<f64> {
        let pulled = product(self.mean.view(), moments.view());
        // In `E[BΣBᵀ]`, two entries either draw independently, or never move together.
        let mut change = match self.draws_every_entry {
            true => product(self.mean.view(), pulled.t()) * s,
            false => Array2::zeros(moments.raw_dim()),
        };
        for (entry, outcomes) in self.outcomes.iter().enumerate() {
            let square = |v: &TdError| -> f64 {
                let terms = v.iter().flat_map(|a| v.iter().map(move |b| (a, b)));
                terms.map(|(a, b)| a.1 * b.1 * moments[[a.0, b.0]]).sum()
            };
            change[[entry, entry]] = s * outcomes.iter().map(|(p, v)| p * square(v)).sum::<f64>();
        }
        // `pulled` stands for `EB·Σ` and its transpose for `Σ·EBᵀ` only while `Σ` stays symmetric.
        let half = change / 2.0 + pulled;
        &half + &half.t()
    }

    fn work(&self) -> f64 {
        self.work
    }

    fn gap(&self) -> f64 {
        self.gap
    }

    fn mean_square(&self, moments: &Array2<f64>) -> f64 {
        largest(moments.diag().slice(s![..-1]).iter().copied())
    }
}
