//! What tells one study from another.
//!
//! A built-in problem's [`first_state`](sa_answers::sa_mdp::Model::first_state) is no part of its settings
//! or its files, and studies were saved before it was, with uniform restarts. Such a study is the one
//! that `start-states = "uniform"` names today, and the two share a fingerprint.

use std::path::{Path, PathBuf};

use sa_answers::{InMemory, ModelSource, sa_mdp::problems};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::inputs::Inputs;
use crate::{Settings, store::recorded_study};

const START_STATES: &str = "start-states";

/// Whether a case's numbers would depend on its model's first state, if it gave no start of its own.
fn has_use_for_a_first_state(case: &Settings, in_memory: &InMemory) -> bool {
    let has_features = case.features.is_some() || in_memory.features.is_some();
    let has_sampling = case.sampling.is_some() || in_memory.sampling.is_some();
    let follows_episodes = case.trajectory == Some(true) || has_features && !has_sampling;
    if !follows_episodes || in_memory.start_states.is_some() {
        return false;
    }
    match (
        &in_memory.model,
        case.model.as_deref().map(ModelSource::named),
    ) {
        (Some(model), _) => model.first_state.is_some() && model.start_states.is_none(),
        (None, Some(ModelSource::BuiltIn(name))) => {
            problems::by_name(&name, case.discount).is_ok_and(|model| model.first_state.is_some())
        }
        (None, _) => false,
    }
}

/// A hash of the keys that bear on the numbers, with each file replaced by its content's hash.
pub(super) fn fingerprint(cases: &[Settings], inputs: &mut Inputs, in_memory: &InMemory) -> String {
    let mut hash = Sha256::new();
    in_memory.write_content(&mut |bytes| hash.update(bytes));
    for case in cases {
        let content = |path: &Path| inputs.hash(path).map_or_else(|| path.into(), PathBuf::from);
        let mut keys = case.clone().with_files(Path::new(""), content).keys();
        keys.retain(|_, value| *value != false);
        if has_use_for_a_first_state(case, in_memory) {
            if case.starts_uniformly() {
                keys.remove(START_STATES);
            } else if case.start_states.is_none() {
                keys.insert("first-state".into(), true.into());
            }
        }
        keys.sort_keys();
        hash.update(Value::Object(keys).to_string());
    }
    format!("{:x}", hash.finalize())
}

/// The fingerprint of the same cases as a race, whose checkpoints are not a study's.
pub(super) fn of_a_race(fingerprint: &str) -> String {
    format!("{:x}", Sha256::digest(format!("race {fingerprint}")))
}

/// The indices of the cases that `folder` holds with uniform restarts, although they ask for none. They
/// must go on as they began.
pub(super) fn begun_with_uniform_restarts(
    folder: &Path,
    cases: &[Settings],
    inputs: &mut Inputs,
    in_memory: &InMemory,
) -> Vec<usize> {
    let is_open = |&index: &usize| {
        cases[index].start_states.is_none() && has_use_for_a_first_state(&cases[index], in_memory)
    };
    let open: Vec<_> = (0..cases.len()).filter(is_open).collect();
    if open.is_empty() {
        return open;
    }
    let mut uniform = cases.to_vec();
    for &index in &open {
        restart_uniformly(&mut uniform[index]);
    }
    let recorded = recorded_study(folder, &fingerprint(&uniform, inputs, in_memory));
    let never_asked = recorded.is_some_and(|study| {
        let asks = |&index: &usize| {
            study
                .get(index)
                .is_none_or(|keys| keys.contains_key(START_STATES))
        };
        !open.iter().any(asks)
    });
    if never_asked { open } else { Vec::new() }
}

pub(super) fn restart_uniformly(case: &mut Settings) {
    case.start_states = Some("uniform".into());
}
