//! The types that keep the bounds, and their operators.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use super::limbs::{self, carry, minus, plus, regroup, select, splat};
use super::montgomery::Montgomery;
use crate::field::simd::{Multiplier, unrolled};
use crate::field::traits::{Field, Lanes, Modulus, Sum};

/// A stored pair of the widest packed field, in the blocks of 8 words that are transposed.
type PairWords<V> = [[V; 8]; 2];

/// One residue in each lane of the vectors `V`.
#[derive(Clone, Copy)]
pub struct Packed<V, M, const L: usize>([V; L], PhantomData<M>);

/// A `Pair` or a `Sum`.
#[derive(Clone, Copy)]
pub struct Unreduced<V, M, const L: usize, const IS_PAIR: bool>([V; L], PhantomData<M>);

impl<V: Multiplier, M: Modulus, const L: usize> Packed<V, M, L> {
    const RADIX: usize = Montgomery::<V, M, L>::RADIX;

    #[inline(always)]
    fn new(limbs: [V; L]) -> Self {
        if cfg!(debug_assertions) {
            limbs::assert_carried_and_below(&limbs, Self::RADIX, &Montgomery::<V, M, L>::TWICE_P);
        }
        Self(limbs, PhantomData)
    }

    /// IFMA needs a factor's limbs carried; a signed multiplier takes them as they are.
    #[inline(always)]
    fn carried_if_ifma(limbs: [V; L]) -> [V; L] {
        if V::IS_IFMA { carry(limbs, Self::RADIX) } else { limbs }
    }

    #[inline(always)]
    fn pair(limbs: [V; L]) -> Unreduced<V, M, L, true> {
        Unreduced(Self::carried_if_ifma(limbs), PhantomData)
    }

    #[inline(always)]
    fn from_product(limbs: [V; L]) -> Self {
        Self::new(Self::carried_if_ifma(limbs))
    }

    /// From 64-bit words, for a value below 2p.
    #[inline(always)]
    fn from_word_vectors(words: &[V]) -> Self {
        let mut limbs = const { [V::ZERO; L] };
        unrolled!(for i in 0..L {
            limbs[i] = regroup(words, 64, Self::RADIX, i);
        });
        Self::new(limbs)
    }

