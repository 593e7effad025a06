//! Correct logs of many processes, in every layout: none may be misread, and hardly any refused.

use std::collections::BTreeMap;

use sa_formats::log::{LogOptions, Origin, Step};

use crate::support::{Move, Read, input, read_all, scramble};

/// Random numbers from a seed.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        (scramble(self.0) % u64::from(bound)) as u32
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Process {
    /// It wears out from 0 to 3, and stays there.
    Absorbing,
    /// It falls to the state 0, which pays nothing, and stays there.
    Ruin,
    Cyclic,
    Sticky,
    /// Each episode is one step, in a random state.
    OneStep,
    /// A sticky run, which is cut into days.
    Days,
    /// A cycle that is cut into pieces of its own length.
    Weeks,
    /// A walk that ends at 4, with a time limit.
    Walk,
    /// Any step may end the episode, in any state.
    Churn,
    /// A sticky run from a random state, with a time limit.
    Restarted,
}

use Process::*;

const PROCESSES: [Process; 10] = [
    Absorbing, Ruin, Cyclic, Sticky, OneStep, Days, Weeks, Walk, Churn, Restarted,
];

impl Process {
    fn can_end(self) -> bool {
        matches!(self, OneStep | Walk | Churn)
    }

    fn goes_on_after_a_cut(self) -> bool {
        matches!(self, Days | Weeks)
    }

    fn limit(self) -> usize {
        match self {
            Days => 24,
            Weeks => 4,
            Walk | Restarted => 12,
            _ => usize::MAX,
        }
    }

    fn start(self, dice: &mut Dice) -> u32 {
        match self {
            OneStep | Restarted => dice.below(4),
            Ruin => 3,
            _ => 0,
        }
    }

    /// The reward, the next state, and whether the episode ends.
    fn step(self, state: u32, action: u32, dice: &mut Dice) -> (u32, u32, bool) {
        let pay = dice.below(2);
        match self {
            Absorbing => (3 - state, (state + u32::from(dice.one_in(8))).min(3), false),
            Ruin => (state, state.saturating_sub(dice.one_in(6).into()), false),
            Cyclic | Weeks => (state + action, (state + 1) % 4, false),
            OneStep => (pay * action, state, true),
            Walk if dice.below(5) < 3 => ((state == 3).into(), state + 1, state == 3),
            Walk => (0, state.saturating_sub(1), false),
            Churn => (1 + pay, (state + dice.below(2)) % 3, dice.one_in(6)),
            Sticky | Days | Restarted if dice.one_in(5) => (pay + state, dice.below(4), false),
            Sticky | Days | Restarted => (pay + state, state, false),
        }
    }

    fn run(self, rows: usize, dice: &mut Dice) -> Vec<Move> {
        let (mut episode, mut t, mut state) = (0, 0, self.start(dice));
        let next_move = || {
            let action = dice.below(2);
            let (reward, next, terminated) = self.step(state, action, dice);
            let made = Move {
                episode,
                t,
                state,
                action,
                reward: reward.into(),
                next,
                terminated,
                truncated: t + 1 == self.limit(),
            };
            (t, state) = (t + 1, next);
            if made.done() {
                (episode, t) = (episode + 1, 0);
                if !self.goes_on_after_a_cut() {
                    state = self.start(dice);
                }
            }
            made
        };
        std::iter::repeat_with(next_move).take(rows).collect()
    }
}

/// A way of writing steps down.
struct Writer {
    name: &'static str,
    /// The tool that the reader must name.
    layout: Option<&'static str>,
    header: &'static str,
    /// The lines for a step, given the state in which the following one is taken.
    lines: fn(&Move, u32) -> String,
    /// Whether it shows the next state of an episode that is cut short, and that of the log's last step.
    shows_cuts: bool,
    shows_last: bool,
    workers: usize,
}

fn flags(m: &Move) -> String {
    format!("{},{}", m.terminated, m.truncated)
}

fn head(m: &Move) -> String {
    format!("{},{},{}", m.state, m.action, m.reward)
}

