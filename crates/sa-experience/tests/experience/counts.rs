//! Counting, merging and saving.

use sa_experience::{
    Counts, ExperienceError, Question, Step, Subject, certify,
    sa_mdp::{Origin, problems},
};

use crate::support::{World, assert_near, counted, declared, step};

fn noisy_log(steps: usize) -> Vec<Step> {
    let mut log = World::new(&problems::garnet(5, 2, 3, 0).unwrap(), 0.9).walk(steps, 0);
    for (index, step) in log.iter_mut().enumerate() {
        step.reward += (index as f64 * 0.618).fract();
    }
    log
}

#[test]
fn merged_counts_are_those_of_all_the_steps_in_no_order() {
    let log = noisy_log(9_000);
    let mut merged = counted(&log[4_000..]);
    merged.merge(&counted(&log[..4_000]));
    let mut whole = counted(&log);
    whole.forget_order();
    assert_eq!(
        (merged.steps(), merged.episodes(), merged.is_ordered()),
        (9_000, 45, false)
    );
    let [merged, whole] = [merged, whole]
        .map(|c| certify(&c, &declared(0.9, 0.0, 2.0), &Question::default()).unwrap());
    assert_near(
        merged.start_estimate.unwrap(),
        whole.start_estimate.unwrap(),
        1e-9,
    );
    assert_near(merged.start.low, whole.start.low, 1e-6);
}

#[test]
fn saved_counts_go_on_as_if_they_had_never_stopped() {
    let log = noisy_log(9_000);
    let saved = serde_json::to_string(&counted(&log[..4_321])).unwrap();
    let mut resumed: Counts = serde_json::from_str(&saved).unwrap();
    resumed.add_batch(&log[4_321..]).unwrap();
    assert_eq!(resumed, counted(&log));
    let compact = serde_json::to_string(&resumed.compact()).unwrap();
    assert_eq!(serde_json::from_str::<Counts>(&compact).unwrap(), resumed);

    let mut moved = Counts::new();
    moved.merge_renumbered(&resumed, |state| 4 - state, |action| action + 7);
    let ask = |counts| {
        certify(
            counts,
            &declared(0.9, 0.0, 2.0),
            &Question::about(Subject::Logged),
        )
        .unwrap()
    };
    assert!(ask(&moved).pooled);
    assert_near(ask(&moved).start.width(), ask(&resumed).start.width(), 1e-4);
}

#[test]
fn renumbered_counts_go_on_as_those_of_renumbered_steps() {
    let log = noisy_log(9_000);
    let state = |state: u32| 4 - state;
    let moved = |step: &Step| Step {
        state: state(step.state),
        action: step.action + 7,
        next: step.next.map(state),
        origin: match step.origin {
            Origin::After(previous) => Origin::After(state(previous)),
            origin => origin,
        },
        ..*step
    };
    let moved: Vec<_> = log.iter().map(moved).collect();
    let mut counts = counted(&log[..4_321]).renumbered(state, |action| action + 7);
    counts.add_batch(&moved[4_321..]).unwrap();
    // Renumbering only adds to the allowance for rounding.
    let stored = |counts: &Counts| {
        let mut stored = serde_json::to_value(counts).unwrap();
        for outcome in stored["outcomes"].as_array_mut().unwrap() {
            outcome["rewards"]["additions"].take();
        }
        stored
    };
    assert_eq!(stored(&counts), stored(&counted(&moved)));
}

/// Each state has ten actions, each tried so many times, and each step goes on with the discount 0.9.
#[test]
fn only_a_large_log_of_rare_pairs_is_not_pooled() {
    let is_pooled = |states: u32, times: u32| {
        let step = |number: u32| Step {
            state: number % states,
            action: number / states % 10,
            reward: 0.5,
            next: Some(number.wrapping_mul(0x9e37_79b9).swap_bytes() % states),
            origin: Origin::Unknown,
        };
        let log: Vec<_> = (0..states * 10 * times).map(step).collect();
        let proved = certify(
            &counted(&log),
            &declared(0.9, 0.0, 1.0),
            &Question::default(),
        );
        let proved = proved.unwrap();
        assert!(proved.start.contains(5.0));
        proved.pooled
    };
    assert!(!is_pooled(2_500, 9));
    assert!(is_pooled(2_500, 10));
    assert!(is_pooled(250, 9));
}

#[test]
fn batches_of_any_size_count_as_single_steps_do() {
    let log = noisy_log(9_000);
    let mut singly = Counts::new();
    for &step in &log {
        singly.add(step).unwrap();
    }
    for size in [1, 99, 100, 257, 9_000] {
        let mut in_batches = Counts::new();
        for batch in log.chunks(size) {
            in_batches.add_batch(batch).unwrap();
        }
        assert!(in_batches == singly, "{size}");
    }
}

#[test]
fn rewards_that_never_repeat_take_no_more_room() {
    let size = |steps| {
        let mut counts = counted(&noisy_log(steps));
        counts.forget_order();
        serde_json::to_string(&counts).unwrap().len()
    };
    assert!(size(200_000) < size(2_000) * 5 / 4);
}

#[test]
fn damaged_or_newer_counts_are_refused() {
    let saved = serde_json::to_value(counted(&noisy_log(500))).unwrap();
    for (place, value, cause) in [
        ("/version", 2.into(), "format 2"),
        ("/outcomes/0/rewards/sums/0", (-3).into(), "impossible"),
        ("/outcomes/0/rewards/sums/1", 1e9.into(), "impossible"),
        ("/order/epochs/0/outcomes/0/0", 999.into(), "order"),
        ("/order/contexts/0/2/0", 1e6.into(), "order"),
    ] {
        let mut damaged = saved.clone();
        *damaged.pointer_mut(place).unwrap() = value;
        let message = serde_json::from_value::<Counts>(damaged)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{place}: {message}");
    }
}

#[test]
fn a_bad_step_leaves_its_batch_uncounted() {
    let mut counts = Counts::new();
    let added = counts.add_batch(&[step(0, 0, 1.0, None), step(0, 0, f64::NAN, None)]);
    assert!(matches!(added, Err(ExperienceError::BadReward { .. })));
    assert!(counts.add(step(u32::MAX, 0, 0.0, None)).is_err());
    assert_eq!(
        certify(&counts, &declared(0.9, 0.0, 1.0), &Question::default()),
        Err(ExperienceError::NoSteps)
    );
}
