//! Dates and times, as seconds from 1970.

use jiff::{
    civil::DateTime,
    fmt::{strtime, temporal::Pieces},
};

/// With `-` in place of `/` and `.`.
const DAY_FIRST: &str = "%d-%m-%Y";
const MONTH_FIRST: &str = "%m-%d-%Y";
const WITH_A_NAMED_MONTH: [&str; 5] =
    ["%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

/// A date whose year comes first, perhaps with a time of day and its offset from UTC.
pub(crate) fn instant(cell: &[u8]) -> Result<f64, &'static str> {
    let iso_8601 = |text: &[u8]| {
        let pieces = Pieces::parse(text).ok()?;
        let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let east = pieces.to_numeric_offset().map_or(0, |it| it.seconds());
        Some(since_1970(time) - f64::from(east))
    };
    let as_typed = || {
        let text = str::from_utf8(cell)
            .ok()?
            .replace('/', "-")
            .replace(" +", "+")
            .replace(" -", "-");
        let text = text.trim_end_matches("UTC").trim_end();
        iso_8601(text.as_bytes()).or_else(|| seconds(text, "%Y-%m-%d"))
    };
    // Eight digits would do for ISO 8601, but are a number.
    let has_year = matches!(cell, [b'1'..=b'9', _, _, _, b'-' | b'/', ..]);
    let seconds = has_year.then(|| iso_8601(cell).or_else(as_typed)).flatten();
    seconds.ok_or("is neither a number nor a time such as 2024-01-31 09:30:00; to do without it, give `column` ignore=HEADING")
}

fn since_1970(time: DateTime) -> f64 {
    let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    time.duration_since(epoch).as_secs_f64()
}

/// The seconds of a date that ends with its year: if its day comes first, and if its month does. A reading that is no
/// date is NaN, and at least one is not.
pub(crate) fn readings(cell: &[u8]) -> Option<[f64; 2]> {
    let text = str::from_utf8(cell).ok()?;
    let (date, clock) = text.split_at(text.find(' ').unwrap_or(text.len()));
    let text = date.replace(['/', '.'], "-") + clock;
    match [DAY_FIRST, MONTH_FIRST].map(|format| seconds(&text, format)) {
        [None, None] => {
            let mut formats = WITH_A_NAMED_MONTH.iter();
            Some([formats.find_map(|format| seconds(&text, format))?; 2])
        }
        either => Some(either.map(|seconds| seconds.unwrap_or(f64::NAN))),
    }
}

fn seconds(text: &str, date_format: &str) -> Option<f64> {
    let (date, length) = strtime::BrokenDownTime::parse_prefix(date_format, text).ok()?;
    // A year of two digits could as well be a day.
    let date = date.to_date().ok().filter(|date| date.year() >= 1000)?;
    let clock = |format| strtime::parse(format, text.get(length..)?).ok();
    let clock = CLOCKS.into_iter().find_map(clock)?;
    let time = date.to_datetime(clock.to_time().unwrap_or_default());
    Some(since_1970(time))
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
            ("2001-09-08 20:46:40 -0500", 1e9),
            ("2001-09-09 01:46:40 UTC", 1e9),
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
