//! Which stepsize, and how many steps?

use std::io::{self, Write};

use sa_core::Stepsize;
use sa_theory::{FailureProbability, Guarantee, Planner};
use serde::{Serialize, Serializer};

use crate::{
    Answer, AnswerError, Column, Problem, ProblemSpec, Resolved, Setup, StepsizeChoice, Table,
    Watch, present::fact_table, short, short_up,
};

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// The fewest steps that guarantee this error, in the problem's norm.
    Error(f64),
    /// The least error that this many steps guarantee.
    Budget(u64),
}

/// Asks for a stepsize and a number of steps.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    /// The model or the constants.
    pub problem: ProblemSpec,
    /// The planner chooses, unless this [is fixed](StepsizeChoice::is_fixed).
    pub stepsize: StepsizeChoice,
    /// The error or the budget.
    pub goal: Goal,
    /// The sense in which the error is guaranteed.
    pub guarantee: Guarantee,
}

/// A stepsize and a number of steps, with the error that they guarantee.
#[derive(Clone, Debug, Serialize)]
pub struct PlanAnswer {
    /// The stepsize's parts, its scale and the norm.
    #[serde(flatten)]
    pub setup: Setup,
    /// The stepsize.
    #[serde(skip)]
    pub stepsize: Stepsize,
    /// The steps to take.
    pub steps: u64,
    /// The error that was asked for or, for a budget, the error reached.
    pub epsilon: f64,
    /// The error that is guaranteed, in the problem's norm.
    pub error: f64,
    /// The same as a bound on every value and Q-value.
    pub plain_error: f64,
    /// The failure probability. A guarantee in root mean square has none.
    pub delta: Option<f64>,
    /// The steps that the best of the paper's theorems asks, if any applies.
    #[serde(serialize_with = "as_whole")]
    pub paper_steps: Option<f64>,
    /// That theorem.
    pub paper_theorem: Option<String>,
    /// Its stepsize.
    #[serde(skip)]
    pub paper_stepsize: Option<Stepsize>,
}

/// A number of steps as an integer, unless it is too large for one.
fn as_whole<S: Serializer>(steps: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *steps {
        Some(steps) if steps < 9e18 => serializer.serialize_u64(steps as u64),
        steps => steps.serialize(serializer),
    }
}

impl PlanRequest {
    /// The request that settings stand for, with probability `1 − δ`.
    pub fn new(settings: Resolved, goal: Goal) -> Self {
        Self {
            problem: settings.problem,
            stepsize: settings.stepsize,
            goal,
            guarantee: Guarantee::AllTime(settings.delta),
        }
    }

    /// Makes the plan.
    ///
    /// # Errors
    ///
    /// If the problem cannot be read, no envelope reaches the goal, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        let stated = match self.guarantee {
            Guarantee::AllTime(delta) => Some(delta),
            Guarantee::MeanSquare => None,
        };
        let delta = stated.unwrap_or_default();
        let problem = Problem::open(&self.problem, delta, watch)?;
        watch.stage("deriving the constants")?;
        let (assumptions, units) = problem.assumptions_with_units()?;
        watch.stage("planning")?;
        let mut planner = Planner::new(&assumptions, self.guarantee);
        if self.stepsize.is_fixed() {
            // Only a planned stepsize depends on the last step.
            planner = planner.with_stepsize(self.stepsize.stepsize(&assumptions, delta, 1)?);
        }
        let (plan, epsilon) = match self.goal {
            Goal::Error(epsilon) => (planner.for_error(epsilon)?, Some(epsilon)),
            Goal::Budget(steps) => (planner.for_budget(steps)?, None),
        };
        let epsilon = epsilon.unwrap_or(plan.error);
        let paper = planner.by_paper(epsilon);
        Ok(PlanAnswer {
            setup: Setup::new(&assumptions, units, &plan.stepsize),
            stepsize: plan.stepsize,
            steps: plan.steps,
            epsilon,
            error: plan.error,
            plain_error: plan.error * units.plain_factor().unwrap_or(1.0),
            delta: stated.map(FailureProbability::get),
            paper_steps: paper.as_ref().map(|paper| paper.steps),
            paper_theorem: paper.as_ref().map(|paper| paper.theorem.to_string()),
            paper_stepsize: paper.map(|paper| paper.stepsize),
        })
    }
}

impl PlanAnswer {
    fn by_paper(&self) -> Option<String> {
        Some(format!(
            "{} steps of {}, by {}",
            short(self.paper_steps?),
            self.setup.units.describe(self.paper_stepsize.as_ref()?),
            self.paper_theorem.as_ref()?
        ))
    }
}

impl Answer for PlanAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Setup { units, norm, .. } = &self.setup;
        let sense = match self.delta {
            Some(delta) => format!("except with probability {delta}"),
            None => "in root mean square".into(),
        };
        let mut facts = vec![
            ("steps".into(), self.steps.to_string()),
            ("stepsize".into(), self.stepsize.to_string()),
        ];
        facts.extend(units.learning_rate(&self.stepsize));
        let error = format!(
            "at most {} in the {norm} norm, {sense}",
            short_up(self.error)
        );
        facts.push(("error".into(), error));
        let plain = [
            ("unweighted", "entry", units.entry_factor),
            ("in plain values", "state's value", units.value_factor),
        ];
        for (label, what, factor) in plain {
            if let Some(factor) = factor {
                let most = short_up(self.error * factor);
                facts.push((
                    label.into(),
                    format!("no {what} is off by more than {most}"),
                ));
            }
        }
        let by_paper = self.by_paper();
        let by_paper = by_paper.unwrap_or("nothing: none of its theorems applies".into());
        facts.push(("the paper asks".into(), by_paper));
        fact_table(out, &facts)
    }

    /// One row.
    fn table(&self) -> Table {
        let numbers = [
            ("beta", self.setup.beta),
            ("h", self.setup.h),
            ("power", self.setup.power),
            ("scale", Some(self.setup.units.scale)),
            ("error", Some(self.error)),
            ("plain_error", Some(self.plain_error)),
            ("delta", self.delta),
        ];
        let mut table = Table::default().with("steps", Column::Count(vec![self.steps]));
        for (name, number) in numbers {
            table = table.with(name, Column::Number(vec![number]));
        }
        table
    }
}
