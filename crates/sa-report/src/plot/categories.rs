//! Plots with a labelled row for each category, along one horizontal axis.

use maud::Markup;

use super::{
    WIDTH,
    canvas::{Anchor, Canvas, Point},
    frame::{self, RIGHT, TOP},
    pen::Pen,
    scale::{Scale, extent, level},
    text,
};
use crate::{Axis, Bar, Interval};

/// The most rows that are drawn. More could not be read.
pub(crate) const MOST_ROWS: usize = 60;

const ROW: f64 = 20.0;
const WIDEST_LABEL: f64 = 170.0;
const MARGIN: f64 = 12.0;
/// Half the height of a bar, and of the stroke that closes an interval.
const HALF_BAR: f64 = 6.5;
const HALF_CAP: f64 = 4.5;
/// How far below the least bar a logarithmic axis begins, in decades.
const LOG_FOOTING: f64 = 0.5;

/// A stroke from `low` to `high` in each row. An end that is off the axis gets no cap.
pub(crate) fn intervals(axis: &Axis, intervals: &[Interval], title: &str) -> Markup {
    let shown = &intervals[..intervals.len().min(MOST_ROWS)];
    let values = shown
        .iter()
        .flat_map(|row| [row.low, row.high].into_iter().chain(row.estimate))
        .chain(axis.mark);
    let span = extent(values.map(|value| level(value, axis.log)));
    let mut sheet = Sheet::new(axis, span, shown.iter().map(|row| &row.label));
    if let Some(x) = axis.mark.and_then(|value| sheet.place(value)) {
        let line = [(x, TOP), (x, sheet.bottom)];
        sheet.canvas.line(&line, Pen::dashed(3));
    }
    let pen = Pen::marked(0);
    for (index, row) in shown.iter().enumerate() {
        let y = middle(index);
        if let (Some(low), Some(high)) = (sheet.place(row.low), sheet.place(row.high)) {
            sheet.canvas.line(&[(low, y), (high, y)], pen);
            for (value, x) in [(row.low, low), (row.high, high)] {
                if sheet.scale.contains(level(value, axis.log)) {
                    sheet
                        .canvas
                        .line(&[(x, y - HALF_CAP), (x, y + HALF_CAP)], pen);
                }
            }
        }
        if let Some(x) = row.estimate.and_then(|value| sheet.place(value)) {
            sheet.canvas.marker((x, y), Pen::MEASURED);
        }
    }
    sheet.finish(title, intervals.len())
}

/// A bar from 0 in each row, or on a logarithmic axis from its left end.
pub(crate) fn bars(axis: &Axis, bars: &[Bar], title: &str) -> Markup {
    let shown = &bars[..bars.len().min(MOST_ROWS)];
    let span = extent(shown.iter().map(|bar| level(bar.value, axis.log)));
    let with_footing = |(low, high): (f64, f64)| {
        if axis.log {
            (low - LOG_FOOTING, high)
        } else {
            (low.min(0.0), high.max(0.0))
        }
    };
    let labels = shown.iter().map(|bar| &bar.label);
    let mut sheet = Sheet::new(axis, span.map(with_footing), labels);
    for (index, bar) in shown.iter().enumerate() {
        let y = middle(index);
        if let (Some(base), Some(tip)) = (sheet.place(0.0), sheet.place(bar.value)) {
            sheet.canvas.rectangle(
                (base, y - HALF_BAR),
                (tip, y + HALF_BAR),
                Pen::marked(0).colour,
                1.0,
            );
        }
    }
    sheet.finish(title, bars.len())
}

/// The height of a row's centre.
fn middle(index: usize) -> f64 {
    TOP + ROW * (index as f64 + 0.5)
}

/// The axis and the labels, with the canvas to draw the rows on.
struct Sheet {
    canvas: Canvas,
    scale: Scale,
    left: f64,
    bottom: f64,
}

impl Sheet {
    fn new<'a>(axis: &Axis, span: Option<Point>, labels: impl Iterator<Item = &'a String>) -> Self {
        let scale = Scale::new(span, axis.log);
        let labels: Vec<_> = labels
            .map(|label| text::wrap(label, WIDEST_LABEL, 1).concat())
            .collect();
        let left = 2.0 * MARGIN + text::widest(&labels).max(MARGIN);
        let bottom = TOP + ROW * labels.len().max(1) as f64;
        let mut canvas = Canvas::default();
        frame::horizontal_axis(&mut canvas, scale, &axis.label, (left, bottom));
        let outline = [
            (left, TOP),
            (left, bottom),
            (RIGHT, bottom),
            (RIGHT, TOP),
            (left, TOP),
        ];
        canvas.line(&outline, frame::EDGE_PEN);
        for (index, label) in labels.iter().enumerate() {
            canvas.text(label, (left - MARGIN / 2.0, middle(index)), Anchor::End);
        }
        Self {
            canvas,
            scale,
            left,
            bottom,
        }
    }

    /// Where a value falls, held within the axis, unless it is not a number.
    fn place(&self, value: f64) -> Option<f64> {
        (!value.is_nan()).then(|| {
            self.scale
                .place(level(value, self.scale.log), (self.left, RIGHT))
        })
    }

    fn finish(mut self, title: &str, rows: usize) -> Markup {
        let mut height = self.bottom + frame::AXIS_DEPTH;
        if rows > MOST_ROWS {
            let notice = format!("The first {MOST_ROWS} of {rows} are shown.");
            self.canvas.text(
                &notice,
                (self.left.midpoint(RIGHT), height + ROW / 2.0),
                Anchor::Middle,
            );
            height += ROW;
        }
        self.canvas.finish(title, (WIDTH, height))
    }
}
