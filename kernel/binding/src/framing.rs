//! From a stream of bytes to batches of records.

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use sigfleet_records::{
    self as records, Cursor, Entry, Format, Framing, FramingLost, Layout, Reason, RecordFields,
    Subject, records_in,
};

use crate::buffers::{Bytes, Output, into_view};
use crate::options::Options;

type LayoutTuple = (String, String, u8, Vec<u8>, bool);
/// The names of inputs, each with the index of its first record.
pub type Files = Vec<(u64, String)>;

/// The fields of Python's `Batch` that hold its records.
#[derive(FromPyObject)]
pub struct Batch {
    pub data: Bytes,
    pub spans: Bytes,
    #[pyo3(from_py_with = to_layout)]
    pub layout: Layout,
    pub files: Files,
    pub key_ids: Vec<String>,
}

fn named<T: Copy>(all: &[T], name_of: fn(T) -> &'static str, name: &str) -> PyResult<T> {
    let found = all.iter().copied().find(|&each| name_of(each) == name);
    found.ok_or_else(|| PyValueError::new_err(format!("there is no {name:?}")))
}

fn to_layout(object: &Bound<'_, PyAny>) -> PyResult<Layout> {
    let (format, framing, separator, header, has_entries): LayoutTuple = object.extract()?;
    let format = named(&[&Format::ALL[..], &[Format::Table]].concat(), Format::name, &format)?;
    Ok(Layout {
        format,
        framing: named(&Framing::ALL, Framing::name, &framing)?,
        separator,
        header,
        has_entries,
    })
}

fn from_layout(Layout { format, framing, separator, header, has_entries }: Layout) -> LayoutTuple {
    (format.name().into(), framing.name().into(), separator, header, has_entries)
}

/// Cuts one input into batches, in memory that Python may provide.
#[pyclass]
pub struct Framer {
    framer: records::Framer,
    find_buffer: Py<PyAny>,
    /// What `find_buffer` gave for the open batch, once it was asked.
    output: Option<Option<Output>>,
}

type Cut<'py> = (Bound<'py, PyMemoryView>, Bound<'py, PyMemoryView>, LayoutTuple);

#[pymethods]
impl Framer {
    #[new]
    fn new(
        options: &Options,
        format: &str,
        first_index: u64,
        find_buffer: Py<PyAny>,
    ) -> PyResult<Self> {
        let asked =
            (format != "auto").then(|| named(&Format::ALL, Format::name, format)).transpose()?;
        let subject = Subject::Records(options.0.fields.clone());
        let framer = records::Framer::new(asked, subject, options.0.limits, first_index);
        Ok(Self { framer, find_buffer, output: None })
    }

    fn seek(
        &mut self,
        #[pyo3(from_py_with = to_layout)] layout: Layout,
        newline: u8,
        offset: u64,
        line: u64,
        stop: Option<u64>,
    ) {
        self.framer.seek(Cursor { layout, newline, offset, line }, stop);
    }

    fn cursor(&self) -> Option<(LayoutTuple, u8, u64, u64)> {
        let Cursor { layout, newline, offset, line } = self.framer.cursor()?;
        Some((from_layout(layout), newline, offset, line))
    }

    fn has_stopped(&self) -> bool {
        self.framer.has_stopped()
    }

    fn take_unsigned(&mut self) -> u64 {
        self.framer.take_unsigned()
    }

    fn push(&mut self, py: Python<'_>, block: &[u8]) {
        py.detach(|| self.framer.push(block));
    }

    fn end(&mut self) {
        self.framer.end();
    }

    fn cut<'py>(
        &mut self,
        py: Python<'py>,
        max_records: usize,
        hurry: bool,
    ) -> PyResult<Option<Cut<'py>>> {
        if self.output.is_none() {
            let found: Option<Output> = self.find_buffer.call0(py)?.extract(py)?;
            self.output =
                Some(found.filter(|output| output.size() >= self.framer.max_batch_bytes()));
        }
        let output = self.output.as_mut().and_then(Option::as_mut).map(Output::as_bytes_mut);
        let batch = py.detach(|| self.framer.cut(output, max_records, hurry));
        let batch = batch.map_err(|FramingLost(why)| PyOSError::new_err(why))?;
        let Some((batch, layout)) = batch.zip(self.framer.layout()) else { return Ok(None) };
        let layout = from_layout(layout.clone());
        let data = match self.output.take().flatten().filter(|_| batch.data.is_empty()) {
            Some(output) => output.into_prefix(py, records::bytes_in(&batch.spans) as usize)?,
            None => into_view(py, batch.data)?,
        };
        Ok(Some((data, into_view(py, batch.spans)?, layout)))
    }
}

#[pyfunction]
pub fn bytes_in(spans: Bytes) -> u64 {
    records::bytes_in(spans.as_bytes())
}

/// Copies the valid records, or all others. A container goes whole, with its last entry, and is
/// valid only if all its entries are: `all_valid` carries that from one batch to the next.
#[pyfunction]
pub fn select(
    batch: Batch,
    reasons: &[u8],
    valid: bool,
    around: [Vec<u8>; 2],
    mut all_valid: bool,
) -> (Vec<u8>, bool) {
    let ([before, after], mut chosen) = (&around, Vec::new());
    for ((_, record), &reason) in
        records_in(batch.data.as_bytes(), batch.spans.as_bytes()).zip(reasons)
    {
        all_valid &= reason == Reason::Valid as u8;
        let whole = match batch.layout.has_entries {
            true => Entry::read(record, &mut RecordFields::default()).container,
            false => Some(record),
        };
        if let Some(whole) = whole
            && std::mem::replace(&mut all_valid, true) == valid
        {
            [before, whole, after].iter().for_each(|bytes| chosen.extend_from_slice(bytes));
        }
    }
    (chosen, all_valid)
}
