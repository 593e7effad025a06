//! Models in memory, and the policies, features and distributions that go with them.

use std::{collections::HashMap, sync::Arc};

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use sa_answers::sa_formats::table::Cells;
use sa_answers::{
    AnswerError, Column, InMemory, ModelSource, OwnedInput, Settings, Table, Watch,
    ndarray::{ArrayD, Ix2},
    sa_formats::{Input, Noted, ReadError, Reader},
    sa_mdp::{
        self, Mdp, Objective, Transition,
        build::{TransitionColumns, check_size},
        problems,
        solve::StateList,
    },
};

use crate::{
    call::Caller,
    error::exception,
    keys::Keys,
    source::{Held, PySource, to_column},
};

/// Inputs in memory, by the key of the setting that each stands for.
pub type TablesByKey = HashMap<String, PySource>;

/// A model that has been read and checked.
#[pyclass(frozen, from_py_object, name = "Model", module = "contractive._native")]
#[derive(Clone)]
pub struct PyModel(Arc<sa_mdp::Model>);

#[pymethods]
impl PyModel {
    /// The model that is built already, is among the tables or is named by the keys, with any
    /// discount and start states.
    #[staticmethod]
    fn read(
        py: Python<'_>,
        keys: &str,
        built: Option<Self>,
        tables: TablesByKey,
        caller: &Caller,
    ) -> PyResult<Self> {
        let keys = Keys::parse(keys)?;
        caller.run(py, false, move |watch| {
            let settings: Settings = keys.settings()?;
            let mut model = match built {
                Some(Self(model)) => Arc::unwrap_or_clone(model),
                None => read(&settings, tables.get("model"), watch)?,
            };
            model.discount = settings.discount.or(model.discount);
            if settings.costs == Some(true) {
                model.mdp = model.mdp.with_objective(Objective::Costs);
            }
            let file = settings.start_states.clone().map(PySource::path);
            if let Some(source) = tables.get("start-states").or(file.as_ref()) {
                let sides = Sides::new(&settings, &model.mdp, watch)?;
                model.start_states = Some(sides.by_state(source)?);
            }
            Ok(Self(Arc::new(model)))
        })
    }

