//! A certified run on a model, which is used only to draw samples and for the facts a user would declare.

use std::{cell::RefCell, ops::ControlFlow};

use sa_core::{Sampler, Streams, Structure, Tally, ndarray::Array1};
use sa_operators::{Decision, LinearTd, Mdp, ModelSampler, PairSampler, Visits};
use sa_theory::{Certificate, Certifier, FailureProbability, TheoryError};

use super::model::{Loaded, Method};
use crate::{Settings, ValidateError};

enum Source {
    Tabular(Box<ModelSampler>, Option<Box<PairSampler>>),
    Linear(Box<(Mdp, LinearTd)>),
}

/// Learns a model's values until they are provably within `ε`.
pub struct Learner {
    source: Source,
    start: Array1<f64>,
    delta: FailureProbability,
    evaluates_policy: bool,
}

/// The outcome of a certified run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug)]
pub struct Learnt {
    /// Whether `ε` was reached.
    pub certified: bool,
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
    pub(super) fn new(loaded: Loaded, settings: &Settings) -> Result<Self, ValidateError> {
        let Loaded {
            mdp,
            discount,
            evaluates_policy,
            ..
        } = loaded;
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
            start: super::start(settings, dim, None)?,
            delta: settings.failure_probability()?,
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

    /// Samples until `epsilon` is reached, some pair has drawn `budget` samples, or the observer stops it.
    ///
    /// After each round the observer gets the samples per pair, the radius, and the certificate behind it.
    pub fn learn(
        &self,
        epsilon: f64,
        seed: u64,
        budget: Option<u64>,
        observer: impl FnMut(u64, f64, &Certificate) -> ControlFlow<()>,
    ) -> Result<Learnt, ValidateError> {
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
    ) -> Result<(Certificate, Learnt), ValidateError> {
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
        let in_values = |error| match error {
            TheoryError::OutOfReach { best, .. } => TheoryError::OutOfReach {
                wanted: self.epsilon,
                best: best * scale,
            },
            error => error,
        };
        let certificate = certifier
            .run_with(self.budget.map(|_| u64::MAX), draw, observe)
            .map_err(in_values)?
            .clone();
        let learnt = Learnt {
            certified: certifier.is_certified(),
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
