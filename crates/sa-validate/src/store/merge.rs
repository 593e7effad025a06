use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sa_answers::AnswerError;

use super::{Folder, Results, Saved, Shard, folder::shard_files};
use crate::ValidateError;

/// Merges the shards in `sources`, each a folder or a shard file, into exactly the results of the
/// unsharded run. With `out`, it leaves there what that run would have.
///
/// # Errors
///
/// If a shard is missing, repeated, unfinished, damaged or from another study. The error names it.
pub fn merge(
    sources: &[PathBuf],
    out: Option<&Path>,
    force: bool,
) -> Result<Results, ValidateError> {
    let mut whole: Option<(Saved, PathBuf)> = None;
    let mut seen = BTreeMap::new();
    for source in sources {
        let files = if source.is_file() {
            vec![source.clone()]
        } else {
            shard_files(source)?
        };
        if files.is_empty() {
            return Err(ValidateError::NoShards {
                path: source.clone(),
            });
        }
        for path in files {
            let saved = Saved::read(&path)?;
            let shard = saved.shard;
            if let Some((all, first)) = &whole
                && (&all.fingerprint, all.shard.count()) != (&saved.fingerprint, shard.count())
            {
                let first = first.clone();
                return Err(ValidateError::ForeignShard { path, first });
            }
            if let Some(first) = seen.insert(shard.index(), path.clone()) {
                return Err(ValidateError::RepeatedShard { shard, path, first });
            }
            if !saved.is_finished() {
                return Err(ValidateError::UnfinishedShard { shard, path });
            }
            match &mut whole {
                Some((all, _)) => {
                    for (sum, case) in all.cases.iter_mut().zip(&saved.cases) {
                        sum.1.merge(&case.1)?;
                    }
                    for (case, setup) in saved.setups {
                        // An older shard may say less of the same case.
                        if all.setups.get(&case).is_none_or(|kept| kept.run.is_none()) {
                            all.setups.insert(case, setup);
                        }
                    }
                }
                None => whole = Some((saved, path)),
            }
        }
    }
    let (mut whole, _) = whole.ok_or(AnswerError::Missing {
        key: "sources",
        why: "to find the shards in",
    })?;
    let count = whole.shard.count();
    let missing = (1..=count)
        .filter(|index| !seen.contains_key(index))
        .take(20);
    let shards = missing
        .map(|index| Shard::new(index, count))
        .collect::<Result<Vec<_>, _>>()?;
    if !shards.is_empty() {
        return Err(ValidateError::MissingShards {
            shards,
            count: count - seen.len() as u64,
        });
    }
    whole.shard = Shard::WHOLE;
    let results = Results::judge(&whole);
    if let Some(out) = out {
        Folder::claim(out, &mut whole, force, &[])?.publish(&results)?;
    }
    Ok(results)
}
