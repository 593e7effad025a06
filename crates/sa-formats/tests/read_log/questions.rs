//! Logs that could be misread: each is read rightly, or raises a question that names the way out.

use sa_formats::{
    Reader,
    log::{Autoreset, LogOptions, Origin, Step, Vocabulary},
};

use crate::{
    mdp_support::assert_refused,
    support::{
        LIMIT, Move, Read, TRUE_LIMIT, assert_exact, assert_same_draws, before_the_limit,
        gymnasium, input, limited, read, read_all, scramble, shuffled, simulate, table, walk,
    },
};

fn endless(text: &str, autoreset: Option<Autoreset>) -> Read {
    let options = LogOptions {
        never_ends: true,
        autoreset,
        ..LogOptions::default()
    };
    read_all(&[input(text)], options).unwrap()
}

fn choosing(text: &str, choice: &str) -> (Vec<Step>, bool) {
    let reader = Reader {
        columns: vec![choice.parse().unwrap()],
        ..Reader::default()
    };
    let (mut steps, mut names) = (vec![], Vocabulary::default());
    let summary = reader.logs(
        &[input(text)],
        &LogOptions::default(),
        &mut names,
        &mut steps,
    );
    (steps, summary.unwrap().in_time_order)
}

/// Episodes on three states that end anywhere, a fifth of the time.
fn churn(rows: u64) -> Vec<Move> {
    let (mut episode, mut t, mut state) = (0, 0, 0);
    let step = |row| {
        let draw = scramble(row);
        let made = Move {
            episode,
            t,
            state,
            action: 0,
            reward: 1.0,
            next: (state + (draw >> 8 & 1) as u32) % 3,
            terminated: draw.is_multiple_of(5),
            truncated: false,
        };
        (episode, t, state) = match made.terminated {
            true => (episode + 1, 0, 0),
            false => (episode, t + 1, made.next),
        };
        made
    };
    (1..=rows).map(step).collect()
}

/// The walk without its ending, cut short at the limit.
fn limited_walk(episodes: usize) -> Vec<Move> {
    let step = |row: usize, state: &mut u32| {
        let t = row % LIMIT;
        let from = if t == 0 { 0 } else { *state };
        *state = (from + u32::from(scramble(row as u64 + 1).is_multiple_of(3))).min(3);
        Move {
            episode: row / LIMIT,
            t,
            state: from,
            action: 0,
            reward: 1.0 + f64::from(from),
            next: *state,
            terminated: false,
            truncated: t + 1 == LIMIT,
        }
    };
    let rows = 0..episodes * LIMIT;
    rows.scan(0, |state, row| Some(step(row, state))).collect()
}

#[test]
fn a_row_that_was_cut_off_is_a_step_to_an_unknown_state() {
    // Watched for one, two and three steps; the last of them ends.
    let text = "episode,s,r,terminated\n0,0,1,0\n1,0,1,0\n1,1,1,0\n2,0,1,0\n2,1,1,0\n2,2,1,1";
    let nexts: Vec<_> = read(text).unwrap().steps.iter().map(|s| s.next).collect();
    let unknown = Some(Step::UNKNOWN_STATE);
    assert_eq!(nexts, [unknown, Some(1), unknown, Some(1), Some(2), None]);
}

#[test]
fn gaps_are_seen_in_any_regular_time() {
    let unknowns = |steps: &[Step]| {
        let is_unknown = |step: &&Step| step.next == Some(Step::UNKNOWN_STATE);
        steps.iter().filter(is_unknown).count()
    };
    let years = "year,s,r\n2001,0,1\n2002,1,1\n2004,2,1\n2007,3,1";
    assert_eq!(unknowns(&choosing(years, "step=year").0), 3);
    let months = |list: &[u32]| -> String {
        let rows = list.iter().map(|m| format!("2020-{m:02}-01,{},1\n", m % 3));
        format!("date,s,r\n{}", rows.collect::<String>())
    };
    assert_eq!(
        unknowns(&read(&months(&[1, 2, 3, 4, 5, 6])).unwrap().steps),
        1
    );
    assert_eq!(
        unknowns(&read(&months(&[1, 2, 3, 5, 6, 7])).unwrap().steps),
        2
    );
}

#[test]
fn episodes_without_a_flag_may_have_ended() {
    let moves = churn(2000);
    let with_ids = |moves: &[Move]| {
        table("s,a,r,sp,episode", moves, |m| {
            format!("{},{}", m.cells(), m.episode)
        })
    };
    let bare = table("s,a,r,sp", &moves, Move::cells);
    for text in [with_ids(&moves), with_ids(&shuffled(&moves)), bare] {
        assert_refused(read(&text), &["no flag", "`never-ends`"]);
        assert_eq!(endless(&text, None).steps.len(), moves.len());
    }
    // At one length they were cut short, which the breaks alone show.
    let moves = limited_walk(50);
    assert_exact(read(&with_ids(&moves)), &moves);
    assert_exact(read(&table("s,a,r,sp", &moves, Move::cells)), &moves);
}

