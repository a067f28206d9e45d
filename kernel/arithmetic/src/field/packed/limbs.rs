//! Numbers as limbs of `radix` bits: constants, carries, and the way to and from 64-bit words.

use crate::field::simd::{Multiplier, Words, unrolled};
use crate::field::traits::Lanes;
use crate::int::{Int, bits_at};

/// Limbs in [0, 2^`radix`).
pub const fn plain<const L: usize>(value: &Int, radix: usize) -> [i64; L] {
    let mut limbs = [0; L];
    let mut i = 0;
    while i < L {
        limbs[i] = bits_at(value, radix * i, radix) as i64;
        i += 1;
    }
    limbs
}

/// Limbs within ±2^`radix`/2. The long runs of ones in a curve's prime become zeros.
pub const fn balanced<const L: usize>(value: &Int, radix: usize) -> [i64; L] {
    let mut limbs = plain(value, radix);
    let mut i = 1;
    while i < L {
        if limbs[i - 1] > 1 << (radix - 1) {
            limbs[i - 1] -= 1 << radix;
            limbs[i] += 1;
        }
        i += 1;
    }
    limbs
}

pub const fn zeros(limbs: &[i64]) -> usize {
    match limbs {
        [] => 0,
        [first, rest @ ..] => (*first == 0) as usize + zeros(rest),
    }
}

#[inline(always)]
pub fn splat<V: Words, const L: usize>(limbs: [i64; L]) -> [V; L] {
    let mut vectors = const { [V::ZERO; L] };
    unrolled!(for i in 0..L {
        vectors[i] = V::splat(limbs[i]);
    });
    vectors
}

#[inline(always)]
pub fn plus<V: Words, const L: usize>(mut limbs: [V; L], other: [V; L]) -> [V; L] {
    unrolled!(for i in 0..L {
        limbs[i] = limbs[i].plus(other[i]);
    });
    limbs
}

#[inline(always)]
pub fn minus<V: Words, const L: usize>(mut limbs: [V; L], other: [V; L]) -> [V; L] {
    unrolled!(for i in 0..L {
        limbs[i] = limbs[i].minus(other[i]);
    });
    limbs
}

#[inline(always)]
pub fn select<V: Words, const L: usize>(
    lanes: Lanes,
    mut inside: [V; L],
    outside: [V; L],
) -> [V; L] {
    unrolled!(for i in 0..L {
        inside[i] = V::select(lanes, inside[i], outside[i]);
    });
    inside
}

/// Moves the excess or deficit of each limb into the next; the last takes the value's sign.
#[inline(always)]
pub fn carry<V: Words, const L: usize>(mut limbs: [V; L], radix: usize) -> [V; L] {
    unrolled!(for i in 0..L {
        if i > 0 {
            limbs[i] = limbs[i].plus(limbs[i - 1].shift_right_signed(radix));
            limbs[i - 1] = limbs[i - 1].and((1 << radix) - 1);
        }
    });
    limbs
}

/// Digit `index`, `to` bits wide, of the number whose `digits` are `from` bits wide.
#[inline(always)]
pub fn regroup<V: Words>(digits: &[V], from: usize, to: usize, index: usize) -> V {
    let (first, skipped) = (index * to / from, index * to % from);
    let mut digit = digits[first].shift_right(skipped);
    for next in 1..4 {
        if first + next < digits.len() && next * from - skipped < to {
            digit = digit.or(digits[first + next].shift_left(next * from - skipped));
        }
    }
    digit.and((u64::MAX >> (64 - to)) as i64)
}

/// Panics unless each limb of each lane has at most `radix` bits, and each value is below `limit`.
pub fn assert_carried_and_below<V: Multiplier>(limbs: &[V], radix: usize, limit: &[i64]) {
    V::compiled(
        #[inline(always)]
        || {
            let mut over = V::ZERO;
            for (limb, &limit) in limbs.iter().zip(limit) {
                assert!(is_zero(limb.shift_right(radix)), "a limb has more than {radix} bits");
                over = over.shift_right_signed(radix).plus(limb.minus(V::splat(limit)));
            }
            assert!(is_zero(over.shift_right(63).minus(V::splat(1))), "a value exceeds its bound");
        },
    );
}

/// Panics unless the last limb lies in [−2^`top_bits`, 2^`top_bits`), and the others likewise.
pub fn assert_within<V: Multiplier>(limbs: &[V], bits: usize, top_bits: usize) {
    V::compiled(
        #[inline(always)]
        || {
            for (i, limb) in limbs.iter().enumerate() {
                let bits = if i + 1 == limbs.len() { top_bits } else { bits };
                let excess = limb.plus(V::splat(1 << bits)).shift_right(bits + 1);
                assert!(is_zero(excess), "limb {i} of a sum exceeds {bits} bits");
            }
        },
    );
}

#[inline(always)]
fn is_zero<V: Words>(vector: V) -> bool {
    vector.equal_lanes(0).count_ones() as usize == V::LANES
}
