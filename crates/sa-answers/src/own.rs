//! A user's own operator as the subject of a bound or a plan.

use sa_core::{
    Dependence, Measured, Norm, Operator, Sampler,
    ndarray::{Array1, AsArray},
};
use sa_theory::audit::{AuditSummary, audit_before_a_bound};

use crate::{AnswerError, Draws, Run, Subject, Update};

/// The work of a step of plain scalar code, and of each sample in it: about 10 ns and 5 ns.
const STEP_WORK: f64 = 30.0;
const SAMPLE_WORK: f64 = 15.0;

impl<'a> Subject<'a> {
    /// Runs of any operator from `start`. The constants that it states are [audited](audit_before_a_bound)
    /// first, and its answers say so.
    ///
    /// # Errors
    ///
    /// If the audit refutes a constant, or as [`Operator::assumptions`].
    pub fn new<'b>(
        operator: impl Operator + 'a,
        start: impl AsArray<'b, f64>,
    ) -> Result<Self, AnswerError> {
        let start = start.into();
        let audit = audit_before_a_bound(&operator, start, None)?;
        let subject = Self::unaudited(operator, start)?;
        Ok(Self { audit, ..subject })
    }

    /// The same without the audit. Proved bounds then take the constants on trust, and say so.
    ///
    /// # Errors
    ///
    /// As [`Operator::assumptions`].
    pub fn unaudited<'b>(
        operator: impl Operator + 'a,
        start: impl AsArray<'b, f64>,
    ) -> Result<Self, AnswerError> {
        const STEPS: u64 = 1024;
        let start = Array1::from_iter(start.into().iter().copied());
        let assumptions = operator.assumptions(start.view())?;
        let draws = match assumptions.noise.dependence {
            Dependence::Martingale => Draws::Independent,
            Dependence::Markov => Draws::Trajectory,
            Dependence::LongRange => Draws::Correlated,
        };
        let work = STEP_WORK + SAMPLE_WORK * operator.samples(STEPS) as f64 / STEPS as f64;
        let update = update_of(&operator, &assumptions.norm);
        let run = Run::new(draws, "the operator");
        Self::running((Box::new(operator), start, update), 1.0, run)?
            .with_audit(AuditSummary::default())
            .with_step_work(work)
    }

    /// Runs of a sampler of which nothing is known but the point that they go to. It gets the measured band
    /// and measured plans, in the max norm. For another norm, give [`Subject::new`] a [`Measured`].
    ///
    /// # Errors
    ///
    /// If a point is not finite, or has another dimension than the sampler.
    pub fn measured<'b>(
        sampler: impl Sampler + 'a,
        fixed_point: impl AsArray<'b, f64>,
        start: impl AsArray<'b, f64>,
    ) -> Result<Self, AnswerError> {
        let norm = Norm::max(sampler.dim())?;
        Self::new(Measured::new(sampler, fixed_point, norm)?, start)
    }

    /// Reports an audit of these constants, from this start, that was made earlier.
    #[must_use]
    pub fn with_audit(self, audit: AuditSummary) -> Self {
        let audit = Some(audit);
        Self { audit, ..self }
    }

    /// Keeps the constants and drops the operator, for one whose sampler does not stand for real runs.
    #[must_use]
    pub fn only_its_constants(self) -> Self {
        Self {
            model: None,
            ..self
        }
    }
}

/// What an error in `norm` says of the operator's plain values.
fn update_of(operator: &dyn Operator, norm: &Norm) -> Update {
    let value_factor = operator.plain_error_factor();
    match Update::of(operator) {
        _ if norm.is_half_span() => Update::Relative,
        Update::Whole if value_factor != norm.entry_factor() => Update::Linear {
            scale: 1.0,
            value_factor,
        },
        update => update,
    }
}
