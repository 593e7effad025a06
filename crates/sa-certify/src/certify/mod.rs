//! What does my data prove?
//!
//! ```
//! use sa_certify::{CertifyRequest, CertifySettings, Watch, certify::Steps, sa_formats::Input};
//!
//! let log = "state,action,reward,next_state,terminated\n".to_owned()
//!     + &"shop,buy,1,home,1\nshop,wait,0,home,1\n".repeat(500);
//! let keys = serde_json::json!({"discount": 1, "reward-range": [0, 1], "return-range": [0, 1]});
//! let settings = CertifySettings::from_keys(&keys)?;
//! let mut request = CertifyRequest::new(&settings)?;
//! request.steps.push(Steps::Input(Input::Bytes { name: "day", bytes: log.as_bytes() }));
//!
//! let answer = request.answer(&Watch::default())?;
//! let proved = &answer.certificate().expect("the assumptions hold").proved;
//! assert!(proved.start.low > 0.9 && proved.start.contains(1.0));
//! # Ok::<(), sa_certify::AnswerError>(())
//! ```
//!
//! # The question
//!
//! A reward that leaves its range only by rounding to 32 bits counts as the range's end. The range of returns must
//! hold surely: where episodes are used, a logged one outside it is an error. For the average reward, the interval
//! says nothing until all the declared states have been seen. With a moment in place of a range, errors are not
//! pooled, nor are those of a learnt policy that mixes actions.
//!
//! A state that a policy omits takes the trivial bounds. A log without a column of actions is always taken as
//! `logged`. A Q-table's ties go to its first action. For a policy that mixes actions, the answer shows the
//! likeliest.
//!
//! An interval from the start covers the true distribution from which the episodes drew their first states, so it is
//! wider when they are few. If they all began in one state, it is for that state, by name. If no episode's start is
//! known, it is for the states weighted by their steps. `--start-states FILE` gives a distribution that is taken as
//! exact.
//!
//! A state in which no action was taken is shown as unknown. A state that only ever ended an episode is not listed.
//!
//! Without states, the range of returns may stand in for that of the rewards, and a vector environment's reset row
//! looks like a first step that pays nothing, so `--autoreset` may be asked for. With one row for each episode, the
//! interval is for the mean of the column `return`, and no discount is needed.
//!
//! # Estimates
//!
//! An estimate is the value in the counted model, moved into its interval if it lies outside. There, a step that was
//! cut off goes where the others of its pair went, and anything never shown is worth as much as a typical state. The
//! estimate is absent (null in JSON, NaN in Python, a dash in text) in these cases:
//!
//! - The policy comes to something that the log never shows, with a discounted chance above 5%.
//! - It comes to an untried pair whose declared rewards are unlike those seen, which may move the value by more than
//!   5%.
//! - A pair that was tried only once has more than half the weight in it.
//! - The actions were chosen by this log, and luck may account for more than 5% of the value, or of half the range of
//!   the counted targets if that is more. The largest of many noisy means is too high: 20 fair coins, tossed three
//!   times each, show a best of nearly 1. Luck is measured against a policy that spreads itself over the actions that
//!   the log cannot tell apart.
//!
//! For a fixed policy or `logged`, the estimate from the start has a `standard_error`, by the delta method: its
//! square sums each pair's visits squared times the variance of its mean target, and the variance of the mean over a
//! drawn start. It is no guarantee. It holds only in the limit and at one look, and misses whatever the log has not
//! yet shown.
//!
//! `uncovered` is the share of the policy's discounted visits from the start that are to a pair or state with no
//! step. The counted model stops at the first of them, so a small share can matter over a long horizon.

mod answer;
mod counter;
mod fingerprint;
mod folder;
mod follow;
mod gather;
mod json;
mod live;
mod named;
mod overlap;
mod report;
mod request;
mod settings;
mod side;
mod start;
mod subject;
mod table;
mod table_error;
mod text;
mod words;

pub(crate) use request::refuse_two_pipes;
use sa_experience::{
    Conclusions, ExperienceError, Forecast, Goal, Question, certify_episodes, certify_with_episodes,
};
pub(crate) use settings::is_word;
pub(crate) use side::Posed;

use crate::{AnswerError, Naming, Watch};

pub(crate) use answer::goal_in_full;
pub use answer::{CertifyAnswer, CertifyVerdict, Needs, ProvedBounds, WidthSource, Withdrawal};
pub use fingerprint::SavedLogs;
pub use folder::CertifyFolder;
pub(crate) use json::{goal_json, policy_bound_key, start_json};
pub use named::NamedCounts;
pub use request::{About, Actions, CertifyRequest, EndStates, Steps};
pub use settings::CertifySettings;
pub use start::NamedStart;
pub use table_error::{NamedPair, NamedTableError};
pub(crate) use text::estimate as estimate_in_words;
pub(crate) use words::{
    declared_facts, differing_gains, mask_fact, uncovered_in_words, violation_in_words,
};

