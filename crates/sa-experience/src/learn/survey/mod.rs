//! Sampling a simulator where it helps, until every value is known well enough, or a policy is good from a start.

mod from_start;

use sa_mdp::Criterion;
use sa_mdp::build::check_size;
use sa_theory::{FailureProbability, sa_core::Cancel};

use super::{Goal, growth, seems_split};
use crate::{
    ActionSets, Conclusions, Counts, Declaration, ExperienceError, Interval, Question, StateBounds,
    certify,
    counts::{self, MOST_STEPS},
    proof::{
        bracket::Bracket,
        budget::Focus,
        contradictions::{check_paths, laid_out},
        counted::Counted,
    },
    tuning::allocation::{Aim, allocate},
};

/// What each pair draws in the first round.
const FIRST_DRAWS: u64 = 8;

/// The least and the most that a round adds to the samples so far, as a share.
const LEAST_GROWTH: f64 = 0.03;
const MOST_GROWTH: f64 = 0.25;

/// Errors are pooled once the bracket alone is within this multiple of the goal.
const NEAR: f64 = 12.0;

/// With more different outcomes than this, a round takes long. Errors are then not pooled, and rounds are
/// fewer: they add from a tenth to three times the samples so far.
const MANY_OUTCOMES: usize = 100_000;
const BOLD_GROWTH: (f64, f64) = (0.1, 3.0);

/// Beyond this multiple of the goal, a round doubles the samples.
const FAR: f64 = 8.0;

/// So many fresh draws of one pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// How many draws.
    pub times: u64,
}

/// One outcome, and how many of a pair's draws had it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drawn {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// The reward, or the cost.
    pub reward: f64,
    /// The next state, or `None` if the episode ended.
    pub next: Option<u32>,
    /// How many draws had this outcome.
    pub times: u64,
}

/// Learns the best values from a simulator that can draw any pair, by ask and tell.
///
/// ```
/// use sa_experience::{ActionSets, Declaration, Drawn, Goal, Interval, Survey};
///
/// // One state and action, which pays 1 and returns.
/// let mut declared = Declaration::new(0.9, Interval::new(0.0, 1.0))?;
/// (declared.states, declared.actions) = (Some(1), ActionSets::Each(1));
/// let mut survey = Survey::new(declared, Goal::Absolute(0.1), Default::default())?;
/// while let Some(&request) = survey.ask(1_000).first() {
///     survey.tell(&[Drawn { state: 0, action: 0, reward: 1.0, next: Some(0), times: request.times }])?;
/// }
/// assert!(survey.is_certified() && survey.conclusions()?.states[0].value.contains(10.0));
/// # Ok::<(), sa_experience::ExperienceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Survey {
    declared: Declaration,
    question: Question,
    goal: Goal,
    /// Whether the goal is only a policy that loses little from the question's start.
    is_from_start: bool,
    /// By state: whether it has actions.
    is_acting: Vec<bool>,
    /// The most draws of any pair.
    limit: u64,
    counts: Counts,
    /// The pairs that are being sampled, in order of state and action, each with the draws that it still owes this round.
    owed: Vec<Request>,
    /// No pair before this one owes any.
    first_owing: usize,
    last_told: usize,
    drawn: Vec<u64>,
    /// The outcomes of this round, which count once it is complete.
    pending: Counts,
    /// The bracket of the complete rounds without pooling. The next round's search begins from it.
    plain: Option<Bracket>,
    radius: f64,
    target: f64,
    refuted: Option<ExperienceError>,
}

impl Survey {
    /// It gives up at a radius of this share of the range of returns. Rounding sets a limit there, which
    /// more samples would not lower.
    pub const FINEST: f64 = 1e-8;

    /// Begins a survey of the declared pairs.
    ///
    /// # Errors
    ///
    /// If the declaration is malformed or lacks the states or their actions, or the goal is not positive.
    pub fn new(
        declared: Declaration,
        goal: Goal,
        delta: FailureProbability,
    ) -> Result<Self, ExperienceError> {
        Self::with_start(declared, None, goal, delta)
    }

