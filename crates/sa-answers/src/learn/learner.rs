//! A certified run on a model, which is used only to draw samples and for the facts a user would declare.

use std::{cell::RefCell, ops::ControlFlow};

use sa_core::{Sampler, Streams, Structure, Tally, ndarray::Array1};
use sa_mdp::Criterion;
use sa_operators::{Decision, LinearTd, Mdp, ModelSampler, PairSampler, Visits};
use sa_theory::{Certificate, Certifier, FailureProbability, TheoryError};
use serde::Serialize;

use crate::{
    AnswerError,
    number::in_full,
    problem::{Loaded, Method},
    short, short_up,
};

#[derive(Clone, Debug)]
enum Source {
    Tabular(Box<ModelSampler>, Option<Box<PairSampler>>),
    Linear(Box<(Mdp, LinearTd)>),
}

/// Learns a model's values until they are provably within `ε`.
#[derive(Clone, Debug)]
pub struct Learner {
    criterion: Criterion,
    source: Source,
    start: Array1<f64>,
    delta: FailureProbability,
    evaluates_policy: bool,
}

/// Why a certified run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stopped {
    /// It reached `ε`.
    Certified,
    /// Some pair drew all the samples that it may.
    Budget,
    /// The caller stopped it.
    Interrupted,
    /// Rounding forbids so small an `ε`.
    Rounding,
}

impl Stopped {
    /// Why `ε` was not reached, if it was not.
    pub fn shortfall(self) -> Option<&'static str> {
        match self {
            Self::Certified => None,
            Self::Budget => Some("the budget is spent"),
            Self::Interrupted => Some("interrupted"),
            Self::Rounding => Some("rounding puts so small an error out of reach"),
        }
    }
}

/// The outcome of a certified run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug)]
pub struct Learnt {
    /// Whether `ε` was reached.
    pub certified: bool,
    /// Why the run ended.
    pub stopped: Stopped,
    /// A bound on the error of every value and Q-value. With features, the error is from the values of
    /// the TD fixed point.
    pub radius: f64,
    /// The most samples that any pair drew.
    pub samples_per_pair: u64,
    /// The samples that all pairs drew.
    pub samples: u64,
    /// The Q-values by pair, or the weights of the features.
    pub estimate: Array1<f64>,
    /// The values by state.
    pub values: Vec<f64>,
    /// The greedy policy and what is proved of it, unless the policy was given.
    pub decision: Option<Decision>,
}

impl Learner {
    pub(crate) fn new(loaded: Loaded, delta: FailureProbability) -> Result<Self, AnswerError> {
        let Loaded {
            mdp,
            criterion,
            evaluates_policy,
            ..
        } = loaded;
        let discount = criterion.discount();
        let (dim, source) = match loaded.method {
            Method::Linear(features, sampling) => {
                let td = LinearTd::new(&mdp, discount, features.view(), sampling.as_deref())?;
                (td.dim(), Source::Linear(Box::new((mdp, td))))
            }
            method => {
                let model = ModelSampler::new(mdp, discount)?;
                let pairs = match method {
                    Method::OnePair(sampling) => {
                        Some(Box::new(PairSampler::new(&model, sampling.as_deref())?))
                    }
                    _ => None,
                };
                (model.dim(), Source::Tabular(Box::new(model), pairs))
            }
        };
        Ok(Self {
            source,
            criterion,
            start: loaded.start.point(dim, None)?,
            delta,
            evaluates_policy,
        })
    }

    /// The model, for its names.
    pub fn mdp(&self) -> &Mdp {
        match &self.source {
            Source::Tabular(model, _) => model.mdp(),
            Source::Linear(linear) => &linear.0,
        }
    }

    /// Whether the estimate is the weights of features, rather than Q-values.
    pub fn is_linear(&self) -> bool {
        matches!(self.source, Source::Linear(_))
    }

    /// What a run takes from the exact model, as if a user had declared it. Beyond that it only samples.
    pub fn declared(&self) -> Vec<String> {
        let (model, pairs) = match &self.source {
            Source::Tabular(model, pairs) => (model, pairs),
            Source::Linear(linear) => return declared_of_features(&linear.1),
        };
        let rewards = model.mdp().rewards().iter().copied();
        let low = rewards.clone().fold(f64::INFINITY, f64::min);
        let high = rewards.fold(low, f64::max);
        let numbers = match model.mdp().objective() {
            sa_mdp::Objective::Rewards => "rewards",
            sa_mdp::Objective::Costs => "costs",
        };
        let mut declared = vec![
            "the states and their actions".into(),
            format!("{numbers} from {} to {}", in_full(low), in_full(high)),
        ];
        if self.criterion == Criterion::Total {
            declared.push(format!(
                "that every policy ends, and each pair's weight: its longest expected time to the \
                 end, at most {} steps, found by solving the model",
                short_up(model.structure().horizon())
            ));
        }
        if let Some(pairs) = pairs {
            declared.push(format!(
                "the probability of drawing each pair, the least of which is {}",
                short(pairs.structure().samples_per_sweep().recip())
            ));
        }
        declared
    }

