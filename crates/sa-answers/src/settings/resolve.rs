//! From settings, which may be anything, to the types that requests are made of.

use std::path::PathBuf;

use sa_certify::options::{Given, When, reader};
use sa_formats::{Options, Reader};
use sa_mdp::Objective;
use sa_theory::FailureProbability;

use super::{InMemory, NoiseKind, Settings, Start};
use crate::{
    Algorithm, AnswerError, Behaviour, Constants, Data, ModelSource, ModelSpec, OwnedInput, Policy,
    ProblemSpec, RewardNoise, StartPoint, StepsizeChoice, Subject, Trajectory,
};

/// [`Settings`] that have been checked against each other, with their defaults.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resolved<P = ProblemSpec> {
    /// The model, the constants or the operator.
    pub problem: P,
    /// How to choose the stepsize.
    pub stepsize: StepsizeChoice,
    /// The step after which the error is that of the mean of the iterates, if there is one.
    pub polyak: Option<u64>,
    /// The failure probability.
    pub delta: FailureProbability,
    /// Whether to add Theorems 1 and 2.5 restarted at `k₀`.
    pub restart: bool,
    /// The seed.
    pub seed: u64,
    /// The replicates of a validation.
    pub replicates: u64,
    /// The steps of each.
    pub steps: u64,
}

impl<P> Resolved<P> {
    pub(crate) fn by_default(problem: P) -> Self {
        Settings::default().resolved(problem, FailureProbability::default())
    }
}

fn needed<T>(key: &'static str, value: Option<T>) -> Result<T, AnswerError> {
    let why = "when there is no model";
    value.ok_or(AnswerError::Missing { key, why })
}

/// A setting that must be given exactly when it `is_used`.
fn index(
    key: &'static str,
    value: Option<f64>,
    is_used: bool,
    why: &'static str,
    why_not: &'static str,
) -> Result<Option<f64>, AnswerError> {
    match (value, is_used) {
        (None, true) => Err(AnswerError::Missing { key, why }),
        (Some(_), false) => Err(AnswerError::unused(key, why_not)),
        _ => Ok(value),
    }
}

fn data<T>(in_memory: Option<T>, path: &Option<PathBuf>) -> Option<Data<T>> {
    let file = path.as_ref().map(OwnedInput::named).map(Data::File);
    in_memory.map(Data::Memory).or(file)
}

impl Settings {
    /// Checks the settings against each other. No file is read yet.
    ///
    /// # Errors
    ///
    /// If a setting is missing, has a bad value, or would have no effect.
    pub fn resolve(&self) -> Result<Resolved, AnswerError> {
        self.resolve_with(InMemory::default())
    }

    /// As [`resolve`](Self::resolve), with some inputs in place of files.
    ///
    /// # Errors
    ///
    /// As `resolve`.
    pub fn resolve_with(&self, inputs: InMemory) -> Result<Resolved, AnswerError> {
        let given = self.given(&inputs)?;
        given.check()?;
        Ok(self.resolved(self.problem(inputs, &given)?, self.failure_probability()?))
    }

