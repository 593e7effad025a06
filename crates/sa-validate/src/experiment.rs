//! Replicates of one iteration, against its bounds.

use std::ops::RangeInclusive;

use sa_answers::{Units, Update};
use sa_core::{
    Assumptions, InstructionSet, Limit, Operator, Quantity, Replicates,
    Requirement::Positive,
    Stepsize, Summary,
    ndarray::{Array1, AsArray},
};
use sa_theory::{
    Bound, BoundName, FailureProbability, Guarantee,
    audit::{AuditSummary, FixedPointTest, audit_before_a_bound, with_rounding},
};
use serde_json::{Map, Value};

use crate::{
    BoundResult, CHECK_FALSE_ALARM, Case, Race, ValidateError,
    claims::{Claims, facts},
};

/// Runs replicates of an operator and tests every bound that applies.
///
/// Mean-square bounds are tested at each checkpoint, and all-time bounds at every step. A declared
/// fixed point that is too far off to measure errors from adds a check that fails, named `fixed point`. A
/// rough one is tolerated if its residual is below `1e-3` of the problem's size, and its declared error
/// below a tenth of every bound.
///
/// The constants are [audited](audit_before_a_bound) before any bound is made from them.
#[derive(derive_more::Debug, derive_setters::Setters)]
#[must_use]
pub struct Experiment<'a> {
    #[setters(skip)]
    name: String,
    #[debug(skip)]
    #[setters(skip)]
    operator: &'a dyn Operator,
    #[setters(skip)]
    stepsize: Stepsize,
    #[setters(skip)]
    start: Array1<f64>,
    /// Sets the steps of each replicate.
    steps: u64,
    /// In place of the usual ones.
    #[setters(skip)]
    checkpoints: Option<Vec<u64>>,
    /// Says what the fixed point is, such as "the optimal Q-values", for the table and the legend of a
    /// [`race`](crate::race()).
    #[setters(into)]
    converges_to: String,
    /// Sets the number of replicates.
    replicates: u64,
    /// Sets the seed.
    seed: u64,
    /// Sets the failure probability of the all-time bounds.
    delta: FailureProbability,
    /// Also tests Theorems 1 and 2.5 restarted at `k₀`.
    restarts: bool,
    #[setters(skip)]
    audits: bool,
    /// Beyond this step, if there is one, tests the mean of the iterates since then.
    average_after: Option<u64>,
    /// Makes the bounds from these assumptions, in place of the operator's own.
    #[setters(rename = "assuming", strip_option)]
    assumptions: Option<Assumptions>,
    /// Tests your own bounds on `ξ` or `z`, in place of the error.
    #[setters(rename = "measure")]
    quantity: Quantity,
    /// Uses this instruction set, in place of the best. The numbers are the same.
    instructions: InstructionSet,
    #[debug(skip)]
    #[setters(skip)]
    own: Vec<(String, Box<dyn Bound>)>,
}

/// What the simulation's rounding, and the error of the computed `x*`, can add to an error.
#[derive(Clone, Copy)]
struct Rounding<'a> {
    stepsize: &'a Stepsize,
    fixed: f64,
    per_step: f64,
    gap: f64,
}

impl Rounding<'_> {
    /// Each step's rounding is forgotten at the rate `λ's`.
    fn at(&self, step: u64) -> f64 {
        self.fixed + self.per_step * (step as f64).min(2.0 / (self.gap * self.stepsize.at(step)))
    }
}

struct Watched<'a>(&'a dyn Bound, Rounding<'a>);

impl Limit for Watched<'_> {
    fn at(&self, step: u64) -> f64 {
        with_rounding(self.0.error(step), self.1.at(step))
    }

    fn least(&self, steps: RangeInclusive<u64>) -> f64 {
        with_rounding(self.0.least_error(steps), self.1.fixed)
    }
}

impl<'a> Experiment<'a> {
    /// The default number of steps.
    pub const STEPS: u64 = 10_000;
    /// The default number of replicates.
    pub const REPLICATES: u64 = 256;

