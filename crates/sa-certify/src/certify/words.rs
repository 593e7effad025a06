//! Assumptions, advice and violations, in words.

use sa_experience::{
    ActionSets, Conclusions, Counts, DEFAULT_STATES, Declaration, Disagreement, FALSE_ALARM,
    Method, Moment, NotReplayed, Split, StateBounds, Subject, Violation,
};
use sa_mdp::{Criterion, Objective};
use sa_report::{in_full, short};

use super::{
    NamedStart,
    answer::{is_policy, is_vacuous, rests_on_counts},
    gather::ASSUMED_ORDER,
    named::NO_NUMBER,
    side::Posed,
};
use crate::{
    Naming,
    explain::{from_to, roughly_from_to},
};

/// Advice is given once the start's interval leaves this share of the range of returns open.
const WIDE: f64 = 0.25;

/// What was never tried is pointed out once it causes this share of the width.
const MUCH: f64 = 0.2;

pub(super) fn knows_actions(declared: &Declaration) -> bool {
    declared.actions != ActionSets::Tried
}

/// What masks add to the number of actions, if there are any.
pub(crate) fn mask_fact(declared: &Declaration) -> Option<String> {
    let fact = "a state with an action mask has only the actions that it allows";
    (!declared.masks.is_empty()).then(|| fact.into())
}

/// The ranges that were declared, and whether an episode can end.
pub(crate) fn declared_facts(declared: &Declaration) -> Vec<String> {
    let numbers = format!("{}s", declared.objective.noun());
    let mut facts = vec![match declared.moment {
        Some(Moment {
            order,
            size,
            centre,
        }) => {
            let [order, size, centre] = [order, size, centre].map(in_full);
            format!(
                "{numbers} r with E|r − {centre}|^{order} at most {size}^{order}, for every state and action"
            )
        }
        None => format!("{numbers} {}", from_to(declared.rewards)),
    }];
    let by_pair: usize = declared.pair_rewards.values().map(|it| it.len()).sum();
    if by_pair > 0 {
        facts.push(format!("the ranges of {numbers} given for {by_pair} pairs"));
    }
    if let (Some(_), Ok(returns)) = (declared.returns, declared.return_range()) {
        let whence = match declared.horizon {
            Some(horizon) => format!("from any state with up to {horizon} steps to go,"),
            None => "from any step on".into(),
        };
        let returns = roughly_from_to(returns);
        facts.push(format!("returns {returns}, {whence} and under any policy"));
    }
    if declared.horizon.is_some() {
        facts.push("that outcomes do not depend on the step, unless the state tells it".into());
    }
    if declared.never_ends || declared.criterion == Criterion::Average {
        facts.push("that no episode ends".into());
    }
    facts
}

/// How many steps were cut off, if any were, and where they are taken to have gone.
fn cut_off_fact(counts: &Counts, declared: &Declaration) -> Option<String> {
    let cut_offs = Some(counts.cut_offs()).filter(|&steps| steps > 0)?;
    let went = if declared.independent_cutoffs {
        "being cut off has nothing to do with a step's action, reward or next state, so each went on as the others did"
    } else {
        "each may have gone to any state"
    };
    let is_endless = declared.never_ends || declared.criterion == Criterion::Average;
    let ended = match (is_endless, counts.may_hide_ends()) {
        (true, _) => "",
        (false, true) => ", or ended",
        (false, false) => ", but did not end, as every ending is marked",
    };
    Some(format!(
        "steps that were cut off without their next state ({cut_offs}): {went}{ended}"
    ))
}

/// A share of visits, which is 0 only if it is exactly so.
pub(crate) fn uncovered_in_words(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        ..0.01 => "under 0.01%".into(),
        percent => format!("{}%", sa_core::significant(percent, 2)),
    }
}

impl Posed {
    /// All that some bounds rest on. If they were withdrawn, none is `proved`.
    pub fn assumptions(&self, proved: &[&Conclusions]) -> Vec<String> {
        let has_states = proved.is_empty() || proved.iter().any(|it| !it.states.is_empty());
        let mut assumes = if has_states {
            of_counts(self)
        } else {
            Vec::new()
        };
        let uses = |method| {
            proved
                .iter()
                .any(|it| it.from_episodes.of(method).is_some())
        };
        if uses(Method::Episodes) {
            assumes.push("the episodes are independent runs of one fixed behaviour, and none was left out or moved for how it went".into());
        }
        if uses(Method::Propensities) {
            assumes.push("each propensity is the true probability with which its action was taken, and no episode affects how another responds".into());
        }
        if !has_states {
            let range = roughly_from_to(proved[0].returns);
            assumes.push(format!("every return lies {range}, from any step on"));
        }
        if [&self.question.subject, &self.baseline]
            .iter()
            .any(|it| matches!(it, Subject::FixedPolicy(_)))
        {
            let is_comparison = self.baseline != Subject::Best;
            let which = if is_comparison { "each fixed" } else { "the" };
            assumes.push(format!("{which} policy was chosen without these steps"));
        }
        let readings = self.counted.past.readings.iter();
        assumes.extend(
            readings
                .filter(|&it| has_states || it != ASSUMED_ORDER)
                .cloned(),
        );
        if has_states && self.counted.counts.episodes() > 1 && self.declared.horizon.is_none() {
            assumes.push(
                "values are those of episodes that are played out, with no time limit".into(),
            );
        }
        if let Some(proved) = proved
            .first()
            .filter(|_| self.declared.criterion != Criterion::Average)
        {
            assumes.push(NamedStart::new(proved.start_from, &self.counted.names).fact());
        }
        assumes
    }

