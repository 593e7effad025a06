//! The average reward or cost a step, by state.

use std::io::{self, Write};

use sa_core::{Real, norms::largest};
use sa_mdp::Mdp;
use sa_report::{Column, aligned, short_up};
use serde::{Serialize, Serializer};

use super::digits;

/// The long-run average a step, with a bound on its error.
#[derive(Clone, Debug, PartialEq)]
pub struct Gain {
    /// By the state that a run starts in. It is 0 at the end.
    pub by_state: Vec<f64>,
    /// Both the true gain and that of the policy shown are within this of each entry.
    pub error_bound: f64,
}

/// A gain as a JSON object, by the states' ids.
pub struct GainById<'a>(pub &'a Gain, pub &'a Mdp);

impl Serialize for GainById<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(gain, mdp) = self;
        let entries = gain.by_state.iter().enumerate();
        serializer.collect_map(entries.map(|(state, &gain)| (mdp.state_name(state), Real(gain))))
    }
}

impl Gain {
    /// Writes one line if every state with an action has the same gain, and otherwise one for each.
    pub fn write_text(&self, mdp: &Mdp, out: &mut dyn Write) -> io::Result<()> {
        let what = mdp.objective().noun();
        writeln!(
            out,
            "\nThe values are the bias: the expected total of each step's {what} less the gain."
        )?;
        let size = largest(self.by_state.iter().copied());
        let live = || mdp.live_states();
        let shown = |state: usize| match self.by_state[state] {
            gain if gain.abs() <= self.error_bound && self.error_bound < 1e-5 => "0".into(),
            gain => digits::rounded(gain, self.error_bound, size),
        };
        let bound = short_up(self.error_bound);
        let first = live().next().map_or_else(|| "0".into(), shown);
        if live().all(|state| shown(state) == first) {
            return writeln!(
                out,
                "Gain, the average {what} a step from every state: {first} (error bound {bound})"
            );
        }
        writeln!(
            out,
            "The gain, the average {what} a step, differs between states (error bound {bound}):\n"
        )?;
        let header = vec!["state".to_owned(), "gain".to_owned()];
        let rows = live().map(|state| vec![mdp.state_name(state).into(), shown(state)]);
        aligned(out, [header].into_iter().chain(rows))
    }

    /// A column in which each state's gain is repeated `rows(state)` times.
    pub fn column(&self, rows: impl Fn(usize) -> usize) -> Column {
        let entries = self.by_state.iter().enumerate();
        let cells = entries.flat_map(|(state, &gain)| std::iter::repeat_n(Some(gain), rows(state)));
        Column::Number(cells.collect())
    }
}
