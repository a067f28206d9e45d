//! From records to a parsed batch, and from there to verdicts.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use sigfleet_records::{
    self as records, CarriedKeys, Claims, Delegated, EcdsaBatch, Extractor, Format, Framing, Hash,
    Keyring, Layout, Reason, RecordFields, SchemeId, Span, Trust, open_container, record_on,
    records_in, set_time_of_receipt,
};

use crate::ecdsa::{SignatureTuple, signatures_in};
use crate::framing::{Batch, Files};
use crate::inspecting::inspect;
use crate::keyrings::{ListedTuple, authorities, examining, keyring_error, listing};
use crate::options::Options;
use crate::tables::TableRows;
use crate::values::{time_in, to_document, to_id, to_value};
use crate::verdicts::VerdictColumns;
use crate::verifier::Verifier;

type EntryTuple<'a> =
    (&'a str, &'a str, Vec<u8>, Option<&'a str>, Option<&'a str>, Option<&'a str>);

/// A keyring and options, with which threads read batches of records.
#[pyclass(frozen)]
pub struct Reader {
    pub keyring: Option<Keyring>,
    options: records::Options,
    #[pyo3(get)]
    notes: Vec<String>,
    /// The idle caches. A thread takes one while it reads a batch.
    carried_keys: Mutex<Vec<CarriedKeys>>,
}

/// One record from the Python API.
enum Item {
    Line(PyBackedBytes),
    Fields(Box<RecordFields<'static>>),
}

impl Reader {
    fn trust(&self, now: f64) -> Trust<'_> {
        Trust::new(self.keyring.as_ref(), &self.options, now)
    }
}

impl Drop for Reader {
    /// Freeing a million keys takes a second, for which no batch and no Python thread should wait.
    fn drop(&mut self) {
        if let Some(large) = self.keyring.take_if(|ring| ring.entries().len() > 10_000) {
            // If there is no thread to be had, it is freed here.
            _ = std::thread::Builder::new().spawn(move || drop(large));
        }
    }
}

/// Lets `feed` fill a batch, without the GIL.
fn parse(
    owner: Bound<'_, Reader>,
    now: f64,
    feed: impl FnOnce(&mut records::Reader) + Send,
) -> PyResult<Parsed> {
    let this = owner.get();
    let idle = || this.carried_keys.lock().expect("nothing panics while it is held");
    let mut carried_keys = idle().pop().unwrap_or_default();
    let records = examining(owner.py(), || {
        let mut reader = records::Reader::new(this.trust(now), &mut carried_keys);
        feed(&mut reader);
        reader.finish()
    })?;
    // An error skips this and drops the cache, which may hold chains that were never examined.
    idle().push(carried_keys);
    Ok(Parsed { records, reader: owner.unbind(), now, files: Files::new() })
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (options, files, examine = None, notes = Vec::new()))]
    fn new(
        py: Python<'_>,
        options: &Options,
        files: Vec<(String, PyBackedBytes)>,
        examine: Option<Py<PyAny>>,
        mut notes: Vec<String>,
    ) -> PyResult<Self> {
        let options = options.0.clone();
        let files: Vec<_> = files.iter().map(|(name, data)| (&**name, &**data)).collect();
        let has_keyring = !files.is_empty() || examine.is_some();
        let read = || Keyring::read_with(examine.map(authorities), &files, &options);
        let keyring = py.detach(|| has_keyring.then(read));
        let keyring = keyring.transpose().map_err(keyring_error)?;
        notes.extend_from_slice(keyring.as_ref().map_or(&[], Keyring::notes));
        Ok(Self { keyring, options, notes, carried_keys: Mutex::default() })
    }

    fn with_entries(&self, py: Python<'_>, entries: PyBackedBytes) -> PyResult<Self> {
        let add = |ring: &Keyring| ring.with_entries(&entries, &self.options);
        let keyring = py.detach(|| self.keyring.as_ref().map(add)).transpose();
        let (keyring, options) = (keyring.map_err(keyring_error)?, self.options.clone());
        Ok(Self { keyring, options, notes: self.notes.clone(), carried_keys: Mutex::default() })
    }

    #[getter]
    fn is_lone_key(&self) -> bool {
        self.keyring.as_ref().is_some_and(Keyring::is_lone_key)
    }

    #[pyo3(signature = (now, *, external_only = false))]
    fn entries(&self, now: f64, external_only: bool) -> Vec<EntryTuple<'_>> {
        let entries = self.keyring.iter().flat_map(Keyring::entries);
        let wanted =
            entries.filter(|entry| !external_only || matches!(entry.scheme, SchemeId::External(_)));
        let tuples = wanted.map(|entry| {
            let (key, hash) = (&entry.key, entry.hash.map(Hash::name));
            let objection = entry.objection(now).map(Reason::code);
            (
                &*entry.id,
                entry.scheme.name(&self.options.schemes),
                key.data.to_bytes(),
                key.data.curve(),
                hash,
                objection,
            )
        });
        tuples.collect()
    }

    fn listing(&self, py: Python<'_>, now: f64) -> PyResult<Vec<ListedTuple<'_>>> {
        examining(py, || listing(self.trust(now)))
    }

    fn inspect<'py>(&self, py: Python<'py>, batch: Batch) -> PyResult<Vec<Bound<'py, PyDict>>> {
        inspect(py, self.trust(0.0), batch)
    }

    #[pyo3(signature = (batch, now, *, all_keys = false))]
    fn read_batch(
        slf: Bound<'_, Self>,
        batch: Batch,
        now: f64,
        all_keys: bool,
    ) -> PyResult<Parsed> {
        let records = records_in(batch.data.as_bytes(), batch.spans.as_bytes());
        let parsed = parse(slf, now, |reader| {
            reader.set_all_keys(all_keys);
            reader.expect_key_ids(batch.key_ids);
            reader.read(&batch.layout, records);
        })?;
        Ok(Parsed { files: batch.files, ..parsed })
    }

    fn read_items(
        slf: Bound<'_, Self>,
        items: Vec<Bound<'_, PyAny>>,
        now: f64,
        first_line: u64,
    ) -> PyResult<Parsed> {
        let options = &slf.get().options;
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
            set_time_of_receipt(&mut fields, options, |name| time_in(members, name));
            Ok(Item::Fields(fields))
        };
        let items = items.iter().map(to_item).collect::<PyResult<Vec<_>>>()?;
        let has_entries = options.fields.has_arrays();
        let layout = Layout { has_entries, ..Layout::new(Format::Json, Framing::Values) };
        let extractor = Extractor::new(&layout, options);
        parse(slf.clone(), now, |reader| {
            let mut indexes = 0..;
            for (line, item) in (first_line..).zip(&items) {
                let mut spans = indexes.by_ref().map(|index| Span { index, line });
                let mut span = || spans.next().expect("the indexes never end");
                match item {
                    Item::Fields(fields) => reader.read_fields(span(), fields),
                    Item::Line(text) => match record_on(text, options.limits) {
                        Some(record) if has_entries => {
                            let entries = open_container(record, &extractor).all;
                            reader.read(&layout, entries.iter().map(|entry| (span(), &entry[..])));
                        }
                        record => reader.read(&layout, record.map(|it| (span(), it)).into_iter()),
                    },
                }
            }
        })
    }

    fn read_rows(
        slf: Bound<'_, Self>,
        rows: TableRows,
        now: f64,
        first_index: u64,
        is_mapped: bool,
    ) -> PyResult<Parsed> {
        let options = is_mapped.then_some(&slf.get().options);
        parse(slf.clone(), now, |reader| rows.read(reader, options, first_index))
    }
}

