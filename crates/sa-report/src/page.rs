//! A page of text, tables and plots, for any answer.

use maud::{Markup, html};

use crate::{
    Axis, Figure,
    html::{command, facts, whole},
    plot::categories,
};

/// One self-contained HTML file. All text stays text.
///
/// ```
/// use sa_report::{Axis, Block, Interval, Page};
///
/// let values = vec![Interval { label: "idle".into(), low: 28.0, high: 33.5, estimate: Some(31.2) }];
/// let page = Page::new("What the log proves").section("Values", [
///     Block::Text("Each interval holds with probability 0.95.".into()),
///     Block::Intervals { caption: "By state.".into(), axis: Axis::linear("value"), rows: values },
/// ]);
/// assert!(page.html().contains("<svg"));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Page {
    title: String,
    sections: Vec<(String, Vec<Block>)>,
}

/// A part of a [`Page`]. Plots that follow one another stand side by side, where there is room.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The answer to the page's question.
    Headline(String),
    /// A paragraph.
    Text(String),
    /// A paragraph that must not be missed.
    Warning(String),
    /// Labels with their values.
    Facts(Vec<(String, String)>),
    /// A table.
    Table {
        /// Its headings.
        columns: Vec<Heading>,
        /// Its cells, row by row.
        rows: Vec<Vec<String>>,
    },
    /// The command that reproduces the page.
    Command(String),
    /// Curves on linear or logarithmic axes.
    Lines(Figure),
    /// An interval for each category. The first [`Block::MOST_ROWS`] are drawn.
    Intervals {
        /// What it shows, in a sentence or two.
        caption: String,
        /// The axis of the values.
        axis: Axis,
        /// From the top down.
        rows: Vec<Interval>,
    },
    /// A bar for each category. The first [`Block::MOST_ROWS`] are drawn.
    Bars {
        /// What it shows, in a sentence or two.
        caption: String,
        /// The axis of the values.
        axis: Axis,
        /// From the top down.
        rows: Vec<Bar>,
    },
}

/// The heading of a table's column, and how its cells are set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Heading {
    /// Set to the left.
    Text(String),
    /// Set to the right, so that digits line up.
    Number(String),
}

/// A row of [`Block::Intervals`].
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    /// The category.
    pub label: String,
    /// The lower end. If infinite, the stroke runs to the edge.
    pub low: f64,
    /// The upper end, likewise.
    pub high: f64,
    /// A point to mark.
    pub estimate: Option<f64>,
}

/// A row of [`Block::Bars`].
#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    /// The category.
    pub label: String,
    /// Where the bar ends.
    pub value: f64,
}

impl Page {
    /// A page with no sections yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            sections: Vec::new(),
        }
    }

    /// Adds a section.
    pub fn section(
        mut self,
        heading: impl Into<String>,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Self {
        self.sections
            .push((heading.into(), blocks.into_iter().collect()));
        self
    }

    /// The whole file. It needs no other, and no network.
    pub fn html(&self) -> String {
        let body = html! {
            main {
                h1 { (self.title) }
                @for (heading, blocks) in &self.sections {
                    section {
                        h2 { (heading) }
                        @for group in blocks.chunk_by(|a, b| a.is_plot() && b.is_plot()) {
                            div.plots[group[0].is_plot()] { @for block in group { (block.markup()) } }
                        }
                    }
                }
            }
        };
        whole(&self.title, body)
    }
}

impl Block {
    /// The most categories in one plot. A plot that leaves some out says so.
    pub const MOST_ROWS: usize = categories::MOST_ROWS;

    /// The plot as an SVG file of its own, if this is a plot.
    pub fn svg(&self) -> Option<String> {
        self.plot().map(|(svg, _)| svg.0 + "\n")
    }

    fn is_plot(&self) -> bool {
        matches!(
            self,
            Self::Lines(_) | Self::Intervals { .. } | Self::Bars { .. }
        )
    }

    /// The picture and its caption.
    fn plot(&self) -> Option<(Markup, &str)> {
        match self {
            Self::Lines(figure) => Some((figure.plot().svg(&figure.caption), &figure.caption)),
            Self::Intervals {
                caption,
                axis,
                rows,
            } => Some((categories::intervals(axis, rows, caption), caption)),
            Self::Bars {
                caption,
                axis,
                rows,
            } => Some((categories::bars(axis, rows, caption), caption)),
            _ => None,
        }
    }

    fn markup(&self) -> Markup {
        match self {
            Self::Headline(text) => html! { p.headline { (text) } },
            Self::Text(text) => html! { p { (text) } },
            Self::Warning(text) => html! { p.warning { (text) } },
            Self::Facts(labelled) => facts(labelled),
            Self::Table { columns, rows } => table(columns, rows),
            Self::Command(line) => command(Some(line)),
            Self::Lines(_) | Self::Intervals { .. } | Self::Bars { .. } => html! {
                @if let Some((svg, caption)) = self.plot() { figure { (svg) figcaption { (caption) } } }
            },
        }
    }
}

fn table(columns: &[Heading], rows: &[Vec<String>]) -> Markup {
    let is_number = |index: usize| matches!(columns.get(index), Some(Heading::Number(_)));
    html! {
        div.scroll { table {
            thead { tr {
                @for (index, Heading::Text(heading) | Heading::Number(heading)) in columns.iter().enumerate() {
                    th.number[is_number(index)] { (heading) }
                }
            } }
            @for row in rows {
                tbody { tr { @for (index, cell) in row.iter().enumerate() { td.number[is_number(index)] { (cell) } } } }
            }
        } }
    }
}