    /// As [`new`](Self::new). With weights by state on a `start`, the goal is the value from there and a policy that loses
    /// little from there, and only the states that matter for that are sampled.
    ///
    /// # Errors
    ///
    /// As `new`, and unless the weights are finite and at least 0, and above 0 only in some states that have actions.
    pub fn with_start(
        mut declared: Declaration,
        start: Option<Vec<f64>>,
        goal: Goal,
        delta: FailureProbability,
    ) -> Result<Self, ExperienceError> {
        let returns = declared.return_range()?;
        let states = match &declared.actions {
            ActionSets::ByState(sets) => sets.len(),
            ActionSets::Each(_) => declared.states.unwrap_or(0),
            ActionSets::Tried => 0,
        };
        let pairs = declared.pair_count().filter(|&pairs| pairs > 0);
        let pairs = pairs.ok_or(ExperienceError::UndeclaredPairs)?;
        check_size("pairs", pairs)?;
        let has_actions = |state| declared.action_count(state) > Some(0);
        let is_acting: Vec<_> = (0..states).map(has_actions).collect();
        declared.states = Some(is_acting.iter().filter(|&&is_acting| is_acting).count());
        let is_from_start = start.is_some();
        let start = match start {
            Some(start) => from_start::checked(start, &is_acting, &declared)?,
            None => is_acting.iter().map(|&it| u8::from(it).into()).collect(),
        };
        let starts = (0..).zip(&start).filter(|&(_, &weight)| weight > 0.0);
        let owed: Vec<_> = starts
            .flat_map(|(state, _)| first_requests(&declared, state, FIRST_DRAWS))
            .collect();
        let is_about_loss = is_from_start || declared.criterion == Criterion::Average;
        Ok(Self {
            declared,
            question: Question {
                start: Some(start),
                delta,
                ..Question::default()
            },
            goal: goal.checked()?,
            is_from_start,
            is_acting,
            limit: MOST_STEPS / pairs as u64,
            counts: Counts::new(),
            drawn: vec![0; owed.len()],
            owed,
            first_owing: 0,
            last_told: 0,
            pending: Counts::unordered(),
            radius: returns.width() / if is_about_loss { 1.0 } else { 2.0 },
            target: 0.0,
            plain: None,
            refuted: None,
        })
    }

    /// Lets no pair draw more than so many samples, or than one. Call it before the first draw.
    #[must_use]
    pub fn with_limit(mut self, draws: u64) -> Self {
        self.limit = self.limit.min(draws.max(1));
        for request in &mut self.owed {
            request.times = request.times.min(self.limit);
        }
        self
    }

    /// The next draws to make, at most `most` in all. There are none once it is done.
    pub fn ask(&self, most: u64) -> Vec<Request> {
        let mut left = most;
        let mut requests = Vec::new();
        for request in self.owed[self.first_owing..]
            .iter()
            .filter(|request| request.times > 0)
        {
            if left == 0 || self.refuted.is_some() {
                break;
            }
            let times = request.times.min(left);
            requests.push(Request { times, ..*request });
            left -= times;
        }
        requests
    }

    /// Takes the outcomes of draws that were asked for. Tell every draw, whatever came of it.
    ///
    /// # Errors
    ///
    /// If more were drawn than asked for, or an outcome contradicts the declaration, after either of which
    /// nothing is proved.
    pub fn tell(&mut self, outcomes: &[Drawn]) -> Result<(), ExperienceError> {
        if let Some(error) = &self.refuted {
            return Err(error.clone());
        }
        let mut told = outcomes.iter().try_for_each(|outcome| self.count(outcome));
        while self
            .owed
            .get(self.first_owing)
            .is_some_and(|request| request.times == 0)
        {
            self.first_owing += 1;
        }
        if told.is_ok() && self.first_owing == self.owed.len() && self.pending.steps() > 0 {
            told = self.end_round();
        }
        self.refuted = told.clone().err();
        told
    }

    fn count(&mut self, drawn: &Drawn) -> Result<(), ExperienceError> {
        let &Drawn {
            state,
            action,
            next,
            times,
            ..
        } = drawn;
        let step = drawn.step();
        counts::check(&step)?;
        self.declared.check(&step)?;
        if let Some(next) = next.filter(|&next| self.is_acting.get(next as usize) != Some(&true)) {
            return Err(ExperienceError::UnknownState {
                next,
                states: self.is_acting.len(),
            });
        }
        let place = self.place_of(state, action);
        let asked = place.map_or(0, |place| self.owed[place].times);
        match place {
            Some(place) if times <= asked => {
                self.owed[place].times -= times;
                self.last_told = place;
            }
            _ => {
                return Err(ExperienceError::WrongCount {
                    asked,
                    given: times,
                });
            }
        }
        if times > 0 {
            self.pending.count(step, times as f64);
        }
        Ok(())
    }

