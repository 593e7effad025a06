//! Following the episodes of logs for their returns, and joining logs that follow one another.

use sa_experience::{Counts, Episodes, ExperienceError};
use sa_formats::log::{Detail, Follow, LogTraits, Sink, StepBatch};

use super::{
    About, CertifyRequest,
    counter::{Counter, Refusal},
    gather::Gathered,
    subject::SubjectRows,
};
use crate::{
    AnswerError, Naming, Watch,
    options::{Given, When},
};

/// The policy and, in a comparison, the baseline.
pub(super) type Subjects<'a> = [Option<About<'a>>; 2];

/// When the reader is to say which episode each step belongs to.
pub(super) fn follow_for(request: &CertifyRequest, subjects: Subjects) -> Follow {
    match subjects {
        _ if request.exact_propensities => Follow::Always,
        [Some(About::Logged), None] if request.start_states.is_none() => Follow::EvenWithoutStates,
        [Some(About::Logged), _] | [_, Some(About::Logged)] => Follow::Always,
        _ => Follow::WithoutActions,
    }
}

impl Gathered {
    /// Sets up what is to be made of so many `logs` together. Returns are weighted as they are read, so a policy's table
    /// is then read first.
    pub(super) fn prepare_to_follow(
        &mut self,
        request: &CertifyRequest,
        subjects: Subjects,
        logs: usize,
        watch: &Watch,
    ) -> Result<(), AnswerError> {
        self.followed.own = Episodes::new(&self.declared);
        if request.in_order && self.parts.len() + logs > 1 {
            let earlier = self.parts.first().map(|part| part.counts.clone());
            self.followed.joined = Some(earlier.unwrap_or_default());
        }
        if !request.exact_propensities {
            return Ok(());
        }
        if !self.parts.is_empty() {
            return Err(AnswerError::unused(
                "propensities",
                "with counts, which keep none: give the logs",
            ));
        }
        for (side, about) in subjects.into_iter().enumerate() {
            if let Some(about @ About::FixedPolicy(_)) = about {
                let table = SubjectRows::read(about, request, &mut self.names, watch)?;
                let policy = table.policy(|row| Some((row.state, row.action, row.value)));
                let policy = policy.map_err(|error| self.names.explain(error))?;
                self.followed.weighted[side] = Episodes::weighted(&self.declared, &policy);
                self.tables[side] = Some(table);
            }
        }
        let is_idle = self.tables.iter().all(Option::is_none);
        Given::default()
            .with("propensities", is_idle)
            .refuse(When::NoFixedPolicy)
    }
}

/// What is made of several logs together, beside the counts of each.
#[derive(Clone, Default)]
pub(super) struct Followed {
    /// The behaviour's own returns.
    pub own: Option<Episodes>,
    /// For the policy and then the baseline: the returns weighted for it.
    pub weighted: [Option<Episodes>; 2],
    /// All the steps in order, if the logs follow one another.
    pub joined: Option<Counts>,
}

impl Followed {
    fn episodes(&mut self) -> impl Iterator<Item = &mut Episodes> {
        [&mut self.own]
            .into_iter()
            .chain(&mut self.weighted)
            .flatten()
    }

    /// Takes in what turned out to hold of the logs, once they are read.
    pub fn settle(&mut self, logs: &[LogTraits], may_hide_ends: bool) {
        let is_one_sequence = logs.len() == 1 || self.joined.is_some();
        let is_ordered = is_one_sequence && logs.iter().all(|log| log.in_time_order);
        if let Some(joined) = &mut self.joined {
            if may_hide_ends {
                joined.allow_unmarked_ends();
            }
            if !is_ordered {
                joined.forget_order();
            }
        }
        for episodes in self.episodes() {
            episodes.cut_off_all();
            // A table of returns is mostly written as its episodes finish.
            if !is_ordered || logs.iter().any(|log| log.detail == Detail::Returns) {
                episodes.forget_order();
            }
        }
        if logs.iter().any(|log| log.detail != Detail::States) {
            self.own = self.own.take().map(Episodes::without_states);
        }
        if !logs.iter().all(|log| log.starts_known) {
            (self.own, self.weighted) = Default::default();
        }
        self.own.take_if(|own| own.steps() == 0);
    }
}

/// Hands each batch on to be counted, and adds it to what is [`Followed`].
pub(super) struct Follower<'a, 'c> {
    counter: &'a mut Counter<'c>,
    followed: &'a mut Followed,
    fresh: Followed,
    log: usize,
}

impl<'a, 'c> Follower<'a, 'c> {
    pub fn new(counter: &'a mut Counter<'c>, followed: &'a mut Followed) -> Self {
        Self {
            counter,
            fresh: followed.clone(),
            followed,
            log: 0,
        }
    }
}

impl Sink for Follower<'_, '_> {
    type Error = Refusal;

    fn steps(&mut self, batch: StepBatch<'_>) -> Result<(), Refusal> {
        self.counter.steps(batch)?;
        let is_possible = |propensity: f64| propensity > 0.0 && propensity <= 1.0;
        if let Some(it) = batch.followed.iter().find(|it| !is_possible(it.propensity)) {
            let propensity = it.propensity;
            return Err(Refusal {
                error: ExperienceError::BadPropensity { propensity },
                place: Some((batch.input, it.line)),
            });
        }
        let is_new_log = std::mem::replace(&mut self.log, batch.input) != batch.input;
        for episodes in self.followed.episodes() {
            if is_new_log {
                episodes.cut_off_all();
            }
            for it in batch.followed {
                episodes.add(it.lane, &it.step, it.propensity);
                if it.is_last {
                    episodes.cut_off(it.lane);
                }
            }
        }
        let joined = self.followed.joined.as_mut();
        let added = joined.map_or(Ok(()), |joined| joined.add_batch(batch.steps));
        added.map_err(|error| Refusal { error, place: None })
    }

    fn restart(&mut self) {
        self.counter.restart();
        *self.followed = self.fresh.clone();
    }

    fn progress(&mut self, rows: u64) -> Result<(), Refusal> {
        self.counter.progress(rows)
    }
}
