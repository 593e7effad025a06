//! Reporting a solve's progress, and stopping it.

use std::ops::ControlFlow;

use super::SolveError;

/// How far a solve has come. The number of rounds that it needs is not known in advance.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolveProgress {
    /// The rounds of policy iteration so far, those spent on proving the bound included.
    pub rounds: u64,
    /// The states that changed their action in the last round.
    pub switches: usize,
}

/// Tells the caller of each round. Once told to stop, it refuses every later round.
pub(super) struct Watch<'a> {
    report: &'a mut dyn FnMut(SolveProgress) -> ControlFlow<()>,
    rounds: u64,
    cancelled: bool,
}

impl<'a> Watch<'a> {
    pub fn new(report: &'a mut dyn FnMut(SolveProgress) -> ControlFlow<()>) -> Self {
        Self {
            report,
            rounds: 0,
            cancelled: false,
        }
    }

    /// Reports a round.
    pub fn round(&mut self, switches: usize) -> Result<(), SolveError> {
        self.check()?;
        self.rounds += 1;
        let progress = SolveProgress {
            rounds: self.rounds,
            switches,
        };
        self.cancelled = (self.report)(progress).is_break();
        self.check()
    }

    /// An error if the caller has asked to stop.
    pub fn check(&self) -> Result<(), SolveError> {
        if self.cancelled {
            Err(SolveError::Cancelled)
        } else {
            Ok(())
        }
    }
}

/// The report of a caller that does not watch.
pub(super) fn carry_on(_: SolveProgress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}
