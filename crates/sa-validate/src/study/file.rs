//! Reading a study file.

use std::{collections::BTreeMap, fs, io::Read, ops::Range, path::Path};

use serde_json::{Map, Value};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Settings, settings::spell};
use crate::{ValidateError, problem::is_file_name};

const MOST_CASES: usize = 10_000;
const MOST_BYTES: u64 = 64 << 20;

/// Cases to validate: the lines of a study file, multiplied out.
#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    /// Its heading.
    pub title: String,
    /// What it tests.
    pub description: String,
    /// Its cases.
    pub cases: Vec<Settings>,
}

/// Keys, each with the values that it takes.
type Sweep = Vec<(String, Vec<Value>)>;

impl From<Settings> for Study {
    fn from(settings: Settings) -> Self {
        let mut study = Self {
            title: String::new(),
            description: String::new(),
            cases: vec![settings],
        };
        study.title = study.case_names().remove(0);
        study
    }
}

impl Study {
    /// Reads a TOML file. The files that it names are found from its own folder.
    pub fn read(path: &Path) -> Result<Self, ValidateError> {
        let mut text = String::new();
        fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
            .map_err(ValidateError::io(path))?;
        if text.len() as u64 > MOST_BYTES {
            return Err(ValidateError::Study {
                path: path.into(),
                line: 1,
                message: "a study file may have at most 64 MiB".into(),
            });
        }
        Self::parse(&text, path)
    }

    /// Parses the text of the study file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ValidateError> {
        let parser = Parser {
            text,
            path,
            known: Settings::default().all_keys(),
        };
        let table = DeTable::parse(text)
            .map_err(|error| parser.error(error.span().unwrap_or(0..0), error.message()))?;
        let title = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        let (mut study, mut shared, mut listed) = (
            Self {
                title,
                description: String::new(),
                cases: vec![],
            },
            vec![],
            vec![],
        );
        for (key, value) in table.get_ref() {
            match (key.get_ref().to_lowercase().as_str(), value.get_ref()) {
                ("title", DeValue::String(text)) => study.title = text.to_string(),
                ("description", DeValue::String(text)) => study.description = text.to_string(),
                ("sweep", DeValue::Table(table)) => parser.add_all(&mut shared, table, true)?,
                ("case", DeValue::Array(cases)) => {
                    for case in cases {
                        let table = case.get_ref().as_table().ok_or_else(|| {
                            parser.error(case.span(), "write each case as [[case]]")
                        })?;
                        parser.add_all(listed.push_mut(Sweep::new()), table, false)?;
                    }
                }
                ("title" | "description" | "sweep" | "case", _) => {
                    return Err(parser.error(key.span(), "`title` and `description` are texts, [sweep] is a table, and [[case]] a list of tables"));
                }
                _ => parser.add(&mut shared, key, value, false)?,
            }
        }
        listed.resize(listed.len().max(1), Sweep::new());
        for own in listed {
            let inherited = shared
                .iter()
                .filter(|(key, _)| own.iter().all(|(other, _)| key != other));
            let sweep: Vec<_> = inherited.chain(&own).collect();
            let cases = sweep.iter().fold(1u128, |cases, (_, values)| {
                cases.saturating_mul(values.len() as u128)
            });
            let total = cases.saturating_add(study.cases.len() as u128);
            if total > MOST_CASES as u128 {
                return Err(ValidateError::TooManyCases {
                    cases: total,
                    most: MOST_CASES,
                });
            }
            for mut index in 0..cases as usize {
                let mut keys = Map::new();
                for (key, values) in sweep.iter().rev() {
                    keys.insert(key.clone(), values[index % values.len()].clone());
                    index /= values.len();
                }
                study.cases.push(Settings::from_keys(&keys)?);
            }
        }
        Ok(study)
    }

    /// The same study, with the keys that `overrides` sets replaced in every case.
    pub fn with(mut self, overrides: &Settings) -> Result<Self, ValidateError> {
        let mut seen = std::collections::BTreeSet::new();
        for case in std::mem::take(&mut self.cases) {
            let case = Settings::from_keys(
                &case
                    .keys()
                    .into_iter()
                    .chain(overrides.keys())
                    .collect::<Map<_, _>>(),
            )?;
            self.cases
                .extend(seen.insert(case.command()).then_some(case));
        }
        Ok(self)
    }

    /// Each case's problem, with the settings that differ among the cases on that problem.
    pub(crate) fn case_names(&self) -> Vec<String> {
        let keys: Vec<_> = self.cases.iter().map(Settings::keys).collect();
        let mut varying = BTreeMap::new();
        for (case, own) in self.cases.iter().zip(&keys) {
            let (first, differing) = varying
                .entry(&case.model)
                .or_insert((own, std::collections::BTreeSet::new()));
            differing.extend(
                own.keys()
                    .chain(first.keys())
                    .filter(|key| own.get(*key) != first.get(*key)),
            );
        }
        let name = |(case, own): (&Settings, &Map<_, _>)| {
            let model = case.model.as_deref().map_or("affine".into(), |model| {
                Path::new(model)
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
            });
            let shown = own
                .iter()
                .filter(|(key, _)| varying[&case.model].1.contains(key));
            shown.fold(model.into_owned(), |name, (key, value)| {
                format!("{name} {key}={}", spell(value))
            })
        };
        self.cases.iter().zip(&keys).map(name).collect()
    }
}

