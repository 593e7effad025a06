//! Double Q-learning.

use sa_core::{
    Generator, Iterate, Sampler, SamplingError, UpdateRule,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    Exploration, Target,
    actor::{Actor, Restart},
    control::{self, Blank, Control, Memory, Position},
    double_sweep::{DoubleSweep, Sweeps},
    row::Row,
    table::{Copies, Table, View},
    walk::{self, Step},
};
use crate::{
    AsyncQLearning, Mdp, ModelDraws, OperatorError, QLearning,
    draw::{Alias, Gather, Words, normalised, words_from},
    visits::Rates,
};

/// Double Q-learning. At each step a coin picks one of two tables, which moves towards `r + γQ'(s', a*)`, where
/// `a*` is its own best action and `Q'` is the other table.
///
/// Both tables start at the start, and converge to `Q*`. The iterate is their mean: it has the error, and
/// ε-greedy actions follow it. Visits are counted for each table apart.
#[derive(Clone, Debug)]
pub struct DoubleQLearning {
    target: Target,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    /// With the error of its outcomes.
    EveryPair(DoubleSweep, SamplingError),
    OnePair(Box<OnePair>),
}

#[derive(Clone, Debug)]
struct OnePair {
    model: ModelDraws,
    discount: f64,
    pairs: Pairs,
    rates: Rates,
}

/// Which pair a step moves.
#[derive(Clone, Debug)]
enum Pairs {
    Drawn(Alias<usize>),
    Along(Actor),
}

/// What a run of double Q-learning keeps.
#[derive(Clone, Debug)]
pub struct Tables(Kept);

#[derive(Clone, Debug)]
enum Kept {
    EveryPair(Sweeps<f64, 1>),
    OnePair(Position),
}

impl DoubleQLearning {
    /// Every pair at each step, all in the one table that the coin picks.
    ///
    /// # Errors
    ///
    /// As for [`QLearning::new`].
    pub fn every_pair(mdp: Mdp, discount: f64) -> Result<Self, OperatorError> {
        let plain = QLearning::new(mdp, discount)?;
        Ok(Self {
            target: Target::of(&plain),
            form: Form::EveryPair(
                DoubleSweep::new(plain.mdp(), discount),
                plain.sampling_error(),
            ),
        })
    }

    /// One pair at each step, drawn independently with the probabilities `sampling`. `None` is uniform.
    ///
    /// # Errors
    ///
    /// As for [`AsyncQLearning::new`].
    pub fn one_pair(
        mdp: Mdp,
        discount: f64,
        sampling: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let plain = AsyncQLearning::new(mdp, discount, sampling)?;
        let count = plain.mdp().pair_count();
        let shares = match sampling {
            Some(sampling) => normalised(sampling, count)?,
            None => vec![1.0 / count as f64; count],
        };
        let pairs = Pairs::Drawn(Alias::new(&shares.into_iter().zip(0..).collect::<Vec<_>>()));
        Ok(Self::new(
            plain.mdp(),
            discount,
            Target::of(&plain),
            pairs,
            Rates::default(),
        ))
    }

    /// Along one trajectory, which begins again whenever it ends.
    ///
    /// # Errors
    ///
    /// As for [`QLearning::new`], and if a number is out of range or the trajectory may visit a pair only
    /// finitely often.
    pub fn along(
        mdp: Mdp,
        discount: f64,
        exploration: &Exploration,
    ) -> Result<Self, OperatorError> {
        let plain = QLearning::new(mdp, discount)?;
        let pairs = Pairs::Along(Actor::new(plain.mdp(), exploration)?);
        let rates = Rates::new(exploration.visit_power)?;
        Ok(Self::new(
            plain.mdp(),
            discount,
            Target::of(&plain),
            pairs,
            rates,
        ))
    }

    fn new(mdp: &Mdp, discount: f64, target: Target, pairs: Pairs, rates: Rates) -> Self {
        let model = ModelDraws::new(mdp.clone());
        let form = Form::OnePair(Box::new(OnePair {
            model,
            discount,
            pairs,
            rates,
        }));
        Self { target, form }
    }
}

