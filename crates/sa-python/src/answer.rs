//! An answer of any command, whose forms are made only when Python asks for them.

use numpy::PyArray1;
use pyo3::{IntoPyObjectExt, prelude::*};
use sa_answers::{Column, Watch, certify::SavedLogs};
use sa_cli::{AnyAnswer, Outcome};

use crate::error::exception;

/// The JSON, the text and the table of an answer.
#[pyclass(frozen, name = "Answer", module = "contractive._native")]
pub struct PyAnswer {
    forms: Box<dyn AnyAnswer>,
    values: Option<Vec<f64>>,
    unsaved: Option<PyErr>,
    /// The logs from which its policy may have been learnt.
    pub fitted_to: Option<SavedLogs>,
}

impl PyAnswer {
    /// The answer of an outcome, whose notes go to `watch`.
    pub fn noted(outcome: Outcome, watch: &Watch) -> Self {
        for note in &outcome.notes {
            watch.progress.note(note);
        }
        outcome.into()
    }
}

impl From<Outcome> for PyAnswer {
    fn from(outcome: Outcome) -> Self {
        Self {
            forms: outcome.answer,
            values: outcome.values,
            unsaved: outcome.unsaved.map(exception),
            fitted_to: None,
        }
    }
}

#[pymethods]
impl PyAnswer {
    /// The exception from saving it, if that failed.
    fn failure(&self, py: Python<'_>) -> Option<PyErr> {
        self.unsaved.as_ref().map(|error| error.clone_ref(py))
    }

    fn fitted_to(&self) -> Option<String> {
        serde_json::to_string(self.fitted_to.as_ref()?).ok()
    }

    fn json(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let mut json = Vec::new();
        py.detach(|| self.forms.json(&mut json))?;
        Ok(json)
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = Vec::new();
        py.detach(|| self.forms.text(&mut text))?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    fn values<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        Some(PyArray1::from_slice(py, self.values.as_ref()?))
    }

    /// Text comes as a list. An empty cell among numbers is NaN.
    fn table(&self, py: Python<'_>) -> PyResult<Vec<(String, Py<PyAny>)>> {
        let numbers = |cells: &mut dyn Iterator<Item = Option<f64>>| {
            PyArray1::from_iter(py, cells.map(|cell| cell.unwrap_or(f64::NAN))).into_py_any(py)
        };
        let mut columns = Vec::new();
        for (heading, column) in py.detach(|| self.forms.columns()).columns {
            let cells = match column {
                Column::Text(cells) => cells.into_py_any(py),
                Column::Number(cells) => numbers(&mut cells.into_iter()),
                Column::OptionalCount(cells) => {
                    numbers(&mut cells.into_iter().map(|cell| Some(cell? as f64)))
                }
                Column::Count(cells) => PyArray1::from_vec(py, cells).into_py_any(py),
                Column::Flag(cells) => PyArray1::from_vec(py, cells).into_py_any(py),
            };
            columns.push((heading, cells?));
        }
        Ok(columns)
    }
}
