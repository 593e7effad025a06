//! The report of `certify`.

use crate::present::Estimated;
use sa_experience::{Forecast, ForecastPoint, StateBounds};
use sa_mdp::Criterion;
use sa_report::{Axis, Bar, Block, Figure, Heading, Page, Series, short};

use super::{CertifyAnswer, CertifyVerdict, ProvedBounds, text::picture};
use crate::{
    Naming,
    present::{list_block, span},
};

/// The most states that the table lists.
const MOST_LISTED: usize = 500;

/// How many pairs a plot of bars shows.
const BARS: usize = 20;

impl CertifyAnswer {
    /// What a log proves: the intervals, the coverage of the pairs and, if the answer has a forecast,
    /// the width against the data. A withdrawn certificate shows only why.
    pub fn report(&self) -> Page {
        let certificate = match &self.verdict {
            CertifyVerdict::Proved(certificate) => certificate,
            CertifyVerdict::Withdrawn(withdrawal) => {
                let warning = "The steps refute an assumption, so no bound is given.";
                let found = format!("What was found: {}.", withdrawal.message);
                let blocks = [Block::Warning(warning.into()), Block::Text(found)];
                return Page::new("The certificate is withdrawn").section("Why", blocks);
            }
        };
        let view = View {
            answer: self,
            certificate,
        };
        let assumed = list_block("The bounds rest on", &self.assumes);
        let page = Page::new(self.question())
            .section("Findings", view.findings())
            .section("Assumptions", [assumed]);
        if certificate.proved.states.is_empty() {
            return page;
        }
        page.section("Values", view.intervals())
            .section("The data", view.data())
            .section("By state", view.table())
    }
}

struct View<'a> {
    answer: &'a CertifyAnswer,
    certificate: &'a ProvedBounds,
}