/// The arrays are by table.
struct Seen<L: Gather> {
    /// The first Q-values of the next state, and that of the pair.
    heads: [[L::Float; 4]; 2],
    old: [L::Float; 2],
    /// The coin: whether the first table moves. Then the places of the entries that move.
    is_first: L::Mask,
    places: L::Word,
    /// The value of the next state.
    value: L::Float,
}

impl<L: Gather> Blank<L> for Seen<L> {
    #[inline(always)]
    fn blank(lane: L) -> Self {
        Self {
            heads: [[lane.splat(0.0); 4]; 2],
            old: [lane.splat(0.0); 2],
            is_first: lane.splat_mask(false),
            places: lane.splat_word(0),
            value: lane.splat(0.0),
        }
    }
}

impl Control for OnePair {
    type Seen<L: Gather> = Seen<L>;

    fn model(&self) -> &ModelDraws {
        &self.model
    }

    fn restart(&self) -> Option<&Restart> {
        match &self.pairs {
            Pairs::Drawn(_) => None,
            Pairs::Along(actor) => Some(&actor.restart),
        }
    }

    #[inline(always)]
    fn first_pair<L: Gather>(&self, lane: L, q: View<L>, rng: &mut impl Words<L>) -> L::Word {
        match &self.pairs {
            Pairs::Drawn(table) => draw_pair(lane, table, rng.word()),
            Pairs::Along(actor) => control::begin(&self.model, actor, q, lane, rng),
        }
    }

    /// The second tables follow all the first ones.
    fn memory<L: Gather>(&self, _: L, q: &[f64]) -> Memory {
        Memory {
            visits: self.rates.counts::<L>(2 * q.len()),
            tables: Copies::new(self.model.mdp(), q, 2 * L::WIDTH),
        }
    }

    #[inline(always)]
    fn look<L: Gather>(
        &self,
        memory: &Memory,
        _: View<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
    ) {
        let first = memory.tables.view(step.lane, 0);
        let second = memory.tables.view(step.lane, L::WIDTH);
        seen.heads[0] = first.fours(&step.next.place);
        seen.heads[1] = second.fours(&step.next.place);
        seen.old[0] = first.get(&step.place);
        seen.old[1] = second.get(&step.place);
    }

    #[inline(always)]
    fn learn<L: Gather>(
        &self,
        memory: &mut Memory,
        _: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        _: f64,
        rng: &mut impl Words<L>,
    ) {
        let (model, lane) = (&self.model, step.lane);
        let (both, mut own, mut other) = (memory.tables.view(lane, 0), step.next, step.next);
        let zero = lane.splat_word(0);
        let second = lane.splat_word(memory.tables.origin(L::WIDTH) as u64);
        seen.is_first = L::equal_word(step.word << 63, zero);
        let start = L::select_word(seen.is_first, zero, second);
        seen.places = L::wrapping_add(start, step.place);
        own.place = L::wrapping_add(start, own.place);
        other.place = L::wrapping_add(start ^ second, other.place);
        let [mut own_head, mut other_head] = seen.heads;
        for (own, other) in own_head.iter_mut().zip(&mut other_head) {
            [*own, *other] = in_order::<L>(seen.is_first, *own, *other);
        }
        let first_of_ties = matches!(&self.pairs, Pairs::Along(actor) if actor.first_of_ties);
        let evenly = !step.ended & lane.splat_mask(!first_of_ties);
        let best = Row::with_head(model, both, own, own_head).best_action(evenly, rng);
        seen.value = Row::with_head(model, both, other, other_head).at(best);
    }

