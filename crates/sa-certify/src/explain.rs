//! The errors of `sa-experience`, in the user's own names and with what to do about them.

use sa_experience::{ExperienceError, Interval};
use sa_formats::log::{Labels, Vocabulary};
use sa_mdp::Mdp;
use sa_report::{in_full, short};

use crate::{AnswerError, OptionKey, keyed};

const RETURN_RANGE: OptionKey = OptionKey("return-range");

/// What a user calls the states and actions that `sa-experience` numbers.
pub trait Naming {
    /// The id of a state. By default it is the number.
    fn state(&self, state: u32) -> String {
        state.to_string()
    }

    /// Likewise the id of one of its actions.
    fn action(&self, _state: u32, action: u32) -> String {
        action.to_string()
    }

    /// Both, as a message has them.
    fn pair(&self, state: u32, action: u32) -> String {
        let action = self.action(state, action);
        format!("state `{}`, action `{action}`", self.state(state))
    }

    /// An error with these names in its message.
    fn explain(&self, error: ExperienceError) -> AnswerError {
        if error == ExperienceError::Cancelled {
            return AnswerError::Cancelled;
        }
        AnswerError::Experience {
            message: message(&error, self),
            cause: Box::new(error),
        }
    }
}

/// A number without a name is its own name.
fn name(labels: &Labels, index: u32) -> String {
    let name = labels.names().get(index as usize).cloned();
    name.unwrap_or_else(|| index.to_string())
}

impl Naming for Vocabulary {
    fn state(&self, state: u32) -> String {
        name(&self.states, state)
    }

    fn action(&self, _: u32, action: u32) -> String {
        name(&self.actions, action)
    }
}

/// An action's number is its place among those of its state.
impl Naming for Mdp {
    fn state(&self, state: u32) -> String {
        if (state as usize) < self.state_count() {
            self.state_name(state as usize).into()
        } else {
            state.to_string()
        }
    }

    fn action(&self, state: u32, action: u32) -> String {
        let pairs = ((state as usize) < self.state_count()).then(|| self.pairs(state as usize));
        let pair = pairs.and_then(|mut pairs| pairs.nth(action as usize));
        pair.map_or_else(|| action.to_string(), |pair| self.action_name(pair).into())
    }
}

impl From<ExperienceError> for AnswerError {
    /// With numbers for names. [`Naming::explain`] has the user's.
    fn from(error: ExperienceError) -> Self {
        Vocabulary::default().explain(error)
    }
}

/// A range as "from … to …".
pub(crate) fn from_to(range: Interval) -> String {
    format!("from {} to {}", in_full(range.low), in_full(range.high))
}

/// The same for a range that was computed: to six digits of its width, and without the dust of rounding.
pub(crate) fn roughly_from_to(range: Interval) -> String {
    let scale = range.width().max(1e-7 * range.magnitude());
    let end = |x: f64| {
        let digits = 6.0 + x.abs().log10().floor() - scale.log10().floor();
        if digits >= 1.0 {
            sa_core::significant(x, digits as _)
        } else {
            0.0
        }
    };
    from_to(Interval::new(end(range.low), end(range.high)))
}

fn message(error: &ExperienceError, names: &(impl Naming + ?Sized)) -> String {
    use ExperienceError as E;
    match *error {
        E::NoReturnRange => keyed(
            "at discount 1 the rewards do not bound the returns: \
             give `return-range` LO,HI, the range of the total from any step on",
        ),
        E::EndlessTotal => format!(
            "{error}: {}",
            keyed("give `discount` a value below 1, or give `average`")
        ),
        E::RewardOutOfRange {
            state,
            action,
            reward,
            range,
        } => format!(
            "{} paid {}, outside the declared range {}",
            names.pair(state, action),
            in_full(reward),
            from_to(range),
        ),
        E::ReturnOutOfRange {
            state,
            value,
            range,
        } => format!(
            "the steps that were seen allow a return of {} from state `{}`, outside the range {}: \
             give {RETURN_RANGE} one that holds from every step on, under any policy",
            short(value),
            names.state(state),
            roughly_from_to(range)
        ),
        E::EpisodeOutOfRange { value, range } => format!(
            "an episode's return comes to {}, outside the range {}: give {RETURN_RANGE} one that holds for every \
             episode, and not only on average",
            short(value),
            roughly_from_to(range)
        ),
        E::BadPropensity { propensity } if propensity.is_nan() => {
            "the propensity is missing".into()
        }
        E::Ended { state, action } => format!(
            "{} ended an episode, but the process was declared never to end, as the average reward also needs",
            names.pair(state, action)
        ),
        E::TooManyStates { .. } => format!("{error}: give {} a larger number", OptionKey("states")),
        E::TooManyActions {
            state,
            seen,
            declared,
        } => format!(
            "state `{}` has shown {seen} actions, but was declared to have {declared}",
            names.state(state)
        ),
        E::UndeclaredAction { state, action } => format!(
            "{} is not among the actions that were declared",
            names.pair(state, action)
        ),
        E::BadPolicy { state, sum } => format!(
            "the policy's probabilities in state `{}` must be at least 0 and sum to 1, but sum to {sum}",
            names.state(state)
        ),
        E::BadTable {
            state,
            action,
            value,
        } => format!(
            "the Q-value of {} is {value}, but must be a number",
            names.pair(state, action)
        ),
        E::Contradiction { state } => format!(
            "the bounds on state `{}` contradict each other: either an assumption is false, or this \
             is the failure that δ allows",
            names.state(state)
        ),
        E::StartWithoutActions { state } => format!(
            "no episode can start in state `{}`, which has no actions",
            names.state(state)
        ),
        E::NoActions { state } => format!(
            "an episode came to state `{}`, for which no action is declared",
            names.state(state)
        ),
        _ => error.to_string(),
    }
}
