//! Recognises the header of a CSV table, and its separator.

use super::sample::{Detected, Line, MAX_TITLES, Sample, starts_like};
use crate::bytes::csv::SEPARATORS;
use crate::bytes::fields::Schema;
use crate::formats::columns::Columns;
use crate::formats::field_map::FieldMap;
use crate::formats::layout::{Format, Framing, FramingLost, Layout};
use crate::formats::schemas::{ENVELOPES, EntrySchema, JWS_MEMBERS, RecordSchema};

/// What the input holds, which says how a CSV header is known.
pub enum Subject {
    Records(FieldMap),
    Keys(FieldMap),
}

impl Subject {
    /// The fields that the cells of this line would name as a header.
    fn fields_in(&self, line: &[u8], separator: u8) -> Vec<&'static str> {
        let columns = match self {
            Self::Records(map) => Columns::new::<RecordSchema>(line, separator, map),
            Self::Keys(map) => Columns::new::<EntrySchema>(line, separator, map),
        };
        columns.names().filter(|name| !JWS_MEMBERS.contains(name)).collect()
    }

    /// Whether a JSON object can be a record without any of a record's usual names.
    pub(super) fn has_other_names(&self) -> bool {
        !matches!(self, Self::Records(map) if map.is_empty())
    }

    /// Whether a record may have its signature in a place of the user's choosing.
    pub(super) fn maps_signed_parts(&self) -> bool {
        !matches!(self, Self::Records(map) if !map.maps_signed_parts())
    }

    /// Whether the input is of containers, if it has this format.
    pub(super) fn has_entries(&self, format: Format) -> bool {
        let Self::Records(map) = self else { return false };
        match format {
            Format::Json | Format::Csv => map.has_arrays(),
            _ => matches!(format, Format::Ocpp | Format::Xml),
        }
    }

    /// Whether a line of this format is a row of the table too, as under the one title `jws`.
    pub(super) fn is_only_column(&self, table: &Layout, format: Format, line: &[u8]) -> bool {
        !table.header.contains(&table.separator)
            && !line.contains(&table.separator)
            && self.fields_in(&table.header, table.separator) == [format.field()]
    }

    pub(super) fn no_header(&self) -> FramingLost {
        FramingLost(
            match self {
                Self::Records(_) => {
                    "it seems to be a table, but no CSV header names the columns key_id, message and signature; \
                map other names with --field NAME=COLUMN, such as --field 'ocmf=Signed Value' for a meter's records"
                }
                Self::Keys(_) => {
                    "no CSV header names both key_id and public_key; \
                map other names with --key-field NAME=COLUMN"
                }
            }
            .into(),
        )
    }
}

/// The table whose header is on this line, if there is one. `before` are the lines above it.
pub fn find_header(
    sample: &Sample,
    line: &Line,
    before: &[Line],
    subject: &Subject,
) -> Option<Result<Detected, FramingLost>> {
    // Rows that end in bare returns may still have a line feed in a cell, or at the very end.
    // They must not all pass for the header.
    if line.text.contains(&b'\r') {
        let sample = Sample { bytes: &sample.bytes[..line.end], is_all: true, newline: b'\r' };
        let lines: Vec<_> = sample.lines().take(MAX_TITLES).collect();
        let header = |at: usize| find_header(&sample, &lines[at], &lines[..at], subject);
        return (0..lines.len()).find_map(header);
    }

    // A header names two fields, or an envelope.
    let readings: Vec<_> =
        SEPARATORS.iter().map(|&each| (each, subject.fields_in(line.text, each))).collect();
    let score =
        |names: &[&str]| names.len() + usize::from(names.iter().any(|n| ENVELOPES.contains(n)));
    let (separator, names) = readings.iter().rev().max_by_key(|(_, names)| score(names))?;
    if score(names) < 2 {
        return None;
    }
    let refuse =
        |line: &Line, why: String| Some(Err(FramingLost(format!("line {}: {why}", line.number))));
    let is_rival = |(other, names): &&(u8, Vec<&str>)| {
        other != separator
            && line.text.contains(other)
            && names.iter().any(|name| RecordSchema::CONTENTS.contains(name))
    };
    if let Some((other, _)) = readings.iter().find(is_rival) {
        let [one, other] = [separator, other].map(|&byte| char::from(byte));
        return refuse(line, format!("the header can be split at {one:?} or at {other:?}"));
    }

    // A line that starts like a record is no title. It gets a verdict, as a row.
    let first_row = before.iter().find(|line| starts_like(line.text).is_some());
    let mut titles = before.iter().take_while(|line| starts_like(line.text).is_none());
    if let Some(row) = titles.find(|title| is_data(title.text, *separator)) {
        return refuse(
            row,
            format!("a row of data stands above the header on line {}", line.number),
        );
    }
    let (bytes, lines) =
        first_row.map_or((line.end, line.number), |row| (row.start, row.number - 1));
    let (separator, header) = (*separator, line.text.into());
    let layout = Layout { separator, header, ..Layout::new(Format::Csv, Framing::Rows) };
    Some(Ok(Detected { layout, newline: sample.newline, bytes, lines }))
}

/// A title has no cell as long as a key or a signature and of their letters.
fn is_data(line: &[u8], separator: u8) -> bool {
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_:".contains(byte);
    line.contains(&separator) && line.split(|byte| !is_encoded(byte)).any(|run| run.len() >= 44)
}

/// The lines as they stand count too, since a quote may be a stray one.
pub fn look_like_rows(lines: &[Line]) -> bool {
    are_rows(&unquoted_rows(lines))
        || are_rows(&Vec::from_iter(lines.iter().map(|line| line.text.into())))
}

/// Several rows with a separator: as often in each, or with a key or signature in all but the first.
fn are_rows(rows: &[Vec<u8>]) -> bool {
    const MAX_ROWS_ABOVE: usize = 5;
    let is_table = |table: &[Vec<u8>], separator: u8| {
        let count = |row: &Vec<u8>| row.iter().filter(|&&byte| byte == separator).count();
        let [header, rows @ ..] = table else { return false };
        count(header) > 0
            && (rows.iter().all(|row| is_data(row, separator))
                || 10 * rows.iter().filter(|row| count(row) == count(header)).count()
                    > 8 * rows.len())
    };
    // Below titles, one row alone shows nothing.
    let starts = (0..=MAX_ROWS_ABOVE).filter(|&start| rows.len() > start + 1 + start.min(1));
    let mut tables = starts.map(|start| &rows[start..]);
    rows.iter().all(|row| starts_like(row).is_none())
        && tables.any(|table| SEPARATORS.iter().any(|&separator| is_table(table, separator)))
}

/// The lines joined into rows, with a space for each separator within quotes.
fn unquoted_rows(lines: &[Line]) -> Vec<Vec<u8>> {
    let (mut rows, mut row, mut is_quoted) = (Vec::new(), Vec::new(), false);
    for line in lines {
        for &byte in line.text {
            is_quoted ^= byte == b'"';
            row.push(if is_quoted && SEPARATORS.contains(&byte) { b' ' } else { byte });
        }
        if !is_quoted {
            rows.push(std::mem::take(&mut row));
        }
    }
    rows
}
