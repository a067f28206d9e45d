//! Scalar multiplication: from tables in affine rounds, by a ladder, by buckets, or one point at a time.

mod digits;
pub mod fixed_base;
pub mod ladder;
pub mod lists;
mod lookup;
pub mod pippenger;
mod rounds;
pub mod store;
pub mod straus;
pub mod table;
