//! What is the true answer?

use std::io::{self, Write};

use sa_mdp::solve::StateList;
use serde::{Serialize, Serializer};

use crate::{
    Answer, AnswerError, ModelSpec, OptionKey, Real, Resolved, Solved, StateValues, Table, Watch,
    present::{Accuracy, Choices, Gain, GainById, Horizon},
    problem::{Loaded, solve_within},
    short_up,
};

/// Asks for a model's exact values, Q-values and policy, or for the values of a given policy.
#[derive(Clone, Debug)]
pub struct SolveRequest {
    /// The model.
    pub model: ModelSpec,
}

/// The exact answer, with a bound on its error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SolveAnswer {
    /// No finite value or Q-value is further than this from the truth. The largest numbers set it.
    pub error_bound: f64,
    /// With features, the TD fixed point, whose values these then are.
    pub weights: Option<Vec<f64>>,
    /// For the average, the gain. The values are then the bias.
    pub gain: Option<Gain>,
    /// The horizon, if there is one, and the best policy at each of its steps.
    pub horizon: Option<Horizon>,
    /// The values and the policy, with each number's own error.
    pub by_state: StateValues,
}

/// The answer's JSON. Without the states, it is the part that is written before them.
#[derive(Serialize)]
struct Json<'a> {
    error_bound: Real,
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<&'a [f64]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gain_error_bound: Option<Real>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gain: Option<GainById<'a>>,
    #[serde(flatten)]
    horizon: Option<&'a Horizon>,
    #[serde(flatten)]
    by_state: Option<&'a StateValues>,
}

impl SolveRequest {
    /// The request that settings stand for.
    ///
    /// # Errors
    ///
    /// If they give no model.
    pub fn new(settings: Resolved) -> Result<Self, AnswerError> {
        let model = settings.problem.into_model()?;
        Ok(Self { model })
    }

    /// Solves the model.
    ///
    /// # Errors
    ///
    /// If the model cannot be read, its values have no limit, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<SolveAnswer, AnswerError> {
        let (solved, horizon) = match self.model.horizon {
            Some(steps) => solve_within(&self.model, steps, watch).map(|it| (it.0, Some(it.1)))?,
            None => (Loaded::new(&self.model, watch)?.solve(watch)?, None),
        };
        let Solved {
            mdp,
            solution,
            weights,
            gain,
            evaluates_policy,
        } = solved;
        let states = 0..mdp.state_count();
        for infinity in [f64::INFINITY, f64::NEG_INFINITY] {
            let infinite = states.clone().filter(|&s| solution.values[s] == infinity);
            let infinite = StateList::new(&mdp, infinite);
            if infinite.count > 0 {
                let note = format!(
                    "the value is infinite ({infinity}) in {infinite}; for the average a step, \
                     give {} and no discount",
                    OptionKey("average")
                );
                watch.progress.note(&note);
            }
        }
        let pairs = 0..solution.q_values.len();
        let accuracy = Accuracy::Own {
            by_state: states.map(|state| solution.value_error(state)).collect(),
            by_pair: pairs.map(|pair| solution.q_error(pair)).collect(),
        };
        let choices = (!evaluates_policy).then_some(Choices {
            q_values: solution.q_values,
            pairs: solution.policy,
            proved_optimal: None,
        });
        Ok(SolveAnswer {
            error_bound: solution.error_bound,
            weights,
            gain,
            horizon,
            by_state: StateValues {
                mdp,
                values: solution.values,
                choices,
                accuracy,
            },
        })
    }
}

impl SolveAnswer {
    fn json<'a>(&'a self, by_state: Option<&'a StateValues>) -> Json<'a> {
        Json {
            error_bound: Real(self.error_bound),
            weights: self.weights.as_deref(),
            gain_error_bound: self.gain.as_ref().map(|gain| Real(gain.error_bound)),
            gain: (self.gain.as_ref()).map(|gain| GainById(gain, &self.by_state.mdp)),
            horizon: self.horizon.as_ref(),
            by_state,
        }
    }
}

impl Serialize for SolveAnswer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json(Some(&self.by_state)).serialize(serializer)
    }
}

impl Answer for SolveAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.by_state.write_text(out)?;
        if let Some(weights) = &self.weights {
            writeln!(
                out,
                "\nThese are the values of the TD fixed point, whose weights are {weights:.6?}."
            )?;
        }
        if let Some(gain) = &self.gain {
            gain.write_text(&self.by_state.mdp, out)?;
        }
        if let Some(horizon) = &self.horizon {
            writeln!(out, "\n{horizon}")?;
        }
        let bound = short_up(self.error_bound);
        writeln!(out, "\nError bound, before rounding for display: {bound}")
    }

    fn table(&self) -> Table {
        let table = self.by_state.table(self.error_bound.is_finite());
        let Some(gain) = &self.gain else {
            return Horizon::table(self.horizon.as_ref(), table);
        };
        // A state has a row for each pair, and a given policy's chain has one pair a state.
        let rows = |state| self.by_state.mdp.pairs(state).len().max(1);
        table.with("gain", gain.column(rows))
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        self.by_state.write_json(out, &self.json(None))
    }
}
