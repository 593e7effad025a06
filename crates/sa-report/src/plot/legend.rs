//! The legend, which goes below the axes so that it never hides a curve.

use super::{
    WIDTH,
    canvas::{Anchor, Canvas},
    pen::{GREY, Pen},
    text,
};

const MARGIN: f64 = 16.0;
const SAMPLE: f64 = 34.0;
const INDENT: f64 = SAMPLE + 7.0;
const LINE: f64 = 18.0;
const MOST_LINES: usize = 3;

/// What an entry stands for.
pub(super) enum Sample {
    Line(Pen),
    /// A band of this opacity.
    Shade(f64),
}

/// Draws the entries from `top` down, in two columns if all fit, and returns where they end.
pub(super) fn draw(canvas: &mut Canvas, entries: &[(Sample, String)], top: f64) -> f64 {
    let full = WIDTH - 2.0 * MARGIN;
    let widest = |column: &[(Sample, String)]| INDENT + text::widest(column.iter().map(|it| &it.1));
    let (first, second) = entries.split_at(entries.len().div_ceil(2));
    let (earliest, latest) = (widest(first), full - widest(second));
    let columns = if earliest <= latest {
        vec![(0.0, first), ((full / 2.0).clamp(earliest, latest), second)]
    } else {
        vec![(0.0, entries)]
    };
    let mut bottom = top;
    for (offset, column) in columns {
        let left = MARGIN + offset;
        let right = left + SAMPLE;
        let mut y = top + LINE / 2.0;
        for (sample, label) in column {
            match *sample {
                Sample::Line(pen) => {
                    canvas.line(&[(left, y), (right, y)], pen);
                    canvas.marker((left.midpoint(right), y), pen);
                }
                Sample::Shade(opacity) => {
                    canvas.rectangle((left, y - 5.0), (right, y + 5.0), GREY, opacity);
                }
            }
            for line in text::wrap(label, full - INDENT, MOST_LINES) {
                canvas.text(&line, (left + INDENT, y), Anchor::Start);
                y += LINE;
            }
        }
        bottom = bottom.max(y);
    }
    bottom
}
