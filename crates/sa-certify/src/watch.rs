//! Progress and cancelling, for every long call.

use std::ops::ControlFlow;

use sa_core::Cancel;
use sa_formats::Noted;

use crate::AnswerError;

/// Hears from a call while it runs, perhaps on several threads.
pub trait Progress: Sync {
    /// Work of a known length begins, with this many steps to take.
    fn begin(&self, _case: &str, _steps: u64) {}

    /// This many more steps have been taken.
    fn advance(&self, _steps: u64) {}

    /// What work of unknown length is doing. Each status replaces the one before.
    fn status(&self, _message: &str) {}

    /// A certified run has proved this radius, and no pair has drawn more than `samples_per_pair`.
    fn proved(&self, _radius: f64, _samples_per_pair: u64) {}

    /// How long the call may still take. It comes by the clock, so a repeated call may give none.
    fn forecast(&self, message: &str) {
        self.note(message);
    }

    /// Something that the user should know.
    fn note(&self, _message: &str) {}
}

impl Progress for () {}

/// How a caller follows a long call and stops it.
///
/// The flag may be set from any thread, from a signal handler, or by `progress` itself. A certified
/// run then returns its best certificate, and any other call [`AnswerError::Cancelled`].
#[derive(Clone, derive_more::Debug)]
pub struct Watch<'a> {
    /// Hears of progress and notes.
    #[debug(skip)]
    pub progress: &'a dyn Progress,
    /// Stops the call.
    pub cancel: Cancel,
}

impl Default for Watch<'_> {
    /// Nobody listens, and nothing cancels.
    fn default() -> Self {
        Self::new(&(), Cancel::default())
    }
}

impl<'a> Watch<'a> {
    /// From its two parts.
    pub fn new(progress: &'a dyn Progress, cancel: Cancel) -> Self {
        Self { progress, cancel }
    }

    /// Whether to go on, in the form that observers return.
    pub fn flow(&self) -> ControlFlow<()> {
        if self.cancel.is_cancelled() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// What was read, once its notes have been passed on.
    pub fn noted<T>(&self, read: Noted<T>) -> T {
        for note in &read.notes {
            self.progress.note(note);
        }
        read.value
    }

    /// Announces the next stage of a call.
    ///
    /// # Errors
    ///
    /// If the call has been cancelled.
    pub fn stage(&self, status: &str) -> Result<(), AnswerError> {
        self.progress.status(status);
        if self.cancel.is_cancelled() {
            return Err(AnswerError::Cancelled);
        }
        Ok(())
    }
}
