//! How errors in a state's entries move its value: the largest entry, or by claim M10 another convex one.

use std::ops::Range;

use sa_core::{ConvexValue, Tabular};

use super::dynamics::Dynamics;

/// So many entries have every corner of their box tried together.
const TRIED_TOGETHER: usize = 4;

/// A state's value at `x̂`.
#[derive(Clone, Debug)]
pub(super) struct Tangent {
    pub value: f64,
    /// `π`: the pairs that have a slope there, with their slopes.
    pub taken: Vec<(usize, f64)>,
    /// The most that rounding moves the values that one step takes.
    pub rounding: f64,
}

impl Tangent {
    /// `best` is the pair with the largest entry, unless the state has none.
    pub fn new(table: &Tabular, state: usize, best: Option<usize>) -> Self {
        let Some(value) = table.value.as_ref().filter(|_| best.is_some()) else {
            return Self {
                value: best.map_or(0.0, |pair| table.fixed_point[pair]),
                taken: best.into_iter().map(|pair| (pair, 1.0)).collect(),
                rounding: 0.0,
            };
        };
        let pairs = table.first_pairs[state]..table.first_pairs[state + 1];
        let (entries, mut slopes) = (&table.fixed_point[pairs.clone()], vec![0.0; pairs.len()]);
        let rounding = 4.0 * value.slopes(state, entries, &mut slopes);
        let mut taken: Vec<_> = pairs.zip(slopes).collect();
        taken.retain(|&(_, slope)| slope > f64::EPSILON);
        let total: f64 = taken.iter().map(|(_, slope)| slope).sum();
        for (_, slope) in &mut taken {
            *slope /= total;
        }
        Self {
            value: value.of(state, entries),
            taken,
            rounding,
        }
    }

    /// The mean under `π` of a number for each pair.
    pub fn mean(&self, of: impl Fn(usize) -> f64) -> f64 {
        self.taken.iter().map(|&(q, share)| share * of(q)).sum()
    }
}

impl Dynamics {
    /// By state: `γ` times the most that its value is above that at `x̂`, if each pair is at most `above`.
    pub fn highest_values(&self, above: impl Fn(usize) -> f64) -> Vec<f64> {
        self.value_errors(above, f64::max)
    }

    /// The least, if each pair is at most `below`.
    pub fn lowest_values(&self, below: &[f64]) -> Vec<f64> {
        self.value_errors(|q| -below[q], f64::min)
    }

    /// `outermost` of the errors bounds a value that overflows.
    fn value_errors(
        &self,
        error: impl Fn(usize) -> f64,
        outermost: fn(f64, f64) -> f64,
    ) -> Vec<f64> {
        let mut entries = Vec::new();
        let of_state = |(state, pairs): (usize, Range<usize>)| {
            let change = match self.table.value.as_deref().filter(|_| !pairs.is_empty()) {
                None => pairs.map(|q| error(q) - self.gaps[q]).reduce(f64::max),
                Some(value) => (self.change(value, state, &error, &mut entries))
                    .or_else(|| pairs.map(&error).reduce(outermost)),
            };
            // At discount 0 even an infinite error counts for nothing.
            let change = change.filter(|_| self.table.discount > 0.0);
            change.map_or(0.0, |change| self.table.discount * change)
        };
        self.table.states().enumerate().map(of_state).collect()
    }

    /// `V(x̂ + error) − V(x̂)`, if all of that is finite. `entries` is room to work in.
    fn change(
        &self,
        value: &dyn ConvexValue,
        state: usize,
        error: impl Fn(usize) -> f64,
        entries: &mut Vec<f64>,
    ) -> Option<f64> {
        let pairs = self.table.first_pairs[state]..self.table.first_pairs[state + 1];
        entries.clear();
        entries.extend(pairs.map(|q| self.table.fixed_point[q] + error(q)));
        let change = value.of(state, entries) - self.tangents[state].value;
        (change + entries.iter().sum::<f64>())
            .is_finite()
            .then_some(change)
    }

    /// By state: `γ` times the mean error under `π`.
    pub fn policy_errors(&self, errors: &[f64]) -> Vec<f64> {
        let of_state = |tangent: &Tangent| self.table.discount * tangent.mean(|q| errors[q]);
        self.tangents.iter().map(of_state).collect()
    }

    /// Takes the errors of `y` to what [`highest_values`](Self::highest_values) gives of `y + Δ`, for any `Δ`
    /// within `leads`. It is monotone and convex.
    pub fn highest_with_leads(&self, leads: &[f64]) -> impl Fn(&[f64]) -> Vec<f64> {
        let bends = self.table.value.as_deref().map(|value| {
            let of_state = |(state, pairs)| self.bend(value, state, pairs, leads);
            Vec::from_iter(self.table.states().enumerate().map(of_state))
        });
        move |errors| match &bends {
            None => self.highest_values(|q| errors[q] + leads[q]),
            Some(bends) => (self.highest_values(|q| 2.0 * errors[q]).iter().zip(bends))
                .map(|(value, bend)| (value + self.table.discount * bend) / 2.0)
                .collect(),
        }
    }

    /// The most that `V(x̂ + 2Δ)` is above its tangent, for `|Δ| ≤ leads`.
    fn bend(
        &self,
        value: &dyn ConvexValue,
        state: usize,
        pairs: Range<usize>,
        leads: &[f64],
    ) -> f64 {
        let (parts, mut entries) = (pairs.len().div_ceil(TRIED_TOGETHER) as f64, Vec::new());
        let of_part = |first: usize| {
            let part = first..pairs.end.min(first + TRIED_TOGETHER);
            let of_corner = |corner: u32| {
                let error = |q: usize| match part.contains(&q) {
                    true if corner >> (q - first) & 1 == 1 => 2.0 * parts * leads[q],
                    true => -2.0 * parts * leads[q],
                    false => 0.0,
                };
                let change = self.change(value, state, error, &mut entries);
                change.unwrap_or_else(|| pairs.clone().map(error).fold(0.0, f64::max))
                    - self.tangents[state].mean(error)
            };
            (0..1 << part.len()).map(of_corner).fold(0.0, f64::max) / parts
        };
        pairs.clone().step_by(TRIED_TOGETHER).map(of_part).sum()
    }
}
