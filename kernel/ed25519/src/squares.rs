//! Tells squares by the Jacobi symbol. It runs once for each new key, and that of `crypto_bigint`
//! would take a third of the time of a never-seen key's signature.

use std::hint::select_unpredictable as select;

use crypto_bigint::U256;

/// A number's high half and low half.
type Halves = (u128, u128);

/// Whether `value`, which is not zero, is a square modulo `prime`.
pub fn is_square(value: &U256, prime: &U256) -> bool {
    let (mut a, mut n, mut flips) = (halves(value), halves(prime), 0);
    while a != (0, 0) {
        // (2/n) = −1 if n is 3 or 5 modulo 8.
        let twos = (a.1 as u64).trailing_zeros().min(63);
        flips ^= u128::from(twos) & (n.1 >> 1 ^ n.1 >> 2);
        a = (a.0 >> twos, a.1 >> twos | a.0 << 1 << (127 - twos));
        if a.1 % 2 == 1 {
            // (a/n) = (n/a), unless both are 3 modulo 4. And (a/n) = ((a − n)/n).
            let ((forward, is_less), (backward, _)) = (minus(a, n), minus(n, a));
            flips ^= u128::from(is_less) & (a.1 & n.1) >> 1;
            (a, n) = select(is_less, (backward, a), (forward, n));
        }
    }
    flips % 2 == 0
}

fn halves(number: &U256) -> Halves {
    let [a, b, c, d] = number.to_words().map(u128::from);
    (d << 64 | c, b << 64 | a)
}

/// The difference, and whether it has wrapped.
fn minus(a: Halves, b: Halves) -> (Halves, bool) {
    let (low, borrow) = a.1.overflowing_sub(b.1);
    let (high, has_wrapped) = a.0.borrowing_sub(b.0, borrow);
    ((high, low), has_wrapped)
}

#[cfg(test)]
mod tests {
    use crypto_bigint::{JacobiSymbol, Odd};

    use super::*;

    #[test]
    fn it_agrees_with_the_library() {
        let prime = U256::ONE.shl_vartime(255).wrapping_sub(&U256::from_u8(19));
        let mut value = U256::from_u8(3);
        for step in 0..20_000 {
            value = value.wrapping_mul(&U256::from_u64(0x9e37_79b9_7f4a_7c15));
            // Long runs of zeros at either end, too.
            let shifted = value.shl_vartime(step % 255);
            for value in [value, shifted, shifted.shr_vartime(step % 255)] {
                let value = value & U256::MAX.shr_vartime(1);
                let symbol = value.jacobi_symbol_vartime(&Odd::new(prime).unwrap());
                assert_eq!(
                    is_square(&value, &prime),
                    matches!(symbol, JacobiSymbol::One),
                    "{value}"
                );
            }
        }
    }
}
