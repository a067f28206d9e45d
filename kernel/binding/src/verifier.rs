//! The class whose methods are in `verifying`. It stands apart, since `reading` needs it too.

use pyo3::prelude::*;

/// A verifier on one backend, with its tables.
#[pyclass(frozen)]
pub struct Verifier(pub sigfleet_ecdsa::Verifier);