    /// A pair's place among those that can owe draws.
    fn place_of(&self, state: u32, action: u32) -> Option<usize> {
        let key = |owed: &Request| (owed.state, owed.action);
        // Outcomes are mostly told in the order in which they were asked for.
        let mut likely = self.last_told..self.owed.len().min(self.last_told + 2);
        likely
            .find(|&place| key(&self.owed[place]) == (state, action))
            .or_else(|| self.owed.binary_search_by_key(&(state, action), key).ok())
    }

    fn end_round(&mut self) -> Result<(), ExperienceError> {
        let earlier = self.plain.take();
        if self.counts.outcomes.len().max(self.pending.outcomes.len()) > MANY_OUTCOMES {
            self.counts.forget_order();
        }
        self.counts
            .add_round(&std::mem::replace(&mut self.pending, Counts::unordered()));
        if self.is_from_start {
            return self.end_round_from_start();
        }
        // The search for a path that refutes the range of returns is slow, and is left until the end.
        let model = laid_out(&self.counts, &self.declared, &self.question)?;
        self.note_draws(&model);
        if self.declared.criterion == Criterion::Average {
            return self.end_average_round(&model);
        }
        let radius = |bracket: &Bracket| {
            let first = bracket.pairs[..model.one_step().pairs.len()].iter();
            first.fold(0.0, |most: f64, q| most.max(q.width() / 2.0))
        };
        let goal = self.goal;
        let target = |it: &Bracket| goal.error(it.states[model.states_at(0)].iter().copied());
        let plain = certify::plain_bracket(&model, &self.declared, &self.question, earlier)?;
        let mut bracket = self.plain.insert(plain).clone();
        if self.counts.is_ordered() && radius(&bracket) <= NEAR * target(&bracket) {
            bracket = certify::pooled_bracket(
                &self.counts,
                &model,
                &self.declared,
                &self.question,
                &bracket,
            )?;
        }
        (self.radius, self.target) = (radius(&bracket), target(&bracket));
        let is_futile = self.radius <= Self::FINEST * model.known.returns.width();
        if self.is_certified() {
            check_paths(&model, &self.declared)?;
        } else if !is_futile {
            self.plan_for_the_widest(&model, &bracket);
        }
        Ok(())
    }

    fn note_draws(&mut self, model: &Counted) {
        let pairs = model.one_step().pairs.iter();
        self.drawn = pairs.map(|pair| pair.samples as u64).collect();
    }

    /// For the average reward, the goal is a cap on the policy's loss.
    fn end_average_round(&mut self, model: &Counted) -> Result<(), ExperienceError> {
        let discounted = certify::conclude(
            &self.counts,
            model,
            &self.declared,
            &self.question,
            Focus::Gain,
            None,
        )?;
        // The interval that has to close runs from the policy's floor to the best value's ceiling.
        let sign = model.known.sign;
        let bracket = bracket_of(model, &discounted, |state| {
            Interval::new(sign * state.policy_bound, sign * state.best_bound)
        });
        let proved = discounted.for_criterion(&self.declared, &model.seen);
        self.radius = proved.policy_loss;
        self.target = self.goal.error([proved.start]);
        let is_futile = self.radius <= 1e-5 * proved.returns.width();
        if !(self.is_certified()
            || is_futile
            || seems_split(&self.declared, &proved, self.most_draws()))
        {
            self.plan_for_the_widest(model, &bracket);
        }
        Ok(())
    }

    /// What share of the samples so far the next round adds.
    fn growth(&self) -> f64 {
        let ratio = self.radius / self.target;
        if self.counts.is_ordered() {
            growth(
                ratio,
                LEAST_GROWTH,
                if ratio > FAR { 1.0 } else { MOST_GROWTH },
            )
        } else {
            (ratio - 1.0).max(BOLD_GROWTH.0).min(BOLD_GROWTH.1)
        }
    }

