//! The counter windows of replay protection.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use sigfleet_verdicts::{NotCounters, Window};

use crate::buffers::Bytes;

fn unreadable(_: NotCounters) -> PyErr {
    PyValueError::new_err("these are not counters")
}

/// Each device's window of used counters, and the claims of open tickets.
#[pyclass]
#[derive(Default)]
pub struct Counters(sigfleet_verdicts::Counters);

#[pymethods]
impl Counters {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn screen(
        &mut self,
        py: Python<'_>,
        ticket: u64,
        counters: Bytes,
    ) -> PyResult<(Vec<u8>, Vec<u64>)> {
        py.detach(|| self.0.screen(ticket, counters.as_bytes())).map_err(unreadable)
    }

    fn settle(&mut self, ticket: u64, were_delivered: bool) {
        self.0.settle(ticket, were_delivered);
    }

    fn recall(&mut self, py: Python<'_>, counters: Bytes, reasons: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.recall(counters.as_bytes(), reasons)).map_err(unreadable)
    }

    fn load(&mut self, key_id: &str, window: &[u8]) -> PyResult<()> {
        let window = Window::from_bytes(window).ok_or(PyValueError::new_err("no window"))?;
        self.0.load(key_id, window);
        Ok(())
    }

    fn reset(&mut self, key_id: &str) {
        self.0.reset(key_id);
    }

    fn take_unsaved<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let unsaved = self.0.take_unsaved().into_iter();
        PyList::new(py, unsaved.map(|(id, window)| (id, PyBytes::new(py, &window.to_bytes()))))
    }
}
