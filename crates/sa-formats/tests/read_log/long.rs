//! Logs of many chunks, whose rows are taken in stretches and on several threads.

use sa_formats::{
    Column, Input, Reader,
    log::{LogOptions, Step, Vocabulary},
};

use crate::{
    mdp_support::assert_refused,
    support::{GOAL, Move, assert_same_draws, gymnasium, input, read, simulate, table, truth},
};

/// A log of many chunks, in which ids are spelt by `id` and every cell is wrapped by `cell`.
fn spelt(moves: &[Move], id: fn(u32) -> String, cell: fn(String) -> String) -> String {
    table(
        "state,action,reward,next_state,terminated,truncated,episode",
        moves,
        |m| {
            let next = if m.terminated && !m.truncated {
                String::new()
            } else {
                id(m.next)
            };
            let cells = [
                id(m.state),
                m.action.to_string(),
                m.reward.to_string(),
                next,
                m.terminated.to_string(),
                m.truncated.to_string(),
                format!("run {}", m.episode),
            ];
            cells.map(cell).join(",")
        },
    )
}

/// The steps of an input, with each id taken for the number that `id` spells so.
fn steps_on(threads: usize, input: Input<'_>, id: fn(u32) -> String) -> Vec<Step> {
    let mut vocabulary = Vocabulary::default();
    for number in 0..=GOAL {
        vocabulary.states.intern(&id(number));
        vocabulary.actions.intern(&number.to_string());
    }
    let mut steps = vec![];
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap();
    let options = LogOptions::default();
    let summary =
        pool.install(|| Reader::default().logs(&[input], &options, &mut vocabulary, &mut steps));
    assert!(summary.unwrap().in_time_order);
    steps
}

#[test]
fn every_spelling_gives_the_same_steps_on_any_number_of_threads() {
    let moves = simulate(4000, 0.1);
    let bare: fn(String) -> String = |cell| cell;
    let quoted: fn(String) -> String = |cell| format!("\"{cell}\"");
    let ids: [fn(u32) -> String; 5] = [
        |n| n.to_string(),
        |n| (900_000_000 + n).to_string(),
        |n| format!("-{n}.5"),
        |n| format!("room é{n}"),
        |n| format!("({n}, 7)"),
    ];
    for (id, cell) in ids.into_iter().zip([quoted, bare, bare, bare, quoted]) {
        let text = spelt(&moves, id, cell);
        for threads in [1, 2, 5] {
            assert!(
                steps_on(threads, input(&text), id) == truth(&moves),
                "{}",
                id(0)
            );
        }
    }
}

#[test]
fn columns_in_memory_give_the_same_steps_on_any_number_of_threads() {
    let moves = simulate(4000, 0.1);
    let id: fn(u32) -> String = |n| format!("({n}, room {n})");
    let whole =
        |number: fn(&Move) -> u32| moves.iter().map(|m| number(m).into()).collect::<Vec<i64>>();
    let (states, actions, nexts) = (whole(|m| m.state), whole(|m| m.action), whole(|m| m.next));
    let (ended, cut) = (
        whole(|m| m.terminated.into()),
        whole(|m| m.truncated.into()),
    );
    let rewards: Vec<_> = moves.iter().map(|m| m.reward).collect();
    let rooms: Vec<_> = (0..=GOAL).map(|n| format!("room {n}")).collect();
    let next_rooms: Vec<_> = moves.iter().map(|m| format!("room {}", m.next)).collect();
    let action_names = ["0", "1", "unused"].map(String::from);
    let columns = [
        ("s_x", Column::Integers(&states)),
        (
            "s_y",
            Column::Categories {
                codes: &states,
                names: &rooms,
            },
        ),
        (
            "a",
            Column::Categories {
                codes: &actions,
                names: &action_names,
            },
        ),
        ("r", Column::Floats(&rewards)),
        ("sp_x", Column::Integers(&nexts)),
        ("sp_y", Column::Text(&next_rooms)),
        ("terminated", Column::Integers(&ended)),
        ("truncated", Column::Integers(&cut)),
    ]
    .map(|(heading, column)| (heading.to_string(), column));
    for threads in [1, 2, 5] {
        let input = Input::Columns {
            name: "frame",
            columns: &columns,
        };
        assert!(steps_on(threads, input, id) == truth(&moves));
    }
}

#[test]
fn one_odd_row_among_ordinary_ones_is_noticed() {
    let moves = simulate(4000, 0.1);
    let place = (20_000..)
        .find(|&place| moves[place].t == 6 && !moves[place].done())
        .unwrap();
    let mut changed = moves.clone();
    changed[place].state = (moves[place].state + 1) % GOAL;
    assert!(!assert_same_draws(read(&gymnasium(&changed)), &changed).in_time_order);

    changed = moves;
    changed[place].reward = f64::INFINITY;
    assert_refused(
        read(&gymnasium(&changed)),
        &[&format!("line {}:", place + 2)],
    );
}
