//! Numbers as programs and spreadsheets write them.

const NOT_A_NUMBER: &str = "is not a number";
const UNCLEAR: &str = "could hold a decimal mark or a thousands separator: \
                       write numbers without thousands separators, and with a decimal point";
const MIXED: &str = "does not have the decimal mark of the numbers above it";

/// How a table writes its numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notation {
    /// The decimal mark, if the first rows show it beyond doubt.
    mark: Option<char>,
    /// The mark that goes with the table's separator.
    customary: char,
}

impl Notation {
    pub fn new(delimiter: u8) -> Self {
        Self {
            mark: None,
            customary: if delimiter == b';' { ',' } else { '.' },
        }
    }

    /// Learns the decimal mark from a cell, unless it is known already.
    pub fn observe(&mut self, cell: &[u8]) {
        if let (None, Ok(text)) = (self.mark, str::from_utf8(cell)) {
            let number = Written::new(text);
            self.mark = number
                .read('.')
                .map(|_| '.')
                .xor(number.read(',').map(|_| ','));
        }
    }

    /// The value of a cell, which may be NaN or infinite, or what is wrong with the cell.
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Result<f64, &'static str> {
        self.parse_plain(cell)
            .map_or_else(|| self.parse_formatted(cell), Ok)
    }

    /// The decimal mark that a plain number has.
    #[inline]
    pub fn mark(self) -> u8 {
        self.mark.unwrap_or(self.customary) as u8
    }

    /// The value of a cell that has no unit, groups or space.
    #[inline(always)]
    fn parse_plain(self, cell: &[u8]) -> Option<f64> {
        match self.mark() {
            b'.' => fast_float2::parse(cell).ok(),
            _ => with_decimal_comma(cell),
        }
    }

    fn parse_formatted(self, cell: &[u8]) -> Result<f64, &'static str> {
        let number = Written::new(str::from_utf8(cell).map_err(|_| NOT_A_NUMBER)?);
        if let Some(mark) = self.mark {
            let other = if mark == '.' { ',' } else { '.' };
            return number
                .read(mark)
                .ok_or_else(|| number.read(other).map_or(NOT_A_NUMBER, |_| MIXED));
        }
        match (number.read('.'), number.read(',')) {
            (Some(point), Some(comma)) if point != comma => Err(UNCLEAR),
            (point, comma) => point.or(comma).ok_or(NOT_A_NUMBER),
        }
    }
}

/// A number with its sign, currency and per cent sign taken off.
struct Written<'a> {
    digits: &'a str,
    negative: bool,
    percent: bool,
}

impl<'a> Written<'a> {
    fn new(text: &'a str) -> Self {
        let unit = |c: char| c.is_whitespace() || matches!(c, '$' | '€' | '£' | '¥');
        let text = text.trim_matches(unit);
        let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
        let negated = text
            .strip_prefix(['-', '−', '–'])
            .or(text.strip_suffix('-'))
            .or_else(bracketed);
        let text = negated.or(text.strip_prefix('+')).unwrap_or(text);
        let percent = text.strip_suffix('%');
        let digits = percent.unwrap_or(text).trim_matches(unit);
        Self {
            digits,
            negative: negated.is_some(),
            percent: percent.is_some(),
        }
    }

    /// The value if `mark` is the decimal mark. It may be a fraction, such as `1/3`.
    fn read(&self, mark: char) -> Option<f64> {
        let size = match self.digits.split_once('/') {
            Some((top, bottom)) => decimal(top.trim(), mark)? / decimal(bottom.trim(), mark)?,
            None => decimal(self.digits, mark)?,
        };
        let size = if self.percent { size / 100.0 } else { size };
        Some(if self.negative { -size } else { size })
    }
}

/// An unsigned number whose whole part may be in groups of three.
fn decimal(text: &str, mark: char) -> Option<f64> {
    if text == "∞" {
        return Some(f64::INFINITY);
    }
    let separates =
        |c: char| c != mark && (matches!(c, '.' | ',' | '\'' | '’') || c.is_whitespace());
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    if text.starts_with(['-', '+']) || fraction.contains(separates) {
        return None;
    }
    if whole.contains(separates) {
        let mut groups = whole.split(separates);
        let first = groups.next()?;
        let triple = |group: &str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
        if !(1..=3).contains(&first.len()) || first.starts_with('0') || !groups.all(triple) {
            return None;
        }
    }
    let plain = text
        .chars()
        .filter(|&c| !separates(c))
        .map(|c| if c == mark { '.' } else { c });
    fast_float2::parse(plain.collect::<String>()).ok()
}

/// A number of ordinary length that is plain but for its decimal comma.
fn with_decimal_comma(cell: &[u8]) -> Option<f64> {
    let mut buffer = [0; 32];
    buffer.get_mut(..cell.len())?.copy_from_slice(cell);
    // The marks change places, so that a point is refused.
    for byte in &mut buffer {
        *byte ^= if matches!(*byte, b',' | b'.') {
            b',' ^ b'.'
        } else {
            0
        };
    }
    fast_float2::parse(&buffer[..cell.len()]).ok()
}

/// A truth value as Python, R or a spreadsheet writes it. An empty cell is false.
pub(crate) fn flag(cell: &[u8]) -> Result<bool, &'static str> {
    let among = |words: &[&str]| {
        words
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
    };
    if among(&[
        "false", "0", "", "0.0", "0,0", "f", "no", "n", "falsch", "faux", "falso",
    ]) {
        Ok(false)
    } else if among(&[
        "true",
        "1",
        "1.0",
        "1,0",
        "t",
        "yes",
        "y",
        "wahr",
        "vrai",
        "verdadero",
    ]) {
        Ok(true)
    } else {
        Err("is neither true nor false")
    }
}
