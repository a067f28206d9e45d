//! From records to a parsed batch, and from there to verdicts.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict};
use sigfleet_ecdsa::Int;
use sigfleet_records::{self as records, Keyring, Origin, Policy, RecordFields};

use crate::values::{to_id, to_value};

#[pyfunction]
pub fn frame(
    py: Python<'_>,
    data: &[u8],
    start: usize,
    most_records: usize,
) -> (usize, usize, usize) {
    let frame = py.detach(|| records::frame(data.get(start..).unwrap_or_default(), most_records));
    (frame.bytes, frame.lines, frame.records)
}

#[pyfunction]
pub fn parse_time(text: &str) -> PyResult<f64> {
    records::parse_time(text).map_err(PyValueError::new_err)
}

#[pyclass(frozen)]
pub struct Reader {
    keyring: Option<Keyring>,
    policy: Policy,
}

enum Item {
    Line(PyBackedBytes),
    Fields(Box<RecordFields<'static>>),
}

impl Reader {
    fn read(
        &self,
        py: Python<'_>,
        now: f64,
        feed: impl FnOnce(&mut records::Reader) + Send,
    ) -> Parsed {
        py.detach(|| {
            let mut reader = records::Reader::new(self.keyring.as_ref(), self.policy, now);
            feed(&mut reader);
            Parsed(reader.finish())
        })
    }
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (keyring, *, lenient_der, low_s, allow_digest, allow_sha1))]
    fn new(
        py: Python<'_>,
        keyring: Option<&[u8]>,
        lenient_der: bool,
        low_s: bool,
        allow_digest: bool,
        allow_sha1: bool,
    ) -> PyResult<Self> {
        let keyring = py.detach(|| keyring.map(Keyring::from_json_lines).transpose());
        let keyring = keyring.map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self { keyring, policy: Policy { lenient_der, low_s, allow_digest, allow_sha1 } })
    }

    fn read_lines(&self, py: Python<'_>, data: &[u8], now: f64) -> Parsed {
        self.read(py, now, |reader| reader.read_json_lines(data))
    }

    fn read_items(
        &self,
        py: Python<'_>,
        items: Vec<Bound<'_, PyAny>>,
        now: f64,
    ) -> PyResult<Parsed> {
        let to_item = |item: &Bound<'_, PyAny>| {
            let Ok(members) = item.cast::<PyDict>() else { return Ok(Item::Line(item.extract()?)) };
            let mut fields = Box::<RecordFields>::default();
            for (name, value) in members {
                if let Ok(name) = name.extract::<PyBackedStr>() {
                    let value = if name == "id" { to_id(&value) } else { to_value(&value) }?;
                    fields.set(&name, || value);
                }
            }
            Ok(Item::Fields(fields))
        };
        let items = items.iter().map(to_item).collect::<PyResult<Vec<_>>>()?;
        Ok(self.read(py, now, |reader| {
            for (before, item) in (0..).zip(&items) {
                match item {
                    Item::Line(line) => reader.read_json_line(before, line),
                    Item::Fields(fields) => reader.read_fields(before, fields),
                }
            }
        }))
    }

    fn read_columns(
        &self,
        py: Python<'_>,
        columns: Vec<(String, Vec<Bound<'_, PyAny>>)>,
        now: f64,
    ) -> PyResult<Parsed> {
        let mut rows = Vec::new();
        rows.resize_with(
            columns.first().map_or(0, |(_, values)| values.len()),
            RecordFields::default,
        );
        for (name, values) in &columns {
            for (row, value) in rows.iter_mut().zip(values) {
                let value = to_value(value)?;
                row.set(name, || value);
            }
        }
        Ok(self.read(py, now, |reader| {
            (0..).zip(&rows).for_each(|(before, row)| reader.read_fields(before, row));
        }))
    }
}

type SignatureTuple = (&'static str, [Vec<u8>; 5], Option<u8>);

#[pyclass(frozen)]
pub struct Parsed(pub records::Parsed);

#[pymethods]
impl Parsed {
    fn signatures(&self) -> Vec<SignatureTuple> {
        let batch = &self.0.batch;
        let signatures = batch.signatures().iter().map(|signature| {
            let key = batch.key(signature.key);
            let numbers = [key.x(), key.y(), &signature.e, &signature.r, &signature.s];
            (key.curve().name(), numbers.map(big_endian), signature.hint)
        });
        signatures.collect()
    }

    fn render<'py>(
        &self,
        py: Python<'py>,
        holds: &[u8],
        file: Option<&str>,
        first_index: u64,
        first_line: u64,
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<u8>)> {
        if holds.len() != self.0.batch.signatures().len() {
            return Err(PyValueError::new_err("there must be one answer per signature"));
        }
        let holds: Vec<bool> = holds.iter().map(|&answer| answer == 1).collect();
        let verdicts =
            py.detach(|| self.0.render(&holds, &Origin { file, first_index, first_line }));
        Ok((PyBytes::new(py, &verdicts.lines), verdicts.reasons))
    }
}

pub fn big_endian(number: &Int) -> Vec<u8> {
    number.to_be_bytes().to_vec()
}
