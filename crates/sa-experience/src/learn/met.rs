//! The states that have been met, numbered by themselves.
//!
//! The work of a round then does not grow with the states that are left alone, and a small part of a large process
//! has the sharper bounds of a small one. No share of `δ` depends on the numbering.

use crate::{
    Conclusions, Counts, Declaration, ExperienceError, Question, StateBounds, Subject,
    counts::is_state,
};

/// A question about some counts, without the states that neither of them names.
pub(super) struct Met {
    /// By its number here: each state's own number. They rise.
    pub states: Vec<u32>,
    pub counts: Counts,
    pub declared: Declaration,
    pub question: Question,
}

impl Met {
    /// The question must give the start. One about a table keeps every state, so that all its entries count.
    pub fn new(counts: &Counts, declared: &Declaration, question: &Question) -> Self {
        let start = question.start.as_deref().unwrap_or_default();
        let starts = (0..).zip(start).filter(|&(_, &weight)| weight > 0.0);
        let mut states: Vec<u32> = starts.map(|(state, _)| state).collect();
        let outcomes = counts.outcomes.iter();
        states.extend(outcomes.flat_map(|outcome| [outcome.state, outcome.next]));
        if matches!(question.subject, Subject::Table(_)) {
            states.extend(0..question.state_count() as u32);
        }
        states.retain(|&state| is_state(state));
        states.sort_unstable();
        states.dedup();

        let number = |state: u32| states.binary_search(&state).ok().map(|it| it as u32);
        let renumbered =
            (counts.clone()).renumbered(|state| number(state).unwrap_or(0), |action| action);
        let weight = |&state: &u32| start.get(state as usize).copied().unwrap_or(0.0);
        let question = Question {
            subject: match &question.subject {
                Subject::Policy(policy) => Subject::Policy(policy.renumbered(number)),
                Subject::FixedPolicy(policy) => Subject::FixedPolicy(policy.renumbered(number)),
                other => other.clone(),
            },
            start: Some(states.iter().map(weight).collect()),
            states: 0,
            delta: question.delta,
            cancel: question.cancel.clone(),
        };
        Self {
            declared: (declared.clone()).renumbered(states.len(), number, |action| action),
            counts: renumbered,
            question,
            states,
        }
    }

    /// An error from the bounds, with its state's own number.
    pub fn explain(&self, mut error: ExperienceError) -> ExperienceError {
        if let ExperienceError::Contradiction { state }
        | ExperienceError::ReturnOutOfRange { state, .. }
        | ExperienceError::UndeclaredAction { state, .. } = &mut error
        {
            *state = self.states[*state as usize];
        }
        error
    }

    /// Conclusions about these states, as ones about `all` so many. Of the others, only the range of returns is known.
    pub fn spread(&self, mut proved: Conclusions, all: usize) -> Conclusions {
        let (returns, sign) = (proved.returns, self.declared.objective.sign());
        let unknown = StateBounds {
            samples: 0,
            estimate: None,
            counted: returns.middle(),
            counted_action: None,
            value: returns,
            best_bound: sign * (returns * sign).high,
            action: None,
            policy_bound: sign * (returns * sign).low,
            policy_loss: returns.width(),
            start_share: 0.0,
            untried_share: 0.0,
        };
        proved.states = self.placed(&proved.states, vec![unknown; all]);
        for pair in &mut proved.pairs {
            pair.state = self.states[pair.state as usize];
        }
        for step in (proved.schedule.iter_mut()).chain(&mut proved.counted_schedule) {
            *step = self.placed(step, vec![None; all]);
        }
        proved
    }

    fn placed<T: Copy>(&self, by_met_state: &[T], mut by_state: Vec<T>) -> Vec<T> {
        for (&state, &entry) in self.states.iter().zip(by_met_state) {
            if let Some(place) = by_state.get_mut(state as usize) {
                *place = entry;
            }
        }
        by_state
    }
}
