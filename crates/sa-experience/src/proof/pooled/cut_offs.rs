//! What the expansion misses by sending each step that was cut off where the others of its pair went on to.

use super::expansion::{Expansion, Views, error_of_mean};
use crate::{Interval, proof::counted::Edge};

impl Expansion<'_> {
    /// Claim P13, `H`. Bounds the deviation of a pair's cut-offs, if it has any, and the value that follows them. The
    /// deviations of its other edges must have been bounded.
    pub fn bound_cut_offs(&mut self, pair: usize, views: &Views) {
        let model = self.model;
        if model.cut_off_edge(pair).is_none() {
            return;
        }
        let rounding = Interval::around(0.0, self.rounding_of(pair));
        let mean_of = |ranges: &[Interval]| {
            let terms = model.onward(pair).map(|(next, share)| ranges[next] * share);
            terms.fold(rounding, |total, term| total + term)
        };
        let [(values, hull), (centred, centred_hull)] = views;
        let mean = mean_of(values);
        let mut within = *hull - mean;

        let onward = model.onward_share(pair);
        if onward > 0.0 {
            // The deviations have the mean 0, so that of the steps that go on is set by that of the end.
            let index = model.edge_range(pair).start + model.onward_edges(pair).len();
            let ending = (index + 1..model.edge_range(pair).end).next();
            let of_end = ending.map(|end| self.deviations[end] * model.edges[end].share);
            self.deviations[index] = (rounding - of_end.unwrap_or_default()) * (1.0 / onward);
            within = within.intersect(*centred_hull - mean_of(centred));
        }

        let possible = within.hull(model.known.unseen - mean);
        let mut later = possible;
        if let Some(&distance) = self.levels.onward.get(pair).filter(|it| it.is_finite()) {
            let (mut variance, mut seen) = (f64::INFINITY, Interval::ALL);
            for (view, _) in views {
                let mean = mean_of(view);
                let square = |next: usize| (view[next] + -mean.middle()).magnitude().powi(2);
                variance = variance.min(
                    model
                        .onward(pair)
                        .map(|(next, share)| share * square(next))
                        .sum(),
                );
                let shown = model.onward(pair).map(|(next, _)| view[next]);
                seen = seen.intersect(shown.fold(Interval::EMPTY, Interval::hull) - mean);
            }
            later = error_of_mean(variance, seen, possible, distance) + rounding;
        }
        if model.known.cut_offs_may_end {
            later = later.hull(-mean);
        }
        self.after_cut_offs[pair] = self.after_cut_offs[pair].intersect(later);
    }

    /// Claim P13, `h`. The range of what each of an edge's targets lacks for having been cut off. It may differ
    /// between them.
    #[inline]
    pub fn hidden(&self, pair: usize, edge: usize) -> Interval {
        if self.model.edges[edge].is_cut_off {
            self.after_cut_offs[pair] * self.model.known.discount
        } else {
            Interval::default()
        }
    }

    /// Claim P13. The range of what a pair's mean target lacks.
    pub fn hidden_mean(&self, pair: usize) -> Interval {
        let discount = self.model.known.discount;
        let lacks = |edge: &Edge| self.after_cut_offs[pair] * (discount * edge.share);
        self.counted
            .cut_off_edge(pair)
            .map(lacks)
            .unwrap_or_default()
    }
}
