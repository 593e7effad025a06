use sa_mdp::{MAX_REWARD, MAX_SIZE, MdpError, solve::SolveError};
use sa_theory::{TheoryError, sa_core::CoreError};

use crate::Interval;

/// Why experience cannot be counted, or proves nothing.
///
/// States and actions are given by number, and ranges in the units that were declared.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum ExperienceError {
    #[error(transparent)]
    Input(#[from] CoreError),
    #[error(transparent)]
    Theory(#[from] TheoryError),
    #[error(transparent)]
    Solve(#[from] SolveError),
    #[error(transparent)]
    Model(#[from] MdpError),
    #[error("a reward must be a number of size at most {MAX_REWARD:e}, not {reward}")]
    BadReward { reward: f64 },
    #[error("states and actions must be numbered below {MAX_SIZE}, but one is {number}")]
    NumberTooLarge { number: u32 },
    #[error(
        "the range of {what} must run from a lower to a higher number of ordinary size, not from {} to {}",
        range.low, range.high
    )]
    BadRange { what: &'static str, range: Interval },
    #[error("at discount 1 the rewards do not bound the returns, so declare the range of returns")]
    NoReturnRange,
    #[error("at discount 1 a process that never ends has no total to bound")]
    EndlessTotal,
    #[error(
        "no return from {} to {} is possible with these rewards and this discount",
        returns.low, returns.high
    )]
    ImpossibleReturns { returns: Interval },
    #[error("a horizon must be at least one step, and the average reward can have none")]
    BadHorizon,
    #[error(
        "the range of returns must hold from any step on, the horizon's first and last included, but these rewards cannot then give a return from {} to {}",
        returns.low, returns.high
    )]
    ImpossibleWithinHorizon { returns: Interval },
    #[error("a policy that depends on the step needs a horizon")]
    StepsWithoutHorizon,
    #[error("the average reward has no returns, so a range of them has no use")]
    ReturnsOfAverage,
    #[error("a simulator's draws follow no one behaviour, so there is no logged policy to judge")]
    NoBehaviour,
    #[error("a table of Q-values has no meaning for the average reward: give its policy instead")]
    TableOfAverage,
    #[error(
        "a horizon of {horizon} steps is too long for so many different transitions, which allow {longest}: use a discount in its place"
    )]
    HorizonTooLong { horizon: u32, longest: usize },
    #[error("there are no steps to certify")]
    NoSteps,
    #[error(
        "state {state}, action {action} paid {reward}, outside the declared range from {} to {}",
        range.low, range.high
    )]
    RewardOutOfRange {
        state: u32,
        action: u32,
        reward: f64,
        range: Interval,
    },
    #[error(
        "the steps that were seen allow a return of {value} from state {state}, outside the declared range from {} to {}",
        range.low, range.high
    )]
    ReturnOutOfRange {
        state: u32,
        value: f64,
        range: Interval,
    },
    #[error(
        "an episode's return comes to {value}, outside the declared range from {} to {}, which must hold for every episode and not only on average",
        range.low, range.high
    )]
    EpisodeOutOfRange { value: f64, range: Interval },
    #[error("a propensity must be above 0 and at most 1, not {propensity}")]
    BadPropensity { propensity: f64 },
    #[error(
        "the weighted returns contradict each other, so the propensities are not the true ones"
    )]
    FalsePropensities,
    #[error(
        "without states, only whole episodes prove anything, and those need a range of returns and their own start"
    )]
    NoEpisodes,
    #[error(
        "state {state}, action {action} ended an episode, but the process must never end, as was declared or as the average reward needs"
    )]
    Ended { state: u32, action: u32 },
    #[error("{seen} states were seen, but there were declared to be at most {declared}")]
    TooManyStates { seen: usize, declared: usize },
    #[error("state {state} has shown {seen} actions, but was declared to have {declared}")]
    TooManyActions {
        state: u32,
        seen: usize,
        declared: u32,
    },
    #[error("action {action} is not among those declared for state {state}")]
    UndeclaredAction { state: u32, action: u32 },
    #[error(
        "the policy's probabilities in state {state} must be at least 0 and sum to 1, but sum to {sum}"
    )]
    BadPolicy { state: u32, sum: f64 },
    #[error("the Q-value of state {state}, action {action} is {value}, but must be a number")]
    BadTable { state: u32, action: u32, value: f64 },
    #[error("the start distribution must have finite weights of at least 0, and some above 0")]
    BadStart,
    #[error(
        "the bounds on state {state} contradict each other: either an assumption is false, or this is the failure that δ allows"
    )]
    Contradiction { state: u32 },
    #[error("no episode can start in state {state}, which has no actions")]
    StartWithoutActions { state: u32 },
    #[error("the average reward is the same from every start, so a simulator takes none for it")]
    StartOfAverage,
    #[error("to choose what to sample, the states and each one's actions must be declared")]
    UndeclaredPairs,
    #[error("an episode came to state {state}, for which no action is declared")]
    NoActions { state: u32 },
    #[error(
        "the simulator went to state {next}, which is not one of the {states} that have actions"
    )]
    UnknownState { next: u32, states: usize },
    #[error("{given} draws of a pair were told, but only {asked} were asked for")]
    WrongCount { asked: u64, given: u64 },
    #[error("counts are exact only up to 2⁵³ steps")]
    TooManySteps,
    #[error("these counts have format {found}, but this release reads only up to {known}")]
    Version { found: u32, known: u32 },
    #[error("these counts are damaged: {what}")]
    Damaged { what: &'static str },
    #[error("it was cancelled")]
    Cancelled,
}
