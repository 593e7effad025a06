//! On known models, each intermediate interval must hold its true quantity.
//!
//! On its event, a claim is certain. So each level is set to the least at which its event holds, which puts the
//! truth at the very edge of what is allowed, and leaves no chance of a false alarm.

mod allowances;
mod by_hand;
mod difference;
mod edges;
mod known;
mod learnt;

use std::collections::BTreeSet;

use sa_theory::{rand::Rng, sa_core::stream};

use super::{
    Pools, Wanted,
    constraint::{Constraint, Risks, terms},
    expansion::{Expansion, Truth, moved_squares},
    martingale::{Prior, Terms},
    pool::Pool,
    starts::{DrawnStart, by_state},
    visits::Ranges,
};
use crate::{
    Cancel, Interval, Policy,
    policy::{Shares, greedy},
    proof::{
        bracket::{Bracket, Rule},
        counted::Counted,
        levels::Levels,
        start::Start,
    },
};
use known::{
    ByState, Case, CutOffs, DISCOUNT, END, Known, STATES, Sample, dot, least_distance, mean, tau,
};

/// For the rounding of the true quantities, which are at most about 100 but for the sums of squares.
const TOLERANCE: f64 = 1e-8;

/// Where the expansion's first intervals for the values come from.
#[derive(Clone, Copy, Debug)]
enum Beginning {
    Bracket,
    /// They are so wide, in units of the scale, with the truth at one end.
    Width(f64),
}

const BEGINNINGS: [Beginning; 3] = [
    Beginning::Bracket,
    Beginning::Width(0.02),
    Beginning::Width(1e-9),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    HalvedLevels,
    CountedValuesForTrue,
    CutOffsHideNothing,
    StartTakenAsExact,
}

