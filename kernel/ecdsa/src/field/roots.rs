//! Square roots, by Tonelli and Shanks: one exponentiation when p ≡ 3 mod 4, and a search through
//! the 2⁹⁶-th roots of unity on P-224.

use super::Field;
use crate::int::Int;

fn power<F: Field>(base: F, exponent: &Int) -> F {
    (0..exponent.bit_width_vartime()).rev().fold(F::one(), |power, bit| {
        let squared = power.square();
        if exponent.bit_vartime(bit) { squared * base } else { squared }
    })
}

fn is_one<F: Field>(value: F) -> bool {
    value.equal_lanes(F::one()) != 0
}

/// The least k with value^(2^k) = 1, for a `value` whose order is a power of two.
fn log_order<F: Field>(value: F) -> u32 {
    let squares = std::iter::successors(Some(value), |value| Some(value.square()));
    squares.take_while(|&value| !is_one(value)).count() as u32
}

/// A square root of `value`, if it has one. For fields of one lane.
pub fn square_root<F: Field>(value: F) -> Option<F> {
    debug_assert_eq!(F::LANES, 1);
    if value.zero_lanes() != 0 {
        return Some(value);
    }
    // p − 1 = odd · 2^twos
    let even = F::MODULUS.wrapping_sub(&Int::ONE);
    let twos = even.trailing_zeros_vartime();
    let odd = even.shr_vartime(twos);

    // Throughout, root² = value · error, and each step lowers the order of `error`.
    let half_power = power(value, &odd.shr_vartime(1));
    let mut root = value * half_power;
    let mut error = root * half_power;
    let mut error_order = log_order(error);
    if error_order == 0 || error_order == twos {
        return (error_order == 0).then_some(root);
    }
    let mut unity = (2..)
        .map(|candidate| power(F::splat(&Int::from_u64(candidate)), &odd))
        .find(|&candidate| log_order(candidate) == twos)?;
    let mut unity_order = twos;
    while error_order > 0 {
        let correction = (error_order + 1..unity_order).fold(unity, |unity, _| unity.square());
        (unity, unity_order) = (correction.square(), error_order);
        root = root * correction;
        error = error * unity;
        error_order = log_order(error);
    }
    Some(root)
}
