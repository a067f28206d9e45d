//! The random multipliers that make a batch equation sound.

use sigfleet_arithmetic::int::{Int, from_be_bytes};

/// A bad signature passes one equation with probability at most 2⁻¹²⁸.
pub const SECURITY_BITS: usize = 128;

/// `count` odd numbers below 2^`bits`, so each has `bits` − 1 bits of chance. They come straight
/// from the operating system, after the signatures are fixed, and serve one equation only.
pub fn draw(count: usize, bits: usize) -> Vec<Int> {
    let length = bits.div_ceil(8);
    let mut bytes = vec![0; count * length];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    let odd_number = |bytes: &mut [u8]| {
        bytes[0] >>= 8 * length - bits;
        bytes[length - 1] |= 1;
        from_be_bytes(bytes).expect("shorter than n")
    };
    bytes.chunks_mut(length).map(odd_number).collect()
}
