//! A comparison from logs.

use std::path::PathBuf;

use clap::{Args, ValueHint::FilePath};
use sa_experience::{
    Comparison, Conclusions, Contender, Declaration, FailureProbability, Interval, StateBounds,
    Subject, compare,
};
use sa_formats::Input;
use sa_mdp::Criterion;
use serde::Deserialize;

use super::{CompareAnswer, Compared, Methods, Verdict};
use crate::certify::refuse_two_pipes;
use crate::{
    AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts, Naming, Watch,
    certify::{About, CertifyVerdict, Posed, Steps, Withdrawal, is_word},
    keyed,
    options::{Given, When, groups::BASELINE},
    present::{Estimated, MoreData},
};

/// Each field is an option of `sa compare`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Args)]
#[non_exhaustive]
pub struct CompareSettings {
    /// The policy to beat, chosen without this log; logged is the log's own behaviour
    #[arg(long, value_name = "FILE|logged", value_hint = FilePath, help_heading = BASELINE)]
    #[serde(default)]
    pub baseline: Option<PathBuf>,
    /// In place of a policy: the log of another behaviour, to compare this log's with; may be repeated
    #[arg(long, value_name = "LOG", value_hint = FilePath, help_heading = BASELINE)]
    #[serde(default, rename = "baseline-log")]
    pub baseline_log: Vec<PathBuf>,
    /// Those of `certify`.
    #[command(flatten)]
    #[serde(flatten)]
    pub certify: CertifySettings,
}

/// A caller's own check of the steps and their ids.
pub type Accept<'a> = &'a dyn Fn(&NamedCounts) -> Result<(), AnswerError>;

/// What a policy is compared with.
#[derive(Clone, Debug)]
pub enum Baseline<'a> {
    /// A policy that was chosen without the steps.
    Policy(Input<'a>),
    /// The behaviour that took them.
    Logged,
    /// The behaviour that took these other steps. The policy is then the first steps' own behaviour.
    Log(Vec<Steps<'a>>),
}

/// Asks whether a policy is better than a baseline.
///
/// ```
/// use sa_certify::{CertifyRequest, Watch, certify::{About, Steps}, sa_experience::Interval, sa_formats::Input};
/// use sa_certify::compare::{Baseline, CompareRequest, Verdict};
///
/// let log = "state,action,reward,terminated\n".to_owned() + &"shop,sell,1,1\nshop,wait,0,1\n".repeat(100);
/// let table = |name, text: &'static str| Input::Bytes { name, bytes: text.as_bytes() };
/// let mut request = CertifyRequest::default();
/// request.steps.push(Steps::Input(Input::Bytes { name: "day", bytes: log.as_bytes() }));
/// (request.discount, request.reward_range) = (Some(0.5), Some(Interval::new(0.0, 1.0)));
/// request.about = About::FixedPolicy(table("new", "state,action\nshop,sell\n"));
///
/// let answer = CompareRequest::of(request, Baseline::Logged).answer(&Watch::default())?;
/// assert_eq!(answer.verdict(), Verdict::Better);
/// # Ok::<(), sa_certify::AnswerError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareRequest<'a> {
    /// The steps, what is known of them, and the policy. With [`About::Best`], one is found from the steps.
    pub request: CertifyRequest<'a>,
    /// What to beat.
    pub baseline: Baseline<'a>,
}

impl<'a> CompareRequest<'a> {
    /// The comparison of what a `request` is about with a `baseline`.
    pub fn of(request: CertifyRequest<'a>, baseline: Baseline<'a>) -> Self {
        Self { request, baseline }
    }

    /// The request that settings stand for.
    ///
    /// # Errors
    ///
    /// If a setting has a bad value, two exclude each other, or there is no baseline.
    pub fn new(settings: &'a CompareSettings) -> Result<Self, AnswerError> {
        let logs = settings.baseline_log.iter();
        let logs = logs.map(|path| Steps::Input(Input::from_argument(path)));
        let baseline = match &settings.baseline {
            Some(_) if logs.len() > 0 => {
                return Err(AnswerError::unused("baseline", "with `baseline-log`"));
            }
            Some(path) if is_word(path, "logged") => Baseline::Logged,
            Some(path) => Baseline::Policy(Input::from_argument(path)),
            None if logs.len() > 0 => Baseline::Log(logs.collect()),
            None => {
                return Err(AnswerError::Missing {
                    key: "baseline",
                    why: "as a policy, or logged for the log's own behaviour; or else `baseline-log`",
                });
            }
        };
        Ok(Self::of(CertifyRequest::new(&settings.certify)?, baseline))
    }

