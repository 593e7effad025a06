//! Steps that were cut off before their next state was seen.

use sa_experience::{
    Conclusions, Counts, Declaration, FailureProbability, Question, Step, Subject, certify,
    sa_mdp::problems,
    sa_theory::{rand::Rng, sa_core::stream},
    test_assumptions,
};

use crate::support::{World, assert_near, counted, declared, repeated, step};

const UNKNOWN: Option<u32> = Some(Step::UNKNOWN_STATE);

/// The log without the next state of the steps that are `hidden`.
fn hiding(log: &[Step], mut hidden: impl FnMut(usize, u32) -> bool) -> Vec<Step> {
    let mut log = log.to_vec();
    for (place, step) in log.iter_mut().enumerate() {
        if step.next.is_some_and(|next| hidden(place, next)) {
            step.next = UNKNOWN;
        }
    }
    log
}

fn ask(counts: &Counts, known: &Declaration, subject: Subject) -> Conclusions {
    let question = Question {
        delta: FailureProbability::new(1e-6).unwrap(),
        ..Question::about(subject)
    };
    certify(counts, known, &question).unwrap()
}

fn subjects(world: &World) -> [Subject; 3] {
    let policy = world.best_policy();
    [
        Subject::Best,
        Subject::Policy(policy.clone()),
        Subject::FixedPolicy(policy),
    ]
}

fn covers(proved: &Conclusions, world: &World) -> bool {
    let mut states = proved.states.iter().zip(&world.values);
    proved.start.contains(world.values[0]) && states.all(|(it, &value)| it.value.contains(value))
}

/// A customer pays 1 and leaves with chance 0.05. With one state, a step that went on can only have returned.
#[test]
fn with_one_state_a_cut_off_costs_nothing_unless_it_may_be_an_end() {
    let (stays, leaves) = (step(0, 0, 1.0, Some(0)), step(0, 0, 1.0, None));
    let cut_off = step(0, 0, 1.0, UNKNOWN);
    let mut known = declared(0.99, 0.0, 1.0);
    known.states = Some(1);
    let clean = ask(
        &repeated(&[(stays, 95_000), (leaves, 5_000)]),
        &known,
        Subject::Logged,
    );
    let mut counts = repeated(&[(stays, 85_000), (cut_off, 10_000), (leaves, 5_000)]);
    let proved = ask(&counts, &known, Subject::Logged);
    assert_eq!((proved.states.len(), counts.cut_offs()), (1, 10_000));
    assert!(proved.start.contains(1.0 / (1.0 - 0.99 * 0.95)));
    assert_near(proved.start.low, clean.start.low, 1e-3);
    assert_near(proved.start.high, clean.start.high, 1e-3);

    // The endings of one part say nothing of the cut-offs of a part that shows none.
    let mut merged = repeated(&[(stays, 85_000), (leaves, 5_000)]);
    merged.merge(&repeated(&[(cut_off, 10_000)]));
    counts.allow_unmarked_ends();
    for counts in [counts, merged] {
        let start = ask(&counts, &known, Subject::Logged).start;
        assert!(
            start.contains(1.0 / (1.0 - 0.99 * 0.85)) && start.contains(1.0 / (1.0 - 0.99 * 0.95))
        );
    }
}

/// Half of the steps to the best state are cut off, or to the worst. The planted faults are to drop them, and to
/// call them independent. Seeded: 12 answers at δ = 10⁻⁶ and 4 tests give a false-alarm rate of 1.6 × 10⁻⁵.
#[test]
fn cut_offs_that_depend_on_the_next_state_are_covered() {
    let world = World::new(&problems::garnet(5, 2, 4, 1).unwrap(), 0.8);
    let log = world.walk(400_000, 0);
    let by_value =
        |a: &u32, b: &u32| world.values[*a as usize].total_cmp(&world.values[*b as usize]);
    for state in [(0..5).max_by(by_value), (0..5).min_by(by_value)] {
        // The second kind of cut-off begins halfway, which is no drift of the process.
        for from in [0, 200_000] {
            let log = hiding(&log, |place, next| {
                Some(next) == state && place % 2 == 0 && place >= from
            });
            let counts = counted(&log);
            assert_eq!(
                test_assumptions(&counts, &world.declared, &Subject::Best),
                Ok(None)
            );
            for subject in subjects(&world) {
                assert!(covers(&ask(&counts, &world.declared, subject), &world));
            }
        }
        let log = hiding(&log, |_, next| Some(next) == state);
        let fixed = || Subject::FixedPolicy(world.best_policy());
        let shown: Vec<_> = log
            .iter()
            .copied()
            .filter(|it| it.next != UNKNOWN)
            .collect();
        assert!(!covers(
            &ask(&counted(&shown), &world.declared, fixed()),
            &world
        ));
        let mut known = world.declared.clone();
        known.independent_cutoffs = true;
        assert!(!covers(&ask(&counted(&log), &known, fixed()), &world));
    }
}

