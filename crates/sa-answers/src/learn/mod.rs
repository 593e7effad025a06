//! Can I stop now?

mod learner;

use std::io::{self, Write};

use sa_theory::FailureProbability;
use serde::Serialize;

use crate::{
    Answer, AnswerError, ModelSpec, Real, Resolved, StateValues, Table, Watch,
    number::in_full,
    present::{Accuracy, Choices},
    problem::Loaded,
    short_up,
};
pub use learner::{Learner, Learnt, Stopped};

/// Asks for a model's values to be learnt from samples, until they are provably within `ε`.
#[derive(Clone, Debug)]
pub struct LearnRequest {
    /// The model, which stands in for a simulator.
    pub model: ModelSpec,
    /// The error to certify, in every value and Q-value.
    pub epsilon: f64,
    /// The failure probability.
    pub delta: FailureProbability,
    /// The seed.
    pub seed: u64,
    /// The most samples that any pair may draw.
    pub max_samples: Option<u64>,
}

/// The best certificate of a run. All its claims hold together with probability `1 − δ`.
#[derive(Clone, Debug, Serialize)]
pub struct LearnAnswer {
    /// Whether `ε` was reached.
    pub certified: bool,
    /// A bound on the error of every value and Q-value.
    pub radius: Real,
    /// The error that was asked for.
    pub epsilon: f64,
    /// The failure probability.
    pub delta: f64,
    /// The most samples that any pair drew.
    pub samples_per_pair: u64,
    /// The samples that all pairs drew.
    pub samples: u64,
    /// The most that the policy can lose, unless the policy was given.
    pub policy_loss: Option<Real>,
    /// With features, their weights. The radius is then from the values of the TD fixed point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<Vec<f64>>,
    /// Why the run ended.
    pub stopped: Stopped,
    /// What the run took from the exact model, as if a user had declared it.
    pub declared: Vec<String>,
    /// The values and the policy.
    #[serde(flatten)]
    pub by_state: StateValues,
}

impl LearnRequest {
    /// The request that settings stand for, with no limit on the samples.
    ///
    /// # Errors
    ///
    /// If they give no model.
    pub fn new(settings: Resolved, epsilon: f64) -> Result<Self, AnswerError> {
        Ok(Self {
            model: settings.problem.into_model()?,
            epsilon,
            delta: settings.delta,
            seed: settings.seed,
            max_samples: None,
        })
    }

    /// Runs until `ε` is reached or cannot be, the samples are spent, or the call is cancelled.
    ///
    /// # Errors
    ///
    /// If the model cannot be read or gives no contraction, or the call is cancelled before the
    /// first sample.
    pub fn answer(&self, watch: &Watch) -> Result<LearnAnswer, AnswerError> {
        let learner = Learner::new(Loaded::new(&self.model, watch)?, self.delta)?;
        watch.stage("learning")?;
        let observer = |samples, radius, _: &_| {
            watch.progress.proved(radius, samples);
            watch.flow()
        };
        let learnt = learner.learn(self.epsilon, self.seed, self.max_samples, observer)?;
        if let Some(why) = learnt.stopped.shortfall() {
            watch.progress.note(&format!(
                "{why}: ε = {} was not reached, and this is the best certificate so far",
                in_full(self.epsilon)
            ));
        }
        let estimate = learnt.estimate.to_vec();
        Ok(LearnAnswer {
            certified: learnt.certified,
            radius: Real(learnt.radius),
            epsilon: self.epsilon,
            delta: self.delta.get(),
            samples_per_pair: learnt.samples_per_pair,
            samples: learnt.samples,
            policy_loss: learnt.decision.as_ref().map(|d| Real(d.policy_loss)),
            weights: learner.is_linear().then(|| estimate.clone()),
            stopped: learnt.stopped,
            declared: learner.declared(),
            by_state: StateValues {
                mdp: learner.mdp().clone(),
                values: learnt.values,
                choices: learnt.decision.map(|decision| Choices {
                    q_values: estimate,
                    pairs: decision.policy,
                    proved_optimal: Some(decision.proved_optimal),
                }),
                accuracy: Accuracy::Radius(learnt.radius),
            },
        })
    }
}

impl Answer for LearnAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.by_state.write_text(out)?;
        let verdict = if self.certified {
            "Certified"
        } else {
            "NOT certified"
        };
        let truth = if self.weights.is_some() {
            "the TD fixed point's"
        } else {
            "the true one"
        };
        writeln!(
            out,
            "\n{verdict} to ε = {}, after {} samples a pair.",
            in_full(self.epsilon),
            self.samples_per_pair
        )?;
        writeln!(
            out,
            "Except with probability {}, every value is within {} of {truth}.",
            self.delta,
            short_up(self.radius.0)
        )?;
        if let Some(loss) = self.policy_loss {
            writeln!(out, "The policy then loses at most {}.", short_up(loss.0))?;
        }
        writeln!(out, "\nTaken as declared, from the exact model:")?;
        for fact in &self.declared {
            writeln!(out, "- {fact}")?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        self.by_state.table(self.certified)
    }
}

/// A goal in JSON: a number, or a text such as `"1%"`.
pub(crate) struct GoalJson(pub sa_experience::Goal);

impl Serialize for GoalJson {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            sa_experience::Goal::Absolute(error) => serializer.serialize_f64(error),
            relative => serializer.collect_str(&relative),
        }
    }
}
