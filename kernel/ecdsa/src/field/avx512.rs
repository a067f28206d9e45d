//! The AVX-512 instructions that the IFMA field needs, behind a safe type.
//!
//! Its methods may run only on a CPU that has them. The crate keeps that rule in one place: the IFMA
//! field is the only user of `Vector`, and `backend::dispatch` is the only code that names that
//! field, for a `Backend` that `is_supported` allowed. Nothing here is exported.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::Lanes;

/// Registers in a `Vector`. One multiplication is a long chain of dependent instructions; two
/// interleaved ones keep the multipliers busy.
const REGISTERS: usize = 2;
pub const LANES: usize = 8 * REGISTERS;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512ifma")
        && is_x86_feature_detected!("bmi2")
}

/// Runs `work` in a function that may use these instructions, so that they can be inlined.
#[inline(always)]
pub fn compiled<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512dq,avx512ifma,bmi2")]
    fn enabled<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    debug_assert!(is_supported());
    // SAFETY: the CPU has these features (see the module's comment).
    unsafe { enabled(work) }
}

/// `LANES` 64-bit integers.
#[derive(Clone, Copy)]
pub struct Vector([__m512i; REGISTERS]);

/// Calls intrinsics that touch no memory.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: the CPU has the instructions (see the module's comment).
        unsafe { $call }
    };
}

/// The `Vector` whose register `$i` is `$call`.
macro_rules! per_register {
    (|$i:ident| $call:expr) => {{
        let mut result = Vector::ZERO;
        for $i in 0..REGISTERS {
            result.0[$i] = intrinsic!($call);
        }
        result
    }};
}

#[inline(always)]
fn mask_of(lanes: Lanes, register: usize) -> __mmask8 {
    (lanes >> (8 * register)) as __mmask8
}

impl Vector {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn from_array(lanes: [u64; LANES]) -> Self {
        // SAFETY: both types are the same number of plain bytes.
        Self(unsafe { transmute::<[u64; LANES], [__m512i; REGISTERS]>(lanes) })
    }

    #[inline(always)]
    #[cfg(debug_assertions)]
    pub const fn to_array(self) -> [u64; LANES] {
        // SAFETY: both types are the same number of plain bytes.
        unsafe { transmute::<[__m512i; REGISTERS], [u64; LANES]>(self.0) }
    }

    #[inline(always)]
    pub const fn splat(value: u64) -> Self {
        Self::from_array([value; LANES])
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        per_register!(|i| _mm512_add_epi64(self.0[i], other.0[i]))
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        per_register!(|i| _mm512_sub_epi64(self.0[i], other.0[i]))
    }

    #[inline(always)]
    pub fn times(self, factor: u64) -> Self {
        per_register!(|i| _mm512_mullo_epi64(self.0[i], _mm512_set1_epi64(factor as i64)))
    }

    /// Adds bits 0 to 51 of a·b, taking only the low 52 bits of `a` and `b`.
    #[inline(always)]
    pub fn plus_low_product(self, a: Self, b: Self) -> Self {
        per_register!(|i| _mm512_madd52lo_epu64(self.0[i], a.0[i], b.0[i]))
    }

    /// Adds bits 52 to 103 of a·b, taking only the low 52 bits of `a` and `b`.
    #[inline(always)]
    pub fn plus_high_product(self, a: Self, b: Self) -> Self {
        per_register!(|i| _mm512_madd52hi_epu64(self.0[i], a.0[i], b.0[i]))
    }

    #[inline(always)]
    pub fn and(self, mask: u64) -> Self {
        per_register!(|i| _mm512_and_si512(self.0[i], _mm512_set1_epi64(mask as i64)))
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        per_register!(|i| _mm512_or_si512(self.0[i], other.0[i]))
    }

    /// A count of 64 or more gives zero, here and in `shift_right`.
    #[inline(always)]
    pub fn shift_left(self, count: usize) -> Self {
        per_register!(|i| _mm512_sllv_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    pub fn shift_right(self, count: usize) -> Self {
        per_register!(|i| _mm512_srlv_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    pub fn shift_right_signed(self, count: usize) -> Self {
        per_register!(|i| _mm512_srav_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    pub fn select(lanes: Lanes, inside: Self, outside: Self) -> Self {
        per_register!(|i| _mm512_mask_blend_epi64(mask_of(lanes, i), outside.0[i], inside.0[i]))
    }

    #[inline(always)]
    pub fn equal_lanes(self, value: u64) -> Lanes {
        let mut lanes = 0;
        for i in 0..REGISTERS {
            let equal =
                intrinsic!(_mm512_cmpeq_epi64_mask(self.0[i], _mm512_set1_epi64(value as i64)));
            lanes |= Lanes::from(equal) << (8 * i);
        }
        lanes
    }

    /// Lane i takes the value of lane i xor `distance`.
    #[inline(always)]
    pub fn exchange(self, distance: usize) -> Self {
        let partners = intrinsic!(_mm512_xor_si512(
            _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7),
            _mm512_set1_epi64(distance as i64)
        ));
        per_register!(|i| _mm512_permutexvar_epi64(partners, self.0[i ^ (distance / 8)]))
    }

    /// Vector j of the result holds word j of each lane's slice, or zero past its end.
    /// One load per lane and a transposition beat eight gathers.
    #[inline(always)]
    pub fn load_words<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> [Self; 8] {
        let mut words = [Self::ZERO; 8];
        for register in 0..REGISTERS {
            let mut rows = [Self::ZERO.0[0]; 8];
            for (lane, row) in rows.iter_mut().enumerate() {
                let slice = of_lane(8 * register + lane);
                let present = ((1u16 << slice.len().min(8)) - 1) as __mmask8;
                // SAFETY: the mask confines the load to the slice.
                *row = unsafe { _mm512_maskz_loadu_epi64(present, slice.as_ptr().cast()) };
            }
            for (word, column) in words.iter_mut().zip(transpose(rows)) {
                word.0[register] = column;
            }
        }
        words
    }

    /// The inverse of `load_words`: eight words for each lane.
    #[inline(always)]
    pub fn words_by_lane(words: &[Self; 8]) -> [[u64; 8]; LANES] {
        let mut rows = [[Self::ZERO.0[0]; 8]; REGISTERS];
        for (register, rows) in rows.iter_mut().enumerate() {
            for (row, word) in rows.iter_mut().zip(words) {
                *row = word.0[register];
            }
            *rows = transpose(*rows);
        }
        // SAFETY: both types are the same number of plain bytes.
        unsafe { transmute::<[[__m512i; 8]; REGISTERS], [[u64; 8]; LANES]>(rows) }
    }
}

/// Transposes 8 × 8 words. Three perfect shuffles rotate a word's six index bits by three.
#[inline(always)]
fn transpose(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    let low_halves = intrinsic!(_mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11));
    let high_halves = intrinsic!(_mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15));
    for _ in 0..3 {
        let before = rows;
        for i in 0..4 {
            let (a, b) = (before[i], before[i + 4]);
            rows[2 * i] = intrinsic!(_mm512_permutex2var_epi64(a, low_halves, b));
            rows[2 * i + 1] = intrinsic!(_mm512_permutex2var_epi64(a, high_halves, b));
        }
    }
    rows
}
