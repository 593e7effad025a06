//! What live episodes prove about one policy.

use std::io::{self, Write};

use crate::certify::goal_json;
use crate::present::is_vacuous;
use sa_experience::Interval;
use sa_report::{Answer, Axis, Table, draw_intervals, fact_table, in_full, printable, short_up};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::EvaluateRequest;
use crate::{
    Stopped,
    present::{Estimated, MoreData, measure, write_list},
};

/// An interval is exact if its width is only this share of its size, as when a model's paths allow one return.
const EXACT: f64 = 1e-9;

/// A policy's value from the start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateAnswer {
    /// What was asked.
    pub request: EvaluateRequest,
    /// The mean return. It holds except with probability `δ`, however the run stopped.
    pub start: Estimated,
    /// Why the run stopped. One that has not counts as interrupted.
    pub stopped: Stopped,
    /// About how many more episodes would reach `ε`, unless it is reached or no number is in sight.
    pub needs: Option<MoreData>,
    /// The episodes that finished.
    pub episodes: u64,
    /// All the steps.
    pub samples: u64,
    /// All that the interval rests on, in words.
    pub assumes: Vec<String>,
}

impl EvaluateAnswer {
    /// Whether `ε` was reached or, if none was given, the run went on to its cap.
    pub fn certified(&self) -> bool {
        let has_no_goal = self.request.epsilon.is_none();
        self.stopped == Stopped::Certified || has_no_goal && self.stopped == Stopped::Budget
    }

    /// Whether the interval is all but the whole range of returns.
    pub fn is_vacuous(&self) -> bool {
        let (width, size) = (self.start.value.width(), self.start.value.magnitude());
        width > EXACT * size && is_vacuous(width, self.request.returns)
    }

    /// Why this is not what was asked for, if it is not.
    pub fn shortfall(&self) -> Option<String> {
        let why = self.stopped.shortfall().filter(|_| !self.certified())?;
        let more = self.needs.map(|needs| format!("; it needs {needs}"));
        Some(match self.request.epsilon {
            Some(goal) => format!(
                "ε = {goal} is not reached ({why}){}; the interval holds",
                more.unwrap_or_default()
            ),
            None => format!("{why}; the interval holds"),
        })
    }
}

impl Serialize for EvaluateAnswer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let request = &self.request;
        let Interval { low, high } = request.returns;
        let keys = json!({
            "certified": self.certified(),
            "stopped": self.stopped,
            "start": self.start,
            "vacuous": self.is_vacuous(),
            "epsilon": request.epsilon.map(goal_json),
            "needs": self.needs,
            "names": {"policy": request.names.policy, "data": request.names.data},
            "objective": request.objective,
            "discount": request.discount,
            "horizon": request.horizon,
            "return_range": [low, high],
            "delta": request.delta.get(),
            "episodes": self.episodes,
            "samples": self.samples,
            "assumes": self.assumes,
        });
        keys.serialize(serializer)
    }
}

impl Answer for EvaluateAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let request = &self.request;
        let (policy, data) = (
            printable(&request.names.policy),
            printable(&request.names.data),
        );
        writeln!(out, "How good is {policy}, judged by {data}?")?;
        let delta = in_full(request.delta.get());
        writeln!(
            out,
            "Its value lies in {}, except with probability {delta}.",
            self.start
        )?;
        if self.is_vacuous() {
            writeln!(out, "That is vacuous: the range of returns says as much.")?;
        }
        writeln!(out)?;
        let possible = Estimated::from(request.returns);
        let rows = [self.start.row("value"), possible.row("possible")];
        draw_intervals(out, &Axis::linear("value"), &rows)?;
        writeln!(out)?;

        let mut error = short_up(self.start.value.width() / 2.0);
        if let Some(goal) = request.epsilon {
            let how = if self.certified() {
                "within"
            } else {
                "NOT within"
            };
            error += &format!(", which is {how} ε = {goal}");
        }
        let horizon = request.horizon.map(u64::from);
        let facts = [
            (
                "value",
                measure(request.objective, Some(request.discount), horizon),
            ),
            ("half-width", error),
            (
                "data",
                format!("{} episodes, {} steps", self.episodes, self.samples),
            ),
        ];
        fact_table(out, &facts.map(|(label, text)| (label.into(), text)))?;
        write_list(out, "Assumed:", &self.assumes)
    }

    fn table(&self) -> Table {
        Estimated::table(&[("policy", self.start)])
    }
}
