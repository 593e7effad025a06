//! What a simulator must do.

use sa_experience::{Drawn, Request};

use crate::AnswerError;

/// A process that can draw the outcome of any state and action.
pub trait Simulator {
    /// Why it can fail. The run's own errors are given in the same type.
    type Error: From<AnswerError>;

    /// Makes every draw that is asked for, afresh, and tells what came of each.
    ///
    /// # Errors
    ///
    /// Whatever stops the simulator. It ends the run at once.
    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, Self::Error>;

    /// Draws that only test whether it is fresh, and are not counted. They may come from another generator.
    ///
    /// # Errors
    ///
    /// As [`draw`](Self::draw).
    fn draw_aside(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, Self::Error> {
        self.draw(requests)
    }

    /// What the last [`draw`](Self::draw) took from its generator. It only decides when to test.
    ///
    /// # Errors
    ///
    /// As `draw`.
    fn randomness_used(&mut self) -> Result<Randomness, Self::Error> {
        Ok(Randomness::Enough)
    }
}

/// How many random numbers a batch of draws took from the generator that it was meant to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Randomness {
    /// None at all.
    None,
    /// Fewer than half as many as there were draws.
    Few,
    /// More, or it is not known.
    Enough,
}
