//! An evaluation or a comparison that the caller drives, by ask and tell.

use sa_experience::{Goal, Interval};
use sa_report::short_up;

use super::{
    EvaluateAnswer, EvaluateRequest,
    episode::Episode,
    means::{Means, estimated},
};
use crate::{
    AnswerError, OptionKey, Stopped, Watch,
    compare::{CompareAnswer, Methods},
    learn::{Cost, Pace},
    present::{MoreData, span},
};

/// A discounted episode is cut off once all that it could still earn is this share of the interval's width.
const NEGLIGIBLE: f64 = 1.0 / 200.0;

/// No width is sought that is below this share of the range of returns, as a percentage of 0 would ask.
const FINEST: f64 = 1e-6;

/// From one look to the next, the episodes grow by at most this share.
const SPACING: f64 = 1.0 / 16.0;

/// The sign of a difference is tested after each of this many pairs, and then as they grow by one in so many.
const SIGN_TESTS: u64 = 512;

/// The episode that a lane is to play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Its place among its policy's episodes, from 0. The two episodes of a comparison that have one number may
    /// share a seed. No others may.
    pub number: u64,
    /// Whether the baseline plays it, and not the policy.
    pub is_baseline: bool,
}

/// Live episodes of one policy or of two. It may be asked for its answer at any time, and all its answers hold together.
///
/// A *lane* plays one episode at a time. [`ask`](Self::ask) before the episode begins, or at least before anything is
/// known of it. Then give each of its rewards to [`step`](Self::step), or its whole return to [`tell`](Self::tell).
///
/// ```
/// use sa_certify::{evaluate::EvaluateRequest, sa_experience::{Goal, Interval}};
///
/// let mut request = EvaluateRequest::new(Interval::new(0.0, 10.0));
/// request.epsilon = Some(Goal::Absolute(0.5));
/// let mut evaluation = request.evaluate(1)?;
/// while let Some(turn) = evaluation.ask(0)? {
///     let total = [6.0, 8.0][turn.number as usize % 2]; // Play an episode here.
///     evaluation.tell(0, total, 1)?;
/// }
/// let answer = evaluation.answer();
/// assert!(answer.certified() && answer.start.value.contains(7.0));
/// # Ok::<(), sa_certify::AnswerError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Evaluation {
    request: EvaluateRequest,
    means: Means,
    lanes: Vec<Option<Episode>>,
    /// The pair whose baseline has yet to start.
    waiting: Option<u64>,
    started: u64,
    /// The episodes that have finished, and the numbers of the main mean that have.
    episodes: u64,
    finished: u64,
    samples: u64,
    /// The value of `finished` at the next look.
    due: u64,
    /// The half-width that was last proved, and the one that would meet `ε`.
    error: f64,
    target: f64,
    stopped: Option<Stopped>,
    /// Whether a bound rests on what an episode had left to earn.
    rests_on_remainders: bool,
    /// Whether an episode has shown that the range does not hold for that.
    are_remainders_refuted: bool,
}

impl Evaluation {
    pub(super) fn new(request: EvaluateRequest, lanes: usize, compares: bool) -> Self {
        let means = Means::new(&request, compares);
        Self {
            error: means.main.interval().width() / 2.0,
            target: 0.0,
            request,
            means,
            lanes: vec![None; lanes],
            waiting: None,
            started: 0,
            episodes: 0,
            finished: 0,
            samples: 0,
            due: 1,
            stopped: None,
            rests_on_remainders: false,
            are_remainders_refuted: false,
        }
    }

