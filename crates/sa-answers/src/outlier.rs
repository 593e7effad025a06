//! Naming a reward that dwarfs the others.

use sa_core::norms::largest;
use sa_mdp::Mdp;

use crate::short;

/// A reward is outlying if it is this many times the size of every other, and of the error asked for.
const DWARFS: f64 = 100.0;

/// A note that names the row of an outlying reward, if there is one. Guarantees that rest on the range
/// of the rewards pay for it, whether or not a good policy ever meets it.
///
/// With no `epsilon` to tell the scale that matters, a prize is taken to be the point of the model, and
/// only a penalty is named.
pub(crate) fn outlying_reward(mdp: &Mdp, epsilon: Option<f64>) -> Option<String> {
    let sizes = || mdp.rewards().iter().map(|reward| reward.abs());
    let most = largest(sizes());
    let others = largest(sizes().filter(|&size| size < most));
    if others == 0.0 || most < DWARFS * others.max(epsilon.unwrap_or(0.0)) {
        return None;
    }
    let mut rows = (0..mdp.pair_count())
        .flat_map(|pair| mdp.outcomes(pair).map(move |outcome| (pair, outcome)))
        .filter(|(_, outcome)| outcome.reward.abs() == most);
    let (pair, outcome) = rows.next()?;
    let is_penalty = outcome.reward * mdp.objective().sign() < 0.0;
    if epsilon.is_none() && !is_penalty {
        return None;
    }
    let kind = mdp.objective().noun();
    let next = if outcome.next == mdp.end() {
        "the end".into()
    } else {
        format!("`{}`", mdp.state_name(outcome.next))
    };
    let more = match rows.count() {
        0 => String::new(),
        count => format!(", and {count} more of that size"),
    };
    let advice = if is_penalty {
        ". If it only forbids the action, leave that action's rows out"
    } else {
        ""
    };
    Some(format!(
        "one outlying {kind} sets the cost of a worst-case guarantee: {} in the row of state `{}`, \
         action `{}`, to {next}{more}. No other is larger in size than {}{advice}",
        short(outcome.reward),
        mdp.state_name(mdp.state_of(pair)),
        mdp.action_name(pair),
        short(others),
    ))
}
