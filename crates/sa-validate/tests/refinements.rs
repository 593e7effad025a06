//! The audit of the facts that sharpen the envelopes.

use sa_validate::sa_core::{
    Assumptions, CoreError, Generator, Operator, Refinements, Sampler, StrongMonotonicity,
    ndarray::{ArrayView1, ArrayViewMut1},
};
use sa_validate::{Problem, Settings, audit};
use serde_json::json;

type Falsify = fn(&mut Refinements);

struct Overstated(Box<dyn Operator>, Falsify);

impl Sampler for Overstated {
    fn dim(&self) -> usize {
        self.0.dim()
    }
    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.0.sample(x, rng, out);
    }
}

impl Operator for Overstated {
    fn apply(&self, x: ArrayView1<f64>, out: ArrayViewMut1<f64>) {
        self.0.apply(x, out);
    }
    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.0.fixed_point()
    }
    fn fixed_point_error(&self) -> f64 {
        self.0.fixed_point_error()
    }
    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let mut assumptions = self.0.assumptions(start)?;
        self.1(&mut assumptions.noise.refinements);
        Ok(assumptions)
    }
}

/// Each refinement is overstated in turn, on an operator whose own pass.
#[test]
fn an_overstated_refinement_is_refuted() {
    let boyan = json!({ "model": "boyan" });
    let one_pair = json!({ "model": "forest", "algorithm": "async-q-learning" });
    let cases: [(_, Falsify, &[&str]); 5] = [
        (&boyan, |_| {}, &[]),
        (&one_pair, |_| {}, &[]),
        (
            &boyan,
            |it| it.pull.as_mut().unwrap().strength *= 3.0,
            &["strong monotonicity"],
        ),
        (
            &boyan,
            |it| {
                it.pull = it.pull.map(|pull| StrongMonotonicity {
                    step: pull.step.times(0.3),
                    ..pull
                })
            },
            &["mean square of a whole step"],
        ),
        (
            &one_pair,
            |it| {
                let deviation = &mut it.asynchrony.as_mut().unwrap().deviation;
                *deviation = deviation.times(0.1);
            },
            &["deviation of a coordinate's noise"],
        ),
    ];
    for (keys, falsify, expected) in cases {
        let settings = Settings::from_keys(keys).unwrap();
        let (operator, start) = Problem::load(&settings).unwrap().operator().unwrap();
        let findings = audit(&Overstated(operator, falsify), &start, 0).unwrap();
        let refuted = findings.iter().filter(|it| it.refutation.is_some());
        let refuted: Vec<_> = refuted.map(|it| &it.check.claim).collect();
        assert_eq!(refuted, expected);
    }
}
