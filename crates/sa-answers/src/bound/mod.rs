//! How far off can the iterate be after `k` steps?

mod advice;
mod best;
pub(crate) mod files;
pub(crate) mod text;

use std::io::{self, Write};

use sa_core::{Assumptions, Replicates, Requirement::Positive, Stepsize};
use sa_theory::{Bound, BoundName, FailureProbability, Guarantee, TheoryError};
use serde::{Serialize, Serializer};

use crate::{
    Answer, AnswerError, Column, Problem, ProblemSpec, Real, Resolved, Run, Setup, Stall,
    StepsizeChoice, StepsizeRule, Table, Units, Update, Watch, facts,
    measure::Runnable,
    present::{bound_table, fact_table, plain_table},
    stepsize::planned_guarantee,
};
pub use advice::PlannedBounds;
pub(crate) use advice::{Baseline, starts_at_the_fixed_point};
use best::Joint;
pub use best::{Best, BestFrom};

/// Asks for every bound on the error at some steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoundRequest {
    /// The model or the constants.
    pub problem: ProblemSpec,
    /// The stepsize.
    pub stepsize: StepsizeChoice,
    /// The step after which the error is that of the mean of the iterates, if there is one.
    pub polyak: Option<u64>,
    /// The failure probability of the all-time bounds.
    pub delta: FailureProbability,
    /// Whether to add Theorems 1 and 2.5 restarted at `k₀`.
    pub restart: bool,
    /// The steps.
    pub at: Vec<u64>,
    /// Whether to give only what is proved, and simulate nothing.
    pub worst_case: bool,
    /// What the amount of simulation is multiplied by.
    pub effort: f64,
    /// The seed of the simulation.
    pub seed: u64,
}

/// Every bound at the steps that were asked for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BoundAnswer {
    /// The stepsize and the norm.
    #[serde(flatten)]
    pub setup: Setup,
    /// The steps.
    pub at: Vec<u64>,
    /// The least bound that holds at all steps.
    #[serde(flatten)]
    pub best: Best,
    /// Every bound, whether or not it applies. In JSON they are keyed by name.
    #[serde(serialize_with = "by_name")]
    pub bounds: Vec<BoundCurve>,
    /// For TD(0) with features and independent draws: the exact root-mean-square error in the norm, at each
    /// step that is not too far to work out. Otherwise it is empty.
    pub exact_rms_error: Vec<Option<f64>>,
    /// The failure probability of the all-time bounds.
    pub delta: f64,
    /// The assumptions and constants used, as labelled text.
    #[serde(serialize_with = "by_label")]
    pub facts: Vec<(String, String)>,
    /// The steps at which there is no bound 1% below the initial error or, from the fixed point, the
    /// sure range. All-time bounds are judged, unless the noise allows only those in mean square.
    pub vacuous_at: Vec<u64>,
    /// The same as a sentence.
    pub advice: Option<String>,
    /// What the planned stepsize gives, if the last step is among those.
    pub planned: Option<PlannedBounds>,
    /// Whether there is a model, and the text leads with the least bound.
    #[serde(skip)]
    has_model: bool,
}

/// One bound at some steps, or the reason that it does not apply.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BoundCurve {
    /// Its name, such as `theorem-2.5`.
    pub name: String,
    /// Whether it is the paper's, rather than an envelope.
    pub from_paper: bool,
    /// Whether it applies. If so there is an `error`, and if not a `reason`.
    pub applies: bool,
    /// The bound at each step, in the problem's norm, not squared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub error: Vec<Real>,
    /// The same as a bound on every value and Q-value, where `error` is not one already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plain_error: Vec<Real>,
    /// Why it does not apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What to change, if it has blown up at one of the steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The failure probability of an all-time bound. A mean-square bound has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta: Option<f64>,
}

/// A problem whose constants have been derived.
struct Derived {
    assumptions: Assumptions,
    units: Units,
    run: Run,
    /// The operator and its start, unless there are only constants.
    model: Option<Runnable>,
}

/// The factors from the errors of the band and the model envelope to plain values, and to the norm.
struct MeasuredUnit {
    to_plain: f64,
    to_norm: f64,
}

