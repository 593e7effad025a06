//! A plan, and how it is shown.

use std::io::{self, Write};

use sa_core::Stepsize;
use serde::{Serialize, Serializer};

use crate::{
    Alternative, Alternatives, Answer, BandEffort, Column, Comparison, Effort, Setup, Table,
    Update, present::fact_table, short, short_up,
};

/// A stepsize and a number of steps, with the error that they guarantee.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
    /// The most that the greedy policy loses from the start, if that was asked for. `epsilon` is then an error
    /// that would ensure it, and which a measured plan need not reach: its `error` is NaN.
    pub loss: Option<f64>,
    /// What `epsilon` is an error in.
    pub epsilon_in: EpsilonIn,
    /// The share of the largest value that was asked for, if `epsilon` was a percentage.
    pub relative_epsilon: Option<f64>,
    /// The error that is guaranteed, in the problem's norm.
    pub error: f64,
    /// The same as a bound on every value and Q-value. There is none for RVI Q-learning.
    pub plain_error: Option<f64>,
    /// The failure probability. A guarantee in root mean square has none.
    pub delta: Option<f64>,
    /// Whether the error that a budget buys is not even 1% below the initial error.
    pub vacuous: bool,
    /// Whether the plan was measured, and bounds the last step from the given start. If not, it is
    /// proved.
    pub measured: bool,
    /// Whether it was proved from this model's own covariance. A plan that is neither is the worst-case one.
    pub from_model: bool,
    /// The measured band that such a plan starts from, if any. Its `steps` are those at which it does, which are the
    /// plan's own if the band meets the goal by itself.
    pub band: Option<BandEffort>,
    /// Plans of the same kind at a constant rate, and with averaging.
    #[serde(flatten)]
    pub alternatives: Alternatives,
    /// Why there is no measured plan, if one was looked for.
    pub not_measured: Option<String>,
    /// What was simulated in looking for one.
    pub simulation: Option<Effort>,
    /// The worst-case plan, if an envelope gives one.
    pub worst_case: Option<Schedule>,
    /// Why none does.
    pub no_worst_case: Option<String>,
    /// For a budget too long to measure: a measured plan of fewer steps that guarantees a smaller error.
    pub shorter: Option<Schedule>,
    /// The plan with the best worst case, if its stepsize is too small to learn and the default stands in
    /// its place. `default` then compares those two.
    pub passed_over: Option<Schedule>,
    /// How the default stepsize fared in simulation, if it was run beside another.
    pub default: Option<Comparison>,
    /// The default stepsize, if it may do better on this model but was not run.
    #[serde(skip)]
    pub untried_default: Option<Stepsize>,
    /// The steps that the best of the paper's theorems asks, if any applies.
    #[serde(serialize_with = "as_whole")]
    pub paper_steps: Option<f64>,
    /// That theorem.
    pub paper_theorem: Option<String>,
    /// Its stepsize.
    #[serde(skip)]
    pub paper_stepsize: Option<Stepsize>,
}

/// What a plan's `epsilon` is an error in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EpsilonIn {
    /// Every value and Q-value.
    PlainValues,
    /// The problem's norm: with constants alone, and for RVI Q-learning.
    Norm,
}

/// The bare numbers of a plan.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// The stepsize.
    #[serde(flatten)]
    pub stepsize: Stepsize,
    /// The steps to take.
    pub steps: u64,
    /// The error that is guaranteed, in the problem's norm.
    pub error: f64,
}

/// A number of steps as an integer, unless it is too large for one.
fn as_whole<S: Serializer>(steps: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *steps {
        Some(steps) if steps < 9e18 => serializer.serialize_u64(steps as u64),
        steps => steps.serialize(serializer),
    }
}

impl PlanAnswer {
    fn describe(&self, plan: &Schedule) -> String {
        format!(
            "{} steps of {}, for an error of at most {}",
            plan.steps,
            self.setup.units.describe(&plan.stepsize),
            short_up(plan.error * self.plain_factor().unwrap_or(1.0))
        )
    }

    fn describe_alternative(&self, plan: &Alternative) -> String {
        let stepsize = self.setup.units.describe(&plan.stepsize);
        let mut text = format!("{} steps of {stepsize}", plan.steps);
        if let Some(step) = plan.polyak {
            text += &format!(", and the mean of the iterates after step {step}");
        }
        match plan.epsilon {
            Some(error) => format!("{text}, for an error of at most {}", short_up(error)),
            None => text,
        }
    }

    /// The factor from the norm to the plain values that errors are shown in, if they differ.
    fn plain_factor(&self) -> Option<f64> {
        let is_plain = self.epsilon_in == EpsilonIn::PlainValues;
        self.setup.units.plain_factor().filter(|_| is_plain)
    }

