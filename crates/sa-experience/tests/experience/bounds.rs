//! What `certify` concludes.

use sa_experience::{
    ActionSets, Conclusions, ExperienceError, Forecast, Interval, Objective, Policy, QTable,
    Question, Step, Subject, certify,
    sa_mdp::{problems, solve::solve},
};

use crate::support::{
    World, assert_near, coin_limit, counted, declared, regret_of_two, repeated, step,
};

fn about(subject: Subject) -> Question {
    Question::about(subject)
}

/// One state pays 1 in 300 of 1,000 steps and returns. The event on the best values has 75 parts in 110 of δ, of
/// which the start takes a tenth, and the value is the coin's limit over `1 − γ`.
#[test]
fn one_state_has_the_closed_form_at_any_discount() {
    let counts = repeated(&[
        (step(0, 0, 1.0, Some(0)), 300),
        (step(0, 0, 0.0, Some(0)), 700),
    ]);
    let distance = (regret_of_two(1_000) - (0.05 * 75.0 / 110.0 * 0.9f64).ln()) / 1_000.0;
    for discount in [0.0, 0.9, 0.999, 0.999_999] {
        let mut known = declared(discount, 0.0, 1.0);
        (known.never_ends, known.states, known.actions) = (true, Some(1), ActionSets::Each(1));
        let proved = certify(&counts, &known, &Question::default()).unwrap();
        let per_step = proved.start * (1.0 - discount);
        assert_near(proved.start_estimate.unwrap() * (1.0 - discount), 0.3, 1e-9);
        for (found, expected) in [
            (per_step.high, coin_limit(0.3, distance)),
            (1.0 - per_step.low, coin_limit(0.7, distance)),
        ] {
            assert!(
                (-1e-9..2e-5).contains(&(found - expected)),
                "{discount}: {found} for {expected}"
            );
        }
        assert!(proved.pairs[0].proved_optimal && proved.policy_loss == 0.0);
    }
}

#[test]
fn what_was_never_seen_is_not_taken_for_the_end() {
    let counts = repeated(&[(step(0, 0, 0.0, Some(1)), 1_000)]);
    let proved = certify(&counts, &declared(0.9, -1.0, 1.0), &Question::default()).unwrap();
    assert_near(proved.states[1].value.high, 10.0, 1e-9);
    assert_near(proved.states[1].value.low, -10.0, 1e-9);
    assert!(proved.start.contains(9.0) && proved.start.contains(-9.0));
    assert!(proved.states[1].untried_share > 0.9 && proved.states[1].action.is_none());
}

#[test]
fn an_untried_action_counts_only_if_it_was_declared() {
    let counts = repeated(&[(step(0, 0, 0.0, None), 10_000)]);
    let mut known = declared(0.5, 0.0, 1.0);
    assert!(
        certify(&counts, &known, &Question::default())
            .unwrap()
            .start
            .high
            < 0.01
    );
    known.actions = ActionSets::Each(2);
    let proved = certify(&counts, &known, &Question::default()).unwrap();
    assert_near(proved.start.high, 2.0, 1e-12);
    assert!(!proved.pairs[0].proved_optimal);
}

#[test]
fn a_lucky_single_sample_is_not_the_safest_action() {
    let counts = repeated(&[(step(0, 0, 1.0, None), 1), (step(0, 1, 0.5, None), 1_000)]);
    let proved = certify(&counts, &declared(0.0, 0.0, 1.0), &Question::default()).unwrap();
    assert_eq!(
        (proved.states[0].estimate, proved.states[0].action),
        (None, Some(1))
    );
    assert!(proved.policy_bound > 0.45 && proved.policy_loss >= 0.5);
}

/// Staying for ever has no gap at any step, and loses everything.
#[test]
fn a_free_loop_beside_a_paying_exit_loses_the_pay() {
    let counts = repeated(&[
        (step(0, 0, 0.0, Some(0)), 5_000),
        (step(0, 1, 1.0, None), 5_000),
    ]);
    let mut known = declared(1.0, 0.0, 1.0);
    (known.returns, known.actions) = (Some(Interval::new(0.0, 1.0)), ActionSets::Each(2));
    let stay = Subject::Policy(Policy::deterministic([(0, 0)]));
    let staying = certify(&counts, &known, &about(stay)).unwrap();
    assert!(staying.policy_loss >= 1.0 && staying.policy_bound <= 0.0);
    let safest = certify(&counts, &known, &Question::default()).unwrap();
    assert!(safest.states[0].action == Some(1) && safest.policy_bound > 0.98);
}

fn assert_covers(proved: &Conclusions, values: &[f64]) {
    for (bounds, &value) in proved
        .states
        .iter()
        .zip(values)
        .filter(|(bounds, _)| bounds.samples > 0)
    {
        assert!(bounds.value.contains(value), "{bounds:?} misses {value}");
    }
    assert!(proved.start.contains(values[0]));
}