/// The names of the quantities that some interval has missed.
#[derive(Default)]
struct Misses(BTreeSet<&'static str>);

impl Misses {
    fn check(&mut self, name: &'static str, interval: Interval, truth: f64) {
        if !(interval + Interval::around(0.0, TOLERANCE)).contains(truth) {
            self.0.insert(name);
        }
    }

    fn at_most(&mut self, name: &'static str, truth: f64, bound: f64) {
        self.check(name, Interval::new(f64::NEG_INFINITY, bound), truth);
    }

    fn covers(&mut self, name: &'static str, interval: Interval, truth: Interval) {
        self.check(name, interval, truth.low);
        self.check(name, interval, truth.high);
    }
}

/// A known model's counts, with the tightest events that hold.
struct Setting {
    known: Known,
    model: Counted,
    policy: Shares,
    levels: Levels,
    start_shares: Vec<f64>,
    start_distance: f64,
}

impl Setting {
    fn new(case: Case) -> Self {
        let known = Known::new(case);
        let model = Counted::new(&known.counts, &known.declared, STATES).unwrap();
        let policy = if case.is_best {
            // Any policy will do, and a poor one has gaps.
            Shares::of_choices(&model, &greedy(&model, |pair| model.pairs[pair].samples))
        } else {
            let rows = (0..2 * STATES)
                .map(|it| (it as u32 / 2, it as u32 % 2, known.policy[it / 2][it % 2]));
            Shares::of_policy(&model, &known.declared, &Policy::new(rows).unwrap()).unwrap()
        };
        let mut levels = Levels::fixed(&model, |_| 0.5);
        for (index, pair) in model.pairs.iter().enumerate() {
            let (state, action) = (pair.state as usize, pair.action as usize);
            let targets: Vec<_> = known
                .of_pair(state, action)
                .map(|it| known.target(it))
                .collect();
            levels.distances[index] = least_distance(
                &targets,
                known.q_values[state][action],
                known.target_range(),
            );
            if let Some(distance) = levels.onward.get_mut(index) {
                let shown = known
                    .of_pair(state, action)
                    .filter(|it| !it.is_cut_off && it.next != END);
                let values: Vec<_> = shown.map(|it| known.values[it.next]).collect();
                *distance = least_distance(
                    &values,
                    known.onward_value(state, action),
                    known.state_range(),
                );
            }
        }
        let firsts: Vec<_> = known.samples.iter().filter(|it| it.is_first).collect();
        let values: Vec<_> = firsts.iter().map(|it| known.values[it.state]).collect();
        let share = |state| {
            firsts.iter().filter(|it| it.state == state).count() as f64 / firsts.len() as f64
        };
        Self {
            start_shares: (0..STATES).map(share).collect(),
            start_distance: least_distance(
                &values,
                dot(&known.start, &known.values),
                known.state_range(),
            ),
            known,
            model,
            policy,
            levels,
        }
    }

    fn start(&self) -> Start<'_> {
        Start {
            model: &self.model,
            shares: &self.start_shares,
            distance: Some(self.start_distance),
        }
    }

    fn start_value(&self) -> f64 {
        dot(&self.known.start, &self.known.values)
    }

    fn place(&self, pair: usize) -> (usize, usize) {
        let pair = self.model.pairs[pair];
        (pair.state as usize, pair.action as usize)
    }

    fn q_value(&self, pair: usize) -> f64 {
        let (state, action) = self.place(pair);
        self.known.q_values[state][action]
    }

    /// `P̂_q` times a vector.
    fn later(&self, pair: usize, vector: &[f64]) -> f64 {
        let (state, action) = self.place(pair);
        dot(&self.known.counted_moves(state, action).0, vector)
    }

    /// `mean X(V)`.
    fn mean_target(&self, pair: usize) -> f64 {
        let (state, action) = self.place(pair);
        let rewards: Vec<_> = self
            .known
            .of_pair(state, action)
            .map(|it| it.reward)
            .collect();
        mean(&rewards) + DISCOUNT * self.later(pair, &self.known.values)
    }

    fn sampling_error(&self, pair: usize) -> f64 {
        self.q_value(pair) - self.mean_target(pair)
    }

    fn value_errors(&self, expansion: &Expansion) -> ByState {
        std::array::from_fn(|state| self.known.values[state] - expansion.values[state])
    }

    /// A state's `η` and its rest.
    fn local_error(&self, state: usize, errors: &ByState) -> (f64, f64) {
        let (mut local, mut sampling) = (errors[state], 0.0);
        for (pair, share) in self.policy.taken(&self.model, state) {
            local -= share * DISCOUNT * self.later(pair, errors);
            sampling += share * self.sampling_error(pair);
        }
        (local, local - sampling)
    }

    fn bracket(&self, beginning: Beginning, misses: &mut Misses) -> Bracket {
        let (known, model) = (&self.known, &self.model);
        let rule = if known.case.is_best {
            Rule::Best
        } else {
            Rule::Follow(&self.policy)
        };
        let mut bracket = Bracket::new(
            model,
            &self.levels,
            rule,
            &[0.0; STATES + 1],
            &Cancel::default(),
        )
        .unwrap();
        if let Beginning::Width(width) = beginning {
            let width = width * known.case.scale;
            let mut generator = stream(known.case.seed, 1, 0);
            let mut around = |&value: &f64| {
                let low = if generator.random() {
                    value
                } else {
                    value - width
                };
                Interval::new(low, low + width)
            };
            let states: Vec<_> = known.values[..END].iter().map(&mut around).collect();
            bracket
                .narrow(model, &self.levels, rule, &states, &Cancel::default())
                .unwrap();
        }
        for state in 0..STATES {
            misses.check("V", bracket.states[state], known.values[state]);
            for action in 0..2 {
                let pair = model.find(state, action as u32);
                let interval = pair.map_or(bracket.untried, |pair| bracket.pairs[pair]);
                misses.check("Q", interval, known.q_values[state][action]);
            }
        }
        misses.check(
            "start",
            self.start().mean(&bracket.states),
            self.start_value(),
        );
        bracket
    }

    /// Claims P2 to P5 and P13.
    fn check_pair(&self, expansion: &Expansion, pair: usize, misses: &mut Misses) {
        let (known, (state, action)) = (&self.known, self.place(pair));
        let errors = self.value_errors(expansion);
        let onward = known.counted_moves(state, action).1;
        for (index, edge) in self.model.edge_range(pair).zip(self.model.edges_of(pair)) {
            let next = if edge.is_cut_off {
                dot(&onward, &errors)
            } else {
                errors[edge.next as usize]
            };
            misses.check(
                "Δ",
                expansion.deviations[index],
                next - self.later(pair, &errors),
            );
        }
        for sample in known.of_pair(state, action).filter(|it| it.is_cut_off) {
            let hidden = known.after(sample) - dot(&onward, &known.values);
            misses.check("H", expansion.after_cut_offs[pair], hidden);
        }

        let bounds = expansion.bound_targets(pair, &expansion.views());
        let targets: Vec<_> = known
            .of_pair(state, action)
            .map(|it| known.target(it))
            .collect();
        let centre = mean(&targets);
        let squares: Vec<_> = targets
            .iter()
            .map(|target| (target - centre).powi(2))
            .collect();
        misses.at_most("variance", mean(&squares), bounds.variance);
        for target in &targets {
            misses.check("seen", bounds.seen, target - centre);
        }
        misses.check("mean", bounds.mean, self.mean_target(pair));
        misses.covers(
            "possible",
            bounds.possible,
            known.target_range() + -self.mean_target(pair),
        );
        misses.check(
            "ε",
            expansion.sampling_errors[pair],
            self.sampling_error(pair),
        );
        if known.case.is_best {
            let (chosen, _) = self.policy.taken(&self.model, state).next().unwrap();
            misses.check(
                "lead",
                expansion.leads[pair],
                self.q_value(pair) - self.mean_target(chosen),
            );
        }
    }

    /// Claims P6 and P7.
    fn check_states(&self, expansion: &Expansion, misses: &mut Misses) {
        let errors = self.value_errors(expansion);
        let mut constants = Interval::ALL;
        for (state, &error) in errors.iter().enumerate() {
            misses.check("D", expansion.value_errors[state], error);
            constants = constants.intersect(expansion.centred_errors[state] + -error);
        }
        misses.at_most("D less a constant", constants.low, constants.high);
        for state in 0..STATES {
            let (local, rest) = self.local_error(state, &errors);
            misses.check("η", expansion.local_errors[state], local);
            misses.check("rest", expansion.rests[state], rest);
        }
    }

    /// Claim P12.
    fn check_start(&self, expansion: &Expansion, drawn: &DrawnStart, misses: &mut Misses) {
        let errors = self.value_errors(expansion);
        let counted = dot(&self.start_shares, &self.known.values);
        misses.check("ε₀", drawn.error, self.start_value() - counted);
        misses.covers(
            "possible start",
            drawn.possible,
            self.known.state_range() + -counted,
        );
        for first in &drawn.firsts {
            let deviation = errors[first.state] - dot(&self.start_shares, &errors);
            misses.check("Δ₀", first.deviation, deviation);
        }
    }

    /// A pool whose weights change at random from epoch to epoch. It returns the terms `θY` by edge and then by
    /// first state, and the range that any could have had.
    fn pool(&self) -> (Pool, Vec<Vec<f64>>, Interval) {
        let (known, model) = (&self.known, &self.model);
        let mut generator = stream(known.case.seed, 2, 0);
        let mut pool = Pool::new(model, 0.0);
        let mut groups = vec![Vec::new(); model.edges.len() + STATES];
        let mut possible = Interval::default();
        let mut samples = known.samples.iter();
        for epoch in known.counts.epochs() {
            let shares = self.policy.by_pair.iter().chain(&[1.0]);
            let weights: Vec<_> = shares
                .map(|share| share * generator.random_range(0.5..3.0))
                .collect();
            for sample in samples.by_ref().take(epoch.length as usize) {
                let (pair, edge) = self.edge_of(sample);
                let (weight, truth) = (weights[pair], self.q_value(pair));
                if weight > 0.0 {
                    groups[edge].push(weight * (known.target(sample) - truth));
                    possible = possible.hull((known.target_range() + -truth) * weight);
                }
                if sample.is_first {
                    let (weight, truth) = (weights[model.pairs.len()], self.start_value());
                    groups[model.edges.len() + sample.state]
                        .push(weight * (known.values[sample.state] - truth));
                    possible = possible.hull((known.state_range() + -truth) * weight);
                }
            }
            pool.absorb(
                model,
                weights,
                &model.by_edge(&epoch),
                &by_state(&known.counts, model, &epoch),
            );
        }
        groups.retain(|group| !group.is_empty());
        (pool, groups, possible)
    }

    fn edge_of(&self, sample: &Sample) -> (usize, usize) {
        let model = &self.model;
        let pair = model.find(sample.state, sample.action as u32).unwrap();
        let next = if sample.is_cut_off { END } else { sample.next };
        let is_its = |&edge: &usize| {
            let edge = model.edges[edge];
            (edge.next as usize, edge.is_cut_off) == (next, sample.is_cut_off)
        };
        (pair, model.edge_range(pair).find(is_its).unwrap())
    }

    /// Claims P8 to P11.
    fn check_pooling(
        &self,
        expansion: &mut Expansion,
        mut drawn: Option<DrawnStart>,
        misses: &mut Misses,
    ) {
        let (start, (pool, groups, possible)) = (self.start(), self.pool());
        let all = groups.concat();
        let check_terms =
            |expansion: &mut Expansion, drawn: Option<&DrawnStart>, misses: &mut Misses| {
                let bounds = terms(expansion, &pool, start, drawn);
                misses.at_most("squares", dot(&all, &all), bounds.squares);
                misses.covers("possible terms", bounds.possible, possible);
                for (group, &(squares, seen)) in groups.iter().zip(&bounds.groups) {
                    misses.at_most("squares of a group", dot(group, group), squares);
                    for &term in group {
                        misses.check("term", seen.hull(Interval::default()), term);
                    }
                }
            };
        check_terms(expansion, drawn.as_ref(), misses);
        let negated: Vec<_> = all.iter().map(|term| -term).collect();
        let allowed = Interval::new(
            -tau(&negated, -possible.high, 0.01),
            tau(&all, possible.low, 0.2),
        );
        let risks = Risks {
            lower: 0.2,
            upper: Some(0.01),
        };
        let found = Constraint::new(expansion, &pool, start, Prior::usual(), risks);
        let least = Constraint::of_sum(expansion, &pool, start, drawn.as_ref(), allowed);
        misses.covers("τ", found.sum, least.sum);

        // With the true sum in place of ±τ, the constraint has no slack.
        let sum = Interval::point(all.iter().sum());
        let constraint = Constraint::of_sum(expansion, &pool, start, drawn.as_ref(), sum);
        self.check_values(expansion, &constraint, misses);

        // Nor have the unknowns, with the truth in place of their intervals.
        let errors = self.value_errors(expansion);
        for pair in 0..self.model.pairs.len() {
            expansion.sampling_errors[pair] = Interval::point(self.sampling_error(pair));
        }
        for state in 0..STATES {
            let (local, rest) = self.local_error(state, &errors);
            expansion.local_errors[state] = Interval::point(local);
            expansion.rests[state] = Interval::point(rest);
        }
        if let Some(drawn) = &mut drawn {
            drawn.error =
                Interval::point(self.start_value() - dot(start.shares, &self.known.values));
        }
        check_terms(expansion, drawn.as_ref(), misses);
        let constraint = Constraint::of_sum(expansion, &pool, start, drawn.as_ref(), sum);
        let pooled = constraint
            .unknowns
            .iter()
            .map(|it| it.pooled * it.range.low);
        misses.check("constraint", constraint.sum, pooled.sum());
        self.check_values(expansion, &constraint, misses);
    }

    fn check_values(
        &self,
        expansion: &mut Expansion,
        constraint: &Constraint,
        misses: &mut Misses,
    ) {
        misses.check(
            "pooled start",
            constraint.start(expansion, self.start()),
            self.start_value(),
        );
        let states = constraint.states(expansion);
        for (state, &value) in self.known.values.iter().enumerate() {
            misses.check("pooled V", states[state], value);
        }
    }

    fn truth(&self) -> Truth<'static> {
        if self.known.case.is_best {
            Truth::Best
        } else {
            Truth::Policy
        }
    }

    fn misses(&self, beginning: Beginning, fault: Option<Fault>) -> BTreeSet<&'static str> {
        let mut misses = Misses::default();
        let bracket = self.bracket(beginning, &mut misses);
        let mut levels = self.levels.clone();
        if fault == Some(Fault::HalvedLevels) {
            levels
                .distances
                .iter_mut()
                .for_each(|distance| *distance /= 2.0);
        }
        let models = (&self.model, &*self.model.without_cut_offs());
        let mut expansion = Expansion::new(models, &self.policy, self.truth(), &levels, &bracket);
        let mut drawn = DrawnStart::new(&expansion, self.start());
        match fault {
            Some(Fault::CountedValuesForTrue) => expansion.deviations.fill(Interval::default()),
            Some(Fault::CutOffsHideNothing) => expansion.after_cut_offs.fill(Interval::default()),
            Some(Fault::StartTakenAsExact) => drawn = None,
            Some(Fault::HalvedLevels) | None => {}
        }
        for pair in 0..self.model.pairs.len() {
            if self.known.case.is_best || self.policy.by_pair[pair] > 0.0 {
                self.check_pair(&expansion, pair, &mut misses);
            }
        }
        self.check_states(&expansion, &mut misses);
        if let Some(drawn) = &drawn {
            self.check_start(&expansion, drawn, &mut misses);
        }
        self.check_pooling(&mut expansion, drawn, &mut misses);
        misses.0
    }
}

