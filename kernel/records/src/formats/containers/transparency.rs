//! The XML of the transparency software for charging bills: `<values>`, with a `<value>` for each
//! signature. It is read one child at a time, so its size does not matter.

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::bytes::fields::{Schema, Value, missing};
use crate::bytes::xml::{DOCTYPE, Element};
use crate::formats::entry::Entries;
use crate::formats::envelopes::{edl, meters};
use crate::formats::schemas::RecordFields;
use crate::reason::Result;

struct ValueSchema;

impl Schema for ValueSchema {
    const NAMES: &[&str] = &["signedData", "publicKey"];
}

/// What comes next in the document.
pub enum Piece {
    RootStart,
    RootEnd,
    /// A child of the root, or an EDL value that is a document of its own.
    Container,
    /// White space, a comment or a declaration.
    Filler,
}

/// Why there is no next piece.
pub enum Fault {
    /// More input may mend it.
    Syntax(String),
    Refused(String),
}

/// The piece at the start of `xml`, and its length.
pub fn next(xml: &[u8], is_in_root: bool) -> Result<(Piece, usize), Fault> {
    let spaces = xml.len() - xml.trim_ascii_start().len();
    if spaces > 0 {
        return Ok((Piece::Filler, spaces));
    }
    let mut reader = Reader::from_reader(xml);
    reader.config_mut().allow_unmatched_ends = true;
    let syntax = |error: quick_xml::Error| Fault::Syntax(format!("{error:.200}"));
    let event = reader.read_event().map_err(syntax)?;
    let piece = match &event {
        Event::Start(tag) | Event::Empty(tag) => {
            let is_open = matches!(event, Event::Start(_));
            match tag.local_name().as_ref() {
                name if is_in_root || name == edl::ROOT => {
                    is_open.then(|| reader.read_to_end(tag.name())).transpose().map_err(syntax)?;
                    Piece::Container
                }
                "values" if is_open => Piece::RootStart,
                "values" => Piece::Filler,
                name => {
                    return Err(Fault::Refused(format!(
                        "it is XML with the root <{name:.40}>, and only <values> is read; for a file \
                        with a signature beside it, give --signature"
                    )));
                }
            }
        }
        Event::End(tag) if is_in_root && tag.local_name().as_ref() == "values" => Piece::RootEnd,
        Event::Decl(_) | Event::Comment(_) | Event::PI(_) => Piece::Filler,
        Event::DocType(_) => return Err(Fault::Refused(DOCTYPE.into())),
        _ => return Err(Fault::Syntax("text or an end tag stands outside any <value>".into())),
    };
    Ok((piece, reader.buffer_position() as usize))
}

pub fn open(xml: &[u8], entries: &mut Entries) -> Result<()> {
    let (element, mut fields) = (Element::<ValueSchema, 2>::read(xml)?, RecordFields::default());
    let ([data, key], name) = (element.children.all(), element.start.local_name());
    fields.set("id", || {
        element.attribute("transactionId").map_or(Value::Null, |id| Value::Text(id.into()))
    });
    let value = match (name.as_ref(), data) {
        (edl::ROOT, None) => Ok(Value::Bytes(xml.into())),
        (_, Some(data)) => {
            fields.set("public_key", || key.map_or(Value::Null, |key| key.value.to_owned()));
            Ok(data.value.to_owned())
        }
        // Otherwise, taking a signature away would pass.
        ("value" | "signedData", None) => Err(missing("text in a <signedData> of this <value>")),
        (_, None) if meters::is_mentioned(xml) => {
            Err(missing("<signedData> around the signed value"))
        }
        (_, None) => return Ok(()),
    };
    let read = value.map(|value| fields.set("ocmf", || value));
    entries.push(&element.attribute("context").unwrap_or_default(), &fields, read)
}
