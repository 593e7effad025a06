//! What a pass over a log found.

use super::{
    columns::LogShape, endings::Endings, evidence::Evidence, order::Sorted,
    pairing::PairingEvidence, states::StateSet, steps::RowCounts, walk::Halt,
};

pub(super) struct Findings {
    pub shape: LogShape,
    /// Why it stopped early. The rest is then about the rows so far.
    pub halt: Option<Halt>,
    pub sorted: Sorted,
    /// Whether the episodes have names, which are out of order.
    pub names_fall: bool,
    /// Whether many rows have the time of the row above.
    pub are_ties_common: bool,
    pub pairing: PairingEvidence,
    pub evidence: Evidence,
    pub endings: Endings,
    pub counted: RowCounts,
    pub samples: super::RowSamples,
    /// The states that rows without a flag lead to.
    pub continued: StateSet,
}
