//! How the records of an input are written.

use crate::formats::options::Limits;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The format of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Ocmf,
    Jws,
    Cose,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Json, Self::Csv, Self::Ocmf, Self::Jws, Self::Cose];

    pub fn name(self) -> &'static str {
        ["jsonl", "csv", "ocmf", "jws", "cose"][self as usize]
    }
}

/// What ends a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A newline always ends a record.
    Lines,
    /// JSON values, in an array or one after another, on as many lines as they like.
    Values,
    /// The rows of CSV.
    Rows,
    /// A CBOR sequence (RFC 8742).
    Items,
}

impl Framing {
    pub const ALL: [Self; 4] = [Self::Lines, Self::Values, Self::Rows, Self::Items];

    pub fn name(self) -> &'static str {
        ["lines", "values", "rows", "items"][self as usize]
    }
}

/// How the records of one input are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub format: Format,
    pub framing: Framing,
    /// The separator and the header are for CSV only.
    pub separator: u8,
    pub header: Vec<u8>,
}

impl Layout {
    pub fn new(format: Format, framing: Framing) -> Self {
        Self { format, framing, separator: b',', header: Vec::new() }
    }
}

/// The error when further records cannot be told apart. Its text says where, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FramingLost(pub String);

/// Files joined by `cat` have a mark on later lines too.
#[inline]
pub fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// The record on a line, unless it is blank.
#[inline]
pub fn record_on(line: &[u8], limits: Limits) -> Option<&[u8]> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let mut record = without_mark(line.strip_suffix(b"\r").unwrap_or(line));
    // An oversized line is cut short, so what it starts or ends with proves nothing.
    if record.len() > limits.record_bytes {
        return Some(record);
    }
    // Python's csv module on Windows ends rows with two returns, and some devices send LF CR.
    while let [b'\r', rest @ ..] | [rest @ .., b'\r'] = record {
        record = rest;
    }
    (!record.trim_ascii_start().is_empty()).then_some(record)
}
