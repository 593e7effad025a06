//! SGD on a data set as the subject of a bound or a plan.

use sa_core::ndarray::AsArray;
use sa_operators::Regression;

use crate::{AnswerError, Draws, Run, Subject, Update};

impl Subject<'static> {
    /// Runs of SGD from the weights `start`. Its constants are derived from the data, and so need no audit.
    ///
    /// # Errors
    ///
    /// If the start is not finite, or has not one weight for each column.
    pub fn regression<'b>(
        sgd: Regression,
        start: impl AsArray<'b, f64>,
    ) -> Result<Self, AnswerError> {
        let start = start.into().iter().copied().collect();
        let update = Update::of(&sgd);
        let run = Run {
            converges_to: Some("the minimiser on these rows".into()),
            ..Run::new(Draws::Independent, "one uniform row, with replacement,")
        };
        Self::running((Box::new(sgd), start, update), 1.0, run)
    }
}
