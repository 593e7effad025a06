//! Noticing that one reward, such as a penalty for a forbidden action, sets the cost of a run.

use sa_experience::{Goal, Interval};

use crate::{Watch, explain::from_to, number::in_full, problem::Loaded};

/// A reward is outlying if it makes the range of rewards this many times as wide.
const OUTLYING: f64 = 100.0;

/// It is costly if that range is also this many times `ε`.
const COSTLY: f64 = 1e4;

pub(super) fn point_out(loaded: &Loaded, goal: Goal, watch: &Watch) {
    let mdp = &loaded.mdp;
    let range_without = |left_out: Option<f64>| {
        let kept = mdp.rewards().iter().filter(|&&it| Some(it) != left_out);
        kept.fold(Interval::EMPTY, |range, &it| {
            range.hull(Interval::point(it))
        })
    };
    let all = range_without(None);
    for reward in [all.low, all.high] {
        let rest = range_without(Some(reward));
        let epsilon = goal.error([Interval::point(rest.magnitude())]);
        if !(rest.width() > 0.0 && all.width() >= (OUTLYING * rest.width()).max(COSTLY * epsilon)) {
            continue;
        }
        let mut rows = (0..mdp.pair_count()).flat_map(|pair| {
            let outcomes = mdp.outcomes(pair).filter(|it| it.reward == reward);
            outcomes.map(move |outcome| (pair, outcome.next))
        });
        let Some((pair, next)) = rows.next() else {
            continue;
        };
        let mut row = format!("state `{}`", mdp.state_name(mdp.state_of(pair)));
        if !loaded.evaluates_policy {
            row += &format!(", action `{}`", mdp.action_name(pair));
        }
        if next != mdp.end() {
            row += &format!(", next state `{}`", mdp.state_name(next));
        }
        let others = match rows.count() {
            0 => String::new(),
            others => format!(" (and {others} more)"),
        };
        watch.progress.note(&format!(
            "one outlying number sets the samples needed: the row of {row}{others} has {}, and all \
             others run {}. If it only forbids that action, leave the action's rows out",
            in_full(reward),
            from_to(rest)
        ));
    }
}
