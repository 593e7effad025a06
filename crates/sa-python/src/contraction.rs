//! An operator that Python computes: its bounds and plans, and the audit of what is declared of it.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    Answer, AnswerError, Column, Problem, Subject, Table,
    ndarray::{ArrayView1, ArrayViewMut1},
    sa_core::{Contraction, Measured, Noise, Norm, Operator},
    sa_theory::audit::{AuditSummary, audit_before_a_bound},
};
use sa_validate::{Check, Finding, Verdict, VerdictCounts, audit, check_table};
use serde::Serialize;

use crate::{
    answer::PyAnswer,
    call::Caller,
    commands::ask_about,
    error::exception,
    keys::Keys,
    sampler::{Batched, DrawnAhead, Remote, Sampling},
};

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
    norm: Norm,
    factor: f64,
    noise: Noise,
}

/// Answers `bound` or `plan` for a sampler of which only the fixed point is known. The norm is `ℓp`.
#[pyfunction]
pub fn measure(
    py: Python<'_>,
    question: (String, String),
    sampling: Sampling,
    points: (PyReadonlyArray1<'_, f64>, PyReadonlyArray1<'_, f64>),
    p: f64,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let [start, fixed_point] = [points.0, points.1].map(|it| it.as_array().to_owned());
    ask_about(py, question, &caller.alone(py), move |watch, home| {
        let (sampler, work) = Batched::new(start.len(), sampling, home, watch);
        let operator = Measured::new(sampler, &fixed_point, Norm::lp(p, start.len())?)?;
        Ok(Subject::new(operator, &start)?.with_step_work(work)?)
    })
}

impl PyOperator {
    /// Lets `test` at the operator that `draw` samples. Without that it has no noise, and claims none.
    fn tested<T>(
        &self,
        draw: Option<Py<PyAny>>,
        test: impl FnOnce(&dyn Operator) -> T,
    ) -> PyResult<T> {
        let exact = self.exact.clone();
        let found = match draw.map(|draw| DrawnAhead::new(self.map.beside(draw))) {
            Some(it) => {
                test(&exact.with_sampler(self.noise.clone(), |x, _, out| it.sample(x, out)))
            }
            None => test(&exact.with_sampler(Noise::default(), |x, _, out| self.map.call(x, out))),
        };
        self.map.check().map(|()| found)
    }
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
        let (norm, factor) = (declared.norm.clone(), declared.contraction_factor);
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
            norm: declared.norm,
            factor,
            noise: declared.noise,
        })
    }

    fn fixed_point<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.exact.fixed_point())
    }

    fn fixed_point_error(&self) -> f64 {
        self.exact.fixed_point_error()
    }

    fn audit(
        &self,
        draw: Option<Py<PyAny>>,
        start: PyReadonlyArray1<'_, f64>,
        seed: u64,
    ) -> PyResult<PyAnswer> {
        let findings = self.tested(draw, |it| audit(it, start.as_array(), seed))?;
        Ok(PyAnswer::from(sa_cli::Outcome::new(Audit::of(
            findings.map_err(exception)?,
        ))))
    }

    /// The summary as JSON, for `ask`.
    fn audit_before_a_bound(
        &self,
        draw: Option<Py<PyAny>>,
        start: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<String> {
        let summary = self.tested(draw, |it| audit_before_a_bound(it, start.as_array(), None))?;
        let json = serde_json::to_string(&summary.map_err(exception)?);
        json.map_err(AnswerError::setting).map_err(exception)
    }

    /// Answers `bound` or `plan`. With no `audit`, the answer says that it was skipped.
    fn ask(
        &self,
        py: Python<'_>,
        question: (String, String),
        sampling: Option<Sampling>,
        start: PyReadonlyArray1<'_, f64>,
        audit: Option<&str>,
        caller: &Caller,
    ) -> PyResult<PyAnswer> {
        let audit = audit.map(serde_json::from_str::<AuditSummary>).transpose();
        let audit = audit.map_err(AnswerError::setting).map_err(exception)?;
        let (start, map) = (start.as_array().to_owned(), self.map.function.clone_ref(py));
        let (norm, factor, noise) = (self.norm.clone(), self.factor, self.noise.clone());
        let point = self.exact.fixed_point().to_owned();
        ask_about(py, question, &caller.alone(py), move |watch, home| {
            let map = Remote::new(map, home, watch);
            let exact = Contraction::with_fixed_point(norm, factor, &point, move |x, out| {
                map.call(x, out)
            })?;
            let subject = match sampling {
                Some(sampling) => {
                    let (sampler, work) = Batched::new(start.len(), sampling, home, watch);
                    Subject::unaudited(exact.sampled_by(noise, sampler)?, &start)?
                        .with_step_work(work)?
                }
                None => Subject::unaudited(exact.with_sampler(noise, |_, _, _| {}), &start)?
                    .only_its_constants(),
            };
            Ok(subject.with_audit(audit.unwrap_or_default()))
        })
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
        let texts = |of: fn(&Check) -> String| Column::texts(self.checks().map(of));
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
