//! Learning from a simulator or an environment of the caller's, with no model.

use sa_experience::{
    Counts, Declaration, Environment, ExperienceError, Explorer, Goal, Moved, QTable, Question,
    Subject, Survey, test_assumptions,
};
use sa_mdp::{Criterion, Mdp, Objective};
use sa_report::short_up;
use sa_theory::FailureProbability;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    LearnAnswer, LearnMethod, Simulator, Stopped,
    counted::{Finished, Listing},
    fresh::Watched,
    pace::{Cost, Pace},
};
use crate::{
    AnswerError, CertifyRequest, CertifySettings, Naming, Watch,
    certify::{Actions, mask_fact, violation_in_words},
    options::{Count, Given, When, from_keys},
};

/// The keys that mean what they do for `certify`.
const DECLARING: [&str; 12] = [
    "discount",
    "horizon",
    "average",
    "reward-moment",
    "reward-range",
    "return-range",
    "never-ends",
    "costs",
    "states",
    "actions",
    "epsilon",
    "delta",
];

/// Asks for a simulator's values to be learnt, or for a good policy in an environment.
///
/// Either runs on the calling thread, and is asked for its names only at the end. Once the watch is
/// cancelled, even by a callback that then fails, the run gives its best answer so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimulatorRequest {
    /// What is known beforehand. It must have the actions and, for a simulator, the states.
    pub declared: Declaration,
    /// The error to certify in every value and Q-value or, along episodes, the loss from the start.
    pub epsilon: Goal,
    /// The failure probability.
    pub delta: FailureProbability,
    /// The seed of an explorer's choices.
    pub seed: u64,
    /// The most samples that any pair may draw or, along episodes, the most steps in all.
    pub max_samples: Option<u64>,
    /// For a simulator: a table to audit.
    pub q: Option<QTable>,
    /// The weights by state on where episodes start. By default an environment's bounds cover its true start. With
    /// them, a simulator proves only the value from there to `ε`, and that its policy loses at most `ε` from there.
    pub start: Option<Vec<f64>>,
    /// For an environment: how many states the answer lists even if they were not met.
    pub listed: usize,
    /// The most draws that a simulator is asked for at once.
    pub batch: u64,
}

impl SimulatorRequest {
    /// A request with every default.
    pub fn new(declared: Declaration, epsilon: Goal) -> Self {
        Self {
            declared,
            epsilon,
            delta: FailureProbability::default(),
            seed: 0,
            max_samples: None,
            q: None,
            start: None,
            listed: 0,
            batch: 1 << 16,
        }
    }

    /// A request from the keys `discount`, `horizon`, `average`, `reward-moment`, `reward-range`, `return-range`, `never-ends`, `costs`,
    /// `states`, `actions`, `epsilon`, `delta`, `seed` and `max-samples`. Nulls are left out.
    ///
    /// # Errors
    ///
    /// If a key is unknown, missing or has a bad value.
    pub fn from_keys(keys: &impl Serialize) -> Result<Self, AnswerError> {
        let mut keys: Map<String, Value> = from_keys(keys)?;
        let mut count = |key| {
            let count = keys.remove(key).map(serde_json::from_value::<Count>);
            count.transpose().map_err(AnswerError::setting)
        };
        let (max_samples, seed) = (count("max-samples")?, count("seed")?);
        if let Some(key) = keys.keys().find(|key| !DECLARING.contains(&key.as_str())) {
            let message = format!("unknown field `{key}`");
            return Err(AnswerError::Settings { message });
        }
        let settings = CertifySettings::from_keys(&keys)?;
        let asked = CertifyRequest::new(&settings)?;
        let missing = |key, why| AnswerError::Missing { key, why };
        let epsilon = asked
            .epsilon
            .ok_or(missing("epsilon", "to know when to stop"))?;
        if !asked.bounds_rewards() {
            return Err(missing(
                "reward-range",
                "(or a moment of the rewards), as no samples can rule out a rare large one",
            ));
        }
        if !matches!(asked.actions, Actions::Each(_)) {
            return Err(missing("actions", "as a number, to know what to try"));
        }
        let mut declared = asked.declaration()?;
        declared.objective = Objective::Rewards.or_costs(asked.costs);
        Ok(Self {
            delta: asked.delta,
            seed: seed.map_or(0, |seed| seed.0),
            max_samples: max_samples.map(|count| count.0),
            ..Self::new(declared, epsilon)
        })
    }

