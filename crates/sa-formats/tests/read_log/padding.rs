//! Rows that are no steps, and resets that look like steps.

use sa_formats::{
    Column, Input,
    log::{Autoreset, Ends, LogOptions},
};

use crate::{
    mdp_support::assert_refused,
    support::{
        GOAL, Move, TRUE_LIMIT, assert_exact, assert_same_draws, before_the_limit, gymnasium,
        input, interleaved, limited, read, read_all, simulate, table, walk, with_done,
    },
};

#[test]
fn minaris_padding_is_no_step() {
    for wage in [0.0, -1.0] {
        let moves = simulate(200, wage);
        for (has_ids, padding) in [(false, "0,0"), (true, "0,0"), (false, ","), (true, ",")] {
            let header = format!(
                "observations,actions,rewards,terminations,truncations,{}",
                if has_ids { "episode_id" } else { "x" }
            );
            let text = table(&header, &moves, |m| {
                let last = if m.done() {
                    format!("\n{},{padding},False,False,{}", m.next, m.episode)
                } else {
                    String::new()
                };
                format!(
                    "{},{},{},{},{},{}{last}",
                    m.state, m.action, m.reward, m.terminated, m.truncated, m.episode
                )
            });
            assert_exact(read(&text), &moves);
        }
    }
    let columns = [
        ("observations", Column::Integers(&[0, 1, 2])),
        ("actions", Column::Integers(&[1, 1])),
        ("rewards", Column::Floats(&[0.5, 1.0])),
        ("terminations", Column::Booleans(&[false, false])),
        ("truncations", Column::Booleans(&[false, true])),
    ];
    let episode = Input::Columns {
        name: "episode",
        columns: &columns.map(|(heading, c)| (heading.into(), c)),
    };
    let steps = read_all(&[episode], LogOptions::default()).unwrap().steps;
    assert_eq!(
        steps.iter().map(|s| (s.reward, s.next)).collect::<Vec<_>>(),
        [(0.5, Some(1)), (1.0, Some(2))]
    );
}

#[test]
fn a_vector_environments_false_step_is_passed_over() {
    for wage in [0.0, -1.0] {
        let moves = simulate(200, wage);
        let header = "s,a,r,sp,terminated,truncated";
        let row = |m: &Move, id: usize, later_id: usize| {
            let reset = if m.done() {
                format!("\n{},1,0,0,0,0,{later_id}", m.next)
            } else {
                String::new()
            };
            format!("{},{},{},{id}{reset}", m.cells(), m.terminated, m.truncated)
        };
        assert_exact(
            read(&table(&format!("{header},x"), &moves, |m| row(m, 0, 0))),
            &moves,
        );
        for (heading, later) in [("episode", 0), ("episode", 1)] {
            assert_exact(
                read(&table(&format!("{header},{heading}"), &moves, |m| {
                    row(m, m.episode, m.episode + later)
                })),
                &moves,
            );
            let rows = interleaved(&moves, |m| row(m, m.episode, m.episode + 3 * later));
            assert_same_draws(read(&format!("{header},{heading}\n{rows}")), &moves);
        }
        let rows = interleaved(&moves, |m| row(m, m.episode % 3, m.episode % 3));
        assert_same_draws(read(&format!("{header},env\n{rows}")), &moves);
        assert_refused(
            read(&format!("{header},x\n{rows}")),
            &["`column` episode=x"],
        );
        let unnamed = interleaved(&moves, |m| row(m, 0, 0));
        assert_refused(
            read(&format!("{header},x\n{unnamed}")),
            &["false step", "`worker`"],
        );

        let done = table("s,a,r,sp,done", &moves, |m| {
            format!(
                "{},{}{}",
                m.cells(),
                m.done(),
                if m.done() {
                    format!("\n{},1,0,0,0", m.next)
                } else {
                    String::new()
                }
            )
        });
        assert_exact(limited(&done, TRUE_LIMIT), &moves);
    }
}

