//! The counter windows of replay protection.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use sigfleet_verdicts::Window;

use crate::verdicts::VerdictColumns;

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
        verdicts: &VerdictColumns,
    ) -> (VerdictColumns, Vec<u64>) {
        let (screened, rivals) = py.detach(|| self.0.screen(ticket, &verdicts.0));
        (VerdictColumns(screened), rivals)
    }

    fn settle(&mut self, ticket: u64, were_delivered: bool) {
        self.0.settle(ticket, were_delivered);
    }

    fn recall(&mut self, py: Python<'_>, verdicts: &VerdictColumns, cosigners: Vec<(String, u64)>) {
        py.detach(|| self.0.recall(&verdicts.0, &cosigners));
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
