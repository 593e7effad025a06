//! Runs whose samples Python draws, by ask and tell.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    ndarray::{ArrayView1, aview_mut1},
    sa_core::{self, Declared, Norm, Stepsize, Structure},
    sa_theory::{self, Clipped, FailureProbability, Moment},
};

use crate::{
    contraction::Callback,
    error::{CallError, exception},
};

/// The iteration `x += stepsize·(sample − x)`.
#[pyclass(name = "Iteration", module = "contractive._native")]
pub struct PyIteration(sa_core::Iteration<'static>);

#[pymethods]
impl PyIteration {
    #[new]
    fn new(start: PyReadonlyArray1<'_, f64>, beta: f64, h: f64, power: f64) -> PyResult<Self> {
        let stepsize = Stepsize::polynomial(beta, h, power).map_err(exception)?;
        let run = sa_core::Iteration::by_hand(stepsize, start.as_array());
        run.map(Self).map_err(exception)
    }

    fn ask<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.0.ask())
    }

    fn tell(&mut self, sample: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        self.0.tell(sample.as_array()).map_err(exception)
    }

    fn steps(&self) -> u64 {
        self.0.steps()
    }
}

/// What is known of the samples.
#[derive(FromPyObject)]
enum SampleFacts {
    /// The range of every entry.
    Range(f64, f64),
    /// The order, size and centre of a moment that every entry has.
    Moment(f64, f64, f64),
    /// A function of the point, whose one entry bounds each coordinate of `sample − x`.
    Bound(Py<PyAny>),
}

/// A run that stops when its error is provably small.
#[pyclass(name = "Certifier", module = "contractive._native")]
pub struct PyCertifier {
    run: sa_theory::Certifier<Box<dyn Structure + Send + Sync>>,
    /// What every entry is clipped to, if only a moment of it was declared.
    clip: Option<(f64, f64)>,
    sample_bound: Option<Callback>,
}

#[pymethods]
impl PyCertifier {
    /// The norm is `ℓp`.
    #[new]
    fn new(
        start: PyReadonlyArray1<'_, f64>,
        p: f64,
        factor: f64,
        limits: SampleFacts,
        affine: bool,
        epsilon: f64,
        delta: f64,
    ) -> PyResult<Self> {
        let mut sample_bound = None;
        let mut clip = None;
        let begin = || {
            let norm = Norm::lp(p, start.as_array().len())?;
            let shaped = |declared: Declared| if affine { declared.affine() } else { declared };
            let within = |range| Declared::samples_within(norm.clone(), factor, range).map(shaped);
            let declared: Box<dyn Structure + Send + Sync> = match limits {
                SampleFacts::Range(low, high) => Box::new(within(low..=high)?),
                SampleFacts::Moment(order, size, centre) => {
                    let clipped = Clipped::new(
                        Moment {
                            order,
                            size,
                            centre,
                        },
                        epsilon,
                        within,
                    )?;
                    clip = Some((clipped.clip(f64::MIN), clipped.clip(f64::MAX)));
                    Box::new(clipped)
                }
                SampleFacts::Bound(function) => {
                    let callback = sample_bound.insert(Callback::new(function)).clone();
                    Box::new(shaped(Declared::new(
                        norm.clone(),
                        factor,
                        move |x: ArrayView1<f64>| {
                            let mut bound = [0.0];
                            callback.call(x, aview_mut1(&mut bound));
                            bound[0]
                        },
                    )?))
                }
            };

            let delta = FailureProbability::new(delta)?;
            Ok::<_, CallError>(sa_theory::Certifier::new(
                declared,
                start.as_array(),
                epsilon,
                delta,
            )?)
        };
        let run = begin();
        sample_bound.iter().try_for_each(Callback::check)?;
        let run = run.map_err(exception)?;
        Ok(Self {
            run,
            clip,
            sample_bound,
        })
    }

    fn ask<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.run.ask())
    }

    fn tell(&mut self, sample: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let sample = sample.as_array();
        let told = match self.clip {
            Some((low, high)) => self
                .run
                .tell(sample.mapv(|entry| entry.clamp(low, high)).view()),
            None => self.run.tell(sample),
        };
        self.sample_bound.iter().try_for_each(Callback::check)?;
        told.map_err(exception)
    }

    fn aim(&mut self, epsilon: f64) -> PyResult<()> {
        self.run.aim(epsilon).map_err(exception)
    }

    fn estimate<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_array(py, &self.run.certificate().estimate)
    }

    fn radius(&self) -> f64 {
        self.run.certificate().radius
    }

    fn is_certified(&self) -> bool {
        self.run.is_certified()
    }

    fn samples(&self) -> u64 {
        self.run.samples()
    }
}
