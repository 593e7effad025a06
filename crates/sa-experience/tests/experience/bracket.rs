//! The search for the bracket, on models large enough for all its devices.

use sa_experience::{
    ActionSets, Counts, Criterion, Declaration, Drawn, ExperienceError, Interval, MOST_STEPS,
    Objective, Question, Request, StandIn, bound_best_values, certify,
    sa_mdp::{Mdp, problems},
    sa_theory::{
        mean::{Atom, fixed_level, upper_mean},
        sa_core::stream,
    },
};

use crate::support::{World, assert_near, coin_limit, counted, declared, regret_of_two};

/// Draws of every pair of a model that never ends, some more often than others, and its declaration.
fn surveyed(mdp: &Mdp, discount: f64) -> (Vec<Drawn>, Declaration) {
    let mut requests = Vec::new();
    for state in 0..mdp.state_count() {
        for (action, pair) in (0..).zip(mdp.pairs(state)) {
            requests.push(Request {
                state: state as u32,
                action,
                times: [3_000, 200, 700][pair % 3],
            });
        }
    }
    let drawn = StandIn::new(mdp).draw(&requests, &mut stream(0, 0, 0));
    let mut known = declared(
        discount,
        0.0,
        mdp.rewards().iter().copied().fold(0.0, f64::max),
    );
    known.never_ends = true;
    known.states = Some(mdp.state_count());
    known.actions = ActionSets::Each(mdp.pairs(0).len() as u32);
    (drawn.unwrap(), known)
}

/// One sweep of the lower (−1) or upper (1) ends, as the manual defines it.
fn swept(drawn: &[Drawn], known: &Declaration, risk: f64, sign: f64, ends: &[f64]) -> Vec<f64> {
    let discount = known.criterion.discount();
    let reward = (known.rewards * sign).high;
    let peak = ends.iter().map(|end| sign * end).fold(f64::MIN, f64::max);
    let top = reward + discount * peak;
    let mut best = vec![f64::MIN; ends.len()];
    for pair in drawn.chunk_by(|a, b| (a.state, a.action) == (b.state, b.action)) {
        let samples = pair.iter().map(|it| it.times).sum::<u64>() as f64;
        let atom = |it: &Drawn| Atom {
            value: sign * (it.reward + discount * ends[it.next.unwrap() as usize]),
            weight: it.times as f64 / samples,
        };
        let atoms: Vec<_> = pair.iter().map(atom).collect();
        let bound = upper_mean(&atoms, top, fixed_level(samples, risk) / samples, None).bound;
        let best = &mut best[pair[0].state as usize];
        *best = best.max(sign * bound);
    }
    best
}

/// A vector that a sweep does not move outwards is a bound. One that it moves inwards by at most `m` is
/// within `m/(1 − γ)` of the best bound that sweeps can give.
#[test]
fn the_bracket_is_a_fixed_point_of_plain_sweeps() {
    let models = [
        problems::garnet(400, 3, 4, 0),
        problems::river_swim(300),
        problems::river_swim(9_000),
        problems::forest(2_000, 0.1),
    ];
    for mdp in models.map(Result::unwrap) {
        for discount in [0.9, 0.999] {
            let (drawn, known) = surveyed(&mdp, discount);
            let counts = Counts::from_totals(&drawn).unwrap();
            let found = bound_best_values(&counts, &known, Default::default()).unwrap();
            let widest = found.states.iter().map(|it| it.width()).fold(0.0, f64::max);
            // The search aims beyond the fixed point by 10⁻⁴ of a pair's own width, and stops within as much.
            let margin = 2e-4 * known.rewards.width().max(widest * (1.0 - discount));
            for sign in [-1.0, 1.0] {
                let end = |it: &Interval| if sign > 0.0 { it.high } else { it.low };
                let ends: Vec<_> = found.states.iter().map(end).collect();
                let after = swept(&drawn, &known, found.pair_risk, sign, &ends);
                for (end, after) in ends.iter().zip(after) {
                    let inwards = sign * (end - after);
                    assert!(
                        (-1e-9..margin).contains(&inwards),
                        "{discount} {sign}: {end} to {after}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_numbers_do_not_depend_on_the_threads() {
    let on = |threads: usize, counts: &Counts, known: &Declaration| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap()
            .install(|| certify(counts, known, &Question::default()).unwrap())
    };
    let (drawn, known) = surveyed(&problems::garnet(17_000, 2, 3, 0).unwrap(), 0.95);
    let world = World::new(&problems::garnet(200, 2, 4, 0).unwrap(), 0.9);
    for (counts, known) in [
        (Counts::from_totals(&drawn).unwrap(), known),
        (counted(&world.walk(100_000, 0)), world.declared),
    ] {
        assert!(on(1, &counts, &known) == on(3, &counts, &known));
    }
}

fn paying(reward: f64, times: u64) -> Drawn {
    Drawn {
        state: 0,
        action: 0,
        reward,
        next: Some(0),
        times,
    }
}

/// One state costs 1 in 300 of 1,000 steps and returns. All of δ goes to its one pair.
#[test]
fn the_gain_of_a_coin_has_its_closed_form() {
    let counts =
        Counts::from_totals(&[paying(1.0, 300), paying(0.0, 700), paying(9.0, 0)]).unwrap();
    let mut known = declared(0.5, 0.0, 1.0);
    (known.criterion, known.objective) = (Criterion::Average, Objective::Costs);
    (known.states, known.actions) = (Some(1), ActionSets::Each(1));
    let found = bound_best_values(&counts, &known, Default::default()).unwrap();
    let distance = (regret_of_two(1_000) - 0.05f64.ln()) / 1_000.0;
    assert_near(found.states[0].high, coin_limit(0.3, distance), 2e-5);
    assert_near(found.states[0].low, 1.0 - coin_limit(0.7, distance), 2e-5);
    assert_eq!(found.pairs, [(0, 0, found.states[0])]);
}

#[test]
fn totals_that_cannot_be_counted_are_refused() {
    let too_many = Counts::from_totals(&[paying(0.0, MOST_STEPS), paying(1.0, 1)]);
    assert_eq!(too_many, Err(ExperienceError::TooManySteps));
    let missing = Counts::from_totals(&[paying(f64::NAN, 1)]);
    assert!(matches!(missing, Err(ExperienceError::BadReward { .. })));
}

/// The path that pays 1 for ever returns 100, which the sweeps approach only slowly.
#[test]
fn a_range_of_returns_that_is_barely_too_short_is_refused() {
    let counts = Counts::from_totals(&[paying(1.0, 1), paying(0.0, 1_000)]).unwrap();
    let mut known = declared(0.99, 0.0, 2.0);
    for (high, is_refused) in [(99.99, true), (100.01, false)] {
        known.returns = Some(Interval::new(0.0, high));
        let found = bound_best_values(&counts, &known, Default::default());
        assert_eq!(
            matches!(found, Err(ExperienceError::ReturnOutOfRange { .. })),
            is_refused
        );
    }
}
