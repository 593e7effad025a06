//! Where episodes begin. Unless that is declared, it is one more pair, with no reward and no discount.

use sa_mdp::Criterion;
use sa_theory::mean::{Atom, upper_mean};
use serde::{Deserialize, Serialize};

use super::counted::Counted;
use crate::{Counts, Declaration, ExperienceError, Interval, Question};

/// What "from the start" means in an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StartFrom {
    /// The weights that the question gave.
    Given,
    /// This state, in which every episode began.
    State(u32),
    /// The true distribution from which so many episodes drew their first states.
    Episodes(u64),
    /// No start is known, so each state has the weight of the steps that were taken in it.
    Steps,
}

impl StartFrom {
    /// What the start is, and its weights by state as they were given or counted.
    pub(crate) fn new(
        counts: &Counts,
        model: &Counted,
        question: &Question,
    ) -> Result<(Self, Vec<f64>), ExperienceError> {
        let mut begun = (0..).zip(&counts.starts).filter(|&(_, &count)| count > 0.0);
        let (from, mut weights) = match (&question.start, begun.next(), begun.next()) {
            (Some(weights), ..) => (Self::Given, weights.clone()),
            (None, Some((state, _)), None) => (Self::State(state), counts.starts.clone()),
            (None, Some(_), Some(_)) => (Self::Episodes(counts.episodes()), counts.starts.clone()),
            (None, None, _) => {
                let visits = model.states_at(0).map(|state| model.visits_to(state));
                (Self::Steps, visits.collect())
            }
        };
        weights.resize(model.end(), 0.0);
        let total: f64 = weights.iter().sum();
        if !(total.is_normal() && weights.iter().all(|&weight| weight >= 0.0)) {
            return Err(ExperienceError::BadStart);
        }
        Ok((from, weights.iter().map(|weight| weight / total).collect()))
    }
}

/// Whether an answer may have to cover a start that is only sampled. A gain is the same from every start.
pub(crate) fn may_be_drawn(question: &Question, declared: &Declaration) -> bool {
    question.start.is_none() && declared.criterion != Criterion::Average
}

/// The start, with the event on which its true mean of some function lies near the counted one.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    pub model: &'a Counted,
    /// By state.
    pub shares: &'a [f64],
    /// The level over the number of episodes, or `None` if the shares are exact.
    pub distance: Option<f64>,
}

impl Start<'_> {
    /// The states that have a share, with it.
    pub fn states(self) -> impl Iterator<Item = (usize, f64)> {
        let shares = self.shares.iter().copied().enumerate();
        shares.filter(|&(_, share)| share > 0.0)
    }

    /// Claim B9. The range of the true mean of a value function, given that of each state's value.
    pub fn mean(self, values: &[Interval]) -> Interval {
        let unseen = self.model.known.unseen;
        Interval::new(
            0.0 - self.most(|state| -values[state].low, -unseen.low),
            self.most(|state| values[state].high, unseen.high),
        )
    }

    /// Claim B9, `μ·V ≤ u(y)`. The largest true mean of a function that is at most `bound` in the states seen, and
    /// `unseen` in others.
    pub fn most(self, bound: impl Fn(usize) -> f64, unseen: f64) -> f64 {
        let atom = |(state, weight)| Atom {
            value: bound(state),
            weight,
        };
        let atoms: Vec<_> = self.states().map(atom).collect();
        let Some(distance) = self.distance else {
            let terms = atoms.iter().map(|atom| atom.weight * atom.value);
            let size: f64 = terms.clone().map(f64::abs).sum();
            return terms.sum::<f64>() + 2.0 * (atoms.len() - 1) as f64 * f64::EPSILON * size;
        };
        let seen = self
            .model
            .states_at(0)
            .filter(|&state| self.model.seen[state]);
        let top = seen.map(&bound).fold(unseen, f64::max);
        upper_mean(&atoms, top, distance, None).bound
    }
}
