//! CSV files that go with a model: policies, features and distributions.

use std::path::Path;

use ndarray::Array2;

use crate::{
    Input, MAX_ARRAY_ENTRIES, Noted, ReadError, Reader,
    columns::{ACTION, Column, PROBABILITY, STATE, is_unnamed},
    error::{Cause, Failure},
    lookup::{Lookup, Seen},
    sheet::Sheet,
    source::Source,
};
use sa_mdp::{Mdp, MdpError, build::SUM_TOLERANCE};

/// Reads a policy, as each pair's probability within its state.
///
/// The columns are `state`, `action` and, unless each state has one row, `probability`. Every state
/// but the end needs a row, and rows for the end are ignored.
pub fn policy(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    policy_of(Input::Path(path), mdp)
}

fn policy_of(path: Input<'_>, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    with_sheet(path, &[&STATE, &ACTION], |mut sheet| {
        let (state_column, action_column) = (sheet.required(&STATE)?, sheet.required(&ACTION)?);
        let probability_column = sheet.optional(&PROBABILITY)?;
        sheet.expect_numbers(probability_column.as_slice());
        let lookup = Lookup::new(mdp);
        let (mut states, mut pairs) = (Seen::states(mdp), Seen::pairs(mdp));
        let mut policy = vec![0.0; mdp.pair_count()];
        let mut rows = sheet.rows();
        while rows.advance()? {
            let state = lookup.state(&rows, state_column)?;
            if mdp.pairs(state).is_empty() {
                continue;
            }
            let probability =
                probability_column.map_or(Ok(1.0), |column| rows.probability(column))?;
            if probability_column.is_some() {
                states.note(state, &rows);
            } else {
                states.mark(state, &rows)?;
            }
            if probability > 0.0 {
                let pair = lookup.pair(&rows, state, action_column)?;
                pairs.mark(pair, &rows)?;
                policy[pair] = probability;
            }
        }
        states.require_all_but_the_end()?;
        for state in (0..mdp.state_count()).filter(|&state| !mdp.pairs(state).is_empty()) {
            normalise(&mut policy[mdp.pairs(state)]).map_err(|sum| {
                let error = MdpError::BadPolicy {
                    state: mdp.state_name(state).into(),
                    sum,
                };
                Failure::on_line(states.line(state), error)
            })?;
        }
        Ok(policy)
    })
}

/// Reads features, with a row for each state and a column for each feature.
///
/// The file has the column `state`, and every other is a feature, apart from a row index. The end
/// may be left out, and then has zeros.
pub fn features(path: &Path, mdp: &Mdp) -> Result<Array2<f64>, ReadError> {
    features_of(Input::Path(path), mdp)
}

fn features_of(path: Input<'_>, mdp: &Mdp) -> Result<Array2<f64>, ReadError> {
    with_sheet(path, &[&STATE], |mut sheet| {
        let state_column = sheet.required(&STATE)?;
        let columns = feature_columns(&sheet, state_column)?;
        let (states, count) = (mdp.state_count(), columns.len());
        if states.saturating_mul(count) > MAX_ARRAY_ENTRIES {
            return Err(Cause::TooManyFeatures {
                states,
                features: count,
            }
            .into());
        }
        sheet.expect_numbers(&columns);
        let (lookup, mut seen) = (Lookup::new(mdp), Seen::states(mdp));
        let mut features = Array2::zeros((states, count));
        let mut rows = sheet.rows();
        while rows.advance()? {
            let state = lookup.state(&rows, state_column)?;
            seen.mark(state, &rows)?;
            for (feature, &column) in features.row_mut(state).iter_mut().zip(&columns) {
                *feature = rows.number(column)?;
            }
        }
        seen.require_all_but_the_end()?;
        Ok(features)
    })
}

/// Reads a probability for each pair from the columns `state`, `action` and `probability`.
///
/// Pairs that are left out get 0.
pub fn pair_distribution(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    pair_distribution_of(Input::Path(path), mdp)
}

fn pair_distribution_of(path: Input<'_>, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    with_sheet(path, &[&STATE, &ACTION, &PROBABILITY], |sheet| {
        let action_column = sheet.required(&ACTION)?;
        distribution(sheet, mdp, Some(action_column))
    })
}

