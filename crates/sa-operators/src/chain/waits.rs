//! Bounds on the waits of a chain of any size, from its long-run flows. The manual's page on noise has the proof.

use std::{cmp::Reverse, collections::BinaryHeap};

use sa_core::norms::largest;

use super::BehaviourChain;

/// This covers the relative rounding of the sums here, none of which has more than 10⁹ terms.
const ROUNDING: f64 = 1e-6;

/// Bounds on the expected steps until a pair is taken, with that step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    /// One over those just after it was taken. It is 0 if rounding leaves no bound.
    pub rate: f64,
    /// Those from any state.
    pub longest: f64,
}

/// By state, and for the end: the other end of each move from it or to it, and the move's share of the steps,
/// which is negative for a move from it.
type Flows = Vec<Vec<(usize, f64)>>;

impl BehaviourChain {
    /// By pair, for a recurrent chain. They are looser than those from the Poisson equations.
    pub fn waits_by_flows(&self) -> Vec<Wait> {
        let flows = self.flows();
        let commonest = self
            .visited()
            .max_by(|&a, &b| self.shares[a].total_cmp(&self.shares[b]));
        let round_trip = longest_round_trip(&flows, commonest.unwrap_or_default());
        // `c`: each true share is at least this times the computed one.
        let trusted = (1.0 - round_trip * imbalance(&flows) - ROUNDING).max(0.0);
        let wait = |share: &f64| {
            let rate = trusted * trusted * share;
            let longest = 2.0 * round_trip / trusted + rate.recip();
            Wait { rate, longest }
        };
        self.pair_shares.iter().map(wait).collect()
    }

    /// Those of the chain in which a restart is a step of its own.
    fn flows(&self) -> Flows {
        let endings = self
            .moves()
            .filter(|(_, stride)| stride.outcome.next == self.end());
        let ending: f64 = endings
            .map(|(state, stride)| self.shares[state] * stride.outcome.probability)
            .sum();
        let mut flows = vec![Vec::new(); self.end() + 1];
        for (state, share) in self.shares.iter().chain([&ending]).enumerate() {
            for (probability, next) in self.successors(state).filter(|_| *share > 0.0) {
                let flow = share * probability / (1.0 + ending);
                flows[state].push((next, -flow));
                flows[next].push((state, flow));
            }
        }
        flows
    }
}

/// A bound on the sum over the states of `|inflow − outflow|`.
fn imbalance(flows: &Flows) -> f64 {
    let of_state = |moves: &Vec<(usize, f64)>| {
        let net: f64 = moves.iter().map(|(_, flow)| flow).sum();
        let gross: f64 = moves.iter().map(|(_, flow)| flow.abs()).sum();
        net.abs() + (moves.len() + 8) as f64 * f64::EPSILON * gross
    };
    flows.iter().map(of_state).sum::<f64>() * (1.0 + ROUNDING)
}

/// `C`: the longest of the shortest paths from `hub`, where a move is as long as one over its flow, and may be
/// followed either way.
fn longest_round_trip(flows: &Flows, hub: usize) -> f64 {
    let mut lengths = vec![f64::INFINITY; flows.len()];
    lengths[hub] = 0.0;
    // The bits of numbers that are not negative are in the same order as the numbers.
    let mut nearest = BinaryHeap::from([Reverse((0_u64, hub))]);
    while let Some(Reverse((bits, state))) = nearest.pop() {
        if bits != lengths[state].to_bits() {
            continue;
        }
        for &(other, flow) in &flows[state] {
            let length = lengths[state] + flow.abs().recip();
            if length < lengths[other] {
                lengths[other] = length;
                nearest.push(Reverse((length.to_bits(), other)));
            }
        }
    }
    let visited = lengths
        .into_iter()
        .zip(flows)
        .filter(|(_, moves)| !moves.is_empty());
    largest(visited.map(|(length, _)| length)) * (1.0 + ROUNDING)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{chain::Poisson, problems};

    /// The Poisson equations give the waits exactly, but for rounding.
    #[test]
    fn flows_never_promise_shorter_waits_than_the_exact_ones() {
        for name in [
            "garnet:40,3,3",
            "frozen-lake-8x8",
            "river-swim",
            "forest",
            "random-walk-19",
            "boyan",
        ] {
            let model = problems::by_name(name, Some(0.5)).unwrap();
            let chain =
                BehaviourChain::new(&model.mdp, None, model.start_states.as_deref()).unwrap();
            let exact = |poisson: &mut Poisson, pair: usize| {
                let split = poisson.split(|_, stride| f64::from(stride.pair == pair))?;
                Some(poisson.wait(pair, &split.solution))
            };
            let exact = Poisson::each(&chain, model.mdp.pair_count(), 1, exact).unwrap();
            for (loose, exact) in chain.waits_by_flows().iter().zip(exact) {
                assert!(
                    (0.999 * exact.rate..=exact.rate).contains(&loose.rate),
                    "{name}"
                );
                assert!(loose.longest >= exact.longest, "{name}");
            }
        }
    }
}
