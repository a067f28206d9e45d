//! Finds where each record of a stream starts and ends, and parses none. Only containers are
//! opened, to count their entries.

mod detect;
mod extent;
mod foreign;
mod header;
mod indented;
mod sample;
mod spans;

pub use header::Subject;
pub use spans::{Records, Span, bytes_in, records_in};

use std::collections::VecDeque;

use super::containers;
use super::extraction::Extractor;
use super::layout::{Format, Framing, FramingLost, Layout};
use super::limits::Limits;
use super::options::Options;
use detect::Detector;
use extent::{Extent, Finder, SLACK};

const MAX_BATCH_BYTES: usize = 16 << 20;

/// A place between two records, with all that is needed to read on from there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub layout: Layout,
    pub newline: u8,
    pub offset: u64,
    pub line: u64,
}

/// Cuts an input, which comes in blocks of any size, into batches of records. Where the blocks end
/// changes nothing, and an oversized record is dropped as it arrives.
pub struct Framer {
    asked: Option<Format>,
    subject: Subject,
    limits: Limits,
    /// Set once the layout is detected.
    finder: Option<Finder>,
    buffer: Vec<u8>,
    /// The buffer's offset in the input.
    offset: u64,
    consumed: usize,
    /// How much of the rest held no whole record. The next search waits for twice as much, so that
    /// a long record is not read once for each of its blocks.
    searched: usize,
    has_ended: bool,
    /// No record that starts at or after this offset is given.
    stop: u64,
    line: u64,
    batch: Records,
    /// The index of the batch's first record.
    first_index: u64,
    batch_bytes: usize,
    /// Those of the last container that the batch had no room for, each with its line.
    entries: VecDeque<(Vec<u8>, u64)>,
    unsigned: u64,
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
            stop: u64::MAX,
            line: 1,
            batch: Records::default(),
            first_index,
            batch_bytes: 0,
            entries: VecDeque::new(),
            unsigned: 0,
        }
    }

    /// Before the first `push`: the blocks begin at `start`, and records are wanted up to `stop`.
    pub fn seek(&mut self, start: Cursor, stop: Option<u64>) {
        self.finder = Some(Finder::new(start.layout, start.newline, self.limits));
        (self.offset, self.line, self.stop) = (start.offset, start.line, stop.unwrap_or(u64::MAX));
    }

    /// After the last batch. `None` before the layout is known, and within an oversized record.
    pub fn cursor(&self) -> Option<Cursor> {
        let is_at_end = self.has_ended && self.rest().is_empty();
        let finder = self.finder.as_ref().filter(|finder| is_at_end || !finder.is_dropping())?;
        let (layout, newline) = (finder.layout.clone(), finder.newline());
        let (offset, line) = (self.position(), self.line);
        (self.batch.is_empty() && self.entries.is_empty()).then_some(Cursor {
            layout,
            newline,
            offset,
            line,
        })
    }

    /// Whether all records that start before the `stop` of `seek` have been framed.
    pub fn has_stopped(&self) -> bool {
        self.position() >= self.stop
            && self.entries.is_empty()
            && !self.finder.as_ref().is_some_and(Finder::is_dropping)
    }

    /// How many frames and entries without a signature were passed over since the last call.
    pub fn take_unsigned(&mut self) -> u64 {
        std::mem::take(&mut self.unsigned)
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

    /// How large an `output` must be to hold any batch.
    pub fn max_batch_bytes(&self) -> usize {
        MAX_BATCH_BYTES + self.limits.record_bytes + SLACK
    }

    /// The next full batch; or what there is, after the end or if `hurry`. All records before a
    /// loss of framing are given before it.
    /// The records' data goes to `output` if there is one, unless they are entries, which have no
    /// limit of size. All calls up to the one that gives a batch must have the same `output`.
    pub fn cut(
        &mut self,
        output: Option<&mut [u8]>,
        max_records: usize,
        hurry: bool,
    ) -> Result<Option<Records>, FramingLost> {
        let is_urgent = hurry || self.has_ended;
        if !is_urgent && self.rest().len() < 2 * self.searched {
            return Ok(None);
        }
        let is_full = self.fill(output, max_records, hurry);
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

    fn position(&self) -> u64 {
        self.offset + self.consumed as u64
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    fn fill(
        &mut self,
        mut output: Option<&mut [u8]>,
        max_records: usize,
        hurry: bool,
    ) -> Result<bool, FramingLost> {
        if self.finder.is_none() {
            let Self { buffer, has_ended, asked, subject, limits, .. } = &*self;
            let detector = Detector::new(buffer, *has_ended, hurry, *asked, subject, *limits);
            let Some(found) = detector.detect()? else { return Ok(false) };
            let has_entries = self.subject.has_entries(found.layout.format);
            self.finder = Some(Finder::new(
                Layout { has_entries, ..found.layout },
                found.newline,
                self.limits,
            ));
            self.consumed = found.bytes;
            self.line += found.lines;
        }
        let finder = self.finder.as_mut().expect("it was just made");
        let opening = match &self.subject {
            Subject::Records(map) if finder.layout.has_entries => {
                let options =
                    Options { limits: self.limits, fields: map.clone(), ..Options::default() };
                Some((finder.layout.clone(), options))
            }
            _ => None,
        };
        let extractor = opening.as_ref().map(|(layout, options)| Extractor::new(layout, options));
        while self.batch.len() < max_records && self.batch_bytes < MAX_BATCH_BYTES {
            if let Some((entry, line)) = self.entries.pop_front() {
                self.batch.data.extend_from_slice(&entry);
                self.batch.push_span(entry.len(), self.first_index + self.batch.len() as u64, line);
                self.batch_bytes += entry.len();
                continue;
            }
            let position = self.offset + self.consumed as u64;
            if position >= self.stop && !finder.is_dropping() {
                break;
            }
            let rest = &self.buffer[self.consumed..];
            let extent = finder.next(rest, self.has_ended).map_err(|why| {
                FramingLost(match finder.layout.framing {
                    Framing::Items => format!("byte {}: {why}", position + 1),
                    _ => format!("line {}: {why}", self.line),
                })
            })?;
            let Some(Extent { record, bytes, lines }) = extent else { return Ok(false) };
            if let Some((container, extractor)) = record.zip(extractor.as_ref()) {
                let opened = containers::open(container, extractor);
                self.entries.extend(opened.all.into_iter().map(|entry| (entry, self.line)));
                self.unsigned += opened.unsigned;
            } else if let Some(record) = record {
                match output.as_deref_mut() {
                    Some(output) => {
                        output[self.batch_bytes..][..record.len()].copy_from_slice(record)
                    }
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
