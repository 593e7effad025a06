//! The rows of policies and distributions, whether their ids are a model's or a log's.

use foldhash::{HashMap, HashSet};
use sa_mdp::{MdpError, build::SUM_TOLERANCE};

use crate::{
    Role,
    error::{Cause, Failure},
    table::{Batch, Expected, Field, Kind, Table},
};

/// The columns that a saved result has besides its policy, once normalised.
pub(super) const RESULT_COLUMNS: &[&str] = &[
    "value",
    "q",
    "qvalue",
    "probability",
    "certified",
    "radius",
    "gain",
    "errorbound",
    "lower",
    "upper",
    "qlower",
    "qupper",
    "provedoptimal",
    "samples",
];

/// A number for one action of one state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairValue {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// Its probability, or its Q-value.
    pub value: f64,
}

/// What a side file is expected to hold.
pub(super) const fn expecting<'a>(usual: &'a [Role], other: &'a [Role]) -> Expected<'a> {
    Expected {
        usual,
        other,
        lenient: true,
    }
}

/// Numbers the ids in a side file's columns of states and of actions.
pub(super) trait Ids: Send {
    fn state(&mut self, batch: &Batch, row: usize) -> Result<u32, Failure>;
    fn action(&mut self, batch: &Batch, row: usize, state: u32) -> Result<u32, Failure>;
    /// Whether a row has nothing to say, as it is that of a state which ends the episode.
    fn is_end(&mut self, batch: &Batch, row: usize, number: Option<Field>)
    -> Result<bool, Failure>;
    fn state_name(&self, state: u32) -> String;
    fn action_name(&self, action: u32) -> String;
}

/// The states, and the pairs, that have had a row.
#[derive(Default)]
pub(super) struct Seen(HashSet<(u32, Option<u32>)>);

impl Seen {
    /// Refuses a second row for a state or, with an action, for a pair.
    pub fn once(
        &mut self,
        ids: &impl Ids,
        key: (u32, Option<u32>),
        line: usize,
    ) -> Result<(), Failure> {
        if self.0.insert(key) {
            return Ok(());
        }
        let (state, action) = (ids.state_name(key.0), key.1.map(|it| ids.action_name(it)));
        Err(Failure::on_line(line, Cause::RepeatedRow { state, action }))
    }
}

/// The column of probabilities, which a table may do without, but not misspell.
pub(super) fn optional_probabilities(table: &mut Table<'_>) -> Result<Option<Field>, Failure> {
    let field = table.optional(Role::Probability, Kind::Optional)?;
    if field.is_none() {
        table.header.refuse_near(&[Role::Probability])?;
    }
    Ok(field)
}

/// The actions that a policy may take, in order. Each has its step if it is `by_step`, and there is a column of
/// them. Steps that count from 1 come back counted from 0.
pub(super) fn policy(
    mut table: Table<'_>,
    ids: &mut impl Ids,
    by_step: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<(Option<u32>, PairValue)>, Failure> {
    let steps = by_step.then(|| table.optional(Role::Step, Kind::Number));
    let steps = steps.transpose()?.flatten();
    let field = optional_probabilities(&mut table)?;
    notes.extend(table.header.note_ignored(RESULT_COLUMNS));
    let mut policy = vec![];
    let mut seen: HashMap<u32, Seen> = HashMap::default();
    // By step and state: the line of its first row, and the sum of its probabilities.
    let mut totals: HashMap<(u32, u32), (usize, f64)> = HashMap::default();
    table.for_each_row(|batch, row| {
        if ids.is_end(batch, row, field)? {
            return Ok(());
        }
        let step = steps.map_or(Ok(0), |steps| whole_number(batch, steps, row))?;
        let seen = seen.entry(step).or_default();
        let (state, line) = (ids.state(batch, row)?, batch.line(row));
        let value = match field {
            Some(field) => batch.probability(field, row)?,
            None => seen.once(ids, (state, None), line).map(|()| 1.0)?,
        };
        totals.entry((step, state)).or_insert((line, 0.0));
        if value > 0.0 {
            let action = ids.action(batch, row, state)?;
            seen.once(ids, (state, Some(action)), line)?;
            let choice = PairValue {
                state,
                action,
                value,
            };
            policy.push((step, choice));
        }
        Ok(())
    })?;
    // In the order of the ids, so that the sums do not depend on that of the rows.
    policy.sort_by_key(|&(step, choice)| (step, choice.state, choice.action));
    for &(step, choice) in &policy {
        totals.entry((step, choice.state)).or_default().1 += choice.value;
    }
    let wrong = totals.iter().filter(|(_, total)| !is_one(total.1));
    if let Some((&(_, state), &(line, sum))) = wrong.min_by_key(|(_, total)| total.0) {
        let state = ids.state_name(state);
        let cause = Cause::from(MdpError::BadPolicy { state, sum });
        return Err(Failure::on_line(line, cause.with_rounding_hint()));
    }
    for (step, choice) in &mut policy {
        choice.value /= totals[&(*step, choice.state)].1;
    }
    let first = u32::from(matches!(policy.first(), Some((1, _))));
    if first == 1 {
        notes.push("its steps are taken to count from 1".into());
    }
    let counted = |(step, choice)| (steps.map(|_| step - first), choice);
    Ok(policy.into_iter().map(counted).collect())
}

fn whole_number(batch: &Batch, field: Field, row: usize) -> Result<u32, Failure> {
    let number = batch.numbers(field)[row];
    if f64::from(number as u32) == number {
        Ok(number as u32)
    } else {
        Err(batch.refuse_number(field, row, "is not a whole number from 0"))
    }
}

/// The rows of a distribution whose probability is not 0: over pairs if it is `of_pairs`, and otherwise over states,
/// with the action 0. Without a `field` of probabilities, the rows are equally likely.
pub(super) fn distribution(
    table: Table<'_>,
    ids: &mut impl Ids,
    field: Option<Field>,
    of_pairs: bool,
) -> Result<Vec<PairValue>, Failure> {
    let mut rows = vec![];
    let mut seen = Seen::default();
    table.for_each_row(|batch, row| {
        let state = ids.state(batch, row)?;
        let value = field.map_or(Ok(1.0), |field| batch.probability(field, row))?;
        if value > 0.0 {
            let action = of_pairs
                .then(|| ids.action(batch, row, state))
                .transpose()?;
            seen.once(ids, (state, action), batch.line(row))?;
            let action = action.unwrap_or(0);
            rows.push(PairValue {
                state,
                action,
                value,
            });
        }
        Ok(())
    })?;
    rows.sort_by_key(|row| (row.state, row.action));
    let sum: f64 = rows.iter().map(|row| row.value).sum();
    if rows.is_empty() || field.is_some() && !is_one(sum) {
        return Err(Cause::BadTotal { sum: sum + 0.0 }
            .with_rounding_hint()
            .into());
    }
    for row in &mut rows {
        row.value /= sum;
    }
    Ok(rows)
}

fn is_one(sum: f64) -> bool {
    (sum - 1.0).abs() <= SUM_TOLERANCE
}
