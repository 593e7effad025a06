use rayon::prelude::*;

use super::tools::operator;
use sa_validate::{Check, ValidateError, audit, report::Section};

const PROBLEMS: [(&str, &str); 7] = [
    ("Q-learning", "model = 'garnet:10,3,3'"),
    (
        "Q-learning with costs",
        "model = 'river-swim'; costs = true",
    ),
    (
        "one pair a step",
        "model = 'forest'; algorithm = 'async-q-learning'",
    ),
    ("shortest path", "model = 'detour'; start = [0, 100]"),
    (
        "tabular TD(0)",
        "model = 'random-walk-5'; algorithm = 'td0'",
    ),
    ("linear TD(0)", "model = 'boyan'"),
    (
        "affine",
        "lambda = 0.8; sigma = 1; noise = 'multiplicative-in-mean'; norm = 'quadratic'; dim = 4; initial-error = 1; fixed-point-norm = 2",
    ),
];

pub fn run(_: u64) -> Result<Section, ValidateError> {
    let audit = |(name, keys): (&str, &str)| {
        let (operator, start) = operator(keys)?;
        Ok(audit(&*operator, &start, 0)?
            .into_iter()
            .map(|finding| Check {
                problem: name.into(),
                ..finding.check
            })
            .collect())
    };
    let checks = PROBLEMS
        .into_par_iter()
        .map(audit)
        .collect::<Result<Vec<Vec<_>>, ValidateError>>()?
        .concat();
    Ok(Section {
        checks,
        ..Section::default()
    })
}
