//! The groups of a pairing-friendly curve.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sigfleet_pairing::{BadElement, CURVES, Groups};

type Pairs = Vec<(PyBackedBytes, PyBackedBytes)>;

fn slices(pairs: &Pairs) -> Vec<(&[u8], &[u8])> {
    pairs.iter().map(|(left, right)| (&**left, &**right)).collect()
}

fn refused(error: BadElement) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// One curve's groups, whose elements are bytes in Python.
#[pyclass(frozen)]
pub struct Pairing(&'static dyn Groups);

#[pymethods]
impl Pairing {
    #[new]
    fn new(curve: &str) -> PyResult<Self> {
        let found = CURVES.iter().find(|(name, _)| *name == curve).map(|&(_, groups)| Self(groups));
        found.ok_or_else(|| PyValueError::new_err(format!("there is no pairing on {curve:?}")))
    }

    fn order(&self) -> Vec<u8> {
        self.0.order()
    }

    fn g1(&self) -> Vec<u8> {
        self.0.g1()
    }

    fn g2_times(&self, py: Python<'_>, scalar: &[u8]) -> Vec<u8> {
        py.detach(|| self.0.g2_times(scalar))
    }

    fn expand_g1(&self, py: Python<'_>, compressed: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.expand_g1(compressed)).map_err(refused)
    }

    fn expand_g2(&self, py: Python<'_>, compressed: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.expand_g2(compressed)).map_err(refused)
    }

    fn compress_g1(&self, point: &[u8]) -> PyResult<Vec<u8>> {
        self.0.compress_g1(point).map_err(refused)
    }

    fn compress_g2(&self, point: &[u8]) -> PyResult<Vec<u8>> {
        self.0.compress_g2(point).map_err(refused)
    }

    fn hash_to_g1(&self, py: Python<'_>, domain: &[u8], message: &[u8]) -> Vec<u8> {
        py.detach(|| self.0.hash_to_g1(domain, message))
    }

    fn weighted_sum(&self, py: Python<'_>, terms: Pairs) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.weighted_sum(&slices(&terms))).map_err(refused)
    }

    fn pairings_cancel(&self, py: Python<'_>, pairs: Pairs) -> PyResult<bool> {
        py.detach(|| self.0.pairings_cancel(&slices(&pairs))).map_err(refused)
    }
}
