//! Claim M7: from block to block. Each guesses an extent, and is accepted only if it stays within that.

use sa_core::{Family, norms::largest};

use super::{
    KnownModel,
    drift::{Block, Drift},
    dynamics::Extent,
    noise::PairNoise,
    spread::Memory,
};

/// The sum of `1/k` over every step that a `u64` can count is below this.
const HARMONIC_SUM: f64 = 46.0;

/// A block is not shortened below this sum of paces.
const SHORTEST_TIME: f64 = 0.25;

/// The most multiplications for one side of one block.
const MOST_BLOCK_WORK: f64 = 1e8;

/// `ln(1/p)`, where `p` is the share of `delta` for one of a pair's three events at a step up to `step`.
pub(super) fn level(dim: usize, step: u64, delta: f64) -> f64 {
    libm::log(3.0 * dim as f64 * HARMONIC_SUM * step as f64) - libm::log(delta)
}

/// What is proved of a block.
pub(super) struct Proved {
    /// Where `x` is, from the block's first iterate to its last.
    pub extent: Extent,
    /// The same of `y`.
    pub drift: Extent,
    /// `c`, by pair.
    pub leads: Vec<f64>,
    /// `b`, by pair.
    pub spreads: Vec<f64>,
    /// The noise of its steps.
    pub noise: Vec<PairNoise>,
    /// Where `y` is at its end.
    end: Extent,
}

/// The recursion, from one start.
pub(super) struct Walk<'a> {
    model: &'a KnownModel,
    stepsize: Family,
    delta: f64,
    /// The share by which a block may add to the steps, and to the time since the start.
    growth: f64,
    pub step: u64,
    /// Where `x` is now.
    pub extent: Extent,
    /// Where `y` is now.
    drift: Extent,
    memory: Memory,
    /// The sum of the paces since the start.
    time: f64,
    /// The most time for the next block.
    longest: f64,
    /// The multiplications so far.
    pub work: f64,
}

impl<'a> Walk<'a> {
    /// Starts with `z = 0` and `x` in `extent`. No pace from `step` on may be above the responses' fastest.
    pub fn new(
        model: &'a KnownModel,
        (stepsize, delta, growth): (Family, f64, f64),
        step: u64,
        extent: Extent,
    ) -> Self {
        Self {
            model,
            stepsize,
            delta,
            growth,
            step,
            drift: extent.clone(),
            extent,
            memory: Memory::empty(model.dynamics.dim(), &model.responses),
            time: 0.0,
            longest: f64::INFINITY,
            work: 0.0,
        }
    }

    fn pace(&self, step: u64) -> f64 {
        self.model.dynamics.top_rate * self.stepsize.at(step as f64)
    }

    /// Takes one block, which ends by `limit`. Nothing if no guess holds, or the extent overflows.
    pub fn advance(&mut self, limit: u64) -> Option<Proved> {
        if !self.extent.sides().all(f64::is_finite) {
            return None;
        }
        let fastest = self.pace(self.step);
        let mut time = (self.growth * self.time)
            .min(self.longest)
            .max(SHORTEST_TIME);
        if self.stepsize.power > 0.0 {
            time = time.min(fastest * self.growth * (self.step as f64 + self.stepsize.h));
        }
        loop {
            let steps = ((time / fastest) as u64).clamp(1, limit - self.step);
            let block = Block {
                steps,
                fastest,
                slowest: self.pace(self.step + steps - 1),
            };
            let is_shortest = time <= SHORTEST_TIME || steps == 1;
            match self.search(block, if is_shortest { 40 } else { 4 }) {
                Some(proved) => {
                    self.longest = 1.5 * time;
                    self.accept(block, &proved);
                    return Some(proved);
                }
                None if is_shortest => return None,
                None => time = time.min(steps as f64 * fastest) / 2.0,
            }
        }
    }

    /// Widens a guess until the block stays within it. The guesses can only cost sharpness.
    fn search(&mut self, block: Block, tries: i32) -> Option<Proved> {
        let dynamics = &self.model.dynamics;
        let below = dynamics.drift_below(&self.drift.below, block, self.most_passes());
        self.work += below.passes as f64 * dynamics.pass_work();
        let sure = dynamics.sure_until(self.stepsize, self.step + block.steps);
        let (mut guess, mut shortfall) = (self.extent.clone(), 0.0);
        for attempt in 0..tries {
            let share = (0.01 * 2f64.powi(attempt)).min(1.0);
            let widths = guess.above.iter().zip(&guess.below);
            let margin = |(above, below): (&f64, &f64)| share * (above + below + 0.1 * shortfall);
            guess = (guess.widened(&widths.map(margin).collect::<Vec<_>>())).within(&sure);
            // Squares of these must not overflow.
            if !guess.sides().all(|side| side.abs() < 1e140) {
                return None;
            }
            let proved = self.prove(block, &guess, &sure, &below);
            let sides = || proved.extent.sides().zip(guess.sides());
            if sides().all(|(proved, guess)| proved <= guess) {
                return Some(proved);
            }
            shortfall = largest(sides().map(|(proved, guess)| (proved - guess).max(0.0)));
            guess = guess.with(&proved.extent, f64::max);
        }
        None
    }

    fn most_passes(&self) -> usize {
        ((MOST_BLOCK_WORK / self.model.dynamics.pass_work()) as usize).max(32)
    }

    /// What holds of a block for as long as `x` is within `guess`.
    fn prove(&mut self, block: Block, guess: &Extent, sure: &Extent, below: &Drift) -> Proved {
        let (dynamics, responses) = (&self.model.dynamics, &self.model.responses);
        let noise = dynamics.noise(guess);
        let memory = self.memory.after((dynamics, responses), &noise, block, 0.0);
        let moments = memory.moments(dynamics, responses);
        let level = level(dynamics.dim(), self.step + block.steps, self.delta);
        let [spreads, leads] = [moments.of_z, moments.of_leads]
            .map(|of| of.iter().map(|it| it.bernstein(level)).collect::<Vec<_>>());
        let above = dynamics.drift_above(&self.drift.above, &leads, block, self.most_passes());
        self.work += (above.passes + 16) as f64 * dynamics.pass_work()
            + (2 * dynamics.dim() * responses.groups.len()) as f64;

        let possible = sure.widened(&spreads);
        let of_y = |above, below| Extent { above, below }.within(&possible);
        let drift = of_y(above.throughout, below.throughout.clone());
        Proved {
            extent: drift.widened(&spreads).within(sure),
            end: of_y(above.at_the_end, below.at_the_end.clone()),
            drift,
            leads,
            spreads,
            noise,
        }
    }

    fn accept(&mut self, block: Block, proved: &Proved) {
        let model = (&self.model.dynamics, &self.model.responses);
        self.memory = (self.memory).after(model, &proved.noise, block, block.least_time());
        self.extent = proved.end.widened(&proved.spreads).within(&proved.extent);
        self.drift = proved.end.clone();
        self.step += block.steps;
        self.time += block.least_time();
    }
}
