//! Going through the epochs again, seeing at each only what was known before it began.

use crate::{
    Interval,
    counted::Counted,
    counts::{Epoch, Sums},
    policy::Shares,
};

/// What an epoch's visits still count for, one epoch later, in foreseeing the next one's.
const MEMORY: f64 = 0.85;

/// An action replaces the one chosen only if it leads by this many standard errors. Changes among tied
/// actions would spread the weights over pairs that the last policy does not take.
const LEAD_TO_SWITCH: f64 = 0.25;

/// Of the model that it is made from, only the layout is read, and never what later steps showed.
pub(crate) struct Replay {
    /// The counted model of the past epochs. A pair that they did not try has no samples.
    pub past: Counted,
    pub steps: f64,
    sums: Vec<Sums>,
    /// By pair: its visits, with the older ones fading.
    recent: Vec<f64>,
    /// By state: how many episodes began there.
    starts: Vec<f64>,
    /// The policy that has seemed best so far.
    pub choices: Vec<Option<u32>>,
}

/// What is known of an epoch before its outcomes are.
pub(crate) struct Outlook {
    pub steps: f64,
    /// By pair: its expected share of them.
    pub shares: Vec<f64>,
    pub designed: bool,
}

impl Replay {
    pub fn new(model: &Counted) -> Self {
        let sums = vec![Sums::default(); model.edges.len()];
        let mut past = model.clone();
        past.recount(&sums);
        Self {
            past,
            steps: 0.0,
            sums,
            recent: vec![0.0; model.pairs.len()],
            starts: vec![0.0; model.end()],
            choices: vec![None; model.end()],
        }
    }

    pub fn outlook(&self, epoch: &Epoch) -> Outlook {
        let mut shares = self.recent.clone();
        if epoch.designed {
            let added = self.past.by_edge(epoch);
            for (pair, share) in shares.iter_mut().enumerate() {
                *share = added[self.past.edge_range(pair)]
                    .iter()
                    .map(|sums| sums.count)
                    .sum();
            }
        }
        let total: f64 = shares.iter().sum();
        for share in &mut shares {
            *share /= total;
        }
        Outlook {
            steps: if epoch.designed {
                total
            } else {
                epoch.length * self.past.scale
            },
            shares,
            designed: epoch.designed,
        }
    }

    /// Takes in an epoch, whose sums by edge are `added`.
    pub fn absorb(&mut self, epoch: &Epoch, added: &[Sums]) {
        for (pair, recent) in self.recent.iter_mut().enumerate() {
            *recent *= MEMORY;
            for edge in self.past.edge_range(pair) {
                self.sums[edge].add(added[edge], 1.0);
                *recent += added[edge].count;
                self.steps += added[edge].count;
            }
        }
        for &(state, count) in &epoch.starts {
            self.starts[state as usize] += count;
        }
        self.past.recount(&self.sums);
    }

    /// Weights on where episodes have begun or, if none is known to have, on where steps were taken.
    pub fn start(&self) -> Vec<f64> {
        if self.starts.iter().any(|&count| count > 0.0) {
            return self.starts.clone();
        }
        self.past
            .states()
            .map(|state| self.past.visits_to(state))
            .collect()
    }

    /// About the widest range that a target could have, given the counted values.
    pub fn reach(&self, values: &[f64]) -> f64 {
        let known = &self.past.known;
        let mut hull = if known.can_end {
            Interval::point(0.0)
        } else {
            Interval::EMPTY
        };
        let mut next_states = f64::from(u8::from(known.can_end));
        for state in self
            .past
            .states()
            .filter(|&state| self.past.visits_to(state) > 0.0)
        {
            hull = hull.hull(Interval::point(values[state]));
            next_states += 1.0;
        }
        if next_states < known.possible {
            hull = hull.hull(known.returns);
        }
        known
            .returns
            .width()
            .min(known.rewards.width() + known.discount * hull.width())
    }

    /// Improves the policy by so many steps of policy iteration, with a penalty on rare pairs.
    pub fn improve(&mut self, steps: usize) {
        let past = &self.past;
        let returns = past.known.returns;
        for _ in 0..steps {
            let policy = Shares::of_choices(past, &self.choices);
            let mut chain = policy.chain(past);
            let accuracy = 1e-9 * returns.width();
            let mut rewards = policy.rewards(past, returns.low);
            let reach = self.reach(&chain.values(&rewards, accuracy));
            let penalty = |pair: usize| reach / past.pairs[pair].samples;
            for (reward, choice) in rewards.iter_mut().zip(&self.choices) {
                *reward -= choice.map_or(0.0, |pair| penalty(pair as usize));
            }
            let values = chain.values(&rewards, accuracy);
            // A pair's penalised Q-value, and the square of its standard error.
            let judge = |pair: usize| {
                let mean = past.mean_target(pair, &values);
                let variance = past.target_variance(pair, &values, mean);
                (mean - penalty(pair), variance / past.pairs[pair].samples)
            };
            let mut changed = false;
            for (state, choice) in self.choices.iter_mut().enumerate() {
                let mut held = choice.map(|pair| judge(pair as usize));
                for pair in past
                    .pairs_of(state)
                    .filter(|&pair| past.pairs[pair].samples > 0.0)
                {
                    let (score, error) = judge(pair);
                    let leads = |(held, held_error): (f64, f64)| {
                        score > held + LEAD_TO_SWITCH * (error + held_error).sqrt() + accuracy
                    };
                    if held.is_none_or(leads) {
                        (*choice, held) = (Some(pair as u32), Some((score, error)));
                        changed = true;
                    }
                }
            }
            if !changed {
                break;
            }
        }
    }
}
