//! Large tables, on huge pages where Linux offers them.
//!
//! A table that is filled once costs a fault for every page, and one that is read at random misses the
//! cache of page addresses. Huge pages take about a fifth off the time to read or solve a large model.

/// An empty vector with room for so many entries.
pub(crate) fn with_capacity<T>(capacity: usize) -> Vec<T> {
    advised(Vec::with_capacity(capacity))
}

pub(crate) fn zeros(length: usize) -> Vec<f64> {
    advised(vec![0.0; length])
}

fn advised<T>(table: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let first = table.as_ptr().cast::<u8>();
        let skipped = first.align_offset(HUGE_PAGE);
        let bytes = (table.capacity() * size_of::<T>()).saturating_sub(skipped);
        if bytes >= HUGE_PAGE {
            let (start, length) = (first.wrapping_add(skipped), bytes - bytes % HUGE_PAGE);
            #[allow(
                unsafe_code,
                reason = "there is no safe way to advise on a vector's memory"
            )]
            // SAFETY: the range is inside the vector's allocation, and this advice changes neither its
            // contents nor its mapping. If it is refused, the pages stay small.
            unsafe {
                libc::madvise(start.cast_mut().cast(), length, libc::MADV_HUGEPAGE);
            }
        }
    }
    table
}
