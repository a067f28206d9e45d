//! A hint to the cache.
#![allow(unsafe_code)]

#[derive(Clone, Copy)]
pub enum Level {
    First,
    Second,
}

/// Starts to load the cache line at `address`, where the CPU has a stable way to ask.
#[inline(always)]
pub fn prefetch(address: *const u64, level: Level) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address neither faults nor writes.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match level {
            Level::First => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            Level::Second => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (address, level);
}
