//! Which run a bound, a plan or a validation is about.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Ties;

/// How the samples of a run follow one another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Draws {
    /// Each is a fresh draw, whatever came before.
    #[default]
    Independent,
    /// Each begins in the state that the one before led to.
    Trajectory,
    /// The noise is correlated with its own past.
    Correlated,
}

/// The run that an answer is about. A run that draws its samples in another way is not covered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// How the samples follow one another.
    pub draws: Draws,
    /// What a step samples, such as `every pair` or `one state`.
    pub each_step: String,
    /// For independent draws of one pair or state: their distribution.
    pub distribution: Option<String>,
    /// Who chooses the actions, unless there is no choice or the pairs themselves are drawn.
    pub behaviour: Option<String>,
    /// For ε-greedy actions: which of several best actions is taken.
    pub ties: Option<Ties>,
    /// Along a trajectory: where it begins, and begins again after each end.
    pub restarts: Option<String>,
    /// Along a trajectory: the states that only loop at reward 0, and so count as an end.
    pub absorbing: Option<String>,
    /// Along a trajectory: the states that no episode reaches. Their values are neither learnt nor bounded.
    pub unreached: Option<String>,
    /// The step after which the error is that of the mean of the iterates, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polyak: Option<u64>,
    /// What the algorithm converges to, and errors are measured from, unless that goes without saying.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converges_to: Option<String>,
}

impl Run {
    /// A run of which nothing more is to be said.
    pub(crate) fn new(draws: Draws, each_step: &str) -> Self {
        Self {
            draws,
            each_step: each_step.into(),
            ..Self::default()
        }
    }

    /// The same, with the mean of the iterates after this step, if there is one.
    #[must_use]
    pub fn averaged_after(self, polyak: Option<u64>) -> Self {
        Self { polyak, ..self }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each_step = &self.each_step;
        match self.draws {
            Draws::Independent => write!(f, "independent draws of {each_step} at each step")?,
            Draws::Correlated => write!(f, "correlated draws of {each_step} at each step")?,
            Draws::Trajectory => f.write_str("one trajectory, with no time limit")?,
        }
        if let Some(distribution) = &self.distribution {
            write!(f, ", {distribution}, and not in the order of a trajectory")?;
        }
        if let Some(behaviour) = &self.behaviour {
            write!(f, "; actions {behaviour}")?;
        }
        match self.ties {
            Some(Ties::Random) => f.write_str(", with ties broken at random, unlike argmax")?,
            Some(Ties::First) => f.write_str(", with ties going to the first action")?,
            None => {}
        }
        if let Some(restarts) = &self.restarts {
            write!(f, "; it starts, and restarts after any end, {restarts}")?;
        }
        if let Some(states) = &self.absorbing {
            write!(f, "; an absorbing state is an end ({states})")?;
        }
        if let Some(states) = &self.unreached {
            write!(f, "; never reached, and so not covered: {states}")?;
        }
        if let Some(step) = self.polyak {
            write!(
                f,
                "; beyond step {step}, the mean of the iterates since then"
            )?;
        }
        if let Some(target) = &self.converges_to {
            write!(f, "; errors are from {target}")?;
        }
        Ok(())
    }
}
