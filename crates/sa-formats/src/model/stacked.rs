//! CRAAM's tables, whose column `idoutcome` stacks several models.

use foldhash::{HashMap, HashSet};

use crate::{
    Role,
    error::{Cause, Failure},
    key::Key,
    table::{Batch, Field, Kind, Table},
};

/// Picks out the rows of one model.
pub(super) struct Stacked {
    field: Field,
    wanted: Option<String>,
    /// The outcomes that have been met, as they are written and by value.
    found: Vec<String>,
    keys: HashSet<Key>,
    pairs: HashMap<[Key; 2], StackedPair>,
}

/// A state and an action that some model has.
struct StackedPair {
    line: usize,
    ids: [String; 2],
    is_in_wanted: bool,
}

impl Stacked {
    pub fn select(table: &mut Table<'_>, wanted: Option<&str>) -> Result<Option<Self>, Failure> {
        let field = match wanted {
            Some(_) => Some(table.required(Role::Outcome, Kind::Id)?),
            None => table.optional(Role::Outcome, Kind::Id)?,
        };
        Ok(field.map(|field| Self {
            field,
            wanted: wanted.map(|id| id.trim().into()),
            found: vec![],
            keys: HashSet::default(),
            pairs: HashMap::default(),
        }))
    }

    /// The rows of a batch that belong to the chosen model.
    pub fn choose(
        &mut self,
        batch: &Batch,
        state: Field,
        action: Option<Field>,
    ) -> Result<Vec<usize>, Failure> {
        let wanted = self.wanted.as_deref().map(Key::new);
        let codes = |row: usize| {
            [Some(self.field), Some(state), action].map(|f| f.map(|f| batch.ids(f).codes[row]))
        };
        let mut kept = vec![];
        let mut is_wanted = false;
        for row in 0..batch.len() {
            // The rows of one pair of one model mostly stand together.
            if row == 0 || codes(row) != codes(row - 1) {
                let id = batch.required_id(self.field, row)?;
                let key = Key::new(&id);
                is_wanted = wanted.as_ref().is_none_or(|wanted| *wanted == key);
                if self.keys.insert(key) {
                    self.found.push(id.into());
                }
                let action =
                    action.map_or(Ok("0".into()), |field| batch.required_id(field, row))?;
                let ids = [batch.required_id(state, row)?, action];
                let pair = self.pairs.entry(ids.each_ref().map(|id| Key::new(id)));
                let new = || StackedPair {
                    line: batch.line(row),
                    ids: ids.map(String::from),
                    is_in_wanted: false,
                };
                pair.or_insert_with(new).is_in_wanted |= is_wanted;
            }
            if is_wanted {
                kept.push(row);
            }
        }
        Ok(kept)
    }

    /// Refuses a choice that is missing, unknown, or that would drop a pair.
    pub fn finish(self) -> Result<(), Failure> {
        let found = self.found;
        let Some(wanted) = self.wanted else {
            if found.len() > 1 {
                return Err(Cause::SeveralOutcomes { found }.into());
            }
            return Ok(());
        };
        if !self.keys.contains(&Key::new(&wanted)) {
            return Err(Cause::UnknownOutcome { wanted, found }.into());
        }
        let dropped = self.pairs.into_values().filter(|pair| !pair.is_in_wanted);
        let Some(first) = dropped.min_by_key(|pair| pair.line) else {
            return Ok(());
        };
        let [state, action] = first.ids;
        let cause = Cause::RaggedOutcomes {
            state,
            action,
            wanted,
        };
        Err(Failure::on_line(first.line, cause))
    }
}
