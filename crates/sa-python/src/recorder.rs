//! Counting the steps of live environments, at a small share of the cost of a step.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

use pyo3::{exceptions::PyException, prelude::*, types::PyDict};
use sa_answers::{
    NamedCounts, Naming,
    sa_formats::log::Labels,
    sa_mdp::{Objective, Origin, Step},
};

use crate::error::{DataError, exception};

/// The steps that a recorder had counted at some moment.
#[pyclass(
    frozen,
    from_py_object,
    name = "Counts",
    module = "contractive._native"
)]
#[derive(Clone)]
pub struct PyCounts(pub Arc<NamedCounts>);

/// Numbers the observations or the actions of an environment.
pub struct IdCache {
    /// Python's `name(value) -> str`, which refuses what cannot be an id.
    name: Py<PyAny>,
    /// The index of each hashable value that has been met, to spare that call.
    known: Py<PyDict>,
}

impl IdCache {
    pub fn new(name: Bound<'_, PyAny>) -> Self {
        let known = PyDict::new(name.py()).unbind();
        let name = name.unbind();
        Self { name, known }
    }

    pub fn index(&self, value: &Bound<'_, PyAny>, labels: &mut Labels) -> PyResult<u32> {
        let known = self.known.bind(value.py());
        let found = known.get_item(value);
        if let Ok(Some(index)) = found {
            return index.extract();
        }
        let name: String = self.name.bind(value.py()).call1((value,))?.extract()?;
        let index = labels.intern(&name);
        if found.is_ok() {
            known.set_item(value, index)?;
        }
        Ok(index)
    }
}

/// The next state, unless the episode ended, and the reward.
type Outcome = (Option<u32>, f64);

/// Where one environment is.
#[derive(Clone, Copy)]
enum Whereabouts {
    In(u32, Origin),
    /// Its episode is over, or has not begun.
    Outside,
    /// A step was missed, so the next only shows where it is.
    Lost,
}

/// Counts the steps of some environments, each in a lane of its own.
#[pyclass(name = "Recorder", module = "contractive._native")]
pub struct PyRecorder {
    counted: NamedCounts,
    states: IdCache,
    actions: IdCache,
    lanes: Vec<Whereabouts>,
    /// Why a step could not be counted. To leave it out would bias the rest.
    fault: Option<String>,
    /// The one outcome of each pair, until some pair has had two.
    sure_outcomes: Option<HashMap<(u32, u32), Outcome>>,
}

#[pymethods]
impl PyRecorder {
    /// It goes on from `saved`, if that is given.
    #[new]
    fn new(
        lanes: usize,
        state_name: Bound<'_, PyAny>,
        action_name: Bound<'_, PyAny>,
        costs: bool,
        saved: Option<&[u8]>,
    ) -> PyResult<Self> {
        let mut counted = match saved {
            Some(bytes) => NamedCounts::from_bytes("the monitor", bytes).map_err(exception)?,
            None => NamedCounts::new(true),
        };
        if costs {
            counted.objective = Objective::Costs;
        }
        Ok(Self {
            counted,
            states: IdCache::new(state_name),
            actions: IdCache::new(action_name),
            lanes: vec![Whereabouts::Lost; lanes],
            fault: None,
            sure_outcomes: Some(HashMap::new()),
        })
    }

    /// Makes these states part of every answer, visited or not.
    fn list_states(&mut self, names: Vec<String>) {
        for name in names {
            self.counted.names.states.intern(&name);
        }
    }

    /// An episode begins. Returns the index of its state.
    fn start(&mut self, lane: usize, state: &Bound<'_, PyAny>) -> PyResult<u32> {
        self.lanes[lane] = Whereabouts::Lost;
        let state = self.states.index(state, &mut self.counted.names.states)?;
        self.lanes[lane] = Whereabouts::In(state, Origin::Start);
        Ok(state)
    }

