//! Small random models with their logs, and the true quantities, worked out from the manual's definitions.

use sa_theory::{rand::Rng, sa_core::stream};

use crate::{ActionSets, Counts, Declaration, Interval, Objective, Origin, Step};

pub const STATES: usize = 4;
pub const END: usize = STATES;
pub const DISCOUNT: f64 = 0.7;
const REWARDS: Interval = Interval::new(-0.5, 1.0);

/// A number for each state, and for the end.
pub type ByState = [f64; STATES + 1];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CutOffs {
    None,
    /// Only steps to one state are cut off.
    ToOneState,
    /// Those, and steps that end.
    EndsToo,
    Independent,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub seed: u64,
    pub steps: usize,
    /// What the rewards are multiplied by.
    pub scale: f64,
    pub cut_offs: CutOffs,
    /// Whether the values are the best, or those of a policy that mixes its actions.
    pub is_best: bool,
}

pub struct Sample {
    pub state: usize,
    pub action: usize,
    pub reward: f64,
    pub next: usize,
    pub is_cut_off: bool,
    pub is_first: bool,
}

pub struct Known {
    pub case: Case,
    pub declared: Declaration,
    pub samples: Vec<Sample>,
    pub counts: Counts,
    /// By state and action.
    pub moves: [[ByState; 2]; STATES],
    pub policy: [[f64; 2]; STATES],
    pub q_values: [[f64; 2]; STATES],
    pub values: ByState,
    pub start: ByState,
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

fn draw(weights: &[f64], generator: &mut impl Rng) -> usize {
    let mut left: f64 = generator.random();
    let passes = |weight: &f64| {
        left -= weight;
        left < 0.0
    };
    weights.iter().position(passes).unwrap()
}

fn distribution(can_end: bool, generator: &mut impl Rng) -> ByState {
    let mut weights: ByState = std::array::from_fn(|_| generator.random::<f64>().powi(3));
    weights[END] *= f64::from(u8::from(can_end));
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

impl Known {
    /// The seed also decides whether it can end, whether a state or an action is never seen, and whether the
    /// reward of an outcome varies.
    pub fn new(case: Case) -> Self {
        let generator = &mut stream(case.seed, 0, 0);
        let can_end = generator.random_bool(0.5) || case.cut_offs == CutOffs::EndsToo;
        let has_untried = generator.random_bool(0.25);
        let noise = if generator.random() {
            0.2 * case.scale
        } else {
            0.0
        };
        let mut declared = Declaration::new(DISCOUNT, REWARDS * case.scale).unwrap();
        // All else here is in rewards, as the counted model is.
        if case.seed % 5 < 2 {
            (declared.objective, declared.rewards) = (Objective::Costs, -declared.rewards);
        }
        declared.never_ends = !can_end;
        declared.states = Some(STATES + usize::from(generator.random_bool(0.25)));
        declared.actions = ActionSets::Each(2);
        declared.independent_cutoffs = case.cut_offs == CutOffs::Independent;

        let moves = [[(); 2]; STATES].map(|pairs| pairs.map(|()| distribution(can_end, generator)));
        let pays = moves.map(|pairs| {
            let level = generator.random_range(-0.3..0.5);
            pairs.map(|next| next.map(|_| case.scale * (level + generator.random_range(0.0..0.3))))
        });
        let policy = [0.3, 1.0, 0.0, 0.8].map(|first| [first, 1.0 - first]);
        let (mut values, mut q_values) = ([0.0; STATES + 1], [[0.0; 2]; STATES]);
        for state in (0..STATES).cycle().take(150 * STATES) {
            let q = [0, 1].map(|action| {
                let next = &moves[state][action];
                dot(next, &pays[state][action]) + DISCOUNT * dot(next, &values)
            });
            q_values[state] = q;
            values[state] = if case.is_best {
                q[0].max(q[1])
            } else {
                dot(&policy[state], &q)
            };
        }

        let start = distribution(false, generator);
        let (mut samples, mut counts) = (Vec::new(), Counts::new());
        let mut going_on = None;
        for left in (0..case.steps).rev() {
            let state = going_on.unwrap_or_else(|| draw(&start, generator));
            let action = generator.random_range(0..if has_untried && state == 0 { 1 } else { 2 });
            let next = draw(&moves[state][action], generator);
            let reward =
                pays[state][action][next] + noise * f64::from(generator.random_range(-1..=1));
            let may_be_cut = match case.cut_offs {
                CutOffs::None => false,
                CutOffs::ToOneState => next == 1,
                CutOffs::EndsToo => next == 1 || next == END,
                CutOffs::Independent => next != END,
            };
            let is_cut_off = may_be_cut && left > 0 && generator.random_bool(0.3);
            let is_first = going_on.is_none();
            let shown = if is_cut_off {
                Step::UNKNOWN_STATE
            } else {
                next as u32
            };
            let step = Step {
                state: state as u32,
                action: action as u32,
                reward: declared.objective.sign() * reward,
                next: (is_cut_off || next != END).then_some(shown),
                origin: if is_first {
                    Origin::Start
                } else {
                    Origin::Unknown
                },
            };
            counts.add(step).unwrap();
            samples.push(Sample {
                state,
                action,
                reward,
                next,
                is_cut_off,
                is_first,
            });
            going_on =
                Some(next).filter(|_| next != END && !is_cut_off && generator.random_bool(0.8));
        }
        if case.cut_offs == CutOffs::EndsToo {
            counts.allow_unmarked_ends();
        }
        Self {
            case,
            declared,
            samples,
            counts,
            moves,
            policy,
            q_values,
            values,
            start,
        }
    }

    pub fn of_pair(&self, state: usize, action: usize) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(move |it| (it.state, it.action) == (state, action))
    }

    /// `W`: a pair's true mean of `V(s')`, given that it goes on.
    pub fn onward_value(&self, state: usize, action: usize) -> f64 {
        let next = &self.moves[state][action];
        dot(next, &self.values) / (1.0 - next[END])
    }

    /// The value that follows a sample. Claim B5 puts `W` there if it was cut off independently.
    pub fn after(&self, sample: &Sample) -> f64 {
        if sample.is_cut_off && self.declared.independent_cutoffs {
            self.onward_value(sample.state, sample.action)
        } else {
            self.values[sample.next]
        }
    }

    pub fn target(&self, sample: &Sample) -> f64 {
        sample.reward + DISCOUNT * self.after(sample)
    }

    /// The range of the values of all states that may exist.
    pub fn state_range(&self) -> Interval {
        let shows = |state| {
            self.samples
                .iter()
                .any(|it| it.state == state || it.next == state && !it.is_cut_off)
        };
        if self.declared.states == Some(STATES) && (0..STATES).all(shows) {
            let values = self.values[..END]
                .iter()
                .map(|&value| Interval::point(value));
            values.fold(Interval::EMPTY, Interval::hull)
        } else {
            REWARDS * (self.case.scale / (1.0 - DISCOUNT))
        }
    }

    /// From the least target that could be drawn to the top.
    pub fn target_range(&self) -> Interval {
        let end = if self.declared.never_ends {
            Interval::EMPTY
        } else {
            Interval::point(0.0)
        };
        REWARDS * self.case.scale + self.state_range().hull(end) * DISCOUNT
    }

    /// A pair's row of `P̂`, and where its steps that show a next state went. Claim P13 sends its cut-offs there.
    pub fn counted_moves(&self, state: usize, action: usize) -> (ByState, ByState) {
        let (mut shown, mut all) = ([0.0; STATES + 1], 0.0);
        for sample in self.of_pair(state, action) {
            shown[sample.next] += f64::from(u8::from(!sample.is_cut_off));
            all += 1.0;
        }
        let ends = std::mem::take(&mut shown[END]) / all;
        let onward = shown.map(|count| count / shown.iter().sum::<f64>().max(1.0));
        let mut moves = onward.map(|share| share * (1.0 - ends));
        moves[END] = ends;
        (moves, onward)
    }
}

/// The least `β/n` at which the event of claim B1 holds for some samples: the log-wealth of the best bet against
/// their `truth`, for each sample.
pub fn least_distance(samples: &[f64], truth: f64, range: Interval) -> f64 {
    if samples.is_empty() {
        return f64::INFINITY;
    }
    let edge = if mean(samples) < truth {
        range.high
    } else {
        range.low
    };
    let wealth = |stake: f64| {
        let gain = |sample: &f64| libm::log1p(stake * (truth - sample) / (edge - truth));
        samples.iter().map(gain).sum::<f64>() / samples.len() as f64
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..50 {
        let (left, right) = (low + 0.45 * (high - low), low + 0.55 * (high - low));
        if wealth(left) < wealth(right) {
            low = left
        } else {
            high = right
        }
    }
    wealth(low) * (1.0 + 1e-6) + 1e-12
}

/// `τ` of claim P8 with the usual rates, for terms that are known and could not have been below `least`.
pub fn tau(terms: &[f64], least: f64, risk: f64) -> f64 {
    let bet = |j: i32| {
        let rate = (12.0 / libm::exp2(f64::from(j) / 2.0)).sqrt();
        // The rates from 27 to 53 suit 10⁴ to 10⁸ steps.
        let beyond = f64::from((27 - j).max(j - 53).max(0));
        let weight = (2.0 / (2.0 + beyond)).powi(2)
            / (27.0 + 8.0 * (std::f64::consts::PI.powi(2) / 6.0 - 1.25));
        let cost = |term: &f64| {
            let loss = (-rate * term).max(0.0);
            (0.5 + loss / (3.0 * (1.0 - loss))) * (rate * term).powi(2)
        };
        (rate * least > -1.0).then(|| (rate, weight, terms.iter().map(cost).sum::<f64>()))
    };
    let bets: Vec<_> = (0..120).filter_map(bet).collect();
    let (mut low, mut high) = (0.0, 1e7);
    for _ in 0..60 {
        let sum = (low + high) / 2.0;
        let wealth = bets
            .iter()
            .map(|(rate, weight, cost)| weight * libm::exp(rate * sum - cost));
        if wealth.sum::<f64>() * risk < 1.0 {
            low = sum
        } else {
            high = sum
        }
    }
    low
}
