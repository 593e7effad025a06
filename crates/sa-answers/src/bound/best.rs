//! The least of the bounds that hold at all steps, under one δ. It is claim N3 of the manual's page on the band.

use std::{fmt::Display, ops::RangeInclusive};

use sa_core::{Stepsize, norms::largest};
use sa_theory::{
    Bound, Envelope, FailureProbability, KnownModel, ModelEnvelope, Restart, TheoryError,
};
use serde::Serialize;

use super::{BoundCurve, BoundRequest, starts_at_the_fixed_point};
use crate::{
    AnswerError, BandEffort, EpsilonIn, Real, Subject, Watch,
    measure::{Band, NoBand},
    subject::NoModelEnvelope,
};

/// Beyond the band, a bound this many times the band's own trend has not taken over from it.
const TAKEN_OVER: f64 = 5.0;

/// The least bound that holds at all steps, and what else holds under the same δ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Best {
    /// The bound at each step. It is infinite where there is none.
    #[serde(rename = "best")]
    pub error: Vec<Real>,
    /// What it is an error in.
    #[serde(rename = "best_in")]
    pub error_in: EpsilonIn,
    /// Which bound gave it, at each step.
    #[serde(rename = "best_from")]
    pub sources: Vec<Option<BestFrom>>,
    /// How the band was measured, if there is one.
    pub simulation: Option<BandEffort>,
    /// About the effort at which the bound would be sharp at every step asked for, if it is not.
    pub effort_needed: Option<f64>,
    /// With a model envelope: a bound on the error of each Q-value at the last step, pair by pair.
    pub q_errors: Vec<Real>,
    /// With a model envelope: the steps on which every greedy action is proved to be optimal.
    pub greedy_optimal: Option<RangeInclusive<u64>>,
    /// With a model envelope of a mean: [`KnownModel::limiting_deviation`].
    pub limiting_deviation: Option<f64>,
}

/// Where a [`Best`] bound comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[display(rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BestFrom {
    /// The range that no run can leave.
    SureRange,
    /// The envelope from the problem's constants.
    AllTimeEnvelope,
    /// The envelope from the model's own covariance.
    ModelEnvelope,
    /// The band that holds fresh simulated runs.
    MeasuredBand,
}

/// The all-time bounds of one stepsize, each at its share of δ.
pub(super) struct Joint<'a> {
    subject: &'a Subject<'a>,
    polyak: Option<u64>,
    delta: FailureProbability,
    last: u64,
    /// In the problem's norm.
    from_constants: Option<Envelope<FailureProbability>>,
    /// In the [measured unit](Subject::measured_unit).
    band: Result<Band, NoBand>,
    /// In plain values.
    from_model: Result<ModelEnvelope, NoModelEnvelope>,
    effort_needed: Option<f64>,
    limiting_deviation: Option<f64>,
}

/// What a model envelope is made from.
struct Recipe<'a> {
    model: &'a KnownModel,
    stepsize: &'a Stepsize,
    delta: FailureProbability,
    /// What the envelope from constants tells of its first step.
    beginning: Option<Restart>,
}

impl Recipe<'_> {
    fn envelope(
        &self,
        from_band: Option<Restart>,
        last: u64,
    ) -> Result<ModelEnvelope, TheoryError> {
        let restarts: Vec<_> = self.beginning.into_iter().chain(from_band).collect();
        (self.model).envelope(self.stepsize, self.delta, &restarts, last)
    }
}

