//! Where the next record ends, in each kind of framing.

use memchr::{memchr, memchr_iter, memchr2};

use super::indented::{ocmf_bytes, opens_ocmf};
use crate::bytes::brackets::{Brackets, UNCLOSED_VALUE};
use crate::bytes::csv::{Dialect, Fault};
use crate::formats::containers::ocpp;
use crate::formats::containers::transparency::{self, Piece};
use crate::formats::layout::{BYTE_ORDER_MARK, Format, Framing, Layout, record_on, without_mark};
use crate::formats::limits::Limits;

/// The bytes allowed for a byte-order mark and a line end around the longest record.
pub const SLACK: usize = 16;

/// A stretch of input, with at most one record, which is at its start.
pub struct Extent<'a> {
    pub record: Option<&'a [u8]>,
    pub bytes: usize,
    pub lines: u64,
}

/// `None` while more input is needed; an error once framing is lost.
type Found<'a> = Result<Option<Extent<'a>>, String>;

/// As much of the input as the longest record can take up.
#[derive(Clone, Copy)]
struct Window<'a> {
    bytes: &'a [u8],
    is_full: bool,
    is_last: bool,
}

/// An oversized record whose start has been given, and whose rest is to be dropped.
enum Dropping {
    Line { is_quoted: bool },
    Value(Brackets),
}

/// Finds the end of one record after another.
pub struct Finder {
    pub layout: Layout,
    dialect: Dialect,
    header_cells: usize,
    limits: Limits,
    dropping: Option<Dropping>,
    /// Within the array or the root element that holds the records.
    is_within: bool,
    has_root: bool,
    has_meters: bool,
}

impl Finder {
    pub fn new(layout: Layout, newline: u8, limits: Limits) -> Self {
        let dialect = Dialect::of(&layout.header, layout.separator, newline);
        let mut header_cells = 0;
        _ = dialect.read_row(&layout.header, |_| header_cells += 1);
        let has_meters = layout.format.is_meter();
        Self {
            layout,
            dialect,
            header_cells,
            limits,
            dropping: None,
            is_within: false,
            has_root: false,
            has_meters,
        }
    }

    pub fn newline(&self) -> u8 {
        self.dialect.newline
    }

    /// Whether it is within an oversized record.
    pub fn is_dropping(&self) -> bool {
        self.dropping.is_some()
    }

