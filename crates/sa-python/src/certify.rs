//! `certify`, on files, tables in memory and live counts.

use std::{collections::HashMap, path::PathBuf};

use pyo3::prelude::*;
use sa_answers::{
    AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts, Watch,
    certify::{About, Actions, EndStates, Steps},
    sa_formats::{Input, Reader, log::Vocabulary},
    sa_mdp::Criterion,
};
use sa_cli::Certify;

use crate::{
    answer::PyAnswer,
    call::Caller,
    error::{CallError, exception},
    keys::Keys,
    model::TablesByKey,
    recorder::PyCounts,
    source::{Lent, PySource},
};

/// Refuses the settings that are wrong whatever the steps.
#[pyfunction]
pub fn check_certify(keys: &str) -> PyResult<()> {
    let settings: CertifySettings = Keys::parse(keys)?.settings().map_err(exception)?;
    let request = CertifyRequest::new(&settings).map_err(exception)?;
    let criterion = request.discount.map(Criterion::from_discount);
    criterion.transpose().map(drop).map_err(exception)
}

/// The state, the action and the probability of each choice of a policy.
#[pyfunction]
pub fn policy_rows(policy: &PySource, keys: &str) -> PyResult<Vec<(String, String, f64)>> {
    let settings: CertifySettings = Keys::parse(keys)?.settings().map_err(exception)?;
    let reader = Reader {
        exact_names: true,
        ..CertifyRequest::new(&settings).map_err(exception)?.reader
    };
    let mut names = Vocabulary::new(true);
    let rows = reader.named_policy(policy.lend().input(), &mut names);
    let rows = rows.map_err(|error| exception(AnswerError::from(error)))?;
    let named = rows.value.iter().map(|row| {
        let state = names.states.name(row.state).into();
        (state, names.actions.name(row.action).into(), row.value)
    });
    Ok(named.collect())
}

/// The orders of dicts' keys in the ids of saved counts, or of a saved certificate.
#[pyfunction]
pub fn key_orders(path: PathBuf) -> Vec<Vec<String>> {
    NamedCounts::key_orders_at(&path)
}

/// The request's `fitted_to` as JSON, its `key_orders` and its `left_out`.
type Provenance = (Option<String>, Vec<Vec<String>>, u64);

#[pyfunction]
pub fn certify(
    py: Python<'_>,
    logs: Vec<PySource>,
    counts: Vec<PyCounts>,
    keys: &str,
    tables: TablesByKey,
    provenance: Provenance,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let keys = Keys::parse(keys)?;
    caller.run(py, false, move |watch| {
        answer(&logs, &counts, keys, &tables, provenance, watch)
    })
}

fn answer(
    logs: &[PySource],
    counts: &[PyCounts],
    mut keys: Keys,
    tables: &TablesByKey,
    (fitted_to, key_orders, left_out): Provenance,
    watch: &Watch,
) -> Result<PyAnswer, CallError> {
    // Each table is first given as a file, so that the settings are checked against each other.
    for key in tables.keys().filter(|&key| key != "masks") {
        keys.set(key, "./table");
    }
    let options: Certify = keys.settings()?;
    let lent_logs: Vec<_> = logs.iter().map(PySource::lend).collect();
    let lent_tables = tables
        .iter()
        .map(|(key, table)| (key.as_str(), table.lend()));
    let lent_tables = lent_tables.collect();

    let mut request = CertifyRequest::new(&options.settings)?;
    use_tables(&mut request, &lent_tables);
    (request.key_orders, request.left_out) = (key_orders, left_out);
    if let Some(json) = fitted_to {
        request.fitted_to = serde_json::from_str(&json).map_err(AnswerError::setting)?;
    }
    let is_fitted = !matches!(request.about, About::FixedPolicy(_) | About::Logged);
    let mut fingerprints = None;
    request
        .steps
        .extend(lent_logs.iter().map(|log| Steps::Input(log.input())));
    request
        .steps
        .extend(counts.iter().map(|counts| Steps::Counts(&counts.0)));
    let exact_names = request.reader.exact_names;
    let accept = |answer: &CertifyAnswer| {
        for table in tables.values() {
            table.refuse_shifted(&answer.counted)?;
        }
        fingerprints = is_fitted.then(|| answer.counted.fingerprints());
        let names = &answer.counted.names;
        for log in logs.iter().filter(|_| !exact_names) {
            log.refuse_fractions(names.states.names().iter().chain(names.actions.names()))?;
        }
        Ok(())
    };
    let mut answer = PyAnswer::noted(options.run(request, accept, watch)?, watch);
    answer.fitted_to = fingerprints;
    Ok(answer)
}

fn use_tables<'a>(request: &mut CertifyRequest<'a>, tables: &'a HashMap<&str, Lent<'_>>) {
    let replace = |key: &str, input: &mut Input<'a>| {
        if let Some(table) = tables.get(key) {
            *input = table.input();
        }
    };
    request.masks = tables.get("masks").map(Lent::input);
    match &mut request.about {
        About::Table(input) => replace("q", input),
        About::Policy(input) => replace("policy", input),
        About::FixedPolicy(input) => replace("fixed-policy", input),
        About::Best | About::Logged => {}
    }
    if let Actions::Listed(input) = &mut request.actions {
        replace("actions", input);
    }
    if let EndStates::Listed(input) = &mut request.ends {
        replace("ends", input);
    }
    if let Some(input) = &mut request.pair_ranges {
        replace("pair-ranges", input);
    }
    if let Some(input) = &mut request.start_states {
        replace("start-states", input);
    }
}
