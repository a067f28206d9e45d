//! The peak of a piece of work on the heap, for the experiments.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

/// Until it is set, an allocation costs one load more, and no lookup of a thread's own variable.
static HAS_MEASURED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The bytes in use since the measurement began, and the most that they have been.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// The allocator calls this, so it must not allocate.
#[inline]
pub fn record(change: isize) {
    if HAS_MEASURED.load(Ordering::Relaxed) {
        let (in_use, peak) = BYTES.get();
        BYTES.set((in_use + change, peak.max(in_use + change)));
    }
}

/// Runs `work`, and gives the most bytes that it held at once on this thread.
pub fn with_peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    HAS_MEASURED.store(true, Ordering::Relaxed);
    BYTES.set((0, 0));
    let result = work();
    (result, BYTES.get().1.unsigned_abs())
}
