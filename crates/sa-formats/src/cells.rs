//! A column that owns its cells.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::{Column, key};

/// The cells of a [`Column`], owned.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Numbers. NaN is a missing value.
    Floats(Vec<f64>),
    /// Truth values.
    Booleans(Vec<bool>),
    /// Text. The empty text is a missing value.
    Text(Vec<String>),
    /// Text that repeats.
    Categories {
        /// Each row's place in `names`. Any other number is a missing value.
        codes: Vec<i64>,
        /// The distinct texts.
        names: Vec<String>,
    },
}

impl Cells {
    /// Borrows them.
    pub fn view(&self) -> Column<'_> {
        match self {
            Self::Integers(cells) => Column::Integers(cells),
            Self::Floats(cells) => Column::Floats(cells),
            Self::Booleans(cells) => Column::Booleans(cells),
            Self::Text(cells) => Column::Text(cells),
            Self::Categories { codes, names } => Column::Categories { codes, names },
        }
    }

    /// The cells in these places.
    pub(crate) fn pick(self, places: impl Iterator<Item = usize>) -> Self {
        fn at<T: Clone>(cells: &[T], places: impl Iterator<Item = usize>) -> Vec<T> {
            places.map(|place| cells[place].clone()).collect()
        }
        match self {
            Self::Integers(cells) => Self::Integers(at(&cells, places)),
            Self::Floats(cells) => Self::Floats(at(&cells, places)),
            Self::Booleans(cells) => Self::Booleans(at(&cells, places)),
            Self::Text(cells) => Self::Text(at(&cells, places)),
            Self::Categories { codes, names } => Self::Categories {
                codes: at(&codes, places),
                names,
            },
        }
    }

    /// One id such as `(2, sun)` for each run of `width` cells.
    pub(crate) fn into_tuples(self, width: usize) -> Self {
        let column = self.view();
        let mut known: HashMap<String, i64> = HashMap::default();
        let mut names = vec![];
        let mut id = String::new();
        let code = |first: usize| {
            let parts = (first..first + width).map(|place| part(column, place));
            id.clear();
            if !write_tuple(&mut id, parts) {
                return -1;
            }
            known.get(&id).copied().unwrap_or_else(|| {
                known.insert(id.clone(), names.len() as i64);
                names.push(id.clone());
                names.len() as i64 - 1
            })
        };
        let codes = (0..column.len()).step_by(width).map(code).collect();
        Self::Categories { codes, names }
    }
}

/// A cell as a part of an id, in which a truth value is 0 or 1.
pub(crate) fn part(column: Column<'_>, place: usize) -> Cow<'_, str> {
    match column {
        Column::Booleans(cells) => if cells[place] { "1" } else { "0" }.into(),
        _ => text(column, place),
    }
}

/// Appends an id in several parts. If one of them is missing, it appends nothing and returns false.
pub(crate) fn write_tuple(text: &mut String, parts: impl Iterator<Item: AsRef<str>>) -> bool {
    let start = text.len();
    let mut is_whole = true;
    let parts = parts.inspect(|part| is_whole &= !key::is_missing(part.as_ref()));
    if !(write_parts(text, parts.map(|part| (part, true))) && is_whole) {
        text.truncate(start);
    }
    text.len() > start
}

/// The id of a tuple, such as `(2, sun)`, or the empty text if a part is empty. Each part comes with whether it is
/// plain text, which is quoted where it could be misread, and not an id that is spelt already.
pub fn tuple_id(parts: &[(String, bool)]) -> String {
    let mut id = String::new();
    let is_whole = write_parts(&mut id, parts.iter().map(|part| (&part.0, part.1)));
    if is_whole { id } else { String::new() }
}

fn write_parts(text: &mut String, parts: impl Iterator<Item = (impl AsRef<str>, bool)>) -> bool {
    text.push('(');
    for (place, (part, is_text)) in parts.enumerate() {
        text.push_str(if place > 0 { ", " } else { "" });
        match part.as_ref() {
            "" => return false,
            part if is_text && (part.contains([',', '"']) || part != part.trim()) => {
                text.push_str(&serde_json::Value::from(part).to_string());
            }
            part => text.push_str(part),
        }
    }
    text.push(')');
    true
}

/// A cell as a CSV file would hold it. It is empty if it is missing.
pub(crate) fn text(column: Column<'_>, row: usize) -> Cow<'_, str> {
    let cell = match column {
        Column::Integers(cells) => cells.get(row).map(|x| x.to_string().into()),
        Column::Floats(cells) => cells
            .get(row)
            .filter(|x| !x.is_nan())
            .map(|&x| key::spell_float(x).into()),
        Column::Booleans(cells) => cells
            .get(row)
            .map(|&x| if x { "True" } else { "False" }.into()),
        Column::Text(cells) => cells.get(row).map(|cell| cell.trim().into()),
        Column::Categories { codes, names } => {
            let name = codes
                .get(row)
                .and_then(|&code| names.get(usize::try_from(code).ok()?));
            name.map(|name| name.trim().into())
        }
    };
    cell.unwrap_or_default()
}
