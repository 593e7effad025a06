//! Logs in the layouts of common tools, and the mistakes that are made with them.
//!
//! The episodes are simulated here, so the true steps are known whatever the layout.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::convert::Infallible;

use mdp_support::assert_refused;
use sa_formats::{
    Column, Input, Objective, Reader,
    log::{
        Autoreset, Ends, LogError, LogOptions, LogSummary, Origin, PairRange, PairValue, Sink,
        Step, StepBatch, TimeLimit, Vocabulary,
    },
};

const LIMIT: usize = 12;
const GOAL: u32 = 4;

/// One step of a walk on 0 to 4. It starts at 0, ends at 4, and is cut short at step [`LIMIT`].
#[derive(Clone, Copy)]
struct Move {
    episode: usize,
    t: usize,
    state: u32,
    action: u32,
    reward: f64,
    next: u32,
    terminated: bool,
    truncated: bool,
}

impl Move {
    fn done(&self) -> bool {
        self.terminated || self.truncated
    }

    /// State, action, reward and next state, for a table.
    fn cells(&self) -> String {
        format!(
            "{},{},{},{}",
            self.state, self.action, self.reward, self.next
        )
    }
}

fn scramble(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 20
}

/// Each step earns `wage`, and reaching the goal 1 more. As in Gymnasium, both flags can be true.
fn simulate(episodes: usize, wage: f64) -> Vec<Move> {
    let mut moves: Vec<Move> = vec![];
    for episode in 0..episodes {
        let mut state = 0_u32;
        for t in 0..LIMIT {
            let draw = scramble(moves.len() as u64 + 1);
            let next = if draw % 5 < 3 {
                state + 1
            } else {
                state.saturating_sub(1)
            };
            let terminated = next == GOAL;
            let reward = wage + f64::from(terminated);
            moves.push(Move {
                episode,
                t,
                state,
                action: (draw >> 8 & 1) as u32,
                reward,
                next,
                terminated,
                truncated: t + 1 == LIMIT,
            });
            state = next;
            if terminated {
                break;
            }
        }
    }
    assert!(
        moves.iter().any(|m| m.terminated && m.truncated)
            && moves.iter().any(|m| m.truncated && !m.terminated)
    );
    moves
}

fn walk() -> Vec<Move> {
    simulate(200, 0.0)
}

fn shuffled<T: Clone>(rows: &[T]) -> Vec<T> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&row| scramble(7 + row as u64));
    order.into_iter().map(|row| rows[row].clone()).collect()
}

/// The rows of three workers in turn. Each takes every third episode.
fn interleaved(moves: &[Move], row: impl Fn(&Move) -> String) -> String {
    let lines = |worker| {
        moves
            .iter()
            .filter(|m| m.episode % 3 == worker)
            .map(|m| row(m) + "\n")
            .collect::<String>()
    };
    let workers = [0, 1, 2].map(lines);
    let workers = workers
        .each_ref()
        .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    (0..2 * moves.len())
        .flat_map(|turn| {
            workers
                .iter()
                .filter_map(move |rows| rows.get(turn).copied())
        })
        .collect()
}

fn table(header: &str, moves: &[Move], row: impl Fn(&Move) -> String) -> String {
    format!(
        "{header}\n{}\n",
        moves.iter().map(row).collect::<Vec<_>>().join("\n")
    )
}

struct Read {
    steps: Vec<Step>,
    summary: LogSummary,
    vocabulary: Vocabulary,
}

fn input(text: &str) -> Input<'_> {
    Input::Bytes {
        name: "log",
        bytes: text.as_bytes(),
    }
}

