//! An answer of any command, whose forms are made only when Python asks for them.

use std::io;

use numpy::PyArray1;
use pyo3::{IntoPyObjectExt, prelude::*};
use sa_answers::{Answer, AnswerError, Column, Table};

use crate::error::exception;

/// [`Answer`] without `Serialize`, so that it can be a trait object.
trait Forms: Send + Sync {
    fn json(&self) -> io::Result<Vec<u8>>;
    fn text(&self) -> String;
    fn columns(&self) -> Table;
}

impl<A: Answer + Send + Sync> Forms for A {
    fn json(&self) -> io::Result<Vec<u8>> {
        let mut json = Vec::new();
        self.write_json(&mut json)?;
        Ok(json)
    }

    fn text(&self) -> String {
        self.to_text()
    }

    fn columns(&self) -> Table {
        self.table()
    }
}

/// The JSON, the text and the table of an answer.
#[pyclass(frozen, name = "Answer", module = "contractive._native")]
pub struct PyAnswer {
    forms: Box<dyn Forms>,
    values: Option<Vec<f64>>,
    unsaved: Option<PyErr>,
}

impl PyAnswer {
    pub fn new(answer: impl Answer + Send + Sync + 'static) -> Self {
        Self {
            forms: Box::new(answer),
            values: None,
            unsaved: None,
        }
    }

    /// Also gives its values directly: for a large model, the JSON takes longer than the solver.
    pub fn with_values(self, values: Vec<f64>) -> Self {
        let values = Some(values);
        Self { values, ..self }
    }

    /// Notes why it could not be saved.
    pub fn unsaved(self, failure: Option<AnswerError>) -> Self {
        let unsaved = failure.map(exception);
        Self { unsaved, ..self }
    }
}

#[pymethods]
impl PyAnswer {
    /// The exception from saving it, if that failed.
    fn failure(&self, py: Python<'_>) -> Option<PyErr> {
        self.unsaved.as_ref().map(|error| error.clone_ref(py))
    }

    fn json(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        Ok(py.detach(|| self.forms.json())?)
    }

    fn text(&self, py: Python<'_>) -> String {
        py.detach(|| self.forms.text())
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