    /// Starts an episode in a lane, unless no more are wanted. One that was still running there is cut off, and
    /// counts with all that it might have gone on to earn.
    ///
    /// # Errors
    ///
    /// If there is no such lane.
    pub fn ask(&mut self, lane: usize) -> Result<Option<Turn>, AnswerError> {
        if self.may_step(1)
            && let Some(episode) = self.lane(lane)?.take()
        {
            self.cut_off(&episode, true);
        }
        if self.stopped.is_some() || self.started >= self.most_episodes() {
            return Ok(None);
        }
        let is_baseline = self.waiting.is_some();
        let number = self.waiting.take().unwrap_or_else(|| {
            let episodes = self.started as f64 + self.episodes_left();
            self.means.start(episodes / self.policies() as f64)
        });
        self.waiting = (self.policies() == 2 && !is_baseline).then_some(number);
        self.started += 1;
        let turn = Turn {
            number,
            is_baseline,
        };
        self.lanes[lane] = Some(Episode::new(turn, self.request.returns));
        Ok(Some(turn))
    }

    /// Takes the reward of a lane's step, and whether that `ended` the episode, as a time limit does too. Returns
    /// whether the episode is to go on: it is not at the horizon, nor once the discount leaves nothing that matters.
    ///
    /// The step of a lane that has no episode only counts towards `max_samples`.
    ///
    /// # Errors
    ///
    /// If there is no such lane, or the reward or the return is out of its range.
    pub fn step(&mut self, lane: usize, reward: f64, ended: bool) -> Result<bool, AnswerError> {
        self.samples += 1;
        let Some(mut episode) = self.lane(lane)?.take() else {
            return Ok(false);
        };
        if episode.earn(reward, ended, &self.request)? {
            return self.finish(&episode).map(|()| false);
        }
        self.test_remainders(&episode, episode.possible.middle())?;
        if self.has_faded(&episode) {
            self.cut_off(&episode, true);
        } else {
            self.lanes[lane] = Some(episode);
        }
        Ok(self.lanes[lane].is_some())
    }

    /// Takes the whole return of a lane's episode, discounted as the request says, and the steps that it took.
    ///
    /// # Errors
    ///
    /// If the lane has no episode, or the return is out of its range.
    pub fn tell(&mut self, lane: usize, total: f64, steps: u64) -> Result<(), AnswerError> {
        let unasked = || AnswerError::inputs(format!("lane {lane} was not asked for an episode"));
        let mut episode = self.lane(lane)?.take().ok_or_else(unasked)?;
        self.samples = self
            .samples
            .saturating_add(steps.saturating_sub(episode.steps));
        (episode.earned, episode.steps) = (total, steps);
        self.finish(&episode)
    }

    /// The episode that runs in a lane, if one does, and the steps that it has taken.
    pub fn running(&self, lane: usize) -> Option<(Turn, u64)> {
        let episode = self.lanes.get(lane)?.as_ref()?;
        Some((episode.turn, episode.steps))
    }

    /// Whether to take so many more steps. If they would pass `max_samples`, the run stops.
    pub fn may_step(&mut self, steps: u64) -> bool {
        let is_within = |most| self.samples.saturating_add(steps) <= most;
        if !self.request.max_samples.is_none_or(is_within) {
            self.stopped.get_or_insert(Stopped::Budget);
        }
        self.stopped.is_none()
    }

    /// Shows how far it has come, with a forecast if `pace` finds one due.
    pub fn show_progress(&self, pace: &mut Pace, watch: &Watch) {
        let (error, episodes, steps) = (short_up(self.error), self.episodes, self.samples);
        (watch.progress).status(&format!(
            "±{error} after {episodes} episodes, {steps} steps"
        ));
        let target = match self.means.main.estimate() {
            Some(difference) if self.policies() == 2 => self.target.max(difference.abs()),
            _ => self.target,
        };
        if self.request.epsilon.is_some() {
            pace.observe(episodes, self.error, target, watch);
        }
    }

    /// A pace for [`show_progress`](Self::show_progress).
    pub fn pace(&self) -> Pace {
        Pace::new(Cost::BySample, "episodes", self.request.max_episodes)
    }

    /// What is proved of the policy. In a comparison, [`comparison`](Self::comparison) says more.
    pub fn answer(&self) -> EvaluateAnswer {
        let now = self.with_running_episodes();
        let policy = now
            .means
            .own
            .as_ref()
            .map_or(&now.means.main, |own| &own[0]);
        EvaluateAnswer {
            start: estimated(policy),
            stopped: now.stopped.unwrap_or(Stopped::Interrupted),
            needs: now.needs(now.target),
            episodes: now.episodes,
            samples: now.samples,
            assumes: now.assumes(),
            request: now.request,
        }
    }

