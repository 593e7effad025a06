//! Telling an ending from a time limit.

use sa_formats::log::{Ends, LogOptions, Origin, TimeLimit};

use crate::{
    mdp_support::assert_refused,
    support::{
        GOAL, Move, Read, TRUE_LIMIT, assert_exact, assert_same_draws, gymnasium, input, limited,
        read, read_all, shuffled, simulate, table, walk, with_done,
    },
};

#[test]
fn only_terminated_ends_and_the_unfinished_episode_counts() {
    let moves = simulate(3000, 0.0);
    let unfinished = &moves[..moves.len() - 2];
    assert_exact(read(&gymnasium(unfinished)), unfinished);
    assert_eq!(
        read(&gymnasium(&moves)).unwrap().summary.ending_states,
        [GOAL]
    );
}

#[test]
fn done_beside_another_flag() {
    let moves = walk();
    let flags = |header: &str, flags: fn(&Move) -> [bool; 2]| {
        read(&table(header, &moves, |m| {
            format!("{},{},{}", m.cells(), flags(m)[0], flags(m)[1])
        }))
    };
    assert_exact(
        flags(
            "observations,actions,rewards,next_observations,dones,timeouts",
            |m| [m.done(), m.truncated && !m.terminated],
        ),
        &moves,
    );
    assert_exact(
        flags("s,a,r,sp,done,truncated", |m| [m.terminated, m.truncated]),
        &moves,
    );
    assert_exact(
        flags("s,a,r,sp,done,truncated", |m| [m.done(), m.truncated]),
        &moves,
    );
    assert_exact(
        flags("s,a,r,sp,done,terminated", |m| [m.done(), m.terminated]),
        &moves,
    );
    assert_refused(
        flags("s,a,r,sp,terminated,truncatd", |m| {
            [m.terminated, m.truncated]
        }),
        &["`truncatd`"],
    );
}

#[test]
fn a_hidden_time_limit_is_noticed_and_settled() {
    let moves = walk();
    let rllib = table("obs,actions,rewards,new_obs,dones,eps_id,t", &moves, |m| {
        format!("{},{},{},{}", m.cells(), m.done(), 7 * m.episode, m.t)
    });
    for text in [with_done(&moves), rllib] {
        assert_refused(read(&text), &["line ", "give `time-limit` 12"]);
        assert_exact(limited(&text, TRUE_LIMIT), &moves);
        assert_refused(
            limited(&text, TimeLimit::Steps(10)),
            &["goes on at step 10"],
        );
        assert_refused(
            limited(&text, TimeLimit::Steps(13)),
            &["give `time-limit` 12"],
        );
        let endings = limited(&text, TimeLimit::None)
            .unwrap()
            .steps
            .iter()
            .filter(|s| s.next.is_none())
            .count();
        assert_eq!(endings, 200);
    }
    let whole: Vec<_> = moves
        .chunk_by(|a, b| a.episode == b.episode)
        .filter(|e| e[e.len() - 1].terminated)
        .flatten()
        .copied()
        .collect();
    assert_exact(read(&with_done(&whole)), &whole);

    // A buffer that begins in the middle of an episode that meets the limit.
    let middle = moves
        .iter()
        .position(|m| m.truncated && !m.terminated)
        .unwrap()
        - 3;
    let steps = limited(&with_done(&moves[middle..]), TRUE_LIMIT)
        .unwrap()
        .steps;
    assert_eq!(steps[3].next, Some(moves[middle + 3].next));
}

#[test]
fn an_ending_that_cannot_be_told_from_the_limit_costs_the_whole_step() {
    // Action 1 ends the episode and stays in the state, as sticking does in blackjack.
    let text = "s,a,r,sp,done\n0,1,1,0,1\n0,1,1,0,1\n0,0,0,0,0\n0,1,1,0,1\n0,0,0,0,0\n0,0,0,0,1";
    let steps = limited(text, TimeLimit::Steps(2)).unwrap().steps;
    assert_eq!(
        steps.iter().map(|s| s.next).collect::<Vec<_>>(),
        [None, None, Some(0), Some(0)]
    );
}

#[test]
fn a_state_without_actions_is_unknown_unless_it_is_said_to_end() {
    let game = "State,Action,NextState,Reward\nnew,c1,mid,0\nmid,c2,won,1\nnew,c2,late,0";
    let Read {
        steps,
        summary,
        vocabulary,
    } = read(game).unwrap();
    let [won, late] = ["won", "late"].map(|name| vocabulary.states.find(name).unwrap());
    assert_eq!(
        (steps[1].next, summary.unseen_states),
        (Some(won), vec![won, late])
    );
    assert!(
        summary
            .notes
            .iter()
            .any(|note| note.contains("`won`, `late`") && note.contains("give `ends`"))
    );

    let unseen = LogOptions {
        ends: Ends::Unseen,
        ..LogOptions::default()
    };
    let Read { steps, summary, .. } = read_all(&[input(game)], unseen.clone()).unwrap();
    assert_eq!(
        (steps[1].next, steps[2].origin, summary.in_time_order),
        (None, Origin::Start, true)
    );
    // A state that another log acts in is no end.
    let Read { steps, summary, .. } =
        read_all(&[input(game), input("s,a,r,sp\nlate,c1,1,won")], unseen).unwrap();
    assert_eq!(
        (steps[2].next, summary.ending_states),
        (Some(late), vec![won])
    );
}

#[test]
fn a_lone_terminated_may_hide_a_time_limit_too() {
    let moves = walk();
    for heading in ["terminated", "is_terminal", "absorbing"] {
        let named = |moves: &[Move]| with_done(moves).replacen("done", heading, 1);
        let text = named(&moves);
        assert_refused(read(&text), &[heading, "give `time-limit` 12"]);
        assert_exact(limited(&text, TRUE_LIMIT), &moves);
        assert_refused(limited(&text, TimeLimit::Steps(11)), &["step 11"]);
        assert_refused(limited(&text, TimeLimit::Steps(13)), &["`time-limit` 12"]);
        assert!(limited(&text, TimeLimit::None).is_ok());

        let mixed = named(&shuffled(&moves));
        assert_refused(read(&mixed), &["give `ends`"]);
        let options = LogOptions {
            time_limit: TRUE_LIMIT,
            ends: Ends::States(vec![GOAL]),
            ..LogOptions::default()
        };
        assert_same_draws(read_all(&[input(&mixed)], options), &moves);
    }
    let honest = table("s,a,r,sp,terminated,episode", &moves, |m| {
        format!("{},{},{}", m.cells(), m.terminated, m.episode)
    });
    assert_exact(read(&honest), &moves);

    // Every episode takes two steps, and its last row repeats its own state.
    let fixed_length = "s,a,r,sp,terminated\n".to_owned() + &"0,go,0,1,0\n1,go,1,1,1\n".repeat(50);
    assert!(read(&fixed_length).is_ok());
}

#[test]
fn a_negated_flag_is_not_offered_as_the_flag() {
    for heading in [
        "not_done",
        "notDone",
        "nonterminal",
        "not_terminated",
        "masks",
    ] {
        let text = format!("s,a,r,sp,{heading}\n0,0,1,1,1\n1,0,1,2,0");
        let message = read(&text).err().unwrap().to_string();
        assert!(message.contains("opposite"), "{message}");
        assert_eq!(message.matches('=').count(), 1, "{message}");
    }
    assert!(read("s,a,r,sp,notes\n0,0,1,1,x").is_ok());
}
