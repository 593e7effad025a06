//! From counts and a question to all that they prove, under one `δ`.

use sa_mdp::Criterion;

use crate::{
    Conclusions, Counts, Declaration, Episodes, ExperienceError, Method, NotReplayed, Question,
    Subject,
    policy::{Shares, greedy},
    proof::{
        bracket::{Bracket, Rule},
        budget::{Budget, Focus},
        contradictions::{check_bracket, checked_model},
        counted::Counted,
        episodes::{replay::Replay, shares::MethodShares},
        events::Events,
        fixed::{Fixed, bound_logged},
        policies::Judged,
        pooled::expansion::Expansion,
    },
    summary::{Chosen, Shown, table_error},
    tuning::estimate::rough_values,
};

/// Says what some counts prove. It may be asked again and again as they grow: all the answers to one
/// question hold together, except with probability `δ`.
///
/// It takes the declaration on trust, where the counts do not contradict it, and so too that each outcome
/// depends on its state and action alone. [`test_assumptions`](crate::test_assumptions) tests that.
///
/// # Errors
///
/// If there are no steps, the declaration is malformed or the counts contradict it, the subject takes an
/// action that was not declared, or the work is cancelled.
pub fn certify(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let risk = MethodShares::new(question, declared).replay * question.delta.get();
    let replayed = || {
        let Subject::FixedPolicy(policy) = &question.subject else {
            return None;
        };
        let replay = Replay::new(counts, declared, question)?;
        Some((replay.value(policy, risk), replay))
    };
    let (proved, replayed) = crate::both(
        counts.taped_steps(),
        || certify_scaled(counts, declared, question, 1.0),
        replayed,
    );
    let mut proved = proved?;
    if let Some((bounds, replay)) = replayed {
        match bounds? {
            _ if replay.starts_drift(|state| proved.states[state].counted) => {
                proved.from_episodes.not_replayed = Some(NotReplayed::StartsDrift);
            }
            Ok(bounds) if !bounds.value.contains(proved.counted_start()) => {
                proved.from_episodes.not_replayed = Some(NotReplayed::EarlyStepsDiffer);
            }
            Ok(bounds) => {
                let usual = proved.start_estimate.zip(proved.standard_error);
                proved.take_in(
                    Method::Replay,
                    bounds.at_least_usual(usual, replay.range()),
                    declared,
                );
            }
            Err(why) => proved.from_episodes.not_replayed = Some(why),
        }
    }
    Ok(proved)
}

/// As [`certify`], with the `episodes` that the same steps make: [their own](Episodes::new) for
/// [`Subject::Logged`], or [weighted](Episodes::weighted) for a fixed policy with exact propensities.
///
/// If the log's own returns contradict the counts, it gives what [`certify_episodes`] does.
///
/// # Errors
///
/// As [`certify`], and if an episode's return is outside the declared range.
pub fn certify_with_episodes(
    counts: &Counts,
    episodes: Option<&Episodes>,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let alone = episodes.map(|episodes| certify_episodes(episodes, declared, question));
    let mut alone = match alone {
        None | Some(Err(ExperienceError::NoEpisodes)) => {
            return certify(counts, declared, question);
        }
        Some(alone) => alone?,
    };
    let (method, bounds) = alone.from_episodes.intervals[0];
    let is_own = method == Method::Episodes;
    match certify(counts, declared, question) {
        Err(ExperienceError::Contradiction { .. }) if is_own => {}
        Ok(proved) if is_own && proved.start.intersect(bounds.value).width() < 0.0 => {}
        proved => {
            let mut proved = proved?;
            proved.take_in(method, bounds, declared);
            return Ok(proved);
        }
    }
    alone.from_episodes.contradict_counts = true;
    Ok(alone)
}

/// What whole episodes prove of the value from the start, with no Markov state. Nothing is said of any state.
///
/// # Errors
///
/// If they do not suit the question and the declaration, or an episode's return is outside the declared range.
pub fn certify_episodes(
    episodes: &Episodes,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let share = MethodShares::new(question, declared).episodes;
    let (method, subject_suits) = match episodes.is_weighted() {
        true => (Method::Propensities, question.subject != Subject::Logged),
        false => (Method::Episodes, question.subject == Subject::Logged),
    };
    if !(share > 0.0 && subject_suits && episodes.fits(declared) && episodes.count() > 0) {
        return Err(ExperienceError::NoEpisodes);
    }
    let share = if episodes.has_states() { share } else { 1.0 };
    let bounds = episodes.bound(share * question.delta.get())?;
    Ok(Conclusions::of_episodes(method, bounds, episodes, declared))
}

/// What the counts would prove on their share of `δ`, if every one were `scale` times as large.
pub(crate) fn certify_scaled(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
    scale: f64,
) -> Result<Conclusions, ExperienceError> {
    let question = &question.with_share(MethodShares::new(question, declared).counts)?;
    let model = checked_model(counts, declared, question)?.scaled(scale);
    let focus = match question.subject {
        Subject::Best => Focus::Safest,
        Subject::Table(_) | Subject::Policy(_) => Focus::Learnt,
        Subject::FixedPolicy(_) | Subject::Logged => Focus::Fixed,
    };
    Ok(conclude(counts, &model, declared, question, focus, None)?
        .for_criterion(declared, &model.seen))
}

