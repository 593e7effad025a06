//! Saving a certified run, and going on from it.

use sa_core::{Structure, Tally, Totals, ndarray::Array1};
use serde::{Deserialize, Serialize};

use super::{Certificate, Certifier, State, limits_at};
use crate::TheoryError;

/// All of a [`Certifier`] but its structure, for any serde format that keeps every bit of an `f64`. With
/// `serde_json`, that takes the feature `float_roundtrip`.
///
/// `δ` covers one line of descent. If you resume a copy twice and keep the better result, it does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRun {
    declaration: Vec<f64>,
    outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Outcome {
    Running {
        state: Box<State>,
        round: Totals,
        start: Vec<f64>,
    },
    Refuted(String),
}

/// Numbers that tell one declaration from another.
fn traits(structure: &impl Structure) -> Vec<f64> {
    let dim = structure.norm().dim();
    let probe = Array1::from_shape_fn(dim, |i| 1.0 + i as f64 / dim as f64);
    let mut summary = Vec::new();
    structure.summarise(&probe.to_vec(), &mut summary);
    let numbers = [
        dim as f64,
        summary.len() as f64,
        summary.iter().sum(),
        structure.norm().of(&probe),
        structure.horizon(),
        structure.gap(&summary),
        structure.samples_per_sweep(),
        structure.relative_bias(),
        structure.bias(),
        f64::from(structure.is_affine_in_summary()),
    ];
    numbers.into_iter().filter(|x| x.is_finite()).collect()
}

impl<S: Structure> Certifier<S> {
    /// The run as it stands, with the place that its streams have reached.
    pub fn save(&self) -> SavedRun {
        let outcome = match self.refutation() {
            Some(TheoryError::Refuted { reason }) => Outcome::Refuted(reason),
            Some(error) => Outcome::Refuted(error.to_string()),
            None => Outcome::Running {
                state: Box::new(self.state.clone()),
                round: self.tally.totals().clone(),
                start: self.withdrawn.estimate.to_vec(),
            },
        };
        SavedRun {
            declaration: traits(&self.structure),
            outcome,
        }
    }

    /// Goes on from a saved run. Given the same samples, or the new streams of the same seed, it ends as
    /// the run itself would have.
    ///
    /// # Errors
    ///
    /// If the run had another structure, or its declaration was refuted.
    pub fn resume(structure: S, saved: SavedRun) -> Result<Self, TheoryError> {
        let (state, round, start) = match saved.outcome {
            Outcome::Running {
                state,
                round,
                start,
            } => (*state, round, start),
            Outcome::Refuted(reason) => return Err(TheoryError::Refuted { reason }),
        };
        if saved.declaration != traits(&structure) {
            return Err(TheoryError::OtherDeclaration);
        }
        let tally = Tally::from_totals(structure.norm(), round)?;
        let limits = limits_at(&structure, &tally.totals().point)?;
        let dim = tally.point().len();
        let mut summary = Vec::new();
        structure.summarise(&tally.totals().point, &mut summary);
        let fits = [
            start.len(),
            state.best.estimate.len(),
            state.aim.mean_squares.len(),
        ] == [dim; 3]
            && state.schedule.fits(dim, summary.len())
            && state
                .window
                .as_ref()
                .is_none_or(|window| window.fits(dim, summary.len()));
        if !fits || limits.bound != state.aim.sample_bound {
            return Err(TheoryError::OtherDeclaration);
        }
        let withdrawn = Certificate::of_nothing(start.into(), state.best.delta);
        Ok(Self {
            next_point: tally.point().to_vec(),
            structure,
            state,
            tally,
            limits,
            refuted: None,
            withdrawn,
        })
    }
}

/// A vector as a plain list of numbers.
pub(super) mod as_list {
    use sa_core::ndarray::Array1;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(x: &Array1<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(x)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Array1<f64>, D::Error> {
        Vec::deserialize(deserializer).map(Array1::from)
    }
}
