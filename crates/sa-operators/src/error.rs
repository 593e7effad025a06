use sa_core::{CoreError, norms::NormError};

use crate::{
    MdpError,
    solve::{SolveError, StateList},
};

/// Why a model gives no contraction, or a simulator broke its declaration.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum OperatorError {
    #[error(transparent)]
    Input(#[from] CoreError),
    #[error(transparent)]
    Norm(#[from] NormError),
    #[error(transparent)]
    Solve(#[from] SolveError),
    #[error("no bound covers this problem at discount 1, as no norm makes it contract: {0}")]
    NoTermination(SolveError),
    #[error(transparent)]
    Regression(#[from] crate::RegressionError),
    #[error(transparent)]
    Model(#[from] MdpError),
    #[error(
        "Q-learning for the average needs a model that never ends, but it can end from {states}: send the end back to a start"
    )]
    EndsUnderAverage { states: StateList },
    #[error("Q-learning for the average needs the same best gain from every state, but it is {} from state {} and {} from state {}", gains[0], states[0], gains[1], states[1])]
    SeveralGains {
        states: [String; 2],
        gains: [f64; 2],
    },
    #[error(
        "SSP Q-learning needs a state to which every policy returns, but a policy can avoid state {reference} for ever by staying in {states}; if another would do, give {}",
        sa_mdp::OptionKey("reference")
    )]
    NoReturn {
        reference: String,
        states: StateList,
    },
    #[error(
        "no bound covers this state value: in state {state}, at the Q-values {q:?}, it {fault}"
    )]
    StateValue {
        state: String,
        q: Vec<f64>,
        fault: &'static str,
    },
    #[error("the state values overflow on the way to their fixed point")]
    NoFixedPoint,
    #[error("the reference must be a state with actions, but state number {reference} is not")]
    NoSuchReference { reference: usize },
    #[error("{pairs} pairs are more than the limit of {most}")]
    TooManyPairs { pairs: usize, most: u32 },
    #[error("the longest expected time to the end must be finite and at least 1 step, not {0}")]
    LongestTime(f64),
    #[error("every state is the end, so there is nothing to learn")]
    NoPairs,
    #[error(
        "state {state}, action {action} is drawn with probability {probability}, but every pair needs a positive one"
    )]
    NeverDrawn {
        state: String,
        action: String,
        probability: f64,
    },
    #[error(
        "in the long run the trajectory never takes action {action} in state {state}, so that value is not learnt: change the behaviour, or where episodes start"
    )]
    NeverVisited { state: String, action: String },
    #[error(
        "a trajectory can reach state {state}, but may also stay away from it for ever: start the episodes among states that all lead to each other"
    )]
    NotRecurrent { state: String },
    #[error("the behaviour is not a policy: {0}")]
    Behaviour(String),
    #[error("the sampling probabilities must be at least 0 and sum to 1, but they sum to {sum}")]
    BadSampling { sum: f64 },
    #[error(
        "TD(0) needs one action in each state, but state {state} has {actions}: apply a policy first"
    )]
    NotAChain { state: String, actions: usize },
    #[error("{given} features are more than the limit of {most}")]
    TooManyFeatures { given: usize, most: usize },
    #[error(
        "feature {column} (from 1) is a linear combination of those before it on the states that are sampled, so the weights are not unique"
    )]
    DependentFeatures { column: usize },
    #[error("TD(0) diverges here, and there is no contraction in any norm: A = Φᵀdiag(μ)(I − γP)Φ has the eigenvalue {real:.6}{}, whose real part is not positive", if *imaginary == 0.0 { String::new() } else { format!(" ± {:.6}i", imaginary.abs()) })]
    Unstable { real: f64, imaginary: f64 },
    #[error("the contraction factor is {factor}, which is not below 1 in double precision")]
    NotContracting { factor: f64 },
    #[error(
        "state {state}, action {action} paid {reward}, outside the declared range from {low} to {high}"
    )]
    RewardOutOfRange {
        state: usize,
        action: usize,
        reward: f64,
        low: f64,
        high: f64,
    },
    #[error("the simulator went to state {next}, but there are only {states} states")]
    UnknownState { next: usize, states: usize },
}
