//! The difference `Λ` of two fixed policies' values, in which the noise that they share cancels.
//!
//! `Λ` is the policy's value in a process that pays only its advantage over the baseline (claim P16). So there is an
//! expansion for the baseline's values and one for `Λ` (P17), and one martingale constrains the errors of both (P18).

mod constraint;
pub(crate) mod joint;

use sa_mdp::Criterion;
use sa_theory::mean::fixed_level;

pub(super) use constraint::Expansions;
use joint::{Joint, Policies};

use super::{
    expansion::{Expansion, Truth},
    martingale::Prior,
    starts::DrawnStart,
};
use crate::{
    Counts, Declaration, ExperienceError, Interval, Policy, Question, StartFrom, Subject,
    policy::Shares,
    proof::{
        best::Bounded,
        bracket::{Bracket, Rule},
        budget::DifferenceBudget,
        contradictions::{check_bounds, check_bracket, checked_model},
        counted::Counted,
        levels::{Levels, divisor},
        start::Start,
    },
    tuning::estimate::rough_values,
};

/// An interval for the value of the question's fixed policy less that of a fixed `baseline`, from the start.
///
/// Where the two differ in a few states, it is far narrower than the difference of their own intervals. All its
/// answers hold together as the counts grow, except with probability `question.delta`, of which it shares nothing
/// with [`certify`](crate::certify). Without the order of the steps, errors are not pooled. It is [`Interval::ALL`]
/// for any other subject, for rewards with no range, for the average reward and with a horizon.
///
/// ```
/// use sa_experience::*;
///
/// // One state, whose second action pays 1 three times as often as the first.
/// let mut counts = Counts::new();
/// for round in 0..4_000 {
///     let (action, turn) = (round % 2, round / 2 % 4);
///     let reward = f64::from(turn <= 2 * action);
///     counts.add(Step { state: 0, action, reward, next: None, origin: Origin::Start })?;
/// }
/// let declared = Declaration::new(0.0, Interval::new(0.0, 1.0))?;
/// let [old, new] = [0, 1].map(|action| Policy::deterministic([(0, action)]));
/// let question = Question::about(Subject::FixedPolicy(new));
/// let difference = pooled_difference(&counts, &declared, &question, &old)?;
/// assert!(difference.contains(0.5) && difference.low > 0.4);
/// # Ok::<(), ExperienceError>(())
/// ```
///
/// # Errors
///
/// As [`certify`](crate::certify), for either policy.
pub fn pooled_difference(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
    baseline: &Policy,
) -> Result<Interval, ExperienceError> {
    let has_values = declared.horizon.is_none() && declared.criterion != Criterion::Average;
    let policy = match &question.subject {
        Subject::FixedPolicy(policy) if has_values && declared.moment.is_none() => policy,
        _ => return Ok(Interval::ALL),
    };
    let named = baseline.rows().map(|(state, ..)| state as usize + 1);
    let question = &Question {
        states: named.fold(question.states, usize::max),
        ..question.clone()
    };
    let model = &checked_model(counts, declared, question)?;
    let policies = Policies {
        policy: &Shares::of_policy(model, declared, policy)?,
        baseline: &Shares::of_policy(model, declared, baseline)?,
    };
    let (cancel, budget) = (&question.cancel, DifferenceBudget::new(question, declared));
    let divisor = divisor(declared.pair_count(), model.pairs.len());

    let levels = Levels::fixed(model, |_| budget.baseline / divisor);
    let rule = Rule::Follow(policies.baseline);
    let bracket = Bracket::new(model, &levels, rule, &rough_values(model), cancel)?;
    check_bracket(model, &bracket)?;
    let (models, truth) = (
        (model, &*model.without_cut_offs()),
        Truth::Baseline(policies.policy),
    );
    let baseline = Expansion::new(models, policies.baseline, truth, &levels, &bracket);

    let unpaid = &model.unpaid();
    let levels = Levels {
        targets_are_returns: false,
        ..Levels::fixed(unpaid, |_| budget.difference / divisor)
    };
    let (advantages, known) = baseline.advantages(policies.policy);
    let bracket = Bracket::of_bonuses(
        unpaid,
        &levels,
        policies.policy,
        &advantages,
        &known,
        cancel,
    )?;
    let (models, truth) = (
        (unpaid, &*unpaid.without_cut_offs()),
        Truth::Difference(&advantages),
    );
    let difference = Expansion::new(models, policies.policy, truth, &levels, &bracket);

    let (start_from, shares) = StartFrom::new(counts, model, question)?;
    let distance = match start_from {
        StartFrom::Episodes(count) => Some(fixed_level(count as f64, budget.start) / count as f64),
        _ => None,
    };
    let start = Start {
        model: unpaid,
        shares: &shares,
        distance,
    };
    let mut bounded = Bounded::new(bracket.clone(), start);
    bounded.narrow_start(start, start.mean(&difference.states()));

    let given = question.start.as_ref().map(|_| &shares[..]);
    let joint = Joint::of_epochs(counts, model, policies, given, cancel)?;
    let drawn = DrawnStart::new(&difference, start);
    let mut expansions = Expansions {
        baseline,
        difference,
        start,
        drawn,
    };
    let terms = expansions.terms(&joint);
    let side = |sign| sign * terms.bound(sign, Prior::usual(), budget.pool / 2.0);
    let (constraint, counted) = expansions.constraint(&joint, Interval::new(side(-1.0), side(1.0)));
    bounded.narrow_start(start, constraint.wanted() + counted);
    check_bounds(unpaid, &bounded, &shares)?;
    Ok(bounded.start * model.known.sign)
}

