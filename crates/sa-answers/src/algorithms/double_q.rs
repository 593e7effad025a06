//! Double Q-learning.

use sa_certify::options::When;
use sa_operators::{DoubleQLearning, Stateful};

use super::{Built, Row, Task};
use crate::{
    Update,
    problem::{Loaded, Method},
};

pub(super) const ROW: Row = Row {
    converges_to: Some(|_| "the optimal Q-values, for the mean of the two tables".into()),
    ..Row::new(Task::ControlEitherWay, operator)
};

fn operator(loaded: Loaded) -> Built {
    loaded.given.refuse(When::TwoTables)?;
    let (mdp, discount) = (loaded.mdp, loaded.criterion.discount());
    let (rule, update) = match (&loaded.along, &loaded.method) {
        (Some(along), _) => (
            DoubleQLearning::along(mdp, discount, along)?,
            Update::along(along),
        ),
        (None, Method::OnePair(sampling)) => (
            DoubleQLearning::one_pair(mdp, discount, sampling.as_deref())?,
            Update::OneEntry,
        ),
        (None, _) => (DoubleQLearning::every_pair(mdp, discount)?, Update::Whole),
    };
    Ok((Box::new(Stateful(rule)), update))
}