#[test]
fn an_ignored_column_that_explains_the_breaks_is_named() {
    let moves = churn(2000);
    let with = |heading: &str, cell: fn(&Move) -> String| {
        table(&format!("s,a,r,sp,{heading}"), &moves, |m| {
            format!("{},{}", m.cells(), cell(m))
        })
    };
    let died = with("died", |m| m.terminated.to_string());
    assert_refused(read(&died), &["terminated=died", "ignore=died"]);
    assert_refused(
        read(&with("store", |m| m.episode.to_string())),
        &["episode=store"],
    );
    let discounts = table("s,a,r,discount", &moves, |m| {
        format!("{},0,1,{}", m.state, u8::from(!m.terminated))
    });
    assert_refused(read(&discounts), &["discount=discount"]);
    let endings = moves.iter().filter(|m| m.terminated).count();
    for (text, choice) in [(died, "terminated=died"), (discounts, "discount=discount")] {
        let (steps, is_ordered) = choosing(&text, choice);
        assert!(is_ordered && steps.iter().filter(|s| s.next.is_none()).count() == endings);
    }

    let rows = (0..40).map(|i| {
        format!(
            "{},ill,{},1,1,{}\n",
            i / 2,
            ["worse", "cured"][i % 2],
            (i + i / 6) % 2
        )
    });
    let alternatives = format!(
        "episode,from,to,r,terminated,status\n{}",
        rows.collect::<String>()
    );
    assert_refused(read(&alternatives), &["`status` is `1`"]);
    let passes = table("s,r,terminated,to", &moves, |m| {
        format!("{},1,{},player{}", m.state, m.terminated, m.t % 3)
    });
    assert_refused(read(&passes), &["ignore=to"]);
}

#[test]
fn a_flag_at_one_length_is_questioned_under_any_heading() {
    let moves = limited_walk(50);
    let filler = |m: &Move| {
        if m.done() {
            "end".into()
        } else {
            m.next.to_string()
        }
    };
    let lone = table("s,a,r,sp,terminated", &moves, |m| {
        format!("{},{}", m.cells(), m.done())
    });
    let both = table("s,a,r,sp,terminated,truncated", &moves, |m| {
        format!("{},{1},{1}", m.cells(), m.done())
    });
    let filled = table("s,a,r,sp,done", &moves, |m| {
        format!("{},0,{},{},{}", m.state, m.reward, filler(m), m.done())
    });
    for text in [&lone, &both, &filled] {
        assert_refused(read(text), &["`time-limit` 12"]);
    }
    assert_exact(limited(&lone, TRUE_LIMIT), &moves);
    assert_exact(limited(&both, TRUE_LIMIT), &moves);
    assert_exact(limited(&filled, TRUE_LIMIT), &before_the_limit(&moves));
}

#[test]
fn a_run_that_is_cut_into_days_is_not_reset() {
    let mut moves = limited_walk(200);
    let resets: Vec<_> = moves
        .iter()
        .map(|m| Move {
            next: if m.done() { 0 } else { m.next },
            ..*m
        })
        .collect();
    assert_exact(read(&gymnasium(&resets)), &before_the_limit(&moves));
    assert_refused(read(&gymnasium(&shuffled(&resets))), &["`worker`"]);

    let mut state = 0;
    for (row, m) in (1..).zip(&mut moves) {
        m.next = (state + (scramble(row) % 2) as u32) % 4;
        m.state = std::mem::replace(&mut state, m.next);
    }
    let Read { steps, summary, .. } = endless(&gymnasium(&moves), None);
    let starts = steps.iter().filter(|s| s.origin == Origin::Start).count();
    assert!(summary.in_time_order && steps.len() == moves.len() && starts == 1);
}

