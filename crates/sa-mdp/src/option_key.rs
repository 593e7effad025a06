//! How a message names an option. It is here because this is the lowest crate whose messages do.

use std::{
    fmt,
    sync::{PoisonError, RwLock},
};

/// From an option's key to what a user types.
pub type Spelling = fn(&str) -> String;

static SPELLING: RwLock<Spelling> = RwLock::new(|key| format!("`{key}`"));

/// An option in a message, such as `OptionKey("reward-range")`. It displays in backticks, unless the program has
/// chosen a spelling of its own. No finished message is searched for options, so a user's text is never taken for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionKey<'a>(pub &'a str);

impl OptionKey<'_> {
    /// Sets how the whole process spells options from now on, and returns how it did before.
    pub fn spell_with(spelling: Spelling) -> Spelling {
        let mut held = SPELLING.write().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut held, spelling)
    }
}

impl fmt::Display for OptionKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = *SPELLING.read().unwrap_or_else(PoisonError::into_inner);
        f.write_str(&spell(self.0))
    }
}

/// A text that holds none of the user's words, with each word in backticks displayed as an [`OptionKey`].
pub fn keyed(text: &str) -> String {
    let spell = |(place, part): (usize, &str)| match place % 2 {
        0 => part.into(),
        _ => OptionKey(part).to_string(),
    };
    text.split('`').enumerate().map(spell).collect()
}
