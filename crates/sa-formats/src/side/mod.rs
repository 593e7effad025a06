//! Tables that go with a model: policies, features and distributions.

mod features;
mod lookup;

use std::path::Path;

use ndarray::Array2;
use sa_mdp::{Mdp, MdpError, build::SUM_TOLERANCE};

use crate::{
    Input, Noted, ReadError, Reader, Role,
    error::{Cause, Failure},
    table::{Expected, Field, Kind, Table},
};
use lookup::{Lookup, Seen};

/// The columns that a saved result has besides its policy, once normalised.
pub(crate) const RESULT_COLUMNS: &[&str] = &[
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

/// Reads a policy, as each pair's probability within its state.
///
/// The columns are `state`, `action` and, unless each state has one row, `probability`. Every state
/// but the end needs a row, and rows for the end are ignored.
///
/// # Errors
/// If the file cannot be read, or is not a policy of `mdp`.
pub fn policy(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Ok(Reader::default().policy(Input::Path(path), mdp)?.value)
}

/// Reads features, with a row for each state and a column for each feature.
///
/// The file has the column `state`, and every other is a feature, apart from a row index. The end
/// may be left out, and then has zeros.
///
/// # Errors
/// If the file cannot be read, leaves out a state, or has a column that may be row numbers.
pub fn features(path: &Path, mdp: &Mdp) -> Result<Array2<f64>, ReadError> {
    Ok(Reader::default().features(Input::Path(path), mdp)?.value)
}

/// Reads a probability for each pair from the columns `state`, `action` and `probability`.
///
/// Pairs that are left out get 0.
///
/// # Errors
/// If the file cannot be read, or is not a distribution over the pairs of `mdp`.
pub fn pair_distribution(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Ok(Reader::default()
        .pair_distribution(Input::Path(path), mdp)?
        .value)
}

/// Reads a probability for each state from the columns `state` and `probability`.
///
/// States that are left out get 0.
///
/// # Errors
/// If the file cannot be read, or is not a distribution over the states of `mdp`.
pub fn state_distribution(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Ok(Reader::default()
        .state_distribution(Input::Path(path), mdp)?
        .value)
}

/// What a side file is expected to hold.
pub(crate) const fn expecting<'a>(usual: &'a [Role], other: &'a [Role]) -> Expected<'a> {
    Expected {
        usual,
        other,
        lenient: true,
    }
}

impl Reader {
    /// As [`policy`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn policy(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Vec<f64>>, ReadError> {
        let table = self.table(
            input,
            expecting(&[Role::State, Role::Action], &[Role::Probability]),
        )?;
        table.reading(|table, notes| read_policy(table, mdp, self.exact_names, notes))
    }

    /// As [`features()`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn features(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Array2<f64>>, ReadError> {
        let table = self.table(input, expecting(&[Role::State], &[Role::Feature]))?;
        table.reading(|table, _| features::read(table, mdp, self.exact_names))
    }

    /// As [`pair_distribution`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn pair_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        let table = self.table(
            input,
            expecting(&[Role::State, Role::Action, Role::Probability], &[]),
        )?;
        table.reading(|mut table, notes| {
            let action = table.required(Role::Action, Kind::Id)?;
            read_distribution(table, Some(action), mdp, self.exact_names, notes)
        })
    }

    /// As [`state_distribution`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn state_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        let table = self.table(input, expecting(&[Role::State, Role::Probability], &[]))?;
        table.reading(|table, notes| read_distribution(table, None, mdp, self.exact_names, notes))
    }
}

/// The column of probabilities, which a table may do without, but not misspell.
pub(crate) fn optional_probabilities(table: &mut Table<'_>) -> Result<Option<Field>, Failure> {
    let field = table.optional(Role::Probability, Kind::Optional)?;
    if field.is_none() {
        table.header.refuse_near(&[Role::Probability])?;
    }
    Ok(field)
}

fn read_policy(
    mut table: Table<'_>,
    mdp: &Mdp,
    exact_names: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<f64>, Failure> {
    let state_field = table.required(Role::State, Kind::Id)?;
    let action_field = table.required(Role::Action, Kind::Id)?;
    let probability_field = optional_probabilities(&mut table)?;
    notes.extend(table.header.note_ignored(RESULT_COLUMNS));
    let lookup = Lookup::new(mdp, exact_names);
    let mut seen = Seen::new(mdp);
    let mut policy = vec![0.0; mdp.pair_count()];
    table.for_each_row(|batch, row| {
        let state = lookup.state(batch, row, state_field)?;
        if mdp.pairs(state).is_empty() {
            return Ok(());
        }
        let line = batch.line(row);
        let probability = match probability_field {
            Some(field) => batch.probability(field, row)?,
            None => seen.only_row_of_state(state, line).map(|()| 1.0)?,
        };
        seen.note_state(state, line);
        if probability > 0.0 {
            let pair = lookup.pair(batch, row, action_field, state)?;
            seen.only_row_of_pair(pair, line)?;
            policy[pair] = probability;
        }
        Ok(())
    })?;
    seen.require_all_but_the_end()?;
    for state in (0..mdp.state_count()).filter(|&state| !mdp.pairs(state).is_empty()) {
        normalise(&mut policy[mdp.pairs(state)])
            .map_err(|sum| bad_policy(&mdp.state_name(state), sum, seen.line(state)))?;
    }
    Ok(policy)
}

pub(crate) fn bad_policy(state: &str, sum: f64, line: usize) -> Failure {
    let error = MdpError::BadPolicy {
        state: state.into(),
        sum,
    };
    Failure::on_line(line, Cause::from(error).with_rounding_hint())
}

/// A distribution over pairs if there is a column of actions, and otherwise over states.
fn read_distribution(
    mut table: Table<'_>,
    action_field: Option<Field>,
    mdp: &Mdp,
    exact_names: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<f64>, Failure> {
    let state_field = table.required(Role::State, Kind::Id)?;
    let probability_field = table.required(Role::Probability, Kind::Number)?;
    notes.extend(table.header.note_ignored(&[]));
    let lookup = Lookup::new(mdp, exact_names);
    let mut seen = Seen::new(mdp);
    let mut shares = vec![0.0; action_field.map_or(mdp.state_count(), |_| mdp.pair_count())];
    table.for_each_row(|batch, row| {
        let state = lookup.state(batch, row, state_field)?;
        let probability = batch.probability(probability_field, row)?;
        if probability == 0.0 {
            return Ok(());
        }
        if let Some(field) = action_field {
            let pair = lookup.pair(batch, row, field, state)?;
            shares[pair] = probability;
            seen.only_row_of_pair(pair, batch.line(row))
        } else {
            shares[state] = probability;
            seen.only_row_of_state(state, batch.line(row))
        }
    })?;
    normalise(&mut shares).map_err(|sum| Cause::BadTotal { sum }.with_rounding_hint())?;
    Ok(shares)
}

/// Divides by the sum, or returns the sum if it is not near 1.
pub(crate) fn normalise(shares: &mut [f64]) -> Result<(), f64> {
    let sum: f64 = shares.iter().sum();
    if (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(sum);
    }
    for share in shares {
        *share /= sum;
    }
    Ok(())
}