    /// Samples a simulator until every value is known to `ε`, the samples are spent, or the call is
    /// cancelled.
    ///
    /// # Errors
    ///
    /// If the simulator fails, its outcomes contradict the declaration, drift or are not fresh, or the call is
    /// cancelled before every pair has been drawn.
    pub fn learn<S: Simulator + Naming>(
        &self,
        simulator: &mut S,
        watch: &Watch,
    ) -> Result<LearnAnswer, S::Error> {
        let (survey, calls) =
            self.run_survey(&mut Watched::new(simulator), Cost::BySample, watch)?;
        let mut answer = self.answer_of_survey(&survey, simulator)?;
        answer.samples = calls;
        Ok(answer.noting_shortfall(watch))
    }

    /// Explores an environment until its policy loses at most `ε` from the start, the steps are spent,
    /// or the call is cancelled.
    ///
    /// # Errors
    ///
    /// If the environment fails, its outcomes contradict the declaration or depend on the past, or the
    /// call is cancelled in its first round.
    pub fn explore<E>(&self, environment: &mut E, watch: &Watch) -> Result<LearnAnswer, E::Error>
    where
        E: Environment<Error: From<AnswerError>> + Naming,
    {
        let explorer = match self.run_explorer(environment, watch) {
            Ok(explorer) => explorer,
            Err(Failure::Callers(error)) => return Err(error),
            Err(Failure::Run(error)) => return Err(environment.explain(error).into()),
        };
        Ok(self
            .answer_of_explorer(&explorer, environment)?
            .noting_shortfall(watch))
    }

    /// As [`learn`](Self::learn), from a model that stands in for the simulator. The answer lists the
    /// pairs of `listed`, and a short run is not noted.
    ///
    /// # Errors
    ///
    /// If the call is cancelled before every pair has been drawn.
    pub fn learn_model(
        &self,
        model: &mut (impl Simulator<Error = AnswerError> + Naming),
        listed: Mdp,
        watch: &Watch,
    ) -> Result<LearnAnswer, AnswerError> {
        let (survey, _) = self.run_survey(model, Cost::ByRound, watch)?;
        self.surveyed(&survey, |_| Ok(Listing::of_model(listed)), model)
    }

    /// Likewise for [`explore`](Self::explore), along the episodes of `listed`.
    ///
    /// # Errors
    ///
    /// If the call is cancelled in its first round.
    pub fn explore_model(
        &self,
        episodes: &mut impl Environment<Error = ExperienceError>,
        names: &Mdp,
        listed: Mdp,
        watch: &Watch,
    ) -> Result<LearnAnswer, AnswerError> {
        let explain = |(Failure::Callers(error) | Failure::Run(error))| names.explain(error);
        let explorer = self.run_explorer(episodes, watch).map_err(explain)?;
        self.explored(&explorer, |_| Ok(Listing::of_model(listed)), names)
    }

    /// A survey for the caller to drive by ask and tell.
    ///
    /// # Errors
    ///
    /// If the declaration is malformed or lacks the states, or `ε` is not positive.
    pub fn survey(&self) -> Result<Survey, ExperienceError> {
        let (declared, start) = (self.declared.clone(), self.start.clone());
        let survey = Survey::with_start(declared, start, self.epsilon, self.delta)?;
        Ok(survey.with_limit(self.max_samples.unwrap_or(u64::MAX)))
    }

