//! One residue in `N` 64-bit limbs, for any CPU.
//!
//! Bound: every value is x·2^(64N) mod p, fully reduced. Sums are reduced as they are made.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use super::{Field, Lanes, Modulus, Sum, words};
use crate::int::{self, Int};

#[derive(Clone, Copy)]
pub struct Portable<M, const N: usize>([u64; N], PhantomData<M>);

const fn limbs<const N: usize>(value: &Int) -> [u64; N] {
    *value.as_words().first_chunk().expect("no wider than Int")
}

impl<M: Modulus, const N: usize> Portable<M, N> {
    const P: [u64; N] = limbs(&M::VALUE);
    const P_PLUS_ONE_SHIFTED: [u64; N] = limbs(&M::VALUE.wrapping_add(&Int::ONE).shr_vartime(64));
    const MINUS_INVERSE: u64 = int::negated_inverse_word(&M::VALUE);
    const R: [u64; N] = limbs(&int::power_of_two(64 * N, &M::VALUE));
    const R_SQUARED: [u64; N] = limbs(&int::power_of_two(128 * N, &M::VALUE));

    #[inline(always)]
    fn new(limbs: [u64; N]) -> Self {
        debug_assert_eq!(words::subtract(limbs, Self::P).1, 1, "not below p");
        Self(limbs, PhantomData)
    }

    /// Reduces `limbs` + `carry`·2^(64N), which is below 2p.
    #[inline(always)]
    fn reduce_once(limbs: [u64; N], carry: u8) -> Self {
        let (less_p, borrow) = words::subtract(limbs, Self::P);
        let (was_below_p, _) = words::subtract_with_borrow(carry.into(), 0, borrow);
        Self::new(words::add(less_p, words::masked(Self::P, was_below_p)).0)
    }

    /// a·b / 2^(64N) mod p, for a < p and any b.
    #[inline(always)]
    fn montgomery(a: [u64; N], b: [u64; N]) -> Self {
        // After each round, sum + overflow·2^(64N) < 2p.
        let (mut sum, mut overflow) = ([0; N], 0u8);
        for digit in b {
            let (product, product_top) = words::scale(a, digit);
            let (low, carry) = words::add(sum, product);
            let (top, first_carry) = words::add_with_carry(product_top, overflow.into(), carry);

            // Adding m·p clears the lowest word, which is shifted out.
            let shifted = words::shift_down(low, top);
            let second_carry;
            (sum, second_carry) = Self::add_shifted_multiple(shifted, low[0]);
            overflow = first_carry + second_carry;
        }
        Self::reduce_once(sum, overflow)
    }

    /// `sum` + (`low` + m·p)/2⁶⁴, for the m that makes the division exact.
    #[inline(always)]
    fn add_shifted_multiple(sum: [u64; N], low: u64) -> ([u64; N], u8) {
        if Self::MINUS_INVERSE == 1 {
            // Here p ≡ −1 mod 2⁶⁴, so m = `low`, and the quotient is m·(p + 1)/2⁶⁴.
            return words::add(sum, words::scale(Self::P_PLUS_ONE_SHIFTED, low).0);
        }
        let (multiple, top) = words::scale(Self::P, low.wrapping_mul(Self::MINUS_INVERSE));
        let (_, carry) = words::add_with_carry(low, multiple[0], 0);
        words::add_onto_carry(sum, words::shift_down(multiple, top), carry)
    }
}

impl<M: Modulus, const N: usize> Add for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (sum, carry) = words::add(self.0, other.0);
        Self::reduce_once(sum, carry)
    }
}

impl<M: Modulus, const N: usize> Sub for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = words::subtract(self.0, other.0);
        Self::new(
            words::add(difference, words::masked(Self::P, u64::from(borrow).wrapping_neg())).0,
        )
    }
}

impl<M: Modulus, const N: usize> Mul for Portable<M, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::montgomery(self.0, other.0)
    }
}

impl<M: Modulus, const N: usize> Sum<Self> for Portable<M, N> {
    #[inline(always)]
    fn reduce(self) -> Self {
        self
    }
}

impl<M: Modulus, const N: usize> Field for Portable<M, N> {
    type Sum = Self;

    const LANES: usize = 1;
    const MODULUS: Int = M::VALUE;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        const { assert!(N == Self::WORDS) };
        words::compiled(work)
    }

    fn from_ints<'a>(of_lane: impl Fn(usize) -> &'a Int) -> Self {
        debug_assert!(of_lane(0).bit_width_vartime() <= M::VALUE.bit_width_vartime());
        Self::new(Self::R_SQUARED) * Self(limbs(of_lane(0)), PhantomData)
    }

    fn to_ints(self, mut take: impl FnMut(Int)) {
        let mut words = [0; Int::LIMBS];
        words[..N].copy_from_slice(&(self * Self::new(limbs(&Int::ONE))).0);
        take(Int::from_words(words));
    }

    #[inline(always)]
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64], negate: Lanes) -> (Self, Self) {
        let &[x, y] = of_lane(0).as_chunks::<N>().0 else { unreachable!("a pair is stored") };
        let y = Self::new(y);
        (Self::new(x), Self::select(negate, y.negate(), y))
    }

    #[inline(always)]
    fn store_pairs(x: Self, y: Self, mut take: impl FnMut(usize, &[u64])) {
        take(0, [x.0, y.0].as_flattened());
    }

    #[inline(always)]
    fn one() -> Self {
        Self::new(Self::R)
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn times<const K: u64>(self) -> Self {
        let Some(top_bit) = K.checked_ilog2() else { return Self::new([0; N]) };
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
        Self::splat(&int::invert_mod(&self.first_lane(), &M::VALUE))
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
