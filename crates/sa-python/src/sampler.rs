//! A sampler that Python computes for many points at once.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    Watch,
    ndarray::{ArrayView1, ArrayViewMut1, aview_mut1, aview1},
    sa_core::{
        Cancel, Generator, Sampler,
        kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
        rand::RngCore,
        stream,
    },
};

use crate::{call::Home, contraction::Callback};

/// One call takes at most this many points, and about this many entries.
const MOST_POINTS: usize = 4096;
const MOST_ENTRIES: usize = 1 << 22;

/// The samples that an audit draws ahead.
const AHEAD: usize = 500;

/// A Python function that a long call runs on Python's own thread. An exception cancels that call, and is
/// what it raises.
#[derive(Clone)]
pub struct Remote {
    function: Arc<Py<PyAny>>,
    home: Home,
    cancel: Cancel,
}

impl Remote {
    pub fn new(function: Py<PyAny>, home: &Home, watch: &Watch) -> Self {
        Self {
            function: Arc::new(function),
            home: home.clone(),
            cancel: watch.cancel.clone(),
        }
    }

    fn with<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T> + Send + 'static,
    ) -> Option<T> {
        let function = self.function.clone();
        let called = self
            .home
            .call(&self.cancel, move |py| errand(function.bind(py)));
        called.ok()
    }

    /// The function that this one returns for a seed.
    fn seeded(&self, seed: u64) -> Option<Self> {
        let function = self.with(move |make| Ok(make.call1((seed,))?.unbind()))?;
        Some(Self {
            function: Arc::new(function),
            ..self.clone()
        })
    }

    /// Python has checked that the function returns an array of floats as long as `x`. It is all NaN once the
    /// call is cancelled.
    pub fn call(&self, x: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let x = x.to_vec();
        let image = self.with(|function| {
            let image = function.call1((PyArray1::from_vec(function.py(), x),))?;
            let image = image.extract::<PyReadonlyArray1<f64>>()?;
            Ok(image.as_array().to_owned())
        });
        match image {
            Some(image) => out.assign(&image),
            None => out.fill(f64::NAN),
        }
    }
}

/// Draws for all the runs of a block in one call. A block has one generator, so a seed gives the same runs
/// only if the engine groups them alike: on one thread.
pub struct Batched {
    dim: usize,
    /// From a seed to a function from points, end to end, to their samples.
    seeded: Remote,
}

/// A function from a seed to a sampler of many points, and whether the user's own takes many.
pub type Sampling = (Py<PyAny>, bool);

impl Batched {
    /// With about the work of one step of one run. A call takes some 30 µs, and a few dozen runs share it unless
    /// the user's function takes one point at a time.
    pub fn new(dim: usize, sampling: Sampling, home: &Home, watch: &Watch) -> (Self, f64) {
        let seeded = Remote::new(sampling.0, home, watch);
        let work = 60.0 * dim as f64 + if sampling.1 { 2000.0 } else { 25_000.0 };
        (Self { dim, seeded }, work)
    }
}

impl Sampler for Batched {
    fn dim(&self) -> usize {
        self.dim
    }

    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let is_finite = x.iter().all(|entry| entry.is_finite());
        match self.seeded.seeded(rng.next_u64()).filter(|_| is_finite) {
            Some(draw) => draw.call(x, out),
            None => out.fill(f64::NAN),
        }
    }

    fn layout(&self, _: Level) -> BlockLayout {
        BlockLayout::of_width((MOST_ENTRIES / self.dim).clamp(1, MOST_POINTS))
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let seed = stream(spec.seed, spec.first_replicate, 0).next_u64();
        let points = spec.start.repeat(spec.count);
        Box::new(Runs {
            draw: self.seeded.seeded(seed),
            spec,
            samples: vec![f64::NAN; points.len()],
            points,
            has_diverged: vec![false; spec.count],
        })
    }
}

/// Runs that step together.
struct Runs<'a> {
    draw: Option<Remote>,
    spec: BlockSpec<'a>,
    points: Vec<f64>,
    samples: Vec<f64>,
    has_diverged: Vec<bool>,
}

impl Block for Runs<'_> {
    fn width(&self) -> usize {
        self.spec.count
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.points[lane * out.len()..][..out.len()]);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (spec, dim) = (self.spec, self.spec.start.len());
        for (stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(spec.count)) {
            if let Some(draw) = &self.draw {
                draw.call(aview1(&self.points), aview_mut1(&mut self.samples));
            }
            let runs = (self.points.chunks_exact_mut(dim)).zip(self.samples.chunks_exact(dim));
            for (((x, sample), error), lost) in runs.zip(errors).zip(&mut self.has_diverged) {
                for (x, y) in x.iter_mut().zip(sample) {
                    *x += stepsize * (y - *x);
                }
                *lost |= !x.iter().all(|entry| entry.is_finite());
                *error = if *lost {
                    // The user's function is never given a point that is not finite.
                    x.copy_from_slice(spec.start);
                    f64::INFINITY
                } else {
                    spec.norm.distance(&*x, spec.target)
                };
            }
        }
    }
}

/// Serves an audit, which asks for thousands of samples at one point, from a few calls.
pub struct DrawnAhead {
    /// From points, end to end, to their samples.
    draw: Callback,
    /// The latest point, and its samples that are still unused.
    stock: Mutex<(Vec<f64>, Vec<f64>)>,
}

impl DrawnAhead {
    pub fn new(draw: Callback) -> Self {
        let stock = Mutex::default();
        Self { draw, stock }
    }

    pub fn sample(&self, x: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let (point, unused) = &mut *self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !x.iter().eq(point.iter());
        if is_new || unused.is_empty() {
            *point = x.to_vec();
            let most = if is_new { 1 } else { AHEAD };
            let points = point.repeat((MOST_ENTRIES / x.len()).clamp(1, most));
            unused.resize(points.len(), 0.0);
            self.draw.call(aview1(&points), aview_mut1(unused));
        }
        let rest = unused.len() - x.len();
        out.assign(&aview1(&unused[rest..]));
        unused.truncate(rest);
    }
}
