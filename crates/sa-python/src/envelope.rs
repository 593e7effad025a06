//! An envelope from a bound on the averaged noise that Python computes.

use std::io::{self, Write};

use pyo3::prelude::*;
use sa_answers::{
    Answer, Column, Real, Table,
    present::aligned,
    sa_core::{Assumptions, Noise, Norm, Stepsize},
    sa_theory::{Bound, Envelope, InMean},
    short_up,
};
use serde::Serialize;

use crate::{answer::PyAnswer, error::exception};

/// `constants` are `λ`, the initial error and any sure range. `stepsize` is `β`, `h` and the power.
#[pyfunction]
pub fn envelope(
    averaged_noise: &pyo3::Bound<'_, PyAny>,
    at: Vec<u64>,
    constants: (f64, f64, Option<f64>),
    stepsize: (f64, f64, f64),
) -> PyResult<PyAnswer> {
    let (contraction_factor, initial_error, sure_range) = constants;
    // Neither the norm nor the sense of the bound changes a number.
    let assumptions = Assumptions {
        norm: Norm::max(1).map_err(exception)?,
        contraction_factor,
        initial_error,
        fixed_point_norm: 0.0,
        noise: Noise::default(),
        sure_range,
    };
    let (beta, h, power) = stepsize;
    let stepsize = Stepsize::polynomial(beta, h, power).map_err(exception)?;
    let last = at.iter().copied().max().unwrap_or(0);
    let mut raised = Ok(());
    let given = |step: u64, radius: f64| {
        let value = averaged_noise.call1((step, radius));
        value.and_then(|it| it.extract()).unwrap_or_else(|error| {
            raised = Err(error);
            // This ends the envelope.
            f64::NAN
        })
    };
    let envelope = Envelope::from_averaged_noise(&assumptions, &stepsize, InMean, last, given);
    raised?;
    let answer = Given::new(&envelope.map_err(exception)?, at, initial_error);
    Ok(sa_cli::Outcome::new(answer).into())
}

#[derive(Serialize)]
struct Given {
    at: Vec<u64>,
    error: Vec<Real>,
    averaged_noise: Vec<Real>,
    auxiliary: Vec<Real>,
    /// The steps at which the bound is not 1% below the initial error.
    vacuous_at: Vec<u64>,
}

impl Given {
    fn new(envelope: &dyn Bound, at: Vec<u64>, initial_error: f64) -> Self {
        let splits = at.iter().filter_map(|&step| envelope.split(step));
        let is_vacuous = |step: &u64| envelope.error(*step) >= 0.99 * initial_error;
        Self {
            error: at.iter().map(|&step| Real(envelope.error(step))).collect(),
            averaged_noise: splits.clone().map(|it| Real(it.averaged_noise)).collect(),
            auxiliary: splits.map(|it| Real(it.auxiliary)).collect(),
            vacuous_at: at.iter().copied().filter(is_vacuous).collect(),
            at,
        }
    }
}

impl Answer for Given {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let row = |(row, step): (usize, &u64)| {
            let [error, noise, auxiliary] =
                [&self.error, &self.averaged_noise, &self.auxiliary].map(|it| short_up(it[row].0));
            let is_vacuous = self.vacuous_at.contains(step);
            let note = if is_vacuous { "vacuous" } else { "" };
            [step.to_string(), error, noise, auxiliary, note.into()]
        };
        let header = ["step", "error", "ξ", "z − x*", ""].map(String::from);
        let rows = self.at.iter().enumerate().map(row);
        aligned(out, [header].into_iter().chain(rows))?;
        writeln!(
            out,
            "\nThese hold in the same sense as the bound on ξ, which is taken on trust."
        )
    }

    fn table(&self) -> Table {
        let numbers = |errors: &[Real]| Column::Number(errors.iter().map(|x| Some(x.0)).collect());
        Table::default()
            .with("step", Column::Count(self.at.clone()))
            .with("error", numbers(&self.error))
            .with("averaged noise", numbers(&self.averaged_noise))
            .with("auxiliary", numbers(&self.auxiliary))
    }
}
