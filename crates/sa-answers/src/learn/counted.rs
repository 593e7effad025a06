//! From what counts prove to the answer of `learn`.

use sa_experience::{ActionSets, Conclusions, Counts, Declaration, Goal, Interval};
use sa_mdp::{Criterion, Mdp, Transition};

use super::{FromStart, LearnAnswer, LearnMethod, SimulatorRequest, Stopped};
use crate::{
    AnswerError, Naming, Real, StateValues,
    certify::{NamedTableError, declared_facts, differing_gains},
    present::{Accuracy, Choices},
};

/// The states and pairs that an answer lists.
pub(super) struct Listing {
    /// For its names.
    mdp: Mdp,
    /// By pair: the number that the counts know its action by.
    actions: Vec<u32>,
    is_of_a_model: bool,
}

/// A run that has ended.
pub(super) struct Finished<'a> {
    pub method: LearnMethod,
    pub proved: &'a Conclusions,
    pub counts: &'a Counts,
    /// Why it ended, if that was not by reaching the goal.
    pub otherwise: Stopped,
}

impl Listing {
    /// An action's number is its place among those of its state.
    pub fn of_model(mdp: Mdp) -> Self {
        let places = (0..mdp.state_count()).flat_map(|state| 0..mdp.pairs(state).len() as u32);
        Self {
            actions: places.collect(),
            mdp,
            is_of_a_model: true,
        }
    }

    /// The declared pairs of so many states.
    pub fn of_declaration(
        declared: &Declaration,
        states: usize,
        names: &dyn Naming,
    ) -> Result<Self, AnswerError> {
        let mut rows = Vec::new();
        let mut action_names = Vec::new();
        for state in 0..states {
            for action in declared.actions_of(state as u32) {
                let unnamed = action_names.len() as u32..=action;
                action_names.extend(unnamed.map(|action| names.action(state as u32, action)));
                rows.push(Transition {
                    state,
                    action: action as usize,
                    next: None,
                    probability: 1.0,
                    reward: 0.0,
                });
            }
        }
        let mdp = Mdp::from_transitions(rows)?;
        let state_names = (0..mdp.state_count() as u32).map(|state| names.state(state));
        let state_names = state_names.collect();
        Ok(Self {
            actions: mdp.actions().to_vec(),
            mdp: mdp.with_names(state_names, action_names),
            is_of_a_model: false,
        })
    }

    pub fn answer(
        self,
        request: &SimulatorRequest,
        run: &Finished,
        names: &dyn Naming,
    ) -> LearnAnswer {
        let proved = run.proved;
        let declared = &request.declared;
        let Listed {
            values,
            q_values,
            choices,
            loss,
        } = self.rows(declared, proved);
        let errors = |ranges: &[Interval]| {
            ranges
                .iter()
                .map(|&it| error_of_middle(it))
                .collect::<Vec<_>>()
        };
        let (by_state, by_pair) = (errors(&values), errors(&q_values));
        let radius = by_state.iter().chain(&by_pair).copied().fold(0.0, f64::max);

        let is_gain = declared.criterion == Criterion::Average;
        let from_start = (run.method == LearnMethod::Episodes || is_gain).then_some(FromStart {
            is_gain,
            estimate: proved.start_estimate,
            value: proved.start,
            policy_bound: proved.policy_bound,
            objective: declared.objective,
        });
        let (epsilon, reached, loss, accuracy) = if from_start.is_some() {
            let (epsilon, loss) = (request.epsilon.error([proved.start]), proved.policy_loss);
            (epsilon, loss, loss, Accuracy::Own { by_state, by_pair })
        } else {
            let epsilon = request.epsilon.error(values.iter().copied());
            (epsilon, radius, loss, Accuracy::Radius(radius))
        };
        let certified = reached <= epsilon;
        let mut facts = vec![match (&declared.actions, declared.states) {
            (ActionSets::Each(actions), Some(states)) => {
                format!("at most {states} states, with {actions} actions each")
            }
            (ActionSets::Each(actions), None) => format!("{actions} actions in each state"),
            _ => "the states and their actions".into(),
        }];
        facts.extend(declared_facts(declared));
        LearnAnswer {
            certified,
            radius: Real(radius),
            epsilon,
            relative_epsilon: match request.epsilon {
                Goal::Absolute(_) => None,
                Goal::Relative(share) => Some(share),
            },
            delta: request.delta.get(),
            samples_per_pair: most_draws(run.counts),
            samples: run.counts.steps(),
            policy_loss: Some(Real(loss)),
            weights: None,
            stopped: if certified {
                Stopped::Certified
            } else if differing_gains(declared, proved).is_some()
                && run.otherwise != Stopped::Interrupted
            {
                Stopped::GainsDiffer
            } else {
                run.otherwise
            },
            method: run.method,
            declared: facts,
            is_of_a_model: self.is_of_a_model,
            from_start,
            q_error: proved
                .table_error
                .map(|error| NamedTableError::new(&error, names)),
            by_state: StateValues {
                mdp: self.mdp,
                values: values.into_iter().map(Interval::middle).collect(),
                choices: Some(Choices {
                    q_values: q_values.into_iter().map(Interval::middle).collect(),
                    pairs: choices
                        .iter()
                        .map(|choice| choice.map(|(pair, _)| pair))
                        .collect(),
                    proved_optimal: Some(
                        choices.iter().map(|it| it.is_some_and(|it| it.1)).collect(),
                    ),
                }),
                accuracy,
            },
        }
    }

