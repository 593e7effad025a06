//! What makes two ids the same, and their order.

use std::{borrow::Cow, cmp::Ordering};

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// An id, without the accidents of its spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Number(Decimal),
    Name(String),
}

impl Key {
    /// A number by its value, and a name in Unicode's composed form.
    pub fn new(id: &str) -> Self {
        if let Some(number) = Decimal::new(id) {
            return Self::Number(number);
        }
        match id.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            // `(1,2)` and `(1.0, 2.0)` are one tuple.
            Some(tuple) if !tuple.contains(['"', '\'']) => {
                let mut parts = tuple.split(',').map(|part| stem(truth(part.trim())));
                Self::exact(&format!("({})", parts.join(", ")))
            }
            _ => Self::exact(id),
        }
    }

    /// An id letter for letter, in Unicode's composed form.
    pub fn exact(id: &str) -> Self {
        Self::Name(if id.is_ascii() {
            id.into()
        } else {
            id.nfc().collect()
        })
    }

    /// Unless it is `exact`, a truth value is one id with its number. It keeps its place among names.
    pub fn of(id: &str, exact: bool) -> Self {
        if exact {
            Self::exact(id)
        } else {
            Self::new(truth(id))
        }
    }

    /// Numbers by value, then names. Names tie, so that a stable sort leaves them in their order.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.order(b),
            _ => matches!(self, Self::Name(_)).cmp(&matches!(other, Self::Name(_))),
        }
    }
}

/// What stands for a workbook's cell that shows something, but holds no value.
pub(crate) const UNCALCULATED: &str = "#UNCALCULATED";
pub(crate) const MERGED: &str = "#MERGED";

/// What is wrong with a cell that is one of those.
pub(crate) fn why_unread(cell: &[u8]) -> Option<&'static str> {
    match str::from_utf8(cell).ok()? {
        UNCALCULATED => Some(
            "stands for a formula without its value: open the workbook in a spreadsheet, and save it",
        ),
        MERGED => Some("stands for a cell that is merged with the one to its left: unmerge them"),
        _ => None,
    }
}

/// A float as text. From 2⁵³ on, where floats skip whole numbers, it has an exponent.
pub(crate) fn spell_float(value: f64) -> String {
    if value.abs() < EXACT_FLOATS {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether an id, or a part of it, is written as a float that is too large to tell whole numbers apart.
pub(crate) fn is_rounded(id: &str) -> bool {
    let is_large = |part: &str| part.parse().is_ok_and(|x: f64| x.abs() >= EXACT_FLOATS);
    let mut parts = id.split(['(', ',', ' ', ')']);
    id.contains('.') && parts.any(|part| part.contains('.') && is_large(part))
}

/// Whether this is how R, pandas, a database or a spreadsheet writes a missing value.
pub(crate) fn is_missing(id: &str) -> bool {
    matches!(
        id,
        "NA" | "NaN"
            | "nan"
            | "NAN"
            | "N/A"
            | "n/a"
            | "<NA>"
            | "NULL"
            | "\\N"
            | "#N/A"
            | "#REF!"
            | "#VALUE!"
            | "#NAME?"
            | "#DIV/0!"
            | "#NUM!"
            | "#NULL!"
            | UNCALCULATED
            | MERGED
    )
}

/// Whether this stands for a missing value where no name is expected, as among numbers.
pub(crate) fn may_be_missing(id: &str) -> bool {
    let is_marker = is_missing(id) && why_unread(id.as_bytes()).is_none();
    is_marker
        || ["", "na", "nan", "n/a", "null"]
            .iter()
            .any(|m| m.eq_ignore_ascii_case(id))
}

/// `1` for `True` and `0` for `False`, in any letter case, and any other id as it is.
fn truth(id: &str) -> &str {
    let mut values = [("false", "0"), ("true", "1")].into_iter();
    values
        .find(|it| it.0.eq_ignore_ascii_case(id))
        .map_or(id, |it| it.1)
}

/// A whole number without what a program adds when it holds one as a float: `3` for `3.0`.
fn stem(id: &str) -> &str {
    let whole = match id.split_once(['.', ',']) {
        Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => id,
    };
    let digits = whole.strip_prefix(['-', '+']).unwrap_or(whole);
    match digits {
        "0" => digits,
        _ if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => whole,
        _ => id,
    }
}

/// Whether two spellings of one number may be meant as two ids.
///
/// A program writes a column in one way, so `7` and `007` in one column are unclear. `1.1` and
/// `1.10` are unclear anywhere.
pub(crate) fn may_differ(a: &str, b: &str, in_one_column: bool) -> bool {
    let is_padded = |long: &str, short: &str| {
        short.contains('.')
            && long
                .strip_prefix(short)
                .is_some_and(|rest| rest.bytes().all(|b| b == b'0'))
    };
    stem(a) != stem(b) && (in_one_column || is_padded(a, b) || is_padded(b, a))
}

/// An id without the apostrophe that keeps a spreadsheet from taking it for a formula, if it has one.
pub(crate) fn unescaped(id: &str) -> Option<&str> {
    id.strip_prefix('\'')
        .filter(|rest| rest.starts_with(['=', '+', '-', '@']))
}

/// The exact value `sign × 0.digits × 10^exponent`. The digits neither start nor end with 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Decimal {
    fn new(text: &str) -> Option<Self> {
        let (sign, text) = match text.strip_prefix(['-', '−']) {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        if !text.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
            return None;
        }
        let is_scientific = text.contains(['e', 'E']);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        // `3,0` and `1,5e+07` have a decimal comma. `3,1` may be a cell of a grid, and `3,000` is unclear.
        let round = mantissa
            .split_once(',')
            .filter(|(_, zeros)| is_scientific || ["0", "00"].contains(zeros));
        let (whole, fraction) = round.or(mantissa.split_once('.')).unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let exponent = exponent + significant.len() as i64 - fraction.len() as i64;
        Some(match significant.trim_end_matches('0') {
            "" => Self::default(),
            digits => Self {
                sign,
                exponent,
                digits: digits.into(),
            },
        })
    }

    fn order(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign
            .cmp(&other.sign)
            .then(if self.sign < 0 { size.reverse() } else { size })
    }
}

/// A name without its letter case, its invisible characters and the kind of its spaces.
pub(crate) fn fold(name: &str) -> Cow<'_, str> {
    if name
        .bytes()
        .all(|b| b.is_ascii_graphic() && !b.is_ascii_uppercase())
    {
        return name.into();
    }
    let is_invisible = |c: &char| {
        matches!(
            c,
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'
        )
    };
    let letters: String = name
        .nfkc()
        .filter(|c| !is_invisible(c))
        .flat_map(char::to_lowercase)
        .collect();
    letters.split_whitespace().join("_").into()
}
