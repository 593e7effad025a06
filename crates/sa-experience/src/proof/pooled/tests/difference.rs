//! Claims P16 to P18 on known models, whose own policy is the baseline.

use std::collections::BTreeSet;

use sa_theory::{rand::Rng, sa_core::stream};

use super::{
    BEGINNINGS, Beginning, Misses, Setting, TOLERANCE, cases,
    known::{ByState, Case, CutOffs, DISCOUNT, END, Known, STATES, Sample, dot, least_distance},
};
use crate::{
    Cancel, Counts, Declaration, Interval, Origin, Policy, Question, Step, Subject, certify,
    policy::Shares,
    pooled_difference,
    proof::{
        bracket::Bracket,
        levels::Levels,
        pooled::{
            difference::{
                Expansions,
                joint::{Joint, Policies},
            },
            expansion::{Expansion, Truth},
            starts::{DrawnStart, by_state},
        },
        start::Start,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    AdvantagesTakenAsKnown,
    HalvedLevels,
    ProductsLeftOut,
    CutOffsHideNothing,
    StartTakenAsExact,
}

/// From each state's probability of its first action.
fn policy_of(first: [f64; STATES]) -> Policy {
    let rows = (0..)
        .zip(first)
        .flat_map(|(state, p)| [(state, 0, p), (state, 1, 1.0 - p)]);
    Policy::new(rows).unwrap()
}

/// A policy that differs from a known model's own in some states, with its true `A` and `Λ`.
struct Rival<'a> {
    known: &'a Known,
    policy: Policy,
    advantages: [f64; STATES],
    differences: ByState,
}

impl<'a> Rival<'a> {
    fn new(known: &'a Known) -> Self {
        let firsts = [
            [0.3, 0.2, 0.0, 0.8],
            [1.0, 1.0, 1.0, 0.0],
            [0.0, 0.0, 0.5, 0.1],
        ];
        let first = firsts[known.case.seed as usize / 8 % 3];
        let mixed = |state: usize, [a, b]: [f64; 2]| first[state] * a + (1.0 - first[state]) * b;
        let advantages = std::array::from_fn(|it| mixed(it, known.q_values[it]) - known.values[it]);
        let mut differences = [0.0; STATES + 1];
        for state in (0..STATES).cycle().take(150 * STATES) {
            let later = known.moves[state].map(|next| dot(&next, &differences));
            differences[state] = advantages[state] + DISCOUNT * mixed(state, later);
        }
        Self {
            known,
            policy: policy_of(first),
            advantages,
            differences,
        }
    }

    fn start_value(&self) -> f64 {
        dot(&self.known.start, &self.differences)
    }

    /// A pair's true mean of `γΛ(s')`.
    fn q_value(&self, (state, action): (usize, usize)) -> f64 {
        DISCOUNT * dot(&self.known.moves[state][action], &self.differences)
    }

    fn onward_value(&self, (state, action): (usize, usize)) -> f64 {
        self.q_value((state, action)) / DISCOUNT / (1.0 - self.known.moves[state][action][END])
    }

    fn target(&self, sample: &Sample) -> f64 {
        if sample.is_cut_off && self.known.declared.independent_cutoffs {
            DISCOUNT * self.onward_value((sample.state, sample.action))
        } else {
            DISCOUNT * self.differences[sample.next]
        }
    }

    /// The range of `Λ` over the states that may exist, and that of its targets.
    fn ranges(&self, setting: &Setting) -> (Interval, Interval) {
        let points = self.differences[..END]
            .iter()
            .map(|&it| Interval::point(it));
        let mut states = points.fold(Interval::EMPTY, Interval::hull);
        if !setting.model.has_seen_all() {
            states = self.known.state_range() - self.known.state_range();
        }
        let end = if self.known.declared.never_ends {
            Interval::EMPTY
        } else {
            Interval::default()
        };
        (states, states.hull(end) * DISCOUNT)
    }

    /// The tightest event on `Λ` that holds, and the start's distance on it.
    fn levels(&self, setting: &Setting) -> (Levels, f64) {
        let (states, targets) = self.ranges(setting);
        let mut levels = Levels {
            targets_are_returns: false,
            ..setting.levels.clone()
        };
        for pair in 0..setting.model.pairs.len() {
            let place = setting.place(pair);
            let samples = || self.known.of_pair(place.0, place.1);
            let all: Vec<_> = samples().map(|it| self.target(it)).collect();
            levels.distances[pair] = least_distance(&all, self.q_value(place), targets);
            if let Some(distance) = levels.onward.get_mut(pair) {
                let shown = samples().filter(|it| !it.is_cut_off && it.next != END);
                let shown: Vec<_> = shown.map(|it| self.differences[it.next]).collect();
                *distance = least_distance(&shown, self.onward_value(place), states);
            }
        }
        let firsts = self.known.samples.iter().filter(|it| it.is_first);
        let firsts: Vec<_> = firsts.map(|it| self.differences[it.state]).collect();
        (levels, least_distance(&firsts, self.start_value(), states))
    }

