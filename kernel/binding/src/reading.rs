//! From records to a parsed batch, and from there to verdicts.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use sigfleet_ecdsa::{Curve, Int};
use sigfleet_records::{
    self as records, Answers, CarriedKeys, Format, Framing, Hash, Keyring, Layout, Reason,
    RecordFields, Span, record_on, records_in,
};

use crate::framing::{Batch, Files};
use crate::inspecting::inspect;
use crate::options::Options;
use crate::values::{to_document, to_id, to_value};
use crate::verdicts::VerdictColumns;

type EntryTuple<'a> =
    (&'a str, &'a str, Vec<u8>, Option<&'a str>, Option<&'a str>, Option<&'a str>);

#[pyclass(frozen)]
pub struct Reader {
    keyring: Option<Keyring>,
    options: records::Options,
    /// A thread takes one for the length of a batch.
    carried_keys: Mutex<Vec<CarriedKeys>>,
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
            let idle = || self.carried_keys.lock().expect("nothing panics while it is held");
            let mut carried_keys = idle().pop().unwrap_or_default();
            let mut reader =
                records::Reader::new(self.keyring.as_ref(), &self.options, now, &mut carried_keys);
            feed(&mut reader);
            let parsed = reader.finish();
            idle().push(carried_keys);
            Parsed(parsed, Files::new())
        })
    }
}

#[pymethods]
impl Reader {
    #[new]
    fn new(
        py: Python<'_>,
        options: &Options,
        files: Vec<(String, PyBackedBytes)>,
    ) -> PyResult<Self> {
        let options = options.0.clone();
        let files: Vec<_> = files.iter().map(|(name, data)| (&**name, &**data)).collect();
        let keyring = py.detach(|| (!files.is_empty()).then(|| Keyring::read(&files, &options)));
        let keyring = keyring
            .transpose()
            .map_err(|error| PyValueError::new_err((error.file, error.line, error.detail)))?;
        Ok(Self { keyring, options, carried_keys: Mutex::default() })
    }

    #[getter]
    fn notes(&self) -> &[String] {
        self.keyring.as_ref().map_or(&[], Keyring::notes)
    }

    fn with_entries(&self, py: Python<'_>, entries: PyBackedBytes) -> PyResult<Self> {
        let added = Self::new(py, &Options(self.options.clone()), vec![(String::new(), entries)])?;
        let keyring = added.keyring.map(|ring| ring.joined(self.keyring.as_ref()));
        Ok(Self { keyring, ..added })
    }

    #[getter]
    fn is_lone_key(&self) -> bool {
        self.keyring.as_ref().is_some_and(Keyring::is_lone_key)
    }

    #[pyo3(signature = (now, *, with_ecdsa = true))]
    fn entries(&self, now: f64, with_ecdsa: bool) -> Vec<EntryTuple<'_>> {
        let entries = self.keyring.iter().flat_map(Keyring::entries);
        let wanted = entries.filter(|entry| with_ecdsa || entry.key.curve().is_none());
        let tuples = wanted.map(|entry| {
            let (scheme, curve) =
                (entry.key.scheme().name(&self.options), entry.key.curve().map(Curve::name));
            let objection = entry.objection(now).map(Reason::code);
            (&*entry.id, scheme, entry.key.to_bytes(), curve, entry.hash.map(Hash::name), objection)
        });
        tuples.collect()
    }

    fn inspect<'py>(&self, py: Python<'py>, batch: Batch) -> PyResult<Vec<Bound<'py, PyDict>>> {
        inspect(py, &self.options, batch)
    }

    fn read_batch(&self, py: Python<'_>, batch: Batch, now: f64) -> Parsed {
        let (layout, records) =
            (&batch.layout, records_in(batch.data.as_bytes(), batch.spans.as_bytes()));
        Parsed(self.read(py, now, |reader| reader.read(layout, records)).0, batch.files)
    }

    fn read_items(
        &self,
        py: Python<'_>,
        items: Vec<Bound<'_, PyAny>>,
        now: f64,
        first_index: u64,
        first_line: u64,
    ) -> PyResult<Parsed> {
        let to_item = |item: &Bound<'_, PyAny>| {
            let Ok(members) = item.cast::<PyDict>() else { return Ok(Item::Line(item.extract()?)) };
            let mut fields = Box::<RecordFields>::default();
            for (name, value) in members {
                if let Ok(name) = name.extract::<PyBackedStr>() {
                    let value = match &*name {
                        "id" => to_id(&value),
                        "public_key" | "jws" => to_document(&value),
                        _ => to_value(&value),
                    }?;
                    fields.set(&name, || value);
                }
            }
            Ok(Item::Fields(fields))
        };
        let items = items.iter().map(to_item).collect::<PyResult<Vec<_>>>()?;
        Ok(self.read(py, now, |reader| {
            let (layout, mut index) = (Layout::new(Format::Json, Framing::Lines), first_index);
            for (line, item) in (first_line..).zip(&items) {
                let span = Span { index, line };
                match item {
                    Item::Fields(fields) => reader.read_fields(span, fields),
                    Item::Line(text) => match record_on(text, self.options.limits) {
                        Some(record) => reader.read(&layout, [(span, record)].into_iter()),
                        None => continue,
                    },
                }
                index += 1;
            }
        }))
    }

    fn read_columns(
        &self,
        py: Python<'_>,
        columns: Vec<(String, Vec<Bound<'_, PyAny>>)>,
        now: f64,
        first_index: u64,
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
            for (index, row) in (first_index..).zip(&rows) {
                reader.read_fields(Span { index, line: index + 1 }, row);
            }
        }))
    }
}

type ClaimTuple<'a> = (&'a str, &'a [u8], &'a [u8], &'a [u8]);
type SignatureTuple = (&'static str, [Vec<u8>; 5], Option<u8>);

#[pyclass(frozen)]
pub struct Parsed(pub records::Parsed, Files);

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

    fn claims(&self) -> Vec<ClaimTuple<'_>> {
        let claims = self.0.claims.iter();
        claims
            .map(|claim| (&*claim.scheme, &*claim.key, &*claim.message, &*claim.signature))
            .collect()
    }

    fn verdicts(
        &self,
        py: Python<'_>,
        holds: &[u8],
        faults: Vec<Option<(String, String)>>,
    ) -> PyResult<VerdictColumns> {
        if (holds.len(), faults.len()) != (self.0.batch.signatures().len(), self.0.claims.len()) {
            return Err(PyValueError::new_err("there must be one answer per signature"));
        }
        let holds: Vec<bool> = holds.iter().map(|&answer| answer == 1).collect();
        let to_refusal = |(code, detail): (String, String)| {
            let reason = Reason::from_code(&code).filter(|&reason| reason != Reason::Valid);
            reason.map(|reason| reason.because(detail)).ok_or_else(|| PyValueError::new_err(code))
        };
        let faults = faults.into_iter().map(|fault| fault.map(to_refusal).transpose());
        let faults = faults.collect::<PyResult<Vec<_>>>()?;
        let answers = Answers { holds: &holds, faults: &faults };
        Ok(VerdictColumns(py.detach(|| self.0.verdicts(answers, &self.1).collect())))
    }
}

pub fn big_endian(number: &Int) -> Vec<u8> {
    number.to_be_bytes().to_vec()
}