/// A simulator's bracket on the best values, without pooling. The search begins from an `earlier` one.
pub(crate) fn plain_bracket(
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    earlier: Option<Bracket>,
) -> Result<Bracket, ExperienceError> {
    let budget = Budget::new(question, Focus::Values, declared, model);
    let levels = budget.best_levels(model);
    let (low, high) = match earlier {
        Some(earlier) => earlier.ends(),
        None => {
            let guess = rough_values(model);
            (guess.clone(), guess)
        }
    };
    let bracket =
        Bracket::from_guesses(model, &levels, Rule::Best, (&low, &high), &question.cancel)?;
    check_bracket(model, &bracket)?;
    Ok(bracket)
}

/// What pooling makes of the [`plain_bracket`], as [`conclude`] finds it with [`Focus::Values`].
pub(crate) fn pooled_bracket(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    plain: &Bracket,
) -> Result<Bracket, ExperienceError> {
    // In a large model only the start is pooled.
    if !Expansion::narrows_states(model) {
        return Ok(plain.clone());
    }
    let events = Events::new(counts, model, declared, question, Focus::Values, None)?;
    let bracket = events.sharpen_best(plain)?.values.bracket;
    check_bracket(model, &bracket)?;
    Ok(bracket)
}

/// The conclusions at the discount at which the bounds are worked out. A simulator may pass on its
/// [`plain_bracket`] of the same counts.
pub(crate) fn conclude(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
    focus: Focus,
    plain: Option<&Bracket>,
) -> Result<Conclusions, ExperienceError> {
    let given = match &question.subject {
        Subject::Best => None,
        Subject::Table(_) if declared.criterion == Criterion::Average => {
            return Err(ExperienceError::TableOfAverage);
        }
        Subject::Table(table) => Some(table.greedy(declared)),
        Subject::Policy(policy) | Subject::FixedPolicy(policy) => Some(policy.clone()),
        Subject::Logged if focus != Focus::Fixed => return Err(ExperienceError::NoBehaviour),
        Subject::Logged => return logged(counts, model, declared, question),
    };
    let given = given.map(|policy| policy.unrolled(model)).transpose()?;
    let shares = given
        .as_ref()
        .map(|policy| Shares::of_policy(model, declared, policy))
        .transpose()?;
    let events = Events::new(counts, model, declared, question, focus, shares.as_ref())?;
    let mut best = match plain {
        Some(plain) => events.sharpen_best(plain)?,
        None => events.bound_best()?,
    };

    let (Some(policy), Some(shares)) = (&given, &shares) else {
        let (choices, judged) =
            events.safest(&mut best, || Replay::new(counts, declared, question))?;
        let action = |state: usize| choices[state].map(|pair| model.pairs[pair as usize].action);
        let shown = Shown {
            values: &best.values,
            rule: Rule::Best,
            policy: &Shares::of_choices(model, &choices),
            chosen: Chosen::ByTheSteps,
        };
        return events.summary(&shown, &best, &judged, action);
    };
    let values = if focus == Focus::Fixed {
        Fixed::given(&events, declared, shares, policy)
            .bound(&events.counted.values, events.cancel)?
    } else {
        events.bound_learnt(shares)?
    };
    let judged = events.judge(shares, values, &best)?;

    let action = |state: usize| policy.likeliest(state as u32);
    let (values, rule) = match question.subject {
        Subject::Table(_) => (&best.values, Rule::Best),
        _ => (&judged.values, Rule::Follow(shares)),
    };
    let shown = Shown {
        values,
        rule,
        policy: shares,
        chosen: match question.subject {
            Subject::FixedPolicy(_) => Chosen::Beforehand,
            _ => Chosen::ByTheSteps,
        },
    };
    let mut conclusions = events.summary(&shown, &best, &judged, action)?;
    if let Subject::Table(table) = &question.subject {
        conclusions.table_error = Some(table_error(model, &best, table.entries(declared)));
    }
    Ok(conclusions)
}

/// The conclusions about the behaviour that took the steps.
fn logged(
    counts: &Counts,
    model: &Counted,
    declared: &Declaration,
    question: &Question,
) -> Result<Conclusions, ExperienceError> {
    let events = Events::new(counts, model, declared, question, Focus::Fixed, None)?;
    let best = events.bound_best()?;
    let (values, pooled) = bound_logged(&events, declared)?;

    let mut behaviour = Shares::of_choices(model, &vec![None; model.end()]);
    for state in model
        .states()
        .filter(|&state| !model.pairs_of(state).is_empty())
    {
        behaviour.untried[state] = 0.0;
        let visits = model.visits_to(state);
        for pair in model.pairs_of(state) {
            behaviour.by_pair[pair] = model.pairs[pair].samples / visits;
        }
    }
    let likeliest = greedy(model, |pair| model.pairs[pair].samples);
    let action = |state: usize| likeliest[state].map(|pair| model.pairs[pair as usize].action);
    let judged = Judged::by_values(values, &best);
    let shown = Shown {
        values: &judged.values,
        rule: Rule::Follow(&behaviour),
        policy: &behaviour,
        chosen: Chosen::AsLogged,
    };
    let conclusions = events.summary(&shown, &best, &judged, action)?;
    Ok(Conclusions {
        pooled,
        ..conclusions
    })
}
