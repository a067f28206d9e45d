//! Finds where each record of a stream starts and ends, and parses none.

mod detect;
mod extent;
mod header;
mod sample;
mod spans;

pub use header::Subject;
pub use spans::{Records, Span, bytes_in, records_in};

use crate::options::Limits;
use detect::Detector;
use extent::{Extent, Finder, SLACK};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MOST_BATCH_BYTES: usize = 16 << 20;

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
    /// This and the header are CSV's.
    pub separator: u8,
    pub header: Vec<u8>,
}

impl Layout {
    pub fn new(format: Format, framing: Framing) -> Self {
        Self { format, framing, separator: b',', header: Vec::new() }
    }
}

/// The records from here on cannot be told apart. It says where, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FramingLost(pub String);

/// Takes an input in blocks of any size, and gives batches of its records. Where the blocks end
/// changes nothing, and little is held of a record of any length.
pub struct Framer {
    asked: Option<Format>,
    subject: Subject,
    limits: Limits,
    /// Once the start of the input has shown the layout.
    finder: Option<Finder>,
    buffer: Vec<u8>,
    /// Of the buffer in the input.
    offset: u64,
    consumed: usize,
    /// How much of the rest was searched in vain. Only twice as much is searched again, lest a long
    /// record be read once for each of its blocks.
    searched: usize,
    has_ended: bool,
    line: u64,
    batch: Records,
    /// Of the batch's first record.
    first_index: u64,
    batch_bytes: usize,
}

impl Framer {
    /// Without a format it is detected.
    pub fn new(asked: Option<Format>, subject: Subject, limits: Limits, first_index: u64) -> Self {
        Self {
            asked,
            subject,
            limits,
            finder: None,
            buffer: Vec::new(),
            offset: 0,
            consumed: 0,
            searched: 0,
            has_ended: false,
            line: 1,
            batch: Records::default(),
            first_index,
            batch_bytes: 0,
        }
    }

    pub fn push(&mut self, block: &[u8]) {
        self.offset += self.consumed as u64;
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(block);
    }

    pub fn end(&mut self) {
        self.has_ended = true;
    }

    /// Known by the time that `cut` gives a batch.
    pub fn layout(&self) -> Option<&Layout> {
        self.finder.as_ref().map(|finder| &finder.layout)
    }

    /// The next full batch; or what there is, after the end or if `hurry`. All records before a
    /// loss of framing are given before it.
    pub fn cut(
        &mut self,
        most_records: usize,
        hurry: bool,
    ) -> Result<Option<Records>, FramingLost> {
        self.cut_into(None, most_records, hurry)
    }

    /// How large a room must be to hold any batch.
    pub fn most_batch_bytes(&self) -> usize {
        MOST_BATCH_BYTES + self.limits.record_bytes + SLACK
    }

    /// With a room, the data goes to the start of that instead. All calls up to the one that gives
    /// a batch must have the same room.
    pub fn cut_into(
        &mut self,
        room: Option<&mut [u8]>,
        most_records: usize,
        hurry: bool,
    ) -> Result<Option<Records>, FramingLost> {
        let is_urgent = hurry || self.has_ended;
        if !is_urgent && self.rest().len() < 2 * self.searched {
            return Ok(None);
        }
        let is_full = self.fill(room, most_records, hurry);
        self.searched = if is_full == Ok(false) { self.rest().len() } else { 0 };
        if self.batch.is_empty() {
            return is_full.map(|_| None);
        }
        let is_due = is_full.unwrap_or(true) || is_urgent;
        Ok(is_due.then(|| {
            self.first_index += self.batch.len() as u64;
            self.batch_bytes = 0;
            self.batch.take()
        }))
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    fn fill(
        &mut self,
        mut room: Option<&mut [u8]>,
        most_records: usize,
        hurry: bool,
    ) -> Result<bool, FramingLost> {
        if self.finder.is_none() {
            let Self { buffer, has_ended, asked, subject, limits, .. } = &*self;
            let detector = Detector::new(buffer, *has_ended, hurry, *asked, subject, *limits);
            let Some(found) = detector.detect()? else { return Ok(false) };
            self.finder = Some(Finder::new(found.layout, found.newline, self.limits));
            self.consumed = found.bytes;
            self.line += found.lines;
        }
        let finder = self.finder.as_mut().expect("it was just made");
        while self.batch.len() < most_records && self.batch_bytes < MOST_BATCH_BYTES {
            let rest = &self.buffer[self.consumed..];
            let extent = finder.next(rest, self.has_ended).map_err(|why| {
                FramingLost(match finder.layout.framing {
                    Framing::Items => {
                        format!("byte {}: {why}", self.offset + self.consumed as u64 + 1)
                    }
                    _ => format!("line {}: {why}", self.line),
                })
            })?;
            let Some(Extent { record, bytes, lines }) = extent else { return Ok(false) };
            if let Some(record) = record {
                match room.as_deref_mut() {
                    Some(room) => room[self.batch_bytes..][..record.len()].copy_from_slice(record),
                    None => self.batch.data.extend_from_slice(record),
                }
                let index = self.first_index + self.batch.len() as u64;
                self.batch.push_span(record.len(), index, self.line);
                self.batch_bytes += record.len();
            }
            self.consumed += bytes;
            self.line += lines;
        }
        Ok(true)
    }
}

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
