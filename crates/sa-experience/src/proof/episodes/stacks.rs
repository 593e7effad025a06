//! Claim E6: replay in any order, for a plain total. Each pair's steps are a stack, so none goes to waste.

use super::{
    mean::Sample,
    replay::{Chooser, Replay, Starts, Walked, draw, pick},
    scoring::{Progress, margins},
};
use crate::{ExperienceError, counts::grown, heed};

/// No more walkers begin once so many more are stuck than have finished.
const HOPELESS: u32 = 64;

/// The walkers' returns, from the `first` step of the log on. Only their totals are those of independent episodes.
pub(super) fn walk(
    replay: &Replay,
    policy: &Chooser,
    first: usize,
) -> Result<Walked, ExperienceError> {
    let mut stacks = vec![Vec::new(); replay.pair_count()];
    for step in replay.moves(first) {
        stacks[step.pair as usize].push((step.reward, step.next()));
    }
    let logged_starts = replay.starts_from(first);
    let mut stacks: Vec<_> = stacks.into_iter().map(Vec::into_iter).collect();
    // A state's stack of actions is known by when the log first acted there, which more steps never change.
    let keys = replay.first_pairs();
    let mut visits: Vec<u32> = Vec::new();

    let scoring = &replay.scoring;
    let mut sample = Sample::default();
    let mut stuck = 0;
    for number in 0.. {
        heed(replay.cancel)?;
        let mut state = match &replay.starts {
            Starts::Known(totals) => pick(totals, || draw(u32::MAX, number)),
            Starts::Logged(_) => logged_starts.get(number as usize).map(|start| start.1),
        };
        if state.is_none() || stuck > number - stuck + HOPELESS {
            break;
        }
        let mut progress = Progress::START;
        while let Some(&key) = state.and_then(|state| keys.get(state as usize)) {
            let here = state.unwrap_or_default();
            let visit = grown(&mut visits, here);
            *visit += 1;
            let pair = policy.pair(0, here, || draw(key, *visit));
            let Some((reward, next)) = stacks.get_mut(pair as usize).and_then(Iterator::next)
            else {
                break;
            };
            scoring.advance(&mut progress, reward, next);
            state = next;
        }
        stuck += u32::from(state.is_some());
        match scoring.possible(&progress) {
            Ok(possible) => sample.add(number.into(), margins(possible, scoring.range)),
            Err(fault) => return Ok(Err(fault)),
        }
    }
    Ok(Ok(sample))
}
