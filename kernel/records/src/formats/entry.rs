//! One signed value of a container, as bytes that can be cut and sent like any record.

use minicbor::{Decoder, Encoder};

use crate::bytes::fields::{Schema, Value};
use crate::formats::schemas::{RecordFields, RecordSchema};
use crate::reason::{Reason, Refusal, Result};

/// Entries repeat the fields that they share, so a small container could fill the memory.
const MAX_GROWTH: usize = 64;
const FREE_BYTES: usize = 1 << 16;

/// An entry, as it is read back.
pub struct Entry<'a> {
    /// Where it stands in its container. Empty if it is about the whole.
    pub place: &'a str,
    pub fault: Option<Refusal>,
    /// The container as it was written, with its last entry only.
    pub container: Option<&'a [u8]>,
}

impl<'a> Entry<'a> {
    pub fn read(bytes: &'a [u8], fields: &mut RecordFields<'a>) -> Self {
        // We wrote these bytes, but experiments damage them on purpose, and must get a verdict.
        Self::decode(&mut Decoder::new(bytes), fields).unwrap_or_else(|| {
            let fault = Some(Reason::BadEnvelope.because("the entry is damaged"));
            Self { place: "", fault, container: None }
        })
    }

    fn decode(cbor: &mut Decoder<'a>, fields: &mut RecordFields<'a>) -> Option<Self> {
        let (place, reason, detail) = (cbor.str().ok()?, cbor.u8().ok()?, cbor.str().ok()?);
        for _ in 0..cbor.u8().ok()? {
            let (position, kind) = (cbor.u8().ok()?, cbor.u8().ok()?);
            let value = match kind {
                0 => Value::Bytes(cbor.bytes().ok()?.into()),
                _ => {
                    let kinds = [Value::Text, Value::Number, Value::Object, Value::Other];
                    kinds.get(usize::from(kind - 1))?(cbor.str().ok()?.into())
                }
            };
            RecordSchema::NAMES.get(usize::from(position))?;
            fields.set_at(position.into(), value);
        }
        let reason = *Reason::ALL.get(usize::from(reason))?;
        let fault = (reason != Reason::Valid).then(|| reason.because(detail));
        let container = Some(&cbor.input()[cbor.position()..]).filter(|rest| !rest.is_empty());
        Some(Self { place, fault, container })
    }
}

/// The entries of one container.
pub struct Entries {
    pub all: Vec<Vec<u8>>,
    /// What it holds that claims no signature, and so gets no verdict.
    pub unsigned: u64,
    bytes_left: usize,
}

impl Entries {
    pub(super) fn new(container: &[u8]) -> Self {
        Self { all: Vec::new(), unsigned: 0, bytes_left: MAX_GROWTH * container.len() + FREE_BYTES }
    }

    /// An entry that was not `read` is malformed. Fails if the entries have grown too large.
    pub(super) fn push(
        &mut self,
        place: &str,
        fields: &RecordFields,
        read: Result<()>,
    ) -> Result<()> {
        let unusable = fields.present().find_map(|(position, value)| {
            match (RecordSchema::NAMES[position], value) {
                ("id" | "recovery_id", _) => None,
                (name, Value::Unusable(why)) => {
                    Some(Reason::BadField.because(format!("{name} {why}")))
                }
                _ => None,
            }
        });
        let fault = read.and_then(|()| fields.refuse_repeats()).err().or(unusable);
        let entry = encode(place, fault, fields).expect("a Vec takes any write");
        self.bytes_left = self.bytes_left.checked_sub(entry.len()).ok_or_else(|| {
            Reason::TooLong.because(format!(
                "its signed values, each with the fields that they share, are over {MAX_GROWTH} times its size"
            ))
        })?;
        self.all.push(entry);
        Ok(())
    }

    pub(super) fn finish(mut self, container: &[u8], read: Result<()>) -> Self {
        if let Err(refusal) = read {
            let only = encode("", Some(refusal), &RecordFields::default());
            (self.all, self.unsigned) = (Vec::from_iter(only), 0);
        }
        match self.all.last_mut() {
            Some(last) => last.extend_from_slice(container),
            None => self.unsigned = 1,
        }
        self
    }
}

fn encode(place: &str, fault: Option<Refusal>, fields: &RecordFields) -> Option<Vec<u8>> {
    let Refusal { reason, detail } = fault.unwrap_or(Reason::Valid.into());
    let usable = || fields.present().filter(|(_, value)| !matches!(value, Value::Unusable(_)));
    let mut cbor = Encoder::new(Vec::new());
    cbor.str(place)
        .ok()?
        .u8(reason as u8)
        .ok()?
        .str(&detail)
        .ok()?
        .u8(usable().count() as u8)
        .ok()?;
    for (position, value) in usable() {
        cbor.u8(position as u8).ok()?;
        match value {
            Value::Bytes(bytes) => cbor.u8(0).ok()?.bytes(bytes),
            Value::Text(text) => cbor.u8(1).ok()?.str(text),
            Value::Number(json) => cbor.u8(2).ok()?.str(json),
            Value::Object(json) => cbor.u8(3).ok()?.str(json),
            Value::Other(json) => cbor.u8(4).ok()?.str(json),
            Value::Null | Value::Unusable(_) => unreachable!("these were left out"),
        }
        .ok()?;
    }
    Some(cbor.into_writer())
}
