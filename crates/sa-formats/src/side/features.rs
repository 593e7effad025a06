//! Tables of features.

use foldhash::HashSet;
use ndarray::{Array2, Axis};
use sa_mdp::Mdp;

use super::{
    lookup::Lookup,
    rows::{Ids, Seen},
};
use crate::{
    MAX_ARRAY_ENTRIES, Role,
    error::{Cause, Failure},
    table::{
        Kind, Table,
        headings::{is_unnamed, normalise},
    },
};

/// Headings that programs and people give to row numbers, once normalised.
const ROW_NUMBERS: &str =
    "index level0 row rows rowname rownames rownum rownumber rowid id idx no nr";

pub(super) fn read(
    mut table: Table<'_>,
    mdp: &Mdp,
    exact_names: bool,
) -> Result<Array2<f64>, Failure> {
    let state_columns = table
        .header
        .find(Role::State)?
        .ok_or_else(|| table.header.missing(Role::State))?;
    let state_column = state_columns[0];
    let mut lookup = Lookup::select(&mut table, mdp, false, exact_names)?;
    let headings = table.headings().to_vec();
    let is_index = |&column: &usize| {
        column < state_column
            && (is_unnamed(&headings[column]) || headings[column].eq_ignore_ascii_case("index"))
    };
    let chosen = table.header.chosen(Role::Feature);
    let columns = chosen
        .clone()
        .unwrap_or_else(|| table.header.free().filter(|c| !is_index(c)).collect());
    let (states, count) = (mdp.state_count(), columns.len());
    if states.saturating_mul(count) > MAX_ARRAY_ENTRIES {
        let features = count;
        return Err(Cause::TooManyFeatures { states, features }.into());
    }
    // A column without a heading may be empty throughout.
    let kind = |column: usize| {
        if is_unnamed(&headings[column]) {
            Kind::Optional
        } else {
            Kind::Number
        }
    };
    let fields: Vec<_> = columns
        .iter()
        .map(|&column| table.field(vec![column], kind(column)))
        .collect();

    let mut seen = Seen::default();
    let mut features = Array2::zeros((states, count));
    let mut listed = vec![];
    let mut in_use = vec![];
    table.for_each_row(|batch, row| {
        if listed.is_empty() {
            in_use = (0..count)
                .filter(|&f| !batch.numbers(fields[f])[row].is_nan())
                .collect();
        }
        let state = lookup.state(batch, row)?;
        seen.once(&lookup, (state, None), batch.line(row))?;
        let state = state as usize;
        listed.push(state);
        for &feature in &in_use {
            features[[state, feature]] = batch.required_number(fields[feature], row)?;
        }
        Ok(())
    })?;
    lookup.require_all_but_the_end(listed.iter().copied())?;
    if in_use.is_empty() {
        return Err(Cause::NoFeatures.into());
    }
    for &feature in in_use.iter().filter(|_| chosen.is_none()) {
        let heading = &headings[columns[feature]];
        let values = listed.iter().map(|&state| features[[state, feature]]);
        if may_be_row_numbers(heading, columns[feature] < state_column, values) {
            let heading = heading.clone();
            return Err(Cause::RowNumbers { heading }.into());
        }
    }
    Ok(if in_use.len() < count {
        features.select(Axis(1), &in_use)
    } else {
        features
    })
}

/// R calls row numbers `X` when it reads them back, and they then stay in front.
fn may_be_row_numbers(
    heading: &str,
    is_in_front: bool,
    mut values: impl Iterator<Item = f64>,
) -> bool {
    let name = normalise(heading);
    let is_from_r = is_in_front
        && (heading == "X" || heading.starts_with("X.") || name == "v1" || name == "column1");
    let is_named_so = is_from_r
        || is_unnamed(heading)
        || name.is_empty()
        || ROW_NUMBERS.split(' ').any(|n| n == name);
    let mut seen = HashSet::default();
    is_named_so && values.all(|x| x >= 0.0 && x.fract() == 0.0 && seen.insert(x.to_bits()))
}
