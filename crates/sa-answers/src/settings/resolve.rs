//! From settings, which may be anything, to the types that requests are made of.

use std::path::PathBuf;

use sa_certify::options::{forbid, reader};
use sa_formats::{Options, Reader};
use sa_mdp::Objective;
use sa_theory::FailureProbability;

use super::{Algorithm, InMemory, NoiseKind, Settings, Start};
use crate::{
    AnswerError, Behaviour, Constants, Data, ModelSource, ModelSpec, OwnedInput, Policy,
    ProblemSpec, RewardNoise, StartPoint, StepsizeChoice, Trajectory,
};

/// [`Settings`] that have been checked against each other, with their defaults.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The model or the constants.
    pub problem: ProblemSpec,
    /// How to choose the stepsize.
    pub stepsize: StepsizeChoice,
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
        (Some(_), false) => Err(AnswerError::Unused { key, why: why_not }),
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
        let [seed, replicates, steps] = self.counts();
        Ok(Resolved {
            problem: self.problem(inputs)?,
            stepsize: self.stepsize_choice()?,
            delta: self.failure_probability()?,
            restart: self.restart == Some(true),
            seed,
            replicates,
            steps,
        })
    }

    fn problem(&self, mut inputs: InMemory) -> Result<ProblemSpec, AnswerError> {
        let twice = [
            ("model", self.model.is_some() && inputs.model.is_some()),
            ("policy", self.policy.is_some() && inputs.policy.is_some()),
            (
                "features",
                self.features.is_some() && inputs.features.is_some(),
            ),
            (
                "sampling",
                self.sampling.is_some() && inputs.sampling.is_some(),
            ),
            (
                "start-states",
                self.start_states.is_some() && inputs.start_states.is_some(),
            ),
            (
                "behaviour",
                self.behaviour.is_some() && inputs.behaviour.is_some(),
            ),
        ];
        forbid(&twice, "as a file when it is given in memory")?;
        let source = inputs.model.take().map(ModelSource::Memory);
        let Some(source) = source.or_else(|| self.model.as_deref().map(ModelSource::named)) else {
            return self.constants(&inputs).map(ProblemSpec::Constants);
        };
        let constants = [
            ("lambda", self.lambda.is_some()),
            ("sigma", self.sigma.is_some()),
            ("noise", self.noise.is_some()),
            ("hurst", self.hurst.is_some()),
            ("norm", self.norm.is_some()),
            ("dim", self.dim.is_some()),
            ("initial-error", self.initial_error.is_some()),
            ("fixed-point-norm", self.fixed_point_norm.is_some()),
        ];
        forbid(&constants, "with a model, whose constants are derived")?;
        let average =
            self.average == Some(true) || self.algorithm.is_some_and(Algorithm::is_for_average);
        forbid(
            &[("discount", average && self.discount.is_some())],
            "with `average` or an algorithm for it",
        )?;
        let policy = inputs.policy.map(Data::Memory).map(Policy::Given);
        let mut model = ModelSpec {
            source,
            reader: self.reader()?,
            options: self.options()?,
            discount: self.discount,
            average,
            algorithm: self.algorithm,
            reference: self.reference.clone(),
            gain_ratio: self.gain_ratio,
            policy: policy.or_else(|| self.policy.as_deref().map(Policy::named)),
            features: data(inputs.features, &self.features),
            sampling: data(inputs.sampling, &self.sampling),
            start_states: data(inputs.start_states, &self.start_states)
                .filter(|_| !self.starts_uniformly()),
            starts_uniformly: self.starts_uniformly(),
            trajectory: self.trajectory(inputs.behaviour)?,
            reward_noise: self.reward_noise()?,
            start: self.start_point()?,
        };
        let files = model.files_mut();
        if files.is_empty() {
            forbid(
                &[("column", self.column.is_some())],
                "unless a table is read",
            )?;
        }
        if files
            .iter()
            .filter(|file| matches!(file, OwnedInput::Stdin))
            .count()
            > 1
        {
            let message = "only one of the inputs can be standard input".into();
            return Err(AnswerError::Settings { message });
        }
        Ok(model.into())
    }

    fn trajectory(&self, in_memory: Option<Vec<f64>>) -> Result<Option<Trajectory>, AnswerError> {
        if self.trajectory != Some(true) {
            let given = [
                ("behaviour", self.behaviour.is_some() || in_memory.is_some()),
                ("ties", self.ties.is_some()),
                ("visit-power", self.visit_power.is_some()),
            ];
            return forbid(&given, "without `trajectory`").map(|()| None);
        }
        let named = self
            .behaviour
            .as_deref()
            .map(Behaviour::named)
            .transpose()?;
        let behaviour = in_memory.map(Data::Memory).map(Behaviour::Given).or(named);
        if !matches!(behaviour, Some(Behaviour::EpsilonGreedy(_))) {
            let ties = [("ties", self.ties.is_some())];
            forbid(&ties, "unless the `behaviour` is epsilon-greedy")?;
        }
        Ok(Some(Trajectory {
            behaviour,
            ties: self.ties.unwrap_or_default(),
            visit_power: self.visit_power,
        }))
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

    fn options(&self) -> Result<Options, AnswerError> {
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
            objective: if self.costs == Some(true) {
                Objective::Costs
            } else {
                Objective::Rewards
            },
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

    fn constants(&self, inputs: &InMemory) -> Result<Constants, AnswerError> {
        let contraction_factor = self.lambda.ok_or(AnswerError::Missing {
            key: "model",
            why: "(or, for bound, plan and validate, `lambda` and the other constants)",
        })?;
        let of_a_model = [
            ("discount", self.discount.is_some()),
            ("average", self.average.is_some()),
            ("costs", self.costs.is_some()),
            ("algorithm", self.algorithm.is_some()),
            ("reference", self.reference.is_some()),
            ("gain-ratio", self.gain_ratio.is_some()),
            ("policy", self.policy.is_some() || inputs.policy.is_some()),
            (
                "features",
                self.features.is_some() || inputs.features.is_some(),
            ),
            (
                "sampling",
                self.sampling.is_some() || inputs.sampling.is_some(),
            ),
            (
                "start-states",
                self.start_states.is_some() || inputs.start_states.is_some(),
            ),
            ("outcome", self.outcome.is_some()),
            ("layout", self.layout.is_some()),
            ("transitions", self.transitions.is_some()),
            ("rewards", self.rewards.is_some()),
            ("exact-names", self.exact_names.is_some()),
            ("column", self.column.is_some()),
            ("start", self.start.is_some()),
            ("trajectory", self.trajectory == Some(true)),
            (
                "behaviour",
                self.behaviour.is_some() || inputs.behaviour.is_some(),
            ),
            ("ties", self.ties.is_some()),
            ("visit-power", self.visit_power.is_some()),
            ("reward-noise", self.reward_noise.is_some()),
        ];
        forbid(&of_a_model, "without a model")?;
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

    fn stepsize_choice(&self) -> Result<StepsizeChoice, AnswerError> {
        let Self { beta, h, power, .. } = *self;
        let family = [
            ("beta", beta.is_some()),
            ("h", h.is_some()),
            ("power", power.is_some()),
        ];
        if self.visit_power.is_some() {
            let why = "with `visit-power`, which sets the learning rate";
            forbid(&family, why)?;
            forbid(
                &[
                    ("constant", self.constant.is_some()),
                    ("stepsize", self.stepsize.is_some()),
                ],
                why,
            )?;
            Ok(StepsizeChoice::Constant(1.0))
        } else if let Some(rule) = self.stepsize {
            let why = "with a `stepsize` rule";
            forbid(&family, why)?;
            forbid(&[("constant", self.constant.is_some())], why)?;
            Ok(StepsizeChoice::Rule(rule))
        } else if let Some(size) = self.constant {
            forbid(&family, "with a constant stepsize")?;
            Ok(StepsizeChoice::Constant(size))
        } else {
            Ok(StepsizeChoice::Polynomial { beta, h, power })
        }
    }
}
