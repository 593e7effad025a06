//! `evaluate` and `compare` with no model: Python plays the episodes of an environment, or draws for a simulator.

use std::{sync::Arc, time::Instant};

use numpy::{AllowTypeChange, PyArray1, PyArrayLike1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    AnswerError, Destination, Watch,
    sa_certify::{
        compare::{CompareFolder, Compared},
        evaluate::{EvaluateRequest, Evaluation, Player},
        learn::Pace,
    },
    sa_core::Cancel,
};
use sa_cli::Outcome;

use crate::{
    answer::PyAnswer,
    call::{Caller, Inbox, TICK},
    error::exception,
    keys::Keys,
    live::{Batches, numbered_start},
    source::PySource,
};

/// What the answer calls the policy, the baseline and the environment.
type Names = [String; 3];

fn request(keys: &Keys, [policy, baseline, data]: Names) -> Result<EvaluateRequest, AnswerError> {
    let mut request = EvaluateRequest::from_keys(&keys.settings()?)?;
    request.names = Compared {
        policy,
        baseline,
        data,
    };
    Ok(request)
}

/// An evaluation or a comparison, with a lane for each environment.
#[pyclass(name = "Evaluation", module = "contractive._native")]
pub struct PyEvaluation {
    evaluation: Evaluation,
    /// By lane: whether its next step only resets it.
    is_resetting: Vec<bool>,
    /// Where an evaluation is saved, or else a comparison.
    to: Option<Destination>,
    folder: Option<CompareFolder>,
    caller: Py<Caller>,
    inbox: Inbox,
    pace: Pace,
    ticked: Instant,
}

type Flags<'py> = PyArrayLike1<'py, bool, AllowTypeChange>;

#[pymethods]
impl PyEvaluation {
    #[new]
    fn new(
        keys: &str,
        lanes: usize,
        compares: bool,
        names: Names,
        inputs: Vec<PySource>,
        caller: Py<Caller>,
    ) -> PyResult<Self> {
        let mut keys = Keys::parse(keys)?;
        let (to, folder) = match compares {
            true => (
                None,
                keys.place(&inputs, CompareFolder::check)
                    .map_err(exception)?,
            ),
            false => (
                keys.place(&inputs, Destination::check).map_err(exception)?,
                None,
            ),
        };
        let request = request(&keys, names).map_err(exception)?;
        let evaluation = match compares {
            true => request.compare(lanes),
            false => request.evaluate(lanes),
        };
        let evaluation = evaluation.map_err(exception)?;
        Ok(Self {
            pace: evaluation.pace(),
            evaluation,
            is_resetting: vec![false; lanes],
            to,
            folder,
            caller,
            inbox: Inbox::default(),
            ticked: Instant::now(),
        })
    }

    /// For one environment: the number of its next episode, and whether the baseline plays it.
    fn ask(&mut self) -> PyResult<Option<(u64, bool)>> {
        let turn = self.evaluation.ask(0).map_err(exception)?;
        Ok(turn.map(|turn| (turn.number, turn.is_baseline)))
    }

    /// Takes its step, and says whether to take another.
    fn step(&mut self, py: Python<'_>, reward: f64, ended: &Bound<PyAny>) -> PyResult<bool> {
        let goes_on = self.evaluation.step(0, reward, ended.is_truthy()?);
        self.tick(py)?;
        Ok(goes_on.map_err(exception)? && self.evaluation.may_step(1))
    }

    /// For a vector that is about to be reset: starts an episode in every lane. Says whether to go on.
    fn ask_all(&mut self) -> PyResult<bool> {
        self.is_resetting.fill(false);
        for lane in 0..self.is_resetting.len() {
            self.evaluation.ask(lane).map_err(exception)?;
        }
        Ok(self.wants_a_step())
    }

    /// Takes a vector's step, and starts an episode wherever one ended. A lane whose episode was only cut off idles
    /// until it ends. Says whether to take another step, which is no use once all idle.
    fn step_all(
        &mut self,
        py: Python<'_>,
        rewards: PyArrayLike1<'_, f64, AllowTypeChange>,
        terminated: Flags<'_>,
        truncated: Flags<'_>,
        resets_next_step: bool,
    ) -> PyResult<bool> {
        let rewards = rewards.as_array();
        let (terminated, truncated) = (terminated.as_array(), truncated.as_array());
        let lanes = self.is_resetting.len();
        if [rewards.len(), terminated.len(), truncated.len()] != [lanes; 3] {
            let message = format!("`step` must give {lanes} rewards, and as many of each flag");
            return Err(exception(AnswerError::inputs(message)));
        }
        for lane in 0..lanes {
            if std::mem::take(&mut self.is_resetting[lane]) {
                continue;
            }
            let ended = terminated[lane] || truncated[lane];
            (self.evaluation.step(lane, rewards[lane], ended)).map_err(exception)?;
            if ended {
                self.is_resetting[lane] = resets_next_step;
                self.evaluation.ask(lane).map_err(exception)?;
            }
        }
        self.tick(py)?;
        Ok(self.wants_a_step())
    }

