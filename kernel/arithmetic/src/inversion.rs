//! Modular inversion by the division steps of Bernstein and Yang, in variable time.
//!
//! From (δ, f, g) = (1, p, x), a step halves g after making it even:
//!
//! | when                | δ     | f | g         |
//! |---------------------|-------|---|-----------|
//! | g is odd, and δ > 0 | 1 − δ | g | (g − f)/2 |
//! | g is odd otherwise  | 1 + δ | f | (g + f)/2 |
//! | g is even           | 1 + δ | f | g/2       |
//!
//! f stays odd, neither outgrows p, and their common divisor is kept. Within three steps for each
//! bit of p, g is 0, and so f is ±1. The same steps modulo p take (d, e) from (0, 1) and keep
//! f ≡ d·x and g ≡ e·x, which leaves 1/x = ±d.
//!
//! The next k steps depend only on δ and the lowest k bits of f and g. So they are found in single
//! words, as a matrix, and the long numbers are touched once for each limb's worth of steps.

use std::hint::select_unpredictable;

use crate::int::{Int, bits_at, is_below, negated_inverse_word};

const LIMB_BITS: usize = 60;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;

/// The last limb is signed and may be wider; the others have `LIMB_BITS` and no sign.
type Limbs<const N: usize> = [i64; N];

/// After k steps, 2ᵏ·(f, g) is this times the former (f, g). A row's magnitudes sum to at most 2ᵏ.
type Matrix = [[i64; 2]; 2];

/// 1/`value` modulo an odd prime above it; zero for zero.
pub fn invert_mod(value: &Int, prime: &Int) -> Int {
    match prime.bit_width_vartime() {
        ..=224 => invert::<4>(value, prime),
        225..=256 => invert::<5>(value, prime),
        257..=384 => invert::<7>(value, prime),
        _ => invert::<9>(value, prime),
    }
}

/// For a `value` below a `prime` that leaves four bits of `N` limbs free.
fn invert<const N: usize>(value: &Int, prime: &Int) -> Int {
    debug_assert!(is_below(value, prime));
    debug_assert!(prime.bit_width_vartime() as usize + 4 <= N * LIMB_BITS);
    let (p, minus_inverse) = (to_limbs::<N>(prime), negated_inverse_word(prime) as i64);
    let (mut delta, mut f, mut g) = (1, p, to_limbs(value));
    let (mut d, mut e) = ([0; N], to_limbs(&Int::ONE));
    while g.iter().any(|&limb| limb != 0) {
        let [upper, lower] = limb_of_steps(&mut delta, f[0], g[0]);
        (f, g) = (combine(upper, [&f, &g]), combine(lower, [&f, &g]));

        // The multiple of p that makes the division exact is taken between ±2⁵⁹. So d and e grow
        // by at most p/2 a turn, and there are fewer than 32 turns.
        let modulo_p = |row @ [u, v]: [i64; 2]| {
            let excess = low_word(row, [d[0], e[0]]).wrapping_mul(minus_inverse);
            combine([u, v, excess << (64 - LIMB_BITS) >> (64 - LIMB_BITS)], [&d, &e, &p])
        };
        (d, e) = (modulo_p(upper), modulo_p(lower));
    }

    let mut inverse = if f[N - 1] < 0 { to_int(&d).wrapping_neg() } else { to_int(&d) };
    while inverse.bit_vartime(Int::BITS - 1) {
        inverse = inverse.wrapping_add(prime);
    }
    while !is_below(&inverse, prime) {
        inverse = inverse.wrapping_sub(prime);
    }
    inverse
}

#[inline(always)]
fn limb_of_steps(delta: &mut i64, f: i64, g: i64) -> Matrix {
    let first = half_limb_of_steps(delta, f, g);
    let [f, g] = first.map(|row| low_word(row, [f, g]) >> (LIMB_BITS / 2));
    let [[a, b], [c, d]] = first;
    half_limb_of_steps(delta, f, g).map(|[u, v]| [u * a + v * c, u * b + v * d])
}

