//! From a framed record of any format to its fields.

use super::columns::Columns;
use super::entry::Entry;
use super::layout::{Format, Framing, Layout};
use super::options::Options;
use super::schemas::{RecordFields, RecordSchema};
use super::table::Table;
use crate::bytes::fields::Value;
use crate::bytes::json::{self, Token};
use crate::reason::{Reason, Result};

/// Finds the fields in the records of one layout.
pub struct Extractor<'o> {
    pub(super) layout: &'o Layout,
    pub(super) options: &'o Options,
    /// `None` unless the format is CSV.
    columns: Option<Columns<'o>>,
    table: Table<'o>,
}

impl<'o> Extractor<'o> {
    pub fn new(layout: &'o Layout, options: &'o Options) -> Self {
        let columns = (layout.format == Format::Csv).then(|| {
            Columns::new::<RecordSchema>(&layout.header, layout.separator, &options.fields)
        });
        let table = match layout.format {
            Format::Table => Table::new(&layout.header, &options.fields),
            _ => Table::default(),
        };
        Self { layout, options, columns, table }
    }

    /// Also gives the record's place, if it is an entry of a container.
    #[inline]
    pub fn extract<'a>(
        &self,
        record: &'a [u8],
        fields: &mut RecordFields<'a>,
    ) -> (Option<&'a str>, Result<()>) {
        let (place, read) = if self.layout.has_entries {
            let Entry { place, fault, .. } = Entry::read(record, fields);
            (Some(place), fault.map_or(Ok(()), Err))
        } else if self.layout.format == Format::Table {
            (None, self.table.read_packed(record, fields, self.options.limits))
        } else {
            (None, self.extract_whole(record, fields))
        };
        let is_only_jws = self.layout.format == Format::Jws;
        self.options.fields.enter_jws(fields, is_only_jws, self.options.limits.nesting);
        (place, read)
    }

    #[inline]
    pub(super) fn extract_whole<'a>(
        &self,
        record: &'a [u8],
        fields: &mut RecordFields<'a>,
    ) -> Result<()> {
        let Options { limits, fields: map, .. } = self.options;
        limits.check(record)?;
        if self.layout.framing == Framing::Lines && has_bare_return(record) {
            let is_json = self.layout.format == Format::Json;
            let reason = if is_json { Reason::BadJson } else { Reason::BadEnvelope };
            return Err(reason
                .because("a carriage return stands within the line; other readers end it there"));
        }
        match self.layout.format {
            Format::Json => map.read_json(record, fields, limits.nesting),
            Format::Csv => {
                let columns = self.columns.as_ref().expect("CSV has columns");
                columns.read(record, fields, *limits, |_, _| ())
            }
            Format::Jws if self.layout.framing == Framing::Values && !record.starts_with(b"{") => {
                let compact = Token::String(json::read_string(record)?);
                fields.set("jws", || compact.into());
                Ok(())
            }
            envelope => {
                let text = std::str::from_utf8(record)
                    .ok()
                    .filter(|_| self.layout.framing != Framing::Items);
                fields.set(envelope.field(), || {
                    text.map_or(Value::Bytes(record.into()), |text| Value::Text(text.into()))
                });
                Ok(())
            }
        }
    }
}

/// A message that is taken whole as one record may have CRLF line ends.
#[inline]
fn has_bare_return(record: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', record).any(|at| record.get(at + 1) != Some(&b'\n'))
}
