//! Learning by counts from a model, which stands in for a simulator or an environment.

use std::collections::{BTreeSet, HashMap};

use sa_certify::options::When;
use sa_core::{Generator, stream};
use sa_experience::{Declaration, Drawn, ExperienceError, Goal, QTable, Request, StandIn, Survey};
use sa_formats::log::Vocabulary;
use sa_mdp::{Criterion, Mdp};
use sa_operators::ModelSampler;

use super::{LearnAnswer, LearnMethod, LearnRequest, Simulator, SimulatorRequest};
use crate::{Algorithm, AnswerError, Naming, OwnedInput, Watch, keyed, problem::Loaded};

/// About the most that rounding adds to each step of a bracket, as a share of the values.
const STEP_ROUNDING: f64 = 1e3 * f64::EPSILON;

/// What stands for the horizon at discount 1.
const LONG_HORIZON: f64 = 1e3;

/// A model's draws, from one seeded stream.
struct Seeded<'a> {
    model: &'a StandIn,
    generator: Generator,
}

impl Naming for Seeded<'_> {
    sa_core::delegate! { self => self.model.mdp();
        fn state(state: u32) -> String;
        fn action(state: u32, action: u32) -> String;
    }
}

impl Simulator for Seeded<'_> {
    type Error = AnswerError;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        Ok(self.model.draw(requests, &mut self.generator)?)
    }
}

impl LearnRequest {
    /// With all that a user could declare, unless that is not enough to count by.
    fn simulated(
        &self,
        model: &StandIn,
        criterion: Criterion,
    ) -> Result<Option<SimulatorRequest>, AnswerError> {
        let declared = match model.declaration_within(criterion, self.model.horizon) {
            Err(
                ExperienceError::NoReturnRange
                | ExperienceError::BadRange { .. }
                | ExperienceError::EndlessTotal
                | ExperienceError::UndeclaredPairs,
            ) => return Ok(None),
            declared => declared?,
        };
        let mut request = SimulatorRequest::new(declared, self.epsilon);
        request.delta = self.delta;
        request.seed = self.seed;
        request.max_samples = self.max_samples;
        // A model draws any number at once.
        request.batch = u64::MAX;
        Ok(Some(request))
    }

    /// `None` if the model's returns have no range of ordinary size, or `ε` is too fine for counts.
    pub(super) fn by_counts(
        &self,
        loaded: &Loaded,
        watch: &Watch,
    ) -> Result<Option<LearnAnswer>, AnswerError> {
        watch.stage("finding the range of returns")?;
        let (model, listed) = stand_in(loaded.criterion, &loaded.mdp)?;
        let Some(mut request) = self.simulated(&model, loaded.criterion)? else {
            return Ok(None);
        };
        if let (Goal::Absolute(error), None, None) = (self.epsilon, &self.q, self.model.horizon)
            && is_too_fine(&request.declared, error)?
        {
            return Ok(None);
        }
        require_an_end(loaded, &request)?;
        let mut ends_in_table = 0;
        if let Some(file) = &self.q {
            if loaded.evaluates_policy {
                self.given().refuse(When::Prediction)?;
            }
            let (table, ends) = self.read_table(file, &loaded.mdp, &model, watch)?;
            (request.q, ends_in_table) = (Some(table), ends);
        }
        let mut seeded = Seeded {
            model: &model,
            generator: stream(self.seed, 0, 0),
        };
        let mut answer = request.learn_model(&mut seeded, listed, watch)?;
        if loaded.evaluates_policy {
            (answer.by_state.choices, answer.policy_loss) = (None, None);
            answer.horizon.iter_mut().for_each(|it| it.schedule = None);
        }
        if let Some(error) = &mut answer.q_error {
            error.states_left_out += ends_in_table;
        }
        Ok(Some(answer.noting_shortfall(watch)))
    }