/// A line, and one more if the episode stops there.
fn padded(m: &Move, line: String, padding: String) -> String {
    if m.done() {
        line + "\n" + &padding
    } else {
        line
    }
}

fn discount(m: &Move) -> u8 {
    (!m.terminated).into()
}

const GYMNASIUM: Writer = Writer {
    name: "gymnasium",
    layout: None,
    header: "state,action,reward,next_state,terminated,truncated",
    lines: |m, _| format!("{},{}", m.cells(), flags(m)),
    shows_cuts: true,
    shows_last: true,
    workers: 1,
};

const WRITERS: [Writer; 17] = [
    GYMNASIUM,
    Writer {
        name: "ids and steps",
        header: "episode,step,state,action,reward,next_state,terminated",
        lines: |m, _| format!("{},{},{},{}", m.episode, m.t, m.cells(), m.terminated),
        ..GYMNASIUM
    },
    Writer {
        name: "ignored columns",
        header: "state,action,reward,next_state,terminated,truncated,loss,is_even",
        lines: |m, _| {
            let noise = scramble((m.episode * 1000 + m.t) as u64 + 1) % 1000;
            format!("{},{},{noise},{}", m.cells(), flags(m), m.state % 2)
        },
        ..GYMNASIUM
    },
    Writer {
        name: "a panel",
        header: "episode,state,action,reward,terminated",
        lines: |m, _| format!("{},{},{}", m.episode, head(m), m.terminated),
        shows_cuts: false,
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "d3rlpy",
        layout: Some("d3rlpy"),
        header: "observations,actions,rewards,terminals,timeouts",
        lines: |m, _| {
            format!(
                "{},{},{}",
                head(m),
                m.terminated,
                m.truncated && !m.terminated
            )
        },
        shows_cuts: false,
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "Minari",
        layout: Some("Minari"),
        header: "episode_id,observations,actions,rewards,terminations,truncations",
        lines: |m, _| {
            let line = format!("{},{},{}", m.episode, head(m), flags(m));
            padded(m, line, format!("{},{},0,0,false,false", m.episode, m.next))
        },
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "RLlib",
        layout: Some("RLlib"),
        header: "obs,actions,rewards,new_obs,terminateds,truncateds,eps_id,t",
        lines: |m, _| format!("{},{},{},{}", m.cells(), flags(m), m.episode, m.t),
        ..GYMNASIUM
    },
    Writer {
        name: "RLDS",
        layout: Some("RLDS"),
        header: "observation,action,reward,discount,is_first,is_last,is_terminal",
        lines: |m, _| {
            let line = format!("{},{},{},false,false", head(m), discount(m), m.t == 0);
            padded(
                m,
                line,
                format!("{},0,0,0,false,true,{}", m.next, m.terminated),
            )
        },
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "TF-Agents",
        layout: Some("TF-Agents"),
        header: "observation,action,reward,discount,step_type,next_step_type",
        lines: |m, _| {
            let types = (m.t.min(1), 1 + u8::from(m.done()));
            let line = format!("{},{},{},{}", head(m), discount(m), types.0, types.1);
            padded(m, line, format!("{},1,0,1,2,0", m.next))
        },
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "dm_env",
        layout: Some("dm_env"),
        header: "step_type,reward,discount,observation,action",
        lines: |m, _| {
            let first = format!("FIRST,,,{},\n", m.state);
            let kind = if m.done() { "LAST" } else { "MID" };
            let line = format!(
                "{kind},{},{},{},{}",
                m.reward,
                discount(m),
                m.next,
                m.action
            );
            if m.t == 0 { first + &line } else { line }
        },
        ..GYMNASIUM
    },
    Writer {
        name: "Acme's steps",
        layout: Some("Acme"),
        header: "observation,action,reward,discount,start_of_episode",
        lines: |m, _| {
            let line = format!("{},{},{}", head(m), discount(m), m.t == 0);
            padded(m, line, format!("{},0,0,0,false", m.next))
        },
        shows_last: false,
        ..GYMNASIUM
    },
    Writer {
        name: "Acme's transitions",
        layout: Some("Acme"),
        header: "observation,action,reward,next_observation,discount,episode",
        lines: |m, _| {
            format!(
                "{},{},{}",
                m.cells(),
                0.99 * f64::from(discount(m)),
                m.episode
            )
        },
        ..GYMNASIUM
    },
    Writer {
        name: "TorchRL",
        layout: Some("TorchRL"),
        header: "observation,action,next.reward,next.observation,next.terminated,next.truncated,next.done,\
                 done,terminated,truncated,step_count",
        lines: |m, _| {
            format!(
                "{},{},{},false,false,false,{}",
                m.cells(),
                flags(m),
                m.done(),
                m.t
            )
        },
        ..GYMNASIUM
    },
    Writer {
        name: "Stable-Baselines3",
        layout: Some("Stable-Baselines3"),
        header: "observations,actions,rewards,next_observations,dones,timeouts",
        lines: |m, _| {
            format!(
                "{},{},{}",
                m.cells(),
                m.done(),
                m.truncated && !m.terminated
            )
        },
        workers: 3,
        ..GYMNASIUM
    },
    Writer {
        name: "next-step resets",
        lines: |m, following| {
            let line = format!("{},{}", m.cells(), flags(m));
            padded(m, line, format!("{},1,0,{following},false,false", m.next))
        },
        workers: 2,
        ..GYMNASIUM
    },
    Writer {
        name: "same-step resets",
        header: "state,action,reward,next_state,terminated,truncated,final_obs",
        lines: |m, following| {
            let last = if m.done() {
                m.next.to_string()
            } else {
                String::new()
            };
            format!("{},{following},{},{last}", head(m), flags(m))
        },
        workers: 2,
        ..GYMNASIUM
    },
    Writer {
        name: "a lone done",
        header: "s,a,r,sp,done",
        lines: |m, _| format!("{},{}", m.cells(), m.terminated),
        ..GYMNASIUM
    },
];

