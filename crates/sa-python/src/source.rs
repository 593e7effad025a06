//! Tables and arrays from Python. They are copied, so that Python may go on while they are read.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
};

use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use sa_answers::{
    AnswerError, NamedCounts, OptionKey,
    ndarray::{ArrayD, ArrayViewD},
    sa_formats::{
        Column, Input,
        table::{Cells, LogArray, log_columns},
    },
    sa_mdp::Step,
};

use crate::error::exception;

/// The id of a tuple, from its parts and whether each is plain text.
#[pyfunction]
pub fn tuple_id(parts: Vec<(String, bool)>) -> String {
    sa_answers::sa_formats::tuple_id(&parts)
}

#[derive(FromPyObject)]
enum GivenColumn<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Booleans(PyReadonlyArray1<'py, bool>),
    Categories(PyReadonlyArray1<'py, i64>, Vec<String>),
}

impl From<GivenColumn<'_>> for Cells {
    fn from(given: GivenColumn<'_>) -> Self {
        match given {
            GivenColumn::Integers(cells) => Self::Integers(cells.as_array().to_vec()),
            GivenColumn::Floats(cells) => Self::Floats(cells.as_array().to_vec()),
            GivenColumn::Booleans(cells) => Self::Booleans(cells.as_array().to_vec()),
            GivenColumn::Categories(codes, names) => {
                let codes = codes.as_array().to_vec();
                Self::Categories { codes, names }
            }
        }
    }
}

/// The same cells as a column of a result.
pub fn to_column(cells: &Cells) -> sa_answers::Column {
    use sa_answers::Column::{Flag, Number, Text};
    match cells {
        Cells::Integers(cells) => Text(cells.iter().map(|x| Some(x.to_string())).collect()),
        Cells::Floats(cells) => Number(cells.iter().map(|&x| (!x.is_nan()).then_some(x)).collect()),
        Cells::Booleans(cells) => Flag(cells.clone()),
        Cells::Text(cells) => Text(cells.iter().cloned().map(Some).collect()),
        Cells::Categories { codes, names } => {
            let name = |&code| names.get(usize::try_from(code).ok()?).cloned();
            Text(codes.iter().map(name).collect())
        }
    }
}

pub enum Held {
    Path(PathBuf),
    Bytes(Vec<u8>),
    Columns(Vec<(String, Cells)>),
    Arrays(Vec<(String, ArrayD<f64>)>),
}

/// Something to read, with what messages call it.
#[pyclass(
    frozen,
    from_py_object,
    name = "Source",
    module = "contractive._native"
)]
#[derive(Clone)]
pub struct PySource {
    pub name: String,
    pub content: Arc<Held>,
    /// The columns, of `state` and `action`, whose ids are only the indices of an array.
    numbered: Vec<String>,
}

#[pymethods]
impl PySource {
    #[staticmethod]
    pub fn path(path: PathBuf) -> Self {
        Self::new(path.display().to_string(), Held::Path(path))
    }

    #[staticmethod]
    fn text(name: String, text: String) -> Self {
        Self::new(name, Held::Bytes(text.into_bytes()))
    }

