//! The grammar of CSV (RFC 4180). The usual parsers read past a stray quote and swallow the rows
//! after it; here that is a fault, since each of those rows is owed a verdict.

use std::borrow::Cow;

use memchr::{memchr, memchr3};

pub const SEPARATORS: &[u8] = b",;\t|";

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub separator: u8,
    /// A line feed ends a row too.
    pub newline: u8,
    /// A space follows each separator, and is no part of the cell.
    is_spaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unclosed,
    /// Text follows a closing quote, which is at this offset.
    StrayQuote(usize),
}

/// A cell as written, without its outer quotes.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    written: &'a [u8],
    has_doubled_quotes: bool,
}

impl<'a> Cell<'a> {
    pub fn is_blank(self) -> bool {
        self.written.trim_ascii().is_empty()
    }

    pub fn lossy_text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.written)
    }

    /// `None` if it is not UTF-8.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let text = std::str::from_utf8(self.written).ok()?;
        Some(if self.has_doubled_quotes { text.replace("\"\"", "\"").into() } else { text.into() })
    }
}

impl Dialect {
    pub fn of(header: &[u8], separator: u8, newline: u8) -> Self {
        let is_spaced =
            header.split(|&byte| byte == separator).skip(1).all(|name| name.starts_with(b" "));
        Self { separator, newline, is_spaced }
    }

    /// Hands `take` each cell of the row that starts `data`, and gives the offset of its line end.
    pub fn read_row<'a>(
        self,
        data: &'a [u8],
        mut take: impl FnMut(Cell<'a>),
    ) -> Result<usize, Fault> {
        let mut at = 0;
        loop {
            let cell;
            (cell, at) = self.cell(data, at)?;
            take(cell);
            if data.get(at) != Some(&self.separator) {
                return Ok(at);
            }
            at += 1 + usize::from(self.is_spaced && data.get(at + 1) == Some(&b' '));
        }
    }

    /// The cell at `start`, and the offset of the separator or line end after it.
    fn cell(self, data: &[u8], start: usize) -> Result<(Cell<'_>, usize), Fault> {
        let end_from = |at: usize| {
            memchr3(self.separator, self.newline, b'\n', &data[at..])
                .map_or(data.len(), |length| at + length)
        };
        if data.get(start) != Some(&b'"') {
            let end = end_from(start);
            return Ok((Cell { written: &data[start..end], has_doubled_quotes: false }, end));
        }
        let (mut close, mut has_doubled_quotes) = (start + 1, false);
        loop {
            close += memchr(b'"', &data[close..]).ok_or(Fault::Unclosed)?;
            if data.get(close + 1) != Some(&b'"') {
                break;
            }
            (close, has_doubled_quotes) = (close + 2, true);
        }
        let end = end_from(close + 1);
        if !data[close + 1..end].trim_ascii().is_empty() {
            return Err(Fault::StrayQuote(close));
        }
        Ok((Cell { written: &data[start + 1..close], has_doubled_quotes }, end))
    }
}
