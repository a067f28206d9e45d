//! A vector of residues in `L` limbs, a vector per limb.
//!
//! With IFMA a limb has r = 52 bits, the width of its multiplier, which ignores higher bits without
//! a sign. Otherwise it has 29 or fewer, so that a column of products fits a word. The types keep
//! these bounds, asserted in debug builds, with R = 2^(rL) > 16p:
//!
//! | Type        | Limbs                      | Value                  |
//! |-------------|----------------------------|------------------------|
//! | `Packed`    | in [0, 2ʳ)                 | ≡ x·R, in [0, 2p)      |
//! | its `Pair`  | signed, in (−2·2ʳ, 2·2ʳ)   | ≡ x·R, in [0, 4p)      |
//! | its `Sum`   | signed, in (−32·2ʳ, 32·2ʳ) | ≡ x·R, in (−64p, 64p)  |
//!
//! p must lie just below a power of two, as for the NIST and Koblitz curves: see `reduce`.

mod limbs;
mod product;
mod sum;

use std::marker::PhantomData;

use limbs::{balanced, carry, minus, plain, regroup, splat, unrolled};
use sum::Unreduced;

use super::simd::Multiplier;
use super::{Field, Lanes, Modulus};
use crate::int::{self, Int};

/// Room for a stored pair of the widest packed field, in the blocks of 8 words that are transposed.
type PairWords<V> = [[V; 8]; 2];

#[derive(Clone, Copy)]
pub struct Packed<V, M, const L: usize>([V; L], PhantomData<M>);

impl<V: Multiplier, M: Modulus, const L: usize> Packed<V, M, L> {
    const BITS: usize = M::VALUE.bit_width_vartime() as usize;
    const RADIX: usize = if V::IS_IFMA { 52 } else { (Self::BITS + 4).div_ceil(L) };
    /// The bits of p in its last limb.
    const TOP_BITS: usize = {
        let top_bits = Self::BITS - Self::RADIX * (L - 1);
        assert!(10 <= top_bits && top_bits + 4 <= Self::RADIX, "p needs another limb count");
        assert!(int::bits_at(&M::VALUE, Self::BITS - 8, 8) == 0xff, "p is far from a power of two");
        top_bits
    };
    const P: [i64; L] = balanced(&M::VALUE, Self::RADIX);
    const TWICE_P: [i64; L] = balanced(&M::VALUE.shl_vartime(1), Self::RADIX);
    const R: [i64; L] = plain(&int::power_of_two(Self::RADIX * L, &M::VALUE), Self::RADIX);
    const R_SQUARED: [i64; L] =
        plain(&int::power_of_two(2 * Self::RADIX * L, &M::VALUE), Self::RADIX);

    #[inline(always)]
    fn new(limbs: [V; L]) -> Self {
        if cfg!(debug_assertions) {
            limbs::assert_carried_and_below(&limbs, Self::RADIX, &Self::TWICE_P);
        }
        Self(limbs, PhantomData)
    }

    #[inline(always)]
    fn carried(limbs: [V; L]) -> Self {
        Self::new(carry(limbs, Self::RADIX))
    }

    /// From 64-bit words, for a value below 2p.
    #[inline(always)]
    fn from_words(words: &[V]) -> Self {
        let mut limbs = [V::splat(0); L];
        unrolled!(for i in 0..L {
            limbs[i] = regroup(words, 64, Self::RADIX, i);
        });
        Self::new(limbs)
    }

    /// Writes the value, brought below p, as 64-bit words.
    #[inline(always)]
    fn to_words(self, words: &mut [V]) {
        let less_p = carry(minus(self.0, splat(Self::P)), Self::RADIX);
        let below_p = less_p[L - 1].shift_right(63).equal_lanes(1);
        let least = Self::select(below_p, self, Self(less_p, PhantomData));
        unrolled!(for i in 0..L {
            if i < Self::WORDS {
                words[i] = regroup(&least.0, Self::RADIX, 64, i);
            }
        });
    }

