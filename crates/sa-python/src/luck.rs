//! The guard on an environment's seeds and generators, which Python only reads.

use pyo3::{exceptions::PyIndexError, prelude::*};
use sa_answers::{
    AnswerError,
    sa_certify::learn::{GeneratorReading, Luck, REPEATED_LUCK},
};

use crate::error::{DataError, exception};

/// The fields of a [`GeneratorReading`].
type Fields = (Option<usize>, String, u64, Option<bool>, bool);

type Seeds = Vec<(usize, Option<String>)>;

fn readings(fields: Vec<Fields>) -> Vec<GeneratorReading> {
    let reading = |(lane, place, state, has_moved, is_unused)| GeneratorReading {
        lane,
        place,
        state,
        has_moved,
        is_unused,
    };
    fields.into_iter().map(reading).collect()
}

/// A [`Luck`] with so many lanes.
#[pyclass(name = "Luck", module = "contractive._native")]
pub struct PyLuck(pub Luck, usize);

#[pymethods]
impl PyLuck {
    /// It goes on from `saved`, if that is given.
    #[new]
    fn new(lanes: usize, seeds: Vec<String>, saved: Option<&str>) -> PyResult<Self> {
        let saved = saved.map(serde_json::from_str).transpose();
        let saved = saved.map_err(|error| exception(AnswerError::inputs(error.to_string())))?;
        Ok(Self(
            saved.unwrap_or_else(|| Luck::new(lanes, seeds)),
            lanes,
        ))
    }

    fn __getnewargs__(&self) -> (usize, Vec<String>, Option<String>) {
        (self.1, Vec::new(), serde_json::to_string(&self.0).ok())
    }

    pub fn check(&self) -> PyResult<()> {
        match self.0.has_repeated() {
            true => Err(DataError::new_err(REPEATED_LUCK)),
            false => Ok(()),
        }
    }

    fn is_counting(&self, lane: usize) -> bool {
        self.0.is_counting(lane)
    }

    fn seeds(&self) -> Vec<&String> {
        self.0.seeds().collect()
    }

    fn begin_reset(&mut self, seeds: Seeds) -> bool {
        self.0.begin_reset(&seeds)
    }

    fn end_reset(&mut self, seeds: Seeds, fields: Vec<Fields>) -> PyResult<Vec<String>> {
        if seeds.iter().any(|it| it.0 >= self.1) {
            return Err(PyIndexError::new_err("there is no such environment"));
        }
        Ok(self.0.end_reset(&seeds, &readings(fields)))
    }

    fn end_episode(&mut self) {
        self.0.end_episode();
    }

    fn begin_step(&mut self) -> bool {
        self.0.begin_step()
    }

    fn end_step(&mut self, fields: Vec<Fields>) {
        self.0.end_step(&readings(fields));
    }
}