/// Seeded: 6 answers at δ = 10⁻⁶. With a tenth cut off, the bracket should grow by about a tenth, and by 2% more
/// for its halved share of δ.
#[test]
fn independent_cut_offs_come_near_the_clean_width() {
    let world = World::new(&problems::garnet(30, 2, 4, 2).unwrap(), 0.9);
    let log = world.walk(600_000, 1);
    let mut generator = stream(7, 0, 0);
    let mut counts = counted(&hiding(&log, |_, _| generator.random_bool(0.1)));
    let mut clean = counted(&log);
    let mut shuffled = clean.clone();
    shuffled.forget_order();
    let mut known = world.declared.clone();
    known.independent_cutoffs = true;
    for is_ordered in [true, false] {
        if !is_ordered {
            counts.forget_order();
            clean.forget_order();
        }
        for subject in subjects(&world) {
            let proved = ask(&counts, &known, subject.clone());
            assert!(covers(&proved, &world));
            let width = |counts| ask(counts, &world.declared, subject.clone()).start.width();
            // What follows a cut-off is not pooled: a tenth of the bracket's width, which is five times the pooled one.
            // A learnt policy's bracket is wider than that.
            let unpooled = match subject {
                _ if !is_ordered => 0.0,
                Subject::Policy(_) => 0.1 * width(&shuffled),
                _ => 0.5 * width(&clean),
            };
            let (found, most) = (proved.start.width(), 1.25 * width(&clean) + unpooled);
            assert!(found < most, "{found} against {most}");
            assert!(proved.start.width() < width(&counts));
        }
    }
}

#[test]
fn a_few_cut_offs_keep_the_pooling() {
    let world = World::new(&problems::garnet(20, 2, 5, 0).unwrap(), 0.9);
    let log = world.walk(400_000, 1);
    let mut counts = counted(&hiding(&log, |place, _| place % 2_000 == 0));
    let subject = Subject::FixedPolicy(world.best_policy());
    let proved = ask(&counts, &world.declared, subject.clone());
    assert!(covers(&proved, &world));
    counts.forget_order();
    assert!(2.0 * proved.start.width() < ask(&counts, &world.declared, subject).start.width());
}

/// Each state pays its number, and goes to either or ends. Every other step to state 1 is cut off or, where that
/// is declared independent, a quarter of all. Seeded: an interval misses with chance at most 0.05, so more than 17 of
/// 100 do with chance below 10⁻⁵.
#[test]
fn pooled_intervals_with_cut_offs_keep_their_level() {
    // The mean m of the two values has m = 1/2 + 0.9 × 0.8 m.
    let truth = 0.72 * 0.5 / 0.28;
    for is_independent in [false, true] {
        let mut known = declared(0.9, 0.0, 1.0);
        (known.states, known.independent_cutoffs) = (Some(2), is_independent);
        let question = Question {
            start: Some(vec![1.0]),
            ..Question::about(Subject::Logged)
        };
        let misses = |&seed: &u64| {
            let mut generator = stream(seed, 0, 0);
            let mut draw = |place: u32| {
                let next =
                    Some(generator.random_range(0..2)).filter(|_| generator.random_bool(0.8));
                step(place % 2, 0, f64::from(place % 2), next)
            };
            let log: Vec<_> = (0..30_000).map(&mut draw).collect();
            let log = hiding(&log, |_, next| match is_independent {
                true => generator.random_bool(0.25),
                false => next == 1 && generator.random_bool(0.5),
            });
            !certify(&counted(&log), &known, &question)
                .unwrap()
                .start
                .contains(truth)
        };
        assert!((0..100).filter(misses).count() <= 17);
    }
}

#[test]
fn drift_is_still_found_among_cut_offs() {
    let going = |next, place: usize| {
        step(
            0,
            0,
            0.0,
            if place.is_multiple_of(10) {
                UNKNOWN
            } else {
                Some(next)
            },
        )
    };
    let log: Vec<_> = (0..2_000)
        .map(|place| going(u32::from(place >= 1_000), place))
        .collect();
    let found = test_assumptions(&counted(&log), &declared(0.5, 0.0, 1.0), &Subject::Best);
    assert!(found.unwrap().is_some());
}

#[test]
fn a_last_cut_off_waits_until_more_follow() {
    let (shown, cut_off) = (step(0, 0, 1.0, Some(0)), step(0, 0, 0.0, UNKNOWN));
    let waiting = counted(&[shown, shown, cut_off]);
    let saved: Counts = serde_json::from_str(&serde_json::to_string(&waiting).unwrap()).unwrap();
    let mut copy = Counts::new();
    copy.merge(&waiting);
    for counts in [waiting, saved, copy] {
        assert_eq!(
            (counts.steps(), counts.cut_offs(), counts.is_ordered()),
            (2, 0, true)
        );
        let changes: [(fn(&mut Counts), _); 4] = [
            (
                |counts| counts.add(step(0, 0, 1.0, Some(0))).unwrap(),
                (4, 1),
            ),
            (|counts| counts.forget_order(), (3, 1)),
            (|counts| counts.merge(&counts.clone()), (6, 2)),
            (
                |counts| counts.merge(&counted(&[step(1, 0, 0.0, UNKNOWN)])),
                (4, 2),
            ),
        ];
        for (change, expected) in changes {
            let mut counts = counts.clone();
            change(&mut counts);
            assert_eq!((counts.steps(), counts.cut_offs()), expected);
        }
    }
}
