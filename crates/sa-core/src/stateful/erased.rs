//! An update rule without its types, for a single run of a `dyn Sampler`.

use std::any::Any;

use super::{Iterate, Stateful, UpdateRule};
use crate::Generator;

trait AnyState: Any + Send + Sync {
    fn copy(&self) -> Box<dyn AnyState>;
}

impl<S: Any + Clone + Send + Sync> AnyState for S {
    fn copy(&self) -> Box<dyn AnyState> {
        Box::new(self.clone())
    }
}

/// The state of one run of some rule.
#[doc(hidden)]
#[derive(derive_more::Debug)]
pub struct OwnState(#[debug(skip)] Box<dyn AnyState>);

impl Clone for OwnState {
    fn clone(&self) -> Self {
        Self(AnyState::copy(&*self.0))
    }
}

/// What [`Sampler::own_steps`](crate::Sampler::own_steps) gives. Only [`Stateful`] implements it.
pub trait OwnSteps {
    #[doc(hidden)]
    fn start(&self, x: &[f64], rng: &mut Generator) -> OwnState;

    /// `state` must come from this rule's `start`.
    #[doc(hidden)]
    fn step(&self, state: &mut OwnState, x: &mut [f64], step: u64, size: f64, rng: &mut Generator);
}

impl<R: UpdateRule> OwnSteps for Stateful<R> {
    fn start(&self, x: &[f64], rng: &mut Generator) -> OwnState {
        OwnState(Box::new(self.0.start(x, rng)))
    }

    fn step(&self, state: &mut OwnState, x: &mut [f64], step: u64, size: f64, rng: &mut Generator) {
        let state: &mut dyn Any = &mut *state.0;
        let state = state.downcast_mut().expect("the rule made this state");
        let mut x = Iterate::new(x, self.0.fixed_point());
        self.0.step(state, &mut x, step, size, rng);
    }
}
