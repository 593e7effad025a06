//! The table of a policy or of Q-values, checked against the steps.

use std::collections::BTreeSet;

use sa_experience::{ExperienceError, Policy};
use sa_formats::log::{PairValue, Vocabulary};

use super::{About, Actions, CertifyRequest, gather::Gathered, request::name_of};
use crate::{AnswerError, Naming, Watch};

/// The rows of a policy or a Q-table. Other subjects have none.
#[derive(Default)]
pub(super) struct SubjectRows {
    pub rows: Vec<PairValue>,
    /// The step of each, if they have any.
    steps: Vec<u32>,
}

impl SubjectRows {
    pub fn read(
        about: About,
        request: &CertifyRequest,
        names: &mut Vocabulary,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        let reader = &request.reader;
        let mut steps = Vec::new();
        let rows = match about {
            About::Best | About::Logged => Vec::new(),
            About::Table(input) => watch.noted(reader.q_table(input, names)?),
            About::Policy(input) | About::FixedPolicy(input) if request.horizon.is_some() => {
                let rows = watch.noted(reader.named_policy_by_step(input, names)?);
                steps.extend(rows.iter().filter_map(|&(step, _)| step));
                rows.into_iter().map(|(_, row)| row).collect()
            }
            About::Policy(input) | About::FixedPolicy(input) => {
                watch.noted(reader.named_policy(input, names)?)
            }
        };
        Ok(Self { rows, steps })
    }

    /// The policy of those rows that are `numbered`.
    pub fn policy(
        &self,
        numbered: impl Fn(&PairValue) -> Option<(u32, u32, f64)>,
    ) -> Result<Policy, ExperienceError> {
        if self.steps.is_empty() {
            return Policy::new(self.rows.iter().filter_map(numbered));
        }
        Policy::by_step(
            self.steps
                .iter()
                .zip(&self.rows)
                .filter_map(|(&step, row)| {
                    let (state, action, probability) = numbered(row)?;
                    Some((step, state, action, probability))
                }),
        )
    }
}

/// Refuses a table that does not fit the steps.
pub(super) fn check_rows(
    rows: &[PairValue],
    about: About,
    request: &CertifyRequest,
    gathered: &Gathered,
    watch: &Watch,
) -> Result<(), AnswerError> {
    let (About::Table(input) | About::Policy(input) | About::FixedPolicy(input)) = about else {
        return Ok(());
    };
    let file = name_of(input);
    if rows.is_empty() {
        return Err(AnswerError::inputs(format!(
            "{file} gives no state an action"
        )));
    }

    let seen = gathered.transitions();
    let mut pairs: BTreeSet<_> = seen.map(|seen| (seen.state, seen.action)).collect();
    if matches!(about, About::Table(_)) && is_transposed(rows, &pairs, &gathered.names) {
        return Err(AnswerError::inputs(format!(
            "{file} seems to be transposed: it lacks pairs that were tried, and has them all once its \
             states and actions change places. An array needs a row for each state, and a column for each action"
        )));
    }
    if !rows
        .iter()
        .any(|row| pairs.contains(&(row.state, row.action)))
    {
        let names = &gathered.names;
        let example = pairs
            .first()
            .map(|&(state, action)| names.pair(state, action));
        let nothing_shared = format!(
            "{file} names no pair that was tried, such as {}. Are the ids spelt alike?",
            example.unwrap_or_default()
        );
        // A table's error would be over no entry at all, and so seem to be 0.
        let acted = gathered.acted_in();
        let is_table = matches!(about, About::Table(_));
        if is_table && !rows.iter().any(|row| acted[row.state as usize]) {
            return Err(AnswerError::inputs(nothing_shared));
        }
        watch.progress.note(&nothing_shared);
    }

    // Ids that count from 1 in the log and from 0 in the table show up as one action too many.
    if let Actions::Each(count) = request.actions {
        let tried = pairs.clone();
        pairs.extend(rows.iter().map(|row| (row.state, row.action)));
        for row in rows
            .iter()
            .filter(|row| !tried.contains(&(row.state, row.action)))
        {
            let named = pairs.range((row.state, 0)..=(row.state, u32::MAX)).count();
            if named > count as usize {
                return Err(AnswerError::inputs(format!(
                    "{file}: with {}, that state has {named} actions, but was declared to have \
                     {count}. Are the ids spelt as in the log?",
                    gathered.names.pair(row.state, row.action)
                )));
            }
        }
    }
    Ok(())
}

/// Whether a table fits the pairs that were tried only with its states and actions exchanged.
fn is_transposed(rows: &[PairValue], tried: &BTreeSet<(u32, u32)>, names: &Vocabulary) -> bool {
    let listed: BTreeSet<_> = rows.iter().map(|row| (row.state, row.action)).collect();
    let has_mirror = |&(state, action): &(u32, u32)| {
        let as_state = names.states.find(names.actions.name(action));
        let as_action = names.actions.find(names.states.name(state));
        as_state
            .zip(as_action)
            .is_some_and(|pair| listed.contains(&pair))
    };
    !tried.is_subset(&listed) && tried.iter().all(has_mirror)
}