    /// What became of the methods that use whole episodes, where that was not the usual.
    pub fn notes_on_episodes(&self, proved: &Conclusions) -> Vec<String> {
        let episodes = &proved.from_episodes;
        let mut notes = Vec::from_iter(episodes.not_replayed.map(|why| match why {
            NotReplayed::ReturnOutOfRange(value) => format!(
                "the log is not replayed, as its steps make an episode that returns {}, outside the declared range",
                short(value)
            ),
            NotReplayed::EarlyStepsDiffer => "the log is not replayed, as its early steps differ from the rest, as when \
                  episodes are written as they finish: put them in the order in which they began"
                .into(),
            _ => "the log is not replayed, as its early episodes began in better or worse states than the rest: \
                  put it in time order, or declare the start (start-states)"
                .into(),
        }));
        if episodes.contradict_counts {
            notes.push(
                "the episodes' returns contradict what the counts prove, so the state may leave out something that \
                 matters: all that rests on the states is withdrawn"
                    .into(),
            );
        }
        if episodes.intervals.iter().any(|(_, bounds)| bounds.drifts) {
            notes.push(
                "the early episodes' returns differ from the later ones, so the log is sorted or the behaviour \
                 changed: the interval is for all of them together"
                    .into(),
            );
        }
        notes
    }
}

/// What the counts, and a replay of their steps, rest on.
fn of_counts(posed: &Posed) -> Vec<String> {
    let Posed {
        counted,
        declared,
        question,
        ..
    } = posed;
    let mut assumes = vec![
        format!(
            "each outcome is a fresh draw that depends on its state and action alone ({})",
            testing(posed)
        ),
        "every step is counted once, and none was left out for its outcome".into(),
    ];
    if let steps @ 1.. = counted.past.left_out {
        assumes.push(format!(
            "steps that were left out ({steps}), for a seed that was used before or for being at the time limit"
        ));
    }
    assumes.extend(cut_off_fact(&counted.counts, declared));
    assumes.extend(declared_facts(declared));
    let states = declared.states.unwrap_or(DEFAULT_STATES);
    assumes.push(format!("at most {states} states besides the end"));
    assumes.push(match &declared.actions {
        _ if !counted.has_actions => {
            "no actions were recorded, so the values are those of the log's own behaviour".into()
        }
        ActionSets::Tried => {
            "\"best\", \"optimal\" and \"loss\" refer to the actions tried in each \
                              state: an untried one may be better"
                .into()
        }
        ActionSets::Each(count) => format!("every state has {count} actions"),
        ActionSets::ByState(_) => "each state has the actions listed for it, and no others".into(),
    });
    assumes.extend(mask_fact(declared));
    if [&question.subject, &posed.baseline].contains(&&Subject::Logged) {
        let nor = declared.horizon.map_or("", |_| ", not on the step,");
        assumes.push(format!(
            "the behaviour was one fixed policy, which depends on the state alone{nor} and did not learn"
        ));
    }
    assumes
}

fn testing(posed: &Posed) -> String {
    let tested = format!(
        "tested for drift and for dependence on the previous state, with a false-alarm rate of {}",
        short(FALSE_ALARM)
    );
    let is_assumed = posed
        .counted
        .past
        .readings
        .iter()
        .any(|reading| reading == ASSUMED_ORDER);
    match posed.ordered_parts.len() {
        _ if posed.counted.counts.is_ordered() && is_assumed => {
            format!("the time order is assumed: {tested}")
        }
        _ if posed.counted.counts.is_ordered() => format!("the time order is known: {tested}"),
        0 => "the time order is unknown: not tested".into(),
        parts => format!(
            "the time order is unknown across the inputs; the {parts} whose own is known were {tested} each"
        ),
    }
}

/// Why an interval for the gain does not close, if the counts suggest a reason.
pub(crate) fn differing_gains(declared: &Declaration, proved: &Conclusions) -> Option<String> {
    let gains = proved
        .differing_gains()
        .filter(|_| declared.criterion == Criterion::Average)?;
    Some(format!(
        "the gain seems to differ between states, from {} to {}, so one interval cannot close: use a discount, or keep to states that can all reach each other",
        short(gains.low),
        short(gains.high)
    ))
}

