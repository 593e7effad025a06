//! Live episodes: how often an interval is wrong at any look, and how soon a run stops.

use sa_certify::{
    AnswerError, Naming, Simulator, Stopped, Watch,
    compare::Verdict,
    evaluate::{EvaluateRequest, Evaluation, Player},
    sa_experience::{Drawn, FailureProbability, Goal, Interval, Request},
    sa_theory::{
        rand::Rng,
        sa_core::{Generator, stream},
    },
};

fn request(low: f64, high: f64) -> EvaluateRequest {
    EvaluateRequest::new(Interval::new(low, high))
}

fn coin(generator: &mut Generator, heads: f64) -> f64 {
    generator.random_bool(heads).into()
}

fn play(evaluation: &mut Evaluation, lane: usize, total: f64) {
    evaluation.ask(lane).unwrap().unwrap();
    evaluation.tell(lane, total, 1).unwrap();
}

/// The chance that some later look at a coin misses its mean, summed over every way that the tosses can fall.
fn chance_of_a_miss(evaluation: &Evaluation, heads: f64, tosses: u32) -> f64 {
    if !evaluation.answer().start.value.contains(heads) {
        return 1.0;
    }
    let after = |(total, chance): (f64, f64)| {
        let mut evaluation = evaluation.clone();
        play(&mut evaluation, 0, total);
        chance * chance_of_a_miss(&evaluation, heads, tosses - 1)
    };
    match tosses {
        0 => 0.0,
        _ => after((1.0, heads)) + after((0.0, 1.0 - heads)),
    }
}

#[test]
fn the_exact_chance_of_any_wrong_interval_is_within_delta_and_near_it() {
    let mut request = request(0.0, 1.0);
    request.delta = FailureProbability::new(0.3).unwrap();
    request.max_episodes = Some(12);
    let evaluation = request.evaluate(1).unwrap();
    let chances = [0.05, 0.3, 0.5, 0.8].map(|heads| chance_of_a_miss(&evaluation, heads, 11));
    assert!(chances.iter().all(|&it| it <= 0.3), "{chances:?}");
    // So a level that was too low by a factor of 3 would fail.
    assert!(chances.iter().any(|&it| it > 0.1), "{chances:?}");
}

/// `n` successes are what a rate of `p` gives with probability `pⁿ`, so no floor can be above `(δ/2)^(1/n)`.
#[test]
fn a_policy_that_always_succeeds_takes_little_more_than_it_must() {
    for error in [0.05, 0.01, 0.001] {
        let mut request = request(0.0, 1.0);
        request.epsilon = Some(Goal::Absolute(error));
        let mut evaluation = request.evaluate(1).unwrap();
        while evaluation.ask(0).unwrap().is_some() {
            evaluation.tell(0, 1.0, 1).unwrap();
        }
        let answer = evaluation.answer();
        let least = 0.025f64.ln() / answer.start.value.low.ln();
        assert!(answer.certified() && answer.start.value.high == 1.0);
        let ratio = answer.episodes as f64 / least;
        assert!((1.0..1.5).contains(&ratio), "{error}: {ratio}");
    }
}

/// A normal interval at a sample size that was fixed with hindsight takes `(1.96 σ/ε)²`, and a bound by Chernoff's
/// method `2 ln 40/1.96² = 1.92` times that, even if it knows `σ`.
#[test]
fn an_error_takes_less_than_twice_the_episodes_of_a_normal_interval() {
    for (goal, error) in [(Goal::Absolute(0.5), 0.5), (Goal::Relative(0.01), 0.6)] {
        let (mut request, mut generator) = (request(0.0, 200.0), stream(1, 0, 0));
        request.epsilon = Some(goal);
        let mut evaluation = request.evaluate(1).unwrap();
        while evaluation.ask(0).unwrap().is_some() {
            let total = generator.random_range(30.0..90.0);
            evaluation.tell(0, total, 1).unwrap();
        }
        let answer = evaluation.answer();
        assert!(answer.start.value.width() <= 2.0 * goal.error([answer.start.value]));
        let ratio = answer.episodes as f64 / (300.0 * (1.96f64 / error).powi(2));
        assert!((1.0..1.92).contains(&ratio), "{goal}: {ratio}");
    }
}

/// The mean number of pairs, and the share of runs with a wrong interval.
fn compare_coins(baseline: f64, policy: f64, request: &EvaluateRequest, runs: u64) -> (f64, f64) {
    let (mut pairs, mut wrong) = (0, 0);
    for run in 0..runs {
        let (mut evaluation, mut generator) = (request.compare(1).unwrap(), stream(2, run, 0));
        while let Some(turn) = evaluation.ask(0).unwrap() {
            let heads = if turn.is_baseline { baseline } else { policy };
            evaluation.tell(0, coin(&mut generator, heads), 1).unwrap();
        }
        let answer = evaluation.comparison().unwrap();
        let is_right = answer.difference.value.contains(policy - baseline)
            && answer.start.value.contains(policy)
            && answer.baseline.value.contains(baseline);
        let is_capped = answer.episodes == 1000;
        assert!(is_capped || answer.verdict() != Verdict::Undecided);
        pairs += answer.episodes / 2;
        wrong += u64::from(!is_right);
    }
    (pairs as f64 / runs as f64, wrong as f64 / runs as f64)
}

