//! Q-learning on a table. On the chain of a policy it is tabular TD(0).

use sa_core::Operator;
use sa_mdp::Mdp;
use sa_operators::{
    AdaptiveQLearning, AsyncQLearning, Exploration, ParetoQLearning, QLearning, TrajectoryQLearning,
};

use super::Built;
use crate::{
    AnswerError, RewardNoise, Update,
    problem::{Loaded, Method},
};

pub(super) fn operator(loaded: Loaded) -> Built {
    let discount = loaded.criterion.discount();
    if let Some(along) = &loaded.along {
        return along_a_trajectory(loaded.mdp, discount, along);
    }
    if let Method::OnePair(sampling) = &loaded.method {
        let operator = AsyncQLearning::new(loaded.mdp, discount, sampling.as_deref())?;
        return Ok((Box::new(operator), Update::OneEntry));
    }
    let update = if loaded.evaluates_policy {
        Update::EveryState
    } else {
        Update::Whole
    };
    let plain = QLearning::new(loaded.mdp, discount)?;
    Ok((with_noise(plain, loaded.reward_noise)?, update))
}

pub(super) fn with_noise(
    plain: QLearning,
    noise: Option<RewardNoise>,
) -> Result<Box<dyn Operator>, AnswerError> {
    Ok(match noise {
        None => Box::new(plain),
        Some(RewardNoise { order, size }) => Box::new(ParetoQLearning::new(plain, order, size)?),
    })
}

fn along_a_trajectory(mdp: Mdp, discount: f64, along: &Exploration) -> Built {
    let (behaviour, start) = (along.behaviour.as_deref(), along.start.as_deref());
    let fixed = TrajectoryQLearning::new(mdp, discount, behaviour, start)?;
    if along.epsilon.is_none() && along.visit_power.is_none() {
        return Ok((Box::new(fixed), Update::OneEntry));
    }
    let mut adaptive = AdaptiveQLearning::new(fixed, along.epsilon, along.visit_power)?;
    if along.first_of_ties {
        adaptive = adaptive.taking_the_first_of_ties();
    }
    Ok((Box::new(adaptive), Update::along(along)))
}
