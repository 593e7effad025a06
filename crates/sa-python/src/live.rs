//! `learn` with no model: from a Python function that simulates, or from a live environment.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::Instant,
};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sa_answers::{
    AnswerError, CertifySettings, Count, Destination, Naming, Simulator, SimulatorRequest, Watch,
    sa_certify::learn::Randomness,
    sa_core::Cancel,
    sa_experience::{ActionSets, Drawn, Environment, Moved, QTable, Request},
    sa_formats::{Reader, log::Vocabulary},
};
use sa_cli::Outcome;

use crate::{
    answer::PyAnswer,
    call::{Caller, Home, Inbox, TICK, is_ctrl_c},
    error::exception,
    keys::Keys,
    recorder::IdCache,
    source::PySource,
};

/// Learns from Python's `Draws`, whose arrays Python
/// has checked. `actions` has those of each state, unless all have the same.
#[pyfunction]
pub fn simulate(
    py: Python<'_>,
    draws: Py<PyAny>,
    keys: &str,
    actions: Option<Vec<Vec<u32>>>,
    q: Option<PySource>,
    start_states: Option<PySource>,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let mut keys = Keys::parse(keys)?;
    let draws = Arc::new(draws);
    caller.run_with(py, true, move |watch, home| {
        let to = keys.place(q.iter().chain(&start_states), Destination::check)?;
        let mut request = request(&keys)?;
        if let Some(sets) = actions {
            request.declared.actions = ActionSets::ByState(sets);
        }
        request.q = q.map(|q| q_table(&q, watch)).transpose()?;
        let states = request.declared.states.unwrap_or(0);
        let start = start_states.map(|source| numbered_start(&source, states, watch));
        request.start = start.transpose()?;
        let mut simulator = Batches { draws, home, watch };
        let answer = request.learn(&mut simulator, watch)?;
        Ok(Outcome::new(answer).saved(to).into())
    })
}

fn request(keys: &Keys) -> Result<SimulatorRequest, AnswerError> {
    // These reads name a keyword whose value has the wrong type.
    let mut shared = keys.clone();
    shared
        .take(&["seed", "max-samples"])
        .settings::<HashMap<String, Count>>()?;
    shared.settings::<CertifySettings>()?;
    SimulatorRequest::from_keys(keys)
}

/// A simulator's ids are its numbers.
fn q_table(source: &PySource, watch: &Watch) -> Result<QTable, AnswerError> {
    let mut names = Vocabulary::default();
    let rows = watch.noted(Reader::default().q_table(source.lend().input(), &mut names)?);
    let number = |id: &str| {
        let not_one = |_| {
            AnswerError::inputs(format!(
                "{}: a simulator has no state or action {id}",
                source.name
            ))
        };
        id.parse::<u32>().map_err(not_one)
    };
    let mut numbered = Vec::new();
    for row in rows {
        let state = number(names.states.name(row.state))?;
        numbered.push((state, number(names.actions.name(row.action))?, row.value));
    }
    Ok(QTable::new(numbered)?)
}

/// The weights on a simulator's `states`, whose ids are their numbers.
pub fn numbered_start(
    source: &PySource,
    states: usize,
    watch: &Watch,
) -> Result<Vec<f64>, AnswerError> {
    let mut names = Vocabulary::default();
    let by_name = start(source, &mut names, watch)?;
    let mut weights = vec![0.0; states];
    for (id, weight) in names.states.names().iter().zip(by_name) {
        let place = id
            .parse()
            .ok()
            .and_then(|state: usize| weights.get_mut(state));
        let unknown = || format!("{}: the simulator has no state {id}", source.name);
        *place.ok_or_else(|| AnswerError::inputs(unknown()))? = weight;
    }
    Ok(weights)
}

pub struct Batches<'a> {
    pub draws: Arc<Py<PyAny>>,
    pub home: &'a Home,
    pub watch: &'a Watch<'a>,
}

type StepArrays<'py> = (
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, bool>,
);

