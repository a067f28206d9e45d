//! One residue in `N` 64-bit limbs, for any CPU.
//!
//! Bound: every value is x·R mod p, fully reduced, for the R of its `Prime`. Sums are reduced as
//! they are made.

#[cfg(target_arch = "x86_64")]
mod adx;
mod prime;
#[cfg(test)]
mod tests;

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use super::traits::{Field, Lanes, Modulus, Sum};
use super::words::{self, Multiplier, Plain};
use crate::counting;
use crate::int::Int;
use prime::{Prime, limbs};

/// A field element of one lane.
#[derive(Clone, Copy)]
pub struct Portable<M, const N: usize>([u64; N], PhantomData<M>);

impl<M: Modulus, const N: usize> Portable<M, N> {
    #[inline(always)]
    fn new(limbs: [u64; N]) -> Self {
        debug_assert_eq!(words::subtract(limbs, Prime::<M, N>::P).1, 1, "not below p");
        Self(limbs, PhantomData)
    }

    #[inline(always)]
    fn count(add: fn()) {
        if M::IS_COUNTED {
            add();
        }
    }

    /// a·b/R, for a below p and b no longer than p. `SQUARE` promises that they are equal.
    ///
    /// It is inlined where a call would add much to its cost, and not just to the build's length.
    #[inline(always)]
    fn multiply<const SQUARE: bool>(a: [u64; N], b: [u64; N]) -> Self {
        Self::count(counting::add_product);
        if Prime::<M, N>::IS_CHEAP && !M::IS_COUNTED {
            Self::product_inline::<SQUARE>(a, b)
        } else {
            Self::product_by_call::<SQUARE>(&a, &b)
        }
    }

    #[inline(never)]
    fn product_by_call<const SQUARE: bool>(a: &[u64; N], b: &[u64; N]) -> Self {
        Self::product_inline::<SQUARE>(*a, *b)
    }

    #[inline(always)]
    fn product_inline<const SQUARE: bool>(a: [u64; N], b: [u64; N]) -> Self {
        #[cfg(target_arch = "x86_64")]
        return match adx::Adx::if_detected() {
            Some(adx) => Self::product_with::<SQUARE>(adx, a, b),
            // A call wants addresses. It gets opaque copies, so that the others stay in registers.
            None => Self::new(opaque(Self::product_without_adx::<SQUARE>(opaque(a), opaque(b)).0)),
        };
        #[cfg(not(target_arch = "x86_64"))]
        Self::product_with::<SQUARE>(Plain, a, b)
    }

    /// Every product on an old CPU, and the first on a newer one.
    #[cfg(target_arch = "x86_64")]
    #[cold]
    #[inline(never)]
    fn product_without_adx<const SQUARE: bool>(a: [u64; N], b: [u64; N]) -> Self {
        adx::Adx::detect();
        Self::product_with::<SQUARE>(Plain, a, b)
    }

    #[inline(always)]
    fn product_with<const SQUARE: bool>(by: impl Multiplier, a: [u64; N], b: [u64; N]) -> Self {
        Self::new(Prime::<M, N>::reduce(by, if SQUARE { by.square(&a) } else { by.product(&a, b) }))
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn opaque<const N: usize>(mut words: [u64; N]) -> [u64; N] {
    for word in &mut words {
        *word = std::hint::black_box(*word);
    }
    words
}

impl<M: Modulus, const N: usize> Add for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (sum, carry) = words::add(self.0, other.0);
        Self::new(Prime::<M, N>::reduce_once(sum, carry))
    }
}

impl<M: Modulus, const N: usize> Sub for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = words::subtract(self.0, other.0);
        let p_if_negative = words::masked(Prime::<M, N>::P, u64::from(borrow).wrapping_neg());
        Self::new(words::add(difference, p_if_negative).0)
    }
}

impl<M: Modulus, const N: usize> Mul for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::multiply::<false>(self.0, other.0)
    }
}

impl<M: Modulus, const N: usize> Sum<Self> for Portable<M, N> {
    #[inline(always)]
    fn reduce(self) -> Self {
        self
    }
}

impl<M: Modulus, const N: usize> Field for Portable<M, N> {
    type Pair = Self;
    type Sum = Self;

    const LANES: usize = 1;
    const MODULUS: Int = M::VALUE;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        const { assert!(N == Self::WORDS) };
        work()
    }

    fn from_words(values: &[&[u64]]) -> Self {
        let value = values[0].first_chunk().expect("as many words as the modulus");
        debug_assert!(value[N - 1].leading_zeros() >= Prime::<M, N>::P[N - 1].leading_zeros());
        Self::product_by_call::<false>(&Prime::<M, N>::R_SQUARED, value)
    }

    fn push_words(self, words: &mut Vec<u64>) {
        words.extend_from_slice(&Self::product_by_call::<false>(&self.0, &limbs(&Int::ONE)).0);
    }

    #[inline(always)]
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> (Self, Self) {
        let &[x, y] = of_lane(0).as_chunks::<N>().0 else { unreachable!("a pair is stored") };
        (Self::new(x), Self::new(y))
    }

    #[inline(always)]
    fn store_pairs(x: Self, y: Self, words: &mut Vec<u64>) {
        words.extend_from_slice([x.0, y.0].as_flattened());
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::new([0; N])
    }

    #[inline(always)]
    fn one() -> Self {
        Self::new(Prime::<M, N>::R)
    }

    #[inline(always)]
    fn square(self) -> Self {
        Self::multiply::<true>(self.0, self.0)
    }

    #[inline(always)]
    fn product(self, other: Self) -> Self {
        Self::count(counting::add_product);
        Self::product_by_call::<false>(&self.0, &other.0)
    }

    #[inline(always)]
    fn unreduced_square(self) -> Self {
        self.square()
    }

    #[inline(always)]
    fn unreduced_product(pair: Self, other: Self) -> Self {
        pair * other
    }

    #[inline(always)]
    fn into_pair(self) -> Self {
        self
    }

    #[inline(always)]
    fn signed_minus(self, negative: Lanes, other: Self) -> Self {
        Self::select(negative, Self::zero() - self, self) - other
    }

    #[inline(always)]
    fn times<const K: u64>(self) -> Self {
        let Some(top_bit) = K.checked_ilog2() else { return Self::zero() };
        let mut multiple = self;
        for bit in (0..top_bit).rev() {
            multiple = multiple + multiple;
            if K >> bit & 1 == 1 {
                multiple = multiple + self;
            }
        }
        multiple
    }

    fn invert(self) -> Self {
        Self::count(counting::add_inversion);
        self.invert_first_lane()
    }

    #[inline(always)]
    fn zero_lanes(self) -> Lanes {
        Lanes::from(self.0.iter().all(|&limb| limb == 0))
    }

    #[inline(always)]
    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self {
        Self::new(std::array::from_fn(|i| {
            select_unpredictable(lanes == 1, inside.0[i], outside.0[i])
        }))
    }
}
