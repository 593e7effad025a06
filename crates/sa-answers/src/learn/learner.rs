//! A certified run on a model, which is used only to draw samples and for the facts a user would declare.

use std::ops::ControlFlow;

use sa_certify::options::When;
use sa_core::{Requirement::Positive, Sampler, Source, Streams, Structure, ndarray::Array1};
use sa_experience::{Goal, Interval};
use sa_mdp::{Criterion, Mdp};
use sa_operators::{ClippedRewards, Decision, LinearTd, ModelSampler, PairSampler};
use sa_report::in_full;
use sa_theory::{Budget, Certificate, Certifier, Clipped, Ending, FailureProbability};

use super::HeavyRewards;
use crate::{
    AnswerError, Stopped, keyed,
    problem::{Loaded, Method},
    short, short_up,
};

#[derive(Clone, Debug)]
enum Draws {
    Tabular(Box<ModelSampler>, Option<Box<PairSampler>>),
    Linear(Box<(Mdp, LinearTd)>),
}

/// Learns a model's values until they are provably within `ε`.
#[derive(Clone, Debug)]
pub struct Learner {
    criterion: Criterion,
    source: Draws,
    start: Array1<f64>,
    delta: FailureProbability,
    evaluates_policy: bool,
    heavy: Option<HeavyRewards>,
}

