//! TD(λ), with linear features or on a table.

use sa_certify::options::When;
use sa_operators::{Stateful, TdLambda, UpdateRule};

use super::{Built, Row, Task};
use crate::{
    Update,
    problem::{Loaded, Method},
};

pub(super) const ROW: Row = Row {
    own_options: &["trace"],
    converges_to: Some(converges_to),
    needs_trajectory: true,
    ..Row::new(Task::Prediction, operator)
};

fn trace(loaded: &Loaded) -> f64 {
    loaded.trace.unwrap_or(0.5)
}

fn converges_to(loaded: &Loaded) -> String {
    let trace = trace(loaded);
    match loaded.method {
        Method::Linear(..) => format!("the fixed point of TD({trace}) with these features"),
        _ => format!("the policy's values, which TD({trace}) converges to"),
    }
}

fn operator(loaded: Loaded) -> Built {
    let (discount, trace) = (loaded.criterion.discount(), trace(&loaded));
    let along = loaded.along.unwrap_or_default();
    let start = along.start.as_deref();
    let Method::Linear(features, _) = &loaded.method else {
        let td = TdLambda::tabular(loaded.mdp, discount, trace, start, along.visit_power)?;
        let update = (along.visit_power).map_or(Update::Traces, |power| Update::ByVisits { power });
        return Ok((Box::new(Stateful(td)), update));
    };
    loaded.given.refuse(When::Features)?;
    let td = TdLambda::linear(&loaded.mdp, discount, trace, features.view(), start)?;
    let update = Update::LinearTraces {
        scale: td.learning_rate_scale(),
        value_factor: td.plain_error_factor(),
    };
    Ok((Box::new(Stateful(td)), update))
}