    /// Sums whose weights change at random from epoch to epoch, their terms, and the range that any could have had.
    fn joint(&self, setting: &Setting, policy: &Shares) -> (Joint, Vec<f64>, Interval) {
        let (known, model) = (self.known, &setting.model);
        let (states, targets) = self.ranges(setting);
        let mut generator = stream(known.case.seed, 3, 0);
        let (mut joint, mut terms, mut possible) =
            (Joint::new(model), Vec::new(), Interval::default());
        let mut samples = known.samples.iter();
        for epoch in known.counts.epochs() {
            let shares = policy.by_pair.iter().zip(&setting.policy.by_pair);
            let mut weights: Vec<_> = shares
                .map(|(own, other)| {
                    [
                        (own + other) * generator.random_range(-1.0..1.0),
                        own * generator.random_range(0.5..3.0),
                    ]
                })
                .collect();
            let of_start = generator.random_range(0.5..3.0);
            weights.push([0.0, of_start]);
            for sample in samples.by_ref().take(epoch.length as usize) {
                let pair = setting.edge_of(sample).0;
                let [signed, primed] = weights[pair];
                let means =
                    signed * setting.q_value(pair) + primed * self.q_value(setting.place(pair));
                terms.push(signed * known.target(sample) + primed * self.target(sample) - means);
                possible = possible.hull(known.target_range() * signed + targets * primed + -means);
                if sample.is_first {
                    terms.push(of_start * (self.differences[sample.state] - self.start_value()));
                    possible = possible.hull((states + -self.start_value()) * of_start);
                }
            }
            let starts = by_state(&known.counts, model, &epoch);
            joint.absorb(model, &weights, &model.by_edge(&epoch), &starts);
        }
        (joint, terms, possible)
    }

    /// Claim P18, with the true sum in place of `±τ`. It is checked again with the truth in place of the errors'
    /// intervals, which leaves the constraint no slack.
    fn check_pooling(
        &self,
        setting: &Setting,
        mut both: Expansions,
        fault: Option<Fault>,
        misses: &mut Misses,
    ) {
        let (mut joint, terms, possible) = self.joint(setting, both.difference.policy);
        if fault == Some(Fault::ProductsLeftOut) {
            joint.product.fill(Default::default());
        }
        let mut check = |both: &mut Expansions| {
            let bounds = both.terms(&joint);
            misses.at_most("squares", dot(&terms, &terms), bounds.squares);
            misses.covers("possible terms", bounds.possible, possible);
            let seen = bounds
                .groups
                .iter()
                .fold(Interval::default(), |all, it| all.hull(it.1));
            terms
                .iter()
                .for_each(|&term| misses.check("term", seen, term));
            let (constraint, counted) =
                both.constraint(&joint, Interval::point(terms.iter().sum()));
            misses.check(
                "pooled Λ",
                constraint.wanted() + counted,
                self.start_value(),
            );
            let pooled = constraint.unknowns.iter().map(|it| it.range * it.pooled);
            let pooled = pooled.fold(Interval::default(), |total, part| total + part);
            misses.check("constraint", pooled - constraint.sum, 0.0);
        };
        check(&mut both);

        let errors = setting.value_errors(&both.baseline);
        for pair in 0..setting.model.pairs.len() {
            both.baseline.sampling_errors[pair] = Interval::point(setting.sampling_error(pair));
            both.difference.sampling_errors[pair] =
                Interval::point(self.sampling_error(setting, pair));
        }
        for state in 0..STATES {
            both.baseline.rests[state] = Interval::point(setting.local_error(state, &errors).1);
        }
        if let Some(drawn) = &mut both.drawn {
            drawn.error =
                Interval::point(self.start_value() - dot(&setting.start_shares, &self.differences));
        }
        check(&mut both);
    }

    fn sampling_error(&self, setting: &Setting, pair: usize) -> f64 {
        self.q_value(setting.place(pair)) - DISCOUNT * setting.later(pair, &self.differences)
    }
}

