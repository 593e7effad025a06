//! Reading a model and its side files, and settling its algorithm.

use sa_certify::options::{Given, When};
use sa_core::ndarray::Array2;
use sa_formats::{Input, Noted, ReadError, Reader};
use sa_mdp::{
    Criterion, Mdp, Model, Objective, problems,
    solve::{StateList, visiting_distribution},
};
use sa_operators::Exploration;

use super::{
    Behaviour, Data, ModelSource, ModelSpec, OwnedInput, Policy, RewardNoise, StartPoint,
    Trajectory,
    episodes::{EpisodeStart, named, only_ends},
    exact,
};
use crate::{
    Algorithm, AnswerError, Draws, Run, Ties, Watch,
    algorithms::{Built, Task, average::Ssp},
};

#[derive(Clone, Debug)]
pub(crate) enum Method {
    EveryPair,
    /// With a probability for each pair, or uniformly.
    OnePair(Option<Vec<f64>>),
    /// With a probability for each state, or by the visiting distribution.
    Linear(Array2<f64>, Option<Vec<f64>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    /// For TD(0), the chain of the policy.
    pub mdp: Mdp,
    pub criterion: Criterion,
    pub algorithm: Algorithm,
    pub given: Given,
    pub method: Method,
    pub ssp: Option<Ssp>,
    pub temperature: Option<f64>,
    pub trace: Option<f64>,
    /// For a policy's Q-values, if one was given: a word for it, and each pair's probability within its state.
    pub policy: Option<(&'static str, Vec<f64>)>,
    pub along: Option<Exploration>,
    pub reward_noise: Option<RewardNoise>,
    pub start: StartPoint,
    /// Where the model itself says that episodes start.
    pub own_start: Option<Vec<f64>>,
    pub evaluates_policy: bool,
    /// Whether any features were asked for, rather than only found in a built-in problem.
    pub asks_for_features: bool,
    pub run: Run,
}

/// Reads the inputs of one model.
struct Loader<'a> {
    spec: &'a ModelSpec,
    given: Given,
    watch: &'a Watch<'a>,
    /// It is filled in as the choices are settled.
    run: Run,
}

impl Loaded {
    /// For solving the model, or learning from it.
    pub fn new(spec: &ModelSpec, watch: &Watch) -> Result<Self, AnswerError> {
        let loaded = Self::to_simulate(spec, watch)?;
        if loaded.algorithm.is_only_simulated() {
            loaded.given.refuse(When::NoSimulation)?;
        }
        Ok(loaded)
    }

    pub fn to_simulate(spec: &ModelSpec, watch: &Watch) -> Result<Self, AnswerError> {
        watch.stage("reading the model")?;
        let spec = &*spec.with_implied_trajectory();
        let mut loader = Loader {
            spec,
            given: spec.given(),
            watch,
            run: Run::new(Draws::Independent, "every pair"),
        };
        loader.given.check()?;
        if spec.horizon.is_some() {
            loader.given.refuse(When::ModelWithHorizon)?;
        }
        let mut model = loader.model()?;
        let criterion = criterion(spec, &model)?;
        if criterion == Criterion::Average || spec.horizon.is_some() {
            model.features = None;
        }
        let has_actions = |mdp: &Mdp, state| !mdp.pairs(state).is_empty();
        let states = 0..model.mdp.state_count();
        let had_actions: Vec<_> = states.map(|state| has_actions(&model.mdp, state)).collect();
        model.mdp = with_its_end(model.mdp, criterion, spec);

        let algorithm = algorithm(spec, &model);
        algorithm.refuse_options_of_others(&loader.given)?;
        let task = algorithm.row().task;
        let evaluates_policy =
            task == Task::Prediction || task == Task::Average && spec.policy.is_some();
        let own_start = model.start();
        let policy = match (task, &spec.policy) {
            (Task::PolicyQValues, Some(it)) => {
                Some((it.word(), loader.policy(&model.mdp, criterion)?))
            }
            _ => None,
        };
        let (mut mdp, method) = if evaluates_policy {
            if task == Task::Average {
                loader.given.refuse(When::AverageAlgorithm)?;
            }
            loader.prediction(model, criterion)?
        } else {
            let method = loader.control(&model.mdp, task)?;
            (model.mdp, method)
        };
        let mut along = None;
        if let Some(trajectory) = &spec.trajectory {
            loader.run.absorbing = named(&mdp, |state| {
                had_actions[state] && !has_actions(&mdp, state)
            });
            let start = loader.episode_start(&mdp, own_start.clone())?;
            let mut read = loader.along(trajectory, &mdp, evaluates_policy, &start)?;
            if !matches!(method, Method::Linear(..)) {
                let is_meant = start.meant_states(&mdp, own_start.as_deref());
                mdp = loader.leave_out_unreached(mdp, &is_meant, &mut read);
            }
            along = Some(read);
        }
        let ssp = Ssp::of(spec, &mdp)?;
        if let (Some(ssp), None) = (ssp, &spec.reference) {
            let name = mdp.state_name(ssp.reference);
            loader.watch.progress.note(&format!(
                "the reference is state {name}; for another, give {}",
                crate::OptionKey("reference")
            ));
        }
        let mut loaded = Self {
            algorithm,
            temperature: spec.temperature,
            trace: spec.trace,
            policy,
            given: loader.given,
            ssp,
            along,
            reward_noise: spec.reward_noise,
            mdp,
            criterion,
            method,
            start: spec.start.clone(),
            own_start,
            evaluates_policy,
            run: loader.run,
            asks_for_features: spec.features.is_some() || spec.algorithm.is_some(),
        };
        loaded.run.converges_to = algorithm.row().converges_to.map(|words| words(&loaded));
        Ok(loaded)
    }

