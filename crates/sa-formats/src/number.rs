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

/// A date, or a date and time, in ISO 8601, as seconds from a fixed day.
pub(crate) fn instant(cell: &[u8]) -> Result<f64, &'static str> {
    let seconds = usual_seconds(cell).or_else(|| seconds(str::from_utf8(cell).ok()?));
    seconds.ok_or("is neither a number nor a time such as 2024-01-31 09:30:00; to do without it, give `column` ignore=HEADING")
}

/// [`seconds`] of a time as programs write it: `2024-01-31 09:30:00`, perhaps with a fraction or `Z`.
fn usual_seconds(cell: &[u8]) -> Option<f64> {
    let (front, second) = cell.split_first_chunk::<17>()?;
    let [
        _,
        _,
        _,
        _,
        b'-',
        _,
        _,
        b'-',
        _,
        _,
        b'T' | b' ',
        _,
        _,
        b':',
        _,
        _,
        b':',
    ] = front
    else {
        return None;
    };
    let pair = |at: usize| match [front[at], front[at + 1]].map(|byte| byte.wrapping_sub(b'0')) {
        [tens @ 0..=9, ones @ 0..=9] => Some(i64::from(10 * tens + ones)),
        _ => None,
    };
    let second = second.strip_suffix(b"Z").unwrap_or(second);
    let second = second.strip_suffix(b"+00:00").unwrap_or(second);
    if !second.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
        return None;
    }
    let second: f64 = fast_float2::parse(second).ok()?;
    let clock = (3600 * pair(11)? + 60 * pair(14)?) as f64 + second;
    Some(midnight(100 * pair(0)? + pair(2)?, pair(5)?, pair(8)?)? + clock)
}

/// The seconds from 1970 to the start of a day.
fn midnight(year: i64, month: i64, day: i64) -> Option<f64> {
    const DAYS_TO_1970: i64 = 719_469;
    let (1000.., 1..=12, 1..=31) = (year, month, day) else {
        return None;
    };
    // A year that starts in March has its leap day last.
    let (year, month) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some((days - DAYS_TO_1970) as f64 * 86_400.0)
}

fn seconds(text: &str) -> Option<f64> {
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "0:0"));
    let mut parts = date
        .split(['-', '/'])
        .map(|part| part.parse::<u16>().ok().map(i64::from));
    let midnight = midnight(parts.next()??, parts.next()??, parts.next()??)?;
    if parts.next().is_some() {
        return None;
    }
    let clock = |text: &str| -> Option<f64> {
        let parts = text.trim().split(':').zip([3600.0, 60.0, 1.0]);
        parts
            .map(|(part, unit)| Some(unit * part.parse::<f64>().ok()?))
            .sum()
    };
    let time = time.trim_end_matches('Z').trim_end_matches("UTC");
    let (local, zone) = time.split_once(['+', '-']).unwrap_or((time, "0"));
    let zone = match zone.parse::<u16>() {
        Ok(digits) if zone.len() == 4 => {
            f64::from(digits / 100) * 3600.0 + f64::from(digits % 100) * 60.0
        }
        _ => clock(zone)?,
    };
    let east = if time.contains('-') { -zone } else { zone };
    Some(midnight + clock(local)? - east)
}

#[cfg(test)]
mod tests {
    use super::instant;

    #[test]
    fn every_spelling_of_a_time_gives_its_unix_time() {
        for (cell, seconds) in [
            ("2001-09-09T01:46:40Z", 1e9),
            ("2001-09-09 01:46:40.250000+00:00", 1e9 + 0.25),
            ("2001-09-09T03:46:40+02:00", 1e9),
            ("2001/9/9 1:46:40", 1e9),
            ("2038-01-19 03:14:08", 2_147_483_648.0),
            ("1970-01-02", 86_400.0),
        ] {
            assert_eq!(instant(cell.as_bytes()), Ok(seconds), "{cell}");
        }
        for cell in [
            "2001-13-09 01:46:40",
            "2001-09-09 01:4x:40",
            "2001-09-09 01:46:",
        ] {
            assert!(instant(cell.as_bytes()).is_err(), "{cell}");
        }
    }
}
