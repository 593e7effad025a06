//! Replicates that each follow one trajectory, against Numba.

use anyhow::Result;
use sa_validate::sa_operators::Mdp;
use serde_json::{Value, json};

use crate::{
    harness::{Harness, built_in},
    replicates::{Work, columns, random_features, under_uniform_actions},
};

const EPSILON: f64 = 0.1;
const SAMPLES: f64 = 2e8;

fn along(
    harness: &Harness,
    name: &str,
    mdp: &Mdp,
    mut keys: Value,
    mut request: Value,
) -> Result<Work> {
    keys["trajectory"] = json!(true);
    request["peers"] = json!(["numba-trajectory"]);
    Work::new(harness, name, mdp, keys, request)
}

pub fn run(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["garnet:50,4,3", "garnet:5000,4,3"] {
        let mdp = built_in(name)?;
        let chain = under_uniform_actions(&mdp)?;
        for (kind, mdp) in [("Q-learning", mdp), ("tabular TD(0)", chain)] {
            let name = format!("{kind}, {name}");
            along(harness, &name, &mdp, json!({}), json!({}))?.compare(harness, 256, SAMPLES)?;
        }
    }

    let mdp = built_in("garnet:50,4,3")?;
    let name = format!("Q-learning, ε-greedy at {EPSILON}, garnet:50,4,3");
    let keys = json!({ "behaviour": format!("epsilon-greedy:{EPSILON}") });
    let request = json!({ "epsilon": EPSILON });
    along(harness, &name, &mdp, keys, request)?.compare(harness, 256, SAMPLES)?;

    for (states, count) in [(100, 8), (2000, 64)] {
        let chain = under_uniform_actions(&built_in(&format!("garnet:{states},4,3"))?)?;
        let name = format!("linear TD(0), {states} states, {count} features");
        let keys = json!({ "features": random_features(harness, states, count)? });
        let work = along(harness, &name, &chain, keys, json!({ "delay": 16 * count }))?;
        work.compare(harness, 256, 8.0 * SAMPLES / count as f64)?;
    }
    Ok(())
}
