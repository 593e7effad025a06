//! The axes that a caller asks for.

/// An axis of a plot.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// Whether it is logarithmic.
    pub log: bool,
    /// A value that a picture of intervals shows and marks with a line, such as 0 for a difference.
    pub mark: Option<f64>,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            log: false,
            mark: None,
        }
    }

    /// A logarithmic axis.
    pub fn logarithmic(label: impl Into<String>) -> Self {
        Self {
            log: true,
            ..Self::linear(label)
        }
    }

    /// The same, with a [`mark`](Self::mark).
    #[must_use]
    pub fn marking(self, value: f64) -> Self {
        let mark = Some(value);
        Self { mark, ..self }
    }
}
