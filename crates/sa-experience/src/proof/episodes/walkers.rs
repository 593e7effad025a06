//! Claims E5 and E7: replay in the log's own time. Each step moves one walker that waits for its pair.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    mean::Sample,
    replay::{Chooser, Move, NEVER_TAKEN, Replay, Starts, Walked, draw, pick},
    scoring::{OutOfRange, Progress, margins},
};
use crate::{ExperienceError, Interval, heed};

/// There may be so many more unfinished walkers than pairs that have been taken. Others would only wait.
const SPARE_WALKERS: usize = 1024;

/// Walker `j` retires once `γ^t` is below this over `√(j + 1)`, where the rest is far within the sampling error.
const NEGLIGIBLE: f64 = 0.005;

/// So many steps are looked up together.
const AT_ONCE: usize = 1024;

/// One episode of each of `N` policies, which is one, or two for twins.
#[derive(Clone, Copy)]
struct Walker<const N: usize> {
    number: u32,
    legs: [Progress; N],
    /// Whether twins have taken the same actions so far. The first then waits for both.
    are_together: bool,
    /// How many of its legs have yet to finish or retire. With none, its place is free.
    unfinished: usize,
    negligible: f64,
}

struct Walkers<'a, const N: usize> {
    replay: &'a Replay<'a>,
    policies: [&'a Chooser; N],
    places: Vec<Walker<N>>,
    free: Vec<u32>,
    begun: u32,
    /// By pair: the rank, the place and the leg of each that waits for it, in one number.
    waiting: Vec<BinaryHeap<Reverse<u64>>>,
    walked: Walked,
}

/// The returns of one policy, or the differences of two, from the `first` step of the log on.
pub(super) fn walk<const N: usize>(
    replay: &Replay,
    policies: [&Chooser; N],
    first: usize,
) -> Result<Walked, ExperienceError> {
    let mut walkers = Walkers {
        replay,
        policies,
        places: Vec::new(),
        free: Vec::new(),
        begun: 0,
        waiting: vec![BinaryHeap::new(); replay.pair_count()],
        walked: Ok(Sample::default()),
    };
    let mut room = SPARE_WALKERS;
    let mut starts = replay.starts_from(first).iter().peekable();
    let (mut moves, mut places) = (replay.moves(first), first..);
    loop {
        heed(replay.cancel)?;
        // Apart from the walkers' branches, the processor can wait for the outcomes of many steps together.
        let batch: Vec<_> = moves.by_ref().take(AT_ONCE).collect();
        if batch.is_empty() {
            break;
        }
        for (step, place) in batch.into_iter().zip(&mut places) {
            match &replay.starts {
                Starts::Known(totals) => {
                    while walkers.unfinished() < room {
                        let state = pick(totals, || draw(walkers.begun, u32::MAX));
                        walkers.begin(state.unwrap_or(u32::MAX));
                    }
                }
                Starts::Logged(_) => {
                    let start = starts.next_if(|start| start.0 == place);
                    if let Some(&(_, state)) = start.filter(|_| walkers.unfinished() < room) {
                        walkers.begin(state);
                    }
                }
            }
            walkers.serve(step);
            room = room.max(SPARE_WALKERS + step.pair as usize);
        }
    }
    for place in 0..walkers.places.len() {
        if walkers.places[place].unfinished > 0 {
            walkers.record(place as u32);
        }
    }
    Ok(walkers.walked)
}

impl<const N: usize> Walkers<'_, N> {
    fn unfinished(&self) -> usize {
        self.places.len() - self.free.len()
    }

    fn begin(&mut self, state: u32) {
        let walker = Walker {
            number: self.begun,
            legs: [Progress::START; N],
            are_together: N > 1,
            unfinished: N,
            negligible: NEGLIGIBLE / f64::from(self.begun + 1).sqrt(),
        };
        self.begun += 1;
        let place = self.free.pop().unwrap_or_else(|| {
            self.places.push(walker);
            self.places.len() as u32 - 1
        });
        self.places[place as usize] = walker;
        self.arrive(place, 0, state);
    }

    /// A leg, with its twin if they are together, draws its action in a state.
    #[inline]
    fn arrive(&mut self, place: u32, leg: usize, state: u32) {
        let walker = &mut self.places[place as usize];
        let (number, steps) = (walker.number, walker.legs[leg].steps);
        let choice = |leg: usize| {
            let policy = self.policies[leg];
            let stream = || number | u32::from(policy.draws_alone(steps, state)) << 31;
            policy.pair(steps, state, || draw(stream(), steps))
        };
        let pair = choice(leg);
        if walker.are_together && choice(N - 1) != pair {
            walker.are_together = false;
            let other = choice(N - 1);
            self.wait(place, N - 1, other);
        }
        self.wait(place, leg, pair);
    }

    /// Early walkers come first, and those with much still to earn. Any rule would do that does not see the outcome.
    #[inline]
    fn wait(&mut self, place: u32, leg: usize, pair: u32) {
        if pair != NEVER_TAKEN {
            let walker = &self.places[place as usize];
            let rank = (f64::from(walker.number + 1) / walker.legs[leg].weight.sqrt()) as f32;
            let entry = u64::from(rank.to_bits()) << 32 | u64::from(place) << 1 | leg as u64;
            self.waiting[pair as usize].push(Reverse(entry));
        }
    }

    #[inline]
    fn serve(&mut self, step: Move) {
        let Some(Reverse(entry)) = self.waiting[step.pair as usize].pop() else {
            return;
        };
        let (place, leg) = (entry as u32 >> 1, entry as usize & 1);
        let walker = &mut self.places[place as usize];
        self.replay
            .scoring
            .advance(&mut walker.legs[leg], step.reward, step.next());
        let progress = walker.legs[leg];
        if walker.are_together {
            walker.legs = [progress; N];
        }
        let goes_on = progress.weight >= walker.negligible && !progress.is_cut_off;
        if let Some(next) = step.next().filter(|_| goes_on) {
            return self.arrive(place, leg, next);
        }
        walker.unfinished -= if walker.are_together { N } else { 1 };
        if walker.unfinished == 0 {
            self.record(place);
            self.free.push(place);
        }
    }

    fn record(&mut self, place: u32) {
        let walker = self.places[place as usize];
        match (self.margins_of(&walker), &mut self.walked) {
            (Ok(margins), Ok(sample)) => sample.add(walker.number.into(), margins),
            (Err(fault), Ok(_)) => self.walked = Err(fault),
            (_, Err(_)) => {}
        }
    }

    /// Twins that are stuck together may still part, so each counts at its worst.
    fn margins_of(&self, walker: &Walker<N>) -> Result<[f64; 2], OutOfRange> {
        let scoring = &self.replay.scoring;
        let (own, range) = (scoring.possible(&walker.legs[0])?, scoring.range);
        Ok(match walker.legs.get(1) {
            Some(twin) => margins(
                own - scoring.possible(twin)?,
                Interval::around(0.0, range.width()),
            ),
            None => margins(own, range),
        })
    }
}
