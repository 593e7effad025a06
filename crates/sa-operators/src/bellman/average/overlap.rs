//! How much the next-state distributions of any two pairs have in common.

use crate::Mdp;

/// Every two pairs are compared if that reads no more outcomes than this.
const MOST_WORK: usize = 200_000_000;

/// A lower bound on `Σ min(p(s'|q), p(s'|q'))`, for all pairs `q` and `q'`.
pub(super) struct Overlap {
    pub least: f64,
    /// Two pairs that overlap so little, unless the model is too large to compare them all.
    pub pairs: Option<[usize; 2]>,
}

impl Overlap {
    /// The search stops at an overlap below `negligible`, and then claims none.
    pub fn of(mdp: &Mdp, negligible: f64) -> Self {
        let rows: Vec<_> = (0..mdp.pair_count()).map(|pair| row(mdp, pair)).collect();
        let entries: usize = rows.iter().map(Vec::len).sum();
        let found = if entries.saturating_mul(rows.len()) / 2 <= MOST_WORK {
            two_by_two(&rows, mdp.end(), negligible)
        } else {
            common_to_all(&rows, mdp.end())
        };
        let widest = (0..rows.len()).map(|pair| mdp.outcomes(pair).len()).max();
        let rounding = 2.0 * (widest.unwrap_or(0) + 2) as f64 * f64::EPSILON;
        Self {
            least: found.least.min(1.0) * (1.0 - rounding),
            ..found
        }
    }
}

/// A pair's next states, each once, with their probabilities.
fn row(mdp: &Mdp, pair: usize) -> Vec<(usize, f64)> {
    let mut row: Vec<_> = (mdp.outcomes(pair).map(|o| (o.next, o.probability))).collect();
    row.sort_by_key(|&(next, _)| next);
    let merged = |same: &[(usize, f64)]| (same[0].0, same.iter().map(|entry| entry.1).sum());
    row.chunk_by(|a, b| a.0 == b.0).map(merged).collect()
}

fn two_by_two(rows: &[Vec<(usize, f64)>], states: usize, negligible: f64) -> Overlap {
    let mut found = Overlap {
        least: 1.0,
        pairs: None,
    };
    let mut dense = vec![0.0; states];
    for (first, row) in rows.iter().enumerate() {
        for &(next, probability) in row {
            dense[next] = probability;
        }
        for (second, other) in rows.iter().enumerate().skip(first + 1) {
            let shared: f64 = other.iter().map(|&(next, p)| p.min(dense[next])).sum();
            if shared < found.least {
                found.least = shared;
                found.pairs = Some([first, second]);
            }
            if shared < negligible {
                return Overlap {
                    least: 0.0,
                    ..found
                };
            }
        }
        for &(next, _) in row {
            dense[next] = 0.0;
        }
    }
    found
}

/// `Σ min_q p(s'|q)`, which is what all the pairs share.
fn common_to_all(rows: &[Vec<(usize, f64)>], states: usize) -> Overlap {
    let mut by_state = vec![(0, 1.0_f64); states];
    for &(next, probability) in rows.iter().flatten() {
        let (count, least) = by_state[next];
        by_state[next] = (count + 1, least.min(probability));
    }
    let common = by_state.iter().filter(|(count, _)| *count == rows.len());
    Overlap {
        least: common.map(|(_, least)| least).sum(),
        pairs: None,
    }
}