impl Writer {
    /// The log of each worker's moves, in turn. The last move of each only says where the one before led.
    fn write(&self, runs: &[Vec<Move>]) -> String {
        let lines = |(worker, moves): (usize, &Vec<Move>)| -> Vec<String> {
            let steps = moves
                .windows(2)
                .map(|two| (self.lines)(&two[0], two[1].state));
            let text = steps.collect::<Vec<_>>().join("\n");
            let id = format!(",{worker}");
            let id = if self.workers > 1 { &id } else { "" };
            text.lines().map(|line| format!("{line}{id}\n")).collect()
        };
        let lines: Vec<_> = runs.iter().enumerate().map(lines).collect();
        let turns = lines.iter().map(Vec::len).max().unwrap();
        let rows = (0..turns).flat_map(|turn| lines.iter().filter_map(move |own| own.get(turn)));
        let worker = if self.workers > 1 { ",worker" } else { "" };
        format!(
            "{}{worker}\n{}",
            self.header,
            rows.cloned().collect::<String>()
        )
    }

    /// Whether the same rows could as well have come from another process, so that only the user can tell.
    fn is_ambiguous(&self, process: Process, moves: &[Move]) -> bool {
        let stops = moves.iter().filter(|m| m.done()).count();
        match self.name {
            // A few false rows may be true steps, and a cycle's are in every way.
            "next-step resets" => (1..10).contains(&stops) || process.goes_on_after_a_cut(),
            // Each worker's cycle may be a chain that a vector environment resets.
            "Stable-Baselines3" => process == Weeks,
            // Nothing marks the time limit; or a few endings fall at one length.
            "a lone done" => matches!(process, Walk | Restarted) || (1..4).contains(&stops),
            _ => false,
        }
    }
}

type Draw = (u32, u32, u64, Option<u32>);

fn sorted(draws: impl Iterator<Item = Draw>) -> Vec<Draw> {
    let mut draws: Vec<_> = draws.collect();
    draws.sort_unstable();
    draws
}

