//! The counter windows of replay protection.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use sigfleet_records::{self as records, Window};

#[pyclass]
#[derive(Default)]
pub struct Counters(records::Counters);

#[pymethods]
impl Counters {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn screen<'py>(
        &mut self,
        py: Python<'py>,
        ticket: u64,
        lines: &[u8],
        reasons: &[u8],
    ) -> (Bound<'py, PyBytes>, Bound<'py, PyBytes>, Vec<u64>) {
        let (verdicts, rivals) = py.detach(|| self.0.screen(ticket, lines, reasons));
        (PyBytes::new(py, &verdicts.lines), PyBytes::new(py, &verdicts.reasons), rivals)
    }

    fn settle(&mut self, ticket: u64, were_delivered: bool) {
        self.0.settle(ticket, were_delivered);
    }

    fn recall(&mut self, py: Python<'_>, lines: &[u8]) {
        py.detach(|| self.0.recall(lines));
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
