//! Giving each state a value and a bound on its own scale, where one bound for all says too little.
//! The proofs are in `docs/solver.md`.

use std::cell::OnceCell;

use super::{
    SolveError,
    blocks::{larger, max_norm},
    bound::{Candidate, Optimum, ROUND_UP},
    decisions::{Decisions, NONE},
    settle::{Rest, settle},
    solution::OwnErrors,
    watch::Watch,
};

/// The common bound serves a state if it is within this many tolerances of the state's scale. So
/// models whose values span three digits need nothing more.
const TOLERANCES: f64 = 1e3;

/// A state may take the scale of a value that it leads to, if that is within this factor of its own.
const DECAY: f64 = 1e2;

/// Where rounding sets the common bound, a bound of its own is sought only if it may be this many
/// times smaller.
const WORTHWHILE: f64 = 16.0;

/// The margins of the attempts at a ceiling, as shares of a state's rounding. A small one takes
/// more passes, but still works where a loop loses less than that rounding.
const MARGINS: [f64; 2] = [0.1, 1e-12];

/// Values and a policy. By state, both `V*` and the policy's value are within `radii` of `values`.
struct Enclosure {
    values: Vec<f64>,
    radii: Vec<f64>,
    policy: Vec<u32>,
}

/// Returns the candidate's optimum if its bound serves every state, and otherwise a sharper one.
pub(super) fn sharpen(
    model: &Decisions,
    candidate: Candidate,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Optimum, SolveError> {
    let scales = Scales {
        model,
        candidate: &candidate,
        tolerance,
        least_scale: OnceCell::new(),
    };
    let mut unserved = scales.unserved(model.states(), candidate.optimum.error_bound);
    if unserved.is_empty() {
        return Ok(candidate.optimum);
    }
    // The bound on the values alone is not raised by a penalty on an action that is never taken.
    unserved = scales.unserved(unserved, candidate.radius);
    let mut enclosure = Enclosure {
        values: candidate.values.clone(),
        radii: vec![candidate.radius; model.end()],
        policy: candidate.optimum.policy.clone(),
    };
    enclosure.radii.push(0.0);
    if unserved.iter().all(|&state| scales.is_idle(state)) {
        for state in unserved {
            enclosure.values[state] = 0.0;
            enclosure.radii[state] = 0.0;
        }
    } else {
        match refine(model, &enclosure, scales.least_scale(), watch) {
            Some(refined) => enclosure = refined,
            None => return Ok(candidate.optimum),
        }
    }
    Ok(enclosure.into_optimum(model, &candidate.optimum, tolerance))
}

/// Tells how large the numbers are that each state's best actions reach.
struct Scales<'a> {
    model: &'a Decisions<'a>,
    candidate: &'a Candidate,
    tolerance: f64,
    least_scale: OnceCell<f64>,
}

impl<'a> Scales<'a> {
    /// No scale is taken to be below this. Otherwise every large maze would be solved to hundreds
    /// of digits, for the states where its prize has been discounted to nothing. It is at most 1,
    /// as a 0 beside nothing but huge rewards is still read in plain units.
    fn least_scale(&self) -> f64 {
        *self
            .least_scale
            .get_or_init(|| self.model.least_stake().min(1.0))
    }

    /// Those of `states` for which `bound` is too wide.
    fn unserved(&self, states: impl IntoIterator<Item = usize>, bound: f64) -> Vec<usize> {
        let Candidate { values, radius, .. } = self.candidate;
        let mut enough = bound / (TOLERANCES * self.tolerance);
        if bound <= WORTHWHILE * radius {
            enough = enough.min(max_norm(values) / WORTHWHILE);
        }
        let mut small: Vec<_> = states
            .into_iter()
            .filter(|&state| values[state].abs() < enough)
            .collect();
        if small.is_empty() || self.least_scale() >= enough {
            return Vec::new();
        }
        self.drop_decayed(&mut small, enough);
        small.retain(|&state| {
            self.contenders(state)
                .any(|pair| self.model.backup(pair, values).size < enough)
        });
        small
    }

    /// Drops the states whose policy leads to a value of `enough`, and which are small only by a
    /// moderate decay on the way. One sweep in each direction finds those of a chain; any that it
    /// misses cost only time.
    fn drop_decayed(&self, small: &mut Vec<usize>, enough: f64) {
        let Candidate {
            values, optimum, ..
        } = self.candidate;
        let least_scale = self.least_scale();
        let mut leads_there: Vec<_> = values.iter().map(|value| value.abs() >= enough).collect();
        for &state in small.iter().chain(small.iter().rev()) {
            let pair = optimum.policy[state];
            if !leads_there[state]
                && pair != NONE
                && larger(least_scale, values[state].abs()) * DECAY >= enough
            {
                leads_there[state] = self
                    .model
                    .successors(pair as usize)
                    .any(|next| leads_there[next]);
            }
        }
        small.retain(|&state| !leads_there[state]);
    }

