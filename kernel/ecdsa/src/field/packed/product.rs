//! Montgomery multiplication, in columns of uncarried products.
//!
//! A column must fit a signed word. With IFMA it collects at most 4L + 1 terms of 52 bits. Otherwise
//! it collects L products below 2·2²ʳ (a factor may be a `Pair`), L multiples of p's limbs
//! below 2²ʳ/2, and a carry.

use std::ops::Mul;

use super::Packed;
use super::limbs::unrolled;
use crate::field::Modulus;
use crate::field::simd::Multiplier;
use crate::int;

impl<V: Multiplier, M: Modulus, const L: usize> Packed<V, M, L> {
    /// −1/p mod 2ʳ
    const MINUS_INVERSE: i64 = {
        let column = (3 * L as u128) << (2 * Self::RADIX);
        assert!(V::IS_IFMA || column < 1 << 63, "a column may overflow");
        int::negated_inverse_word(&M::VALUE) as i64 & ((1 << Self::RADIX) - 1)
    };

    /// A product as a call, where it is rare and inlining would only grow the code.
    pub(super) fn product(self, other: Self) -> Self {
        V::compiled(
            #[inline(always)]
            || self * other,
        )
    }

    /// A long product gains nothing from inlining, and copies of it would crowd the instruction
    /// cache. Each caller's `work` is compiled once.
    #[inline(always)]
    fn inlined_if_short(
        a: &[V; L],
        b: &[V; L],
        work: impl FnOnce(&[V; L], &[V; L]) -> Self,
    ) -> Self {
        if const { V::IS_IFMA && L <= 5 && !cfg!(debug_assertions) } {
            work(a, b)
        } else {
            V::compiled_on(a, b, work)
        }
    }

    /// a·b/R mod p, for a in [0, 4p) and b in [0, 2p).
    #[inline(always)]
    pub(super) fn montgomery_product(a: &[V; L], b: &[V; L]) -> Self {
        Self::inlined_if_short(
            a,
            b,
            #[inline(always)]
            |a, b| {
                let mut product = [[V::splat(0); L]; 2];
                let columns = product.as_flattened_mut();
                unrolled!(for i in 0..L {
                    for j in 0..L {
                        V::add_product(&mut columns[i + j..], a[i], b[j]);
                    }
                    Self::clear_column(&mut columns[i..]);
                });
                Self::carried(product[1])
            },
        )
    }

    #[inline(always)]
    pub(super) fn montgomery_square(a: &[V; L]) -> Self {
        Self::inlined_if_short(
            a,
            a,
            #[inline(always)]
            |a, _| {
                let mut product = [[V::splat(0); L]; 2];
                let columns = product.as_flattened_mut();
                // The products off the diagonal count twice. IFMA has no room in a factor for that.
                unrolled!(for i in 0..L {
                    let factor = if V::IS_IFMA { a[i] } else { a[i].plus(a[i]) };
                    for j in i + 1..L {
                        V::add_product(&mut columns[i + j..], factor, a[j]);
                    }
                });
                if V::IS_IFMA {
                    for column in columns.iter_mut() {
                        *column = column.plus(*column);
                    }
                }
                unrolled!(for i in 0..L {
                    V::add_product(&mut columns[2 * i..], a[i], a[i]);
                    Self::clear_column(&mut columns[i..]);
                });
                Self::carried(product[1])
            },
        )
    }

    /// Adds the multiple m·p, with m in [0, 2ʳ), that makes the first column a multiple of 2ʳ, and
    /// carries that into the next. After L such steps, a product below 8p² has become less than
    /// 8p²/R + p < 2p.
    #[inline(always)]
    fn clear_column(columns: &mut [V]) {
        // If p ≡ −1 mod 2ʳ, then m is the column's low bits, and the shift subtracts them.
        let is_minus_one = Self::MINUS_INVERSE == 1;
        let mut m = columns[0];
        if !is_minus_one {
            let mut product = [V::splat(0); 2];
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
            let mut product = [V::splat(0); 2];
            V::add_product(&mut product, m, V::splat(-limb));
            columns[0] = columns[0].minus(product[0]);
            columns[1] = columns[1].minus(product[1]);
        }
    }
}

impl<V: Multiplier, M: Modulus, const L: usize> Mul for Packed<V, M, L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::montgomery_product(&self.0, &other.0)
    }
}