    /// Writes the value, brought below p, as 64-bit words.
    #[inline(always)]
    fn to_word_vectors(self, words: &mut [V]) {
        let less_p = carry(minus(self.0, splat(Montgomery::<V, M, L>::PLAIN_P)), Self::RADIX);
        let least = select(less_p[L - 1].shift_right(63).equal_lanes(1), self.0, less_p);
        unrolled!(for i in 0..L {
            if i < Self::WORDS {
                words[i] = regroup(&least, Self::RADIX, 64, i);
            }
        });
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Field for Packed<V, M, L> {
    type Pair = Unreduced<V, M, L, true>;
    type Sum = Unreduced<V, M, L, false>;

    const LANES: usize = V::LANES;
    const MODULUS: crate::int::Int = M::VALUE;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        V::compiled(work)
    }

    fn from_words(values: &[&[u64]]) -> Self {
        V::compiled(
            #[inline(always)]
            || {
                let words = V::load_words(
                    #[inline(always)]
                    |lane| &values[lane.min(values.len() - 1)][..Self::WORDS],
                );
                let r_squared = Self::new(splat(Montgomery::<V, M, L>::R_SQUARED));
                Self::from_word_vectors(&words[..Self::WORDS]).product(r_squared)
            },
        )
    }

    fn push_words(self, words: &mut Vec<u64>) {
        V::compiled(
            #[inline(always)]
            || {
                let (mut vectors, mut one) = ([V::ZERO; 8], [V::ZERO; L]);
                one[0] = V::splat(1);
                self.product(Self::new(one)).to_word_vectors(&mut vectors[..Self::WORDS]);
                for lane in &V::words_by_lane(&vectors)[..V::LANES] {
                    words.extend_from_slice(&lane[..Self::WORDS]);
                }
            },
        );
    }

    #[inline(always)]
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> (Self, Self) {
        let first = V::load_words(
            #[inline(always)]
            |lane| &of_lane(lane)[..2 * Self::WORDS],
        );
        let x = Self::from_word_vectors(&first[..Self::WORDS]);
        if const { Self::WORDS <= 4 } {
            return (x, Self::from_word_vectors(&first[Self::WORDS..2 * Self::WORDS]));
        }
        // The two loads overlap. A masked one would wait for a cache line past the pair's end.
        let last = V::load_words(
            #[inline(always)]
            |lane| &of_lane(lane)[2 * Self::WORDS - 8..2 * Self::WORDS],
        );
        (x, Self::from_word_vectors(&last[8 - Self::WORDS..]))
    }

    #[inline(always)]
    fn store_pairs(x: Self, y: Self, words: &mut Vec<u64>) {
        let mut blocks: PairWords<V> = const { [[V::ZERO; 8]; 2] };
        x.to_word_vectors(&mut blocks.as_flattened_mut()[..Self::WORDS]);
        y.to_word_vectors(&mut blocks.as_flattened_mut()[Self::WORDS..2 * Self::WORDS]);
        let (first, second) = (V::words_by_lane(&blocks[0]), V::words_by_lane(&blocks[1]));
        for lane in 0..V::LANES {
            words.extend_from_slice(&[first[lane], second[lane]].as_flattened()[..2 * Self::WORDS]);
        }
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::new([V::ZERO; L])
    }

    #[inline(always)]
    fn one() -> Self {
        Self::new(splat(Montgomery::<V, M, L>::R))
    }

    #[inline(always)]
    fn square(self) -> Self {
        Self::from_product(Montgomery::<V, M, L>::square(&self.0))
    }

    #[inline(always)]
    fn product(self, other: Self) -> Self {
        V::compiled_on(
            &self,
            &other,
            #[inline(always)]
            |a, b| *a * *b,
        )
    }

    #[inline(always)]
    fn unreduced_square(self) -> Self::Sum {
        Unreduced(Montgomery::<V, M, L>::square(&self.0), PhantomData)
    }

    #[inline(always)]
    fn unreduced_product(pair: Self::Pair, other: Self) -> Self::Sum {
        Unreduced(Montgomery::<V, M, L>::product(&pair.0, &other.0), PhantomData)
    }

    #[inline(always)]
    fn into_pair(self) -> Self::Pair {
        Unreduced(self.0, PhantomData)
    }

    #[inline(always)]
    fn times<const K: u64>(mut self) -> Self::Sum {
        unrolled!(for i in 0..L {
            self.0[i] = self.0[i].times(K as i64);
        });
        Unreduced(self.0, PhantomData)
    }

    #[inline(always)]
    fn signed_minus(self, negative: Lanes, other: Self) -> Self::Pair {
        let negated = minus(splat(Montgomery::<V, M, L>::FOUR_P), self.0);
        let lifted = plus(splat(Montgomery::<V, M, L>::TWICE_P), self.0);
        Self::pair(minus(select(negative, negated, lifted), other.0))
    }

    /// Below 2p, zero is 0 or p. The first limb nearly always rules out both.
    #[inline(always)]
    fn zero_lanes(self) -> Lanes {
        let p = Montgomery::<V, M, L>::PLAIN_P;
        let (mut is_0, mut is_p) = (self.0[0].equal_lanes(0), self.0[0].equal_lanes(p[0]));
        if is_0 | is_p != 0 {
            unrolled!(for i in 0..L {
                is_0 &= self.0[i].equal_lanes(0);
                is_p &= self.0[i].equal_lanes(p[i]);
            });
        }
        is_0 | is_p
    }

    #[inline(always)]
    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self {
        Self::new(select(lanes, inside.0, outside.0))
    }

    /// Montgomery's trick across the lanes, as a butterfly: after it, each lane holds the product
    /// of all lanes in `total`, and of all the other lanes in `others`.
    fn invert(self) -> Self {
        V::compiled(
            #[inline(always)]
            || {
                let (mut total, mut others) = (self, Self::one());
                for step in 0..V::LANES.ilog2() {
                    let mut partner = total;
                    for limb in &mut partner.0 {
                        *limb = limb.exchange(1 << step);
                    }
                    (total, others) = (total.product(partner), others.product(partner));
                }
                others.product(total.invert_first_lane())
            },
        )
    }

    #[inline(always)]
    fn finished(mut self) -> Self {
        // The compiler never moves a call past a prefetch, and the barrier would copy its result.
        if const { Montgomery::<V, M, L>::IS_INLINED } {
            self.0[L - 1] = self.0[L - 1].finished();
        }
        self
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Add for Packed<V, M, L> {
    type Output = Unreduced<V, M, L, true>;

    #[inline(always)]
    fn add(self, other: Self) -> Self::Output {
        Self::pair(plus(self.0, other.0))
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Sub for Packed<V, M, L> {
    type Output = Unreduced<V, M, L, true>;

    /// Lifted by 2p, so that it is not negative.
    #[inline(always)]
    fn sub(self, other: Self) -> Self::Output {
        Self::pair(minus(plus(self.0, splat(Montgomery::<V, M, L>::TWICE_P)), other.0))
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Mul for Packed<V, M, L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::from_product(Montgomery::<V, M, L>::product(&self.0, &other.0))
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Mul<Packed<V, M, L>> for Unreduced<V, M, L, true> {
    type Output = Packed<V, M, L>;

    #[inline(always)]
    fn mul(self, other: Packed<V, M, L>) -> Packed<V, M, L> {
        Packed::from_product(Montgomery::<V, M, L>::product(&self.0, &other.0))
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
                Unreduced($on_limbs(self.0, other.0), PhantomData)
            }
        }
    };
}
sum_operator!(Add add plus <A> Packed<V, M, L>);
sum_operator!(Sub sub minus <A> Packed<V, M, L>);
sum_operator!(Add add plus <A, B> Unreduced<V, M, L, B>);
sum_operator!(Sub sub minus <A, B> Unreduced<V, M, L, B>);

impl<V: Multiplier, M: Modulus, const L: usize, const IS_PAIR: bool> Sum<Packed<V, M, L>>
    for Unreduced<V, M, L, IS_PAIR>
{
    #[inline(always)]
    fn reduce(self) -> Packed<V, M, L> {
        Packed::new(Montgomery::<V, M, L>::reduce(self.0))
    }
}
