//! A shard: the finished replicates of one share of a study, and all that is needed to judge them.

use std::{collections::BTreeMap, fs, path::Path};

use sa_answers::Setup;
use sa_core::Summary;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use sha2::{Digest, Sha256};

use super::{FORMAT, Shard};
use crate::{Race, ValidateError, claims::Claims};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// The same for studies that give the same numbers, wherever their files are.
    pub fingerprint: String,
    pub title: String,
    pub description: String,
    pub study: Vec<Map<String, Value>>,
    pub shard: Shard,
    /// The cases that have begun, in order.
    pub cases: Vec<(Claims, Summary)>,
    /// By the case's index. A shard need not have them.
    #[serde(default)]
    pub setups: BTreeMap<usize, Setup>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<Race>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u64,
    sha256: String,
    #[serde(borrow)]
    content: &'a RawValue,
}

impl Saved {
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
