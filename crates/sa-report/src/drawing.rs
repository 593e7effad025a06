//! Intervals as a line drawing, for a terminal.

use std::io::{self, Write};

use crate::{Axis, Interval, aligned, short};

/// How many characters the axis spans.
const CELLS: usize = 48;

/// Draws intervals on one linear axis, whose ends are labelled below them. A page shows the same as
/// [`Block::Intervals`](crate::Block::Intervals).
///
/// ```
/// use sa_report::{Axis, Interval, draw_intervals};
///
/// let gain = Interval { label: "gain".into(), low: 0.5, high: 2.0, estimate: Some(1.25) };
/// let mut text = Vec::new();
/// draw_intervals(&mut text, &Axis::linear("points").marking(0.0), &[gain])?;
/// assert_eq!(String::from_utf8_lossy(&text), "\
/// gain  ┊           ├────────────────●─────────────────┤
///       0                                              2
/// ");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// If `out` fails.
pub fn draw_intervals(out: &mut dyn Write, axis: &Axis, rows: &[Interval]) -> io::Result<()> {
    let ends = rows.iter().flat_map(|row| [row.low, row.high]);
    let finite = ends.chain(axis.mark).filter(|value| value.is_finite());
    let low = finite.clone().reduce(f64::min).unwrap_or(0.0);
    let high = finite.reduce(f64::max).unwrap_or(0.0);
    // On an axis of no length the share is not a number, and the cast makes that the first cell.
    let cell = |value: f64| {
        let share = ((value - low) / (high - low)).clamp(0.0, 1.0);
        (share * (CELLS - 1) as f64).round() as usize
    };

    let stroke = |row: &Interval| {
        let mut cells = [' '; CELLS];
        let (first, last) = (cell(row.low), cell(row.high));
        cells[first.min(last)..=last].fill('─');
        if let Some(place) = axis.mark.map(cell) {
            cells[place] = if cells[place] == ' ' { '┊' } else { '┼' };
        }
        cells[first] = if row.low.is_finite() { '├' } else { '←' };
        cells[last] = if row.high.is_finite() { '┤' } else { '→' };
        if let Some(place) = row.estimate.map(cell) {
            cells[place] = '●';
        }
        [row.label.clone(), String::from_iter(cells)]
    };

    // A label that would touch an earlier one is left out.
    let mut labels = [' '; CELLS];
    for value in axis.mark.into_iter().chain([low, high]) {
        let text = short(value);
        let first = (cell(value).saturating_sub(text.len() / 2)).min(CELLS - text.len());
        let around = first.saturating_sub(1)..(first + text.len() + 1).min(CELLS);
        if labels[around].iter().all(|&it| it == ' ') {
            (labels[first..].iter_mut().zip(text.chars())).for_each(|(it, digit)| *it = digit);
        }
    }
    let scale = [String::new(), String::from_iter(labels)];
    aligned(out, rows.iter().map(stroke).chain([scale]))
}
