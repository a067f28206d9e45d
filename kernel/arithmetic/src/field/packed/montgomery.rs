//! Montgomery multiplication and reduction, on bare limbs.
//!
//! A product is collected in columns, which must fit a signed word. With IFMA a column has at most
//! 4L + 1 terms of 52 bits. Otherwise it has L products below 2·2²ʳ (a factor may be a `Pair`),
//! L multiples of p's limbs below 2²ʳ/2, and a carry.

use std::marker::PhantomData;

use super::limbs::{self, balanced, carry, plain, plus};
use crate::field::simd::{Multiplier, unrolled};
use crate::field::traits::Modulus;
use crate::int;

/// The constants and the arithmetic of one modulus, in `L` limbs that suit the multiplier `V`.
pub struct Montgomery<V, M, const L: usize>(PhantomData<(V, M)>);

impl<V: Multiplier, M: Modulus, const L: usize> Montgomery<V, M, L> {
    pub const BITS: usize = M::VALUE.bit_width_vartime() as usize;
    pub const RADIX: usize = if V::IS_IFMA { 52 } else { (Self::BITS + 4).div_ceil(L) };
    pub const PLAIN_P: [i64; L] = plain(&M::VALUE, Self::RADIX);
    pub const TWICE_P: [i64; L] = balanced(&M::VALUE.shl_vartime(1), Self::RADIX);
    pub const FOUR_P: [i64; L] = plain(&M::VALUE.shl_vartime(2), Self::RADIX);
    pub const R: [i64; L] = plain(&int::power_of_two(Self::RADIX * L, &M::VALUE), Self::RADIX);
    pub const R_SQUARED: [i64; L] =
        plain(&int::power_of_two(2 * Self::RADIX * L, &M::VALUE), Self::RADIX);

    /// IFMA is unsigned, so there a negative limb pays only if it turns others into zeros, or if it
    /// is a first limb of −1, which needs no product at all.
    const P: [i64; L] = {
        let signed = balanced(&M::VALUE, Self::RADIX);
        let is_sparser = limbs::zeros(&signed) > limbs::zeros(&Self::PLAIN_P);
        if is_sparser || signed[0] == -1 || !V::IS_IFMA { signed } else { Self::PLAIN_P }
    };
    /// −1/p mod 2ʳ
    const MINUS_INVERSE: i64 = {
        let column = (3 * L as u128) << (2 * Self::RADIX);
        assert!(V::IS_IFMA || column < 1 << 63, "a column may overflow");
        int::negated_inverse_word(&M::VALUE) as i64 & ((1 << Self::RADIX) - 1)
    };
    /// By how many bits a limb of a `Sum` may exceed the radix.
    const SPARE_BITS: usize = if V::IS_IFMA { 7 } else { 5 };
    /// The bits of p in its last limb.
    const TOP_BITS: usize = {
        let top_bits = Self::BITS - Self::RADIX * (L - 1);
        let fits = Self::SPARE_BITS + 5 <= top_bits && top_bits + 4 <= Self::RADIX;
        assert!(fits, "p needs another limb count");
        top_bits
    };

    /// A long product, as on `avx512`, is no faster inlined, and its copies would triple the time
    /// to compile.
    pub const IS_INLINED: bool = V::IS_IFMA && L <= 5 && !cfg!(debug_assertions);

    /// Unless it is inlined, each caller's `work` is compiled once.
    #[inline(always)]
    fn inlined_if_short(
        a: &[V; L],
        b: &[V; L],
        work: impl FnOnce(&[V; L], &[V; L]) -> [V; L],
    ) -> [V; L] {
        if const { Self::IS_INLINED } { work(a, b) } else { V::compiled_on(a, b, work) }
    }

    /// a·b/R mod p, below 2p, for a in [0, 4p] and b in [0, 2p). Its limbs suit a `Sum`.
    #[inline(always)]
    pub fn product(a: &[V; L], b: &[V; L]) -> [V; L] {
        Self::inlined_if_short(
            a,
            b,
            #[inline(always)]
            |a, b| {
                let mut product = const { [const { [V::ZERO; L] }; 2] };
                let columns = product.as_flattened_mut();
                unrolled!(for i in 0..L {
                    unrolled!(for j in 0..L {
                        V::add_product(&mut columns[i + j..], a[i], b[j]);
                    });
                    Self::clear_column(&mut columns[i..]);
                });
                Self::carried_unless_ifma(product[1])
            },
        )
    }

