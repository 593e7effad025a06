//! A contraction that Python computes: its constants, and the audit of what is declared of it.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    Answer, AnswerError, Column, Problem, Table,
    ndarray::{ArrayView1, ArrayViewMut1},
    sa_core::{Contraction, Noise, Operator as _},
};
use sa_validate::{Check, Finding, Verdict, VerdictCounts, audit, check_table};
use serde::Serialize;

use crate::{answer::PyAnswer, error::exception, keys::Keys};

/// A Python function that the libraries call as one that cannot fail. After an exception it is not
/// called again, and gives NaN, until [`check`](Self::check) raises that exception.
#[derive(Clone)]
pub struct Callback {
    function: Arc<Py<PyAny>>,
    raised: Arc<Mutex<Option<PyErr>>>,
}

impl Callback {
    pub fn new(function: Py<PyAny>) -> Self {
        Self {
            function: Arc::new(function),
            raised: Arc::default(),
        }
    }

    /// Another function, which stops and is checked together with this one.
    fn beside(&self, function: Py<PyAny>) -> Self {
        Self {
            function: Arc::new(function),
            raised: self.raised.clone(),
        }
    }

    fn raised(&self) -> MutexGuard<'_, Option<PyErr>> {
        self.raised.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Python has checked that the function returns an array of floats as long as `out`.
    pub fn call(&self, x: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        out.fill(f64::NAN);
        if self.raised().is_some() {
            return;
        }
        let called = Python::attach(|py| {
            let image = self
                .function
                .bind(py)
                .call1((PyArray1::from_array(py, &x),))?;
            out.assign(&image.extract::<PyReadonlyArray1<f64>>()?.as_array());
            PyResult::Ok(())
        });
        if let Err(error) = called {
            *self.raised() = Some(error);
        }
    }

    pub fn check(&self) -> PyResult<()> {
        self.raised().take().map_or(Ok(()), Err)
    }
}

/// A map with its fixed point, and what is declared of its noise.
#[pyclass(frozen, name = "Operator", module = "contractive._native")]
pub struct PyOperator {
    map: Callback,
    exact: Contraction,
    noise: Noise,
}

#[pymethods]
impl PyOperator {
    /// `keys` are the constants of a problem. Their two distances are not looked at.
    #[new]
    fn new(
        map: Py<PyAny>,
        keys: &str,
        fixed_point: Option<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<Self> {
        let settings = Keys::parse(keys)?.settings().map_err(exception)?;
        let declared = Problem::load(&settings).and_then(Problem::assumptions);
        let declared = declared.map_err(exception)?;
        let (norm, factor) = (declared.norm, declared.contraction_factor);
        let map = Callback::new(map);
        let callback = map.clone();
        let apply = move |x: ArrayView1<f64>, out: ArrayViewMut1<f64>| callback.call(x, out);
        let exact = match fixed_point {
            Some(point) => Contraction::with_fixed_point(norm, factor, point.as_array(), apply),
            None => Contraction::new(norm, factor, apply),
        };
        map.check()?;
        Ok(Self {
            map,
            exact: exact.map_err(exception)?,
            noise: declared.noise,
        })
    }

    fn fixed_point<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.exact.fixed_point())
    }

    /// Bounds on `‖start − x*‖` and `‖x*‖`.
    fn distances(&self, start: PyReadonlyArray1<'_, f64>) -> PyResult<(f64, f64)> {
        let operator = self
            .exact
            .clone()
            .with_sampler(self.noise.clone(), |_, _, _| {});
        let assumptions = operator.assumptions(start.as_array()).map_err(exception)?;
        Ok((assumptions.initial_error, assumptions.fixed_point_norm))
    }

    fn audit(
        &self,
        sample: Py<PyAny>,
        start: PyReadonlyArray1<'_, f64>,
        seed: u64,
    ) -> PyResult<PyAnswer> {
        let sample = self.map.beside(sample);
        let exact = self.exact.clone();
        let operator = exact.with_sampler(self.noise.clone(), |x, _, out| sample.call(x, out));
        let findings = audit(&operator, start.as_array(), seed);
        sample.check()?;
        Ok(PyAnswer::from(sa_cli::Outcome::new(Audit::of(
            findings.map_err(AnswerError::from).map_err(exception)?,
        ))))
    }
}

#[derive(Serialize)]
struct Audit {
    passed: bool,
    findings: Vec<AuditRow>,
}

#[derive(Serialize)]
struct AuditRow {
    #[serde(flatten)]
    check: Check,
    point: Option<Vec<f64>>,
    other: Option<Vec<f64>>,
}

impl Audit {
    fn of(findings: Vec<Finding>) -> Self {
        let found = |Finding {
                         check, refutation, ..
                     }| AuditRow {
            check,
            point: refutation.as_ref().map(|it| it.point.to_vec()),
            other: refutation.and_then(|it| Some(it.other?.to_vec())),
        };
        Self {
            passed: findings.iter().all(|it| it.check.verdict != Verdict::Fail),
            findings: findings.into_iter().map(found).collect(),
        }
    }

    fn checks(&self) -> impl Iterator<Item = &Check> + Clone {
        self.findings.iter().map(|found| &found.check)
    }
}

impl Answer for Audit {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        check_table(out, self.checks())?;
        writeln!(out, "\n{}", VerdictCounts::of(self.checks()))
    }

    fn table(&self) -> Table {
        let texts =
            |of: fn(&Check) -> String| Column::Text(self.checks().map(of).map(Some).collect());
        let numbers =
            |of: fn(&Check) -> f64| Column::Number(self.checks().map(of).map(Some).collect());
        Table::default()
            .with("claim", texts(|check| check.claim.clone()))
            .with("bound", numbers(|check| check.bound.0))
            .with("measured", numbers(|check| check.measured.0))
            .with(
                "verdict",
                texts(|check| check.verdict.to_string().to_lowercase()),
            )
            .with("detail", texts(|check| check.detail.clone()))
    }
}