    #[staticmethod]
    fn columns(
        name: String,
        columns: Vec<(String, GivenColumn<'_>)>,
        numbered: Vec<String>,
    ) -> Self {
        let columns = columns
            .into_iter()
            .map(|(heading, cells)| (heading, cells.into()));
        Self {
            numbered,
            ..Self::new(name, Held::Columns(columns.collect()))
        }
    }

    /// A log's arrays, each flat and with its shape unless it has one axis. Notes come with it.
    #[staticmethod]
    fn log(
        name: String,
        arrays: Vec<(String, GivenColumn<'_>, Option<Vec<usize>>)>,
    ) -> PyResult<(Self, Vec<String>)> {
        let arrays = arrays.into_iter().map(|(key, cells, shape)| {
            let cells = Cells::from(cells);
            let shape = shape.unwrap_or_else(|| vec![cells.view().len()]);
            LogArray { key, shape, cells }
        });
        let mut notes = vec![];
        let columns = log_columns(arrays.collect(), &mut notes)
            .map_err(|cause| exception(AnswerError::inputs(format!("{name}: {cause}"))))?;
        let notes = notes.iter().map(|note| format!("{name}: {note}")).collect();
        Ok((Self::new(name, Held::Columns(columns)), notes))
    }

    #[staticmethod]
    fn arrays(name: String, arrays: Vec<(String, PyReadonlyArrayDyn<'_, f64>)>) -> Self {
        let arrays = arrays
            .into_iter()
            .map(|(key, array)| (key, array.as_array().to_owned()));
        Self::new(name, Held::Arrays(arrays.collect()))
    }
}

impl PySource {
    pub fn new(name: String, content: Held) -> Self {
        Self {
            name,
            content: Arc::new(content),
            numbered: vec![],
        }
    }

    /// Its file, if it is one.
    pub fn files(&self) -> &[PathBuf] {
        match &*self.content {
            Held::Path(path) => std::slice::from_ref(path),
            _ => &[],
        }
    }

    pub fn lend(&self) -> Lent<'_> {
        let (mut columns, mut arrays) = (Vec::new(), Vec::new());
        match &*self.content {
            Held::Columns(all) => columns.extend(all.iter().map(|it| (it.0.clone(), it.1.view()))),
            Held::Arrays(all) => arrays.extend(all.iter().map(|it| (it.0.clone(), it.1.view()))),
            Held::Path(_) | Held::Bytes(_) => {}
        }
        Lent {
            source: self,
            columns,
            arrays,
        }
    }

    /// Refuses an array whose indices may be places in a result's list of ids, and not the ids: the
    /// steps have an id that is no index, and lack one that is.
    pub fn refuse_shifted(&self, counted: &NamedCounts) -> Result<(), AnswerError> {
        let Held::Columns(columns) = &*self.content else {
            return Ok(());
        };
        for (what, column) in columns.iter().filter(|it| self.numbered.contains(&it.0)) {
            let Cells::Categories { names: indices, .. } = column else {
                continue;
            };
            let steps = counted.counts.transitions();
            let (labels, shown): (_, BTreeSet<u32>) = if what == "state" {
                let states = steps.flat_map(|seen| [Some(seen.state), seen.next]);
                (
                    &counted.names.states,
                    states
                        .flatten()
                        .filter(|&state| state != Step::UNKNOWN_STATE)
                        .collect(),
                )
            } else {
                let actions = steps.map(|seen| seen.action);
                (&counted.names.actions, actions.collect())
            };
            let indexed: HashSet<u32> = indices.iter().filter_map(|id| labels.find(id)).collect();
            let is_shown = |id: &&String| labels.find(id).is_some_and(|it| shown.contains(&it));
            let outside = shown.iter().find(|id| !indexed.contains(id));
            if let Some((&outside, absent)) = outside.zip(indices.iter().find(|id| !is_shown(id))) {
                return Err(AnswerError::inputs(format!(
                    "{}: an array's indices are taken as ids, but the steps have the {what} {}, and no \
                     {what} {absent}. Give a dict, or the earlier result itself",
                    self.name,
                    labels.name(outside)
                )));
            }
        }
        Ok(())
    }

    /// Refuses ids that came from fractions in these columns: they are more often measurements
    /// than names.
    pub fn refuse_fractions<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), AnswerError> {
        let Held::Columns(columns) = &*self.content else {
            return Ok(());
        };
        let is_fraction = |part: &str| part.trim().parse().is_ok_and(|x: f64| x.fract() != 0.0);
        let ids = ids.into_iter().filter(|id| match id.strip_prefix('(') {
            Some(tuple) => tuple.split([',', '(', ')']).any(is_fraction),
            None => is_fraction(id),
        });
        let mut texts = None;
        for id in ids {
            let texts: &HashSet<_> = texts.get_or_insert_with(|| {
                let names = columns.iter().flat_map(|(_, cells)| match cells {
                    Cells::Categories { names, .. } => &names[..],
                    _ => &[],
                });
                names.collect()
            });
            if id.starts_with('(') || !texts.contains(id) {
                return Err(AnswerError::inputs(format!(
                    "{}: the state or action {id} is not a whole number. Sort measurements into \
                     bins first; if it is meant as a name, give {}",
                    self.name,
                    OptionKey("exact-names")
                )));
            }
        }
        Ok(())
    }
}

/// A source in the form that an [`Input`] can borrow.
pub struct Lent<'a> {
    source: &'a PySource,
    columns: Vec<(String, Column<'a>)>,
    arrays: Vec<(String, ArrayViewD<'a, f64>)>,
}

impl Lent<'_> {
    pub fn input(&self) -> Input<'_> {
        let Self {
            source,
            columns,
            arrays,
        } = self;
        let name = &source.name;
        match &*source.content {
            Held::Path(path) => Input::from_argument(path),
            Held::Bytes(bytes) => Input::Bytes { name, bytes },
            Held::Columns(_) => Input::Columns { name, columns },
            Held::Arrays(_) => Input::Arrays { name, arrays },
        }
    }
}
