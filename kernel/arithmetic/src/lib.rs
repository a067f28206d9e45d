//! Arithmetic on many field elements and curve points at once. It is variable-time, which suits
//! public data; no secret key may ever enter this crate.
//!
//! The layers look only downward: `int` → `field` → `column` → `point` → `ops` → `mul`.
//!
//! `field` and `point` are generic, and compiled for each curve and backend. Everything above them
//! is compiled once: it works on whole `Column`s, and reaches their loops by dynamic dispatch.

mod backend;
mod column;
pub mod counting;
mod curve;
mod field;
pub mod int;
mod inversion;
pub mod mul;
mod ops;
mod point;
mod prefetch;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use backend::Backend;
pub use column::{Column, ROWS_IN_CACHE, Rows};
pub use curve::{Curve, Params};
pub use field::traits::MAX_LANES;
pub use ops::{ADDITIONS_PER_ROUND, CurveOps, is_on_curve, y_at};
pub use point::entries::Member;
pub use point::forms::{Affine, Jacobian};
