//! Scalar multiplication: by combs in affine rounds, by buckets, or one point at a time.

pub mod comb;
mod digits;
pub mod lists;
pub mod pippenger;
pub mod store;
pub mod straus;
pub mod sums;
pub mod table;