    pub fn operator(self) -> Built {
        if self.along.is_some() || !matches!(self.method, Method::EveryPair) {
            self.given.refuse(When::OneAtATime)?;
        }
        let is_average = self.criterion == Criterion::Average;
        if is_average && self.algorithm.is_only_simulated() {
            return Err(Algorithm::not_for_average());
        }
        let algorithm = if is_average && !self.algorithm.is_for_average() {
            Algorithm::RviQLearning
        } else {
            self.algorithm
        };
        (algorithm.row().operator)(self)
    }
}

fn criterion(spec: &ModelSpec, model: &Model) -> Result<Criterion, AnswerError> {
    if spec.average || spec.algorithm.is_some_and(Algorithm::is_for_average) {
        return Ok(Criterion::Average);
    }
    let discount = spec
        .discount
        .or(spec.horizon.map(|_| 1.0))
        .or(model.discount)
        .ok_or(AnswerError::Missing {
            key: "discount",
            why: "as the model holds none; 1 means a shortest-path problem, or give `average`",
        })?;
    Ok(Criterion::from_discount(discount)?)
}

/// Where every step counts in full for ever, or a trajectory would be caught there, a state that only loops at
/// reward 0 is the end.
fn with_its_end(mdp: Mdp, criterion: Criterion, spec: &ModelSpec) -> Mdp {
    match criterion {
        Criterion::Discounted(_) if spec.trajectory.is_some() => mdp.episodic(),
        Criterion::Total if spec.horizon.is_none() => mdp.episodic(),
        _ => mdp,
    }
}

fn has_choices(mdp: &Mdp) -> bool {
    (0..mdp.state_count()).any(|state| mdp.pairs(state).len() > 1)
}

/// The algorithm that was named, or else the one that the inputs are for.
fn algorithm(spec: &ModelSpec, model: &Model) -> Algorithm {
    let predicts = spec.policy.is_some()
        || spec.features.is_some()
        || spec.chooses_the_start() && spec.trajectory.is_none()
        || model.features.is_some();
    match spec.algorithm {
        Some(algorithm) => algorithm,
        None if spec.temperature.is_some() => Algorithm::SoftQLearning,
        None if spec.trace.is_some() => Algorithm::TdLambda,
        None if predicts => Algorithm::Td0,
        None if spec.sampling.is_some() => Algorithm::AsyncQLearning,
        None => Algorithm::QLearning,
    }
}

impl Loader<'_> {
    fn model(&mut self) -> Result<Model, AnswerError> {
        let options = &self.spec.options;
        let mut model = match &self.spec.source {
            ModelSource::File(file) => return self.model_file(file),
            ModelSource::BuiltIn(name) => problems::by_name(name, self.spec.discount)?,
            ModelSource::Memory(model) => Model::clone(model),
        };
        self.given.refuse(When::NoModelFile)?;
        if options.objective == Objective::Costs {
            model.mdp = model.mdp.with_objective(Objective::Costs);
        }
        Ok(model)
    }

    fn model_file(&mut self, file: &OwnedInput) -> Result<Model, AnswerError> {
        let (reader, options) = (&self.spec.reader, &self.spec.options);
        let model = self.watch.noted(reader.model(file.as_input(), options)?);
        let mdp = &model.mdp;
        let ends = (0..mdp.state_count()).filter(|&state| mdp.pairs(state).is_empty());
        let ends = StateList::new(mdp, ends);
        if ends.count > 0 {
            self.watch
                .progress
                .note(&format!("taken as the end, for having no rows: {ends}"));
        }
        Ok(model)
    }

