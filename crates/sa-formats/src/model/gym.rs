//! Gymnasium's `P[state][action] = [(probability, next, reward, terminated), …]`, as JSON.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::draft::Draft;
use crate::{
    error::{Cause, Failure},
    number,
    table::csv::line_breaks,
};
use sa_mdp::{
    Model, Objective,
    build::{END, check_size},
};

/// The values stay as text, which keeps large ids exact and tells where each one is.
type Entry<'a> = [&'a RawValue; 4];

pub(super) fn model(
    text: &[u8],
    objective: Objective,
    exact_names: bool,
    notes: &mut Vec<String>,
) -> Result<Model, Failure> {
    match serde_json::from_slice(text) {
        Ok(table) => from_table(table, text, objective, exact_names, notes),
        Err(error) => match with_infinities_as_numbers(text) {
            Some(text) => model(&text, objective, exact_names, notes),
            None => Err(malformed(text, error)),
        },
    }
}

/// The text with Python's `Infinity`, if it has any, as a number of the same length that overflows.
fn with_infinities_as_numbers(text: &[u8]) -> Option<Vec<u8>> {
    let mut changed = text.to_vec();
    let mut in_string = false;
    let mut at = 0;
    while at < text.len() {
        match text[at] {
            b'\\' => at += 1,
            b'"' => in_string = !in_string,
            b'I' if !in_string && text[at..].starts_with(b"Infinity") => {
                changed[at..at + 8].copy_from_slice(b"1e999999");
            }
            _ => {}
        }
        at += 1;
    }
    (changed != text).then_some(changed)
}

fn from_table(
    table: Keyed<Keyed<Vec<Entry<'_>>>>,
    text: &[u8],
    objective: Objective,
    exact_names: bool,
    notes: &mut Vec<String>,
) -> Result<Model, Failure> {
    let line = |value: &RawValue| {
        let offset = value.get().as_ptr().addr() - text.as_ptr().addr();
        1 + line_breaks(&text[..offset])
    };

    let mut draft = Draft {
        objective,
        exact_names,
        ..Draft::default()
    };
    for (state, _) in &table.0 {
        draft.declared.push(draft.states.code(state));
    }
    let mut origins = vec![];
    for (place, (state, actions)) in table.0.iter().enumerate() {
        for (action, entries) in &actions.0 {
            if entries.is_empty() {
                continue;
            }
            check_size("transitions", origins.len() + entries.len())?;
            let action_code = draft.actions.code(action);
            for (index, &[probability, next, reward, terminated]) in entries.iter().enumerate() {
                let refuse = |value: &RawValue, field: usize, problem| {
                    let column = format!("P[{state}][{action}][{index}][{field}]");
                    let text = value.get().into();
                    let cause = Cause::BadValue {
                        column,
                        text,
                        problem,
                    };
                    Failure::on_line(line(value), cause)
                };
                let number = |value: &RawValue, field| {
                    unquoted(value)
                        .parse()
                        .map_err(|_| refuse(value, field, "is not a number"))
                };
                let ends = number::flag(unquoted(terminated).as_bytes());
                let ends = ends.map_err(|problem| refuse(terminated, 3, problem))?;
                if ends {
                    draft.terminated.push(origins.len());
                }
                draft.rows.next.push(match next.get().as_bytes() {
                    b"null" if ends => END,
                    [b'"' | b'-' | b'0'..=b'9', ..] => draft.states.code(&unquoted(next)),
                    _ => return Err(refuse(next, 1, "is not the id of a state")),
                });
                draft.rows.state.push(draft.declared[place]);
                draft.rows.action.push(action_code);
                draft.rows.probability.push(number(probability, 0)?);
                draft.rows.reward.push(number(reward, 2)?);
                origins.push(probability);
            }
        }
    }
    Ok(draft.finish(|row| line(origins[row]), notes)?.into())
}

/// The text of a string, or of any other value as it is written.
fn unquoted(value: &RawValue) -> Cow<'_, str> {
    let text = value.get();
    let string = text
        .starts_with('"')
        .then(|| serde_json::from_str(text).ok())
        .flatten();
    string.map_or(Cow::Borrowed(text), Cow::Owned)
}

/// Python writes `NaN`, which a JSON parser reports only as bad syntax.
fn malformed(text: &[u8], error: serde_json::Error) -> Failure {
    let (line, column) = (error.line(), error.column());
    let row = text
        .split(|&byte| byte == b'\n')
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let rest = row.get(column.saturating_sub(1)..).unwrap_or_default();
    if rest.starts_with(b"NaN") {
        let text = "NaN";
        Failure::on_line(line, Cause::JsonNotFinite { column, text })
    } else {
        Cause::Json(error).into()
    }
}

/// An object's entries in their order, or a list's, with their positions as keys.
struct Keyed<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Keyed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KeyedVisitor(PhantomData))
    }
}

struct KeyedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for KeyedVisitor<T> {
    type Value = Keyed<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Keyed<T>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Keyed)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Keyed<T>, A::Error> {
        let mut entries = vec![];
        while let Some(value) = list.next_element()? {
            entries.push((entries.len().to_string(), value));
        }
        Ok(Keyed(entries))
    }
}
