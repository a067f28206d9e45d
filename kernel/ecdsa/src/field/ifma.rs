//! A vector of residues in `L` 52-bit limbs, on AVX-512 IFMA.
//!
//! The radix is the width of IFMA's multiplier, which ignores higher bits without a sign. So the
//! two types keep these bounds, asserted in debug builds, with R = 2^(52L) > 4p:
//!
//! | Type      | Limbs                     | Value                  |
//! |-----------|---------------------------|------------------------|
//! | `Ifma`    | in [0, 2⁵²)               | ≡ x·R, in [0, 2p)      |
//! | `IfmaSum` | signed, in (−2⁵⁷, 2⁵⁷)    | ≡ x·R, in (−64p, 64p)  |
//!
//! p must lie just below a power of two, as for the NIST and Koblitz curves: see `reduce`.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

pub use super::avx512::is_supported;
use super::avx512::{self, LANES, Vector};
use super::{Field, Lanes, Modulus, Sum};
use crate::int::{self, Int};

const RADIX: usize = 52;
const LIMB_MASK: u64 = (1 << RADIX) - 1;
/// Room for a stored pair of the widest vector field, in the blocks of 8 words that are transposed.
type PairWords = [[Vector; 8]; 2];

#[derive(Clone, Copy)]
pub struct Ifma<M, const L: usize>([Vector; L], PhantomData<M>);

#[derive(Clone, Copy)]
pub struct IfmaSum<M, const L: usize>([Vector; L], PhantomData<M>);

const fn limbs<const L: usize>(value: &Int) -> [u64; L] {
    let mut limbs = [0; L];
    let mut i = 0;
    while i < L {
        limbs[i] = int::bits_at(value, RADIX * i, RADIX);
        i += 1;
    }
    limbs
}

/// Moves the excess or deficit of each limb into the next; the last takes the value's sign.
#[inline(always)]
fn carry<const L: usize>(mut limbs: [Vector; L]) -> [Vector; L] {
    for i in 1..L {
        limbs[i] = limbs[i].plus(limbs[i - 1].shift_right_signed(RADIX));
        limbs[i - 1] = limbs[i - 1].and(LIMB_MASK);
    }
    limbs
}

/// Digit `index`, `to` bits wide, of the number whose `digits` are `from` bits wide.
#[inline(always)]
fn regroup(digits: &[Vector], from: usize, to: usize, index: usize) -> Vector {
    let (first, skipped) = (index * to / from, index * to % from);
    let mut digit = digits[first].shift_right(skipped);
    for next in 1..3 {
        if first + next < digits.len() && next * from - skipped < to {
            digit = digit.or(digits[first + next].shift_left(next * from - skipped));
        }
    }
    digit.and(u64::MAX >> (64 - to))
}

impl<M: Modulus, const L: usize> Ifma<M, L> {
    const P: [u64; L] = limbs(&M::VALUE);
    const P_PLUS_ONE: [u64; L] = limbs(&M::VALUE.wrapping_add(&Int::ONE));
    const MINUS_INVERSE: u64 = int::negated_inverse_word(&M::VALUE) & LIMB_MASK;
    const R: [u64; L] = limbs(&int::power_of_two(RADIX * L, &M::VALUE));
    const R_SQUARED: [u64; L] = limbs(&int::power_of_two(2 * RADIX * L, &M::VALUE));
    /// The bits of p in its last limb.
    const TOP_BITS: usize = {
        let top_bits = M::VALUE.bit_width_vartime() as usize - RADIX * (L - 1);
        assert!(10 <= top_bits && top_bits + 2 <= RADIX, "p needs another limb count");
        assert!(Self::P[L - 1] >> (top_bits - 8) == 0xff, "p is far from a power of two");
        top_bits
    };

    #[inline(always)]
    fn new(limbs: [Vector; L]) -> Self {
        #[cfg(debug_assertions)]
        assert_element_bounds(&limbs, &M::VALUE);
        Self(limbs, PhantomData)
    }