impl Derived {
    fn stall(&self, stepsize: &Stepsize, steps: u64) -> Option<Stall> {
        let model = (self.model.as_ref()).map(|it| (&*it.operator, it.start.view()));
        Stall::find(&self.assumptions, model, stepsize, steps)
    }

    fn exact_errors(&self, stepsize: &Stepsize, at: &[u64]) -> Vec<Option<f64>> {
        let Some(model) = self.model.as_ref().filter(|_| self.run.polyak.is_none()) else {
            return Vec::new();
        };
        let mut steps = at.to_vec();
        steps.sort_unstable();
        let errors = (model.operator).exact_errors(model.start.view(), stepsize, &steps);
        if errors.is_empty() {
            return Vec::new();
        }
        let error = |step: &u64| errors.get(steps.binary_search(step).ok()?).copied();
        at.iter().map(error).collect()
    }

    /// From the problem's norm to plain values. It is 1 where there are none: with constants, and for RVI.
    fn plain_factor(&self) -> f64 {
        let factor = self.model.as_ref().and(self.units.to_plain_values());
        factor.unwrap_or(1.0)
    }

    /// Whether the entries are Q-values in a weighted max norm, as at discount 1.
    fn has_weighted_entries(&self) -> bool {
        let is_a_table = matches!(
            self.units.update,
            Update::Whole | Update::EveryState | Update::OneEntry | Update::ByVisits { .. }
        );
        is_a_table && self.assumptions.norm.weights().is_some()
    }