    fn rows(&self, declared: &Declaration, proved: &Conclusions) -> Listed {
        let sign = declared.objective.sign();
        let mut rows = Listed::default();
        for state in 0..self.mdp.state_count() {
            let pairs = self.mdp.pairs(state);
            // A state without declared actions is the end, whatever loops the model gives it.
            if declared.actions_of(state as u32).is_empty() {
                rows.values.push(Interval::default());
                rows.q_values
                    .extend(pairs.clone().map(|_| Interval::default()));
                rows.choices.push(pairs.min().map(|pair| (pair, true)));
                continue;
            }
            let tried = |pair: usize| {
                let key = (state as u32, self.actions[pair]);
                let place = proved
                    .pairs
                    .binary_search_by_key(&key, |it| (it.state, it.action));
                place.ok().map(|place| &proved.pairs[place])
            };
            let q = |pair: usize| tried(pair).map_or(proved.untried, |it| it.value);
            let best = pairs
                .clone()
                .map(|pair| q(pair) * sign)
                .reduce(Interval::max);
            let bounds = &proved.states[state];
            let value = best.map_or(bounds.value, |best| bounds.value.intersect(best * sign));
            // Where the policy has no action, its bounds hold whichever is taken.
            let chosen = pairs
                .clone()
                .find(|&pair| Some(self.actions[pair]) == bounds.action);
            let score = |pair: usize| sign * q(pair).middle();
            let likeliest = || {
                pairs
                    .clone()
                    .rev()
                    .max_by(|&a, &b| score(a).total_cmp(&score(b)))
            };
            let is_optimal = |pair| tried(pair).is_some_and(|it| it.proved_optimal);
            rows.choices.push(
                chosen
                    .or_else(likeliest)
                    .map(|pair| (pair, is_optimal(pair))),
            );
            rows.values.push(value);
            rows.q_values.extend(pairs.map(q));
            rows.loss = rows.loss.max(bounds.policy_loss);
        }
        rows
    }
}

#[derive(Default)]
struct Listed {
    values: Vec<Interval>,
    q_values: Vec<Interval>,
    /// By state: the pair that is chosen, and whether it is proved optimal.
    choices: Vec<Option<(usize, bool)>>,
    /// The most that the policy loses from any state.
    loss: f64,
}

/// The range allows for the rounding of the discount, but not for that of a reward written as a decimal.
/// That shows where the range is all but a single number.
fn error_of_middle(range: Interval) -> f64 {
    let rounding = 2.0 * f64::EPSILON * range.magnitude();
    (range + -range.middle()).magnitude().max(rounding)
}

fn most_draws(counts: &Counts) -> u64 {
    let mut seen: Vec<_> = counts.transitions().collect();
    seen.sort_unstable_by_key(|it| (it.state, it.action));
    let pairs = seen.chunk_by(|a, b| (a.state, a.action) == (b.state, b.action));
    let draws = pairs.map(|pair| pair.iter().map(|it| it.times).sum());
    draws.max().unwrap_or(0)
}