    /// By lane: whether the baseline plays there, and its episode's steps so far, or −1 if its action does not matter.
    fn turns<'py>(&self, py: Python<'py>) -> (Bound<'py, PyArray1<bool>>, Vec<i64>) {
        let turn = |(lane, &is_resetting): (usize, &bool)| {
            let running = self.evaluation.running(lane).filter(|_| !is_resetting);
            running.map_or((false, -1), |(turn, steps)| {
                (turn.is_baseline, steps as i64)
            })
        };
        let (is_baseline, steps) = self.is_resetting.iter().enumerate().map(turn).unzip();
        (PyArray1::from_vec(py, is_baseline), steps)
    }

    fn answer(&self, py: Python<'_>) -> PyResult<PyAnswer> {
        let outcome = match self.evaluation.comparison() {
            Some(comparison) => {
                let saved = self.folder.as_ref().map(|it| it.save(&comparison));
                Outcome::new(comparison).with_report(saved.transpose())
            }
            None => Outcome::of_evaluation(self.evaluation.answer()),
        };
        let answer = PyAnswer::noted(outcome.saved(self.to.clone()), &watch(&self.inbox));
        self.caller.get().pass_notes(py, &self.inbox)?;
        Ok(answer)
    }
}

/// Python's loop heeds Ctrl-C itself.
fn watch(progress: &Inbox) -> Watch<'_> {
    Watch::new(progress, Cancel::default())
}

impl PyEvaluation {
    fn wants_a_step(&mut self) -> bool {
        let lanes = self.is_resetting.len();
        let steps = self.is_resetting.iter().filter(|&&it| !it).count();
        let is_any_running = (0..lanes).any(|lane| self.evaluation.running(lane).is_some());
        is_any_running && self.evaluation.may_step(steps.max(1) as u64)
    }

    fn tick(&mut self, py: Python<'_>) -> PyResult<()> {
        if self.ticked.elapsed() < TICK {
            return Ok(());
        }
        self.ticked = Instant::now();
        self.evaluation
            .show_progress(&mut self.pace, &watch(&self.inbox));
        self.caller.get().tick(py, &self.inbox)
    }
}

/// Evaluates a policy on a simulator, given its number of states and a seed. Python's `Draws` also has the method
/// `act`, and the first of the `inputs` has the start states.
#[pyfunction]
pub fn play_simulator(
    py: Python<'_>,
    draws: Py<PyAny>,
    keys: &str,
    names: Names,
    states_and_seed: (usize, u64),
    inputs: Vec<PySource>,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let mut keys = Keys::parse(keys)?;
    let (draws, (states, seed)) = (Arc::new(draws), states_and_seed);
    caller.run_with(py, true, move |watch, home| {
        let to = keys.place(&inputs, Destination::check)?;
        let start = inputs.first().ok_or(AnswerError::Missing {
            key: "start-states",
            why: "with a simulator, to know where episodes begin",
        })?;
        let starts: Vec<_> = (0..).zip(numbered_start(start, states, watch)?).collect();
        let mut player = Batches { draws, home, watch };
        let answer = request(&keys, names)?.simulate(&mut player, &starts, seed, watch)?;
        Ok(PyAnswer::noted(
            Outcome::of_evaluation(answer).saved(to),
            watch,
        ))
    })
}

impl Player for Batches<'_> {
    fn act(&mut self, step: u64, states: &[u32]) -> Result<Vec<u32>, AnswerError> {
        let states: Vec<i64> = states.iter().copied().map(i64::from).collect();
        let draws = self.draws.clone();
        self.home.call(&self.watch.cancel, move |py| {
            let states = PyArray1::from_vec(py, states);
            let actions = draws.bind(py).call_method1("act", (states, step))?;
            let actions: PyReadonlyArray1<i64> = actions.extract()?;
            Ok(actions.as_array().iter().map(|&it| it as u32).collect())
        })
    }
}