#[test]
fn the_following_episodes_start_is_no_next_state() {
    for wage in [0.0, -1.0] {
        let moves = simulate(200, wage);
        let row = |m: &Move| {
            let (next, last) = if m.done() {
                (0, m.next.to_string())
            } else {
                (m.next, String::new())
            };
            format!(
                "{},{},{},{last}",
                Move { next, ..*m }.cells(),
                m.terminated,
                m.truncated
            )
        };
        assert_exact(
            read(&table(
                "s,a,r,sp,terminated,truncated,final_obs",
                &moves,
                row,
            )),
            &moves,
        );
        assert_exact(
            read(&table("s,a,r,sp,terminated,truncated,x", &moves, row)),
            &before_the_limit(&moves),
        );
        let reset: Vec<_> = moves
            .iter()
            .map(|m| Move {
                next: if m.done() { 0 } else { m.next },
                ..*m
            })
            .collect();
        assert_refused(read(&with_done(&reset)), &["give `time-limit` 12"]);
        assert_exact(
            limited(&with_done(&reset), TRUE_LIMIT),
            &before_the_limit(&moves),
        );
    }
}

#[test]
fn unclear_rows_after_an_episode_raise_a_question() {
    let text = "s,a,r,sp,truncated\n0,0,1,1,1\n1,0,0,2,0\n2,0,1,3,1";
    assert_refused(read(text), &["give `autoreset`"]);
    for (autoreset, steps) in [
        (Autoreset::NextStep, 2),
        (Autoreset::SameStep, 2),
        (Autoreset::None, 3),
    ] {
        let options = LogOptions {
            autoreset: Some(autoreset),
            ..LogOptions::default()
        };
        assert_eq!(
            read_all(&[input(text)], options).unwrap().steps.len(),
            steps
        );
    }
}

#[test]
fn a_reset_that_no_flag_marks_is_refused() {
    let moves = walk();
    let reset: Vec<_> = moves
        .iter()
        .map(|m| Move {
            next: if m.done() { 0 } else { m.next },
            ..*m
        })
        .collect();
    let given = |text: &str, autoreset| {
        let options = LogOptions {
            autoreset,
            ends: Ends::States(vec![GOAL]),
            ..LogOptions::default()
        };
        read_all(&[input(text)], options)
    };
    let with_id = |m: &Move| format!("{},{}", m.cells(), m.episode);
    for text in [
        table("s,a,r,sp,episode", &reset, with_id),
        table("s,a,r,sp,step", &reset, |m| {
            format!("{},{}", m.cells(), m.t)
        }),
        table("s,a,r,sp,episode,terminated", &reset, |m| {
            format!("{},{}", with_id(m), m.terminated)
        }),
    ] {
        assert_refused(read(&text), &["no flag", "give `autoreset` none"]);
        assert_refused(given(&text, Some(Autoreset::SameStep)), &["no flag"]);
        assert_eq!(
            given(&text, Some(Autoreset::None)).unwrap().steps.len(),
            moves.len()
        );
    }
    let clean = table("s,a,r,sp,episode", &moves, with_id);
    assert_exact(given(&clean, None), &moves);
}

#[test]
fn the_unfilled_end_of_a_buffer_is_questioned() {
    let moves = walk();
    let zeros = |rows| "0,0,0,0,false,false\n".repeat(rows);
    let elsewhere = moves
        .iter()
        .rposition(|m| !m.done() && m.next != 0)
        .unwrap();
    let at_zero = moves
        .iter()
        .rposition(|m| !m.done() && m.next == 0)
        .unwrap();
    for (last, rows) in [(elsewhere, 1), (at_zero, 30), (moves.len() - 1, 30)] {
        let text = gymnasium(&moves[..=last]) + &zeros(rows);
        assert_refused(read(&text), &[&format!("last {rows} rows"), "only zeros"]);
    }
    let true_steps = gymnasium(&moves[..=at_zero]) + &zeros(2);
    assert_eq!(read(&true_steps).unwrap().steps.len(), at_zero + 3);
    let ruin = format!("s,a,r,sp\n1,0,1,2\n2,0,0,0\n{}", "0,0,0,0\n".repeat(50));
    assert_eq!(read(&ruin).unwrap().steps.len(), 52);
}