/// So many seeds of each kind of cut-off and of values, with logs of 12, 150 and 600 steps in turn.
fn cases(seeds: u64) -> impl Iterator<Item = Case> {
    let kinds = [
        CutOffs::None,
        CutOffs::ToOneState,
        CutOffs::EndsToo,
        CutOffs::Independent,
    ];
    (0..8 * seeds).map(move |seed| Case {
        seed,
        steps: [12, 150, 600][seed as usize % 3],
        scale: [1.0, 40.0][seed as usize / 8 % 2],
        cut_offs: kinds[seed as usize / 2 % 4],
        is_best: seed % 2 == 0,
    })
}

#[test]
fn every_interval_holds_its_true_quantity() {
    for case in cases(18) {
        let setting = Setting::new(case);
        for beginning in BEGINNINGS {
            let misses = setting.misses(beginning, None);
            assert!(
                misses.is_empty(),
                "{misses:?} in {case:?}, from {beginning:?}"
            );
        }
    }
}

#[test]
fn planted_faults_are_found() {
    let settings: Vec<_> = cases(2).map(Setting::new).collect();
    for (fault, expected) in [
        (Fault::HalvedLevels, &["ε", "η", "D", "lead"][..]),
        (
            Fault::CountedValuesForTrue,
            &["Δ", "variance", "seen", "term"],
        ),
        (Fault::CutOffsHideNothing, &["H", "squares", "constraint"]),
        (Fault::StartTakenAsExact, &["constraint", "pooled start"]),
    ] {
        let misses = |setting: &Setting| BEGINNINGS.map(|it| setting.misses(it, Some(fault)));
        let found: BTreeSet<_> = settings.iter().flat_map(misses).flatten().collect();
        assert!(
            expected.iter().all(|name| found.contains(name)),
            "{fault:?} gave only {found:?}"
        );
    }
}

