//! The samples of the martingale `Σ(θY + θ′Y′)`, where `Y` is at the baseline's values and `Y′` at `Λ`.

use sa_theory::sa_core::Cancel;

use crate::{
    Counts, ExperienceError, Interval,
    counts::Sums,
    policy::Shares,
    proof::{
        counted::Counted,
        pooled::{
            past::Past,
            pool::{Pool, surplus},
            starts,
        },
    },
};

/// `π` and `b`.
#[derive(Clone, Copy)]
pub(crate) struct Policies<'a> {
    pub policy: &'a Shares,
    pub baseline: &'a Shares,
}

impl Policies<'_> {
    /// Claim P17. By pair: the weight of the baseline's Q-value in the sum of `π`'s `visits` times its advantages. It
    /// adds to `later` what that puts on `D`. A state in which no action of `π` has a sample adds nothing.
    pub fn on_q_values(self, model: &Counted, visits: &[f64], later: &mut [f64]) -> Vec<f64> {
        let mut weights = vec![0.0; model.pairs.len()];
        for state in model.states() {
            let mut taken = self.policy.taken(model, state);
            if !taken.any(|(pair, _)| model.pairs[pair].samples > 0.0) {
                continue;
            }
            for pair in model.pairs_of(state) {
                let surplus = self.policy.by_pair[pair] - self.baseline.by_pair[pair];
                weights[pair] = visits[state] * surplus;
                for edge in model.edges_of(pair) {
                    later[edge.next as usize] += model.known.discount * edge.share * weights[pair];
                }
            }
        }
        weights
    }
}

/// The weighted sums of that martingale. `θ` has either sign, and `θ′` is never negative.
pub(crate) struct Joint {
    /// By edge: the sums of its rewards with the weights `θ`, `θ²` and `θθ′`.
    pub linear: Vec<Sums>,
    pub square: Vec<Sums>,
    pub product: Vec<Sums>,
    /// By pair: the range of 0 and of its samples' `θ`.
    pub ranges: Vec<Interval>,
    /// The sums of `θ′`, which alone the start has. Its rewards are not used.
    pub primed: Pool,
}

impl Joint {
    pub fn new(model: &Counted) -> Self {
        let sums = vec![Sums::default(); model.edges.len()];
        Self {
            linear: sums.clone(),
            square: sums.clone(),
            product: sums,
            ranges: vec![Interval::default(); model.pairs.len()],
            primed: Pool::new(model, 0.0),
        }
    }

    /// Claim P18: each epoch's weights are chosen before the past takes that epoch in. All are 0 if the order is
    /// not known. `given` are the weights on the start, if those were given before the data.
    pub fn of_epochs(
        counts: &Counts,
        model: &Counted,
        policies: Policies,
        given: Option<&[f64]>,
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let (mut joint, mut past) = (Self::new(model), Past::new(model));
        for epoch in counts.epochs() {
            crate::heed(cancel)?;
            let added = model.by_edge(&epoch);
            let starts = starts::by_state(counts, model, &epoch);
            if past.is_informative() {
                let start = given.map_or_else(|| past.start(), <[f64]>::to_vec);
                let is_drawn = given.is_none() && past.has_starts();
                let weights =
                    joint.choose(&past, policies, (&start, is_drawn), &past.outlook(&epoch));
                joint.absorb(model, &weights, &added, &starts);
            }
            past.absorb(&added, &starts);
        }
        Ok(joint)
    }

    /// Takes in an epoch's sums by edge and its starts by state, with `θ` and `θ′` by pair and last for the start.
    pub fn absorb(
        &mut self,
        model: &Counted,
        weights: &[[f64; 2]],
        added: &[Sums],
        starts: &[f64],
    ) {
        let allowed = |&[signed, primed]: &[f64; 2]| {
            if (signed + primed).is_finite() {
                [signed, primed.max(0.0)]
            } else {
                [0.0; 2]
            }
        };
        let weights: Vec<_> = weights.iter().map(allowed).collect();
        for (pair, range) in self.ranges.iter_mut().enumerate() {
            let [signed, primed] = weights[pair];
            for edge in model
                .edge_range(pair)
                .filter(|&edge| added[edge].count > 0.0)
            {
                self.linear[edge].add(added[edge], signed);
                self.square[edge].add(added[edge], signed * signed);
                self.product[edge].add(added[edge], signed * primed);
                *range = range.hull(Interval::point(signed));
            }
        }
        let primed = weights.iter().map(|&[_, primed]| primed);
        self.primed.absorb(model, primed.collect(), added, starts);
    }

    /// The [`surplus`] of `θ`, and that of `θ′`, given the counted weights on the `start`.
    pub fn totals(&self, model: &Counted, start: &[f64]) -> [(Vec<f64>, Vec<f64>); 2] {
        let signed = surplus(model, |edge| self.linear[edge].count, start, |_| 0.0);
        [signed, self.primed.totals(model, start)]
    }
}
