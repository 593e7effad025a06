//! What a bound or a plan is about.

use std::fmt;

use sa_core::{Assumptions, Operator, Requirement::Positive, Stepsize, ndarray::ArrayView1};
use sa_theory::audit::AuditSummary;

use crate::{
    AnswerError, Problem, Run, Setup, Stall, Units, Update, Watch, measure::Runnable,
    plan::Episodes, problem::ValueReader,
};

/// The most entries that get a model envelope, for each unit of effort. That takes up to about half a minute.
pub(crate) const MOST_ENTRIES: usize = 250_000;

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
            model.step_work = Some(work);
        }
        Ok(self)
    }

    /// What the proved bounds are made from.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    pub(crate) fn running(model: Runnable<'a>, run: Run) -> Result<Self, AnswerError> {
        let assumptions = model.operator.assumptions(model.start.view())?;
        Ok(Self {
            units: Units::new(model.update, &assumptions.norm),
            assumptions,
            run,
            model: Some(model),
            values: None,
            episodes: None,
            audit: None,
        })
    }

    pub(crate) fn of(problem: Problem, watch: &Watch) -> Result<Self, AnswerError> {
        watch.stage("deriving the constants")?;
        let (run, values) = (problem.run(), problem.value_reader());
        let Some(mdp) = problem.mdp() else {
            let (assumptions, units) = problem.assumptions_with_units()?;
            return Ok(Self {
                assumptions,
                units,
                run,
                model: None,
                values,
                episodes: None,
                audit: None,
            });
        };
        let outcomes_per_pair = mdp.outcome_count() as f64 / mdp.pair_count() as f64;
        let (operator, start, update) = problem.operator_with_update()?;
        let model = Runnable::new(operator, start, update, outcomes_per_pair);
        Ok(Self {
            values,
            ..Self::running(model, run)?
        })
    }

    /// Whether a model envelope would take too long at this effort.
    pub(crate) fn is_too_large_for_model_envelope(&self, effort: f64) -> bool {
        let entries = self.model.as_ref().map_or(0, |model| model.start.len());
        entries as f64 > MOST_ENTRIES as f64 * effort.max(1.0)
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
        Stall::find(
            &self.assumptions,
            self.operator_and_start(),
            stepsize,
            steps,
        )
    }

    /// From the problem's norm to plain values. It is 1 where there are none: with constants, and for RVI.
    pub(crate) fn plain_factor(&self) -> f64 {
        let factor = self.model.as_ref().and(self.units.to_plain_values());
        factor.unwrap_or(1.0)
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
