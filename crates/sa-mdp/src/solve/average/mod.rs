//! The best long-run reward a step, in any finite model. The proofs are in `docs/average.md`.
//!
//! Howard's policy iteration for several recurrent classes starts from the best policy at a discount
//! just below 1, which seldom leaves it anything to change. The bounds trust none of that.

mod ceiling;
mod choose;
mod classes;
mod equation;
mod evaluation;
mod poisson;
mod times;
mod vanishing;

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::ControlFlow,
};

use super::{
    Solution, SolveError, SolveProgress,
    afterstates::{Afterstates, Lookahead},
    blocks::{larger, max_norm},
    bound::ROUND_UP,
    decisions::{Decisions, NONE},
    iterate::{PolicyIteration, Target},
    solution::OwnErrors,
    watch::{Watch, carry_on},
};
use crate::{Criterion, Mdp};
use choose::Choice;
pub use equation::PoissonEquation;
use evaluation::Evaluation;

/// The discount of the first policy. Differences of its values keep about eight digits.
const WARM_DISCOUNT: f64 = 1.0 - 1e-8;
const WARM_TARGET: Target = Target::Relative(1e-15);

/// A switch must gain this many times its rounding. The factor is applied again after each round
/// that may have followed only noise, so the search ends.
const CAUTION: f64 = 4.0;

/// A round may have followed only noise if no switch gained this many times what it had to.
const CLEAR_GAIN: f64 = 1e3;

/// The most rounds spent on policies that hardly ever settle. Their evaluations may be noise.
const MOST_SLOW_ROUNDS: u32 = 20;

/// The best average reward or cost of a model, in the sign of its own numbers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AverageSolution {
    /// The best long-run average a step, by the state that a run starts in. It is 0 at the end.
    pub gain: Vec<f64>,
    /// Both the best gain and that of the policy are within this of `gain`, in every state.
    pub gain_error: f64,
    /// A policy that earns the gain, with its bias as `values`: the expected total of the rewards
    /// less the gain, which averages to 0 in the long run.
    ///
    /// A Q-value is that total after one other action. It is infinitely bad if the action gives up
    /// some gain for good. `error_bound` covers the gain too.
    pub bias: Solution,
}

/// Finds the best average reward a step, for periodic and multichain models too.
///
/// The end counts as a state that stays for ever and pays nothing.
///
/// ```
/// use sa_mdp::{Mdp, Transition, solve::solve_average};
///
/// let step = |state, reward| Transition { state, action: 0, next: Some(1 - state), probability: 1.0, reward };
/// let solution = solve_average(&Mdp::from_transitions([step(0, 4.0), step(1, 0.0)])?)?;
/// assert!((solution.gain[0] - 2.0).abs() <= solution.gain_error);
/// assert!((solution.bias.values[0] - 1.0).abs() <= solution.bias.error_bound);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the values do not fit in a double.
pub fn solve_average(mdp: &Mdp) -> Result<AverageSolution, SolveError> {
    solve_average_with(mdp, carry_on)
}

/// As [`solve_average`], calling `progress` on this thread after each round of policy iteration.
///
/// # Errors
///
/// As [`solve_average`], and [`SolveError::Cancelled`] if `progress` breaks.
pub fn solve_average_with(
    mdp: &Mdp,
    mut progress: impl FnMut(SolveProgress) -> ControlFlow<()>,
) -> Result<AverageSolution, SolveError> {
    optimise(mdp, Afterstates::find, &mut Watch::new(&mut progress))
}

/// As [`solve_average`], but it reads the outcomes of every pair, even where many pairs share them.
///
/// That is slower and rounds in another way. It is for the fixed points of runs, as a stored run is known by their bits.
///
/// # Errors
///
/// As [`solve_average`].
pub fn solve_average_by_pairs(mdp: &Mdp) -> Result<AverageSolution, SolveError> {
    optimise(mdp, |_| None, &mut Watch::new(&mut carry_on))
}

/// A model, as each stage needs it.
struct Setting<'a> {
    mdp: &'a Mdp,
    /// Every linear system stops at an anchor, so its criterion is the total.
    model: Decisions<'a>,
    may_end: bool,
}