/// Seeded. With δ = 10⁻⁶ for each of 12 answers, the false-alarm rate is 1.2 × 10⁻⁵.
#[test]
fn every_subject_covers_its_exact_values() {
    let lake = problems::frozen_lake();
    let garnet = problems::garnet(12, 3, 4, 1).unwrap();
    for (mdp, discount) in [(&lake, 0.99), (&lake, 1.0), (&garnet, 0.95)] {
        let world = World::new(mdp, discount);
        let mdp = world.model.mdp();
        let counts = counted(&world.walk(200_000, 3));
        let ask = |subject| {
            let delta = sa_experience::FailureProbability::new(1e-6).unwrap();
            certify(
                &counts,
                &world.declared,
                &Question {
                    delta,
                    ..about(subject)
                },
            )
            .unwrap()
        };
        let best = ask(Subject::Best);
        assert_covers(&best, &world.values);
        for (pair, &value) in best.pairs.iter().zip(&world.q_values) {
            assert!(pair.value.contains(value));
            assert!(!pair.proved_optimal || value >= world.values[pair.state as usize] - 1e-9);
        }

        let mut behaviour = Vec::new();
        for state in 0..mdp.state_count() {
            for action in 0..mdp.pairs(state).len() as u32 {
                let greedy = f64::from(u8::from(world.best[state] == Some(action)));
                behaviour.push((
                    state as u32,
                    action,
                    0.7 * greedy + 0.3 / mdp.pairs(state).len() as f64,
                ));
            }
        }
        let shares: Vec<_> = behaviour.iter().map(|row| row.2).collect();
        let values = solve(&mdp.under_policy(&shares).unwrap(), discount)
            .unwrap()
            .values;
        let policy = Policy::new(behaviour).unwrap();
        let answers = [
            Subject::Logged,
            Subject::FixedPolicy(policy.clone()),
            Subject::Policy(policy),
        ]
        .map(ask);
        for proved in &answers {
            assert_covers(proved, &values);
            assert!(
                proved.policy_loss >= world.values[0] - values[0]
                    && proved.policy_bound <= values[0]
            );
        }
        assert!(answers[1].start.width() < answers[2].start.width());
    }
}

/// The normal approximation comes from the exact model: the visits squared, times each pair's variance
/// over its samples. The limit of twice its width is where the plainest pooling tends.
#[test]
fn pooling_comes_near_the_normal_approximation_and_needs_the_order() {
    let world = World::new(&problems::garnet(20, 2, 5, 0).unwrap(), 0.9);
    let mdp = world.model.mdp();
    let mut counts = counted(&world.walk(1_000_000, 1));
    let question = about(Subject::FixedPolicy(world.best_policy()));
    let pooled = certify(&counts, &world.declared, &question).unwrap();

    let pair_of = |state: usize| mdp.pairs(state).start + world.best[state].unwrap() as usize;
    let mut visits = [0.0; 20];
    let mut now = vec![0.0; 20];
    now[0] = 1.0;
    for _ in 0..300 {
        let mut next = vec![0.0; 20];
        for state in 0..20 {
            visits[state] += now[state];
            for outcome in mdp.outcomes(pair_of(state)) {
                next[outcome.next] += 0.9 * outcome.probability * now[state];
            }
        }
        now = next;
    }
    let mut variance = 0.0;
    for (state, visits) in visits.iter().enumerate() {
        for outcome in mdp.outcomes(pair_of(state)) {
            let noise = outcome.reward + 0.9 * world.values[outcome.next] - world.values[state];
            variance += outcome.probability * (visits * noise).powi(2)
                / pooled.pairs[pair_of(state)].samples as f64;
        }
    }
    let ratio = pooled.start.width() / (2.0 * 1.96 * variance.sqrt());
    assert!((1.0..2.0).contains(&ratio), "{ratio}");

    counts.forget_order();
    let plain = certify(&counts, &world.declared, &question).unwrap();
    assert!(!plain.pooled && plain.start.width() > 2.0 * pooled.start.width());
    assert_eq!(plain.start_estimate, pooled.start_estimate);
}

#[test]
fn costs_mirror_rewards() {
    let world = World::new(&problems::garnet(8, 2, 3, 2).unwrap(), 0.9);
    let mut log = world.walk(30_000, 0);
    for (index, step) in log.iter_mut().enumerate() {
        step.reward += (index as f64 * 0.618).fract() - 0.5;
    }
    let mut known = declared(0.9, -0.5, 1.5);
    known.actions = ActionSets::Each(2);
    let rewards = certify(&counted(&log), &known, &Question::default()).unwrap();
    let log: Vec<_> = log
        .iter()
        .map(|&step| Step {
            reward: -step.reward,
            ..step
        })
        .collect();
    (known.objective, known.rewards) = (Objective::Costs, -known.rewards);
    let costs = certify(&counted(&log), &known, &Question::default()).unwrap();
    assert_eq!(
        (costs.start, costs.policy_bound),
        (-rewards.start, -rewards.policy_bound)
    );
    assert_eq!(
        (costs.policy_loss, costs.states[3].action),
        (rewards.policy_loss, rewards.states[3].action)
    );
}

