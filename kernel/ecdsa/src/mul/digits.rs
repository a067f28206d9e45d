//! Scalars as signed odd digits, so that no digit is zero and no lane ever skips an addition.
//!
//! With m digits of w bits, an odd k is Σ (2bᵢ + 1 − 2ʷ)·2^(wi), where the bᵢ are the plain
//! digits of (k − 1)/2 + 2^(wm − 1). An even k is taken as −(n − k): complementing bᵢ negates
//! its digit. For k = 0 the digits sum to −n, so the last addition meets opposite points.

use crate::curve::Params;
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
    /// For a `scalar` below n.
    #[inline(always)]
    pub fn new(scalar: &Int, curve: &Params, window: Window) -> Self {
        let is_even = !scalar.bit_vartime(0);
        let negated = curve.n.wrapping_sub(scalar);
        let odd = std::hint::select_unpredictable(is_even, &negated, scalar);
        Self::signed(odd, is_even, window)
    }

    /// For an odd `scalar` that fits the window's digits.
    #[inline(always)]
    pub fn of_odd(scalar: &Int, window: Window) -> Self {
        Self::signed(scalar, false, window)
    }

    #[inline(always)]
    fn signed(odd: &Int, is_negative: bool, window: Window) -> Self {
        debug_assert!(
            odd.bit_vartime(0) && odd.bit_width_vartime() as usize <= window.bits * window.digits
        );
        let words = odd.as_words();
        let complement = u64::from(is_negative).wrapping_neg();
        let mut bytes = [0; Int::BYTES];
        for (i, chunk) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            let halved = words[i] >> 1 | words.get(i + 1).map_or(0, |next| next << 63);
            *chunk = (halved ^ complement).to_le_bytes();
        }
        let top = window.bits * window.digits - 1;
        bytes[top / 8] ^= 1 << (top % 8);
        Self(bytes)
    }

    #[inline(always)]
    pub fn get(&self, place: usize, window: Window) -> Digit {
        let start = place * window.bits;
        let bytes = self.0[start / 8..].first_chunk().expect("room after the last digit");
        let plain = (u32::from_le_bytes(*bytes) >> (start % 8)) as usize;
        let is_negative = plain & window.magnitudes() == 0;
        let mirrored = plain ^ usize::from(is_negative).wrapping_neg();
        Digit { index: mirrored & (window.magnitudes() - 1), is_negative }
    }
}
