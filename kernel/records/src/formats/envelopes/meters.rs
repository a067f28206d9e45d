//! The signed values of charging meters. Each format is a module and a row here. They share the
//! field `ocmf`, since a back end keeps them all in one column.

use std::borrow::Cow;

use super::shared::{Signatures, damaged, one_payload};
use super::{alfen, edl, ocmf, pcdf};
use crate::bytes::encoding;
use crate::bytes::fields::Field;
use crate::formats::limits::Limits;
use crate::reason::{Reason, Result};

/// One format of signed values.
pub struct Meter {
    pub name: &'static str,
    starts: &'static [&'static str],
    /// What gives a value away in the middle of other text.
    marks: &'static [&'static str],
    /// Whether a line has all the parts of a value.
    pub is_whole: fn(&[u8]) -> bool,
    open: fn(&[u8], Limits) -> Result<Signatures>,
}

pub const METERS: &[Meter] = &[
    Meter {
        name: "ocmf",
        starts: &[ocmf::HEADER],
        marks: &[ocmf::HEADER],
        is_whole: ocmf::is_whole,
        open: ocmf::open,
    },
    Meter {
        name: "alfen",
        starts: &[alfen::HEADER],
        marks: &["AP;0;", "AP;1;", "AP;2;"],
        is_whole: alfen::is_whole,
        open: alfen::open,
    },
    Meter {
        name: "pcdf",
        starts: pcdf::HEADERS,
        marks: pcdf::HEADERS,
        is_whole: pcdf::is_whole,
        open: pcdf::open,
    },
    // A file of these is XML, and no line of it is a record.
    Meter {
        name: "edl",
        starts: &["<?xml", "<signedMeterValue"],
        marks: &["<signedMeterValue"],
        is_whole: |_| false,
        open: edl::open,
    },
];

/// The format that a value starts like.
#[inline]
pub fn meter_of(value: &[u8]) -> Option<&'static Meter> {
    let value = value.trim_ascii_start();
    METERS.iter().find(|meter| meter.starts.iter().any(|start| value.starts_with(start.as_bytes())))
}

/// Whether a value stands anywhere in `text`: as it is, in hex or in base64.
pub fn is_mentioned(text: &[u8]) -> bool {
    const SHORTEST_WORD: usize = 16;
    const DECODED_LETTERS: usize = 256;
    let has_mark = |text: &[u8]| {
        let mut marks = METERS.iter().flat_map(|meter| meter.marks);
        marks.any(|mark| memchr::memmem::find(text, mark.as_bytes()).is_some())
    };
    let hides_mark = |word: &[u8]| {
        let start = String::from_utf8_lossy(&word[..word.len().min(DECODED_LETTERS) / 4 * 4]);
        encoding::any(&start).is_ok_and(|bytes| has_mark(&bytes))
    };
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte));
    has_mark(text) || words.filter(|word| word.len() >= SHORTEST_WORD).any(hides_mark)
}

/// A value as the meter wrote it. OCPP and databases carry it in hex or base64.
pub fn unwrapped(value: &str) -> Cow<'_, [u8]> {
    match meter_of(value.as_bytes()) {
        Some(_) => value.as_bytes().into(),
        None => encoding::any(value).map_or(value.as_bytes().into(), Cow::Owned),
    }
}

pub fn open(envelope: Field, detached: Option<&[u8]>, limits: Limits) -> Result<Signatures> {
    let value = match envelope.text() {
        Ok(text) => unwrapped(text),
        Err(_) => envelope.bytes(encoding::any, Reason::BadEnvelope)?,
    };
    let meter = meter_of(&value).ok_or_else(|| {
        damaged("expected OCMF|{payload}|{signature}, or a value of Alfen, PCDF or EDL")
    })?;
    (meter.open)(one_payload(Some(&*value), detached)?.trim_ascii(), limits)
}