    #[inline(always)]
    fn finish<L: Gather>(
        &self,
        memory: &mut Memory,
        mean: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        rng: &mut impl Words<L>,
    ) -> L::Word {
        let (model, lane, half) = (&self.model, step.lane, step.lane.splat(0.5));
        let [old, kept] = in_order::<L>(seen.is_first, seen.old[0], seen.old[1]);
        let of_second =
            L::wrapping_add(step.pair, lane.splat_word(model.mdp().pair_count() as u64));
        let entry = L::select_word(seen.is_first, step.pair, of_second);
        let rate = self.rates.visit(lane, &mut memory.visits, entry, stepsize);
        let new = old + rate * (step.sample(self.discount, seen.value) - old);
        let new_mean = half * (new + kept);
        memory.tables.set::<L>(&seen.places, new);
        mean.set(step, new_mean);
        match &self.pairs {
            Pairs::Drawn(table) => draw_pair(lane, table, rng.word()),
            Pairs::Along(actor) => {
                let mut head = seen.heads[0];
                for (own, &other) in head.iter_mut().zip(&seen.heads[1]) {
                    *own = half * (*own + other);
                }
                let row = Row::after(model, mean.view(lane), step, head, new_mean);
                actor.act(lane, &step.next, &row, rng)
            }
        }
    }
}

/// `[a, b]` where the mask is true, and `[b, a]` elsewhere.
#[inline(always)]
fn in_order<L: Gather>(mask: L::Mask, a: L::Float, b: L::Float) -> [L::Float; 2] {
    [L::select(mask, a, b), L::select(mask, b, a)]
}

#[inline(always)]
fn draw_pair<L: Gather>(lane: L, table: &Alias<usize>, words: L::Word) -> L::Word {
    words_from(
        lane,
        #[inline(always)]
        |i| *table.draw(L::words(&words)[i]) as u64,
    )
}

impl UpdateRule for DoubleQLearning {
    type State = Tables;

    fn name(&self) -> &str {
        "double Q-learning"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        // A tie is broken within 2⁻⁶³ for each of its actions.
        let ties = self.target.point.len() as f64 * 2f64.powi(-63);
        match &self.form {
            // The divergence of a tie is at most its χ², and so its actions squared over 2¹²⁸.
            Form::EveryPair(_, outcomes) => SamplingError {
                total_variation: outcomes.total_variation + ties,
                divergence: outcomes.divergence + ties * ties,
            },
            Form::OnePair(rule) => match &rule.pairs {
                Pairs::Drawn(table) => {
                    let outcome = rule.model.sampling_error(1).total_variation;
                    SamplingError::within(table.rounding() + outcome + ties)
                }
                Pairs::Along(actor) => actor.sampling_error(&rule.model),
            },
        }
    }

    fn samples(&self, steps: u64) -> u64 {
        match self.form {
            Form::EveryPair(..) => steps.saturating_mul(self.target.point.len() as u64),
            Form::OnePair(_) => steps,
        }
    }

    fn start(&self, q: &[f64], rng: &mut Generator) -> Tables {
        Tables(match &self.form {
            Form::EveryPair(sweep, _) => Kept::EveryPair(alone!(lane => sweep.start(lane, q))),
            Form::OnePair(rule) => Kept::OnePair(Position::new(&**rule, q, rng)),
        })
    }

    fn step(
        &self,
        tables: &mut Tables,
        mean: &mut Iterate,
        _: u64,
        stepsize: f64,
        rng: &mut Generator,
    ) {
        match (&self.form, &mut tables.0) {
            (Form::EveryPair(sweep, _), Kept::EveryPair(run)) => alone!(lane => {
                sweep.step(lane, run, &self.target.point, stepsize, std::array::from_mut(rng));
                sweep.read(lane, run, 0, mean);
            }),
            (Form::OnePair(rule), Kept::OnePair(at)) => at.step(&**rule, mean, stepsize, rng),
            _ => panic!("the state is that of another rule"),
        }
    }

    fn layout(&self, level: Level) -> BlockLayout {
        match &self.form {
            Form::EveryPair(sweep, _) => sweep.layout(level),
            Form::OnePair(_) => walk::layout(3 * self.target.point.len()),
        }
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        match &self.form {
            Form::EveryPair(sweep, _) => sweep.block(spec),
            Form::OnePair(rule) => control::block(&**rule, spec),
        }
    }
}
