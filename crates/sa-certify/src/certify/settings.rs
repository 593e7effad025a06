//! The settings of `certify`, as a command line or keywords give them.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use sa_experience::{Interval, Moment};
use sa_formats::Input;
use sa_theory::FailureProbability;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{About, Actions, CertifyRequest, EndStates, SavedLogs, Steps};
use crate::{
    AnswerError,
    options::{Count, as_text, as_texts, forbid, from_keys, reader},
};

/// Each field is an option of `sa certify`, and stands for a field of [`CertifyRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CertifySettings {
    /// Logs and saved counts. `-` is standard input.
    pub logs: Vec<PathBuf>,
    /// The discount.
    pub discount: Option<f64>,
    /// Whether the average reward is meant, in place of a discount.
    pub average: bool,
    /// `LO,HI`, which keys may also give as a list of two numbers.
    #[serde(deserialize_with = "as_range")]
    pub reward_range: Option<String>,
    /// Likewise.
    #[serde(deserialize_with = "as_range")]
    pub return_range: Option<String>,
    /// `ORDER,SIZE` and perhaps `CENTRE`, in place of a range of rewards.
    #[serde(deserialize_with = "as_range")]
    pub reward_moment: Option<String>,
    /// A file of ranges of rewards by pair.
    pub pair_ranges: Option<PathBuf>,
    /// Whether no episode can end.
    pub never_ends: bool,
    /// Whether being cut off has nothing to do with what a step did.
    pub independent_cutoffs: bool,
    /// The most states that there are besides the end.
    pub states: Option<Count>,
    /// A number, or a file.
    #[serde(deserialize_with = "as_text")]
    pub actions: Option<String>,
    /// Whether the numbers are costs.
    pub costs: bool,
    /// A file with a policy that may have been learnt from the logs.
    pub policy: Option<PathBuf>,
    /// A file with one that was not, or `logged`.
    pub fixed_policy: Option<PathBuf>,
    /// A file of Q-values.
    pub q: Option<PathBuf>,
    /// A file with the distribution of an episode's first state.
    pub start_states: Option<PathBuf>,
    /// A number, or a percentage such as `1%`.
    #[serde(deserialize_with = "as_text")]
    pub epsilon: Option<String>,
    /// The failure probability. The default is 0.05.
    pub delta: Option<f64>,
    /// A number of steps, or `none`.
    #[serde(deserialize_with = "as_text")]
    pub time_limit: Option<String>,
    /// `unseen`, or a file.
    pub ends: Option<PathBuf>,
    /// `next-step`, `same-step` or `none`.
    pub autoreset: Option<String>,
    /// Whether every name in a table is taken exactly as it is spelt.
    pub exact_names: Option<bool>,
    /// Which columns of a table have which role, each as `ROLE=HEADING[+HEADING…]`.
    #[serde(deserialize_with = "as_texts")]
    pub column: Option<Vec<String>>,
}

impl CertifySettings {
    /// Settings from keys and values, such as those of a parsed command line. Nulls are left out.
    ///
    /// # Errors
    ///
    /// If a key is unknown, or its value is of the wrong type.
    pub fn from_keys(keys: &impl Serialize) -> Result<Self, AnswerError> {
        from_keys(keys)
    }

    fn about(&self) -> Result<About<'_>, AnswerError> {
        let q = ("q", self.q.is_some());
        Ok(match (&self.policy, &self.fixed_policy) {
            (Some(path), fixed) => {
                forbid(&[("fixed-policy", fixed.is_some()), q], "with `policy`")?;
                if is_word(path, "logged") {
                    return Err(bad(
                        "policy",
                        "a file (for the log's own, give `fixed-policy` logged)",
                        "logged",
                    ));
                }
                About::Policy(Input::from_argument(path))
            }
            (None, Some(path)) => {
                forbid(&[q], "with a fixed policy")?;
                if is_word(path, "logged") {
                    About::Logged
                } else {
                    About::FixedPolicy(Input::from_argument(path))
                }
            }
            (None, None) => file(&self.q).map_or(About::Best, About::Table),
        })
    }

    fn action_sets(&self) -> Result<Actions<'_>, AnswerError> {
        let Some(text) = &self.actions else {
            return Ok(Actions::Tried);
        };
        if text.trim().parse::<f64>().is_err() {
            return Ok(Actions::Listed(Input::from_argument(Path::new(text))));
        }
        let count = text.parse::<Count>().ok();
        match count.and_then(|count| u32::try_from(count.0).ok()) {
            Some(count @ 1..) => Ok(Actions::Each(count)),
            _ => Err(bad("actions", "a whole number from 1, or a file", text)),
        }
    }
}

