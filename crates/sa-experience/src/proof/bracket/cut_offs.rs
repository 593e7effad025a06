//! What a step that was cut off may have gone on to.

use sa_theory::mean::{Atom, upper_mean};

use super::{Side, backup::Later};
use crate::proof::counted::Edge;

impl Side<'_> {
    /// `M` of claim B4, or `u_W` of claim B5. A bound on the value that follows a pair's cut-offs, or 0 if it has
    /// none. `slope` is told each state that the bound rests on, with the weight.
    #[inline]
    pub fn after_cut_off(&self, pair: usize, later: Later, mut slope: impl FnMut(u32, f64)) -> f64 {
        if self.model.cut_off_edge(pair).is_none() {
            return 0.0;
        }
        let peak = later.best_state;
        let distance = self.levels.onward.get(pair).filter(|it| it.is_finite());
        let edges = distance.map_or(&[][..], |_| self.model.onward_edges(pair));
        let onward: f64 = edges.iter().map(|edge| edge.share).sum();
        let atom = |edge: &Edge| Atom {
            value: later.values[edge.next as usize],
            weight: edge.share / onward,
        };
        let atoms: Vec<_> = edges.iter().map(atom).collect();
        let found = distance.map(|&distance| upper_mean(&atoms, peak.value, distance, None));
        let bound = found.map_or(peak.value, |found| found.bound);
        if self.model.known.cut_offs_may_end && bound < 0.0 {
            slope(self.model.end() as u32, 1.0);
            return 0.0;
        }

        let mut at_peak = 1.0;
        if let Some(found) = found {
            let total: f64 = atoms.iter().map(|&atom| found.probability(atom)).sum();
            let kept = if found.is_at(peak.value) {
                total.min(1.0)
            } else {
                1.0
            };
            for (edge, &atom) in edges.iter().zip(&atoms).filter(|_| total > 0.0) {
                slope(edge.next, found.probability(atom) * kept / total);
            }
            at_peak -= kept;
        }
        slope(peak.state, at_peak);
        bound
    }
}
