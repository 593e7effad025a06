//! The suites that a study file cannot express. `cargo xtask validate` runs them.

mod algorithms;
mod average;
mod certificates;
mod constants;
pub mod experience;
mod faults;
mod horizon;
mod lemmas;
pub mod models;
mod noise;
pub mod plans;
mod rates;
mod tails;
pub mod tools;
mod trial;

use sa_validate::report::Section;

/// Runs a suite. Its argument multiplies the replicates.
pub type Suite = fn(u64) -> anyhow::Result<Section>;

/// Each suite's name, what it tests, and the suite.
pub const ALL: &[(&str, &str, Suite)] = &[
    (
        "lemmas",
        "The paper's lemmas one by one, on affine contractions.",
        lemmas::run,
    ),
    (
        "constants",
        "Each operator's stated contraction factor, fixed point and noise, and what a certified run takes as declared, audited at random and extreme points.",
        constants::run,
    ),
    (
        "certificates",
        "How often any certificate of a run is wrong, over thousands of runs. Each kind of certificate has a row that fails if its radius is halved.",
        certificates::run,
    ),
    (
        "experience",
        "How often anything concluded from a log, a simulator or episodes is wrong at any look, under a behaviour that adapts to break it. Each level, and the pooling, has a row that fails on a planted fault.",
        experience::run,
    ),
    (
        "plans",
        "Measured plans against fresh runs, and refined envelopes at their planned stepsizes. Each has a row that fails on a planted fault.",
        plans::run,
    ),
    (
        "models",
        "The measured band and the model envelope against fresh runs, at every step. Rows fail on a fault planted in the band, the covariance and the ties.",
        models::run,
    ),
    (
        "algorithms",
        "SARSA, double Q-learning and TD(λ): two pictures from Sutton and Barto, and the band against fresh runs. Each has a row that fails on a planted fault.",
        algorithms::run,
    ),
    (
        "average",
        "RVI and SSP Q-learning against their envelopes. Each has rows that fail on a planted fault.",
        average::run,
    ),
    (
        "rates",
        "The rate 1/k, and the growth with log d of Remarks 2.4 and 2.8, on the witness.",
        rates::run,
    ),
    (
        "horizon",
        "The growth with 1/(1 − λ), on Wainwright's hard MDP.",
        horizon::run,
    ),
    (
        "tails",
        "Remarks 2.6 and 2.7: when the tail of the largest scaled error is sub-Gaussian.",
        tails::run,
    ),
    (
        "noise",
        "The envelopes along a trajectory, and for sub-Gaussian, heavy-tailed and long-range noise, with their rates. Each has a row that fails on a planted fault.",
        noise::run,
    ),
    (
        "faults",
        "Planted faults. A row that names one passes only if an ordinary check fails on it.",
        faults::run,
    ),
];
