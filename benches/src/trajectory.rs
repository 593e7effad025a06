//! Replicates that each follow one trajectory, against Numba.

use anyhow::Result;
use sa_validate::{
    sa_core::Operator,
    sa_operators::{AdaptiveQLearning, Mdp, TrajectoryQLearning, TrajectoryTd},
};
use serde_json::{Value, json};

use crate::{
    harness::{Harness, built_in},
    replicates::{Work, columns, random_features},
};

const DISCOUNT: f64 = 0.9;
const EPSILON: f64 = 0.1;
const SAMPLES: f64 = 2e8;

/// What a row adds to the peers' request and to the options of `sa`, and how many samples it takes.
struct Row {
    name: String,
    request: Value,
    options: String,
    samples: f64,
}

impl Row {
    fn plain(name: String) -> Self {
        Self {
            name,
            request: json!({}),
            options: String::new(),
            samples: SAMPLES,
        }
    }

    fn compare(mut self, harness: &mut Harness, mdp: &Mdp, operator: &dyn Operator) -> Result<()> {
        let path = harness.export(mdp)?;
        self.request["peers"] = json!(["numba-trajectory"]);
        self.request["model"] = json!(path);
        self.request["discount"] = json!(DISCOUNT);
        let work = Work {
            name: &self.name,
            operator,
            samples_per_step: 1,
            request: self.request,
            options: format!("{path} --discount {DISCOUNT} --trajectory{}", self.options),
        };
        work.compare(harness, 256, self.samples).map(drop)
    }
}

fn along(mdp: &Mdp) -> Result<TrajectoryQLearning> {
    Ok(TrajectoryQLearning::new(mdp.clone(), DISCOUNT, None, None)?)
}

fn under_uniform_actions(mdp: &Mdp) -> Result<Mdp> {
    Ok(mdp.under_policy(&mdp.uniform_policy())?)
}

pub fn run(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["garnet:50,4,3", "garnet:5000,4,3"] {
        let mdp = built_in(name)?;
        Row::plain(format!("Q-learning, {name}")).compare(harness, &mdp, &along(&mdp)?)?;
        let chain = under_uniform_actions(&mdp)?;
        Row::plain(format!("tabular TD(0), {name}")).compare(harness, &chain, &along(&chain)?)?;
    }

    let mdp = built_in("garnet:50,4,3")?;
    let greedy = AdaptiveQLearning::new(along(&mdp)?, Some(EPSILON), None)?;
    let row = Row {
        name: format!("Q-learning, ε-greedy at {EPSILON}, garnet:50,4,3"),
        request: json!({ "epsilon": EPSILON }),
        options: format!(" --behaviour epsilon-greedy:{EPSILON}"),
        samples: SAMPLES,
    };
    row.compare(harness, &mdp, &greedy)?;

    for (states, count) in [(100, 8), (2000, 64)] {
        let chain = under_uniform_actions(&built_in(&format!("garnet:{states},4,3"))?)?;
        let (features, path) = random_features(harness, states, count)?;
        let td = TrajectoryTd::new(&chain, DISCOUNT, features.view(), None)?;
        let row = Row {
            name: format!("linear TD(0), {states} states, {count} features"),
            request: json!({ "features": path, "alpha": td.learning_rate_scale(), "delay": 16 * count }),
            options: format!(" --features {path}"),
            samples: 8.0 * SAMPLES / count as f64,
        };
        row.compare(harness, &chain, &td)?;
    }
    Ok(())
}