    /// Along episodes, or else by drawing the pairs that matter from the start.
    pub(super) fn starting_somewhere(&self, watch: &Watch) -> Result<LearnAnswer, AnswerError> {
        let mut spec = self.model.clone();
        (spec.start_states, spec.starts_uniformly) = (None, false);
        spec.algorithm = Some(Algorithm::QLearning);
        let loaded = Loaded::new(&spec, watch)?;
        self.point_out_an_outlier(&loaded, watch);

        watch.stage("finding the range of returns")?;
        let (model, listed) = stand_in(loaded.criterion, &loaded.mdp)?;
        let reason = keyed(
            "counts prove nothing from a start where the model's paths put no bound on its returns: \
             give `discount` a value below 1",
        );
        let request = self.simulated(&model, loaded.criterion)?;
        let mut request = request.ok_or(AnswerError::NoBound { reason })?;
        if self.max_samples.is_none() {
            require_an_end(&loaded, &request)?;
        }
        let (start, whence) = self.start_weights(&loaded, model.mdp(), watch)?;
        let generator = stream(self.seed, 0, 0);
        request.start = Some(start.clone());
        let mut answer = if self.method == LearnMethod::Episodes {
            let mut episodes = model.episodes(&start, generator)?;
            request.explore_model(&mut episodes, model.mdp(), listed, watch)?
        } else {
            let model = &model;
            request.learn_model(&mut Seeded { model, generator }, listed, watch)?
        };
        answer
            .declared
            .push(format!("that episodes start {whence}"));
        Ok(answer.noting_shortfall(watch))
    }

    /// The weights on the states of `episodic` that are not the end, and where they are from.
    fn start_weights(
        &self,
        loaded: &Loaded,
        episodic: &Mdp,
        watch: &Watch,
    ) -> Result<(Vec<f64>, String), AnswerError> {
        let (mut weights, mut whence) = self.model.start_weights(loaded, episodic, watch)?;
        let mut at_the_end = 0.0;
        for state in (0..weights.len()).filter(|&state| episodic.pairs(state).is_empty()) {
            at_the_end += std::mem::take(&mut weights[state]);
        }
        if at_the_end > 0.0 {
            whence += ", but never at the end";
        }
        Ok((weights, whence))
    }

    /// The table in the numbering of the counts, and how many of its states are the end.
    fn read_table(
        &self,
        file: &OwnedInput,
        mdp: &Mdp,
        model: &StandIn,
        watch: &Watch,
    ) -> Result<(QTable, usize), AnswerError> {
        let reader = &self.model.reader;
        let mut names = Vocabulary::new(reader.exact_names);
        let mut states = HashMap::new();
        let mut places = HashMap::new();
        for state in 0..mdp.state_count() {
            states.insert(names.states.intern(&mdp.state_name(state)), state);
            for (pair, place) in mdp.pairs(state).zip(0u32..) {
                places.insert((state, names.actions.intern(&mdp.action_name(pair))), place);
            }
        }
        let known_actions = names.actions.len();
        let path = file.as_input().name();
        let fault = |what: String| AnswerError::inputs(format!("{}: {what}", path.display()));
        let mut entries = Vec::new();
        let mut ends = BTreeSet::new();
        for row in watch.noted(reader.q_table(file.as_input(), &mut names)?) {
            let state = states
                .get(&row.state)
                .filter(|_| (row.action as usize) < known_actions);
            let &state = state.ok_or_else(|| {
                fault(format!(
                    "the model has no {}",
                    names.pair(row.state, row.action)
                ))
            })?;
            if model.mdp().pairs(state).is_empty() {
                ends.insert(state);
            } else if let Some(&place) = places.get(&(state, row.action)) {
                // An array has entries for the actions that a state lacks too.
                entries.push((state as u32, place, row.value));
            }
        }
        if entries.is_empty() {
            return Err(fault(
                "it has no value for any action that the model can take".into(),
            ));
        }
        Ok((QTable::new(entries)?, ends.len()))
    }
}

/// The model to draw from, and the one whose states the answer lists.
fn stand_in(criterion: Criterion, mdp: &Mdp) -> Result<(StandIn, Mdp), AnswerError> {
    if criterion != Criterion::Average {
        return Ok((StandIn::new(mdp), mdp.clone()));
    }
    let model = StandIn::endless(mdp)?;
    let listed = model.mdp().clone();
    Ok((model, listed))
}

/// Whether rounding keeps counts from an error, which the residual certificate may still reach.
fn is_too_fine(declared: &Declaration, error: f64) -> Result<bool, AnswerError> {
    let horizon = match declared.criterion {
        Criterion::Discounted(discount) => (1.0 - discount).recip(),
        Criterion::Total => LONG_HORIZON,
        Criterion::Average => return Ok(false),
    };
    let returns = declared.return_range()?;
    let finest = Survey::FINEST * returns.width() + STEP_ROUNDING * horizon * returns.magnitude();
    Ok(error < finest)
}

/// Without discounting, no samples can rule out a rare exit from a loop, so the run might never stop.
fn require_an_end(loaded: &Loaded, request: &SimulatorRequest) -> Result<(), AnswerError> {
    if loaded.criterion == Criterion::Total && request.declared.horizon.is_none() {
        ModelSampler::new(loaded.mdp.clone(), 1.0)?;
    }
    Ok(())
}