    /// The guarantee: first in the terms of `ε`, and then in any other.
    fn errors(&self) -> Vec<(String, String)> {
        let Setup { units, norm, .. } = &self.setup;
        let sense = match self.delta {
            Some(delta) => format!("except with probability {delta}"),
            None => "in root mean square".into(),
        };
        if let Some(loss) = self.loss {
            let text = format!(
                "the greedy policy's is at most {} from the start, {sense}",
                short_up(loss)
            );
            return vec![("loss".into(), text)];
        }
        let in_norm = format!("at most {} in the {norm} norm", short_up(self.error));
        let in_values = |factor: f64| {
            let what = units.value_factor.map_or("entry", |_| "state's value");
            let error = self.plain_error.unwrap_or(self.error * factor);
            format!("at most {} in every {what}", short_up(error))
        };
        let (first, second) = match (self.plain_factor(), units.plain_factor()) {
            (Some(factor), _) => (in_values(factor), Some(("in the norm", in_norm))),
            (None, Some(factor)) => (in_norm, Some(("in plain values", in_values(factor)))),
            (None, None) if units.update == Update::Relative => {
                let text = "no bound: the error leaves open a constant that all Q-values share";
                (in_norm, Some(("in plain values", text.into())))
            }
            (None, None) => (in_norm, None),
        };
        let relative = self.relative_epsilon.map(|share| {
            let whole = match (self.plain_error, units.update) {
                (Some(_), _) => "the largest value",
                (None, Update::Gradient { .. }) => "the length of the minimiser",
                (None, _) => "half the span of the values",
            };
            (
                "ε",
                format!(
                    "{}: {}% of {whole}",
                    short(self.epsilon),
                    short(100.0 * share)
                ),
            )
        });
        let lines = [
            Some(("error", format!("{first}, {sense}"))),
            second,
            relative,
        ];
        let lines = lines.into_iter().flatten();
        lines.map(|(label, text)| (label.into(), text)).collect()
    }

    /// What kind of plan this is, and the others beside it.
    fn kinds(&self) -> Vec<(String, String)> {
        let mut facts = Vec::new();
        let mut add = |label: &str, text: String| facts.push((label.into(), text));
        if self.vacuous {
            add(
                "vacuous",
                "that is no better than the initial error: this plan needs more steps to say anything"
                    .into(),
            );
        }
        if let Some(effort) = self.simulation.filter(|_| self.measured) {
            let (runs, seed) = (effort.runs, effort.seed);
            let scope = "for the last step, on this model and from this start";
            add(
                "measured",
                format!("{scope}; tested on {runs} fresh runs (seed {seed})"),
            );
        }
        if let Some(reason) = &self.not_measured {
            let proved = "this plan is proved from the model's covariance";
            let instead = match (self.from_model, self.band) {
                (true, Some(band)) if band.steps == self.steps => format!(
                    "this plan is read from a band that holds {} runs (seed {})",
                    band.runs, band.seed
                ),
                (true, Some(band)) => format!(
                    "{proved}, and the band measured at step {} on {} runs (seed {})",
                    band.steps, band.runs, band.seed
                ),
                (true, None) => proved.into(),
                (false, _) => "this is the worst-case plan".into(),
            };
            let label = self.band.map_or("not measured", |_| "not tested");
            add(label, format!("{reason}, so {instead}"));
        }
        if let Some(plan) = &self.alternatives.constant_rate {
            add("or a constant rate", self.describe_alternative(plan));
        }
        if let Some(plan) = &self.alternatives.averaged {
            add("or averaging", self.describe_alternative(plan));
        }
        match (&self.worst_case, &self.no_worst_case) {
            _ if !self.measured && !self.from_model => {}
            (Some(plan), _) => add("worst-case plan", self.describe(plan)),
            (None, Some(reason)) => add("worst-case plan", format!("none: {reason}")),
            (None, None) => {}
        }
        if let Some(plan) = &self.shorter {
            add(
                "fewer steps do better",
                format!("measured: {}", self.describe(plan)),
            );
        }
        if let Some(plan) = &self.passed_over {
            let why = "has a better worst case, but is too small to learn";
            add("passed over", format!("{}: it {why}", self.describe(plan)));
        }
        if let Some(text) = self.of_the_default() {
            add("the default stepsize", text);
        }
        facts
    }

    fn of_the_default(&self) -> Option<String> {
        let units = &self.setup.units;
        if let Some(default) = &self.untried_default {
            return Some(format!(
                "{} was not run, and often does better: this plan's is best only for the worst case",
                units.describe(default)
            ));
        }
        let default = self.default.as_ref()?;
        let is_partial = default.steps < self.steps;
        let verdict = match (default.does_better, is_partial) {
            (true, false) => "does better",
            (true, true) => "does better as far as was simulated",
            (false, false) => "does no better",
            (false, true) => "does no better as far as was simulated",
        };
        let (measure, theirs, ours) =
            if default.does_better && default.rms_error >= default.plan_rms_error {
                ("1 − δ quantile", default.quantile, default.plan_quantile)
            } else {
                ("rms error", default.rms_error, default.plan_rms_error)
            };
        let other = (self.passed_over.as_ref()).map_or("this plan's", |_| "that one's");
        let factor = self.plain_factor().unwrap_or(1.0);
        Some(format!(
            "{} {verdict}: {measure} {} against {other} {}, in {} runs of {} steps",
            units.describe(&default.stepsize),
            short(theirs.0 * factor),
            short(ours.0 * factor),
            default.runs,
            default.steps
        ))
    }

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
        let mut facts = vec![
            ("steps".into(), self.steps.to_string()),
            ("stepsize".into(), self.stepsize.to_string()),
        ];
        facts.extend(self.setup.units.learning_rate(&self.stepsize));
        facts.extend(self.errors());
        facts.extend(self.setup.run_facts());
        facts.extend(self.kinds());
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
            ("error", Some(self.error).filter(|error| !error.is_nan())),
            ("plain_error", self.plain_error),
            ("delta", self.delta),
        ];
        let mut table = Table::default().with("steps", Column::Count(vec![self.steps]));
        for (name, number) in numbers {
            table = table.with(name, Column::Number(vec![number]));
        }
        table.with("measured", Column::Flag(vec![self.measured]))
    }
}
