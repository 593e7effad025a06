//! The rectangle of a plot: its axes, and the curves cut to fit it.

use super::{
    WIDTH,
    canvas::{Anchor, Canvas, Point},
    pen::{Colour, GREY, GRID, Pen},
    scale::{Scale, Tick},
    text::{self, SIZE},
};

pub(super) const TOP: f64 = 12.0;
const BOTTOM: f64 = 312.0;
pub(super) const RIGHT: f64 = WIDTH - 28.0;
/// The room below a frame for its ticks and its name.
pub(super) const AXIS_DEPTH: f64 = 54.0;
/// Where the axes and their labels end.
pub(super) const FOOT: f64 = BOTTOM + AXIS_DEPTH;
const GRID_PEN: Pen = Pen::plain(GRID, 0.8);
pub(super) const EDGE_PEN: Pen = Pen::plain(GREY, 0.8);
const EXPONENT_SHRINK: f64 = 0.75;
/// The least distance between two markers of a curve that has many points.
const MARKER_GAP: f64 = 36.0;
/// A curve with no more points than this has a marker at each.
const FEW_POINTS: usize = 16;

/// Half the length of the stroke through a lone point.
const STROKE: f64 = 15.0;

/// Two axes and their place on the canvas. Its methods take points as levels.
pub(super) struct Frame {
    x: Scale,
    y: Scale,
    left: f64,
}

impl Frame {
    /// Leaves room on the left for the widest tick.
    pub fn new(x: Scale, y: Scale) -> Self {
        let widest = y.ticks().iter().map(label_width).fold(30.0, f64::max);
        Self {
            x,
            y,
            left: widest + 36.0,
        }
    }

    fn place(&self, (x, y): Point) -> Point {
        (
            self.x.place(x, (self.left, RIGHT)),
            self.y.place(y, (BOTTOM, TOP)),
        )
    }

    /// The grid, the ticks and the names of the axes.
    pub fn axes(&self, canvas: &mut Canvas, x_label: &str, y_label: &str) {
        let left = self.left;
        horizontal_axis(canvas, self.x, x_label, (left, BOTTOM));
        for tick in self.y.ticks() {
            let (_, y) = self.place((0.0, tick.level));
            canvas.line(&[(left, y), (RIGHT, y)], GRID_PEN);
            canvas.line(&[(left - 5.0, y), (left, y)], EDGE_PEN);
            label(canvas, &tick, (left - 8.0, y));
        }
        // Each comb of small ticks is one line that doubles back, which keeps the file small.
        let across = self
            .x
            .minor_ticks()
            .into_iter()
            .map(|x| self.place((x, 0.0)).0);
        let up = self
            .y
            .minor_ticks()
            .into_iter()
            .rev()
            .map(|y| self.place((0.0, y)).1);
        let mut outline = vec![(left, TOP)];
        outline.extend(up.flat_map(|y| [(left, y), (left - 2.5, y), (left, y)]));
        outline.push((left, BOTTOM));
        outline.extend(across.flat_map(|x| [(x, BOTTOM), (x, BOTTOM + 2.5), (x, BOTTOM)]));
        outline.extend([(RIGHT, BOTTOM), (RIGHT, TOP), (left, TOP)]);
        canvas.line(&outline, EDGE_PEN);

        let name = text::wrap(y_label, BOTTOM + TOP, 1).concat();
        let at = (14.0, TOP.midpoint(BOTTOM));
        canvas.write(&name, at, SIZE, Anchor::Middle, true);
    }

    /// Says in the middle of the frame why it is empty.
    pub fn notice(&self, canvas: &mut Canvas, notice: &str) {
        canvas.text(
            notice,
            (self.left.midpoint(RIGHT), TOP + 60.0),
            Anchor::Middle,
        );
    }

    /// Shades between two curves. Where one is off the axis, the shade runs to the edge.
    pub fn band(
        &self,
        canvas: &mut Canvas,
        [low, high]: [Vec<Point>; 2],
        colour: Colour,
        opacity: f64,
    ) {
        let outline = low
            .iter()
            .chain(high.iter().rev())
            .filter(|point| !point.1.is_nan());
        let mut outline: Vec<_> = outline.map(|&point| self.place(point)).collect();
        if let [(x, a), (_, b)] = outline[..] {
            outline = vec![(x - 6.0, a), (x + 6.0, a), (x + 6.0, b), (x - 6.0, b)];
        }
        canvas.area(&outline, colour, opacity);
    }