    /// From one entry for each outcome: its state, action and next state, and then its probability
    /// and reward.
    #[staticmethod]
    fn from_outcomes(
        states: usize,
        ids: [PyReadonlyArray1<'_, usize>; 3],
        numbers: [PyReadonlyArray1<'_, f64>; 2],
        costs: bool,
    ) -> PyResult<Self> {
        let [state, action, next] = ids.each_ref().map(|ids| ids.as_array());
        let [probability, reward] = numbers.each_ref().map(|numbers| numbers.as_array());
        check_size("states", states).map_err(exception)?;
        let mut rows = TransitionColumns::with_capacity(state.len());
        rows.state_count = states;
        for row in 0..state.len() {
            let (probability, reward) = (probability[row], reward[row]);
            let transition =
                Transition::new(state[row], action[row], next[row], probability, reward);
            rows.push(transition).map_err(exception)?;
        }
        let objective = Objective::Rewards.or_costs(costs);
        let mdp = ids[0].py().detach(|| rows.build_available(objective));
        let mdp = mdp.map_err(|fault| exception(fault.error))?;
        Ok(Self(Arc::new(mdp.into())))
    }

    fn states(&self) -> Vec<String> {
        state_names(&self.0.mdp)
    }

    fn actions(&self) -> Vec<String> {
        let names = self.0.mdp.action_names();
        let actions = 0..action_count(&self.0.mdp);
        actions.map(|action| names.get(action).into()).collect()
    }

    /// The numbers of states, pairs and outcomes.
    fn sizes(&self) -> (usize, usize, usize) {
        let mdp = &self.0.mdp;
        (mdp.state_count(), mdp.pair_count(), mdp.outcome_count())
    }

    fn discount(&self) -> Option<f64> {
        self.0.discount
    }
}

fn state_names(mdp: &Mdp) -> Vec<String> {
    let states = 0..mdp.state_count();
    states.map(|state| mdp.state_name(state).into()).collect()
}

fn action_count(mdp: &Mdp) -> usize {
    let last = mdp.actions().iter().max();
    last.map_or(0, |&action| action as usize + 1)
}

/// The model in `table`, or else the one that the settings name.
fn read(
    settings: &Settings,
    table: Option<&PySource>,
    watch: &Watch,
) -> Result<sa_mdp::Model, AnswerError> {
    watch.stage("reading the model")?;
    let mut settings = settings.clone();
    if table.is_some() {
        // The other settings are checked as for a file.
        settings.model = Some("./table".into());
    }
    // Only the model is read here. How it is run is checked once the other inputs are there too.
    (settings.trajectory, settings.behaviour, settings.ties) = (None, None, None);
    (settings.visit_power, settings.reward_noise, settings.order) = (None, None, None);
    let spec = settings.resolve()?.problem.into_model()?;
    let lent = table.map(PySource::lend);
    let input = match (&lent, &spec.source) {
        (Some(lent), _) => lent.input(),
        (None, ModelSource::File(file)) => file.as_input(),
        (None, ModelSource::BuiltIn(name)) => return Ok(problems::by_name(name, spec.discount)?),
        (None, ModelSource::Memory(model)) => return Ok(sa_mdp::Model::clone(model)),
    };
    let model = watch.noted(spec.reader.model(input, &spec.options)?);
    let mdp = &model.mdp;
    if let Some(table) = table.filter(|_| !spec.reader.exact_names) {
        let actions = mdp.action_names().given().unwrap_or_default();
        table.refuse_fractions(state_names(mdp).iter().chain(actions))?;
    }
    let ends = (0..mdp.state_count()).filter(|&state| mdp.pairs(state).is_empty());
    let ends = StateList::new(mdp, ends);
    if ends.count > 0 {
        let note = format!("taken as the end, for having no rows: {ends}");
        watch.progress.note(&note);
    }
    Ok(model)
}

/// Reads the tables. They name states, so a model that `settings` names is read first, and then
/// taken out of them.
pub fn in_memory(
    settings: &mut Settings,
    model: Option<PyModel>,
    tables: &TablesByKey,
    horizon: Option<u32>,
    watch: &Watch,
) -> Result<InMemory, AnswerError> {
    let model = match model {
        Some(PyModel(model)) => model,
        None if tables.is_empty() => return Ok(InMemory::default()),
        None => {
            let model = read(settings, tables.get("model"), watch)?;
            settings.model = None;
            settings.outcome = None;
            settings.layout = None;
            settings.transitions = None;
            settings.rewards = None;
            Arc::new(model)
        }
    };
    let sides = Sides::new(settings, &model.mdp, watch)?;
    let mut inputs = InMemory::default();
    for (key, source) in tables {
        match key.as_str() {
            "policy" => inputs.policy = Some(sides.policy(source, horizon)?),
            "behaviour" => inputs.behaviour = Some(sides.policy(source, None)?),
            "features" => inputs.features = Some(sides.features(source)?),
            "sampling" => inputs.sampling = Some(sides.sampling(source)?),
            "start-states" => inputs.start_states = Some(sides.by_state(source)?),
            "model" | "q" => {}
            _ => {
                return Err(AnswerError::inputs(format!(
                    "`{key}` must be a file's path"
                )));
            }
        }
    }
    if !tables.is_empty() && settings.files().is_empty() {
        settings.column = None;
    }
    inputs.model = Some(model);
    Ok(inputs)
}

/// A Q-table as a CSV file in memory, which is how `learn` takes it.
pub fn q_file(source: &PySource, mdp: &Mdp) -> Result<OwnedInput, AnswerError> {
    let mut table = Table::default();
    if let Some(array) = lone_array(source) {
        let pairs = 0..mdp.pair_count();
        let states = pairs.clone().map(|pair| mdp.state_name(mdp.state_of(pair)));
        let actions = pairs.map(|pair| mdp.action_name(pair));
        let values = by_pair(source, array, mdp)?.into_iter().map(Some);
        table = table
            .with("state", Column::texts(states))
            .with("action", Column::texts(actions))
            .with("value", Column::Number(values.collect()));
    } else if let Held::Columns(columns) = &*source.content {
        for (heading, cells) in columns {
            table = table.with(heading, to_column(cells));
        }
    }
    let name = source.name.clone();
    let bytes = table.to_csv().map_err(AnswerError::io(&name))?.into();
    Ok(OwnedInput::Bytes { name, bytes })
}

fn check_shape(source: &PySource, shape: &[usize], wanted: &[usize]) -> Result<(), AnswerError> {
    if shape == wanted {
        return Ok(());
    }
    Err(AnswerError::inputs(format!(
        "{} has the shape {shape:?}, but the model needs {wanted:?}",
        source.name
    )))
}

/// From an array of states by actions.
fn by_pair(source: &PySource, array: &ArrayD<f64>, mdp: &Mdp) -> Result<Vec<f64>, AnswerError> {
    check_shape(
        source,
        array.shape(),
        &[mdp.state_count(), action_count(mdp)],
    )?;
    let of_state = |state| {
        mdp.pairs(state)
            .map(move |pair| array[[state, mdp.actions()[pair] as usize]])
    };
    Ok((0..mdp.state_count()).flat_map(of_state).collect())
}

/// Reads what goes with a model. A table names its states, and an array has them in order.
struct Sides<'a> {
    reader: Reader,
    mdp: &'a Mdp,
    watch: &'a Watch<'a>,
}

impl<'a> Sides<'a> {
    fn new(settings: &Settings, mdp: &'a Mdp, watch: &'a Watch) -> Result<Self, AnswerError> {
        let reader = settings.reader()?;
        Ok(Self { reader, mdp, watch })
    }

