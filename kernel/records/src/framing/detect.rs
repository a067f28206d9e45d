//! Tells the layout of an input from its start.

use super::extent::SLACK;
use super::{BYTE_ORDER_MARK, Format, Framing, FramingLost, Layout, without_mark};
use crate::columns::Columns;
use crate::csv::SEPARATORS;
use crate::field_map::FieldMap;
use crate::fields::Schema;
use crate::keyring::EntrySchema;
use crate::options::Limits;
use crate::record::{ENVELOPES, RecordSchema};
use crate::{envelopes, json};

/// How many lines of titles or junk may stand before one that shows the format.
const MOST_LINES: usize = 100;

/// What the input holds, which says how a CSV header is known.
pub enum Subject {
    Records(FieldMap),
    Keys,
}

impl Subject {
    /// A header scores 2 or more.
    fn score(&self, line: &[u8], separator: u8) -> usize {
        match self {
            Self::Records(map) => Columns::new::<RecordSchema>(line, separator, map)
                .names()
                .map(|name| 1 + usize::from(ENVELOPES.contains(&name)))
                .sum(),
            Self::Keys => {
                Columns::new::<EntrySchema>(line, separator, &FieldMap::default()).names().count()
            }
        }
    }

    fn no_header(&self) -> FramingLost {
        FramingLost(
            match self {
                Self::Records(_) => {
                    "no CSV header names the columns key_id, message and signature; \
                map other names with --field NAME=COLUMN"
                }
                Self::Keys => "no CSV header names the columns key_id and public_key",
            }
            .into(),
        )
    }
}

pub struct Detected {
    pub layout: Layout,
    pub newline: u8,
    /// Titles and the header, which are no records.
    pub bytes: usize,
    pub lines: u64,
}

struct Line<'a> {
    number: u64,
    text: &'a [u8],
    start: usize,
    end: usize,
}

pub struct Start<'a> {
    bytes: &'a [u8],
    /// No more is to be looked at.
    is_all: bool,
    newline: u8,
    limits: Limits,
}

impl<'a> Start<'a> {
    pub fn new(input: &'a [u8], has_ended: bool, limits: Limits) -> Self {
        let most = limits.record_bytes.max(Limits::default().record_bytes) + SLACK;
        let (bytes, is_all) = (&input[..most.min(input.len())], has_ended || input.len() >= most);
        let has_only_returns = is_all && !bytes.contains(&b'\n') && bytes.contains(&b'\r');
        Self { bytes, is_all, newline: if has_only_returns { b'\r' } else { b'\n' }, limits }
    }

    /// `None` while more input is needed.
    pub fn detect(
        &self,
        asked: Option<Format>,
        subject: &Subject,
    ) -> Result<Option<Detected>, FramingLost> {
        let may_be = |format| asked.is_none_or(|asked| asked == format);
        let as_lines = |format| Ok(Some(self.whole(format, Framing::Lines)));
        if asked == Some(Format::Json) {
            return Ok(Some(Detected {
                newline: b'\n',
                ..self.whole(Format::Json, Framing::Lines)
            }));
        }
        if may_be(Format::Cose) {
            match envelopes::cose::starts(self.bytes) {
                None if !self.is_all => return Ok(None),
                Some(true) => return Ok(Some(self.whole(Format::Cose, Framing::Items))),
                _ => {}
            }
        }
        match asked {
            // Half a mark would pass for CBOR.
            Some(Format::Cose) if self.bytes.len() <= BYTE_ORDER_MARK.len() && !self.is_all => {
                return Ok(None);
            }
            Some(Format::Cose)
                if without_mark(self.bytes).first().is_some_and(|byte| !byte.is_ascii()) =>
            {
                return Ok(Some(self.whole(Format::Cose, Framing::Items)));
            }
            Some(format @ (Format::Cose | Format::Ocmf)) => return as_lines(format),
            _ => {}
        }

        let mut before = Vec::new();
        for line in self.lines().take(MOST_LINES) {
            let text = line.text.trim_ascii_start();
            if may_be(Format::Jws)
                && (text.starts_with(b"{") || before.is_empty() && text.starts_with(b"["))
            {
                return Ok(self.json(&line, before.is_empty(), asked, subject));
            } else if may_be(Format::Ocmf) && text.starts_with(envelopes::ocmf::HEADER.as_bytes()) {
                return as_lines(Format::Ocmf);
            } else if asked == Some(Format::Jws)
                || asked.is_none() && envelopes::jws::is_compact(text)
            {
                return as_lines(Format::Jws);
            } else if before.is_empty()
                && let Some(found) = self.header_among_returns(&line, subject)?
            {
                return Ok(Some(found));
            } else if let Some(found) = self.header(&line, &before, subject)? {
                return Ok(Some(found));
            }
            before.push(line);
        }
        if !self.is_all && before.len() < MOST_LINES {
            Ok(None)
        } else if !before.is_empty() && (asked == Some(Format::Csv) || look_like_rows(&before)) {
            Err(subject.no_header())
        } else {
            as_lines(asked.filter(|&format| format != Format::Csv).unwrap_or(Format::Json))
        }
    }