    fn plan_for_the_widest(&mut self, model: &Counted, bracket: &Bracket) {
        self.plan(model, bracket, &Aim::widest(model, bracket), self.growth());
    }

    fn plan(&mut self, model: &Counted, bracket: &Bracket, aim: &Aim, growth: f64) {
        let round = growth * self.counts.steps() as f64;
        let open = |pair: usize| self.drawn[pair] < self.limit;
        let draws = allocate(model, bracket, aim, round.max(2.0), open);
        // Carrying the fractions on gives pairs with small claims a draw now and then.
        let mut carried = 0.99;
        for (pair, request) in self
            .owed
            .iter_mut()
            .enumerate()
            .filter(|&(pair, _)| draws[pair] > 0.0)
        {
            carried += draws[pair];
            request.times = (carried as u64).min(self.limit - self.drawn[pair]);
            carried = carried.fract();
        }
        self.first_owing = 0;
    }

    /// Whether the goal is met.
    pub fn is_certified(&self) -> bool {
        self.refuted.is_none() && self.radius <= self.target
    }

    /// No true value or Q-value is further than this from the middle of its interval. For the average
    /// reward, it is the most that the policy loses, which is also at least the width of the gain's interval. With a
    /// start, it bounds both that loss and the error of the value, from there alone.
    pub fn radius(&self) -> f64 {
        if self.refuted.is_some() {
            f64::INFINITY
        } else {
            self.radius
        }
    }

    /// The radius that would meet the goal, as far as is known.
    pub fn target(&self) -> f64 {
        self.target
    }

    /// The counts of the complete rounds.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// The most that any pair has drawn in them.
    pub fn most_draws(&self) -> u64 {
        self.drawn.iter().copied().max().unwrap_or(0)
    }

    /// All that the complete rounds prove about the best values and the safest policy.
    ///
    /// # Errors
    ///
    /// If no round is complete, or the declaration was refuted.
    pub fn conclusions(&self) -> Result<Conclusions, ExperienceError> {
        self.conclusions_about(crate::Subject::Best)
    }

    /// The same about a table, or about a policy. All the answers hold together.
    ///
    /// # Errors
    ///
    /// As [`conclusions`](Self::conclusions), and if the subject takes an action that was not declared.
    pub fn conclusions_about(
        &self,
        subject: crate::Subject,
    ) -> Result<Conclusions, ExperienceError> {
        if let Some(error) = &self.refuted {
            return Err(error.clone());
        }
        let question = Question {
            subject,
            cancel: Cancel::default(),
            ..self.question.clone()
        };
        if self.is_from_start {
            return self.conclusions_from_start(&question);
        }
        let model = laid_out(&self.counts, &self.declared, &question)?;
        // The round that met the goal has searched the paths already.
        if !self.is_certified() || self.plain.is_none() {
            check_paths(&model, &self.declared)?;
        }
        // A subject may name more states than the rounds had.
        let fits = |plain: &&Bracket| plain.states.len() == model.end() + 1;
        let plain = self.plain.as_ref().filter(fits);
        let focus = if self.declared.criterion == Criterion::Average {
            Focus::Gain
        } else {
            Focus::Values
        };
        let proved = certify::conclude(
            &self.counts,
            &model,
            &self.declared,
            &question,
            focus,
            plain,
        )?;
        Ok(proved.for_criterion(&self.declared, &model.seen))
    }
}

/// So many draws of each of a state's actions.
fn first_requests(declared: &Declaration, state: u32, times: u64) -> Vec<Request> {
    let request = |action| Request {
        state,
        action,
        times,
    };
    declared
        .actions_of(state)
        .into_iter()
        .map(request)
        .collect()
}

/// The bracket of some conclusions, given each state's interval in rewards to be maximised.
fn bracket_of(
    model: &Counted,
    proved: &Conclusions,
    value: impl Fn(&StateBounds) -> Interval,
) -> Bracket {
    let (sign, states) = (model.known.sign, proved.states.iter().map(value));
    Bracket {
        states: states.chain([Interval::default()]).collect(),
        pairs: proved.pairs.iter().map(|pair| pair.value * sign).collect(),
        untried: proved.untried * sign,
    }
}