    /// A table's errors are measured plain, since going through its weights would lose much.
    fn measured_unit(&self) -> MeasuredUnit {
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

fn by_name<S: Serializer>(bounds: &[BoundCurve], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(bounds.iter().map(|bound| (&bound.name, bound)))
}

fn by_label<S: Serializer>(facts: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(facts.iter().map(|(label, text)| (label, text)))
}

impl BoundRequest {
    /// The steps at which bounds are given unless others are asked for.
    pub const DEFAULT_STEPS: [u64; 4] = [1000, 10_000, 100_000, 1_000_000];

    /// The request that settings stand for.
    pub fn new(settings: Resolved, at: Vec<u64>) -> Self {
        Self {
            problem: settings.problem,
            stepsize: settings.stepsize,
            polyak: settings.polyak,
            delta: settings.delta,
            restart: settings.restart,
            at,
            worst_case: false,
            effort: 1.0,
            seed: settings.seed,
        }
    }

    /// Works out the bounds. That none applies is an answer too: see [`require_a_bound`].
    ///
    /// # Errors
    ///
    /// If the problem cannot be read or gives no contraction, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<BoundAnswer, AnswerError> {
        let [answer] = self.answers([&self.at], watch)?;
        Ok(answer.noting_a_stall(watch))
    }

    /// As [`answer`](Self::answer), with a second answer for drawing curves. That one also has the steps
    /// 1, 2, 5, 10, 20, … up to the last.
    ///
    /// # Errors
    ///
    /// As `answer`.
    pub fn answer_with_curves(&self, watch: &Watch) -> Result<[BoundAnswer; 2], AnswerError> {
        let mut steps = Replicates::checkpoints_to(self.last());
        steps.extend(&self.at);
        steps.sort_unstable();
        steps.dedup();
        let [answer, curves] = self.answers([&self.at, &steps], watch)?;
        Ok([answer.noting_a_stall(watch), curves])
    }

    /// The same bounds at several lists of steps.
    fn answers<const N: usize>(
        &self,
        lists: [&[u64]; N],
        watch: &Watch,
    ) -> Result<[BoundAnswer; N], AnswerError> {
        Positive.check("the effort", self.effort)?;
        let derived = self.derive(watch)?;
        let stepsize = (self.stepsize).stepsize(&derived.assumptions, self.delta, self.last())?;
        let joint = Joint::new(self, &derived, &stepsize, watch)?;
        Ok(lists.map(|at| self.answer_at(at, &derived, &stepsize, &joint)))
    }

    fn last(&self) -> u64 {
        self.at.iter().copied().max().unwrap_or(1)
    }

    fn derive(&self, watch: &Watch) -> Result<Derived, AnswerError> {
        let problem = Problem::open(&self.problem, self.delta, watch)?;
        let run = problem.run().averaged_after(self.polyak);
        watch.stage("deriving the constants")?;
        let (assumptions, units, model) = if problem.mdp().is_some() {
            let model = Runnable::new(problem)?;
            let assumptions = model.operator.assumptions(model.start.view())?;
            let units = Units::new(model.update, &assumptions.norm);
            (assumptions, units, Some(model))
        } else {
            let (assumptions, units) = problem.assumptions_with_units()?;
            (assumptions, units, None)
        };
        watch.stage("working out the bounds")?;
        Ok(Derived {
            assumptions,
            units,
            run,
            model,
        })
    }

    fn answer_at(
        &self,
        at: &[u64],
        derived: &Derived,
        stepsize: &Stepsize,
        joint: &Joint,
    ) -> BoundAnswer {
        let (assumptions, units) = (&derived.assumptions, derived.units);
        let last = self.last();
        let bounds_of = |stepsize: &Stepsize| {
            let mut bounds = averaged_bounds_at(
                assumptions,
                (stepsize, self.polyak),
                self.delta,
                self.restart,
                at,
            );
            if let Some(factor) = units.plain_factor() {
                for bound in &mut bounds {
                    bound.add_plain_error(factor);
                }
            }
            bounds
        };
        let mut bounds = bounds_of(stepsize);
        bounds.extend(joint.curves(at));

        let baseline = Baseline::new(assumptions, planned_guarantee(assumptions, self.delta));
        let mut vacuous_at = baseline.vacuous_at(at, &bounds);
        vacuous_at.retain(|&step| !joint.says_something(step));
        let subject = if self.stepsize == StepsizeChoice::default() {
            "The default stepsize"
        } else {
            "This stepsize"
        };
        let rule = StepsizeChoice::Rule(StepsizeRule::Planned);
        let mut planned = None;
        // Where the planner has no answer either, each bound has given its reason.
        if vacuous_at.contains(&last)
            && self.stepsize != rule
            && let Ok(stepsize) = rule.stepsize(assumptions, self.delta, last)
        {
            let mut bounds = bounds_of(&stepsize);
            bounds.retain(|bound| bound.applies && !bound.from_paper);
            planned = Some(PlannedBounds {
                vacuous: baseline.vacuous_at(at, &bounds).contains(&last),
                stall: derived.stall(&stepsize, last),
                stepsize,
                bounds,
            });
        }

        let mut facts = facts(assumptions);
        facts.push(("stepsize".into(), stepsize.to_string()));
        facts.push(("δ".into(), self.delta.get().to_string()));
        units.explain(stepsize, &mut facts);
        let setup = Setup::new(assumptions, units, stepsize)
            .of_run(derived.run.clone(), derived.stall(stepsize, last));
        facts.extend(setup.run_facts());
        BoundAnswer {
            best: joint.best(at),
            exact_rms_error: derived.exact_errors(stepsize, at),
            has_model: derived.model.is_some(),
            setup,
            at: at.into(),
            advice: baseline.advice(subject, &bounds, &vacuous_at),
            bounds,
            delta: self.delta.get(),
            facts,
            vacuous_at,
            planned,
        }
    }
}

impl BoundAnswer {
    fn noting_a_stall(self, watch: &Watch) -> Self {
        if let Some(stall) = self.setup.stall {
            watch.progress.note(&stall.to_string());
        }
        self
    }
}

impl BoundCurve {
    /// A bound at the steps `at`, or the reason that there is none.
    pub fn new(
        name: String,
        from_paper: bool,
        bound: Result<&dyn Bound, &TheoryError>,
        at: &[u64],
    ) -> Self {
        Self::of(name, from_paper, bound.map_err(ToString::to_string), at)
    }

