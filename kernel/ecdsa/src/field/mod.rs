//! Arithmetic modulo a prime, on one value or on a vector of them.
//!
//! A `Field` value holds `LANES` independent residues. Products are field elements at once. Sums
//! and differences have their own types, which a backend may leave uncarried: a `Pair` of two
//! elements can still be multiplied by an element, and a longer `Sum` must be `reduce`d first.

pub mod column;
#[cfg(target_arch = "x86_64")]
pub mod packed;
pub mod portable;
pub mod prefetch;
mod roots;
#[cfg(target_arch = "x86_64")]
pub mod simd;
#[cfg(test)]
mod tests;
mod words;

use std::ops::{Add, Mul, Sub};

use crate::int::Int;
pub use roots::{square_roots, square_rows};

/// A set of lanes, lane 0 in the lowest bit.
pub type Lanes = u16;
pub const MOST_LANES: usize = Lanes::BITS as usize;

/// The lanes whose flag is set, from lane 0 up.
#[inline(always)]
pub fn lanes_where(flags: impl Iterator<Item = bool>) -> Lanes {
    flags.enumerate().fold(0, |lanes, (lane, flag)| lanes | Lanes::from(flag) << lane)
}

pub trait Modulus: Copy + Send + Sync + 'static {
    /// An odd prime.
    const VALUE: Int;
}

/// A sum of field elements, whose coefficients add up to at most 32 in magnitude.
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

pub trait Field:
    Copy + Mul<Output = Self> + Add<Output = Self::Pair> + Sub<Output = Self::Pair>
{
    type Pair: Sum<Self> + Mul<Self, Output = Self>;
    type Sum: Sum<Self>;

    const LANES: usize;
    const MODULUS: Int;
    /// 64-bit words in a stored element.
    const WORDS: usize = Self::MODULUS.bit_width_vartime().div_ceil(64) as usize;

    /// Runs `work` compiled for this field's instruction set. Every loop over field elements
    /// belongs inside, with the closure and all that it calls marked `#[inline(always)]`;
    /// elsewhere the arithmetic is just as correct, but many times slower.
    fn compiled<T>(work: impl FnOnce() -> T) -> T;

    /// Each lane's value may exceed the modulus, but not its bit length.
    fn from_ints<'a>(of_lane: impl Fn(usize) -> &'a Int) -> Self;
    /// Hands each lane's least residue to `take`, in lane order.
    fn to_ints(self, take: impl FnMut(Int));

    /// Loads a pair (x, y) per lane as `store_pairs` wrote it, negating y in the lanes `negate`.
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64], negate: Lanes) -> (Self, Self);
    /// Hands each lane's pair to `take`, as 2·`WORDS` words that only this field can read.
    fn store_pairs(x: Self, y: Self, take: impl FnMut(usize, &[u64]));

    fn one() -> Self;
    fn square(self) -> Self;
    fn times<const K: u64>(self) -> Self::Sum;
    /// No lane may be zero: one zero spoils all lanes.
    fn invert(self) -> Self;
    fn zero_lanes(self) -> Lanes;
    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self;

    fn splat(value: &Int) -> Self {
        Self::from_ints(|_| value)
    }

    fn first_lane(self) -> Int {
        let mut first = None;
        self.to_ints(|value| _ = first.get_or_insert(value));
        first.expect("a field has a lane")
    }

    fn is_zero_somewhere(self) -> bool {
        Self::compiled(
            #[inline(always)]
            || self.zero_lanes() != 0,
        )
    }

    #[inline(always)]
    fn negate(self) -> Self {
        (self.times::<0>() - self).reduce()
    }

    #[inline(always)]
    fn equal_lanes(self, other: Self) -> Lanes {
        (self - other).reduce().zero_lanes()
    }
}

/// Packs one integer per item into vectors. Spare lanes of the last repeat the last item, so
/// they meet no case that a real lane does not.
#[inline(always)]
pub fn pack<'a, F: Field, T>(items: &'a [T], value: impl Fn(&'a T) -> &'a Int) -> Vec<F> {
    let mut vectors = Vec::with_capacity(items.len().div_ceil(F::LANES));
    for lanes in items.chunks(F::LANES) {
        vectors.push(F::from_ints(|lane| value(&lanes[lane.min(lanes.len() - 1)])));
    }
    vectors
}

/// Inverts all `values` for the price of one inversion (Montgomery's trick). None may be zero.
pub fn invert_all<F: Field>(values: &mut [F]) {
    if values.is_empty() {
        return;
    }
    F::compiled(
        #[inline(always)]
        || {
            let mut products_before = Vec::with_capacity(values.len());
            let mut product = F::one();
            for &value in &*values {
                products_before.push(product);
                product = product * value;
            }
            let mut inverse = product.invert();
            for (value, &before) in values.iter_mut().zip(&products_before).rev() {
                (*value, inverse) = (inverse * before, inverse * *value);
            }
        },
    );
}
