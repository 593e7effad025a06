use fearless_simd::{Level, Simd};

/// A vector instruction set that this processor has. The default is the best one.
#[derive(Clone, Copy, Debug, derive_more::Display)]
#[display("{name}")]
pub struct InstructionSet {
    name: &'static str,
    level: Level,
}

impl InstructionSet {
    /// All that this processor has, the best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let known = [
            ("avx512", best.as_avx512().map(Simd::level)),
            ("avx2", best.as_avx2().map(Simd::level)),
            ("sse2", best.as_sse2().map(Simd::level)),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let known = [(
            "native",
            Some(fearless_simd::dispatch!(best, simd => Simd::level(simd))),
        )];
        let present = known
            .into_iter()
            .filter_map(|(name, level)| Some(name).zip(level));
        present.map(|(name, level)| Self { name, level }).collect()
    }

    pub(super) fn level(self) -> Level {
        self.level
    }
}

impl Default for InstructionSet {
    fn default() -> Self {
        Self::available().first().copied().unwrap_or(Self {
            name: "scalar",
            level: Level::new(),
        })
    }
}
