//! The columns of a log, several logs, and what a sink is told.

use sa_formats::{
    Input, Objective, Reader,
    log::{LogOptions, Sink, StepBatch, Vocabulary},
};

use crate::{
    mdp_support::{assert_refused, with_file},
    support::{
        Read, TRUE_LIMIT, assert_same_draws, gymnasium, input, read, read_all, scramble, shuffled,
        simulate, table, walk, with_done,
    },
};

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
    with_file("log.csv", gymnasium(&moves), |path| {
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
