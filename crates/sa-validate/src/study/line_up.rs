//! The cases of a race between built-in algorithms: which options each takes, and how many steps.

use itertools::Itertools;
use sa_answers::{Algorithm, AnswerError, Count, InMemory, Watch};
use sa_core::Operator;

use super::{Study, inputs::Inputs};
use crate::{Problem, Race, Settings, ValidateError, race::steps_within};

/// One algorithm, with the options that it has a use for.
struct Fitted {
    settings: Settings,
    in_memory: InMemory,
    /// The key of each other option, and why it has no use.
    unused: Vec<(String, String)>,
    operator: Box<dyn Operator>,
    error_from: String,
    norm: String,
}

impl Fitted {
    /// Leaves out one option after another, until none is refused for having no use.
    fn new(
        mut settings: Settings,
        mut in_memory: InMemory,
        inputs: &Inputs,
        watch: &Watch,
    ) -> Result<Self, ValidateError> {
        let mut unused = Vec::new();
        loop {
            let (key, why) = match Self::as_given(&settings, &in_memory, inputs, watch) {
                Err(ValidateError::Answer(AnswerError::Unused { key, why })) => (key, why),
                fitted => return fitted.map(|fitted| Self { unused, ..fitted }),
            };
            let mut keys = settings.keys();
            let was_given = keys.remove(&key).is_some() | in_memory.remove(&key);
            if !was_given || key == "algorithm" || key == "model" {
                return Err(AnswerError::Unused { key, why }.into());
            }
            settings = Settings::from_keys(&keys)?;
            unused.push((key, why));
        }
    }

    fn as_given(
        settings: &Settings,
        in_memory: &InMemory,
        inputs: &Inputs,
        watch: &Watch,
    ) -> Result<Self, ValidateError> {
        let mut resolved = settings.resolve_with(in_memory.clone())?;
        inputs.supply(&mut resolved.problem)?;
        let problem = Problem::open(&resolved.problem, resolved.delta, watch)?;
        let error_from = problem.converges_to();
        let (operator, start) = problem.operator()?;
        Ok(Self {
            settings: settings.clone(),
            in_memory: in_memory.clone(),
            unused: Vec::new(),
            norm: operator.assumptions(start.view())?.norm.to_string(),
            operator,
            error_from,
        })
    }

    fn uses(&self, key: &str) -> bool {
        self.unused.iter().all(|(unused, _)| unused != key)
    }

    /// The algorithm, with those of the `contested` options that it took.
    fn name(&self, contested: &[&str]) -> String {
        let spelt = self.settings.spelt();
        let value = |key: &str| spelt.iter().find(|it| it.0 == key).map(|it| it.1.as_str());
        let option = |key: &&str| match value(key) {
            None | Some("true") => (*key).to_owned(),
            Some(value) => format!("{key} {value}"),
        };
        let own = contested.iter().filter(|key| self.uses(key));
        let algorithm = value("algorithm").unwrap_or_default();
        match own.map(option).join(", ") {
            options if options.is_empty() => algorithm.into(),
            options => format!("{algorithm} ({options})"),
        }
    }
}

/// A study with a case for each algorithm.
pub(super) struct LineUp {
    pub study: Study,
    /// Each case's share of the inputs in memory.
    pub in_memory: Vec<InMemory>,
    pub race: Race,
}

impl LineUp {
    /// `inputs` hold the files of `shared`, which is the one case of `study`.
    pub fn new(
        study: &Study,
        shared: &Settings,
        algorithms: &[Algorithm],
        in_memory: &InMemory,
        inputs: &Inputs,
        watch: &Watch,
    ) -> Result<Self, ValidateError> {
        let fit = |&algorithm: &Algorithm| {
            let mut settings = shared.clone();
            settings.algorithm = Some(algorithm);
            Fitted::new(settings, in_memory.clone(), inputs, watch)
        };
        let all: Vec<_> = algorithms.iter().map(fit).try_collect()?;
        let unused = all.iter().flat_map(|fitted| &fitted.unused);
        let has_no_taker = |(key, _): &&(String, String)| !all.iter().any(|it| it.uses(key));
        if let Some((key, why)) = unused.clone().find(has_no_taker) {
            return Err(AnswerError::unused(key, why).into());
        }
        let contested = unused
            .map(|(key, _)| key.as_str())
            .sorted()
            .dedup()
            .collect_vec();

        let operators = all.iter().map(|fitted| &*fitted.operator);
        let most_samples = |steps| operators.clone().map(|it| it.samples(steps)).max();
        let [.., steps] = shared.counts();
        let samples = most_samples(steps).unwrap_or_default();
        let before_averaging = shared.polyak.and_then(|step| most_samples(step.0));
        let mut race = Race::new(samples, operators.clone())?;
        let mut cases = Vec::new();
        for fitted in &all {
            let (name, operator) = (fitted.name(&contested), &*fitted.operator);
            let polyak = before_averaging.map(|samples| steps_within(operator, samples));
            race.enter(
                &name,
                operator,
                &fitted.error_from,
                fitted.norm.clone(),
                polyak,
            )?;
            let mut case = fitted.settings.clone();
            case.steps = Some(Count(steps_within(operator, samples)));
            case.polyak = polyak.map(Count);
            cases.push(case);
        }
        Ok(Self {
            study: Study {
                cases,
                ..study.clone()
            },
            in_memory: all.into_iter().map(|fitted| fitted.in_memory).collect(),
            race,
        })
    }
}