    fn whole(&self, format: Format, framing: Framing) -> Detected {
        Detected { layout: Layout::new(format, framing), newline: self.newline, bytes: 0, lines: 0 }
    }

    /// Those that are whole and not blank.
    fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        let (newline, is_all, mut end) = (self.newline, self.is_all, 0);
        let lines =
            (1..).zip(self.bytes.split_inclusive(move |&byte| byte == newline || byte == b'\n'));
        lines.filter_map(move |(number, line)| {
            end += line.len();
            let mut text = without_mark(line);
            while let [rest @ .., b'\r' | b'\n'] = text {
                text = rest;
            }
            let counts = (is_all || line.ends_with(&[newline])) && !text.trim_ascii().is_empty();
            counts.then_some(Line { number, text, start: end - line.len(), end })
        })
    }

    /// A broken first line of JSON Lines must not pass for the start of one long value.
    fn json(
        &self,
        line: &Line,
        is_first: bool,
        asked: Option<Format>,
        subject: &Subject,
    ) -> Option<Detected> {
        let rest = without_mark(&self.bytes[line.start..]).trim_ascii_start();
        let (first_value, tell_tale, of_values) = match rest.strip_prefix(b"[") {
            Some(inside) => (inside, inside, &b"{\"]"[..]),
            None if line.text.trim_ascii_end().ends_with(b"}") || !is_first => {
                (rest, &b"{"[..], &b""[..])
            }
            None => (rest, &self.bytes[line.end..], &b"\""[..]),
        };
        let framing = match tell_tale.trim_ascii_start().first() {
            None if !self.is_all => return None,
            Some(byte) if of_values.contains(byte) => Framing::Values,
            _ => Framing::Lines,
        };

        let (mut is_jws, mut is_record) = (false, false);
        let first_value = if framing == Framing::Lines { line.text } else { first_value };
        let first_value = match std::str::from_utf8(first_value) {
            Ok(_) => first_value,
            Err(error) => &first_value[..error.valid_up_to()],
        };
        let read = json::read_first_object(first_value, self.limits.nesting, |name, _| {
            let name = name.unescape().unwrap_or_default();
            is_jws |= ["protected", "signatures"].contains(&&*name);
            is_record |= RecordSchema::CONTENTS.contains(&&*name);
        });
        if read.is_err() && framing == Framing::Values && !self.is_all {
            return None;
        }
        let is_unmapped = matches!(subject, Subject::Records(map) if map.is_empty());
        let format = if is_jws && !is_record && is_unmapped { Format::Jws } else { Format::Json };
        Some(self.whole(asked.unwrap_or(format), framing))
    }

    /// Rows that end in bare returns may still have a line feed in a cell, or at the very end.
    /// They must not all pass for the header.
    fn header_among_returns(
        &self,
        line: &Line,
        subject: &Subject,
    ) -> Result<Option<Detected>, FramingLost> {
        if !line.text.contains(&b'\r') {
            return Ok(None);
        }
        let start = Self { bytes: &self.bytes[..line.end], is_all: true, newline: b'\r', ..*self };
        let lines: Vec<_> = start.lines().take(MOST_LINES).collect();
        let header = |at: usize| start.header(&lines[at], &lines[..at], subject).transpose();
        (0..lines.len()).find_map(header).transpose()
    }

    fn header(
        &self,
        line: &Line,
        before: &[Line],
        subject: &Subject,
    ) -> Result<Option<Detected>, FramingLost> {
        let scored = SEPARATORS
            .iter()
            .rev()
            .map(|&separator| (subject.score(line.text, separator), separator));
        let Some((2.., separator)) = scored.max_by_key(|&(score, _)| score) else {
            return Ok(None);
        };
        if line.text.contains(&b'\r') {
            return self.header_among_returns(line, subject)?.ok_or(subject.no_header()).map(Some);
        }
        if let Some(row) = before.iter().find(|title| is_data(title.text, separator)) {
            let (number, header) = (row.number, line.number);
            return Err(FramingLost(format!(
                "line {number}: a row of data stands above the header on line {header}"
            )));
        }
        let layout = Layout {
            separator,
            header: line.text.into(),
            ..Layout::new(Format::Csv, Framing::Rows)
        };
        Ok(Some(Detected { layout, newline: self.newline, bytes: line.end, lines: line.number }))
    }
}

/// A title has no cell as long as a key or a signature and of their letters.
fn is_data(line: &[u8], separator: u8) -> bool {
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_:".contains(byte);
    line.contains(&separator) && line.split(|byte| !is_encoded(byte)).any(|run| run.len() >= 44)
}

/// Several lines with a separator and a key or signature in all but the first.
fn look_like_rows(lines: &[Line]) -> bool {
    let [header, rows @ ..] = lines else { return false };
    let separates = |&separator: &u8| {
        header.text.contains(&separator) && rows.iter().all(|row| is_data(row.text, separator))
    };
    !rows.is_empty() && SEPARATORS.iter().any(separates)
}
