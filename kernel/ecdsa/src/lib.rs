//! ECDSA verification of many signatures at once, on the columns of `sigfleet_arithmetic`.
//!
//! Whatever the algorithm and backend, a signature holds exactly when FIPS 186-5, section 6.4.2,
//! says that it does; a batch equation errs with probability 2⁻¹²⁸. Start reading at `verifier`.
//! Ed25519 uses the same tables, through `Workload`.

mod admission;
mod batch;
mod equation;
mod groups;
mod individual;
mod key;
mod known_answers;
mod lanes;
mod multipliers;
mod outcome;
mod sizes;
mod star;
mod tables;
#[cfg(test)]
mod tests;
mod verifier;
mod workload;

pub use admission::TableUse;
pub use batch::{Batch, Signature};
pub use groups::plan::{Method, Plan, Search};
pub use key::{KeyError, PublicKey};
pub use outcome::{Answer, Outcome};
pub use sigfleet_arithmetic::counting::counted;
pub use sigfleet_arithmetic::int::{Int, from_be_bytes};
pub use sigfleet_arithmetic::{Backend, Curve, Params};
pub use sizes::TABLE_SIZES;
pub use verifier::{Algorithm, SelfTestFailed, Verifier};
pub use workload::Workload;
