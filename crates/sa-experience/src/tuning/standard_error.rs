//! The usual standard error of a policy's counted value, by the delta method. It is no guarantee.

use crate::{StartFrom, policy::Shares, proof::events::Events};

impl Events<'_> {
    /// Each pair adds the variance of its mean target times the square of its visits, and a start that was drawn adds
    /// that of its mean value. If the policy `is_logged`, its shares were counted too, so each state's actions are
    /// taken as one. With a horizon a sample errs at every step at once, so those errors are added first.
    pub fn standard_error(&self, policy: &Shares, is_logged: bool, values: &[f64]) -> f64 {
        let model = &*self.guessed;
        let visits = policy.chain(model).visits(&self.start, 1e-9);
        let (pairs, edges) = (model.one_step().pairs.len(), model.one_step().edges.len());
        // By pair and by edge: the visits, and the mean target's offset times them.
        let (mut weights, mut offsets) = (vec![0.0; pairs], vec![0.0; edges]);
        for state in model.states() {
            for (pair, share) in policy.taken(model, state) {
                let centre = if is_logged {
                    values[state]
                } else {
                    model.mean_target(pair, values)
                };
                weights[pair % pairs] += visits[state] * share;
                for (index, edge) in model.edge_range(pair).zip(model.edges_of(pair)) {
                    let target = edge.mean + model.known.discount * values[edge.next as usize];
                    offsets[index % edges] += visits[state] * share * (target - centre);
                }
            }
        }
        let mut variance = 0.0;
        for (pair, weight) in weights.iter().enumerate() {
            // A step that was cut off does not show its target.
            let cut_off = self.model.cut_off_edge(pair).map_or(0.0, |edge| edge.share);
            let samples = model.pairs[pair].samples * (1.0 - cut_off);
            for (index, edge) in model.edge_range(pair).zip(model.edges_of(pair)) {
                let square = weight.powi(2) * edge.variance + offsets[index].powi(2);
                variance += edge.share * square / samples.max(1.0);
            }
        }
        if let StartFrom::Episodes(episodes) = self.start_from
            && self.budget.start > 0.0
        {
            let firsts = || self.start.iter().zip(values);
            let mean: f64 = firsts().map(|(share, value)| share * value).sum();
            let squares = firsts().map(|(share, value)| share * (value - mean).powi(2));
            variance += squares.sum::<f64>() / episodes as f64;
        }
        variance.sqrt()
    }
}
