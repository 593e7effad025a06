//! From what counts prove to the answer of `learn`.

use sa_core::Real;
use sa_experience::{
    ActionSets, Conclusions, Counts, Declaration, ExperienceError, Interval, StartFrom, Subject,
};
use sa_mdp::{Criterion, Mdp, Transition};

use super::{FromStart, LearnAnswer, LearnMethod, SimulatorRequest, StateIntervals, Stopped};
use crate::{
    AnswerError, Naming, StateValues,
    certify::{NamedStart, NamedTableError, declared_facts, differing_gains},
    present::{Accuracy, Choices, Horizon, Schedule},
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
    /// What the same steps prove of another subject, under the same `δ`.
    pub about: &'a dyn Fn(Subject) -> Result<Conclusions, ExperienceError>,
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
    ) -> Result<LearnAnswer, AnswerError> {
        let declared = &request.declared;
        let is_gain = declared.criterion == Criterion::Average;
        let is_from_start =
            run.method == LearnMethod::Episodes || is_gain || request.start.is_some();
        let mut proved = run.proved;
        let mut listed = self.rows(declared, proved);
        let (epsilon, reached) = if is_from_start {
            let mut error = proved.policy_loss;
            if run.method == LearnMethod::Counts {
                error = error.max(proved.start.width() / 2.0);
            }
            (request.epsilon.error([proved.start]), error)
        } else {
            let all = listed.values.iter().chain(&listed.q_values);
            let radius = all
                .map(|it| it.error(it.range.middle()))
                .fold(0.0, f64::max);
            (
                request
                    .epsilon
                    .error(listed.values.iter().map(|it| it.range)),
                radius,
            )
        };
        let certified = reached <= epsilon;

        // Until the bounds are narrow, neither their middles nor the policy that they defend is a good guess.
        let guessed;
        if !certified && request.q.is_none() {
            let other = (run.about)(Subject::Policy(proved.counted_policy()));
            guessed = proved
                .clone()
                .with_policy_of(&other.map_err(|error| names.explain(error))?);
            proved = &guessed;
            listed = self.rows(declared, proved);
        }
        let has_middles = certified && !is_from_start;
        let number = |it: &Value| {
            if has_middles {
                it.range.middle()
            } else {
                it.range.nearest(it.counted)
            }
        };
        let Listed {
            values,
            q_values,
            choices,
            loss,
        } = listed;
        let errors = |all: &[Value]| {
            all.iter()
                .map(|it| it.error(number(it)))
                .collect::<Vec<_>>()
        };
        let (by_state, by_pair) = (errors(&values), errors(&q_values));
        let radius = by_state.iter().chain(&by_pair).copied().fold(0.0, f64::max);
        let accuracy = if has_middles {
            Accuracy::Radius(radius)
        } else {
            Accuracy::Own { by_state, by_pair }
        };
        let loss = if is_from_start {
            proved.policy_loss
        } else {
            loss
        };
        let from_start = is_from_start.then_some(FromStart {
            is_gain,
            estimate: proved.start_estimate,
            uncovered: proved.uncovered,
            value: proved.start,
            policy_bound: proved.policy_bound,
            objective: declared.objective,
        });
        let ids = (0..values.len()).map(|state| self.mdp.state_name(state).into());
        let intervals = StateIntervals(ids.zip(values.iter().map(|it| it.range)).collect());
        let mut facts = vec![match (&declared.actions, declared.states) {
            (ActionSets::Each(actions), Some(states)) => {
                format!("at most {states} states, with {actions} actions each")
            }
            (ActionSets::Each(actions), None) => format!("{actions} actions in each state"),
            _ => "the states and their actions".into(),
        }];
        facts.extend(declared_facts(declared));
        let start_from =
            (is_from_start && !is_gain).then(|| NamedStart::new(proved.start_from, names));
        let seen = start_from
            .as_ref()
            .filter(|start| start.from != StartFrom::Given);
        facts.extend(seen.map(NamedStart::fact));
        let horizon = declared.horizon.map(|steps| Horizon {
            steps,
            discount: declared.criterion.discount(),
            schedule: Some(self.schedule(proved, &choices)),
        });
        let by_state = |number: &dyn Fn(&Value) -> f64| StateValues {
            mdp: self.mdp.clone(),
            values: values.iter().map(number).collect(),
            choices: Some(Choices {
                q_values: q_values.iter().map(number).collect(),
                pairs: choices.iter().map(|it| it.map(|(pair, _)| pair)).collect(),
                proved_optimal: Some(choices.iter().map(|it| it.is_some_and(|it| it.1)).collect()),
            }),
            accuracy: accuracy.clone(),
        };
        let estimates = by_state(&|it| match it.is_unsupported && !certified {
            true => f64::NAN,
            false => number(it),
        });
        Ok(LearnAnswer {
            horizon,
            certified,
            intervals: Some(intervals),
            radius: Real(radius),
            epsilon,
            samples_per_pair: most_draws(run.counts),
            samples: run.counts.steps(),
            policy_loss: Some(Real(loss)),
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
            start_from,
            q_error: proved
                .table_error
                .map(|error| NamedTableError::new(&error, names)),
            counted: (!certified).then(|| by_state(&number)),
            ..LearnAnswer::new(estimates, request.epsilon, request.delta)
        })
    }

    /// Where the policy has no action at a later step, its bounds hold whichever is taken, so it keeps the `first`.
    fn schedule(&self, proved: &Conclusions, first: &[Option<(usize, bool)>]) -> Schedule {
        let mdp = &self.mdp;
        let at = |actions: &Vec<Option<u32>>| {
            let choice = |(state, first): (usize, &Option<(usize, bool)>)| {
                let action = actions.get(state).copied().flatten();
                let pair = mdp
                    .pairs(state)
                    .find(|&it| Some(self.actions[it]) == action);
                Some(pair.unwrap_or((*first)?.0) as u32)
            };
            first.iter().enumerate().map(choice).collect()
        };
        Schedule::of_pairs(mdp, proved.schedule.iter().map(at).collect())
    }

    fn rows(&self, declared: &Declaration, proved: &Conclusions) -> Listed {
        let sign = declared.objective.sign();
        let mut rows = Listed::default();
        for state in 0..self.mdp.state_count() {
            let pairs = self.mdp.pairs(state);
            // A state without declared actions is the end, whatever loops the model gives it.
            if declared.actions_of(state as u32).is_empty() {
                rows.values.push(Value::default());
                rows.q_values
                    .extend(pairs.clone().map(|_| Value::default()));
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
            rows.values.push(Value {
                range: value,
                counted: bounds.counted,
                is_unsupported: bounds.estimate.is_none(),
            });
            rows.q_values.extend(pairs.map(|pair| Value {
                range: q(pair),
                counted: tried(pair).map_or(bounds.counted, |it| it.counted),
                is_unsupported: tried(pair).is_none_or(|it| it.estimate.is_none()),
            }));
            rows.loss = rows.loss.max(bounds.policy_loss);
        }
        rows
    }
}

#[derive(Default)]
struct Listed {
    values: Vec<Value>,
    q_values: Vec<Value>,
    /// By state: the pair that is chosen, and whether it is proved optimal.
    choices: Vec<Option<(usize, bool)>>,
    /// The most that the policy loses from any state.
    loss: f64,
}

/// The range of a true value, and the counted model's.
#[derive(Clone, Copy, Default)]
struct Value {
    range: Interval,
    counted: f64,
    /// Whether that is no estimate.
    is_unsupported: bool,
}

impl Value {
    /// The most by which a number is off. The range allows for the rounding of the discount, but not for that of
    /// a reward written as a decimal. That shows where the range is all but a single number.
    fn error(self, number: f64) -> f64 {
        let rounding = 2.0 * f64::EPSILON * self.range.magnitude();
        (self.range + -number).magnitude().max(rounding)
    }
}

fn most_draws(counts: &Counts) -> u64 {
    let mut seen: Vec<_> = counts.transitions().collect();
    seen.sort_unstable_by_key(|it| (it.state, it.action));
    let pairs = seen.chunk_by(|a, b| (a.state, a.action) == (b.state, b.action));
    let draws = pairs.map(|pair| pair.iter().map(|it| it.times).sum());
    draws.max().unwrap_or(0)
}
