//! The Q-values of one state in each lane. The lanes' states may have different numbers of actions.

use sa_core::kernel::Lane;

use super::{
    table::View,
    walk::{State, Step},
};
use crate::{
    Mdp, ModelDraws,
    draw::{Gather, Words, locate_in},
};

/// How far past the end of a table a row may be read.
pub(super) fn padding(mdp: &Mdp) -> usize {
    let actions = mdp.live_states().map(|state| mdp.pairs(state).len());
    actions.max().unwrap_or(0) + 4
}

pub(super) struct Row<'a, L: Lane> {
    /// The first four stay in registers. Any more are read again whenever they are needed.
    head: [L::Float; 4],
    table: View<'a, L>,
    at: State<L>,
    /// Whether the model has a state with more than four actions.
    is_long: bool,
    sign: f64,
}

impl<'a, L: Gather> Row<'a, L> {
    #[inline(always)]
    pub fn new(model: &ModelDraws, table: View<'a, L>, at: State<L>) -> Self {
        Self::with_head(model, table, at, table.fours(&at.place))
    }

    /// That of a step's next state, from its `head` before the step's pair was set to `new`.
    #[inline(always)]
    pub fn after(
        model: &ModelDraws,
        table: View<'a, L>,
        step: &Step<L>,
        mut head: [L::Float; 4],
        new: L::Float,
    ) -> Self {
        for (action, q) in head.iter_mut().enumerate() {
            let pair = L::wrapping_add(step.next.first, table.lane.splat_word(action as u64));
            *q = L::select(L::equal_word(pair, step.pair), new, *q);
        }
        Self::with_head(model, table, step.next, head)
    }

    #[inline(always)]
    pub fn with_head(
        model: &ModelDraws,
        table: View<'a, L>,
        at: State<L>,
        head: [L::Float; 4],
    ) -> Self {
        let is_long = model.pairs.longest > 4;
        let sign = model.sign;
        Self {
            head,
            table,
            at,
            is_long,
            sign,
        }
    }

    /// Calls `visit(action, where there is such an action, its Q-value)` for each in order.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(L::Word, L::Mask, L::Float)) {
        let lane = self.table.lane;
        visit(lane.splat_word(0), lane.splat_mask(true), self.head[0]);
        self.for_others(visit);
    }

    /// The same, but for the first action, which every state that is entered has.
    #[inline(always)]
    fn for_others(&self, mut visit: impl FnMut(L::Word, L::Mask, L::Float)) {
        self.visit_from(1, &self.head[1..], &mut visit);
        if self.is_long {
            std::hint::cold_path();
            let actions = self.at.actions;
            let longest = L::words(&actions).iter().fold(0, |top, &it| it.max(top));
            for first in (1..longest.div_ceil(4)).map(|four| 4 * four) {
                let places = L::wrapping_add(self.at.place, self.table.lane.splat_word(first));
                self.visit_from(first, &self.table.fours(&places), &mut visit);
            }
        }
    }

    #[inline(always)]
    fn visit_from(
        &self,
        first: u64,
        values: &[L::Float],
        visit: &mut impl FnMut(L::Word, L::Mask, L::Float),
    ) {
        for (place, &q) in values.iter().enumerate() {
            let action = self.table.lane.splat_word(first + place as u64);
            visit(action, L::less_word(action, self.at.actions), q);
        }
    }

    /// The greatest, or for costs the least.
    #[inline(always)]
    pub fn best(&self) -> L::Float {
        let sign = self.table.lane.splat(self.sign);
        let mut best = sign * self.head[0];
        self.for_others(
            #[inline(always)]
            |_, exists, q| best = L::select(exists, L::max(best, sign * q), best),
        );
        sign * best
    }

    #[inline(always)]
    pub fn mean(&self) -> L::Float {
        /// An integer in the low bits of this number adds itself to it.
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        let lane = self.table.lane;
        let mut sum = self.head[0];
        self.for_others(
            #[inline(always)]
            |_, exists, q| sum = L::select(exists, sum + q, sum),
        );
        let count = L::from_bits(self.at.actions | lane.splat_word(TWO_TO_52.to_bits()));
        // The division need not wait for the sum.
        sum * (lane.splat(1.0) / (count - lane.splat(TWO_TO_52)))
    }

    /// The sum of each times its pair's share. The shares must be [padded](padding).
    #[inline(always)]
    pub fn weighted_by(&self, shares: &[f64]) -> L::Float {
        let shares = View::new(self.table.lane, shares);
        let mut sum = self.table.lane.splat(0.0);
        self.for_each(
            #[inline(always)]
            |action, exists, q| {
                let share = shares.get(&L::wrapping_add(self.at.first, action));
                sum = L::select(exists, sum + q * share, sum);
            },
        );
        sum
    }

    /// The Q-value of an action.
    #[inline(always)]
    pub fn at(&self, action: L::Word) -> L::Float {
        if self.is_long {
            std::hint::cold_path();
            return self.table.get(&L::wrapping_add(self.at.place, action));
        }
        let mut value = self.head[0];
        for (place, &q) in self.head.iter().enumerate().skip(1) {
            let is_it = L::equal_word(action, self.table.lane.splat_word(place as u64));
            value = L::select(is_it, q, value);
        }
        value
    }

    /// The first best action, or where `evenly` is true any of the best, for which a tie takes a word. It is 0 if
    /// none is a number.
    #[inline(always)]
    pub fn best_action(&self, evenly: L::Mask, rng: &mut impl Words<L>) -> L::Word {
        let lane = self.table.lane;
        let (zero, one, sign) = (
            lane.splat_word(0),
            lane.splat_word(1),
            lane.splat(self.sign),
        );
        let lowest = lane.splat(f64::NEG_INFINITY);
        let (mut best, mut second, mut picked) = (sign * self.head[0], lowest, zero);
        self.for_others(
            #[inline(always)]
            |action, exists, q| {
                let score = L::select(exists, sign * q, lowest);
                picked = L::select_word(L::less(best, score), action, picked);
                second = L::max(second, L::min(best, score));
                best = L::max(best, score);
            },
        );
        let is_tied = L::equal(best, second) & evenly;
        if L::bitmask(is_tied) == 0 {
            return picked;
        }
        std::hint::cold_path();
        let (best, mut count, mut seen) = (sign * best, zero, zero);
        self.for_each(
            #[inline(always)]
            |_, exists, q| {
                count = L::select_word(
                    exists & L::equal(q, best),
                    L::wrapping_add(count, one),
                    count,
                );
            },
        );
        let (drawn, _) = locate_in(lane, rng.word_for(is_tied), count);
        self.for_each(
            #[inline(always)]
            |action, exists, q| {
                let is_best = is_tied & exists & L::equal(q, best);
                picked = L::select_word(is_best & L::equal_word(seen, drawn), action, picked);
                seen = L::select_word(is_best, L::wrapping_add(seen, one), seen);
            },
        );
        picked
    }
}
