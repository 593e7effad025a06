//! From a description of a problem to an operator, an exact answer or a learner.

mod constants;
mod draws;
mod episodes;
mod exact;
mod followed;
mod model;
mod spec;
mod values;

use sa_certify::options::When;
use sa_core::{Assumptions, Operator, ndarray::Array1};
use sa_mdp::Criterion;
use sa_theory::FailureProbability;
use spec::NEEDS_A_MODEL;

use crate::{AnswerError, Draws, Learner, NoiseKind, Run, Settings, Update, Watch, plan::Episodes};

pub use constants::{Constants, NormKind};
pub use draws::{Behaviour, RewardNoise, Trajectory};
pub use exact::Solved;
pub(crate) use exact::solve_within;
pub(crate) use followed::Followed;
pub(crate) use model::{Loaded, Method};
pub use spec::{Data, ModelSource, ModelSpec, OwnedInput, Policy, ProblemSpec, StartPoint};
pub(crate) use values::ValueReader;

/// A model that has been read, with its algorithm, or a problem given by its constants.
#[derive(Clone, Debug)]
pub struct Problem {
    given: Given,
    delta: FailureProbability,
}

#[derive(Clone, Debug)]
enum Given {
    Model(Box<Loaded>),
    Constants(Constants),
}

impl Problem {
    /// Reads the model and its side files.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or a setting is missing, bad or would have no effect.
    pub fn load(settings: &Settings) -> Result<Self, AnswerError> {
        let resolved = settings.resolve()?;
        Self::open(&resolved.problem, resolved.delta, &Watch::default())
    }

    /// As [`load`](Self::load), from a typed description. Notes on how it was read go to `watch`.
    ///
    /// # Errors
    ///
    /// As `load`, and if it is cancelled.
    pub fn open(
        spec: &ProblemSpec,
        delta: FailureProbability,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        let given = match spec {
            ProblemSpec::Model(model) => Given::Model(Box::new(Loaded::to_simulate(model, watch)?)),
            ProblemSpec::Constants(constants) => Given::Constants(constants.clone()),
        };
        Ok(Self { given, delta })
    }

    /// How its samples are drawn.
    pub fn run(&self) -> Run {
        match &self.given {
            Given::Model(loaded) => loaded.run.clone(),
            Given::Constants(constants) if constants.noise == NoiseKind::LongRange => {
                Run::new(Draws::Correlated, "every coordinate")
            }
            Given::Constants(_) => Run::new(Draws::Independent, "every coordinate"),
        }
    }

    /// What its errors are measured from, as a noun phrase.
    pub fn converges_to(&self) -> String {
        let Given::Model(loaded) = &self.given else {
            return "the fixed point".into();
        };
        let is_average = loaded.criterion == Criterion::Average;
        let usual = match (&loaded.method, loaded.evaluates_policy, is_average) {
            (Method::Linear(..), ..) => "the weights of TD(0)'s fixed point",
            (_, true, true) => "the policy's relative values",
            (_, true, false) => "the policy's values",
            (_, false, true) => "the optimal relative Q-values",
            (_, false, false) => "the optimal Q-values",
        };
        loaded.run.converges_to.as_deref().unwrap_or(usual).into()
    }

    pub(crate) fn value_reader(&self) -> Option<ValueReader> {
        match &self.given {
            Given::Model(loaded) => Some(ValueReader::new(loaded)),
            Given::Constants(_) => None,
        }
    }

    /// What a greedy policy is judged on: from the start of a trajectory, or else the model's own, or else
    /// any state with actions, evenly.
    pub(crate) fn episodes(&self) -> Result<Episodes, AnswerError> {
        let unused = |why| Err(AnswerError::unused("loss", why));
        let loaded = match &self.given {
            Given::Constants(_) => return unused("without a model"),
            Given::Model(it) if it.evaluates_policy => return unused("when a policy is evaluated"),
            Given::Model(it) if it.algorithm.is_only_simulated() => {
                return unused("with this algorithm: plan for its error, with `epsilon`");
            }
            Given::Model(it) if it.criterion == Criterion::Average => {
                return unused("with `average`");
            }
            Given::Model(loaded) => loaded,
        };
        let mdp = loaded.mdp.clone();
        let chosen = match &loaded.along {
            Some(along) => along.start.clone(),
            None => loaded.own_start.clone(),
        };
        let has_actions = |state| f64::from(!mdp.pairs(state).is_empty());
        let weights = chosen.unwrap_or_else(|| (0..mdp.state_count()).map(has_actions).collect());
        let total: f64 = weights.iter().sum();
        Ok(Episodes {
            start: weights.iter().map(|weight| weight / total).collect(),
            discount: loaded.criterion.discount(),
            mdp,
        })
    }

    /// The model, if there is one. For a given policy, it is that policy's chain.
    pub(crate) fn mdp(&self) -> Option<&sa_mdp::Mdp> {
        match &self.given {
            Given::Model(loaded) => Some(&loaded.mdp),
            Given::Constants(_) => None,
        }
    }

    /// The operator and the start. Constants become an affine map that has them, with synthetic noise.
    ///
    /// # Errors
    ///
    /// If the problem gives no contraction.
    pub fn operator(self) -> Result<(Box<dyn Operator>, Array1<f64>), AnswerError> {
        let (operator, start, _) = self.operator_with_update()?;
        Ok((operator, start))
    }

    /// As [`operator`](Self::operator), with what a step of that operator is to a user.
    ///
    /// # Errors
    ///
    /// As `operator`.
    #[allow(clippy::type_complexity, reason = "it is `operator`'s, and one more")]
    pub fn operator_with_update(
        self,
    ) -> Result<(Box<dyn Operator>, Array1<f64>, Update), AnswerError> {
        match self.given {
            Given::Model(loaded) => {
                let start = loaded.start.clone();
                let (operator, update) = loaded.operator()?;
                let start = start.point(operator.dim(), Some(operator.fixed_point()))?;
                Ok((operator, start, update))
            }
            Given::Constants(constants) => {
                let (operator, start) = constants::operator(&constants)?;
                Ok((operator, start, Update::Whole))
            }
        }
    }

    /// What the bounds are made from.
    ///
    /// # Errors
    ///
    /// If the problem gives no contraction.
    pub fn assumptions(self) -> Result<Assumptions, AnswerError> {
        if let Given::Constants(constants) = &self.given {
            return constants::assumptions(constants);
        }
        let (operator, start) = self.operator()?;
        Ok(operator.assumptions(start.view())?)
    }

    /// The exact answer.
    ///
    /// # Errors
    ///
    /// If there is no model, or its values have no limit.
    pub fn solve(self) -> Result<Solved, AnswerError> {
        self.model()?.solve(&Watch::default())
    }

    /// The model as a source of samples, for a certified run.
    ///
    /// # Errors
    ///
    /// If there is no model, or it gives no contraction.
    pub fn learner(self) -> Result<Learner, AnswerError> {
        let delta = self.delta;
        Learner::new(self.model()?, delta)
    }

    fn model(self) -> Result<Loaded, AnswerError> {
        match self.given {
            Given::Model(loaded) => {
                loaded.given.refuse(When::NoSimulation)?;
                Ok(*loaded)
            }
            Given::Constants(_) => Err(NEEDS_A_MODEL),
        }
    }
}