    /// Draws what the frame holds of a curve. A point with no neighbour gets a short stroke.
    pub fn curve(&self, canvas: &mut Canvas, points: &[Point], pen: Pen) {
        for run in points.split(|point| !point.1.is_finite()) {
            let mut pieces: Vec<Vec<Point>> = Vec::new();
            for (from, to) in run.windows(2).filter_map(|pair| self.cut(pair[0], pair[1])) {
                match pieces.last_mut() {
                    Some(piece) if piece.last() == Some(&from) => piece.push(to),
                    _ => pieces.push(vec![from, to]),
                }
            }
            for piece in pieces {
                canvas.line(&piece, pen);
            }
            if let [point] = *run
                && self.y.contains(point.1)
            {
                let (x, y) = self.place(point);
                canvas.line(&[(x - STROKE, y), (x + STROKE, y)], pen);
            }
            self.markers(canvas, run, pen);
        }
    }

    fn markers(&self, canvas: &mut Canvas, run: &[Point], pen: Pen) {
        let mut last = f64::INFINITY;
        let due = |i: usize| run.len() == 1 || pen.parity.is_none_or(|parity| i % 2 == parity);
        let points = run.iter().rev().enumerate();
        for (_, &point) in points.filter(|&(i, point)| due(i) && self.y.contains(point.1)) {
            let at = self.place(point);
            if run.len() <= FEW_POINTS || (last - at.0).abs() >= MARKER_GAP {
                canvas.marker(at, pen);
                last = at.0;
            }
        }
    }

    /// The ends, on the canvas, of the part of a segment that lies within the vertical axis.
    fn cut(&self, a: Point, b: Point) -> Option<(Point, Point)> {
        if a.1.min(b.1) > self.y.high || a.1.max(b.1) < self.y.low {
            return None;
        }
        let end = |(x, y): Point| {
            let edge = y.clamp(self.y.low, self.y.high);
            let shift = if edge == y {
                0.0
            } else {
                (edge - y) / (b.1 - a.1) * (b.0 - a.0)
            };
            self.place((x + shift, edge))
        };
        Some((end(a), end(b)))
    }
}

/// The grid, the ticks and the name of the horizontal axis of a frame with this lower left corner.
pub(super) fn horizontal_axis(
    canvas: &mut Canvas,
    scale: Scale,
    name: &str,
    (left, bottom): Point,
) {
    let mut free = 0.0;
    for tick in scale.ticks() {
        let x = scale.place(tick.level, (left, RIGHT));
        let half = label_width(&tick) / 2.0;
        canvas.line(&[(x, TOP), (x, bottom)], GRID_PEN);
        canvas.line(&[(x, bottom), (x, bottom + 5.0)], EDGE_PEN);
        if x - half >= free && x + half <= WIDTH {
            label(canvas, &tick, (x + half, bottom + 18.0));
            free = x + half + 4.0;
        }
    }
    let name = text::wrap(name, RIGHT - left, 1).concat();
    canvas.text(&name, (left.midpoint(RIGHT), bottom + 39.0), Anchor::Middle);
}

fn exponent_width(tick: &Tick) -> f64 {
    0.9 * EXPONENT_SHRINK * text::width(&tick.exponent)
}

fn label_width(tick: &Tick) -> f64 {
    text::width(&tick.text) + exponent_width(tick)
}

/// Writes a tick's label so that it ends at `(right, y)`.
fn label(canvas: &mut Canvas, tick: &Tick, (right, y): Point) {
    let joint = right - exponent_width(tick);
    canvas.text(&tick.text, (joint, y), Anchor::End);
    if !tick.exponent.is_empty() {
        let (at, size) = ((joint + 0.5, y - 5.0), EXPONENT_SHRINK * SIZE);
        canvas.write(&tick.exponent, at, size, Anchor::Start, false);
    }
}
