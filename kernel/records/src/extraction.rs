//! From a framed record of any format to its fields.

use crate::columns::Columns;
use crate::fields::Value;
use crate::framing::{Format, Framing, Layout};
use crate::options::Options;
use crate::reason::Refusal;
use crate::record::{RecordFields, RecordSchema};

pub struct Extractor<'o> {
    layout: &'o Layout,
    options: &'o Options,
    columns: Columns<'o>,
}

impl<'o> Extractor<'o> {
    pub fn new(layout: &'o Layout, options: &'o Options) -> Self {
        let columns =
            Columns::new::<RecordSchema>(&layout.header, layout.separator, &options.fields);
        Self { layout, options, columns }
    }

    #[inline]
    pub fn extract<'a>(
        &self,
        record: &'a [u8],
        fields: &mut RecordFields<'a>,
    ) -> Result<(), Refusal> {
        let Options { limits, fields: map, .. } = self.options;
        limits.check(record)?;
        match self.layout.format {
            Format::Json => fields.read_mapped_json(record, map, limits.nesting),
            Format::Csv => self.columns.read(record, fields, *limits, |_, _| ()),
            envelope => {
                let text = std::str::from_utf8(record)
                    .ok()
                    .filter(|_| self.layout.framing != Framing::Items);
                fields.set(envelope.name(), || {
                    text.map_or(Value::Bytes(record.into()), |text| Value::Text(text.into()))
                });
                Ok(())
            }
        }
    }
}