struct Parser<'a> {
    text: &'a str,
    path: &'a Path,
    known: Map<String, Value>,
}

impl Parser<'_> {
    fn error(&self, span: Range<usize>, message: impl Into<String>) -> ValidateError {
        let line = 1 + self
            .text
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count();
        ValidateError::Study {
            path: self.path.into(),
            line,
            message: message.into(),
        }
    }

    fn add_all(
        &self,
        sweep: &mut Sweep,
        table: &DeTable,
        swept: bool,
    ) -> Result<(), ValidateError> {
        table
            .iter()
            .try_for_each(|(key, value)| self.add(sweep, key, value, swept))
    }

    /// Checks one key and its values. A list is a sweep, but for a `start` of plain numbers outside `[sweep]`.
    fn add(
        &self,
        sweep: &mut Sweep,
        key: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue>,
        swept: bool,
    ) -> Result<(), ValidateError> {
        let (typed, fail) = (key.get_ref().as_ref(), |message: String| {
            self.error(key.span(), message)
        });
        let name = typed.to_lowercase().replace('_', "-");
        if !self.known.contains_key(&name) {
            let candidates = self.known.keys().map(String::as_str).chain([
                "title",
                "description",
                "sweep",
                "case",
            ]);
            let nearest = candidates.max_by(|a, b| {
                strsim::jaro_winkler(a, &name).total_cmp(&strsim::jaro_winkler(b, &name))
            });
            return Err(fail(format!(
                "unknown key `{typed}`; did you mean `{}`?",
                nearest.unwrap_or_default()
            )));
        }
        if sweep.iter().any(|(other, _)| *other == name) {
            return Err(fail(format!("`{typed}` is given twice")));
        }
        let mut values = match self.json(value)? {
            Value::Array(items)
                if swept || name != "start" || !items.iter().all(Value::is_number) =>
            {
                items
            }
            single => vec![single],
        };
        if values.is_empty() {
            return Err(fail(format!("`{typed}` has no values")));
        }
        for value in &mut values {
            Settings::from_keys(&BTreeMap::from([(&name, &*value)]))
                .map_err(|error| fail(format!("`{typed}`: {error}")))?;
            let Value::String(text) = value else { continue };
            let beside = self.path.parent().unwrap_or(Path::new("")).join(&*text);
            let is_file = match name.as_str() {
                "model" => is_file_name(text) || beside.is_file(),
                "policy" => !matches!(text.to_lowercase().as_str(), "uniform" | "optimal"),
                other => matches!(other, "features" | "sampling" | "start-states"),
            };
            if is_file {
                *text = beside.to_string_lossy().into();
            }
        }
        sweep.push((name, values));
        Ok(())
    }

    fn json(&self, value: &Spanned<DeValue>) -> Result<Value, ValidateError> {
        let converted = match value.get_ref() {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(truth) => Some((*truth).into()),
            DeValue::Integer(n) => i128::from_str_radix(n.as_str(), n.radix())
                .ok()
                .and_then(serde_json::Number::from_i128)
                .map(Value::Number),
            DeValue::Float(x) => x
                .as_str()
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map(Value::Number),
            DeValue::Array(items) => Some(
                items
                    .iter()
                    .map(|item| self.json(item))
                    .collect::<Result<_, _>>()?,
            ),
            DeValue::Datetime(_) | DeValue::Table(_) => None,
        };
        converted.ok_or_else(|| {
            self.error(
                value.span(),
                "expected a finite number, a text, true, false or a list",
            )
        })
    }
}