impl<'a> Joint<'a> {
    pub fn new(
        request: &BoundRequest<&'a Subject<'a>>,
        stepsize: &Stepsize,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        let subject = request.problem;
        let (assumptions, last) = (&subject.assumptions, request.last());
        let table = subject.table(request.effort);
        let mut simulation = (subject.simulation(request.seed, request.polyak, watch))
            .filter(|_| !request.worst_case);
        if let Some(simulation) = &mut simulation {
            simulation.without_weights = subject.has_weighted_entries();
        }

        // The shares depend on the request alone, and not on what any simulation shows.
        let left = 1.0 - simulation.as_ref().map_or(0.0, |_| Band::SHARE);
        let envelopes = if table.is_ok() { 2.0 } else { 1.0 };
        let share = FailureProbability::new(request.delta.get() * left / envelopes)?;
        let of_iterates = Envelope::all_time(assumptions, stepsize, share, last).ok();
        let mut joint = Self {
            subject,
            polyak: request.polyak,
            delta: request.delta,
            last,
            from_constants: (of_iterates.clone()).map(|it| it.averaged_after(request.polyak)),
            band: match &mut simulation {
                Some(it) => Band::measure(it, stepsize, request.delta, (last, request.effort))?,
                None => Err(NoBand::NotWanted),
            },
            from_model: Err(NoModelEnvelope::NotTabular),
            effort_needed: None,
            limiting_deviation: None,
        };

        watch.stage("working out the model's covariance")?;
        let model = table.and_then(|table| {
            Ok(KnownModel::new(table, &watch.cancel)?.averaged_after(request.polyak))
        });
        if let (Ok(model), Some(_)) = (&model, request.polyak) {
            joint.limiting_deviation = model.limiting_deviation();
        }
        let recipe = model.as_ref().map_err(Clone::clone).and_then(|model| {
            let step = model.first_step(stepsize)?;
            let in_norm = (of_iterates.as_ref()).map_or(f64::INFINITY, |it| it.error(step));
            let error = subject.as_epsilon(in_norm);
            Ok(Recipe {
                model,
                stepsize,
                delta: share,
                beginning: Some(Restart { step, error }).filter(|_| step > 0),
            })
        });
        joint.from_model = (recipe.as_ref().map_err(Clone::clone))
            .and_then(|recipe| Ok(recipe.envelope(joint.band_until(request.polyak), last)?));
        if let Some(simulation) = &simulation {
            // The band of a mean tells nothing of the iterate, from which an envelope restarts.
            let recipe = recipe.ok().filter(|_| request.polyak.is_none());
            // No effort lengthens a band beyond the simulator's reach, or one that ends where its runs diverge.
            let affordable = Band::affordable_steps(simulation, request.delta, request.effort);
            let longest = match &joint.band {
                Ok(band) if band.effort.steps < affordable => band.effort.steps,
                _ => Band::faithful_steps(simulation, request.delta),
            };
            joint.effort_needed = joint
                .longer_band(&request.at, stepsize, recipe)
                .filter(|&(steps, _)| steps <= longest)
                .map(|(_, times)| sa_core::significant(1.05 * times * request.effort, 2));
        }
        watch.stage("working out the bounds")?;
        Ok(joint)
    }

    fn by_constants(&self, step: u64) -> f64 {
        let error = self.from_constants.as_ref().map(|it| it.error(step));
        error.unwrap_or(f64::INFINITY) * self.subject.plain_factor()
    }

    fn by_band(&self, step: u64) -> f64 {
        let error = self.band.as_ref().map(|band| band.error(step));
        error.unwrap_or(f64::INFINITY) * self.subject.measured_unit().to_plain
    }

    /// The band at its last step, or at `limit` if that is earlier.
    fn band_until(&self, limit: Option<u64>) -> Option<Restart> {
        let step = (self.band.as_ref().ok()?.effort.steps).min(limit.unwrap_or(u64::MAX));
        let error = self.by_band(step);
        Some(Restart { step, error })
    }