    #[inline]
    pub fn next<'a>(&mut self, rest: &'a [u8], has_ended: bool) -> Found<'a> {
        if rest.is_empty() {
            return if has_ended { self.check_closed().map(|()| None) } else { Ok(None) };
        }
        if self.dropping.is_some() {
            return self.drop_some(rest);
        }
        let max_bytes = self.limits.record_bytes + SLACK;
        let is_full = rest.len() >= max_bytes;
        let window = Window {
            bytes: &rest[..max_bytes.min(rest.len())],
            is_full,
            is_last: has_ended && !is_full,
        };
        match self.layout.framing {
            Framing::Lines if self.has_meters => Ok(self.meter_value(window)),
            Framing::Lines if self.layout.format == Format::Ocpp => Ok(self.log_line(window)),
            Framing::Lines => Ok(self.line(window)),
            Framing::Rows => self.row(window),
            Framing::Values => self.value(window),
            Framing::Items => self.item(window),
            Framing::Elements => self.element(window),
        }
    }

    fn check_closed(&self) -> Result<(), String> {
        match self.dropping {
            Some(Dropping::Line { is_quoted: true }) => Err(UNCLOSED_QUOTE.into()),
            Some(Dropping::Value(_)) => Err(UNCLOSED_VALUE.into()),
            _ if self.is_within && self.layout.framing == Framing::Elements => {
                Err("<values> is never closed; the file is cut short".into())
            }
            _ if self.is_within => {
                Err("the JSON array is never closed; the file is cut short".into())
            }
            _ => Ok(()),
        }
    }

    /// A line feed always ends a line, or a stray return at the start would join all later lines.
    #[inline]
    fn line_end(&self, bytes: &[u8]) -> Option<usize> {
        match self.dialect.newline {
            b'\n' => memchr(b'\n', bytes),
            other => memchr2(other, b'\n', bytes),
        }
    }

    fn lines_in(&self, bytes: &[u8]) -> u64 {
        memchr_iter(self.dialect.newline, bytes).count() as u64
    }

    /// In CSV, whether these bytes open or close a quote.
    fn flips_quote(&self, bytes: &[u8]) -> bool {
        self.layout.framing == Framing::Rows && memchr_iter(b'"', bytes).count() % 2 == 1
    }

    fn drop_some<'a>(&mut self, rest: &'a [u8]) -> Found<'a> {
        let (end, dropping) = match self.dropping.as_ref().expect("the caller has looked") {
            Dropping::Line { is_quoted } => {
                let newline = self.line_end(rest);
                let is_quoted =
                    is_quoted ^ self.flips_quote(&rest[..newline.unwrap_or(rest.len())]);
                if is_quoted && newline.is_some() {
                    return Err(UNCLOSED_QUOTE.into());
                }
                (newline.map(|at| at + 1), Dropping::Line { is_quoted })
            }
            &Dropping::Value(mut brackets) => (brackets.end(rest)?, Dropping::Value(brackets)),
        };
        self.dropping = end.is_none().then_some(dropping);
        let bytes = end.unwrap_or(rest.len());
        Ok(Some(Extent { record: None, bytes, lines: self.lines_in(&rest[..bytes]) }))
    }

    #[inline]
    fn line<'a>(&mut self, window: Window<'a>) -> Option<Extent<'a>> {
        let newline = self.line_end(window.bytes);
        if newline.is_none() && window.is_full {
            self.dropping = Some(Dropping::Line { is_quoted: self.flips_quote(window.bytes) });
        } else if newline.is_none() && !window.is_last {
            return None;
        }
        let bytes = newline.map_or(window.bytes.len(), |at| at + 1);
        let record = record_on(&window.bytes[..bytes], self.limits);
        Some(Extent { record, bytes, lines: newline.is_some().into() })
    }

    fn meter_value<'a>(&mut self, window: Window<'a>) -> Option<Extent<'a>> {
        let line = self.line(window)?;
        if self.dropping.is_some() || !line.record.is_some_and(opens_ocmf) {
            return Some(line);
        }
        let (is_all, text) = (window.is_full || window.is_last, window.bytes);
        let end = ocmf_bytes(text, is_all)?;
        let bytes = match self.line_end(&text[end..]) {
            Some(at) => end + at + 1,
            None if window.is_last => text.len(),
            None => return window.is_full.then_some(line),
        };
        let (record, lines) =
            (record_on(&text[..bytes], self.limits), self.lines_in(&text[..bytes]));
        Some(Extent { record, bytes, lines })
    }

    fn log_line<'a>(&mut self, window: Window<'a>) -> Option<Extent<'a>> {
        let line = self.line(window)?;
        if self.dropping.is_some() || self.newline() != b'\n' {
            return Some(line);
        }
        let Some(bytes) = ocpp::bytes_of_lines(window.bytes, window.is_last) else {
            return window.is_full.then_some(line);
        };
        let text = &window.bytes[..bytes];
        Some(Extent { record: record_on(text, self.limits), bytes, lines: self.lines_in(text) })
    }

    fn element<'a>(&mut self, window: Window<'a>) -> Found<'a> {
        if window.bytes.starts_with(BYTE_ORDER_MARK) {
            return Ok(Some(Extent { record: None, bytes: BYTE_ORDER_MARK.len(), lines: 0 }));
        }
        let (piece, bytes) = match transparency::next(window.bytes, self.is_within) {
            Ok(found) => found,
            Err(transparency::Fault::Refused(why)) => return Err(why),
            Err(transparency::Fault::Syntax(why)) if window.is_last => {
                return Err(format!("the XML is damaged or cut short: {why}"));
            }
            Err(transparency::Fault::Syntax(why)) if window.is_full => {
                return Err(format!(
                    "the XML element here is damaged, or longer than {} bytes (--max-record-bytes): {why}",
                    self.limits.record_bytes
                ));
            }
            Err(_) => return Ok(None),
        };
        let text = &window.bytes[..bytes];
        if matches!(piece, Piece::RootStart | Piece::RootEnd) {
            self.is_within = !self.is_within;
            // Batches must not differ in layout, so of joined documents the first gives it.
            if !std::mem::replace(&mut self.has_root, true) {
                self.layout.header = text.into();
            }
        }
        let record = matches!(piece, Piece::Container).then_some(text);
        self.has_root |= record.is_some();
        Ok(Some(Extent { record, bytes, lines: self.lines_in(text) }))
    }

    fn row<'a>(&mut self, window: Window<'a>) -> Found<'a> {
        let Some(mut extent) = self.line(window) else { return Ok(None) };
        let line = &window.bytes[..extent.bytes];
        if self.dropping.is_some() {
            return Ok(Some(extent));
        }
        if memchr(b'"', line).is_some()
            && self.dialect.read_row(without_mark(line), |_| ()) == Err(Fault::Unclosed)
        {
            let Some(longer) = self.row_of_several_lines(window)? else { return Ok(None) };
            extent = longer;
        }
        let is_filler = |byte: &u8| *byte == self.dialect.separator || b"\" \t".contains(byte);
        let record =
            extent.record.filter(|row| !row.iter().all(is_filler) && **row != self.layout.header);
        Ok(Some(Extent { record, ..extent }))
    }

    /// A quoted cell may hold line ends, but so may two stray quotes, with rows between them.
    fn row_of_several_lines<'a>(&self, window: Window<'a>) -> Found<'a> {
        let (text, mut cells) = (without_mark(window.bytes), 0);
        let end = match self.dialect.read_row(text, |_| cells += 1) {
            Ok(end) if end < text.len() || window.is_last => end,
            Ok(_) | Err(Fault::Unclosed) if !window.is_full && !window.is_last => return Ok(None),
            _ => return Err(UNCLOSED_QUOTE.into()),
        };
        if cells != self.header_cells {
            return Err(UNCLOSED_QUOTE.into());
        }
        let bytes = window.bytes.len() - text.len() + text.len().min(end + 1);
        let row = &window.bytes[..bytes];
        Ok(Some(Extent { record: record_on(row, self.limits), bytes, lines: self.lines_in(row) }))
    }

    fn value<'a>(&mut self, window: Window<'a>) -> Found<'a> {
        let data = window.bytes;
        let mut gap =
            data.iter().take_while(|&&byte| byte == b',' || byte.is_ascii_whitespace()).count();
        if data.starts_with(BYTE_ORDER_MARK) {
            gap = BYTE_ORDER_MARK.len();
        } else if data[0] == if self.is_within { b']' } else { b'[' } {
            (gap, self.is_within) = (1, !self.is_within);
        }
        let mut brackets = Brackets::default();
        let bytes = match if gap > 0 { Some(gap) } else { brackets.end(data)? } {
            Some(0) => return Err("a closing bracket has no opening one".into()),
            Some(bytes) => bytes,
            None if window.is_last => return Err(UNCLOSED_VALUE.into()),
            None if !window.is_full => return Ok(None),
            None => {
                self.dropping = Some(Dropping::Value(brackets));
                data.len()
            }
        };
        let record = (gap == 0).then_some(&data[..bytes]);
        Ok(Some(Extent { record, bytes, lines: self.lines_in(&data[..bytes]) }))
    }

    fn item<'a>(&self, window: Window<'a>) -> Found<'a> {
        const ARRAY: u8 = 4;
        const TAG: u8 = 6;
        // An editor or `echo` adds a line end.
        if matches!(window.bytes[0], b'\r' | b'\n') {
            return Ok(Some(Extent { record: None, bytes: 1, lines: 0 }));
        }
        if !matches!(window.bytes[0] >> 5, ARRAY | TAG) {
            return Err("no COSE message starts here, so the one before it may be damaged".into());
        }
        let mut decoder = minicbor::Decoder::new(window.bytes);
        match decoder.skip() {
            Ok(()) => {
                let bytes = decoder.position();
                Ok(Some(Extent { record: Some(&window.bytes[..bytes]), bytes, lines: 1 }))
            }
            Err(error) if !error.is_end_of_input() => Err("the CBOR item here is damaged".into()),
            Err(_) if window.is_last => Err("the CBOR item here is cut short".into()),
            Err(_) if window.is_full => Err(format!(
                "the CBOR item here is damaged, or longer than {} bytes (--max-record-bytes)",
                self.limits.record_bytes
            )),
            Err(_) => Ok(None),
        }
    }
}

const UNCLOSED_QUOTE: &str = "a quote is not closed, so the rows after it cannot be told apart";
