//! What a bound or a plan is about.

use std::fmt;

use sa_core::{
    Assumptions, Operator,
    Requirement::Positive,
    Stepsize, Tabular,
    ndarray::{Array1, ArrayView1},
};
use sa_theory::{TheoryError, audit::AuditSummary};

use crate::{
    AnswerError, EpsilonIn, OptionKey, Problem, Run, Setup, Stall, Units, Update, Watch,
    measure::{Runnable, step_work},
    plan::Episodes,
    problem::ValueReader,
};

/// The most entries that get a model envelope, for each unit of effort. That takes up to about half a minute.
const MOST_ENTRIES: usize = 250_000;

/// Why there is no model envelope.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NoModelEnvelope {
    #[error(
        "needs tabular Q-learning or TD(0), with independent draws of the model's own outcomes"
    )]
    NotTabular,
    #[error(
        "is worked out for at most {MOST_ENTRIES} entries for each unit of {}, since more would take minutes",
        OptionKey("effort")
    )]
    TooLarge,
    #[error(transparent)]
    Theory(#[from] TheoryError),
}

/// An operator, its start and a description of its run, with the constants that it states.
///
/// [`BoundRequest::on`](crate::BoundRequest::on) and [`PlanRequest::on`](crate::PlanRequest::on) ask about
/// one.
pub struct Subject<'a> {
    pub(crate) assumptions: Assumptions,
    pub(crate) units: Units,
    pub(crate) run: Run,
    /// The operator and its start, unless there are only constants.
    pub(crate) model: Option<Runnable<'a>>,
    /// How the states' values are read from an iterate. Without it, they are its entries.
    pub(crate) values: Option<ValueReader>,
    /// What a greedy policy is judged on, if a plan for its loss was asked for.
    pub(crate) episodes: Option<Episodes>,
    /// Of constants that a user has stated.
    pub(crate) audit: Option<AuditSummary>,
}

/// The factors from the errors of the band and the model envelope to plain values, and to the norm.
pub(crate) struct MeasuredUnit {
    pub to_plain: f64,
    pub to_norm: f64,
}

impl<'a> Subject<'a> {
    /// The same, where one step of one run costs `work` samples of synchronous Q-learning, which take about
    /// a third of a nanosecond each. A dearer step shortens the band and the longest measured plan.
    ///
    /// # Errors
    ///
    /// If `work` is not positive.
    pub fn with_step_work(mut self, work: f64) -> Result<Self, AnswerError> {
        Positive.check("the work of a step", work)?;
        if let Some(model) = &mut self.model {
            model.step_work = work;
        }
        Ok(self)
    }

