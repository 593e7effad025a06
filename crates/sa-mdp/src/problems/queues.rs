//! Queues and inventories.

use super::{ProblemError, names, require, require_probability, require_room, step};
use crate::mdp::{Mdp, Objective};

/// What each kind of customer pays. The kinds are equally likely.
const PRIORITIES: [u8; 4] = [1, 2, 4, 8];

/// Sutton and Barto's access-control queue, customarily with 10 servers and `freeing = 0.06`.
///
/// The state `3/8` has 3 free servers, and a customer who pays 8 at the head of the queue. To
/// `accept` takes a server and the payment; to `reject` pays nothing. Then each busy server, the one
/// just taken included, comes free with probability `freeing`, and a new customer arrives.
///
/// # Errors
///
/// If there are no servers or too many, or `freeing` is not a probability.
pub fn access_control(servers: usize, freeing: f64) -> Result<Mdp, ProblemError> {
    require("servers", servers, 1.., "at least 1")?;
    require_probability("freeing", freeing)?;
    let kinds = PRIORITIES.len();
    let levels = servers.saturating_add(1);
    require_room(&[levels, levels, kinds, kinds])?;
    // By the number of busy servers: the chances that 0, 1, 2, … of them come free.
    let mut freed = vec![vec![1.0]];
    for busy in 0..servers {
        let mut chances = vec![0.0; busy + 2];
        for (count, chance) in freed[busy].iter().enumerate() {
            chances[count] += chance * (1.0 - freeing);
            chances[count + 1] += chance * freeing;
        }
        freed.push(chances);
    }
    let mut rows = Vec::new();
    let mut states = Vec::new();
    for free in 0..=servers {
        for priority in PRIORITIES {
            for taken in 0..=free.min(1) {
                let reward = f64::from(priority) * taken as f64;
                let left = free - taken;
                for (count, chance) in freed[servers - left].iter().enumerate() {
                    let share = chance / kinds as f64;
                    let nexts = (0..kinds).map(|kind| (left + count) * kinds + kind);
                    rows.extend(nexts.map(|next| step(states.len(), taken, next, share, reward)));
                }
            }
            states.push(format!("{free}/{priority}"));
        }
    }
    Ok(Mdp {
        state_names: names(states),
        action_names: names(["reject", "accept"]),
        ..Mdp::from_transitions(rows)?
    })
}

/// For each of [`two_queues`]: the chances of an arrival and, if it is served, of a departure, and the cost of holding
/// one customer for a step.
const QUEUES: [(f64, f64, f64); 2] = [(0.2, 0.55, 1.0), (0.15, 0.45, 2.0)];

/// Two queues that share a server, in costs. From empty, only a small part of the states matters.
///
/// The state `3/1` has 3 customers in the first queue and 1 in the second, and a step there costs 3 + 2 × 1. At most
/// one thing then happens: a customer joins the first queue (0.2) or the second (0.15), unless it holds `buffer`
/// already, or one leaves the queue that is served (0.55 for `first`, and 0.45 for `second`).
///
/// # Errors
///
/// If the buffer is 0, or the model would be too large.
pub fn two_queues(buffer: usize) -> Result<Mdp, ProblemError> {
    require("buffer", buffer, 1.., "at least 1")?;
    let levels = buffer.saturating_add(1);
    require_room(&[levels, levels, 8])?;
    let mut rows = Vec::new();
    let mut states = Vec::new();
    for state in 0..levels * levels {
        let (lengths, strides) = ([state / levels, state % levels], [levels, 1]);
        let cost = QUEUES[0].2 * lengths[0] as f64 + QUEUES[1].2 * lengths[1] as f64;
        for served in 0..2 {
            let open = (0..2).filter(|&queue| lengths[queue] < buffer);
            let mut moves: Vec<_> = open.map(|it| (state + strides[it], QUEUES[it].0)).collect();
            if lengths[served] > 0 {
                moves.push((state - strides[served], QUEUES[served].1));
            }
            moves.push((state, moves.iter().fold(1.0, |rest, it| rest - it.1)));
            rows.extend(
                moves
                    .iter()
                    .map(|&(next, chance)| step(state, served, next, chance, cost)),
            );
        }
        states.push(format!("{}/{}", lengths[0], lengths[1]));
    }
    Ok(Mdp {
        state_names: names(states),
        action_names: names(["first", "second"]),
        objective: Objective::Costs,
        ..Mdp::from_transitions(rows)?
    })
}

/// An inventory that is reviewed once a period, with Poisson demand and backlogs.
///
/// The state is the stock, or `backlog` if demand is waiting. An action is the level to order up to,
/// which arrives at once and clears any backlog. The default is a case of Veinott and Wagner's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inventory {
    /// The mean demand in a period.
    pub demand: f64,
    /// The most stock that can be held.
    pub capacity: usize,
    /// The cost of placing an order of any size.
    pub order: f64,
    /// The cost of each unit left at the end of a period.
    pub holding: f64,
    /// The cost of each unit short at the end of a period.
    pub shortage: f64,
}

impl Default for Inventory {
    fn default() -> Self {
        Self {
            demand: 10.0,
            capacity: 50,
            order: 64.0,
            holding: 1.0,
            shortage: 9.0,
        }
    }
}

impl Inventory {
    /// The model, in costs. A shortage costs its mean, so that the outcomes are finite.
    ///
    /// # Errors
    ///
    /// If the demand is not positive or is above a million, or the model would be too large.
    pub fn model(&self) -> Result<Mdp, ProblemError> {
        let Self {
            demand, capacity, ..
        } = *self;
        let expected = "above 0, and at most a million";
        require("demand", demand, 0f64.next_up()..=1e6, expected)?;
        let levels = capacity.saturating_add(2);
        require_room(&[levels, levels, levels / 3 + 1])?;
        let chances = poisson(demand);
        // State 0 is the backlog, and state `x + 1` has `x` in stock.
        let mut rows = Vec::new();
        for level in 0..=capacity {
            let (met, unmet) = chances.split_at(chances.len().min(level + 1));
            let mut outcomes: Vec<_> = (met.iter().enumerate())
                .map(|(sold, &chance)| (level - sold, chance))
                .map(|(left, chance)| (left + 1, chance, self.holding * left as f64))
                .collect();
            let runs_out: f64 = unmet.iter().sum();
            if runs_out > 0.0 {
                let short = unmet.iter().zip(1..).map(|(p, units)| p * f64::from(units));
                outcomes.push((0, runs_out, self.shortage * short.sum::<f64>() / runs_out));
            }
            for state in 0..=level + 1 {
                let order = if state <= level { self.order } else { 0.0 };
                for &(next, chance, cost) in &outcomes {
                    rows.push(step(state, level, next, chance, order + cost));
                }
            }
        }
        let stocks = (0..=capacity).map(|stock| stock.to_string());
        Ok(Mdp {
            state_names: names(["backlog".to_owned()].into_iter().chain(stocks)),
            objective: Objective::Costs,
            ..Mdp::from_transitions(rows)?
        })
    }
}

/// The Poisson probabilities of 0, 1, 2, …, up to where the rest is far below rounding.
///
/// They come from ratios to the likeliest one, so no platform's `exp` enters the model.
fn poisson(mean: f64) -> Vec<f64> {
    const NEGLIGIBLE: f64 = 1e-30;
    let mode = mean as usize;
    let mut weights = vec![1.0; mode + 1];
    for count in (1..=mode).rev() {
        weights[count - 1] = weights[count] * count as f64 / mean;
    }
    let mut last = 1.0;
    while last > NEGLIGIBLE {
        last *= mean / weights.len() as f64;
        weights.push(last);
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}
