//! SSP Q-learning: a shortest path back to one state, while the gain is learnt more slowly.

use ndarray::Array1;
use sa_core::{
    Coupling, InsteadOfContraction, Norm, Requirement::Positive, norms::largest, significant,
};

use super::{AverageQLearning, LEAST_GAP, Offset, solved};
use crate::{
    Criterion, Mdp, ModelSampler, OperatorError,
    bellman::{exact::Exact, times},
    solve::{SolveError, lingering_states, visiting_distribution},
};

/// How many of the most visited states are tried as the reference.
const CANDIDATES: usize = 16;

/// The model stopped on entering `reference`, and by pair the longest expected time until then.
fn stopped_at(mdp: &Mdp, reference: usize) -> Result<(Mdp, Vec<f64>), OperatorError> {
    let stopped = mdp.ending_at(reference);
    match times::to_end(&stopped) {
        Ok(times) => Ok((stopped, times)),
        Err(OperatorError::NoTermination(SolveError::CanAvoidEnd { states })) => {
            let reference = mdp.state_name(reference).into();
            Err(OperatorError::NoReturn { reference, states })
        }
        Err(error) => Err(error),
    }
}

/// The coupling of the Q-values and the gain, with its best ratio rounded to three digits.
fn coupling(mdp: &Mdp, reference: usize, times: &[f64]) -> Coupling {
    let longest = largest(times.iter().copied());
    let longest_tour = largest(times[mdp.pairs(reference)].iter().copied());
    let balanced = Coupling::balanced(longest.recip().next_down(), longest_tour.max(1.0));
    Coupling {
        ratio: significant(balanced.ratio, 3),
        ..balanced
    }
}

impl AverageQLearning {
    /// The two-timescale method of Abounadi, Bertsekas and Borkar. The iterate is the Q-values and
    /// then the gain `g`. Every pair moves towards `r − g + V(s')`, with `V` read as 0 at `reference`,
    /// and `g` moves by `gain_ratio` times the stepsize times `V(reference)`.
    ///
    /// Errors are in the larger of `|g|` and `max |Q|/w`, where `w` is the longest expected time to the
    /// reference. The default ratio suits the envelopes, which need it to be small.
    ///
    /// # Errors
    ///
    /// If `reference` has no actions or some policy need not return to it, if the ratio is not positive,
    /// and as for [`rvi`](Self::rvi).
    pub fn ssp(mdp: Mdp, reference: usize, gain_ratio: Option<f64>) -> Result<Self, OperatorError> {
        let solution = solved(&mdp)?;
        if reference >= mdp.state_count() || mdp.pairs(reference).is_empty() {
            return Err(OperatorError::NoSuchReference { reference });
        }
        let (stopped, times) = stopped_at(&mdp, reference)?;
        let mut coupling = coupling(&mdp, reference, &times);
        coupling.ratio = Positive.check("the gain ratio", gain_ratio.unwrap_or(coupling.ratio))?;
        let gain = solution.gain[reference];
        let mut exact = Exact {
            norm: Norm::max(times.len())?.weighted(&times)?,
            fixed_point: Array1::from(solution.bias.q_values) - solution.bias.values[reference],
            error: 2.0 * solution.bias.error_bound,
            sampler: ModelSampler::under(stopped, Criterion::Average)?,
        };
        let instead = what_holds(coupling);
        let mut gap = f64::EPSILON / 2.0;
        if matches!(instead, InsteadOfContraction::Coupling(_)) {
            gap = coupling.relaxation().slowest;
            let ends = Self::residuals(&exact, gain).into_iter().zip(&times);
            let residual = largest(ends.map(|((low, high), time)| largest([low, high]) / time));
            let fast_error = residual / coupling.fast_gap;
            let own = mdp.pairs(reference).map(|pair| exact.fixed_point[pair]);
            let value = exact.sampler.structure.best(own);
            exact.error = (1.0 + coupling.sensitivity) * fast_error + value.abs();
        }
        let weights: Vec<_> = times.iter().copied().chain([1.0]).collect();
        Ok(Self {
            reference,
            offset: Offset::LearntGain {
                ratio: coupling.ratio,
            },
            norm: Norm::max(weights.len())?.weighted(&weights)?,
            fixed_point: exact.fixed_point.iter().copied().chain([gain]).collect(),
            contraction_factor: 1.0 - gap,
            noise: Self::noise(&exact, &times, Some(instead)),
            exact,
        })
    }

    /// A reference for [`ssp`](Self::ssp): of the states that a uniform policy visits most, the one that
    /// allows the largest gain ratio.
    ///
    /// # Errors
    ///
    /// If the model can end or has several gains, or some policy avoids each state that is tried.
    pub fn best_reference(mdp: &Mdp) -> Result<usize, OperatorError> {
        solved(mdp)?;
        let chain = mdp.under_policy(&mdp.uniform_policy())?;
        let shares = visiting_distribution(&chain, &vec![1.0; mdp.state_count()])?;
        let mut states: Vec<_> = (0..shares.len()).filter(|&s| shares[s] > 0.0).collect();
        states.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        let mut best: Option<(usize, f64)> = None;
        let mut refusal = OperatorError::NoPairs;
        for _ in 0..CANDIDATES {
            if states.is_empty() {
                break;
            }
            let state = states.remove(0);
            match stopped_at(mdp, state) {
                Ok((_, times)) => {
                    let ratio = coupling(mdp, state, &times).ratio;
                    best = best.filter(|best| best.1 >= ratio).or(Some((state, ratio)));
                }
                Err(error @ OperatorError::NoReturn { .. }) => {
                    // A state to which every policy returns is wherever a policy can stay.
                    let traps = lingering_states(&mdp.ending_at(state));
                    states.retain(|state| traps.binary_search(state).is_ok());
                    refusal = error;
                }
                Err(error) => refusal = error,
            }
        }
        best.map(|(state, _)| state).ok_or(refusal)
    }
}

/// The coupling, if it gives an envelope, and otherwise the condition that fails.
fn what_holds(coupling: Coupling) -> InsteadOfContraction {
    let Coupling {
        fast_gap,
        sensitivity,
        ratio,
    } = coupling;
    let limit = coupling.ratio_limit();
    let times = format!(
        "the longest expected time to the reference is W = {:.3e}, and from it W₀ = {sensitivity:.3e}",
        fast_gap.recip()
    );
    let needs = if ratio >= limit {
        format!("a gain ratio below 1/(W·W₀(W₀ + 1)) = {limit:.3e}, but it is {ratio:e}; {times}")
    } else if coupling.relaxation().slowest < LEAST_GAP {
        format!(
            "the gain to be learnt at a rate of at least {LEAST_GAP:e}, but the gain ratio is \
             {ratio:e}, with a limit of {limit:.3e}; {times}"
        )
    } else {
        return InsteadOfContraction::Coupling(coupling);
    };
    InsteadOfContraction::Nothing { needs }
}
