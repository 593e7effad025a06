//! A shard: the finished replicates of one share of a study, and all that is needed to judge them.

use std::{fmt, fs, io, ops::Range, path::Path, str::FromStr};

use sa_core::Summary;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use sha2::{Digest, Sha256};

use super::FORMAT;
use crate::{Count, Settings, Study, ValidateError, claims::Claims};

/// Share `I` of `N`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// All of a study.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Needs `1 ≤ index ≤ count`.
    pub fn new(index: u64, count: u64) -> Result<Self, ValidateError> {
        if (1..=count).contains(&index) {
            Ok(Self { index, count })
        } else {
            Err(Self::invalid(format!("{index}/{count}")))
        }
    }

    fn invalid(value: String) -> ValidateError {
        ValidateError::Value {
            key: "shard",
            expected: "I/N with I from 1 to N",
            value,
        }
    }

    /// `I`.
    pub fn index(self) -> u64 {
        self.index
    }

    /// `N`.
    pub fn count(self) -> u64 {
        self.count
    }

    pub(crate) fn of(self, replicates: u64) -> Range<u64> {
        let edge = |index: u64| {
            (u128::from(replicates) * u128::from(index) / u128::from(self.count)) as u64
        };
        edge(self.index - 1)..edge(self.index)
    }

    pub(super) fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = ValidateError;

    fn from_str(text: &str) -> Result<Self, ValidateError> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        numbers.map_or_else(
            || Err(Self::invalid(text.into())),
            |(index, count)| Self::new(index, count),
        )
    }
}

impl TryFrom<String> for Shard {
    type Error = ValidateError;

    fn try_from(text: String) -> Result<Self, ValidateError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// The same for studies that give the same numbers, wherever their files are.
    pub(super) fingerprint: String,
    pub(super) title: String,
    pub(super) description: String,
    pub(super) study: Vec<Map<String, Value>>,
    pub(super) shard: Shard,
    /// The cases that have begun, in order.
    pub(super) cases: Vec<(Claims, Summary)>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u64,
    sha256: String,
    #[serde(borrow)]
    content: &'a RawValue,
}

/// The keys that bear on the numbers, with each file replaced by its content's hash.
fn identity(
    mut keys: Map<String, Value>,
    hashes: &mut Map<String, Value>,
) -> Result<String, ValidateError> {
    for key in ["model", "policy", "features", "sampling", "start-states"] {
        let Some(path) = keys
            .get(key)
            .and_then(Value::as_str)
            .filter(|path| Path::new(path).is_file())
        else {
            continue;
        };
        if !hashes.contains_key(path) {
            let mut hash = Sha256::new();
            fs::File::open(path)
                .and_then(|mut file| io::copy(&mut file, &mut hash))
                .map_err(ValidateError::io(path))?;
            hashes.insert(path.into(), format!("{:x}", hash.finalize()).into());
        }
        keys[key] = hashes[path].clone();
    }
    keys.retain(|_, value| *value != false);
    keys.sort_keys();
    Ok(Value::Object(keys).to_string())
}

impl Saved {
    /// An empty shard. A fingerprint reads the study's files, so it is made only on request.
    pub fn new(study: &Study, shard: Shard, with_fingerprint: bool) -> Result<Self, ValidateError> {
        let complete = |settings: &Settings| {
            let [seed, replicates, steps] = settings.counts().map(|count| Some(Count(count)));
            Ok(Settings {
                seed,
                replicates,
                steps,
                delta: Some(settings.failure_probability()?.get()),
                ..settings.clone()
            }
            .keys())
        };
        let cases = study
            .cases
            .iter()
            .map(complete)
            .collect::<Result<Vec<_>, ValidateError>>()?;
        let mut fingerprint = String::new();
        if with_fingerprint {
            let (mut hash, mut files) = (Sha256::new(), Map::new());
            cases.iter().try_for_each(|keys| {
                identity(keys.clone(), &mut files).map(|text| hash.update(text))
            })?;
            fingerprint = format!("{:x}", hash.finalize());
        }
        Ok(Self {
            fingerprint,
            title: study.title.clone(),
            description: study.description.clone(),
            study: cases,
            shard,
            cases: vec![],
        })
    }

    pub fn summaries(&self) -> Vec<Summary> {
        self.cases.iter().map(|case| case.1.clone()).collect()
    }

    pub fn record(&mut self, index: usize, claims: &Claims, summary: &Summary) {
        match self.cases.get_mut(index) {
            Some(case) => case.1.clone_from(summary),
            None => self.cases.push((claims.clone(), summary.clone())),
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        let finished = |(keys, case): (&Map<_, _>, &(Claims, Summary))| {
            keys.get("replicates")
                .and_then(Value::as_u64)
                .is_some_and(|all| case.1.missing(self.shard.of(all)).is_empty())
        };
        self.cases.len() == self.study.len() && self.study.iter().zip(&self.cases).all(finished)
    }

    pub(super) fn to_text(&self) -> serde_json::Result<String> {
        let content = serde_json::value::to_raw_value(self)?;
        serde_json::to_string(&Envelope {
            format: FORMAT,
            sha256: format!("{:x}", Sha256::digest(content.get())),
            content: &content,
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self, ValidateError> {
        let bytes = fs::read(path).map_err(ValidateError::io(path))?;
        let damaged = |reason: String| ValidateError::Damaged {
            path: path.into(),
            reason,
        };
        let envelope: Envelope =
            serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
        if envelope.format > FORMAT {
            return Err(ValidateError::NewerFormat {
                path: path.into(),
                format: envelope.format,
            });
        }
        if envelope.format == 0
            || envelope.sha256 != format!("{:x}", Sha256::digest(envelope.content.get()))
        {
            return Err(damaged("its checksum does not match".into()));
        }
        serde_json::from_str(envelope.content.get()).map_err(|error| damaged(error.to_string()))
    }
}