/// So few steps that a row (u, v) fits one word, as u + v·2³².
#[inline(always)]
fn half_limb_of_steps(delta: &mut i64, mut f: i64, mut g: i64) -> Matrix {
    let (mut f_row, mut g_row) = (1i64, 1i64 << 32);
    let mut steps_left = LIMB_BITS as u32 / 2;
    loop {
        // Doubling f's row stands for halving g's.
        let halvings = g.trailing_zeros();
        if halvings >= steps_left {
            *delta += i64::from(steps_left);
            return [f_row << steps_left, g_row].map(|row| {
                let u = i64::from(row as i32);
                [u, (row - u) >> 32]
            });
        }
        (g, f_row) = (g >> halvings, f_row << halvings);
        *delta += i64::from(halvings);
        steps_left -= halvings;

        let swaps = *delta > 0;
        let make_even = |f: i64, g: i64| {
            let even = select_unpredictable(swaps, g.wrapping_sub(f), g.wrapping_add(f));
            (select_unpredictable(swaps, g, f), even)
        };
        ((f, g), (f_row, g_row)) = (make_even(f, g), make_even(f_row, g_row));
        *delta = -delta.abs();
    }
}

#[inline(always)]
fn low_word([u, v]: [i64; 2], [f, g]: [i64; 2]) -> i64 {
    u.wrapping_mul(f).wrapping_add(v.wrapping_mul(g))
}

/// Σ factor·number / 2⁶⁰, which must be whole.
#[inline(always)]
fn combine<const N: usize, const K: usize>(factors: [i64; K], numbers: [&Limbs<N>; K]) -> Limbs<N> {
    let column = |place: usize| -> i128 {
        (0..K).map(|term| i128::from(factors[term]) * i128::from(numbers[term][place])).sum()
    };
    debug_assert_eq!(column(0) as i64 & LIMB_MASK, 0);
    let (mut limbs, mut carry) = ([0; N], column(0) >> LIMB_BITS);
    for place in 1..N {
        carry += column(place);
        limbs[place - 1] = carry as i64 & LIMB_MASK;
        carry >>= LIMB_BITS;
    }
    debug_assert!(i64::try_from(carry).is_ok());
    limbs[N - 1] = carry as i64;
    limbs
}

#[inline(always)]
fn to_limbs<const N: usize>(value: &Int) -> Limbs<N> {
    std::array::from_fn(|place| bits_at(value, place * LIMB_BITS, LIMB_BITS) as i64)
}

/// In two's complement.
#[inline(always)]
fn to_int<const N: usize>(limbs: &Limbs<N>) -> Int {
    let (mut pending, mut taken) = (0i128, 0);
    Int::from_words(std::array::from_fn(|word| {
        while taken < N && taken * LIMB_BITS < (word + 1) * 64 {
            pending += i128::from(limbs[taken]) << (taken * LIMB_BITS - word * 64);
            taken += 1;
        }
        let low = pending as u64;
        pending >>= 64;
        low
    }))
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::invert_mod;
    use crate::curve::Curve;
    use crate::int::Int;
    use crate::testing::{big, int, streaky, uniform};

    fn checked_inverse(value: &BigUint, prime: &Int) -> BigUint {
        let (inverse, p) = (big(&invert_mod(&int(value), prime)), big(prime));
        assert!(inverse < p);
        assert_eq!(&inverse * value % &p, 1u8.into(), "1/{value} mod {p}");
        inverse
    }

    #[test]
    fn a_value_times_its_inverse_is_one() {
        let mut rng = StdRng::seed_from_u64(60);
        for prime in Curve::ALL.iter().flat_map(|curve| [&curve.params().p, &curve.params().n]) {
            let p = big(prime);
            let mut values = Vec::new();
            for power in (0..p.bits()).map(|bit| BigUint::from(1u8) << bit) {
                values.extend([&p - &power, &power - 1u8, &p / &power % &p, power]);
            }
            values.extend((0..500).flat_map(|_| [streaky(&mut rng, &p), uniform(&mut rng, &p)]));
            for value in values.iter().filter(|value| value.bits() > 0) {
                // The way back has the extreme value as its result.
                checked_inverse(&checked_inverse(value, prime), prime);
            }
            assert_eq!(invert_mod(&Int::ZERO, prime), Int::ZERO);
        }
    }

    #[test]
    fn every_value_of_the_toy_fields_is_inverted() {
        for prime in [&Curve::Toy.params().p, &Curve::Toy.params().n] {
            (1..prime.as_words()[0]).for_each(|value| _ = checked_inverse(&value.into(), prime));
        }
    }
}