    /// What the proved bounds are made from.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    fn of_constants(assumptions: Assumptions, update: Update, run: Run) -> Self {
        Self {
            units: Units::new(update, &assumptions.norm),
            assumptions,
            run,
            model: None,
            values: None,
            episodes: None,
            audit: None,
        }
    }

    pub(crate) fn running(
        (operator, start, update): (Box<dyn Operator + 'a>, Array1<f64>, Update),
        outcomes_per_pair: f64,
        run: Run,
    ) -> Result<Self, AnswerError> {
        let assumptions = operator.assumptions(start.view())?;
        let has_reward_noise = assumptions.noise.heavy_tail.is_some();
        let model = Some(Runnable {
            step_work: step_work(update, start.len(), outcomes_per_pair, has_reward_noise),
            operator,
            start,
        });
        Ok(Self {
            model,
            ..Self::of_constants(assumptions, update, run)
        })
    }

    pub(crate) fn of(problem: Problem, watch: &Watch) -> Result<Self, AnswerError> {
        watch.stage("deriving the constants")?;
        let (run, values) = (problem.run(), problem.value_reader());
        let Some(mdp) = problem.mdp() else {
            return Ok(Self::of_constants(
                problem.assumptions()?,
                Update::Whole,
                run,
            ));
        };
        let outcomes_per_pair = mdp.outcome_count() as f64 / mdp.pair_count() as f64;
        let subject = Self::running(problem.operator_with_update()?, outcomes_per_pair, run)?;
        Ok(Self { values, ..subject })
    }

    /// What a model envelope is made from. It is a copy of the model, so the size is checked first.
    pub(crate) fn table(&self, effort: f64) -> Result<Tabular, NoModelEnvelope> {
        let (operator, start) = (self.operator_and_start()).ok_or(NoModelEnvelope::NotTabular)?;
        if start.len() as f64 > MOST_ENTRIES as f64 * effort.max(1.0) {
            return Err(NoModelEnvelope::TooLarge);
        }
        operator.tabular(start).ok_or(NoModelEnvelope::NotTabular)
    }

    pub(crate) fn operator_and_start(&self) -> Option<(&dyn Operator, ArrayView1<'_, f64>)> {
        let model = self.model.as_ref()?;
        Some((&*model.operator, model.start.view()))
    }

    /// At most the size of the true values, of which a relative error is a share. Constants tell none.
    pub(crate) fn size_of_values(&self) -> Option<f64> {
        let operator = &self.model.as_ref()?.operator;
        let (point, doubt) = (operator.fixed_point(), operator.fixed_point_error());
        Some(match (&self.values, self.units.to_plain_values()) {
            (Some(values), Some(factor)) => values.largest(point) - factor * doubt,
            (Some(values), None) => values.half_span(point) - doubt,
            (None, Some(factor)) => sa_core::norms::largest(point.iter().copied()) - factor * doubt,
            (None, None) => self.assumptions.norm.of(point) - doubt,
        })
    }

    /// Describes a stepsize on it, with the mean of the iterates after `polyak`.
    pub(crate) fn setup(
        &self,
        stepsize: &Stepsize,
        polyak: Option<u64>,
        stall: Option<Stall>,
    ) -> Setup {
        let run = self.run.clone().averaged_after(polyak);
        Setup {
            audit: self.audit.clone(),
            ..Setup::new(&self.assumptions, self.units, stepsize).of_run(run, stall)
        }
    }

    pub(crate) fn stall(&self, stepsize: &Stepsize, steps: u64) -> Option<Stall> {
        let model = self.operator_and_start();
        Stall::find(&self.assumptions, model, stepsize, steps)
    }

    /// From the problem's norm to plain values. It is 1 where there are none: with constants, and for RVI.
    pub(crate) fn plain_factor(&self) -> f64 {
        let factor = self.model.as_ref().and(self.units.to_plain_values());
        factor.unwrap_or(1.0)
    }

    /// What a plan's `ε` and the best bound are errors in.
    pub(crate) fn errors_in(&self) -> EpsilonIn {
        let factor = self.model.as_ref().and(self.units.to_plain_values());
        factor.map_or(EpsilonIn::Norm, |_| EpsilonIn::PlainValues)
    }

    /// An error in the problem's norm, in those terms.
    pub(crate) fn as_epsilon(&self, error: f64) -> f64 {
        error * self.plain_factor()
    }

    /// The error in the problem's norm that keeps within `epsilon`.
    pub(crate) fn in_norm(&self, epsilon: f64) -> f64 {
        let error = epsilon / self.plain_factor();
        if self.as_epsilon(error) > epsilon {
            error.next_down()
        } else {
            error
        }
    }

    /// Whether the entries are Q-values in a weighted max norm, as at discount 1.
    pub(crate) fn has_weighted_entries(&self) -> bool {
        let is_a_table = matches!(
            self.units.update,
            Update::Whole | Update::EveryState | Update::OneEntry | Update::ByVisits { .. }
        );
        let norm = &self.assumptions.norm;
        is_a_table && norm.weights().is_some() && norm.exponent() == Some(f64::INFINITY)
    }

    /// A table's errors are measured plain, since going through its weights would lose much.
    pub(crate) fn measured_unit(&self) -> MeasuredUnit {
        match self.assumptions.norm.weights() {
            Some(weights) if self.has_weighted_entries() => MeasuredUnit {
                to_plain: 1.0,
                to_norm: sa_core::norms::largest(weights.iter().map(|weight| weight.recip())),
            },
            _ => MeasuredUnit {
                to_plain: self.plain_factor(),
                to_norm: 1.0,
            },
        }
    }
}

impl fmt::Debug for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Subject").field("run", &self.run))
            .field("assumptions", &self.assumptions)
            .finish_non_exhaustive()
    }
}
