//! Side files: policies, features, distributions and the like, for a model or for a log.
//!
//! A distribution gives 0 to whatever it leaves out. Start states without a column `probability` are equally likely.
//! In a table of features every other column is a feature, apart from an index, unless `--column feature=…` names
//! them. In a Q-table, `-inf` marks an action that is not available.
//!
//! A policy or Q-table without rows is refused. So is a Q-table that fits the log only when transposed, which a
//! square array cannot show. End states of which no step reaches any get a note.

mod features;
mod lookup;
mod named;
mod rows;

use std::path::Path;

use ndarray::Array2;
use sa_mdp::Mdp;

use crate::{Input, Noted, ReadError, Reader, Role, error::Cause, table::Kind};
use lookup::Lookup;
pub use named::PairRange;
pub use rows::PairValue;
use rows::expecting;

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

impl Reader {
    /// As [`policy`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn policy(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Vec<f64>>, ReadError> {
        self.policy_by_step(input, mdp, None)
    }

    /// As [`policy`](Self::policy), for any `horizon`. If the table then has a column `step`, the probabilities of each
    /// step follow those of the one before.
    ///
    /// # Errors
    /// As for that function, at any step of the horizon.
    pub fn policy_by_step(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
        horizon: Option<u32>,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        let other = [Role::Probability, Role::Step];
        let other = &other[..1 + usize::from(horizon.is_some())];
        let table = self.table(input, expecting(&[Role::State, Role::Action], other))?;
        table.reading(|mut table, notes| {
            let mut ids = Lookup::select(&mut table, mdp, true, self.exact_names)?;
            let rows = rows::policy(table, &mut ids, horizon.is_some(), notes)?;
            let has_steps = rows.iter().any(|(step, _)| step.is_some());
            let mut rows = rows.into_iter().peekable();
            let mut shares = Vec::new();
            for step in 0..horizon.filter(|_| has_steps).unwrap_or(1) {
                let own = std::iter::from_fn(|| rows.next_if(|row| row.0.unwrap_or(0) == step));
                let choices: Vec<_> = own.map(|(_, choice)| choice).collect();
                match ids.require_all_but_the_end(choices.iter().map(|it| it.state as usize)) {
                    Err(Cause::MissingState { state }) if has_steps => {
                        return Err(Cause::MissingStep { state, step }.into());
                    }
                    listed => listed?,
                }
                shares.extend(ids.spread(&choices));
            }
            Ok(shares)
        })
    }

    /// As [`features()`], from any input.
    ///
    /// # Errors
    /// As for that function.
    pub fn features(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Array2<f64>>, ReadError> {
        let table = self.table(input, expecting(&[Role::State], &[Role::Feature]))?;
        table.reading(|table, _| features::read(table, mdp, self.exact_names))
    }

    /// Reads a probability for each pair from the columns `state`, `action` and `probability`.
    ///
    /// Pairs that are left out get 0.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a distribution over the pairs of `mdp`.
    pub fn pair_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        self.distribution(input, mdp, &[Role::State, Role::Action, Role::Probability])
    }

    /// Reads a probability for each state from the columns `state` and `probability`.
    ///
    /// States that are left out get 0.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a distribution over the states of `mdp`.
    pub fn state_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        self.distribution(input, mdp, &[Role::State, Role::Probability])
    }

    fn distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
        roles: &[Role],
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        let of_pairs = roles.contains(&Role::Action);
        self.table(input, expecting(roles, &[]))?
            .reading(|mut table, notes| {
                let mut ids = Lookup::select(&mut table, mdp, of_pairs, self.exact_names)?;
                let field = table.required(Role::Probability, Kind::Number)?;
                notes.extend(table.header.note_ignored(&[]));
                let shares = rows::distribution(table, &mut ids, Some(field), of_pairs)?;
                Ok(ids.spread(&shares))
            })
    }
}