impl<'a> CertifyRequest<'a> {
    /// The request that settings stand for. Inputs in memory may then be put into its fields.
    ///
    /// # Errors
    ///
    /// If a setting has a bad value, or two exclude each other.
    pub fn new(settings: &'a CertifySettings) -> Result<Self, AnswerError> {
        let logs = settings.logs.iter().map(|path| Input::from_argument(path));
        let time_limit = "a number of steps, or none";
        let autoreset = "next-step, same-step or none";
        let epsilon = "a number, or a percentage such as 1%";
        Ok(Self {
            steps: logs.map(Steps::Input).collect(),
            reader: reader(settings.exact_names, &settings.column)?,
            time_limit: parsed("time-limit", time_limit, &settings.time_limit)?.unwrap_or_default(),
            ends: match &settings.ends {
                None => EndStates::Flagged,
                Some(path) if is_word(path, "unseen") => EndStates::Unseen,
                Some(path) => EndStates::Listed(Input::from_argument(path)),
            },
            autoreset: parsed("autoreset", autoreset, &settings.autoreset)?,
            costs: settings.costs,
            discount: settings.discount,
            average: settings.average,
            reward_moment: moment(&settings.reward_moment)?,
            reward_range: range("reward-range", &settings.reward_range)?,
            pair_ranges: file(&settings.pair_ranges),
            return_range: range("return-range", &settings.return_range)?,
            never_ends: settings.never_ends,
            independent_cutoffs: settings.independent_cutoffs,
            states: settings.states.map(|count| count.0 as usize),
            actions: settings.action_sets()?,
            masks: None,
            about: settings.about()?,
            start_states: file(&settings.start_states),
            delta: settings
                .delta
                .map(FailureProbability::new)
                .transpose()?
                .unwrap_or_default(),
            epsilon: parsed("epsilon", epsilon, &settings.epsilon)?,
            forecast: false,
            discards_counts: false,
            replaces: SavedLogs::default(),
        })
    }
}

fn file(path: &Option<PathBuf>) -> Option<Input<'_>> {
    path.as_deref().map(Input::from_argument)
}

fn is_word(path: &Path, word: &str) -> bool {
    path.as_os_str().eq_ignore_ascii_case(word)
}

fn bad(key: &'static str, expected: &'static str, text: &str) -> AnswerError {
    AnswerError::Value {
        key,
        expected,
        value: text.into(),
    }
}

fn parsed<T: FromStr>(
    key: &'static str,
    expected: &'static str,
    text: &Option<String>,
) -> Result<Option<T>, AnswerError> {
    let parse = |text: &String| text.parse().map_err(|_| bad(key, expected, text));
    text.as_ref().map(parse).transpose()
}

/// Numbers with commas between them, and perhaps brackets around them.
fn numbers(text: &str) -> Option<Vec<f64>> {
    let text = text.replace('−', "-");
    let inside = text.trim().trim_matches(['[', ']', '(', ')']);
    inside
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect()
}

fn moment(text: &Option<String>) -> Result<Option<Moment>, AnswerError> {
    let Some(text) = text else {
        return Ok(None);
    };
    let moment = match numbers(text).as_deref() {
        Some(&[order, size]) => Some(Moment {
            order,
            size,
            centre: 0.0,
        }),
        Some(&[order, size, centre]) => Some(Moment {
            order,
            size,
            centre,
        }),
        _ => None,
    };
    let expected = "an order above 1, a positive size and perhaps a centre, such as 2,10,50";
    let checked = moment.and_then(|moment| moment.checked().ok());
    checked
        .map(Some)
        .ok_or(bad("reward-moment", expected, text))
}

/// Two finite numbers in order.
struct Range(Interval);

impl FromStr for Range {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [low, high] = numbers(text).ok_or(())?[..] else {
            return Err(());
        };
        let range = Interval::new(low, high);
        let is_sound = range.low <= range.high && range.magnitude().is_finite();
        is_sound.then_some(Self(range)).ok_or(())
    }
}

fn range(key: &'static str, text: &Option<String>) -> Result<Option<Interval>, AnswerError> {
    let expected = "two finite numbers, the lower first, such as -1,10";
    Ok(parsed(key, expected, text)?.map(|Range(range)| range))
}

/// A text, or anything else as JSON spells it.
fn as_range<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    })
}