    /// An experiment from 0, with seed 0 and `δ = 0.05`.
    pub fn new(name: impl Into<String>, operator: &'a dyn Operator, stepsize: Stepsize) -> Self {
        Self {
            name: name.into(),
            operator,
            stepsize,
            start: Array1::zeros(operator.dim()),
            steps: Self::STEPS,
            checkpoints: None,
            converges_to: "its fixed point".into(),
            replicates: Self::REPLICATES,
            seed: 0,
            delta: FailureProbability::default(),
            restarts: false,
            audits: true,
            average_after: None,
            assumptions: None,
            quantity: Quantity::Error,
            instructions: InstructionSet::default(),
            own: Vec::new(),
        }
    }

    /// Sets the start.
    pub fn start<'b>(self, start: impl AsArray<'b, f64>) -> Self {
        Self {
            start: start.into().to_owned(),
            ..self
        }
    }

    /// Takes the constants on trust, or lets false ones through to see what becomes of their bounds.
    pub fn without_audit(self) -> Self {
        Self {
            audits: false,
            ..self
        }
    }

    /// Tests a bound of your own, such as a [`Formula`](sa_theory::Formula). The usual bounds are then left out.
    pub fn claim(mut self, name: impl Into<String>, bound: impl Bound + 'static) -> Self {
        self.own.push((name.into(), Box::new(bound)));
        self
    }

    /// Runs it on all cores. Each check has the false-alarm rate [`CHECK_FALSE_ALARM`].
    ///
    /// # Errors
    ///
    /// If the start has the wrong length, there are no steps or no replicates, or the operator's
    /// assumptions are out of range or are refuted by the audit.
    pub fn run(&self) -> Result<Case, ValidateError> {
        let (claims, summary) = self.run_with(|_, engine| Ok(engine.run(self.operator)?))?;
        Ok(claims.judge(&summary, CHECK_FALSE_ALARM))
    }

    /// Records errors at these steps, which rise, and ends at the last.
    pub(crate) fn checkpoints(self, steps: &[u64]) -> Self {
        Self {
            steps: steps.last().copied().unwrap_or_default(),
            checkpoints: Some(steps.into()),
            ..self
        }
    }

    pub(crate) fn operator(&self) -> &'a dyn Operator {
        self.operator
    }

    pub(crate) fn enter(&self, race: &mut Race) -> Result<(), ValidateError> {
        let norm = self.operator.assumptions(self.start.view())?.norm;
        Ok(race.enter(
            &self.name,
            self.operator,
            &self.converges_to,
            norm.to_string(),
            self.average_after,
        )?)
    }

    /// Those of its settings that a study's case has too.
    pub(crate) fn keys(&self) -> Map<String, Value> {
        let counts = [
            ("polyak", self.average_after),
            ("replicates", Some(self.replicates)),
            ("steps", Some(self.steps)),
            ("seed", Some(self.seed)),
        ];
        let given = |(key, count): (&str, Option<u64>)| Some((key.into(), count?.into()));
        counts.into_iter().filter_map(given).collect()
    }

    /// Makes the claims, and lets `drive` run the engine that checks them.
    pub(crate) fn run_with(
        &self,
        drive: impl FnOnce(&Claims, Replicates) -> Result<Summary, ValidateError>,
    ) -> Result<(Claims, Summary), ValidateError> {
        Positive.check("the number of steps", self.steps as f64)?;
        Positive.check("the number of replicates", self.replicates as f64)?;
        let assumptions = self
            .assumptions
            .clone()
            .map_or_else(|| self.operator.assumptions(self.start.view()), Ok)?;
        let mut facts = self.facts(&assumptions);
        facts.extend((self.audit()?).map(|audit| ("audit".into(), audit.to_string())));
        let names = BoundName::for_problem(&assumptions, self.restarts)
            .filter(|_| self.has_the_usual_bounds());
        let build = |name: BoundName| {
            name.build_averaged(
                &assumptions,
                &self.stepsize,
                self.delta,
                self.steps,
                self.average_after,
            )
        };
        let usual: Vec<_> = names.map(|name| (name, build(name))).collect();
        let named = usual
            .iter()
            .map(|(name, bound)| (name.to_string(), name.is_from_paper(), bound.as_deref()));
        let own = self
            .own
            .iter()
            .map(|(name, bound)| (name.clone(), false, Ok(&**bound)));

        let all: Vec<_> = named.chain(own).collect();

        let applying = all.iter().filter_map(|(.., bound)| bound.ok());
        let least_bound = applying
            .map(|bound| bound.error(self.steps))
            .fold(f64::INFINITY, f64::min);
        let fixed_point = FixedPointTest::new(self.operator, &assumptions);
        let has_a_map = self.operator.own_steps().is_none();
        let is_false = has_a_map && fixed_point.spoils(least_bound);
        // The error of a false fixed point must not excuse the errors measured from it.
        let doubt = if is_false {
            0.0
        } else {
            self.operator.fixed_point_error()
        };
        let per_step =
            4.0 * f64::EPSILON * (assumptions.fixed_point_norm + assumptions.initial_error);
        let rounding = Rounding {
            stepsize: &self.stepsize,
            fixed: doubt + per_step,
            per_step,
            gap: assumptions.gap(),
        };
        let at =
            (self.checkpoints.clone()).unwrap_or_else(|| Replicates::checkpoints_to(self.steps));
        let mut bounds = Vec::new();
        let mut limits = Vec::new();
        let mut orders = Vec::new();
        for (name, from_paper, bound) in all {
            let mut result = BoundResult::new(name, from_paper, bound, &at);
            if let Ok(bound) = bound {
                result.vacuous = self
                    .vacuity(&assumptions, bound, from_paper)
                    .map(String::from);
                match bound.guarantee() {
                    Guarantee::MeanSquare => {}
                    Guarantee::AllTime(_) => limits.push(Watched(bound, rounding)),
                    Guarantee::Moment(order) => orders.push((result.name.clone(), order)),
                }
            }
            bounds.push(result);
        }
        let initial_error = assumptions
            .norm
            .distance(&self.start, self.operator.fixed_point());
        let claims = Claims {
            name: self.name.clone(),
            command: None,
            facts,
            bounds,
            orders,
            rounding: at.iter().map(|&step| rounding.at(step)).collect(),
            initial_error: (self.quantity == Quantity::Error).then_some(initial_error),
            false_fixed_point: is_false.then(|| fixed_point.finding().check),
        };

        let engine = Replicates::new(self.stepsize.clone(), self.steps, self.replicates)
            .checkpoints(at)
            .start(&self.start)
            .seed(self.seed)
            .measure(self.quantity)
            .average_after(self.average_after)
            .instructions(self.instructions);
        let engine = limits.iter().fold(engine, |engine, it| engine.limit(it));
        let summary = drive(&claims, engine)?;
        Ok((claims, summary))
    }

    /// Whether the bounds are those that the constants give, and not the user's own.
    fn has_the_usual_bounds(&self) -> bool {
        self.own.is_empty() && self.quantity == Quantity::Error
    }

    fn audit(&self) -> Result<Option<AuditSummary>, ValidateError> {
        if !(self.audits && self.has_the_usual_bounds()) {
            return Ok(None);
        }
        let stated = self.assumptions.as_ref();
        Ok(audit_before_a_bound(self.operator, &self.start, stated)?)
    }

    fn facts(&self, assumptions: &Assumptions) -> Vec<(String, String)> {
        let mut facts = facts(assumptions);
        facts.push(("stepsize".into(), self.stepsize.to_string()));
        facts.push(("δ".into(), self.delta.get().to_string()));
        facts.push(("seed".into(), self.seed.to_string()));
        let units = Units::new(Update::of(self.operator), &assumptions.norm);
        units.explain(&self.stepsize, &mut facts);
        facts
    }

    /// Why a bound says nothing, where that is known before the run.
    fn vacuity(
        &self,
        assumptions: &Assumptions,
        bound: &dyn Bound,
        from_paper: bool,
    ) -> Option<&'static str> {
        let last = bound.error(self.steps);
        let ends_before_h = self
            .stepsize
            .family()
            .is_some_and(|family| (self.steps as f64) < family.h);
        let range = assumptions
            .sure_range
            .filter(|_| self.quantity == Quantity::Error);
        if from_paper && ends_before_h {
            Some("the run ends before k reaches h")
        } else if bound.least_error(1..=self.steps) == f64::INFINITY {
            Some("the run ends before the bound starts")
        } else if last == f64::INFINITY {
            Some("at the end it is infinite")
        } else if range.is_some_and(|range| with_rounding(last, 0.0) >= range) {
            Some("at the end it says no more than the sure range")
        } else {
            None
        }
    }
}
