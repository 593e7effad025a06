//! SGD on a data set.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use sa_answers::{
    Subject,
    sa_operators::{Loss, Operator, Regression},
};

use crate::{answer::PyAnswer, call::Caller, commands::ask_about};

/// A data set, with the constants that it gives.
#[pyclass(frozen, name = "Regression", module = "contractive._native")]
pub struct PyRegression(Regression);

#[pymethods]
impl PyRegression {
    #[new]
    fn new(
        py: Python<'_>,
        features: PyReadonlyArray2<'_, f64>,
        targets: PyReadonlyArray1<'_, f64>,
        is_logistic: bool,
        ridge: f64,
        caller: &Caller,
    ) -> PyResult<Self> {
        let (features, targets) = (
            features.as_array().to_owned(),
            targets.as_array().to_owned(),
        );
        let loss = if is_logistic {
            Loss::Logistic
        } else {
            Loss::Squared
        };
        caller.run(py, false, move |watch| {
            watch.stage("deriving the constants")?;
            Ok(Self(Regression::new(&features, &targets, loss, ridge)?))
        })
    }

    fn fixed_point<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.0.fixed_point())
    }

    /// `μ`, `L` and `α`.
    fn constants(&self) -> (f64, f64, f64) {
        let sgd = &self.0;
        let scale = sgd.learning_rate_scale();
        (sgd.strong_convexity(), sgd.smoothness(), scale)
    }

    /// Answers `bound` or `plan`.
    fn ask(
        &self,
        py: Python<'_>,
        question: (String, String),
        start: PyReadonlyArray1<'_, f64>,
        caller: &Caller,
    ) -> PyResult<PyAnswer> {
        let (sgd, start) = (self.0.clone(), start.as_array().to_owned());
        ask_about(py, question, caller, move |_, _| {
            Ok(Subject::regression(sgd, &start)?)
        })
    }
}
