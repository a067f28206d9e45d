//! Scalar multiplication: from tables in affine rounds, by a ladder, or one point at a time.

mod digits;
pub mod fixed_base;
pub mod ladder;
mod lookup;
mod rounds;
pub mod straus;
pub mod table;