/// The outcome of a certified run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learnt {
    /// Whether `ε` was reached.
    pub certified: bool,
    /// The error that was asked for. For a relative one, what it surely comes to.
    pub epsilon: f64,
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
        let (mdp, criterion) = (loaded.mdp, loaded.criterion);
        loaded.given.refuse(When::Residual)?;
        let discount = criterion.discount();
        let (dim, source) = match loaded.method {
            Method::Linear(features, sampling) => {
                let td = LinearTd::new(&mdp, discount, features.view(), sampling.as_deref())?;
                (td.dim(), Draws::Linear(Box::new((mdp, td))))
            }
            method => {
                let model = ModelSampler::new(mdp, discount)?;
                let pairs = match method {
                    Method::OnePair(sampling) => {
                        Some(Box::new(PairSampler::new(&model, sampling.as_deref())?))
                    }
                    _ => None,
                };
                (model.dim(), Draws::Tabular(Box::new(model), pairs))
            }
        };
        Ok(Self {
            source,
            criterion,
            start: loaded.start.point(dim, None)?,
            delta,
            evaluates_policy: loaded.evaluates_policy,
            heavy: None,
        })
    }

    /// Takes a moment of the rewards in place of their range. Each sample must draw every pair.
    pub(super) fn with_heavy_rewards(self, heavy: Option<HeavyRewards>) -> Self {
        Self { heavy, ..self }
    }

    /// The model, for its names.
    pub fn mdp(&self) -> &Mdp {
        match &self.source {
            Draws::Tabular(model, _) => model.mdp(),
            Draws::Linear(linear) => &linear.0,
        }
    }

    /// Whether the estimate is the weights of features, rather than Q-values.
    pub fn is_linear(&self) -> bool {
        matches!(self.source, Draws::Linear(_))
    }

    /// What a run takes from the exact model, as if a user had declared it. Beyond that it only samples.
    pub fn declared(&self) -> Vec<String> {
        let (model, pairs) = match &self.source {
            Draws::Tabular(model, pairs) => (model, pairs),
            Draws::Linear(linear) => return declared_of_features(&linear.1),
        };
        let (low, high) = sa_core::kernel::share::range(model.mdp().rewards());
        let numbers = format!("{}s", model.mdp().objective().noun());
        let mut declared = vec![
            "the states and their actions".into(),
            match &self.heavy {
                Some(heavy) => heavy.in_words(&numbers),
                None => format!("{numbers} from {} to {}", in_full(low), in_full(high)),
            },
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

    /// The radius that surely meets a goal, given a certificate whose values are within `radius`.
    pub(super) fn target(&self, goal: Goal, certificate: &Certificate, radius: f64) -> f64 {
        if let Goal::Absolute(error) = goal {
            return error;
        }
        let estimate = certificate.estimate.view();
        let values = match &self.source {
            Draws::Linear(linear) => linear.1.values(estimate),
            Draws::Tabular(model, _) => {
                let decision = model.structure().decide(estimate, certificate.residual);
                decision.map(|decision| decision.values).unwrap_or_default()
            }
        };
        goal.error(values.iter().map(|&value| Interval::around(value, radius)))
    }

    /// Samples until `epsilon` is reached, some pair has drawn `budget` samples, or the observer stops it.
    ///
    /// After each round the observer gets the samples per pair, the radius, and the certificate behind it.
    /// If rounding forbids `epsilon`, the run ends with the best radius that it reached.
    ///
    /// # Errors
    ///
    /// If `epsilon` is not positive, or is relative where the rewards have only a moment; or if some pair is drawn
    /// too rarely.
    pub fn learn(
        &self,
        epsilon: impl Into<Goal>,
        seed: u64,
        budget: Option<u64>,
        observer: impl FnMut(u64, f64, &Certificate) -> ControlFlow<()>,
    ) -> Result<Learnt, AnswerError> {
        let goal = epsilon.into();
        let (Goal::Absolute(epsilon) | Goal::Relative(epsilon)) = goal;
        Positive.check("the error ε", epsilon)?;
        if self.heavy.is_some() && matches!(goal, Goal::Relative(_)) {
            let message = "ε cannot be a percentage with a moment of the rewards, which are clipped at a level that ε \
                           sets beforehand: give `epsilon` a number";
            return Err(AnswerError::setting(keyed(message)));
        }
        let run = Run {
            learner: self,
            goal,
            seed,
            budget: budget.map_or(Budget::Unlimited, Budget::Visits),
            observer,
        };
        let (model, pairs) = match &self.source {
            Draws::Tabular(model, pairs) => (model, pairs),
            Draws::Linear(linear) => {
                let td = &linear.1;
                let (mut learnt, _) =
                    run.go(td.structure()?, &td.by_state(), td.value_error_factor())?;
                learnt.values = td.values(learnt.estimate.view());
                return Ok(learnt);
            }
        };
        let (mut learnt, residual) = match (pairs, self.heavy) {
            (Some(pairs), _) => run.go(pairs.structure().clone(), &**pairs, 1.0)?,
            (None, None) => run.go(model.structure().clone(), &**model, 1.0)?,
            (None, Some(HeavyRewards { moment, noise })) => {
                let declare = |range| model.structure().clone().with_rewards(range);
                let clipped = Clipped::new(moment, epsilon, declare)?;
                let source = ClippedRewards::new(model, noise, clipped.range());
                run.go(clipped, &source, 1.0)?
            }
        };
        if pairs.is_none() {
            // Each sample drew every pair.
            learnt.samples = learnt.samples.saturating_mul(model.dim() as u64);
        }
        let decision = model.structure().decide(learnt.estimate.view(), residual)?;
        learnt.values.clone_from(&decision.values);
        learnt.decision = (!self.evaluates_policy).then_some(decision);
        Ok(learnt)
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
    goal: Goal,
    seed: u64,
    budget: Budget,
    observer: O,
}

impl<O: FnMut(u64, f64, &Certificate) -> ControlFlow<()>> Run<'_, O> {
    /// The outcome, as yet without values, and its residual. A value is off by at most `factor` times
    /// the error in the structure's norm.
    fn go(
        mut self,
        structure: impl Structure,
        source: &impl Source,
        factor: f64,
    ) -> Result<(Learnt, f64), AnswerError> {
        let Learner { start, delta, .. } = self.learner;
        let rewards = self.learner.mdp().rewards().iter().copied();
        let largest = (sa_core::norms::largest(rewards) * structure.horizon()).max(f64::EPSILON);
        let in_norm = |error: f64| error / factor * (1.0 - f64::EPSILON);
        let first_aim = self.goal.error([Interval::point(largest)]);
        let mut certifier = Certifier::new(structure, start, in_norm(first_aim), *delta)?;
        let mut streams = Streams::new(self.seed);
        // What a relative goal comes to is known only as the values are.
        let (ending, epsilon) = loop {
            let ending =
                certifier.run_observed(source, &mut streams, self.budget, |certifier| {
                    let certificate = certifier.certificate();
                    (self.observer)(
                        certifier.most_visits(),
                        certificate.radius * factor,
                        certificate,
                    )
                })?;
            let radius = certifier.certificate().radius * factor;
            let target = self
                .learner
                .target(self.goal, certifier.certificate(), radius);
            if ending != Ending::Certified || radius <= target {
                break (ending, target);
            }
            certifier.aim(in_norm(target.max(radius / 2.0)))?;
        };
        let certificate = certifier.certificate();
        let learnt = Learnt {
            certified: certifier.is_certified(),
            epsilon,
            stopped: match ending {
                Ending::Certified => Stopped::Certified,
                Ending::Spent => Stopped::Budget,
                Ending::Stopped => Stopped::Interrupted,
                Ending::Rounding => Stopped::Rounding,
            },
            radius: certificate.radius * factor,
            samples_per_pair: certifier.most_visits(),
            samples: certifier.samples(),
            estimate: certificate.estimate.clone(),
            values: Vec::new(),
            decision: None,
        };
        Ok((learnt, certificate.residual))
    }
}