    fn of(name: String, from_paper: bool, bound: Result<&dyn Bound, String>, at: &[u64]) -> Self {
        let (reason, bound) = (bound.as_ref().err().cloned(), bound.ok());
        let delta = match bound.map(|bound| bound.guarantee()) {
            Some(Guarantee::AllTime(delta)) => Some(delta.get()),
            _ => None,
        };
        let error = match bound {
            Some(bound) => at.iter().map(|&step| Real(bound.error(step))).collect(),
            None => Vec::new(),
        };
        Self {
            name,
            from_paper,
            applies: bound.is_some(),
            error,
            plain_error: Vec::new(),
            reason,
            hint: bound
                .and_then(|bound| at.iter().find_map(|&step| bound.hint(step).map(Into::into))),
            delta,
        }
    }

    /// Whether it rests on simulated runs alone.
    pub fn is_measured(&self) -> bool {
        self.name == BestFrom::MeasuredBand.to_string()
    }

    /// Whether it bounds a moment of the noise's own order, and not the mean square.
    pub fn is_of_a_moment(&self) -> bool {
        self.name == BoundName::MomentEnvelope.to_string()
    }

    /// Sets [`plain_error`](Self::plain_error) from [`Units::plain_factor`](crate::Units::plain_factor).
    pub fn add_plain_error(&mut self, factor: f64) {
        self.plain_error = self.error.iter().map(|x| Real(x.0 * factor)).collect();
    }
}

/// Every bound at the steps `at`, or the reason that it does not apply.
pub fn bounds_at(
    assumptions: &Assumptions,
    stepsize: &Stepsize,
    delta: FailureProbability,
    restarts: bool,
    at: &[u64],
) -> Vec<BoundCurve> {
    averaged_bounds_at(assumptions, (stepsize, None), delta, restarts, at)
}

fn averaged_bounds_at(
    assumptions: &Assumptions,
    (stepsize, polyak): (&Stepsize, Option<u64>),
    delta: FailureProbability,
    restarts: bool,
    at: &[u64],
) -> Vec<BoundCurve> {
    let last = at.iter().copied().max().unwrap_or(0);
    let curve = |name: BoundName| {
        let bound = name.build_averaged(assumptions, stepsize, delta, last, polyak);
        BoundCurve::new(name.to_string(), name.is_from_paper(), bound.as_deref(), at)
    };
    BoundName::for_problem(assumptions, restarts)
        .map(curve)
        .collect()
}

/// Checks that some bound applies.
///
/// # Errors
///
/// If none does, with the reason of the most general one.
pub fn require_a_bound(bounds: &[BoundCurve]) -> Result<(), AnswerError> {
    if bounds.iter().any(|bound| bound.applies) {
        return Ok(());
    }
    match bounds.iter().find(|bound| !bound.from_paper) {
        Some(BoundCurve {
            name,
            reason: Some(reason),
            ..
        }) => Err(AnswerError::NoBound {
            reason: format!("{name} {reason}"),
        }),
        _ => Ok(()),
    }
}

impl Answer for BoundAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.has_model {
            text::best_table(out, self)?;
        }
        fact_table(out, &self.facts)?;
        writeln!(out)?;
        bound_table(out, &self.at, &[], &self.bounds)?;
        plain_table(out, &self.at, &self.bounds)?;
        text::exact_table(out, &self.at, &self.exact_rms_error)?;
        if let Some(advice) = &self.advice {
            writeln!(out, "\n{advice}")?;
        }
        match &self.planned {
            Some(planned) => planned.write_text(out, &self.at, &self.setup.units),
            None => Ok(()),
        }
    }

    /// A row for each step, and a column for each bound that applies.
    fn table(&self) -> Table {
        let mut table = Table::default().with("step", Column::Count(self.at.clone()));
        let numbers = |errors: &[Real]| Column::Number(errors.iter().map(|x| Some(x.0)).collect());
        if self.has_model {
            table = table.with("best", numbers(&self.best.error));
        }
        let own = self.bounds.iter().map(|bound| ("", bound));
        let planned = self.planned.iter().flat_map(|planned| &planned.bounds);
        let all = own.chain(planned.map(|bound| ("planned ", bound)));
        for (prefix, bound) in all.filter(|(_, bound)| bound.applies) {
            let name = format!("{prefix}{}", bound.name);
            table = table.with(&name, numbers(&bound.error));
            if !bound.plain_error.is_empty() {
                table = table.with(&format!("{name} plain"), numbers(&bound.plain_error));
            }
        }
        table
    }
}
