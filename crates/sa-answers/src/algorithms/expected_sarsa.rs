//! Expected SARSA.

use sa_certify::options::When;
use sa_operators::QLearning;

use super::{Built, Row, Task, q_learning::with_noise};
use crate::{Update, problem::Loaded};

pub(super) const ROW: Row = Row {
    task: Task::PolicyQValues,
    own_options: &[],
    operator,
    converges_to: Some(converges_to),
};

fn converges_to(loaded: &Loaded) -> String {
    let policy = loaded.policy.as_ref().map_or("uniform", |it| it.0);
    format!("the Q-values of the {policy} policy")
}

fn operator(
    Loaded {
        mdp,
        policy,
        given,
        criterion,
        reward_noise,
        ..
    }: Loaded,
) -> Built {
    given.refuse(When::StateValue)?;
    let shares = policy.map_or_else(|| mdp.uniform_policy(), |it| it.1);
    let fixed = QLearning::expected_sarsa(mdp, criterion.discount(), &shares)?;
    Ok((with_noise(fixed, reward_noise)?, Update::Whole))
}
