//! Tells the layout of an input from its first lines, by a vote, so that no single line decides.
//!
//! A line that is a whole record votes for its format. Any other line votes for the document that
//! it stands in, if there is one: a CSV table, or JSON that spans lines.

use super::extent::{Finder, SLACK};
use super::foreign::refuse_foreign;
use super::header::{Subject, find_header, look_like_rows};
use super::indented::{ocmf_bytes, opens_ocmf};
use super::sample::{Detected, Line, MAX_TITLES, Sample, starts_like};
use crate::bytes::fields::Schema;
use crate::bytes::{encoding, json};
use crate::formats::containers::ocpp;
use crate::formats::envelopes::{cose, jws, meters, ocmf};
use crate::formats::layout::{BYTE_ORDER_MARK, Format, Framing, FramingLost, Layout, without_mark};
use crate::formats::limits::Limits;
use crate::formats::schemas::RecordSchema;

/// How many lines vote. It is odd, so that two formats cannot tie in a long input.
const VOTERS: usize = 15;
/// How many more bytes are read to find them, if the lines are very long.
const MAX_LONG_LINES: usize = 16 << 20;

/// `None` while more input is needed.
type Detection = Result<Option<Detected>, FramingLost>;

/// The votes so far, in the order of each choice's first.
struct Tally<T>(Vec<(T, usize)>);

impl<T: Copy + PartialEq> Tally<T> {
    fn add(&mut self, choice: T) {
        match self.0.iter_mut().find(|(known, _)| *known == choice) {
            Some((_, votes)) => *votes += 1,
            None => self.0.push((choice, 1)),
        }
    }

    /// The earliest of those with the most votes.
    fn leader(&self) -> Option<(T, usize)> {
        self.0.iter().copied().rev().max_by_key(|&(_, votes)| votes)
    }
}

/// What the lines that are no whole records may be part of.
enum Document {
    Table(Result<Detected, FramingLost>),
    JsonValues,
}

/// How a framing fares on the start of the input.
enum Trial {
    Holds,
    /// The offset is that of the last record before the break.
    BreaksAfter(usize),
    NeedsInput,
}

/// Finds the layout of one input.
pub struct Detector<'a> {
    input: &'a [u8],
    has_ended: bool,
    sample: Sample<'a>,
    /// No more input is coming for now, so the lines that have arrived must decide if they can.
    is_paused: bool,
    asked: Option<Format>,
    subject: &'a Subject,
    limits: Limits,
}

impl<'a> Detector<'a> {
    pub fn new(
        input: &'a [u8],
        has_ended: bool,
        is_paused: bool,
        asked: Option<Format>,
        subject: &'a Subject,
        limits: Limits,
    ) -> Self {
        let max_bytes = limits.record_bytes.max(Limits::default().record_bytes) + SLACK;
        let mut sample = Sample::new(input, has_ended, max_bytes);
        // A long line must not crowd the other voters out.
        if memchr::memchr2_iter(b'\n', b'\r', sample.bytes).nth(2 * VOTERS).is_none() {
            sample = Sample::new(input, has_ended, max_bytes + MAX_LONG_LINES);
        }
        Self { input, has_ended, sample, is_paused, asked, subject, limits }
    }

    pub fn detect(&self) -> Detection {
        let Sample { bytes, is_all, .. } = self.sample;
        match (self.asked, cose::starts(bytes)) {
            (Some(Format::Json), _) => {
                Ok(Some(Detected { newline: b'\n', ..self.whole(Format::Json, Framing::Lines) }))
            }
            (Some(Format::Xml), _) => Ok(Some(self.whole(Format::Xml, Framing::Elements))),
            (Some(format), _) if format.is_meter() || format == Format::Ocpp => {
                Ok(Some(self.whole(format, Framing::Lines)))
            }
            (None | Some(Format::Cose), None) if !is_all => Ok(None),
            // Half a byte-order mark would pass for CBOR.
            (Some(Format::Cose), _) if bytes.len() <= BYTE_ORDER_MARK.len() && !is_all => Ok(None),
            (Some(Format::Cose), _) => {
                let is_text = without_mark(bytes).first().is_none_or(u8::is_ascii);
                let framing = if is_text { Framing::Lines } else { Framing::Items };
                Ok(Some(self.whole(Format::Cose, framing)))
            }
            (None, Some(true)) => self.cbor_or_text(),
            (None, _) if self.reads_records() => {
                refuse_foreign(bytes, false)?;
                self.xml_or_text()
            }
            _ => self.vote(0, || self.without_votes()),
        }
    }