    #[inline(always)]
    fn constant(limbs: [u64; L]) -> Self {
        let mut vectors = [Vector::ZERO; L];
        for i in 0..L {
            vectors[i] = Vector::splat(limbs[i]);
        }
        Self::new(vectors)
    }

    /// From 64-bit words, for a value below 2p.
    #[inline(always)]
    fn from_words(words: &[Vector]) -> Self {
        let mut limbs = [Vector::ZERO; L];
        for (i, limb) in limbs.iter_mut().enumerate() {
            *limb = regroup(words, 64, RADIX, i);
        }
        Self::new(limbs)
    }

    /// Writes the value, brought below p, as 64-bit words.
    #[inline(always)]
    fn to_words(self, words: &mut [Vector]) {
        let less_p = carry((self - Self::constant(Self::P)).0);
        let below_p = less_p[L - 1].shift_right(63).equal_lanes(1);
        let least = Self::select(below_p, self, Self(less_p, PhantomData));
        for (i, word) in words.iter_mut().enumerate() {
            *word = regroup(&least.0, RADIX, 64, i);
        }
    }

    /// product / R mod p. A product below 4p² gives less than 4p²/R + p < 2p, and no column
    /// collects more than 4L + 1 terms of 52 bits.
    #[inline(always)]
    fn montgomery_reduce(mut product: [[Vector; L]; 2]) -> Self {
        let columns = product.as_flattened_mut();
        for i in 0..L {
            // If p ≡ −1 mod 2⁵², the multiple m is the column itself. Then m·p = m·(p + 1) − m,
            // where p + 1 has fewer limbs that are not zero, and the shift below drops the m.
            let (multiple, modulus) = if Self::MINUS_INVERSE == 1 {
                (columns[i], Self::P_PLUS_ONE)
            } else {
                let minus_inverse = Vector::splat(Self::MINUS_INVERSE);
                (Vector::ZERO.plus_low_product(columns[i], minus_inverse), Self::P)
            };
            for (j, limb) in modulus.into_iter().enumerate() {
                if limb != 0 {
                    add_product(&mut columns[i + j..], multiple, Vector::splat(limb));
                }
            }
            columns[i + 1] = columns[i + 1].plus(columns[i].shift_right(RADIX));
        }
        Self::new(carry(product[1]))
    }

    #[inline(always)]
    fn exchange(mut self, distance: usize) -> Self {
        for limb in &mut self.0 {
            *limb = limb.exchange(distance);
        }
        self
    }

    /// A product as a call, where it is rare and inlining would only grow the code.
    fn product(self, other: Self) -> Self {
        Self::compiled(
            #[inline(always)]
            || self * other,
        )
    }
}

/// Adds the 104-bit a·b to the first two `columns`.
#[inline(always)]
fn add_product(columns: &mut [Vector], a: Vector, b: Vector) {
    columns[0] = columns[0].plus_low_product(a, b);
    columns[1] = columns[1].plus_high_product(a, b);
}

impl<M: Modulus, const L: usize> Mul for Ifma<M, L> {
    type Output = Self;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "it adds indices")]
    fn mul(self, other: Self) -> Self {
        let mut product = [[Vector::ZERO; L]; 2];
        for i in 0..L {
            for j in 0..L {
                add_product(&mut product.as_flattened_mut()[i + j..], self.0[i], other.0[j]);
            }
        }
        Self::montgomery_reduce(product)
    }
}