pub(super) fn optimise(
    mdp: &Mdp,
    find_afterstates: fn(&Decisions) -> Option<Afterstates>,
    watch: &mut Watch,
) -> Result<AverageSolution, SolveError> {
    let mut model = Decisions::new(mdp, Criterion::Discounted(WARM_DISCOUNT));
    let afterstates = find_afterstates(&model);
    model.afterstates = afterstates.as_ref();
    let mut warm = PolicyIteration::new(&model);
    if warm.has_choices() {
        warm.run(WARM_TARGET, watch)?;
    }
    // Its values are near the bias of its policy, but for a constant.
    let (mut policy, mut guess, mut advantages) = (warm.policy, warm.values, warm.advantages);
    model.criterion = Criterion::Total;
    let setting = Setting {
        mdp,
        model,
        may_end: mdp.next_states().contains(&(mdp.end() as u32)),
    };
    let mut caution = CAUTION;
    let mut seen = HashSet::new();
    let mut fallback = None;
    let mut slow_rounds = 0;
    loop {
        let evaluation = Evaluation::new(&setting.model, &policy, guess);
        if !evaluation.as_ref().is_some_and(Evaluation::settles_in_time) {
            if slow_rounds == 0 {
                fallback = vanishing::solve(&setting, policy.clone(), watch)?;
            }
            slow_rounds += 1;
            // The bias of a chain that only takes long to settle may still be had exactly.
            let is_resolved = evaluation.as_ref().is_some_and(Evaluation::is_resolved);
            let is_enough = |found: &mut _| vanishing::is_close(found) && !is_resolved;
            if let Some(found) = fallback.take_if(is_enough) {
                return Ok(found);
            }
        }
        let Some(evaluation) = evaluation.filter(|_| slow_rounds <= MOST_SLOW_ROUNDS) else {
            return fallback.ok_or(SolveError::Overflow);
        };
        let (choice, next) = setting.improve(&evaluation, caution, &mut advantages);
        watch.round(choice.switches)?;
        if choice.switches == 0 {
            let found = setting.conclude(evaluation, &choice, advantages, watch)?;
            return Ok(vanishing::closer(fallback, found));
        }
        let is_new = seen.insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(&next));
        if !is_new || choice.clearest < CLEAR_GAIN {
            caution *= CAUTION;
        }
        guess = evaluation.bias;
        policy = next;
    }
}

impl Setting<'_> {
    /// What a greedy step finds, and the policy that it leads to.
    fn improve(
        &self,
        evaluation: &Evaluation,
        caution: f64,
        advantages: &mut [f64],
    ) -> (Choice, Vec<u32>) {
        let mut next = evaluation.policy.to_vec();
        let choice = choose::improve(evaluation, self.may_end, caution, &mut next, advantages);
        (choice, next)
    }

    /// Proves the bounds of an evaluation, given what the greedy step from it found, and makes it the answer.
    fn conclude(
        &self,
        mut evaluation: Evaluation,
        choice: &Choice,
        advantages: Vec<f64>,
        watch: &mut Watch,
    ) -> Result<AverageSolution, SolveError> {
        let errors = evaluation.errors();
        // No gain is more than this above its estimate.
        let shortfall = ceiling::shortfall(&evaluation, choice, self.may_end, errors.gain, watch);
        watch.check()?;

        let model = evaluation.model;
        let (gain, bias) = (&evaluation.gain.by_state, &evaluation.bias);
        // Adding 0 turns −0 into 0.
        let signed = |value: f64| self.mdp.objective().sign() * value + 0.0;
        let mut q_values = advantages;
        for state in model.states() {
            for q_value in &mut q_values[model.pairs(state)] {
                *q_value = signed(*q_value - gain[state] + bias[state]);
            }
        }
        let gain_error = larger(errors.gain, shortfall) * ROUND_UP;
        // An advantage's slack is many roundings of its size, so twice that covers the sums above.
        let sums = 2.0 * f64::EPSILON * (max_norm(gain) + max_norm(bias));
        let q_error = |slack: f64| (errors.bias + errors.gain + sums + 2.0 * slack) * ROUND_UP;
        let error_bound = larger(q_error(choice.slack), gain_error);
        // A huge penalty on one action must not hide the digits of the others.
        let own_errors = (error_bound > 10.0 * q_error(0.0)).then(|| {
            let ahead = Lookahead::new(model, bias);
            let own_error = |(state, pair)| q_error(ahead.advantage(state, pair).slack);
            OwnErrors {
                by_state: vec![errors.bias; model.end()],
                by_pair: model.all_pairs().map(own_error).collect(),
            }
        });
        let by_state = |vector: &[f64]| vector[..model.end()].iter().copied().map(signed).collect();
        let chosen = |&pair: &u32| (pair != NONE).then_some(pair as usize);
        Ok(AverageSolution {
            gain: by_state(gain),
            gain_error,
            bias: Solution {
                values: by_state(bias),
                q_values,
                policy: evaluation.policy.iter().map(chosen).collect(),
                error_bound,
                own_errors,
            },
        })
    }
}
