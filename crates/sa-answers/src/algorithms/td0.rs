//! TD(0), with linear features or on a table.

use sa_certify::options::When;
use sa_core::Operator;
use sa_operators::{LinearTd, TrajectoryTd};

use super::{Built, q_learning};
use crate::{
    Update,
    problem::{Loaded, Method},
};

pub(super) fn operator(loaded: Loaded) -> Built {
    let Method::Linear(features, sampling) = &loaded.method else {
        return q_learning::operator(loaded);
    };
    loaded.given.refuse(When::Features)?;
    let (chain, discount) = (&loaded.mdp, loaded.criterion.discount());
    let linear = |scale, value_factor| Update::Linear {
        scale,
        value_factor,
    };
    if let Some(along) = &loaded.along {
        let td = TrajectoryTd::new(chain, discount, features.view(), along.start.as_deref())?;
        let update = linear(td.learning_rate_scale(), td.plain_error_factor());
        return Ok((Box::new(td), update));
    }
    let td = LinearTd::new(chain, discount, features.view(), sampling.as_deref())?;
    let update = linear(td.scale(), td.value_error_factor());
    Ok((Box::new(td), update))
}