    /// What is proved of the two policies, if this is a comparison.
    pub fn comparison(&self) -> Option<CompareAnswer> {
        let now = self.with_running_episodes();
        let [start, baseline] = now.means.own.as_ref()?.each_ref().map(estimated);
        let (request, difference) = (&now.request, estimated(&now.means.main));
        let why_it_stopped = match now.stopped.unwrap_or(Stopped::Interrupted).shortfall() {
            Some(why) => format!("it stopped undecided: {why}"),
            None => "it stopped undecided, as the difference is known to within ε".into(),
        };
        let is_undecided = difference.value.contains(0.0);
        Some(CompareAnswer {
            difference,
            start,
            baseline,
            methods: Methods {
                lower: "paired episodes",
                upper: "paired episodes",
            },
            needs: (difference.estimate.filter(|_| is_undecided))
                .and_then(|it| now.needs(it.abs())),
            objective: request.objective,
            discount: Some(request.discount),
            horizon: request.horizon.map(u64::from),
            episodes: now.episodes,
            samples: now.samples,
            assumes: now.assumes(),
            notes: Vec::from_iter(is_undecided.then_some(why_it_stopped)),
            ..CompareAnswer::new(request.names.clone(), request.returns, request.delta)
        })
    }

    /// About how many episodes to start together: enough to keep a batch busy, and few enough to stop in time.
    pub(super) fn batch(&self, least: u64) -> u64 {
        let needed = self.needs(self.target).map_or(u64::MAX, |it| it.more);
        let wanted = self.episodes.min(needed / 2).max(least);
        // Until one has finished, an episode may be of any length.
        let affordable = match self.request.max_samples {
            Some(most) if self.episodes == 0 => most / 1024,
            _ => self.episodes_left() as u64,
        };
        wanted.min(affordable).max(1)
    }

    fn lane(&mut self, lane: usize) -> Result<&mut Option<Episode>, AnswerError> {
        let lanes = self.lanes.len();
        let missing = || AnswerError::inputs(format!("there is no lane {lane} among {lanes}"));
        self.lanes.get_mut(lane).ok_or_else(missing)
    }

    fn policies(&self) -> u64 {
        1 + u64::from(self.means.own.is_some())
    }

    /// Whole pairs only.
    fn most_episodes(&self) -> u64 {
        let most = self.request.max_episodes.unwrap_or(u64::MAX);
        most - most % self.policies()
    }

    /// About how many more episodes the caps allow.
    fn episodes_left(&self) -> f64 {
        let length = (self.samples as f64 / self.started as f64).max(1.0);
        let steps = self.request.max_samples.unwrap_or(u64::MAX);
        let by_steps = steps.saturating_sub(self.samples) as f64 / length;
        by_steps.min((self.most_episodes() - self.started) as f64)
    }

    /// Whether the discount has left an episode nothing to earn that matters.
    fn has_faded(&self, episode: &Episode) -> bool {
        let negligible = NEGLIGIBLE * 2.0 * self.error / self.policies() as f64;
        self.request.discount < 1.0 && episode.left(&self.request).width() <= negligible
    }

    fn finish(&mut self, episode: &Episode) -> Result<(), AnswerError> {
        episode.check(episode.earned, &self.request)?;
        self.test_remainders(episode, episode.earned)?;
        self.count(episode, Interval::point(episode.earned), true);
        Ok(())
    }

    /// A range may hold for whole returns and not from every step on. That is an error only where it is relied on.
    fn test_remainders(&mut self, episode: &Episode, total: f64) -> Result<(), AnswerError> {
        self.are_remainders_refuted |= !episode.allows(total, &self.request);
        let are_relied_on = self.rests_on_remainders || self.request.discount < 1.0;
        if self.are_remainders_refuted && are_relied_on {
            return Err(AnswerError::inputs(format!(
                "from one of its steps on, an episode earned an amount outside {}, on which those that are cut off \
                 rely: give {} a range that holds from every step on",
                span(self.request.remainders()),
                OptionKey("return-range")
            )));
        }
        Ok(())
    }