    /// The files that it would read, with `-` for standard input.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut other = CertifyRequest::default();
        match &self.baseline {
            Baseline::Policy(input) => other.about = About::FixedPolicy(*input),
            Baseline::Log(steps) => other.steps.clone_from(steps),
            Baseline::Logged => {}
        }
        [self.request.files(), other.files()].concat()
    }

    /// Says what is proved. If the steps refute an assumption, the answer is withdrawn and proves nothing.
    ///
    /// # Errors
    ///
    /// As [`CertifyRequest::answer`].
    pub fn answer(&self, watch: &Watch) -> Result<CompareAnswer, AnswerError> {
        self.answer_if(&|_| Ok(()), watch)
    }

    /// The same, if `accept` does the steps that a policy is judged by.
    ///
    /// # Errors
    ///
    /// As [`answer`](Self::answer), or those of `accept`.
    pub fn answer_if(&self, accept: Accept, watch: &Watch) -> Result<CompareAnswer, AnswerError> {
        let request = &self.request;
        let given = Given::default()
            .with("epsilon", request.epsilon.is_some())
            .with("all", request.lists_all);
        given.refuse(When::Comparing)?;
        refuse_two_pipes(&self.files())?;
        match (&self.baseline, request.about) {
            (Baseline::Log(steps), About::Best | About::Logged) => two_logs(request, steps, watch),
            (Baseline::Log(_), _) => Err(AnswerError::setting(keyed(
                "with `baseline-log`, each log's own behaviour is the policy, so no other can be given",
            ))),
            (Baseline::Logged, About::Logged) => Err(AnswerError::setting(keyed(
                "the policy and the baseline are both the log's own behaviour: give `baseline-log` another log",
            ))),
            (Baseline::Logged, _) => one_log(request, About::Logged, accept, watch),
            (Baseline::Policy(input), _) => {
                one_log(request, About::FixedPolicy(*input), accept, watch)
            }
        }
    }
}

fn one_log(
    request: &CertifyRequest,
    baseline: About,
    accept: Accept,
    watch: &Watch,
) -> Result<CompareAnswer, AnswerError> {
    let posed = Posed::new(request, Some(baseline), watch)?;
    let Posed {
        counted,
        declared,
        question,
        ..
    } = &posed;
    accept(counted)?;
    if !counted.has_actions {
        return Err(AnswerError::setting(keyed(
            "the log has no column of actions, so it shows only its own behaviour: give `baseline-log` another log",
        )));
    }
    watch.stage("testing the assumptions and bounding the values")?;
    let subjects = [&question.subject, &posed.baseline];
    let contenders = [0, 1].map(|side| Contender {
        subject: subjects[side],
        episodes: posed.episodes_of(side),
    });
    let compared = |counts| compare(counts, declared, question, contenders);
    let (withdrawal, proved) =
        rayon::join(|| posed.withdrawal(), || compared(Some(&counted.counts)));
    let mut notes = Vec::new();
    let proved = match withdrawal? {
        None => Ok(proved.map_err(|error| counted.names.explain(error))?),
        Some(withdrawal) => match compared(None) {
            Ok(alone) if alone.sides.iter().all(|side| withdrawal.spares(side)) => {
                notes.push(withdrawal.of_counts());
                Ok(alone)
            }
            _ => Err(withdrawal),
        },
    };

    let sides = proved.iter().flat_map(|it| &it.sides).collect::<Vec<_>>();
    notes.extend(sides.iter().flat_map(|side| posed.notes_on_episodes(side)));
    notes.dedup();
    let is_found = matches!(question.subject, Subject::Best | Subject::Table(_));
    let is_undecided = proved.as_ref().is_ok_and(|it| it.difference.contains(0.0));
    if is_undecided && !matches!(question.subject, Subject::FixedPolicy(_) | Subject::Logged) {
        let note =
            "a policy that was chosen without these steps (`fixed-policy`) is judged by far fewer";
        notes.push(keyed(note));
    }
    let policy = sides.first().filter(|_| is_found).map(|own| {
        let named = |(state, bounds): (u32, &StateBounds)| {
            let action = bounds
                .action
                .map(|action| counted.names.action(state, action));
            (counted.names.state(state), action)
        };
        (0..).zip(&own.states).map(named).collect()
    });
    let names = Compared {
        policy: request.about.name(),
        baseline: baseline.name(),
        data: request.data_name(),
    };
    Ok(CompareAnswer {
        policy,
        assumes: posed.assumptions(&sides),
        notes,
        ..answer(names, &proved, &[(counted, declared)], request.delta)?
    })
}