#[test]
fn workers_in_turn_are_found_and_their_resets_passed_over() {
    let moves = limited_walk(120);
    let lines = |cost: f64| {
        let of_worker = |third: &[Move]| -> Vec<String> {
            let rows = third.iter().flat_map(|m| {
                let reset = m
                    .done()
                    .then(|| format!("{},0,{cost},0,false,false\n", m.next));
                [format!("{},false,{}\n", m.cells(), m.truncated)]
                    .into_iter()
                    .chain(reset)
            });
            rows.collect()
        };
        let workers: Vec<_> = moves.chunks(moves.len() / 3).map(of_worker).collect();
        let turns =
            (0..workers[0].len()).flat_map(|turn| workers.iter().map(move |it| it[turn].as_str()));
        format!(
            "s,a,r,sp,terminated,truncated\n{}",
            turns.collect::<String>()
        )
    };
    assert!(assert_same_draws(read(&lines(0.0)), &moves).in_time_order);
    assert_refused(read(&lines(-0.5)), &["`autoreset` next-step"]);
    assert_same_draws(Ok(endless(&lines(-0.5), Some(Autoreset::NextStep))), &moves);

    let options = LogOptions {
        autoreset: Some(Autoreset::NextStep),
        ..LogOptions::default()
    };
    assert_refused(
        read_all(&[input(&gymnasium(&walk()))], options),
        &["`autoreset` none"],
    );
}

#[test]
fn rows_that_pad_an_ended_episode_are_no_starts() {
    let text = table("s,a,r,sp,terminated,truncated", &walk(), |m| {
        let padding = if m.terminated {
            "\n4,0,0,4,true,false".repeat(2)
        } else {
            String::new()
        };
        format!("{},{},{}{padding}", m.cells(), m.terminated, m.truncated)
    });
    assert_refused(read(&text), &["padding", "`ends`"]);
}

#[test]
fn episodes_are_in_order_only_if_their_ids_or_times_say_so() {
    let moves = walk();
    let header = "s,a,r,sp,terminated,truncated,step,episode";
    let row = |m: &Move, id: u64| {
        format!(
            "{},{},{},{},{id}",
            m.cells(),
            m.terminated,
            m.truncated,
            m.t
        )
    };
    let hashed = |m: &Move| row(m, scramble(m.episode as u64 + 1));
    assert!(!assert_same_draws(read(&table(header, &moves, hashed)), &moves).in_time_order);

    let mut episodes: Vec<_> = moves.chunk_by(|a, b| a.episode == b.episode).collect();
    episodes.sort_by_key(|episode| episode.len());
    let timed = |m: &Move| format!("{},{}", hashed(m), 1000 + 20 * m.episode + m.t);
    assert_exact(
        read(&table(
            &format!("{header},timestamp"),
            &episodes.concat(),
            timed,
        )),
        &moves,
    );
    let renumbered = (0..)
        .zip(&episodes)
        .flat_map(|(episode, rows)| rows.iter().map(move |m| Move { episode, ..*m }));
    let text = table(header, &renumbered.collect::<Vec<_>>(), |m| {
        row(m, m.episode as u64)
    });
    assert!(!assert_same_draws(read(&text), &moves).in_time_order);
}

#[test]
fn a_column_that_runs_backwards_is_questioned_unless_the_rows_show_their_order() {
    let moves = churn(300);
    let countdown = |m: &Move| 10_000 - 50 * m.episode - m.t;
    let text = table("s,r,terminated,day", &moves, |m| {
        format!("{},1,{},{}", m.state, m.terminated, countdown(m))
    });
    assert_refused(read(&text), &["time=day", "ignore=day"]);
    assert_eq!(choosing(&text, "ignore=day").0.len(), moves.len());
    let text = table("s,a,r,sp,terminated,epsilon", &moves, |m| {
        format!("{},{},{}", m.cells(), m.terminated, countdown(m))
    });
    assert_exact(read(&text), &moves);
}

#[test]
fn a_log_that_is_appended_to_itself_is_refused_but_another_run_is_not() {
    let moves = simulate(120, 0.0);
    let (first, second) = moves.split_at(moves.iter().position(|m| m.episode == 60).unwrap());
    let second: Vec<_> = second
        .iter()
        .map(|m| Move {
            episode: m.episode - 60,
            ..*m
        })
        .collect();
    for heading in ["step", "x"] {
        let text = |moves: &[Move]| {
            let row = |m: &Move| {
                format!(
                    "{},{},{},{},{}",
                    m.cells(),
                    m.terminated,
                    m.truncated,
                    m.episode,
                    m.t
                )
            };
            table(
                &format!("s,a,r,sp,terminated,truncated,episode,{heading}"),
                moves,
                row,
            )
        };
        assert_refused(read(&text(&first.repeat(2))), &["repeats the step"]);
        assert_same_draws(read(&text(&[first, &second].concat())), &moves);
    }
}

