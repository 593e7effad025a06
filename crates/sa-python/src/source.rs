//! Tables and arrays from Python. They are copied, so that Python may go on while they are read.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use sa_answers::{
    AnswerError,
    ndarray::{ArrayD, ArrayViewD},
    sa_formats::{Column, Input},
};

use crate::error::bad_data;

#[derive(FromPyObject)]
enum GivenColumn<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Booleans(PyReadonlyArray1<'py, bool>),
    Categories(PyReadonlyArray1<'py, i64>, Vec<String>),
}

pub enum OwnedColumn {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Booleans(Vec<bool>),
    Categories(Vec<i64>, Vec<String>),
}

impl From<GivenColumn<'_>> for OwnedColumn {
    fn from(given: GivenColumn<'_>) -> Self {
        match given {
            GivenColumn::Integers(cells) => Self::Integers(cells.as_array().to_vec()),
            GivenColumn::Floats(cells) => Self::Floats(cells.as_array().to_vec()),
            GivenColumn::Booleans(cells) => Self::Booleans(cells.as_array().to_vec()),
            GivenColumn::Categories(codes, names) => {
                Self::Categories(codes.as_array().to_vec(), names)
            }
        }
    }
}

impl OwnedColumn {
    pub fn to_column(&self) -> sa_answers::Column {
        use sa_answers::Column::{Flag, Number, Text};
        match self {
            Self::Integers(cells) => Text(cells.iter().map(|x| Some(x.to_string())).collect()),
            Self::Floats(cells) => {
                Number(cells.iter().map(|&x| (!x.is_nan()).then_some(x)).collect())
            }
            Self::Booleans(cells) => Flag(cells.clone()),
            Self::Categories(codes, names) => {
                let name = |&code| names.get(usize::try_from(code).ok()?).cloned();
                Text(codes.iter().map(name).collect())
            }
        }
    }

    fn lend(&self) -> Column<'_> {
        match self {
            Self::Integers(cells) => Column::Integers(cells),
            Self::Floats(cells) => Column::Floats(cells),
            Self::Booleans(cells) => Column::Booleans(cells),
            Self::Categories(codes, names) => Column::Categories { codes, names },
        }
    }
}

pub enum Held {
    Path(PathBuf),
    Bytes(Vec<u8>),
    Columns(Vec<(String, OwnedColumn)>),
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
    fn columns(name: String, columns: Vec<(String, GivenColumn<'_>)>) -> Self {
        let columns = columns
            .into_iter()
            .map(|(heading, cells)| (heading, cells.into()));
        Self::new(name, Held::Columns(columns.collect()))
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
        let content = Arc::new(content);
        Self { name, content }
    }

    /// Its file, if it is one.
    pub fn files(&self) -> &[PathBuf] {
        match &*self.content {
            Held::Path(path) => std::slice::from_ref(path),
            _ => &[],
        }
    }

    pub fn lend(&self) -> Lent<'_> {
        let mut lent = Lent {
            source: self,
            columns: Vec::new(),
            arrays: Vec::new(),
        };
        match &*self.content {
            Held::Columns(columns) => {
                let columns = columns
                    .iter()
                    .map(|(heading, cells)| (heading.clone(), cells.lend()));
                lent.columns.extend(columns);
            }
            Held::Arrays(arrays) => {
                let arrays = arrays
                    .iter()
                    .map(|(key, array)| (key.clone(), array.view()));
                lent.arrays.extend(arrays);
            }
            Held::Path(_) | Held::Bytes(_) => {}
        }
        lent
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
                    OwnedColumn::Categories(_, names) => &names[..],
                    _ => &[],
                });
                names.collect()
            });
            if id.starts_with('(') || !texts.contains(id) {
                return Err(bad_data(format!(
                    "{}: the state or action {id} is not a whole number. Sort measurements into \
                     bins first; if it is meant as a name, give `exact-names`",
                    self.name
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
