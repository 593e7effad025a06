//! Logs that are shuffled, sorted or interleaved.

use sa_formats::{
    Reader,
    log::{Ends, LogOptions, Origin, Step, Vocabulary},
};

use crate::{
    mdp_support::assert_refused,
    support::{
        GOAL, Move, TRUE_LIMIT, assert_exact, assert_same_draws, before_the_limit, gymnasium,
        input, interleaved, limited, read, read_all, scramble, shuffled, table, walk, with_done,
    },
};

const UNKNOWN: u32 = Step::UNKNOWN_STATE;

#[test]
fn a_shuffled_log_has_no_order_unless_its_columns_restore_it() {
    let moves = walk();
    let mixed = shuffled(&moves);
    let summary = assert_same_draws(read(&gymnasium(&mixed)), &moves);
    assert!(!summary.in_time_order && !summary.starts_known);
    assert!(
        read(&gymnasium(&mixed))
            .unwrap()
            .steps
            .iter()
            .all(|step| step.origin == Origin::Unknown)
    );

    assert_refused(read(&with_done(&mixed)), &["time limit", "give `ends`"]);
    assert_refused(limited(&with_done(&mixed), TRUE_LIMIT), &["give `ends`"]);
    let options = LogOptions {
        time_limit: TRUE_LIMIT,
        ends: Ends::States(vec![GOAL]),
        ..LogOptions::default()
    };
    assert_same_draws(read_all(&[input(&with_done(&mixed))], options), &moves);

    let with = |header: &str, more: fn(&Move) -> String| {
        limited(
            &table(&format!("s,a,r,sp,done,{header}"), &mixed, |m| {
                format!("{},{},{}", m.cells(), m.done(), more(m))
            }),
            TRUE_LIMIT,
        )
    };
    assert_exact(
        with("episode,step", |m| format!("{},{}", m.episode, m.t)),
        &moves,
    );
    assert_exact(
        with("episode,step", |m| format!("run{},{}", m.episode, m.t + 1)),
        &moves,
    );
    assert_exact(
        with("timestamp", |m| {
            format!("{}-02-28T23:{:02}:00+01:00", 1900 + m.episode, m.t)
        }),
        &moves,
    );
    let summary = assert_same_draws(with("step", |m| m.t.to_string()), &moves);
    assert!(!summary.in_time_order && summary.starts_known);
}

#[test]
fn a_log_sorted_by_state_or_outcome_is_not_in_time_order() {
    let moves = walk();
    let mut by_state = moves.clone();
    by_state.sort_by_key(|m| m.state);
    assert!(!assert_same_draws(read(&gymnasium(&by_state)), &moves).in_time_order);
    assert_refused(
        read(&table("s,a,r", &by_state, |m| {
            format!("{},{},{}", m.state, m.action, m.reward)
        })),
        &["not in time order"],
    );

    let mut episodes: Vec<_> = moves.chunk_by(|a, b| a.episode == b.episode).collect();
    episodes.sort_by_key(|episode| episode[episode.len() - 1].terminated);
    let by_return = episodes.concat();
    assert!(!assert_same_draws(read(&gymnasium(&by_return)), &moves).in_time_order);
    let numbered = table("s,a,r,sp,terminated,episode", &by_return, |m| {
        format!("{},{},{}", m.cells(), m.terminated, m.episode)
    });
    assert!(!assert_same_draws(read(&numbered), &moves).in_time_order);

    // Every row of a bandit continues the one before, in any order.
    let mut pulls: Vec<_> = (1..200)
        .map(|i| (scramble(i) % 2, scramble(i) % 3))
        .collect();
    let is_ordered = |pulls: &[(u64, u64)], done: u8| {
        let rows: String = pulls
            .iter()
            .map(|(arm, pay)| format!("0,{arm},{pay},0,{done}\n"))
            .collect();
        read(&format!("s,a,r,sp,done\n{rows}"))
            .unwrap()
            .summary
            .in_time_order
    };
    assert!(is_ordered(&pulls, 0) && is_ordered(&pulls, 1));
    pulls.sort_by_key(|&(_, pay)| pay);
    assert!(!is_ordered(&pulls, 0) && !is_ordered(&pulls, 1));
    pulls.sort_unstable();
    assert!(!is_ordered(&pulls, 0) && !is_ordered(&pulls, 1));
}

#[test]
fn the_next_state_is_the_next_row_of_the_same_episode() {
    let moves = walk();
    let d3rlpy = table(
        "observations,actions,rewards,terminals,timeouts",
        &moves,
        |m| {
            format!(
                "{},{},{},{},{}",
                m.state,
                m.action,
                m.reward,
                m.terminated,
                m.truncated && !m.terminated
            )
        },
    );
    assert_exact(read(&d3rlpy), &before_the_limit(&moves));
    let done = table("s,a,r,done", &moves, |m| {
        format!("{},{},{},{}", m.state, m.action, m.reward, m.done())
    });
    assert_refused(read(&done), &["give `time-limit` 12"]);
    assert_exact(limited(&done, TRUE_LIMIT), &before_the_limit(&moves));

    let header = "episode,step,s,a,r,terminated";
    let row = |m: &Move| {
        format!(
            "{},{},{},{},{},{}",
            m.episode, m.t, m.state, m.action, m.reward, m.terminated
        )
    };
    assert_exact(
        read(&table(header, &shuffled(&moves), row)),
        &before_the_limit(&moves),
    );
    assert_same_draws(
        read(&format!("{header}\n{}", interleaved(&moves, row))),
        &before_the_limit(&moves),
    );

    let gap = read("t,s,r\n0,0,1\n1,1,2\n2,2,3\n5,3,4\n6,4,5")
        .unwrap()
        .steps;
    assert_eq!(
        gap.iter().map(|s| (s.state, s.next)).collect::<Vec<_>>(),
        [(0, 1), (1, 2), (2, UNKNOWN), (3, 4), (4, UNKNOWN)].map(|(s, next)| (s, Some(next)))
    );
    assert_refused(
        read("s,a,r,the_next_one\n0,0,1,1"),
        &["`the_next_one`", "next_state"],
    );
}