/// What would narrow a wide interval. Each setting is named by its key.
pub(super) fn advice(posed: &Posed, proved: &Conclusions, has_goal: bool) -> Vec<String> {
    let declared = &posed.declared;
    let mut advice = Vec::new();
    let mut intervals = proved.from_episodes.intervals.iter();
    if intervals.any(|(method, it)| {
        *method == Method::Episodes
            && it.lasting > MUCH * proved.start.width()
            && !rests_on_counts(proved)
    }) {
        advice.push(match posed.counted.counts.has_endings() {
            true => "some episodes were cut short: if only so many steps count, say so (horizon)".into(),
            false => "no episode is marked as ended: add a column terminated or, if only so many steps count, say so (horizon)".into(),
        });
    }
    if proved.states.is_empty() {
        return advice;
    }
    advice.extend(differing_gains(declared, proved));
    let untried: f64 = proved.states.iter().map(|state| state.untried_share).sum();
    let is_silent = |state: &&StateBounds| state.samples > 0 && state.action.is_none();
    let silent = proved.states.iter().filter(is_silent).count();
    let needs_pairs = rests_on_counts(proved) || proved.methods().contains(&Method::Replay);
    let is_uncovered = untried >= MUCH && needs_pairs;
    if is_uncovered && silent > 0 && is_policy(&posed.question.subject) {
        advice.push(format!(
            "give the policy an action in every state: it has none in {silent} that the log acts in"
        ));
    } else if is_uncovered {
        advice.push(format!(
            "gather steps where there are none: {:.0}% of the width comes from states and actions that were never tried",
            100.0 * untried
        ));
    }
    let cut_offs = posed.counted.counts.cut_offs();
    if cut_offs > 0 && !declared.independent_cutoffs {
        advice.push(format!(
            "log the next state of the steps that were cut off ({cut_offs}) or, if being cut off has nothing to do with what a step did, say so (independent-cutoffs)"
        ));
    }
    let is_average = declared.criterion == Criterion::Average;
    let is_discounted = matches!(declared.criterion, Criterion::Discounted(_));
    let can_be_endless = is_discounted || declared.horizon.is_some();
    if can_be_endless && !declared.never_ends && !posed.counted.counts.has_endings() {
        advice.push("no episode ended: if none can, say so (never-ends)".into());
    }
    if proved.start.width() <= WIDE * proved.returns.width() {
        return advice;
    }
    if declared.returns.is_none() && !is_average {
        advice.push(format!(
            "declare the range of returns (return-range), if it is narrower than {}",
            roughly_from_to(proved.returns)
        ));
    }
    if declared.states.is_none() {
        advice.push("declare how many states there are (states)".into());
    }
    match posed.question.subject {
        Subject::Policy(_) => advice
            .push("if the policy was chosen without these steps, say so (fixed-policy)".into()),
        Subject::Best | Subject::Table(_) => advice.push(
            "ask about one policy that was fixed beforehand, such as the log's own (fixed-policy)"
                .into(),
        ),
        Subject::FixedPolicy(_) | Subject::Logged => {}
    }
    if !posed.counted.counts.is_ordered() && declared.moment.is_none() {
        advice.push(
            "give the steps in time order, as one log or several (in-order), so that they can be pooled and replayed".into(),
        );
    }
    let more = if is_vacuous(proved.start.width(), proved.returns) && !is_average {
        "gather many more steps, or use a lower discount"
    } else {
        "gather more steps"
    };
    advice.push(if has_goal {
        more.into()
    } else {
        format!("{more}; an error to aim for (epsilon) gives a forecast of how many")
    });
    advice
}

pub(crate) fn violation_in_words(
    found: &Violation,
    names: &dyn Naming,
    objective: Objective,
    has_actions: bool,
) -> String {
    let place = match found.action {
        Some(action) if has_actions => names.pair(found.state, action),
        _ => format!("state `{}`", names.state(found.state)),
    };
    let what = match found.on {
        Disagreement::Next(Some(next)) => format!("the chance of going to `{}`", names.state(next)),
        Disagreement::Next(None) => "the chance of ending".into(),
        Disagreement::Reward => format!("the mean {}", objective.noun()),
    };
    let memory = "Either the state leaves out something that matters, so add it to the state, \
                  or the draws are not fresh, as when a seed or some rows are used again";
    let (inside, outside, cause) = match found.split {
        Split::FirstSteps(steps) => (
            format!("in the first {steps} steps"),
            "later",
            "The process drifts: certify a stretch in which it does not",
        ),
        Split::After(state) if state != NO_NUMBER => (
            format!("after state `{}`", names.state(state)),
            "otherwise",
            memory,
        ),
        Split::After(_) => (
            "after a state with no counted step".into(),
            "otherwise",
            memory,
        ),
        Split::AtStart => ("at the start of an episode".into(), "otherwise", memory),
    };
    let cause = match found.action {
        None => {
            "The behaviour was not one fixed policy: ask about the best values, or a given policy"
        }
        Some(_) => cause,
    };
    format!(
        "in {place}, {what} was {} {inside}, but {} {outside}. {cause}",
        short(found.inside),
        short(found.outside)
    )
}
