//! A survey that samples only what matters from a start. Claim S1 of `docs/from-start.md` says why that is safe.

use sa_mdp::Criterion;

use super::{FIRST_DRAWS, Survey, bracket_of, first_requests};
use crate::{
    Conclusions, Declaration, ExperienceError, Question, certify,
    learn::met::Met,
    proof::{
        budget::Focus,
        contradictions::{check_paths, laid_out},
        counted::Counted,
    },
    tuning::allocation::Aim,
};

/// States that were met are left untried for as long as they cause no more than this share of the width together.
const LEFT_UNTRIED: f64 = 0.001;

/// The most that a round adds to the samples, as a share. Each goes only one step further from the start, and the
/// states that are tried must keep ahead of what the samples can prove.
const MOST_GROWTH: f64 = 0.5;

/// A round has stalled if it leaves more than this share of the radius.
const STALLED: f64 = 0.999;

/// The weights on a start, with one for each state.
pub(super) fn checked(
    mut start: Vec<f64>,
    is_acting: &[bool],
    declared: &Declaration,
) -> Result<Vec<f64>, ExperienceError> {
    if declared.criterion == Criterion::Average {
        return Err(ExperienceError::StartOfAverage);
    }
    if !(start.iter().sum::<f64>().is_normal() && start.iter().all(|&weight| weight >= 0.0)) {
        return Err(ExperienceError::BadStart);
    }
    let is_idle = |&state: &usize| start[state] > 0.0 && is_acting.get(state) != Some(&true);
    if let Some(state) = (0..start.len()).find(is_idle) {
        let state = state as u32;
        return Err(ExperienceError::StartWithoutActions { state });
    }
    start.resize(is_acting.len(), 0.0);
    Ok(start)
}

/// The counted model of the states that were met, and what it proves of each step.
fn conclude(met: &Met, checks_paths: bool) -> Result<(Counted, Conclusions), ExperienceError> {
    let (counts, declared, question) = (&met.counts, &met.declared, &met.question);
    let model = laid_out(counts, declared, question)?;
    if checks_paths {
        check_paths(&model, declared)?;
    }
    let proved = certify::conclude(counts, &model, declared, question, Focus::Safest, None)?;
    Ok((model, proved))
}

impl Survey {
    pub(super) fn end_round_from_start(&mut self) -> Result<(), ExperienceError> {
        let met = Met::new(&self.counts, &self.declared, &self.question);
        let (model, proved) = conclude(&met, false).map_err(|error| met.explain(error))?;
        self.note_draws(&model);
        let bracket = bracket_of(&model, &proved, |state| state.value * model.known.sign);
        let proved = proved.for_criterion(&self.declared, &model.seen);
        let radius = proved.policy_loss.max(proved.start.width() / 2.0);
        // A pair that may draw no more stalls the bounds too, and trying other states would not help that.
        let has_stalled = radius > STALLED * self.radius && self.most_draws() < self.limit;
        (self.radius, self.target) = (radius, self.goal.error([proved.start]));
        if self.is_certified() {
            return check_paths(&model, &met.declared).map_err(|error| met.explain(error));
        }
        if self.radius <= Self::FINEST * proved.returns.width() {
            return Ok(());
        }

        let aim = Aim::loss(
            &model,
            &bracket,
            met.question.start.as_deref().unwrap_or_default(),
        );
        let (_, untried_shares) = aim.sources.shares();
        // While the width comes from what is untried, more draws of the rest are of little use.
        let untried: f64 = untried_shares.iter().sum();
        let growth = self.growth().min(MOST_GROWTH) * (1.0 - untried).max(0.1);
        self.plan(&model, &bracket, &aim, growth);
        for state in states_to_try(&model, &untried_shares, has_stalled) {
            let times = FIRST_DRAWS.min(self.limit);
            let requests = first_requests(&self.declared, met.states[state], times);
            self.owed.extend(requests);
        }
        self.owed.sort_by_key(|it| (it.state, it.action));
        Ok(())
    }

    pub(super) fn conclusions_from_start(
        &self,
        question: &Question,
    ) -> Result<Conclusions, ExperienceError> {
        let met = Met::new(&self.counts, &self.declared, question);
        let (model, proved) = conclude(&met, true).map_err(|error| met.explain(error))?;
        let proved = proved.for_criterion(&self.declared, &model.seen);
        Ok(met.spread(proved, self.is_acting.len()))
    }
}

/// The untried states that cause the most width or, if the last round `has_stalled`, all of them. Bounds that tie
/// may hide which of them matter.
fn states_to_try(model: &Counted, untried_shares: &[f64], has_stalled: bool) -> Vec<usize> {
    let states = model.states_at(0);
    let share = |state: usize| untried_shares[state..].iter().step_by(states.len()).sum();
    let untried = states
        .clone()
        .filter(|&state| model.pairs_of(state).is_empty());
    let mut untried: Vec<(usize, f64)> = untried.map(|state| (state, share(state))).collect();
    untried.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut left = 0.0;
    untried.retain(|&(_, share)| {
        left += share;
        has_stalled || left > LEFT_UNTRIED
    });
    untried.into_iter().map(|(state, _)| state).collect()
}
