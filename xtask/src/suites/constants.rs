use rayon::prelude::*;

use sa_operators::{ModelSampler, problems};

use super::tools::operator;
use sa_validate::{Check, Finding, ValidateError, audit, audit_structure, report::Section};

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

pub fn run(_: u64) -> anyhow::Result<Section> {
    let audit = |(name, keys): (&str, &str)| {
        let (operator, start) = operator(keys)?;
        Ok(named(name, audit(&*operator, &start, 0)?))
    };
    let audits: Result<Vec<_>, ValidateError> = PROBLEMS.into_par_iter().map(audit).collect();
    let mut checks = audits?.concat();
    checks.extend(structures()?);
    Ok(checks.into())
}

fn named(name: &str, findings: Vec<Finding>) -> Vec<Check> {
    findings
        .into_iter()
        .map(|finding| Check {
            problem: name.into(),
            ..finding.check
        })
        .collect()
}

/// What the certified runs on a model take as declared.
fn structures() -> Result<Vec<Check>, ValidateError> {
    let mut checks = Vec::new();
    for (name, discount) in [("forest", 0.9), ("detour", 1.0)] {
        let model = ModelSampler::new(problems::by_name(name, None)?.mdp, discount)?;
        let start = model.structure().zeros();
        checks.extend(named(
            &format!("structure of {name}"),
            audit_structure(model.structure(), &model, &start, 0)?,
        ));
    }
    Ok(checks)
}
