//! Claim P15: pooling for a policy that was learnt from the same steps.

use sa_theory::{rand::Rng, sa_core::stream};

use super::known::tau;
use crate::{
    ActionSets, Counts, Declaration, Interval, Origin, Question, Step,
    policy::{Shares, greedy},
    proof::{
        budget::Focus,
        counted::Counted,
        events::Events,
        pooled::{
            Frozen,
            martingale::{Prior, Terms},
            past::Past,
        },
    },
};

/// Episodes of one step that try so many actions of each state in turn. Each pays a fair coin.
fn coins(actions: &[u32], rounds: usize, seed: u64) -> (Counts, Declaration, Counted) {
    let (mut counts, mut generator) = (Counts::new(), stream(seed, 0, 0));
    for _ in 0..rounds {
        for (state, &actions) in (0..).zip(actions) {
            for action in 0..actions {
                let reward = f64::from(generator.random::<bool>());
                counts
                    .add(Step {
                        state,
                        action,
                        reward,
                        next: None,
                        origin: Origin::Unknown,
                    })
                    .unwrap();
            }
        }
    }
    let mut declared = Declaration::new(0.0, Interval::new(0.0, 1.0)).unwrap();
    (declared.states, declared.actions) = (Some(actions.len()), ActionSets::Tried);
    let model = Counted::new(&counts, &declared, 0).unwrap();
    (counts, declared, model)
}

#[test]
fn the_policies_of_a_freeze_share_its_part() {
    let (counts, _, model) = coins(&[3, 1, 2, 4], 10, 0);
    // By the freeze, the last action of the last state has not been tried.
    let mut added = model.by_edge(&counts.epochs()[0]);
    added[model.edge_range(9)].fill(Default::default());
    let mut past = Past::new(&model);
    past.absorb(&added, &[]);
    past.choices = vec![Some(1), Some(3), Some(4), Some(6)];

    let mut weights = std::collections::BTreeMap::new();
    for number in 0..4 * 2 * 3 * 5 {
        // Each state takes one of its actions, or none.
        let places = [number % 4, number / 4 % 2, number / 8 % 3, number / 24];
        let choice = |state: usize| {
            model
                .pairs_of(state)
                .nth(places[state])
                .map(|pair| pair as u32)
        };
        let policy = Shares::of_choices(&model, &model.states().map(choice).collect::<Vec<_>>());
        let frozen = Frozen::learnt(&past, &policy).unwrap();
        assert!(!frozen.choices.contains(&Some(9)));
        weights.insert(frozen.choices, libm::exp(-frozen.pool.surprise));
    }
    let total: f64 = weights.values().sum();
    assert!(
        weights.len() == 96 && (1.0 - 1e-4..1.0).contains(&total),
        "{total}"
    );

    let mixed = Shares {
        by_pair: vec![0.5; 10],
        untried: vec![0.0; 4],
    };
    assert!(Frozen::learnt(&past, &mixed).is_none());
}

#[test]
fn a_surprise_is_a_smaller_share() {
    let terms = Terms {
        squares: 20_000.0,
        groups: vec![
            (10_000.0, Interval::point(-1.0)),
            (10_000.0, Interval::point(1.0)),
        ],
        possible: Interval::around(0.0, 1.0),
    };
    for surprise in [10.0, 600.0] {
        // This prior has the usual rates, and at 600 the best is among those that an unsurprised search leaves out.
        let shift = (12.0 + 2.0 * surprise) / 12.0;
        let found = terms.bound(
            1.0,
            Prior::for_steps(1e4 * shift, 1e8 * shift, surprise),
            0.01,
        );
        let ratio = found
            / tau(
                &[-1.0, 1.0].repeat(10_000),
                -1.0,
                0.01 * libm::exp(-surprise),
            );
        assert!((1.0..1.01).contains(&ratio), "{ratio}");
    }
}

/// Every policy earns ½, and the luckiest seems to earn ten standard errors more. The pools have about a fifth of
/// `δ`, and so more than 3 of 10 runs fail with probability about 0.001 even if all the events were tight.
#[test]
fn the_luckiest_policy_is_covered_only_by_its_surprise() {
    let question = Question {
        start: Some(vec![1.0; 100]),
        ..Question::default()
    };
    let (mut missed, mut missed_unsurprised) = (0, 0);
    for seed in 0..10 {
        let (counts, declared, model) = coins(&[4; 100], 300, seed);
        let luckiest = greedy(&model, |pair| model.edges_of(pair)[0].mean);
        let policy = Shares::of_choices(&model, &luckiest);
        let mut events = Events::new(
            &counts,
            &model,
            &declared,
            &question,
            Focus::Learnt,
            Some(&policy),
        )
        .unwrap();
        let pooled = events.bound_learnt(&policy).unwrap().start;
        missed += usize::from(!pooled.contains(0.5));
        for frozen in &mut events.pools.frozen {
            frozen.pool.surprise = 0.0;
        }
        missed_unsurprised +=
            usize::from(!events.bound_learnt(&policy).unwrap().start.contains(0.5));
        events.pools.frozen.clear();
        assert!(pooled.width() < 0.5 * events.bound_learnt(&policy).unwrap().start.width());
    }
    assert!(
        missed <= 3 && missed_unsurprised > 3,
        "{missed} and {missed_unsurprised}"
    );
}
