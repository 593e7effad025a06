//! RVI Q-learning, which contracts the span where next-state distributions overlap.

use ndarray::Array1;
use sa_core::{InsteadOfContraction, Norm};

use super::{AverageQLearning, LEAST_GAP, Offset, overlap::Overlap, solved};
use crate::{Criterion, Mdp, ModelSampler, OperatorError, bellman::exact::Exact};

impl AverageQLearning {
    /// Relative value iteration: every pair moves towards `r + V(s') − V(s₀)`, where `s₀` is the first
    /// state. `V(s₀)` tends to the gain.
    ///
    /// Errors are in [half the span](Norm::half_span), so they bound the Q-values up to a constant. If
    /// any two pairs' next-state distributions overlap by `1 − λ`, it contracts by `λ`, and every
    /// theorem and envelope applies.
    ///
    /// # Errors
    ///
    /// If the model can end, its best gain differs between states, or it cannot be solved.
    pub fn rvi(mdp: Mdp) -> Result<Self, OperatorError> {
        let solution = solved(&mdp)?;
        let reference = mdp.state_of(0);
        let gain = solution.gain[reference];
        let level = gain - solution.bias.values[reference];
        let overlap = Overlap::of(&mdp, LEAST_GAP);
        let instead = (overlap.least < LEAST_GAP).then(|| too_little(&mdp, &overlap));
        let weights = vec![1.0; mdp.pair_count()];
        let mut exact = Exact {
            norm: Norm::half_span(mdp.pair_count())?,
            fixed_point: Array1::from(solution.bias.q_values) + level,
            error: solution.bias.error_bound,
            sampler: ModelSampler::under(mdp, Criterion::Average)?,
        };
        if instead.is_none() {
            let ends = Self::residuals(&exact, gain).into_iter();
            let (low, high) = ends.fold((f64::MAX, f64::MIN), |all, (low, high)| {
                (all.0.min(low), all.1.max(high))
            });
            exact.error = (high - low) / 2.0 / overlap.least;
        }
        Ok(Self {
            reference,
            offset: Offset::ReferenceValue,
            norm: exact.norm.clone(),
            fixed_point: exact.fixed_point.clone(),
            contraction_factor: (1.0 - overlap.least).next_up().min(1.0_f64.next_down()),
            noise: Self::noise(&exact, &weights, instead),
            exact,
        })
    }
}

fn too_little(mdp: &Mdp, overlap: &Overlap) -> InsteadOfContraction {
    let name = |pair: usize| {
        let state = mdp.state_name(mdp.state_of(pair));
        format!("state {state}, action {}", mdp.action_name(pair))
    };
    let found = match overlap.pairs.map(|pairs| pairs.map(name)) {
        Some([first, second]) => format!("those of {first} and of {second} do not"),
        None => {
            "the model is too large to compare them all, and no state follows every pair".into()
        }
    };
    InsteadOfContraction::Nothing {
        needs: format!(
            "the next-state distributions of any two pairs to overlap (by at least \
             {LEAST_GAP:e}), but {found}"
        ),
    }
}
