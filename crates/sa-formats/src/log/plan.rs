//! How a log is to be read.

use super::{autoreset::Seat, endings::EndingRules};

/// How a log is to be read. The default is the plainest reading.
///
/// A pass gathers evidence for the next plan. Each part is judged only once those above it are settled,
/// and changes at most twice, so a log takes a few passes at most, and usually one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct LogPlan {
    pub order: RowOrder,
    /// Where the false row after each episode is, if there is one.
    pub false_rows: Option<Seat>,
    /// Whether the next state of a flagged row is false, or is missing where an episode was cut short.
    pub is_blind: bool,
    /// Whether steps count in ones, so that a larger jump shows that rows are missing.
    pub has_gaps: bool,
    pub endings: EndingRules,
}

/// The order in which rows are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum RowOrder {
    #[default]
    AsTheyStand,
    /// By episode and time.
    Sorted,
    /// Each row by itself.
    Unknown {
        /// What a column that counts the steps of each episode starts from.
        first_step: Option<f64>,
    },
}
