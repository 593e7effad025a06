//! Soft Q-learning.

use sa_certify::options::When;
use sa_operators::QLearning;

use super::{Built, Row, Task, q_learning::with_noise};
use crate::{Update, problem::Loaded};

pub(super) const ROW: Row = Row {
    own_options: &["temperature"],
    converges_to: Some(|it| format!("the soft Q-values at temperature {}", temperature(it))),
    ..Row::new(Task::Control, operator)
};

fn temperature(loaded: &Loaded) -> f64 {
    loaded.temperature.unwrap_or(1.0)
}

fn operator(loaded: Loaded) -> Built {
    loaded.given.refuse(When::StateValue)?;
    let (discount, temperature) = (loaded.criterion.discount(), temperature(&loaded));
    let soft = QLearning::soft(loaded.mdp, discount, temperature)?;
    Ok((with_noise(soft, loaded.reward_noise)?, Update::Whole))
}
