//! Reading a table's rows on every core, with the result of reading them in order.

use rayon::prelude::*;

use super::{
    error::Failure,
    records::next_line,
    sheet::{Cursor, Sheet},
};

/// Small enough for a piece's columns to stay in the cache until they are merged.
const PIECE_BYTES: usize = 128 << 10;

/// Cuts the rows into pieces, `parse`s them in parallel, and `merge`s the results in order.
///
/// A cut at a line break may fall inside quotes. The piece before it then runs past the cut, which
/// shows it, and the piece after it is parsed again from where that one ended.
pub(super) fn for_each<T: Send>(
    sheet: &Sheet<'_>,
    parse: impl Fn(&mut Cursor<'_>) -> Result<T, Failure> + Sync,
    mut merge: impl FnMut(T) -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let mut cuts = vec![sheet.body];
    while let Some(&last) = cuts.last().filter(|&&last| last < sheet.text.len()) {
        cuts.push(next_line(sheet.text, last + PIECE_BYTES));
    }
    let piece = |start, stop| {
        let mut rows = sheet.rows_in(start..stop);
        parse(&mut rows).map(|result| (result, rows.position()))
    };
    let ranges: Vec<_> = cuts.windows(2).map(|cut| (cut[0], cut[1])).collect();
    let mut position = sheet.body;
    let mut merge_batch = |batch: Vec<((usize, usize), _)>| {
        batch.into_iter().try_for_each(|((start, stop), parsed)| {
            let (result, end) = if start == position { parsed } else { piece(position, stop) }?;
            position = end;
            merge(result)
        })
    };
    let mut waiting = vec![];
    for batch in ranges.chunks(8 * rayon::current_num_threads()) {
        let parse_batch = || batch.par_iter().map(|&(a, b)| ((a, b), piece(a, b))).collect();
        let (merged, parsed) = rayon::join(|| merge_batch(waiting), parse_batch);
        merged?;
        waiting = parsed;
    }
    merge_batch(waiting)
}
