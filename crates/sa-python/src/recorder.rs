//! Counting the steps of live environments, at a small share of the cost of a step.

use std::sync::Arc;

use pyo3::{exceptions::PyException, prelude::*, types::PyDict};
use sa_answers::{
    CertifyRequest, CertifySettings, NamedCounts,
    sa_formats::log::Labels,
    sa_mdp::{Criterion, Origin, Step},
};

use crate::{
    error::{DataError, exception},
    keys::Keys,
    luck::PyLuck,
};

/// The steps that a recorder had counted at some moment.
#[pyclass(
    frozen,
    from_py_object,
    name = "Counts",
    module = "contractive._native"
)]
#[derive(Clone)]
pub struct PyCounts(pub Arc<NamedCounts>);

#[pymethods]
impl PyCounts {
    /// As a result's `fitted_to`, for a policy that was learnt from these steps.
    fn fingerprints(&self) -> String {
        serde_json::to_string(&self.0.fingerprints()).unwrap_or_default()
    }
}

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

/// Where one environment is.
#[derive(Clone, Copy)]
enum Whereabouts {
    In(u32, Origin),
    /// Its episode is over, or has not begun.
    Outside,
    /// A step was missed, so the next only shows where it is.
    Lost,
    /// It repeats the random numbers of an earlier seed.
    Replaying,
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
    /// By lane: a first state that was drawn, with the seed of that reset, until a step is taken in it.
    unplayed: Vec<Option<(u32, Option<String>)>>,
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
        counted.objective = counted.objective.or_costs(costs);
        Ok(Self {
            counted,
            states: IdCache::new(state_name),
            actions: IdCache::new(action_name),
            lanes: vec![Whereabouts::Lost; lanes],
            fault: None,
            unplayed: vec![None; lanes],
        })
    }

    /// Refuses the keywords of `certify` that are wrong whatever the steps, and follows the episodes as they declare.
    fn declare(&mut self, keys: &str) -> PyResult<()> {
        let settings: CertifySettings = Keys::parse(keys)?.settings().map_err(exception)?;
        let request = CertifyRequest::new(&settings).map_err(exception)?;
        let criterion = request.discount.map(Criterion::from_discount);
        criterion.transpose().map_err(exception)?;
        self.counted.follow_episodes(&request);
        Ok(())
    }

    /// From now on it looks at no state or action. Says whether enough was declared to follow the returns.
    fn follow_only_returns(&mut self) -> bool {
        self.counted.follow_only_returns()
    }

    /// Makes these states part of every answer, visited or not.
    fn list_states(&mut self, names: Vec<String>) {
        for name in names {
            self.counted.names.states.intern(&name);
        }
    }

    /// An episode begins. Its first state is a draw from the start distribution, unless it `is_forced`.
    ///
    /// A draw that is thrown away counts too, or else resetting until the start is good would bias the rest. The
    /// resets before the first step only set the run up.
    fn start(
        &mut self,
        lane: usize,
        state: &Bound<'_, PyAny>,
        seed: Option<String>,
        is_forced: bool,
    ) -> PyResult<()> {
        if let Some((state, earlier)) = self.unplayed[lane].take()
            && (earlier.is_none() || earlier != seed)
            && !self.counted.counts.is_empty()
        {
            self.counted.add_start(lane, state);
        }
        self.lanes[lane] = Whereabouts::Lost;
        let state = self.state_index(state)?;
        let origin = if is_forced {
            Origin::Unknown
        } else {
            Origin::Start
        };
        self.lanes[lane] = Whereabouts::In(state, origin);
        self.unplayed[lane] = (!is_forced).then_some((state, seed));
        Ok(())
    }

    /// A lane's steps are left out until it starts again.
    fn replay(&mut self, lane: usize) {
        self.lanes[lane] = Whereabouts::Replaying;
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
            _ => None,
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

    /// Marks the counts with their monitor and its luck, by which counts that hold the same draws know each other.
    fn identify(&mut self, monitor: &str, luck: &PyLuck) {
        for mark in luck.0.marks().chain([format!("monitor {monitor}")]) {
            self.counted.identify(&mark);
        }
    }

    fn counts(&self) -> PyResult<PyCounts> {
        Ok(PyCounts(Arc::new(self.whole()?.clone())))
    }

    fn save(&self) -> PyResult<Vec<u8>> {
        Ok(self.whole()?.to_bytes())
    }

    /// The steps that are kept for replay, which `save` leaves out.
    fn tape(&self) -> Vec<u8> {
        self.counted.counts.tape_to_bytes()
    }

    fn restore_tape(&mut self, tape: &[u8]) -> bool {
        self.counted.counts.restore_tape(tape)
    }
}

impl PyRecorder {
    fn state_index(&mut self, state: &Bound<'_, PyAny>) -> PyResult<u32> {
        match self.counted.lacks_states() {
            true => Ok(0),
            false => self.states.index(state, &mut self.counted.names.states),
        }
    }

    fn action_index(&mut self, action: &Bound<'_, PyAny>) -> PyResult<u32> {
        match self.counted.lacks_states() {
            true => Ok(0),
            false => self.actions.index(action, &mut self.counted.names.actions),
        }
    }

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
        if matches!(place, Whereabouts::Replaying) {
            self.counted.leave_out();
        }
        if matches!(place, Whereabouts::Outside | Whereabouts::Replaying) {
            return Ok(());
        }
        let mut next = None;
        if !terminated.is_truthy()? {
            next = Some(self.state_index(reached)?);
        }
        let mut after = Origin::Unknown;
        if let Whereabouts::In(state, origin) = place {
            let step = Step {
                state,
                action: self.action_index(action)?,
                reward: reward.extract()?,
                next,
                origin,
            };
            self.unplayed[lane] = None;
            // The training loop goes on, and hears of it when it asks for a certificate.
            if let Err(error) = self.counted.add(lane, step) {
                self.refuse(error.to_string());
            }
            after = Origin::After(state);
        }
        self.lanes[lane] = next.map_or(Whereabouts::Outside, |next| Whereabouts::In(next, after));
        Ok(())
    }
}
