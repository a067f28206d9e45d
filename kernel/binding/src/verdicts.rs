//! Verdicts as Python holds them: columns that it passes on without looking inside.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PySlice};
use sigfleet_records::{Detail, Reason, Verdict};
use sigfleet_verdicts::{Columns, from_json_lines, pack_counters, to_arrow, to_csv, to_json_lines};

use crate::arrow::{ArrowTuple, to_tuple};
use crate::buffers::{Bytes, into_view};

/// The index, reason number, id and whether that is JSON, key id, counter, lenience, and detail.
type Row<'a> = (u64, u8, Option<(&'a str, bool)>, Option<&'a str>, Option<u64>, bool, Place<'a>);
type Place<'a> = Option<(Option<&'a str>, u64, &'a str, &'a str)>;

/// The verdicts of many records, until a sink renders them.
#[pyclass(frozen, eq)]
#[derive(PartialEq)]
pub struct VerdictColumns(pub Columns);

fn readable(columns: Option<Columns>) -> PyResult<VerdictColumns> {
    columns.map(VerdictColumns).ok_or_else(|| PyValueError::new_err("these are not verdicts"))
}

impl VerdictColumns {
    fn changed(&self, py: Python<'_>, change: impl FnOnce(&mut Columns) + Send) -> Self {
        py.detach(|| {
            let mut copy = self.0.clone();
            change(&mut copy);
            Self(copy)
        })
    }
}

#[pymethods]
impl VerdictColumns {
    #[staticmethod]
    fn join(py: Python<'_>, mut parts: Vec<Py<Self>>) -> PyResult<Py<Self>> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let mut joined = Columns::default();
        py.detach(|| parts.iter().for_each(|part| joined.append(&part.get().0)));
        Py::new(py, Self(joined))
    }

    #[staticmethod]
    fn kills_workers(index: u64, file: Option<&str>, line: u64) -> Self {
        let detail = Some(Detail { file, line, place: "", text: "" });
        Self(Columns::from_iter([Verdict { detail, ..Verdict::new(index, Reason::KillsWorkers) }]))
    }

    #[staticmethod]
    fn from_bytes(bytes: Bytes) -> PyResult<Self> {
        readable(Columns::from_bytes(bytes.as_bytes()))
    }

    #[staticmethod]
    fn from_json_lines(lines: Bytes) -> PyResult<Self> {
        readable(from_json_lines(lines.as_bytes()))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        into_view(py, self.0.to_bytes())
    }

    fn to_json_lines<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        into_view(py, py.detach(|| to_json_lines(&self.0)))
    }

    fn to_csv<'py>(&self, py: Python<'py>, has_header: bool) -> PyResult<Bound<'py, PyMemoryView>> {
        into_view(py, py.detach(|| to_csv(&self.0, has_header)))
    }

    fn to_arrow<'py>(&self, py: Python<'py>, start: usize) -> PyResult<ArrowTuple<'py>> {
        to_tuple(py, py.detach(|| to_arrow(&self.0, start)))
    }

    fn without_valid(&self, py: Python<'_>) -> Self {
        Self(py.detach(|| self.0.without_valid()))
    }

    #[getter]
    fn reasons(&self) -> &[u8] {
        self.0.reasons()
    }

    fn __len__(&self) -> usize {
        self.0.reasons().len()
    }

    fn __getitem__(&self, rows: &Bound<'_, PySlice>) -> PyResult<Self> {
        let rows = rows.indices(self.__len__() as isize)?;
        let numbers = (0..rows.slicelength as isize).map(|n| rows.start + n * rows.step);
        Ok(Self(numbers.map(|row| self.0.row(row as usize)).collect()))
    }

    fn row(&self, row: usize) -> Row<'_> {
        let Verdict { index, reason, id, key_id, counter, lenient_der, detail, .. } =
            self.0.row(row);
        let detail = detail.map(|Detail { file, line, place, text }| (file, line, place, text));
        (
            index,
            reason as u8,
            id.map(|id| (id.text, id.is_json)),
            key_id,
            counter,
            lenient_der,
            detail,
        )
    }

    fn counters(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| pack_counters(&self.0))
    }

    fn refused(&self, py: Python<'_>, refusals: Bytes) -> Self {
        self.changed(py, |columns| columns.refuse(refusals.as_bytes()))
    }

    fn renumbered(&self, py: Python<'_>, first_index: u64, first_line: u64) -> Self {
        self.changed(py, |columns| columns.renumber(first_index, first_line))
    }

    fn shortened(&self, with_key_id: bool) -> Self {
        let short = self.0.rows().map(|verdict| Verdict {
            key_id: verdict.key_id.filter(|_| with_key_id),
            counter: verdict.counter,
            ..Verdict::new(verdict.index, verdict.reason)
        });
        Self(short.collect())
    }
}

#[pyfunction]
pub fn size_with_escapes(records: Bytes) -> usize {
    sigfleet_verdicts::size_with_escapes(records.as_bytes())
}
