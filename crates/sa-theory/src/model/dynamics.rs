//! The model as seen from its computed fixed point `x̂`. Everything here is an error `x − x̂`.

use sa_core::{Family, Tabular, norms::largest};

use super::value::Tangent;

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

/// The model, with the policy `π` that the slopes of its state value at `x̂` are. For a maximum it is greedy.
#[derive(Clone, Debug)]
pub(super) struct Dynamics {
    pub table: Tabular,
    /// By state.
    pub tangents: Vec<Tangent>,
    /// By pair: its state.
    pub states: Vec<usize>,
    /// By pair: its probability under `π`.
    pub shares: Vec<f64>,
    /// By pair: the pair with the largest `x̂` in its state.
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
    /// Where every iterate surely is, however long the run. At discount 1 it may be infinite.
    sure: Extent,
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
        let tangent = |(state, best): (usize, &Option<usize>)| Tangent::new(&table, state, *best);
        let tangents: Vec<_> = policy.iter().enumerate().map(tangent).collect();
        let states =
            (table.states().enumerate()).flat_map(|(state, pairs)| pairs.map(move |_| state));
        let mut shares = vec![0.0; dim];
        for &(pair, share) in tangents.iter().flat_map(|tangent| &tangent.taken) {
            shares[pair] = share;
        }
        let (mut surprises, mut rounding, mut residuals) = (Vec::new(), Vec::new(), Vec::new());
        for (pair, own) in values.iter().enumerate() {
            let (mut mean, mut size, mut of_values) = (0.0, 0f64, 0f64);
            for outcome in table.outcomes(pair) {
                let next = tangents[outcome.next].value;
                of_values = of_values.max(tangents[outcome.next].rounding);
                let surprise = outcome.reward + table.discount * next - own;
                surprises.push(surprise);
                mean += outcome.probability * surprise;
                size = size.max(outcome.reward.abs() + next.abs() + own.abs());
            }
            let lost = (table.outcomes(pair).len() + 4) as f64 * f64::EPSILON * size + of_values;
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
            states: states.collect(),
            table,
            tangents,
            shares,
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

    /// The same where the pass takes the states' values, of which a maximum is the cheapest.
    pub fn pass_work(&self) -> f64 {
        self.sweep_work() + (self.table.value.as_ref()).map_or(0.0, |_| 30.0 * self.dim() as f64)
    }

    pub fn start(&self) -> Extent {
        let errors = || self.table.start.iter().zip(&self.table.fixed_point);
        Extent {
            above: errors().map(|(x, own)| x - own).collect(),
            below: errors().map(|(x, own)| own - x).collect(),
        }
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

    /// Claim M2: where every iterate up to `step` surely is. A step adds at most its stepsize times a surprise to
    /// the largest error on either side, so this is finite.
    pub fn sure_until(&self, stepsize: Family, step: u64) -> Extent {
        let total = stepsize.sum(0..step) * (1.0 + 1e-9);
        let rounding = largest(self.rounding.iter().copied());
        let side = |start: &[f64], sign: f64| {
            let first = start.iter().fold(0f64, |most, error| most.max(*error));
            let surprise = (self.surprises.iter()).fold(0f64, |most, it| most.max(sign * it));
            vec![first + total * (surprise + rounding); self.dim()]
        };
        let start = self.start();
        self.sure.within(&Extent {
            above: side(&start.above, 1.0),
            below: side(&start.below, -1.0),
        })
    }

    /// Claim M2: an entry stays between its start and its targets, so each pass gives a sure extent from
    /// the last one.
    fn narrow_the_sure_extent(&mut self) {
        const MOST_WORK: f64 = 1e8;
        let start = self.start();
        let passes = (20.0 * self.table.horizon).min(MOST_WORK / self.pass_work());
        for _ in 0..passes as u64 {
            let highest = self.highest_values(|q| self.sure.above[q]);
            let lowest = self.lowest_values(&self.sure.below);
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