    fn side<T: Clone>(
        &mut self,
        data: &Data<T>,
        mdp: &Mdp,
        read: impl Fn(&Reader, Input, &Mdp) -> Result<Noted<T>, ReadError>,
    ) -> Result<T, AnswerError> {
        match data {
            Data::Memory(numbers) => Ok(numbers.clone()),
            Data::File(file) => {
                let read = read(&self.spec.reader, file.as_input(), mdp)?;
                Ok(self.watch.noted(read))
            }
        }
    }

    fn draws_one(&mut self, what: &str, distribution: String) {
        self.run.each_step = what.into();
        self.run.distribution = Some(distribution);
    }

    fn control(&mut self, mdp: &Mdp, task: Task) -> Result<Method, AnswerError> {
        self.given.refuse(match task {
            Task::PolicyQValues => When::PolicyQValues,
            _ => When::Control,
        })?;
        if self.spec.trajectory.is_none() {
            self.given.refuse(When::ControlByDraws)?;
        }
        let chooses_one_pair = task == Task::ControlEitherWay && self.spec.sampling.is_some();
        if task != Task::ControlByOnePair && !chooses_one_pair {
            self.given.refuse(When::EveryPair)?;
            return Ok(Method::EveryPair);
        }
        let Some(data) = &self.spec.sampling else {
            self.draws_one("one pair", "uniformly".into());
            return Ok(Method::OnePair(None));
        };
        let shares = self.side(data, mdp, Reader::pair_distribution)?;
        self.draws_one("one pair", "from the given distribution".into());
        Ok(Method::OnePair(Some(shares)))
    }

    /// The chain of the policy, and how TD(0) runs on it.
    fn prediction(
        &mut self,
        model: Model,
        criterion: Criterion,
    ) -> Result<(Mdp, Method), AnswerError> {
        let spec = self.spec;
        let policy = self.policy(&model.mdp, criterion)?;
        let own_start = model.start();
        let chain = with_its_end(model.mdp.under_policy(&policy)?, criterion, spec);
        let features = match &spec.features {
            Some(data) => Some(self.side(data, &chain, Reader::features)?),
            None => model.features,
        };
        self.run.each_step = "every state".into();
        self.run.behaviour = has_choices(&model.mdp).then(|| match &spec.policy {
            None | Some(Policy::Uniform) => "uniformly at random".into(),
            Some(policy) => format!("by the {} policy", policy.word()),
        });
        let sampling = match (&spec.sampling, model.sampling) {
            _ if spec.trajectory.is_some() => None,
            (Some(data), _) => {
                self.draws_one("one state", "from the given distribution".into());
                Some(self.by_state("sampling", data, &chain)?)
            }
            (None, _) if features.is_none() && !spec.chooses_the_start() => None,
            (None, Some(own)) if !spec.chooses_the_start() => {
                self.draws_one("one state", "from the model's own distribution".into());
                Some(own)
            }
            (None, _) => self.by_visits(&chain, own_start, features.is_some())?,
        };
        let method = match (features, sampling) {
            (Some(features), sampling) => Method::Linear(features, sampling),
            (None, None) => Method::EveryPair,
            (None, Some(by_state)) => Method::OnePair(Some(by_pair(&chain, &by_state))),
        };
        Ok((chain, method))
    }

    /// The share of the steps that episodes take from each state. `None` leaves it to linear TD(0), whose
    /// default is a uniform start.
    fn by_visits(
        &mut self,
        chain: &Mdp,
        own_start: Option<Vec<f64>>,
        is_linear: bool,
    ) -> Result<Option<Vec<f64>>, AnswerError> {
        let start = self.episode_start(chain, own_start)?;
        let whence = start.in_words(chain);
        let distribution = format!("as often as it is visited by episodes that start {whence}");
        self.draws_one("one state", distribution);
        Ok(match start.weights() {
            Some(weights) => Some(visiting_distribution(chain, weights)?),
            None if is_linear => None,
            None => Some(visiting_distribution(
                chain,
                &vec![1.0; chain.state_count()],
            )?),
        })
    }

