//! Odd scalars as signed odd digits, so that no digit is zero and buckets are half as many.
//!
//! With m digits of w bits, an odd k is Σ (2bᵢ + 1 − 2ʷ)·2^(wi), where the bᵢ are the plain
//! digits of (k − 1)/2 + 2^(wm − 1).

use crate::int::Int;

/// The width of a digit, and how many digits a scalar has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub bits: usize,
    pub digits: usize,
}

impl Window {
    pub const fn new(bits: usize, scalar_bits: usize) -> Self {
        assert!(2 <= bits && bits <= 16);
        Self { bits, digits: scalar_bits.div_ceil(bits) }
    }

    /// How many magnitudes a digit can have: 1, 3, …, 2ʷ − 1.
    pub const fn magnitudes(self) -> usize {
        1 << (self.bits - 1)
    }
}

/// ±(2·`index` + 1).
#[derive(Clone, Copy)]
pub struct Digit {
    pub index: usize,
    pub is_negative: bool,
}

/// The bᵢ, little-endian.
#[derive(Clone, Copy)]
pub struct Digits([u8; Int::BYTES]);

impl Digits {
    /// For a scalar that fits the window's digits.
    #[inline(always)]
    pub fn of_odd(odd: &Int, window: Window) -> Self {
        let places = window.bits * window.digits;
        debug_assert!(odd.bit_vartime(0) && odd.bit_width_vartime() as usize <= places);
        let mut bytes: [u8; Int::BYTES] = odd.shr_vartime(1).to_le_bytes().into();
        bytes[(places - 1) / 8] |= 1 << ((places - 1) % 8);
        Self(bytes)
    }

    #[inline(always)]
    pub fn get(&self, place: usize, window: Window) -> Digit {
        let start = place * window.bits;
        let bytes = self.0[start / 8..].first_chunk().expect("spare bytes after the last digit");
        let plain = (u32::from_le_bytes(*bytes) >> (start % 8)) as usize;
        let is_negative = plain & window.magnitudes() == 0;
        let mirrored = plain ^ usize::from(is_negative).wrapping_neg();
        Digit { index: mirrored & (window.magnitudes() - 1), is_negative }
    }
}