    fn reads_records(&self) -> bool {
        matches!(self.subject, Subject::Records(_))
    }

    /// An element may hold any text, so lines vote only if no element of ours comes first.
    fn xml_or_text(&self) -> Detection {
        let xml = || Ok(Some(self.whole(Format::Xml, Framing::Elements)));
        if !without_mark(self.sample.bytes).trim_ascii_start().starts_with(b"<") {
            return self.vote(0, || self.without_votes());
        }
        let mut elements = 0;
        let trial = self.try_framing(Framing::Elements, |_| {
            elements += 1;
            elements < VOTERS
        });
        match trial {
            Trial::Holds => xml(),
            Trial::BreaksAfter(_) if elements > 1 => xml(),
            Trial::BreaksAfter(last_element) => {
                // A syslog line starts with a bracket too, and then with a number.
                let is_xml = !matches!(self.sample.bytes, [b'<', b'0'..=b'9', ..]);
                self.vote(last_element, || if is_xml { xml() } else { self.without_votes() })
            }
            Trial::NeedsInput if self.is_paused && elements > 0 => xml(),
            Trial::NeedsInput => Ok(None),
        }
    }

    fn whole(&self, format: Format, framing: Framing) -> Detected {
        let (layout, newline) = (Layout::new(format, framing), self.sample.newline);
        Detected { layout, newline, bytes: 0, lines: 0 }
    }

    fn may_be(&self, format: Format) -> bool {
        self.asked.is_none_or(|asked| asked == format)
    }

    /// An item may hold any text, so lines vote only from where the CBOR breaks off.
    fn cbor_or_text(&self) -> Detection {
        let cbor = || Ok(Some(self.whole(Format::Cose, Framing::Items)));
        let mut has_items = false;
        let trial = self.try_framing(Framing::Items, |_| {
            has_items = true;
            true
        });
        match trial {
            Trial::Holds => cbor(),
            Trial::BreaksAfter(last_item) => self.vote(last_item, cbor),
            Trial::NeedsInput if self.is_paused && has_items => cbor(),
            Trial::NeedsInput => Ok(None),
        }
    }

    /// Hands `take` the records that start within the sample, while it wants more.
    fn try_framing(&self, framing: Framing, mut take: impl FnMut(&[u8]) -> bool) -> Trial {
        let layout = Layout::new(Format::Json, framing);
        let mut finder = Finder::new(layout, self.sample.newline, self.limits);
        let (mut at, mut last_record) = (0, 0);
        while at < self.sample.bytes.len() {
            let extent = match finder.next(&self.input[at..], self.has_ended) {
                Ok(Some(extent)) => extent,
                Ok(None) => return Trial::NeedsInput,
                Err(_) => return Trial::BreaksAfter(last_record),
            };
            if let Some(record) = extent.record {
                last_record = at;
                if !take(record) {
                    return Trial::Holds;
                }
            }
            at += extent.bytes;
        }
        if self.sample.is_all { Trial::Holds } else { Trial::NeedsInput }
    }

