//! A text file, in chunks of whole lines.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{MAX_TEXT_BYTES, error::Cause};

/// Small enough for a chunk and its parsed columns to stay in the cache.
const CHUNK_BYTES: u64 = 128 << 10;

/// The part of a file that has not been read yet. It comes as UTF-8, unchecked.
pub(crate) struct Text<'a> {
    decoder: Box<dyn Read + Send + 'a>,
    /// The start of a line whose end has not been read.
    partial: Vec<u8>,
    length: u64,
    finished: bool,
    /// In bytes, or 0 if it is not known.
    pub file_length: u64,
}

impl<'a> Text<'a> {
    /// UTF-8, or UTF-16 if a byte-order mark says so.
    pub fn new(reader: impl Read + Send + 'a, file_length: u64) -> Self {
        let decoder = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(reader);
        Self {
            decoder: Box::new(decoder),
            partial: vec![],
            length: 0,
            finished: false,
            file_length,
        }
    }

    /// Sets `chunk` to some whole lines, and says whether there were any. Each has a line break.
    pub fn read_chunk(&mut self, chunk: &mut Vec<u8>) -> Result<bool, Cause> {
        chunk.clear();
        if self.finished {
            return Ok(false);
        }
        chunk.append(&mut self.partial);
        loop {
            let searched = chunk.len();
            chunk
                .try_reserve(CHUNK_BYTES as usize + 1)
                .map_err(io::Error::from)?;
            let read = (&mut self.decoder).take(CHUNK_BYTES).read_to_end(chunk)? as u64;
            self.length += read;
            if self.length > MAX_TEXT_BYTES {
                return Err(Cause::TextTooLarge);
            }
            if read < CHUNK_BYTES {
                let any = !chunk.is_empty();
                self.finished = true;
                chunk.extend((any && !chunk.ends_with(b"\n")).then_some(b'\n'));
                return Ok(any);
            }
            // The very last byte could be the first half of a CRLF. A NUL shows that this is no text.
            let fresh = &chunk[searched..chunk.len() - 1];
            let last = fresh.iter().rposition(|byte| matches!(byte, b'\n' | b'\r'));
            if let Some(last) = last.or_else(|| fresh.iter().rposition(|&byte| byte == 0)) {
                let cut = searched + last + 1;
                let cut = cut + usize::from(chunk[cut] == b'\n');
                self.partial.extend_from_slice(&chunk[cut..]);
                chunk.truncate(cut);
                return Ok(true);
            }
        }
    }

    /// Appends all that is left to `text`.
    pub fn read_all(mut self, mut text: Vec<u8>) -> Result<Vec<u8>, Cause> {
        let mut chunk = Vec::new();
        while self.read_chunk(&mut chunk)? {
            text.try_reserve(chunk.len()).map_err(io::Error::from)?;
            text.extend_from_slice(&chunk);
        }
        Ok(text)
    }
}