fn read_all(inputs: &[Input<'_>], options: LogOptions) -> Result<Read, LogError<Infallible>> {
    // So that each number is its own index.
    let mut vocabulary = Vocabulary::default();
    for id in 0..=GOAL {
        vocabulary.states.intern(&id.to_string());
        vocabulary.actions.intern(&id.to_string());
    }
    let mut steps = vec![];
    let summary = Reader::default().logs(inputs, &options, &mut vocabulary, &mut steps)?;
    assert_eq!(summary.steps, steps.len() as u64);
    Ok(Read {
        steps,
        summary,
        vocabulary,
    })
}

fn read(text: &str) -> Result<Read, LogError<Infallible>> {
    read_all(&[input(text)], LogOptions::default())
}

fn limited(text: &str, time_limit: TimeLimit) -> Result<Read, LogError<Infallible>> {
    read_all(
        &[input(text)],
        LogOptions {
            time_limit,
            ..LogOptions::default()
        },
    )
}

const TRUE_LIMIT: TimeLimit = TimeLimit::Steps(LIMIT as u64);

fn truth(moves: &[Move]) -> Vec<Step> {
    let step = |(index, m): (usize, &Move)| Step {
        state: m.state,
        action: m.action,
        reward: m.reward,
        next: (!m.terminated).then_some(m.next),
        origin: if m.t == 0 {
            Origin::Start
        } else {
            Origin::After(moves[index - 1].state)
        },
    };
    moves.iter().enumerate().map(step).collect()
}

/// The steps before the time limit. At the limit, a log without final states shows only the endings.
fn before_the_limit(moves: &[Move]) -> Vec<Move> {
    moves.iter().copied().filter(|m| !m.truncated).collect()
}

#[track_caller]
fn assert_exact(read: Result<Read, LogError<Infallible>>, moves: &[Move]) {
    let Read { steps, summary, .. } = read.unwrap();
    assert_eq!(steps.len(), moves.len(), "{:?}", summary.notes);
    assert!(steps == truth(moves), "{:?}", summary.notes);
    assert!(
        summary.in_time_order && summary.starts_known,
        "{:?}",
        summary.notes
    );
}

#[track_caller]
fn assert_same_draws(read: Result<Read, LogError<Infallible>>, moves: &[Move]) -> LogSummary {
    let Read { steps, summary, .. } = read.unwrap();
    let draws = |steps: &[Step]| {
        let mut draws: Vec<_> = steps
            .iter()
            .map(|s| (s.state, s.action, s.reward.to_bits(), s.next))
            .collect();
        draws.sort_unstable();
        draws
    };
    assert_eq!(steps.len(), moves.len(), "{:?}", summary.notes);
    assert!(draws(&steps) == draws(&truth(moves)), "{:?}", summary.notes);
    summary
}

fn gymnasium(moves: &[Move]) -> String {
    table(
        "state,action,reward,next_state,terminated,truncated",
        moves,
        |m| format!("{},{},{}", m.cells(), m.terminated, m.truncated),
    )
}

fn with_done(moves: &[Move]) -> String {
    table("s,a,r,sp,done", moves, |m| {
        format!("{},{}", m.cells(), m.done())
    })
}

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
        format!(
            "{},{},{},{}",
            m.cells(),
            m.done(),
            scramble(m.episode as u64 + 1),
            m.t
        )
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
    assert_exact(read(&numbered), &moves);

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
        [(0, Some(1)), (1, Some(2)), (3, Some(4))]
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
        assert!(assert_same_draws(limited(&text, TRUE_LIMIT), &moves).in_time_order);
    }
}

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
        (Autoreset::SameStep, 1),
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
fn states_in_several_columns() {
    for header in [
        "s_x,s_y,a,r,sp_x,sp_y",
        "obs0,obs1,a,r,next_obs0,next_obs1",
        "s_1,s_2,a,r,sp_1,sp_2",
        "obs[0],obs[1],a,r,new_obs[0],new_obs[1]",
    ] {
        let Read {
            steps,
            summary,
            vocabulary,
        } = read(&format!(
            "{header},episode,step\n0,0,1,0,0.0,1.0,0,0\n0,1,1,0,1,1,0,1"
        ))
        .unwrap();
        assert_eq!(vocabulary.states.name(steps[1].state), "(0.0, 1.0)");
        assert_eq!(
            (steps[0].next, summary.in_time_order),
            (Some(steps[1].state), true)
        );
    }
    assert_refused(
        read("s,sky,a,r,sp,next_sky\n0,sun,0,1,0,rain"),
        &["`sky` and `next_sky`"],
    );
    assert_refused(
        read("s_x,s_y,a,r,sp_x\n0,0,0,1,0"),
        &["`next_state` is missing"],
    );
}

#[test]
fn each_draw_counts_once() {
    let moves = walk();
    let replayed: Vec<_> = (1..500)
        .map(|i| moves[scramble(i) as usize % moves.len()])
        .collect();
    let text = table("s,a,r,sp,terminated,episode,step", &replayed, |m| {
        format!("{},{},{},{}", m.cells(), m.terminated, m.episode, m.t)
    });
    assert_refused(read(&text), &["repeats the step on line"]);
    assert_refused(read("s,a,r,sp,count\n0,0,1,0,17"), &["`count`"]);
    mdp_support::with_file("log.csv", gymnasium(&moves), |path| {
        assert_refused(
            read_all(&[Input::Path(path); 2], LogOptions::default()),
            &["twice"],
        );
    });
}

