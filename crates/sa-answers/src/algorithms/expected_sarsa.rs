//! Expected SARSA: of a fixed policy on every pair at once, or of the behaviour along a trajectory.

use sa_certify::options::When;
use sa_operators::{ExpectedSarsa, QLearning, Stateful};

use super::{Built, Row, Task, q_learning::with_noise, sarsa};
use crate::{Update, problem::Loaded};

pub(super) const ROW: Row = Row {
    converges_to: Some(converges_to),
    epsilon: sarsa::ROW.epsilon,
    ..Row::new(Task::PolicyQValues, operator)
};

fn converges_to(loaded: &Loaded) -> String {
    if loaded.along.is_some() {
        return sarsa::converges_to(loaded);
    }
    let policy = loaded.policy.as_ref().map_or("uniform", |it| it.0);
    format!("the Q-values of the {policy} policy")
}

fn operator(loaded: Loaded) -> Built {
    let (mdp, discount) = (loaded.mdp, loaded.criterion.discount());
    if let Some(along) = &loaded.along {
        loaded.given.refuse(When::OnPolicy)?;
        let rule = ExpectedSarsa::new(mdp, discount, along)?;
        return Ok((Box::new(Stateful(rule)), Update::along(along)));
    }
    let shares = (loaded.policy).map_or_else(|| mdp.uniform_policy(), |it| it.1);
    let fixed = QLearning::expected_sarsa(mdp, discount, &shares)?;
    Ok((with_noise(fixed, loaded.reward_noise)?, Update::Whole))
}