    /// Samples until `epsilon` is reached, some pair has drawn `budget` samples, or the observer stops it.
    ///
    /// After each round the observer gets the samples per pair, the radius, and the certificate behind it.
    /// If rounding forbids `epsilon`, the run ends with the best radius that it reached.
    ///
    /// # Errors
    ///
    /// If `epsilon` is not positive, or some pair is drawn too rarely.
    pub fn learn(
        &self,
        epsilon: f64,
        seed: u64,
        budget: Option<u64>,
        observer: impl FnMut(u64, f64, &Certificate) -> ControlFlow<()>,
    ) -> Result<Learnt, AnswerError> {
        let mut run = Run {
            learner: self,
            epsilon,
            streams: Streams::new(seed),
            budget,
            visits: RefCell::new(Visits::new(budget)),
            observer,
        };
        match &self.source {
            Source::Tabular(model, pairs) => {
                let (certificate, mut learnt) = match pairs {
                    Some(pairs) => run.go(
                        pairs.structure().clone(),
                        1.0,
                        |count, streams, tally, visits| {
                            pairs.sample_counted(count, streams, tally, visits)
                        },
                    ),
                    None => run.go(
                        model.structure().clone(),
                        1.0,
                        |count, streams, tally, visits| {
                            model.sample_many(visits.sweeps(count), streams, tally)
                        },
                    ),
                }?;
                let decision = model
                    .structure()
                    .decide(learnt.estimate.view(), certificate.residual)?;
                learnt.samples = learnt.samples.saturating_mul(if pairs.is_some() {
                    1
                } else {
                    model.dim() as u64
                });
                Ok(Learnt {
                    values: decision.values.clone(),
                    decision: (!self.evaluates_policy).then_some(decision),
                    ..learnt
                })
            }
            Source::Linear(linear) => {
                let td = &linear.1;
                let (_, learnt) = run.go(
                    td.structure()?,
                    td.value_error_factor(),
                    |count, streams, tally, visits| {
                        td.sample_counted(count, streams, tally, visits)
                    },
                )?;
                Ok(Learnt {
                    values: td.values(learnt.estimate.view()),
                    ..learnt
                })
            }
        }
    }
}

fn declared_of_features(td: &LinearTd) -> Vec<String> {
    let mut declared = vec![format!(
        "the scale α = {} of the update, and the norm in which it contracts",
        short(td.scale())
    )];
    if let Ok(structure) = td.structure() {
        let gap = short(structure.horizon().recip());
        declared.push(format!("the contraction factor, 1 − {gap}"));
    }
    declared.push("bounds on the size of a sample and on the growth of its noise".into());
    declared
}

struct Run<'a, O> {
    learner: &'a Learner,
    epsilon: f64,
    streams: Streams,
    budget: Option<u64>,
    visits: RefCell<Visits>,
    observer: O,
}

impl<O: FnMut(u64, f64, &Certificate) -> ControlFlow<()>> Run<'_, O> {
    /// A value is off by at most `scale` times the error in the structure's norm.
    fn go(
        &mut self,
        structure: impl Structure,
        scale: f64,
        draw: impl Fn(u64, &mut Streams, &mut Tally, &mut Visits),
    ) -> Result<(Certificate, Learnt), AnswerError> {
        let epsilon = sa_core::Requirement::Positive.check("the error ε", self.epsilon)? / scale
            * (1.0 - f64::EPSILON);
        let mut certifier =
            Certifier::new(structure, &self.learner.start, epsilon, self.learner.delta)?;
        let observe = |certifier: &Certifier<_>| {
            let (certificate, visits) = (certifier.certificate(), self.visits.borrow());
            (self.observer)(visits.most(), certificate.radius * scale, certificate)?;
            if visits.is_spent() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        // The visits keep the budget, which is by pair.
        let draw = |count, tally: &mut Tally| {
            draw(
                count,
                &mut self.streams,
                tally,
                &mut self.visits.borrow_mut(),
            )
        };
        let stopped = match certifier.run_with(self.budget.map(|_| u64::MAX), draw, observe) {
            Err(TheoryError::OutOfReach { .. }) => Stopped::Rounding,
            Err(error) => return Err(error.into()),
            Ok(certificate) if certificate.radius <= epsilon => Stopped::Certified,
            Ok(_) if self.visits.borrow().is_spent() => Stopped::Budget,
            Ok(_) => Stopped::Interrupted,
        };
        let certificate = certifier.certificate().clone();
        let learnt = Learnt {
            certified: certifier.is_certified(),
            stopped,
            radius: certificate.radius * scale,
            samples_per_pair: self.visits.borrow().most(),
            samples: certifier.samples(),
            estimate: certificate.estimate.clone(),
            values: Vec::new(),
            decision: None,
        };
        Ok((certificate, learnt))
    }
}