impl Counted {
    /// Claim P16. The same moves with no rewards, in which a value is the difference of any two returns.
    pub fn unpaid(&self) -> Self {
        let mut model = self.clone();
        let nothing = Interval::default();
        for edge in &mut model.edges {
            (edge.mean, edge.variance, edge.seen, edge.base) = (0.0, 0.0, nothing, 0.0);
        }
        for pair in &mut model.pairs {
            (pair.rewards, pair.rounding) = (nothing, 0.0);
        }
        let known = &mut model.known;
        known.rewards = nothing;
        known.returns = Interval::around(0.0, known.returns.width());
        if !self.has_seen_all() {
            (known.unseen, known.outside) = (known.returns, known.returns);
        }
        model
    }
}

impl Expansion<'_> {
    /// Claim P16, for the expansion of a [baseline](Truth::Baseline). By state: a policy's advantage `A`, and what
    /// the baseline's values alone say of `Λ`.
    pub fn advantages(&self, policy: &Shares) -> (Vec<Interval>, Vec<Interval>) {
        let (model, values) = (self.model, self.states());
        let advantage = |state: usize| {
            let mut by_values = self.bracket.untried * policy.untried[state] - values[state];
            for (pair, share) in policy.taken(model, state) {
                by_values += self.bracket.pairs[pair] * share;
            }
            by_values.intersect(self.advantage_by_leads(policy, state)) + self.rounding_at(state)
        };
        let known = |state: usize| model.known.returns - values[state] + self.rounding_at(state);
        (
            model.states().map(advantage).collect(),
            model
                .states()
                .map(known)
                .chain([Interval::default()])
                .collect(),
        )
    }

    /// Claim P16, `A = Σ(π − b)·lead`.
    fn advantage_by_leads(&self, policy: &Shares, state: usize) -> Interval {
        let (model, baseline) = (self.model, self.policy);
        let Some((chosen, _)) = baseline.taken(model, state).next() else {
            return Interval::ALL;
        };
        let untried = self.lead_of_untried(chosen);
        // The two may take different actions that were never tried.
        let mut total = untried * policy.untried[state] - untried * baseline.untried[state];
        for pair in model.pairs_of(state) {
            let surplus = policy.by_pair[pair] - baseline.by_pair[pair];
            if surplus != 0.0 {
                total += self.leads[pair] * surplus;
            }
        }
        total
    }

    /// The most by which rounding moves a sum over a state's actions.
    fn rounding_at(&self, state: usize) -> Interval {
        let terms = 2 + self.model.pairs_of(state).len();
        Interval::around(0.0, terms as f64 * self.rounding)
    }
}
