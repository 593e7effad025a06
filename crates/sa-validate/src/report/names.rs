//! Names that are safe in a path and in a link, whatever text they come from.

use std::collections::HashSet;

/// The most characters kept of a text, well within any file system's limit.
const LONGEST: usize = 80;

/// Hands out slugs, each only once.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// The ASCII words of `text` in lower case, joined by hyphens, then `suffix`, and then a number
    /// if that much is taken.
    pub fn claim(&mut self, text: &str, suffix: &str) -> String {
        let words = text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|w| !w.is_empty());
        let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        slug.truncate(LONGEST);
        let slug = if slug.is_empty() {
            "unnamed"
        } else {
            slug.trim_end_matches('-')
        };
        let mut name = format!("{slug}{suffix}");
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{slug}{suffix}-{number}");
        }
        name
    }
}