/// What is wrong with the steps that were read, if anything.
fn misreading(
    writer: &Writer,
    process: Process,
    runs: &[Vec<Move>],
    read: &Read,
) -> Option<&'static str> {
    let notes = read.summary.notes.join(" ");
    let mut moves: Vec<Move> = runs
        .iter()
        .flat_map(|run| &run[..run.len() - 1])
        .copied()
        .collect();
    let last = moves.len() - 1;
    for (place, m) in moves.iter_mut().enumerate() {
        let is_shown = if m.done() {
            writer.shows_cuts
        } else {
            place < last || writer.shows_last
        };
        m.next = if is_shown {
            m.next
        } else {
            Step::UNKNOWN_STATE
        };
    }
    if writer.name == "Acme's steps" && !moves[last].done() {
        // Its last row cannot be told from a final state.
        moves.pop();
    }
    // Rows may be left out at the greatest length, but only all of them, and only if the log hides some outcome there.
    let longest = moves.iter().map(|m| m.t + 1).max().unwrap();
    if !writer.shows_cuts && notes.contains(&format!("left out at step {longest},")) {
        moves.retain(|m| m.t + 1 < longest);
    }
    let draw = |m: &Move| {
        (
            m.state,
            m.action,
            m.reward.to_bits(),
            (!m.terminated).then_some(m.next),
        )
    };
    let found = read
        .steps
        .iter()
        .map(|s| (s.state, s.action, s.reward.to_bits(), s.next));
    if sorted(found) != sorted(moves.iter().map(draw)) {
        return Some("other steps");
    }
    let starts = read
        .steps
        .iter()
        .filter(|s| s.origin == Origin::Start)
        .count();
    let episodes = moves.iter().filter(|m| m.t == 0).count();
    let is_one_run = process.goes_on_after_a_cut() && starts == writer.workers;
    (starts != episodes && !is_one_run).then_some("other starts")
}

/// The seeds are fixed, so this cannot fail by chance. The share of 1% is the goal that the reader was built for.
#[test]
fn correct_logs_are_read_as_they_are() {
    let (mut logs, mut set_aside) = (0, 0);
    let mut misread: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut refused: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (seed, rows) in
        (0..).zip([20, 20, 20, 25, 30, 30, 40, 50, 50, 70, 100, 150, 300, 1000].repeat(3))
    {
        for (process, writer) in PROCESSES
            .into_iter()
            .flat_map(|it| WRITERS.iter().map(move |w| (it, w)))
        {
            let mut dice = Dice(scramble(seed + 1) + scramble(logs + set_aside + 1));
            let run = |_| process.run(rows / writer.workers + 1, &mut dice);
            let runs: Vec<_> = (0..writer.workers).map(run).collect();
            let logged: Vec<_> = runs
                .iter()
                .flat_map(|run| &run[..run.len() - 1])
                .copied()
                .collect();
            if writer.is_ambiguous(process, &logged) {
                set_aside += 1;
                continue;
            }
            logs += 1;
            let options = LogOptions {
                never_ends: !process.can_end(),
                ..LogOptions::default()
            };
            let case = |what: &str| {
                (
                    writer.name,
                    process,
                    what.chars().take(90).collect::<String>(),
                )
            };
            match read_all(&[input(&writer.write(&runs))], options) {
                Err(error) => {
                    let message = error.to_string().replace(char::is_numeric, "");
                    refused.entry(case(&message)).or_default().push(rows);
                }
                Ok(read) => {
                    assert_eq!(read.summary.logs[0].layout, writer.layout);
                    if let Some(what) = misreading(writer, process, &runs, &read) {
                        misread.entry(case(what)).or_default().push(rows);
                    } else if !read.summary.in_time_order {
                        refused
                            .entry(case("its order is not used"))
                            .or_default()
                            .push(rows);
                    }
                }
            }
        }
    }
    let list = |cases: &BTreeMap<_, Vec<usize>>| -> String {
        cases.iter().map(|case| format!("{case:?}\n")).collect()
    };
    let refusals = refused.values().map(Vec::len).sum::<usize>() as u64;
    println!(
        "{logs} logs, {set_aside} set aside, {refusals} refused or unordered:\n{}",
        list(&refused)
    );
    assert!(misread.is_empty(), "{}", list(&misread));
    assert!(100 * refusals < logs && 10 * set_aside < logs);
}