    /// Counts a step. `state` is the one reached, and is not looked at if the episode ended.
    fn step(
        &mut self,
        lane: usize,
        action: &Bound<'_, PyAny>,
        reward: &Bound<'_, PyAny>,
        state: &Bound<'_, PyAny>,
        terminated: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let counted = self.count(lane, action, reward, state, terminated);
        if let Err(error) = &counted
            && error.is_instance_of::<PyException>(action.py())
        {
            self.refuse(error.to_string());
        }
        counted
    }

    /// The id of the state that a lane is in, if that is known.
    fn state(&self, lane: usize) -> Option<&str> {
        match self.lanes[lane] {
            Whereabouts::In(state, _) => Some(self.counted.names.states.name(state)),
            Whereabouts::Outside | Whereabouts::Lost => None,
        }
    }

    /// A lane's steps are not to count until it starts again.
    fn leave(&mut self, lane: usize) {
        self.lanes[lane] = Whereabouts::Outside;
    }

    /// The environments may have moved unseen.
    fn lose_track(&mut self) {
        for place in &mut self.lanes {
            if matches!(place, Whereabouts::In(..)) {
                *place = Whereabouts::Lost;
            }
        }
    }

    /// From now on there are no counts, for this reason.
    fn refuse(&mut self, why: String) {
        self.fault.get_or_insert(why);
    }

    fn steps(&self) -> u64 {
        self.counted.counts.steps()
    }

    /// Adds marks, by which counts that hold the same draws know each other.
    fn identify(&mut self, marks: Vec<String>) {
        for mark in marks {
            self.counted.identify(&mark);
        }
    }

    /// Whether some pair has had two different outcomes, since it was made or restored.
    fn shows_chance(&self) -> bool {
        self.sure_outcomes.is_none()
    }

    /// With `is_marked_by_content`, they are not pooled with equal counts.
    fn counts(&self, is_marked_by_content: bool) -> PyResult<PyCounts> {
        let mut counted = self.whole()?.clone();
        if is_marked_by_content {
            let mut unmarked = NamedCounts::new(true);
            unmarked.counts = counted.counts.clone();
            unmarked.names = counted.names.clone();
            let mut hasher = DefaultHasher::new();
            hasher.write(&unmarked.to_bytes());
            counted.identify(&format!("counts {:x}", hasher.finish()));
        }
        Ok(PyCounts(Arc::new(counted)))
    }

    fn save(&self) -> PyResult<Vec<u8>> {
        Ok(self.whole()?.to_bytes())
    }
}

impl PyRecorder {
    fn whole(&self) -> PyResult<&NamedCounts> {
        match &self.fault {
            Some(why) => Err(DataError::new_err(format!(
                "the monitor's counts prove nothing, as one step could not be counted: {why}"
            ))),
            None => Ok(&self.counted),
        }
    }

    fn count(
        &mut self,
        lane: usize,
        action: &Bound<'_, PyAny>,
        reward: &Bound<'_, PyAny>,
        reached: &Bound<'_, PyAny>,
        terminated: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let place = self.lanes[lane];
        if matches!(place, Whereabouts::Outside) {
            return Ok(());
        }
        let names = &mut self.counted.names;
        let mut next = None;
        if !terminated.is_truthy()? {
            next = Some(self.states.index(reached, &mut names.states)?);
        }
        let mut after = Origin::Unknown;
        if let Whereabouts::In(state, origin) = place {
            let step = Step {
                state,
                action: self.actions.index(action, &mut names.actions)?,
                reward: reward.extract()?,
                next,
                origin,
            };
            let outcome = (next, step.reward);
            self.sure_outcomes
                .take_if(|sure| *sure.entry((state, step.action)).or_insert(outcome) != outcome);
            // The training loop goes on, and hears of it when it asks for a certificate.
            if let Err(error) = self.counted.counts.add(step) {
                self.refuse(self.counted.names.explain(error).to_string());
            }
            after = Origin::After(state);
        }
        self.lanes[lane] = next.map_or(Whereabouts::Outside, |next| Whereabouts::In(next, after));
        Ok(())
    }
}