type ClaimTuple<'a> = (&'a str, &'a [u8], &'a [u8], &'a [u8]);

/// Records that were read, and the signatures to verify for them next.
#[pyclass]
pub struct Parsed {
    records: records::Parsed,
    reader: Py<Reader>,
    now: f64,
    files: Files,
}

impl Parsed {
    pub fn ecdsa(&self) -> &EcdsaBatch {
        self.records.batches().get()
    }
}

#[pymethods]
impl Parsed {
    fn signatures(&self) -> Vec<SignatureTuple> {
        signatures_in(self.ecdsa())
    }

    fn claims(&self) -> Vec<ClaimTuple<'_>> {
        let claims = self.records.batches().get::<Claims>().claims.iter();
        claims.map(|it| (&*it.scheme, &*it.key, &*it.message, &*it.signature)).collect()
    }

    fn verdicts(
        &mut self,
        py: Python<'_>,
        holds: &[u8],
        faults: Vec<Option<(String, String)>>,
        verifier: &Verifier,
    ) -> PyResult<Option<VerdictColumns>> {
        if (holds.len(), faults.len())
            != (self.ecdsa().packed.signatures().len(), self.claims().len())
        {
            return Err(PyValueError::new_err("there must be one answer per signature"));
        }
        let holds: Vec<bool> = holds.iter().map(|&answer| answer == 1).collect();
        let to_answer = |fault: Option<(String, String)>| {
            let Some((code, detail)) = fault else { return Ok(Ok(())) };
            let reason = Reason::from_code(&code).filter(|&reason| reason != Reason::Valid);
            reason.map(|it| Err(it.because(detail))).ok_or_else(|| PyValueError::new_err(code))
        };
        let external = faults.into_iter().map(to_answer).collect::<PyResult<Vec<_>>>()?;
        let (records, trust) = (&mut self.records, self.reader.get().trust(self.now));
        Ok(py.detach(|| {
            let is_done = records.advance(
                Delegated { ecdsa: &holds, external: &external, verifier: &verifier.0 },
                trust,
            );
            is_done.then(|| VerdictColumns(records.verdicts(trust, &self.files).collect()))
        }))
    }
}
