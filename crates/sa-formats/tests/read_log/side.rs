//! The side files of a log.

use sa_formats::{
    Input, Reader,
    log::{PairRange, PairValue, Vocabulary},
};

use crate::{mdp_support::assert_refused, support::input};

#[test]
fn side_files_may_name_what_no_log_shows() {
    let reader = Reader::default();
    let names = &mut Vocabulary::default();
    names.states.intern("1.0");
    names.actions.intern("+5%");
    let pair = |state, action, value| PairValue {
        state,
        action,
        value,
    };

    let saved = "state,action,probability,q_value,value\n1,'+5%,0.25,7,9\n1,b,0.75,-inf,9\nnew,b,1,8,8\nend,,,,0";
    assert_eq!(
        reader.named_policy(input(saved), names).unwrap().value,
        [pair(0, 0, 0.25), pair(0, 1, 0.75), pair(1, 1, 1.0)]
    );
    assert_eq!(
        reader.q_table(input(saved), names).unwrap().value,
        [pair(0, 0, 7.0), pair(1, 1, 8.0)]
    );
    assert_eq!(
        reader
            .action_sets(input("s,a\nnew,b\n1,b\nnew,b"), names)
            .unwrap()
            .value,
        [(1, 1), (0, 1)]
    );
    assert_eq!(
        reader
            .end_states(input("state\nnew\n"), names)
            .unwrap()
            .value,
        [1]
    );
    assert_eq!(
        reader
            .end_states(input("state,terminal\nnew,no\n1,yes"), names)
            .unwrap()
            .value,
        [0]
    );
    assert_eq!(
        reader
            .start_states(input("state\nnew\n1"), names)
            .unwrap()
            .value,
        [(0, 0.5), (1, 0.5)]
    );
    let range = PairRange {
        state: 0,
        action: 1,
        low: -1.0,
        high: 2.0,
    };
    assert_eq!(
        reader
            .reward_ranges(input("state,action,low,high\n1,b,-1,2"), names)
            .unwrap()
            .value,
        [range]
    );

    assert_refused(
        reader.named_policy(input("s,a\n1,b\n1,c"), names),
        &["line 3", "second row"],
    );
    assert_refused(
        reader.named_policy(input("s,a,p\n1,b,0.5"), names),
        &["line 2", "sum to 0.5"],
    );
    assert_refused(
        reader.q_table(input("s,a,value\n1,b,nan"), names),
        &["line 2", "missing"],
    );
    assert_refused(
        reader.start_states(input("state,weight\n1,3"), names),
        &["`probability` is missing"],
    );
    assert_refused(
        reader.reward_ranges(input("s,a,low,high\n1,b,2,1"), names),
        &["line 2", "above"],
    );

    let header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2), }\n";
    let bytes = [
        b"\x93NUMPY\x01\x00",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &[1, 2, 3, 4],
    ]
    .concat();
    let q = reader.q_table(
        Input::Bytes {
            name: "q.npy",
            bytes: &bytes,
        },
        &mut Vocabulary::default(),
    );
    assert_eq!(
        q.unwrap().value,
        [
            pair(0, 0, 1.0),
            pair(0, 1, 3.0),
            pair(1, 0, 2.0),
            pair(1, 1, 4.0)
        ]
    );
}

#[test]
fn a_q_value_that_has_diverged_is_not_left_out() {
    let q = |text: &str| Reader::default().q_table(input(text), &mut Vocabulary::default());
    assert_refused(q("s,a,q\n0,0,1\n0,1,inf"), &["state 0, action 1"]);
    assert_refused(q("s,a,q\n"), &["no finite Q-value"]);
}