impl Simulator for Batches<'_> {
    type Error = AnswerError;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        self.call("draw", requests)
    }

    fn draw_aside(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        self.call("draw_aside", requests)
    }

    fn randomness_used(&mut self) -> Result<Randomness, AnswerError> {
        let draws = self.draws.clone();
        self.home.call(&self.watch.cancel, move |py| {
            let holds = |method| draws.bind(py).call_method0(method)?.is_truthy();
            Ok(if holds("used_no_numbers")? {
                Randomness::None
            } else if holds("used_few_numbers")? {
                Randomness::Few
            } else {
                Randomness::Enough
            })
        })
    }
}

impl Batches<'_> {
    fn call(&self, method: &'static str, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        let repeated = |it: &Request| std::iter::repeat_n((it.state, it.action), it.times as usize);
        let pairs: Vec<_> = requests.iter().flat_map(repeated).collect();
        let draws = self.draws.clone();
        self.home.call(&self.watch.cancel, move |py| {
            let states = PyArray1::from_iter(py, pairs.iter().map(|pair| i64::from(pair.0)));
            let actions = PyArray1::from_iter(py, pairs.iter().map(|pair| i64::from(pair.1)));
            let outcomes = draws.bind(py).call_method1(method, (states, actions))?;
            let (next, rewards, ended): StepArrays = outcomes.extract()?;
            let (next, rewards, ended) = (next.as_array(), rewards.as_array(), ended.as_array());
            let drawn = pairs
                .iter()
                .enumerate()
                .map(|(draw, &(state, action))| Drawn {
                    state,
                    action,
                    reward: rewards[draw],
                    next: (!ended[draw]).then(|| next[draw] as u32),
                    times: 1,
                });
            Ok(drawn.collect())
        })
    }
}

impl Naming for Batches<'_> {}

/// The attributes of Python's `_Driver`.
#[derive(FromPyObject)]
pub struct Driver<'py> {
    reset: Bound<'py, PyAny>,
    step: Bound<'py, PyAny>,
    actions: Vec<Bound<'py, PyAny>>,
    action_names: Vec<String>,
    listed_states: Vec<String>,
    state: Option<Bound<'py, PyAny>>,
    state_name: Bound<'py, PyAny>,
    /// `new_mask(id, observation, info)` gives a state's actions, the first time that it has a mask.
    new_mask: Option<Bound<'py, PyAny>>,
}

/// Explores an environment. It is stepped on Python's own thread, as a hop to another for each step
/// would cost more than the step.
#[pyfunction]
pub fn explore<'py>(
    py: Python<'py>,
    driver: Driver<'py>,
    keys: &str,
    start_states: Option<PySource>,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let mut keys = Keys::parse(keys)?;
    let to = keys
        .place(&start_states, Destination::check)
        .map_err(exception)?;
    let mut request = request(&keys).map_err(exception)?;
    let inbox = Inbox::default();
    let watch = Watch::new(&inbox, Cancel::default());
    let mut names = Vocabulary::new(true);
    for name in &driver.listed_states {
        names.states.intern(name);
    }
    for name in &driver.action_names {
        names.actions.intern(name);
    }
    if let Some(source) = start_states {
        request.start = Some(start(&source, &mut names, &watch).map_err(exception)?);
    }
    request.listed = names.states.len();

    let mut live = Live {
        states: IdCache::new(driver.state_name.clone()),
        driver,
        names,
        masks: HashMap::new(),
        caller,
        inbox: &inbox,
        cancel: watch.cancel.clone(),
        pool: caller.pool()?,
        ticked: Instant::now(),
    };
    let answer = request
        .explore(&mut live, &watch)
        .map_err(|Raised(error)| error)?;
    caller.pass_notes(py, &inbox)?;
    Ok(Outcome::new(answer).saved(to).into())
}