    /// As [`resolve`](Self::resolve), for an operator that stands in place of a model or constants.
    ///
    /// # Errors
    ///
    /// As `resolve`.
    pub fn resolve_about<'a>(
        &self,
        subject: &'a Subject<'a>,
    ) -> Result<Resolved<&'a Subject<'a>>, AnswerError> {
        let given = self.given(&InMemory::default())?;
        given.refuse(When::OwnOperator)?;
        given.check()?;
        Ok(self.resolved(subject, self.failure_probability()?))
    }

    fn resolved<P>(&self, problem: P, delta: FailureProbability) -> Resolved<P> {
        let [seed, replicates, steps] = self.counts();
        Resolved {
            problem,
            stepsize: self.stepsize_choice(),
            polyak: self.polyak.map(|step| step.0),
            delta,
            restart: self.restart == Some(true),
            seed,
            replicates,
            steps,
        }
    }

    fn problem(&self, mut inputs: InMemory, given: &Given) -> Result<ProblemSpec, AnswerError> {
        let source = inputs.model.take().map(ModelSource::Memory);
        let Some(source) = source.or_else(|| self.model.as_deref().map(ModelSource::named)) else {
            return self.constants(given).map(ProblemSpec::Constants);
        };
        given.refuse(When::Model)?;
        let policy = inputs.policy.map(Data::Memory).map(Policy::Given);
        let mut model = ModelSpec {
            horizon: None,
            source,
            reader: self.reader()?,
            options: self.file_options()?,
            discount: self.discount,
            average: self.is_average(),
            algorithm: self.algorithm,
            reference: self.reference.clone(),
            gain_ratio: self.gain_ratio,
            temperature: self.temperature,
            trace: self.trace,
            policy: policy.or_else(|| self.policy.as_deref().map(Policy::named)),
            features: data(inputs.features, &self.features),
            sampling: data(inputs.sampling, &self.sampling),
            start_states: data(inputs.start_states, &self.start_states)
                .filter(|_| !self.starts_uniformly()),
            starts_uniformly: self.starts_uniformly(),
            trajectory: self.trajectory(inputs.behaviour, given)?,
            reward_noise: self.reward_noise()?,
            start: self.start_point()?,
        };
        let files = model.files_mut();
        if files.is_empty() {
            given.refuse(When::NoTable)?;
        }
        let piped = files.iter().filter(|it| matches!(it, OwnedInput::Stdin));
        if piped.count() > 1 {
            let message = "only one of the inputs can be standard input";
            return Err(AnswerError::setting(message));
        }
        Ok(model.into())
    }

    fn trajectory(
        &self,
        in_memory: Option<Vec<f64>>,
        given: &Given,
    ) -> Result<Option<Trajectory>, AnswerError> {
        let is_implied = Trajectory::is_implied(self.algorithm, self.trace);
        if self.trajectory == Some(false) && is_implied {
            return Err(AnswerError::value(
                "trajectory",
                "true with this algorithm",
                "false",
            ));
        }
        if self.average == Some(true) && is_implied {
            return Err(Algorithm::not_for_average());
        }
        if self.trajectory != Some(true) && !is_implied {
            return given.refuse(When::NoTrajectory).map(|()| None);
        }
        let named = self
            .behaviour
            .as_deref()
            .map(Behaviour::named)
            .transpose()?;
        let given_trajectory = Trajectory {
            behaviour: in_memory.map(Data::Memory).map(Behaviour::Given).or(named),
            ties: self.ties.unwrap_or_default(),
            visit_power: self.visit_power,
        };
        let trajectory = given_trajectory.for_algorithm(self.algorithm);
        if !matches!(trajectory.behaviour, Some(Behaviour::EpsilonGreedy(_))) {
            given.refuse(When::NotEpsilonGreedy)?;
        }
        Ok(Some(trajectory))
    }

    fn reward_noise(&self) -> Result<Option<RewardNoise>, AnswerError> {
        let order = index(
            "order",
            self.order,
            self.reward_noise.is_some(),
            "with `reward-noise`",
            "without `reward-noise`",
        )?;
        Ok(order
            .zip(self.reward_noise)
            .map(|(order, size)| RewardNoise { order, size }))
    }

    /// How every table is to be read.
    ///
    /// # Errors
    ///
    /// If `column` has a bad value.
    pub fn reader(&self) -> Result<Reader, AnswerError> {
        reader(self.exact_names, &self.column)
    }

    fn file_options(&self) -> Result<Options, AnswerError> {
        let layout = self.layout.as_ref().map(|name| {
            name.parse().map_err(|_| AnswerError::Value {
                key: "layout",
                expected: "`pymdptoolbox` or `quantecon`",
                value: name.clone(),
            })
        });
        Ok(Options {
            outcome: self.outcome.clone(),
            layout: layout.transpose()?,
            transitions: self.transitions.clone(),
            rewards: self.rewards.clone(),
            objective: Objective::Rewards.or_costs(self.costs == Some(true)),
        })
    }

    fn start_point(&self) -> Result<StartPoint, AnswerError> {
        match self.start.clone() {
            None => Ok(StartPoint::default()),
            Some(Start::Level(level)) => Ok(StartPoint::Level(level)),
            Some(Start::Point(point)) => Ok(StartPoint::Point(point)),
            Some(Start::Named(name)) if name == "fixed-point" => Ok(StartPoint::FixedPoint),
            Some(Start::Named(value)) => Err(AnswerError::Value {
                key: "start",
                expected: "a number, a list of numbers or `fixed-point`",
                value,
            }),
        }
    }

    fn constants(&self, given: &Given) -> Result<Constants, AnswerError> {
        let contraction_factor = self.lambda.ok_or(AnswerError::Missing {
            key: "model",
            why: "(or, for bound, plan and validate, `lambda` and the other constants)",
        })?;
        given.refuse(When::NoModel)?;
        let noise = needed("noise", self.noise)?;
        let order = index(
            "order",
            self.order,
            noise == NoiseKind::HeavyTailed,
            "with heavy-tailed noise",
            "unless the noise is heavy-tailed",
        )?;
        let hurst = index(
            "hurst",
            self.hurst,
            noise == NoiseKind::LongRange,
            "with long-range noise",
            "unless the noise is long-range",
        )?;
        let is_additive = !matches!(
            noise,
            NoiseKind::Multiplicative | NoiseKind::MultiplicativeInMean
        );
        let fixed_point_norm = self.fixed_point_norm.or(is_additive.then_some(0.0));
        Ok(Constants {
            contraction_factor,
            noise,
            noise_index: order.or(hurst).unwrap_or_default(),
            sigma: needed("sigma", self.sigma)?,
            norm: needed("norm", self.norm.as_ref())?.parse()?,
            dim: needed("dim", self.dim)?.0 as usize,
            initial_error: needed("initial-error", self.initial_error)?,
            fixed_point_norm: fixed_point_norm.ok_or(AnswerError::Missing {
                key: "fixed-point-norm",
                why: "with multiplicative noise",
            })?,
        })
    }

    fn stepsize_choice(&self) -> StepsizeChoice {
        let Self { beta, h, power, .. } = *self;
        match (self.stepsize, self.constant) {
            _ if self.visit_power.is_some() => StepsizeChoice::Constant(1.0),
            (Some(rule), _) => StepsizeChoice::Rule(rule),
            (None, Some(size)) => StepsizeChoice::Constant(size),
            (None, None) => StepsizeChoice::Polynomial { beta, h, power },
        }
    }
}
