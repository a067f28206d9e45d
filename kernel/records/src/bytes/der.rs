//! DER (X.690) as firmware writes it, faults included, which the `der` crate refuses to read.

use spki::der::{Encode, Length};

const INTEGER: u8 = 0x02;
const SEQUENCE: u8 = 0x30;

/// `bytes` with every length in its shortest form, within sequences down to `depth`.
pub fn with_shortest_lengths(bytes: &[u8], depth: usize) -> Vec<u8> {
    let (mut der, mut written) = (Der { rest: bytes, fault: None }, Vec::new());
    while let Some(&tag) = der.rest.first()
        && let Some(contents) = der.element(tag)
    {
        let is_entered = tag == SEQUENCE && depth > 0;
        let contents =
            if is_entered { with_shortest_lengths(contents, depth - 1) } else { contents.into() };
        let length = Length::new(contents.len() as u32).to_der().expect("it has only shrunk");
        written.extend([&[tag][..], &length, &contents].concat());
    }
    [&written, der.rest].concat()
}

/// Splits `bytes` into whole DER sequences. A remainder that is no sequence is the last item.
pub fn sequences(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let mut der = Der::elements(bytes);
        let rest = der.element(SEQUENCE).map_or(0, |_| der.rest.len());
        bytes.split_off(..bytes.len() - rest).filter(|piece| !piece.is_empty())
    })
}

/// A reader of elements, in order. It notes the first `fault`, for the caller to refuse or accept.
pub struct Der<'a> {
    rest: &'a [u8],
    pub fault: Option<&'static str>,
}

impl<'a> Der<'a> {
    /// Enters the sequence that must make up all of `bytes`.
    pub fn sequence(bytes: &'a [u8]) -> Option<Self> {
        let mut der = Self { rest: bytes, fault: None };
        let contents = der.element(SEQUENCE)?;
        der.is_finished().then_some(Self { rest: contents, ..der })
    }

    /// Like `sequence`, but zero bytes may follow it, as a fault.
    pub fn padded_sequence(bytes: &'a [u8]) -> Option<Self> {
        let mut der = Self::elements(bytes);
        let contents = der.element(SEQUENCE)?;
        if !der.is_finished() {
            der.fault = Some("zero bytes follow it");
        }
        der.rest.iter().all(|&byte| byte == 0).then_some(Self { rest: contents, ..der })
    }

    /// For elements with no sequence around them.
    pub fn elements(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, fault: None }
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty()
    }

    /// The contents of the next element, if it has this `tag`.
    #[inline]
    fn element(&mut self, tag: u8) -> Option<&'a [u8]> {
        let (length, least, rest) = match *self.rest.strip_prefix(&[tag])? {
            [length @ 0..=0x7f, ref rest @ ..] => (length.into(), 0, rest),
            [0x81, length, ref rest @ ..] => (length.into(), 0x80, rest),
            [0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), 0x100, rest),
            _ => return None,
        };
        if length < least {
            self.fault.get_or_insert("a length is not in its shortest form");
        }
        let contents;
        (contents, self.rest) = rest.split_at_checked(length.into())?;
        Some(contents)
    }

    /// The bytes of the next integer, read as unsigned, without the 00 that makes it so.
    #[inline]
    pub fn unsigned(&mut self) -> Option<&'a [u8]> {
        let bytes = self.element(INTEGER)?;
        let (&first, rest) = bytes.split_first()?;
        if first >= 0x80 {
            self.fault.get_or_insert("an integer lacks the 00 before its high bit");
        } else if rest.first().is_some_and(|&second| u16::from_be_bytes([first, second]) < 0x80) {
            self.fault.get_or_insert("an integer has a spare leading 00");
        }
        // Half of all numbers have that 00, so no branch depends on it.
        Some(&bytes[usize::from(first == 0)..])
    }
}
