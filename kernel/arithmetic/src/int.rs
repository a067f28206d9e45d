//! Plain integers, wide enough for every curve: the form in which values enter and leave a field.

use crypto_bigint::U576;

pub type Int = U576;

/// Reads a big-endian number; `None` if it has too many significant bytes for an `Int`.
pub fn from_be_bytes(bytes: &[u8]) -> Option<Int> {
    let mut words = [0; Int::LIMBS];
    read_be_bytes(bytes, &mut words).then(|| Int::from_words(words))
}

/// The same, into little-endian `words` that are zero. False if it does not fit them.
#[inline(always)]
pub fn read_be_bytes(bytes: &[u8], words: &mut [u64]) -> bool {
    let (padding, bytes) = bytes.split_at(bytes.len().saturating_sub(8 * words.len()));
    let (head, whole_words) = bytes.as_rchunks::<8>();
    for (word, chunk) in words.iter_mut().zip(whole_words.iter().rev()) {
        *word = u64::from_be_bytes(*chunk);
    }
    for &byte in head {
        words[whole_words.len()] = words[whole_words.len()] << 8 | u64::from(byte);
    }
    padding.iter().all(|&byte| byte == 0)
}

/// From little-endian words, no more than an `Int` has.
pub fn from_words(words: &[u64]) -> Int {
    let mut all = [0; Int::LIMBS];
    all[..words.len()].copy_from_slice(words);
    Int::from_words(all)
}

/// The 64-bit words that `value` needs.
#[inline]
pub const fn word_count(value: &Int) -> usize {
    value.bit_width_vartime().div_ceil(64) as usize
}

/// Reads a constant, in hex of any length.
pub const fn hex(digits: &str) -> Int {
    let mut words = [0; Int::LIMBS];
    let mut place = 0;
    while place < digits.len() {
        let digit = digits.as_bytes()[digits.len() - 1 - place] as char;
        let value = digit.to_digit(16).expect("a hex digit") as u64;
        words[place / 16] |= value << (place % 16 * 4);
        place += 1;
    }
    Int::from_words(words)
}

#[inline]
pub fn is_below(a: &Int, b: &Int) -> bool {
    a.cmp_vartime(b).is_lt()
}

/// a + b mod `modulus`, for a and b below it.
#[inline]
pub fn add_mod(a: &Int, b: &Int, modulus: &Int) -> Int {
    let sum = a.wrapping_add(b);
    if is_below(&sum, modulus) { sum } else { sum.wrapping_sub(modulus) }
}

/// The `count` < 64 bits of `value` from bit `start` up.
#[inline(always)]
pub const fn bits_at(value: &Int, start: usize, count: usize) -> u64 {
    let words = value.as_words();
    let word = start / 64;
    let low = if word < Int::LIMBS { words[word] } else { 0 };
    let high = if word + 1 < Int::LIMBS { words[word + 1] } else { 0 };
    let both = (high as u128) << 64 | low as u128;
    (both >> (start % 64)) as u64 & ((1 << count) - 1)
}

/// 2^`exponent` mod `modulus`, for Montgomery constants.
pub const fn power_of_two(exponent: usize, modulus: &Int) -> Int {
    let modulus = modulus.to_nz_vartime().expect("a modulus is not zero");
    let mut power = Int::ONE;
    let mut left = exponent;
    while left > 0 {
        // No modulus has more than 521 bits, so 48 more fit.
        let step = if left < 48 { left } else { 48 };
        power = power.shl_vartime(step as u32).rem_vartime(&modulus);
        left -= step;
    }
    power
}

/// −1/`modulus` mod 2⁶⁴, for Montgomery reduction.
pub const fn negated_inverse_word(modulus: &Int) -> u64 {
    let low = modulus.as_words()[0];
    let mut inverse: u64 = 1;
    // Newton's iteration doubles the number of correct bits each time.
    while low.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(inverse)));
    }
    inverse.wrapping_neg()
}
