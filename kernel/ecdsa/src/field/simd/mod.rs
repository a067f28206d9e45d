//! The vector instructions that a packed field needs, behind safe types.
//!
//! A type's methods may run only on a CPU that has its instructions. The crate keeps that rule in
//! one place: `Packed` is the only user of these types, and `backend::dispatch` is the only code
//! that names it, for a `Backend` that `is_supported` allowed. Nothing here is exported.
#![allow(unsafe_code)]

/// Calls intrinsics that touch no memory.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: the CPU has the instructions (see the comment of `simd`).
        unsafe { $call }
    };
}

/// Defines `is_supported` and `compiled` from one list of features, so that they cannot differ.
macro_rules! features {
    ($($feature:tt),*) => {
        fn is_supported() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }

        #[inline(always)]
        fn compiled_on<A, T>(a: &A, b: &A, work: impl FnOnce(&A, &A) -> T) -> T {
            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            fn enabled<A, T>(a: &A, b: &A, work: impl FnOnce(&A, &A) -> T) -> T {
                work(a, b)
            }
            debug_assert!(Self::is_supported());
            // SAFETY: the CPU has these features (see the comment of `simd`).
            unsafe { enabled(a, b, work) }
        }
    };
}

mod avx512;

pub use avx512::{Avx512, Ifma};

use super::{Lanes, MOST_LANES};

/// How a type multiplies, which decides the width of a limb.
pub trait Multiplier: Words {
    /// Whether factors are unsigned and of 52 bits, with higher bits ignored and the product split
    /// over two columns. Otherwise they are signed and of 32 bits, and a product fills one column.
    const IS_IFMA: bool;

    fn is_supported() -> bool;
    /// Runs `work` in a function that may use these instructions, so that they can be inlined.
    /// Operands that a closure captured instead would be copied at each call.
    fn compiled_on<A, T>(a: &A, b: &A, work: impl FnOnce(&A, &A) -> T) -> T;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        Self::compiled_on(
            &(),
            &(),
            #[inline(always)]
            |(), ()| work(),
        )
    }

    /// Adds a·b to the first of the `columns`, or the first two.
    fn add_product(columns: &mut [Self], a: Self, b: Self);
    /// The signed product, which must fit a word. Without IFMA, each factor must fit 32 bits.
    fn times(self, factor: i64) -> Self;
}

/// `LANES` 64-bit integers.
pub trait Words: Copy + Send + Sync + 'static {
    const LANES: usize;

    fn splat(value: i64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn and(self, mask: i64) -> Self;
    fn or(self, other: Self) -> Self;
    /// A count of 64 or more gives zero, here and in `shift_right`.
    fn shift_left(self, count: usize) -> Self;
    fn shift_right(self, count: usize) -> Self;
    fn shift_right_signed(self, count: usize) -> Self;

    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self;
    fn equal_lanes(self, value: i64) -> Lanes;
    /// Lane i takes the value of lane i xor `distance`.
    fn exchange(self, distance: usize) -> Self;

    /// Vector j of the result holds word j of each lane's slice, or zero past its end.
    /// One load per lane and a transposition beat eight gathers.
    fn load_words<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> [Self; 8];
    /// The inverse of `load_words`: eight words for each of the first `LANES` lanes.
    fn words_by_lane(words: &[Self; 8]) -> [[u64; 8]; MOST_LANES];
}
