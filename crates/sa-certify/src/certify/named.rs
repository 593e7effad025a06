//! Counts with the names of their states and actions, and their stored form.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use sa_experience::{Counts, Episodes};
use sa_formats::{
    Input,
    log::{Labels, Vocabulary},
};
use sa_mdp::{Objective, Step};
use sa_report::StableHash;
use serde::{Deserialize, Serialize};

use super::{
    CertifyRequest, SavedLogs,
    fingerprint::CountedLog,
    folder::{COUNTS, TABLE},
    live::LiveRun,
};
use crate::{AnswerError, Naming};

/// The format that this release writes. Every earlier one must keep opening.
const FORMAT: u32 = 1;

/// The stored form samples so many rows of all its logs together, for each kind of key.
const MOST_SAMPLED_ROWS: usize = 1024;

/// Counts, and what their numbers stand for.
///
/// To count live, intern each id in `names` and [`add`](Self::add) the step.
#[derive(Clone, Debug)]
pub struct NamedCounts {
    /// The counts.
    pub counts: Counts,
    /// The id of every state and action in them.
    pub names: Vocabulary,
    /// Whether the numbers are rewards or costs.
    pub objective: Objective,
    /// Whether the actions were recorded. If not, every step has the action `0`.
    pub has_actions: bool,
    pub(super) exact_names: bool,
    pub(super) past: Past,
}

/// How some counts came to be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Past {
    pub origins: Vec<CountedLog>,
    /// What was assumed in reading the logs, in words.
    pub readings: Vec<String>,
    /// The states that were taken to end an episode only because no action was seen in them.
    pub presumed_ends: Vec<String>,
    /// What the steps that are added live are known by.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub identity: BTreeSet<String>,
    #[serde(skip)]
    pub live: LiveRun,
    /// How many steps were not counted.
    #[serde(default)]
    pub left_out: u64,
    /// For ids that were dicts: the keys whose values are their parts, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_orders: Vec<Vec<String>>,
    /// Whether the policy of the answer that has these counts may have been learnt from them.
    #[serde(default)]
    pub is_fitted: bool,
    /// The returns of the same steps' episodes, if those were followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub episodes: Option<Episodes>,
    /// Whether some log showed no states, so that the counts prove nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_states: bool,
    /// Logs whose counts are about to be replaced, and with which one of these logs begins.
    #[serde(skip)]
    pub outgrown: Vec<CountedLog>,
}

impl Past {
    /// That of the saved counts in a file, or of those that were saved with a certificate's table.
    pub fn at(path: &Path) -> Option<Self> {
        let beside = path.ends_with(TABLE).then(|| path.with_file_name(COUNTS));
        let path = Some(beside.as_deref().unwrap_or(path)).filter(|path| path.is_file())?;
        let bytes = whole_if_json(BufReader::new(File::open(path).ok()?)).ok()??;
        Self::of(&bytes)
    }

    /// That of the stored form, without the work of reading its counts.
    fn of(bytes: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Header {
            sa_counts: u32,
            past: Past,
        }
        let header: Header = serde_json::from_slice(bytes).ok()?;
        (header.sa_counts == FORMAT).then_some(header.past)
    }