/// With 1,000 runs the means have standard errors of 1, 2.8 and 5.3 pairs.
#[test]
fn success_rates_are_told_apart_in_few_pairs() {
    let mut request = request(0.0, 1.0);
    request.max_samples = Some(1000);
    for (baseline, policy, most) in [(0.5, 0.8, 55.0), (0.7, 0.85, 140.0), (0.5, 0.6, 340.0)] {
        let (pairs, wrong) = compare_coins(baseline, policy, &request, 1000);
        assert!(
            pairs <= most && wrong <= 0.075,
            "{policy}: {pairs}, {wrong}"
        );
    }
}

/// If 5% of runs were wrong, more than 11% of 200 would be with probability 2e-4.
#[test]
fn equal_policies_are_seldom_told_apart() {
    let mut request = request(0.0, 1.0);
    request.max_episodes = Some(1001);
    let (_, wrong) = compare_coins(0.5, 0.5, &request, 200);
    assert!(wrong <= 0.11, "{wrong}");
}

#[test]
fn a_comparison_of_a_policy_with_itself_ends() {
    let mut evaluation = request(0.0, 10.0).compare(1).unwrap();
    while let Some(turn) = evaluation.ask(0).unwrap() {
        evaluation.tell(0, (turn.number % 7) as f64, 1).unwrap();
    }
    let answer = evaluation.comparison().unwrap();
    assert_eq!((answer.verdict(), answer.needs), (Verdict::Undecided, None));
    assert!(answer.difference.value.width() <= 0.02 && answer.notes.len() == 1);
}

const LANES: usize = 64;
const RUNS: u64 = 60;

/// Each step costs 1. Half of the episodes end after one step, and the others after 19: the mean is −10.
fn length(generator: &mut Generator) -> u32 {
    if generator.random() { 1 } else { 19 }
}

/// In how many runs some look at those episodes is wrong, when many run side by side.
fn wrong_side_by_side(numbers_as_they_finish: bool) -> usize {
    let mut request = request(-19.0, 0.0);
    request.max_episodes = Some(10_000);
    let is_wrong = |run: &u64| {
        let mut generator = stream(3, *run, 0);
        let mut evaluation = request.evaluate(LANES).unwrap();
        // The steps that each lane has taken, and the length of its episode.
        let mut lanes = [(0, 0); LANES];
        (0..45).any(|_| {
            for (lane, (steps, all)) in lanes.iter_mut().enumerate() {
                if steps == all {
                    (*steps, *all) = (0, length(&mut generator));
                    if !numbers_as_they_finish {
                        evaluation.ask(lane).unwrap();
                    }
                }
                *steps += 1;
                if !numbers_as_they_finish {
                    evaluation.step(lane, -1.0, steps == all).unwrap();
                } else if steps == all {
                    play(&mut evaluation, lane, -f64::from(*all));
                }
            }
            !evaluation.answer().start.value.contains(-10.0)
        })
    };
    (0..RUNS).filter(is_wrong).count()
}

/// If 5% of runs were wrong, more than 10 of 60 would be with probability 2e-4.
#[test]
fn numbering_episodes_as_they_finish_is_caught() {
    assert!(wrong_side_by_side(false) <= 10);
    assert!(wrong_side_by_side(true) > 30);
}

/// Whether plain bets on these least returns ever refute the true mean, which is 9 above the range's lower end.
fn plain_bets_are_wrong(least: &[f64]) -> bool {
    let mut wealth = [1.0; 9];
    least.iter().any(|least| {
        for (tenths, wealth) in (1..).zip(&mut wealth) {
            *wealth *= 1.0 + f64::from(tenths) / 10.0 * ((least + 19.0) / 9.0 - 1.0);
        }
        wealth.iter().sum::<f64>() / 9.0 >= 40.0
    })
}

/// An episode that is cut off after 18 steps has earned −18, and may earn −19 more. Unclipped, that makes a bet's
/// factor negative, and two such factors a large gain. The limit is as in the last test.
#[test]
fn unclipped_partial_returns_are_caught() {
    let mut request = request(-19.0, 0.0);
    request.max_episodes = Some(100);
    let mut wrong = [0; 3];
    for run in 0..RUNS {
        let (mut evaluation, mut generator) = (request.evaluate(1).unwrap(), stream(4, run, 0));
        let mut least = Vec::new();
        for _ in 0..100 {
            let all = length(&mut generator);
            evaluation.ask(0).unwrap();
            for step in 1..=all.min(18) {
                evaluation.step(0, -1.0, step == all).unwrap();
            }
            least.push(if all == 1 { -1.0 } else { -18.0 - 19.0 });
        }
        let clipped: Vec<_> = least.iter().map(|&it| f64::max(it, -19.0)).collect();
        let proved = evaluation.answer().start.value;
        // If nothing were known of the half that are cut off, half of the range would stay open.
        assert!(proved.width() < 9.5);
        wrong[0] += usize::from(!proved.contains(-10.0));
        wrong[1] += usize::from(plain_bets_are_wrong(&clipped));
        wrong[2] += usize::from(plain_bets_are_wrong(&least));
    }
    assert!(
        wrong[0] <= 10 && wrong[1] <= 10 && wrong[2] > 30,
        "{wrong:?}"
    );
}