/// Limb-wise `+` and `-`, with no carry, between elements and sums.
macro_rules! sum_operators {
    ($($left:ident $right:ident),*) => {$(
        sum_operators!($left $right Add add plus);
        sum_operators!($left $right Sub sub minus);
    )*};
    ($left:ident $right:ident $operator:ident $method:ident $on_limbs:ident) => {
        impl<M, const L: usize> $operator<$right<M, L>> for $left<M, L> {
            type Output = IfmaSum<M, L>;

            #[inline(always)]
            fn $method(mut self, other: $right<M, L>) -> IfmaSum<M, L> {
                for i in 0..L {
                    self.0[i] = self.0[i].$on_limbs(other.0[i]);
                }
                IfmaSum(self.0, PhantomData)
            }
        }
    };
}
sum_operators!(Ifma Ifma, IfmaSum Ifma, IfmaSum IfmaSum);

impl<M: Modulus, const L: usize> Sum<Ifma<M, L>> for IfmaSum<M, L> {
    /// Subtracts q·p, with q = value/2^k − 1/2 rounded down, where p ≈ 2^k. The quotient is read
    /// from the last limb alone. The others (2⁵/2¹⁰ at most) and p's distance from 2^k (64/2⁸ at
    /// most) put it off by less than 0.3, so the result lies between 0.2p and 1.8p.
    #[inline(always)]
    fn reduce(mut self) -> Ifma<M, L> {
        #[cfg(debug_assertions)]
        assert_sum_bounds(&self.0, Ifma::<M, L>::TOP_BITS);
        let top_bits = Ifma::<M, L>::TOP_BITS;
        let half = Vector::splat(1 << (top_bits - 1));
        let quotient = self.0[L - 1].minus(half).shift_right_signed(top_bits);
        for i in 0..L {
            self.0[i] = self.0[i].minus(quotient.times(Ifma::<M, L>::P[i]));
        }
        Ifma::new(carry(self.0))
    }
}

impl<M: Modulus, const L: usize> Field for Ifma<M, L> {
    type Sum = IfmaSum<M, L>;

