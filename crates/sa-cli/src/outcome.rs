//! What a command leaves for a front end to show.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use sa_answers::{Answer, AnswerError, Destination, Table, sa_certify::evaluate::EvaluateAnswer};
use sa_validate::ValidateError;

/// [`Answer`] without `Serialize`, so that it can be a trait object.
pub trait AnyAnswer: Send + Sync {
    /// As [`Answer::write_json`].
    fn json(&self, out: &mut dyn Write) -> io::Result<()>;
    /// As [`Answer::write_text`].
    fn text(&self, out: &mut dyn Write) -> io::Result<()>;
    /// As [`Answer::table`].
    fn columns(&self) -> Table;
}

impl<A: Answer + Send + Sync> AnyAnswer for A {
    fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_json(out)
    }

    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_text(out)
    }

    fn columns(&self) -> Table {
        self.table()
    }
}

/// An answer, and how its command ended.
#[non_exhaustive]
pub struct Outcome {
    /// The answer.
    pub answer: Box<dyn AnyAnswer>,
    /// The values that `solve` found: for a large model, their JSON takes longer than the solver.
    pub values: Option<Vec<f64>>,
    /// What the user should know after the answer.
    pub notes: Vec<String>,
    /// Where the report was saved.
    pub report: Option<PathBuf>,
    /// Why saving failed. The answer still comes, so that a long run is not lost.
    pub unsaved: Option<AnswerError>,
    /// Why no bound applies.
    pub no_bound: Option<ValidateError>,
    /// Whether a check failed, or `ε` was not reached.
    pub failed: bool,
    /// The same in words, where the answer's own bounds still hold.
    pub shortfall: Option<String>,
}

impl Outcome {
    /// An answer of which no more is to be said.
    pub fn new(answer: impl AnyAnswer + 'static) -> Self {
        Self {
            answer: Box::new(answer),
            values: None,
            notes: Vec::new(),
            report: None,
            unsaved: None,
            no_bound: None,
            failed: false,
            shortfall: None,
        }
    }

    /// The same, with where its report was `saved`, or why it was not.
    #[must_use]
    pub fn with_report(mut self, saved: Result<Option<PathBuf>, AnswerError>) -> Self {
        match saved {
            Ok(report) => self.report = report,
            Err(failure) => self.unsaved = Some(failure),
        }
        self
    }

    /// It has failed, and says why, unless it is certified.
    pub fn of_evaluation(answer: EvaluateAnswer) -> Self {
        Self {
            failed: !answer.certified(),
            notes: answer.shortfall().into_iter().collect(),
            ..Self::new(answer)
        }
    }

    /// The same, once its table has been saved, if there is a place for it.
    #[must_use]
    pub fn saved(mut self, to: Option<Destination>) -> Self {
        let failure = to.and_then(|to| to.save(&self.answer.columns()).err());
        self.unsaved = failure.map(Into::into);
        self
    }
}
