//! How other tools lay their logs out. To add a tool, add a row to [`LAYOUTS`].

use crate::{
    Role,
    table::{Header, headings::normalise},
};

/// What one row of a log stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum RowKind {
    /// A step.
    #[default]
    Steps,
    /// A state, with the action and the reward that followed it. An episode's last row is marked, and only
    /// holds its final state.
    States,
    /// The same, but nothing marks the last row.
    UnmarkedStates,
    /// A state, with the reward that was earned on the way to it.
    Arrivals,
}

/// A tool's columns and conventions. Headings are normalised, with spaces between them.
#[derive(Debug)]
pub(super) struct Layout {
    /// The tool, or `None` for any other log.
    pub name: Option<&'static str>,
    /// A log has this layout if it has all the headings of one of these lists, and none of `unless`.
    marks: &'static [&'static str],
    unless: &'static str,
    pub rows: RowKind,
    /// Whether a row that only holds the final state follows each flag, if the log ends in such a row.
    pub pads: bool,
    /// The columns whose role is not their heading's usual one.
    columns: &'static [(Role, &'static str)],
    /// The columns that say nothing new.
    unused: &'static str,
}

const PLAIN: Layout = Layout {
    name: None,
    marks: &[],
    unless: "",
    rows: RowKind::Steps,
    pads: false,
    columns: &[],
    unused: "",
};

const DISCOUNT: &[(Role, &str)] = &[(Role::Discount, "discount")];

/// The first that fits is taken.
const LAYOUTS: [Layout; 10] = [
    Layout {
        name: Some("TorchRL"),
        marks: &["nextreward nextdone", "nextreward nextterminated"],
        columns: &[
            (Role::Reward, "nextreward"),
            (Role::Terminated, "nextterminated"),
            (Role::Truncated, "nexttruncated"),
            (Role::Done, "nextdone"),
        ],
        unused: "reward done terminated truncated nextstepcount nextisinit",
        ..PLAIN
    },
    Layout {
        name: Some("TF-Agents"),
        marks: &["steptype nextsteptype"],
        rows: RowKind::States,
        columns: DISCOUNT,
        unused: "nextsteptype",
        ..PLAIN
    },
    Layout {
        name: Some("dm_env"),
        marks: &["steptype reward observation", "steptype reward discount"],
        rows: RowKind::Arrivals,
        columns: DISCOUNT,
        ..PLAIN
    },
    Layout {
        name: Some("RLDS"),
        marks: &["isfirst islast", "islast isterminal"],
        rows: RowKind::States,
        columns: DISCOUNT,
        ..PLAIN
    },
    Layout {
        name: Some("Acme"),
        marks: &["startofepisode discount"],
        rows: RowKind::UnmarkedStates,
        columns: DISCOUNT,
        ..PLAIN
    },
    Layout {
        name: Some("Acme"),
        marks: &["observation nextobservation discount"],
        unless: "terminated terminal done isterminal",
        columns: DISCOUNT,
        ..PLAIN
    },
    Layout {
        name: Some("Stable-Baselines3"),
        marks: &["observations dones timeouts"],
        ..PLAIN
    },
    Layout {
        name: Some("d3rlpy"),
        marks: &["terminals timeouts", "terminal timeout"],
        unless: "terminated terminations",
        columns: &[
            (Role::Terminated, "terminals"),
            (Role::Terminated, "terminal"),
        ],
        ..PLAIN
    },
    Layout {
        name: Some("Minari"),
        marks: &["observations terminations"],
        pads: true,
        ..PLAIN
    },
    Layout {
        name: Some("RLlib"),
        marks: &["obs newobs epsid"],
        ..PLAIN
    },
];

impl Default for &Layout {
    fn default() -> Self {
        &PLAIN
    }
}

impl Layout {
    /// The layout that some headings show.
    pub fn of(headings: &[String]) -> &'static Self {
        // `observation_0` and `observation.x` count as `observation`.
        let stems = headings.iter().flat_map(|heading| {
            let whole = normalise(heading);
            let unnumbered = whole.trim_end_matches(char::is_numeric).to_string();
            let parent = heading
                .rsplit_once('.')
                .map(|(parent, _)| normalise(parent));
            [Some(unnumbered), parent]
        });
        let stems: foldhash::HashSet<_> = stems.flatten().collect();
        let has = |name: &str| stems.contains(name);
        let fits = |layout: &&Self| {
            let mut marks = layout.marks.iter();
            marks.any(|list| list.split(' ').all(has)) && !layout.unless.split_whitespace().any(has)
        };
        LAYOUTS.iter().find(fits).unwrap_or(&PLAIN)
    }

    /// Gives the columns their roles, but for those that the user has chosen.
    pub fn assign(&self, header: &mut Header) {
        for &(role, name) in self.columns {
            if let Some(column) = header.named(name) {
                header.choose(role, column);
            }
        }
        for name in self.unused.split_whitespace() {
            if let Some(column) = header.named(name) {
                header.take(column);
            }
        }
    }
}