    #[inline(always)]
    pub fn square(a: &[V; L]) -> [V; L] {
        Self::inlined_if_short(
            a,
            a,
            #[inline(always)]
            |a, _| {
                let mut product = const { [const { [V::ZERO; L] }; 2] };
                let columns = product.as_flattened_mut();
                // The products off the diagonal count twice. A doubled limb is too wide for IFMA.
                unrolled!(for i in 0..L {
                    let factor = if V::IS_IFMA { a[i] } else { a[i].plus(a[i]) };
                    unrolled!(for j in 0..L {
                        if j > i {
                            V::add_product(&mut columns[i + j..], factor, a[j]);
                        }
                    });
                });
                if V::IS_IFMA {
                    product = [plus(product[0], product[0]), plus(product[1], product[1])];
                }
                let columns = product.as_flattened_mut();
                unrolled!(for i in 0..L {
                    V::add_product(&mut columns[2 * i..], a[i], a[i]);
                    Self::clear_column(&mut columns[i..]);
                });
                Self::carried_unless_ifma(product[1])
            },
        )
    }

    /// IFMA's columns are only a few bits wider than a limb; others are twice as wide.
    #[inline(always)]
    fn carried_unless_ifma(columns: [V; L]) -> [V; L] {
        if V::IS_IFMA { columns } else { carry(columns, Self::RADIX) }
    }

    /// Adds the multiple m·p, with m in [0, 2ʳ), that makes the first column a multiple of 2ʳ, and
    /// carries that into the next. After L such steps, a product below 8p² has become less than
    /// 8p²/R + p < 2p.
    #[inline(always)]
    fn clear_column(columns: &mut [V]) {
        // If p's first limb is −1, then m is the column's low bits, and the shift subtracts them.
        let is_minus_one = const { Self::P[0] == -1 };
        let mut m = columns[0];
        if !is_minus_one {
            let mut product = [V::ZERO, V::ZERO];
            V::add_product(&mut product, m, V::splat(Self::MINUS_INVERSE));
            m = product[0];
        }
        if !V::IS_IFMA {
            m = m.and((1 << Self::RADIX) - 1);
        }
        unrolled!(for j in 0..L {
            if j > 0 || !is_minus_one {
                Self::add_multiple(&mut columns[j..], m, Self::P[j]);
            }
        });
        columns[1] = columns[1].plus(columns[0].shift_right_signed(Self::RADIX));
    }

    #[inline(always)]
    fn add_multiple(columns: &mut [V], m: V, limb: i64) {
        if limb > 0 {
            V::add_product(columns, m, V::splat(limb));
        } else if limb < 0 {
            let mut product = [V::ZERO, V::ZERO];
            V::add_product(&mut product, m, V::splat(-limb));
            columns[0] = columns[0].minus(product[0]);
            columns[1] = columns[1].minus(product[1]);
        }
    }

    /// Brings a `Sum` below 2p, with its limbs carried. It subtracts q·p, where q is value/p − 1/2
    /// rounded down. As value/p is off by less than 0.3, the result lies between 0.2p and 1.8p.
    #[inline(always)]
    pub fn reduce(mut sum: [V; L]) -> [V; L] {
        if cfg!(debug_assertions) {
            limbs::assert_within(&sum, Self::RADIX + Self::SPARE_BITS, Self::TOP_BITS + 6);
        }
        let quotient = Self::quotient(sum[L - 1]);
        unrolled!(for i in 0..L {
            sum[i] = sum[i].minus(quotient.times(Self::P[i]));
        });
        carry(sum, Self::RADIX)
    }

    /// Estimates q from the last limb of a `Sum`. The other limbs would add less than 1/16.
    #[inline(always)]
    fn quotient(top: V) -> V {
        let leading_bits = const { int::bits_at(&M::VALUE, Self::BITS - 13, 13) as i64 };
        let top = top.minus(V::splat(Self::PLAIN_P[L - 1] / 2));
        if leading_bits >= 0x1ff0 {
            // p is within 2⁻⁹ of a power of two, so a shift errs by at most 64/2⁹.
            return top.shift_right_signed(Self::TOP_BITS);
        }
        // Both factors are good to 12 bits, so their product errs by about 64/2¹¹.
        let reciprocal = (1 << 25) / leading_bits;
        top.shift_right_signed(Self::TOP_BITS - 10).times(reciprocal).shift_right_signed(22)
    }
}
