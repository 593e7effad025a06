//! Columns such as `weather` and `next_weather`, which may be a part of the state that was left out.
//!
//! They are harmless if they only describe the state, so that each state comes with one value.

use foldhash::HashMap;

use super::{Batch, Field, Kind, Table, headings::normalise};
use crate::{
    error::{Cause, Failure},
    key::Key,
};

/// What a heading has around it for the present state, and for the next.
const AFFIXES: [(&str, &str); 11] = [
    ("", "next"),
    ("", "new"),
    ("", "prime"),
    ("", "after"),
    ("", "2"),
    ("", "to"),
    ("from", "to"),
    ("current", "next"),
    ("before", "after"),
    ("old", "new"),
    ("s", "sp"),
];

/// Checks that the state determines every such column.
pub(crate) struct Companions {
    /// The state and the next state.
    states: [Field; 2],
    state_headings: [String; 2],
    pairs: Vec<ColumnPair>,
}

struct ColumnPair {
    fields: [Field; 2],
    headings: [String; 2],
    by_state: HashMap<String, String>,
}

impl Companions {
    /// Asks for every pair of free columns that is named as a present and a next value are.
    pub fn select(table: &mut Table<'_>, state: Field, next: Field) -> Result<Self, Failure> {
        let states = [state, next];
        let state_headings = states.map(|field| table.heading(field).to_string());
        if table.selected[state.0].columns.len() != table.selected[next.0].columns.len() {
            let [state, next] = state_headings;
            return Err(table.header.fail(Cause::UnequalParts { state, next }));
        }
        let name = |column: usize| normalise(&table.header.headings[column]);
        let free: HashMap<String, usize> = table.header.free().map(|c| (name(c), c)).collect();
        let partner = |column: usize| {
            let name = name(column);
            // `x12` is no partner of `x1`.
            let may_be_numbered = !name.ends_with(char::is_numeric);
            let affixes = AFFIXES
                .iter()
                .filter(|(_, then)| *then != "2" || may_be_numbered);
            let mut names = affixes.flat_map(|(now, then)| {
                let in_front = name.strip_prefix(now).map(|stem| format!("{then}{stem}"));
                let behind = name.strip_suffix(now).map(|stem| format!("{stem}{then}"));
                in_front.into_iter().chain(behind)
            });
            let other = names
                .find_map(|other| free.get(&other))
                .filter(|_| !name.is_empty())?;
            Some([column, *other])
        };
        let found: Vec<_> = table.header.free().filter_map(partner).collect();
        let mut pairs = vec![];
        for columns in found {
            let fields = columns.map(|column| table.field(vec![column], Kind::Id));
            let headings = fields.map(|field| table.heading(field).into());
            pairs.push(ColumnPair {
                fields,
                headings,
                by_state: HashMap::default(),
            });
        }
        Ok(Self {
            states,
            state_headings,
            pairs,
        })
    }

    pub fn check(&mut self, batch: &Batch) -> Result<(), Failure> {
        for pair in &mut self.pairs {
            for (row, side) in (0..batch.len()).flat_map(|row| [(row, 0), (row, 1)]) {
                let state = batch.id(self.states[side], row);
                let Some((state, value)) = state.zip(batch.id(pair.fields[side], row)) else {
                    continue;
                };
                match pair.by_state.get(&*state) {
                    None => _ = pair.by_state.insert(state.into(), value.into()),
                    Some(known) if *known == value || Key::new(known) == Key::new(&value) => {}
                    Some(_) => {
                        let cause = Cause::PartOfState {
                            state: state.into(),
                            columns: pair.headings.clone(),
                            state_columns: self.state_headings.clone(),
                        };
                        return Err(batch.fail(row, cause));
                    }
                }
            }
        }
        Ok(())
    }
}
