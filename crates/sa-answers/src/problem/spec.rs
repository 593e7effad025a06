//! What a problem is made from, before anything is read.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use sa_certify::options::{Given, When};
use sa_core::ndarray::{Array1, Array2, ArrayView1};
use sa_formats::{Input, Options, Reader};
use sa_mdp::Model;

use super::{Behaviour, Constants, RewardNoise, Trajectory};
use crate::{Algorithm, AnswerError};

/// A file to read, which a request can keep. It lends an [`Input`] to the readers.
#[derive(Clone, derive_more::Debug)]
pub enum OwnedInput {
    /// A file, or a named pipe.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// The bytes of a file.
    Bytes {
        /// What messages call it.
        name: String,
        /// Its content.
        #[debug(skip)]
        bytes: Arc<Vec<u8>>,
    },
}

impl OwnedInput {
    /// The file at `path`, or standard input if `path` is `-`.
    pub fn named(path: impl AsRef<Path>) -> Self {
        match Input::from_argument(path.as_ref()) {
            Input::Stdin => Self::Stdin,
            _ => Self::Path(path.as_ref().into()),
        }
    }

    /// The form that the readers take.
    pub fn as_input(&self) -> Input<'_> {
        match self {
            Self::Path(path) => Input::Path(path),
            Self::Stdin => Input::Stdin,
            Self::Bytes { name, bytes } => Input::Bytes { name, bytes },
        }
    }
}

/// Where a model comes from.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// A built-in problem, with any parameters: `garnet:50,4,3`.
    BuiltIn(String),
    /// A table, an archive or Gymnasium's JSON.
    File(OwnedInput),
    /// A model that has been built already.
    Memory(Arc<Model>),
}

impl ModelSource {
    /// A file if the name looks like one or there is one, and otherwise a built-in problem.
    pub fn named(name: &str) -> Self {
        if Self::is_file(name, Path::new("")) {
            Self::File(OwnedInput::named(name))
        } else {
            Self::BuiltIn(name.into())
        }
    }

    pub(crate) fn is_file(name: &str, folder: &Path) -> bool {
        let has_extension = !name.contains(':') && Path::new(name).extension().is_some();
        name == "-"
            || name.contains(std::path::is_separator)
            || has_extension
            || folder
                .join(name)
                .metadata()
                .is_ok_and(|file| !file.is_dir())
    }
}

/// Numbers that go with a model.
#[derive(Clone, Debug)]
pub enum Data<T> {
    /// A table that names the model's states and actions.
    File(OwnedInput),
    /// The numbers, in the order of the model's states or pairs.
    Memory(T),
}

/// The policy that TD(0) evaluates.
#[derive(Clone, Debug)]
pub enum Policy {
    /// Every action of a state is as likely as any other.
    Uniform,
    /// The one that the solver finds.
    Optimal,
    /// Each pair's probability within its state. To solve over a horizon, those of each step may follow one another.
    Given(Data<Vec<f64>>),
}

impl Policy {
    /// `uniform`, `optimal` or a file.
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "uniform" => Self::Uniform,
            "optimal" => Self::Optimal,
            _ => Self::Given(Data::File(OwnedInput::named(name))),
        }
    }

    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Optimal => "optimal",
            Self::Given(_) => "given",
        }
    }
}

/// Where a run starts.
#[derive(Clone, Debug, PartialEq)]
pub enum StartPoint {
    /// The same number in every coordinate.
    Level(f64),
    /// A number for each coordinate.
    Point(Vec<f64>),
    /// The exact answer, which a run that learns does not have.
    FixedPoint,
}

impl Default for StartPoint {
    fn default() -> Self {
        Self::Level(0.0)
    }
}

impl StartPoint {
    pub(crate) fn point(
        &self,
        dim: usize,
        fixed_point: Option<ArrayView1<f64>>,
    ) -> Result<Array1<f64>, AnswerError> {
        match (self, fixed_point) {
            (Self::Level(level), _) => Ok(Array1::from_elem(dim, *level)),
            (Self::Point(point), _) => Ok(point.clone().into()),
            (Self::FixedPoint, Some(point)) => Ok(point.to_owned()),
            (Self::FixedPoint, None) => Err(AnswerError::Value {
                key: "start",
                expected: "a number or a list of numbers for learning",
                value: "fixed-point".into(),
            }),
        }
    }
}

