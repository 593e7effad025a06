//! What a certified run proves.

use std::io::{self, Write};

use sa_core::Real;
use sa_experience::{Goal, Interval};
use sa_mdp::Objective;
use sa_report::{Answer, Table, aligned, printable, short_up};
use sa_theory::FailureProbability;
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::present::write_list;
use crate::{
    StateValues, Watch,
    certify::{
        NamedStart, NamedTableError, estimate_in_words, goal_in_full, policy_bound_key, start_json,
        uncovered_in_words,
    },
    present::{Horizon, Object, Outward, span},
};

/// How a run samples, and what it stops by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LearnMethod {
    /// It counts each pair's outcomes, draws where that helps, and stops by the bracket.
    #[default]
    Counts,
    /// It runs the iteration, and stops by the residual certificate.
    Residual,
    /// It can only reset and step, and stops when its policy loses little from the start.
    Episodes,
}

/// Why a certified run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stopped {
    /// It reached `ε`.
    Certified,
    /// Some pair drew all the samples that it may.
    Budget,
    /// The caller stopped it.
    Interrupted,
    /// Rounding forbids so small an `ε`.
    Rounding,
    /// The best gain seems to differ between states, so that one interval cannot close on it.
    GainsDiffer,
}

impl Stopped {
    /// Why `ε` was not reached, if it was not.
    pub fn shortfall(self) -> Option<&'static str> {
        match self {
            Self::Certified => None,
            Self::Budget => Some("the budget is spent"),
            Self::Interrupted => Some("interrupted"),
            Self::Rounding => Some("rounding puts so small an error out of reach"),
            Self::GainsDiffer => Some("the best gain seems to differ between states"),
        }
    }
}

/// What a run along episodes proves from the start, or any run proves of the gain.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FromStart {
    /// Whether the values are gains: average rewards of a step, from any state.
    pub is_gain: bool,
    /// The best guess at the best value, if the steps support one.
    pub estimate: Option<f64>,
    /// The share of the policy's visits that no step shows.
    pub uncovered: f64,
    /// The true best value.
    pub value: Interval,
    /// The least that the policy earns or, with costs, the most that it pays.
    pub policy_bound: f64,
    /// Which of the two.
    pub objective: Objective,
}

impl Serialize for FromStart {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("start", &start_json(self.estimate, self.value))?;
        map.serialize_entry("uncovered", &self.uncovered)?;
        map.serialize_entry(policy_bound_key(self.objective), &self.policy_bound)?;
        map.end()
    }
}

/// Each state's id, and the interval of its true value. It serialises to `lower` and `upper`.
#[derive(Clone, Debug, PartialEq)]
pub struct StateIntervals(pub Vec<(String, Interval)>);

impl Serialize for StateIntervals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let states = self.0.iter();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(
            "lower",
            &Object(states.clone().map(|(id, it)| (id, Real(it.low)))),
        )?;
        map.serialize_entry("upper", &Object(states.map(|(id, it)| (id, Real(it.high)))))?;
        map.end()
    }
}

/// The best certificate of a run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LearnAnswer {
    /// Whether `ε` was reached.
    pub certified: bool,
    /// A bound on the error of every value and Q-value.
    pub radius: Real,
    /// The error that was asked for. For a relative one, what it surely comes to.
    pub epsilon: f64,
    /// The share that was asked for, if `ε` was relative.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_epsilon: Option<f64>,
    /// The failure probability.
    pub delta: f64,
    /// The most samples that any pair drew.
    pub samples_per_pair: u64,
    /// The samples that all pairs drew.
    pub samples: u64,
    /// The most that the policy can lose from any state or, along episodes, from the start. There is
    /// none if the policy was given.
    pub policy_loss: Option<Real>,
    /// With features, their weights. The radius is then from the values of the TD fixed point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<Vec<f64>>,
    /// Why the run ended.
    pub stopped: Stopped,
    /// How it learnt.
    pub method: LearnMethod,
    /// What the run took on trust.
    pub declared: Vec<String>,
    /// Whether it took that from a model, as if a user had declared it.
    #[serde(skip)]
    pub is_of_a_model: bool,
    /// The horizon, if there is one, and the policy at each of its steps.
    #[serde(flatten)]
    pub horizon: Option<Horizon>,
    /// Along episodes or from given start states, the bounds from the start. For the average reward, those on the gain.
    #[serde(flatten)]
    pub from_start: Option<FromStart>,
    /// Along episodes, what the start is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<NamedStart>,
    /// The error of the Q-table that was audited. The policy is then that table's greedy one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q_error: Option<NamedTableError>,
    /// From counts, the intervals of the values.
    #[serde(flatten)]
    pub intervals: Option<StateIntervals>,
    /// From counts that have not reached `ε`: the counted model's values, whether or not they are fair estimates.
    #[serde(rename = "counted_values", serialize_with = "only_values")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted: Option<StateValues>,
    /// The values and the policy. From counts, each number is the counted model's, but for a simulator that has
    /// reached `ε`, where it is the middle of its interval. Short of `ε`, a number that is no estimate is NaN.
    #[serde(flatten)]
    pub by_state: StateValues,
}

fn only_values<S: Serializer>(all: &Option<StateValues>, serializer: S) -> Result<S::Ok, S::Error> {
    let states = all.iter().flat_map(|all| {
        let values = all.values.iter().enumerate();
        values.map(|(state, &value)| (all.mdp.state_name(state), Real(value)))
    });
    serializer.collect_map(states)
}