fn misses(setting: &Setting, beginning: Beginning, fault: Option<Fault>) -> BTreeSet<&'static str> {
    let (model, rival, mut misses) = (
        &setting.model,
        Rival::new(&setting.known),
        Misses::default(),
    );
    let policy = &Shares::of_policy(model, &setting.known.declared, &rival.policy).unwrap();
    let bracket = setting.bracket(beginning, &mut misses);
    let (models, truth) = ((model, &*model.without_cut_offs()), Truth::Baseline(policy));
    let baseline = Expansion::new(models, &setting.policy, truth, &setting.levels, &bracket);
    let (mut advantages, known) = baseline.advantages(policy);
    let (mut levels, distance) = rival.levels(setting);
    match fault {
        Some(Fault::AdvantagesTakenAsKnown) => advantages
            .iter_mut()
            .for_each(|it| *it = Interval::point(it.middle())),
        Some(Fault::HalvedLevels) => levels.distances.iter_mut().for_each(|it| *it /= 2.0),
        _ => {}
    }
    let unpaid = &model.unpaid();
    let bracket = Bracket::of_bonuses(
        unpaid,
        &levels,
        policy,
        &advantages,
        &known,
        &Cancel::default(),
    )
    .unwrap();
    let (models, truth) = (
        (unpaid, &*unpaid.without_cut_offs()),
        Truth::Difference(&advantages),
    );
    let mut difference = Expansion::new(models, policy, truth, &levels, &bracket);
    for (state, &advantage) in advantages.iter().enumerate() {
        misses.check("A", advantage, rival.advantages[state]);
        misses.check("Λ", bracket.states[state], rival.differences[state]);
        misses.check(
            "expanded Λ",
            difference.states()[state],
            rival.differences[state],
        );
        for (pair, _) in policy.taken(model, state) {
            misses.check(
                "ε′",
                difference.sampling_errors[pair],
                rival.sampling_error(setting, pair),
            );
        }
    }
    let start = Start {
        model: unpaid,
        distance: Some(distance),
        ..setting.start()
    };
    let drawn =
        DrawnStart::new(&difference, start).filter(|_| fault != Some(Fault::StartTakenAsExact));
    if fault == Some(Fault::CutOffsHideNothing) {
        difference.after_cut_offs.fill(Interval::default());
    }
    rival.check_pooling(
        setting,
        Expansions {
            baseline,
            difference,
            start,
            drawn,
        },
        fault,
        &mut misses,
    );
    misses.0
}

fn settings(seeds: u64) -> impl Iterator<Item = Setting> {
    cases(seeds).filter(|case| !case.is_best).map(Setting::new)
}

#[test]
fn every_interval_holds_its_true_quantity() {
    for setting in settings(36) {
        for beginning in BEGINNINGS {
            let (misses, case) = (misses(&setting, beginning, None), setting.known.case);
            assert!(
                misses.is_empty(),
                "{misses:?} in {case:?}, from {beginning:?}"
            );
        }
    }
}

#[test]
fn planted_faults_are_found() {
    let settings: Vec<_> = settings(12).collect();
    for (fault, expected) in [
        (Fault::AdvantagesTakenAsKnown, &["A", "Λ", "expanded Λ"][..]),
        (Fault::HalvedLevels, &["ε′"]),
        (Fault::ProductsLeftOut, &["squares"]),
        (Fault::CutOffsHideNothing, &["constraint"]),
        (Fault::StartTakenAsExact, &["constraint", "pooled Λ"]),
    ] {
        let misses = |setting: &Setting| BEGINNINGS.map(|it| misses(setting, it, Some(fault)));
        let found: BTreeSet<_> = settings.iter().flat_map(misses).flatten().collect();
        assert!(
            expected.iter().all(|name| found.contains(name)),
            "{fault:?} gave only {found:?}"
        );
    }
}

/// Claim P18 needs an epoch's weights to be the same however much of it has been seen.
#[test]
fn weights_do_not_depend_on_their_own_epoch() {
    for case in cases(3).filter(|case| case.cut_offs == CutOffs::None && !case.is_best) {
        // The sixth epoch runs from step 500 to step 600. By pair: its samples, `Σθ` and `Σθ′`.
        let [before, early, late] = [500, 540, 600].map(|steps| {
            let setting = Setting::new(Case { steps, ..case });
            let (known, model) = (&setting.known, &setting.model);
            let policy =
                &Shares::of_policy(model, &known.declared, &Rival::new(known).policy).unwrap();
            let policies = Policies {
                policy,
                baseline: &setting.policy,
            };
            let joint = Joint::of_epochs(&known.counts, model, policies, None, &Cancel::default());
            let [(signed, _), (primed, _)] = joint.unwrap().totals(model, &setting.start_shares);
            let pairs = model.pairs.iter().enumerate();
            pairs
                .map(|(it, pair)| [pair.samples, signed[it], primed[it]])
                .collect::<Vec<_>>()
        });
        let mut negative = 0;
        for pair in (0..before.len()).filter(|&pair| early[pair][0] > before[pair][0]) {
            for part in [1, 2] {
                let weight = |sums: &[[f64; 3]]| {
                    (sums[pair][part] - before[pair][part]) / (sums[pair][0] - before[pair][0])
                };
                assert!(
                    (weight(&early) - weight(&late)).abs() < TOLERANCE,
                    "{case:?}"
                );
                negative += usize::from(weight(&late) < -TOLERANCE);
            }
        }
        assert!(negative > 0, "{case:?}");
    }
}