    /// Counts an episode that has not ended, for good or only for now.
    fn cut_off(&mut self, episode: &Episode, is_final: bool) {
        let is_trusted = episode.steps > 0 && !self.are_remainders_refuted;
        self.rests_on_remainders |= is_trusted;
        let possible = if is_trusted {
            episode.possible
        } else {
            self.request.returns
        };
        self.count(episode, possible, is_final);
    }

    fn count(&mut self, episode: &Episode, possible: Interval, is_final: bool) {
        self.episodes += u64::from(is_final);
        if self.means.tell(episode.turn, possible, is_final) {
            self.finished += 1;
            let tests_sign = self.policies() == 2
                && self.finished.is_multiple_of(1 + self.finished / SIGN_TESTS);
            if self.finished >= self.due || tests_sign && self.means.main.refutes(0.0) {
                self.look();
            }
        }
        if self.episodes >= self.most_episodes() {
            self.stopped.get_or_insert(Stopped::Budget);
        }
    }

    /// Proves what it can, stops if that is enough, and sets the time of the next look.
    fn look(&mut self) {
        let proved = self.means.main.look();
        self.error = proved.width() / 2.0;
        self.target = match self.request.epsilon {
            Some(goal @ Goal::Relative(_)) if self.policies() == 2 => {
                goal.error([self.means.scale().look()])
            }
            goal => goal.map_or(0.0, |goal| goal.error([proved])),
        };
        let is_decided = self.policies() == 2 && !proved.contains(0.0);
        if is_decided || self.error <= self.target {
            self.stopped = Some(Stopped::Certified);
        } else if self.error <= FINEST * self.request.returns.width() {
            self.stopped = Some(Stopped::Rounding);
        }
        // An error falls at most about as fast as the episodes grow.
        let growth = ((self.error / self.target - 1.0) / 3.0).min(SPACING);
        let wait = (growth * self.finished as f64) as u64;
        // A look goes through the open episodes, so it waits until a good share of as many have finished.
        self.due = self.finished + 1 + wait.max(self.means.main.open() as u64 / 8);
    }

    /// The same after a last look, in which the running episodes count with what they have earned so far.
    fn with_running_episodes(&self) -> Self {
        let mut now = self.clone();
        if self.stopped != Some(Stopped::Certified) {
            for episode in self.lanes.iter().flatten() {
                now.cut_off(episode, false);
            }
        }
        now.look();
        for own in now.means.own.iter_mut().flatten() {
            own.look();
        }
        now
    }

    /// About how many more episodes would bring half the width down to `target`.
    fn needs(&self, target: f64) -> Option<MoreData> {
        if self.finished == 0 || self.error <= target {
            return None;
        }
        // The error has a part from the spread, which falls as 1/√n, and a part from the range, which falls as 1/n.
        let level = -libm::log(self.request.delta.get() / 2.0);
        let finished = self.finished as f64;
        let spread = self.means.main.deviation() * (2.0 * (level + 1.0) / finished).sqrt();
        let by_spread = spread.min(self.error) / target;
        let growth = (by_spread * by_spread).max(self.error / target);
        MoreData::about((growth - 1.0) * self.episodes as f64, "episodes")
    }

    fn assumes(&self) -> Vec<String> {
        let returns = span(self.request.returns);
        let independent = match self.policies() {
            1 => {
                "the episodes are independent, and the policy and the environment are the same in all"
            }
            _ => {
                "the pairs of episodes are independent, and the policies and the environment are the same in all"
            }
        };
        let mut assumes = vec![
            independent.into(),
            format!("every return lies in {returns}"),
        ];
        if self.rests_on_remainders {
            let rest = span(self.request.remainders());
            assumes.push(format!(
                "what an unfinished episode had left to earn lies in {rest}"
            ));
        }
        assumes
    }
}
