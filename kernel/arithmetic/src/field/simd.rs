//! The vector instructions that a packed field needs.

use super::traits::{Lanes, MAX_LANES};

/// Runs the block for each `$i` below `$count`, with `$i` a constant. The compiler would leave long
/// products as loops, with their columns in memory, and takes minutes to unroll the many short ones.
macro_rules! unrolled {
    (for $i:ident in 0..$count:ident $body:block) => {
        const { assert!($count <= 14) };
        unrolled!($i, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    };
    ($i:ident, $count:ident, $body:block, $($value:literal)*) => {$(
        if const { $value < $count } {
            let $i: usize = $value;
            $body
        }
    )*};
}
pub(super) use unrolled;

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
    const ZERO: Self;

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
    /// The same value, which the compiler must have computed by this point of the program.
    fn finished(self) -> Self;

    /// Vector j of the result holds word j of each lane's slice, or zero past its end.
    /// One load per lane and a transposition beat eight gathers.
    fn load_words<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> [Self; 8];
    /// The inverse of `load_words`: eight words for each of the first `LANES` lanes.
    fn words_by_lane(words: &[Self; 8]) -> [[u64; 8]; MAX_LANES];
}
