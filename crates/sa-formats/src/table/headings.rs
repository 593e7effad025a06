//! The names by which columns are known.

use crate::Role;

/// A role's headings after [`normalise`], with spaces between them.
struct Spellings {
    full: &'static str,
    /// Those that count only if no column has a full one.
    short: &'static str,
}

fn spellings(role: Role) -> Spellings {
    let (full, short) = match role {
        Role::State => (
            "state idstatefrom statefrom fromstate currentstate idstate stateid statebefore",
            "s from source src states obs observation observations",
        ),
        Role::Action => ("action idaction actionid", "a act actions decision choice"),
        Role::NextState => (
            "nextstate idstateto stateto tostate statenext newstate nextstateid stateprime \
             successor stateafter",
            "next to sprime snext nexts sp s2 target destination dst nextstates state2 newobs \
             nextobs obsnext obs2 nextobservation nextobservations newobservation",
        ),
        Role::Probability => (
            "probability prob probabilities transitionprobability transitionprob",
            "p pr probs proba",
        ),
        Role::Reward => ("reward rewards cost costs", "r rew rews payoff"),
        Role::Terminated => (
            "terminated terminateds terminations termination terminates isterminated",
            "isterminal absorbing isabsorbing absorbed",
        ),
        Role::Truncated => (
            "truncated truncateds truncations truncation istruncated timeout timeouts \
             timelimittruncated",
            "trunc timedout",
        ),
        Role::Done => (
            "done dones isdone terminal terminals",
            "islast ends ended isend isfinal finished gameover episodeend endofepisode",
        ),
        Role::Outcome => ("idoutcome outcomeid", ""),
        Role::Episode => (
            "episode episodeid epsid idepisode episodeindex episodenumber",
            "ep eps epid episodes trajectory trajectoryid traj trajid trajids collectortrajids",
        ),
        Role::Worker => ("worker workerid envid envindex envidx", "env"),
        Role::Step => (
            "step timestep t period stepid stepindex idstep episodestep",
            "stepcount",
        ),
        Role::Time => ("time timestamp datetime date", ""),
        Role::First => (
            "isfirst startofepisode",
            "episodestart episodestarts isinit",
        ),
        Role::FinalState => (
            "finalobs finalobservation finalstate terminalobservation infofinalobs",
            "",
        ),
        Role::Propensity => ("propensity propensities", "pscore propensityscore"),
        Role::Return => ("return returns episodereturn episodicreturn", ""),
        Role::Value => ("qvalue q qvalues", "value values"),
        Role::Low => ("low lower min minimum", "lo"),
        Role::High => ("high upper max maximum", "hi"),
        Role::Cost | Role::Discount | Role::PreviousAction | Role::Feature | Role::Ignore => {
            ("", "")
        }
    };
    Spellings { full, short }
}

fn lists(list: &str, name: &str) -> bool {
    // Few names are in a list at all, and searching the text is far quicker than splitting it.
    list.contains(name) && list.split_whitespace().any(|spelling| spelling == name)
}

/// Whether a name, once normalised, is one of a role's.
pub(crate) fn is_known_as(role: Role, name: &str) -> bool {
    let Spellings { full, short } = spellings(role);
    lists(full, name) || lists(short, name)
}

/// The places among normalised headings that could have a role.
pub(super) fn matches(role: Role, names: &[String]) -> Vec<usize> {
    let among = |list| -> Vec<usize> {
        (0..names.len())
            .filter(|&i| lists(list, &names[i]))
            .collect()
    };
    let Spellings { full, short } = spellings(role);
    let found = among(full);
    if found.is_empty() {
        among(short)
    } else {
        found
    }
}

/// Whether a column of times is one that counts steps.
pub(crate) fn counts_steps(heading: &str) -> bool {
    is_known_as(Role::Step, &normalise(heading))
}

