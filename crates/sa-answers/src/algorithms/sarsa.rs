//! SARSA.

use sa_operators::{Sarsa, Stateful};

use super::{Built, Row, Task};
use crate::{Update, problem::Loaded};

pub(super) const ROW: Row = Row {
    converges_to: Some(converges_to),
    needs_trajectory: true,
    epsilon: Some(0.1),
    ..Row::new(Task::Control, operator)
};

pub(super) fn converges_to(loaded: &Loaded) -> String {
    match loaded.along.as_ref().and_then(|along| along.epsilon) {
        Some(epsilon) => format!(
            "the Q-values of the best policy that is epsilon-greedy at {epsilon}, not the optimal ones"
        ),
        None => "the Q-values of the behaviour".into(),
    }
}

fn operator(loaded: Loaded) -> Built {
    let along = loaded.along.unwrap_or_default();
    let sarsa = Sarsa::new(loaded.mdp, loaded.criterion.discount(), &along)?;
    Ok((Box::new(Stateful(sarsa)), Update::along(&along)))
}