#[test]
fn an_episode_that_never_finishes_does_not_hold_up_the_rest() {
    let mut request = request(0.0, 1.0);
    request.epsilon = Some(Goal::Absolute(0.05));
    let (mut evaluation, mut generator) = (request.evaluate(2).unwrap(), stream(5, 0, 0));
    evaluation.ask(0).unwrap();
    while evaluation.ask(1).unwrap().is_some() {
        evaluation.tell(1, coin(&mut generator, 0.5), 1).unwrap();
    }
    let answer = evaluation.answer();
    assert!(answer.certified() && answer.episodes < 1200, "{answer:?}");
}

#[test]
fn a_discount_cuts_off_what_never_ends_and_a_horizon_counts_its_steps() {
    for (horizon, value) in [(None, 5.0), (Some(3), 0.5 * 2.71)] {
        let mut request = request(0.0, 10.0);
        (request.discount, request.horizon) = (0.9, horizon);
        request.epsilon = Some(Goal::Absolute(0.05));
        let mut evaluation = request.evaluate(1).unwrap();
        while evaluation.ask(0).unwrap().is_some() {
            while evaluation.step(0, 0.5, false).unwrap() {}
        }
        let answer = evaluation.answer();
        assert!(answer.certified() && answer.start.value.contains(value));
        assert_eq!(answer.assumes.len(), if horizon.is_none() { 3 } else { 2 });
    }
}

#[test]
fn what_breaks_the_range_is_refused() {
    let run = |discount, rewards: &[f64], ends: bool| {
        let mut request = request(0.0, 1.0);
        (request.discount, request.max_samples) = (discount, Some(100));
        let mut evaluation = request.evaluate(1).unwrap();
        evaluation.ask(0).unwrap();
        for (step, &reward) in (1..).zip(rewards) {
            evaluation.step(0, reward, ends && step == rewards.len())?;
        }
        Ok::<_, AnswerError>(())
    };
    assert!(run(1.0, &[0.1f32.into(); 10], true).is_ok());
    assert!(run(1.0, &[1.001], true).is_err());
    assert!(run(1.0, &[-0.001], true).is_err());
    assert!(run(1.0, &[f64::NAN], false).is_err());
    assert!(run(1.0, &[0.6, 0.6], false).is_err());
    // The whole return keeps to the range, and what followed the first step does not.
    assert!(run(1.0, &[0.9, -0.5], true).is_ok());
    assert!(run(0.9, &[0.9, -0.5], true).is_err());
}

/// One step that pays 1 or 0. It reports how many of a call's draws paid, those first.
struct Grouped(Generator);

impl Simulator for Grouped {
    type Error = AnswerError;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        let all = requests[0].times;
        let paid = (0..all).filter(|_| self.0.random()).count() as u64;
        let drawn = |(reward, times)| Drawn {
            state: 0,
            action: 0,
            reward,
            next: None,
            times,
        };
        Ok([(1.0, paid), (0.0, all - paid)].map(drawn).into())
    }
}

impl Naming for Grouped {}

impl Player for Grouped {
    fn act(&mut self, _: u64, states: &[u32]) -> Result<Vec<u32>, AnswerError> {
        Ok(vec![0; states.len()])
    }
}

/// Dealt in the order given, the first episodes of every batch would all pay. The limit is as above.
#[test]
fn a_simulator_may_group_its_draws_by_outcome() {
    let mut request = request(0.0, 1.0);
    request.epsilon = Some(Goal::Absolute(0.03));
    let simulate = |request: &EvaluateRequest, run| {
        let mut player = Grouped(stream(6, run, 0));
        (request.simulate(&mut player, &[(0, 1.0)], run, &Watch::default())).unwrap()
    };
    let answers: Vec<_> = (0..RUNS).map(|run| simulate(&request, run)).collect();
    assert!(
        answers
            .iter()
            .all(|it| it.certified() && it.episodes < 2600)
    );
    assert!(
        answers
            .iter()
            .filter(|it| !it.start.value.contains(0.5))
            .count()
            <= 10
    );
    request.max_samples = Some(300);
    let answer = simulate(&request, 0);
    assert_eq!((answer.stopped, answer.samples), (Stopped::Budget, 300));
}
