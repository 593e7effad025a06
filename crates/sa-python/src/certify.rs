//! `certify` and `compare`, on files, tables in memory and live counts.

use std::{collections::HashMap, path::PathBuf};

use pyo3::prelude::*;
use sa_answers::{
    AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts, Watch,
    certify::{About, Actions, EndStates, Steps},
    sa_certify::compare::{Baseline, CompareRequest},
    sa_formats::{Input, Reader, log::Vocabulary},
};
use sa_cli::{Certify, Compare};

use crate::{
    answer::PyAnswer,
    call::Caller,
    error::{CallError, exception},
    keys::Keys,
    model::TablesByKey,
    recorder::PyCounts,
    source::{Lent, PySource},
};

/// The step if there is one, the state, the action and the probability of each choice of a policy.
type Choice = (Option<u32>, String, String, f64);

#[pyfunction]
pub fn policy_rows(policy: &PySource, keys: &str) -> PyResult<Vec<Choice>> {
    let settings: CertifySettings = Keys::parse(keys)?.settings().map_err(exception)?;
    let reader = Reader {
        exact_names: true,
        ..CertifyRequest::new(&settings).map_err(exception)?.reader
    };
    let mut names = Vocabulary::new(true);
    let rows = reader.named_policy_by_step(policy.lend().input(), &mut names);
    let rows = rows.map_err(|error| exception(AnswerError::from(error)))?;
    let named = rows.value.iter().map(|(step, row)| {
        let state = names.states.name(row.state).into();
        (
            *step,
            state,
            names.actions.name(row.action).into(),
            row.value,
        )
    });
    Ok(named.collect())
}

/// The orders of dicts' keys in the ids of saved counts, or of a saved certificate.
#[pyfunction]
pub fn key_orders(path: PathBuf) -> Vec<Vec<String>> {
    NamedCounts::key_orders_at(&path)
}

/// The request's `fitted_to` as JSON, in parts, its `key_orders` and its `left_out`.
type Provenance = (Vec<String>, Vec<Vec<String>>, u64);

/// Some logs, and the counts of some monitors.
#[derive(FromPyObject)]
pub struct Inputs(Vec<PySource>, Vec<PyCounts>);

impl Inputs {
    fn lend(&self) -> Vec<Lent<'_>> {
        self.0.iter().map(PySource::lend).collect()
    }

    /// The counts come first, as logs may continue them.
    fn steps<'a>(&'a self, lent: &'a [Lent<'_>]) -> Vec<Steps<'a>> {
        let counts = self.1.iter().map(|counts| Steps::Counts(&counts.0));
        counts
            .chain(lent.iter().map(|log| Steps::Input(log.input())))
            .collect()
    }
}

/// With `baseline_logs`, though there be none in them, it compares.
#[pyfunction]
pub fn certify(
    py: Python<'_>,
    inputs: Inputs,
    baseline_logs: Option<Inputs>,
    keys: &str,
    tables: TablesByKey,
    provenance: Provenance,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let mut keys = Keys::parse(keys)?;
    // Each table is first given as a file, so that the settings are checked against each other.
    for key in tables.keys().filter(|&key| key != "masks") {
        keys.set(key, "./table");
    }
    caller.run(py, false, move |watch| match baseline_logs {
        Some(baseline) => comparison(&inputs, &baseline, keys, &tables, provenance, watch),
        None => certificate(&inputs, &keys, &tables, provenance, watch),
    })
}

fn lend_tables(tables: &TablesByKey) -> HashMap<&str, Lent<'_>> {
    tables
        .iter()
        .map(|(key, table)| (key.as_str(), table.lend()))
        .collect()
}

fn use_provenance(
    request: &mut CertifyRequest,
    (fitted_to, key_orders, left_out): Provenance,
) -> Result<(), AnswerError> {
    (request.key_orders, request.left_out) = (key_orders, left_out);
    for json in fitted_to {
        request
            .fitted_to
            .extend(serde_json::from_str(&json).map_err(AnswerError::setting)?);
    }
    Ok(())
}

/// Refuses arrays whose indices seem shifted from the ids, and ids that are fractions.
fn check_ids(
    counted: &NamedCounts,
    logs: &[PySource],
    tables: &TablesByKey,
    exact_names: bool,
) -> Result<(), AnswerError> {
    for table in tables.values() {
        table.refuse_shifted(counted)?;
    }
    let names = &counted.names;
    for log in logs.iter().filter(|_| !exact_names) {
        log.refuse_fractions(names.states.names().iter().chain(names.actions.names()))?;
    }
    Ok(())
}

fn comparison(
    inputs: &Inputs,
    baseline: &Inputs,
    mut keys: Keys,
    tables: &TablesByKey,
    provenance: Provenance,
    watch: &Watch,
) -> Result<PyAnswer, CallError> {
    let (lent, lent_baseline, lent_tables) = (inputs.lend(), baseline.lend(), lend_tables(tables));
    let baseline_steps = baseline.steps(&lent_baseline);
    if !baseline_steps.is_empty() {
        keys.set("baseline-log", ["./log"].as_slice());
    }
    let options: Compare = keys.settings()?;
    let mut compared = CompareRequest::new(&options.settings)?;
    use_tables(&mut compared.request, &lent_tables);
    use_provenance(&mut compared.request, provenance)?;
    compared.request.steps = inputs.steps(&lent);
    match (&mut compared.baseline, lent_tables.get("baseline")) {
        (Baseline::Policy(input), Some(table)) => *input = table.input(),
        (Baseline::Log(steps), _) => *steps = baseline_steps,
        _ => {}
    }
    let exact_names = compared.request.reader.exact_names;
    let accept = |counted: &NamedCounts| check_ids(counted, &inputs.0, tables, exact_names);
    Ok(PyAnswer::noted(
        options.run(&compared, &accept, watch)?,
        watch,
    ))
}

fn certificate(
    inputs: &Inputs,
    keys: &Keys,
    tables: &TablesByKey,
    provenance: Provenance,
    watch: &Watch,
) -> Result<PyAnswer, CallError> {
    let options: Certify = keys.settings()?;
    let (lent, lent_tables) = (inputs.lend(), lend_tables(tables));
    let mut request = CertifyRequest::new(&options.settings)?;
    use_tables(&mut request, &lent_tables);
    use_provenance(&mut request, provenance)?;
    request.steps = inputs.steps(&lent);
    let is_fitted = !matches!(request.about, About::FixedPolicy(_) | About::Logged);
    let mut fingerprints = None;
    // The returns of the behaviour need no states, so those may be measurements.
    let exact_names = request.reader.exact_names || matches!(request.about, About::Logged);
    let accept = |answer: &CertifyAnswer| {
        fingerprints = is_fitted.then(|| answer.counted.fingerprints());
        check_ids(&answer.counted, &inputs.0, tables, exact_names)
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
