//! The slopes of a pair's bound in the values, which Newton's method follows.

use crate::proof::bracket::{
    Side,
    backup::{Backups, Later},
};

impl Side<'_> {
    /// Adds the moves of the distribution that attains a pair's bound, which are the bound's slopes.
    #[inline]
    pub fn add_moves(
        &self,
        (pair, weight): (Option<usize>, f64),
        later: Later,
        bounds: &Backups,
        moves: &mut Vec<(u32, f64)>,
    ) {
        let Some(pair) = pair else {
            return moves.push((self.untried(later.peak).state, weight));
        };
        let top = self.pair_top(pair, later.peak);
        let found = bounds.of(pair);
        let first = moves.len();
        let hidden = self.after_cut_off(pair, later, |state, share| moves.push((state, share)));
        let shown = moves.len();
        let (mut total, mut cut_off) = (0.0, 0.0);
        moves.extend(self.model.edges_of(pair).iter().map(|edge| {
            let next = later.after(edge, hidden);
            let mut share = 0.0;
            self.atoms(edge, next, top.value, |atom| {
                share += found.probability(atom)
            });
            total += share;
            // A target that was cut down to the top moves with it.
            let is_cut = self.target(edge, next) > top.value;
            if edge.is_cut_off && !is_cut {
                cut_off = std::mem::take(&mut share);
            }
            (if is_cut { top.state } else { edge.next }, share)
        }));
        for (_, share) in &mut moves[first..shown] {
            *share *= cut_off;
        }
        // Mass goes to the top only if the search for `ν` stopped there.
        let kept = if found.is_at(top.value) {
            total.min(1.0)
        } else {
            1.0
        };
        let scale = if total > 0.0 {
            weight * kept / total
        } else {
            0.0
        };
        for (_, share) in &mut moves[first..] {
            *share *= scale;
        }
        moves.push((top.state, weight * (1.0 - kept)));
    }
}
