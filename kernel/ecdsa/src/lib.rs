//! ECDSA verification of many signatures at once.
//!
//! The layers look only downward: `field` → `point` → `mul` → `verify`. All arithmetic is
//! variable-time, which suits public data; no secret key may ever enter this crate.
#![cfg_attr(not(feature = "verifier"), allow(dead_code, unused_imports))]

mod backend;
mod batch;
mod curve;
mod field;
mod int;
mod key;
mod mul;
mod point;
#[cfg(test)]
mod testing;
mod verify;

pub use backend::Backend;
pub use batch::{Batch, Signature};
pub use curve::{Curve, Params};
pub use int::{Int, from_be_bytes};
pub use key::{KeyError, PublicKey};
#[cfg(feature = "verifier")]
pub use verify::{
    Algorithm, Answer, Method, Outcome, Plan, Search, SelfTestFailed, TABLE_SIZES, TableUse,
    Verifier,
};
