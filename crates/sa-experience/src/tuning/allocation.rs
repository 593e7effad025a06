//! Sharing a round of draws among the pairs.

use super::sources::Sources;
use crate::proof::{
    bracket::{Bracket, Rule},
    counted::Counted,
};

/// A pair's claim on a round goes by this power of its width, so that the widest have most.
const FOCUS: i32 = 16;

/// This share of a round is spread over all pairs evenly.
const EVEN_SHARE: f64 = 0.05;

/// About how many of a `round` of draws each pair should have, by what it adds to the widest intervals.
/// Pairs that are not `open` have none.
pub(crate) fn allocate(
    model: &Counted,
    bracket: &Bracket,
    round: f64,
    open: impl Fn(usize) -> bool,
) -> Vec<f64> {
    let pairs = 0..model.pairs.len();
    let widest = bracket
        .pairs
        .iter()
        .fold(0.0, |most: f64, q| most.max(q.width()));
    let urgency: Vec<f64> = bracket
        .pairs
        .iter()
        .map(|q| (q.width() / widest).powi(FOCUS))
        .collect();
    let mut start = vec![0.0; model.end() + 1];
    for pair in pairs.clone() {
        for edge in model.edges_of(pair) {
            start[edge.next as usize] += model.known.discount * edge.share * urgency[pair];
        }
    }
    let middles: Vec<_> = bracket.states.iter().map(|value| value.middle()).collect();
    let sources = Sources::new(model, bracket, Rule::Best, &start, &middles);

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
    draws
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