/// Of 160 runs that each miss with probability 0.05, more than 20 do with probability under 10⁻⁴.
#[test]
fn the_answer_covers_the_difference() {
    let mut missed = 0;
    for case in cases(40).filter(|case| !case.is_best) {
        let mut holds = true;
        for steps in [300, 3_000, 10_000] {
            let known = Known::new(Case { steps, ..case });
            let rival = Rival::new(&known);
            let mut question = Question::about(Subject::FixedPolicy(rival.policy.clone()));
            question.start = (case.seed % 7 < 2).then(|| known.start[..END].to_vec());
            let baseline = policy_of(known.policy.map(|shares| shares[0]));
            let found =
                pooled_difference(&known.counts, &known.declared, &question, &baseline).unwrap();
            let truth = known.declared.objective.sign() * rival.start_value();
            holds &= found.contains(truth);
        }
        missed += usize::from(!holds);
    }
    assert!(missed <= 20, "{missed}");
}

/// Along a chain of so many states each step pays a fair coin, but for action 1 in the first, which pays three times in
/// four. It returns the counts at each look, and the policies that begin with actions 0 and 1.
fn chain(states: u32, looks: &[usize], seed: u64) -> (Vec<Counts>, Declaration, [Policy; 2]) {
    let (mut counts, mut generator) = (Counts::new(), stream(seed, 0, 0));
    let mut seen = Vec::new();
    for (steps, state) in (1..=looks[looks.len() - 1]).zip((0..states).cycle()) {
        let action = u32::from(state == 0 && generator.random());
        let reward = f64::from(generator.random_bool(0.5 + 0.25 * f64::from(action)));
        let origin = state.checked_sub(1).map_or(Origin::Start, Origin::After);
        let next = Some(state + 1).filter(|&next| next < states);
        counts
            .add(Step {
                state,
                action,
                reward,
                next,
                origin,
            })
            .unwrap();
        seen.extend(looks.contains(&steps).then(|| counts.clone()));
    }
    let mut declared = Declaration::new(0.9, Interval::new(0.0, 1.0)).unwrap();
    declared.states = Some(states as usize);
    let policy =
        |first| Policy::deterministic((0..).zip([first]).chain((1..states).map(|it| (it, 0))));
    (seen, declared, [policy(0), policy(1)])
}

fn about(policy: &Policy) -> Question {
    Question::about(Subject::FixedPolicy(policy.clone()))
}

/// The limit is as above. The radius is about four standard deviations, so a third of it is missed at some look by
/// about one run in three.
#[test]
fn a_third_of_the_radius_does_not_cover_it() {
    let furthest = |seed| {
        let (looks, declared, [old, new]) = chain(2, &[5_000, 10_000, 20_000], seed);
        let radii = |counts| {
            let found = pooled_difference(counts, &declared, &about(&new), &old).unwrap();
            2.0 * (0.25 - found.middle()).abs() / found.width()
        };
        looks.iter().map(radii).fold(0.0, f64::max)
    };
    let runs: Vec<_> = (0..160).map(furthest).collect();
    let [whole, third] =
        [1.0, 1.0 / 3.0].map(|radius| runs.iter().filter(|&&it| it > radius).count());
    assert!(whole <= 20 && third > 20, "{whole} and {third}");
}

#[test]
fn shared_noise_cancels() {
    let (mut looks, declared, [old, new]) = chain(20, &[100_000], 0);
    let counts = looks.remove(0);
    let value = |policy| certify(&counts, &declared, &about(policy)).unwrap().start;
    let found = pooled_difference(&counts, &declared, &about(&new), &old).unwrap();
    assert!(
        found.contains(0.25) && found.width() < 0.5 * (value(&new) - value(&old)).width(),
        "{found:?}"
    );

    // Policies that agree in every state have no difference, unless they omit one.
    assert!(
        pooled_difference(&counts, &declared, &about(&old), &old)
            .unwrap()
            .magnitude()
            < 1e-5
    );
    let partial = Policy::deterministic([(0, 0)]);
    assert!(
        pooled_difference(&counts, &declared, &about(&partial), &partial)
            .unwrap()
            .contains(8.0)
    );
    let learnt = Question::about(Subject::Policy(new));
    assert_eq!(
        pooled_difference(&counts, &declared, &learnt, &old).unwrap(),
        Interval::ALL
    );
}