#[test]
fn interleaved_workers_keep_their_own_episodes() {
    let moves = walk();
    for (heading, id) in [
        ("episode", (|m| m.episode) as fn(&Move) -> usize),
        ("env_id", |m| m.episode % 3),
    ] {
        let rows = interleaved(&moves, |m| format!("{},{},{}", m.cells(), m.done(), id(m)));
        let text = format!("s,a,r,sp,done,{heading}\n{rows}");
        // The workers take every third episode, each at its own pace, so those ids are out of order.
        let summary = assert_same_draws(limited(&text, TRUE_LIMIT), &moves);
        assert_eq!(summary.in_time_order, heading == "env_id");
    }
}

#[test]
fn a_column_that_may_tell_whose_row_is_whose_is_not_ignored() {
    let text = "user_id,time,s,r\n7,1,0,1\n8,2,3,1\n7,3,1,1\n8,4,4,1";
    assert_refused(read(text), &["give `column` episode=user_id"]);
    let reader = Reader {
        columns: vec!["episode=user_id".parse().unwrap()],
        ..Reader::default()
    };
    let mut steps = vec![];
    let mut names = Vocabulary::default();
    reader
        .logs(
            &[input(text)],
            &LogOptions::default(),
            &mut names,
            &mut steps,
        )
        .unwrap();
    let found: Vec<_> = steps
        .iter()
        .map(|s| [s.state, s.next.unwrap()].map(|s| names.states.name(s)))
        .collect();
    assert_eq!(found, [["0", "1"], ["3", "4"]]);
}

#[test]
fn a_shuffle_without_next_states_is_refused() {
    let moves = walk();
    let row = |m: &Move| {
        format!(
            "{},{},{},{},{}",
            m.state, m.action, m.reward, m.terminated, m.truncated
        )
    };
    let header = "s,a,r,terminated,truncated";
    let plain = |moves: &[Move]| read(&table(header, moves, row));
    assert!(plain(&moves).unwrap().summary.logs[0].order_is_assumed);
    assert!(!read(&gymnasium(&moves)).unwrap().summary.logs[0].order_is_assumed);
    assert_refused(plain(&shuffled(&moves)), &["independent of the row before"]);

    let with_id = |m: &Move| format!("{},{}", row(m), m.episode);
    let with_ids = |moves: &[Move]| read(&table(&format!("{header},episode"), moves, with_id));
    assert_exact(with_ids(&moves), &before_the_limit(&moves));
    assert_refused(with_ids(&shuffled(&moves)), &["scattered"]);
    let reversed: Vec<_> = moves.iter().rev().copied().collect();
    assert_refused(with_ids(&reversed), &["begin with the row that ends"]);
    let in_turn = format!("{header},episode\n{}", interleaved(&moves, with_id));
    assert_same_draws(read(&in_turn), &before_the_limit(&moves));

    let numbered: Vec<_> = (0..40).map(|i| format!("{i},{},1\n", i % 2)).collect();
    let indexed = |rows: &[String]| read(&format!(",s,r\n{}", rows.concat()));
    assert_eq!(indexed(&numbered).unwrap().steps.len(), 40);
    assert_refused(indexed(&shuffled(&numbered)), &["row numbers"]);

    // States that truly are independent need a column that vouches for their order.
    let draws: String = (1..=2000)
        .map(|i| format!("{},1,{i}\n", scramble(i) % 2))
        .collect();
    assert_refused(read(&format!("s,r,x\n{draws}")), &["`step`"]);
    assert_eq!(
        read(&format!("s,r,step\n{draws}")).unwrap().steps.len(),
        2000
    );
}

#[test]
fn copies_of_numbered_rows_are_refused() {
    let moves = walk();
    let numbered = |rows: &mut dyn Iterator<Item = (usize, usize)>| {
        let line = |(number, row): (usize, usize)| {
            let m = &moves[row];
            format!("{number},{},{},{}\n", m.cells(), m.terminated, m.truncated)
        };
        read(&format!(
            ",s,a,r,sp,terminated,truncated\n{}",
            rows.map(line).collect::<String>()
        ))
    };
    let count = moves.len();
    let drawn = |draw: usize| scramble(draw as u64 + 1) as usize % count;
    assert_refused(
        numbered(&mut (0..3 * count).map(|i| (drawn(i), drawn(i)))),
        &["replay buffer"],
    );
    assert_refused(
        numbered(&mut (0..2 * count).map(|i| (i % count, i % count))),
        &["line 2,"],
    );

    // Numbers that are all new, or that begin again in each episode, show no copy.
    assert_exact(numbered(&mut (0..count).map(|i| (i, i))), &moves);
    assert_exact(numbered(&mut (0..count).map(|i| (moves[i].t, i))), &moves);
    // Nor do episodes that are alike because nothing is left to chance.
    let episode: String = (0..50)
        .map(|t| format!("{t},{t},1,{},{}\n", t + 1, t == 49))
        .collect();
    let sure = read(&format!(",s,r,sp,terminated\n{}", episode.repeat(5)));
    assert_eq!(sure.unwrap().steps.len(), 250);
}