    /// An explorer for the caller to drive round by round.
    ///
    /// # Errors
    ///
    /// If the declaration is malformed or lacks the actions, or `ε` is not positive.
    pub fn explorer(&self, watch: &Watch) -> Result<Explorer, ExperienceError> {
        let question = Question {
            start: self.start.clone(),
            states: self.listed,
            delta: self.delta,
            cancel: watch.cancel.clone(),
            ..Question::default()
        };
        let explorer = Explorer::new(self.declared.clone(), question, self.epsilon, self.seed)?;
        Ok(explorer.with_limit(self.max_samples.unwrap_or(u64::MAX)))
    }

    /// What the [`survey`](Self::survey) of this request has proved so far.
    ///
    /// # Errors
    ///
    /// If no round is complete, or the outcomes contradict the declaration or drift.
    pub fn answer_of_survey(
        &self,
        survey: &Survey,
        names: &dyn Naming,
    ) -> Result<LearnAnswer, AnswerError> {
        let listing = |states| Listing::of_declaration(&self.declared, states, names);
        let answer = self.surveyed(survey, listing, names)?;
        self.require_no_violation(survey.counts(), names)?;
        Ok(answer)
    }

    /// What the [`explorer`](Self::explorer) of this request has proved so far.
    ///
    /// # Errors
    ///
    /// If it has proved nothing, or the outcomes drift or depend on the previous state.
    pub fn answer_of_explorer(
        &self,
        explorer: &Explorer,
        names: &dyn Naming,
    ) -> Result<LearnAnswer, AnswerError> {
        let given = Given::default().with("q", self.q.is_some());
        given.refuse(When::Episodes)?;
        let declared = explorer.declared();
        let listing = |states| Listing::of_declaration(declared, states, names);
        let mut answer = self.explored(explorer, listing, names)?;
        answer.declared.extend(mask_fact(declared));
        self.require_no_violation(explorer.counts(), names)?;
        Ok(answer)
    }

    fn require_no_violation(&self, counts: &Counts, names: &dyn Naming) -> Result<(), AnswerError> {
        let found = test_assumptions(counts, &self.declared, &Subject::Best);
        match found.map_err(|error| names.explain(error))? {
            Some(violation) => Err(AnswerError::NoBound {
                reason: violation_in_words(&violation, names, self.declared.objective, true),
            }),
            None => Ok(()),
        }
    }

    fn surveyed(
        &self,
        survey: &Survey,
        listing: impl FnOnce(usize) -> Result<Listing, AnswerError>,
        names: &dyn Naming,
    ) -> Result<LearnAnswer, AnswerError> {
        let subject = self.q.clone().map_or(Subject::Best, Subject::Table);
        let proved = survey
            .conclusions_about(subject)
            .map_err(|error| names.explain(error))?;
        let is_spent = self
            .max_samples
            .is_some_and(|most| survey.most_draws() >= most);
        let run = Finished {
            method: LearnMethod::Counts,
            proved: &proved,
            about: &|subject| survey.conclusions_about(subject),
            counts: survey.counts(),
            otherwise: if !survey.ask(1).is_empty() {
                Stopped::Interrupted
            } else if is_spent {
                Stopped::Budget
            } else {
                Stopped::Rounding
            },
        };
        listing(proved.states.len())?.answer(self, &run, names)
    }

    fn explored(
        &self,
        explorer: &Explorer,
        listing: impl FnOnce(usize) -> Result<Listing, AnswerError>,
        names: &dyn Naming,
    ) -> Result<LearnAnswer, AnswerError> {
        let proved = explorer.conclusions().ok_or(ExperienceError::NoSteps)?;
        let run = Finished {
            method: LearnMethod::Episodes,
            proved,
            about: &|subject| explorer.conclusions_about(subject),
            counts: explorer.counts(),
            otherwise: if explorer.is_done() {
                Stopped::Budget
            } else {
                Stopped::Interrupted
            },
        };
        listing(proved.states.len())?.answer(self, &run, names)
    }

