//! `contractive._native`, the compiled half of the Python package.
//!
//! It turns keywords and arrays into the requests of `sa-answers` and `sa-validate`, and their answers
//! into JSON, text and columns. Its types are declared in `python/contractive/_native.pyi`.

mod answer;
mod call;
mod certify;
mod commands;
mod contraction;
mod envelope;
mod error;
mod evaluate;
mod keys;
mod live;
mod luck;
mod model;
mod recorder;
mod regression;
mod runs;
mod sampler;
mod source;

use pyo3::pymodule;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        answer::PyAnswer,
        call::Caller,
        certify::{certify, key_orders, policy_rows},
        commands::{ask, main, options},
        contraction::{PyOperator, measure},
        envelope::envelope,
        evaluate::{PyEvaluation, play_simulator},
        live::{explore, simulate},
        luck::PyLuck,
        model::PyModel,
        recorder::{PyCounts, PyRecorder},
        regression::PyRegression,
        runs::{PyCertifier, PyIteration},
        source::{PySource, tuple_id},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        sa_answers::OptionKey::spell_with(crate::error::spelling);
        Ok(())
    }
}