    /// The pairs of a state that are not proved to be worse than its policy.
    fn contenders(&self, state: usize) -> impl Iterator<Item = usize> {
        let Candidate { values, radius, .. } = self.candidate;
        self.model.pairs(state).filter(move |&pair| {
            let advantage = self.model.advantage(pair, values[state], values);
            advantage.value + advantage.slack >= -2.0 * radius
        })
    }

    /// Whether the state is worth exactly 0, as its best actions only stay or end, for nothing.
    fn is_idle(&self, state: usize) -> bool {
        let model = self.model;
        let goes_nowhere = |pair| {
            model
                .successors(pair)
                .all(|next| next == state || next == model.end())
        };
        self.contenders(state)
            .all(|pair| model.pays_nothing(pair) && goes_nowhere(pair))
    }
}

/// Settles the values state by state, and encloses them. `None` if that proves less than `known`.
fn refine(
    model: &Decisions,
    known: &Enclosure,
    least_scale: f64,
    watch: &mut Watch,
) -> Option<Enclosure> {
    let mut values = known.values.clone();
    let mut policy = known.policy.clone();
    let least = larger(f64::EPSILON * least_scale, f64::MIN_POSITIVE / f64::EPSILON);
    settle(
        model,
        &mut values,
        &mut policy,
        Rest::AtZero,
        |_| least,
        watch,
    )
    .ok()?;

    let is_chosen = |state: usize, pair: usize| policy[state] == pair as u32;
    let mut rounding = vec![least; model.end()];
    let mut gains = Vec::with_capacity(model.pair_count());
    let mut losses = Vec::new();
    for (state, pair) in model.all_pairs() {
        let advantage = model.advantage(pair, values[state], &values);
        gains.push(advantage.value + advantage.slack);
        if is_chosen(state, pair) {
            losses.push(advantage.slack - advantage.value);
            rounding[state] += advantage.value.abs() + advantage.slack;
        }
    }
    let (chain, _) = model.restricted(is_chosen);
    let below = ceiling(
        &chain.with_rewards(losses),
        &chain.first_pairs(),
        &rounding,
        watch,
    );
    let above = ceiling(&model.with_rewards(gains), &policy, &rounding, watch);
    if below.is_none() && known.radii.iter().all(|radius| radius.is_finite()) {
        return None;
    }
    let radius = |state: usize| {
        let at = |side: &Option<Vec<f64>>| side.as_ref().map_or(f64::INFINITY, |side| side[state]);
        let known_above =
            (known.radii[state] + (known.values[state] - values[state]).abs()) * ROUND_UP;
        at(&above).min(known_above).max(at(&below)).max(0.0)
    };
    let radii = model.states().map(radius).chain([0.0]).collect();
    Some(Enclosure {
        values,
        radii,
        policy,
    })
}

/// A vector that is proved to be at least the optimal values of `model`.
fn ceiling(
    model: &Decisions,
    start: &[u32],
    rounding: &[f64],
    watch: &mut Watch,
) -> Option<Vec<f64>> {
    MARGINS.into_iter().find_map(|share| {
        let mut ceiling = vec![0.0; model.end() + 1];
        let margin = |state: usize| share * rounding[state];
        settle(
            model,
            &mut ceiling,
            &mut start.to_vec(),
            Rest::BelowZero,
            margin,
            watch,
        )
        .ok()?;
        let holds = model.all_pairs().all(|(state, pair)| {
            let advantage = model.advantage(pair, ceiling[state], &ceiling);
            advantage.value + advantage.slack <= 0.0
        });
        holds.then_some(ceiling)
    })
}

impl Enclosure {
    /// Takes one step from the values to the Q-values. Those of `first` that were already right to
    /// the tolerance keep their bits.
    fn into_optimum(self, model: &Decisions, first: &Optimum, tolerance: f64) -> Optimum {
        let mut q_values = Vec::with_capacity(model.pair_count());
        let mut by_pair = Vec::with_capacity(model.pair_count());
        for (pair, &old) in first.q_values.iter().enumerate() {
            let backup = model.backup(pair, &self.values);
            let error = backup.slack + model.most_onward(pair, &self.radii);
            let (q_value, error) = if (old - backup.value).abs() <= tolerance * backup.size {
                let moved = (error + (old - backup.value).abs()) * ROUND_UP;
                (old, moved.min(first.error_bound))
            } else {
                (backup.value, error * ROUND_UP)
            };
            q_values.push(q_value);
            by_pair.push(error);
        }
        let value_error = |state: usize| {
            let best = q_values[model.pairs(state)]
                .iter()
                .copied()
                .reduce(f64::max);
            best.map_or(0.0, |best| {
                (self.radii[state] + (best - self.values[state]).abs()) * ROUND_UP
            })
        };
        let by_state: Vec<_> = model.states().map(value_error).collect();
        Optimum {
            error_bound: larger(max_norm(&by_state), max_norm(&by_pair)),
            own_errors: Some(OwnErrors { by_state, by_pair }),
            q_values,
            policy: self.policy,
        }
    }
}
