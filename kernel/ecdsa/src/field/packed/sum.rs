//! Sums and differences, limb by limb with no carry, and their way back into the field.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use super::Packed;
use super::limbs::{self, carry, minus, plus, splat};
use crate::field::simd::Multiplier;
use crate::field::{Modulus, Sum};

/// A `Pair` or a `Sum`.
#[derive(Clone, Copy)]
pub struct Unreduced<V, M, const L: usize, const IS_PAIR: bool>([V; L], PhantomData<M>);

impl<V, M, const L: usize, const IS_PAIR: bool> Unreduced<V, M, L, IS_PAIR> {
    #[inline(always)]
    pub(super) fn new(limbs: [V; L]) -> Self {
        Self(limbs, PhantomData)
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Add for Packed<V, M, L> {
    type Output = Unreduced<V, M, L, true>;

    #[inline(always)]
    fn add(self, other: Self) -> Self::Output {
        Unreduced::new(plus(self.0, other.0))
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Sub for Packed<V, M, L> {
    type Output = Unreduced<V, M, L, true>;

    /// Lifted by 2p, so that it is not negative.
    #[inline(always)]
    fn sub(self, other: Self) -> Self::Output {
        Unreduced::new(minus(plus(self.0, splat(Self::TWICE_P)), other.0))
    }
}

/// Anything longer than a pair is a `Sum`.
macro_rules! sum_operator {
    ($operator:ident $method:ident $on_limbs:ident <$($flag:ident),*> $right:ty) => {
        impl<V: Multiplier, M, const L: usize, $(const $flag: bool),*> $operator<$right>
            for Unreduced<V, M, L, A>
        {
            type Output = Unreduced<V, M, L, false>;

            #[inline(always)]
            fn $method(self, other: $right) -> Self::Output {
                Unreduced::new($on_limbs(self.0, other.0))
            }
        }
    };
}
sum_operator!(Add add plus <A> Packed<V, M, L>);
sum_operator!(Sub sub minus <A> Packed<V, M, L>);
sum_operator!(Add add plus <A, B> Unreduced<V, M, L, B>);
sum_operator!(Sub sub minus <A, B> Unreduced<V, M, L, B>);

impl<V: Multiplier, M: Modulus, const L: usize> Mul<Packed<V, M, L>> for Unreduced<V, M, L, true> {
    type Output = Packed<V, M, L>;

    /// IFMA needs the limbs carried; a signed multiplier takes them as they are.
    #[inline(always)]
    fn mul(self, other: Packed<V, M, L>) -> Packed<V, M, L> {
        if V::IS_IFMA {
            Packed::montgomery_product(&carry(self.0, Self::Output::RADIX), &other.0)
        } else {
            Packed::montgomery_product(&self.0, &other.0)
        }
    }
}

impl<V: Multiplier, M: Modulus, const L: usize, const IS_PAIR: bool> Sum<Packed<V, M, L>>
    for Unreduced<V, M, L, IS_PAIR>
{
    /// Subtracts q·p, with q = value/2^k − 1/2 rounded down, where p ≈ 2^k. The quotient is read
    /// from the last limb alone. The others (2⁵/2¹⁰ at most) and p's distance from 2^k (64/2⁸ at
    /// most) put it off by less than 0.3, so the result lies between 0.2p and 1.8p.
    #[inline(always)]
    fn reduce(mut self) -> Packed<V, M, L> {
        let top_bits = Packed::<V, M, L>::TOP_BITS;
        if cfg!(debug_assertions) {
            limbs::assert_within(&self.0, Packed::<V, M, L>::RADIX + 5, top_bits + 6);
        }
        let half = V::splat(1 << (top_bits - 1));
        let quotient = self.0[L - 1].minus(half).shift_right_signed(top_bits);
        for i in 0..L {
            self.0[i] = self.0[i].minus(quotient.times(Packed::<V, M, L>::P[i]));
        }
        Packed::carried(self.0)
    }
}