    /// The least bound at a step, in plain values.
    pub fn least(&self, step: u64) -> Option<(BestFrom, f64)> {
        let sure = self.subject.assumptions.sure_range.unwrap_or(f64::INFINITY);
        let by_model = self.from_model.as_ref().map(|it| it.largest.error(step));
        let all = [
            (BestFrom::SureRange, self.subject.as_epsilon(sure)),
            (BestFrom::AllTimeEnvelope, self.by_constants(step)),
            (BestFrom::ModelEnvelope, by_model.unwrap_or(f64::INFINITY)),
            (BestFrom::MeasuredBand, self.by_band(step)),
        ];
        (all.into_iter().filter(|(_, error)| error.is_finite())).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn error(&self, step: u64) -> f64 {
        self.least(step).map_or(f64::INFINITY, |(_, error)| error)
    }

    /// About the steps of a band that would leave no step of `at` with a far larger bound, and how many
    /// times this band's that is. It supposes that the error goes on falling as the root of the stepsize.
    fn longer_band(
        &self,
        at: &[u64],
        stepsize: &Stepsize,
        recipe: Option<Recipe>,
    ) -> Option<(u64, f64)> {
        const TRIES: u32 = 4;
        /// A longer band gives its runs more steps at which to stand out.
        const WIDER: f64 = 1.25;
        let end = self.band_until(None)?;
        let variance = |step: u64| match self.polyak {
            Some(after) if after < end.step => ((step.max(end.step) - after) as f64).recip(),
            _ => stepsize.at(step),
        };
        let trend = |step| end.error * (variance(step) / variance(end.step)).sqrt();
        // No band sees below the rounding of its own runs.
        let floor = 1e-9 * self.subject.assumptions.fixed_point_norm * self.subject.plain_factor();
        let is_lost =
            |step: u64, error: f64| step > end.step && error > floor.max(TAKEN_OVER * trend(step));
        let is_vacuous = |step: u64| step > end.step && !self.says_something(step);
        let lost = (at.iter()).filter(|&&step| is_lost(step, self.error(step)) || is_vacuous(step));
        let last = *lost.max()?;
        let takes_over = |recipe: &Recipe, step: u64| {
            let error = WIDER * trend(step);
            let envelope = recipe.envelope(Some(Restart { step, error }), last);
            envelope.is_ok_and(|envelope| {
                let mut later = at.iter().filter(|&&at| step < at && at <= last);
                !later.any(|&at| is_lost(at, envelope.largest.error(at)))
            })
        };
        let recipe = recipe.filter(|recipe| recipe.model.is_dense());
        let steps = (1..=TRIES)
            .map(|tries| end.step.saturating_mul(4u64.pow(tries)))
            .take_while(|&step| step < last)
            .find(|&step| recipe.as_ref().is_some_and(|it| takes_over(it, step)))
            .unwrap_or(last);
        Some((steps, steps as f64 / end.step as f64))
    }

    /// Whether the bound at a step is well below what is known without it, in plain values.
    pub fn says_something(&self, step: u64) -> bool {
        let Subject {
            assumptions, model, ..
        } = self.subject;
        let Some(model) = model else {
            return false;
        };
        let known = if starts_at_the_fixed_point(assumptions) {
            assumptions.sure_range.unwrap_or(f64::INFINITY) * self.subject.plain_factor()
        } else if self.subject.has_weighted_entries() {
            largest(&model.start - &model.operator.fixed_point())
        } else {
            assumptions.initial_error * self.subject.plain_factor()
        };
        self.error(step) < 0.99 * known
    }

    pub fn best(&self, at: &[u64]) -> Best {
        let envelope = self.from_model.as_ref().ok();
        let entries = envelope.iter().flat_map(|it| &it.entries);
        let at_the_last = self.error(self.last);
        Best {
            error: at.iter().map(|&step| Real(self.error(step))).collect(),
            error_in: self.subject.errors_in(),
            sources: at.iter().map(|&step| Some(self.least(step)?.0)).collect(),
            simulation: self.band.as_ref().ok().map(|band| band.effort),
            effort_needed: self.effort_needed,
            limiting_deviation: self.limiting_deviation,
            q_errors: entries.map(|error| Real(error.min(at_the_last))).collect(),
            greedy_optimal: envelope.and_then(|it| it.greedy_optimal.clone()),
        }
    }

    /// The band and the model envelope, each with its reason if there is none. Constants have neither.
    pub fn curves(&self, at: &[u64]) -> Vec<BoundCurve> {
        if self.subject.model.is_none() {
            return Vec::new();
        }
        let unit = self.subject.measured_unit();
        let curve = |name: BestFrom, bound: Result<&dyn Bound, &dyn Display>| {
            let mut curve = BoundCurve::new(name.to_string(), false, bound, at);
            if self.subject.units.plain_factor().is_some() {
                curve.add_plain_error(unit.to_plain);
            }
            (curve.error.iter_mut()).for_each(|error| error.0 *= unit.to_norm);
            curve.delta = curve.delta.map(|_| self.delta.get());
            curve
        };
        let band = self.band.as_ref().map(|it| it as &dyn Bound);
        let envelope = self.from_model.as_ref().map(|it| &it.largest as &dyn Bound);
        vec![
            curve(BestFrom::MeasuredBand, band.map_err(|why| why as _)),
            curve(BestFrom::ModelEnvelope, envelope.map_err(|why| why as _)),
        ]
    }
}