impl View<'_> {
    fn findings(&self) -> Vec<Block> {
        let answer = self.answer;
        let mut blocks = vec![Block::Text(format!(
            "From {} steps, {}. All the bounds hold together, except with probability {}.",
            answer.counted.counts.steps(),
            match answer.declared.criterion {
                Criterion::Average => "for the average reward".into(),
                criterion => format!("at discount {}", criterion.discount()),
            },
            answer.delta
        ))];
        if self.certificate.is_vacuous() {
            let warning = "The start's interval is vacuous: the range of returns says as much.";
            blocks.push(Block::Warning(warning.into()));
        }
        blocks.push(Block::Facts(answer.findings()));
        let (axis, rows) = picture(self.certificate);
        let caption = "The true value from the start lies in the proved interval. The mark is its estimate, if it has one.".into();
        blocks.push(Block::Intervals {
            caption,
            axis,
            rows,
        });
        blocks.extend(self.certificate.notes.iter().cloned().map(Block::Warning));
        if !self.certificate.advice.is_empty() {
            blocks.push(list_block("To narrow the bounds", &self.certificate.advice));
        }
        blocks
    }

    fn label(&self, state: u32, action: Option<u32>) -> String {
        let names = &self.answer.counted.names;
        match action {
            Some(_) if !self.answer.counted.has_actions => names.state(state),
            Some(action) => format!("{}, {}", names.state(state), names.action(state, action)),
            None => format!("{}, untried", names.state(state)),
        }
    }

    fn intervals(&self) -> Vec<Block> {
        let row = |label: &str, estimate, value| Estimated { estimate, value }.row(label);
        let states = self.certificate.most_visited(Block::MOST_ROWS);
        let order = if states.len() > Block::MOST_ROWS {
            " The most visited states come first."
        } else {
            ""
        };
        let shown = |rows: usize| match rows > Block::MOST_ROWS {
            true => format!(" The first {} of {rows} are shown.", Block::MOST_ROWS),
            false => String::new(),
        };
        let values = states.iter().map(|&(state, bounds)| {
            let label = self.answer.counted.names.state(state);
            row(&label, bounds.estimate, bounds.value)
        });
        let mut blocks = vec![Block::Intervals {
            caption: format!(
                "Each state's true value lies in its interval. The mark is its estimate, if it has one.{order}{}",
                shown(states.len())
            ),
            axis: Axis::linear("value"),
            rows: values.take(Block::MOST_ROWS).collect(),
        }];
        if self.answer.counted.has_actions {
            let pairs = states.iter().flat_map(|it| self.certificate.pairs_of(it.0));
            let q_values = pairs.map(|pair| {
                let label = self.label(pair.state, Some(pair.action));
                row(&label, pair.estimate, pair.value)
            });
            blocks.push(Block::Intervals {
                caption: format!(
                    "The Q-value of each state and action that was tried.{}",
                    shown(self.certificate.proved.pairs.len())
                ),
                axis: Axis::linear("Q-value"),
                rows: q_values.take(Block::MOST_ROWS).collect(),
            });
        }
        blocks
    }

    fn data(&self) -> Vec<Block> {
        let sources = self.certificate.sources(BARS).into_iter();
        let sources = sources.map(|source| Bar {
            label: self.label(source.state, source.action),
            value: 100.0 * source.share,
        });
        let mut blocks = vec![self.coverage()];
        let forecast = self.certificate.forecast.as_ref();
        blocks.extend(forecast.map(|forecast| self.width(forecast)));
        if sources.len() > 0 && self.certificate.rests_on_counts() {
            blocks.push(Block::Bars {
                caption: "The largest sources of the width of the start's interval.".into(),
                axis: Axis::linear("share of the width, %"),
                rows: sources.collect(),
            });
        }
        blocks
    }

    fn coverage(&self) -> Block {
        let pairs = &self.certificate.proved.pairs;
        let mut samples: Vec<_> = pairs.iter().map(|pair| pair.samples).collect();
        samples.sort_unstable_by(|a, b| b.cmp(a));
        // The ends of each run of equal counts draw the same curve as all of them.
        let mut points = Vec::new();
        let mut rank = 0;
        for run in samples.chunk_by(|a, b| a == b) {
            points.push(((rank + 1) as f64, run[0] as f64));
            rank += run.len();
            points.push((rank as f64, run[0] as f64));
        }
        points.dedup();
        let unknown = self.certificate.proved.states.iter();
        Block::Lines(Figure {
            name: "coverage".into(),
            caption: format!(
                "The steps of each of the {} pairs that were tried. States with no step at all: {}.",
                pairs.len(),
                unknown.filter(|state| state.samples == 0).count()
            ),
            x: Axis::linear("pairs, the most tried first"),
            y: Axis::logarithmic("steps"),
            series: vec![Series {
                label: "steps of a pair".into(),
                measured: true,
                points,
            }],
        })
    }

    fn width(&self, forecast: &Forecast) -> Block {
        let curve = |label: &str, bound: fn(&ForecastPoint) -> f64| Series {
            label: label.into(),
            measured: false,
            points: forecast
                .points
                .iter()
                .map(|it| (it.steps, bound(it)))
                .collect(),
        };
        let steps = self.answer.counted.counts.steps() as f64;
        let mut series = vec![curve("half the start's interval", |it| it.start_error)];
        if self.answer.counted.has_actions {
            series.push(curve("cap on the loss", |it| it.policy_loss));
        }
        series.push(Series {
            label: "now".into(),
            measured: true,
            points: vec![(steps, self.certificate.proved.start.width() / 2.0)],
        });
        Block::Lines(Figure {
            name: "width".into(),
            caption:
                "The bounds against the amount of data, if it showed the same outcomes in the \
                      same proportions. This is a forecast, and no guarantee."
                    .into(),
            x: Axis::logarithmic("steps"),
            y: Axis::logarithmic("error"),
            series,
        })
    }

    fn table(&self) -> Vec<Block> {
        let names = &self.answer.counted.names;
        let mut columns = vec![Heading::Text("state".into())];
        columns.extend(["steps", "estimate", "value"].map(|it| Heading::Number(it.into())));
        if self.answer.counted.has_actions {
            columns.extend(["action", "proved optimal"].map(|it| Heading::Text(it.into())));
        }
        let row = |&(state, bounds): &(u32, &StateBounds)| {
            let estimate = bounds.estimate.map(short);
            let action = bounds.action.map(|action| names.action(state, action));
            let mut row = vec![
                names.state(state),
                bounds.samples.to_string(),
                estimate.unwrap_or("-".into()),
                span(bounds.value),
                action.unwrap_or_default(),
                self.answer.optimality(self.certificate, state).into(),
            ];
            row.truncate(columns.len());
            row
        };
        let states = self.certificate.most_visited(MOST_LISTED);
        let rows = states.iter().take(MOST_LISTED).map(row).collect();
        let mut blocks = Vec::new();
        if states.len() > MOST_LISTED {
            blocks.push(Block::Text(format!(
                "The {MOST_LISTED} most visited of {} states. The saved table has all.",
                states.len()
            )));
        }
        blocks.push(Block::Table { columns, rows });
        blocks
    }
}
