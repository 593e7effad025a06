//! The model as seen from its computed fixed point `x̂`. Everything here is an error `x − x̂`.

use sa_core::{Tabular, norms::largest};

/// For each pair, how far an iterate may be above `x̂` and below it. Either may be negative.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub above: Vec<f64>,
    pub below: Vec<f64>,
}

impl Extent {
    pub fn uniform(dim: usize, radius: f64) -> Self {
        Self {
            above: vec![radius; dim],
            below: vec![radius; dim],
        }
    }

    /// Both sides of every pair.
    pub fn sides(&self) -> impl Iterator<Item = f64> {
        self.above.iter().chain(&self.below).copied()
    }

    /// `combine(ours, theirs)` on both sides of every pair.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let side = |ours: &[f64], theirs: &[f64]| {
            let both = ours.iter().zip(theirs);
            both.map(|(&ours, &theirs)| combine(ours, theirs)).collect()
        };
        Self {
            above: side(&self.above, &other.above),
            below: side(&self.below, &other.below),
        }
    }

    /// The same, moved outwards by `margins`.
    pub fn widened(&self, margins: &[f64]) -> Self {
        let side = |side: &[f64]| side.iter().zip(margins).map(|(x, by)| x + by).collect();
        Self {
            above: side(&self.above),
            below: side(&self.below),
        }
    }

    /// The part of it that is within `other`. A NaN stays, so that it fails every later check.
    pub fn within(&self, other: &Self) -> Self {
        self.with(
            other,
            |ours, theirs| if theirs < ours { theirs } else { ours },
        )
    }
}

/// The model, with the policy `π` that is greedy for `x̂`.
#[derive(Clone, Debug)]
pub(super) struct Dynamics {
    pub table: Tabular,
    /// By state: the pair that `π` takes, unless it has none.
    pub policy: Vec<Option<usize>>,
    /// By pair: the pair that `π` takes in its state.
    pub best: Vec<usize>,
    /// By pair: `x̂(best) − x̂`.
    pub gaps: Vec<f64>,
    /// By outcome: its target at `x̂`, less its pair's `x̂`.
    pub surprises: Vec<f64>,
    /// By pair: the most that rounding has moved one of those, or their mean.
    pub rounding: Vec<f64>,
    /// By pair: `ρ ≥ |Tx̂ − x̂|`.
    pub residuals: Vec<f64>,
    /// The largest `μ`, which is 1 if every pair is drawn at each step.
    pub top_rate: f64,
    /// By pair: `μ` over the largest.
    pub rates: Vec<f64>,
    /// Where every iterate surely is.
    pub sure: Extent,
}

impl Dynamics {
    pub fn new(table: Tabular) -> Self {
        let (dim, values) = (table.dim(), &table.fixed_point);
        let greedy =
            |pairs: std::ops::Range<usize>| pairs.max_by(|&a, &b| values[a].total_cmp(&values[b]));
        let policy: Vec<_> = table.states().map(greedy).collect();
        let best: Vec<_> = (table.states().zip(&policy))
            .flat_map(|(pairs, best)| pairs.filter_map(|_| *best))
            .collect();
        let (mut surprises, mut rounding, mut residuals) = (Vec::new(), Vec::new(), Vec::new());
        for (pair, own) in values.iter().enumerate() {
            let (mut mean, mut size) = (0.0, 0f64);
            for outcome in table.outcomes(pair) {
                let next = policy[outcome.next].map_or(0.0, |best| values[best]);
                let surprise = outcome.reward + table.discount * next - own;
                surprises.push(surprise);
                mean += outcome.probability * surprise;
                size = size.max(outcome.reward.abs() + next.abs() + own.abs());
            }
            let lost = (table.outcomes(pair).len() + 4) as f64 * f64::EPSILON * size;
            rounding.push(lost);
            residuals.push(mean.abs() + lost);
        }
        let rates = table.rates.clone().unwrap_or_else(|| vec![1.0; dim]);
        let top_rate = largest(rates.iter().copied());
        let mut dynamics = Self {
            gaps: (0..dim).map(|q| values[best[q]] - values[q]).collect(),
            rates: rates.iter().map(|rate| rate / top_rate).collect(),
            sure: Extent {
                above: values.iter().map(|x| table.range[1] - x).collect(),
                below: values.iter().map(|x| x - table.range[0]).collect(),
            },
            table,
            policy,
            best,
            surprises,
            rounding,
            residuals,
            top_rate,
        };
        dynamics.narrow_the_sure_extent();
        dynamics
    }

    pub fn dim(&self) -> usize {
        self.table.dim()
    }

    /// The multiplications of one pass over the model.
    pub fn sweep_work(&self) -> f64 {
        (self.table.outcomes.len() + 4 * self.dim()) as f64
    }

    pub fn start(&self) -> Extent {
        let errors = || self.table.start.iter().zip(&self.table.fixed_point);
        Extent {
            above: errors().map(|(x, own)| x - own).collect(),
            below: errors().map(|(x, own)| own - x).collect(),
        }
    }

    /// By state: `γ` times the error of its value, where each pair has the error `error(pair)`.
    pub fn value_errors(&self, error: impl Fn(usize) -> f64) -> Vec<f64> {
        let of_state = |pairs: std::ops::Range<usize>| {
            let best = pairs.map(|q| error(q) - self.gaps[q]).reduce(f64::max);
            // At discount 0 even an infinite error counts for nothing.
            best.filter(|_| self.table.discount > 0.0)
                .map_or(0.0, |best| self.table.discount * best)
        };
        self.table.states().map(of_state).collect()
    }

    /// The same for the pairs of `π` alone.
    pub fn policy_errors(&self, errors: &[f64]) -> Vec<f64> {
        let of_state = |best: &Option<usize>| best.map_or(0.0, |q| self.table.discount * errors[q]);
        self.policy.iter().map(of_state).collect()
    }

    /// The mean of `by_state` over a pair's next states.
    #[inline]
    pub fn mean_next(&self, pair: usize, by_state: &[f64]) -> f64 {
        let outcomes = self.table.outcomes(pair).iter();
        outcomes.map(|o| o.probability * by_state[o.next]).sum()
    }

    pub fn surprises(&self, pair: usize) -> &[f64] {
        &self.surprises[self.table.first_outcomes[pair]..self.table.first_outcomes[pair + 1]]
    }

    /// Claim M2: an entry stays between its start and its targets, so each pass gives a sure extent from
    /// the last one.
    fn narrow_the_sure_extent(&mut self) {
        const MOST_WORK: f64 = 1e8;
        let start = self.start();
        let passes = (20.0 * self.table.horizon).min(MOST_WORK / self.sweep_work());
        for _ in 0..passes as u64 {
            let highest = self.value_errors(|q| self.sure.above[q]);
            let lowest = self.value_errors(|q| -self.sure.below[q]);
            let mut reach = start.clone();
            for q in 0..self.dim() {
                for (outcome, surprise) in self.table.outcomes(q).iter().zip(self.surprises(q)) {
                    let (high, low) = (highest[outcome.next], lowest[outcome.next]);
                    reach.above[q] = reach.above[q].max(surprise + high + self.rounding[q]);
                    reach.below[q] = reach.below[q].max(self.rounding[q] - surprise - low);
                }
            }
            let narrower = self.sure.within(&reach);
            if narrower.sides().eq(self.sure.sides()) {
                break;
            }
            self.sure = narrower;
        }
    }
}
