//! From the cells of a table's rows to fields, as for Arrow and Parquet.
//!
//! The cells are read in place. To travel to another process, they are packed as CBOR.

use std::borrow::Cow;

use minicbor::data::{Tag, Type};
use minicbor::{Decoder, Encoder};

use super::field_map::{FieldMap, Source};
use super::limits::Limits;
use super::schemas::{RecordFields, RecordSchema};
use crate::bytes::arrow::{DAMAGED, NOT_UTF8, OUT_OF_RANGE};
use crate::bytes::fields::{Value, loosely_equal};
use crate::bytes::path;
use crate::reason::Result;

/// A header is its columns' titles, each followed by `END`. A title is the names from the outermost
/// struct down to the column, with `STEP` between them. No name in Arrow can hold a zero byte.
const END: &str = "\0\0";
const STEP: char = '\0';

const FAULTS: [&str; 3] = [DAMAGED, NOT_UTF8, OUT_OF_RANGE];
/// CBOR's tag for embedded JSON.
const NUMBER: Tag = Tag::new(262);

/// The columns of a table, each with the fields that it fills.
#[derive(Default)]
pub struct Table<'m> {
    columns: Vec<Vec<Source<'m>>>,
}

impl<'m> Table<'m> {
    pub fn new(header: &[u8], map: &'m FieldMap) -> Self {
        let header = String::from_utf8_lossy(header);
        Self { columns: header.split_terminator(END).map(|title| sources(title, map)).collect() }
    }

    /// The fields that a column with this title fills, each with whether it lies further within.
    pub fn fields_in(title: &str, map: &FieldMap) -> Vec<(&'static str, bool)> {
        sources(title, map).iter().map(|source| (source.name, !source.path.is_empty())).collect()
    }

    /// Reads one row, whose cells `next_cell` gives by their column.
    #[inline]
    pub fn read<'a>(
        &self,
        mut next_cell: impl FnMut(usize) -> Value<'a>,
        fields: &mut RecordFields<'a>,
        limits: Limits,
    ) -> Result<()> {
        let mut row_bytes = 0;
        for (column, sources) in self.columns.iter().enumerate() {
            let cell = next_cell(column);
            row_bytes += bytes_of(&cell).len();
            if let Some((last, others)) = sources.split_last()
                && row_bytes <= limits.record_bytes
            {
                others.iter().for_each(|source| fill(source, cell.clone(), fields, limits));
                fill(last, cell, fields, limits);
            }
        }
        limits.check_length(row_bytes)
    }

    pub(super) fn read_packed<'a>(
        &self,
        row: &'a [u8],
        fields: &mut RecordFields<'a>,
        limits: Limits,
    ) -> Result<()> {
        let mut cbor = Decoder::new(row);
        // We wrote these bytes, but experiments damage them on purpose, and must get a verdict.
        self.read(|_| unpack_cell(&mut cbor).unwrap_or(Value::Unusable(DAMAGED)), fields, limits)
    }
}

/// Appends a cell of an Arrow array. Of one that is too long, just enough is kept to show that.
#[inline]
pub fn pack_cell(cell: &Value, limits: Limits, row: &mut Vec<u8>) {
    let mut cbor = Encoder::new(row);
    let written = match cell {
        _ if bytes_of(cell).len() > limits.record_bytes => {
            cbor.bytes(&bytes_of(cell)[..=limits.record_bytes])
        }
        Value::Text(text) => cbor.str(text),
        Value::Bytes(bytes) => cbor.bytes(bytes),
        Value::Number(json) => cbor.tag(NUMBER).and_then(|cbor| cbor.str(json)),
        Value::Unusable(why) => cbor.u8(FAULTS.iter().position(|it| it == why).unwrap_or(0) as u8),
        Value::Null | Value::Object(_) | Value::Other(_) => cbor.null(),
    };
    written.expect("a Vec takes any write");
}

#[inline]
fn unpack_cell<'a>(cbor: &mut Decoder<'a>) -> Option<Value<'a>> {
    Some(match cbor.datatype().ok()? {
        Type::String => Value::Text(cbor.str().ok()?.into()),
        Type::Bytes => Value::Bytes(cbor.bytes().ok()?.into()),
        Type::Tag => Value::Number(cbor.tag().and_then(|_| cbor.str()).ok()?.into()),
        Type::U8 => Value::Unusable(FAULTS.get(usize::from(cbor.u8().ok()?))?),
        _ => cbor.null().map(|()| Value::Null).ok()?,
    })
}

fn sources<'m>(title: &str, map: &'m FieldMap) -> Vec<Source<'m>> {
    let mut names = title.split(STEP);
    let outermost = names.next().unwrap_or_default();
    let sources = map.sources::<RecordSchema>(|name| loosely_equal(name, outermost));
    let within = |mut source: Source<'m>| {
        for name in names.clone() {
            source.path = path::after_step(source.path, |step| step == name)?;
        }
        Some(source)
    };
    sources.into_iter().filter_map(within).collect()
}

#[inline(always)]
fn fill<'a>(source: &Source, cell: Value<'a>, fields: &mut RecordFields<'a>, limits: Limits) {
    let cell = match cell {
        // A message queue's export holds JSON and tokens as bytes, and Hive's holds any text so.
        Value::Bytes(Cow::Borrowed(bytes)) if is_read_as_text(source) => {
            str::from_utf8(bytes).map_or(Value::Unusable(NOT_UTF8), |text| Value::Text(text.into()))
        }
        cell => cell,
    };
    source.fill(fields, cell, limits.nesting);
}

#[inline(always)]
fn is_read_as_text(source: &Source) -> bool {
    let may_be_bytes =
        matches!(source.name, "message" | "signature" | "public_key" | "cose" | "r" | "s" | "id");
    !source.path.is_empty() || !(may_be_bytes || source.is_sliced())
}

#[inline(always)]
fn bytes_of<'v>(cell: &'v Value) -> &'v [u8] {
    match cell {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}