#[test]
fn tau_is_that_of_its_claim() {
    // The second has so few terms that the rates which could lose their stake would be the best.
    for (losses, gains) in [(3_000, 9_000), (5, 20)] {
        let terms = Terms {
            squares: 9.0 * losses as f64 + gains as f64,
            groups: vec![
                (9.0 * losses as f64, Interval::point(-3.0)),
                (gains as f64, Interval::point(1.0)),
            ],
            possible: Interval::new(-4.0, 2.0),
        };
        for (sign, least) in [(1.0, -4.0), (-1.0, -2.0)] {
            let all = [vec![-3.0 * sign; losses], vec![sign; gains]].concat();
            let ratio = terms.bound(sign, Prior::usual(), 0.01) / tau(&all, least, 0.01);
            // It leaves out the rates below an eighth of the best. With tτ near 12, those hold at most e^1.5 of the
            // wealth of 100, which moves τ by under 1%.
            assert!((1.0..1.01).contains(&ratio), "{ratio}");
        }
    }
}

/// The product's own weights and `τ`. Each of 16 cases may fail with probability 10⁻⁴, so the false-alarm rate is
/// at most 0.0016.
#[test]
fn the_weights_of_the_past_give_true_intervals() {
    for case in cases(2) {
        let setting = Setting::new(Case {
            steps: 2_000,
            ..case
        });
        let (model, policy) = (&setting.model, &setting.policy);
        let wanted = Wanted {
            fixed: Some(policy),
            draws_start: true,
            ..Wanted::default()
        };
        let pools = Pools::new(&setting.known.counts, model, &wanted, &Cancel::default());
        let pool = pools.unwrap().fixed.unwrap();
        assert!(
            pool.largest[model.pairs.len()] > 0.0,
            "the start has no weight in {case:?}"
        );

        let mut misses = Misses::default();
        let bracket = setting.bracket(Beginning::Bracket, &mut misses);
        let models = (model, &*model.without_cut_offs());
        let mut expansion =
            Expansion::new(models, policy, setting.truth(), &setting.levels, &bracket);
        let risks = Risks::two_sided(1e-4);
        let constraint = Constraint::new(
            &mut expansion,
            &pool,
            setting.start(),
            Prior::usual(),
            risks,
        );
        assert!(constraint.sum.width().is_finite());
        setting.check_values(&mut expansion, &constraint, &mut misses);
        assert!(misses.0.is_empty(), "{:?} in {case:?}", misses.0);
    }
}