    fn table<T>(
        &self,
        source: &PySource,
        read: impl Fn(&Reader, Input, &Mdp) -> Result<Noted<T>, ReadError>,
    ) -> Result<T, AnswerError> {
        let lent = source.lend();
        let read = read(&self.reader, lent.input(), self.mdp)?;
        Ok(self.watch.noted(read))
    }

    fn by_state(&self, source: &PySource) -> Result<Vec<f64>, AnswerError> {
        let Some(array) = lone_array(source) else {
            return self.table(source, Reader::state_distribution);
        };
        check_shape(source, array.shape(), &[self.mdp.state_count()])?;
        // As a table, so that it is checked as a file would be.
        let shares = Cells::Floats(array.iter().copied().collect());
        self.by_state(&self.beside_states(source, "probability", shares))
    }

    fn sampling(&self, source: &PySource) -> Result<Vec<f64>, AnswerError> {
        match (lone_array(source), &*source.content) {
            (Some(array), _) if array.ndim() > 1 => by_pair(source, array, self.mdp),
            (None, Held::Columns(columns)) if columns.len() > 2 => {
                self.table(source, Reader::pair_distribution)
            }
            _ => self.by_state(source),
        }
    }

    fn features(&self, source: &PySource) -> Result<sa_answers::ndarray::Array2<f64>, AnswerError> {
        let Some(array) = lone_array(source) else {
            return self.table(source, Reader::features);
        };
        let features = array.shape().get(1).copied().unwrap_or(1);
        check_shape(source, array.shape(), &[self.mdp.state_count(), features])?;
        let matrix = array.clone().into_dimensionality::<Ix2>();
        matrix.map_err(|error| AnswerError::inputs(error.to_string()))
    }

    /// A lone column holds each state's action. With a `horizon`, a table may have a column of steps.
    fn policy(&self, source: &PySource, horizon: Option<u32>) -> Result<Vec<f64>, AnswerError> {
        if let Some(array) = lone_array(source) {
            return by_pair(source, array, self.mdp);
        }
        if let Held::Columns(columns) = &*source.content
            && let [(_, Cells::Categories { codes, names })] = &columns[..]
        {
            check_shape(source, &[codes.len()], &[self.mdp.state_count()])?;
            let mut codes = codes.clone();
            for (state, code) in codes.iter_mut().enumerate() {
                if self.mdp.pairs(state).is_empty() {
                    *code = -1;
                }
            }
            let names = names.clone();
            let actions = Cells::Categories { codes, names };
            return self.policy(&self.beside_states(source, "action", actions), None);
        }
        self.table(source, |reader, input, mdp| {
            reader.policy_by_step(input, mdp, horizon)
        })
    }

    fn beside_states(&self, source: &PySource, heading: &str, cells: Cells) -> PySource {
        let codes = (0..).take(self.mdp.state_count()).collect();
        let names = state_names(self.mdp);
        let states = Cells::Categories { codes, names };
        let columns = vec![("state".into(), states), (heading.into(), cells)];
        PySource::new(source.name.clone(), Held::Columns(columns))
    }
}

fn lone_array(source: &PySource) -> Option<&ArrayD<f64>> {
    match &*source.content {
        Held::Arrays(arrays) => arrays.first().map(|(_, array)| array),
        _ => None,
    }
}
