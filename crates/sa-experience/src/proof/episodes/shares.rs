//! How `δ` is shared between the methods. The shares depend on the question, and never on the outcomes.

use super::scoring::Scoring;
use crate::{Declaration, ExperienceError, FailureProbability, Question, Subject};

/// Claim E9. The share of `δ` of each method for the value from the start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MethodShares {
    /// The bracket and the pooled interval, which also give every other bound.
    pub counts: f64,
    /// The logged episodes' returns, weighted if they are to speak for another policy.
    pub episodes: f64,
    pub replay: f64,
}

impl MethodShares {
    pub fn new(question: &Question, declared: &Declaration) -> Self {
        let has_returns = Scoring::new(declared).is_some();
        // The log's episodes began where they did, and say nothing of another start.
        let has_episodes = has_returns && question.start.is_none();
        let [counts, episodes, replay] = match question.subject {
            Subject::Logged if has_episodes => [0.4, 0.6, 0.0],
            Subject::FixedPolicy(_) if has_episodes && declared.exact_propensities => {
                [0.4, 0.3, 0.3]
            }
            Subject::FixedPolicy(_) if has_returns => [0.4, 0.0, 0.6],
            _ => [1.0, 0.0, 0.0],
        };
        Self {
            counts,
            episodes,
            replay,
        }
    }
}

impl Question {
    /// The same, with a share of its `δ`.
    pub(crate) fn with_share(&self, share: f64) -> Result<Self, ExperienceError> {
        Ok(Self {
            delta: FailureProbability::new(share * self.delta.get())?,
            ..self.clone()
        })
    }
}

/// If so many first episodes begin in one state, the start is likely to be that state.
const LIKELY_ONE_START: u64 = 30;

/// Claim E4. Of a method's share: the part for the start as it now seems, given how many first episodes began in
/// one state, and whether a later one has begun in another.
pub(crate) fn part_for_start(alike: u64, varies: bool) -> f64 {
    if (alike >= LIKELY_ONE_START) == varies {
        0.05
    } else {
        0.95
    }
}
