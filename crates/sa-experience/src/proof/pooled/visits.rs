//! The counted chain's visits from every state at once, for models small enough to hold them.

use sa_mdp::solve::Chain;

use crate::{Interval, policy::Shares, proof::counted::Counted};

/// The most states for which the table is made. Its time grows with their cube.
pub(super) const MOST_STATES: usize = 1_000;

/// `R = (I − γP)⁻¹` by rows, and then a row of zeros for the end.
pub(super) struct VisitTable {
    states: usize,
    entries: Vec<f64>,
    /// If `η = (I − γP)D`, no entry of the computed `Rη` is further from `D` than this times the
    /// largest entries of `D` and `η` together.
    pub defect: f64,
}

impl VisitTable {
    /// `R` of claim P1, and the bound on `e` of claim P7.
    pub fn new(model: &Counted, policy: &Shares) -> Self {
        let states = model.end();
        let moves = |state| {
            policy.taken(model, state).flat_map(|(pair, share)| {
                let edges = model
                    .edges_of(pair)
                    .iter()
                    .filter(|edge| (edge.next as usize) < states);
                edges.map(move |edge| (edge.next as usize, share * edge.share))
            })
        };
        let mut entries = vec![0.0; (states + 1) * states];
        for state in 0..states {
            entries[state * states + state] = 1.0;
            for (next, share) in moves(state) {
                entries[state * states + next] -=
                    model.known.discount.min(Chain::LARGEST_DISCOUNT) * share;
            }
        }
        invert(&mut entries[..states * states], states);

        let all_moves: Vec<Vec<_>> = (0..states).map(|state| moves(state).collect()).collect();
        let mut defect: f64 = 0.0;
        for (start, row) in entries.chunks_exact(states).take(states).enumerate() {
            let mut residual = row.to_vec();
            residual[start] -= 1.0;
            for (&visits, moves) in row.iter().zip(&all_moves) {
                for &(next, share) in moves {
                    residual[next] -= model.known.discount * share * visits;
                }
            }
            let size = |row: &[f64]| row.iter().map(|entry| entry.abs()).sum::<f64>();
            let error = size(&residual) + 8.0 * (states + 8) as f64 * f64::EPSILON * size(row);
            defect = defect.max(if error.is_nan() { f64::INFINITY } else { error });
        }
        Self {
            states,
            entries,
            defect,
        }
    }

    pub fn row(&self, state: usize) -> &[f64] {
        &self.entries[state * self.states..][..self.states]
    }

    /// The mean of some rows, with weights that sum to 1.
    pub fn mix(&self, rows: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut mixed = vec![0.0; self.states];
        for (state, weight) in rows {
            for (total, entry) in mixed.iter_mut().zip(self.row(state)) {
                *total += weight * entry;
            }
        }
        mixed
    }
}

/// Intervals by their middles and radii, in which form sums over them use the vector unit.
pub(super) struct Ranges {
    middles: Vec<f64>,
    radii: Vec<f64>,
}

impl Ranges {
    pub fn new(intervals: &[Interval]) -> Self {
        Self {
            middles: intervals.iter().map(|range| range.middle()).collect(),
            radii: intervals.iter().map(|range| range.width() / 2.0).collect(),
        }
    }

    /// The range of `(a − b)·x`.
    pub fn difference(&self, a: &[f64], b: &[f64]) -> Interval {
        const LANES: usize = 4;
        let mut middle = [0.0; LANES];
        let mut radius = [0.0; LANES];
        let length = self.middles.len();
        let (a, b, radii) = (&a[..length], &b[..length], &self.radii[..length]);
        let mut add = |lane: usize, index: usize| {
            let weight = a[index] - b[index];
            middle[lane] += weight * self.middles[index];
            radius[lane] += weight.abs() * radii[index];
        };
        for block in 0..length / LANES {
            for lane in 0..LANES {
                add(lane, block * LANES + lane);
            }
        }
        for index in length / LANES * LANES..length {
            add(0, index);
        }
        Interval::around(middle.iter().sum(), radius.iter().sum())
    }
}

/// Gauss–Jordan elimination in place. The diagonal dominates, so no rows need be swapped.
fn invert(matrix: &mut [f64], size: usize) {
    let mut pivot_row = vec![0.0; size];
    for pivot in 0..size {
        pivot_row.copy_from_slice(&matrix[pivot * size..][..size]);
        let scale = 1.0 / std::mem::replace(&mut pivot_row[pivot], 1.0);
        for entry in &mut pivot_row {
            *entry *= scale;
        }
        for (index, row) in matrix.chunks_exact_mut(size).enumerate() {
            if index == pivot {
                row.copy_from_slice(&pivot_row);
            } else if row[pivot] != 0.0 {
                let factor = std::mem::replace(&mut row[pivot], 0.0);
                for (entry, above) in row.iter_mut().zip(&pivot_row) {
                    *entry -= factor * above;
                }
            }
        }
    }
}
