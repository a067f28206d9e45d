//! Arithmetic modulo a prime: the `Field` trait, and its implementation for each backend.

#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "x86_64")]
pub mod packed;
pub mod portable;
pub mod roots;
#[cfg(target_arch = "x86_64")]
pub mod simd;
pub mod traits;
mod words;