    /// Takes on the key orders of other ids, which must agree with its own.
    pub fn adopt(&mut self, orders: &[Vec<String>]) -> Result<(), AnswerError> {
        let keys = |order: &[String]| order.iter().cloned().collect::<BTreeSet<_>>();
        for order in orders {
            match self.key_orders.iter().find(|own| keys(own) == keys(order)) {
                None => self.key_orders.push(order.clone()),
                Some(own) if own == order => {}
                Some(own) => {
                    return Err(AnswerError::inputs(format!(
                        "one input orders the keys of a dict in its ids as {own:?}, and another as {order:?}: \
                         give their spaces or fields one order"
                    )));
                }
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<'a, C = Counts> {
    /// Marks the file, and gives its format.
    sa_counts: u32,
    objective: Objective,
    has_actions: bool,
    exact_names: bool,
    states: Cow<'a, [String]>,
    actions: Cow<'a, [String]>,
    past: Past,
    counts: C,
}

impl NamedCounts {
    /// No steps yet, of rewards and with actions. With `exact_names`, `1` and `1.0` are two ids.
    pub fn new(exact_names: bool) -> Self {
        Self {
            counts: Counts::new(),
            names: Vocabulary::new(exact_names),
            objective: Objective::Rewards,
            has_actions: true,
            exact_names,
            past: Past::default(),
        }
    }

    /// Adds a mark by which the live steps are known, such as a monitor's own id or the state in which its
    /// generator began. The marks are saved with the counts.
    ///
    /// Counts that share a mark are refused together, as they hold the same draws. Counts that each have marks
    /// and share none may be equal, as far as chance explains that.
    pub fn identify(&mut self, mark: &str) {
        self.past.identity.insert(mark.into());
    }

    /// Counts a live step, of the environment with the number `lane`. Unlike a step that is added to `counts`, it
    /// is known again in a log.
    ///
    /// # Errors
    ///
    /// As [`Counts::add`], and if two lanes begin with the same random outcomes.
    pub fn add(&mut self, lane: usize, step: Step) -> Result<(), AnswerError> {
        let (names, past) = (&self.names, &mut self.past);
        self.counts
            .add(step)
            .map_err(|error| names.explain(error))?;
        if let Some(episodes) = &mut past.episodes {
            episodes.add(lane as u64, &step, 1.0);
        }
        // Without states, steps that are not random at all would seem to be, so they leave no marks.
        let mut unused = BTreeSet::new();
        let marks = if past.lacks_states {
            &mut unused
        } else {
            &mut past.identity
        };
        match past.live.add(lane, step, names, marks) {
            true => Ok(()),
            false => Err(AnswerError::inputs(crate::learn::REPEATED_LUCK)),
        }
    }

    /// Counts a first state that was drawn in a `lane`, but in which no step was taken.
    pub fn add_start(&mut self, lane: usize, state: u32) {
        self.counts.add_start(state);
        if let Some(episodes) = &mut self.past.episodes {
            episodes.begin(lane as u64, state);
        }
    }

    /// Follows the episodes of the live steps too, if none has been added yet. Their returns then bound the behaviour's
    /// value, wherever the discount, the horizon and the ranges are those of this `request`.
    pub fn follow_episodes(&mut self, request: &CertifyRequest) {
        if self.counts.is_empty() {
            self.past.episodes = request.declaration().ok().as_ref().and_then(Episodes::new);
        }
    }

    /// Says that the live steps show no states or actions. Each then has the state 0 and the action 0, and only the
    /// returns prove anything. It is `false` unless [their episodes are followed](Self::follow_episodes).
    pub fn follow_only_returns(&mut self) -> bool {
        self.names.states.intern("0");
        self.names.actions.intern("0");
        (self.has_actions, self.past.lacks_states) = (false, true);
        self.past.episodes = self.past.episodes.take().map(Episodes::without_states);
        self.past.episodes.is_some()
    }

    /// Whether some of the steps showed no states.
    pub fn lacks_states(&self) -> bool {
        self.past.lacks_states
    }

    /// Notes a live step that is not counted, for a reason that does not depend on its outcome.
    pub fn leave_out(&mut self) {
        self.past.left_out += 1;
    }

    /// What its steps are known by.
    pub fn fingerprints(&self) -> SavedLogs {
        SavedLogs(self.origins())
    }

    /// The [key orders](super::CertifyRequest::key_orders) in a file of saved counts, or in that beside a
    /// certificate's table. Any other file has none.
    pub fn key_orders_at(path: &Path) -> Vec<Vec<String>> {
        Past::at(path).unwrap_or_default().key_orders
    }

    /// The stored form, which is JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut origins = self.origins();
        let share = MOST_SAMPLED_ROWS / origins.len().max(1);
        let samples = origins.iter_mut().flat_map(|origin| &mut origin.rows);
        samples.for_each(|sample| sample.truncate(share));
        let past = Past {
            origins,
            ..self.past.clone()
        };
        self.stored(past, self.counts.compact())
    }

    fn stored(&self, past: Past, counts: impl Serialize) -> Vec<u8> {
        let stored = Stored {
            sa_counts: FORMAT,
            objective: self.objective,
            has_actions: self.has_actions,
            exact_names: self.exact_names,
            states: self.names.states.names().into(),
            actions: self.names.actions.names().into(),
            past,
            counts,
        };
        // Nothing in it can fail to serialise.
        serde_json::to_vec(&stored).unwrap_or_default()
    }

    /// The logs that were counted, and one more for any steps that were added live.
    pub(super) fn origins(&self) -> Vec<CountedLog> {
        let mut origins = self.past.origins.clone();
        origins.iter_mut().for_each(|origin| origin.is_saved = true);
        let logged = origins.iter().map(|origin| origin.steps);
        let shown = self.counts.steps() - self.counts.cut_offs();
        let (steps, prints) = (
            logged.fold(shown, u64::saturating_sub),
            &self.past.live.prints,
        );
        if steps > 0 {
            let mut live = prints.origin("a live run".into(), &self.counts, &self.names);
            if live.steps != steps {
                let fingerprint = StableHash::of(&self.stored(Past::default(), &self.counts));
                (live.steps, live.fingerprint, live.totals) = (steps, fingerprint, None);
            }
            live.identity.clone_from(&self.past.identity);
            origins.push(live);
        }
        origins
    }

    /// The [`origins`](Self::origins) of the stored form.
    pub(super) fn origins_in(name: &str, bytes: &[u8]) -> Result<Vec<CountedLog>, AnswerError> {
        match Past::of(bytes) {
            Some(past) => Ok(past.origins),
            None => Ok(Self::from_bytes(name, bytes)?.origins()),
        }
    }

    /// Reads the stored form. `name` is what messages call it.
    ///
    /// # Errors
    ///
    /// If the bytes are not saved counts, are damaged, or are of a later format.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, AnswerError> {
        #[derive(Deserialize)]
        struct Header {
            sa_counts: Option<u32>,
        }
        let damaged = |why: String| {
            AnswerError::inputs(format!("{name}: not readable as saved counts: {why}"))
        };
        let header: Header =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        match header.sa_counts {
            Some(FORMAT) => {}
            Some(found) => {
                return Err(AnswerError::inputs(format!(
                    "{name}: these counts have format {found}, but this release reads only up to {FORMAT}"
                )));
            }
            None => {
                return Err(AnswerError::inputs(format!(
                    "{name}: this JSON is not saved counts, and a log is not read from JSON: save it \
                     as CSV. If it is Gymnasium's model, use solve or learn"
                )));
            }
        }
        let stored: Stored =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        let mut named = Self {
            counts: stored.counts,
            objective: stored.objective,
            has_actions: stored.has_actions,
            past: stored.past,
            ..Self::new(stored.exact_names)
        };
        let fill = |labels: &mut Labels, names: &[String]| {
            let mut places = names.iter().zip(0..);
            places.all(|(name, place)| labels.intern(name) == place)
        };
        if !(fill(&mut named.names.states, &stored.states)
            && fill(&mut named.names.actions, &stored.actions)
            && named.names_everything())
        {
            return Err(damaged("a name is missing, or listed twice".into()));
        }
        Ok(named)
    }

    pub(super) fn names_everything(&self) -> bool {
        let mut actions = self.counts.transitions().map(|seen| seen.action as usize);
        let is_named = |step: Step| {
            (step.state as usize) < self.names.states.len()
                && (step.action as usize) < self.names.actions.len()
        };
        self.counts.state_count() <= self.names.states.len()
            && self.counts.held_aside().is_none_or(is_named)
            && actions.all(|action| action < self.names.actions.len())
    }

    /// The counts in an input, or `None` if it is not JSON. Nothing of it has then been used up.
    pub(super) fn open(input: Input<'_>) -> Result<Option<Self>, AnswerError> {
        let json = match input {
            Input::Bytes { bytes, .. } => whole_if_json(bytes),
            Input::Stdin => whole_if_json(io::stdin().lock()),
            // A look into any other pipe would take its first rows away.
            Input::Path(path) if path.is_file() => {
                File::open(path).and_then(|file| whole_if_json(BufReader::new(file)))
            }
            _ => Ok(None),
        };
        let json = json.map_err(AnswerError::io(input.name()))?;
        let read = |bytes: Vec<u8>| Self::from_bytes(&input.name().to_string_lossy(), &bytes);
        json.map(read).transpose()
    }
}

fn whole_if_json(mut reader: impl BufRead) -> io::Result<Option<Vec<u8>>> {
    if !reader.fill_buf()?.trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut reader.take(sa_formats::MAX_TEXT_BYTES), &mut bytes)?;
    Ok(Some(bytes))
}

/// Stands for a state that is left out. `Counts` keeps the one number above it for itself.
pub(super) const NO_NUMBER: u32 = u32::MAX - 1;
