//! Bytes that cross between Rust and Python without a copy.
#![allow(unsafe_code)]

use std::ffi::c_int;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PySlice};

/// Owns the memory of a `memoryview`, through which alone it is reached.
#[pyclass]
struct Memory {
    bytes: Vec<u8>,
    /// At most the capacity of `bytes`. It may exceed their length: `buffer` hands out memory that
    /// is not initialised, which Python must fill before it reads.
    size: usize,
}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(
        slf: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { bytes, size } = &mut *slf.borrow_mut();
        let (start, length) = (bytes.as_mut_ptr().cast(), *size as ffi::Py_ssize_t);
        // SAFETY: Python gives a valid `view`, which then keeps `slf`, whose bytes never move.
        match unsafe { ffi::PyBuffer_FillInfo(view, slf.as_ptr(), start, length, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(slf.py())),
        }
    }
}

pub fn into_view(py: Python<'_>, bytes: Vec<u8>) -> PyResult<Bound<'_, PyMemoryView>> {
    PyMemoryView::from(Bound::new(py, Memory { size: bytes.len(), bytes })?.as_any())
}

#[pyfunction]
pub fn buffer(py: Python<'_>, size: usize) -> PyResult<Bound<'_, PyMemoryView>> {
    let bytes = crate::allocator::try_buffer(size).ok_or_else(|| PyMemoryError::new_err(()))?;
    PyMemoryView::from(Bound::new(py, Memory { bytes, size })?.as_any())
}

/// A `bytes` or a `memoryview`, which Python has finished writing.
pub struct Bytes(PyBuffer<u8>);

impl FromPyObject<'_, '_> for Bytes {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&object)?;
        let is_one_run = buffer.is_c_contiguous();
        is_one_run
            .then_some(Self(buffer))
            .ok_or_else(|| PyBufferError::new_err("the buffer is not contiguous"))
    }
}

impl Bytes {
    pub fn as_bytes(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: the run of bytes lasts as long as the `PyBuffer`. Nothing writes to it, since
            // a batch is made only of memory that is filled already.
            length => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), length) },
        }
    }
}

/// A `memoryview` that Rust writes into. Python does not touch it until it gets it back.
pub struct Output {
    view: Py<PyMemoryView>,
    bytes: Bytes,
}

impl FromPyObject<'_, '_> for Output {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (view, bytes) = (PyMemoryView::from(&object)?.unbind(), object.extract::<Bytes>()?);
        let is_usable = !bytes.0.readonly() && bytes.0.len_bytes() > 0;
        is_usable
            .then_some(Self { view, bytes })
            .ok_or_else(|| PyBufferError::new_err("it is empty or read-only"))
    }
}

impl Output {
    pub fn size(&self) -> usize {
        self.bytes.0.len_bytes()
    }

    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: it is a writable run of bytes that lasts as long as `self`, and is lent only once.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.0.buf_ptr().cast(), self.size()) }
    }

    pub fn into_prefix(self, py: Python<'_>, size: usize) -> PyResult<Bound<'_, PyMemoryView>> {
        let start = PySlice::new(py, 0, size as isize, 1);
        Ok(self.view.into_bound(py).get_item(start)?.cast_into()?)
    }
}
