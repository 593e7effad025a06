//! The libraries' errors as Python's exceptions, with settings spelt as keywords.

use std::io;

use pyo3::{exceptions::PyKeyboardInterrupt, import_exception, prelude::*};
use sa_answers::{AnswerError, ErrorKind, sa_experience::ExperienceError};
use sa_validate::ValidateError;

import_exception!(contractive.errors, SettingError);
import_exception!(contractive.errors, DataError);
import_exception!(contractive.errors, NoGuaranteeError);
import_exception!(contractive.errors, OccupiedError);

/// What a command can fail with. It can be made from any error of the libraries.
pub type CallError = ValidateError;

/// The keyword for a key of the settings.
pub fn keyword(key: &str) -> String {
    match key {
        "lambda" => "lambda_".into(),
        _ => key.replace('-', "_"),
    }
}

/// An option as a message names it.
pub fn spelling(key: &str) -> String {
    format!("`{}`", keyword(key))
}

pub fn exception(error: impl Into<CallError>) -> PyErr {
    let error = error.into();
    let mut message = error.to_string();
    if let CallError::Answer(AnswerError::Experience { cause, .. }) = &error
        && matches!(**cause, ExperienceError::RewardOutOfRange { .. })
    {
        message.push_str(" (see `reward_range`)");
    }
    match error.kind() {
        ErrorKind::Setting => SettingError::new_err(message),
        ErrorKind::Data => DataError::new_err(message),
        ErrorKind::NoGuarantee => NoGuaranteeError::new_err(message),
        ErrorKind::Occupied => OccupiedError::new_err(message),
        ErrorKind::Io(kind) => io::Error::new(kind, message).into(),
        ErrorKind::Cancelled => PyKeyboardInterrupt::new_err(message),
    }
}
