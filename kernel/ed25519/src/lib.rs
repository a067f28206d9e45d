//! Ed25519 verification (RFC 8032) of many signatures at once, by the `lanes` method of ECDSA.
//!
//! A signature holds exactly when S < L and [S]B − [k]A encodes to the bytes of R, with k reduced
//! modulo L and no cofactor. That is how OpenSSL judges it.
//!
//! The Edwards curve is carried to its Weierstrass form (`forms`), where an addition in a round
//! takes six products, and where the combs and tables of ECDSA serve as they are.

mod batch;
mod forms;
mod key;
mod known_answer;
mod lanes;
mod squares;

pub use batch::Batch;
pub use key::{KeyError, PublicKey};
pub use known_answer::passes_self_test;
pub use lanes::verify;