#[test]
fn a_table_is_wrong_by_at_least_and_at_most_what_is_said() {
    let world = World::new(&problems::garnet(6, 2, 3, 0).unwrap(), 0.9);
    let counts = counted(&world.walk(300_000, 0));
    let mut rows: Vec<_> = (0..)
        .zip(&world.q_values)
        .map(|(q, &value)| (q / 2, q % 2, value))
        .collect();
    rows[5].2 += 3.0;
    rows.remove(0);
    rows.extend([(40, 0, 1.0), (40, 1, 2.0)]);
    let mut known = world.declared.clone();
    known.actions = ActionSets::Each(2);
    let proved = certify(
        &counts,
        &known,
        &about(Subject::Table(QTable::new(rows).unwrap())),
    )
    .unwrap();
    let error = proved.table_error.unwrap();
    assert!(error.at_least <= 3.0 && 3.0 <= error.at_most && error.at_most - error.at_least < 1.0);
    assert_eq!((error.worst, error.states_left_out), (Some((2, 1)), 1));
    assert_eq!(error.pairs_missing, 1);
    assert_eq!(
        (proved.states[2].action, proved.states[40].action),
        (Some(1), Some(1))
    );
}

#[test]
fn a_range_for_one_pair_narrows_its_bounds() {
    let counts = repeated(&[(step(0, 0, 0.5, None), 100)]);
    let mut known = declared(0.0, -100.0, 100.0);
    assert!(
        certify(&counts, &known, &Question::default())
            .unwrap()
            .start
            .width()
            > 10.0
    );
    known
        .pair_rewards
        .entry(0)
        .or_default()
        .insert(0, Interval::new(0.0, 1.0));
    assert!(
        certify(&counts, &known, &Question::default())
            .unwrap()
            .start
            .width()
            < 1.0
    );
}

#[test]
fn a_false_declaration_is_refused() {
    use ExperienceError::*;
    let counts = repeated(&[
        (step(0, 0, 1.0, Some(1)), 50),
        (step(1, 0, 1.0, Some(0)), 50),
        (step(1, 1, 0.0, None), 1),
    ]);
    let refusal = |change: fn(&mut sa_experience::Declaration)| {
        let mut known = declared(0.9, 0.0, 1.0);
        change(&mut known);
        certify(&counts, &known, &Question::default()).unwrap_err()
    };
    assert!(matches!(
        refusal(|d| d.rewards.high = 0.5),
        RewardOutOfRange { state: 0, .. }
    ));
    assert!(matches!(
        refusal(|d| d.rewards.low = f64::NAN),
        BadRange { .. }
    ));
    assert!(matches!(
        refusal(|d| d.returns = Some(Interval::new(0.0, 5.0))),
        ReturnOutOfRange { .. }
    ));
    assert!(matches!(
        refusal(|d| d.returns = Some(Interval::new(20.0, 30.0))),
        ImpossibleReturns { .. }
    ));
    assert!(matches!(
        refusal(|d| d.never_ends = true),
        Ended {
            state: 1,
            action: 1
        }
    ));
    assert!(matches!(
        refusal(|d| d.states = Some(1)),
        TooManyStates { seen: 2, .. }
    ));
    assert!(matches!(
        refusal(|d| d.actions = ActionSets::Each(1)),
        TooManyActions { state: 1, .. }
    ));
    assert!(matches!(
        refusal(|d| d.actions = ActionSets::ByState(vec![vec![0]])),
        UndeclaredAction { state: 1, .. }
    ));
    assert_eq!(
        refusal(|d| d.criterion = sa_experience::Criterion::Total),
        NoReturnRange
    );
}

/// The width of a coin's interval falls as the root of the steps, but for a logarithm.
#[test]
fn a_forecast_is_near_what_more_data_gives() {
    let coin = |steps: usize| {
        repeated(&[
            (step(0, 0, 1.0, None), steps / 2),
            (step(0, 0, 0.0, None), steps / 2),
        ])
    };
    let known = declared(0.0, 0.0, 1.0);
    let goal = certify(&coin(300_000), &known, &Question::default())
        .unwrap()
        .start
        .width()
        / 2.0;
    let forecast = Forecast::new(&coin(1_000), &known, &Question::default(), Some(goal)).unwrap();
    assert_near(
        forecast.steps_for(goal, |point| point.start_error).unwrap(),
        300_000.0,
        15_000.0,
    );
    assert_eq!(forecast.steps_for(1e-9, |point| point.start_error), None);
}