    /// Counts the votes of the lines from the offset `start` on.
    fn vote(&self, start: usize, without_votes: impl Fn() -> Detection) -> Detection {
        let (mut records, mut seen) = (Tally(Vec::new()), Vec::new());
        let (mut document, mut document_votes, mut is_in_cell) = (None, 0, false);
        let (mut votes, mut is_final) = (0, self.sample.is_all);
        let mut voted_to = start;
        for line in self.sample.lines() {
            if line.start < voted_to {
                continue;
            }
            let mut format = self.format_of(line.text);
            if document.is_none() && self.may_be(Format::Ocmf) && opens_ocmf(line.text) {
                let rest = &self.sample.bytes[line.start..];
                match ocmf_bytes(rest, self.sample.is_all) {
                    // All its lines have one vote.
                    Some(bytes) => {
                        format =
                            ocmf::is_whole(without_mark(&rest[..bytes])).then_some(Format::Ocmf);
                        voted_to = line.start + bytes;
                    }
                    // A line that was only cut short must not hold up a stream.
                    None if self.is_paused && !line.text.trim_ascii().ends_with(b"{") => {}
                    None => break,
                }
            }
            let format = format.filter(|&format| {
                !is_in_cell
                    && !matches!(&document, Some(Document::Table(Ok(table)))
                    if self.subject.is_only_column(&table.layout, format, line.text))
            });
            match (format, &document) {
                (Some(format), _) => records.add(format),
                (None, Some(Document::Table(_))) => {
                    is_in_cell ^= line.text.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
                    document_votes += 1;
                }
                (None, _) => {
                    let Some(opened) = self.opened_by(&line, &seen) else { return Ok(None) };
                    document = opened.or(document);
                    document_votes += usize::from(document.is_some());
                }
            }
            votes += usize::from(format.is_some() || document.is_some());
            seen.push(line);
            let lead = records.leader().map_or(0, |(_, votes)| votes).max(document_votes);
            if lead > VOTERS / 2 || votes == VOTERS || seen.len() - votes == MAX_TITLES {
                is_final = true;
                break;
            }
        }

        let (format, record_votes) = records.leader().unwrap_or((Format::Json, 0));
        let starts_value = |line: &Line| matches!(line.text, b"{" | [b'[', .., b']']);
        let may_be_joined =
            matches!(format, Format::Json | Format::Jws) && seen.first().is_some_and(starts_value);
        match document {
            // A document's first line alone is no reason to hurry, nor is a tie.
            _ if !is_final && !self.is_paused => Ok(None),
            Some(Document::Table(_)) if !is_final && votes == 1 => Ok(None),
            Some(_) if !is_final && document_votes == record_votes => Ok(None),
            Some(Document::Table(table)) if document_votes > record_votes => table.map(Some),
            Some(Document::JsonValues) if document_votes > record_votes => Ok(self.json_values()),
            Some(Document::JsonValues) if may_be_joined => Ok(self.joined_json(format)),
            _ if record_votes > 0 => Ok(Some(self.whole(format, Framing::Lines))),
            _ if is_final => without_votes(),
            _ => Ok(None),
        }
    }

    /// The document that starts on this line, if any; `None` while more input is needed.
    fn opened_by(&self, line: &Line, before: &[Line]) -> Option<Option<Document>> {
        let text = line.text.trim_ascii();
        let is_indented = matches!(line.text, [b' ' | b'\t', ..]);
        if (before.is_empty() || !is_indented) && self.may_be(Format::Jws) {
            // A damaged first line of JSON Lines must not pass for the start of one long value.
            let rest = without_mark(&self.sample.bytes[line.start..]).trim_ascii_start();
            let (next, expected): (&[u8], &[u8]) = match text {
                [b'[', ..] => (&rest[1..], b"{\"]"),
                [b'{', .., b'}'] => return Some(None),
                [b'{', ..] => (&self.sample.bytes[line.end..], b"\""),
                _ => (text, b""),
            };
            match next.trim_ascii_start().first() {
                None if !self.sample.is_all => return None,
                Some(byte) if expected.contains(byte) => return Some(Some(Document::JsonValues)),
                _ => {}
            }
        }
        // In indented JSON, a line such as `"jws",` is no header.
        let is_indented_json = is_indented
            && before.first().is_some_and(|first| matches!(first.text, [b'[' | b'{', ..]));
        let may_be_header = self.asked == Some(Format::Csv)
            || self.asked.is_none() && !is_indented_json && starts_like(line.text).is_none();
        let header = may_be_header.then(|| find_header(&self.sample, line, before, self.subject));
        Some(header.flatten().map(Document::Table))
    }

