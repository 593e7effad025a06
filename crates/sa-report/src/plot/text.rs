//! Fitting text without a font to measure it.

/// The size of all text but exponents, in points.
pub(super) const SIZE: f64 = 13.0;

/// A generous estimate of the width of `text` in a sans-serif font, in points.
pub(super) fn width(text: &str) -> f64 {
    let ems = text.chars().map(|c| match c {
        ' ' | 'i' | 'j' | 'l' | '.' | ',' | ':' | '/' => 0.33,
        'f' | 'r' | 't' | '-' | '(' | ')' => 0.4,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.02,
        'a'..='z' | '0'..='9' => 0.6,
        '\0'..='\u{24F}' | 'α'..='ω' | '−' => 0.8,
        _ => 1.3,
    });
    SIZE * ems.sum::<f64>()
}

/// The greatest [`width`] of some texts.
pub(super) fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts
        .into_iter()
        .map(|text| width(text))
        .fold(0.0, f64::max)
}

/// Breaks `text` into at most `most` lines that fit in `room`, ending in `…` if some is left out.
pub(super) fn wrap(text: &str, room: f64, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text.trim();
    while lines.len() < most {
        if width(rest) <= room {
            lines.push(rest.into());
            break;
        }
        let starts = rest.char_indices().map(|(i, _)| i);
        let fits = starts
            .take_while(|&i| width(&rest[..i]) + width("…") <= room)
            .last();
        let fits = &rest[..fits.unwrap_or(0)];
        let last = lines.len() + 1 == most;
        let line = fits
            .rsplit_once(' ')
            .filter(|_| !last)
            .map_or(fits, |(words, _)| words);
        lines.push(if last {
            format!("{line}…")
        } else {
            line.into()
        });
        rest = rest[line.len()..].trim_start();
    }
    lines
}