    const LANES: usize = LANES;
    const MODULUS: Int = M::VALUE;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        avx512::compiled(work)
    }

    fn from_ints<'a>(of_lane: impl Fn(usize) -> &'a Int) -> Self {
        debug_assert!(
            (0..LANES).all(|i| of_lane(i).bit_width_vartime() <= M::VALUE.bit_width_vartime())
        );
        Self::compiled(
            #[inline(always)]
            || {
                let words = Vector::load_words(|lane| &of_lane(lane).as_words()[..Self::WORDS]);
                Self::from_words(&words[..Self::WORDS]).product(Self::constant(Self::R_SQUARED))
            },
        )
    }

    fn to_ints(self, mut take: impl FnMut(Int)) {
        Self::compiled(
            #[inline(always)]
            || {
                let mut words = [Vector::ZERO; 8];
                let plain = self.product(Self::constant(const { limbs(&Int::ONE) }));
                plain.to_words(&mut words[..Self::WORDS]);
                for lane in Vector::words_by_lane(&words) {
                    take(crypto_bigint::Uint::from_words(lane).resize());
                }
            },
        );
    }

    #[inline(always)]
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64], negate: Lanes) -> (Self, Self) {
        let mut blocks: PairWords = [[Vector::ZERO; 8]; 2];
        for (block, words) in blocks.iter_mut().enumerate().take(Self::WORDS.div_ceil(4)) {
            *words = Vector::load_words(
                #[inline(always)]
                |lane| &of_lane(lane)[8 * block..2 * Self::WORDS],
            );
        }
        let (x, y) = blocks.as_flattened()[..2 * Self::WORDS].split_at(Self::WORDS);
        let y = Self::from_words(y);
        // A stored y is below p, so p − y needs only its carries.
        let minus_y = Self::new(carry((Self::constant(Self::P) - y).0));
        (Self::from_words(x), Self::select(negate, minus_y, y))
    }

    #[inline(always)]
    fn store_pairs(x: Self, y: Self, mut take: impl FnMut(usize, &[u64])) {
        let mut blocks: PairWords = [[Vector::ZERO; 8]; 2];
        x.to_words(&mut blocks.as_flattened_mut()[..Self::WORDS]);
        y.to_words(&mut blocks.as_flattened_mut()[Self::WORDS..2 * Self::WORDS]);
        let (first, second) =
            (Vector::words_by_lane(&blocks[0]), Vector::words_by_lane(&blocks[1]));
        for lane in 0..LANES {
            take(lane, &[first[lane], second[lane]].as_flattened()[..2 * Self::WORDS]);
        }
    }

    #[inline(always)]
    fn one() -> Self {
        Self::constant(Self::R)
    }

    #[inline(always)]
    fn square(self) -> Self {
        let mut product = [[Vector::ZERO; L]; 2];
        let columns = product.as_flattened_mut();
        for i in 0..L {
            for j in 0..L {
                if i < j {
                    add_product(&mut columns[i + j..], self.0[i], self.0[j]);
                }
            }
        }
        for column in columns.iter_mut() {
            *column = column.plus(*column);
        }
        for i in 0..L {
            add_product(&mut columns[2 * i..], self.0[i], self.0[i]);
        }
        Self::montgomery_reduce(product)
    }

    #[inline(always)]
    fn times<const K: u64>(mut self) -> IfmaSum<M, L> {
        for limb in &mut self.0 {
            *limb = limb.times(K);
        }
        IfmaSum(self.0, PhantomData)
    }

    /// Montgomery's trick across the lanes, as a butterfly: after it, each lane holds the product
    /// of all lanes in `total`, and of all the other lanes in `others`.
    fn invert(self) -> Self {
        Self::compiled(
            #[inline(always)]
            || {
                let (mut total, mut others) = (self, Self::one());
                for step in 0..LANES.ilog2() {
                    let partner = total.exchange(1 << step);
                    (total, others) = (total.product(partner), others.product(partner));
                }
                others.product(Self::splat(&int::invert_mod(&total.first_lane(), &M::VALUE)))
            },
        )
    }

    /// Below 2p, zero is 0 or p. The first limb nearly always rules out both.
    #[inline(always)]
    fn zero_lanes(self) -> Lanes {
        let (mut is_0, mut is_p) = (self.0[0].equal_lanes(0), self.0[0].equal_lanes(Self::P[0]));
        if is_0 | is_p != 0 {
            for i in 1..L {
                is_0 &= self.0[i].equal_lanes(0);
                is_p &= self.0[i].equal_lanes(Self::P[i]);
            }
        }
        is_0 | is_p
    }

    #[inline(always)]
    fn select(lanes: Lanes, mut inside: Self, outside: Self) -> Self {
        for i in 0..L {
            inside.0[i] = Vector::select(lanes, inside.0[i], outside.0[i]);
        }
        Self::new(inside.0)
    }
}

#[cfg(debug_assertions)]
#[inline(never)]
fn assert_element_bounds(limbs: &[Vector], p: &Int) {
    let twice_p = p.shl_vartime(1);
    // Lanes that the limbs seen so far, from the top, do not yet show to be below 2p.
    let mut open = [true; LANES];
    for (i, limb) in limbs.iter().enumerate().rev() {
        let bound = int::bits_at(&twice_p, RADIX * i, RADIX);
        for (value, open) in limb.to_array().into_iter().zip(&mut open) {
            assert!(value <= LIMB_MASK, "limb {i} has more than 52 bits");
            assert!(!*open || value <= bound, "an element exceeds 2p");
            *open &= value == bound;
        }
    }
    assert!(!open.contains(&true), "an element is 2p");
}

#[cfg(debug_assertions)]
#[inline(never)]
fn assert_sum_bounds(limbs: &[Vector], top_bits: usize) {
    for (i, limb) in limbs.iter().enumerate() {
        let bits = if i + 1 == limbs.len() { top_bits + 6 } else { RADIX + 5 };
        let fits = |value: u64| (value as i64).unsigned_abs() < 1 << bits;
        assert!(limb.to_array().into_iter().all(fits), "limb {i} of a sum exceeds {bits} bits");
    }
}
