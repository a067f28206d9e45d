//! AVX-512, with and without IFMA, behind safe types.
//!
//! A type's methods may run only on a CPU that has its instructions. The crate keeps that rule in
//! one place: only `backend.rs` names these types, for a `Backend` that `is_supported` allowed.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::simd::{Multiplier, Words};
use super::traits::{Lanes, MAX_LANES};

/// Calls intrinsics that touch no memory.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: the CPU has the instructions (see the top of this file).
        unsafe { $call }
    };
}

/// Defines `is_supported` and `compiled` from one list of features, so that they cannot differ.
macro_rules! features {
    ($($feature:tt),*) => {
        fn is_supported() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }

        #[inline(always)]
        fn compiled_on<A, T>(a: &A, b: &A, work: impl FnOnce(&A, &A) -> T) -> T {
            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            fn enabled<A, T>(a: &A, b: &A, work: impl FnOnce(&A, &A) -> T) -> T {
                work(a, b)
            }
            debug_assert!(Self::is_supported());
            // SAFETY: the CPU has these features (see the top of this file).
            unsafe { enabled(a, b, work) }
        }
    };
}

/// Eight lanes in each of one or two registers.
#[derive(Clone, Copy)]
pub struct Registers<const COUNT: usize>([__m512i; COUNT]);

/// A product of five limbs is a long chain of dependent instructions; two interleaved ones keep
/// the multipliers busy.
pub type Ifma = Registers<2>;
/// A product of nine limbs does that alone, and needs all 32 registers.
pub type Avx512 = Registers<1>;

// SAFETY: both types are 64 plain bytes.
const ZERO: __m512i = unsafe { transmute([0u64; 8]) };

/// The value whose register `$i` is `$call`. It has no loop, for the same reason as `unrolled`.
macro_rules! per_register {
    (|$i:ident| $call:expr) => {{
        let mut result = Self::ZERO;
        let $i = 0;
        result.0[$i] = intrinsic!($call);
        if const { Self::LANES > 8 } {
            let $i = Self::LANES / 8 - 1;
            result.0[$i] = intrinsic!($call);
        }
        result
    }};
}

impl Multiplier for Ifma {
    const IS_IFMA: bool = true;

    features!("avx512f", "avx512dq", "avx512bw", "avx512ifma", "bmi2");

    #[inline(always)]
    fn add_product(columns: &mut [Self], a: Self, b: Self) {
        columns[0] = per_register!(|i| _mm512_madd52lo_epu64(columns[0].0[i], a.0[i], b.0[i]));
        columns[1] = per_register!(|i| _mm512_madd52hi_epu64(columns[1].0[i], a.0[i], b.0[i]));
    }

    #[inline(always)]
    fn times(self, factor: i64) -> Self {
        per_register!(|i| _mm512_mullo_epi64(self.0[i], _mm512_set1_epi64(factor)))
    }
}

impl Multiplier for Avx512 {
    const IS_IFMA: bool = false;

    features!("avx512f", "avx512bw", "bmi2");

    #[inline(always)]
    fn add_product(columns: &mut [Self], a: Self, b: Self) {
        columns[0] = columns[0].plus(per_register!(|i| _mm512_mul_epi32(a.0[i], b.0[i])));
    }

    #[inline(always)]
    fn times(self, factor: i64) -> Self {
        per_register!(|i| _mm512_mul_epi32(self.0[i], _mm512_set1_epi64(factor)))
    }
}

impl<const COUNT: usize> Words for Registers<COUNT> {
    const LANES: usize = 8 * COUNT;
    const ZERO: Self = Self([ZERO; COUNT]);

    #[inline(always)]
    fn splat(value: i64) -> Self {
        per_register!(|_i| _mm512_set1_epi64(value))
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        per_register!(|i| _mm512_add_epi64(self.0[i], other.0[i]))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        per_register!(|i| _mm512_sub_epi64(self.0[i], other.0[i]))
    }

    #[inline(always)]
    fn and(self, mask: i64) -> Self {
        per_register!(|i| _mm512_and_si512(self.0[i], _mm512_set1_epi64(mask)))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        per_register!(|i| _mm512_or_si512(self.0[i], other.0[i]))
    }

    #[inline(always)]
    fn shift_left(self, count: usize) -> Self {
        per_register!(|i| _mm512_sllv_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    fn shift_right(self, count: usize) -> Self {
        per_register!(|i| _mm512_srlv_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    fn shift_right_signed(self, count: usize) -> Self {
        per_register!(|i| _mm512_srav_epi64(self.0[i], _mm512_set1_epi64(count as i64)))
    }

    #[inline(always)]
    fn select(lanes: Lanes, inside: Self, outside: Self) -> Self {
        per_register!(|i| _mm512_mask_blend_epi64(
            (lanes >> (8 * i)) as __mmask8,
            outside.0[i],
            inside.0[i]
        ))
    }

    #[inline(always)]
    fn equal_lanes(self, value: i64) -> Lanes {
        let mut lanes = 0;
        for i in 0..COUNT {
            let equal = intrinsic!(_mm512_cmpeq_epi64_mask(self.0[i], _mm512_set1_epi64(value)));
            lanes |= Lanes::from(equal) << (8 * i);
        }
        lanes
    }

    #[inline(always)]
    fn exchange(self, distance: usize) -> Self {
        let partners = intrinsic!(_mm512_xor_si512(
            _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7),
            _mm512_set1_epi64(distance as i64)
        ));
        per_register!(|i| _mm512_permutexvar_epi64(partners, self.0[i ^ (distance / 8)]))
    }

    #[inline(always)]
    fn finished(self) -> Self {
        per_register!(|i| opaque(self.0[i]))
    }

    #[inline(always)]
    fn load_words<'a>(of_lane: impl Fn(usize) -> &'a [u64]) -> [Self; 8] {
        let mut words = [Self::ZERO; 8];
        for register in 0..COUNT {
            let mut rows = [ZERO; 8];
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

    #[inline(always)]
    fn words_by_lane(words: &[Self; 8]) -> [[u64; 8]; MAX_LANES] {
        let mut rows = [[ZERO; 8]; MAX_LANES / 8];
        for (register, rows) in rows.iter_mut().enumerate().take(COUNT) {
            for (row, word) in rows.iter_mut().zip(words) {
                *row = word.0[register];
            }
            *rows = transpose(*rows);
        }
        // SAFETY: both types are the same number of plain bytes.
        unsafe { transmute::<[[__m512i; 8]; MAX_LANES / 8], [[u64; 8]; MAX_LANES]>(rows) }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn opaque(mut register: __m512i) -> __m512i {
    // SAFETY: it has no instruction.
    unsafe { asm!("/* {} */", inout(zmm_reg) register, options(nomem, nostack, preserves_flags)) };
    register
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
