//! What makes two ids the same, and their order.

use std::cmp::Ordering;

/// An id, without the accidents of its spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Number(Decimal),
    Name(String),
}

impl Key {
    pub fn new(id: &str) -> Self {
        Decimal::new(id).map_or_else(|| Self::Name(id.into()), Self::Number)
    }

    /// Numbers by value, then names. Names tie, so that a stable sort leaves them in their order.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.order(b),
            _ => matches!(self, Self::Name(_)).cmp(&matches!(other, Self::Name(_))),
        }
    }

    /// Whether this is how R, pandas or a spreadsheet writes a missing number.
    pub fn marks_missing(&self) -> bool {
        const MARKERS: [&str; 8] = [
            "na", "nan", "n/a", "<na>", "null", "#n/a", "#ref!", "#value!",
        ];
        matches!(self, Self::Name(name) if MARKERS.iter().any(|m| m.eq_ignore_ascii_case(name)))
    }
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
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        // `3,0` is 3 with a decimal comma. `3,1` may be a cell of a grid, and `3,000` is unclear.
        let round = mantissa
            .split_once(',')
            .filter(|(_, zeros)| ["0", "00"].contains(zeros));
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