/// The most different transitions for which a forecast is made that only a report has asked for.
const MOST_FORECAST: usize = 20_000;

impl CertifyRequest<'_> {
    /// Counts the steps, tests the assumptions, and says what is proved. If a test fails, the answer
    /// is a [`Withdrawal`], with no bounds.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, is ambiguous or contradicts what was declared; if the range of
    /// rewards is not declared; or if the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<CertifyAnswer, AnswerError> {
        let posed = Posed::new(self, None, watch)?;
        let verdict = self.verdict(&posed, watch)?;
        let proved = match &verdict {
            CertifyVerdict::Proved(certificate) => vec![&certificate.proved],
            CertifyVerdict::Withdrawn(_) => Vec::new(),
        };
        Ok(CertifyAnswer {
            assumes: posed.assumptions(&proved),
            verdict,
            policy: self.about.name(),
            data: self.data_name(),
            lists_all: self.lists_all,
            layout: posed.layout,
            delta: self.delta.get(),
            is_tested: posed.is_tested(),
            subject: posed.question.subject,
            declared: posed.declared,
            counted: posed.counted,
        })
    }

    fn verdict(&self, posed: &Posed, watch: &Watch) -> Result<CertifyVerdict, AnswerError> {
        let Posed {
            counted,
            declared,
            question,
            ..
        } = posed;
        let episodes = posed.episodes_of(0);
        let by_episodes = || {
            certify_episodes(
                episodes.ok_or(ExperienceError::NoEpisodes)?,
                declared,
                question,
            )
        };
        watch.stage("testing the assumptions and bounding the values")?;
        let (withdrawal, proved) = if counted.past.lacks_states {
            (Ok(None), by_episodes())
        } else {
            // Neither keeps every core busy, and the tests seldom fail.
            rayon::join(
                || posed.withdrawal(),
                || certify_with_episodes(&counted.counts, episodes, declared, question),
            )
        };
        let (proved, note) = match withdrawal? {
            None => (proved.map_err(|error| counted.names.explain(error))?, None),
            Some(withdrawal) => match by_episodes() {
                Ok(alone) if withdrawal.spares(&alone) => (alone, Some(withdrawal.of_counts())),
                _ => return Ok(CertifyVerdict::Withdrawn(withdrawal)),
            },
        };
        let mut certificate = self.certificate(posed, proved, watch)?;
        certificate.notes.extend(note);
        Ok(CertifyVerdict::Proved(Box::new(certificate)))
    }

    fn certificate(
        &self,
        posed: &Posed,
        mut proved: Conclusions,
        watch: &Watch,
    ) -> Result<ProvedBounds, AnswerError> {
        let Posed {
            counted: NamedCounts { counts, names, .. },
            declared,
            question,
            ..
        } = posed;

        if let Some(error) = &mut proved.table_error {
            error.states_left_out += posed.ends_in_table;
        }
        let goal = self.epsilon.map(|goal| forecast_goal(goal, &proved));
        let mut forecast = None;
        let is_quick = counts.transitions().count() <= MOST_FORECAST;
        if self.forecast && is_quick || goal.is_some() {
            watch.stage("forecasting")?;
            let made = match proved.states.is_empty() {
                true => Ok(Forecast::default()),
                false => Forecast::new(counts, declared, question, goal),
            };
            let made = forecast.insert(made.map_err(|error| names.explain(error))?);
            made.allow_for(&proved, counts.steps() as f64);
        }
        let needs = self.epsilon.zip(forecast.as_ref());
        let needs = needs.map(|(goal, forecast)| needs_of(goal, forecast, &proved, question));
        Ok(ProvedBounds {
            advice: words::advice(posed, &proved, needs.is_some()),
            notes: posed.notes_on_episodes(&proved),
            proved,
            forecast,
            needs,
        })
    }
}

/// A relative goal is forecast as a share of the estimate, as the interval may still hold 0.
fn forecast_goal(goal: Goal, proved: &Conclusions) -> f64 {
    let guess = proved.start_estimate.unwrap_or(proved.start.middle());
    goal.error([sa_experience::Interval::point(guess)])
}

fn needs_of(goal: Goal, forecast: &Forecast, proved: &Conclusions, question: &Question) -> Needs {
    let error = goal.error([proved.start]);
    let aim = forecast_goal(goal, proved);
    // A given policy is only being measured: its loss need not be small.
    let seeks_policy = !answer::is_policy(&question.subject);
    Needs {
        epsilon: goal,
        reached: proved.start.width() / 2.0 <= error
            && (!seeks_policy || proved.policy_loss <= error),
        steps_for_start: forecast.steps_for(aim, |point| point.start_error),
        steps_for_loss: seeks_policy.then(|| forecast.steps_for(aim, |point| point.policy_loss)),
    }
}