fn start(
    source: &PySource,
    names: &mut Vocabulary,
    watch: &Watch,
) -> Result<Vec<f64>, AnswerError> {
    let rows = watch.noted(Reader::default().start_states(source.lend().input(), names)?);
    let mut weights = vec![0.0; names.states.len()];
    for (state, weight) in rows {
        weights[state as usize] = weight;
    }
    Ok(weights)
}

struct Raised(PyErr);

impl<E: Into<AnswerError>> From<E> for Raised {
    fn from(error: E) -> Self {
        Self(exception(error.into()))
    }
}

struct Live<'a, 'py> {
    driver: Driver<'py>,
    states: IdCache,
    names: Vocabulary,
    masks: HashMap<u32, Vec<u32>>,
    caller: &'a Caller,
    inbox: &'a Inbox,
    cancel: Cancel,
    pool: rayon::ThreadPool,
    ticked: Instant,
}

type Any<'py> = Bound<'py, PyAny>;

impl<'py> Live<'_, 'py> {
    fn arrive(&mut self, observation: Any<'py>, info: Any<'py>) -> PyResult<u32> {
        let state = match &self.driver.state {
            Some(state) => &state.call1((&observation,))?,
            None => &observation,
        };
        let state = self.states.index(state, &mut self.names.states)?;
        if let Some(new_mask) = &self.driver.new_mask {
            let name = self.names.states.name(state);
            let mask: Option<Vec<u32>> = new_mask.call1((name, observation, info))?.extract()?;
            self.masks.extend(mask.map(|mask| (state, mask)));
        }
        Ok(state)
    }

    fn try_reset(&mut self) -> PyResult<u32> {
        let (observation, info) = self.driver.reset.call0()?.extract()?;
        self.arrive(observation, info)
    }

    fn try_step(&mut self, action: u32) -> PyResult<Moved> {
        if self.ticked.elapsed() > TICK {
            self.caller.tick(self.driver.step.py(), self.inbox)?;
            self.ticked = Instant::now();
        }
        let action = &self.driver.actions[action as usize];
        let (observation, reward, terminated, truncated, info): (Any, f64, Any, Any, Any) =
            self.driver.step.call1((action,))?.extract()?;
        let mut next = None;
        if !terminated.is_truthy()? {
            next = Some(self.arrive(observation, info)?);
        }
        Ok(Moved {
            reward,
            next,
            truncated: truncated.is_truthy()?,
        })
    }

    /// Ctrl-C ends the run with its best answer, and any other exception comes through.
    fn raised(&self, error: PyErr) -> Raised {
        if is_ctrl_c(self.driver.step.py(), &error) {
            self.cancel.cancel();
        }
        Raised(error)
    }
}

impl Environment for Live<'_, '_> {
    type Error = Raised;

    fn reset(&mut self) -> Result<u32, Raised> {
        self.try_reset().map_err(|error| self.raised(error))
    }

    fn step(&mut self, action: u32) -> Result<Moved, Raised> {
        self.try_step(action).map_err(|error| self.raised(error))
    }

    fn mask(&self, state: u32) -> Option<&[u32]> {
        self.masks.get(&state).map(Vec::as_slice)
    }

    /// Releases the interpreter, and heeds Ctrl-C.
    fn wait_for(&mut self, work: &mut (dyn FnMut() + Send)) -> Result<(), Raised> {
        let py = self.driver.step.py();
        let (working, mut finished) = mpsc::channel::<()>();
        let mut waited = Ok(());
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| {
                // Dropping it ends the wait, after a panic too.
                let _working = working;
                work();
            });
            let mut wait = || {
                let finished = &mut finished;
                py.detach(move || finished.recv_timeout(TICK))
            };
            while wait() == Err(RecvTimeoutError::Timeout) {
                if waited.is_ok() {
                    waited = self
                        .caller
                        .tick(py, self.inbox)
                        .map_err(|error| self.raised(error));
                }
            }
        });
        waited
    }
}

impl Naming for Live<'_, '_> {
    sa_answers::sa_core::delegate! { self => self.names;
        fn state(state: u32) -> String;
        fn action(state: u32, action: u32) -> String;
    }
}