    fn episode_start(
        &mut self,
        mdp: &Mdp,
        own: Option<Vec<f64>>,
    ) -> Result<EpisodeStart, AnswerError> {
        Ok(match (&self.spec.start_states, own) {
            (Some(data), _) => EpisodeStart::Given(self.by_state("start-states", data, mdp)?),
            (None, Some(own)) if !self.spec.starts_uniformly => EpisodeStart::Own(own),
            (None, _) => EpisodeStart::Uniform,
        })
    }

    fn along(
        &mut self,
        trajectory: &Trajectory,
        mdp: &Mdp,
        evaluates_policy: bool,
        start: &EpisodeStart,
    ) -> Result<Exploration, AnswerError> {
        if evaluates_policy {
            self.given.refuse(When::Prediction)?;
        }
        let (behaviour, epsilon, in_words) = match &trajectory.behaviour {
            None | Some(Behaviour::Uniform) => (None, None, "uniformly at random".into()),
            Some(Behaviour::Given(data)) => {
                let shares = self.side(data, mdp, Reader::policy)?;
                (Some(shares), None, "by the given behaviour".into())
            }
            Some(Behaviour::EpsilonGreedy(epsilon)) => {
                (None, Some(*epsilon), format!("epsilon-greedy at {epsilon}"))
            }
        };
        self.run.draws = Draws::Trajectory;
        self.run.each_step = if evaluates_policy {
            "one state"
        } else {
            "one pair"
        }
        .into();
        self.run.distribution = None;
        if has_choices(mdp) {
            self.run.behaviour = Some(in_words);
            self.run.ties = epsilon.map(|_| trajectory.ties);
        }
        self.run.restarts = Some(start.in_words(mdp));
        Ok(Exploration {
            behaviour,
            start: start.weights().map(Into::into),
            epsilon,
            first_of_ties: trajectory.ties == Ties::First,
            visit_power: trajectory.visit_power,
        })
    }

    /// The model without the pairs of the states that are not meant, which `along` then loses too.
    fn leave_out_unreached(&mut self, mdp: Mdp, is_meant: &[bool], along: &mut Exploration) -> Mdp {
        self.run.unreached = named(&mdp, |state| !is_meant[state] && !only_ends(&mdp, state));
        if let Some(states) = &self.run.unreached {
            self.watch.progress.note(&format!(
                "never reached from the start, and so not covered: {states}"
            ));
        }
        // One of the wrong length is left for the operator to refuse.
        let behaviour = along.behaviour.as_mut();
        if let Some(shares) = behaviour.filter(|shares| shares.len() == mdp.pair_count()) {
            let states = (0..mdp.state_count()).filter(|&state| is_meant[state]);
            let pairs = states.flat_map(|state| mdp.pairs(state));
            *shares = pairs.map(|pair| shares[pair]).collect();
        }
        mdp.keeping(|state| is_meant[state])
    }

    fn policy(&mut self, mdp: &Mdp, criterion: Criterion) -> Result<Vec<f64>, AnswerError> {
        match &self.spec.policy {
            None | Some(Policy::Uniform) => Ok(mdp.uniform_policy()),
            Some(Policy::Optimal) if self.spec.horizon.is_some() => Err(AnswerError::value(
                "policy",
                "uniform or a file, with a horizon (for the best values, give none)",
                "optimal",
            )),
            Some(Policy::Optimal) => {
                let best = exact::solve(mdp, criterion, self.watch)?.policy;
                let mut shares = vec![0.0; mdp.pair_count()];
                for pair in best.into_iter().flatten() {
                    shares[pair] = 1.0;
                }
                Ok(shares)
            }
            Some(Policy::Given(data)) => self.side(data, mdp, Reader::policy),
        }
    }

    fn by_state(
        &mut self,
        key: &'static str,
        data: &Data<Vec<f64>>,
        chain: &Mdp,
    ) -> Result<Vec<f64>, AnswerError> {
        let shares = self.side(data, chain, Reader::state_distribution)?;
        one_for_each_state(key, shares, chain.state_count())
    }
}

pub(super) fn one_for_each_state(
    key: &'static str,
    shares: Vec<f64>,
    states: usize,
) -> Result<Vec<f64>, AnswerError> {
    if shares.len() != states {
        let found = format!("{} for {states} states", shares.len());
        return Err(AnswerError::value(
            key,
            "one probability for each state",
            found,
        ));
    }
    Ok(shares)
}

/// A distribution over a chain's states as one over its pairs, which the end has none of.
fn by_pair(chain: &Mdp, by_state: &[f64]) -> Vec<f64> {
    let live: Vec<_> = chain.live_states().map(|state| by_state[state]).collect();
    let total = live.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    live.iter().map(|share| share / total).collect()
}
