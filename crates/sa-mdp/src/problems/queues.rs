//! Queues and inventories, which are judged by their average reward.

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
    require(servers >= 1, "servers", servers, "at least 1")?;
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
        require(demand > 0.0 && demand <= 1e6, "demand", demand, expected)?;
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
