//! Small XML elements, read by `quick_xml`. No entity is known but XML's own five.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::fields::{Fields, Schema, Value};
use crate::reason::{Reason, Refusal, Result};

/// An element whose children hold text.
pub struct Element<'a, S, const N: usize> {
    pub start: BytesStart<'a>,
    /// The text of the children that the schema names, without the white space around it.
    pub children: Fields<'a, S, N>,
}

impl<'a, S: Schema, const N: usize> Element<'a, S, N> {
    /// Names are read without their prefix. One of the schema's may stand only on a child.
    pub fn read(xml: &'a [u8]) -> Result<Self> {
        let (mut reader, mut children) = (Reader::from_reader(xml), Fields::default());
        reader.config_mut().expand_empty_elements = true;
        let (mut root, mut depth, mut text) = (None, 0, String::new());
        let is_known = |name: &str| S::position(name).is_some();
        let mut is_in_known = false;
        loop {
            match reader.read_event().map_err(damaged)? {
                Event::Start(start) => {
                    let name = start.local_name();
                    if is_in_known || depth > 1 && is_known(name.as_ref()) {
                        return Err(damaged(format_args!(
                            "<{:.40}> is out of place",
                            name.as_ref()
                        )));
                    }
                    is_in_known = depth == 1 && is_known(name.as_ref());
                    if depth == 0 && root.replace(start).is_some() {
                        return Err(damaged("it has two roots"));
                    }
                    depth += 1;
                    text.clear();
                }
                Event::End(end) => {
                    if std::mem::take(&mut is_in_known) {
                        let value = || Value::Text(text.trim().to_owned().into());
                        children.set(end.local_name().as_ref(), value);
                    }
                    depth -= 1;
                }
                Event::Text(piece) => text += &piece.xml10_content(),
                Event::CData(piece) => text += &piece.xml10_content(),
                Event::GeneralRef(name) => match name.resolve_char_ref().map_err(damaged)? {
                    Some(character) => text.push(character),
                    None => {
                        let unknown =
                            || damaged(format_args!("the entity &{:.40}; is not read", &*name));
                        text += resolve_predefined_entity(&name).ok_or_else(unknown)?;
                    }
                },
                Event::DocType(_) => return Err(damaged(DOCTYPE)),
                Event::Eof => break,
                _ => {}
            }
        }
        children.refuse_repeats()?;
        let start = root.filter(|_| depth == 0).ok_or_else(|| damaged("it is cut short"))?;
        Ok(Self { start, children })
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        let attribute = self.start.try_get_attribute(name).ok()??;
        attribute.normalized_value(XmlVersion::Implicit1_0).ok().map(String::from)
    }
}

pub const DOCTYPE: &str = "it has a DOCTYPE, which could change what its text means; remove that";

fn damaged(why: impl std::fmt::Display) -> Refusal {
    Reason::BadEnvelope.because(format!("the XML cannot be read: {why:.200}"))
}