/// A model, and the algorithm to run on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelSpec {
    /// The model.
    pub source: ModelSource,
    /// How every table is read.
    pub reader: Reader,
    /// What the model's file leaves open, and whether its numbers are costs.
    pub options: Options,
    /// The discount, unless the model holds one. 1 means a shortest-path problem.
    pub discount: Option<f64>,
    /// For solving and learning: how many rewards count, if not all. The discount is then 1 unless one is given here.
    pub horizon: Option<u32>,
    /// Whether the criterion is the average a step. Any discount is then ignored.
    pub average: bool,
    /// The default is the one that the other fields are for, or else Q-learning.
    pub algorithm: Option<Algorithm>,
    /// For SSP Q-learning: the id of a state to which every policy returns. By default one is found.
    pub reference: Option<String>,
    /// For SSP Q-learning: the gain's stepsize over that of the Q-values.
    pub gain_ratio: Option<f64>,
    /// For soft Q-learning. The default is 1.
    pub temperature: Option<f64>,
    /// For TD(λ): its `λ`. The default is 0.5.
    pub trace: Option<f64>,
    /// For TD(0) and Expected SARSA. The default is the uniform one.
    pub policy: Option<Policy>,
    /// For TD(0), with a row for each state.
    pub features: Option<Data<Array2<f64>>>,
    /// The distribution that pairs or, for TD(0), states are drawn from.
    pub sampling: Option<Data<Vec<f64>>>,
    /// Whether the run follows one trajectory, and how.
    pub trajectory: Option<Trajectory>,
    /// For every pair at each step: heavy-tailed noise in the rewards.
    pub reward_noise: Option<RewardNoise>,
    /// For TD(0) or a trajectory: the distribution of an episode's first state.
    pub start_states: Option<Data<Vec<f64>>>,
    /// Without `start_states`: whether episodes begin in any state evenly, in place of the model's own start.
    pub starts_uniformly: bool,
    /// The first iterate.
    pub start: StartPoint,
}

impl ModelSpec {
    /// A model with every default.
    pub fn new(source: ModelSource) -> Self {
        Self {
            source,
            reader: Reader::default(),
            options: Options::default(),
            discount: None,
            horizon: None,
            average: false,
            algorithm: None,
            reference: None,
            gain_ratio: None,
            temperature: None,
            trace: None,
            policy: None,
            features: None,
            sampling: None,
            trajectory: None,
            reward_noise: None,
            start_states: None,
            starts_uniformly: false,
            start: StartPoint::default(),
        }
    }

    /// Whether it says where episodes begin, and does not leave that to the model.
    pub fn chooses_the_start(&self) -> bool {
        self.start_states.is_some() || self.starts_uniformly
    }

    /// The same, with the trajectory and the behaviour that its algorithm implies.
    pub(crate) fn with_implied_trajectory(&self) -> Cow<'_, Self> {
        if self.trajectory.is_none() && !Trajectory::is_implied(self.algorithm, self.trace) {
            return Cow::Borrowed(self);
        }
        let mut spec = self.clone();
        let trajectory = spec.trajectory.unwrap_or_default();
        spec.trajectory = Some(trajectory.for_algorithm(self.algorithm));
        Cow::Owned(spec)
    }

    /// The keys of the options that it has, of those that can have no use.
    pub(crate) fn given(&self) -> Given {
        let along = self.trajectory.as_ref();
        let is_average = self.average || self.algorithm.is_some_and(Algorithm::is_for_average);
        Given::default()
            .with("average", is_average)
            .with("horizon", self.horizon.is_some())
            .with("reference", self.reference.is_some())
            .with("gain-ratio", self.gain_ratio.is_some())
            .with("temperature", self.temperature.is_some())
            .with("trace", self.trace.is_some())
            .with(
                "algorithm",
                self.algorithm.is_some_and(Algorithm::is_only_simulated),
            )
            .with("policy", self.policy.is_some())
            .with("features", self.features.is_some())
            .with("sampling", self.sampling.is_some())
            .with("start-states", self.chooses_the_start())
            .with("start", self.start != StartPoint::default())
            .with("trajectory", along.is_some())
            .with("behaviour", along.is_some_and(|it| it.behaviour.is_some()))
            .with(
                "visit-power",
                along.is_some_and(|it| it.visit_power.is_some()),
            )
            .with("reward-noise", self.reward_noise.is_some())
            .with("outcome", self.options.outcome.is_some())
            .with("layout", self.options.layout.is_some())
            .with("transitions", self.options.transitions.is_some())
            .with("rewards", self.options.rewards.is_some())
    }

    /// Every file that it would read.
    pub fn files_mut(&mut self) -> Vec<&mut OwnedInput> {
        let mut files = Vec::new();
        if let ModelSource::File(file) = &mut self.source {
            files.push(file);
        }
        if let Some(Policy::Given(Data::File(file))) = &mut self.policy {
            files.push(file);
        }
        if let Some(Data::File(file)) = &mut self.features {
            files.push(file);
        }
        if let Some(Trajectory {
            behaviour: Some(Behaviour::Given(Data::File(file))),
            ..
        }) = &mut self.trajectory
        {
            files.push(file);
        }
        for distribution in [&mut self.sampling, &mut self.start_states] {
            if let Some(Data::File(file)) = distribution {
                files.push(file);
            }
        }
        files
    }
}

/// A model, or only the constants that bounds are made from.
#[derive(Clone, Debug, derive_more::From)]
pub enum ProblemSpec {
    /// A model, from which the constants are derived.
    #[from(ModelSpec)]
    Model(Box<ModelSpec>),
    /// The constants.
    Constants(Constants),
}

pub(super) const NEEDS_A_MODEL: AnswerError = AnswerError::Missing {
    key: "model",
    why: "here: constants alone will not do",
};

impl ProblemSpec {
    /// The model, for a question that solves it or learns from it.
    ///
    /// # Errors
    ///
    /// If there are only constants, or it describes a simulated iteration.
    pub fn into_model(self) -> Result<ModelSpec, AnswerError> {
        match self {
            Self::Model(model) => {
                model.given().refuse(When::NoSimulation)?;
                Ok(*model)
            }
            Self::Constants(_) => Err(NEEDS_A_MODEL),
        }
    }
}