/// Reads a probability for each state from the columns `state` and `probability`.
///
/// States that are left out get 0.
pub fn state_distribution(path: &Path, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    state_distribution_of(Input::Path(path), mdp)
}

fn state_distribution_of(path: Input<'_>, mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    with_sheet(path, &[&STATE, &PROBABILITY], |sheet| {
        distribution(sheet, mdp, None)
    })
}

/// A distribution over pairs if there is a column of actions, and otherwise over states.
fn distribution(
    mut sheet: Sheet<'_>,
    mdp: &Mdp,
    action_column: Option<usize>,
) -> Result<Vec<f64>, Failure> {
    let (state_column, probability_column) =
        (sheet.required(&STATE)?, sheet.required(&PROBABILITY)?);
    sheet.expect_numbers(&[probability_column]);
    let lookup = Lookup::new(mdp);
    let mut seen = if action_column.is_some() {
        Seen::pairs(mdp)
    } else {
        Seen::states(mdp)
    };
    let mut shares = vec![0.0; seen.capacity()];
    let mut rows = sheet.rows();
    while rows.advance()? {
        let state = lookup.state(&rows, state_column)?;
        let probability = rows.probability(probability_column)?;
        if probability > 0.0 {
            let index =
                action_column.map_or(Ok(state), |column| lookup.pair(&rows, state, column))?;
            seen.mark(index, &rows)?;
            shares[index] = probability;
        }
    }
    normalise(&mut shares).map_err(|sum| Cause::BadTotal { sum })?;
    Ok(shares)
}

/// Every column but the state's, a row index before it, and empty ones without a heading.
fn feature_columns(sheet: &Sheet<'_>, state_column: usize) -> Result<Vec<usize>, Failure> {
    let mut first = sheet.rows();
    first.advance()?;
    let is_feature = |&column: &usize| {
        let heading = &sheet.header[column];
        if column < state_column {
            !is_unnamed(heading) && !heading.eq_ignore_ascii_case("index")
        } else {
            column > state_column && !(is_unnamed(heading) && first.cell(column).is_empty())
        }
    };
    let columns: Vec<_> = (0..sheet.header.len()).filter(is_feature).collect();
    if columns.is_empty() {
        Err(sheet.fail(Cause::NoFeatures))
    } else {
        Ok(columns)
    }
}

/// Divides by the sum, or returns the sum if it is not near 1.
fn normalise(shares: &mut [f64]) -> Result<(), f64> {
    let sum: f64 = shares.iter().sum();
    if (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(sum);
    }
    shares.iter_mut().for_each(|share| *share /= sum);
    Ok(())
}

fn with_sheet<T>(
    path: Input<'_>,
    required: &[&Column],
    read: impl FnOnce(Sheet<'_>) -> Result<T, Failure>,
) -> Result<T, ReadError> {
    let result = Source::open_table(path).and_then(|text| read(Sheet::new(&text, required)?));
    result.map_err(|failure| failure.in_file(path.name()))
}

impl Reader {
    /// As [`policy`], from any input.
    pub fn policy(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Vec<f64>>, ReadError> {
        Ok(Noted {
            value: policy_of(input, mdp)?,
            notes: vec![],
        })
    }

    /// As [`features`], from any input.
    pub fn features(&self, input: Input<'_>, mdp: &Mdp) -> Result<Noted<Array2<f64>>, ReadError> {
        Ok(Noted {
            value: features_of(input, mdp)?,
            notes: vec![],
        })
    }

    /// As [`pair_distribution`], from any input.
    pub fn pair_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        Ok(Noted {
            value: pair_distribution_of(input, mdp)?,
            notes: vec![],
        })
    }

    /// As [`state_distribution`], from any input.
    pub fn state_distribution(
        &self,
        input: Input<'_>,
        mdp: &Mdp,
    ) -> Result<Noted<Vec<f64>>, ReadError> {
        Ok(Noted {
            value: state_distribution_of(input, mdp)?,
            notes: vec![],
        })
    }
}