/// Claim P8 needs an epoch's weights to be the same however much of it has been seen.
#[test]
fn weights_do_not_depend_on_their_own_epoch() {
    for case in cases(1).filter(|case| case.cut_offs == CutOffs::None) {
        // The sixth epoch runs from step 500 to step 600. These are the sums of the weights, and the samples.
        let [before, early, late] = [500, 540, 600].map(|steps| {
            let setting = Setting::new(Case { steps, ..case });
            let wanted = Wanted {
                best: true,
                ..Wanted::default()
            };
            let pools = Pools::new(
                &setting.known.counts,
                &setting.model,
                &wanted,
                &Cancel::default(),
            );
            let totals = pools
                .unwrap()
                .best
                .unwrap()
                .totals(&setting.model, &setting.start_shares)
                .0;
            let samples = setting.model.pairs.iter().map(|pair| pair.samples);
            totals.into_iter().zip(samples).collect::<Vec<_>>()
        });
        let mut weighted = 0;
        for pair in (0..before.len()).filter(|&pair| early[pair].1 > before[pair].1) {
            let weight = |sums: &[(f64, f64)]| {
                (sums[pair].0 - before[pair].0) / (sums[pair].1 - before[pair].1)
            };
            assert!(
                (weight(&early) - weight(&late)).abs() < TOLERANCE,
                "{case:?}"
            );
            weighted += usize::from(weight(&late) > TOLERANCE);
        }
        assert!(weighted > 0);
    }
}

