//! Finding a state that is misspelt, and so would silently end the episode or split a state in two.
//!
//! A typo is one letter added, dropped or changed, or two that have changed places. Names that are
//! meant to differ by so little, such as `s2` and `s3`, are told apart by how they differ. A stray
//! digit at the end and a word's letters jumbled are typos too.
//!
//! Two names are one edit apart only if they become equal when at most one letter is left out of
//! each. So each name is hashed with every letter left out in turn, and only names that share a hash
//! are compared. The work is linear in the length of all the names.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::key::Key;

/// Usual names for an end, which are no typos even beside `send` or `deal`.
const ENDS: &str = "end done exit stop quit goal dead death terminal win lose loss lost bust sink \
                    final finish out over sold fail null none";

/// Names such as the boards of a game are spelt in so few letters, and differ by one on purpose.
const CODE_LETTERS: usize = 4;
/// So many names in the same few letters show such a code.
const CODE_NAMES: usize = 3;

/// The first of `ends` that is a typo away from one of `with_rows`, and that one. Only
/// pairs that `counts` accepts are taken.
pub(super) fn find(
    names: &[String],
    folded: &[Cow<'_, str>],
    ends: &[usize],
    with_rows: &[usize],
    counts: impl Fn(usize, usize) -> bool,
) -> Option<(usize, usize)> {
    let is_suspect = |&&end: &&usize| {
        !ENDS.split_whitespace().any(|usual| usual == folded[end])
            && matches!(Key::new(&names[end]), Key::Name(_))
    };
    let mut suspects: HashMap<u64, Vec<usize>> = HashMap::default();
    for &end in ends.iter().filter(is_suspect) {
        for hash in hashes(&folded[end]) {
            suspects.entry(hash).or_default().push(end);
        }
    }
    if suspects.is_empty() {
        return None;
    }
    let by_letters = std::cell::LazyCell::new(|| {
        let mut counts: HashMap<Vec<char>, usize> = HashMap::default();
        // `cell1` and `cell2` count as one name.
        let unnumbered = |&state: &usize| folded[state].replace(|c: char| c.is_ascii_digit(), "");
        let distinct: HashSet<String> = with_rows.iter().map(unnumbered).collect();
        for letters in distinct.iter().filter_map(|name| few_letters(name.chars())) {
            *counts.entry(letters).or_default() += 1;
        }
        counts
    });
    let is_code = |a: &str, b: &str| {
        few_letters(a.chars().chain(b.chars())).is_some_and(|letters| {
            let subsets = letters.iter().copied().powerset().skip(1);
            let names: usize = subsets.filter_map(|subset| by_letters.get(&subset)).sum();
            letters.len() == 1 && a.chars().chain(b.chars()).all(char::is_alphabetic)
                || names >= CODE_NAMES
        })
    };
    let one_edit = with_rows.iter().find_map(|&state| {
        let mut near = hashes(&folded[state])
            .into_iter()
            .filter_map(|hash| suspects.get(&hash))
            .flatten();
        let end = near.find(|&&end| {
            let (a, b) = (&*folded[end], &*folded[state]);
            let Some(edit) = Edit::between(a, b) else {
                return false;
            };
            let is_typo = edit.mistypes_a_number()
                || edit.is_typo()
                    && !is_code(a, b)
                    && !differ_in_a_label(&names[end], &names[state]);
            is_typo && counts(end, state)
        })?;
        Some((*end, state))
    });
    one_edit.or_else(|| {
        let ends: Vec<usize> = ends.iter().filter(is_suspect).copied().collect();
        let mut pairs =
            stray_digits(folded, &ends, with_rows).chain(jumbles(folded, &ends, with_rows));
        pairs.find(|&(end, state)| counts(end, state))
    })
}

/// Pairs such as `worn2` and `worn`, where no other name numbers that word.
fn stray_digits(
    folded: &[Cow<'_, str>],
    ends: &[usize],
    with_rows: &[usize],
) -> impl Iterator<Item = (usize, usize)> {
    let mut numbered: HashMap<&str, usize> = HashMap::default();
    for name in folded {
        let word = name.trim_end_matches(|c: char| c.is_ascii_digit());
        *numbered.entry(word).or_default() += usize::from(word.len() < name.len());
    }
    let states: HashMap<&str, usize> = with_rows.iter().map(|&s| (&*folded[s], s)).collect();
    ends.iter().filter_map(move |&end| {
        let word = folded[end].strip_suffix(|c: char| c.is_ascii_digit())?;
        let is_stray = word.chars().count() > 2
            && word.ends_with(char::is_alphabetic)
            && numbered.get(word) == Some(&1);
        Some((end, *states.get(word).filter(|_| is_stray)?))
    })
}

/// Pairs such as `borkne` and `broken`: the same letters, two edits apart. More names in those
/// letters are arrangements, as the states of a puzzle are.
fn jumbles(
    folded: &[Cow<'_, str>],
    ends: &[usize],
    with_rows: &[usize],
) -> impl Iterator<Item = (usize, usize)> {
    let letters = |name: &str| {
        let is_word = name.len() < 64
            && name.chars().all(|c| c.is_alphabetic() || c == '_')
            && few_letters(name.chars()).is_none();
        is_word.then(|| {
            let mut letters: Vec<char> = name.chars().collect();
            letters[1..].sort_unstable();
            letters
        })
    };
    let mut by_letters: HashMap<Vec<char>, Vec<usize>> = HashMap::default();
    for &state in with_rows {
        if let Some(letters) = letters(&folded[state]) {
            by_letters.entry(letters).or_default().push(state);
        }
    }
    ends.iter().filter_map(move |&end| {
        let alike = by_letters.get(&letters(&folded[end])?)?;
        let &state = alike.iter().filter(|&&s| s != end).exactly_one().ok()?;
        (strsim::osa_distance(&folded[end], &folded[state]) == 2).then_some((end, state))
    })
}

/// The distinct characters other than digits, in order, if there are few enough for a code.
fn few_letters(characters: impl Iterator<Item = char>) -> Option<Vec<char>> {
    let letters = characters.filter(|c| !c.is_ascii_digit());
    let letters = letters.sorted_unstable().dedup().collect_vec();
    (letters.len() <= CODE_LETTERS).then_some(letters)
}

/// Polynomial hashes of a name, whole and with each character left out. The digits of a number stay
/// in, or all numbered names would share hashes; instead, `o` and `l` hash as the digits they look like.
fn hashes(name: &str) -> Vec<u64> {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    let characters: Vec<char> = name.chars().collect();
    let mut prefixes = vec![0_u64];
    for (place, &c) in characters.iter().enumerate() {
        prefixes.push(
            prefixes[place]
                .wrapping_mul(BASE)
                .wrapping_add(as_digit(c).into()),
        );
    }
    let whole = prefixes[characters.len()];
    let mut hashes = vec![whole];
    let mut power = 1_u64;
    for place in (0..characters.len()).rev() {
        let is_letter = |place: usize| characters.get(place).is_some_and(|c| c.is_alphabetic());
        let is_in_word = place > 0 && is_letter(place - 1) && is_letter(place + 1);
        let is_padding =
            characters[place] == '0' && place > 0 && !characters[place - 1].is_ascii_digit();
        if !characters[place].is_ascii_digit() || is_in_word || is_padding {
            hashes.push(
                whole.wrapping_add(
                    prefixes[place]
                        .wrapping_sub(prefixes[place + 1])
                        .wrapping_mul(power),
                ),
            );
        }
        power = power.wrapping_mul(BASE);
    }
    hashes.dedup();
    hashes
}

fn as_digit(letter: char) -> char {
    match letter {
        'o' => '0',
        'l' => '1',
        other => other,
    }
}

/// The one place where two names differ.
struct Edit {
    before: Option<char>,
    /// What each name has there, the shorter first.
    parts: [Vec<char>; 2],
    after: Option<char>,
    /// That of the longer name.
    length: usize,
}

impl Edit {
    fn between(a: &str, b: &str) -> Option<Self> {
        let mut names = [a, b].map(|name| name.chars().collect::<Vec<_>>());
        names.sort_by_key(Vec::len);
        let [short, long] = &names;
        let start = short.iter().zip(long).take_while(|(x, y)| x == y).count();
        let end = short[start..]
            .iter()
            .rev()
            .zip(long.iter().rev())
            .take_while(|(x, y)| x == y)
            .count();
        let parts = [short, long].map(|name| name[start..name.len() - end].to_vec());
        let is_one_edit = match (&parts[0][..], &parts[1][..]) {
            ([] | [_], [_]) => true,
            ([w, x], [y, z]) => w == z && x == y,
            _ => false,
        };
        is_one_edit.then(|| Self {
            before: long[..start].last().copied(),
            parts,
            after: long.get(long.len() - end).copied(),
            length: long.len(),
        })
    }

    /// `1O` for `10`, `sl` for `s1`, or `s01` for `s1`.
    fn mistypes_a_number(&self) -> bool {
        let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
        match (&self.parts[0][..], &self.parts[1][..]) {
            (&[x], &[y]) => self.length > 1 && as_digit(x) == as_digit(y),
            ([], ['0']) => self.before.is_some_and(char::is_alphabetic) && is_digit(self.after),
            _ => false,
        }
    }

    /// Whether it is more than another number, or another of a few very short names.
    fn is_typo(&self) -> bool {
        let mut changed = self.parts.iter().flatten();
        let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
        let is_letter = |c: Option<char>| c.is_some_and(char::is_alphabetic);
        if changed.clone().all(char::is_ascii_digit) {
            return false;
        }
        match (&self.parts[0][..], &self.parts[1][..]) {
            ([x, y], _) => {
                self.length > 2 || x.is_ascii_digit() != y.is_ascii_digit() || x.is_lowercase()
            }
            // A sign or a decimal point.
            ([] | ['+' | '-'], ['+' | '-' | '.']) if is_digit(self.after) => false,
            _ if changed.any(char::is_ascii_digit) => {
                is_letter(self.before) && is_letter(self.after)
            }
            _ => self.length > 2,
        }
    }
}

/// Whether two names differ only in a letter or a Roman numeral that stands by itself, as `room B`
/// and `room C`, `stateB` and `stateC`, or `a12` and `b12` do.
fn differ_in_a_label(a: &str, b: &str) -> bool {
    let words = |name: &str| {
        let characters: Vec<char> = name.chars().collect();
        let is_one_word = |x: &char, y: &char| {
            x.is_alphabetic() && y.is_alphabetic() && !(x.is_lowercase() && y.is_uppercase())
        };
        characters
            .chunk_by(is_one_word)
            .map(String::from_iter)
            .collect::<Vec<_>>()
    };
    let is_label = |word: &str| {
        word.chars().all(|c| "IVX".contains(c))
            || word.chars().count() == 1 && word.chars().all(char::is_alphabetic)
    };
    let (a, b) = (words(a), words(b));
    a.len() == b.len()
        && a.iter()
            .zip(&b)
            .all(|(x, y)| x == y || is_label(x) && is_label(y))
}
