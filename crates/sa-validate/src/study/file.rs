//! Reading a study file.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    ops::Range,
    path::Path,
};

use itertools::Itertools;
use sa_answers::sa_formats::Input;
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{Settings, ValidateError};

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
        study.title = study.case_names("affine").remove(0);
        study
    }
}

impl Study {
    /// Reads a TOML file. The files that it names are found from its own folder.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or as [`parse`](Self::parse).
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
    ///
    /// # Errors
    ///
    /// If a line is at fault, or there are too many cases.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ValidateError> {
        let parser = Parser {
            text,
            path,
            known: Settings::known_keys(),
        };
        let table = DeTable::parse(text)
            .map_err(|error| parser.error(error.span().unwrap_or(0..0), error.message()))?;
        let title = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        let mut study = Self {
            title,
            description: String::new(),
            cases: vec![],
        };
        let mut shared = Sweep::new();
        let mut listed = Vec::new();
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
        let folder = path.parent().unwrap_or(Path::new(""));
        let beside = |file: &Path| match Input::from_argument(file) {
            Input::Stdin => file.into(),
            _ => folder.join(file),
        };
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
            let choices = sweep
                .iter()
                .map(|(key, values)| values.iter().map(move |value| (key, value)));
            for choice in choices.multi_cartesian_product() {
                let keys = BTreeMap::from_iter(choice);
                let case = Settings::from_keys(&keys)?;
                study.cases.push(case.with_files(folder, beside));
            }
        }
        Ok(study)
    }

    /// The study that options stand for: one case or, if the model is a `.toml` file, that file's
    /// cases with the other options in place of their own.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn named(mut settings: Settings) -> Result<Self, ValidateError> {
        let is_study = |name: &mut String| {
            let extension = Path::new(name).extension();
            extension.is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        };
        match settings.model.take_if(is_study) {
            Some(path) => Self::read(Path::new(&path))?.with(&settings),
            None => Ok(settings.into()),
        }
    }

    /// The same study, with the keys that `overrides` sets replaced in every case.
    ///
    /// # Errors
    ///
    /// If the keys do not make settings.
    pub fn with(mut self, overrides: &Settings) -> Result<Self, ValidateError> {
        let mut seen = BTreeSet::new();
        for case in std::mem::take(&mut self.cases) {
            let mut keys = case.keys();
            keys.extend(overrides.keys());
            let case = Settings::from_keys(&keys)?;
            self.cases
                .extend(seen.insert(case.command()).then_some(case));
        }
        Ok(self)
    }

    /// Each case's problem, with the settings that differ among the cases on that problem.
    pub(crate) fn case_names(&self, unnamed: &str) -> Vec<String> {
        let spelt: Vec<_> = self.cases.iter().map(Settings::spelt).collect();
        let mut varying = BTreeMap::new();
        for (case, own) in self.cases.iter().zip(&spelt) {
            let (first, differing) = varying.entry(&case.model).or_insert((own, BTreeSet::new()));
            let settings = own.iter().chain(first.iter());
            let unshared = settings.filter(|it| !(own.contains(it) && first.contains(it)));
            differing.extend(unshared.map(|(key, _)| key));
        }
        let name = |(case, own): (&Settings, &Vec<(String, String)>)| {
            let model = Path::new(case.model.as_deref().unwrap_or(unnamed));
            let mut name = model.file_name().unwrap_or_default().display().to_string();
            for (key, value) in own {
                if varying[&case.model].1.contains(key) {
                    name += &format!(" {key}={value}");
                }
            }
            name
        };
        self.cases.iter().zip(&spelt).map(name).collect()
    }
}

struct Parser<'a> {
    text: &'a str,
    path: &'a Path,
    known: Vec<String>,
}

impl Parser<'_> {
    fn error(&self, span: Range<usize>, message: impl Into<String>) -> ValidateError {
        let before = self.text.bytes().take(span.start);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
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

    /// Checks one key and its values. A list is a sweep, but for a plain `start` or `column` outside
    /// `[sweep]`.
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
        if !self.known.contains(&name) {
            let others = ["title", "description", "sweep", "case"];
            let candidates = self.known.iter().map(String::as_str).chain(others);
            let score = |key: &str| strsim::jaro_winkler(key, &name);
            let nearest = candidates.max_by(|a, b| score(a).total_cmp(&score(b)));
            let nearest = nearest.unwrap_or_default();
            return Err(fail(format!(
                "unknown key `{typed}`; did you mean `{nearest}`?"
            )));
        }
        if sweep.iter().any(|(other, _)| *other == name) {
            return Err(fail(format!("`{typed}` is given twice")));
        }
        let is_one_value = |items: &[Value]| match name.as_str() {
            "start" => items.iter().all(Value::is_number),
            "column" => items.iter().all(Value::is_string),
            _ => false,
        };
        let values = match self.json(value)? {
            Value::Array(items) if swept || !is_one_value(&items) => items,
            single => vec![single],
        };
        if values.is_empty() {
            return Err(fail(format!("`{typed}` has no values")));
        }
        for value in &values {
            Settings::from_keys(&BTreeMap::from([(&name, value)]))
                .map_err(|error| fail(format!("`{typed}`: {error}")))?;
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