#[test]
fn a_difference_of_rows_takes_in_every_state() {
    for states in 1..=9 {
        // The weights 1, −2, 3 and so on, each on a number from 1 to 3.
        let weight = |state: i32| f64::from(if state % 2 == 1 { state } else { -state });
        let weights: Vec<_> = (1..=states).map(weight).collect();
        let row: Vec<_> = weights.iter().map(|weight| weight + 5.0).collect();
        let ranges = Ranges::new(&vec![Interval::new(1.0, 3.0); row.len()]);
        let radius = f64::from(states * (states + 1) / 2);
        let exact = Interval::around(2.0 * weights.iter().sum::<f64>(), radius);
        assert_eq!(ranges.difference(&row, &vec![5.0; row.len()]), exact);
    }
}

#[test]
fn moved_squares_are_attained_by_equal_terms() {
    // Nine terms of 2, each moved to 7.
    assert_eq!(moved_squares(9.0 * 4.0, 9.0, 5.0), 9.0 * 49.0);
}

#[test]
fn terms_that_are_not_known_give_no_bound() {
    for (squares, most) in [
        (f64::NAN, 1.0),
        (f64::INFINITY, 1.0),
        (1.0, f64::NAN),
        (1.0, f64::INFINITY),
    ] {
        let terms = Terms {
            squares,
            groups: Vec::new(),
            possible: Interval::around(0.0, most),
        };
        assert_eq!(terms.bound(1.0, Prior::usual(), 0.01), f64::INFINITY);
    }
}
