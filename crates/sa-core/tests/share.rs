//! Sharing a step among threads, and jumping ahead in the streams.

use sa_core::{
    Streams,
    kernel::fearless_simd::{Level, dispatch},
    kernel::share,
};

#[test]
fn a_jump_lands_where_the_draws_would() {
    for count in [0, 1, 2, 255, 256, 257, 1000, 65_537] {
        let mut drawn = Streams::new(3);
        let mut draws = vec![[0; 16]; count];
        dispatch!(Level::new(), simd => drawn.fill(simd, &mut draws));
        let mut skipped = Streams::new(3);
        skipped.skip_vectors(count as u64);
        assert_eq!(skipped, drawn, "{count} draws");
    }
}

#[test]
fn long_jumps_add_up() {
    let mut twice = Streams::new(0);
    twice.skip_vectors(0x1234_5678_9abc_def0);
    twice.skip_vectors(0xedcb_a987_6543_210f);
    let mut once = Streams::new(0);
    once.skip_vectors(u64::MAX);
    assert_eq!(once, twice);
}

#[test]
fn extremes_are_found_anywhere_and_keep_a_nan() {
    for len in [2, 37, 300_001] {
        for place in [0, len / 2, len - 1] {
            let mut vector = vec![-0.5; len];
            vector[place] = -3.0;
            assert_eq!(share::range(&vector), (-3.0, -0.5));
            assert_eq!(share::largest_in(&vector), 3.0);
            vector[place] = 2.0;
            assert_eq!(share::range(&vector), (-0.5, 2.0));
            for nan in [f64::NAN, -f64::NAN] {
                vector[place] = nan;
                assert!(share::largest_in(&vector).is_nan());
            }
        }
    }
}
