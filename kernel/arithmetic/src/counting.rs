//! Counts of field operations, which are the same on any CPU. Only `Backend::COUNTING` makes them.

use std::cell::Cell;

/// What a thread has done so far, modulo p and n together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Squares too, but not those within an inversion or a root.
    pub products: u64,
    pub inversions: u64,
    /// Square roots, and tests for a square, which cost as much.
    pub roots: u64,
}

thread_local! {
    static COUNTS: Cell<Counts> = const { Cell::new(Counts { products: 0, inversions: 0, roots: 0 }) };
}

/// Runs `work`, and gives what it did.
pub fn counted<T>(work: impl FnOnce() -> T) -> (T, Counts) {
    let before = COUNTS.get();
    let (result, after) = (work(), COUNTS.get());
    let counts = Counts {
        products: after.products - before.products,
        inversions: after.inversions - before.inversions,
        roots: after.roots - before.roots,
    };
    (result, counts)
}

pub(crate) fn add_product() {
    COUNTS.set(Counts { products: COUNTS.get().products + 1, ..COUNTS.get() });
}

pub(crate) fn add_inversion() {
    COUNTS.set(Counts { inversions: COUNTS.get().inversions + 1, ..COUNTS.get() });
}

/// Counts `work` as so many roots, in place of its products.
pub(crate) fn as_roots<T>(roots: usize, work: impl FnOnce() -> T) -> T {
    let before = COUNTS.get();
    let result = work();
    if COUNTS.get() != before {
        COUNTS.set(Counts { roots: before.roots + roots as u64, ..before });
    }
    result
}
