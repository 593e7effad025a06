//! Replicates of one iteration, against its bounds.

use std::ops::RangeInclusive;

use sa_core::{
    Assumptions, InstructionSet, Limit, Operator, Quantity, Replicates,
    Requirement::Positive,
    Stepsize, Summary,
    ndarray::{Array1, AsArray},
};
use sa_theory::{Bound, BoundName, FailureProbability, Guarantee};

use crate::{
    BoundResult, Case, ValidateError,
    claims::{Claims, facts},
    judge::with_rounding,
};

/// The most probability with which a whole validation fails although every claim is true.
pub const RUN_FALSE_ALARM: f64 = 1e-6;

/// The false-alarm rate of one check, which leaves room for a thousand of them in a run.
pub const CHECK_FALSE_ALARM: f64 = RUN_FALSE_ALARM / 1000.0;

/// Runs replicates of an operator and tests every bound that applies.
///
/// Mean-square bounds are tested at each checkpoint, and all-time bounds at every step.
#[must_use]
pub struct Experiment<'a> {
    name: String,
    operator: &'a dyn Operator,
    stepsize: Stepsize,
    start: Array1<f64>,
    steps: u64,
    replicates: u64,
    seed: u64,
    delta: FailureProbability,
    restarts: bool,
    assumptions: Option<Assumptions>,
    quantity: Quantity,
    instructions: InstructionSet,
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
            replicates: Self::REPLICATES,
            seed: 0,
            delta: FailureProbability::default(),
            restarts: false,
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

    /// Sets the steps of each replicate.
    pub fn steps(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    /// Sets the number of replicates.
    pub fn replicates(self, replicates: u64) -> Self {
        Self { replicates, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the failure probability of the all-time bounds.
    pub fn delta(self, delta: FailureProbability) -> Self {
        Self { delta, ..self }
    }

    /// Also tests Theorems 1 and 2.5 restarted at `k₀`.
    pub fn restarts(self, restarts: bool) -> Self {
        Self { restarts, ..self }
    }

    /// Makes the bounds from these assumptions, in place of the operator's own.
    pub fn assuming(self, assumptions: Assumptions) -> Self {
        Self {
            assumptions: Some(assumptions),
            ..self
        }
    }

    /// Tests a bound of your own. With one or more of these, the usual bounds are left out.
    pub fn claim(mut self, name: impl Into<String>, bound: impl Bound + 'static) -> Self {
        self.own.push((name.into(), Box::new(bound)));
        self
    }

    /// Tests your own bounds on `ξ` or `z`, in place of the error.
    pub fn measure(self, quantity: Quantity) -> Self {
        Self { quantity, ..self }
    }

    /// Uses this instruction set, in place of the best. The numbers are the same.
    pub fn instructions(self, instructions: InstructionSet) -> Self {
        Self {
            instructions,
            ..self
        }
    }

    /// Runs it on all cores. Each check has the false-alarm rate [`CHECK_FALSE_ALARM`].
    pub fn run(&self) -> Result<Case, ValidateError> {
        let (claims, summary) = self.run_with(|_, engine| Ok(engine.run(self.operator)?))?;
        Ok(claims.judge(&summary, CHECK_FALSE_ALARM))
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
        let names = BoundName::all(self.restarts)
            .filter(|_| self.own.is_empty() && self.quantity == Quantity::Error);
        let usual: Vec<_> = names
            .map(|name| {
                (
                    name,
                    name.build(&assumptions, &self.stepsize, self.delta, self.steps),
                )
            })
            .collect();
        let named = usual
            .iter()
            .map(|(name, bound)| (name.to_string(), name.is_from_paper(), bound.as_deref()));
        let own = self
            .own
            .iter()
            .map(|(name, bound)| (name.clone(), false, Ok(&**bound)));

        let per_step =
            4.0 * f64::EPSILON * (assumptions.fixed_point_norm + assumptions.initial_error);
        let fixed = self.operator.fixed_point_error() + per_step;
        let rounding = Rounding {
            stepsize: &self.stepsize,
            fixed,
            per_step,
            gap: assumptions.gap(),
        };
        let (at, mut bounds, mut limits) = (
            Replicates::checkpoints_to(self.steps),
            Vec::new(),
            Vec::new(),
        );
        for (name, from_paper, bound) in named.chain(own) {
            let vacuous = bound
                .ok()
                .and_then(|bound| self.vacuity(&assumptions, bound, from_paper));
            bounds.push(BoundResult {
                vacuous,
                ..BoundResult::new(name, from_paper, bound, &at)
            });
            limits.extend(
                bound
                    .ok()
                    .filter(|bound| bound.guarantee() != Guarantee::MeanSquare)
                    .map(|bound| Watched(bound, rounding)),
            );
        }
        let run = [
            ("stepsize", self.stepsize.to_string()),
            ("δ", self.delta.get().to_string()),
            ("seed", self.seed.to_string()),
        ];
        let facts = facts(&assumptions)
            .into_iter()
            .chain(run.map(|(label, value)| (label.into(), value)))
            .collect();
        let rounding = at.iter().map(|&step| rounding.at(step)).collect();
        let claims = Claims {
            name: self.name.clone(),
            command: None,
            facts,
            bounds,
            rounding,
        };

        let engine = Replicates::new(self.stepsize.clone(), self.steps, self.replicates)
            .start(&self.start)
            .seed(self.seed)
            .measure(self.quantity)
            .instructions(self.instructions);
        let summary = drive(
            &claims,
            limits
                .iter()
                .fold(engine, |engine, limit| engine.limit(limit)),
        )?;
        Ok((claims, summary))
    }

    fn vacuity(
        &self,
        assumptions: &Assumptions,
        bound: &dyn Bound,
        from_paper: bool,
    ) -> Option<String> {
        let least = bound.least_error(1..=self.steps);
        if from_paper
            && self
                .stepsize
                .family()
                .is_some_and(|family| (self.steps as f64) < family.h)
        {
            Some("the run ends before k reaches h".into())
        } else if least == f64::INFINITY {
            Some("the run ends before the bound starts".into())
        } else if assumptions
            .sure_range
            .is_some_and(|range| least >= range * (1.0 - 1e-9))
        {
            Some("the bound never falls below the sure range".into())
        } else {
            None
        }
    }
}
