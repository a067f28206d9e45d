//! What every backend's field elements can do.
//!
//! A `Field` value holds `LANES` independent residues. Products are field elements at once. Sums
//! and differences have their own types, which a backend may leave unreduced: a `Pair` of two
//! elements can still be multiplied by an element, and a longer `Sum` must be `reduce`d first.

use std::ops::{Add, Mul, Sub};

use crate::int::{self, Int};
use crate::inversion::invert_mod;

/// A set of lanes, lane 0 in the lowest bit.
pub type Lanes = u16;
pub const MAX_LANES: usize = Lanes::BITS as usize;

pub trait Modulus: Copy + Send + Sync + 'static {
    /// An odd prime.
    const VALUE: Int;
    /// Whether the portable field reports its operations to `counting`.
    const IS_COUNTED: bool = false;
}

/// A sum of field elements, whose coefficients add up to at most 32 in magnitude. It may hold up
/// to three unreduced products, if the other coefficients add up to at most 16.
pub trait Sum<F: Field>:
    Copy
    + Add<F, Output = F::Sum>
    + Sub<F, Output = F::Sum>
    + Sub<F::Pair, Output = F::Sum>
    + Add<F::Sum, Output = F::Sum>
    + Sub<F::Sum, Output = F::Sum>
{
    fn reduce(self) -> F;
}

/// `LANES` residues modulo a prime.
pub trait Field:
    Copy + 'static + Mul<Output = Self> + Add<Output = Self::Pair> + Sub<Output = Self::Pair>
{
    type Pair: Sum<Self> + Mul<Self, Output = Self>;
    type Sum: Sum<Self>;

    const LANES: usize;
    const MODULUS: Int;
    /// 64-bit words in a stored element.
    const WORDS: usize = int::word_count(&Self::MODULUS);

    /// Runs `work` compiled for this field's instruction set. Every loop over field elements
    /// belongs inside, with the closure and all that it calls marked `#[inline(always)]`;
    /// elsewhere the arithmetic is just as correct, but many times slower.
    fn compiled<T>(work: impl FnOnce() -> T) -> T;

    /// From the little-endian words of one value a lane; spare lanes repeat the last value. A value
    /// may exceed the modulus, but not its bit length.
    fn from_words(values: &[&[u64]]) -> Self;
    /// Appends each lane's least residue, as `WORDS` words.
    fn push_words(self, words: &mut Vec<u64>);

    /// Loads a pair (x, y) per lane, as `store_pairs` wrote it.
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> (Self, Self);
    /// Appends each lane's pair, as 2·`WORDS` words that only this field can read.
    fn store_pairs(x: Self, y: Self, words: &mut Vec<u64>);

    fn zero() -> Self;
    fn one() -> Self;
    fn square(self) -> Self;
    /// The same as `*`, but never inlined. Outside the hottest loops, that keeps the build short.
    fn product(self, other: Self) -> Self;
    /// A square that is only added to, and so can leave its last carries to the sum.
    fn unreduced_square(self) -> Self::Sum;
    /// The same for a product.
    fn unreduced_product(pair: Self::Pair, other: Self) -> Self::Sum;
    /// The same elements, where a pair is wanted.
    fn into_pair(self) -> Self::Pair;
    fn times<const K: u64>(self) -> Self::Sum;
    /// `self` − `other`, but −`self` − `other` in the `negative` lanes.
    fn signed_minus(self, negative: Lanes, other: Self) -> Self::Pair;
    fn zero_lanes(self) -> Lanes;
    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self;
    /// No lane may be zero: one zero spoils all lanes.
    fn invert(self) -> Self;

    /// Keeps the compiler from moving the work on this value past a later prefetch.
    #[inline(always)]
    fn finished(self) -> Self {
        self
    }

    /// `value` in every lane.
    fn splat(value: &Int) -> Self {
        Self::from_words(&[value.as_words()])
    }

    fn first_lane(self) -> Int {
        let mut words = Vec::new();
        self.push_words(&mut words);
        int::from_words(&words[..Self::WORDS])
    }

    /// The inverse of the first lane, in every lane.
    fn invert_first_lane(self) -> Self {
        Self::splat(&invert_mod(&self.first_lane(), &Self::MODULUS))
    }
}
