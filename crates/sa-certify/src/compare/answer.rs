//! What some data prove about the difference of two policies.

use crate::present::is_vacuous;
use sa_experience::Interval;
use sa_mdp::Objective;
use sa_theory::FailureProbability;
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::present::{Estimated, MoreData, Object};

/// Two policies' values from the start. The three intervals hold together, except with probability `delta`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CompareAnswer {
    /// What the user calls the policies and the data.
    pub names: Compared,
    /// The policy's value less the baseline's. With costs, the better policy makes it negative.
    pub difference: Estimated,
    /// The policy's value.
    pub start: Estimated,
    /// The baseline's value.
    pub baseline: Estimated,
    /// What gave each end of the difference.
    pub methods: Methods,
    /// The policy's action in each state, by their ids, if it was found from the data.
    pub policy: Option<Vec<(String, Option<String>)>>,
    /// While it is undecided: about how much more data would decide, unless no amount is in sight.
    pub needs: Option<MoreData>,
    /// Whether the values are rewards or costs.
    pub objective: Objective,
    /// The discount, or `None` for the average reward.
    pub discount: Option<f64>,
    /// How many rewards of an episode count, if not all.
    pub horizon: Option<u64>,
    /// The range of one policy's returns.
    pub return_range: Interval,
    /// The probability that any of the intervals is wrong.
    pub delta: f64,
    /// The episodes of both policies.
    pub episodes: u64,
    /// Their steps.
    pub samples: u64,
    /// All that the intervals rest on, in words.
    pub assumes: Vec<String>,
    /// What else the reader should know, such as what would narrow the intervals.
    pub notes: Vec<String>,
    /// What the steps show to be false, if they refute an assumption. The intervals are then the whole range.
    pub withdrawn: Option<String>,
}

/// The names in the question: "Is `policy` better than `baseline`, judged by `data`?"
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Compared {
    /// Such as `new.csv`.
    pub policy: String,
    /// Such as `the logged behaviour`.
    pub baseline: String,
    /// Such as `visits.csv` or `CartPole-v1`.
    pub data: String,
}

/// The methods that gave the two ends of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Methods {
    /// That of the lower end.
    pub lower: &'static str,
    /// That of the upper end.
    pub upper: &'static str,
}

/// How the policy stands to the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It earns more, or costs less.
    Better,
    /// It earns less, or costs more.
    Worse,
    /// The interval of the difference holds 0.
    Undecided,
}

impl Verdict {
    /// What an interval for the policy's value less the baseline's proves.
    ///
    /// ```
    /// use sa_certify::{compare::Verdict, sa_experience::{Interval, Objective}};
    ///
    /// assert_eq!(Verdict::of(Interval::new(0.1, 0.3), Objective::Rewards), Verdict::Better);
    /// assert_eq!(Verdict::of(Interval::new(0.1, 0.3), Objective::Costs), Verdict::Worse);
    /// assert_eq!(Verdict::of(Interval::new(0.0, 0.3), Objective::Rewards), Verdict::Undecided);
    /// ```
    pub fn of(difference: Interval, objective: Objective) -> Self {
        let gain = difference * objective.sign();
        if gain.low > 0.0 {
            Self::Better
        } else if gain.high < 0.0 {
            Self::Worse
        } else {
            Self::Undecided
        }
    }
}

impl CompareAnswer {
    /// What is known of two policies before any data: that their undiscounted returns lie in a `range`.
    pub fn new(names: Compared, range: Interval, delta: FailureProbability) -> Self {
        Self {
            names,
            difference: Interval::around(0.0, range.width()).into(),
            start: range.into(),
            baseline: range.into(),
            methods: Methods {
                lower: "range",
                upper: "range",
            },
            policy: None,
            needs: None,
            objective: Objective::Rewards,
            discount: Some(1.0),
            horizon: None,
            return_range: range,
            delta: delta.get(),
            episodes: 0,
            samples: 0,
            assumes: Vec::new(),
            notes: Vec::new(),
            withdrawn: None,
        }
    }

    /// It is read off the difference, so the two always agree.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.difference.value, self.objective)
    }

    /// Whether the difference is known no better than the range of returns tells it.
    pub fn is_vacuous(&self) -> bool {
        is_vacuous(self.difference.value.width(), self.return_range * 2.0)
    }
}

impl Serialize for CompareAnswer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Interval { low, high } = self.return_range;
        let by_state = |it: &'_ Vec<(String, Option<String>)>| Object(it.clone().into_iter());
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("verdict", &self.verdict())?;
        map.serialize_entry("difference", &self.difference)?;
        map.serialize_entry("start", &self.start)?;
        map.serialize_entry("baseline", &self.baseline)?;
        map.serialize_entry("vacuous", &self.is_vacuous())?;
        map.serialize_entry("withdrawn", &self.withdrawn.is_some())?;
        map.serialize_entry("violation", &self.withdrawn)?;
        map.serialize_entry("needs", &self.needs)?;
        map.serialize_entry("methods", &self.methods)?;
        map.serialize_entry("names", &self.names)?;
        map.serialize_entry("objective", &self.objective)?;
        map.serialize_entry("discount", &self.discount)?;
        map.serialize_entry("horizon", &self.horizon)?;
        map.serialize_entry("return_range", &[low, high])?;
        map.serialize_entry("delta", &self.delta)?;
        map.serialize_entry("episodes", &self.episodes)?;
        map.serialize_entry("samples", &self.samples)?;
        map.serialize_entry("assumes", &self.assumes)?;
        map.serialize_entry("notes", &self.notes)?;
        map.serialize_entry("policy", &self.policy.as_ref().map(by_state))?;
        map.end()
    }
}
