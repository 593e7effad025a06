//! Sharing a round of draws among the pairs.

use super::{likeliest::improve, sources::Sources};
use crate::{
    policy::{Shares, greedy},
    proof::{
        bracket::{Bracket, Rule},
        counted::Counted,
    },
};

/// The most steps of policy iteration towards the policy that seems best.
const POLICY_STEPS: usize = 20;

/// A pair's claim on a round goes by this power of its width, so that the widest have most.
const FOCUS: i32 = 16;

/// This share of a round is spread over all pairs evenly.
const EVEN_SHARE: f64 = 0.05;

/// Which intervals a round is to narrow, and where their width comes from.
pub(crate) struct Aim {
    pub sources: Sources,
    /// By pair: how much its own interval counts.
    urgency: Vec<f64>,
}

impl Aim {
    /// The widest Q-values. With a horizon, those of the first step.
    pub fn widest(model: &Counted, bracket: &Bracket) -> Self {
        let first = &bracket.pairs[..model.one_step().pairs.len()];
        let widest = first.iter().fold(0.0, |most: f64, q| most.max(q.width()));
        let urgency = first.iter().map(|q| (q.width() / widest).powi(FOCUS));
        let mut urgency: Vec<f64> = urgency.collect();
        urgency.resize(model.pairs.len(), 0.0);
        let mut start = vec![0.0; model.end() + 1];
        for (pair, urgency) in urgency.iter().enumerate() {
            for edge in model.edges_of(pair) {
                start[edge.next as usize] += model.known.discount * edge.share * urgency;
            }
        }
        let sources = Sources::new(model, bracket, [Rule::Best; 2], &start, &middles(bracket));
        Self { sources, urgency }
    }

    /// The loss from a `start`: the floor under the policy that seems best, and the ceiling over all.
    ///
    /// To follow the highest floor in its place would starve a better action, whose floor is low for want of draws.
    pub fn loss(model: &Counted, bracket: &Bracket, start: &[f64]) -> Self {
        let middles = middles(bracket);
        let mut choices = greedy(model, |pair| model.mean_target(pair, &middles));
        improve(model, &mut choices, POLICY_STEPS);
        let rules = [
            Rule::Follow(&Shares::of_choices(model, &choices)),
            Rule::Best,
        ];
        let mut start = start.to_vec();
        start.resize(model.end() + 1, 0.0);
        Self {
            sources: Sources::new(model, bracket, rules, &start, &middles),
            urgency: vec![0.0; model.pairs.len()],
        }
    }
}

fn middles(bracket: &Bracket) -> Vec<f64> {
    bracket.states.iter().map(|value| value.middle()).collect()
}

/// About how many of a `round` of draws each pair should have, by what it adds to the intervals that are aimed at.
/// Pairs that are not `open` have none. With a horizon, a pair has the draws of all its copies.
pub(crate) fn allocate(
    model: &Counted,
    bracket: &Bracket,
    Aim { sources, urgency }: &Aim,
    round: f64,
    open: impl Fn(usize) -> bool,
) -> Vec<f64> {
    let pairs = 0..model.pairs.len();
    let open = |pair: usize| open(pair % model.one_step().pairs.len());

    // What lowers a state's upper bound is shared among all the actions that could take the lead.
    let mut draws = vec![0.0; pairs.len()];
    let mut hopeful = vec![0.0; model.end()];
    for pair in pairs.clone().filter(|&pair| open(pair)) {
        let [lower, upper] = sources.sides.each_ref().map(|side| &side[pair]);
        draws[pair] = lower.visits * lower.own + urgency[pair] * (lower.own + upper.own);
        hopeful[model.pairs[pair].state as usize] += upper.visits * upper.own;
    }
    let total: f64 = draws.iter().chain(&hopeful).sum();
    // Where the bounds are still trivial, no pair is seen to add anything.
    let (unit, even) = if total.is_normal() {
        ((1.0 - EVEN_SHARE) * round / total, EVEN_SHARE)
    } else {
        (0.0, 1.0)
    };
    let even = even * round / pairs.clone().filter(|&pair| open(pair)).count() as f64;
    for pair in pairs.filter(|&pair| open(pair)) {
        draws[pair] = if unit > 0.0 {
            unit * draws[pair] + even
        } else {
            even
        };
    }
    for state in model.states().filter(|&state| unit * hopeful[state] > 0.0) {
        let rivals = model
            .pairs_of(state)
            .filter(|&pair| open(pair))
            .map(|pair| Rival {
                pair,
                samples: model.pairs[pair].samples,
                high: bracket.pairs[pair].high,
                own: sources.sides[1][pair].own,
            });
        level(
            &rivals.collect::<Vec<_>>(),
            unit * hopeful[state],
            &mut draws,
        );
    }
    model.over_copies(&draws)
}

/// An action, with its upper bound and the part of that which its own draws can take off.
struct Rival {
    pair: usize,
    samples: f64,
    high: f64,
    own: f64,
}

impl Rival {
    /// The draws that would bring its upper bound down to `level`, if its own part falls as their root.
    fn draws_for(&self, level: f64) -> f64 {
        if level >= self.high {
            return 0.0;
        }
        let left = (1.0 - (self.high - level) / self.own).max(0.0);
        self.samples * (1.0 / (left * left) - 1.0)
    }
}

/// Spends a `budget` of draws to bring the highest of the upper bounds as low as it will go.
fn level(rivals: &[Rival], budget: f64, draws: &mut [f64]) {
    let cost = |level| {
        rivals
            .iter()
            .map(|rival| rival.draws_for(level))
            .sum::<f64>()
    };
    let mut above = rivals
        .iter()
        .map(|rival| rival.high)
        .fold(f64::MIN, f64::max);
    let mut below = rivals
        .iter()
        .map(|rival| rival.high - rival.own)
        .fold(f64::MIN, f64::max);
    for _ in 0..24 {
        let middle = (below + above) / 2.0;
        if cost(middle) > budget {
            below = middle;
        } else {
            above = middle;
        }
    }
    for rival in rivals {
        draws[rival.pair] += rival.draws_for(above);
    }
}
