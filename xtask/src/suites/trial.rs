//! An operator's envelopes against its runs, with its true assumptions and with planted faults.

use std::rc::Rc;

use anyhow::{Context, Result};
use sa_core::{Assumptions, Operator, Stepsize, ndarray::Array1};
use sa_theory::{Guarantee, Planner};
use sa_validate::{Case, Check, Experiment};

use super::tools::{caught, operator};

pub const MEAN: &str = "mean-square-envelope";
pub const ALL_TIME: &str = "all-time-envelope";
pub const BOTH: &[&str] = &[MEAN, ALL_TIME];

/// An operator with all that a run of it needs.
#[derive(Clone)]
pub struct Trial {
    pub name: &'static str,
    pub operator: Rc<dyn Operator>,
    pub start: Array1<f64>,
    /// What the bounds are made from.
    pub assumptions: Assumptions,
    /// `4/(k + 8)`, unless it is set.
    pub stepsize: Stepsize,
    pub steps: u64,
    pub replicates: u64,
}

impl Trial {
    /// From 0.
    pub fn new(
        name: &'static str,
        operator: impl Operator + 'static,
        steps: u64,
        replicates: u64,
    ) -> Result<Self> {
        let start = Array1::zeros(operator.dim());
        Ok(Self {
            name,
            assumptions: operator.assumptions(start.view())?,
            operator: Rc::new(operator),
            start,
            stepsize: Stepsize::harmonic(4.0, 8.0)?,
            steps,
            replicates,
        })
    }

    /// Of the problem that these keys of a study describe.
    pub fn of(name: &'static str, keys: &str, steps: u64, replicates: u64) -> Result<Self> {
        let (operator, start) = operator(keys)?;
        Self::new(name, operator, steps, replicates)?.from(start)
    }

    pub fn from(mut self, start: Array1<f64>) -> Result<Self> {
        self.assumptions = self.operator.assumptions(start.view())?;
        Ok(Self { start, ..self })
    }

    /// With the stepsize `beta/(k + h)`.
    pub fn harmonic(self, beta: f64, h: f64) -> Result<Self> {
        let stepsize = Stepsize::harmonic(beta, h)?;
        Ok(Self { stepsize, ..self })
    }

    /// With the planner's stepsize for its assumptions.
    pub fn planned(mut self, guarantee: Guarantee) -> Result<Self> {
        let plan = Planner::new(&self.assumptions, guarantee).for_budget(self.steps)?;
        self.stepsize = plan.stepsize;
        Ok(self)
    }

    /// The same run, with other assumptions.
    pub fn changed(&self, change: impl FnOnce(&mut Assumptions)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.assumptions);
        changed
    }

    pub fn experiment(&self) -> Experiment<'_> {
        Experiment::new(self.name, &*self.operator, self.stepsize.clone())
            .start(&self.start)
            .steps(self.steps)
            .replicates(self.replicates)
            .assuming(self.assumptions.clone())
            .without_audit()
    }

    pub fn checks(&self, claims: &[&str]) -> Result<Vec<Check>> {
        named(&self.experiment().run()?, claims)
    }

    /// Rows that pass if these claims fail once a fault is planted.
    pub fn catching(
        &self,
        claims: &[&str],
        fault: &str,
        plant: impl FnOnce(&mut Assumptions),
    ) -> Result<Vec<Check>> {
        let checks = self.changed(plant).checks(claims)?.into_iter();
        Ok(checks.map(|check| caught(fault, check)).collect())
    }

    /// The true claims, and then the same ones with a planted fault.
    pub fn both(
        &self,
        claims: &[&str],
        fault: &str,
        plant: impl FnOnce(&mut Assumptions),
    ) -> Result<Vec<Check>> {
        Ok([self.checks(claims)?, self.catching(claims, fault, plant)?].concat())
    }
}

/// A case's checks of these claims.
pub fn named(case: &Case, claims: &[&str]) -> Result<Vec<Check>> {
    let find = |claim: &&str| {
        let check = case.checks.iter().find(|it| it.claim == *claim).cloned();
        check.with_context(|| format!("{claim} was not checked on {}", case.name))
    };
    claims.iter().map(find).collect()
}