    #[inline(always)]
    fn exchange(mut self, distance: usize) -> Self {
        for limb in &mut self.0 {
            *limb = limb.exchange(distance);
        }
        self
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Field for Packed<V, M, L> {
    type Pair = Unreduced<V, M, L, true>;
    type Sum = Unreduced<V, M, L, false>;

    const LANES: usize = V::LANES;
    const MODULUS: Int = M::VALUE;

    #[inline(always)]
    fn compiled<T>(work: impl FnOnce() -> T) -> T {
        V::compiled(work)
    }

    fn from_ints<'a>(of_lane: impl Fn(usize) -> &'a Int) -> Self {
        debug_assert!((0..V::LANES).all(|i| of_lane(i).bit_width_vartime() as usize <= Self::BITS));
        V::compiled(
            #[inline(always)]
            || {
                let words = V::load_words(|lane| &of_lane(lane).as_words()[..Self::WORDS]);
                Self::from_words(&words[..Self::WORDS]).product(Self::new(splat(Self::R_SQUARED)))
            },
        )
    }

    fn to_ints(self, mut take: impl FnMut(Int)) {
        V::compiled(
            #[inline(always)]
            || {
                let mut words = [V::splat(0); 8];
                let one = Self::new(splat(const { plain(&Int::ONE, Self::RADIX) }));
                self.product(one).to_words(&mut words[..Self::WORDS]);
                for &lane in &V::words_by_lane(&words)[..V::LANES] {
                    take(crypto_bigint::Uint::from_words(lane).resize());
                }
            },
        );
    }

    #[inline(always)]
    fn load_pairs<'a>(of_lane: impl Fn(usize) -> &'a [u64], negate: Lanes) -> (Self, Self) {
        let mut blocks: PairWords<V> = [[V::splat(0); 8]; 2];
        for (block, words) in blocks.iter_mut().enumerate().take(Self::WORDS.div_ceil(4)) {
            *words = V::load_words(
                #[inline(always)]
                |lane| &of_lane(lane)[8 * block..2 * Self::WORDS],
            );
        }
        let (x, y) = blocks.as_flattened()[..2 * Self::WORDS].split_at(Self::WORDS);
        let y = Self::from_words(y);
        // A stored y is below p, so p − y needs only its carries.
        let minus_y = Self::carried(minus(splat(Self::P), y.0));
        (Self::from_words(x), Self::select(negate, minus_y, y))
    }

    #[inline(always)]
    fn store_pairs(x: Self, y: Self, mut take: impl FnMut(usize, &[u64])) {
        let mut blocks: PairWords<V> = [[V::splat(0); 8]; 2];
        x.to_words(&mut blocks.as_flattened_mut()[..Self::WORDS]);
        y.to_words(&mut blocks.as_flattened_mut()[Self::WORDS..2 * Self::WORDS]);
        let (first, second) = (V::words_by_lane(&blocks[0]), V::words_by_lane(&blocks[1]));
        for lane in 0..V::LANES {
            take(lane, &[first[lane], second[lane]].as_flattened()[..2 * Self::WORDS]);
        }
    }

    #[inline(always)]
    fn one() -> Self {
        Self::new(splat(Self::R))
    }

    #[inline(always)]
    fn square(self) -> Self {
        Self::montgomery_square(&self.0)
    }

    #[inline(always)]
    fn times<const K: u64>(mut self) -> Self::Sum {
        for limb in &mut self.0 {
            *limb = limb.times(K as i64);
        }
        Unreduced::new(self.0)
    }

    /// Montgomery's trick across the lanes, as a butterfly: after it, each lane holds the product
    /// of all lanes in `total`, and of all the other lanes in `others`.
    fn invert(self) -> Self {
        V::compiled(
            #[inline(always)]
            || {
                let (mut total, mut others) = (self, Self::one());
                for step in 0..V::LANES.ilog2() {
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
        let p: [i64; L] = const { plain(&M::VALUE, Self::RADIX) };
        let (mut is_0, mut is_p) = (self.0[0].equal_lanes(0), self.0[0].equal_lanes(p[0]));
        if is_0 | is_p != 0 {
            for (limb, p) in self.0.into_iter().zip(p).skip(1) {
                is_0 &= limb.equal_lanes(0);
                is_p &= limb.equal_lanes(p);
            }
        }
        is_0 | is_p
    }

    #[inline(always)]
    fn select(lanes: Lanes, mut inside: Self, outside: Self) -> Self {
        for i in 0..L {
            inside.0[i] = V::select(lanes, inside.0[i], outside.0[i]);
        }
        Self::new(inside.0)
    }
}
