//! What a certified run proves.

use std::io::{self, Write};

use sa_experience::{Goal, Interval};
use sa_mdp::Objective;
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::Stopped;
use crate::{
    Answer, Real, StateValues, Table, Watch,
    certify::{NamedTableError, goal_in_full, policy_bound_key, start_json},
    present::{Outward, printable, span},
    short_up,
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

/// What a run along episodes proves from the start, or any run proves of the gain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FromStart {
    /// Whether the values are gains: average rewards of a step, from any state.
    pub is_gain: bool,
    /// The best value in the counted model.
    pub estimate: f64,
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
        map.serialize_entry(policy_bound_key(self.objective), &self.policy_bound)?;
        map.end()
    }
}

/// The best certificate of a run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug, Serialize)]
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
    /// Along episodes, the bounds from the start. For the average reward, those on the gain.
    #[serde(flatten)]
    pub from_start: Option<FromStart>,
    /// The error of the Q-table that was audited. The policy is then that table's greedy one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q_error: Option<NamedTableError>,
    /// The values and the policy. From counts, each number is the middle of its interval.
    #[serde(flatten)]
    pub by_state: StateValues,
}

impl LearnAnswer {
    fn goal(&self) -> String {
        let relative = self.relative_epsilon.map(Goal::Relative);
        goal_in_full(relative.unwrap_or(Goal::Absolute(self.epsilon)))
    }

    pub(super) fn noting_shortfall(self, watch: &Watch) -> Self {
        if let Some(why) = self.stopped.shortfall() {
            watch.progress.note(&format!(
                "{why}: ε = {} was not reached, and this is the best certificate so far",
                self.goal()
            ));
        }
        self
    }

    fn write_claims(&self, out: &mut dyn Write) -> io::Result<()> {
        let (delta, radius) = (self.delta, short_up(self.radius.0));
        let loss = self.policy_loss.map(|loss| short_up(loss.0));
        if let Some(start) = &self.from_start {
            let digits = Outward::of(start.value);
            let bound = match start.objective {
                Objective::Rewards => format!("earns at least {}", digits.down(start.policy_bound)),
                Objective::Costs => format!("costs at most {}", digits.up(start.policy_bound)),
            };
            let (value, loss) = (span(start.value), loss.unwrap_or_default());
            if start.is_gain {
                writeln!(
                    out,
                    "Except with probability {delta}, the best long-run average from any state is in {value}."
                )?;
                return writeln!(out, "The policy {bound} a step, and loses at most {loss}.");
            }
            writeln!(
                out,
                "Except with probability {delta}, the best value from the start is in {value}."
            )?;
            writeln!(
                out,
                "From there the policy {bound}, and loses at most {loss}."
            )?;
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
        self.by_state.write_text(out)?;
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
        writeln!(out, "\nTaken as declared{source}:")?;
        for fact in &self.declared {
            writeln!(out, "- {}", printable(fact))?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        self.by_state.table(self.certified)
    }
}