impl LearnAnswer {
    /// The answer of a run that has proved nothing of these values yet.
    pub fn new(by_state: StateValues, goal: Goal, delta: FailureProbability) -> Self {
        Self {
            certified: false,
            radius: Real(f64::INFINITY),
            epsilon: goal.error([]),
            relative_epsilon: match goal {
                Goal::Absolute(_) => None,
                Goal::Relative(share) => Some(share),
            },
            delta: delta.get(),
            samples_per_pair: 0,
            samples: 0,
            policy_loss: None,
            weights: None,
            stopped: Stopped::Interrupted,
            method: LearnMethod::default(),
            declared: Vec::new(),
            is_of_a_model: false,
            horizon: None,
            from_start: None,
            start_from: None,
            q_error: None,
            intervals: None,
            counted: None,
            by_state,
        }
    }

    /// What the text and the table show.
    fn shown(&self) -> &StateValues {
        self.counted.as_ref().unwrap_or(&self.by_state)
    }

    fn goal(&self) -> String {
        let relative = self.relative_epsilon.map(Goal::Relative);
        goal_in_full(relative.unwrap_or(Goal::Absolute(self.epsilon)))
    }

    /// The same answer, once `watch` has heard why it falls short, if it does.
    #[must_use]
    pub fn noting_shortfall(self, watch: &Watch) -> Self {
        if let Some(why) = self.stopped.shortfall() {
            watch.progress.note(&format!(
                "{why}: ε = {} was not reached, and this is the best certificate so far",
                self.goal()
            ));
        }
        self
    }

    /// Where the bounds are still wide, their digits would leave nothing of the values.
    fn write_guesses(&self, intervals: &StateIntervals, out: &mut dyn Write) -> io::Result<()> {
        let headings = ["state", "counted value", "true value", "action"];
        let columns = headings.len() - usize::from(self.by_state.choices.is_none());
        let row = |(state, (id, interval)): (usize, &(String, Interval))| {
            let value = estimate_in_words(Some(self.shown().values[state]), *interval);
            let action = self.by_state.action(state).unwrap_or("(end)".into());
            [id.clone(), value, span(*interval), action.into()][..columns].to_vec()
        };
        let header = headings.map(String::from)[..columns].to_vec();
        aligned(
            out,
            [header]
                .into_iter()
                .chain(intervals.0.iter().enumerate().map(row)),
        )
    }

    fn write_claims(&self, out: &mut dyn Write) -> io::Result<()> {
        let (delta, radius) = (self.delta, short_up(self.radius.0));
        let loss = self.policy_loss.map(|loss| short_up(loss.0));
        if let Some(start) = &self.from_start {
            let digits = Outward::of(start.value);
            let (verb, bound) = digits.guaranteed(start.objective, start.policy_bound);
            let bound = format!("{verb} {bound}");
            let (value, loss) = (span(start.value), loss.unwrap_or_default());
            if start.is_gain {
                writeln!(
                    out,
                    "Except with probability {delta}, the best long-run average from any state is in {value}."
                )?;
                return writeln!(out, "The policy {bound} a step, and loses at most {loss}.");
            }
            let whence = self
                .start_from
                .as_ref()
                .map(NamedStart::in_brief)
                .unwrap_or_default();
            let whence = printable(&whence);
            writeln!(
                out,
                "Except with probability {delta}, the best value from the start{whence} is in {value}."
            )?;
            writeln!(
                out,
                "From there the policy {bound}, and loses at most {loss}."
            )?;
            if start.uncovered > 0.0 {
                let share = uncovered_in_words(start.uncovered);
                writeln!(out, "Of its visits, no step shows {share}.")?;
            }
            return writeln!(
                out,
                "The values above are explored only as far as that needs: each is within {radius}."
            );
        }
        let truth = if self.weights.is_some() {
            "the TD fixed point's"
        } else {
            "the true one"
        };
        writeln!(
            out,
            "Except with probability {delta}, every value is within {radius} of {truth}."
        )?;
        let mut policy = "The policy";
        if let Some(error) = &self.q_error {
            writeln!(
                out,
                "Your table's largest error is {}.",
                printable(&error.to_string())
            )?;
            policy = "Its greedy policy, shown above,";
        }
        match loss {
            Some(loss) => writeln!(out, "{policy} then loses at most {loss}."),
            None => Ok(()),
        }
    }
}

impl Answer for LearnAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.intervals.as_ref().filter(|_| !self.certified) {
            Some(intervals) => self.write_guesses(intervals, out)?,
            None => self.by_state.write_text(out)?,
        }
        if let Some(horizon) = &self.horizon {
            writeln!(out, "\n{horizon}")?;
        }
        let verdict = if self.certified {
            "Certified"
        } else {
            "NOT certified"
        };
        let (all, most) = (self.samples, self.samples_per_pair);
        let samples = match self.method {
            LearnMethod::Counts => format!("{all} samples, at most {most} of any pair"),
            LearnMethod::Residual => format!("{most} samples a pair"),
            LearnMethod::Episodes => format!("{all} steps"),
        };
        writeln!(out, "\n{verdict} to ε = {}, after {samples}.", self.goal())?;
        self.write_claims(out)?;
        let source = if self.is_of_a_model {
            ", from the exact model"
        } else {
            ""
        };
        write_list(out, &format!("Taken as declared{source}:"), &self.declared)
    }

    fn table(&self) -> Table {
        Horizon::table(self.horizon.as_ref(), self.shown().table(self.certified))
    }
}
