//! A comparison for a person to read, in the terminal or on a page. The answer comes first.

use std::io::{self, Write};

use sa_mdp::Objective;
use sa_report::{
    Answer, Axis, Block, Heading, Interval, Page, Table, aligned, draw_intervals, fact_table,
    in_full, printable,
};

use super::{CompareAnswer, Compared, Methods, Verdict};
use crate::present::{Estimated, Outward, list_block, measure, write_list};

/// The most states whose actions the terminal lists, and the most that a page does.
const MOST_PRINTED: usize = 20;
const MOST_ON_A_PAGE: usize = 500;

impl CompareAnswer {
    /// The question, the verdict and a picture of the intervals, then what they rest on.
    pub fn report(&self) -> Page {
        let pictures = self.pictures().map(|(caption, axis, rows)| {
            let caption = format!("{caption} lies in its interval. The mark is its estimate.");
            Block::Intervals {
                caption,
                axis,
                rows,
            }
        });
        let mut answer = vec![Block::Headline(self.finding())];
        answer.extend(self.caveat().map(Block::Warning));
        answer.extend(pictures);
        answer.push(Block::Facts(self.facts()));
        answer.extend(self.notes.iter().cloned().map(Block::Text));
        let assumed = list_block("The intervals rest on", &self.assumes);
        let page = Page::new(self.question())
            .section("Answer", answer)
            .section("Assumptions", [assumed]);
        let Some((heading, rows)) = self.actions(MOST_ON_A_PAGE) else {
            return page;
        };
        let columns = ["state", "action"].map(|it| Heading::Text(it.into()));
        let columns = columns.into();
        page.section(heading, [Block::Table { columns, rows }])
    }

    fn question(&self) -> String {
        let Compared {
            policy,
            baseline,
            data,
        } = &self.names;
        format!("Is {policy} better than {baseline}, judged by {data}?")
    }

    fn finding(&self) -> String {
        if let Some(found) = &self.withdrawn {
            return format!(
                "WITHDRAWN: the steps refute an assumption: {}.",
                printable(found)
            );
        }
        let difference = self.difference.value;
        let digits = Outward::of(difference);
        let verb = match self.objective {
            Objective::Rewards => "earns",
            Objective::Costs => "costs",
        };
        let (low, high) = (difference.low, difference.high);
        let amount = if low > 0.0 {
            format!("{} to {} more", digits.down(low), digits.up(high))
        } else if high < 0.0 {
            format!("{} to {} less", digits.down(-high), digits.up(-low))
        } else {
            format!("from {} less to {} more", digits.up(-low), digits.up(high))
        };
        let verdict = match self.verdict() {
            Verdict::Better => "BETTER",
            Verdict::Worse => "WORSE",
            Verdict::Undecided => "UNDECIDED",
        };
        let delta = in_full(self.delta);
        format!("{verdict}: it {verb} {amount}, except with probability {delta}.")
    }

    /// What an undecided comparison lacks.
    fn caveat(&self) -> Option<String> {
        let vacuous = match self.is_vacuous() {
            true => "That is vacuous: the range of returns says as much. ",
            false => "",
        };
        let needs = match self.needs {
            Some(needs) => format!("If the estimates hold, {needs} would decide."),
            None => "No amount of such data that would decide is in sight.".into(),
        };
        (self.verdict() == Verdict::Undecided && self.withdrawn.is_none())
            .then(|| format!("{vacuous}{needs}"))
    }

    fn quantities(&self) -> [(&'static str, Estimated); 3] {
        [
            ("difference", self.difference),
            ("policy", self.start),
            ("baseline", self.baseline),
        ]
    }

    /// The difference has an axis of its own, on which 0 is marked. Their labels are of one length.
    fn pictures(&self) -> [(&'static str, Axis, Vec<Interval>); 2] {
        let values = vec![self.start.row("policy"), self.baseline.row("baseline  ")];
        [
            (
                "The true difference",
                Axis::linear("the policy's value less the baseline's").marking(0.0),
                vec![self.difference.row("difference")],
            ),
            ("Each true value", Axis::linear("value"), values),
        ]
    }

    fn facts(&self) -> Vec<(String, String)> {
        let method = match self.methods {
            Methods { lower, upper } if lower == upper => lower.into(),
            Methods { lower, upper } => format!("{lower} (lower end), {upper} (upper end)"),
        };
        let data = match self.episodes {
            ..2 => format!("{} steps", self.samples),
            episodes => format!("{episodes} episodes, {} steps", self.samples),
        };
        let value = measure(self.objective, self.discount, self.horizon);
        let intervals = self.quantities().map(|(label, it)| (label, it.to_string()));
        let others = [("value", value), ("data", data), ("method", method)];
        let facts = intervals.into_iter().chain(others);
        facts.map(|(label, text)| (label.into(), text)).collect()
    }

    /// A heading and the first rows of the policy, if it was found from the data.
    fn actions(&self, most: usize) -> Option<(String, Vec<Vec<String>>)> {
        let policy = self.policy.as_ref()?;
        let mut heading = "The policy".to_owned();
        if policy.len() > most {
            heading += &format!(", in {most} of {} states (the JSON has all)", policy.len());
        }
        let row = |(state, action): &(String, Option<String>)| {
            vec![state.clone(), action.clone().unwrap_or("(none)".into())]
        };
        Some((heading, policy.iter().take(most).map(row).collect()))
    }
}

impl Answer for CompareAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}\n{}", printable(&self.question()), self.finding())?;
        if let Some(caveat) = self.caveat() {
            writeln!(out, "{caveat}")?;
        }
        writeln!(out)?;
        for (_, axis, rows) in self.pictures() {
            draw_intervals(out, &axis, &rows)?;
        }
        writeln!(out)?;
        fact_table(out, &self.facts())?;
        write_list(out, "Notes:", &self.notes)?;
        write_list(out, "Assumed:", &self.assumes)?;
        if let Some((heading, rows)) = self.actions(MOST_PRINTED) {
            writeln!(out, "\n{heading}:")?;
            aligned(out, rows.iter())?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        Estimated::table(&self.quantities())
    }
}