/// Whether a heading may be that of the unit that a log follows through time, such as `Bus_ID`.
pub(crate) fn may_name_a_unit(heading: &str) -> bool {
    const UNITS: &str = "unit user customer patient subject agent player machine game run trial session \
                         rollout seed level0 firm company store account person client household device vehicle";
    lists(UNITS, &normalise(heading))
        || ["_id", " id", ".id"]
            .iter()
            .any(|end| heading.to_lowercase().ends_with(end))
        || heading.eq_ignore_ascii_case("id")
        || heading.ends_with("ID")
        || heading.ends_with("Id")
}

/// If a heading is that of one part of an id, as `s_x` and `obs[0]` are, which part.
pub(super) fn part(role: Role, heading: &str) -> Option<String> {
    let begins_number =
        |at: usize, c: char| c.is_ascii_digit() && !heading[..at].ends_with(char::is_numeric);
    let mut cuts = heading
        .char_indices()
        .rev()
        .filter(|&(at, c)| "_.[ ".contains(c) || begins_number(at, c));
    cuts.find_map(|(cut, first)| {
        let stem = normalise(&heading[..cut]);
        let part = normalise(&heading[cut..].replace('[', ""));
        // `s2` is a next state, and so is `state_next`.
        let is_part = !part.is_empty()
            && !part.contains("next")
            && (!first.is_ascii_digit() || stem != "s" || heading[..cut].len() > 1);
        (is_part && is_known_as(role, &stem)).then_some(part)
    })
}

/// Whether a heading that has no role looks as if it was meant to have this one.
pub(crate) fn is_near(role: Role, heading: &str) -> bool {
    let name = normalise(heading);
    let roots = match role {
        Role::Terminated => "termina absorb",
        Role::Truncated => "truncat timeout",
        Role::NextState => "next",
        Role::Probability => "probab",
        Role::Episode => "episod",
        _ => "",
    };
    let mut words = heading.split(|c: char| !c.is_alphanumeric());
    let is_typo = |spelling: &str| {
        let distance = strsim::osa_distance(spelling, &name);
        match spelling.len() {
            ..4 => false,
            // With one letter changed, a short word is another word: `dose` is not `done`.
            4..6 => {
                distance == 1
                    && name.starts_with(&spelling[..1])
                    && strsim::hamming(spelling, &name) != Ok(1)
            }
            _ => distance <= 1,
        }
    };
    roots.split_whitespace().any(|root| name.contains(root))
        || role == Role::Done && name == "d"
        || role == Role::Done && words.any(|word| word.eq_ignore_ascii_case("done"))
        || name.len() < 40 && spellings(role).full.split_whitespace().any(is_typo)
}

/// Whether a heading names the opposite of a flag, as `not_done` and `nonterminal` do.
pub(crate) fn negates(role: Role, heading: &str) -> bool {
    let name = normalise(heading);
    let is_prefixed = ["not", "non", "no", "un", "isnot", "isnon"]
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .any(|rest| is_known_as(role, rest));
    let has_negation = heading.starts_with(['~', '!'])
        || name.contains("nonterm")
        || heading
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| ["not", "non", "minus"].contains(&&*word.to_lowercase()));
    matches!(role, Role::Terminated | Role::Truncated | Role::Done)
        && (is_prefixed || has_negation && is_near(role, heading))
}

/// Whether a column or an array is named as costs.
pub(crate) fn names_costs(name: &str) -> bool {
    matches!(&*normalise(name), "cost" | "costs")
}

/// Whether a heading is empty, or is what pandas or R put in place of an empty one.
pub(crate) fn is_unnamed(heading: &str) -> bool {
    heading.is_empty()
        || ["Unnamed: ", "...", "__index_level_"]
            .iter()
            .any(|s| heading.starts_with(s))
}

/// Lower-case letters and digits, without a unit in brackets. `s'` becomes `sprime`, and the tuple
/// `('next', 'reward')` becomes `nextreward`.
pub(crate) fn normalise(heading: &str) -> String {
    let name = match heading.strip_prefix("('") {
        Some(tuple) => tuple.into(),
        None => {
            let before_unit = heading.split(['(', '[']).next().unwrap_or_default();
            before_unit.replace(['\'', '′', '’'], "prime")
        }
    };
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
