//! A race between operators of the user's own.

use sa_validate::{
    Experiment, Real, race,
    sa_answers::Answer,
    sa_core::{Generator, Iterate, Stateful, Stepsize, UpdateRule},
    sa_operators::{QLearning, problems},
    sa_theory::{Formula, Guarantee},
};

/// Halves its error at each step, and draws so many samples by then.
struct Halving(fn(u64) -> u64);

impl UpdateRule for Halving {
    type State = ();

    fn fixed_point(&self) -> &[f64] {
        &[1.0]
    }

    fn samples(&self, steps: u64) -> u64 {
        self.0(steps)
    }

    fn start(&self, _: &[f64], _: &mut Generator) {}

    fn step(&self, (): &mut (), x: &mut Iterate, _: u64, stepsize: f64, _: &mut Generator) {
        x[0] += stepsize * (1.0 - x[0]);
    }
}

fn entrant<'a>(name: &str, rule: &'a Stateful<Halving>) -> Experiment<'a> {
    Experiment::new(name, rule, Stepsize::constant(0.5).unwrap()).replicates(1)
}

#[test]
fn each_takes_the_most_steps_that_the_samples_allow() {
    let even = Stateful(Halving(|steps| 3 * steps));
    let growing = Stateful(Halving(|steps| 1 << steps));
    let results = race(
        "halving",
        31,
        [entrant("even", &even), entrant("growing", &growing)],
    )
    .unwrap();
    let race = results.race.as_ref().unwrap();
    assert_eq!(race.samples, [3, 6, 15, 31]);
    assert_eq!(race.entrants[0].samples, [3, 6, 15, 30]);
    assert_eq!(race.entrants[1].samples, [2, 4, 8, 16]);
    let halved = |steps: [i32; 4]| steps.map(|step| Real(0.5f64.powi(step)));
    assert_eq!(results.cases[0].rms_error, halved([1, 2, 5, 10]));
    assert_eq!(results.cases[1].rms_error, halved([1, 2, 3, 4]));
    // Both have the same target, which the legend names once.
    let figure = results.race_svg().unwrap();
    assert!(figure.contains(">growing<") && figure.matches("its fixed point").count() == 1);
}

#[test]
fn only_a_bound_in_doubt_is_listed_below_the_table() {
    let operator =
        QLearning::new(problems::by_name("garnet:5,3,2", None).unwrap().mdp, 0.5).unwrap();
    let stepsize = Stepsize::harmonic(4.0, 8.0).unwrap();
    let entrant = |name, bound: f64| {
        let experiment = Experiment::new(name, &operator, stepsize.clone());
        experiment.replicates(16).claim(
            format!("below {bound}"),
            Formula(Guarantee::MeanSquare, move |_| bound),
        )
    };
    let results = race("", 150, [entrant("a", 100.0), entrant("b", 1e-9)]).unwrap();
    let text = results.to_text();
    assert!(!results.passed() && text.contains("1 failed"), "{text}");
    assert!(text.contains("below 0.000000001") && !text.contains("below 100"));
}

#[test]
fn a_race_that_cannot_be_run_is_refused() {
    let (costly, free) = (
        Stateful(Halving(|steps| 9 * steps)),
        Stateful(Halving(|_| 0)),
    );
    let refusal = |samples, entrants: Vec<_>| race("", samples, entrants).unwrap_err().to_string();
    assert!(refusal(8, vec![entrant("costly", &costly)]).contains("one takes 9"));
    assert!(refusal(8, vec![entrant("free", &free)]).contains("at most 1e15"));
    assert!(refusal(9, vec![entrant("a", &costly), entrant("a", &costly)]).contains("a twice"));
    assert!(refusal(9, vec![]).contains("needed"));
}