#[test]
fn several_logs_are_sent_once_each_whatever_each_needs() {
    let moves = simulate(3000, 0.0);
    let texts = [
        gymnasium(&moves),
        with_done(&moves),
        gymnasium(&shuffled(&moves)),
    ];
    let options = LogOptions {
        time_limit: TRUE_LIMIT,
        ..LogOptions::default()
    };
    let summary = assert_same_draws(
        read_all(&texts.each_ref().map(|text| input(text)), options),
        &moves.repeat(3),
    );
    assert!(!summary.in_time_order);

    let costs = "s,a,cost,sp\n0,0,1,0";
    assert_eq!(read(costs).unwrap().summary.objective, Objective::Costs);
    assert_refused(
        read_all(&[input(&texts[0]), input(costs)], LogOptions::default()),
        &["costs"],
    );
}

#[test]
fn faults_name_their_line() {
    for (text, parts) in [
        ("s,a,sp,p,r\n0,0,0,1,1", ["line 1", "solve"]),
        ("{\"0\": {}}", ["JSON", "solve"]),
        ("s,a,r,sp\n0,0,1,0\n0,0,,0", ["line 3", "`r` is missing"]),
        ("s,a,r,sp\n0,0,inf,0", ["line 2", "finite"]),
        ("s,a,r,sp\n0,0,1,", ["line 2", "no flag"]),
        ("s,a,r,sp\n0,0,1,NA", ["line 2", "`NA`"]),
        ("s,a,r,sp\n0,,1,0", ["line 2", "`a` is missing"]),
        ("s,a,r,sp\n1.1,0,1,1.10", ["line 2", "give `exact-names`"]),
        ("s,a,r,sp\n7,0,1,7\n07,0,1,7", ["line 3", "`07` and `7`"]),
        ("s,a,sp\n0,0,0", ["line 1", "`reward` is missing"]),
        ("s,a,r,sp\n", ["log: ", "no step"]),
    ] {
        assert_refused(read(text), &parts);
    }
}

/// Refuses the reward 0 with its line, and cancels after so many rows.
struct Picky(u64);

impl Sink for Picky {
    type Error = String;

    fn steps(&mut self, batch: StepBatch<'_>) -> Result<(), String> {
        let zero = batch.steps.iter().position(|step| step.reward == 0.0);
        zero.map_or(Ok(()), |place| Err(format!("line {}", batch.lines[place])))
    }

    fn restart(&mut self) {}

    fn progress(&mut self, rows: u64) -> Result<(), String> {
        if rows > self.0 {
            Err("cancelled".into())
        } else {
            Ok(())
        }
    }
}

#[test]
fn a_sink_may_refuse_a_true_step_or_cancel() {
    let run = |text: &str, rows| {
        Reader::default().logs(
            &[input(text)],
            &LogOptions::default(),
            &mut Vocabulary::default(),
            &mut Picky(rows),
        )
    };
    let with_resets = format!(
        "s,a,r,sp,terminated\n{}",
        "0,0,1,1,0\n1,0,2,2,1\n2,0,0,0,0\n".repeat(20_000)
    );
    assert_eq!(run(&with_resets, u64::MAX).unwrap().steps, 40_000);
    assert_refused(
        run(&format!("{with_resets}0,0,0,1,0"), u64::MAX),
        &["line 60002"],
    );
    assert_refused(run(&with_resets, 20_000), &["cancelled"]);
}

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
        [(1, 0.5), (0, 0.5)]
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
fn a_q_value_that_has_diverged_is_not_left_out() {
    let q = |text: &str| Reader::default().q_table(input(text), &mut Vocabulary::default());
    assert_refused(q("s,a,q\n0,0,1\n0,1,inf"), &["state 0, action 1"]);
    assert_refused(q("s,a,q\n"), &["no finite Q-value"]);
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
    assert_eq!(indexed(&numbered).unwrap().steps.len(), 39);
    assert_refused(indexed(&shuffled(&numbered)), &["row numbers"]);

    // States that truly are independent need a column that vouches for their order.
    let draws: String = (1..=2000)
        .map(|i| format!("{},1,{i}\n", scramble(i) % 2))
        .collect();
    assert_refused(read(&format!("s,r,x\n{draws}")), &["`step`"]);
    assert_eq!(
        read(&format!("s,r,step\n{draws}")).unwrap().steps.len(),
        1999
    );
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
            autoreset: Some(autoreset),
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
        assert_refused(given(&text, Autoreset::SameStep), &["no flag"]);
        assert_eq!(
            given(&text, Autoreset::None).unwrap().steps.len(),
            moves.len()
        );
    }
    let clean = table("s,a,r,sp,episode", &moves, with_id);
    assert_eq!(read(&clean).unwrap().steps.len(), moves.len());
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
