//! A hash that is the same on every platform and in every version.

/// A hash that guards against accidents, not against forgery.
#[derive(Clone, Copy, Debug, Default)]
pub struct StableHash(pub u64);

impl StableHash {
    /// Adds a number.
    #[inline]
    pub fn word(&mut self, word: u64) {
        let mixed = (self.0 ^ word).wrapping_add(1);
        let mixed = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = mixed ^ (mixed >> 29);
    }

    /// Adds bytes, after their length.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u64);
        for &byte in bytes {
            self.word(byte.into());
        }
    }

    /// The hash in hexadecimal.
    pub fn spelt(self) -> String {
        format!("{:016x}", self.0)
    }

    /// The hash of these bytes alone.
    pub fn of(bytes: &[u8]) -> String {
        let mut hash = Self::default();
        hash.bytes(bytes);
        hash.spelt()
    }

    /// Another hash of them, which takes eight at a time.
    pub fn of_words(bytes: &[u8]) -> String {
        let (words, rest) = bytes.as_chunks();
        let mut hash = Self::default();
        for &word in words {
            hash.word(u64::from_le_bytes(word));
        }
        hash.bytes(rest);
        hash.spelt()
    }
}
