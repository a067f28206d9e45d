//! The arithmetic.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sigfleet_ecdsa::{self as ecdsa, Algorithm, Backend, Curve};

use crate::reading::{Parsed, big_endian};

fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no {what} named {name:?} here"))
}

#[pyfunction]
pub fn curve_parameters(name: &str) -> PyResult<(&'static str, [Vec<u8>; 6])> {
    let curve = Curve::from_name(name).ok_or_else(|| unknown("curve", name))?.params();
    Ok((curve.name, [&curve.p, &curve.a, &curve.b, &curve.n, &curve.gx, &curve.gy].map(big_endian)))
}

#[pyclass(frozen)]
pub struct Verifier(ecdsa::Verifier);

#[pymethods]
impl Verifier {
    #[new]
    fn new(backend: &str, table_bytes: usize) -> PyResult<Self> {
        let found = Backend::available().find(|known| known.name() == backend);
        Ok(Self(ecdsa::Verifier::new(
            found.ok_or_else(|| unknown("backend", backend))?,
            table_bytes,
        )))
    }

    fn verify(&self, py: Python<'_>, parsed: &Parsed, algorithm: &str) -> PyResult<Vec<u8>> {
        let algorithm = match algorithm {
            "lanes" => Algorithm::Lanes,
            "individual" => Algorithm::Individual,
            _ => return Err(unknown("algorithm", algorithm)),
        };
        let outcome = py.detach(|| self.0.verify(&parsed.0.batch, algorithm));
        let outcome = outcome.map_err(|failure| PyRuntimeError::new_err(failure.to_string()))?;
        Ok(outcome.holds.into_iter().map(u8::from).collect())
    }

    fn table_use(&self) -> (usize, usize, usize) {
        let tables = self.0.table_use();
        (tables.bytes, tables.built, tables.evicted)
    }
}
