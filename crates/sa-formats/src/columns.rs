//! The names by which columns are known.

/// A column's meaning, and its spellings after [`normalise`].
pub(crate) struct Column {
    pub name: &'static str,
    spellings: &'static [&'static str],
    /// Spellings that count only if no column has one of the others.
    short: &'static [&'static str],
}

pub(crate) const STATE: Column = Column {
    name: "state",
    spellings: &[
        "state",
        "idstatefrom",
        "statefrom",
        "fromstate",
        "currentstate",
        "idstate",
        "stateid",
    ],
    short: &["s", "from", "source", "src", "states"],
};
pub(crate) const ACTION: Column = Column {
    name: "action",
    spellings: &["action", "idaction", "actionid"],
    short: &["a", "act", "actions"],
};
pub(crate) const NEXT: Column = Column {
    name: "next_state",
    spellings: &[
        "nextstate",
        "idstateto",
        "stateto",
        "tostate",
        "statenext",
        "newstate",
        "nextstateid",
        "stateprime",
        "successor",
    ],
    short: &[
        "next",
        "to",
        "sprime",
        "snext",
        "nexts",
        "sp",
        "s2",
        "target",
        "destination",
        "dst",
    ],
};
pub(crate) const PROBABILITY: Column = Column {
    name: "probability",
    spellings: &[
        "probability",
        "prob",
        "probabilities",
        "transitionprobability",
        "transitionprob",
    ],
    short: &["p", "pr", "probs", "proba"],
};
pub(crate) const REWARD: Column = Column {
    name: "reward",
    spellings: &["reward", "rewards", "cost", "costs"],
    short: &["r", "rew", "payoff"],
};
pub(crate) const TERMINATED: Column = Column {
    name: "terminated",
    spellings: &["terminated"],
    short: &["done", "terminal", "isterminal", "isdone"],
};
pub(crate) const OUTCOME: Column = Column {
    name: "idoutcome",
    spellings: &["idoutcome", "outcomeid"],
    short: &[],
};

impl Column {
    /// The positions in a header that could be this column.
    pub fn matches(&self, header: &[String]) -> Vec<usize> {
        let among = |spellings: &[&str]| -> Vec<usize> {
            (0..header.len())
                .filter(|&i| spellings.contains(&&*normalise(&header[i])))
                .collect()
        };
        let found = among(self.spellings);
        if found.is_empty() {
            among(self.short)
        } else {
            found
        }
    }
}

/// Whether a column or an array is named as costs.
pub(crate) fn names_costs(name: &str) -> bool {
    matches!(&*normalise(name), "cost" | "costs")
}

/// Whether a heading is empty, or is what pandas or R put in place of an empty one.
pub(crate) fn is_unnamed(heading: &str) -> bool {
    heading.is_empty() || heading.starts_with("Unnamed: ") || heading.starts_with("...")
}

/// Lower-case letters and digits, without a unit in brackets. `s'` becomes `sprime`.
fn normalise(heading: &str) -> String {
    let name = heading
        .split(['(', '['])
        .next()
        .unwrap_or_default()
        .replace(['\'', '′', '’'], "prime");
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