#[test]
fn a_layout_that_the_rows_do_not_fit_is_questioned() {
    let rlds = "observation,action,reward,is_first,is_last,is_terminal\n0,0,0,1,0,0\n1,0,5,0,1,1";
    assert_refused(read(rlds), &["RLDS", "`autoreset` none"]);
    let acme = "observation,action,reward,discount,next_observation\n0,0,1,0.81,1\n1,0,1,0.9,2";
    assert_refused(read(acme), &["line 3", "single steps"]);

    // Both first rows have the action 0, which may be a filler.
    let arrivals =
        "step_type,reward,discount,observation,action\n0,,,7,0\n2,1,0,8,1\n0,,,7,0\n2,3,0,9,2";
    assert_refused(read(arrivals), &["previous_action="]);
    let actions = |choice| -> Vec<_> {
        choosing(arrivals, choice)
            .0
            .iter()
            .map(|s| (s.action, s.reward))
            .collect()
    };
    assert_eq!(actions("action=action"), [(0, 1.0), (0, 3.0)]);
    assert_eq!(actions("previous_action=action"), [(1, 1.0), (2, 3.0)]);
}

#[test]
fn numbered_headings_are_not_mistaken_for_next_states() {
    let columns = |stem: &str| (0..32).map(|i| format!("{stem}{i},")).collect::<String>();
    let row = |cell: &str| format!("{cell},").repeat(32);
    let text = format!(
        "{}{}r\n{}{}1",
        columns("obs"),
        columns("next_obs"),
        row("0"),
        row("1")
    );
    assert_eq!(read(&text).unwrap().steps.len(), 1);
    let text = format!(
        "{}s,r,sp\n{}0,1,0\n{}0,1,0",
        columns("x"),
        row("3"),
        row("4")
    );
    assert_eq!(read(&text).unwrap().steps.len(), 2);
}

/// The lines of a vector environment that resets to any state, with the false row after each episode.
fn with_false_rows(moves: &[Move]) -> Vec<String> {
    let lines = |two: &[Move]| {
        let [m, following] = [two[0], two[1]];
        let reset = format!("{},0,0,{},false,false", m.next, following.state);
        let step = format!("{},false,{}", m.cells(), m.truncated);
        [step].into_iter().chain(m.done().then_some(reset))
    };
    moves.windows(2).flat_map(lines).collect()
}

#[test]
fn false_rows_are_found_despite_a_join_and_refused_in_a_shuffle() {
    let moves = limited_walk(200);
    let log = |lines: &[String]| format!("s,a,r,sp,terminated,truncated\n{}", lines.join("\n"));
    // The first run stops at a flag, before its false row.
    let mut joined = with_false_rows(&moves[..=100 * LIMIT]);
    joined.pop();
    joined.extend(with_false_rows(&moves[100 * LIMIT..]));
    assert_exact(read(&log(&joined)), &moves[..moves.len() - 1]);
    assert_refused(read(&log(&shuffled(&joined))), &["`worker`"]);
}

#[test]
fn a_time_limit_is_found_beside_a_longer_episode_and_across_files() {
    let moves = limited_walk(60);
    let log = |moves: &[Move]| {
        table("s,a,r,sp,done", moves, |m| {
            format!("{},{}", m.cells(), m.done())
        })
    };
    let longer = log(&moves) + &"0,0,1,0,false\n".repeat(2 * LIMIT);
    assert_refused(read(&longer), &["`time-limit` 12"]);

    let files: Vec<_> = moves
        .chunks(LIMIT)
        .map(|episode| log(episode).replace("done", "terminated"))
        .collect();
    let inputs: Vec<_> = files.iter().map(|text| input(text)).collect();
    assert_refused(
        read_all(&inputs, LogOptions::default()),
        &["`time-limit` 12"],
    );
}

#[test]
fn flags_in_the_following_row_and_blank_rewards_are_refused() {
    let late = table("episode,s,a,r,sp,done", &churn(500), |m| {
        format!("{},{},{}", m.episode, m.cells(), m.t == 0 && m.episode > 0)
    });
    assert_refused(read(&late), &["move it up one row"]);
    assert_refused(
        read("episode,s,r\n0,0,1\n0,1,\n0,0,1"),
        &["line 3", "missing"],
    );
}

#[test]
fn rows_that_a_join_doubled_are_refused() {
    let moves = churn(500);
    let doubled =
        |m: &Move| format!("{},{},{},{}\n", m.episode, 100 + m.t, m.state, m.terminated).repeat(2);
    let rows: String = moves.iter().map(doubled).collect();
    let text = format!(
        "r,episode,time,s,terminated\n{}",
        rows.lines()
            .map(|it| format!("1,{it}\n"))
            .collect::<String>()
    );
    assert_refused(read(&text), &["repeats the step"]);
}

#[test]
fn tables_that_were_joined_under_an_unnamed_index_are_kept_apart() {
    let steps = read(",,s,r\n0,0,0,1\n0,1,1,1\n0,2,2,1\n1,0,0,1\n1,1,1,1")
        .unwrap()
        .steps;
    assert_eq!(steps[2].next, Some(Step::UNKNOWN_STATE));
}