/// Each log has half of `δ`, and the two intervals are subtracted.
fn two_logs(
    request: &CertifyRequest,
    baseline: &[Steps],
    watch: &Watch,
) -> Result<CompareAnswer, AnswerError> {
    let own = CertifyRequest {
        about: About::Logged,
        delta: FailureProbability::new(request.delta.get() / 2.0)?,
        ..request.clone()
    };
    let other = CertifyRequest {
        steps: baseline.into(),
        ..own.clone()
    };
    let answers = [own.answer(watch)?, other.answer(watch)?];
    if answers[0].declared.objective != answers[1].declared.objective {
        return Err(AnswerError::inputs(
            "of the two logs, one holds rewards, and the other costs",
        ));
    }
    let side = |answer: &CertifyAnswer| match &answer.verdict {
        CertifyVerdict::Proved(certificate) => Ok(certificate.proved.clone()),
        CertifyVerdict::Withdrawn(withdrawal) => Err(Withdrawal {
            message: format!("in {}, {}", answer.data, withdrawal.message),
            ..withdrawal.clone()
        }),
    };
    let proved = side(&answers[0]).and_then(|own| Ok(Comparison::of([own, side(&answers[1])?])));
    let behaviour = |answer: &CertifyAnswer| format!("the behaviour in {}", answer.data);
    let names = Compared {
        policy: behaviour(&answers[0]),
        baseline: behaviour(&answers[1]),
        data: "those logs".into(),
    };
    let mut assumes = answers[0].assumes.clone();
    let only_others = answers[1]
        .assumes
        .iter()
        .filter(|fact| !answers[0].assumes.contains(fact));
    assumes.extend(only_others.map(|fact| format!("of the baseline: {fact}")));
    let noted = answers.iter().flat_map(|answer| {
        let notes = answer.certificate().into_iter().flat_map(|it| &it.notes);
        notes.map(|note| format!("of {}: {note}", answer.data))
    });
    let data = answers.each_ref().map(|it| (&it.counted, &it.declared));
    Ok(CompareAnswer {
        assumes,
        notes: noted.collect(),
        ..answer(names, &proved, &data, request.delta)?
    })
}

/// The answer, without its policy, assumptions and notes.
fn answer(
    names: Compared,
    proved: &Result<Comparison, Withdrawal>,
    data: &[(&NamedCounts, &Declaration)],
    delta: FailureProbability,
) -> Result<CompareAnswer, AnswerError> {
    let declared = data[0].1;
    let range = declared.return_range()?;
    let criterion = Some(declared.criterion).filter(|&it| it != Criterion::Average);
    let mut answer = CompareAnswer {
        objective: declared.objective,
        discount: criterion.map(Criterion::discount),
        horizon: declared.horizon.map(u64::from),
        episodes: data.iter().map(|it| it.0.counts.episodes()).sum(),
        samples: data.iter().map(|it| it.0.counts.steps()).sum(),
        withdrawn: proved.as_ref().err().map(|it| it.message.clone()),
        ..CompareAnswer::new(names, range, delta)
    };
    let Ok(comparison) = proved else {
        return Ok(answer);
    };
    let estimated = |side: &Conclusions| Estimated {
        estimate: side.start_estimate,
        value: side.start,
    };
    [answer.start, answer.baseline] = comparison.sides.each_ref().map(estimated);
    let estimates = answer.start.estimate.zip(answer.baseline.estimate);
    answer.difference = Estimated {
        estimate: estimates.map(|(own, other)| comparison.difference.nearest(own - other)),
        value: comparison.difference,
    };
    let of_policy = comparison.sides[0].methods();
    let [lower, upper] = [0, 1].map(|end| comparison.methods[end].unwrap_or(of_policy[end]).name());
    answer.methods = Methods { lower, upper };
    if answer.verdict() == Verdict::Undecided {
        let (amount, unit) = match answer.episodes {
            ..10 => (answer.samples, "steps"),
            episodes => (episodes, "episodes"),
        };
        let growth = growth_to_decide(comparison, answer.difference);
        answer.needs =
            growth.and_then(|growth| MoreData::about((growth - 1.0) * amount as f64, unit));
    }
    Ok(answer)
}

/// By about what factor the data must grow, if the estimate is right and the error falls as their root.
fn growth_to_decide(comparison: &Comparison, difference: Estimated) -> Option<f64> {
    let estimate = difference.estimate?;
    let Interval { low, high } = difference.value;
    let error = if estimate > 0.0 {
        estimate - low
    } else {
        high - estimate
    };
    let lasting = |side: &Conclusions| {
        let intervals = side.from_episodes.intervals.iter();
        intervals
            .map(|(_, bounds)| bounds.lasting / 2.0)
            .reduce(f64::min)
            .unwrap_or(0.0)
    };
    let lasting: f64 = comparison.sides.iter().map(lasting).sum();
    (estimate.abs() > lasting).then(|| ((error - lasting) / (estimate.abs() - lasting)).powi(2))
}