    /// The values of an array, or indented ones, vote between records and JWS as lines do.
    fn json_values(&self) -> Option<Detected> {
        let (mut formats, mut values) = (Tally(Vec::new()), 0);
        let trial = self.try_framing(Framing::Values, |value| {
            self.format_of_object(value).into_iter().for_each(|format| formats.add(format));
            values += 1;
            values < VOTERS
        });
        let leader = formats.leader().map(|(format, _)| format);
        let format = self.asked.or(leader).unwrap_or(Format::Json);
        let is_decided = !matches!(trial, Trial::NeedsInput) || self.is_paused && values > 0;
        is_decided.then(|| self.whole(format, Framing::Values))
    }

    /// JSON Lines may follow an indented record or an array on one line, if nothing else is among them.
    fn joined_json(&self, format: Format) -> Option<Detected> {
        let mut are_records = true;
        let trial = self.try_framing(Framing::Values, |value| {
            are_records &= self.format_of_object(value) == Some(format);
            are_records
        });
        match trial {
            Trial::NeedsInput if !self.is_paused => None,
            Trial::Holds if are_records => Some(self.whole(format, Framing::Values)),
            _ => Some(self.whole(format, Framing::Lines)),
        }
    }

    /// No line is a whole record or a header, so every record is malformed. The first line that
    /// starts like one picks the format that says best why.
    fn without_votes(&self) -> Detection {
        let lines: Vec<_> = self.sample.lines().take(MAX_TITLES).collect();
        if self.asked.is_none() && self.reads_records() {
            refuse_foreign(self.sample.bytes, true)?;
            // A log may have many lines of its own before the first frame.
            let opens_frame = |line: Line| {
                let rest = &self.sample.bytes[line.start..];
                let bytes = ocpp::bytes_of_lines(rest, self.sample.is_all);
                ocpp::has_frame(line.text)
                    || bytes.is_some_and(|bytes| ocpp::has_frame(&rest[..bytes]))
            };
            if self.sample.lines().any(opens_frame) {
                return Ok(Some(self.whole(Format::Ocpp, Framing::Lines)));
            } else if !self.sample.is_all && !self.is_paused {
                return Ok(None);
            }
        }
        let format = match (self.asked, lines.iter().find_map(|line| starts_like(line.text))) {
            (Some(Format::Csv), _) if lines.is_empty() => Format::Json,
            (Some(Format::Csv), _) => return Err(self.subject.no_header()),
            (None, _) if look_like_rows(&lines) => return Err(self.subject.no_header()),
            (asked, started) => asked.or(started).unwrap_or(Format::Json),
        };
        Ok(Some(self.whole(format, Framing::Lines)))
    }

    /// The format in which this line is a whole record.
    fn format_of(&self, line: &[u8]) -> Option<Format> {
        let whole_value = |value: &[u8]| {
            Format::of_meter(
                meters::meter_of(value).filter(|meter| (meter.is_whole)(value.trim_ascii()))?,
            )
        };
        let encoded = |line| {
            let bytes = encoding::any(std::str::from_utf8(line).ok()?).ok()?;
            whole_value(&bytes).or(cose::is_whole(&bytes).then_some(Format::Cose))
        };
        let format = match line.trim_ascii() {
            line if self.reads_records() && ocpp::has_frame(line) => Format::Ocpp,
            line @ [b'{', ..] => self.format_of_object(line)?,
            line if jws::is_whole_compact(line) => Format::Jws,
            line if !self.reads_records() => whole_value(line)?,
            line => whole_value(line).or_else(|| encoded(line))?,
        };
        self.may_be(format).then_some(format)
    }

    /// `None` for an object that is both a record and a JWS, or neither.
    fn format_of_object(&self, json: &[u8]) -> Option<Format> {
        let (mut is_jws, mut is_record) = (false, false);
        json::read_object(json, self.limits.nesting, |name, token| {
            let name = name.unescape().unwrap_or_default();
            is_jws |= jws::is_own_member(&name, &token.into());
            is_record |= RecordSchema::CONTENTS.contains(&&*name);
        })
        .ok()?;
        match (is_record, is_jws) {
            _ if self.asked == Some(Format::Jws) => Some(Format::Jws),
            (false, true) if !self.subject.maps_signed_parts() => Some(Format::Jws),
            _ if self.subject.has_other_names() => Some(Format::Json),
            (true, false) => Some(Format::Json),
            _ => None,
        }
    }
}
