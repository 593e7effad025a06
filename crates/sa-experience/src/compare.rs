//! The difference of two policies' values from the start, under one `δ`.

use std::collections::BTreeMap;

use crate::{
    Conclusions, Counts, Declaration, Episodes, ExperienceError, Interval, Method, Policy,
    Question, Subject, certify_episodes, certify_with_episodes, pooled_difference,
    proof::episodes::replay::Replay,
};

/// Policies that do the same with this mean probability, over the states, are alike enough to be replayed as twins.
const ALIKE: f64 = 0.6;

/// One of the two things that are compared.
#[derive(Clone, Copy, Debug)]
pub struct Contender<'a> {
    /// A policy, the behaviour, or [`Subject::Best`] for the safest policy that the steps suggest.
    pub subject: &'a Subject,
    /// The episodes that speak for it, as for [`certify_with_episodes`].
    pub episodes: Option<&'a Episodes>,
}

/// Bounds on two policies and on their difference, which all hold together.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// What is proved of each. Its `start` is that of its own policy, even if the subject was the best.
    pub sides: [Conclusions; 2],
    /// The first's value from the start, less the second's.
    pub difference: Interval,
    /// What gave the lower and the upper end of that, or `None` where the two intervals did.
    pub methods: [Option<Method>; 2],
}

impl Comparison {
    /// The comparison of two answers, by subtracting their intervals.
    pub fn of(sides: [Conclusions; 2]) -> Self {
        Self {
            difference: sides[0].start - sides[1].start,
            sides,
            methods: [None; 2],
        }
    }

    fn take_in(&mut self, method: Method, other: Interval) {
        let own = self.difference;
        self.difference = own.reconcile(other);
        if self.difference.low != own.low {
            self.methods[0] = Some(method);
        }
        if self.difference.high != own.high {
            self.methods[1] = Some(method);
        }
    }
}

/// Claim E11. The shares of `δ` of the policy, the baseline, the twins and the pooled difference.
fn shares(subjects: [&Subject; 2]) -> [f64; 4] {
    match subjects {
        [Subject::FixedPolicy(one), Subject::FixedPolicy(other)]
            if agreement(one, other) >= ALIKE =>
        {
            [0.15, 0.15, 0.45, 0.25]
        }
        [Subject::FixedPolicy(_), Subject::FixedPolicy(_)] => [0.55, 0.3, 0.0, 0.15],
        // The behaviour's interval is narrow, so a smaller share costs it little.
        [_, Subject::Logged] => [0.85, 0.15, 0.0, 0.0],
        [Subject::Logged, _] => [0.15, 0.85, 0.0, 0.0],
        _ => [0.5, 0.5, 0.0, 0.0],
    }
}

/// The probability that two policies can be made to take one action, on average over the states of the first.
fn agreement(one: &Policy, other: &Policy) -> f64 {
    let theirs: BTreeMap<_, f64> = other.entries().collect();
    let (mut common, mut all) = (0.0, 0.0);
    for (pair, probability) in one.entries() {
        common += theirs.get(&pair).unwrap_or(&0.0).min(probability);
        all += probability;
    }
    common / all
}

/// Says what some steps prove of a policy against a baseline. Of the `question`, all but the subject is used. As with
/// [`certify`](crate::certify), it may be asked again and again as they grow. Without `counts`, as when the states are
/// not Markov, only the contenders' episodes are used.
///
/// # Errors
///
/// As [`certify_with_episodes`].
pub fn compare(
    counts: Option<&Counts>,
    declared: &Declaration,
    question: &Question,
    contenders: [Contender; 2],
) -> Result<Comparison, ExperienceError> {
    let subjects = contenders.map(|it| it.subject);
    let [own, baseline, twins, pooled] = shares(subjects);
    let about = |subject: &Subject, share| {
        let subject = subject.clone();
        Ok::<_, ExperienceError>(Question {
            subject,
            ..question.with_share(share)?
        })
    };
    let side = |Contender { subject, episodes }, share| {
        let question = about(subject, share)?;
        let proved = match (counts, episodes) {
            (Some(counts), _) => certify_with_episodes(counts, episodes, declared, &question)?,
            (None, Some(episodes)) => certify_episodes(episodes, declared, &question)?,
            (None, None) => return Err(ExperienceError::NoEpisodes),
        };
        Ok::<_, ExperienceError>(match subject {
            Subject::Best | Subject::Table(_) => proved.about_its_policy(),
            _ => proved,
        })
    };
    let (own, baseline) = rayon::join(
        || side(contenders[0], own),
        || side(contenders[1], baseline),
    );
    let mut comparison = Comparison::of([own?, baseline?]);

    let (Some(counts), [Subject::FixedPolicy(one), Subject::FixedPolicy(other)]) =
        (counts, subjects)
    else {
        return Ok(comparison);
    };
    let was_replayed = |side: &Conclusions| side.from_episodes.of(Method::Replay).is_some();
    if twins > 0.0
        && comparison.sides.iter().all(was_replayed)
        && let Some(replay) = Replay::new(counts, declared, question)
        && let Ok(bounds) = replay.difference([one, other], twins * question.delta.get())?
    {
        let counted = comparison.sides[0].counted_start() - comparison.sides[1].counted_start();
        if bounds.value.contains(counted) {
            comparison.take_in(Method::Replay, bounds.value);
        }
    }
    let difference = pooled_difference(counts, declared, &about(subjects[0], pooled)?, other)?;
    comparison.take_in(Method::Pooled, difference);
    Ok(comparison)
}

impl Conclusions {
    /// With the start's interval for the answer's own policy, which lies between its bound and the best.
    fn about_its_policy(self) -> Self {
        let start = Interval::point(self.policy_bound).hull(Interval::point(self.best_bound));
        Self {
            start,
            // The best value's is no estimate of a safer policy's.
            start_estimate: self
                .start_estimate
                .filter(|_| self.policy_loss <= 0.1 * start.width()),
            ..self
        }
    }
}
