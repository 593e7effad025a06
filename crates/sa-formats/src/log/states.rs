//! Sets of states.

use crate::table::codes::MISSING;

/// A set of states, by index. [`MISSING`] is never in it.
#[derive(Clone, Debug, Default)]
pub(super) struct StateSet(Vec<bool>);

impl StateSet {
    #[inline]
    pub fn insert(&mut self, state: u32) {
        if let Some(member) = self.0.get_mut(state as usize) {
            *member = true;
        } else if state != MISSING {
            self.0.resize(state as usize, false);
            self.0.push(true);
        }
    }

    #[inline]
    pub fn contains(&self, state: u32) -> bool {
        self.0.get(state as usize) == Some(&true)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.0.len() as u32).filter(|&state| self.contains(state))
    }
}

impl Extend<u32> for StateSet {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, states: I) {
        for state in states {
            self.insert(state);
        }
    }
}

impl FromIterator<u32> for StateSet {
    fn from_iter<I: IntoIterator<Item = u32>>(states: I) -> Self {
        let mut set = Self::default();
        set.extend(states);
        set
    }
}