    /// The survey as it ended, and the draws that were made, counted or not.
    fn run_survey<S: Simulator + Naming>(
        &self,
        simulator: &mut S,
        cost: Cost,
        watch: &Watch,
    ) -> Result<(Survey, u64), S::Error> {
        if self.start.is_some() {
            let given = Given::default().with("q", self.q.is_some());
            let given = given.with("average", self.declared.criterion == Criterion::Average);
            given.refuse(When::LearningFromStartStates)?;
        }
        let mut survey = self.survey().map_err(|error| simulator.explain(error))?;
        watch.stage("learning")?;
        let mut pace = Pace::new(cost, "samples", None);
        let mut calls = 0;
        while !watch.cancel.is_cancelled() {
            let requests = survey.ask(self.batch.max(1));
            if requests.is_empty() {
                break;
            }
            let drawn = match simulator.draw(&requests) {
                Err(_) if watch.cancel.is_cancelled() => break,
                drawn => drawn?,
            };
            let asked: u64 = requests.iter().map(|request| request.times).sum();
            let given = drawn.iter().map(|it| it.times).fold(0, u64::saturating_add);
            if given != asked {
                let message = format!("{asked} draws were asked for, but {given} were told");
                return Err(AnswerError::Inputs { message }.into());
            }
            calls += asked;
            survey
                .tell(&drawn)
                .map_err(|error| simulator.explain(error))?;
            if survey.counts().steps() == calls {
                watch.progress.proved(survey.radius(), survey.most_draws());
                pace.observe(calls, survey.radius(), survey.target(), watch);
            }
        }
        if survey.counts().steps() == 0 {
            return Err(AnswerError::Cancelled.into());
        }
        Ok((survey, calls))
    }

    fn run_explorer<E: Environment>(
        &self,
        environment: &mut E,
        watch: &Watch,
    ) -> Result<Explorer, Failure<E::Error>> {
        let mut explorer = self.explorer(watch)?;
        let mut pace = Pace::new(Cost::BySample, "steps", self.max_samples);
        while !explorer.is_done() {
            match explorer.round(&mut Apart(environment)) {
                Ok(()) => {}
                Err(Failure::Run(ExperienceError::Cancelled)) => break,
                Err(Failure::Callers(_)) if watch.cancel.is_cancelled() => break,
                Err(failure) => return Err(failure),
            }
            if let Some(proved) = explorer.conclusions() {
                let (steps, loss) = (explorer.counts().steps(), proved.policy_loss);
                let status = format!("a loss of at most {} after {steps} steps", short_up(loss));
                watch.progress.status(&status);
                pace.observe(steps, loss, explorer.target(), watch);
            }
        }
        explorer.conclusions().ok_or(ExperienceError::Cancelled)?;
        Ok(explorer)
    }
}

/// Whose error ended a run. The run's own have yet to get their names.
#[derive(derive_more::From)]
enum Failure<E> {
    Callers(E),
    #[from]
    Run(ExperienceError),
}

/// An environment whose errors are kept apart from the explorer's.
struct Apart<'a, E>(&'a mut E);

impl<E: Environment> Environment for Apart<'_, E> {
    type Error = Failure<E::Error>;

    fn reset(&mut self) -> Result<u32, Self::Error> {
        self.0.reset().map_err(Failure::Callers)
    }

    fn step(&mut self, action: u32) -> Result<Moved, Self::Error> {
        self.0.step(action).map_err(Failure::Callers)
    }

    fn mask(&self, state: u32) -> Option<&[u32]> {
        self.0.mask(state)
    }

    fn wait_for(&mut self, work: &mut (dyn FnMut() + Send)) -> Result<(), Self::Error> {
        self.0.wait_for(work).map_err(Failure::Callers)
    }
}
