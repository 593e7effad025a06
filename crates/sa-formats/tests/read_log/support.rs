//! Simulated episodes, their tables, and what reading those must give.

use std::convert::Infallible;

use sa_formats::{
    Input, Reader,
    log::{LogError, LogOptions, LogSummary, Origin, Step, TimeLimit, Vocabulary},
};

pub const LIMIT: usize = 12;
pub const GOAL: u32 = 4;

/// One step of a walk on 0 to 4. It starts at 0, ends at 4, and is cut short at step [`LIMIT`].
#[derive(Clone, Copy)]
pub struct Move {
    pub episode: usize,
    pub t: usize,
    pub state: u32,
    pub action: u32,
    pub reward: f64,
    pub next: u32,
    pub terminated: bool,
    pub truncated: bool,
}

impl Move {
    pub fn done(&self) -> bool {
        self.terminated || self.truncated
    }

    /// State, action, reward and next state, for a table.
    pub fn cells(&self) -> String {
        format!(
            "{},{},{},{}",
            self.state, self.action, self.reward, self.next
        )
    }
}

pub fn scramble(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 20
}

/// Each step earns `wage`, and reaching the goal 1 more. As in Gymnasium, both flags can be true.
pub fn simulate(episodes: usize, wage: f64) -> Vec<Move> {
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

pub fn walk() -> Vec<Move> {
    simulate(200, 0.0)
}

pub fn shuffled<T: Clone>(rows: &[T]) -> Vec<T> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&row| scramble(7 + row as u64));
    order.into_iter().map(|row| rows[row].clone()).collect()
}

/// The rows of three workers in turn. Each takes every third episode.
pub fn interleaved(moves: &[Move], row: impl Fn(&Move) -> String) -> String {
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

pub fn table(header: &str, moves: &[Move], row: impl Fn(&Move) -> String) -> String {
    format!(
        "{header}\n{}\n",
        moves.iter().map(row).collect::<Vec<_>>().join("\n")
    )
}

pub struct Read {
    pub steps: Vec<Step>,
    pub summary: LogSummary,
    pub vocabulary: Vocabulary,
}

pub fn input(text: &str) -> Input<'_> {
    Input::Bytes {
        name: "log",
        bytes: text.as_bytes(),
    }
}

pub fn read_all(inputs: &[Input<'_>], options: LogOptions) -> Result<Read, LogError<Infallible>> {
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

pub fn read(text: &str) -> Result<Read, LogError<Infallible>> {
    read_all(&[input(text)], LogOptions::default())
}

pub fn limited(text: &str, time_limit: TimeLimit) -> Result<Read, LogError<Infallible>> {
    read_all(
        &[input(text)],
        LogOptions {
            time_limit,
            ..LogOptions::default()
        },
    )
}

pub const TRUE_LIMIT: TimeLimit = TimeLimit::Steps(LIMIT as u64);

pub fn truth(moves: &[Move]) -> Vec<Step> {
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
pub fn before_the_limit(moves: &[Move]) -> Vec<Move> {
    moves.iter().copied().filter(|m| !m.truncated).collect()
}

#[track_caller]
pub fn assert_exact(read: Result<Read, LogError<Infallible>>, moves: &[Move]) {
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
pub fn assert_same_draws(read: Result<Read, LogError<Infallible>>, moves: &[Move]) -> LogSummary {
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

pub fn gymnasium(moves: &[Move]) -> String {
    table(
        "state,action,reward,next_state,terminated,truncated",
        moves,
        |m| format!("{},{},{}", m.cells(), m.terminated, m.truncated),
    )
}

pub fn with_done(moves: &[Move]) -> String {
    table("s,a,r,sp,done", moves, |m| {
        format!("{},{}", m.cells(), m.done())
    })
}
